"""Time and peak memory of reading a user's CSV and training on it, at one and ten times Adult's rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import dpfair


def measure(file: Path, cache: Path) -> str:
    options = ["--target", "y", "--sensitive", "sex", "--sensitive", "race", "--noise", "1", "--jobs", "1", "--json"]
    started, peaks = time.monotonic(), dict.fromkeys(("command", "worker"), 0)
    command = psutil.Popen(
        [sys.executable, "-m", "dpfair", "train", file, *options],
        env={**os.environ, "DPFAIR_CACHE_DIR": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while command.poll() is None:
        try:
            for role, process in (("command", command), *(("worker", child) for child in command.children())):
                peaks[role] = max(peaks[role], process.memory_info().rss)
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    assert command.returncode == 0
    return f"{time.monotonic() - started:.1f} s; " + ", ".join(
        f"{role} {peak / 1e6:.0f} MB" for role, peak in peaks.items()
    )


if __name__ == "__main__":
    adult = dpfair.load("adult")
    for times in (1, 5, 10):
        table = pd.concat([adult.features.assign(y=adult.labels)] * times, ignore_index=True)
        table["age"] += np.random.default_rng(0).random(len(table)).round(3)  # so that the copies differ
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "rows.csv"), index=False)
            print(
                f"{len(table):,} rows, 5 private runs: {measure(Path(folder, 'rows.csv'), Path(folder, 'cache'))}",
                flush=True,
            )
