"""Looking after the cache as a whole: listing it, clearing it, and hearing of damage."""

from dataclasses import dataclass
from typing import Literal

from dpfair import paths
from dpfair.data import catalog
from dpfair.jobs.slot import JobSlot
from dpfair.settings.option import check_choice
from dpfair.store import removal
from dpfair.store.results import Damage, Store
from dpfair.store.workspace import Workspace


@dataclass(frozen=True)
class StoredResults:
    """What one place holds for one set of rows. The fields are the keys of ``dpfair cache list --json``."""

    dataset: str
    where: Literal["reference", "local"]
    runs: int
    search: str
    """The depth of its study's search, or "none"."""
    source: str


def list_results(workspace: Workspace) -> list[StoredResults]:
    places: dict[Literal["reference", "local"], Store] = {
        "reference": Store(paths.REFERENCE),
        "local": workspace.local_store,
    }
    listed = []
    for place, store in places.items():
        for info in store.infos():
            study = store.study(info)
            depth = study.depth if study else "none"
            listed.append(StoredResults(info.about.name, place, len(store.specs(info)), depth, info.about.source))
    return listed


def clear_results(workspace: Workspace, name: str | None = None) -> None:
    """Remove one dataset's local results, or all, unless a job is running. Rows and exported models stay."""
    if name is not None:
        with_results = [info.about.name for info in workspace.store.infos()]
        check_choice("The dataset", name, dict.fromkeys([*catalog.CATALOG, *with_results]))
    with JobSlot(workspace.cache_dir).claimed():
        removal.clear_results(workspace, name)


def recent_damage(workspace: Workspace) -> Damage:
    """Return what was found damaged, and set aside, in the last minute."""
    return workspace.store.recent_damage()
