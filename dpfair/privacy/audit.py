"""The statistics of a one-run audit (Steinke, Nasr and Jagielski, 2023)."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Control:
    """The same audit of an engine that was broken on purpose, by giving it only a share of the claimed noise."""

    noise_share: float
    epsilon_lower_bound: float


@dataclass(frozen=True)
class Audit:
    """How an attacker fared against the canaries planted in one training run."""

    epsilon: float
    """The ε that the receipt claims."""
    epsilon_lower_bound: float
    canaries: int
    guesses: int
    correct: int
    ceiling: float
    """The lower bound if every guess were right."""
    controls: tuple[Control, ...] = ()
    """Ever larger faults, up to the first that the audit caught."""

    @classmethod
    def from_json(cls, stored: dict[str, Any], delta: float) -> "Audit":
        """Read a stored audit. One from version 0.1 has no controls, and its ceiling is worked out here."""
        ceiling = lower_bound(stored["canaries"], stored["guesses"], stored["guesses"], delta)
        controls = tuple(Control(**control) for control in stored.get("controls", ()))
        return cls(**{**stored, "ceiling": ceiling, "controls": controls})

    @property
    def refuted(self) -> bool:
        return self.epsilon_lower_bound > self.epsilon

    @property
    def can_test(self) -> bool:
        """Whether any fault could have refuted the claim."""
        if self.controls:
            return self.controls[-1].epsilon_lower_bound > self.epsilon
        return self.ceiling > self.epsilon

    @property
    def lacks_controls(self) -> bool:
        """Whether it passed, and nothing says yet how large a fault would have passed too."""
        return self.can_test and not self.refuted and not self.controls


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
