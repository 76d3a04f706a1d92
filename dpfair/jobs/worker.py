"""The worker, through which a front estimates, starts, follows and cancels jobs."""

import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from dpfair.errors import JobError, SettingError
from dpfair.jobs.base import Job
from dpfair.jobs.kinds import job_to_json
from dpfair.jobs.process import WARM_UP_FLAG
from dpfair.jobs.slot import REMOVED, JobSlot, JobState, Order, Question
from dpfair.privacy.receipt import Budget, BudgetQuery
from dpfair.store import receipts
from dpfair.store.workspace import Workspace


class WorkerHandle:
    """A worker that runs this copy of dpfair. Any thread may send it a message."""

    def __init__(self, *flags: str) -> None:
        import_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  (closed when the worker has ended)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dpfair.jobs.process", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(import_path)},
            start_new_session=True,  # the two ways, POSIX's and Windows's, of not sharing the terminal's Ctrl-C
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert process.stdin and process.stdout
        self._process, self._messages, self._answers = process, process.stdin, process.stdout
        self._numbers = itertools.count()
        self._awaited: dict[int, Future[Any]] = {}
        self._sending = threading.Lock()
        self.last_error = ""
        """The last line that the worker printed, once it has ended."""
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._messages.closed

    def send(self, message: Order | Question) -> Any:
        """Wait for the worker's answer and return it, or return None if the worker ends without one."""
        with self._sending:
            if not self.is_open:
                return None
            number = next(self._numbers)
            answer = self._awaited[number] = Future()
            with suppress(OSError):  # it has ended, which the listener will notice
                self._messages.write(pickle.dumps((number, message)))
                self._messages.flush()
        return answer.result()

    def close(self) -> None:
        """Tell the worker to end: at once or, if it has a job, after that."""
        with self._sending, suppress(OSError):
            self._messages.close()

    def _listen(self) -> None:
        with self._answers, suppress(Exception):  # the worker has ended, or what it wrote is no answer
            while True:
                number, answer = pickle.load(self._answers)
                self._awaited.pop(number).set_result(answer)
        self.close()
        self._process.wait()  # so that it leaves no zombie
        with self._errors:
            self._errors.seek(0)
            self.last_error = self._errors.read().decode(errors="replace").strip().rpartition("\n")[-1]
        for unanswered in self._awaited.values():
            unanswered.set_result(None)


IDLE_SECONDS = 600.0


class Standby:
    """At most one worker, which ends when nobody has wanted it for a while, or with this process."""

    def __init__(self) -> None:
        self._worker: WorkerHandle | None = None
        self._idle_timer: threading.Timer | None = None
        self._changing = threading.Lock()

    @property
    def worker(self) -> WorkerHandle | None:
        return self._worker if self._worker and self._worker.is_open else None

    def keep_warm(self) -> None:
        """Start the worker if there is none, and count its idle time from now."""
        with self._changing:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._worker = self.worker or WorkerHandle(WARM_UP_FLAG)
            self._idle_timer = threading.Timer(IDLE_SECONDS, self._worker.close)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def budget_for(self, workspace: Workspace, query: BudgetQuery) -> Budget:
        """Return the stored answer to a query, or else the worker's. With no worker, ask in this process."""
        if (worker := self.worker) and not workspace.store.budget(query):
            answer = worker.send(Question(query, workspace.cache_dir))
            if isinstance(answer, SettingError):
                raise answer
            if isinstance(answer, Budget):
                return answer
        return receipts.budget_for(workspace.store, query)


STANDBY = Standby()


def start(workspace: Workspace, job: Job, subject: str, ends_with_caller: bool) -> str:
    """Give a job to the warm worker or else to a new one, and return its id once it holds the cache's job slot."""
    workspace.require_writable(job.action)
    with JobSlot(workspace.cache_dir).claimed():
        pass  # a quick refusal; the worker's own claim settles a race
    state = JobState(uuid.uuid4().hex, job.title, is_long=job.is_long, subject=subject)
    caller = os.getpid() if ends_with_caller else None
    order = Order(state, job_to_json(job), workspace.cache_dir, workspace.data_dir, workspace.mirror, caller)
    answer = warm_worker.send(order) if (warm_worker := STANDBY.worker) else None
    if answer is None:
        answer = _send_to_new_worker(order)
    if answer != state.id:
        raise JobError(answer)
    return state.id


def _send_to_new_worker(order: Order) -> str:
    """Return the answer of a worker that ends with this job. Raise ``JobError`` if it ends without one."""
    worker = WorkerHandle()
    answer: str | None = worker.send(order)
    worker.close()
    if answer is None:
        raise JobError(f"The job's process ended as it started. {worker.last_error}".strip())
    return answer


def follow(workspace: Workspace, job_id: str) -> Iterator[JobState]:
    """Yield a job's state ten times a second until it is done. Raise ``JobError`` if it ends in any other way."""
    slot = JobSlot(workspace.cache_dir)
    while (state := slot.state()) and state.id == job_id:
        if state.status in ("failed", "cancelled"):
            raise JobError(state.message)
        yield state
        if state.status == "done":
            return
        time.sleep(0.1)
    if state:
        raise JobError("Another job has started since, so how this one ended is not known. Run the command again.")
    raise JobError(REMOVED)
