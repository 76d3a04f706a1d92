"""The workspace, where the dashboard, the command line and the API all start.

It opens an experiment, owns the worker, and looks after the datasets.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dpfair import paths
from dpfair.analysis.saved_request import SOURCE, Keywords
from dpfair.data import catalog
from dpfair.data.catalog import CATALOG, Download
from dpfair.data.dataset import Dataset, DatasetInfo, with_unique_name
from dpfair.errors import DataError, DpfairError
from dpfair.experiment import Experiment
from dpfair.jobs.worker import Worker
from dpfair.settings.option import check_choice
from dpfair.settings.view import NAMING_OPTIONS
from dpfair.store import ledger
from dpfair.store.cache import Cache
from dpfair.store.ledger import ExportRecord
from dpfair.store.results import Store
from dpfair.store.stored_form import Study
from dpfair.training.improved_preset import IMPROVED


@dataclass(frozen=True)
class StoredResults:
    """What one place holds for one set of rows. The fields are the keys of ``dpfair cache list --json``."""

    dataset: str
    where: Literal["reference", "local"]
    runs: int
    search: str
    """The depth of its study's search, or "none"."""
    source: str


@dataclass(frozen=True)
class Workspace(Cache):
    """A cache with a worker. It changes or removes nothing that a running job could be using."""

    @cached_property
    def worker(self) -> Worker:
        return Worker(self)

    def open(self, name: str, version: str | None = None) -> Experiment:
        """Return the experiment on the version of a dataset that has this fingerprint.

        By default that is the one on this computer or, if none is downloaded, the one that its results came from.
        """
        versions = [info for info in self.dataset_versions(name) if info.fingerprint == version] if version else []
        if name in catalog.CATALOG and not versions and not self.is_available(name):
            versions = self.store.infos(name)
        return Experiment(self, self.worker, versions[-1] if versions else self.load(name).info)

    def open_rows(self, dataset: Dataset) -> Experiment:
        """Return the experiment on rows that need not be in the cache."""
        return Experiment(self, self.worker, dataset.info, dataset)

    def add_dataset(self, dataset: Dataset) -> Dataset:
        """Keep an imported table's rows in the cache, where jobs and the dashboard find them. Return it as kept."""
        dataset = self.with_distinct_name(dataset)
        earlier = self.stored_version(dataset.about.name)
        kept: dict[str, Any] = {"preset": earlier.about.preset if earlier else IMPROVED.name}
        if earlier and not dataset.about.favourable:
            kept |= {name: getattr(earlier.about, name) for name in NAMING_OPTIONS}
        dataset = replace(dataset, about=replace(dataset.about, **kept))
        self.save(dataset)
        return dataset

    def earlier_copy(self, dataset: Dataset, under_any_name: bool = False) -> Dataset | None:
        """Return the dataset that adding this one would replace or, failing that, maybe another with the same rows."""
        own, fingerprint = self.with_distinct_name(dataset).about.name, dataset.info.fingerprint
        others = [name for name in self.own_names() if under_any_name and name.endswith(fingerprint[:8])]
        for name in (own, *others):
            with suppress(DpfairError):  # absent, or damaged, which adding it again mends
                return self.load(name)
        return None

    def copy_of_absent_file(self, keywords: Keywords) -> str | None:
        """Return the stored dataset that a saved request was made on, if its file is absent and is to be read alike."""
        name = keywords.get("stored_as")
        if name not in self.own_names() or Path(keywords["data"]).exists():
            return None
        recipe = self.load(name).origin.recipe
        return (
            name if all(keywords.get(key) == recipe.get(key) for key in SOURCE if key not in ("data", "test")) else None
        )

    def would_change_incumbent(self, dataset: Dataset) -> bool:
        """Say whether the same rows are kept with a current model's scores that adding these would change."""
        name = dataset.about.name
        earlier = self.stored_version(name)
        if not (earlier and earlier.about.incumbent and self.is_available(name)):
            return False
        return not np.array_equal(np.asarray(self.load(name).incumbent), np.asarray(dataset.incumbent))

    def has_results(self, info: DatasetInfo) -> bool:
        """Say whether anything has been trained on a dataset or exported from it."""
        return bool(self.store.run_files(info) or any(ledger.under_name(self, info.about.name)))

    def exports_under(self, name: str) -> list[ExportRecord]:
        """Return the exports that the ledger forgets when this dataset is deleted."""
        return ledger.under_name(self, name)[0]

    def change_dataset(self, old: Dataset, new: Dataset) -> Dataset:
        """Keep a user's dataset under a new title, with new labels or with new groups, and return it as it is kept.

        With new groups it is another dataset, and the old one stays beside it if it has any results.
        """
        with self.worker.slot.claimed():  # a running job would write the old description back
            if new.info.fingerprint == old.info.fingerprint:
                self.save(new)
                return new
            stem = old.about.name.removesuffix(f"-{old.info.fingerprint[:8]}")
            new = with_unique_name(replace(new, about=replace(new.about, name=stem)))
            if existing := self.list_datasets().get(new.about.name):
                raise DataError(f'"{existing.title}" already has these rows in these groups. Choose it in the sidebar.')
            self.save(new)
            if not self.has_results(old.info):
                super().delete_dataset(old.about.name)
            return new

    def is_downloaded(self, download: Download) -> bool:
        """Say whether a download is in the data folder. Without it, an ACS dataset may still come from an extract."""
        return (self.data_dir / download.path).is_file()

    def list_results(self) -> list[StoredResults]:
        places: dict[Literal["reference", "local"], Store] = {
            "reference": Store(paths.REFERENCE),
            "local": self.local_store,
        }
        listed = []
        for place, store in places.items():
            for info in store.infos():
                study = store.study(info)
                depth = study.depth if study else "none"
                listed.append(StoredResults(info.about.name, place, len(store.specs(info)), depth, info.about.source))
        return listed

    def load_public_studies(self, preferred: DatasetInfo) -> dict[DatasetInfo, Study]:
        """Return each built-in dataset's study: of the ``preferred`` version, or else a local or a shipped one."""
        studies = {}
        for name in CATALOG:
            versions = self.store.infos(name)
            if preferred.about.name == name:
                versions.append(preferred)
            for info in reversed(versions):
                if study := self.store.study(info):
                    studies[info] = study
                    break
        return studies

    def delete_dataset(self, name: str) -> None:
        with self.worker.slot.claimed():
            super().delete_dataset(name)

    def clear_results(self, name: str | None = None) -> None:
        if name is not None:
            with_results = [info.about.name for info in self.store.infos()]
            check_choice("The dataset", name, dict.fromkeys([*catalog.CATALOG, *with_results]))
        with self.worker.slot.claimed():
            super().clear_results(name)
