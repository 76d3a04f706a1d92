"""Tables of counts, in which a row stands for many people: writing them out, and noticing one that was not declared."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair import text
from dpfair.data.dataset import MAY_BE_COUNTS
from dpfair.data.matching import key
from dpfair.data.tables import layout, scores
from dpfair.data.tables.advice import Advice, Doubt
from dpfair.data.tables.column import Column, check_shape, matches
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table, parse_column
from dpfair.data.tables.target import DECISIONS
from dpfair.errors import DataError

_COUNT_WORDS = {"count", "counts", "cnt", "freq", "frequency", "n", "no", "num", "number", "of", "total", "headcount"}
_COUNT_WORDS |= {"people", "persons", "applicants", "applications", "candidates", "employees", "students", "cases"}
_COUNT_WORDS |= {"applied", "anzahl", "nombre", "effectif"}
_NEVER_OF_ONE_PERSON = {"count", "counts", "freq", "headcount"}
_MOST_ROWS_OF_COUNTS = 100_000
_ADD_EVERYBODY = "Add a column that counts everybody in each row."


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
    if recipe.out_of and _counts_the_refused(name):
        raise DataError(f"Column {text.quoted(name)} counts only those who were not selected. {_ADD_EVERYBODY}")
    check_shape(int(sizes.sum()), len(table.columns))
    _refuse_subtotals(table, recipe, [name, *(recipe.scores if recipe.out_of else ())])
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
    column = table.columns[name]
    if len(column.values) and not parse_column(column, "number").readable.any():
        raise DataError(
            f"Column {text.quoted(name)} has {text.listed(table.values(name))}, which are not numbers of people. For a "
            "column of decisions, name the count of each row, and not what the score is out of."
        )
    numbers = table.numbers(name, if_missing={"if_blank": "skip"})
    if (wrong := (numbers < 0) | (numbers % 1 > 0) | column.per_row(matches(column.values, "%"), False)).any():
        value = table.cite(name, column.codes[wrong.argmax()])
        raise DataError(
            f"Column {text.quoted(name)} has {value}, which is not a number of people. Counts must be whole numbers "
            "from 0 up, and dpfair does not support survey weights."
        )
    return numbers


def _counts_the_refused(name: str) -> bool:
    return any(part in ("not", "non") or (len(part) > 5 and DECISIONS.get(part) == 0) for part in text.name_parts(name))


def _refuse_subtotals(table: Table, recipe: Recipe, counted: list[str]) -> None:
    """Refuse a value that is named like a total, or whose rows are the sums of those with the other values."""
    counts = pd.DataFrame({name: _counts(table, name) for name in counted})
    keys = {
        name: column.codes
        for name, column in table.columns.items()
        if name not in counted and (table.types[name] != "number" or name in (*recipe.sensitive, *recipe.scores))
    }
    for name, column in table.columns.items():
        values = column.values.to_pylist()
        for at, value in enumerate(values if len(values) > 1 else ()):
            is_named = layout.TOTAL.fullmatch(value) or re.fullmatch(r"all|.* total", key(value))
            if value not in recipe.labels.get(name, {}) and (is_named or _sums_the_others(counts, keys, name, at)):
                raise Advice(
                    "Remove such rows. If they are no totals, name them with ",
                    {"labels": {name: {value: f"{value} others"}}},
                    ".",
                ).after(f"Column {text.quoted(name)} has {table.cite(name, at)}, which would count people twice.")
        if _sums_the_others(counts, keys, name, -1):
            raise DataError(f"The rows where {text.quoted(name)} is blank are the totals of the others. Remove them.")


def _sums_the_others(counts: pd.DataFrame, keys: dict[str, np.ndarray], name: str, code: int) -> bool:
    if name not in keys:
        return False
    signed = counts.mul(np.where(keys[name] == code, 1, -1), axis=0)
    if signed.sum().any() or len(np.unique(keys[name])) < 3:
        return False
    others = [codes for other, codes in keys.items() if other != name]
    return not others or not signed.groupby(others).sum().any(axis=None)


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
    keys = {name for name, column in table.columns.items() if name in roles or len(column.values) <= rows / 2}
    keys -= {*named, *selected}
    is_full = rows >= math.prod(len(table.columns[name].values) for name in keys - set(whole)) / 2
    if not recipe.scores:
        if named and is_full and _tell_apart(table, keys):
            yield f"Column {text.quoted(named[0])} seems to count people, but training takes each row for one person."
        return
    if not _tell_apart(table, keys):
        has_identifier = "identifier" in table.types.values()
        named = [name for name in named if key(name) in _NEVER_OF_ONE_PERSON and not has_identifier]
        selected, is_full = [], False
    elif is_full and not selected:
        named = named or [name for name in reversed(free) if _tell_apart(table, keys - {name})]
    totals = [name for name in (*named, *free * is_full) for each in selected if not (whole[name] < whole[each]).any()]
    totals = [name for name in totals if not _counts_the_refused(name)]
    if name := next(iter(totals or named), None):
        (score, *others), offers = recipe.scores, [{"out_of" if totals else "count": name}]
        if not (totals or others) and set(table.values(score)) <= {"0", "1"} and _tell_apart(table, keys - {score}):
            offers.append({"out_of": name})  # its ones and zeros may be counts too
        yield Doubt(
            f"Column {text.quoted(name)} seems to count the people in each row. {MAY_BE_COUNTS}.",
            Advice(
                "If it counts all of them, selected or not, use ",
                offers,
                ". If each row is one person, use ",
                {"types": {name: "category"}},
                ".",
            ),
        )
    elif selected and is_full and not recipe.target and not any(name in recipe.types for name in whole):
        yield f"Column {text.quoted(selected[0])} is read as one person's score. Does it count people? {_ADD_EVERYBODY}"


def _tell_apart(table: Table, names: set[str]) -> bool:
    """Say whether no two rows have the same values in all these columns."""
    return not pd.DataFrame({name: table.columns[name].codes for name in names}).duplicated().any()


def _as_counts(table: Table, name: str) -> np.ndarray | None:
    """Return a column's numbers if they could be counts of several people."""
    column = table.columns[name]
    if table.types[name] != "number" or matches(column.values, "%").any():
        return None
    readings = parse_column(column, "number")
    numbers = np.fmax(*readings.conventions.values())  # of 1,200's two readings, the whole one is the larger
    known = numbers[~np.isnan(numbers)]
    is_whole = len(known) and (known % 1 == 0).all() and known.min() >= 0 and known.max() > 1
    return column.per_row(numbers, np.nan) if is_whole else None
