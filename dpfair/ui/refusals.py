"""Errors from a button's callback. Nothing can be drawn in a callback, so they are kept until the sidebar is drawn."""

from collections.abc import Callable

import streamlit as st

from dpfair.errors import DpfairError

_REFUSAL = "refusal"


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """Call an action, and keep its error if it raises one."""
    st.session_state.pop(_REFUSAL, None)
    try:
        action(*arguments)
    except DpfairError as error:
        st.session_state[_REFUSAL] = str(error)


def take_refusal() -> str | None:
    """Return, and forget, the error of the last attempt."""
    refusal: str | None = st.session_state.pop(_REFUSAL, None)
    return refusal
