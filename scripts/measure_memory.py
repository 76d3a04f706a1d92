"""The memory that a plan predicts against the memory that its job takes, and what a table at the limits needs."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from dpfair.analysis.request import Request
from dpfair.jobs.kinds import TrainJob
from dpfair.settings.setting import run_specs
from dpfair.training.options import SETTING_OPTIONS
from dpfair.workspace import Workspace

SETTINGS: list[dict[str, Any]] = [
    {},
    {"width": 512, "hidden_blocks": 4, "batch_size": 8192},
    {"width": 1024, "hidden_blocks": 4, "batch_size": 16384},
    {"width": 2048, "hidden_blocks": 8, "batch_size": 1024},
    {"engine": "opacus", "width": 256, "hidden_blocks": 2, "batch_size": 2048},
]
COMMON = {"noise_multiplier": 1, "epochs": 1}
LARGEST_TABLE = 4_900_000, 40


def peak_memory(arguments: list[str], cache: Path) -> dict[str, int]:
    """Run ``dpfair train`` for one run, and return the most bytes that the command and its worker each held."""
    peaks = dict.fromkeys(("command", "worker"), 0)
    command = psutil.Popen(
        [sys.executable, "-m", "dpfair", "train", *arguments, "--runs", "1", "--jobs", "1", "--json"],
        env={**os.environ, "DPFAIR_CACHE_DIR": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for role, process in (("command", command), *(("worker", child) for child in command.children())):
                peaks[role] = max(peaks[role], process.memory_info().rss)
        time.sleep(0.02)
    assert command.returncode == 0
    return peaks


def compare(data: str, changes: dict[str, Any], cache: Path, reading: tuple[str, ...] = ()) -> str:
    flags = [word for name, value in (COMMON | changes).items() for word in (SETTING_OPTIONS[name].flag, str(value))]
    peaks = peak_memory([data, *reading, *flags], cache)
    workspace = Workspace(cache, cache / "data")
    info = workspace.version_to_show(workspace.own_names()[0] if reading else data)
    specs = run_specs([workspace.open(info.about.name).setting(Request(info.about.name, COMMON | changes))], 1)
    predicted = workspace.worker.estimate(TrainJob(info.about.name, tuple(specs), force=True)).memory
    measured = ", ".join(f"{role} {peak / 1e9:.2f} GB" for role, peak in peaks.items())
    return f"predicted {predicted / 1e9:.2f} GB; {measured}"


def write_largest_table(file: Path) -> None:
    """Write digits as Parquet, the only form in which so many cells keep within the limit on a file's size."""
    rows, columns = LARGEST_TABLE
    digits = np.random.default_rng(0).integers(10, size=(rows, columns - 2), dtype=np.int8)
    table = pd.DataFrame(digits).add_prefix("x")
    table.assign(sex=digits[:, 0] % 2 == 0, y=digits[:, 1] > 6).to_parquet(file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cache, file = Path(folder, "cache"), Path(folder, "rows.parquet")
        for changes in SETTINGS:
            print(f"Adult, {changes}: {compare('adult', changes, cache)}", flush=True)
        write_largest_table(file)
        result = compare(str(file), {}, cache, reading=("--target", "y", "--sensitive", "sex"))
        print("{:,} rows by {} columns: {}".format(*LARGEST_TABLE, result))
