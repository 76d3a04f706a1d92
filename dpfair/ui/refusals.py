"""Errors from a button's callback, kept so that the sidebar can show them."""

from collections.abc import Callable

import streamlit as st

from dpfair.errors import DpfairError, message_for

_REFUSAL = "refusal"


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """Call an action, and keep its error if it raises one."""
    st.session_state.pop(_REFUSAL, None)
    try:
        action(*arguments)
    except (DpfairError, OSError) as error:
        st.session_state[_REFUSAL] = message_for(error)


def take_refusal() -> str | None:
    """Return, and forget, the error of the last attempt."""
    refusal: str | None = st.session_state.pop(_REFUSAL, None)
    return refusal
