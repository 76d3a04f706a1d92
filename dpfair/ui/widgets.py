"""Streamlit widgets that show a choice from ``state``, and make a new one when they are moved."""

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair.metrics import definitions
from dpfair.settings.option import Option
from dpfair.settings.view import DecisionTerms
from dpfair.ui import state

T = TypeVar("T")

_KEYS, _BEING_MOVED, _LABELS = "widget keys", "widget being moved", "labels of choices"
_STARTS, _KEPT, _OPEN_FOLDS = "starting values", "kept values", "open folds"
_MOST_LABELLED_STOPS = 9

LIMIT_BOX: dict[str, Any] = {"value": None, "placeholder": "No limit"}
"""The options of a box that may be emptied. Without that ``value``, emptying it would give the least number."""


def bound(
    widget: Callable[..., Any],
    parameter: str,
    value: Any,
    /,
    *arguments: Any,
    to_choice: Callable[[Any], Any] = lambda value: value,
    after_change: Callable[[], None] | None = None,
    is_outdated: bool = False,
    **options: Any,
) -> Any:
    """Draw a widget that shows ``value`` and, when it is moved, sets a parameter to ``to_choice`` of its new value.

    The browser can be a run or two behind. A widget whose value was changed under it would report its old one as a
    move, so it is replaced by one with a new key. The widget being moved is left alone, or it would be pulled back.
    """
    session, first_key = st.session_state, f"{parameter}-{getattr(widget, '__name__', '')}"
    keys = session.setdefault(_KEYS, {})
    key = keys.get(first_key, first_key)
    if is_outdated or session.get(key, value) != value:
        key = keys[first_key] = f"{first_key}-{uuid.uuid4().hex}"
    this_widget = key, state.current_page()
    if session.get(_BEING_MOVED) != this_widget:
        session[key] = value

    def on_change() -> None:
        # After a run that was cut short, Streamlit reports widgets that nobody moved, replaced ones among them.
        was_replaced = key != keys.get(first_key, first_key)
        if was_replaced or (session[key] == value and session.get(_BEING_MOVED) != this_widget):
            return
        session[_BEING_MOVED] = this_widget
        state.choose(**{parameter: to_choice(session[key])})
        if after_change:
            after_change()

    return widget(*arguments, key=key, on_change=on_change, **options)


def end_of_page() -> None:
    """Note that a page was drawn whole, so the browser has caught up with the widget that was being moved."""
    st.session_state.pop(_BEING_MOVED, None)


def pick(
    widget: Callable[..., Any],
    parameter: str,
    label: str,
    labels: Mapping[T, str],
    default: T | None = None,
    **options: Any,
) -> T:
    """Draw a widget that offers the keys of ``labels``, and return the chosen one; by default, the first."""
    value: T = state.valid_choice(parameter, next(iter(labels)) if default is None else default, labels)
    # The browser reports a choice by its label, so after a dataset is renamed it would report one that is gone.
    earlier = st.session_state.setdefault(_LABELS, {}).get(parameter, {})
    st.session_state[_LABELS][parameter] = dict(labels)
    is_relabelled = earlier.get(value, labels[value]) != labels[value]
    bound(widget, parameter, value, label, list(labels), format_func=labels.get, is_outdated=is_relabelled, **options)
    return value


def pick_or_none(option: Option, labels: Mapping[str, str], none: str, **options: Any) -> str | None:
    """Draw a list of an option's values after an entry for none, and return the chosen one."""
    value: str | None = state.valid_choice(option.parameter, None, labels)
    shown = {"": none, **labels}
    options = {"format_func": shown.get, "to_choice": lambda chosen: chosen or None, "help": option.help, **options}
    bound(st.selectbox, option.parameter, value or "", option.label, list(shown), **options)
    return value


def pick_metric(parameter: str, label: str, metrics: Sequence[str], terms: DecisionTerms) -> str:
    """Draw a list of metrics or gaps, and return the one to show for the chosen one."""
    labels = {key: definitions.label_of(definitions.metric_to_show(key, terms), terms) for key in metrics}
    return definitions.metric_to_show(pick(st.selectbox, parameter, label, labels, width=280), terms)


def stop_slider(parameter: str, value: float, label: str, stops: Sequence[float], **options: Any) -> None:
    """Draw a slider that rests only at these stops, and write them beneath it. With one stop, it cannot be moved."""
    if len(stops) == 1:
        st.caption(f"{label}. Only {value:g} is trained.")
        return
    every = math.ceil(len(stops) / _MOST_LABELLED_STOPS)
    texts = ["" if at % every else f"{stop:.3g}" for at, stop in enumerate(stops)]
    marks = "".join(f'<span style="left:{at / (len(stops) - 1):.1%}">{text}</span>' for at, text in enumerate(texts))
    with st.container(gap=None, key=f"stops-{parameter}"):
        bound(st.select_slider, parameter, value, label, stops, format_func="{:.12g}".format, **options)
        st.html(f'<div class="stops" aria-hidden="true">{marks}</div>')


def switch(parameter: str, label: str, **options: Any) -> bool:
    """Draw a toggle that is off by default, and return whether it is on."""
    value: bool = state.valid_choice(parameter, False, (False, True))
    bound(st.toggle, parameter, value, label, **options)
    return value


def tabs(parameter: str, labels: Mapping[T, str]) -> tuple[T, Sequence[Any]]:
    """Draw a tab for each key of ``labels``. Return the key of the open one, and every tab's container."""
    open_tab: T = state.valid_choice(parameter, next(iter(labels)), labels)
    keys = {label: key for key, label in labels.items()}  # Streamlit reports a tab by its label
    containers = bound(st.tabs, parameter, labels[open_tab], list(keys), to_choice=keys.get)
    return open_tab, containers


def fold(title: str) -> DeltaGenerator:
    """Draw an expander that stays open from one page to the next."""
    key = f"fold-{title}"

    def remember() -> None:
        st.session_state[_OPEN_FOLDS][title] = st.session_state[key]

    return st.expander(title, is_open(title), key=key, on_change=remember)


def is_open(title: str) -> bool:
    """Say whether the user has left the ``fold`` of this title open."""
    return bool(st.session_state.setdefault(_OPEN_FOLDS, defaultdict(bool))[title])


def option_input(option: Option, value: Any, /, label: str | None = None, **options: Any) -> None:
    """Draw the usual widget for a declared option: a toggle, a list, or a box for a number or for text."""
    shown = option.parameter, value, label or option.label
    options = {"help": option.help or None, **options}
    if option.type is bool:
        bound(st.toggle, *shown, **options)
    elif option.choices:
        bound(st.selectbox, *shown, list(option.choices), format_func=option.choices.get, **options)
    elif option.limits:
        low, high = map(option.type, option.limits)
        if option.type is float:  # the buttons beside the box change the leading digit
            options = {"format": "%g", "step": 10.0 ** math.floor(math.log10(abs(value or 0) or 0.1)), **options}
        bound(st.number_input, *shown, min_value=low, max_value=high, **options)
    else:
        bound(st.text_input, *shown, **options)


def points_input(option: Option, value: float | None, /, **options: Any) -> None:
    """Draw a box in percentage points for an option that runs from 0 to at most 1."""
    _, most = option.limits or (0, 1)
    scale: dict[str, Any] = {"min_value": 0.0, "max_value": 100.0 * most, "step": 0.5, "format": "%.1f"}
    label, points = f"{option.label} (points)", value and round(100 * value, 8)
    bound(
        st.number_input,
        option.parameter,
        points,
        label,
        to_choice=lambda typed: typed and round(typed / 100, 10),
        **scale,
        **options,
    )


def starting_value(name: str, widget_key: str, default: T) -> T:
    """Return what a widget should start with: the last value passed to ``keep_value`` under this name, or the default.

    A widget gets a new key when what it offers changes, and is dropped when an error ends the page above it.
    """
    starts = st.session_state.setdefault(_STARTS, {})
    if widget_key not in st.session_state or name not in starts:
        kept = st.session_state.get(_KEPT, {}).get(name)
        starts[name] = default if kept is None else kept
    start: T = starts[name]
    return start


def keep_value(name: str, value: object) -> None:
    """With None, the next widget under this name starts with its default."""
    st.session_state.setdefault(_KEPT, {})[name] = value
