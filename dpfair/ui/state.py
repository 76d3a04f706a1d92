"""One browser tab's choices. They last across pages, and are mirrored in the page's address.

Streamlit's own binding of widgets to the address is not used: it cannot tell a default from a choice, and drops a
mangled value without a word.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from dpfair.analysis.request import Request, changes_for
from dpfair.data import catalog
from dpfair.errors import DpfairError, message_for
from dpfair.experiment import Experiment
from dpfair.settings.setting import RUNS, Setting
from dpfair.text import for_markdown
from dpfair.training.options import PRESET
from dpfair.ui.address import (
    CLIP,
    DATASET_PARAMETERS,
    GROUP_BY,
    NOISE,
    OF_A_BARE_ADDRESS,
    SETTING_PARAMETERS,
    PrivacyMode,
    Reader,
    as_text,
    to_address,
)

_CHOICES, _PAGE, _LAST_ADDRESS, _IGNORED = "choices", "page", "last address", "ignored choices"
_REMEMBERED = "choices by dataset"
_LONGEST_QUOTE = 40

_REFUSAL = "refusal"


def choices() -> dict[str, str]:
    """Return every choice made so far. A new browser tab starts with those in its address."""
    if _CHOICES not in st.session_state:
        st.session_state[_CHOICES] = _in_address()
    made: dict[str, str] = st.session_state[_CHOICES]
    return made


def _in_address() -> dict[str, str]:
    return st.query_params.to_dict() or dict(OF_A_BARE_ADDRESS)


def choose(**values: object) -> None:
    """Make some choices, by parameter. None goes back to the default."""
    for parameter, value in values.items():
        if value is None:
            choices().pop(parameter, None)
        else:
            choices()[parameter] = as_text(value)


def current_page() -> str:
    return str(st.session_state[_PAGE])


def has_server() -> bool:
    """Say whether a browser asked for this page. A script can also be run without one, as tests do."""
    return bool(st.context.url)


def read_address(page: str) -> None:
    """Start a page. If its address has changed and the choices have not, that was Back or Forward: follow it."""
    st.session_state[_PAGE] = page
    if st.session_state.get(_LAST_ADDRESS) == choices():
        st.session_state[_CHOICES] = _in_address()
        st.session_state[_LAST_ADDRESS] = _in_address()  # the next Back may cut this page short


def write_address() -> None:
    """End a page by putting the choices in its address. A bare one is spelled out only once, or it would trap Back."""
    written = _in_address() if _LAST_ADDRESS in st.session_state else st.query_params.to_dict()
    st.session_state[_LAST_ADDRESS] = dict(choices())
    if written != choices():
        st.query_params.from_dict(choices())


def take_ignored() -> dict[str, str]:
    """Return, and forget, the choices that were dropped because their values are not valid."""
    ignored: dict[str, str] = st.session_state.pop(_IGNORED, {})
    return ignored


def drop(invalid: Iterable[str]) -> None:
    """Forget choices whose values are not valid, and keep them for ``take_ignored``."""
    for parameter in dict.fromkeys(invalid):
        st.session_state.setdefault(_IGNORED, {})[parameter] = choices().pop(parameter)[:_LONGEST_QUOTE]


@contextmanager
def checked() -> Iterator[Reader]:
    """Give a reader for choices that are no part of a request, such as the open tab, and drop those that it refuses."""
    reader = Reader(choices())
    yield reader
    drop(reader.invalid)


def valid_choice(parameter: str, default: Any, allowed: Collection[Any]) -> Any:
    with checked() as reader:
        return reader.one_of(parameter, default, allowed)


def select_setting(experiment: Experiment, setting: Setting) -> None:
    """Make a private setting the user's own. Only what differs from the default enters the address."""
    info = experiment.info
    chosen = to_address(Request(info.about.name, changes_for(experiment.store, info, setting)), info)
    choose(**{parameter: chosen.get(parameter) for parameter in SETTING_PARAMETERS if parameter != RUNS.parameter})
    if setting.constraint and setting.constraint.column:  # so that the pages show the gap that it was trained to close
        choose(**{GROUP_BY.parameter: setting.constraint.column})
    follow_own_constraint()


def follow_own_constraint() -> None:
    """Have the Remedies tab price the setting's own constraint again, and not one that was picked there."""
    choose(remedy_for=None, remedy_by=None, remedy_within=None)


def select_defaults() -> None:
    """Drop every choice in the sidebar's "More settings"."""
    choose(**dict.fromkeys(set(SETTING_PARAMETERS) - {"privacy", PRESET.parameter}))
    follow_own_constraint()


def select_noise_and_clip(noise: float, clip_norm: float) -> None:
    choose(privacy=PrivacyMode.NOISE, **{NOISE.parameter: noise, CLIP.parameter: clip_norm})


def has_own_setting() -> bool:
    """Say whether the user has made any choice that bears on training."""
    return any(parameter in choices() for parameter in SETTING_PARAMETERS)


def select_default_setting() -> None:
    choose(**dict.fromkeys(SETTING_PARAMETERS))


def select_dataset(name: str | None) -> None:
    """Move to another dataset or, with None, to the default one."""
    choose(data=name)
    recall_dataset_choices()


def recall_dataset_choices() -> None:
    """Replace the last dataset's own choices with those that this tab last had for the one now chosen."""
    dataset = choices().get("data", catalog.DEFAULT)
    remembered = st.session_state.get(_REMEMBERED, {}).get(dataset, {})
    choose(**{parameter: remembered.get(parameter) for parameter in DATASET_PARAMETERS})


def was_shown(dataset: str) -> bool:
    """Say whether this tab has shown a dataset."""
    return dataset in st.session_state.get(_REMEMBERED, {})


def remember_dataset_choices(dataset: str) -> None:
    st.session_state.setdefault(_REMEMBERED, {})[dataset] = dict(choices())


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
