"""The statistics of a one-run audit (Steinke, Nasr and Jagielski, 2023)."""

from dataclasses import dataclass

import numpy as np

LIMITS = (
    "An audit can refute a guarantee but never prove one. This one checks the engine's sampling and noise, "
    "not its per-row norms or their clipping, which the test suite checks against Opacus."
)


@dataclass(frozen=True)
class Audit:
    epsilon: float
    """The claim."""
    epsilon_lower_bound: float
    canaries: int
    guesses: int
    correct: int

    @property
    def refuted(self) -> bool:
        return self.epsilon_lower_bound > self.epsilon

    def describe(self) -> str:
        outcome = "refutes" if self.refuted else "does not contradict"
        return (
            f"Of {self.canaries:,} planted canaries, the attacker made {self.guesses:,} guesses and got "
            f"{self.correct:,} right. With 95% confidence ε is at least {self.epsilon_lower_bound:.2f}, which "
            f"{outcome} the claim of at most {self.epsilon:.2f}."
        )


def lower_bound(canaries: int, guesses: int, correct: int, delta: float) -> float:
    """The largest ε under which so many right guesses would have a chance below 5%."""
    from scipy.optimize import brentq  # SciPy stays out of the dashboard's start-up
    from scipy.stats import binom

    def excess(epsilon: float) -> float:
        shortfall = np.arange(1, correct + 1)
        at_least = binom.sf(correct - np.arange(correct + 1) - 1, guesses, 1 / (1 + np.exp(-epsilon)))
        slack = np.max((at_least[1:] - at_least[0]) / shortfall, initial=0)
        return float(at_least[0] + 2 * canaries * delta * slack - 0.05)

    return float(brentq(excess, 0, 30)) if excess(0) < 0 else 0.0
