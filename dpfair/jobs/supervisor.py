"""Seeing one job through in the worker process: holding the slot, publishing progress, and recording how it ended.

The worker imports this before it answers, so it imports nothing slow.
"""

import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import psutil

from dpfair.errors import DpfairError, SettingError, StoreError, message_for
from dpfair.jobs.messages import Order
from dpfair.jobs.processes import is_alive, lower_priority
from dpfair.jobs.slot import REMOVED, RESUMABLE, JobSlot, JobState, Status
from dpfair.store import files

if TYPE_CHECKING:
    from dpfair.jobs.progress import Progress

_RESERVE = "reserve"  # a file that is given up at the end, so that there is room to report a full disk
_LOG = "log.txt"
_OUT_OF_MEMORY = (
    "The job ran out of memory. Lower the batch size or the width, use fewer rows, or close other programs."
)


@dataclass(frozen=True)
class _Ending:
    """The fields of ``JobState`` that say how a job ended."""

    status: Status
    message: str = ""
    can_resume: bool = True
    message_on_page: str = ""


class Supervisor:
    """Watches a job from its own thread, so that it can answer and cancel whatever the main thread is doing."""

    def __init__(self, order: Order) -> None:
        self.order = order
        self.slot = JobSlot(order.cache_dir)
        self._caller = psutil.Process(order.caller) if order.caller else None
        self._progress: Progress | None = None
        self._ending = _Ending("done")
        self._has_ended = threading.Event()

    def supervise(self, answer: Callable[[Any], None], on_main_thread: Callable[[Callable[[], None]], None]) -> None:
        """Answer with the job's id or with a refusal, and then have the job run.

        This returns only if the process is as it was before, and so fit for another job. Otherwise the process ends.
        """
        with ExitStack() as during_job:
            try:
                during_job.enter_context(self.slot.held())
                with files.explain_write_errors(self.slot.cache_dir):
                    during_job.enter_context(_output_to(self.slot.path(_LOG)))
                    self._announce()
            except DpfairError as error:
                answer(str(error))
                return
            answer(self.order.state.id)
            on_main_thread(self._work)
            ending = self._watch()
            is_fit = False
            try:
                self._record(ending)
                is_fit = ending.status == "done" and not (self.order.state.is_long or multiprocessing.active_children())
            finally:
                if not is_fit:
                    self._exit(ending)

    def _announce(self) -> None:
        """Put the job and its first state on disk."""
        self.slot.make_way_for(self.order.job)
        files.write_atomically(self.slot.path(_RESERVE), os.urandom(2**16))
        self.slot.write_job(self.order.job)
        self.slot.write_state(self.order.state)

    def _work(self) -> None:
        if self.order.state.is_long:
            lower_priority()
        try:
            self._run_job()
        except DpfairError as error:
            can_resume = not isinstance(error, SettingError)
            self._ending = _Ending("failed", str(error), can_resume, message_for(error, on_page=True))
        except MemoryError:
            self._ending = _Ending("failed", _OUT_OF_MEMORY, can_resume=False)
        except Exception as error:
            traceback.print_exc()
            self._ending = _Ending("failed", f"The job stopped on {error!r}; see {self.slot.path(_LOG)}. {RESUMABLE}")
        self._has_ended.set()

    def _run_job(self) -> None:
        from dpfair.jobs.job_json import job_from_json
        from dpfair.jobs.progress import Progress
        from dpfair.store.workspace import Workspace

        workspace = Workspace(self.order.cache_dir, self.order.data_dir, mirror=self.order.mirror)
        job = job_from_json(self.order.job)
        plan = job.plan(workspace)
        if "torch" in sys.modules:
            plan = plan.in_warm_worker()
        plan.check()
        self._progress = Progress(plan)
        job.run(workspace, self._progress)

    def _watch(self) -> _Ending:
        """Publish the job's progress until it ends, or until there is a reason to end it."""
        while not self.slot.is_asked_to_cancel(self.order.state.id) and (not self._caller or is_alive(self._caller)):
            if not self.slot.path(_RESERVE).exists():
                return _Ending("failed", REMOVED)
            with suppress(StoreError):
                self.slot.write_state(self._current_state())
            if self._has_ended.wait(0.2):
                return self._ending
        return _Ending("cancelled", f"Cancelled. {RESUMABLE}")

    def _current_state(self) -> JobState:
        if not (progress := self._progress):
            return self.order.state
        return replace(
            self.order.state,
            share=progress.share,
            fits=progress.fits,
            total_fits=max(progress.total_fits, progress.fits),
            seconds_left=progress.seconds_left,
        )

    def _record(self, ending: _Ending) -> None:
        self.slot.path(_RESERVE).unlink(missing_ok=True)
        self.slot.write_state(replace(self._current_state(), seconds_left=None, **vars(ending)))

    def _exit(self, ending: _Ending) -> NoReturn:
        """Exit at once, whatever the main thread is doing: every write is atomic."""
        with suppress(Exception):  # nothing may keep the process from ending
            for child in multiprocessing.active_children():
                psutil.Process(child.pid).kill()
            if ending.status != "done":
                self._discard_partial_files()
        os._exit(0)

    def _discard_partial_files(self) -> None:
        from dpfair.data import download

        download.discard_partial(self.order.data_dir)
        for folder in ("results", "staging"):
            files.discard_partial(self.slot.cache_dir / folder)


@contextmanager
def _output_to(file: Path) -> Iterator[None]:
    """Send all that this process and its children print to a file."""
    with file.open("w") as log, os.fdopen(os.dup(sys.stderr.fileno()), "w") as before:
        try:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
            yield
        finally:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(before.fileno(), stream.fileno())
