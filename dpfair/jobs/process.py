"""The worker's process, which sees each job through: it holds the slot, publishes progress and records the end.

It reads messages from standard input, and ends when that is closed and no job is running. Jobs run on the main thread,
and so does every slow import. Each message is answered from a thread of its own, so that a progress bar appears at
once. For the same reason, this module imports nothing slow.
"""

import gc
import importlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

import psutil

from dpfair.errors import DpfairError, SettingError, StoreError, message_for
from dpfair.jobs.slot import REMOVED, RESUMABLE, JobSlot, JobState, Order, Question, Status
from dpfair.store import files

if TYPE_CHECKING:
    from dpfair.jobs.base import Progress

WARM_UP_FLAG = "--warm-up"
"""Has the process get ready to train before it is asked to."""
_COMPILE_FLAG = "--compile-for"
_NICENESS = 4
"""A job then gets two fifths as much of a core as any other program that wants it. At 10 it would get a tenth."""

_RESERVE = "reserve"  # a file that is given up at the end, so that there is room to report a full disk
_LOG = "log.txt"
_OUT_OF_MEMORY = (
    "The job ran out of memory. Lower the batch size or the width, use fewer rows, or close other programs."
)

SECONDS_FOR_FIRST_PAGE = 5.0
"""The page that started the worker has the cores to itself for so long, unless it needs the worker sooner."""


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
            self._ending = _Ending("failed", message_for(error), can_resume, message_for(error, on_page=True))
        except MemoryError:
            self._ending = _Ending("failed", _OUT_OF_MEMORY, can_resume=False)
        except Exception as error:
            traceback.print_exc()
            self._ending = _Ending("failed", f"The job failed with {error!r}; see {self.slot.path(_LOG)}. {RESUMABLE}")
        self._has_ended.set()

    def _run_job(self) -> None:
        from dpfair.jobs.base import Progress
        from dpfair.jobs.kinds import job_from_json
        from dpfair.store.cache import Cache

        cache = Cache(self.order.cache_dir, self.order.data_dir, mirror=self.order.mirror)
        job = job_from_json(self.order.job)
        estimate = job.estimate(cache)
        if "torch" in sys.modules:
            estimate = estimate.in_warm_worker()
        estimate.check()
        self._progress = Progress(estimate)
        job.run(cache, self._progress)

    def _watch(self) -> _Ending:
        """Publish the job's progress until it ends, or until there is a reason to end it."""
        while not self.slot.is_asked_to_cancel(self.order.state.id) and (not self._caller or is_alive(self._caller)):
            if not self.slot.path(_RESERVE).exists():
                return _Ending("failed", REMOVED)
            with suppress(StoreError):
                self.slot.write_state(self._current_state())
            if self._has_ended.wait(0.1):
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
        from dpfair.data import catalog

        catalog.discard_partial(self.order.data_dir)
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


def warm_up(on_accountant_loaded: Callable[[], None]) -> None:
    """Load all that a first job needs. The kernels need no torch, so a second process compiles them meanwhile."""
    gc.disable()  # imports make little garbage, and looking for it is a good part of their time
    try:
        with subprocess.Popen([sys.executable, "-P", "-m", "dpfair.jobs.process", _COMPILE_FLAG, str(os.getpid())]):
            for module in ("dpfair.store.receipts", "dpfair.privacy.accountant"):
                importlib.import_module(module)
            on_accountant_loaded()
            for module in ("dpfair.jobs.kinds", "dpfair.jobs.runner", "dpfair.engine.improved"):
                importlib.import_module(module)
        _load_kernels()
    finally:
        gc.freeze()
        gc.enable()


def _load_kernels() -> None:
    from dpfair.engine import kernels_cpu

    kernels_cpu.call_every_kernel()


def _compile_kernels(parent_pid: int) -> NoReturn:
    exit_with_parent(parent_pid)
    gc.disable()
    _load_kernels()
    os._exit(0)  # the worker waits for this process, and a tidy exit takes a while


class WorkerProcess:
    def __init__(self, messages: BinaryIO, answers: BinaryIO) -> None:
        self._messages, self._answers = messages, answers
        self._answering = threading.Lock()
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_wanted = threading.Event()
        self._has_accountant = threading.Event()

    def run(self, warms_up: bool) -> NoReturn:
        threading.Thread(target=self._listen, daemon=True).start()
        if warms_up:
            self._is_wanted.wait(SECONDS_FOR_FIRST_PAGE)
            with suppress(Exception):  # a job will meet the same error, and can report it
                warm_up(on_accountant_loaded=self._has_accountant.set)
            self._has_accountant.set()
        while True:
            self._tasks.get()()

    def _listen(self) -> NoReturn:
        supervisors = []
        with suppress(EOFError, pickle.UnpicklingError):  # the sender has closed the pipe, or has been killed
            while True:
                number, message = pickle.load(self._messages)
                self._is_wanted.set()
                answer = partial(self._answer, number)
                if isinstance(message, Order):
                    supervisors.append(_in_thread(Supervisor(message).supervise, answer, self._tasks.put))
                else:
                    _in_thread(self._ask_accountant, message, answer)
        for supervisor in supervisors:
            supervisor.join()
        os._exit(0)

    def _ask_accountant(self, question: Question, answer: Callable[[Any], None]) -> None:
        self._has_accountant.wait()
        try:
            from dpfair.store.receipts import budget_for
            from dpfair.store.results import Store

            answer(budget_for(Store(question.cache_dir), question.query))
        except SettingError as error:
            answer(error)
        except Exception:  # which must not end a job; the sender asks for itself, and meets the same error
            answer(None)

    def _answer(self, number: int, answer: Any) -> None:
        with self._answering, suppress(OSError):  # a job outlives the dashboard that started it
            self._answers.write(pickle.dumps((number, answer)))
            self._answers.flush()


def _in_thread(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Return standard input and output, which no library or child process can then read from or print to."""
    messages, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return messages, answers


def _exit_on_error(failure: threading.ExceptHookArgs) -> NoReturn:
    """End the process when one of its threads fails, since somebody would wait for that thread's answer for ever."""
    traceback.print_exception(failure.exc_value)
    os._exit(1)


if __name__ == "__main__":
    if _COMPILE_FLAG in sys.argv:
        _compile_kernels(int(sys.argv[-1]))
    threading.excepthook = _exit_on_error
    WorkerProcess(*_take_standard_streams()).run(warms_up=WARM_UP_FLAG in sys.argv)
