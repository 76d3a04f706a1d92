"""Scaling jobs' time estimates by this computer's pace: its seconds for one second of predicted work."""

import json
import math
import time
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from dpfair.jobs.slot import JobSlot
from dpfair.store import files

_BENCHMARK_FLOPS = 75e9  # what the probe reads on the benchmark computer, whose seconds the models' costs predict
_FILE = "pace.json"


def current_pace(cache_dir: Path) -> float:
    """Return the pace that the last job worth timing recorded on this cache, or else that of a short probe."""
    try:
        recorded = float(json.loads(JobSlot(cache_dir).path(_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        recorded = math.nan
    return recorded if 0.01 < recorded < 100 else _probe()


def record_pace(cache_dir: Path, pace: float) -> None:
    files.write_atomically(JobSlot(cache_dir).path(_FILE), json.dumps(pace).encode())


@cache
def _probe() -> float:
    """Time matrix products of the size that training uses."""
    left, right, timings = np.ones((8, 512, 64), np.float32), np.ones((8, 64, 64), np.float32), []
    with threadpool_limits(1, user_api="blas"):
        for _ in range(40):
            start = time.perf_counter()
            left @ right
            timings.append(time.perf_counter() - start)
    return float(np.median(timings)) * _BENCHMARK_FLOPS / (2 * left.size * 64)
