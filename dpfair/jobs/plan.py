"""What a request will train and how long that will take, found by walking through it without training."""

from collections.abc import Sequence
from dataclasses import dataclass

from dpfair import paths
from dpfair.data import catalog
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs import pieces
from dpfair.jobs.request import Request
from dpfair.specs import RunSpec
from dpfair.store import datasets
from dpfair.store.results import Store
from dpfair.study import protocol, remedies

_ACCOUNTING_SECONDS, _FAIRLEARN_SECONDS = 1.0, 6.0


@dataclass(frozen=True)
class Plan:
    cached: int
    remaining: int
    work: float
    workers: int
    overhead: float

    @property
    def seconds(self) -> float:
        return (self.overhead + self.work / self.workers) * pieces.pace()


def store_for(request: Request, name: str) -> Store:
    """Where a request writes, and what it counts as cached.

    A study goes to a staging folder, which no view reads, until it is whole. That folder is also all that a
    forced study reads, which is how it resumes.
    """
    if request.kind != "study":
        return Store.default()
    beneath = (paths.cache_dir(),) if request.full else (paths.cache_dir(), paths.REFERENCE)
    return Store(paths.cache_dir() / "staging" / name, () if request.force else beneath)


def plan(request: Request) -> Plan:
    """Until a search is done its finalists are unknown, so the count can move a little as the job runs."""
    cached = remaining = 0
    work = overhead = 0.0
    for name in request.datasets if request.kind != "fetch" else ():
        info, store = datasets.load(name).info, store_for(request, name)
        stages = _stages(request, store, info)
        ignores_store = request.kind in ("audit", "export") or (request.kind == "train" and request.force)
        missing = [[spec for spec in stage if ignores_store or not store.has(info, spec)] for stage in stages]
        remaining += sum(map(len, missing))
        cached += sum(map(len, stages)) - sum(map(len, missing))
        work += sum(pieces.work(info, piece) for stage in missing for piece in pieces.make_stacks(info, stage))
        budgets = {
            (spec.setting.network.batch_size, spec.fold is None, privacy.target_epsilon, privacy.noise_multiplier)
            for stage in missing
            for spec in stage
            if (privacy := spec.setting.privacy)
        }
        overhead += _ACCOUNTING_SECONDS * len(budgets) + _FAIRLEARN_SECONDS * (request.kind == "study" and any(missing))
    if request.kind == "fetch":
        overhead = sum(download.megabytes for name in request.datasets if (download := catalog.CATALOG[name].download))
    workers = min(pieces.workers_for(work, request.hardware), max(remaining, 1))
    return Plan(cached, remaining, work, workers, overhead + (pieces.STARTUP_SECONDS if remaining else 1))


def _stages(request: Request, store: Store, info: DatasetInfo) -> list[list[RunSpec]]:
    stages: list[list[RunSpec]] = []
    seen: set[RunSpec] = set()

    def take_note(specs: Sequence[RunSpec]) -> None:
        stages.append([spec for spec in dict.fromkeys(specs) if spec not in seen])
        seen.update(specs)

    if request.kind == "study":
        earlier = protocol.stored_winners(Store.default(), info)
        protocol.run_study(store, info, request.depth, request.full, earlier, take_note)
    elif request.kind == "remedies":
        remedies.compare_rules(store, info, request.setting, take_note)
    else:
        take_note(request.specs)
    return stages


def duration(seconds: float) -> str:
    """A rough time in words, no more exact than an estimate deserves."""
    if seconds < 90:
        return f"{max(1, round(seconds)) if seconds < 20 else 5 * round(seconds / 5)} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
