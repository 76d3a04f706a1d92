"""From a command's DATA argument, which is a dataset's name or a file, to a dataset."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpfair.cli import output
from dpfair.cli.flags import DataFlags
from dpfair.errors import DataError, Front
from dpfair.experiment import Experiment
from dpfair.settings.reading import ReadingOptions
from dpfair.training.options import DROPPED, SettingChanges
from dpfair.views import phrases
from dpfair.workspace import Workspace

if TYPE_CHECKING:
    from dpfair.data.tables.importing import ImportedTable


def open_data(
    workspace: Workspace, flags: DataFlags, reading: ReadingOptions, scores: list[str] | None = None
) -> Experiment:
    """Return the experiment on what DATA stands for, and warn of its faults. A file is added to the cache."""
    if not check_is_file(workspace, flags, reading, scores):
        experiment = workspace.open(flags.data)
        output.warn(*experiment.info.about.warnings)
        return experiment
    imported = import_file(flags, reading, scores)
    dataset = imported.dataset
    if earlier := workspace.earlier_copy(dataset):
        dataset = imported.keeping_choices_of(earlier)
        output.inform(phrases.already_kept(dataset.info))
    if workspace.would_change_incumbent(dataset):
        output.warn(phrases.OTHER_INCUMBENT)
    dataset = workspace.add_dataset(dataset)
    output.inform(f"The rows are kept in the cache as {dataset.about.name}; `dpfair data delete` removes them.")
    return workspace.open(dataset.about.name)


def open_with_setting(
    workspace: Workspace,
    flags: DataFlags,
    reading: ReadingOptions,
    changes: SettingChanges,
    scores: list[str] | None = None,
) -> tuple[Experiment, SettingChanges]:
    """Do as ``open_data`` does. On stored rows, ``--drop`` is one more change to the setting."""
    if flags.drop and workspace.is_dataset_name(flags.data):
        changes, flags = {**changes, DROPPED.name: tuple(flags.drop)}, replace(flags, drop=None)
    return open_data(workspace, flags, reading, scores), changes


def check_is_file(workspace: Workspace, flags: DataFlags, reading: ReadingOptions, scores: list[str] | None) -> bool:
    """Say whether DATA is meant as a file. A dataset's name with flags for a file raises an error."""
    if not workspace.is_dataset_name(flags.data):
        return flags.target is not None or bool(flags.sensitive) or workspace.is_file_path(flags.data)
    if flags != DataFlags(flags.data) or reading != ReadingOptions():
        raise DataError(f"{flags.data} is a ready-made dataset. Leave out the options for a file.")
    if scores:
        output.warn(f"--score has no effect, because {flags.data} is a ready-made dataset.")
    return False


def import_file(flags: DataFlags, reading: ReadingOptions, scores: list[str] | None = None) -> "ImportedTable":
    """Make a dataset of the file, and say what was detected in it."""
    from dpfair.data.tables import importing
    from dpfair.data.tables.groups import typed_cuts  # these load the readers of every format
    from dpfair.data.tables.recipe import Recipe

    opened = importing.open_table(Path(flags.data), replace(reading, missing=tuple(flags.missing or ())))
    if not (flags.target or scores) or not flags.sensitive:
        needed = "--sensitive COL" if scores else "--target COL and --sensitive COL"
        raise DataError(f"A file needs {needed}. Its columns: {', '.join(opened.table.types)}.")
    if flags.test:
        opened = importing.with_test_rows(opened, flags.test)
    test_from = _by_column("--test-from", [flags.test_from] if flags.test_from else [])
    recipe = Recipe(
        target=flags.target,
        sensitive=tuple(flags.sensitive),
        positive=tuple(flags.positive or ()),
        incumbent=flags.incumbent,
        drop=tuple(flags.drop or ()),
        types=_by_column("--type", flags.types),
        bands={column: typed_cuts(column, cuts) for column, cuts in _by_column("--bands", flags.bands).items()},
        scores=tuple(scores or ()),
        labels=_labels(flags.labels or [], opened.table.types),
        count=flags.count,
        out_of=flags.out_of,
        if_blank=flags.if_blank,
        person=flags.person,
        test_from=next(iter(test_from.items()), None),
    )
    imported = importing.import_table(opened, recipe)
    output.inform(" ".join([*opened.table.detected, *imported.stated_bands]))
    output.warn(*imported.warnings(Front.COMMAND))
    return imported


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


def _by_column(flag: str, assignments: list[str] | None) -> dict[str, Any]:
    """Parse the values of a flag that takes COLUMN=VALUE."""
    values = {}
    for assignment in assignments or ():
        column, equals, value = assignment.rpartition("=")
        if not equals:
            raise DataError(f"{flag} takes COLUMN=VALUE; got {assignment!r}.")
        values[column] = value
    return values
