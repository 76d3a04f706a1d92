"""A table that has been read: cleaned cells, guessed types, and its columns as numbers or labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair.data.tables import dates, numbers, words
from dpfair.data.tables.column import Column, among
from dpfair.data.tables.guessing import PARSERS, ColumnType
from dpfair.data.tables.readings import PLACEHOLDERS, Readings
from dpfair.errors import DataError

_FLAGS = {
    "number": '--decimal "." or --decimal ",", or with decimal= in Python',
    "date": "--day-first or --month-first, or with day_first= in Python",
}
_CONTROLS = {"number": "Decimal mark", "date": "Dates"}
_MEND = "Correct or empty the cell, make the column a category, or drop it."


@dataclass(frozen=True, eq=False)
class Table:
    types: dict[str, ColumnType]
    """Each column's guessed type, in the file's order."""
    detected: tuple[str, ...]
    """How the file was read, in sentences for its owner."""
    columns: dict[str, Column] = field(repr=False)
    lines: np.ndarray = field(repr=False)
    line_word: str = field(repr=False)
    stated: dict[str, str | None] = field(repr=False)
    """For "number" and "date", the convention that the user chose."""
    usual: dict[str, str | None] = field(repr=False)
    """For "number" and "date", the convention that the rest of the file follows."""

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The cleaned cells as text, NaN where missing."""
        return pd.DataFrame({name: column.text() for name, column in self.columns.items()})

    def values(self, column: str) -> list[str]:
        """A column's distinct values, commonest first."""
        return self.labels(self.find(column)).commonest_first()

    def find(self, name: str) -> str:
        """The column that a user means by this name."""
        wanted = words.key(words.tidy(str(name)))
        for spelling in (wanted, wanted.removeprefix("column "), f"column {wanted}"):
            if spelling in self._names:
                return self._names[spelling]
        alike = [other for other in self.columns if words.name_parts(other) == words.name_parts(str(name))]
        if len(alike) == 1 and str(name).replace("_", "").replace(" ", "").isalnum():
            return alike[0]
        choices = words.listed(list(self.columns), 60)
        raise DataError(f"There is no column {words.quoted(str(name))}. Choose from {choices}.")

    @cached_property
    def _names(self) -> dict[str, str]:
        return {words.key(name): name for name in self.columns}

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
        column = self.columns[name]
        if self.types[name] == "number":
            readings = numbers.parse(column.values)
            if readings.readable.all() and not readings.ambiguous.any() and not readings.unit_clash:
                return column.renamed(pa.array(map(words.spelled, readings.read(None)), pa.string()))
        return column.unified()

    def numbers(self, name: str, kind: ColumnType = "number", mend: str = _MEND) -> np.ndarray:
        """A column of numbers, or of dates as days since 1970; NaN where missing."""
        column = self.columns[name]
        readings = PARSERS[kind](column.values)
        stray = ~readings.readable & ~among(column.values, PLACEHOLDERS)
        start = f"Column {words.quoted(name)} has"
        if stray.any():
            raise DataError(f"{start} {self.cite(name, int(stray.argmax()))}, which is not a {kind}. {mend}")
        if readings.unit_clash:
            examples = " and ".join(self.cite(name, value) for value in readings.unit_clash)
            raise DataError(f"{start} different units, {examples}. Convert them to one.")
        return column.spread(readings.read(self._convention(name, kind, readings)), np.nan)

    def quantities(self, name: str, kind: ColumnType) -> np.ndarray:
        """What a column's bands divide: its numbers, or the years of its dates."""
        return dates.years(self.numbers(name, kind)) if kind == "date" else self.numbers(name)

    def _convention(self, name: str, kind: ColumnType, readings: Readings) -> str | None:
        """The column's own evidence comes first, then the user's word, then the rest of the file."""
        proofs, start = readings.proofs, f"Column {words.quoted(name)} has"
        if len(proofs) == 1:
            return next(iter(proofs))
        if self.stated[kind]:
            return self.stated[kind]
        if proofs:
            examples = " and ".join(f"{self.cite(name, value)} with {way}" for way, value in proofs.items())
            raise DataError(f"{start} {examples}. Write them all in one way, or drop the column.")
        if readings.ambiguous.any() and not self.usual[kind]:
            raise DataError(
                f"{start} {self.cite(name, int(readings.ambiguous.argmax()))}, which could be written with "
                f"{' or '.join(readings.ways)}.",
                remedy=f"Say which with {_FLAGS[kind]}.",
                remedy_on_page=f'Say which under "Reading options", as "{_CONTROLS[kind]}".',
            )
        return self.usual[kind]
