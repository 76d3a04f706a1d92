"""Tables of counts, in which a row stands for many people: writing them out, and noticing one that was not declared."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair import text
from dpfair.data.dataset import MAY_BE_COUNTS
from dpfair.data.matching import key
from dpfair.data.tables import layout, scores
from dpfair.data.tables.advice import Advice, Doubt
from dpfair.data.tables.column import Column, check_shape
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table, parse_column
from dpfair.errors import DataError

_COUNT_WORDS = {"count", "counts", "cnt", "freq", "frequency", "n", "no", "num", "number", "of", "total", "headcount"}
_COUNT_WORDS |= {"people", "persons", "applicants", "applications", "candidates", "employees", "students", "cases"}
_COUNT_WORDS |= {"applied", "anzahl", "nombre", "effectif"}
_MOST_ROWS_OF_COUNTS = 100_000


def as_people(table: Table, recipe: Recipe, name: str, warnings: list[str]) -> Table:
    """Return the table with a row for each person that the column ``name`` counts. Those selected come first."""
    if recipe.if_blank == "skip":
        table = scores.without_blanks(table, name, warnings)
    sizes = _counts(table, name)
    if np.isnan(sizes).any():
        problem = f"Column {text.quoted(name)} is blank on {table.where(int(np.isnan(sizes).argmax()))}."
        raise Advice("To leave such rows out, use ", {"if_blank": "skip"}, ".").after(problem)
    if not sizes.sum():
        raise DataError(f"Column {text.quoted(name)} counts nobody. Choose another.")
    _refuse_subtotals(table, recipe)
    check_shape(int(sizes.sum()), len(table.columns))
    rows = np.repeat(np.arange(len(sizes)), sizes.astype(int))
    people = table.take(rows)
    columns = {column: people.columns[column] for column in recipe.sensitive}
    if recipe.out_of:
        (score,) = recipe.scores
        selected = _counts(table, score)
        if (excess := selected > sizes).any():
            raise DataError(
                f"On {table.where(int(excess.argmax()))}, {text.quoted(score)} is larger than {text.quoted(name)}. "
                "Name the column that counts everybody in a row, whether selected or not."
            )
        place = np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
        columns[score] = Column.of(pa.array(place < selected[rows], mask=np.isnan(selected[rows])).cast(pa.int8()))
    return people.with_columns(columns)


def _counts(table: Table, name: str) -> np.ndarray:
    """Return a column of whole numbers, with NaN where it is blank."""
    numbers = table.numbers(name, if_missing={"if_blank": "skip"})
    if (wrong := (numbers < 0) | (numbers % 1 > 0)).any():
        value = table.cite(name, table.columns[name].codes[wrong.argmax()])
        raise DataError(
            f"Column {text.quoted(name)} has {value}, which is not a number of people. Counts must be whole numbers "
            "from 0 up, and dpfair does not support survey weights."
        )
    return numbers


def _refuse_subtotals(table: Table, recipe: Recipe) -> None:
    for name, column in table.columns.items():
        values = column.values.to_pylist()
        for at, value in enumerate(values if len(values) > 1 and table.types[name] != "number" else ()):
            if (layout.TOTAL.fullmatch(value) or key(value) == "all") and value not in recipe.labels.get(name, {}):
                raise Advice(
                    "Remove such rows. If they are no totals, name them with ",
                    {"labels": {name: {value: f"{value} others"}}},
                    ".",
                ).after(f"Column {text.quoted(name)} has {table.cite(name, at)}, which would count people twice.")


def doubts(table: Table, recipe: Recipe) -> Iterator[str]:
    """Warn if a table that was given as people looks like counts: each row is another combination of a few values."""
    rows, roles = len(table.lines), (recipe.target, *recipe.sensitive)
    if recipe.count or recipe.out_of or rows > _MOST_ROWS_OF_COUNTS:
        return
    whole = {
        name: each for name in table.columns if name not in roles and (each := _as_counts(table, name)) is not None
    }
    free = [name for name in whole if name not in (*recipe.all_scores, *recipe.drop, *recipe.types)]
    named = [name for name in free if _COUNT_WORDS.issuperset(text.name_parts(name) or [""])]
    selected = [name for name in recipe.scores if name in whole and len(recipe.scores) == 1]
    keys = {
        name: column.codes
        for name, column in table.columns.items()
        if name in roles or (len(column.values) <= rows / 2 and name not in (*named, *selected))
    }
    if not (named or selected) or pd.DataFrame(keys).duplicated().any():
        return
    sizes = [len(table.columns[name].values) for name in keys if name not in whole]
    is_full = rows >= math.prod(sizes) / 2
    if not recipe.scores:
        if is_full:
            yield f"Column {text.quoted(named[0])} seems to count people, but training takes each row for one person."
        return
    totals = [name for name in (*named, *free * is_full) for each in selected if not (whole[name] < whole[each]).any()]
    if name := next(iter(totals or named), None):
        yield Doubt(
            f"Column {text.quoted(name)} seems to count the people in each row. {MAY_BE_COUNTS}.",
            Advice(
                "If the column counts people, use ",
                {"out_of" if totals else "count": name},
                ". If each row is one person, use ",
                {"types": {name: "category"}},
                ".",
            ),
        )
    elif is_full and not recipe.target and not any(name in recipe.types for name in whole):
        yield (
            f"Column {text.quoted(selected[0])} is read as one person's score. If it counts the people selected, add a "
            "column that counts everybody in each row."
        )


def _as_counts(table: Table, name: str) -> np.ndarray | None:
    """Return a column's numbers if they could be counts of several people."""
    column = table.columns[name]
    if table.types[name] != "number":
        return None
    readings = parse_column(column, "number")
    numbers = np.fmax(*readings.conventions.values())  # of 1,200's two readings, the whole one is the larger
    known = numbers[~np.isnan(numbers)]
    is_whole = len(known) and (known % 1 == 0).all() and known.min() >= 0 and known.max() > 1
    return column.per_row(numbers, np.nan) if is_whole else None
