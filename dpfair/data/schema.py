"""An encoding from public ranges and categories, which reads no row and so spends no privacy."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dpfair.data.encoding import Category, Encoding, Knots, Number
from dpfair.data.matching import MISSING, key
from dpfair.errors import DataError

Schema = dict[str, Any]
"""For each column, its public range or its public list of categories."""

DRAFT_KEY = "_read_from_the_data"
_DRAFT_NOTE = (
    "This draft was read from the data without noise, so it is not public, and ε does not cover it. Replace its "
    "ranges, knots and categories with what is known without the data, and then remove this entry."
)
_EVEN_KNOTS = 13
_FORM = 'Give each number as "age": {"low": 17, "high": 90} and each category as "job": ["clerk", "cook"].'


def parse(content: bytes) -> Schema:
    """Read a schema file. Its entries are checked against a dataset's columns by ``encoding_from``."""
    try:
        schema = json.loads(content)
    except ValueError as error:
        raise DataError(f"The schema is not JSON ({error}). {_FORM}") from error
    if not isinstance(schema, dict):
        raise DataError(f"The schema must be a JSON object with one entry a column. {_FORM}")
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
