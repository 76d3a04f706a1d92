"""A public schema of ranges and categories, and what an export's ε covers of the way from a file to the inputs."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset
from dpfair.data.encoding import Category, Encoding, Knots, Number, input_features, with_aliases
from dpfair.data.matching import MISSING, as_number, key
from dpfair.errors import DataError, Front

Schema = dict[str, Any]
"""For each column, its public range or its public list of categories."""

DRAFT_KEY = "_read_from_the_data"
_DRAFT_NOTE = (
    "ε does not cover this draft, which was read from your data. Replace its ranges, knots and categories with "
    "publicly known ones, then remove this entry."
)
_EVEN_KNOTS = 13
_FORM = 'Give each number as "age": {"low": 17, "high": 90} and each category as "job": ["clerk", "cook"].'

READING_CHOICES = {
    "encoding": "the text encoding",
    "separator": "the separator",
    "sheet": "the sheet",
    "skip_lines": "which lines above and below the table are titles, totals or notes",
    "header": "whether the first row holds the columns' names",
    "decimal": "the decimal mark",
    "day_first": "whether dates start with the day or the month",
    "value_labels": "the file's own value labels, which may have been derived from the rows",
}
"""What each reading option settles, and what a file brings that no option can."""
_MOST_EXAMPLES = 5


def parse_schema(content: bytes) -> Schema:
    """Read a schema file. Its entries are checked against a dataset's columns by ``encoding_from``."""
    try:
        schema = json.loads(content)
    except ValueError as error:
        raise DataError(f"The schema is not JSON ({error}). {_FORM}") from error
    if not isinstance(schema, dict):
        raise DataError(f"The schema must be a JSON object with one entry per column. {_FORM}")
    return schema


def encoding_from(schema: Schema, features: pd.DataFrame) -> Encoding:
    """Return the encoding that a schema gives these columns, in the schema's order. No row enters it."""
    entries = {key(name): entry for name, entry in schema.items()}
    if absent := [name for name in features.columns if key(name) not in entries]:
        raise DataError(f"The schema lacks these input columns: {', '.join(absent)}. {_FORM}")
    columns: list[Number | Category] = []
    for name in sorted(features.columns, key=lambda name: list(entries).index(key(name))):
        if isinstance(features[name].dtype, pd.CategoricalDtype):
            columns.append(_category(name, entries[key(name)]))
        else:
            columns.append(_number(name, entries[key(name)]))
    return tuple(columns)


def knots_from(schema: Schema, features: pd.DataFrame) -> Encoding:
    """Return the improved preset's encoding from a schema. A range has even knots, unless it lists its own."""
    entries = {key(name): entry for name, entry in schema.items()}
    columns: list[Category | Knots] = []
    for column in encoding_from(schema, features):
        if isinstance(column, Category):
            columns.append(replace(column, pools_others=True))
            continue
        entry = entries[key(column.name)]
        low, high = float(entry["low"]), float(entry["high"])
        inner = entry.get("knots", np.linspace(low, high, _EVEN_KNOTS).tolist())
        if not isinstance(inner, list) or not all(isinstance(knot, int | float) for knot in inner):
            raise DataError(f"The knots of column {column.name!r} must be a list of numbers; got {inner!r}.")
        columns.append(Knots(column.name, (low, *sorted({float(knot) for knot in inner if low < knot < high}), high)))
    return tuple(columns)


def draft(features: pd.DataFrame) -> Schema:
    """Return a schema that is read from the rows, for a user to replace with what is publicly known."""
    schema: Schema = {DRAFT_KEY: _DRAFT_NOTE}
    for name in features.columns:
        cells = features[name]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            schema[name] = [None if value == MISSING else value for value in cells.cat.categories]
        else:
            points = cells.quantile(np.linspace(0, 1, _EVEN_KNOTS)).fillna(0)
            low, *inner = sorted({float(f"{point:.4g}") for point in points})
            schema[name] = {"low": low, "high": inner[-1] if inner else low + 1, "knots": inner[:-1]}
    return schema


def _category(name: str, entry: Any) -> Category:
    if not isinstance(entry, list) or not entry:
        raise DataError(f"Column {name!r} is a category, but the schema gives it {entry!r}. {_FORM}")
    texts = (MISSING if value is None else str(value).strip() for value in entry)
    return Category(name, tuple({key(text): text for text in texts}.values()))


def _number(name: str, entry: Any) -> Number:
    try:
        low, high = float(entry["low"]), float(entry["high"])
    except (KeyError, TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise DataError(f"Column {name!r} is a number, but the schema gives it {entry!r}. {_FORM}")
    # Missing values are always marked: whether any occur is a fact about the rows.
    return Number(name, (low + high) / 2, (high - low) / 4, True, low, high)


def check_export(dataset: Dataset, with_sensitive: bool, schema: Schema | None) -> None:
    """Raise ``DataError`` if the card of an export would make a false claim, or the schema does not fit."""
    origin, features = dataset.origin, input_features(dataset, with_sensitive)
    if origin.overruled:
        raise DataError(f"{origin.overruled} To export, correct that reading option or drop the column.")
    if schema is None:
        return
    if named := [name for name in origin.left_out if key(name) in map(key, schema)]:
        raise DataError(
            f"The schema names columns that dpfair guessed are not inputs: {', '.join(named)}.",
            {
                Front.COMMAND: "Take them out of the schema, or state their types with --type.",
                Front.PAGE: 'Take them out of the schema, or add the file again with other "Column types".',
            },
        )
    if origin.keys and (absent := [name for name in schema if key(name) not in map(key, (*origin.keys, DRAFT_KEY))]):
        raise DataError(f"The schema names keys that no row has: {', '.join(absent)}. Remove them.")
    if origin.depends_on_others:
        raise DataError(
            f"{origin.depends_on_others} One row could thus change how others are read, which ε cannot cover. Declare "
            "missing values, write numbers plainly and consistently, and keep each row on one line."
        )
    for name, labels in dataset.labels_of_codes.items():
        _check_numerals(name, list(labels))
    for column in encoding_from(schema, features):
        if isinstance(column, Category) and _are_numerals(features[column.name].cat.categories):
            _check_numerals(column.name, column.values)


def _are_numerals(values: Iterable[str]) -> bool:
    return all(value == MISSING or as_number(value) is not None for value in values)


def _check_numerals(name: str, codes: Sequence[str]) -> None:
    """A column of numerals has lost the difference between 01 and 1, which one added word would bring back."""
    numbers = [number for number in map(as_number, codes) if number is not None]
    if len(set(numbers)) < len(numbers):
        raise DataError(f"One number is listed in two ways for column {name!r}, such as 01 and 1. Keep one.")


def guessed_choices(dataset: Dataset, with_sensitive: bool, schema: Schema | None) -> list[str]:
    """Return the choices that were made from the rows, and so lie outside ε."""
    origin, has_schema = dataset.origin, schema is not None
    found = ["the schema itself, which is a draft that was read from the data"] if DRAFT_KEY in (schema or ()) else []
    if not origin.is_known:
        return [*found, "how the file was read, and how its groups were formed"]
    found += [READING_CHOICES[option] for option in origin.guessed]
    confirmed = set(input_features(dataset, with_sensitive).columns) if has_schema else set()
    for name, rule in origin.groups.items():
        if rule.is_grouping_guessed or (rule.is_type_guessed and name not in confirmed):
            found.append(f'how the values of "{name}" form groups')
    if not has_schema and origin.groups:
        found.append("which columns are inputs, their types, and how the groups' names are spelled")
        found.append("how unusual cells were read, such as a dash or $5 among numbers, or a stray quotation mark")
    return found


def unlisted_values(dataset: Dataset, with_sensitive: bool, schema: Schema) -> list[str]:
    """Return a sentence for each column that has values which a schema lacks. They are for the operator alone."""
    sentences = []
    for column in with_aliases(encoding_from(schema, input_features(dataset, with_sensitive)), dataset.labels_of_codes):
        if isinstance(column, Category):
            cells = dataset.features[column.name]
            unlisted = cells[column.positions(cells) < 0]
            if len(unlisted):
                examples = ", ".join(f'"{value}"' for value in unlisted.unique()[:_MOST_EXAMPLES])
                sentences.append(
                    f'The schema does not list the value of "{column.name}" in {len(unlisted):,} of {len(cells):,} '
                    f"rows, such as {examples}. The model cannot tell such values apart."
                )
    return sentences
