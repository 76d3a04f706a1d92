"""Write the latest release's archive in tests/fixtures: a small cache with every kind of entry, on invented rows.

Run it with the release's checkout first on the import path. Like record_release.py, it keeps to what the manual offers.
"""

import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from record_release import (
    CACHES,
    LATEST,
    OWN,
    PARITY,
    SMALL,
    SMALL_ADDRESS,
    STORED_COMMANDS,
    open_page,
    press,
    run,
    surroundings,
)

_COLUMNS = "--sensitive sex --sensitive age --bands age=40 --label sex:Female=Women"
_LARGEST_RUN = 4000  # bytes


def interrupt(command: str, once_it_writes: str) -> None:
    """Press Ctrl-C on a command when the cache has one more file that fits a pattern."""
    before = set(Path("cache").glob(once_it_writes))
    with subprocess.Popen([sys.executable, "-m", "dpfair", *shlex.split(command), "--jobs", "1"]) as process:
        while process.poll() is None and set(Path("cache").glob(once_it_writes)) == before:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130, f"`dpfair {command}` was not interrupted"


def fill() -> None:
    run(f"study loans.csv --target paid {_COLUMNS} --incumbent old --drop new --preset improved --jobs 1")
    for file in Path("cache").glob("results/*/*/runs/*"):
        if file.stat().st_size > _LARGEST_RUN:  # the weights of the study's own networks would take a megabyte
            file.unlink()
    run("report loans.csv --sensitive sex --score old --score new -o report.html")
    for command in (*STORED_COMMANDS, f"attack {SMALL}", f"export {SMALL} {PARITY} -o model"):
        run(command)
    press(open_page(f"/Privacy?{SMALL_ADDRESS}&approve=0.7"), "Train a model to release")
    open_page(f"/Privacy?{SMALL_ADDRESS}")  # which stores the accountant's answers
    interrupt(f"study {OWN}", "staging/*/results/*/*/fits/*.npz")
    interrupt(f"train {SMALL} --constraint equal-opportunity --evaluate-on all", "results/*/*/runs/*.npz")


if __name__ == "__main__":
    archive = CACHES[LATEST]
    if archive.exists():
        raise SystemExit(f"{archive} exists, and a release's cache is never rewritten.")
    with tempfile.TemporaryDirectory() as folder, surroundings(Path(folder), None):
        fill()
        shutil.make_archive(str(archive.with_suffix("")), "zip", "cache")
