"""Buttons that change the cache: they train, download or delete, or say what stands in the way."""

from collections.abc import Sequence

import streamlit as st

from dpfair import hosting
from dpfair.data import catalog
from dpfair.jobs import control, state
from dpfair.jobs.plan import duration, plan
from dpfair.jobs.request import Request
from dpfair.report.plain_text import for_markdown
from dpfair.specs import RunSpec
from dpfair.store import datasets, removal
from dpfair.ui import choices, writing
from dpfair.ui.progress import attempt
from dpfair.ui.screen import Screen, forget_dataset_choices


def download(name: str, place: str) -> None:
    entry = catalog.CATALOG[name]
    assert entry.download
    st.button(
        f"Download {entry.about.title} ({entry.download.megabytes} MB)",
        key=f"download-{name}-{place}",
        icon=":material/download:",
        on_click=attempt,
        args=(control.start, Request("fetch", (name,))),
        disabled=bool(state.running()) or hosting.read_only(),
    )


def delete(name: str) -> None:
    def for_good() -> None:
        with state.exclusively():
            removal.delete(name)
        if choices.made().get("data") == name:
            choices.choose(data=None)
            forget_dataset_choices()

    with st.popover("Delete this dataset", icon=":material/delete:", key=f"ask-{name}", disabled=hosting.read_only()):
        st.write("This removes dpfair's copy of the rows, and every result and export made from them.")
        st.button("Delete for good", key=f"delete-{name}", type="primary", on_click=attempt, args=(for_good,))


def way_out(name: str) -> None:
    """For a dataset that cannot be shown at all."""
    if name in catalog.CATALOG and not catalog.is_available(name):
        download(name, "remedy")
    elif name in datasets.own_names():
        delete(name)


def start(screen: Screen, label: str, request: Request, why: str) -> None:
    """A button that starts the job and states its time; or what stands in the way of it."""
    name = screen.info.about.name
    with st.container(border=True):
        st.markdown(for_markdown(why))
        if screen.locked:
            st.caption("Training is locked while presenting." if screen.presenting else "This dpfair is read-only.")
            return
        if not datasets.is_available(name):
            st.caption("Training needs the data, which is not on this computer.")
            download(name, label)
            return
        if (here := datasets.load(name).info).fingerprint != screen.info.fingerprint:
            writing.warnings(here.about.warnings)
            st.caption("The data on this computer has other rows than these, so it needs results of its own.")
            label, request = "Run the study on your rows", Request("study", (name,))
        busy = bool(state.running())
        st.button(
            f"{label} (about {duration(plan(request).seconds)})",
            key=f"start-{why}",
            type="primary",
            on_click=attempt,
            args=(control.start, request),
            disabled=busy,
        )
        if busy:
            st.caption("A job is running; its progress is in the sidebar.")


def train(screen: Screen, missing: Sequence[RunSpec], why: str) -> None:
    if missing:
        start(screen, "Train", Request("train", (screen.info.about.name,), tuple(missing)), why)
