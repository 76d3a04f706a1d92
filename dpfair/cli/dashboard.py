"""Serving the dashboard, which is what ``dpfair`` does without a command."""

import gc
import os
import signal
import socket
from typing import NoReturn

from dpfair import paths
from dpfair.cli import output
from dpfair.errors import SettingError
from dpfair.store.cache import READ_ONLY_VARIABLE, is_loopback
from dpfair.workspace import Workspace


def serve(read_only: bool | None, host: str, port: int) -> None:
    workspace = Workspace.from_environment(read_only, host)
    _check_port(host, port)
    # Streamlit gives a page no arguments, so each makes its workspace from the environment, as under `streamlit run`.
    os.environ[READ_ONLY_VARIABLE] = str(int(workspace.read_only))

    from streamlit.web.cli import main as streamlit

    from dpfair.ui import frame, overview  # noqa: F401  (imported now, or two threads would race to import it)

    def stop_at_once(*_: object) -> NoReturn:
        """Handle Ctrl-C until Streamlit is up and takes it over. Before that, it would answer with a traceback."""
        output.inform("Stopped.")
        _mention_running_job(workspace)
        os._exit(130)

    overview.build_first_view(workspace)
    gc.freeze()  # what was imported lives for good, and walking through it would stall a redraw now and then
    gc.enable()
    signal.signal(signal.SIGINT, stop_at_once)
    address = f"[{host}]" if ":" in host else host
    print(f"dpfair's dashboard is at http://{address}:{port}. Press Ctrl-C to stop it.", flush=True)
    try:
        streamlit(["run", str(paths.DASHBOARD / "app.py"), *_streamlit_flags(host, port)], prog_name="dpfair")
    finally:
        _mention_running_job(workspace)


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


def _mention_running_job(workspace: Workspace) -> None:
    if job := workspace.worker.running():
        output.inform(f"{job.title} goes on in the background. Start dpfair again to watch or cancel it.")
