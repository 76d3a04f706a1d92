"""Dividing runs into stacks, each of which one process trains in one go, and predicting what a stack takes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dpfair.data.dataset import DatasetInfo
from dpfair.models.registry import kind_of
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec

RunStack = tuple[RunSpec, ...]
"""Runs of one shape on the same rows."""

STARTUP_SECONDS = 4.0
"""About what a fresh process spends loading torch."""
_MOST_WORK = 20.0  # seconds in one stack, so that a cancelled job loses little
_MOST_WORK_FOR_THREADS = 6 * STARTUP_SECONDS
_MOST_THREADS = 5
_SHARE_IN_PYTHON = 0.3
PROCESS_BYTES = 550 * 10**6  # Python with torch and Numba loaded
_BYTES_A_CELL = 24  # a table's cell, with its encoded copies
_FILE_BYTES = 4096


def work(info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
    """Predict a stack's seconds on one core of the benchmark computer."""
    return kind_of(stack[0].setting).cost(info, stack)


def memory(info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
    """Predict the most bytes that a process holds while it trains a stack."""
    rows = _BYTES_A_CELL * info.rows * len(info.columns)
    return PROCESS_BYTES + rows + kind_of(stack[0].setting).memory(info, stack)


def disk(info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
    """Predict the bytes that a stack's results take. Of a search's fit, only a few metrics are kept."""
    setting, is_run = stack[0].setting, stack[0].fold is None
    arrays = 2 * info.test_rows + 4 * kind_of(setting).parameters(info, setting) if is_run else 0
    return len(stack) * (_FILE_BYTES + arrays)


def make_stacks(info: DatasetInfo, specs: Iterable[RunSpec], workers: int = 1) -> list[RunStack]:
    """Divide runs into stacks, at least one for each worker where there are runs enough.

    Stacks on the same rows come together, so that the rows are encoded once. Within a shape, runs with the same seed
    come together, so that they share their random draws.
    """
    by_shape = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: (spec.setting.with_sensitive, spec.fold or 0, spec.part, spec.seed)):
        by_shape[spec.fold, spec.part, spec.setting.shape].append(spec)
    stacks = []
    for runs in by_shape.values():
        setting = runs[0].setting
        most_runs = min(kind_of(setting).most_in_a_stack(info, setting), int(_MOST_WORK / work(info, runs[:1])))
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
