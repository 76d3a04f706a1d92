"""From raw cells to a table: name the columns, clean the cells, guess the types, and say what was done."""

import numpy as np

from dpfair.data.matching import MISSING_MARKS, PLACEHOLDERS, as_number, key, tidy
from dpfair.data.tables import numbers, words
from dpfair.data.tables.column import Column, ColumnType, Grid, among, matches
from dpfair.data.tables.guessing import guess, parse
from dpfair.data.tables.readings import Readings
from dpfair.data.tables.table import Table, stated_convention
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions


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
        own_marks = _own_marks(column, reading, grid.usual_decimal)
        unused = [mark for mark in unused if not np.any(own_marks.get(mark, False))]
        is_missing = np.any([among(column.values, MISSING_MARKS), *own_marks.values()], axis=0)
        marks.update(column.values.filter(is_missing).to_pylist())
        columns[name] = column = column.without(is_missing)
        types[name], readings = guess(name, column)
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
        notes.append(f"Read as missing: {words.listed(sorted(marks - {''}))}.")
    if unused:
        notes.append(f"No cell holds {words.listed(unused)}, which would have been read as missing.")
    if labelled := [name for name, column in columns.items() if column.value_labels and types[name] == "number"]:
        notes.append(f"Only some values have labels in {words.listed(labelled)}, so all are read as numbers.")
    if merged:
        notes.append(f"Labels that differ only in case, spacing or a full stop are one in {words.listed(merged)}.")
    notes += _spelling_notes(columns, types)

    has_stored_fractions = any((np.asarray(each.typed.get("number", 0)) % 1 > 0).any() for each in columns.values())
    implied = {"number": numbers.POINT if grid.usual_decimal or has_stored_fractions else None, "date": None}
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
            notes.append(f"Skipped column {words.quoted(name)}, which holds lists or records.")
        elif twin and twin.values.equals(column.values) and np.array_equal(twin.codes, column.codes):
            notes.append(f"Skipped an exact copy of column {words.quoted(given)}.")
        elif written or not among(column.values, [""]).all():
            if twin:
                notes.append(f"The name {words.quoted(given)} repeats; the later column is {words.quoted(name)}.")
            columns[name] = taken[key(name)] = column
            continue
        skipped.append(name)
    return columns


def _own_marks(column: Column, reading: ReadingOptions, usual_decimal: str | None) -> dict[str, np.ndarray]:
    """For each of the user's marks for a missing value, which of a column's values it is. 999 also finds 999.0."""
    if not reading.missing or not len(column.values):
        return {}
    readings = parse(column, "number")
    shown = next(iter(readings.evidence), numbers.CONVENTIONS.get(usual_decimal or ""))
    way = stated_convention(reading, "number") or shown
    as_numbers = readings.conventions[way] if way else np.where(readings.ambiguous, np.nan, readings.read(None))
    keys = column.values.to_numpy(zero_copy_only=False)
    is_word = matches(column.values, r"[^\d.,]|\.$")
    keys[is_word] = list(map(key, keys[is_word]))
    found = {}
    for mark in reading.missing:
        codes = [code for code, label in column.value_labels.items() if key(label) == key(mark)]
        found[mark] = (keys == key(mark)) | (as_numbers == as_number(mark)) | among(column.values, codes)
    return found


def _spelling_notes(columns: dict[str, Column], types: dict[str, ColumnType]) -> list[str]:
    notes = []
    for kind, pattern, sentence in (
        ("number", "%", "Per cent signs are dropped, so 12% is 12"),
        ("number", r"\p{Sc}", "Currency signs are dropped"),
        ("date", r"^\d\d?\W(\d\d?|\pL+)\W\d\d\b", "Two-digit years are 1930 to 2029"),
        ("category", "Ã[\xa0-¼]|â€|[À-ÿ]{3}", "Some letters look garbled, so the text encoding may be another"),
    ):
        names = [name for name in columns if types[name] == kind and matches(columns[name].values, pattern).any()]
        if names:
            notes.append(f"{sentence}, in {words.listed(names)}.")
    return notes


def _usual(kind: str, parsed: dict[str, Readings], implied: str | None, notes: list[str]) -> str | None:
    """The convention for columns that do not show their own. Notes how each column will be read."""
    evidence = {name: list(readings.evidence) for name, readings in parsed.items()}
    shown = {way for conventions in evidence.values() for way in [*conventions, implied] if way}
    usual = shown.pop() if len(shown) == 1 else None
    by_way: dict[str | None, list[str]] = {}
    for name, conventions in evidence.items():
        if len(conventions) == 1 and conventions != [numbers.POINT]:
            by_way.setdefault(conventions[0], []).append(name)
        elif not conventions and parsed[name].ambiguous.any():
            by_way.setdefault(usual, []).append(name)
    for way, names in by_way.items():
        notes.append(
            f"{kind.capitalize()}s are read with {way} in {words.listed(names)}."
            if way
            else f"{kind.capitalize()}s are ambiguous in {words.listed(names)}."
        )
    return usual
