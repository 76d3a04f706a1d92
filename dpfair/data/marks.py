"""Hashes of a table's columns, by which the ledger knows the same rows again. They are stored, and so frozen."""

import hashlib
import math
import zlib
from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from dpfair.data import splits
from dpfair.data.dataset import Dataset
from dpfair.data.matching import MISSING, as_number, canonical

Marks = tuple[tuple[str, ...], ...]
"""Several sets of hashes. Each may be enough to know the rows by."""

FIRST_ROWS, _FEWEST_CHANGES, _SAMPLED_ROWS = 256, 20, 64


@lru_cache(maxsize=4)
def marks_of(rows: Dataset) -> Marks:
    """Hash the first rows as the file had them, the first outcomes, the first rows as read, all rows, and a sample."""
    before_bands = rows.sensitive if rows.ungrouped is None else rows.ungrouped
    columns = [pd.Series(rows.labels), *{**before_bands, **rows.features}.values()]
    in_any_order = tuple(f"{_hashed(cells).sum():016x}" for cells in columns)
    return *rows.origin.marks, of_first_rows(columns[:1]), of_first_rows(columns), in_any_order, _of_a_sample(columns)


def _of_a_sample(columns: list[pd.Series]) -> tuple[str, ...]:
    """Take the rows with the least hashes, most of which stay when some rows come or go anywhere in the table.

    Where rows often repeat, other people would have the same ones. Each hash is too short to give a row away.
    """
    distinct = np.unique(splits.hashed(reduce(np.add, map(_hashed, columns))))
    is_telling = len(distinct) > 0.9 * len(columns[0])
    return tuple(f"{each % 2**20:05x}" for each in distinct[: _SAMPLED_ROWS * is_telling].tolist())


def of_first_rows(columns: Iterable[pd.Series]) -> tuple[str, ...]:
    """These stay when rows are added below. A column that hardly changes there would be alike in other tables too."""
    starts = (_hashed(cells.iloc[:FIRST_ROWS]) for cells in columns)
    varied = (each for each in starts if np.count_nonzero(np.diff(each)) >= _FEWEST_CHANGES)
    return tuple(hashlib.sha256(each.astype("<u8").tobytes()).hexdigest()[:16] for each in varied)


def _hashed(cells: pd.Series) -> np.ndarray:
    """Hash each cell. A code has one hash, whether it was read as a number or as text."""
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.to_numpy(float)
    else:
        codes, values = pd.factorize(cells)
        numbers = np.array([*(_as_number(canonical(value)) for value in values), math.nan])[codes]
    return splits.hashed(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64))


def _as_number(value: str) -> float:
    number = math.nan if value == MISSING else as_number(value)
    return zlib.crc32(value.encode(errors="replace")) if number is None else number


def are_same(first: Marks, second: Marks) -> bool:
    """Say whether, in some pair of sets, most of the smaller one's hashes are in the other."""
    return any(2 * len({*one} & {*other}) > min(len({*one}), len({*other})) for one in first for other in second)
