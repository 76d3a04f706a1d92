"""One arm under one decision rule: its figures for each run and group, and their bootstrap resamples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpfair.metrics.definitions import GAPS, METRICS
from dpfair.metrics.group_counts import GroupCounts, ResampledGroupCounts, ratio
from dpfair.metrics.scores import Grouping, Scores

COLLAPSE_SHARE = 0.1


def defined_mean(values: np.ndarray, axis: int = 0, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The mean of the values that are not NaN; NaN where there is none."""
    defined = ~np.isnan(values)
    return ratio((np.where(defined, values, 0) * weights).sum(axis), (defined * weights).sum(axis))


def spread(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The range of the counted values along the last axis; NaN with fewer than two."""
    values = np.where(counted, values, np.nan)
    extent = np.fmax.reduce(values, axis=-1) - np.fmin.reduce(values, axis=-1)
    return np.where((~np.isnan(values)).sum(axis=-1) >= 2, extent, np.nan)


@dataclass(frozen=True, eq=False)
class GroupMetrics:
    scores: Scores
    selected: np.ndarray
    """Each run's decision for each row."""
    grouping: Grouping
    min_count: int

    @cached_property
    def group_counts(self) -> GroupCounts:
        return GroupCounts(self.scores, self.selected, self.grouping)

    @cached_property
    def resampled(self) -> GroupCounts:
        return ResampledGroupCounts(self.scores, self.selected, self.grouping)

    @cached_property
    def overall(self) -> "GroupMetrics":
        """The same decisions with everyone in one group."""
        return GroupMetrics(self.scores, self.selected, self.grouping.pooled, 1)

    def values(self, metric: str) -> np.ndarray:
        """Shaped (runs, groups); NaN where undefined."""
        return METRICS[metric].value(self.group_counts)

    def counts(self, metric: str) -> np.ndarray:
        return METRICS[metric].count(self.group_counts)

    def counted(self, metric: str) -> np.ndarray:
        """Which groups enter this metric's gap, in each run."""
        return self.counts(metric) >= self.min_count

    def usually_counted(self, metric: str) -> np.ndarray:
        return self.counted(metric).mean(axis=0) >= 0.5

    def per_run(self, name: str) -> np.ndarray:
        """One of ``METRICS_AND_GAPS``, in each run."""
        return self.overall.values(name)[:, 0] if name in METRICS else self.gap(name.removesuffix("_gap"))

    def mean(self, name: str) -> float:
        return float(defined_mean(self.per_run(name)))

    def gap(self, name: str, resampled: bool = False, among: np.ndarray | bool = True) -> np.ndarray:
        """The gap in each run. Resamples keep the groups that counted on the original rows."""
        group_counts = self.resampled if resampled else self.group_counts
        ranges = [spread(METRICS[key].value(group_counts), self.counted(key) & among) for key in GAPS[name].metrics]
        return np.fmax.reduce(ranges)

    @cached_property
    def collapse(self) -> str | None:
        """Says so when any run gives one of the two answers to under a tenth as many as it is true for."""
        rates, base_rate = self.per_run("selection_rate"), self.scores.cells[:, 1].sum() / self.scores.cells.sum()
        ways = {"nobody": rates < COLLAPSE_SHARE * base_rate, "everybody": 1 - rates < COLLAPSE_SHARE * (1 - base_rate)}
        for whom, collapsed in ways.items():
            if collapsed.any():
                return f"selects almost {whom}" + (
                    "" if collapsed.all() else f" in {collapsed.sum()} of {len(rates)} runs"
                )
        return None
