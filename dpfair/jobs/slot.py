"""A cache's one job slot, and the state of the job in it, kept on disk where every tab and command can see it.

The worker imports this before it answers, so it imports nothing slow.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from dpfair.errors import JobError, StoreError
from dpfair.store import files

BUSY = "Another job is running on this cache. Wait for it to end, or cancel it in the dashboard's sidebar."
REMOVED = "The cache was removed while the job ran. Start it again."
RESUMABLE = "Finished fits are kept: start the same job again to resume."

Status = Literal["running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class JobState:
    """What a progress bar shows."""

    id: str
    title: str
    status: Status = "running"
    share: float = 0.0
    fits: int = 0
    total_fits: int = 0
    seconds_left: float | None = None
    message: str = ""
    """Why it failed, or that it was cancelled."""
    is_long: bool = False


@dataclass(frozen=True)
class JobSlot:
    """The folder job/ of a cache."""

    cache_dir: Path

    def path(self, name: str) -> Path:
        return self.cache_dir / "job" / name

    @contextmanager
    def held(self, wait_seconds: float = 0.5) -> Iterator[None]:
        """Hold the slot, or raise ``JobError`` if it is taken. The system frees it if its holder dies."""
        lock = FileLock(self.path("lock"))
        with files.explain_write_errors(self.cache_dir):
            files.make_private_folder(self.path("lock").parent)
            try:
                lock.acquire(timeout=wait_seconds, poll_interval=0.02)
            except Timeout as error:
                raise JobError(BUSY) from error
        try:
            yield
        finally:
            lock.release()

    def state(self) -> JobState | None:
        """Return the state of the running job, or else of the last one. One found killed is recorded as failed."""
        state = self._read_state()
        if not state or state.status != "running":
            return state
        try:
            with self.held(wait_seconds=0):  # which succeeds only if the worker is gone
                state = self._read_state()  # it may have ended since
                if state and state.status == "running":
                    state = replace(state, status="failed", message=f"The job's process was killed. {RESUMABLE}")
                    # Save the failure, or another tab could mistake our brief hold on the lock for a live worker.
                    with suppress(StoreError):
                        self.write_state(state)
        except JobError:
            return state
        except StoreError:  # on a cache that cannot be locked, nothing runs
            return None
        return state

    def write_state(self, state: JobState) -> None:
        self._write_json("state.json", asdict(state))

    def last_job(self) -> Any:
        """Return the JSON of the job that was last started, or None if it cannot be read."""
        return self._read_json("request.json")

    def write_job(self, job: dict[str, Any]) -> None:
        self._write_json("request.json", job)

    def ask_to_cancel(self, job_id: str) -> None:
        with files.explain_write_errors(self.cache_dir):
            self.path(f"cancel-{job_id}").touch()  # an empty file can be made even on a full disk

    def is_asked_to_cancel(self, job_id: str) -> bool:
        return self.path(f"cancel-{job_id}").exists()

    def forget_cancellations(self) -> None:
        for leftover in self.path("").glob("cancel-*"):
            leftover.unlink()

    def _read_state(self) -> JobState | None:
        try:
            return JobState(**self._read_json("state.json"))
        except TypeError:
            return None

    def _read_json(self, name: str) -> Any:
        try:
            return json.loads(files.retry(self.path(name).read_bytes))
        except (OSError, ValueError):
            return None

    def _write_json(self, name: str, value: dict[str, Any]) -> None:
        files.write_atomically(self.path(name), json.dumps(value).encode())
