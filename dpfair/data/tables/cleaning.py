"""From raw cells to a table: name the columns, clean the cells, guess the types, and say what was done."""

import numpy as np

from dpfair.data.tables import dates, numbers, words
from dpfair.data.tables.column import MISSING_MARKS, Column, Grid, among, matches
from dpfair.data.tables.guessing import ColumnType, guess
from dpfair.data.tables.readings import PLACEHOLDERS, Readings
from dpfair.data.tables.table import Table
from dpfair.errors import DataError


def clean(grid: Grid, decimal: str | None, day_first: bool | None) -> Table:
    if not len(grid.lines) or not grid.columns:
        raise DataError("The table has no rows of data. Export it again with its rows.")
    notes = list(grid.notes)
    columns = _named(grid, notes)
    types: dict[str, ColumnType] = {}
    parsed: dict[str, dict[str, Readings]] = {"number": {}, "date": {}}
    marks: set[str] = set()
    merged = []
    for name, column in columns.items():
        column = _without_marks(column, MISSING_MARKS, marks)
        types[name], readings = guess(name, column)
        columns[name] = column
        if readings:
            parsed[types[name]][name] = readings
            columns[name] = _without_marks(column, PLACEHOLDERS, marks)
        elif types[name] == "category":
            columns[name] = column.unified()
            if len(columns[name].values) < len(column.values):
                merged.append(name)
    if marks - {""}:
        notes.append(f"Read as missing: {words.listed(sorted(marks - {''}))}.")
    if merged:
        notes.append(f"Labels that differ only in case, spacing or a full stop are one in {words.listed(merged)}.")
    notes += _spelling_notes(columns, types)

    stated = {
        "number": numbers.WAYS[decimal] if decimal else None,
        "date": None if day_first is None else dates.WAYS[day_first],
    }
    implied = {"number": numbers.WAYS.get(grid.usual_decimal or ""), "date": None}
    usual = {kind: _usual(kind, parsed[kind], stated[kind], implied[kind], notes) for kind in parsed}
    return Table(types, tuple(notes), columns, grid.lines, grid.line_word, stated, usual)


def _named(grid: Grid, notes: list[str]) -> dict[str, Column]:
    """Columns under unique names, less the blank ones and exact copies."""
    columns: dict[str, Column] = {}
    taken: dict[str, Column] = {}
    for position, raw in enumerate(grid.columns):
        column = raw.tidied()
        given = " ".join(words.tidy(grid.names[position]).split()) if grid.names else ""
        if not given and among(column.values, [""]).all():
            continue
        name = given = given or f"{'column ' if grid.names else ''}{position + 1}"
        twin = taken.get(words.key(name))
        if twin and twin.values.equals(column.values) and np.array_equal(twin.codes, column.codes):
            notes.append(f"Skipped an exact copy of column {words.quoted(name)}.")
            continue
        copy = 1
        while words.key(name) in taken:
            copy += 1
            name = f"{given} ({copy})"
        if twin:
            notes.append(f"The name {words.quoted(given)} repeats; the later column is {words.quoted(name)}.")
        columns[name] = taken[words.key(name)] = column
    return columns


def _without_marks(column: Column, marks: tuple[str, ...], seen: set[str]) -> Column:
    missing = among(column.values, marks)
    seen.update(column.values.filter(missing).to_pylist())
    return column.without(missing)


def _spelling_notes(columns: dict[str, Column], types: dict[str, ColumnType]) -> list[str]:
    notes = []
    for kind, pattern, sentence in (
        ("number", "%", "Per cent signs are dropped, so 12% is 12"),
        ("number", r"\p{Sc}", "Currency signs are dropped"),
        ("date", r"^\d\d?\W(\d\d?|\pL+)\W\d\d\b", "Two-digit years are 1930 to 2029"),
    ):
        names = [name for name in columns if types[name] == kind and matches(columns[name].values, pattern).any()]
        if names:
            notes.append(f"{sentence}, in {words.listed(names)}.")
    return notes


def _usual(
    kind: str, parsed: dict[str, Readings], stated: str | None, implied: str | None, notes: list[str]
) -> str | None:
    """The convention for columns that do not show their own. Notes how each column will be read."""
    proofs = {name: list(readings.proofs) for name, readings in parsed.items()}
    shown = {way for ways in proofs.values() for way in [*ways, implied] if way}
    usual = shown.pop() if len(shown) == 1 else None
    by_way: dict[str | None, list[str]] = {}
    for name, ways in proofs.items():
        if len(ways) == 1 and ways != [numbers.POINT]:
            by_way.setdefault(ways[0], []).append(name)
        elif not ways and parsed[name].ambiguous.any():
            by_way.setdefault(stated or usual, []).append(name)
    for way, names in by_way.items():
        notes.append(
            f"{kind.capitalize()}s are read with {way} in {words.listed(names)}."
            if way
            else f"{kind.capitalize()}s are ambiguous in {words.listed(names)}."
        )
    return usual
