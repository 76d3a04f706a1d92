"""Sums over each group's rows, from which every metric follows, and the bootstrap weights that resample them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from dpfair.metrics.scores import Grouping, Scores, placements

RESAMPLES = 1000
_MAX_UNITS = 20_000
_BLOCKS = 20
"""The weights are kept as bytes, and turned into floats a block at a time."""


@dataclass(frozen=True)
class Resampler:
    """How often each resample draws each unit of one group: ``weights`` is (resamples, units).

    A unit is a row or a person. Only when those outnumber ``_MAX_UNITS`` are a large group's dealt at random
    into bundles and drawn together, which has the same variance and keeps time and memory bounded.
    """

    weights: np.ndarray
    dealing: np.ndarray | None
    """The order in which rows are dealt into bundles; None where each row is its own unit."""
    units: np.ndarray | None = None
    """For people, the column of ``weights`` of each row in that order. Groups that share a person share the column."""

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """Sum terms shaped (..., rows) in each resample, giving (resamples, ...)."""
        flat = terms.reshape(math.prod(terms.shape[:-1]), terms.shape[-1]).astype(np.float32)
        columns: np.ndarray | slice = slice(None)
        if self.dealing is not None:
            if self.units is None:
                starts = np.linspace(0, len(self.dealing), self.weights.shape[1], endpoint=False).astype(int)
            else:
                columns, starts = np.unique(self.units, return_index=True)
            flat = np.add.reduceat(flat[:, self.dealing], starts, axis=1)
        sums = [block[:, columns].astype(np.float32) @ flat.T for block in np.split(self.weights, _BLOCKS)]
        return np.concatenate(sums).reshape(RESAMPLES, *terms.shape[:-1])


@lru_cache(maxsize=4)
def row_resamplers(sizes: tuple[int, ...]) -> tuple[Resampler, ...]:
    """Return a resampler for each group. Rows are redrawn within their group, so that none vanishes."""
    generator = np.random.default_rng(0)
    most = _MAX_UNITS if sum(sizes) <= _MAX_UNITS else max(200, _MAX_UNITS // len(sizes))
    return tuple(
        Resampler(_draw_counts(generator, min(size, most)), generator.permutation(size) if size > most else None)
        for size in sizes
    )


@lru_cache(maxsize=4)
def _person_resamplers(sizes: tuple[int, ...], people: bytes) -> tuple[Resampler, ...]:
    """Return resamplers that draw a person with all their rows, within the first group that they have a row in."""
    _, first_rows, person = np.unique(np.frombuffer(people, np.int32), return_index=True, return_inverse=True)
    home = np.repeat(np.arange(len(sizes)), sizes)[first_rows]
    strata = row_resamplers(tuple(np.bincount(home, minlength=len(sizes)).tolist()))
    unit, taken = np.empty(len(home), int), 0
    for group, stratum in enumerate(strata):
        members, count = np.flatnonzero(home == group), stratum.weights.shape[1]
        dealt = members if stratum.dealing is None else members[stratum.dealing]
        unit[dealt] = taken + np.arange(len(dealt)) % max(count, 1)
        taken += count
    weights = np.hstack([stratum.weights for stratum in strata])
    by_group = np.split(unit[person], np.cumsum(sizes)[:-1])
    return tuple(Resampler(weights, np.argsort(units), np.sort(units)) for units in by_group)


@lru_cache(maxsize=16)
def run_weights(runs: int, side: int) -> np.ndarray:
    """Return how often each resample draws each run. The two sides of a comparison draw independently.

    It draws one run fewer than there are: drawing all would understate five runs' variance by a fifth.
    """
    return np.random.default_rng([1, side]).multinomial(max(runs - 1, 1), np.full(runs, 1 / runs), RESAMPLES)


def _draw_counts(generator: np.random.Generator, size: int) -> np.ndarray:
    counts = np.zeros((RESAMPLES, size), dtype=np.uint8)
    if size:
        for row, draws in zip(counts, generator.integers(size, size=counts.shape, dtype=np.uint16), strict=True):
            row[:] = np.bincount(draws, minlength=size)
    return counts


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, giving NaN and never 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """The confusion counts and other sums of one arm, each shaped (runs, groups)."""

    scores: Scores
    decisions: np.ndarray
    grouping: Grouping
    favours_positive: bool = True

    @property
    def rows(self) -> np.ndarray:
        return self._sizes[0] + self._sizes[1]

    @property
    def selected(self) -> np.ndarray:
        return self._selected[0] + self._selected[1]

    @property
    def favoured(self) -> np.ndarray:
        return self.selected if self.favours_positive else self.rows - self.selected

    @property
    def negatives(self) -> np.ndarray:
        return self._sizes[0] * self.scores.has_outcome

    @property
    def positives(self) -> np.ndarray:
        return self._sizes[1]

    @property
    def with_outcome(self) -> np.ndarray:
        return self.rows * self.scores.has_outcome

    @property
    def false_positives(self) -> np.ndarray:
        return self._selected[0] * self.scores.has_outcome

    @property
    def true_positives(self) -> np.ndarray:
        return self._selected[1]

    @cached_property
    def auc(self) -> np.ndarray:
        return self.scores.auc(self.grouping)

    @cached_property
    def squared_error(self) -> np.ndarray:
        """The sum of squared distances from score to label; NaN for scores that are not probabilities."""
        probabilities = self.scores.probabilities()
        if probabilities is None:
            return self.rows * np.nan
        return self._by_label((probabilities - self.scores.labels) ** 2).sum(axis=0)

    @cached_property
    def flips(self) -> np.ndarray:
        """The sum over rows of the share of the other runs that decide the row differently; NaN with one run."""
        runs, votes = self.scores.runs, self.decisions.sum(axis=0)
        if runs == 1:
            return self.rows * np.nan
        return self._by_label(np.where(self.decisions, runs - votes, votes) / (runs - 1)).sum(axis=0)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.repeat(_regrouped(self.scores.cells.T[:, None], self.grouping), self.scores.runs, axis=-2)

    @cached_property
    def _selected(self) -> np.ndarray:
        return self._by_label(self.decisions)

    def _by_label(self, terms: np.ndarray) -> np.ndarray:
        """Sum terms shaped (runs, rows) over each group's negatives, and over its positives."""
        sizes = self.scores.cells.ravel()
        sums = np.zeros((len(terms), len(sizes)))
        kind = np.int32 if terms.dtype == bool else float
        sums[:, sizes > 0] = np.add.reduceat(terms, (sizes.cumsum() - sizes)[sizes > 0], axis=1, dtype=kind)
        return _regrouped(np.stack([sums[:, 0::2], sums[:, 1::2]]), self.grouping)


class PeopleCounts(GroupCounts):
    """How many people have the rows that ``GroupCounts`` counts. Someone may be behind several of these counts."""

    @cached_property
    def rows(self) -> np.ndarray:
        return np.repeat(self._people_with(np.ones((1, len(self.scores.labels)), bool)), self.scores.runs, axis=0)

    @cached_property
    def selected(self) -> np.ndarray:
        return self._people_with(self.decisions)

    @cached_property
    def _sizes(self) -> np.ndarray:
        by_label = self._people_with(np.stack([~self.scores.labels, self.scores.labels]))
        return np.repeat(by_label[:, None], self.scores.runs, axis=1)

    def _people_with(self, masks: np.ndarray) -> np.ndarray:
        groups = len(self.grouping.names)
        pairs = np.asarray(self.scores.people, np.int64) * groups + self.scores.group_ids(self.grouping)
        return np.array([np.bincount(np.unique(pairs[mask]) % groups, minlength=groups) for mask in masks], float)


class ResampledGroupCounts(GroupCounts):
    """The same sums in each bootstrap resample of the rows, shaped (resamples, runs, groups).

    Those that do not depend on the decisions are kept, since a moving threshold asks for them again and again.
    """

    @cached_property
    def auc(self) -> np.ndarray:
        # To first order, a resample moves the AUC by the change in each label's mean placement (DeLong).
        low, high = _resampled_placements(self.scores, self.grouping)
        return ratio(low, self.negatives) + ratio(high, self.positives) - self.scores.auc(self.grouping)

    @cached_property
    def _sizes(self) -> np.ndarray:
        sizes = _regrouped(_resampled_cells(*_layout(self.scores)), self.grouping)
        return np.broadcast_to(sizes, (*sizes.shape[:2], self.scores.runs, sizes.shape[-1]))

    def _by_label(self, terms: np.ndarray) -> np.ndarray:
        return _regrouped(_resampled_sums(*_layout(self.scores), terms), self.grouping)


def _regrouped(sums: np.ndarray, grouping: Grouping) -> np.ndarray:
    """Add up sums over the dataset's own groups, on the last axis, into the groups on show."""
    return (sums.reshape(-1, len(grouping.shown_as)) @ grouping.membership).reshape(*sums.shape[:-1], -1)


def _layout(scores: Scores) -> tuple[tuple[int, ...], bytes]:
    """Return all that the resamples depend on, in a form that can key a cache: the cells, and each row's person."""
    people = b"" if scores.people is None else scores.people.astype(np.int32).tobytes()
    return tuple(scores.cells.ravel().tolist()), people


def _resampled_sums(cells: tuple[int, ...], people: bytes, terms: np.ndarray) -> np.ndarray:
    """Sum terms in each resample, shaped (labels, resamples, runs, groups), over the dataset's own groups."""
    sizes = tuple(np.reshape(cells, (-1, 2)).sum(axis=1).tolist())
    positive = np.repeat(np.tile([False, True], len(sizes)), cells)
    groups = np.split(np.stack([terms * ~positive, terms * positive]), np.cumsum(sizes)[:-1], axis=-1)
    resamplers = _person_resamplers(sizes, people) if people else row_resamplers(sizes)
    sums = [resampler.sums(group) for resampler, group in zip(resamplers, groups, strict=True)]
    return np.stack(sums, axis=-1).swapaxes(0, 1)


@lru_cache(maxsize=8)
def _resampled_cells(cells: tuple[int, ...], people: bytes) -> np.ndarray:
    return _resampled_sums(cells, people, np.ones((1, sum(cells))))


@lru_cache(maxsize=32)
def _resampled_placements(scores: Scores, grouping: Grouping) -> np.ndarray:
    return _regrouped(_resampled_sums(*_layout(scores), placements(scores, grouping)), grouping)
