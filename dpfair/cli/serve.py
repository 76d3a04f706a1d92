"""Open the dashboard."""

import os
import socket

from dpfair import hosting, paths
from dpfair.errors import SettingError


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

    from streamlit.web.cli import main as streamlit

    from dpfair.ui import offline, warm_up

    offline.stay_offline()
    warm_up.start()
    streamlit(["run", str(paths.DASHBOARD / "app.py"), *flags], prog_name="dpfair")
