"""Guessing what a column holds."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.matching import PLACEHOLDERS
from dpfair.data.tables import dates, numbers, words
from dpfair.data.tables.column import Column, ColumnType, among, matches
from dpfair.data.tables.readings import Readings

PARSERS: dict[ColumnType, Callable[[pa.Array], Readings]] = {"number": numbers.parse, "date": dates.parse}

_MANY = 20
_ID_WORDS = {"id", "uuid", "guid", "ssn", "mrn", "email", "phone", "passport", "iban", "row"}
_PEOPLE = {"person", "patient", "customer", "client", "user", "employee", "student", "applicant", "member"}
_PEOPLE |= {"subject", "respondent", "participant", "account"}
_NUMBER_WORDS = {"", "id", "no", "nr", "nbr", "num", "number", "key", "code", "name"}
_INDEX = re.compile(r"column 1|unnamed: 0(\.\d+)?|level_0|index", re.IGNORECASE)
"""What pandas and R leave of a data frame's index. A first column without a name is "column 1"."""


def parse(column: Column, kind: ColumnType) -> Readings:
    """Read a column's values as numbers or as dates. One that the file stores as such is the same either way."""
    typed = column.typed.get(kind)
    if typed is None:
        return PARSERS[kind](column.values)
    is_text = np.isnan(typed)
    readings = PARSERS[kind](column.values if is_text.any() else column.values[:1])
    return replace(
        readings, conventions={way: np.where(is_text, read, typed) for way, read in readings.conventions.items()}
    )


def guess(name: str, column: Column) -> tuple[ColumnType, Readings | None]:
    """The type, and for numbers and dates what was parsed on the way."""
    distinct, rows = len(column.values), int(column.counts.sum())
    if not distinct:
        return "category", None
    if _named_as_identifier(name, distinct, rows):
        return "identifier", None
    # Postcodes and account numbers keep their leading zeros; quantities have none.
    is_code = matches(column.values, r"^0\d{3,}$").any()
    for kind, parse_text in PARSERS.items():
        if is_code or column.declared == "category":
            break
        if kind not in column.typed and not parse_text(column.values[:1000]).readable.any():
            continue
        readings = parse(column, kind)
        if _mostly_readable(column, readings.readable):
            counts_rows = kind == "number" and distinct >= _MANY and _are_row_numbers(name, column, readings)
            return ("identifier", None) if counts_rows else (kind, readings)
    if distinct > _MANY:
        spaces = np.asarray(pc.count_substring(column.values, " ")).mean()
        if spaces >= 3 and distinct > rows / 5:
            return "text", None
        if distinct > rows * 0.7:
            return "identifier", None
    return "category", None


def _named_as_identifier(name: str, distinct: int, rows: int) -> bool:
    parts = words.name_parts(name)
    whole = "".join(parts)
    personal = whole == "id" or any(
        whole.startswith(who) and whole.removeprefix(who) in _NUMBER_WORDS for who in _PEOPLE
    )
    if personal:
        return distinct > _MANY or distinct == rows
    named = bool(parts) and (parts[-1] in _ID_WORDS or parts[0] == "id")
    return named and (distinct > max(_MANY, rows / 10) or distinct == rows)


def _mostly_readable(column: Column, readable: np.ndarray) -> bool:
    """A few stray words among many numbers are faults to report, while 1, 2, 3+ are categories."""
    stray = column.counts[~readable & ~among(column.values, PLACEHOLDERS)]
    share = stray.sum() / column.counts.sum()
    if readable.sum() > 10:
        return bool(share <= 0.2)
    return not len(stray) or bool(readable.sum() > 2 and share <= 0.05 and stray.max() == 1)


def _are_row_numbers(name: str, column: Column, readings: Readings) -> bool:
    """Whether whole numbers are an index by their name, or all differ and leave few gaps, as row numbers do."""
    serial, rows = readings.read(None), column.counts.sum()
    if not (serial % 1 == 0).all():
        return False
    if _INDEX.fullmatch(name) and len(serial) > rows / 3:  # joined frames repeat their index
        return True
    ascending = (np.diff(serial[column.codes[column.codes >= 0]]) > 0).all()
    return bool(len(serial) == rows and np.ptp(serial) < rows * (3 if ascending else 1.1))
