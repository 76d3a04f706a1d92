"""The worker, which estimates, starts, follows and cancels a cache's jobs."""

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
from dataclasses import dataclass
from typing import Any

from dpfair.errors import JobError, SettingError
from dpfair.jobs.base import Job
from dpfair.jobs.estimate import Estimate
from dpfair.jobs.kinds import job_from_json, job_to_json
from dpfair.jobs.process import WARM_UP_FLAG
from dpfair.jobs.slot import REMOVED, JobSlot, JobState, Order, Question
from dpfair.paths import environment_for_children
from dpfair.privacy.receipt import Budget, BudgetQuery
from dpfair.store import receipts
from dpfair.store.cache import Cache

IDLE_SECONDS = 600.0


@dataclass(frozen=True)
class UnfinishedJob:
    state: JobState
    to_resume: Job | None
    """None if starting it again would not help, or if it cannot be read."""


class Worker:
    """Runs one cache's jobs in another process, one at a time. Any thread may use it.

    A dashboard keeps that process warm, so that no click waits for torch and the server never loads it.
    """

    def __init__(self, cache: Cache) -> None:
        self.cache, self.slot = cache, JobSlot(cache.cache_dir)
        self._process: _Process | None = None
        self._idle_timer: threading.Timer | None = None
        self._changing = threading.Lock()

    @property
    def warm_process(self) -> "_Process | None":
        return self._process if self._process and self._process.is_open else None

    def keep_warm(self) -> None:
        """Have a process ready for the next minutes' jobs and accounting, unless the cache is read-only."""
        if self.cache.read_only:
            return
        with self._changing:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._process = self.warm_process or _Process(WARM_UP_FLAG)
            self._idle_timer = threading.Timer(IDLE_SECONDS, self._process.close)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def budget_for(self, query: BudgetQuery) -> Budget:
        """Return the stored answer to a query, or else the warm process's. With none, ask the accountant here."""
        if (process := self.warm_process) and not self.cache.store.budget(query):
            answer = process.send(Question(query, self.cache.cache_dir))
            if isinstance(answer, SettingError):
                raise answer
            if isinstance(answer, Budget):
                return answer
        return receipts.budget_for(self.cache.store, query)

    def estimate(self, job: Job) -> Estimate:
        """Count what a job would train, and predict how long it would take in this worker."""
        estimate = job.estimate(self.cache)
        return estimate.in_warm_worker() if self.warm_process else estimate

    def start(self, job: Job, ends_with_caller: bool = False) -> str:
        """Start a job, and return its id once it holds the slot. A read-only or a busy cache raises an error."""
        cache, listed = self.cache, self.cache.list_datasets()
        cache.require_writable(job.action)
        with self.slot.claimed():
            pass  # a quick refusal; the process's own claim settles a race
        subject = ", ".join(listed[name].title if name in listed else name for name in job.dataset_names)
        state = JobState(uuid.uuid4().hex, job.title, is_long=job.is_long, subject=subject)
        caller = os.getpid() if ends_with_caller else None
        order = Order(state, job_to_json(job), cache.cache_dir, cache.data_dir, cache.mirror, caller)
        answer = process.send(order) if (process := self.warm_process) else None
        if answer is None:
            process = _Process()  # which ends with this job
            answer = process.send(order)
            process.close()
            answer = answer or f"The job's process stopped at start-up. {process.last_error}".strip()
        if answer != state.id:
            raise JobError(answer)
        return state.id

    def follow(self, job_id: str) -> Iterator[JobState]:
        """Yield a job's state ten times a second until it is done. Raise ``JobError`` if it ends in any other way."""
        while (state := self.state()) and state.id == job_id:
            if state.status in ("failed", "cancelled"):
                raise JobError(state.message)
            yield state
            if state.status == "done":
                return
            time.sleep(0.1)
        if state:
            raise JobError("A newer job has replaced this job's status. Run the command again.")
        raise JobError(REMOVED)

    def cancel(self, job_id: str) -> None:
        self.cache.require_writable("cancelling")
        self.slot.ask_to_cancel(job_id)

    def state(self) -> JobState | None:
        """Return the state of the running job, or else of the last one."""
        return self.slot.state()

    def running(self) -> JobState | None:
        state = self.state()
        return state if state and state.status == "running" else None

    def unfinished(self) -> list[UnfinishedJob]:
        """Return the failed and the cancelled jobs, the latest first, unless dismissed or their dataset is deleted."""
        unfinished = []
        for each in self.slot.unfinished():
            try:
                job = job_from_json(each.job)
            except (KeyError, TypeError, ValueError):
                unfinished.append(UnfinishedJob(each.state, None))
                continue
            if all(map(self.cache.is_dataset_name, job.dataset_names)):
                unfinished.append(UnfinishedJob(each.state, job if each.state.can_resume else None))
        return unfinished

    def dismiss(self, job_id: str) -> None:
        """Stop listing an unfinished job, in every tab and for good. The fits that it finished stay."""
        self.cache.require_writable("dismissing")
        self.slot.dismiss(job_id)


class _Process:
    """The pipes to a worker's process, which runs this copy of dpfair. Any thread may send it a message."""

    def __init__(self, *flags: str) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  (closed when the worker has ended)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dpfair.jobs.process", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=environment_for_children(),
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
