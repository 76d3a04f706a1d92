"""Impact ratios: each group's favourable rate over a reference group's, held against four fifths."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from dpfair.data.dataset import DatasetInfo, gives_no_answer
from dpfair.data.matching import MISSING, key
from dpfair.errors import SettingError
from dpfair.metrics.group_counts import ratio
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.scores import Grouping
from dpfair.metrics.uncertainty import widening
from dpfair.settings.view import View

_MOST_LISTED = 20
_LEAST_SHARE = 0.02

FOUR_FIFTHS = 0.8
_LARGEST_RATIO = 1e6
_HALVINGS = 40


def reference_candidates(info: DatasetInfo, view: View, arm: GroupMetrics) -> np.ndarray:
    """Return a mask of the groups on show that may be the reference.

    A name that fits some of them, as "Male" does among groups by sex and race, stands for the largest, so that every
    arm has the same one. A name that fits all, as "Male" does among groups by race, is passed over.
    """
    if view.reference:
        with suppress(SettingError):  # a name that two columns share fits no group of a third
            named = (named_groups(info, view) @ arm.grouping.membership) > 0
            if not named.all():
                return np.arange(len(named)) == np.argmax(np.where(named, arm.group_sizes, -1))
    return large_enough(arm, among=~unknown_groups(info, arm.grouping) & ~_gave_no_answer(info, arm))


def large_enough(arm: GroupMetrics, among: np.ndarray | bool = True) -> np.ndarray:
    """Return a mask of the groups that reach the minimum count and hold 2% of the rows, or else of the largest."""
    sizes = arm.group_people * (arm.usually_counted("favourable_rate") & among)
    return np.asarray((sizes > 0) & (sizes >= min(_LEAST_SHARE * arm.group_people.sum(), sizes.max())))


def _gave_no_answer(info: DatasetInfo, arm: GroupMetrics) -> np.ndarray:
    """Return a mask of the groups on show with a value such as "Declined to say", as its label or beneath it."""
    says_so = np.vectorize(gives_no_answer)
    return _formed_by(says_so(info.groups) | says_so(info.shown_groups), arm.grouping)


def unknown_groups(info: DatasetInfo, grouping: Grouping) -> np.ndarray:
    """Return a mask of the groups on show that are formed by a missing value."""
    return _formed_by(np.array([[value == MISSING for value in group] for group in info.groups]), grouping)


def _formed_by(values: np.ndarray, grouping: Grouping) -> np.ndarray:
    """Given a mask of values, shaped (the dataset's groups, columns), return one of the groups that they form."""
    return np.asarray((~values.T @ grouping.membership == 0).any(axis=0))


def named_groups(info: DatasetInfo, view: View) -> np.ndarray:
    """Return a mask of the dataset's own groups that the view's reference names, or raise ``SettingError``."""
    wanted = _words(view.reference or "")
    for groups in (info.shown_groups, info.groups):  # a label, or else the code beneath it
        whole = [_words(" · ".join(group)) for group in groups]
        by_column = {
            column: fits
            for at, column in enumerate(info.sensitive)
            if any(fits := [_words(group[at]) == wanted for group in groups])
        }
        for column, fits in by_column.items():
            if len(by_column) == 1 or key(column) == key(view.group_by or ""):
                return np.array(fits)
        if by_column:
            raise SettingError(
                f"The reference {view.reference!r} is a value of {' and of '.join(by_column)}. Name a whole group, or "
                "group by one column."
            )
        if wanted in whole:
            return np.array([words == wanted for words in whole])
        in_any_order = np.array([sorted(words) == sorted(wanted) for words in whole])
        if in_any_order.sum() == 1:
            return in_any_order
    names = Grouping.by(info, view.group_by).names
    listed = "; ".join(names[:_MOST_LISTED]) + ("; …" if len(names) > _MOST_LISTED else "")
    raise SettingError(f"There is no group {view.reference!r} to take as the reference. Choose one of: {listed}.")


def _words(name: str) -> list[str]:
    """Few keyboards have the dot that joins a group's values, so a comma will do."""
    return [key(part) for part in re.split("[·,]", name)]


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
    is_judged: bool = True

    @property
    def four_fifths(self) -> FourFifths:
        if self.is_counted and self.is_judged:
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


def impact_ratios(arm: GroupMetrics, candidates: np.ndarray, is_judged: bool = True) -> list[ImpactRatio]:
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
        independent = sizes / widening(arm, "favourable_rate")
        lows = _furthest(_plausibility_test(by_run, independent, against, 0.025), observed, 1 / _LARGEST_RATIO)
        highs = _furthest(_plausibility_test(by_run, independent, against, upper_tail), observed, _LARGEST_RATIO)
        low = np.minimum(lows.min(axis=0, where=is_rival, initial=np.inf), ratios)
        high = np.where(is_reference, 1, np.maximum(highs.min(axis=0, where=is_rival, initial=np.inf), ratios))
    alike = np.full(len(rates), bool(arm.collapse) or arm.mean("favourable_rate") in (0, 1))
    columns = (sizes, rates, ratios, low, high, arm.usually_counted("favourable_rate"), is_reference, alike)
    rows = zip(arm.grouping.names, *(each.tolist() for each in columns), [is_judged] * len(rates), strict=True)
    return [ImpactRatio(*row) for row in rows]


def lowest_ratio(info: DatasetInfo, view: View, arm: GroupMetrics) -> float:
    """Return the lowest ratio among the known groups that are counted, without the time that its interval takes."""
    rates = defined_mean(arm.values("favourable_rate"))
    judged = rates[arm.usually_counted("favourable_rate") & ~unknown_groups(info, arm.grouping)]
    reference = rates[reference_candidates(info, view, arm)].max(initial=0)
    return float(judged.min() / reference) if len(judged) > 1 and reference else float("nan")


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
