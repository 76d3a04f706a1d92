"""Importing a user's table, from a path, an upload or a DataFrame: first open it, then apply a recipe."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import pandas as pd

from dpfair.data import marks
from dpfair.data.dataset import Dataset, GroupRule, Labels, slug, with_unique_name
from dpfair.data.tables import formats as tables
from dpfair.data.tables import groups, own_split, preparing
from dpfair.data.tables.advice import Advice
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table
from dpfair.errors import DataError, Front
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.view import NAMING_OPTIONS

OF_FILES_ALONE = ("header", "sheet", "encoding", "separator", "skip_lines")
"""The reading options that do not apply to a DataFrame."""


@dataclass(frozen=True)
class Upload:
    """A file that came from a browser."""

    name: str
    content: bytes


@dataclass(frozen=True)
class OpenedTable:
    """A table that has been read, so that its columns can be shown before a recipe is chosen."""

    table: Table
    title: str
    source: str
    files: Mapping[str, str] = field(default_factory=dict)
    """The paths of its "data" and any "test" file. An upload has only a name, and a DataFrame nothing."""


@dataclass(frozen=True)
class ImportedTable:
    dataset: Dataset
    """Under a name of its own, but not yet in the cache."""
    advice: Mapping[str, Advice]
    idle: tuple[Advice, ...]
    """These two are as in ``Prepared``."""
    stated_labels: Labels
    """Those that the user gave, and not the file."""

    def keeping_choices_of(self, earlier: Dataset) -> Dataset:
        """Return the dataset with the name, labels and decisions of an earlier copy, but for the labels stated now."""
        every = self.dataset.labels_of_codes, earlier.labels_of_codes, self.stated_labels
        columns = {name for labels in every for name in labels}
        labels = {
            name: {code: label for each in every for code, label in each.get(name, {}).items()} for name in columns
        }
        relabelled = groups.regrouped(self.dataset, {}, labels)
        dataset = relabelled if relabelled.info.fingerprint == earlier.info.fingerprint else self.dataset
        kept = ["name", "title", *NAMING_OPTIONS]
        if dataset.target == earlier.target and dataset.target in earlier.labels_of_codes.keys() - self.stated_labels:
            kept.append("outcome")
        return replace(dataset, about=replace(dataset.about, **{name: getattr(earlier.about, name) for name in kept}))

    def warnings(self, front: Front) -> list[str]:
        """Return each caveat with its advice, and then the choices without effect."""
        advice = {caveat: f" {each.written(front)}" for caveat, each in self.advice.items()}
        caveats = (caveat + advice.get(caveat, "") for caveat in self.dataset.about.caveats)
        return [*caveats, *(each.written(front) for each in self.idle)]

    @property
    def stated_bands(self) -> list[str]:
        """The names and sizes of the bands that the user chose. Those that were guessed are among the warnings."""
        ungrouped, rules = groups.ungrouped_columns(self.dataset)
        stated = {name: rule for name, rule in rules.items() if rule.cuts and not rule.is_grouping_guessed}
        return [groups.band_sizes(ungrouped[name], rule) for name, rule in stated.items()]


def open_table(source: Path | Upload | pd.DataFrame, reading: ReadingOptions) -> OpenedTable:
    """Read a table, or raise a ``DataError`` that names what is wrong with it."""
    if isinstance(source, pd.DataFrame):
        if any(getattr(reading, keyword) is not None for keyword in OF_FILES_ALONE):
            raise DataError(
                "header=, sheet=, encoding=, separator= and skip_lines= do not apply to a DataFrame. Leave them out."
            )
        return OpenedTable(tables.table_from_frame(source, reading), "DataFrame", "A DataFrame")
    table = tables.read_table(source.content if isinstance(source, Upload) else source, reading)
    path = source.name if isinstance(source, Upload) else str(source.absolute())
    return OpenedTable(table, PurePath(source.name).stem, source.name, {"data": path})


def with_test_rows(opened: OpenedTable, source: Path | Upload | pd.DataFrame) -> OpenedTable:
    """Read a test file with a table's own options, and put its rows below the table's."""
    try:
        test = open_table(source, opened.table.reading)
    except DataError as error:
        raise DataError("The test file cannot be read.", error.messages) from error
    name = "a second DataFrame" if isinstance(source, pd.DataFrame) else test.source
    files = {**opened.files, "test": test.files["data"]} if opened.files and test.files else {}
    return replace(opened, table=own_split.appended(opened.table, test.table, name), files=files)


def sensitive_columns(opened: OpenedTable, recipe: Recipe) -> dict[str, tuple[pd.Series, GroupRule]]:
    """Return each sensitive column with the rule that would group it, less those that ``import_table`` will refuse."""
    table, columns = preparing.rows_to_use(opened.table, recipe.resolved(opened.table), []), {}
    for name in recipe.sensitive:
        with suppress(DataError):
            columns[name] = preparing.sensitive_column(table, name, recipe)
    return columns


def import_table(opened: OpenedTable, recipe: Recipe, title: str | None = None) -> ImportedTable:
    """Make a dataset of an opened table, by default under the file's own name."""
    prepared = preparing.prepare(opened.table, recipe, title or opened.title, opened.source)
    stated = {
        name: dict(labels.items() - opened.table.columns[name].value_labels.items())
        for name, labels in prepared.dataset.labels_of_codes.items()
    }
    stated = {name: labels for name, labels in stated.items() if labels}
    keywords = {**opened.files, **recipe.resolved(opened.table).keywords, **vars(opened.table.reading)}
    keywords = {keyword: value for keyword, value in keywords.items() if value not in (None, (), {})}
    dataset = replace(
        prepared.dataset, origin=replace(prepared.dataset.origin, recipe=keywords, marks=_marks(opened.table))
    )
    return ImportedTable(with_unique_name(dataset), prepared.advice, prepared.idle, stated)


def _marks(table: Table) -> marks.Marks:
    starts = [0, int((table.lines > table.test_file.offset).argmax())] if table.test_file else [0]
    return tuple(
        marks.of_first_rows(
            replace(column, codes=column.codes[start:]).text(marks.FIRST_ROWS) for column in table.columns.values()
        )
        for start in starts
    )


def titled(dataset: Dataset, title: str) -> Dataset:
    """Return a dataset under another title, and so under another name."""
    if title == dataset.about.title:
        return dataset
    return with_unique_name(replace(dataset, about=replace(dataset.about, name=slug(title), title=title)))
