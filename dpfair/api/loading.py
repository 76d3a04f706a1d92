"""``dpfair.load`` and ``dpfair.evaluate``: from a name, a file or a DataFrame to a dataset or to results."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from narwhals.typing import IntoFrame

from dpfair.analysis import saved_request
from dpfair.analysis.request import Request
from dpfair.api import arguments
from dpfair.api.arguments import Column, Columns, by_option_name, takes_options
from dpfair.api.results import Result
from dpfair.data.dataset import Dataset
from dpfair.data.tables import importing
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import ArgumentError, DataError, Front
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.views import checks
from dpfair.workspace import Workspace

Source = str | os.PathLike[str] | IntoFrame
_READING_OPTIONS = options_of(ReadingOptions).values()


@takes_options(_READING_OPTIONS)
def load(
    source: Source,
    *,
    target: Column | None = None,
    sensitive: Columns = (),
    positive: object = None,
    drop: Columns = (),
    types: Mapping[Any, ColumnType] | None = None,
    bands: Mapping[Any, Sequence[float]] | None = None,
    missing: object = (),
    labels: Mapping[Any, Mapping[Any, str]] | None = None,
    incumbent: Column | None = None,
    if_blank: str | None = None,
    person: Column | None = None,
    test: Source | None = None,
    test_from: Mapping[Any, object] | None = None,
    **options: Any,
) -> Dataset:
    """Load a dataset by its name, or make one of a file or a DataFrame. It never downloads.

    Parameters
    ----------
    source : str, path or DataFrame
        A name from ``dpfair data list``, such as "adult"; or a table, which may also be a polars or an Arrow table.
        The other parameters apply to a table only. A saved request (.toml) gives them, and the setting too.
    target : column name
        The column to predict.
    sensitive : column name or list of them
        Every combination of these columns' values is a group.
    positive : value or list of them, optional
        The target's values that mean yes. Every other means no. It is guessed for pairs such as 1 and 0, or yes and no.
    drop : column name or list of them, optional
        Columns that are not inputs. A sensitive column among them still forms groups.
    types : dict, optional
        Corrections to the guessed types: "number", "category", "date", "identifier" or "text" for a column.
    bands : dict, optional
        The cut points of a sensitive column of numbers, as in ``{"age": [30, 50]}``.
    missing : dict, value or list of values, optional
        What stands for a missing value: in some columns, as in ``{"age": [98, 99]}``, or in all, as "Exempt".
    labels : dict, optional
        The names under which codes are shown, as in ``{"sex": {1: "Men", 2: "Women"}}``. A score's labels may be
        numbers, which turns grades into a score.
    incumbent : column name, optional
        Your current model's scores, higher for yes. It is never an input, and `compare` shows it beside the results.
    if_blank : {'no', 'skip'}, optional
        Whether a blank score counts as a no, or its row is left out.
    person : column name, optional
        Rows with one value are one person. ε then protects all of them together, and no split or interval parts them.
    test : path or DataFrame, optional
        The rows to measure on, in place of a fifth of ``source``. They are read with the same options.
    test_from : dict, optional
        The same, for the rows at or after a date or a number, as in ``{"admitted": "2024-01-01"}``.
    **options

    Returns
    -------
    Dataset
        To pass to `train`. A table's rows are not copied into the cache.

    Raises
    ------
    DpfairError
        If the dataset is not on this computer, or the table cannot be read in exactly one way. Doubts about a table,
        such as a column that gives the target away, are Python warnings.

    Examples
    --------
    >>> import dpfair
    >>> dpfair.load("adult")
    <Dataset Adult: 48,842 rows, 13 columns, groups by sex and race; predicts: earns over $50,000 a year>
    """
    if saved_request.is_saved(source):
        stated = {"target": target, "sensitive": sensitive, "positive": positive, "drop": drop, "types": types}
        stated |= {"bands": bands, "missing": missing, "labels": labels, "incumbent": incumbent, "if_blank": if_blank}
        return _saved(load, Path(source), stated | {"person": person, "test": test, "test_from": test_from, **options})
    reading = ReadingOptions(
        **by_option_name(load, _READING_OPTIONS, options), missing=arguments.missing_marks(missing)
    )
    if target is not None:
        columns = {"target": target, "incumbent": incumbent, "person": person}
        more = {"drop": drop, "test": test, "test_from": test_from}
        return _import(source, reading, columns, sensitive, positive, bands, labels, types, if_blank, **more)
    source = checked_source(source)
    workspace = Workspace.from_environment()
    if not isinstance(source, str) or workspace.is_file_path(source):
        raise DataError("A table needs target= (the column to predict) and sensitive= (the columns that form groups).")
    dataset = workspace.load(source)
    if (
        any(
            map(
                _is_given,
                (sensitive, positive, drop, types, bands, labels, incumbent, if_blank, person, test, test_from),
            )
        )
        or reading != ReadingOptions()
    ):
        warnings.warn(f"{source} is a ready-made dataset, so the options for a table are ignored.", stacklevel=2)
    return dataset


@takes_options(_READING_OPTIONS)
def evaluate(
    source: Source,
    *,
    target: Column | None = None,
    scores: Columns = (),
    sensitive: Columns = (),
    positive: object = None,
    bands: Mapping[Any, Sequence[float]] | None = None,
    types: Mapping[Any, ColumnType] | None = None,
    missing: object = (),
    labels: Mapping[Any, Mapping[Any, str]] | None = None,
    count: Column | None = None,
    out_of: Column | None = None,
    if_blank: str | None = None,
    person: Column | None = None,
    **options: Any,
) -> list[Result]:
    """Measure any model's scores or decisions over all the rows of a table, without training.

    Parameters
    ----------
    source : path or DataFrame
        A table of people or of counts, or a saved request for one.
    target : column name, optional
        The true outcome. Without it, only each group's rate and `Comparison.impact_ratios` are defined, and
        ``positive`` may name the decisions that mean yes.
    scores : column name or list of them
        Each is one model's scores, on any scale and higher for yes, or its decisions.
    sensitive : column name or list of them
        Every combination of these columns' values is a group.
    count : column name, optional
        The number of people that each row stands for.
    out_of : column name, optional
        The same, where the column of scores counts how many of them were selected.
    positive, bands, types, missing, labels, if_blank, person : optional
        As for `load`.
    **options

    Returns
    -------
    list of Result
        One for each column of scores, in their order, to pass to `compare`.

    Raises
    ------
    DpfairError
        If the table cannot be read in exactly one way, or a row has no score.

    Examples
    --------
    >>> import dpfair, pandas as pd
    >>> rows = pd.DataFrame({"paid": [1, 0] * 40, "sex": ["F"] * 40 + ["M"] * 40, "old": [0.9, 0.2] * 40})
    >>> dpfair.evaluate(rows, target="paid", sensitive="sex", scores="old")
    [<Result old: your own scores>]
    """
    if saved_request.is_saved(source):
        stated = {"target": target, "scores": scores, "sensitive": sensitive, "positive": positive, "bands": bands}
        stated |= {"types": types, "missing": missing, "labels": labels, "count": count, "out_of": out_of}
        return _saved(evaluate, Path(source), stated | {"if_blank": if_blank, "person": person, **options})
    reading = ReadingOptions(
        **by_option_name(evaluate, _READING_OPTIONS, options), missing=arguments.missing_marks(missing)
    )
    if not _is_given(scores):
        raise DataError("Name at least one column of scores.")
    columns = {"target": target, "count": count, "out_of": out_of, "person": person}
    dataset = _import(source, reading, columns, sensitive, positive, bands, labels, types, if_blank, scores=scores)
    return _evaluated(dataset)


def _evaluated(dataset: Dataset) -> list[Result]:
    comparison = Workspace.from_environment().open_rows(dataset).answer(Request(dataset.about.name)).comparison
    for warning in checks.about_ranking(comparison):
        warnings.warn(warning, stacklevel=3)
    return [Result(dataset.info, arm, _dataset=dataset) for arm in comparison.arms]


def _saved(function: Callable[..., Any], file: Path, stated: Mapping[str, Any]) -> Any:
    """Call ``load`` or ``evaluate`` as a saved request says, and let what it returns remember the request."""
    workspace, stated = Workspace.from_environment(), {key: value for key, value in stated.items() if _is_given(value)}
    keywords = saved_request.overlaid(saved_request.read(file), stated)
    name = workspace.copy_of_absent_file(keywords) or keywords["data"]
    if workspace.is_dataset_name(name) and not stated:
        dataset = workspace.load(name)
        found: Any = dataset if function is load else _evaluated(dataset)
    else:
        own = inspect.signature(function).parameters
        found = function(name, **{key: value for key, value in keywords.items() if key in own or key in stated})
    if function is not load:
        return [replace(result, _saved=keywords) for result in found]
    for warning in () if stated else saved_request.other_rows(keywords, found.info):
        warnings.warn(warning, stacklevel=3)
    return replace(found, saved=keywords)


def _is_given(value: object) -> bool:
    return len(value) > 0 if isinstance(value, Sized) else value is not None


def checked_source(source: object) -> str | os.PathLike[str] | pd.DataFrame:
    source = arguments.as_pandas(source)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise ArgumentError(
            f"The source must be a dataset's name, a path or a DataFrame; got {arguments.type_name(source)}."
        )
    return source


def _import(
    source: Source,
    reading: ReadingOptions,
    columns: Mapping[str, Any],
    sensitive: Any,
    positive: object,
    bands: Any,
    labels: Any,
    types: Any,
    if_blank: str | None,
    drop: Any = (),
    scores: Any = (),
    test: Any = None,
    test_from: Any = None,
) -> Dataset:
    """Make a dataset of a table, and warn the public function's caller of any doubts about it.

    ``columns`` holds the keywords that each name one column, or None.
    """
    table = checked_source(source)
    if isinstance(table, str) and not Path(table).exists() and Workspace.from_environment().is_dataset_name(table):
        raise DataError(f"{table} is a ready-made dataset. Call dpfair.load({table!r}) with no other arguments.")
    opened = importing.open_table(table if isinstance(table, pd.DataFrame) else Path(table), reading)
    if test is not None:
        second = checked_source(test)
        opened = importing.with_test_rows(opened, second if isinstance(second, pd.DataFrame) else Path(second))
    starts = arguments.by_column("test_from", test_from, example='{"admitted": "2024-01-01"}')
    if len(starts) > 1:
        raise ArgumentError(f"test_from= takes one column; got {len(starts)}.")
    cuts = arguments.by_column("bands", bands, example='{"age": [30, 50]}')
    named: dict[str, Any] = {
        keyword: None if given is None else arguments.column_name(keyword, given, opened.table)
        for keyword, given in columns.items()
    }
    recipe = Recipe(
        **named,
        sensitive=arguments.column_names("sensitive", sensitive, opened.table),
        positive=arguments.values("positive", positive),
        drop=arguments.column_names("drop", drop, opened.table),
        types=arguments.by_column("types", types, example='{"zip": "category"}'),
        bands={column: arguments.cut_points(column, points) for column, points in cuts.items()},
        scores=arguments.column_names("scores", scores, opened.table),
        labels=arguments.code_labels(labels),
        if_blank=if_blank,
        test_from=next(((column, str(value)) for column, value in starts.items()), None),
    )
    imported = importing.import_table(opened, recipe)
    for warning in imported.warnings(Front.PYTHON):
        warnings.warn(warning, stacklevel=3)
    return imported.dataset
