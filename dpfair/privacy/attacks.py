"""The statistics of the two attacks: the one-run audit, and the membership attack on pairs of models.

The audit is that of Steinke, Nasr and Jagielski (2023). The membership attack follows Carlini et al. (2022).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

PAIRS = 12
FEWEST_PAIRS = 4
_LEAST_VARIANCE = 1e-4  # about the rounding of a stored logit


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


@dataclass(frozen=True)
class Exposure:
    """How well the attack tells whether some people's rows were trained on."""

    rows: int
    auc: float
    """0.5 is blind guessing."""
    error: float
    """Its standard error; NaN for a single row."""
    found_at_one_percent: float
    """The share of members found, where 1% of the others are wrongly accused."""


def first_half(rows: int, pair: int) -> np.ndarray:
    """Return a mask of the rows that a pair's first model trains on. The second trains on the others.

    Each row has a coin of its own, so that in and out differ by adding that row, which is what ε bounds.
    """
    return np.random.default_rng([3, pair]).random(rows) < 0.5


def attack_scores(when_in: np.ndarray, when_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the attacker's score for each row under each pair's model that saw it, and under the one that did not.

    The arguments are those models' logits for each row's true label, shaped (pairs, rows). What the attacker expects
    of a row comes from the other pairs alone. The score is one-sided: training on a row is taken to raise its logit.
    A likelihood ratio would estimate that rise for each row, and under privacy the estimate is mostly noise.
    """
    (mean_in, squares_in), (mean_out, squares_out) = _of_other_pairs(when_in), _of_other_pairs(when_out)
    spread = np.sqrt((squares_in + squares_out) / (2 * (len(when_in) - 2)) + _LEAST_VARIANCE)
    middle = (mean_in + mean_out) / 2
    return (when_in - middle) / spread, (when_out - middle) / spread


def _of_other_pairs(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each pair, the other pairs' mean and their sum of squares about it."""
    pairs, mean = len(logits), logits.mean(axis=0)
    deviations = logits - mean
    squares = (deviations**2).sum(axis=0) - deviations**2 * pairs / (pairs - 1)
    return mean - deviations / (pairs - 1), np.maximum(squares, 0)


def exposure(of_members: np.ndarray, of_others: np.ndarray) -> Exposure:
    """Sum up ``attack_scores`` for some rows. A row recurs in every pair, so DeLong's error is taken over rows."""
    rows = of_members.shape[1]
    beats = share_below(of_members, np.sort(of_others, axis=None))
    is_beaten = 1 - share_below(of_others, np.sort(of_members, axis=None))
    error = float((beats + is_beaten).mean(axis=0).std(ddof=1) / np.sqrt(rows)) if rows > 1 else np.nan
    found = np.mean(of_members > np.quantile(of_others, 0.99, method="higher"))
    return Exposure(rows, float(beats.mean()), error, float(found))


def share_below(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Return, for each value, the share of ``ascending`` that lies below it. Ties count a half."""
    return (ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")) / (2 * len(ascending))
