"""Serving the dashboard, which is what ``dpfair`` does without a command."""

import ctypes
import gc
import os
import platform
import signal
import socket
import sys
from typing import NoReturn

from dpfair import paths
from dpfair.errors import SettingError
from dpfair.jobs.slot import JobSlot
from dpfair.paths import READ_ONLY_VARIABLE, is_loopback

_M_ARENA_MAX = -8


def serve(read_only: bool | None, host: str, port: int) -> None:
    """Listen as soon as Streamlit can, so that the browser loads its part while the pages' code is imported."""
    _check_port(host, port)
    if read_only is not None:  # Streamlit gives a page no arguments, so each reads the environment
        os.environ[READ_ONLY_VARIABLE] = str(int(read_only))

    if platform.libc_ver()[0] == "glibc":  # which would keep freed memory for each thread, a tenth more in all
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

    from streamlit.web.cli import main as streamlit

    from dpfair.ui import streamlit_patches

    def stop_at_once(*_: object) -> NoReturn:
        """Handle Ctrl-C until Streamlit is up and takes it over. Before that, it would answer with a traceback."""
        print("Stopped.", file=sys.stderr)
        _mention_running_job()
        os._exit(130)

    streamlit_patches.configure()
    streamlit_patches.before_any_page(_load_pages)
    signal.signal(signal.SIGINT, stop_at_once)
    address = f"[{host}]" if ":" in host else host
    print(f"dpfair's dashboard is at http://{address}:{port}. Press Ctrl-C to stop it.", flush=True)
    try:
        streamlit(["run", str(paths.DASHBOARD / "app.py"), *_streamlit_flags(host, port)], prog_name="dpfair")
    finally:
        _mention_running_job()


def _load_pages() -> None:
    from dpfair.ui import frame, overview

    gc.freeze()  # what was imported lives for good, and walking through it would stall a redraw now and then
    gc.enable()
    overview.build_first_view(frame.shared_workspace())


def _check_port(host: str, port: int) -> None:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise SettingError(
            f"Cannot listen on {host}, port {port}: {reason}. Is dpfair already running? Choose another --port."
        ) from error


def _streamlit_flags(host: str, port: int) -> list[str]:
    # A browser elsewhere knows this computer by a name that we cannot guess.
    allowed_hosts = (host, "localhost", "127.0.0.1") if is_loopback(host) else ("*",)
    return [
        f"--server.address={host}",
        f"--server.port={port}",
        *(f"--server.allowedHosts={name}" for name in allowed_hosts),
        "--logger.hideWelcomeMessage=true",  # and with it Streamlit's offers, one of which covers the page
    ]


def _mention_running_job() -> None:
    job = JobSlot(paths.cache_dir()).state()
    if job and job.status == "running":
        print(f"{job.title} goes on in the background. Start dpfair again to watch or cancel it.", file=sys.stderr)
