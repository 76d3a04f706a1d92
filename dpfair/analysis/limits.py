"""Whether an arm keeps within the user's limits on AUC, on the parity gap and on impact ratios."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.metrics import uncertainty
from dpfair.settings.view import Limits

PARITY_GAP = "demographic_parity_gap"
NO_LIMIT = "Give at least one limit: the lowest AUC, the largest gap or the lowest impact ratio."


class LimitOutcome(StrEnum):
    """Where a value's whole interval lies. The values are what ``--json`` prints."""

    MET = "met"
    BROKEN = "broken"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class LimitResult:
    """One limit, and the measured value with its 95% interval. The fields are the keys that ``--json`` prints."""

    limit: str
    """A field of ``Limits``."""
    bound: float
    value: float
    low: float
    high: float
    outcome: LimitOutcome


def check_limits(info: DatasetInfo, limits: Limits) -> None:
    if limits.min_auc is not None and not info.has_outcome:
        raise SettingError("A limit on AUC needs the true outcomes. Name their column as the target.")


def judge_limits(comparison: Comparison, arm: Arm, limits: Limits) -> list[LimitResult]:
    """Hold an arm against each limit that is given. One that has collapsed meets no limit on a gap or a ratio."""
    results = []
    for name, bound in limits.given.items():
        is_measured = arm.scores and not comparison.info.about.may_be_counts
        value, low, high = _MEASURES[name](comparison, arm) if is_measured else (math.nan,) * 3
        is_met, is_broken = (high <= bound, low > bound) if name == "max_gap" else (low >= bound, high < bound)
        outcome = LimitOutcome.BROKEN if is_broken else LimitOutcome.UNCLEAR
        if is_met and (name == "min_auc" or not comparison.measure(arm).collapse):
            outcome = LimitOutcome.MET
        results.append(LimitResult(name, bound, value, low, high, outcome))
    return results


def _auc(comparison: Comparison, arm: Arm) -> tuple[float, float, float]:
    metrics = comparison.measure(arm)
    (low,), (high,) = uncertainty.group_intervals(metrics.overall, "auc").tolist()
    return metrics.mean("auc"), low, high


def _gap(comparison: Comparison, arm: Arm) -> tuple[float, float, float]:
    metrics = comparison.measure(arm)
    gap, (low, high) = metrics.mean(PARITY_GAP), uncertainty.parity_gap_interval(metrics)
    return gap, low, max(high, gap)  # the mean of the runs' gaps can exceed the gap between their means


def _lowest_ratio(comparison: Comparison, arm: Arm) -> tuple[float, float, float]:
    known = (each for each in comparison.only(arm).impact_ratios[arm.id] if each.group not in comparison.unknown_groups)
    ends = [(each.ratio, each.low, each.high) for each in known if each.is_counted]
    if len(ends) < 2:
        return math.nan, math.nan, math.nan
    ratio, low, high = map(min, zip(*ends, strict=True))
    return ratio, low, high


_MEASURES: dict[str, Callable[[Comparison, Arm], tuple[float, float, float]]] = {
    "min_auc": _auc,
    "max_gap": _gap,
    "min_ratio": _lowest_ratio,
}
