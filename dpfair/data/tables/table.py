"""A table that has been read: cleaned cells, guessed types, and its columns as numbers or labels."""

import shlex
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair.data.matching import PLACEHOLDERS, as_number, key
from dpfair.data.tables import dates, numbers, words
from dpfair.data.tables.column import Column, ColumnType, among
from dpfair.data.tables.guessing import parse
from dpfair.data.tables.readings import Readings
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

_FLAGS = {
    "number": '--decimal "." or --decimal ",", or with decimal= in Python',
    "date": "--day-first or --month-first, or with day_first= in Python",
}
_CONTROLS = {"number": "Decimal mark", "date": "Dates"}
MOST_MARKS = 3
"""So many different words among numbers may all stand for a missing value. More are something else."""


def stated_convention(reading: ReadingOptions, kind: ColumnType) -> str | None:
    """The convention that the user chose for numbers or for dates."""
    if kind == "date":
        return None if reading.day_first is None else dates.CONVENTIONS[reading.day_first]
    return numbers.CONVENTIONS.get(reading.decimal or "")


@dataclass(frozen=True, eq=False)
class Table:
    types: dict[str, ColumnType]
    """Each column's guessed type, in the file's order."""
    detected: tuple[str, ...]
    """How the file was read, in sentences for its owner."""
    columns: dict[str, Column] = field(repr=False)
    lines: np.ndarray = field(repr=False)
    line_word: str = field(repr=False)
    reading: ReadingOptions = field(repr=False)
    usual: dict[ColumnType, str | None] = field(repr=False)
    """For numbers and dates, unless the user chose a convention, the one that the rest of the file follows."""
    applicable_options: tuple[str, ...] = field(repr=False)
    has_keys: bool = field(repr=False)
    joined_lines: str = field(repr=False)
    """These three are as in ``Grid``."""
    skipped: list[str] = field(repr=False)
    """The names of the columns that were blank, exact copies, or lists."""
    placeholders: dict[str, list[str]] = field(repr=False)
    """In each column of numbers or dates, the words such as "unknown" that were read as missing."""
    frame_index: pd.Index | None = field(default=None, repr=False)
    """The index of the data frame that the table was made of."""

    def cells(self, rows: int | None = None) -> pd.DataFrame:
        """The cleaned cells of the first rows, or of all, as text; NaN where missing."""
        return pd.DataFrame({name: column.text(rows) for name, column in self.columns.items()})

    def values(self, column: str) -> list[str]:
        """A column's distinct values, commonest first."""
        return self.labels(self.find(column)).commonest_first()

    def find(self, name: str) -> str:
        """The column that a user means by this name."""
        wanted = key(str(name))
        for spelling in (wanted, wanted.removeprefix("column "), f"column {wanted}"):
            if spelling in self._names:
                return self._names[spelling]
        alike = [other for other in self.columns if words.name_parts(other) == words.name_parts(str(name))]
        if len(alike) == 1 and str(name).replace("_", "").replace(" ", "").isalnum():
            return alike[0]
        choices = words.listed(list(self.columns), 60)
        if self.has_skipped(name):
            raise DataError(
                f"Column {words.quoted(str(name))} holds no plain values of its own. Choose from {choices}."
            )
        raise DataError(f"There is no column {words.quoted(str(name))}. Choose from {choices}.")

    def has_skipped(self, name: str) -> bool:
        return key(str(name)) in set(map(key, self.skipped)) - set(self._names)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {key(name): name for name in self.columns}

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def where(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]:,}"

    def cite(self, name: str, value: int) -> str:
        """One of a column's distinct values and where it first stands, for a message."""
        column = self.columns[name]
        row = int((column.codes == value).argmax())
        return f"{words.quoted(column.values[value].as_py())} ({self.where(row)})"

    def labels(self, name: str) -> Column:
        """A column with one spelling for each value, so that 1 and 1.0, or Male and male, are one label."""
        column, plain = self.columns[name], self._as_plain_numbers(name)
        return column.unified() if plain is None else column.renamed(pa.array(plain, pa.string()))

    def _as_plain_numbers(self, name: str) -> list[str] | None:
        if self.types[name] != "number":
            return None
        readings = parse(self.columns[name], "number")
        values = readings.read(None)
        is_clear = (np.abs(values) < 1e15).all() and not readings.ambiguous.any() and not readings.unit_clash
        return list(map(words.spelled, values)) if is_clear else None

    def label_dependence(self, name: str, forms_groups: bool) -> str:
        """If one more row could change what ``labels`` makes of a cell, a sentence that says how."""
        start = f"In column {words.quoted(name)},"
        if marks := self.placeholders.get(name):
            return f"{start} {words.listed(marks)} is missing only because the other values are {self.types[name]}s."
        if forms_groups and len(self.labels(name).values) < len(self.columns[name].unified().values):
            return f"{start} spellings such as 1 and 1.0 are one group only because all its values are numbers."
        formatted = [value for value in self.columns[name].values.to_pylist() if as_number(value) is None]
        if formatted and self._as_plain_numbers(name):
            return (
                f"{start} {words.quoted(formatted[0])} is read as a number only because the other values are numbers."
            )
        return ""

    def numbers(self, name: str, kind: ColumnType = "number", is_input: bool = True) -> np.ndarray:
        """A column of numbers, or of dates as days since 1970; NaN where missing."""
        column = self.columns[name]
        readings = parse(column, kind)
        stray = ~readings.readable & ~among(column.values, PLACEHOLDERS)
        if stray.any():
            raise self._stray_error(name, kind, stray, is_input)
        if readings.unit_clash:
            examples = " and ".join(self.cite(name, value) for value in readings.unit_clash)
            raise DataError(f"Column {words.quoted(name)} has different units, {examples}. Convert them to one.")
        return column.per_row(readings.read(self._convention(name, kind, readings)), np.nan)

    def quantities(self, name: str, kind: ColumnType) -> np.ndarray:
        """What a column's bands divide: its numbers, or the years of its dates."""
        return dates.years(self.numbers(name, kind)) if kind == "date" else self.numbers(name)

    def overruling(self, name: str, kind: ColumnType) -> str:
        """If the user's convention can read no value of a column, which is then read in the other, a sentence."""
        stated = stated_convention(self.reading, kind)
        if not stated:
            return ""
        readings = parse(self.columns[name], kind)
        way = self._convention(name, kind, readings)
        if way == stated:
            return ""
        example = self.cite(name, int(readings.readable.argmax()))
        return f"Column {words.quoted(name)} is written with {way}, as in {example}, and not with {stated} as stated."

    def _stray_error(self, name: str, kind: ColumnType, stray: np.ndarray, is_input: bool) -> DataError:
        problem = f"Column {words.quoted(name)} has {self.cite(name, int(stray.argmax()))}, which is not a {kind}."
        if not is_input:
            return DataError(f"{problem} Give every row a number, or a decision such as yes or no.")
        typed, dropped = shlex.quote(f"{name}=category"), shlex.quote(name)
        remedy = f"--type {typed} keeps the column as categories, and --drop {dropped} leaves it out."
        on_page = 'You can make the column a category under "Column types", or drop it.'
        marks = self.columns[name].values.filter(stray).to_pylist()
        if len(marks) <= MOST_MARKS:
            flags = " ".join(f"--missing {shlex.quote(mark)}" for mark in marks)
            remedy = f"If that is a missing value, {flags} keeps the {kind}s. Otherwise {remedy}"
            on_page = f'If that is a missing value, add {words.listed(marks)} to "Missing values". {on_page}'
        return DataError(problem, remedy=remedy, remedy_on_page=on_page)

    def _convention(self, name: str, kind: ColumnType, readings: Readings) -> str | None:
        """The user's word comes first, then the column's own evidence, then the rest of the file."""
        evidence, start = readings.evidence, f"Column {words.quoted(name)} has"
        if stated := stated_convention(self.reading, kind):
            against = [way for way in evidence if way != stated]
            if not against or np.isnan(readings.conventions[stated]).all():
                return (against or [stated])[0]
            raise DataError(
                f"{start} {self.cite(name, evidence[against[0]])}, which cannot be read with {stated} as stated. "
                "Correct that cell, or drop the column."
            )
        if len(evidence) == 1:
            return next(iter(evidence))
        if evidence:
            examples = " and ".join(f"{self.cite(name, value)} with {way}" for way, value in evidence.items())
            raise DataError(f"{start} {examples}. Write them all in one way, or drop the column.")
        if readings.ambiguous.any() and not self.usual[kind]:
            raise DataError(
                f"{start} {self.cite(name, int(readings.ambiguous.argmax()))}, which could be written with "
                f"{' or '.join(readings.conventions)}.",
                remedy=f"Say which with {_FLAGS[kind]}.",
                remedy_on_page=f'Say which under "Reading options", as "{_CONTROLS[kind]}".',
            )
        return self.usual[kind]
