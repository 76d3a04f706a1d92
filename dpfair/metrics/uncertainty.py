"""95% intervals from a seeded bootstrap of test rows, paired across arms, and of runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from dpfair.metrics.definitions import METRICS, Metric
from dpfair.metrics.group_counts import GroupCounts, ratio, run_weights
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean, spread

_Z = NormalDist().inv_cdf(0.975)
_SIMULATIONS = 500
_PRIOR_PEOPLE = 5
_ROUNDING = 1e-6  # resampled sums are single precision

WHO_PAYS_METRICS = ("accuracy", "fpr", "fnr")
"""The rates that are searched, in every group, for the largest clear change."""


@dataclass(frozen=True)
class Change:
    """Two arms' means over runs, and the interval of their difference. NaN where undefined."""

    before: float
    after: float
    low: float
    high: float

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def direction(self) -> int:
        """−1 or 1 where the interval excludes zero, else 0."""
        if self.low > _ROUNDING:
            return 1
        return -1 if self.high < -_ROUNDING else 0

    @property
    def largest_plausible(self) -> float:
        """The size beyond which the interval rules out a change in either direction."""
        return max(abs(self.low), abs(self.high))


def _over_runs(resampled: np.ndarray, side: int) -> np.ndarray:
    """Return each resample's mean over its own draw of the runs, which are the second axis."""
    weights = run_weights(resampled.shape[1], side)
    return defined_mean(resampled, 1, weights.reshape(weights.shape + (1,) * (resampled.ndim - 2)))


def _tails(samples: np.ndarray) -> np.ndarray:
    """Return the 2.5% and 97.5% points of each column's defined samples."""
    ordered, defined = np.sort(samples, axis=0), (~np.isnan(samples)).sum(axis=0)
    ranks = np.round(np.multiply.outer([0.025, 0.975], np.maximum(defined - 1, 0))).astype(int)
    return np.take_along_axis(ordered, ranks, axis=0)


def _check_paired(before: GroupMetrics, after: GroupMetrics) -> None:
    if before.scores.digest != after.scores.digest or before.grouping != after.grouping:
        raise ValueError("Only arms measured on the same test rows and groups can be compared.")


def change(before: GroupMetrics, after: GroupMetrics, metric: str, among: np.ndarray | bool = True) -> Change:
    """Return the change in one of ``METRICS_AND_GAPS``, with the basic interval [2d − q97.5, 2d − q2.5].

    A range is biased upward, more so in a resample and more for some arms than for others. The basic
    interval subtracts that bias, where the percentile interval would add it a second time. Out of fold and
    for people, a gap's basic interval holds the truth too seldom in simulations, so it covers the percentile one too.
    """
    _check_paired(before, after)
    means, resamples = [], []
    for side, arm in enumerate((before, after)):
        if metric in METRICS:
            observed, resampled = arm.per_run(metric), METRICS[metric].value(arm.overall.resampled)[..., 0]
        else:
            observed, resampled = (arm.gap(metric.removesuffix("_gap"), again, among) for again in (False, True))
        means.append(float(defined_mean(observed)))
        resamples.append(_over_runs(resampled, side))
    tails = _tails(resamples[1] - resamples[0])
    high, low = 2 * (means[1] - means[0]) - tails
    is_out_of_fold = before.scores.is_out_of_fold or after.scores.is_out_of_fold
    if metric not in METRICS and (is_out_of_fold or before.scores.people is not None):
        low, high = np.minimum(low, tails[0]), np.maximum(high, tails[1])
    return Change(means[0], means[1], float(low), float(high))


def group_changes(before: GroupMetrics, after: GroupMetrics, metrics: Sequence[str]) -> pd.DataFrame:
    """Return each group's change in each metric. ``direction`` is 0 unless the change is clear.

    The intervals are widened (Bonferroni) to hold at once for all of ``WHO_PAYS_METRICS`` in all groups, whichever
    metrics are asked for, so a change has the same interval wherever it is shown. The selection rate follows from those
    three. A group that is below the minimum count in either arm gets none.
    """
    return pd.concat([_changes(before, after, each, METRICS[each].value) for each in metrics], ignore_index=True)


def excess_changes(before: GroupMetrics, after: GroupMetrics, rates: Sequence[str]) -> pd.DataFrame:
    """Return the table of ``group_changes`` for each group's rate less that of everyone else together."""
    tables = [_changes(before, after, rate, partial(_less_everyone_else, METRICS[rate])) for rate in rates]
    return pd.concat(tables, ignore_index=True)


def _less_everyone_else(rate: Metric, counts: GroupCounts) -> np.ndarray:
    own, rows = rate.value(counts), rate.count(counts)
    hits = np.nan_to_num(own) * rows
    return own - ratio(hits.sum(axis=-1, keepdims=True) - hits, rows.sum(axis=-1, keepdims=True) - rows)


def _changes(
    before: GroupMetrics, after: GroupMetrics, metric: str, value: Callable[[GroupCounts], np.ndarray]
) -> pd.DataFrame:
    _check_paired(before, after)
    first, second = value(before.group_counts), value(after.group_counts)
    resampled = _over_runs(value(after.resampled), 1) - _over_runs(value(before.resampled), 0)
    count, counted = before.counts(metric).mean(axis=0), _counted_in_both(before, after, metric)
    comparisons = sum(_counted_in_both(before, after, each).sum() for each in WHO_PAYS_METRICS)
    without_outcome = _counted_in_both(before, after, "selection_rate").sum()
    margin = _margin(resampled, (first, second), count, _freedom(before), max(1, comparisons, without_outcome))
    difference, margin = defined_mean(second) - defined_mean(first), np.where(counted, margin, np.nan)
    low, high = difference - margin, difference + margin
    columns = {
        "group": before.grouping.names,
        "metric": metric,
        "count": count,
        "counted": counted,
        "before": defined_mean(first),
        "after": defined_mean(second),
        "change": difference,
        "low": low,
        "high": high,
        "direction": np.select([low > _ROUNDING, high < -_ROUNDING], [1, -1], 0),
    }
    return pd.DataFrame(columns)


def _freedom(arm: GroupMetrics) -> np.ndarray:
    """Return the degrees of freedom of each group's variance, which are few where a few people have most rows."""
    if arm.scores.people is None:
        return np.full(len(arm.grouping.names), 1e6)
    groups = arm.scores.group_ids(arm.grouping)
    sizes = [np.bincount(arm.scores.people[groups == each]).astype(float) for each in range(len(arm.grouping.names))]
    return np.array([(each**2).sum() ** 2 / max((each**4).sum(), 1) for each in sizes])


def _margin(
    resampled: np.ndarray, by_run: Sequence[np.ndarray], count: np.ndarray, most_freedom: np.ndarray, comparisons: int
) -> np.ndarray:
    """Return half the width of 95% intervals that hold for so many comparisons at once."""
    from scipy.special import stdtrit  # a quarter of a second that the dashboard can start without

    # Where all of a small group's rows change alike, or none does, the bootstrap sees no error: allow one row's worth.
    error = np.maximum(np.sqrt(defined_mean((resampled - defined_mean(resampled)) ** 2)), ratio(np.ones(1), count))
    # Student's t with Satterthwaite's degrees of freedom, since a few runs tell their own spread poorly.
    freedom = np.fmin(ratio(error**4, sum(map(_satterthwaite_term, by_run), np.zeros(1))), most_freedom).clip(min=4)
    return np.asarray(stdtrit(freedom, 1 - 0.025 / comparisons) * error)


def parity_gap_interval(arm: GroupMetrics) -> tuple[float, float]:
    """Return a 95% interval of the largest difference between two counted groups' selection rates; NaN without two.

    The lower end may come from any pair of groups, so the pairs share its 2.5%. The upper end must hold for every
    pair, which needs no correction.
    """
    counted = arm.usually_counted("selection_rate")
    if counted.sum() < 2:
        return math.nan, math.nan
    first, second = np.flatnonzero(counted)[np.array(np.triu_indices(counted.sum(), 1))]
    by_run, resampled = arm.values("selection_rate"), _over_runs(METRICS["selection_rate"].value(arm.resampled), 0)
    differences, again = (each[:, first] - each[:, second] for each in (by_run, resampled))
    size, rows = np.abs(differences.mean(axis=0)), np.minimum(arm.group_people[first], arm.group_people[second])
    freedom = _freedom(arm)[[first, second]].min(axis=0)
    jointly, alone = (_margin(again, [differences], rows, freedom, comparisons) for comparisons in (len(size), 1))
    return float((size - jointly).max(initial=0)), float((size + alone).max())


def _counted_in_both(before: GroupMetrics, after: GroupMetrics, metric: str) -> np.ndarray:
    return before.usually_counted(metric) & after.usually_counted(metric)


def _satterthwaite_term(values: np.ndarray) -> np.ndarray:
    """Return one arm's term in Satterthwaite's formula, from its (runs, groups) values."""
    freedom = max(len(values) - 1, 1)
    return (defined_mean((values - defined_mean(values)) ** 2) / freedom) ** 2 / freedom


def group_intervals(arm: GroupMetrics, metric: str) -> np.ndarray:
    """Return the low and the high end of each group's interval, shaped (2, groups).

    A bootstrap of 0 out of 3 is certain of 0, so the interval is widened to cover the score interval.
    """
    tails = _tails(_over_runs(METRICS[metric].value(arm.resampled), 0))
    mean = defined_mean(arm.values(metric))
    if metric == "auc" or METRICS[metric].is_rate:
        candidates = np.linspace(0, 1, 2001)[:, None]
        variance = _variance(arm, metric, candidates) * widening(arm, metric)
        plausible = np.where((mean - candidates) ** 2 <= _Z**2 * variance, candidates, np.nan)
        tails = np.concatenate([tails, plausible])
    bounds = np.array([np.fmin.reduce(tails), np.fmax.reduce(tails)])
    return np.where(np.isnan(mean), np.nan, bounds.clip(0, 1))


def _rows_behind(arm: GroupMetrics, metric: str) -> np.ndarray:
    return np.asarray(METRICS[metric].count(arm.group_counts).mean(axis=0))


def widening(arm: GroupMetrics, metric: str) -> np.ndarray:
    """Return what a score interval's variance is multiplied by for people, as in Korn and Graubard (1998)."""
    if arm.scores.people is None:
        return np.ones(len(arm.grouping.names))
    from scipy.special import stdtrit

    return np.asarray(_design_effect(arm, metric) * (stdtrit(_freedom(arm).clip(min=4), 0.975) / _Z) ** 2)


def _design_effect(arm: GroupMetrics, metric: str) -> np.ndarray:
    """Return how many times larger each group's variance is than that of independent rows.

    The bootstrap of people measures that. Where few people have the rarer result, it is drawn towards the worst case,
    in which each person's rows are all alike.
    """
    if arm.scores.people is None:
        return np.ones(len(arm.grouping.names))
    values, people = arm.values(metric), arm.counts(metric).mean(axis=0)
    resampled, worst = METRICS[metric].value(arm.resampled), ratio(_rows_behind(arm, metric), people)
    seen = defined_mean(defined_mean((resampled - defined_mean(resampled)) ** 2))
    measured = np.nan_to_num(ratio(seen, defined_mean(_variance(arm, metric, values))), nan=1)
    evidence = np.nan_to_num(people * defined_mean(np.minimum(values, 1 - values)))
    return np.fmax(1, (evidence * measured + _PRIOR_PEOPLE * np.fmax(worst, measured)) / (evidence + _PRIOR_PEOPLE))


def _variance(arm: GroupMetrics, metric: str, value: np.ndarray) -> np.ndarray:
    """Return the variance of independent rows if a group's true value were this: binomial, or Hanley and McNeil's."""
    if metric != "auc":
        return ratio(value * (1 - value), _rows_behind(arm, metric))
    m, n = arm.group_counts.positives[0], arm.group_counts.negatives[0]
    shared_rows = 1 + ((m + n) / 2 - 1) * ((1 - value) / (2 - value) + value / (1 + value))
    return ratio(value * (1 - value) * shared_rows, m * n)


def gap_expected_by_chance(arm: GroupMetrics, gap: str) -> float:
    """Return the gap's mean size if all groups were alike and differed by sampling noise alone."""
    generator, ranges = np.random.default_rng(2), []
    for metric in arm.metrics_of(gap):
        shared, effect = arm.mean(metric), _design_effect(arm, metric)
        counts = (_rows_behind(arm, metric) / effect).round().astype(int)
        shape = _SIMULATIONS, len(counts)
        if math.isnan(shared):
            values = np.full(shape, np.nan)
        elif METRICS[metric].is_rate:
            values = ratio(generator.binomial(counts, shared, shape), counts)
        else:
            error = np.sqrt(_variance(arm, metric, np.array(shared)) * effect * arm.scores.untied_share)
            values = (shared + error * generator.standard_normal(shape)).clip(0, 1)
        ranges.append(spread(values, arm.usually_counted(metric)))
    return float(defined_mean(np.fmax.reduce(ranges)))
