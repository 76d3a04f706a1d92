"""Cut runs into pieces, each one stack, and predict how long they take."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from dpfair.data.dataset import DatasetInfo
from dpfair.data.splits import FOLDS
from dpfair.jobs import state
from dpfair.jobs.request import Hardware
from dpfair.specs import RunSpec
from dpfair.store import files

Piece = tuple[RunSpec, ...]

STARTUP_SECONDS = 4.0
"""About what a fresh process spends loading torch."""

_MOST_MEMBERS = 12  # beyond this a stack outgrows the processor's cache and gains nothing
_MOST_ACTIVATIONS = 12 * 512 * 64 * 4
_MOST_WORK = 20.0  # so that a cancelled job loses little
_MODEL_FLOPS = 75e9  # what the probe reads on the computer that the constants in work() describe


def work(info: DatasetInfo, piece: Sequence[RunSpec]) -> float:
    """Predicted seconds on one core of the model computer; ``pace`` turns them into this computer's."""
    setting = piece[0].setting
    network, rows = setting.network, info.train_rows
    if piece[0].fold is not None:
        rows = rows * (FOLDS - 1) // FOLDS
    sample_rate, steps = network.sampling(rows)
    wide, blocks = network.width / 64, network.hidden_blocks
    parameters = (info.inputs + blocks * network.width) * network.width
    a_row = 1e-6 * wide * (0.55 * blocks * wide + 0.2 * (blocks + 1) + 0.025 * len(info.columns))
    a_member = sample_rate * rows * a_row + 2e-9 * parameters
    a_seed = 3e-4 + 6e-9 * parameters * bool(setting.privacy)
    a_step = len(piece) * a_member + len({spec.seed for spec in piece}) * a_seed + 1.5e-4 * (blocks + 1)
    slower = 1 if setting.engine == "stacked" else (4 + parameters / 800 if setting.privacy else 3)
    return steps * a_step * slower + 0.02 * len(piece)


def make_stacks(info: DatasetInfo, specs: Iterable[RunSpec], workers: int = 1) -> list[Piece]:
    """Pieces on the same rows come together; within a shape, so do members with one seed."""
    by_shape = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: (spec.setting.with_protected, spec.fold or 0, spec.seed)):
        by_shape[spec.fold, spec.setting.shape].append(spec)
    pieces = []
    for members in by_shape.values():
        setting, network = members[0].setting, members[0].setting.network
        activations = min(network.batch_size, info.train_rows) * network.width * (network.hidden_blocks + 1)
        most = min(_MOST_MEMBERS, _MOST_ACTIVATIONS // activations, int(_MOST_WORK / work(info, members[:1])))
        count = math.ceil(len(members) / (max(most, 1) if setting.engine == "stacked" else 1))
        count = min(len(members), max(count, math.ceil(workers / len(by_shape))))
        pieces += [tuple(members[i * len(members) // count : (i + 1) * len(members) // count]) for i in range(count)]
    return pieces


def workers_for(total_work: float, hardware: Hardware) -> int:
    """Every core, unless starting more processes would take about as long as the work."""
    import joblib  # kept out of the dashboard's start-up

    worth_it = hardware.device == "cpu" and total_work > 3 * STARTUP_SECONDS
    return hardware.jobs or (joblib.cpu_count() if worth_it else 1)


def pace() -> float:
    """This computer's seconds for one of ``work``: from its last long job, or else from a short probe."""
    try:
        recorded = float(json.loads(state.path("pace.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        recorded = math.nan
    return recorded if 0.01 < recorded < 100 else _probe()


def record_pace(measured: float) -> None:
    files.write_atomically(state.path("pace.json"), json.dumps(measured).encode())


@cache
def _probe() -> float:
    left, right, timings = np.ones((8, 512, 64), np.float32), np.ones((8, 64, 64), np.float32), []
    with threadpool_limits(1, user_api="blas"):
        for _ in range(40):
            start = time.perf_counter()
            left @ right
            timings.append(time.perf_counter() - start)
    return float(np.median(timings)) * _MODEL_FLOPS / (2 * left.size * 64)
