"""Datasets by name: the built-in ones, and users' own, which are kept in the cache for its owner alone."""

from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpfair import paths
from dpfair.data import catalog
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import DataError, DpfairError
from dpfair.hosting import refuse_if_read_only
from dpfair.store import files
from dpfair.store.results import Store


def _file(name: str) -> Path:
    return paths.cache_dir() / "datasets" / f"{name}.npz"


def own_names() -> list[str]:
    return sorted(path.stem for path in (paths.cache_dir() / "datasets").glob("*.npz"))


def titles(store: Store) -> dict[str, str]:
    """Every dataset's name and title, the built-in ones first. No two titles are the same."""
    found = {name: entry.about.title for name, entry in catalog.CATALOG.items()}
    for name in own_names():
        try:
            title = infos(store, name)[0].about.title
        except DpfairError:  # damaged or newer: it must still be listed, and must not hide the others
            title = name
        found[name] = f"{title} ({name[-8:]})" if title in found.values() else title
    return found


def is_available(name: str) -> bool:
    """Whether the rows are here. Results can be looked at without them."""
    return catalog.is_available(name) if name in catalog.CATALOG else name in own_names()


def named(dataset: Dataset) -> Dataset:
    """A user's dataset under a name that no other rows, and no built-in dataset, can have."""
    name = f"{dataset.about.name}-{dataset.info.fingerprint[:8]}"
    return replace(dataset, about=replace(dataset.about, name=name))


def save(dataset: Dataset) -> None:
    refuse_if_read_only("adding a dataset")
    arrays = {"labels": dataset.labels}
    columns: dict[str, list] = {}
    for part, frame in (("features", dataset.features), ("sensitive", dataset.sensitive)):
        columns[part] = []
        for position, (name, column) in enumerate(frame.items()):
            categorical = isinstance(column.dtype, pd.CategoricalDtype)
            arrays[f"{part}-{position}"] = (column.cat.codes if categorical else column).to_numpy()
            columns[part].append((name, list(column.cat.categories) if categorical else None))
    files.write_entry(_file(dataset.about.name), {"sheet": asdict(dataset.info), **columns}, arrays)
    Store.default().save_info(dataset.info)


def load(name: str) -> Dataset:
    if name in catalog.CATALOG:
        return catalog.load(name)
    if name not in own_names():
        known = ", ".join([*catalog.CATALOG, *own_names()])
        raise DataError(f"There is no dataset or file {name!r}. Give a file's path, or one of: {known}.")
    return _load_own(_file(name), _file(name).stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _load_own(path: Path, _modified: int) -> Dataset:
    try:
        meta, arrays = files.read_entry(path)
    except files.DamagedError as error:
        raise DataError(f"The stored rows in {path} are damaged. Add the file again: its results are kept.") from error

    def column(values: np.ndarray, categories: list[str] | None) -> Any:
        return values if categories is None else pd.Categorical.from_codes(values, pd.Index(categories))

    features, sensitive = (
        pd.DataFrame({name: column(arrays[f"{part}-{i}"], kinds) for i, (name, kinds) in enumerate(meta[part])})
        for part in ("features", "sensitive")
    )
    info = DatasetInfo.from_dict(meta["sheet"])
    return Dataset(info.about, features, arrays["labels"], sensitive, info.kind)


def infos(store: Store, name: str) -> list[DatasetInfo]:
    """The sets of rows that can be shown under this name, the reference's first."""
    stored = store.infos(name)
    undescribed = store.fingerprints(name) - {info.fingerprint for info in stored}  # their datasheet was damaged
    if (undescribed or not stored) and is_available(name):
        info = load(name).info
        if not stored or info.fingerprint in undescribed:
            stored.append(info)
    return stored


def current_info(store: Store, name: str) -> DatasetInfo:
    """The rows on this computer or, failing that, the ones that stored results came from."""
    stored = store.infos(name) if name in catalog.CATALOG and not is_available(name) else []
    return stored[-1] if stored else load(name).info


def remove_rows(name: str) -> None:
    _file(name).unlink(missing_ok=True)
    _load_own.cache_clear()
