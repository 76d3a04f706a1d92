"""One arm's metrics under one decision rule, for each run and group, and the groups that set each gap."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, GAPS, METRICS
from dpfair.metrics.group_counts import GroupCounts, PeopleCounts, ResampledGroupCounts, ratio
from dpfair.metrics.scores import Grouping, Scores
from dpfair.settings.view import DecisionTerms

COLLAPSE_SHARE = 0.1


def defined_mean(values: np.ndarray, axis: int = 0, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the mean of the values that are not NaN, or NaN where there is none."""
    defined = ~np.isnan(values)
    return ratio((np.where(defined, values, 0) * weights).sum(axis), (defined * weights).sum(axis))


def spread(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return the range of the counted values along the last axis, or NaN with fewer than two."""
    # NumPy reduces a short last axis slowly, so the groups become the first.
    by_group = np.ascontiguousarray(np.moveaxis(np.where(counted, values, np.nan), -1, 0))
    extent = np.fmax.reduce(by_group) - np.fmin.reduce(by_group)
    return np.where((~np.isnan(by_group)).sum(axis=0) >= 2, extent, np.nan)


def collapsed_rates(rates: np.ndarray, base_rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the selection rates that select almost nobody, and of those that select almost everybody."""
    return rates < COLLAPSE_SHARE * base_rate, 1 - rates < COLLAPSE_SHARE * (1 - base_rate)


@dataclass(frozen=True)
class Collapse:
    """Some runs give one of the two decisions to under a tenth as many people as it is right for."""

    selects_everybody: bool
    """They select almost everybody; otherwise, almost nobody."""
    collapsed_runs: int
    runs: int
    terms: DecisionTerms


@dataclass(frozen=True, eq=False)
class GroupMetrics:
    """Computes any metric or gap of one arm from its scores and decisions. NaN is undefined."""

    scores: Scores
    selected: np.ndarray
    """Each run's decision for each row."""
    grouping: Grouping
    min_count: int
    terms: DecisionTerms = field(default_factory=DecisionTerms)
    intended_rate: float | None = None
    """The selection rate that the user asked for, if any."""

    @cached_property
    def group_counts(self) -> GroupCounts:
        return GroupCounts(self.scores, self.selected, self.grouping, self.terms.favours_positive)

    @cached_property
    def _people_counts(self) -> GroupCounts:
        return (
            self.group_counts if self.scores.people is None else PeopleCounts(self.scores, self.selected, self.grouping)
        )

    @property
    def group_people(self) -> np.ndarray:
        """The number of people in each group."""
        return self._people_counts.rows[0].astype(int)

    @cached_property
    def resampled(self) -> GroupCounts:
        return ResampledGroupCounts(self.scores, self.selected, self.grouping, self.terms.favours_positive)

    @property
    def group_sizes(self) -> np.ndarray:
        """The number of rows in each group."""
        return self.group_counts.rows[0].astype(int)

    @cached_property
    def overall(self) -> "GroupMetrics":
        """The same decisions with everyone in one group."""
        return replace(self, grouping=self.grouping.pooled, min_count=1)

    def values(self, metric: str) -> np.ndarray:
        """Return a metric for each run and group, shaped (runs, groups)."""
        return METRICS[metric].value(self.group_counts)

    def counts(self, metric: str) -> np.ndarray:
        """Return the number of people behind each of ``values``."""
        return METRICS[metric].count(self._people_counts)

    def counted(self, metric: str) -> np.ndarray:
        """Return a mask of the groups that reach the minimum count for this metric, in each run."""
        return self.counts(metric) >= self.min_count

    def usually_counted(self, metric: str) -> np.ndarray:
        """Return a mask of the groups that reach the minimum count in at least half of the runs."""
        return self.counted(metric).mean(axis=0) >= 0.5

    def per_run(self, name: str) -> np.ndarray:
        """Return one of ``METRICS_AND_GAPS`` for each run."""
        return self.overall.values(name)[:, 0] if name in METRICS else self.gap(name.removesuffix("_gap"))

    def mean(self, name: str) -> float:
        """Return the mean over runs of one of ``METRICS_AND_GAPS``."""
        return float(defined_mean(self.per_run(name)))

    def metrics_of(self, gap: str) -> tuple[str, ...]:
        """Return the metrics whose ranges make a gap."""
        if gap == EQUAL_OPPORTUNITY_GAP:
            return ("fnr",) if self.terms.favours_positive else ("fpr",)
        return GAPS[gap].metrics

    def gap(self, name: str, resampled: bool = False, among: np.ndarray | bool = True) -> np.ndarray:
        """Return a gap for each run, over the counted groups that are also in the mask ``among``.

        ``resampled`` gives it for each bootstrap resample too, over the groups that counted on the original rows.
        """
        group_counts = self.resampled if resampled else self.group_counts
        ranges = [spread(METRICS[key].value(group_counts), self.counted(key) & among) for key in self.metrics_of(name)]
        return np.fmax.reduce(ranges)

    @cached_property
    def collapse(self) -> Collapse | None:
        """How the arm has collapsed, or None if no run has."""
        rates = self.per_run("selection_rate")
        if self.intended_rate or self.scores.has_outcome:
            base_rate = self.scores.cells[:, 1].sum() / self.scores.cells.sum()
            selects_nobody, selects_everybody = collapsed_rates(rates, self.intended_rate or base_rate)
        else:
            selects_nobody, selects_everybody = rates == 0, rates == 1
        if selects_nobody.any():
            return Collapse(False, int(selects_nobody.sum()), len(rates), self.terms)
        if selects_everybody.any():
            return Collapse(True, int(selects_everybody.sum()), len(rates), self.terms)
        return None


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
    for metric in metrics.metrics_of(gap):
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
