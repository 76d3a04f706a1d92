"""The groups behind a gap: the two that set it, and those too small to enter it."""

from dataclasses import dataclass

import numpy as np

from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean


@dataclass(frozen=True)
class GroupEnd:
    """The group at one end of a gap, with the mean number of rows behind its rate."""

    name: str
    rows: float


@dataclass(frozen=True)
class Extremes:
    """The metric whose range is a gap, and the groups that are highest and lowest in it on average."""

    metric: str
    highest: GroupEnd
    lowest: GroupEnd
    are_level: bool
    """Every group that counts has the same value, so none is above another."""


def extremes(metrics: GroupMetrics, gap: str) -> Extremes | None:
    """Return the two groups that set a gap, or None if fewer than two reach the minimum count."""
    ranges = []
    for metric in GAPS[gap].metrics:
        means = np.where(metrics.usually_counted(metric), defined_mean(metrics.values(metric)), np.nan)
        defined = np.count_nonzero(~np.isnan(means))
        if defined >= 2:
            order = np.argsort(means)[:defined]
            ranges.append((means[order[-1]] - means[order[0]], metric, order[-1], order[0]))
    if not ranges:
        return None
    extent, metric, highest, lowest = max(ranges)

    def end(group: int) -> GroupEnd:
        runs_that_count = metrics.counted(metric)[:, group]
        return GroupEnd(metrics.grouping.names[group], float(metrics.counts(metric)[runs_that_count, group].mean()))

    return Extremes(metric, end(highest), end(lowest), are_level=bool(extent < 1e-9))


def unmeasured_metrics(metrics: GroupMetrics, gap: str) -> list[str]:
    """Return the metrics that a gap over several has to do without, as too few groups count. Empty if it has none."""
    unmeasured = [metric for metric in GAPS[gap].metrics if metrics.usually_counted(metric).sum() < 2]
    return unmeasured if len(unmeasured) < len(GAPS[gap].metrics) else []


def groups_left_out(metrics: GroupMetrics, gap: str) -> list[str]:
    """Return the groups that are below the minimum count for any of the gap's metrics."""
    counted = np.all([metrics.usually_counted(metric) for metric in GAPS[gap].metrics], axis=0)
    return [name for name, enters in zip(metrics.grouping.names, counted, strict=True) if not enters]
