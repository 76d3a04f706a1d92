"""The statistics of a one-run audit (Steinke, Nasr and Jagielski, 2023)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Audit:
    """How an attacker fared against the canaries planted in one training run."""

    epsilon: float
    """The ε that the receipt claims."""
    epsilon_lower_bound: float
    canaries: int
    guesses: int
    correct: int

    @property
    def refuted(self) -> bool:
        return self.epsilon_lower_bound > self.epsilon


def lower_bound(canaries: int, guesses: int, correct: int, delta: float) -> float:
    """Return the largest ε under which so many right guesses would have a chance below 5%."""
    from scipy.optimize import brentq  # SciPy stays out of the dashboard's start-up
    from scipy.stats import binom

    def excess(epsilon: float) -> float:
        shortfall = np.arange(1, correct + 1)
        at_least = binom.sf(correct - np.arange(correct + 1) - 1, guesses, 1 / (1 + np.exp(-epsilon)))
        slack = np.max((at_least[1:] - at_least[0]) / shortfall, initial=0)
        return float(at_least[0] + 2 * canaries * delta * slack - 0.05)

    return float(brentq(excess, 0, 30)) if excess(0) < 0 else 0.0
