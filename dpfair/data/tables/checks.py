"""Warnings about what would spoil the answer, found before any training."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset
from dpfair.data.tables import words
from dpfair.data.tables.guessing import ColumnType
from dpfair.data.tables.table import Table

MIN_TEST_ROWS = 20
_LEAK_ERRORS = 0.1
"""A column gives the target away if it alone leaves at most this share of a constant guess's errors."""


def small_groups(dataset: Dataset) -> Iterator[str]:
    info = dataset.info
    small = [
        ", ".join(group)
        for group, cells in zip(info.groups, info.test_cells, strict=True)
        if sum(cells) < MIN_TEST_ROWS
    ]
    if small:
        rows = "test rows (a fifth of the data)" if dataset.kind == "training" else "rows"
        yield (
            f"Too small to judge, with under {MIN_TEST_ROWS} {rows}: {words.listed(small)}. "
            "Use fewer sensitive columns, wider bands or more rows."
        )
    if len(info.groups) == 1:
        yield "Every row is in the same group, so there is no gap to measure."


def leaks(dataset: Dataset) -> Iterator[str]:
    allowed = _LEAK_ERRORS * np.bincount(dataset.labels).min()
    for name, feature in dataset.features.items():
        if (errors := _fewest_errors(feature, dataset.labels)) <= allowed:
            yield (
                f"Column {words.quoted(str(name))} gives the target away: alone it gets "
                f"{1 - errors / len(feature):.1%} of rows right. "
                "Drop it unless it is known before the outcome."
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
    reason = "ε protects a row, so a person with several rows has less protection"
    identifiers = [name for name, kind in types.items() if kind == "identifier"]
    codes = {name: column.codes for name, column in table.columns.items() if name not in identifiers}
    copies = pd.DataFrame(codes).duplicated().to_numpy()
    if copies.any():
        yield (
            f"Duplicate rows: {copies.sum():,}, the first on {table.where(int(copies.argmax()))}. {reason}. "
            "Remove them if they are the same people."
        )
    for name in identifiers:
        counts = table.columns[name].counts
        if (counts > 1).any():
            yield (
                f"People may repeat: column {words.quoted(name)} has "
                f"{words.counted(int((counts > 1).sum()), 'value')} on several rows "
                f"(up to {counts.max():,}). {reason}. Keep one row a person."
            )


def missing_values(table: Table, features: list[str]) -> Iterator[str]:
    missing = {name: int((table.columns[name].codes < 0).sum()) for name in features}
    names = sorted((name for name in features if missing[name]), key=lambda name: -missing[name])
    if names:
        yield (
            f"{words.counted(sum(missing.values()), 'missing value')} in {words.listed(names)}. "
            "Missing numbers are imputed and marked; a missing category is a category of its own."
        )
