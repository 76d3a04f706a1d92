"""Time ten seeds of Adult against another checkout of dpfair, such as a release: compare_engine.py FOLDER.

The two take turns on one core, so that a busy spell falls on both. Each trains through ``dpfair.train`` into an empty
cache, and so the times include scoring and storing the runs. Run it on an otherwise idle computer.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

ROUNDS = 3
TIMING = """
import sys, time, dpfair
blocks, batch = map(int, sys.argv[1:])
adult = dpfair.load("adult")
network = dict(hidden_blocks=blocks, batch_size=batch, activation="relu", dropout=0.1, optimizer="adam", epochs=10)
dpfair.train(adult, noise=0.8, clip=2, runs=2, jobs=1, **network)  # loads the kernels, and asks the accountant
began = time.perf_counter()
dpfair.train(adult, noise=0.8, clip=1, runs=10, jobs=1, **network)
print(time.perf_counter() - began)
"""


def seconds(checkout: Path, blocks: int, batch: int) -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "DPFAIR_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        command = [sys.executable, "-P", "-c", TIMING, str(blocks), str(batch)]
        return float(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    checkouts = Path(sys.argv[1]).resolve(), Path(__file__).parents[1]
    for blocks, batch in product((1, 3), (256, 512)):
        rounds = [[seconds(checkout, blocks, batch) for checkout in checkouts] for _ in range(ROUNDS)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        ratios = sorted(before / now for before, now in rounds)
        print(
            f"Hidden blocks {blocks}, batch {batch}: {theirs:.1f} s there, {ours:.1f} s here; "
            f"{statistics.median(ratios):.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})",
            flush=True,
        )
