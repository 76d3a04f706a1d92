"""Waiting on, and looking for, the processes that a test started."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from dpfair.jobs.processes import is_alive


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


def job_processes(cache):
    """The worker on this test's own cache and its children, wherever they have been re-parented to."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            ours = any(word in command for word in ("dpfair.jobs.worker", "loky", "resource_tracker"))
            if ours and process.environ().get("DPFAIR_CACHE_DIR") == str(cache) and is_alive(process):
                found.append(process)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def dashboard(*flags, command=(sys.executable, "-m", "dpfair"), **options):
    """A cold server on loopback, in the test's environment. Its address is ``.url``."""
    port, environment = free_port(), {**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"}
    server = subprocess.Popen([*command, "--port", str(port), *flags], env=environment, **options)
    try:
        until(lambda: answers(port) or server.poll() is not None)
        assert server.poll() is None
        server.url = f"http://127.0.0.1:{port}"
        yield server
    finally:
        server.kill()
        server.wait()
