"""Starting a dashboard on loopback and finding a job's processes, for the tests and the benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from dpfair.jobs.process import WARM_UP_FLAG, is_alive

T = TypeVar("T")


class Server(subprocess.Popen):
    url: str


def until(condition: Callable[[], T], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def dashboard(
    *flags: str, command: Sequence[Any] = (sys.executable, "-m", "dpfair"), **options: Any
) -> Iterator[Server]:
    """A cold server in this process's environment, once it listens. ``options`` are ``Popen``'s."""
    port, environment = free_port(), {**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"}
    server = Server([*command, "--port", str(port), *flags], env=environment, **options)
    try:
        until(lambda: answers(port) or server.poll() is not None)
        assert server.poll() is None
        server.url = f"http://127.0.0.1:{port}"
        yield server
    finally:
        server.kill()
        server.wait()


def interruptible() -> None:
    """A ``preexec_fn`` for a process that will be sent Ctrl-C, which one started in the background ignores."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def job_processes(cache: Path) -> list[psutil.Process]:
    """The worker that has a job on this cache, and its children."""
    return [process for process in worker_processes(cache) if not _is_standing_by(process)]


def _is_standing_by(process: psutil.Process) -> bool:
    try:
        return WARM_UP_FLAG in process.cmdline() and not any(
            file.path.endswith("log.txt") for file in process.open_files()
        )
    except psutil.Error:  # it has ended
        return True


def worker_processes(cache: Path) -> list[psutil.Process]:
    """Every worker on this cache and its children, wherever they have been re-parented to."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            ours = any(word in command for word in ("dpfair.jobs.process", "loky", "resource_tracker"))
            if ours and process.environ().get("DPFAIR_CACHE_DIR") == str(cache) and is_alive(process):
                found.append(process)
    return found
