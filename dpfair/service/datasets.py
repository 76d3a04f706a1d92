"""Listing, loading, adding and deleting datasets."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dpfair.data import catalog
from dpfair.data.catalog import Download
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import DataError, DpfairError
from dpfair.jobs.slot import JobSlot
from dpfair.settings.setting import IMPROVED, PRESETS
from dpfair.settings.view import NAMING_OPTIONS
from dpfair.store import datasets, exports, removal
from dpfair.store.workspace import Workspace

DEFAULT_DATASET = catalog.DEFAULT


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


def list_datasets(workspace: Workspace) -> dict[str, ListedDataset]:
    """Return every dataset by name, the built-in ones first."""
    listed = {
        name: ListedDataset(name, entry.about.title, True, datasets.is_available(workspace, name), entry.download)
        for name, entry in catalog.CATALOG.items()
    }
    for name in datasets.own_names(workspace):
        try:
            title = dataset_versions(workspace, name)[0].about.title
        except DpfairError:  # damaged or newer: it must still be listed, and must not hide the others
            title = name
        if any(other.title == title for other in listed.values()):
            title = f"{title} ({name[-8:]})"
        listed[name] = ListedDataset(name, title, is_built_in=False, is_available=True)
    return listed


def own_names(workspace: Workspace) -> list[str]:
    """Return the names of the user's own datasets, without opening any."""
    return datasets.own_names(workspace)


def is_dataset_name(workspace: Workspace, name: str) -> bool:
    return name in catalog.CATALOG or name in datasets.own_names(workspace)


def is_file_path(workspace: Workspace, text: str) -> bool:
    """Say whether a user means a file by this text. Where it could be either, it is the dataset's name."""
    return not is_dataset_name(workspace, text) and Path(text).exists()


def is_available(workspace: Workspace, name: str) -> bool:
    """Say whether a dataset's rows are on this computer."""
    return datasets.is_available(workspace, name)


def has_these_rows(workspace: Workspace, info: DatasetInfo) -> bool:
    """Say whether this very version of a dataset is on this computer."""
    name = info.about.name
    return is_available(workspace, name) and load_dataset(workspace, name).info.fingerprint == info.fingerprint


def load_dataset(workspace: Workspace, name: str) -> Dataset:
    """Return a dataset's rows, or raise ``DataError`` if they are not on this computer. It never downloads."""
    return datasets.load(workspace, name)


def dataset_versions(workspace: Workspace, name: str) -> list[DatasetInfo]:
    """Return every version of a dataset that can be shown, the shipped one first. There is at least one.

    A built-in dataset has two when a download gives other rows than the shipped results came from.
    """
    versions = workspace.store.infos(name)
    with_damaged_info = workspace.store.fingerprints(name) - {info.fingerprint for info in versions}
    if not versions:
        return [load_dataset(workspace, name).info]
    if with_damaged_info and is_available(workspace, name):
        here = load_dataset(workspace, name).info
        if here.fingerprint in with_damaged_info:
            versions.append(here)
    return versions


def stored_version(workspace: Workspace, name: str) -> DatasetInfo | None:
    """Return a version that has results, a local one before a shipped one, without reading any rows."""
    versions = workspace.store.infos(name)
    return versions[-1] if versions else None


def version_to_show(workspace: Workspace, name: str) -> DatasetInfo:
    """Return the version that the dashboard opens with: one with a study, local before shipped, or else the first."""
    versions = dataset_versions(workspace, name)
    studied = [info for info in versions if any(workspace.store.study(info, preset) for preset in PRESETS)]
    return studied[-1] if studied else versions[0]


def version_to_train_on(workspace: Workspace, name: str) -> DatasetInfo:
    """Return the version on this computer or, for a dataset that is not downloaded, the one its results came from."""
    is_absent = name in catalog.CATALOG and not is_available(workspace, name)
    if is_absent and (stored := stored_version(workspace, name)):
        return stored
    return load_dataset(workspace, name).info


def is_downloaded(workspace: Workspace, download: Download) -> bool:
    """Say whether a download is in the data folder. An ACS dataset is also available without it, from an extract."""
    return (workspace.data_dir / download.path).is_file()


def add_dataset(workspace: Workspace, dataset: Dataset) -> Dataset:
    """Keep an imported table's rows in the cache, where jobs and the dashboard find them. Return it as it is kept."""
    dataset = datasets.with_distinct_name(workspace, dataset)
    earlier = stored_version(workspace, dataset.about.name)
    kept: dict[str, Any] = {"preset": earlier.about.preset if earlier else IMPROVED}
    if earlier and not dataset.about.favourable:
        kept |= {name: getattr(earlier.about, name) for name in NAMING_OPTIONS}
    dataset = replace(dataset, about=replace(dataset.about, **kept))
    datasets.save(workspace, dataset)
    return dataset


def earlier_copy(workspace: Workspace, dataset: Dataset, under_any_name: bool = False) -> Dataset | None:
    """Return the dataset that adding this one would replace or, failing that, perhaps another with the same rows."""
    own, fingerprint = datasets.with_distinct_name(workspace, dataset).about.name, dataset.info.fingerprint
    others = [name for name in own_names(workspace) if under_any_name and name.endswith(fingerprint[:8])]
    for name in (own, *others):
        with suppress(DpfairError):  # absent, or damaged, which adding it again mends
            return load_dataset(workspace, name)
    return None


def would_change_incumbent(workspace: Workspace, dataset: Dataset) -> bool:
    """Say whether the same rows are kept with scores of a current model that adding these would replace or remove."""
    name = dataset.about.name
    earlier = stored_version(workspace, name)
    if not (earlier and earlier.about.incumbent and is_available(workspace, name)):
        return False
    return not np.array_equal(np.asarray(load_dataset(workspace, name).incumbent), np.asarray(dataset.incumbent))


def has_results(workspace: Workspace, info: DatasetInfo) -> bool:
    """Say whether anything has been trained on a dataset or exported from it."""
    return bool(workspace.store.run_files(info) or exports.in_cache(workspace, info.about.name))


def change_dataset(workspace: Workspace, old: Dataset, new: Dataset) -> Dataset:
    """Keep a user's dataset under a new title, with new labels or with new groups, and return it as it is kept.

    With new groups it is another dataset, and the old one stays beside it if it has any results.
    """
    with JobSlot(workspace.cache_dir).claimed():  # a running job would write the old description back
        if new.info.fingerprint == old.info.fingerprint:
            datasets.save(workspace, new)
            return new
        stem = old.about.name.removesuffix(f"-{old.info.fingerprint[:8]}")
        new = datasets.with_unique_name(replace(new, about=replace(new.about, name=stem)))
        if existing := list_datasets(workspace).get(new.about.name):
            raise DataError(f'"{existing.title}" already has these rows in these groups. Choose it in the sidebar.')
        datasets.save(workspace, new)
        if not has_results(workspace, old.info):
            removal.delete_dataset(workspace, old.about.name)
        return new


def delete_dataset(workspace: Workspace, name: str) -> None:
    """Remove a user's dataset with all its results and exports, unless a job is running."""
    with JobSlot(workspace.cache_dir).claimed():
        removal.delete_dataset(workspace, name)
