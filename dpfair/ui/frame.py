"""The frame around every page: navigation, the sidebar, and errors as messages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from dpfair import hosting
from dpfair.data import catalog
from dpfair.errors import DpfairError, explained
from dpfair.report.plain_text import for_markdown
from dpfair.store.results import Store
from dpfair.ui import buttons, choices, process, progress, retrain, screen, sidebar

PAGES = {
    "Overview": "app.py",
    "Groups": "pages/Groups.py",
    "Trade-offs": "pages/Trade-offs.py",
    "Privacy": "pages/Privacy.py",
    "Study": "pages/Study.py",
    "Data": "pages/Data.py",
}
_EXPERT_PAGES = ("Study", "Data")
_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")

process.configure()


@contextmanager
def page(name: str) -> Iterator[screen.Screen]:
    """Draw the frame, and give the page's body what has been chosen."""
    if st.context.url:  # there is a browser, and so a server
        hosting.protect_if_public(st.get_option("server.address"))
    st.set_page_config(page_title=f"{name} · dpfair", page_icon=Path(__file__).with_name("icon.png"), layout="wide")
    choices.begin(name)
    presenting = choices.option("present", False, (False, True))
    if presenting and name in _EXPERT_PAGES:
        st.switch_page(PAGES["Overview"], query_params=choices.made())
    st.html(f"<style>{_STYLE}{'html { font-size: 19px !important; }' if presenting else ''}</style>")
    _navigation(presenting)
    notices, store, now, other = st.container(), Store.default(), None, None
    with errors_as_messages():
        with st.sidebar:
            progress.show(locked=presenting or hosting.read_only())
            chosen = sidebar.dataset(store)
        now = screen.current(store, chosen, presenting)
        with st.sidebar:
            other = sidebar.controls(now)
            retrain.button(now)
    if now is None:
        buttons.way_out(choices.made().get("data", catalog.DEFAULT))
        st.stop()
    with errors_as_messages():
        yield now
    for notice in _notices(store):
        notices.info(for_markdown(notice))
    choices.publish()
    if other:
        sidebar.show_other(other, now)


def _notices(store: Store) -> Iterator[str]:
    """Why the page may show something else than was asked for."""
    if refused := choices.take_refused():
        notice = f"Part of this address is not valid here, so the default is shown for: {', '.join(refused)}."
        if any(part.startswith("data=") for part in refused):
            notice += " That dataset is not in this cache: add its file on the Data page."
        yield notice
    if damaged := store.damaged():
        notice = f"{len(damaged)} damaged cache file(s) were set aside. What they held is trained again when you ask."
        if "study" in damaged:
            notice += (
                " A study was among them, so Baseline and Your setting may be other networks until you run it again."
            )
        yield notice


def _navigation(presenting: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="navigation"):
        for label, file in PAGES.items():
            if not (presenting and label in _EXPERT_PAGES):
                st.page_link(file, label=label, query_params=choices.made())
        st.space("stretch")
        choices.switch("present", "Present", help="Large type, no expert controls, and no training.")


@contextmanager
def errors_as_messages() -> Iterator[None]:
    try:
        yield
    except (DpfairError, OSError) as error:
        st.error(for_markdown(explained(error)))
    except Exception:
        logging.getLogger("dpfair").exception("A page failed")
        st.error("Something went wrong on this page. Reload it; the details are in the terminal that runs dpfair.")
