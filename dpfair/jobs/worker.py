"""The worker process. It reads its order from standard input, and answers with the job's id or a refusal."""

import json
import multiprocessing
import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NoReturn

import psutil

from dpfair import paths
from dpfair.errors import DpfairError, StoreError
from dpfair.jobs import state
from dpfair.jobs.processes import give_way, is_alive
from dpfair.jobs.request import Request
from dpfair.store import files

_RESERVE = "reserve"  # given up at the end, so that there is room to report a full disk


class Job:
    def __init__(self, job_id: str, request: Request, owner: int | None) -> None:
        self.request, self.state = request, state.State(job_id, request.title)
        self.owner = psutil.Process(owner) if owner else None
        self.progress: Any = None
        self._writing = threading.Lock()

    def announce(self) -> None:
        for leftover in state.path("").glob("cancel-*"):
            leftover.unlink()
        files.write_atomically(state.path(_RESERVE), os.urandom(2**16))
        state.write("request.json", self.request)
        state.write("state.json", self.state)

    def run(self) -> NoReturn:
        threading.Thread(target=self._watch, daemon=True).start()
        if self.request.is_long:
            give_way()
        try:
            from dpfair.jobs import plan, tasks  # only now, so that the job starts at once

            self.progress = tasks.Progress(plan.plan(self.request))
            tasks.perform(self.request, self.progress)
        except DpfairError as error:
            self._end("failed", str(error))
        except Exception as error:
            traceback.print_exc()
            self._end("failed", f"The job stopped on {error!r}; see {state.path('log.txt')}. {state.RESUMABLE}")
        self._end("done", "")

    def _watch(self) -> None:
        while not state.path(f"cancel-{self.state.id}").exists() and (not self.owner or is_alive(self.owner)):
            if not state.path(_RESERVE).exists():
                self._end("failed", state.REMOVED)
            with self._writing, suppress(StoreError):
                state.write("state.json", self._now())
            time.sleep(0.2)
        self._end("cancelled", f"Cancelled. {state.RESUMABLE}")

    def _now(self) -> state.State:
        if not (progress := self.progress):
            return self.state
        total = max(progress.plan.remaining, progress.fits)
        share = min(progress.share, 1.0)
        return replace(
            self.state, share=share, fits=progress.fits, total_fits=total, seconds_left=progress.seconds_left
        )

    def _end(self, status: Any, message: str) -> NoReturn:
        """Exits at once, whatever the other thread is doing: every write is atomic."""
        self._writing.acquire()
        try:
            state.path(_RESERVE).unlink(missing_ok=True)
            state.write("state.json", replace(self._now(), status=status, message=message, seconds_left=None))
        finally:
            with suppress(Exception):  # nothing may keep the process from ending
                for child in multiprocessing.active_children():
                    psutil.Process(child.pid).kill()
                if status != "done":
                    self._discard_partial_files()
            os._exit(0)

    def _discard_partial_files(self) -> None:
        from dpfair.data.download import discard_partial

        discard_partial()
        for folder in ("results", "staging"):
            files.discard_partial(paths.cache_dir() / folder)


def main() -> None:
    order = json.load(sys.stdin)
    job = Job(order["id"], Request.from_dict(order["request"]), order["owner"])
    with ExitStack() as held:
        try:
            held.enter_context(state.exclusively())
            with files.explain_write_errors(paths.cache_dir()):
                log = held.enter_context(state.path("log.txt").open("w"))
                job.announce()
        except DpfairError as error:
            sys.stdout.buffer.write(f"{error}\n".encode())
            return
        print(job.state.id, flush=True)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
        job.run()


if __name__ == "__main__":
    main()
