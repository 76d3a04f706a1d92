"""Warnings about what would spoil the answer, found before any training."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.data import private_encoding
from dpfair.data.dataset import PROTECTS_A_ROW, Dataset
from dpfair.data.matching import PLACEHOLDERS
from dpfair.data.tables.column import ColumnType, among
from dpfair.data.tables.groups import MOST_VALUES_UNCUT
from dpfair.data.tables.table import MOST_MARKS, PARSERS, Table, parse_column

_LEAK_ERRORS = 0.1
"""A column gives the target away if it alone leaves at most this share of a constant guess's errors."""
_CODE = re.compile(r"-?((\d)\2{2,}|77|88|9+\d)|-9")
"""What surveys and registers write for "unknown" or "does not apply": 8888, 99, 9998, -9."""


def codes_among_numbers(name: str, numbers: np.ndarray, marks: list[str]) -> Iterator[str]:
    """Warn of a value that looks like a code, and lies further from the other values than they are spread.

    Such values are added to ``marks``, so that each caller can say in its own terms how to read them as missing.
    """
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    positions = range(len(distinct))
    ends = sorted({*positions[:4], *positions[-4:]})
    suspects = [at for at in ends if _CODE.fullmatch(text.spelled(distinct[at]))]
    others = np.delete(distinct, suspects)
    if len(others) < 2:
        return
    low, high = others[0], others[-1]
    if far := [at for at in suspects if not 2 * low - high <= distinct[at] <= 2 * high - low]:
        codes = [text.spelled(distinct[at]) for at in far]
        marks += codes
        yield (
            f"Column {text.quoted(name)} has {' and '.join(codes)} in {text.counted(int(counts[far].sum()), 'row')}, "
            f"and otherwise runs from {text.spelled(low)} to {text.spelled(high)}. If that means “unknown”, declare "
            "it a missing value when you add the file."
        )


def too_close_together(name: str, numbers: np.ndarray) -> Iterator[str]:
    """Warn of a quantity, such as the times of one day, that is too narrow for the improved network's fixed scale."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if (
        len(distinct) > MOST_VALUES_UNCUT
        and private_encoding.cells_between(*np.quantile(distinct, [0.05, 0.95])) < private_encoding.FEWEST_CELLS
    ):
        yield (
            f"The values of column {text.quoted(name)} are too close together for the Improved network to tell apart. "
            "Subtract an offset, or use a smaller unit."
        )


def words_among_numbers(table: Table, name: str, marks: list[str]) -> Iterator[str]:
    """Warn of a column that would be numbers but for a word or two, which are too common to pass for slips."""
    column = table.columns[name]
    first_values = PARSERS["number"](column.values[: MOST_VALUES_UNCUT + MOST_MARKS])
    if first_values.readable.sum() >= MOST_VALUES_UNCUT:  # fewer may well be categories, as in 1, 2, 3+
        is_word = ~parse_column(column, "number").readable & ~among(column.values, PLACEHOLDERS)
        if 0 < len(found := column.values.filter(is_word).to_pylist()) <= MOST_MARKS:
            marks += found
            yield (
                f"Column {text.quoted(name)} is not read as numbers, because of {text.listed(found)}. Declare that a "
                "missing value when you add the file."
            )


def leaks(dataset: Dataset) -> Iterator[str]:
    allowed = _LEAK_ERRORS * np.bincount(dataset.labels).min()
    for name, feature in dataset.features.items():
        if (errors := _fewest_errors(feature, dataset.labels)) <= allowed:
            yield (
                f"Column {text.quoted(str(name))} gives the target away: alone it predicts "
                f"{1 - errors / len(feature):.1%} of rows correctly. Drop it unless it is known before the outcome."
            )


def _fewest_errors(feature: pd.Series, labels: np.ndarray) -> int:
    """Errors of the better of two rules: each value's commoner label, or a threshold on a number."""
    codes, values = pd.factorize(feature, sort=True)
    cells = np.bincount(2 * (codes + 1) + labels, minlength=2 * len(values) + 2).reshape(-1, 2)
    # Each value's first row is counted as an error, or a column of unique values would be a perfect rule.
    errors = cells.min(axis=1).sum() + max(0, len(values) - 2)
    if feature.dtype == np.float64 and len(values):
        below = cells[1:].cumsum(axis=0)
        errors = min(errors, (below + (below[-1] - below)[:, ::-1]).min() + cells[0].min())
    return int(errors)


def repeats(table: Table, types: Mapping[str, ColumnType]) -> Iterator[str]:
    """Warn of rows that may be one person's. Only the columns in ``types`` tell rows apart."""
    identifiers = [name for name, kind in types.items() if kind == "identifier"]
    codes = {name: table.columns[name].codes for name in types if name not in identifiers}
    # Rows are told apart by a 64-bit hash, since DataFrame.duplicated takes twice the table's own memory.
    copies = pd.util.hash_pandas_object(pd.DataFrame(codes, copy=False), index=False).duplicated().to_numpy()
    if copies.any():
        yield (
            f"Duplicate rows: {copies.sum():,}, the first on {table.where(int(copies.argmax()))}. {PROTECTS_A_ROW}. "
            "Remove them if they are the same people."
        )
    for name in identifiers:
        counts = table.columns[name].counts
        if (counts > 1).any():
            yield (
                f"People may repeat: column {text.quoted(name)} has {text.counted(int((counts > 1).sum()), 'value')} "
                f"on several rows (up to {counts.max():,}). {PROTECTS_A_ROW}. Keep one row per person."
            )


def missing_values(table: Table, features: list[str]) -> Iterator[str]:
    missing = {name: int((table.columns[name].codes < 0).sum()) for name in features}
    names = sorted((name for name in features if missing[name]), key=lambda name: -missing[name])
    if names:
        yield (
            f"{text.counted(sum(missing.values()), 'missing value')} in {text.listed(names)}. Those rows are kept, "
            "with the values marked as missing."
        )
