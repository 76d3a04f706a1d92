"""The user's own test rows: those of a second file, or those from some value of a column on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair import text
from dpfair.data.dataset import Dataset
from dpfair.data.tables.column import Column, ColumnType, check_shape
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import PARSERS, Table, TestFile, stated_convention
from dpfair.errors import DataError


def appended(train: Table, test: Table, name: str) -> Table:
    """Return a table with a test file's rows below its own. The training rows alone decide the columns' types."""
    check_shape(len(train.lines) + len(test.lines), len(train.columns))
    columns, absent = {}, []
    for each, column in train.columns.items():
        try:
            columns[each] = column.followed_by(test.columns[test.find(each)])
        except DataError:
            columns[each] = column.followed_by(Column.of(pa.nulls(len(test.lines), pa.string())))
            absent.append(each)
    train_index, test_index = (
        pd.RangeIndex(each.lines.max()) if each.frame_index is None else each.frame_index for each in (train, test)
    )
    return replace(
        train,
        columns=columns,
        lines=np.append(train.lines, test.lines + len(train_index)),
        frame_index=None if train.frame_index is None else train_index.append(test_index),
        unused_marks=tuple(mark for mark in train.unused_marks if mark in test.unused_marks),
        test_file=TestFile(name, len(train_index), test.line_word, tuple(absent)),
    )


def check_columns(table: Table, recipe: Recipe) -> None:
    """Refuse a test file that lacks a column which is used, or whose target has values that training never sees."""
    if not table.test_file:
        return
    if recipe.test_from or recipe.scores:
        raise DataError("A test file cannot go with a split by a column, or with an audit. Leave one out.")
    types, roles = table.types | dict(recipe.types), (recipe.target, recipe.incumbent, recipe.person, *recipe.sensitive)
    inputs = [name for name, kind in types.items() if kind in (*PARSERS, "category") and name not in recipe.drop]
    if absent := [name for name in table.test_file.absent if name in (*roles, *inputs)]:
        raise DataError(f"The test file lacks {text.listed(absent)}. Add that to it, or drop it from the inputs.")
    target, is_test = table.labels(str(recipe.target)), table.lines > table.test_file.offset
    if others := sorted(set(target.codes[is_test]) - {*target.codes[~is_test], -1}):
        raise DataError(
            f"In the test file, the target has {text.listed(target.values.take(others).to_pylist())}, and the training "
            f"file has only {text.listed(target.take(~is_test).commonest_first())}. Write both in the same way."
        )


def chosen_rows(table: Table, recipe: Recipe) -> tuple[np.ndarray | None, str]:
    """Return a mask of the user's own test rows, and the words for them. None if dpfair is to choose."""
    if table.test_file:
        is_test, which = table.lines > table.test_file.offset, f"from {table.test_file.name}"
    elif recipe.test_from:
        is_test, which = _from_value(table, *recipe.test_from), "with {} from {} on".format(*recipe.test_from)
    else:
        return None, ""
    if is_test.all() or not is_test.any():
        raise DataError(
            f"The test rows are those {which}, which leaves none to {'train' if is_test.any() else 'test'} on."
        )
    return is_test, which


def read_as(table: Table, name: str) -> ColumnType:
    """Return the type by which a column that splits the rows is read."""
    return "date" if table.types[name] == "date" else "number"


def _from_value(table: Table, name: str, value: str) -> np.ndarray:
    kind = read_as(table, name)
    numbers, first = table.numbers(name, kind), PARSERS[kind](pa.array([value.strip()]))
    way = stated_convention(table.reading, kind)
    if not first.readable[0] or (first.ambiguous[0] and not way):
        example = "2024-01-31" if kind == "date" else "2024 or 0.5"
        raise DataError(f"Column {text.quoted(name)} holds {kind}s, so write {text.quoted(value)} as in {example}.")
    if np.isnan(numbers).any():
        raise DataError(
            f"Column {text.quoted(name)} is blank on {table.where(int(np.isnan(numbers).argmax()))}, so that row is "
            "neither a training row nor a test row. Fill it in, or remove the row."
        )
    return np.asarray(numbers >= first.read(way)[0])


def on_both_sides(dataset: Dataset) -> Iterator[str]:
    """Warn of people who are trained on and then measured."""
    in_all, trained, measured = dataset.info.people
    if shared := trained + measured - in_all:
        yield (
            f"Of the {measured:,} people in the test rows, {shared:,} are also in the training rows. A model may "
            "remember them, and so look better than it would on new people."
        )
