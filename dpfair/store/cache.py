"""The cache folder: the datasets in it, the stores of their results, and removing either.

Users' own rows are kept for the folder's owner alone. The folder may hold other files too, so only dpfair's own layout
is ever removed.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dpfair import paths
from dpfair.data import catalog
from dpfair.data.catalog import Download
from dpfair.data.dataset import UNKNOWN, Dataset, DatasetInfo, Origin, slug
from dpfair.data.people import People
from dpfair.errors import DataError, DpfairError, Front, ReadOnlyError
from dpfair.paths import READ_ONLY_VARIABLE, is_loopback
from dpfair.store import files
from dpfair.store.results import Store
from dpfair.store.stored_form import ANY_FINGERPRINT, ANY_KEY
from dpfair.training.options import PRESETS


@dataclass(frozen=True)
class ListedDataset:
    """One line of the list of datasets."""

    name: str
    title: str
    """No two datasets in one list have the same."""
    is_built_in: bool
    is_available: bool
    """Its rows are on this computer. Its results can be looked at without them."""
    download: Download | None = None


@dataclass(frozen=True)
class Cache:
    """The cache folder, the data folder and the read-only flag, which are read once and then passed down."""

    cache_dir: Path
    data_dir: Path
    """Where the built-in datasets' files are, and are downloaded to."""
    read_only: bool = False
    mirror: str | None = None
    """A folder URL to download from, in place of the datasets' own sources."""

    @classmethod
    def from_environment(cls, read_only: bool | None = None, host: str | None = "127.0.0.1") -> Self:
        """Return the folders that the ``DPFAIR_`` variables describe.

        ``read_only`` overrules its variable. If neither is set, a server whose ``host`` is not loopback is read-only.
        """
        if read_only is None:
            stated = os.environ.get(READ_ONLY_VARIABLE, "").strip().lower()
            read_only = stated not in ("0", "false", "no") if stated else not is_loopback(host)
        cache_dir = paths.cache_dir()
        data_dir = paths.folder_from("DPFAIR_DATA_DIR") or cache_dir / "data"
        return cls(cache_dir, data_dir, read_only, os.environ.get("DPFAIR_DATA_MIRROR") or None)

    @property
    def store(self) -> Store:
        """The local results, read over the shipped ones."""
        return Store(self.cache_dir, (paths.REFERENCE,), self.read_only)

    @property
    def local_store(self) -> Store:
        """The local results alone."""
        return Store(self.cache_dir, read_only=self.read_only)

    def require_writable(self, action: str) -> None:
        """Raise an error that names the action, such as "training", if this cache is read-only."""
        if self.read_only:
            raise ReadOnlyError(action)

    def own_names(self) -> list[str]:
        """Return the names of the datasets that the user has added."""
        return sorted(path.stem for path in (self.cache_dir / "datasets").glob("*.npz"))

    def is_dataset_name(self, name: str) -> bool:
        return name in catalog.CATALOG or name in self.own_names()

    def is_file_path(self, text: str) -> bool:
        """Say whether a user means a file by this text. Where it could be either, it is the dataset's name."""
        return not self.is_dataset_name(text) and Path(text).exists()

    def is_available(self, name: str) -> bool:
        """Say whether a dataset's rows are on this computer. Its results can be looked at without them."""
        if name in catalog.CATALOG:
            return catalog.is_available(name, self.data_dir)
        return name in self.own_names()

    def load(self, name: str) -> Dataset:
        """Return a dataset's rows, or raise ``DataError`` if they are not on this computer."""
        if name in catalog.CATALOG:
            return catalog.load(name, self.data_dir)
        if name not in self.own_names():
            known = ", ".join([*catalog.CATALOG, *self.own_names()])
            raise DataError(
                f"There is no dataset or file {name!r}.",
                {
                    Front.COMMAND: f"Give a file's path, or one of: {known}.",
                    Front.PAGE: "If it was deleted, add its file again on the Data page.",
                },
            )
        file = self._rows_file(name)
        return _load_own(file, file.stat().st_mtime_ns)

    def save(self, dataset: Dataset) -> None:
        """Keep a user's rows in the cache, where jobs and the dashboard find them by name."""
        self.require_writable("adding a dataset")
        arrays = {"labels": dataset.labels}
        if dataset.incumbent is not None:
            arrays["incumbent"] = dataset.incumbent
        if dataset.people:
            arrays["people"] = dataset.people.of_row
        if dataset.held_out is not None:
            arrays["held_out"] = dataset.held_out
        frames = {"features": dataset.features, "sensitive": dataset.sensitive}
        if dataset.ungrouped is not None:
            frames["ungrouped"] = dataset.ungrouped
        columns: dict[str, list] = {part: [] for part in frames}
        for part, frame in frames.items():
            for position, (name, column) in enumerate(frame.items()):
                if isinstance(column.dtype, pd.CategoricalDtype):
                    values, categories = column.cat.codes, list(column.cat.categories)
                else:
                    values, categories = column, None
                arrays[f"{part}-{position}"] = values.to_numpy()
                columns[part].append((name, categories))
        meta = {
            "sheet": dataset.info.to_dict(),
            "origin": asdict(dataset.origin),
            "codes": dataset.labels_of_codes,
            "target": dataset.target,
        }
        files.write_entry(self._rows_file(dataset.about.name), {**meta, **columns}, arrays)
        self.store.save_info(dataset.info)

    def with_distinct_name(self, dataset: Dataset) -> Dataset:
        """Return a dataset under a name of its own, if the same rows are kept under another title with the same name.

        A name keeps only a title's Latin letters, so all titles in Cyrillic or Chinese would share one.
        """
        about = dataset.about
        stem, _, fingerprint = about.name.rpartition("-")
        others = {info.about.title for info in self.store.infos(about.name)} - {about.title}
        if not any(slug(title) == stem and not (title + about.title).isascii() for title in others):
            return dataset
        name = f"{stem}-{hashlib.sha256(about.title.encode()).hexdigest()[:6]}-{fingerprint}"
        return replace(dataset, about=replace(about, name=name))

    def _rows_file(self, name: str) -> Path:
        return self.cache_dir / "datasets" / f"{name}.npz"

    def has_these_rows(self, info: DatasetInfo) -> bool:
        """Say whether this very version of a dataset is on this computer."""
        name = info.about.name
        return self.is_available(name) and self.load(name).info.fingerprint == info.fingerprint

    def list_datasets(self) -> dict[str, ListedDataset]:
        """Return every dataset by name, the built-in ones first."""
        listed = {
            name: ListedDataset(name, entry.about.title, True, self.is_available(name), entry.download)
            for name, entry in catalog.CATALOG.items()
        }
        for name in self.own_names():
            try:
                title = self.dataset_versions(name)[0].about.title
            except DpfairError:  # damaged or newer: it must still be listed, and must not hide the others
                title = name
            if any(other.title == title for other in listed.values()):
                title = f"{title} ({name[-8:]})"
            listed[name] = ListedDataset(name, title, is_built_in=False, is_available=True)
        return listed

    def dataset_versions(self, name: str) -> list[DatasetInfo]:
        """Return every version of a dataset that can be shown, the shipped one first. There is at least one.

        A built-in dataset has two when a download gives other rows than the shipped results came from.
        """
        versions = self.store.infos(name)
        with_damaged_info = self.store.fingerprints(name) - {info.fingerprint for info in versions}
        if not versions:
            return [self.load(name).info]
        if with_damaged_info and self.is_available(name):
            here = self.load(name).info
            if here.fingerprint in with_damaged_info:
                versions.append(here)
        return versions

    def stored_version(self, name: str) -> DatasetInfo | None:
        """Return a version that has results, a local one before a shipped one, without reading any rows."""
        versions = self.store.infos(name)
        return versions[-1] if versions else None

    def version_to_show(self, name: str) -> DatasetInfo:
        """Return the version that the dashboard opens: one with a study, local before shipped, or else the first."""
        versions = self.dataset_versions(name)
        studied = [info for info in versions if any(self.store.study(info, preset) for preset in PRESETS)]
        return studied[-1] if studied else versions[0]

    def clear_results(self, name: str | None = None) -> None:
        """Remove one dataset's local results, or all. Rows, downloads and exports stay, since they cannot be remade."""
        self._remove(_results_of(name))

    def delete_dataset(self, name: str) -> None:
        """Remove a user's dataset with all its results and exports. One trained from Python has results but no rows."""
        with_results = {folder.parent.name for folder in self.cache_dir.glob(f"results/*/{ANY_FINGERPRINT}")}
        exported = {folder.name for folder in self.cache_dir.glob("exports/*/")}
        own = sorted({*self.own_names(), *with_results, *exported} - set(catalog.CATALOG))
        if name not in own:
            raise DataError(f"{name!r} is not one of your own datasets: {', '.join(own) or 'there are none'}.")
        self._remove(_results_of(name))
        self._remove(
            [f"exports/{name}/{ANY_KEY}", f"exports/{name}/{ANY_KEY}.npz", f"exports/{name}/{ANY_KEY}.*.damaged"]
        )
        with files.explain_write_errors(self.cache_dir):
            self._rows_file(name).unlink(missing_ok=True)
        _load_own.cache_clear()

    def _remove(self, patterns: list[str]) -> None:
        """Remove whatever in the cache matches these glob patterns, and the folders that this leaves empty."""
        self.require_writable("deleting")
        cache = self.cache_dir
        with files.explain_write_errors(cache):
            files.discard_partial(cache / "datasets")  # rows whose saving was cut short
            for path in [path for pattern in patterns for path in cache.glob(pattern)]:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
                with suppress(OSError):  # up to the first folder that holds something else
                    for folder in path.relative_to(cache).parents[:-1]:
                        (cache / folder).rmdir()


@lru_cache(maxsize=2)
def _load_own(path: Path, _modified: int) -> Dataset:
    try:
        meta, arrays = files.read_entry(path)
    except files.DamagedError as error:
        raise DataError(f"The stored rows in {path} are damaged. Add the file again: its results are kept.") from error

    def frame(part: str) -> pd.DataFrame:
        columns: dict[str, np.ndarray | pd.Categorical] = {}
        for position, (name, categories) in enumerate(meta[part]):
            values = arrays[f"{part}-{position}"]
            columns[name] = values if categories is None else pd.Categorical.from_codes(values, pd.Index(categories))
        return pd.DataFrame(columns)

    info = DatasetInfo.from_dict(meta["sheet"])
    return Dataset(
        info.about,
        frame("features"),
        arrays["labels"],
        frame("sensitive"),
        info.kind,
        arrays.get("held_out"),
        origin=Origin.from_dict(meta["origin"]) if "origin" in meta else UNKNOWN,
        ungrouped=frame("ungrouped") if "ungrouped" in meta else None,
        labels_of_codes=meta.get("codes", {}),
        target=meta.get("target", Dataset.target),
        incumbent=arrays.get("incumbent"),
        people=People(arrays["people"]) if "people" in arrays else None,
    )


def _results_of(name: str | None) -> list[str]:
    """Return the glob patterns of one dataset's local results, or of all."""
    results, budgets = f"results/{name or '*'}/{ANY_FINGERPRINT}", f"budgets/{ANY_KEY}.*"
    patterns = [results, f"damaged/{results}", f"staging/*/{results}", f"staging/*/damaged/{results}"]
    patterns += [f"staging/{name or '*'}{preset}/{budgets}" for preset in ("", "+*")]
    if name is None:
        patterns += [budgets, f"damaged/{budgets}"]
    return patterns
