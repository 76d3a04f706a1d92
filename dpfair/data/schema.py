"""An encoding from public ranges and categories, which reads no row and so spends no privacy."""

import json
import math
from typing import Any

import pandas as pd

from dpfair.data.encoding import Category, Encoding, Number
from dpfair.data.matching import MISSING, key
from dpfair.errors import DataError

Schema = dict[str, Any]
"""For each column, its public range or its public list of categories."""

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
