"""The API's arguments: declared options as keywords, and the names of a table's columns, each with a clear error."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from numbers import Real
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from dpfair.data.tables.groups import typed_cuts
from dpfair.data.tables.table import Table
from dpfair.errors import ArgumentError
from dpfair.settings.option import Option

F = TypeVar("F", bound=Callable[..., Any])

_PLACEHOLDER = "**options"

Column = str | int
Columns = Column | Iterable[Column]


def takes_options(options: Collection[Option]) -> Callable[[F], F]:
    """Decorate a function that ends in ``**options``, so that ``help`` and scikit-learn see each option's keyword."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(option.keyword, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for option in options
            if option.keyword not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        function.__doc__ = with_documented_options(function.__doc__, options)
        return function

    return decorate


def with_documented_options(docstring: str | None, options: Iterable[Option]) -> str:
    """Return a docstring in which the line "**options" has become an entry for each option."""
    return inspect.cleandoc(docstring or "").replace(_PLACEHOLDER, "\n".join(map(_entry, options)))


def _entry(option: Option) -> str:
    if option.choices and option.type is str:
        kind = "{" + ", ".join(map(repr, option.choices)) + "}"
    else:
        kind = "name or list of them" if option.type is tuple else option.type.__name__
    default = "optional" if option.default is None else f"default {option.default!r}"
    words = option.help
    if option.limits:
        words += " From {:g} to {:g}.".format(*option.limits)
    return f"{option.keyword} : {kind}, {default}\n{textwrap.indent(textwrap.fill(words, 112), '    ')}"


def by_option_name(
    function: Callable[..., Any], options: Collection[Option], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keywords that a function was given under their options' names. An unknown one raises an error."""
    names = {option.keyword: option.name for option in options}
    if unknown := [keyword for keyword in given if keyword not in names]:
        known = list(inspect.signature(function).parameters)
        closest = difflib.get_close_matches(unknown[0], known, n=1)
        advice = f"Did you mean {closest[0]}=?" if closest else f"It takes: {', '.join(known)}."
        raise ArgumentError(f"{function.__name__} has no keyword {unknown[0]}=. {advice}")
    return {names[keyword]: value for keyword, value in given.items()}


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


def values(keyword: str, given: Any) -> tuple[str, ...]:
    """Return one value of a cell, or several, as text."""
    items = _one_or_several(given)
    if isinstance(given, Mapping) or any(np.iterable(item) and not isinstance(item, str) for item in items):
        raise ArgumentError(f'{keyword}= takes words or numbers, such as ["Exempt", 8888]; got {type_name(given)}.')
    return tuple(map(str, items))


def missing_marks(given: Any) -> tuple[str, ...]:
    """Return the marks for a missing value as the command line takes them."""
    if isinstance(given, Mapping):
        return tuple(f"{column}:{mark}" for column, marks in given.items() for mark in values("missing", marks))
    return values("missing", given)


def as_pandas(table: Any) -> Any:
    """Return a polars or an Arrow table as a pandas DataFrame, and anything else as it is."""
    frame = table if isinstance(table, pd.DataFrame) else nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return table
    floats = nw.selectors.by_dtype(nw.Decimal).cast(nw.Float64)  # pandas has no type for these, nor for plain dates
    return frame.lazy().with_columns(floats).collect().to_arrow().to_pandas(date_as_object=False)


def code_labels(given: Any) -> dict[str, dict[str, str]]:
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
