"""Impact ratios: each group's favourable rate over a reference group's, held against the four-fifths line."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from dpfair.metrics.group_counts import ratio
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean

FOUR_FIFTHS = 0.8
_LARGEST_RATIO = 1e6
_HALVINGS = 40


class FourFifths(StrEnum):
    """Where a ratio's whole interval lies. The values are what ``--json`` prints."""

    BELOW = "below"
    ABOVE = "above"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class ImpactRatio:
    """One group under one arm. The ratio and its 95% interval are NaN where there is no reference rate."""

    group: str
    rows: int
    favourable_rate: float
    ratio: float
    low: float
    high: float
    is_counted: bool
    is_reference: bool
    all_decided_alike: bool
    """The arm gives all, or nearly all, people one decision. Its ratios are then near 1, which clears nobody."""

    @property
    def four_fifths(self) -> FourFifths:
        if self.is_counted:
            if self.high < FOUR_FIFTHS:
                return FourFifths.BELOW
            if self.low >= FOUR_FIFTHS and not self.all_decided_alike:
                return FourFifths.ABOVE
        return FourFifths.UNCLEAR

    def record(self) -> dict[str, float | str]:
        """Return the values under the keys that ``--json`` gives them."""
        return {
            "favourable_rate": self.favourable_rate,
            "impact_ratio": self.ratio,
            "impact_ratio_low": self.low,
            "impact_ratio_high": self.high,
            "four_fifths": self.four_fifths.value,
        }


def impact_ratios(arm: GroupMetrics, candidates: np.ndarray) -> list[ImpactRatio]:
    """Return every group's ratio against the one among ``candidates``, a mask, that has the highest favourable rate.

    That group may only have been lucky, so the interval is for the ratio to the candidate that is truly most favoured.
    The lower end must hold against every candidate, which needs no correction. The upper end may come from any one
    of them, so they share that tail's 2.5%.
    """
    by_run, sizes = arm.values("favourable_rate"), arm.group_sizes
    rates, groups = defined_mean(by_run), np.arange(len(sizes))
    ratios = low = high = np.full(len(rates), np.nan)
    is_reference = np.zeros(len(rates), bool)
    if (rates[candidates] > 0).any():
        is_reference = groups == np.argmax(np.where(candidates, rates, -1))
        ratios, against = rates / rates[is_reference], groups[candidates, None]
        is_rival = against != groups
        observed = np.nan_to_num(ratio(rates, rates[against]), nan=_LARGEST_RATIO)
        upper_tail = 0.025 / np.maximum(is_rival.sum(axis=0), 1)
        lows = _furthest(_plausibility_test(by_run, sizes, against, 0.025), observed, 1 / _LARGEST_RATIO)
        highs = _furthest(_plausibility_test(by_run, sizes, against, upper_tail), observed, _LARGEST_RATIO)
        low = np.minimum(lows.min(axis=0, where=is_rival, initial=np.inf), ratios)
        high = np.where(is_reference, 1, np.maximum(highs.min(axis=0, where=is_rival, initial=np.inf), ratios))
    alike = np.full(len(rates), bool(arm.collapse) or arm.mean("favourable_rate") in (0, 1))
    columns = (sizes, rates, ratios, low, high, arm.usually_counted("favourable_rate"), is_reference, alike)
    return [ImpactRatio(*row) for row in zip(arm.grouping.names, *(each.tolist() for each in columns), strict=True)]


def _plausibility_test(
    by_run: np.ndarray, sizes: np.ndarray, against: np.ndarray, tail: np.ndarray | float
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a test of whether the true ratios, of each group to each in the column ``against``, could be given ones.

    It is Koopman's score test (1984) for two binomial rates, with the variance between runs added under Student's t.
    """
    from scipy.special import stdtrit  # the dashboard can start without it

    runs, n, m = len(by_run), sizes.astype(float), sizes[against].astype(float)
    x, y = by_run.mean(axis=0) * n, by_run[:, against].mean(axis=0) * m

    def is_plausible(true_ratio: np.ndarray) -> np.ndarray:
        # The likeliest reference rate under that ratio is the smaller root of a quadratic.
        linear, constant = true_ratio * (n + y) + x + m, x + y
        root = np.sqrt(np.maximum(linear**2 - 4 * true_ratio * (n + m) * constant, 0))
        of_reference = 2 * constant / (linear + root)
        of_group = true_ratio * of_reference
        from_rows = ratio(of_group * (1 - of_group), n) + true_ratio**2 * of_reference * (1 - of_reference) / m
        misses = by_run[:, None] - true_ratio * by_run[:, against]
        from_runs = misses.var(axis=0) / max(runs - 1, 1)
        variance = from_rows + from_runs
        freedom = np.fmin(ratio((runs - 1) * variance**2, from_runs**2), 1e9)  # Satterthwaite's
        return np.asarray(misses.mean(axis=0) ** 2 <= stdtrit(freedom, tail) ** 2 * variance)

    return is_plausible


def _furthest(is_plausible: Callable[[np.ndarray], np.ndarray], observed: np.ndarray, limit: float) -> np.ndarray:
    """Find, by bisection, each group's last plausible ratio on the way from the observed one to a limit."""
    inside, outside = np.maximum(observed, 1 / _LARGEST_RATIO), np.full(observed.shape, limit)
    is_unbounded = is_plausible(outside) & (limit > 1)
    for _ in range(_HALVINGS):
        middle = np.sqrt(inside * outside)
        holds = is_plausible(middle)
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return np.where(is_unbounded, np.inf, inside)
