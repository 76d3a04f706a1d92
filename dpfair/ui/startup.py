"""Setting up the dashboard's whole process once: no look-ups of outside hosts, one BLAS thread, and fast Altair."""

from altair.utils.schemapi import disable_debug_mode
from streamlit import net_util
from threadpoolctl import threadpool_limits


def configure() -> None:
    # Streamlit asks an outside host for this computer's address, to print it and to check foreign origins.
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
    threadpool_limits(1, user_api="blas")  # its idle threads spin, and take the cores that the browser and jobs need
    disable_debug_mode()  # else Altair validates every part of a chart as it is built, which is most of a redraw
