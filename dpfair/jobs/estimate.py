"""A job's estimate: how its runs divide into stacks, how long they take, and whether this computer has room."""

import json
import math
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.jobs.slot import JobSlot
from dpfair.settings.option import HasOptions, option_field
from dpfair.settings.setting import RunSpec
from dpfair.store import files
from dpfair.store.results import Store
from dpfair.training.options import kind_of

_CONTAINER = Path("/sys/fs/cgroup")

_BENCHMARK_FLOPS = 75e9  # what the probe reads on the benchmark computer, whose seconds the models' costs predict
_PACE_FILE = "pace.json"

RunStack = tuple[RunSpec, ...]
"""Runs of one shape on the same rows."""

STARTUP_SECONDS = 4.0
"""About what a fresh process spends loading torch."""
_MOST_WORK = 20.0  # seconds in one stack, so that a cancelled job loses little
_MOST_AWAITED_WORK = 1.5
_MOST_WORK_FOR_THREADS = 6 * STARTUP_SECONDS
_MOST_THREADS = 5
_SHARE_IN_PYTHON = 0.3
PROCESS_BYTES = 550 * 10**6  # Python with torch and Numba loaded
_BYTES_A_CELL = 24  # a table's cell, with its encoded copies
_FILE_BYTES = 4096

ACCOUNTING_SECONDS = 1.5
_LEAST_OVERHEAD = 1.0


@dataclass(frozen=True)
class Hardware(HasOptions):
    """The processes, cluster and device that a job may use."""

    jobs: int | None = option_field(
        None,
        "Processes",
        "How many processes train at once; by default, one for each core.",
        limits=(1, 1024),
        noun="The number of jobs",
    )
    scheduler: str | None = option_field(None, "Scheduler", "The address of a Dask scheduler to train on.")
    device: str = option_field("cpu", "Device", "Where networks train: cpu or cuda.")


def free_memory() -> int:
    """Return the bytes that a job could take: what is free, swap included, within any limit set on this process."""
    limits = [psutil.virtual_memory().available + psutil.swap_memory().free]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(_left_in_container())
    if hasattr(psutil, "RLIMIT_AS"):
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if soft_limit != psutil.RLIM_INFINITY:
            limits.append(soft_limit)
    return int(min(limits))


def _left_in_container() -> int:
    """Cached files count as used, but give way when memory is needed."""
    limit, used = (int((_CONTAINER / name).read_text()) for name in ("memory.max", "memory.current"))
    kinds = dict(line.split() for line in (_CONTAINER / "memory.stat").read_text().splitlines())
    return max(limit - used + sum(int(kinds.get(name, 0)) for name in ("active_file", "inactive_file")), 0)


def free_disk(folder: Path) -> int:
    """Return the free bytes on the disk that holds a folder, or will hold it."""
    return shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def current_pace(cache_dir: Path) -> float:
    """Return the pace that the last job worth timing recorded on this cache, or else that of a short probe."""
    try:
        recorded = float(json.loads(JobSlot(cache_dir).path(_PACE_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        recorded = math.nan
    return recorded if 0.01 < recorded < 100 else _probe()


def record_pace(cache_dir: Path, pace: float) -> None:
    files.write_atomically(JobSlot(cache_dir).path(_PACE_FILE), json.dumps(pace).encode())


@lru_cache
def _probe() -> float:
    """Time matrix products of the size that training uses."""
    left, right, timings = np.ones((8, 512, 64), np.float32), np.ones((8, 64, 64), np.float32), []
    with threadpool_limits(1, user_api="blas"):
        for _ in range(40):
            start = time.perf_counter()
            left @ right
            timings.append(time.perf_counter() - start)
    return float(np.median(timings)) * _BENCHMARK_FLOPS / (2 * left.size * 64)


def stack_seconds(info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
    """Predict a stack's seconds on one core of the benchmark computer."""
    return kind_of(stack[0].setting).cost(info, stack)


def stack_memory(info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
    """Predict the most bytes that a process holds while it trains a stack."""
    rows = _BYTES_A_CELL * info.rows * len(info.columns)
    return PROCESS_BYTES + rows + kind_of(stack[0].setting).memory(info, stack)


def stack_disk(info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
    """Predict the bytes that a stack's results take. Of a search's fit, only a few metrics are kept."""
    setting, is_run = stack[0].setting, stack[0].fold is None
    arrays = 2 * info.test_rows + 4 * kind_of(setting).parameters(info, setting) if is_run else 0
    return len(stack) * (_FILE_BYTES + arrays)


def make_stacks(
    info: DatasetInfo, specs: Iterable[RunSpec], workers: int = 1, is_awaited: bool = False
) -> list[RunStack]:
    """Divide runs into stacks, at least one for each worker where there are runs enough.

    Stacks on the same rows come together, so that the rows are encoded once. Within a shape, runs with the same seed
    come together, so that they share their random draws. An awaited job gets short stacks, whose results come early.
    """
    by_shape, most_work = defaultdict(list), _MOST_AWAITED_WORK if is_awaited else _MOST_WORK
    for spec in sorted(specs, key=lambda spec: (spec.setting.inputs, spec.fold or 0, spec.part, spec.seed)):
        by_shape[spec.fold, spec.part, spec.setting.shape].append(spec)
    stacks = []
    for runs in by_shape.values():
        setting = runs[0].setting
        most_runs = min(kind_of(setting).most_in_a_stack(info, setting), int(most_work / stack_seconds(info, runs[:1])))
        count = max(math.ceil(len(runs) / max(most_runs, 1)), math.ceil(workers / len(by_shape)))
        count = min(count, len(runs))
        stacks += [tuple(runs[i * len(runs) // count : (i + 1) * len(runs) // count]) for i in range(count)]
    return stacks


def workers_and_threads(total_work: float, hardware: Hardware, suits_threads: bool) -> tuple[int, int]:
    """Return the processes to use and, if that is one, its threads.

    Threads start at once, but take turns at running Python. So short jobs get threads, and long ones processes. There
    is one thread more than there are cores, so that no core idles while the last of five runs is trained.
    """
    import joblib  # kept out of the dashboard's start-up

    if hardware.jobs or hardware.device != "cpu":
        return hardware.jobs or 1, 1
    cores = joblib.cpu_count()
    if cores > 1 and suits_threads and not hardware.scheduler and total_work < _MOST_WORK_FOR_THREADS:
        return 1, min(cores + 1, _MOST_THREADS)
    return (cores if total_work > 3 * STARTUP_SECONDS else 1), 1


def speed_up(workers: int, threads: int) -> float:
    """Predict how many times as fast as one thread they train on this computer; for threads, by Amdahl's law."""
    import joblib

    cores: int = joblib.cpu_count()
    return min(workers, cores) / (_SHARE_IN_PYTHON + (1 - _SHARE_IN_PYTHON) / min(threads, cores))


@dataclass(frozen=True)
class Workload:
    """Part of a job. Its times are seconds on the benchmark computer; see ``current_pace``."""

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
class Estimate:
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
    def of(cls, cache_dir: Path, workloads: Iterable[Workload], hardware: Hardware | None = None) -> "Estimate":
        """Add up the workloads, and use no more processes or threads than fit in memory."""
        parts, hardware = list(workloads), hardware or Hardware()
        remaining, work = sum(part.remaining for part in parts), sum(part.work for part in parts)
        memory, disk = max((part.memory for part in parts), default=0), sum(part.disk for part in parts)
        suits_threads = all(part.suits_threads for part in parts if part.work)
        if hardware.scheduler or hardware.device != "cpu":
            memory = 0  # the stacks are not in this computer's memory
        most = max(1, min(remaining, free_memory() // memory if memory else remaining))
        workers, threads = (min(each, most) for each in workers_and_threads(work, hardware, suits_threads))
        return cls(
            cached=sum(part.cached for part in parts),
            remaining=remaining,
            work=work,
            serial=sum(part.serial for part in parts),
            overhead=sum(part.overhead for part in parts) + (STARTUP_SECONDS if remaining else _LEAST_OVERHEAD),
            workers=workers,
            threads=threads,
            speed_up=workers if hardware.scheduler else speed_up(workers, threads),
            pace=current_pace(cache_dir),
            memory=memory,
            disk=disk,
            lack_of_disk=_lack_of_disk(disk, cache_dir),
        )

    def in_warm_worker(self) -> "Estimate":
        """Return the estimate for a worker that has loaded torch already. Any further processes have yet to."""
        if not self.remaining or self.workers > 1:
            return self
        overhead = self.overhead - STARTUP_SECONDS + _LEAST_OVERHEAD
        return replace(self, overhead=overhead, memory=max(self.memory - PROCESS_BYTES, 0))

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
    if needed <= (free := free_memory()):
        return ""
    return (
        f"This needs about {format_bytes(needed)} of memory, and {format_bytes(free)} is free. Lower the "
        "batch size, the width or the number of hidden blocks, use fewer rows, or close other programs."
    )


def _lack_of_disk(needed: int, cache_dir: Path) -> str:
    if needed <= (free := free_disk(cache_dir)):
        return ""
    return (
        f"This needs about {format_bytes(needed)} of disk in {cache_dir}, and {format_bytes(free)} is free. "
        "Free some disk space, or train fewer runs or a narrower network."
    )


@dataclass
class DryRun:
    """Stands in for training, and only lists what it is asked for.

    An estimate thus comes from the same code that does the work. A search's finalists are unknown until its first stage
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
        for stack in make_stacks(info, missing):
            work += stack_seconds(info, stack)
            memory = max(memory, stack_memory(info, stack))
            disk += stack_disk(info, stack)
            suits_threads &= kind_of(stack[0].setting).can_share_a_process(stack[0].setting)
        budgets |= {
            kind_of(spec.setting).budget_query(spec.setting, info.population(fold=spec.fold))
            for spec in missing
            if spec.setting.privacy
        }
    to_account = [query for query in budgets if not (store and store.budget(query))]
    serial = ACCOUNTING_SECONDS * len(to_account)
    return Workload(cached, remaining, work, memory=memory, disk=disk, suits_threads=suits_threads, serial=serial)
