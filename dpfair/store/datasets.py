"""Datasets by name: the built-in ones, and users' own, whose rows are kept in the cache for its owner alone."""

import hashlib
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dpfair.data import catalog
from dpfair.data.dataset import UNKNOWN, Dataset, DatasetInfo, Origin, slug
from dpfair.errors import DataError
from dpfair.store import files
from dpfair.store.workspace import Workspace


def own_names(workspace: Workspace) -> list[str]:
    """Return the names of the datasets that the user has added."""
    return sorted(path.stem for path in (workspace.cache_dir / "datasets").glob("*.npz"))


def is_available(workspace: Workspace, name: str) -> bool:
    """Say whether a dataset's rows are on this computer. Its results can be looked at without them."""
    if name in catalog.CATALOG:
        return catalog.is_available(name, workspace.data_dir)
    return name in own_names(workspace)


def with_unique_name(dataset: Dataset) -> Dataset:
    """Return a user's dataset under a name that no other rows, and no built-in dataset, can have."""
    name = f"{dataset.about.name}-{dataset.info.fingerprint[:8]}"
    return replace(dataset, about=replace(dataset.about, name=name))


def with_distinct_name(workspace: Workspace, dataset: Dataset) -> Dataset:
    """Return a dataset under a name of its own, if the same rows are kept under another title with the same name.

    A name keeps only a title's Latin letters, so all titles in Cyrillic or Chinese would share one.
    """
    about = dataset.about
    stem, _, fingerprint = about.name.rpartition("-")
    others = {info.about.title for info in workspace.store.infos(about.name)} - {about.title}
    if not any(slug(title) == stem and not (title + about.title).isascii() for title in others):
        return dataset
    name = f"{stem}-{hashlib.sha256(about.title.encode()).hexdigest()[:6]}-{fingerprint}"
    return replace(dataset, about=replace(about, name=name))


def save(workspace: Workspace, dataset: Dataset) -> None:
    """Keep a user's rows in the cache, where jobs and the dashboard find them by name."""
    workspace.require_writable("adding a dataset")
    arrays = {"labels": dataset.labels}
    if dataset.incumbent is not None:
        arrays["incumbent"] = dataset.incumbent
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
    files.write_entry(_file(workspace, dataset.about.name), {**meta, **columns}, arrays)
    workspace.store.save_info(dataset.info)


def load(workspace: Workspace, name: str) -> Dataset:
    """Return a dataset's rows, or raise ``DataError`` if they are not on this computer."""
    if name in catalog.CATALOG:
        return catalog.load(name, workspace.data_dir)
    if name not in own_names(workspace):
        known = ", ".join([*catalog.CATALOG, *own_names(workspace)])
        raise DataError(
            f"There is no dataset or file {name!r}.",
            remedy=f"Give a file's path, or one of: {known}.",
            remedy_on_page="It may have been deleted: add its file on the Data page.",
        )
    file = _file(workspace, name)
    return _load_own(file, file.stat().st_mtime_ns)


def remove_rows(workspace: Workspace, name: str) -> None:
    _file(workspace, name).unlink(missing_ok=True)
    _load_own.cache_clear()


def _file(workspace: Workspace, name: str) -> Path:
    return workspace.cache_dir / "datasets" / f"{name}.npz"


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
        origin=Origin.from_dict(meta["origin"]) if "origin" in meta else UNKNOWN,
        ungrouped=frame("ungrouped") if "ungrouped" in meta else None,
        labels_of_codes=meta.get("codes", {}),
        target=meta.get("target", Dataset.target),
        incumbent=arrays.get("incumbent"),
    )
