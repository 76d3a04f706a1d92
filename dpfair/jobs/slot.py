"""A cache's one job slot, whose state on disk every tab and command sees, and the messages that a worker takes.

The worker's process imports this before it answers, so it imports nothing slow.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from filelock import FileLock, Timeout

from dpfair.errors import JobError, StoreError
from dpfair.store import files

if TYPE_CHECKING:
    from dpfair.privacy.receipt import BudgetQuery

BUSY = "Another job is running on this cache. Wait for it to end, or cancel it in the dashboard."
REMOVED = "The cache was removed while the job ran. Start it again."
RESUMABLE = "Finished models are kept: start the same job again to resume."

_KILLED = f"The job's process was killed. {RESUMABLE}"
_SECONDS_TO_LET_GO = 20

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
    subject: str = ""
    """The titles of its datasets."""
    can_resume: bool = True
    """False after a failure that the same job would meet again."""
    message_on_page: str = ""
    """The message, where a page needs other words than the command line."""

    @property
    def label(self) -> str:
        return f"{self.title} ({self.subject})" if self.subject else self.title


@dataclass(frozen=True)
class Unfinished:
    """A job that failed or was cancelled, and that nobody has dismissed or started again."""

    state: JobState
    job: Any
    """Its JSON, or None if that cannot be read."""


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

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the slot, as ``held`` does, but wait for a job that has ended or been cancelled to let go of it."""
        deadline = time.monotonic() + _SECONDS_TO_LET_GO
        with ExitStack() as holding:
            while True:
                try:
                    holding.enter_context(self.held())
                    break
                except JobError:
                    state = self._read_state()
                    is_ending = state and (state.status != "running" or self.is_asked_to_cancel(state.id))
                    if not is_ending or time.monotonic() > deadline:
                        raise
            yield

    def state(self) -> JobState | None:
        """Return the state of the running job, or else of the last one. One found killed is recorded as failed."""
        state = self._read_state()
        if not state or state.status != "running":
            return state
        try:
            with self.held(wait_seconds=0):  # which succeeds only if the worker is gone
                state = self._read_state()  # it may have ended since
                if state and state.status == "running":
                    state = replace(state, status="failed", message=_KILLED)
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

    def write_job(self, job: dict[str, Any]) -> None:
        self._write_json("request.json", job)

    def unfinished(self) -> list[Unfinished]:
        """Return the last job if it is unfinished, and then the long jobs that were left so before it."""
        state = self.state()
        return [*self._last_if_unfinished(state), *self._set_aside()]

    def dismiss(self, job_id: str) -> None:
        """Stop listing an unfinished job."""
        with files.explain_write_errors(self.cache_dir):
            self.path(f"dismissed-{job_id}").touch()

    def make_way_for(self, job: dict[str, Any]) -> None:
        """Forget the last job, unless it is a long one that can still be resumed. The caller must hold the slot."""
        state = self._read_state()
        if state and state.status == "running":
            state = replace(state, status="failed", message=_KILLED)
        earlier = [*self._last_if_unfinished(state), *self._set_aside()]
        kept = [each for each in earlier if each.state.is_long and each.state.can_resume and each.job != job]
        self._write_json("unfinished.json", [asdict(each) for each in kept])
        for marker in (*self.path("").glob("cancel-*"), *self.path("").glob("dismissed-*")):
            marker.unlink()

    def ask_to_cancel(self, job_id: str) -> None:
        with files.explain_write_errors(self.cache_dir):
            self.path(f"cancel-{job_id}").touch()  # an empty file can be made even on a full disk

    def is_asked_to_cancel(self, job_id: str) -> bool:
        return self.path(f"cancel-{job_id}").exists()

    def _last_if_unfinished(self, state: JobState | None) -> list[Unfinished]:
        if not state or state.status not in ("failed", "cancelled") or self._is_dismissed(state):
            return []
        return [Unfinished(state, self._read_json("request.json"))]

    def _set_aside(self) -> list[Unfinished]:
        try:
            kept = [Unfinished(JobState(**each["state"]), each["job"]) for each in self._read_json("unfinished.json")]
        except (TypeError, KeyError):
            return []
        return [each for each in kept if not self._is_dismissed(each.state)]

    def _is_dismissed(self, state: JobState) -> bool:
        return self.path(f"dismissed-{state.id}").exists()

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

    def _write_json(self, name: str, value: Any) -> None:
        files.write_atomically(self.path(name), json.dumps(value).encode())


@dataclass(frozen=True)
class Order:
    """Run a job. The answer is its id once it holds the cache's job slot, or else the words of a refusal."""

    state: JobState
    job: dict[str, Any]
    """As JSON, since its class would take the worker a second to import."""
    cache_dir: Path
    data_dir: Path
    mirror: str | None
    caller: int | None
    """The process, if any, whose end cancels the job."""


@dataclass(frozen=True)
class Question:
    """Ask the accountant, and keep its answer in the cache. The answer is a ``Budget`` or a ``SettingError``."""

    query: "BudgetQuery"
    cache_dir: Path
