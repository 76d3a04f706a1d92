"""What the user has chosen. It lives in the session, across pages, and is mirrored in the page's address.

Only choices that were made are kept, because most defaults depend on the dataset. Streamlit's own binding is not
used: it cannot tell a default from a choice, and drops a mangled value without a word.
"""

import math
import uuid
from collections.abc import Callable, Collection
from typing import Any

import streamlit as st

from dpfair.errors import SettingError
from dpfair.specs import LIMITS, checked

_KEY = "choices"


def made() -> dict[str, str]:
    if _KEY not in st.session_state:
        st.session_state[_KEY] = st.query_params.to_dict()
    chosen: dict[str, str] = st.session_state[_KEY]
    return chosen


def choose(**values: object) -> None:
    """None goes back to the default."""
    for name, value in values.items():
        if value is None:
            made().pop(name, None)
        else:
            made()[name] = _written(value)


def _written(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_written, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(int(value) if isinstance(value, bool) else value)


def begin(page: str) -> None:
    """Before any choice is read. An address that changed on the same page, not by a choice, was Back or Forward."""
    st.session_state["page"] = page
    if st.session_state.get("published") == (page, made()) != (page, st.query_params.to_dict()):
        st.session_state[_KEY] = st.query_params.to_dict()


def publish() -> None:
    st.session_state["published"] = st.session_state["page"], dict(made())
    st.session_state.pop("in hand", None)
    if st.query_params.to_dict() != made():
        st.query_params.from_dict(made())


def take_refused() -> list[str]:
    """The parts of the address that had to be ignored since this was last asked."""
    refused: list[str] = st.session_state.pop("refused", [])
    return refused


def read(name: str, default: Any, parse: Callable[[str], Any]) -> Any:
    if name not in made():
        return default
    try:
        return parse(made()[name])
    except (ValueError, KeyError):
        st.session_state.setdefault("refused", []).append(f"{name}={made().pop(name)[:40]}")
        return default


def option(name: str, default: Any, options: Collection[Any]) -> Any:
    return read(name, default, {_written(option): option for option in options}.__getitem__)


def number(name: str, default: Any, field: str | None = None, low: float = -math.inf, high: float = math.inf) -> Any:
    """A number within the limits of the spec's ``field``, if there is one, and of ``low`` and ``high``."""

    def parse(text: str) -> Any:
        if not (low <= float(text) <= high and math.isfinite(float(text))):
            raise SettingError(text)
        return checked(field, float(text)) if field in LIMITS else float(text)

    return read(name, default, parse)


def show(
    widget: Callable[..., Any],
    name: str,
    value: Any,
    *label: Any,
    then: Callable[[], None] | None = None,
    **options: Any,
) -> Any:
    """Draw a widget that shows ``value`` and, when moved, makes the choice called ``name``.

    The browser can be a run or two behind. A widget whose value was changed under it would report its old one as a
    move, so it is replaced instead; and the one in the user's hand is left alone, or it would be pulled back a step.
    """
    state, first_key = st.session_state, f"{name}-{getattr(widget, '__name__', '')}"
    keys = state.setdefault("widget keys", {})
    key = keys.get(first_key, first_key)
    if state.get(key, value) != value:
        key = keys[first_key] = f"{first_key}-{uuid.uuid4().hex}"
    this = key, state["page"]
    if state.get("in hand") != this:
        state[key] = value

    def changed() -> None:
        # After a run that was cut short, Streamlit reports widgets that nobody moved, replaced ones among them.
        if key != keys.get(first_key, first_key) or (state[key] == value and state.get("in hand") != this):
            return
        state["in hand"] = this
        choose(**{name: state[key]})
        if then:
            then()

    return widget(*label, key=key, on_change=changed, **options)


def pick(
    widget: Callable[..., Any], name: str, label: str, labels: dict[Any, str], default: Any = None, **options: Any
) -> Any:
    """One of ``labels``' keys, by default the first, read from the choices and drawn as ``widget``."""
    value = option(name, next(iter(labels)) if default is None else default, labels)
    show(widget, name, value, label, list(labels), format_func=labels.get, **options)
    return value


def switch(name: str, label: str, default: bool = False, **options: Any) -> bool:
    value: bool = option(name, default, (False, True))
    show(st.toggle, name, value, label, **options)
    return value


def tabs(name: str, labels: list[str]) -> str:
    """Draw tabs and say which is open. The page draws only that one, below them."""
    label: str = option(name, labels[0], labels)
    show(st.tabs, name, label, labels)
    return label
