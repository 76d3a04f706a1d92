"""Open the dashboard."""

import gc
import os
import signal
import socket
from typing import NoReturn

from dpfair import hosting, paths
from dpfair.cli import output
from dpfair.errors import SettingError
from dpfair.jobs import state


def serve(host: str, port: int) -> None:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise SettingError(
            f"Cannot listen on {host}, port {port}: {reason}. Is dpfair already running? Choose another --port."
        ) from error
    # A browser elsewhere knows this computer by a name that we cannot guess.
    hosts = (host, "localhost", "127.0.0.1") if hosting.is_loopback(host) else ("*",)
    flags = [f"--server.address={host}", f"--server.port={port}", *(f"--server.allowedHosts={name}" for name in hosts)]
    flags.append("--logger.hideWelcomeMessage=true")  # and with it Streamlit's offers, one of which covers the page

    from streamlit.web.cli import main as streamlit

    from dpfair.ui import warm_up

    warm_up.start()
    gc.freeze()  # what was imported lives for good, and walking through it would stall a redraw now and then
    signal.signal(signal.SIGINT, _stop_at_once)
    address = f"[{host}]" if ":" in host else host
    print(f"dpfair's dashboard is at http://{address}:{port}. Press Ctrl-C to stop it.", flush=True)
    try:
        streamlit(["run", str(paths.DASHBOARD / "app.py"), *flags], prog_name="dpfair")
    finally:
        _mention_job()


def _stop_at_once(*_: object) -> NoReturn:
    """Streamlit takes Ctrl-C over once it is up. Until then it would answer with a traceback."""
    output.warn("Stopped.")
    _mention_job()
    os._exit(130)


def _mention_job() -> None:
    if job := state.running():
        output.warn(f"{job.title} goes on in the background. Start dpfair again to watch or cancel it.")
