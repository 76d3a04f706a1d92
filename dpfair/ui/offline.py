"""Keep Streamlit from calling out."""

from streamlit import net_util


def stay_offline() -> None:
    """Streamlit asks an outside host for this computer's address, to print it and to check foreign origins."""
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
