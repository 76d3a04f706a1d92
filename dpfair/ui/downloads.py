"""Download buttons whose file is made when it is asked for, and from the page as it is then.

A value that was typed reaches the server only when its box loses the focus, which may be by the very press on Download.
Streamlit would make the file from the page as it was last drawn. Here a press draws the page again, and the file waits.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from dpfair.errors import DpfairError

Maker = Callable[[], bytes | str]

_DOWNLOADS = "downloads"
_SECONDS_TO_WAIT = 60


@dataclass
class _Downloads:
    """One browser tab's buttons. Its script draws them in one thread, and Streamlit makes a file in another."""

    drawn: dict[str, Maker] = field(default_factory=dict)
    """The makers of the page that is being drawn, by their buttons' keys."""
    pressed: set[str] = field(default_factory=set)
    ready: dict[str, Maker | None] = field(default_factory=dict)
    """For each button that was pressed, its maker on the page drawn since; None if that page lacks the button."""
    changed: threading.Condition = field(default_factory=threading.Condition)

    def make_file(self, key: str) -> bytes | str:
        with self.changed:
            self.changed.wait_for(lambda: key in self.ready, _SECONDS_TO_WAIT)
            make = self.ready.pop(key, None)
        if not make:
            raise DpfairError("The page has changed, and no longer offers this file.")
        return make()


def button(label: str, make: Maker, file_name: str, key: str | None = None, **options: Any) -> None:
    """Draw a download button. It needs a ``key`` only if another on the page has the same file name."""
    downloads, key = _of_this_tab(), key or file_name
    if not options.get("disabled"):
        downloads.drawn[key] = make
    st.download_button(
        label,
        partial(downloads.make_file, key),
        file_name,
        key=key,
        on_click=downloads.pressed.add,
        args=(key,),
        **{"icon": ":material/download:", **options},
    )


def start_of_page() -> None:
    _of_this_tab().drawn.clear()


def end_of_page() -> None:
    """Hand each pressed button the maker that this page has for it."""
    downloads = _of_this_tab()
    with downloads.changed:
        downloads.ready.update({key: downloads.drawn.get(key) for key in (*downloads.pressed, *downloads.ready)})
        downloads.pressed.clear()
        downloads.changed.notify_all()


def _of_this_tab() -> _Downloads:
    downloads: _Downloads = st.session_state.setdefault(_DOWNLOADS, _Downloads())
    return downloads
