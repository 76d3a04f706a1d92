"""How much memory and disk this computer has left for a job."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """Return the bytes that a job could take: what is free, swap included, within any limit set on this process."""
    limits = [psutil.virtual_memory().available + psutil.swap_memory().free]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if soft_limit != psutil.RLIM_INFINITY:
            limits.append(soft_limit)
    return int(min(limits))


def free_disk(folder: Path) -> int:
    """Return the free bytes on the disk that holds a folder, or will hold it."""
    return shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
