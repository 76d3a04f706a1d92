"""Starting a worker process, and exchanging messages with it."""

import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from dpfair.jobs.messages import Order, Question


class WorkerHandle:
    """A worker that runs this copy of dpfair. Any thread may send it a message."""

    def __init__(self, *flags: str) -> None:
        import_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  (closed when the worker has ended)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dpfair.jobs.worker", *flags],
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
