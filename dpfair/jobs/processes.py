"""Keeping a job's processes out of the way, and from outliving the one that they work for."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

_NICENESS = 10


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def give_way() -> None:
    """Let the dashboard and the browser go first. For a process that leads a session of its own."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _NICENESS))
    with suppress(OSError):  # Linux shares the cores among sessions before it looks at a process's niceness
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def die_with(parent_pid: int) -> None:
    """Runs in each of joblib's workers, so that none outlives a parent that was killed."""

    def watch() -> None:
        try:
            parent = psutil.Process(parent_pid)
            while is_alive(parent):
                time.sleep(0.25)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
