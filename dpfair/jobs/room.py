"""How much memory and disk this computer has left for a job."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """Return the bytes that a job could take: what is free, swap included, within any limit set on this process."""
    limits = [psutil.virtual_memory().available + psutil.swap_memory().free]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(_left_in_container())
    if hasattr(psutil, "RLIMIT_AS"):
        soft_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if soft_limit != psutil.RLIM_INFINITY:
            limits.append(soft_limit)
    return int(min(limits))


def _left_in_container() -> int:
    """Cached files count as used, but give way when memory is needed."""
    limit, used = (int((_CONTAINER / name).read_text()) for name in ("memory.max", "memory.current"))
    kinds = dict(line.split() for line in (_CONTAINER / "memory.stat").read_text().splitlines())
    return max(limit - used + sum(int(kinds.get(name, 0)) for name in ("active_file", "inactive_file")), 0)


def free_disk(folder: Path) -> int:
    """Return the free bytes on the disk that holds a folder, or will hold it."""
    return shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
