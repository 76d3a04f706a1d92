"""From a command's DATA argument, which is a dataset's name, a file or a saved request, to a dataset."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpfair.analysis import saved_request
from dpfair.analysis.saved_request import DROPPED_INPUTS, Keywords
from dpfair.cli import output
from dpfair.cli.flags import Data, DataFlags
from dpfair.errors import DataError, Front
from dpfair.experiment import Experiment
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.training.options import DROPPED, SettingChanges
from dpfair.views import phrases
from dpfair.workspace import Workspace

if TYPE_CHECKING:
    from dpfair.data.tables.importing import ImportedTable


def open_data(workspace: Workspace, data: Data, scores: list[str] | None = None, keep: bool = True) -> Experiment:
    """Return the experiment on what DATA stands for, warn of its faults, and save the request if that is asked for.

    With ``keep``, a file is added to the cache.
    """
    if name := stored_name(workspace, data, scores):
        experiment = workspace.open(name)
        output.warn(*experiment.info.about.warnings)
    elif keep:
        experiment = workspace.open(_kept(workspace, import_file(data, scores), "stored_as" in data.saved))
    else:
        experiment = workspace.open_rows(import_file(data, scores).dataset)
    save(experiment, data, data.keywords)
    return experiment


def _kept(workspace: Workspace, imported: "ImportedTable", under_any_name: bool) -> str:
    dataset = imported.dataset
    if earlier := workspace.earlier_copy(dataset, under_any_name):
        dataset = imported.keeping_choices_of(earlier)
    if workspace.would_change_incumbent(dataset):
        output.warn(phrases.OTHER_INCUMBENT)
    dataset = workspace.add_dataset(dataset)
    if earlier and not under_any_name:
        output.inform(phrases.already_kept(dataset.info))
    output.inform(f"The rows are kept in the cache as {dataset.about.name}; `dpfair data delete` removes them.")
    return dataset.about.name


def save(experiment: Experiment, data: Data, keywords: Keywords) -> None:
    if data.save:
        experiment.save(keywords, data.save)
        output.inform(f"Wrote {data.save}")


def open_with_setting(
    workspace: Workspace, data: Data, changes: SettingChanges, scores: list[str] | None = None
) -> tuple[Experiment, SettingChanges]:
    """Do as ``open_data`` does. On stored rows, ``--drop`` is one more change to the setting."""
    if data.flags.drop and workspace.is_dataset_name(data.keywords["data"]):
        given = {**data.given, DROPPED_INPUTS: tuple(data.flags.drop)}
        words = (*data.words, *(word for name in data.flags.drop for word in (DROPPED.flag, name)))
        data = replace(data, flags=replace(data.flags, drop=None), given=given, words=words)
    return open_data(workspace, data, scores), {**changes, DROPPED.name: data.keywords.get(DROPPED_INPUTS, ())}


def _has_file_flags(data: Data) -> bool:
    return data.flags != DataFlags(data.flags.data) or any(name in data.given for name in options_of(ReadingOptions))


def report_command(data: Data) -> tuple[str, ...]:
    """Return the words that ask for a report again through a saved request, if there is one that holds its data."""
    if data.save:
        return "dpfair", "report", data.save.name
    return (
        ("dpfair", "report", Path(data.flags.data).name, *data.words)
        if data.saved and not _has_file_flags(data)
        else ()
    )


def stored_name(workspace: Workspace, data: Data, scores: list[str] | None) -> str | None:
    """Return the dataset that DATA names, or None if it is a file to read. A name with flags for a file is an error."""
    keywords = data.keywords
    name: str = keywords["data"]
    if not workspace.is_dataset_name(name):
        if not _has_file_flags(data) and (copy := workspace.copy_of_absent_file(keywords)):
            output.inform(f"There is no file {name}, so its copy in the cache is used.")
            return copy
        means_file = data.flags.target is not None or data.flags.sensitive or "sensitive" in keywords
        return None if means_file or workspace.is_file_path(name) else name
    if _has_file_flags(data) or any(key in keywords for key in saved_request.SOURCE[1:]):
        raise DataError(f"{name} is a ready-made dataset. Leave out the options for a file.")
    if scores:
        output.warn(f"--score has no effect, because {name} is a ready-made dataset.")
    return name


def import_file(data: Data, scores: list[str] | None = None) -> "ImportedTable":
    """Make a dataset of the file, and say what was detected in it."""
    from dpfair.data.tables import importing  # these load the readers of every format
    from dpfair.data.tables.recipe import Recipe

    flags, keywords = data.flags, data.keywords
    reading = saved_request.of(ReadingOptions, keywords | ({"missing": tuple(flags.missing)} if flags.missing else {}))
    opened = importing.open_table(Path(keywords["data"]), reading)
    given = {name: tuple(value) if isinstance(value, list) else value for name, value in vars(flags).items()}
    given |= {
        "scores": tuple(scores or ()),
        "types": by_column("--type", flags.types),
        "bands": bands(flags.bands),
        "labels": _labels(flags.labels or [], opened.table.types),
        "test_from": by_column("--test-from", [flags.test_from] if flags.test_from else []),
    }
    keywords = saved_request.overlaid(
        keywords, {name: value for name, value in given.items() if value not in (None, (), {})}
    )
    recipe = Recipe.of(keywords)
    if not (recipe.target or recipe.scores) or not recipe.sensitive:
        needed = "--sensitive COL" if recipe.scores else "--target COL and --sensitive COL"
        raise DataError(f"A file needs {needed}. Its columns: {', '.join(opened.table.types)}.")
    if "test" in keywords:
        opened = importing.with_test_rows(opened, Path(keywords["test"]))
    imported = importing.import_table(opened, recipe)
    output.inform(" ".join([*opened.table.detected, *imported.stated_bands]))
    output.warn(*imported.warnings(Front.COMMAND))
    if not (_has_file_flags(data) or scores):
        output.warn(*saved_request.other_rows(keywords, imported.dataset.info))
    return imported


def bands(assignments: list[str] | None) -> dict[str, tuple[float, ...]]:
    from dpfair.data.tables.groups import typed_cuts

    return {column: typed_cuts(column, cuts) for column, cuts in by_column("--bands", assignments).items()}


def _labels(assignments: list[str], columns: Collection[str]) -> dict[str, dict[str, str]]:
    """Parse the values of --label. A column's name and a code may hold colons, and a code may hold = as in <=50K."""
    labels: dict[str, dict[str, str]] = {}
    for assignment in assignments:
        known = [name for name in columns if assignment.casefold().startswith(f"{name.casefold()}:")]
        column = re.escape(max(known, key=len)) if known else "[^:]+"
        parts = re.fullmatch(rf"({column}):([<>]=.*?|.+?)=(.+)", assignment, re.IGNORECASE)
        if not parts:
            raise DataError(f"--label takes COLUMN:CODE=NAME, such as sex:2=Women; got {assignment!r}.")
        labels.setdefault(parts[1], {})[parts[2]] = parts[3]
    return labels


def by_column(flag: str, assignments: list[str] | None) -> dict[str, Any]:
    """Parse the values of a flag that takes COLUMN=VALUE."""
    values = {}
    for assignment in assignments or ():
        column, equals, value = assignment.rpartition("=")
        if not equals:
            raise DataError(f"{flag} takes COLUMN=VALUE; got {assignment!r}.")
        values[column] = value
    return values
