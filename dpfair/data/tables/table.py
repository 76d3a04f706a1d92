"""A table that has been read: its cells cleaned, its columns' types guessed, and their values as numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpfair import text
from dpfair.data.matching import MISSING_MARKS, PLACEHOLDERS, as_number, key, marks_for, tidy
from dpfair.data.tables.advice import Advice, Offer
from dpfair.data.tables.column import (
    DATE_CONVENTIONS,
    NUMBER_CONVENTIONS,
    POINT,
    Column,
    ColumnType,
    Grid,
    Readings,
    among,
    matches,
    parse_dates,
    parse_numbers,
    years,
)
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

PARSERS: dict[ColumnType, Callable[[pa.Array], Readings]] = {"number": parse_numbers, "date": parse_dates}

_MANY = 20
_ID_WORDS = {"id", "uuid", "guid", "ssn", "mrn", "email", "phone", "passport", "iban", "row"}
_PEOPLE = {"person", "patient", "customer", "client", "user", "employee", "student", "applicant", "member"}
_PEOPLE |= {"subject", "respondent", "participant", "account"}
_NUMBER_WORDS = {"", "id", "no", "nr", "nbr", "num", "number", "key", "code", "name"}
_INDEX = re.compile(r"column 1|unnamed: 0(\.\d+)?|level_0|index", re.IGNORECASE)
"""What pandas and R leave of a data frame's index. A first column without a name is "column 1"."""

_CONVENTIONS: dict[ColumnType, list[Offer]] = {
    "number": [{"decimal": "."}, {"decimal": ","}],
    "date": [{"day_first": True}, {"day_first": False}],
}
MOST_MARKS = 3
"""So many different words among numbers may all stand for a missing value. More are something else."""


def parse_column(column: Column, kind: ColumnType) -> Readings:
    """Read a column's values as numbers or as dates. One that the file stores as such is the same either way."""
    typed = column.typed.get(kind)
    if typed is None:
        return PARSERS[kind](column.values)
    is_text = np.isnan(typed)
    readings = PARSERS[kind](column.values if is_text.any() else column.values[:1])
    return replace(
        readings, conventions={way: np.where(is_text, read, typed) for way, read in readings.conventions.items()}
    )


def guess_type(name: str, column: Column) -> tuple[ColumnType, Readings | None]:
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
        readings = parse_column(column, kind)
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
    parts = text.name_parts(name)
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


def stated_convention(reading: ReadingOptions, kind: ColumnType) -> str | None:
    """The convention that the user chose for numbers or for dates."""
    if kind == "date":
        return None if reading.day_first is None else DATE_CONVENTIONS[reading.day_first]
    return NUMBER_CONVENTIONS.get(reading.decimal or "")


@dataclass(frozen=True)
class TestFile:
    """A second file, whose rows stand below a table's own."""

    name: str
    offset: int
    """What was added to its lines' numbers."""
    line_word: str
    absent: tuple[str, ...]
    """The table's columns that it lacks."""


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
    unused_marks: tuple[str, ...] = field(repr=False)
    """The user's marks for a missing value that no cell holds."""
    frame_index: pd.Index | None = field(default=None, repr=False)
    """The index of the data frame that the table was made of."""
    test_file: TestFile | None = None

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
        alike = [other for other in self.columns if text.name_parts(other) == text.name_parts(str(name))]
        if len(alike) == 1 and str(name).replace("_", "").replace(" ", "").isalnum():
            return alike[0]
        choices = text.listed(list(self.columns), 60)
        if self.has_skipped(name):
            raise DataError(
                f"Column {text.quoted(str(name))} was skipped: it is blank, a copy, or holds lists or records. Choose "
                f"from {choices}."
            )
        raise DataError(f"There is no column {text.quoted(str(name))}. Choose from {choices}.")

    def has_skipped(self, name: str) -> bool:
        return key(str(name)) in set(map(key, self.skipped)) - set(self._names)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {key(name): name for name in self.columns}

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        """Return the table with some of its columns replaced, and their types guessed again."""
        types = {name: guess_type(name, column)[0] for name, column in columns.items()}
        return replace(self, columns={**self.columns, **columns}, types={**self.types, **types})

    def where(self, row: int) -> str:
        if (test := self.test_file) and self.lines[row] > test.offset:
            return f"{test.line_word} {self.lines[row] - test.offset:,} of the test file"
        return f"{self.line_word} {self.lines[row]:,}"

    def cite(self, name: str, value: int) -> str:
        """One of a column's distinct values and where it first stands, for a message."""
        column = self.columns[name]
        row = int((column.codes == value).argmax())
        return f"{text.quoted(column.values[value].as_py())} ({self.where(row)})"

    def labels(self, name: str) -> Column:
        """A column with one spelling for each value, so that 1 and 1.0, or Male and male, are one label."""
        column, plain = self.columns[name], self._as_plain_numbers(name)
        return column.unified() if plain is None else column.renamed(pa.array(plain, pa.string()))

    def _as_plain_numbers(self, name: str) -> list[str] | None:
        if self.types[name] != "number":
            return None
        readings = parse_column(self.columns[name], "number")
        values = readings.read(None)
        is_clear = (np.abs(values) < 1e15).all() and not readings.ambiguous.any() and not readings.unit_clash
        return list(map(text.spelled, values)) if is_clear else None

    def label_dependence(self, name: str, forms_groups: bool) -> str:
        """If one more row could change what ``labels`` makes of a cell, a sentence that says how."""
        start = f"In column {text.quoted(name)},"
        if marks := self.placeholders.get(name):
            return f"{start} {text.listed(marks)} is missing only because the other values are {self.types[name]}s."
        if forms_groups and len(self.labels(name).values) < len(self.columns[name].unified().values):
            return f"{start} spellings such as 1 and 1.0 are one group only because all its values are numbers."
        formatted = [value for value in self.columns[name].values.to_pylist() if as_number(value) is None]
        if formatted and self._as_plain_numbers(name):
            return f"{start} {text.quoted(formatted[0])} is read as a number only because the other values are numbers."
        return ""

    def numbers(
        self, name: str, kind: ColumnType = "number", otherwise: Sequence[Offer] = (), if_missing: Offer | None = None
    ) -> np.ndarray:
        """A column of numbers, or of dates as days since 1970; NaN where missing.

        The error for a word among them offers to read it as missing, together with ``if_missing``, or ``otherwise``.
        """
        column = self.columns[name]
        readings = parse_column(column, kind)
        stray = ~readings.readable & ~among(column.values, PLACEHOLDERS)
        if stray.any():
            raise self._stray_error(name, kind, stray, otherwise, if_missing or {})
        if readings.unit_clash:
            examples = " and ".join(self.cite(name, value) for value in readings.unit_clash)
            raise DataError(f"Column {text.quoted(name)} has different units, {examples}. Convert them to one.")
        return column.per_row(readings.read(self._convention(name, kind, readings)), np.nan)

    def quantities(self, name: str, kind: ColumnType, otherwise: Sequence[Offer]) -> np.ndarray:
        """What a column's bands divide: its numbers, or the years of its dates."""
        return years(self.numbers(name, kind, otherwise)) if kind == "date" else self.numbers(name, "number", otherwise)

    def convention(self, name: str, kind: ColumnType) -> str | None:
        """How a column's numbers or dates are written, if the user or the file says."""
        return self._convention(name, kind, parse_column(self.columns[name], kind))

    def overruling(self, name: str, kind: ColumnType) -> str:
        """If the user's convention can read no value of a column, which is then read in the other, a sentence."""
        stated = stated_convention(self.reading, kind)
        if not stated:
            return ""
        readings = parse_column(self.columns[name], kind)
        way = self._convention(name, kind, readings)
        if way == stated:
            return ""
        example = self.cite(name, int(readings.readable.argmax()))
        return f"Column {text.quoted(name)} is written with {way}, as in {example}, and not with {stated} as stated."

    def _stray_error(
        self, name: str, kind: ColumnType, stray: np.ndarray, otherwise: Sequence[Offer], if_missing: Offer
    ) -> DataError:
        marks = self.columns[name].values.filter(stray).to_pylist()
        parts: list[str | Offer | Sequence[Offer]] = ["Correct that cell"]
        if len(marks) <= MOST_MARKS:
            parts += [", or read it as missing with ", {"missing": {name: marks}, **if_missing}]
        if otherwise:
            parts += [f". If the column holds no {kind}s, use ", otherwise]
        return Advice(*parts, ".").after(
            f"Column {text.quoted(name)} has {self.cite(name, int(stray.argmax()))}, which is not a {kind}."
        )

    def _convention(self, name: str, kind: ColumnType, readings: Readings) -> str | None:
        """The user's word comes first, then the column's own evidence, then the rest of the file."""
        evidence, start = readings.evidence, f"Column {text.quoted(name)} has"
        if stated := stated_convention(self.reading, kind):
            against = [way for way in evidence if way != stated]
            if not against or np.isnan(readings.conventions[stated]).all():
                return (against or [stated])[0]
            raise DataError(
                f"{start} {self.cite(name, evidence[against[0]])}, which cannot be read with {stated} as stated. "
                "Correct that cell."
            )
        if len(evidence) == 1:
            return next(iter(evidence))
        if evidence:
            examples = " and ".join(f"{self.cite(name, value)} with {way}" for way, value in evidence.items())
            raise DataError(f"{start} {examples}. Write them all in one way.")
        if readings.ambiguous.any() and not self.usual[kind]:
            raise Advice("Say which with ", _CONVENTIONS[kind], ".").after(
                f"{start} {self.cite(name, int(readings.ambiguous.argmax()))}, which could be written with "
                f"{' or '.join(readings.conventions)}."
            )
        return self.usual[kind]


def clean(grid: Grid, reading: ReadingOptions) -> Table:
    notes = list(grid.notes)
    skipped: list[str] = []
    columns = _named(grid, notes, skipped)
    if not len(grid.lines):
        raise DataError("The table has no rows of data. Export it again with its rows.")
    if not columns:
        raise DataError("Every column is blank, or holds lists or records. Give each value a column of its own.")
    types: dict[str, ColumnType] = {}
    parsed: dict[ColumnType, dict[str, Readings]] = {"number": {}, "date": {}}
    marks: set[str] = set()
    placeholders, merged, unused = {}, [], list(reading.missing)
    for name, column in columns.items():
        own_marks = _own_marks(name, column, reading, grid.usual_decimal)
        unused = [mark for mark in unused if not np.any(own_marks.get(mark, False))]
        is_missing = np.any([among(column.values, MISSING_MARKS), *own_marks.values()], axis=0)
        marks.update(column.values.filter(is_missing).to_pylist())
        columns[name] = column = column.without(is_missing)
        types[name], readings = guess_type(name, column)
        if readings:
            parsed[types[name]][name] = readings
            is_placeholder = among(column.values, PLACEHOLDERS)
            placeholders[name] = column.values.filter(is_placeholder).to_pylist()
            marks.update(placeholders[name])
            columns[name] = column.without(is_placeholder)
        elif types[name] == "category" and not column.typed:  # stored numbers stay, in case the guess is wrong
            columns[name] = column.unified()
            if len(columns[name].values) < len(column.values):
                merged.append(name)
    if marks - {""}:
        notes.append(f"Read as missing: {text.listed(sorted(marks - {''}))}.")
    if labelled := [name for name, column in columns.items() if column.value_labels and types[name] == "number"]:
        notes.append(f"Only some values have labels in {text.listed(labelled)}, so all are read as numbers.")
    if merged:
        notes.append(f"In {text.listed(merged)}, values that differ only in case, spacing or a full stop are merged.")
    notes += _spelling_notes(columns, types)

    has_stored_fractions = any((np.asarray(each.typed.get("number", 0)) % 1 > 0).any() for each in columns.values())
    implied = {"number": POINT if grid.usual_decimal or has_stored_fractions else None, "date": None}
    usual = {
        kind: _usual(kind, parsed[kind], implied[kind], notes)
        for kind in parsed
        if not stated_convention(reading, kind)
    }
    return Table(
        types=types,
        detected=tuple(notes),
        columns=columns,
        lines=grid.lines,
        line_word=grid.line_word,
        reading=reading,
        usual=usual,
        applicable_options=grid.applicable_options,
        has_keys=grid.has_keys,
        joined_lines=grid.joined_lines,
        skipped=skipped,
        placeholders=placeholders,
        unused_marks=tuple(unused),
    )


def _named(grid: Grid, notes: list[str], skipped: list[str]) -> dict[str, Column]:
    """Columns under unique names. The blank ones, exact copies and those of lists are added to ``skipped``."""
    columns: dict[str, Column] = {}
    taken: dict[str, Column] = {}
    for position, raw in enumerate(grid.columns):
        written = " ".join(tidy(grid.names[position]).split()) if grid.names else ""
        name = given = written or f"{'column ' if grid.names else ''}{position + 1}"
        twin, copy = taken.get(key(given)), 1
        while key(name) in taken:
            copy += 1
            name = f"{given} ({copy})"
        column = raw.tidied() if raw else None
        if column is None:
            notes.append(f"Skipped column {text.quoted(name)}, which holds lists or records.")
        elif twin and twin.values.equals(column.values) and np.array_equal(twin.codes, column.codes):
            notes.append(f"Skipped an exact copy of column {text.quoted(given)}.")
        elif written or not among(column.values, [""]).all():
            if twin:
                notes.append(f"The name {text.quoted(given)} repeats; the later column is {text.quoted(name)}.")
            columns[name] = taken[key(name)] = column
            continue
        skipped.append(name)
    return columns


def _own_marks(name: str, column: Column, reading: ReadingOptions, usual_decimal: str | None) -> dict[str, np.ndarray]:
    """For each of the user's marks for a missing value, which of a column's values it is. 999 also finds 999.0."""
    if not reading.missing or not len(column.values):
        return {}
    readings = parse_column(column, "number")
    shown = next(iter(readings.evidence), NUMBER_CONVENTIONS.get(usual_decimal or ""))
    way = stated_convention(reading, "number") or shown
    as_numbers = readings.conventions[way] if way else np.where(readings.ambiguous, np.nan, readings.read(None))
    keys = column.values.to_numpy(zero_copy_only=False)
    is_word = matches(column.values, r"[^\d.,]|\.$")
    keys[is_word] = list(map(key, keys[is_word]))
    found = dict.fromkeys(reading.missing, np.zeros(len(keys), bool))
    for value, mark in marks_for(name, reading.missing).items():
        codes = [code for code, label in column.value_labels.items() if key(label) == key(value)]
        found[mark] = (
            found[mark] | (keys == key(value)) | (as_numbers == as_number(value)) | among(column.values, codes)
        )
    return found


def _spelling_notes(columns: dict[str, Column], types: dict[str, ColumnType]) -> list[str]:
    notes = []
    for kind, pattern, sentence in (
        ("number", "%", "Per cent signs are dropped, so 12% is 12"),
        ("number", r"\p{Sc}", "Currency signs are dropped"),
        ("date", r"^\d\d?\W(\d\d?|\pL+)\W\d\d\b", "Two-digit years are read as 1930 to 2029"),
        ("category", "Ã[\xa0-¼]|â€|[À-ÿ]{3}", "The text encoding may be wrong: some letters look garbled"),
    ):
        names = [name for name in columns if types[name] == kind and matches(columns[name].values, pattern).any()]
        if names:
            notes.append(f"{sentence}, in {text.listed(names)}.")
    return notes


def _usual(kind: str, parsed: dict[str, Readings], implied: str | None, notes: list[str]) -> str | None:
    """The convention for columns that do not show their own. Notes how each column will be read."""
    evidence = {name: list(readings.evidence) for name, readings in parsed.items()}
    shown = {way for conventions in evidence.values() for way in [*conventions, implied] if way}
    usual = shown.pop() if len(shown) == 1 else None
    by_way: dict[str | None, list[str]] = {}
    for name, conventions in evidence.items():
        if len(conventions) == 1 and conventions != [POINT]:
            by_way.setdefault(conventions[0], []).append(name)
        elif not conventions and parsed[name].ambiguous.any():
            by_way.setdefault(usual, []).append(name)
    for way, names in by_way.items():
        notes.append(
            f"{kind.capitalize()}s are read with {way} in {text.listed(names)}."
            if way
            else f"{kind.capitalize()}s are ambiguous in {text.listed(names)}."
        )
    return usual
