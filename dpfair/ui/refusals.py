"""Errors from a button's callback, kept until the page is drawn and can show them."""

from collections.abc import Callable

import streamlit as st

from dpfair.errors import DpfairError, message_for
from dpfair.report.escaping import for_markdown

_REFUSAL = "refusal"


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """Call an action, and keep its error if it raises one."""
    st.session_state.pop(_REFUSAL, None)
    try:
        action(*arguments)
    except (DpfairError, OSError) as error:
        st.session_state[_REFUSAL] = message_for(error, on_page=True)


def show_refusal() -> None:
    """Show the error of the last attempt over the page, where it is seen however far the page is scrolled."""
    if refusal := st.session_state.pop(_REFUSAL, None):
        st.toast(for_markdown(refusal), icon=":material/error:", duration="infinite")
