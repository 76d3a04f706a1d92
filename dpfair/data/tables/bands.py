"""Cutting a numeric sensitive column, such as age, into bands."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dpfair.data.tables import words
from dpfair.data.tables.table import Table
from dpfair.errors import DataError

_MOST_CODES = 12


def default_bands(table: Table, column: str) -> tuple[float, ...]:
    """Round cut points near the quartiles, in years for dates; none where each value is a group."""
    name = table.find(column)
    kind = table.types[name]
    return round_cuts(table.quantities(name, kind)) if kind in ("number", "date") else ()


def typed_cuts(column: str, text: str) -> tuple[float, ...]:
    """Cut points as a user lists them. With none, each value is a group."""
    try:
        return tuple(float(cut) for cut in text.replace(";", ",").split(",") if cut.strip())
    except ValueError as error:
        raise DataError(
            f"The bands of {words.quoted(column)} must be numbers such as 30,50; got {words.quoted(text)}."
        ) from error


def round_cuts(numbers: np.ndarray) -> tuple[float, ...]:
    numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) <= _MOST_CODES:
        return ()
    quartiles = np.quantile(numbers, [0.25, 0.5, 0.75])
    if quartiles[0] == quartiles[2]:  # Most rows share one value.
        quartiles = np.quantile(distinct, [0.25, 0.5, 0.75])
    widest = (quartiles[2] - quartiles[0]) / 1.5
    power = 10.0 ** np.floor(np.log10(widest))
    step = power * (5 if 5 * power <= widest else 2 if 2 * power <= widest else 1)
    if (distinct % 1 == 0).all():
        step = max(step, 1)
    cuts = {float(f"{round(quartile / step) * step:.12g}") for quartile in quartiles}
    inside = sorted(cut for cut in cuts if distinct[0] < cut <= distinct[-1])
    return tuple(inside) or (float(distinct[1]),)


def banded(numbers: np.ndarray, cuts: Sequence[float]) -> tuple[np.ndarray, list[str]]:
    """Each row's band (-1 where missing) and the bands' names. A cut point opens the band above it."""
    present = ~np.isnan(numbers)
    if not len(cuts):
        distinct = np.unique(numbers[present])
        return np.where(present, np.searchsorted(distinct, numbers), -1), list(map(words.spelled, distinct))
    whole = (numbers[present] % 1 == 0).all() and all(cut % 1 == 0 for cut in cuts)
    names = [
        f"under {words.spelled(cuts[0])}",
        *(_between(low, high, bool(whole)) for low, high in pairwise(cuts)),
        f"{words.spelled(cuts[-1])} and over",
    ]
    return np.where(present, np.searchsorted(cuts, numbers, side="right"), -1), names


def _between(low: float, high: float, whole: bool) -> str:
    if not whole:
        return f"{words.spelled(low)} to under {words.spelled(high)}"
    return words.spelled(low) if high == low + 1 else f"{words.spelled(low)} to {words.spelled(high - 1)}"
