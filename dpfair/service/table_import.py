"""Importing a user's table, from a path, an upload or a DataFrame: first open it, then apply a recipe."""

from dataclasses import asdict, dataclass
from pathlib import Path, PurePath

import pandas as pd

from dpfair.data import tables
from dpfair.data.dataset import Dataset
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions
from dpfair.store.datasets import with_unique_name


@dataclass(frozen=True)
class Upload:
    """A file that came from a browser."""

    name: str
    content: bytes


@dataclass(frozen=True)
class OpenedTable:
    """A table that has been read, so that its columns can be shown before a recipe is chosen."""

    table: tables.Table
    title: str
    source: str


@dataclass(frozen=True)
class ImportedTable:
    dataset: Dataset
    """Under a name of its own, but not yet in the cache."""
    warnings: tuple[str, ...]

    @property
    def remarks(self) -> list[str]:
        """The warnings that are shown only at import. Those in ``about.warnings`` stand beside every result."""
        return [warning for warning in self.warnings if warning not in self.dataset.about.warnings]


def open_table(source: Path | Upload | pd.DataFrame, reading: ReadingOptions) -> OpenedTable:
    """Read a table, or raise a ``DataError`` that names what is wrong with it."""
    if isinstance(source, pd.DataFrame):
        if reading.header is not None or reading.sheet is not None:
            raise DataError("header= and sheet= say how to read a file, so they do not apply to a DataFrame.")
        return OpenedTable(
            tables.table_from_frame(source, reading.decimal, reading.day_first), "DataFrame", "A DataFrame"
        )
    if isinstance(source, Upload):
        table = tables.read_table(source.content, source.name, **asdict(reading))
    else:
        table = tables.read_table(source, **asdict(reading))
    return OpenedTable(table, PurePath(source.name).stem, source.name)


def import_table(opened: OpenedTable, recipe: tables.Recipe, title: str | None = None) -> ImportedTable:
    """Make a dataset of an opened table, by default under the file's own name."""
    prepared = tables.prepare(opened.table, recipe, title or opened.title, opened.source)
    return ImportedTable(with_unique_name(prepared.dataset), prepared.warnings)
