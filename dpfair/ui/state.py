"""What the user has chosen, as text by parameter. It lasts across pages, and is mirrored in the page's address.

Only choices that were made are kept, because most defaults depend on the dataset. Streamlit's own binding of widgets
to the address is not used: it cannot tell a default from a choice, and drops a mangled value without a word.
"""

from collections.abc import Callable, Collection
from typing import Any

import streamlit as st

from dpfair.errors import DpfairError, message_for
from dpfair.settings.option import Option
from dpfair.text import for_markdown

_CHOICES, _PAGE, _LAST_ADDRESS, _IGNORED = "choices", "page", "last address", "ignored choices"
_LONGEST_QUOTE = 40


def choices() -> dict[str, str]:
    """Return every choice made so far. A new browser tab starts with those in its address."""
    if _CHOICES not in st.session_state:
        st.session_state[_CHOICES] = st.query_params.to_dict()
    made: dict[str, str] = st.session_state[_CHOICES]
    return made


def choose(**values: object) -> None:
    """Make some choices, by parameter. None goes back to the default."""
    for parameter, value in values.items():
        if value is None:
            choices().pop(parameter, None)
        else:
            choices()[parameter] = _as_text(value)


def current_page() -> str:
    return str(st.session_state[_PAGE])


def has_server() -> bool:
    """Say whether a browser asked for this page. A script can also be run without one, as tests do."""
    return bool(st.context.url)


def read_address(page: str) -> None:
    """Start a page. If its address has changed and the choices have not, that was Back or Forward: follow it."""
    st.session_state[_PAGE] = page
    if st.session_state.get(_LAST_ADDRESS) == choices():
        st.session_state[_CHOICES] = st.query_params.to_dict()
        st.session_state[_LAST_ADDRESS] = st.query_params.to_dict()  # the next Back may cut this page short


def write_address() -> None:
    """End a page by putting the choices in its address."""
    st.session_state[_LAST_ADDRESS] = dict(choices())
    if st.query_params.to_dict() != choices():
        st.query_params.from_dict(choices())


def take_ignored() -> dict[str, str]:
    """Return, and forget, the choices that were dropped because their values are not valid."""
    ignored: dict[str, str] = st.session_state.pop(_IGNORED, {})
    return ignored


def read(parameter: str, default: Any, parse: Callable[[str], Any]) -> Any:
    """Return a choice's value. If ``parse`` refuses it, drop the choice and return the default."""
    if parameter not in choices():
        return default
    try:
        return parse(choices()[parameter])
    except (ValueError, KeyError):
        st.session_state.setdefault(_IGNORED, {})[parameter] = choices().pop(parameter)[:_LONGEST_QUOTE]
        return default


def read_one_of(parameter: str, default: Any, allowed: Collection[Any]) -> Any:
    """Return the allowed value that was chosen."""
    by_text = {_as_text(value): value for value in allowed}
    return read(parameter, default, lambda text: by_text[text])


def read_option(option: Option, default: Any) -> Any:
    """Return the value chosen for a declared option, within its limits."""
    if not option.in_dashboard:
        return default
    if option.type is bool:
        return read_one_of(option.parameter, default, (False, True))
    if option.limits:
        return read(option.parameter, default, lambda text: option.checked(float(text)))
    return read(option.parameter, default, option.checked)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(int(value) if isinstance(value, bool) else value)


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
