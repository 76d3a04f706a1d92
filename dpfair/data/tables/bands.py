"""Cutting a numeric sensitive column, such as age, into bands."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dpfair.data.tables import words
from dpfair.data.tables.column import ColumnType
from dpfair.errors import DataError

MOST_VALUES_UNCUT = 12
_QUANTITY_WORDS = re.compile(
    r"age[pd]?|alter|edad|years?|yrs?|born|birth\w*|dob|yob|months?|weeks?|days?|hours?|tenure|experience|duration"
    r"|income|salary|wages?|pay|earnings|amount|balance|wealth|price|score|weight|height|bmi|count|percent|pct"
)
_CODE_WORDS = re.compile(
    r"\w*code\d*|cd|id|race\d*|rac\d\w?|ethnic\w*|sex|gender|religion|language|nationality|citizenship|country"
    r"|state|county|region|district|tract|zip|fips|occupation|industry|type|category|place"
)


def default_cuts(name: str, kind: ColumnType, numbers: np.ndarray) -> tuple[float, ...]:
    """Round cut points near the quartiles of what is evidently a quantity. With none, each value is a group."""
    numbers = numbers[~np.isnan(numbers)]
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) <= MOST_VALUES_UNCUT or not (kind == "date" or _is_quantity(name, distinct, counts)):
        return ()
    return _round_cuts(numbers, distinct)


def _is_quantity(name: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whole numbers may be codes, and cutting codes would put unlike people in one group."""
    parts = words.name_parts(name)
    if any(map(_CODE_WORDS.fullmatch, parts)):
        return False
    if any(map(_QUANTITY_WORDS.fullmatch, parts)) or (distinct % 1 != 0).any() or len(distinct) > 200:
        return True
    # Codes are few, start at 0 or 1, or come in blocks with gaps between, and one of them is usually common.
    steps = np.ptp(distinct) / np.diff(distinct).min()
    fills_its_range = len(distinct) > steps / 2 or len(distinct) > counts.sum() / 2
    return bool(
        len(distinct) > 30 and distinct[0] not in (0, 1) and fills_its_range and counts.max() < counts.sum() / 5
    )


def typed_cuts(column: str, text: str) -> tuple[float, ...]:
    """Cut points as a user lists them: "30,50", "30,000, 60,000" or "0,5; 1,5". With none, each value is a group."""
    pieces = re.split(r";|,\s", text)
    if len(pieces) == 1 and not re.search(r",0\d", text):
        pieces = text.split(",")
    cuts = []
    for piece in map(str.strip, pieces):
        if re.fullmatch(r"-?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?", piece):
            cuts.append(re.sub("[, ]", "", piece))
        elif ";" in text and re.fullmatch(r"-?\d+,\d+", piece):
            cuts.append(piece.replace(",", "."))
        else:  # a piece such as 1,000,2,000 stays whole, and is refused
            cuts += re.split(r",(?!0\d)", piece)
    if ";" not in text and re.fullmatch(r"(\s*-?[1-9]\d*\s*,)+\s*-?[1-9]\d*\s*", text):
        at_every_comma = [int(piece) for piece in text.split(",")]
        if len(at_every_comma) > len(cuts) and at_every_comma == sorted(set(at_every_comma)):
            raise DataError(
                f"The bands of {words.quoted(column)}, {words.quoted(text)}, can be read in two ways. Put a space "
                "after every comma between cut points, and no comma within a number."
            )
    try:
        return tuple(float(cut) for cut in cuts if cut.strip())
    except ValueError as error:
        raise DataError(
            f'The bands of {words.quoted(column)} must be numbers such as "30, 50" or "30,000, 60,000"; '
            f"got {words.quoted(text)}."
        ) from error


def checked(column: str, cuts: Sequence[float]) -> tuple[float, ...]:
    if not np.isfinite(cuts).all():
        raise DataError(f"The bands of {words.quoted(column)} are cut at {tuple(cuts)}. Use finite numbers.")
    return tuple(sorted(set(map(float, cuts))))


def _round_cuts(numbers: np.ndarray, distinct: np.ndarray) -> tuple[float, ...]:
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
