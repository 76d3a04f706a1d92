"""Lowering the priority of a job's processes, and ending them when the process that they work for is gone."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

_NICENESS = 4
"""A job then gets two fifths as much of a core as any other program that wants it. At 10 it would get a tenth."""


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def lower_priority() -> None:
    """Lower the priority of this process and its session, so that the dashboard and the browser go first."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _NICENESS))
    with suppress(OSError):  # Linux shares the cores among sessions before it looks at a process's niceness
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def exit_with_parent(parent_pid: int) -> None:
    """End this process when its parent is gone. Each process of the pool calls it, so that none is orphaned."""

    def watch() -> None:
        try:
            parent = psutil.Process(parent_pid)
            while is_alive(parent):
                time.sleep(0.25)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
