"""A child process with a cap on its memory and time, for the libraries that can abort or use up either.

Files are read there and charts are drawn there, so that neither can end the dashboard.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psutil

from dpfair.errors import DpfairError
from dpfair.paths import environment_for_children

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 300

Submit = Callable[..., Future[Any]]
"""Takes a function and its arguments, and calls it in the child."""


@contextmanager
def started(failure: DpfairError) -> Iterator[Submit]:
    """Start a child. If it dies or passes a cap, each call's result raises ``failure``."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([sys.executable, "-P", "-m", __name__], env=environment_for_children(), **pipes) as process,
        ThreadPoolExecutor(1) as in_turn,
    ):

        def submit(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Future[Any]:
            return in_turn.submit(_call, process, failure, partial(function, *arguments, **keywords))

        threading.Thread(target=_watch, args=(psutil.Process(process.pid),), daemon=True).start()
        try:
            yield submit
        finally:
            process.kill()


def _watch(process: psutil.Process) -> None:
    """The system's own limit is on addresses, of which the chart library reserves far more than it uses."""
    most_bytes, deadline = min(MOST_BYTES, 0.8 * psutil.virtual_memory().available), time.monotonic() + MOST_SECONDS
    with suppress(psutil.Error):  # it has ended
        family = [process]
        while sum(each.memory_info().rss for each in family) < most_bytes and time.monotonic() < deadline:
            time.sleep(0.05)
            family = [process, *process.children()] if os.name == "nt" else family  # there, a launcher starts Python
        for each in family:
            each.kill()


def _call(process: Any, failure: DpfairError, call: Callable[[], Any]) -> Any:
    try:
        pickle.dump(call, process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
        result = pickle.load(process.stdout)
    except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
        with suppress(OSError):
            process.stdin.close()
        raise failure from error
    if isinstance(result, Exception):
        raise failure if isinstance(result, MemoryError) else result
    return result


if __name__ == "__main__":
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that a library prints is taken for a result
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        try:
            outcome = pickle.load(sys.stdin.buffer)()
        except Exception as raised:
            outcome = raised
        pickle.dump(outcome, results, pickle.HIGHEST_PROTOCOL)
        results.flush()
