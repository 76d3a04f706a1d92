"""A job's plan: how many fits it has to train, how long that will take, and whether this computer has room."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.jobs import room, stacks
from dpfair.jobs.pace import current_pace
from dpfair.models.registry import kind_of
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec
from dpfair.store.results import Store
from dpfair.store.workspace import Workspace

ACCOUNTING_SECONDS = 1.5
_LEAST_OVERHEAD = 1.0


@dataclass(frozen=True)
class Workload:
    """Part of a job. Its times are seconds on the benchmark computer; see ``pace``."""

    cached: int = 0
    """Fits that are stored already."""
    remaining: int = 0
    work: float = 0.0
    """The time for training on one core, which several processes can share."""
    overhead: float = 0.0
    """The time for getting ready, before there is any progress to report."""
    memory: int = 0
    """The bytes that one process needs for the largest stack."""
    disk: int = 0
    """The bytes of all that will be stored."""
    suits_threads: bool = False
    """Several of its stacks can be trained at once in one process."""
    serial: float = 0.0
    """The time for the steps between and after the fits, which one process takes alone."""


@dataclass(frozen=True)
class Plan:
    """A whole job's workload, with the processes or threads that will share it and this computer's pace."""

    cached: int
    remaining: int
    work: float
    serial: float
    overhead: float
    workers: int
    threads: int
    speed_up: float
    """How many times as fast as on one core they do the work."""
    pace: float
    memory: int
    disk: int
    lack_of_disk: str

    @classmethod
    def of(cls, workspace: Workspace, workloads: Iterable[Workload], hardware: Hardware | None = None) -> "Plan":
        return cls.in_folder(workspace.cache_dir, workloads, hardware or Hardware())

    @classmethod
    def in_folder(cls, cache_dir: Path, workloads: Iterable[Workload], hardware: Hardware) -> "Plan":
        """Add up the workloads, and use no more processes or threads than fit in memory."""
        parts = list(workloads)
        remaining, work = sum(part.remaining for part in parts), sum(part.work for part in parts)
        memory, disk = max((part.memory for part in parts), default=0), sum(part.disk for part in parts)
        suits_threads = all(part.suits_threads for part in parts if part.work)
        if hardware.scheduler or hardware.device != "cpu":
            memory = 0  # the stacks are not in this computer's memory
        most = max(1, min(remaining, room.free_memory() // memory if memory else remaining))
        workers, threads = (min(each, most) for each in stacks.workers_and_threads(work, hardware, suits_threads))
        return cls(
            cached=sum(part.cached for part in parts),
            remaining=remaining,
            work=work,
            serial=sum(part.serial for part in parts),
            overhead=sum(part.overhead for part in parts) + (stacks.STARTUP_SECONDS if remaining else _LEAST_OVERHEAD),
            workers=workers,
            threads=threads,
            speed_up=workers if hardware.scheduler else stacks.speed_up(workers, threads),
            pace=current_pace(cache_dir),
            memory=memory,
            disk=disk,
            lack_of_disk=_lack_of_disk(disk, cache_dir),
        )

    def in_warm_worker(self) -> "Plan":
        """Return the plan for a worker that has loaded torch already. Any further processes have yet to."""
        if not self.remaining or self.workers > 1:
            return self
        overhead = self.overhead - stacks.STARTUP_SECONDS + _LEAST_OVERHEAD
        return replace(self, overhead=overhead, memory=max(self.memory - stacks.PROCESS_BYTES, 0))

    @property
    def obstacle(self) -> str:
        """Why this computer has no room for the job; empty if it has."""
        return _lack_of_memory(self.memory) or self.lack_of_disk

    def check(self) -> None:
        """Raise ``SettingError`` if the job would not fit."""
        if self.obstacle:
            raise SettingError(self.obstacle)

    @property
    def benchmark_seconds(self) -> float:
        return self.overhead + self.serial + self.work / self.speed_up

    @property
    def seconds(self) -> float:
        """The predicted time on this computer."""
        return self.benchmark_seconds * self.pace


def _lack_of_memory(needed: int) -> str:
    if needed <= (free := room.free_memory()):
        return ""
    return (
        f"This needs about {room.format_bytes(needed)} of memory, and {room.format_bytes(free)} is free. Lower the "
        "batch size, the width or the number of hidden blocks, use fewer rows, or close other programs."
    )


def _lack_of_disk(needed: int, cache_dir: Path) -> str:
    if needed <= (free := room.free_disk(cache_dir)):
        return ""
    return (
        f"This needs about {room.format_bytes(needed)} of disk in {cache_dir}, and {room.format_bytes(free)} is free. "
        "Free some disk space, or train fewer runs or a narrower network."
    )


@dataclass
class DryRun:
    """Stands in for training, and only lists what it is asked for.

    A plan thus comes from the same code that does the work. A search's finalists are unknown until its first stage
    is trained, so the count can move a little as the job runs.
    """

    stages: list[list[RunSpec]] = field(default_factory=list)
    _seen: set[RunSpec] = field(default_factory=set)

    def ensure_trained(self, specs: Sequence[RunSpec]) -> None:
        self.stages.append([spec for spec in dict.fromkeys(specs) if spec not in self._seen])
        self._seen.update(specs)


def training_workload(info: DatasetInfo, stages: Iterable[Sequence[RunSpec]], store: Store | None) -> Workload:
    """Return the workload of training, stage by stage, whatever the store lacks; with no store, everything."""
    cached, remaining, work, memory, disk, budgets = 0, 0, 0.0, 0, 0, set()
    suits_threads = True
    for stage in stages:
        wanted = list(dict.fromkeys(stage))
        missing = [spec for spec in wanted if not (store and store.has(info, spec))]
        cached += len(wanted) - len(missing)
        remaining += len(missing)
        for stack in stacks.make_stacks(info, missing):
            work += stacks.work(info, stack)
            memory = max(memory, stacks.memory(info, stack))
            disk += stacks.disk(info, stack)
            suits_threads &= kind_of(stack[0].setting).can_share_a_process(stack[0].setting)
        budgets |= {
            kind_of(spec.setting).budget_query(spec.setting, info.rows_trained_on(spec.fold))
            for spec in missing
            if spec.setting.privacy
        }
    to_account = [query for query in budgets if not (store and store.budget(query))]
    serial = ACCOUNTING_SECONDS * len(to_account)
    return Workload(cached, remaining, work, memory=memory, disk=disk, suits_threads=suits_threads, serial=serial)
