"""One arm under one decision rule: its figures for each run and group, and their bootstrap resamples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpfair.metrics.definitions import GAPS, METRICS, Tally, ratio
from dpfair.metrics.resampling import RESAMPLES, row_resamplers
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
class Measured:
    scores: Scores
    selected: np.ndarray
    """Each run's decision for each row."""
    grouping: Grouping
    min_count: int

    @cached_property
    def tally(self) -> Tally:
        return self._tally(lambda group, terms: terms.sum(axis=-1), ())

    @cached_property
    def resampled(self) -> Tally:
        resamplers = row_resamplers(tuple(self.scores.cells.sum(axis=1).tolist()))
        return self._tally(lambda group, terms: resamplers[group].sums(terms), (RESAMPLES,))

    @cached_property
    def overall(self) -> "Measured":
        """The same decisions with everyone in one group."""
        return Measured(self.scores, self.selected, self.grouping.pooled(), 1)

    def values(self, metric: str) -> np.ndarray:
        """Shaped (runs, groups); NaN where undefined."""
        return METRICS[metric].value(self.tally)

    def counts(self, metric: str) -> np.ndarray:
        return METRICS[metric].count(self.tally)

    def counted(self, metric: str) -> np.ndarray:
        """Which groups enter this metric's gap, in each run."""
        return self.counts(metric) >= self.min_count

    def figure(self, metric: str) -> np.ndarray:
        """The metric over everyone, in each run."""
        return self.overall.values(metric)[:, 0]

    def gap(self, name: str, resampled: bool = False, among: np.ndarray | bool = True) -> np.ndarray:
        """The gap in each run. Resamples keep the groups that counted on the original rows."""
        tally = self.resampled if resampled else self.tally
        ranges = [spread(METRICS[key].value(tally), self.counted(key) & among) for key in GAPS[name].metrics]
        return np.fmax.reduce(ranges)

    @cached_property
    def collapse(self) -> str | None:
        """Says so when a typical run gives one of the two answers to under a tenth of those it is true for."""
        rate, base_rate = float(np.median(self.figure("selection_rate"))), float(self.scores.labels.mean())
        if rate < COLLAPSE_SHARE * base_rate:
            return "selects almost nobody"
        return "selects almost everybody" if 1 - rate < COLLAPSE_SHARE * (1 - base_rate) else None

    def _tally(self, add_up: Callable[[int, np.ndarray], np.ndarray], leading: tuple[int, ...]) -> Tally:
        scores, runs = self.scores, self.scores.runs
        positive, probabilities = scores.labels, scores.probabilities()
        placements, votes = scores.placements(self.grouping), self.selected.sum(axis=0)
        terms = np.empty((7, *scores.values.shape))
        terms[0], terms[1], terms[2] = positive, self.selected & ~positive, self.selected & positive
        terms[3] = np.nan if probabilities is None else (probabilities - positive) ** 2
        terms[4] = np.where(self.selected, runs - votes, votes) / (runs - 1) if runs > 1 else np.nan
        terms[5], terms[6] = placements * ~positive, placements * positive

        sums = np.zeros((*leading, len(terms), runs, len(self.grouping.names)))
        rows = np.zeros((*leading, 1, len(self.grouping.names)))
        stops = scores.cells.sum(axis=1).cumsum()
        for group, (size, stop) in enumerate(zip(scores.cells.sum(axis=1), stops, strict=True)):
            if size:
                sums[..., self.grouping.of[group]] += add_up(group, terms[..., stop - size : stop])
                rows[..., self.grouping.of[group]] += add_up(group, np.ones((1, size)))
        positives, false_positives, true_positives, squared_error, flips, low, high = np.moveaxis(sums, -3, 0)
        negatives = rows - positives
        # To first order, a resample moves the AUC by the change in each label's mean placement (DeLong).
        by_negatives, by_positives = ratio(low, negatives), ratio(high, positives)
        auc = by_negatives + by_positives - (self.tally.auc if leading else by_negatives)
        return Tally(negatives, positives, false_positives, true_positives, squared_error, flips, auc)
