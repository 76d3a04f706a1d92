"""A job's state on disk, where every tab and command can see it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from dpfair import paths
from dpfair.errors import JobError, StoreError
from dpfair.jobs.request import Request
from dpfair.store import files

BUSY = "Another job is running on this cache. Wait for it to end, or cancel it in the dashboard's sidebar."
REMOVED = "The cache was removed while the job ran. Start it again."
RESUMABLE = "Finished fits are kept: start the same job again to resume."


@dataclass(frozen=True)
class State:
    id: str
    title: str
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    share: float = 0.0
    fits: int = 0
    total_fits: int = 0
    seconds_left: float | None = None
    message: str = ""


def path(name: str) -> Path:
    return paths.cache_dir() / "job" / name


@contextmanager
def exclusively(patience: float = 0.5) -> Iterator[None]:
    """Hold the cache's one job slot. The system frees it when its holder dies, however that happens."""
    lock = FileLock(path("lock"))
    with files.explain_write_errors(paths.cache_dir()):
        files.make_private_folder(path("lock").parent)
        try:
            lock.acquire(timeout=patience, poll_interval=0.02)
        except Timeout as error:
            raise JobError(BUSY) from error
    try:
        yield
    finally:
        lock.release()


def write(name: str, record: State | Request) -> None:
    files.write_atomically(path(name), json.dumps(asdict(record)).encode())


def current() -> State | None:
    """The running job, or else the last one."""
    state = _read_state()
    if state and state.status == "running":
        try:
            with exclusively(patience=0):
                state = _read_state()  # it may have ended since
                if state and state.status == "running":
                    state = replace(state, status="failed", message=f"The job's process was killed. {RESUMABLE}")
                    with suppress(StoreError):  # else other tabs would take this look at the lock for the job
                        write("state.json", state)
        except JobError:
            return state
        except StoreError:  # on a cache that cannot be locked, nothing runs
            return None
    return state


def running() -> State | None:
    return state if (state := current()) and state.status == "running" else None


def last_request() -> Request | None:
    try:
        return Request.from_dict(json.loads(files.retry(path("request.json").read_bytes)))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _read_state() -> State | None:
    try:
        return State(**json.loads(files.retry(path("state.json").read_bytes)))
    except (OSError, ValueError, TypeError):
        return None
