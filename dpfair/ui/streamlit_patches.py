"""Adjusting Streamlit's internals for the dashboard's whole process, once, as it starts."""

import math
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from streamlit import net_util
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.scriptrunner.script_cache import ScriptCache
from streamlit.web import bootstrap

_SECONDS_BETWEEN_SWEEPS = 10


@cache
def configure() -> None:
    _never_look_up_addresses()
    _keep_downloads_until_fetched()


def before_any_page(load: Callable[[], None]) -> None:
    """Call a function in the background once the server is up. Pages wait for it, or both would race to import."""
    loading, start, get_bytecode = (
        threading.Thread(target=load, daemon=True),
        bootstrap._on_server_start,
        ScriptCache.get_bytecode,
    )

    def once_loaded(scripts: ScriptCache, path: str) -> Any:
        loading.join()
        return get_bytecode(scripts, path)

    bootstrap._on_server_start = lambda server: (start(server), loading.start())  # type: ignore[assignment, func-returns-value]
    ScriptCache.get_bytecode = once_loaded  # type: ignore[method-assign, assignment]


def _never_look_up_addresses() -> None:
    """Stop Streamlit from asking an outside host for this computer's address, which it prints and checks origins by."""
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)


def _keep_downloads_until_fetched() -> None:
    """Space out Streamlit's sweeps of unused files.

    It sweeps after every run of any tab's script, and deletes a file made for a download at the second sweep. Every
    tab polls for jobs, so with two tabs open a report could be gone before the browser had fetched it.
    """
    sweep, last_sweep = MediaFileManager.remove_orphaned_files, -math.inf

    def sweep_now_and_then(manager: MediaFileManager) -> None:
        nonlocal last_sweep
        if time.monotonic() - last_sweep >= _SECONDS_BETWEEN_SWEEPS:
            last_sweep = time.monotonic()
            sweep(manager)

    MediaFileManager.remove_orphaned_files = sweep_now_and_then  # type: ignore[method-assign, assignment]
