"""Encoding a dataset's columns as a network's inputs: numbers standardised or between knots, categories one-hot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset, Labels
from dpfair.data.matching import Matcher
from dpfair.data.people import People
from dpfair.errors import DataError

INPUT_LIMIT = 1e6  # in float32, inputs near 1e18 break the clip bound
MIN_CATEGORY_ROWS, MAX_CATEGORIES = 2, 1000
NO_COLUMN_LEFT = "No column is left to learn from. Keep at least one besides the target."

RANK_SPREAD = 3.0
"""The rank input runs from minus half of this at the first knot, to plus half at the last."""


@dataclass(frozen=True)
class Inputs:
    """Rows of a sparse matrix with ``size`` columns: row r holds ``value[r, f]`` at ``index[r, f]``.

    No position comes twice in a row with a non-zero value, so a row's squared norm is Σ value².
    """

    index: np.ndarray
    value: np.ndarray
    size: int

    def __len__(self) -> int:
        return len(self.index)

    def dense(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        index = self.index[rows]
        matrix = np.zeros((len(index), self.size), dtype=np.float32)
        np.put_along_axis(matrix, index, self.value[rows], axis=1)
        return matrix


@dataclass(frozen=True)
class Number:
    """A column of numbers, encoded as (x − centre) / scale or, if missing, 0. ``marks_missing`` adds a flag."""

    name: str
    centre: float
    scale: float
    marks_missing: bool
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Category:
    """A column of categories, with one input for each of ``values``."""

    name: str
    values: tuple[str, ...]
    aliases: tuple[tuple[str, str], ...] = ()
    """Pairs of a code and its name, either of which finds the one that is among ``values``."""
    pools_others: bool = False
    """All other values share one more input."""

    def positions(self, cells: pd.Series) -> np.ndarray:
        """Return each cell's position in ``values``, or -1."""
        matcher, categorical = Matcher(self.values, self.aliases), cells.astype("category").cat
        found = [-1 if (position := matcher.find(value)) is None else position for value in categorical.categories]
        return np.array([*found, -1])[categorical.codes]


@dataclass(frozen=True)
class Knots:
    """A column of numbers as piecewise-linear inputs: one for each knot, one for the rank, and one for missing.

    A number between two knots shares a weight of 1 between them. One beyond the outer knots counts as on them.
    """

    name: str
    knots: tuple[float, ...]
    """At least two, in rising order."""


Encoding = tuple[Number | Category | Knots, ...]


def fit(features: pd.DataFrame, fewest_rows: Mapping[str, int] = {}) -> Encoding:
    """Find each column's mean and spread, or its categories. Give it the training rows only."""
    columns: list[Number | Category] = []
    for name in features.columns:
        column = features[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            counts = column.value_counts(sort=False)
            kept = counts[counts >= max(MIN_CATEGORY_ROWS, fewest_rows.get(name, 0))].sort_values(
                ascending=False, kind="stable"
            )
            if len(kept):
                columns.append(Category(name, tuple(sorted(kept.index[:MAX_CATEGORIES]))))
        elif column.notna().any():
            scale = float(column.std(ddof=0))
            columns.append(Number(name, float(column.mean()), scale or 1.0, bool(column.isna().any())))
    if not columns:
        raise DataError(NO_COLUMN_LEFT)
    return tuple(columns)


def with_aliases(encoding: Encoding, labels: Labels) -> Encoding:
    """Return the encoding in which a code and its name are one category.

    Labels of values that it does not list are left out: a file may have made one for a value that one row alone has.
    """
    columns = list(encoding)
    for at, column in enumerate(columns):
        if isinstance(column, Category):
            listed, pairs = Matcher(column.values), labels.get(column.name, {}).items()
            aliases = tuple(pair for pair in pairs if any(listed.find(name) is not None for name in pair))
            columns[at] = replace(column, aliases=aliases)
    return tuple(columns)


def _slots(column: Number | Category | Knots) -> int:
    if isinstance(column, Knots):
        return 3
    return 2 if isinstance(column, Number) and column.marks_missing else 1


def _filled(column: Number | Category | Knots, cells: pd.Series) -> tuple[list[tuple[Any, Any]], int]:
    """Return each row's position and value for each of a column's slots, and the number of the column's inputs."""
    if isinstance(column, Category):
        codes, count = column.positions(cells), len(column.values)
        if column.pools_others:
            return [(np.where(codes < 0, count, codes), 1)], count + 1
        return [(np.maximum(codes, 0), codes >= 0)], count
    if isinstance(column, Number):
        numbers = cells.clip(column.low, column.high).to_numpy(float)
        scaled = np.nan_to_num(np.clip((numbers - column.centre) / column.scale, -INPUT_LIMIT, INPUT_LIMIT))
        return ([(0, scaled), (1, np.isnan(numbers))], 2) if column.marks_missing else ([(0, scaled)], 1)
    count, is_present = len(column.knots), cells.notna().to_numpy()
    place = np.interp(cells.fillna(column.knots[0]).to_numpy(float), column.knots, np.arange(count))
    lower = np.minimum(place.astype(int), count - 2)
    return [
        (np.where(is_present, lower, count + 1), 1 - (place - lower)),
        (lower + 1, place - lower),
        (count, is_present * RANK_SPREAD * (place / (count - 1) - 0.5)),
    ], count + 2


def encode(encoding: Encoding, features: pd.DataFrame) -> Inputs:
    slots = sum(map(_slots, encoding))
    index = np.empty((len(features), slots), dtype=np.int32)
    value = np.empty((len(features), slots), dtype=np.float32)
    slot = size = 0
    for column in encoding:
        filled, inputs = _filled(column, features[column.name])
        for position, amount in filled:
            index[:, slot], value[:, slot] = size + position, amount
            slot += 1
        size += inputs
    return Inputs(index, value, size)


@dataclass(frozen=True)
class Examples:
    """What an engine trains on. Only a constraint and the per-group clipping rule read ``groups``."""

    inputs: Inputs
    labels: np.ndarray
    groups: np.ndarray
    group_count: int
    people: People | None = None


@dataclass(frozen=True)
class EncodedSplit:
    """A split's training examples and its rows to score, with the encoding that made both."""

    examples: Examples
    to_score: Inputs
    encoding: Encoding


@dataclass(frozen=True)
class RawSplit:
    """A split's rows before any encoding."""

    features: pd.DataFrame
    labels: np.ndarray
    groups: np.ndarray
    group_count: int
    to_score: pd.DataFrame
    labels_of_codes: Labels
    sensitive: pd.DataFrame | None = None
    fewest_rows: Mapping[str, int] = field(default_factory=dict)
    """For some columns, how many rows a category needs for an encoding to list it."""
    people: People | None = None

    def examples(self, encoding: Encoding, group_by: str | None = None) -> Examples:
        """Encode the training rows. Their groups are those of one sensitive column, if one is named."""
        groups, group_count = self.groups, self.group_count
        if group_by is not None and self.sensitive is not None:
            column = self.sensitive[group_by].cat
            groups, group_count = column.codes.to_numpy(np.int64), len(column.categories)
        return Examples(encode(encoding, self.features), self.labels, groups, group_count, self.people)

    def one_row_each(self, draw_uniform: Callable[[int], np.ndarray]) -> pd.DataFrame:
        """Return the features of one random row of each person."""
        if not self.people:
            return self.features
        return self.features.iloc[self.people.one_row_each(draw_uniform(self.people.count))]


def raw_split(dataset: Dataset, with_sensitive: bool, fold: int | None = None) -> RawSplit:
    features, (train, scored) = input_features(dataset, with_sensitive), dataset.split(fold)
    if features.columns.empty:
        raise DataError(NO_COLUMN_LEFT)
    return RawSplit(
        features.iloc[train],
        dataset.labels[train],
        dataset.group_ids[train],
        len(dataset.info.groups),
        features.iloc[scored],
        dataset.labels_of_codes,
        dataset.sensitive.iloc[train],
        people=dataset.people_among(train),
    )


def input_features(dataset: Dataset, with_sensitive: bool) -> pd.DataFrame:
    """Return the columns that a model may see."""
    hidden = [] if with_sensitive else list(dataset.sensitive.columns)
    return dataset.features.drop(columns=hidden, errors="ignore")


def encode_split(
    dataset: Dataset, with_sensitive: bool, fold: int | None = None, encoding: Encoding | None = None
) -> EncodedSplit:
    """Encode the test split or one fold. Unless an encoding is given, it is fitted on the rows that are trained on."""
    rows = raw_split(dataset, with_sensitive, fold)
    encoding = encoding or fit(rows.features)
    return EncodedSplit(rows.examples(encoding), encode(encoding, rows.to_score), encoding)
