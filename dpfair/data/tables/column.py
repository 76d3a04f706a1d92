"""A table's column, held as its distinct values, and the numbers and dates that those values may spell."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data import matching
from dpfair.data.matching import COMMA, DAY_FIRST, MONTH_FIRST, POINT, key, tidy
from dpfair.errors import DataError

MAX_BYTES = 200 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_GROUPS = 200

ColumnType = Literal["number", "category", "date", "identifier", "text"]

NUMBER_CONVENTIONS = {".": POINT, ",": COMMA}
DATE_CONVENTIONS = {True: DAY_FIRST, False: MONTH_FIRST}
_EPOCH, _DAY = np.datetime64(0, "D"), np.timedelta64(1, "D")


def check_bytes(size: int, what: str = "The file") -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{what} is larger than the limit of {MAX_BYTES // 2**20} MB. Use a sample of its rows, or fewer columns."
        )


def check_shape(rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise DataError(f"The table has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Remove those you do not need."
        )
    # Sparse and compressed formats can declare far more cells than a CSV file within the limit could hold.
    check_bytes(rows * columns, "Unpacked, the table")


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern))


def among(values: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(values), pa.array(choices, pa.string())))


@dataclass(frozen=True, eq=False)
class Column:
    values: pa.Array
    """The text of each distinct value."""
    codes: np.ndarray
    """Each row's position in ``values``, or -1 where the cell is missing."""
    typed: Mapping[ColumnType, np.ndarray] = field(default_factory=dict)
    """The values that the file stores as numbers, and those that it stores as dates; NaN for the others."""
    declared: ColumnType | None = None
    """The type that the file gives the whole column."""
    order: tuple[str, ...] = ()
    """The file's own order for its categories."""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    """The file's own names for its codes."""

    @classmethod
    def of(cls, cells: pa.Array) -> "Column":
        encoded = pc.dictionary_encode(cells)
        return cls(encoded.dictionary.cast(pa.large_string()), np.asarray(encoded.indices.fill_null(-1)))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def text(self, rows: int | None) -> pd.Series:
        codes = self.codes[:rows]
        return self.values.take(pa.array(codes, mask=codes < 0)).to_pandas().astype("str")

    def per_row(self, per_value: np.ndarray, missing: float) -> np.ndarray:
        """One entry a row from one entry a value."""
        return np.append(per_value, np.array(missing, per_value.dtype))[self.codes]

    def renamed(self, names: pa.Array) -> "Column":
        """Each value as the text of its new name. Equal names merge."""
        merged = Column.of(names)
        return replace(self, values=merged.values, codes=self.per_row(merged.codes, -1), typed={})

    def without(self, unwanted: np.ndarray) -> "Column":
        """The column with these values missing."""
        if not unwanted.any():
            return self
        positions = np.where(unwanted, -1, np.cumsum(~unwanted) - 1).astype(np.int32)
        typed = {kind: values[~unwanted] for kind, values in self.typed.items()}
        return replace(self, values=self.values.filter(~unwanted), codes=self.per_row(positions, -1), typed=typed)

    def take(self, rows: np.ndarray) -> "Column":
        column = replace(self, codes=self.codes[rows])
        return column.without(column.counts == 0)

    def followed_by(self, other: "Column") -> "Column":
        """The column with another's rows below its own."""
        merged = Column.of(pa.concat_arrays([each.values.cast(pa.large_string()) for each in (self, other)]))
        own, others = np.split(merged.codes, [len(self.values)])
        typed = {}
        for kind in {*self.typed, *other.typed}:
            typed[kind] = np.full(len(merged.values), np.nan)
            typed[kind][others], typed[kind][own] = other.typed.get(kind, np.nan), self.typed.get(kind, np.nan)
        codes = np.append(self.per_row(own, -1), other.per_row(others, -1))
        return replace(self, values=merged.values, codes=codes, typed=typed)

    def tidied(self) -> "Column":
        if self.typed or not matches(self.values, r"^ | $|[^ -~]").any():  # typed cells come tidy
            return self
        values = pc.ascii_trim_whitespace(self.values)
        odd = matches(values, r"[^ -~]")
        mended = pa.array(map(tidy, values.filter(odd).to_pylist()), values.type)
        return self.renamed(pc.replace_with_mask(values, pa.array(odd), mended))

    def unified(self) -> "Column":
        """Spellings of one label merged under the commonest."""
        values = self.values.to_pylist()
        keys = list(map(key, values))
        # Every program has its own way to write these two.
        spelling = {"true": "true", "false": "false"}
        for position in np.argsort(-self.counts, kind="stable"):
            spelling.setdefault(keys[position], values[position])
        return self.renamed(pa.array([spelling[each] for each in keys], pa.string()))

    def commonest_first(self) -> list[str]:
        return self.values.take(np.argsort(-self.counts, kind="stable")).to_pylist()


@dataclass(frozen=True, eq=False)
class Grid:
    """A table's cells as a format gives them, before any is cleaned."""

    names: list[str] | None
    columns: list[Column | None]
    """None for a column of lists or records."""
    lines: np.ndarray
    """Where a user finds each row in the file."""
    notes: list[str] = field(default_factory=list)
    line_word: str = "row"
    usual_decimal: str | None = None
    """The decimal mark that the format implies, if it implies one."""
    applicable_options: tuple[str, ...] = ()
    """The reading options that this format needs, and that are guessed unless the user states them."""
    has_keys: bool = False
    """Each row names its own columns, as in JSON Lines, so one row can add a column."""
    joined_lines: str = ""
    """If a quoted cell runs over several lines, the sentence that says where."""


@dataclass(frozen=True, eq=False)
class Readings:
    """Each distinct value of a column under both conventions; NaN where it makes no sense under one."""

    conventions: dict[str, np.ndarray]
    unit_clash: tuple[int, int] | None = None
    """Two values whose units differ, such as 5% and 0.05."""

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(np.fmax(*self.conventions.values()))

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.conventions.values()
        return np.abs(first - second) > 0

    @property
    def evidence(self) -> dict[str, int]:
        """For each convention, the first value that no other can read."""
        (one, first), (other, second) = ((way, np.isnan(read)) for way, read in self.conventions.items())
        only = {one: ~first & second, other: first & ~second}
        return {way: int(mask.argmax()) for way, mask in only.items() if mask.any()}

    def read(self, way: str | None) -> np.ndarray:
        """Under this convention where it applies, and under the other elsewhere."""
        either = np.fmax(*self.conventions.values())
        return either if way is None else np.where(np.isnan(self.conventions[way]), either, self.conventions[way])


def parse_numbers(values: pa.Array) -> Readings:
    """Currency and per cent signs are dropped, so 12% is 12. Both (5) and 5- are negative."""
    with contextlib.suppress(pa.ArrowInvalid):
        return _plain(values)
    clash = None
    if matches(values, r"[^-+\d.,eE]|-$").any():
        values, clash = _strip_units(values)
    return Readings({way: _read_numbers(values, *marks) for way, marks in matching.NUMBER_MARKS.items()}, clash)


def _plain(values: pa.Array) -> Readings:
    """The same result without patterns, and far sooner, for a column that a program wrote."""
    values[:100].cast(pa.float64())  # A failing cast is slow on a whole column.
    point = np.asarray(values.cast(pa.float64()))
    point = np.where(np.isinf(point), np.nan, point)
    at = np.asarray(pc.find_substring(values, "."))
    comma = np.where(at < 0, point, np.nan)
    three_decimals = (at > 0) & (np.asarray(pc.binary_length(values)) - at == 4)
    comma[three_decimals] = _read_numbers(values.filter(three_decimals), ",", ".")
    return Readings({POINT: point, COMMA: comma})


def _strip_units(values: pa.Array) -> tuple[pa.Array, tuple[int, int] | None]:
    odd = matches(values, r"[^ -~€£]")
    plain = list(map(matching.plain_signs, values.filter(odd).to_pylist()))
    values = pc.replace_with_mask(values, pa.array(odd), pa.array(plain, values.type))
    parts = pc.extract_regex(values.cast(pa.string()), matching.FORMATTED_NUMBER)
    opening, sign, before, figure, trail, after, closing = (part.fill_null("") for part in parts.flatten())
    minus = pc.replace_substring(pc.binary_join_element_wise(opening, closing, ""), "()", "-")
    figures = pc.binary_join_element_wise(minus, trail, sign, figure, "")

    units = np.asarray(pc.binary_join_element_wise(before, after, ""))
    marked = np.flatnonzero(units != "")
    if not len(marked):
        return figures, None
    unit = units[marked[0]]
    # A bare 5 among $5 is five dollars, but a bare 0.05 among 5% could be either.
    other = (units != unit) & (matches(figures, "[1-9]") if unit == "%" else units != "")
    return figures, (int(marked[0]), int(other.argmax())) if other.any() else None


def _read_numbers(values: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    valid = matches(values, matching.figure_pattern(decimal, thousands))
    text = values.filter(valid)
    if matches(text, rf"[{thousands} ']").any():
        text = pc.replace_substring_regex(text, rf"[{thousands} ']", "")
    if decimal == ",":
        text = pc.replace_substring(text, ",", ".")
    numbers = np.full(len(values), np.nan)
    numbers[valid] = np.asarray(text.cast(pa.float64()))
    return np.where(np.isinf(numbers), np.nan, numbers)


def parse_dates(values: pa.Array) -> Readings:
    """A time of day is a fraction of the day; one with a zone is moved to UTC.

    Each value is held against every format. Left to itself, pandas would take the first row's for all of them.
    """
    day, clock, zone = (
        part.fill_null("") for part in pc.extract_regex(pc.ascii_lower(values), matching.STAMP).flatten()
    )
    days, times = Column.of(day), Column.of(pc.binary_join_element_wise(clock, zone, pa.scalar("", clock.type)))
    texts = days.values
    for pattern, replacement in matching.DAY_SPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    moments = pd.to_datetime("1970-01-01 " + times.values.to_pandas(), format="mixed", utc=True, errors="coerce")
    fraction = _as_fraction(moments.dt.tz_localize(None).to_numpy() - _EPOCH)[times.codes]
    formats = matching.DAY_FORMATS.items()
    return Readings({way: _days(texts.to_pandas(), forms)[days.codes] + fraction for way, forms in formats})


def as_days(moments: pa.Array) -> np.ndarray:
    """Return stored dates or timestamps as ``parse_dates`` would return their text."""
    wall_clock = pc.local_timestamp(moments) if getattr(moments.type, "tz", None) else moments
    day = wall_clock.to_numpy(zero_copy_only=False).astype("datetime64[D]")
    return (day - _EPOCH) / _DAY + _as_fraction(moments.to_numpy(zero_copy_only=False) - day)


def years(days: np.ndarray) -> np.ndarray:
    whole = np.floor(np.nan_to_num(days)).astype("int64").astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, whole.astype("datetime64[Y]").astype(float) + 1970)


def _days(texts: pd.Series, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(texts), np.nan)
    has_year = texts.str.contains(r"\b[1-9]\d{3}\b").to_numpy()
    for form in formats:
        if (unread := np.isnan(days) & has_year).any():
            days[unread] = (pd.to_datetime(texts[unread], format=form, errors="coerce").to_numpy() - _EPOCH) / _DAY
    return days


def _as_fraction(time: np.ndarray) -> np.ndarray:
    """Minutes and seconds are added apart: another order would change the last bit, and so a dataset's fingerprint."""
    minutes, second = time.astype("timedelta64[m]"), np.timedelta64(1, "s")
    return (minutes / second + (time - minutes) / second) / 86_400
