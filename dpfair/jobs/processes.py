"""Keeping processes from outliving the one that they work for."""

import os
import threading
import time

import psutil


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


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
