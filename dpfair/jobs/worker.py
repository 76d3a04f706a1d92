"""The worker process, which runs one job. ``control.start`` writes its order to standard input.

It answers with the job's id, or with a refusal, as soon as it has tried the job slot. Only then does it import
anything slow, so that a progress bar appears at once.
"""

import json
import multiprocessing
import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import psutil

from dpfair.errors import DpfairError, SettingError, StoreError, message_for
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


class Worker:
    """Runs the job on the main thread, while a second thread publishes its progress and watches for a cancellation."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.state = JobState(**order["state"])
        self.slot = JobSlot(Path(order["cache_dir"]))
        self._caller = psutil.Process(order["caller"]) if order["caller"] else None
        self._progress: Progress | None = None
        self._writing_state = threading.Lock()

    def announce(self) -> None:
        """Put the job and its first state on disk."""
        self.slot.make_way_for(self.order["job"])
        files.write_atomically(self.slot.path(_RESERVE), os.urandom(2**16))
        self.slot.write_job(self.order["job"])
        self.slot.write_state(self.state)

    def run(self) -> NoReturn:
        threading.Thread(target=self._watch, daemon=True).start()
        if self.state.is_long:
            lower_priority()
        try:
            self._run_job()
        except DpfairError as error:
            on_page = message_for(error, on_page=True)
            self._exit("failed", str(error), can_resume=not isinstance(error, SettingError), message_on_page=on_page)
        except MemoryError:
            self._exit("failed", _OUT_OF_MEMORY, can_resume=False)
        except Exception as error:
            traceback.print_exc()
            self._exit("failed", f"The job stopped on {error!r}; see {self.slot.path(_LOG)}. {RESUMABLE}")
        self._exit("done")

    def _run_job(self) -> None:
        from dpfair.jobs.job_json import job_from_json
        from dpfair.jobs.progress import Progress
        from dpfair.store.workspace import Workspace

        workspace = Workspace(self.slot.cache_dir, Path(self.order["data_dir"]), mirror=self.order["mirror"])
        job = job_from_json(self.order["job"])
        plan = job.plan(workspace)
        plan.check()
        self._progress = Progress(plan)
        job.run(workspace, self._progress)

    def _watch(self) -> None:
        while not self.slot.is_asked_to_cancel(self.state.id) and (not self._caller or is_alive(self._caller)):
            if not self.slot.path(_RESERVE).exists():
                self._exit("failed", REMOVED)
            with self._writing_state, suppress(StoreError):
                self.slot.write_state(self._current_state())
            time.sleep(0.2)
        self._exit("cancelled", f"Cancelled. {RESUMABLE}")

    def _current_state(self) -> JobState:
        if not (progress := self._progress):
            return self.state
        return replace(
            self.state,
            share=min(progress.share, 1.0),
            fits=progress.fits,
            total_fits=max(progress.plan.remaining, progress.fits),
            seconds_left=progress.seconds_left,
        )

    def _exit(self, status: Status, message: str = "", **more_state: Any) -> NoReturn:
        """Record how the job ended and exit at once, whatever the other thread is doing: every write is atomic."""
        self._writing_state.acquire()
        try:
            self.slot.path(_RESERVE).unlink(missing_ok=True)
            ended = replace(self._current_state(), status=status, message=message, seconds_left=None, **more_state)
            self.slot.write_state(ended)
        finally:
            with suppress(Exception):  # nothing may keep the process from ending
                for child in multiprocessing.active_children():
                    psutil.Process(child.pid).kill()
                if status != "done":
                    self._discard_partial_files()
            os._exit(0)

    def _discard_partial_files(self) -> None:
        from dpfair.data import download

        download.discard_partial(Path(self.order["data_dir"]))
        for folder in ("results", "staging"):
            files.discard_partial(self.slot.cache_dir / folder)


def main() -> None:
    worker = Worker(json.load(sys.stdin))
    with ExitStack() as until_exit:
        try:
            until_exit.enter_context(worker.slot.held())
            with files.explain_write_errors(worker.slot.cache_dir):
                log = until_exit.enter_context(worker.slot.path(_LOG).open("w"))
                worker.announce()
        except DpfairError as error:
            sys.stdout.buffer.write(f"{error}\n".encode())
            return
        print(worker.state.id, flush=True)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
        worker.run()


if __name__ == "__main__":
    main()
