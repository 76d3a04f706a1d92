"""Reading the arguments that name a table's columns, with a clear error where one is given something else."""

from collections.abc import Iterable, Mapping, Sized
from numbers import Real
from typing import Any

import numpy as np

from dpfair.data.tables import Table, typed_cuts
from dpfair.errors import ArgumentError

Column = str | int
Columns = Column | Iterable[Column]


def type_name(value: object) -> str:
    """Return what a value is, for a message. The value itself could be someone's data."""
    return "None" if value is None else f"a value of type {type(value).__name__}"


def column_names(keyword: str, given: Any, table: Table) -> tuple[str, ...]:
    """Return one column's name, or several, as text. pandas also names columns with numbers."""
    items = _one_or_several(given)
    if len(items) > len(table.types) and (len(items) == len(table.lines) or not isinstance(items[0], str)):
        given_words = f"a value for each of the {len(items):,} rows"
        if len(items) != len(table.lines):
            given_words = f"{len(items):,} values"
        raise ArgumentError(
            f"{keyword}= takes the names of columns, but it was given {given_words}. Put the values in the table, "
            f'as in frame.assign(mine=values), and pass {keyword}="mine".'
        )
    for item in items:
        if not isinstance(item, str | Real):
            raise ArgumentError(f"{keyword}= takes the names of columns; got {type_name(item)}.")
    return tuple(map(str, items))


def column_name(keyword: str, given: Any, table: Table) -> str:
    """Return exactly one column's name as text."""
    names = column_names(keyword, given, table)
    if len(names) != 1:
        raise ArgumentError(f"{keyword}= takes the name of one column; got {len(names)}.")
    return names[0]


def by_column(keyword: str, given: Any, example: str) -> dict[str, Any]:
    """Return a dictionary that has a value for some columns, with their names as text."""
    if given is None or (isinstance(given, Sized) and len(given) == 0):
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentError(f"{keyword}= takes a dictionary, such as {example}; got {type_name(given)}.")
    return {str(column): value for column, value in given.items()}


def cut_points(column: str, given: Any) -> tuple[float, ...]:
    """Return one column's cut points, from a number, several numbers, or text as the command line takes it."""
    if isinstance(given, str):
        return typed_cuts(column, given)
    points = tuple(given) if np.iterable(given) else (given,)
    if not all(isinstance(point, Real) for point in points):
        raise ArgumentError(f"bands= takes numbers to cut {column} at, such as [30, 50]; got {given!r}.")
    return points


def marks(given: Any) -> tuple[str, ...]:
    """Return one mark for a missing value, or several, as text."""
    items = _one_or_several(given)
    if isinstance(given, Mapping) or not all(isinstance(item, str | Real) for item in items):
        raise ArgumentError(f'missing= takes words or numbers, such as ["Exempt", 8888]; got {type_name(given)}.')
    return tuple(map(str, items))


def labels(given: Any) -> dict[str, dict[str, str]]:
    """Return the names of some columns' codes, all as text."""
    example = '{"sex": {1: "Men", 2: "Women"}}'
    return {
        column: {code: str(name) for code, name in by_column("labels", names, example).items()}
        for column, names in by_column("labels", given, example).items()
    }


def _one_or_several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]
