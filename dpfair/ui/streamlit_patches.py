"""Adjusting Streamlit, BLAS and Altair for the dashboard's whole process, once, as it starts."""

import math
import time

from altair.utils.schemapi import disable_debug_mode
from streamlit import net_util
from streamlit.runtime.media_file_manager import MediaFileManager
from threadpoolctl import threadpool_limits

_SECONDS_BETWEEN_SWEEPS = 10


def configure() -> None:
    _never_look_up_addresses()
    _keep_downloads_until_fetched()
    threadpool_limits(1, user_api="blas")  # its idle threads spin, and take the cores that the browser and jobs need
    disable_debug_mode()  # else Altair validates every part of a chart as it is built, which is most of a redraw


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
