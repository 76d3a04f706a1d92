"""Starting jobs from a page, and watching them from the sidebar."""

from collections.abc import Callable, Sequence

import streamlit as st

from dpfair import paths
from dpfair.data import catalog
from dpfair.errors import DpfairError
from dpfair.jobs import control, state
from dpfair.jobs.plan import duration, plan
from dpfair.jobs.request import Request
from dpfair.report.plain_text import for_markdown
from dpfair.specs import RunSpec
from dpfair.store import datasets
from dpfair.ui import choices
from dpfair.ui.screen import Screen, forget_dataset_choices


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """For a button's callback, where nothing can be drawn: a refusal waits for the sidebar."""
    st.session_state.pop("refusal", None)
    try:
        action(*arguments)
    except DpfairError as error:
        st.session_state["refusal"] = str(error)


def is_running() -> bool:
    now = state.current()
    return now is not None and now.status == "running"


def progress(locked: bool) -> None:
    """Every tab polls the job's state, and redraws its page when a job starts or ends."""
    now = state.current()
    drawn_for = now and (now.id, now.status)
    # Each poll costs the browser some work, so only a job that someone is waiting for is polled often.
    awaited = now and now.status == "running" and (request := state.last_request()) and request.kind != "study"

    @st.fragment(run_every=0.5 if awaited else 2)
    def watch() -> None:
        latest = state.current()
        if (latest and (latest.id, latest.status)) != drawn_for:
            st.rerun()
        if latest and latest.status == "running":
            _running(latest, locked)

    watch()
    with st.container():  # always there, so that the controls below keep their places
        if refusal := st.session_state.pop("refusal", None):
            st.error(for_markdown(refusal))
        elif now and now.message and not locked and st.session_state.get("dismissed") != now.id:
            _ended(now)


def _running(job: state.State, locked: bool) -> None:
    with st.container(border=True):
        fits = f": {job.fits:,} of {job.total_fits:,} fits" if job.total_fits > 1 else ""
        st.progress(job.share, f"**{job.title}**{fits}")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Starting…" if job.seconds_left is None else f"About {duration(job.seconds_left)} left")
            if not locked:
                st.button("Cancel", on_click=attempt, args=(control.cancel, job.id))


def _ended(job: state.State) -> None:
    (st.error if job.status == "failed" else st.info)(for_markdown(f"{job.title}: {job.message}"))
    with st.container(horizontal=True):
        if request := state.last_request():
            st.button("Resume", on_click=attempt, args=(control.start, request))
        st.button("Dismiss", on_click=st.session_state.update, args=({"dismissed": job.id},))


def download_button(name: str, place: str) -> None:
    entry = catalog.CATALOG[name]
    assert entry.download
    st.button(
        f"Download {entry.about.title} ({entry.download.megabytes} MB)",
        key=f"download-{name}-{place}",
        icon=":material/download:",
        on_click=attempt,
        args=(control.start, Request("fetch", (name,))),
        disabled=is_running() or paths.read_only(),
    )


def delete_button(name: str) -> None:
    def delete() -> None:
        with state.exclusively():
            datasets.delete(name)
        if choices.made().get("data") == name:
            choices.choose(data=None)
            forget_dataset_choices()

    with st.popover("Delete this dataset", icon=":material/delete:", key=f"ask-{name}", disabled=paths.read_only()):
        st.write("This removes dpfair's copy of the rows, and every result and export made from them.")
        st.button("Delete for good", key=f"delete-{name}", type="primary", on_click=attempt, args=(delete,))


def offer_remedy(name: str) -> None:
    """For a dataset that cannot be shown at all."""
    if name in catalog.CATALOG and not catalog.is_available(name):
        download_button(name, "remedy")
    elif name in datasets.own_names():
        delete_button(name)


def start_button(screen: Screen, label: str, request: Request, why: str) -> None:
    """A button that starts the job and states its time; or what stands in the way of it."""
    name = screen.sheet.about.name
    with st.container(border=True):
        st.markdown(for_markdown(why))
        if screen.locked:
            st.caption("Training is locked while presenting." if screen.presenting else "This dpfair is read-only.")
            return
        if not datasets.is_available(name):
            st.caption("Training needs the data, which is not on this computer.")
            download_button(name, label)
            return
        if datasets.load(name).sheet.fingerprint != screen.sheet.fingerprint:
            st.caption("The data on this computer has other rows than these, so it needs results of its own.")
            label, request = "Run the study on your rows", Request("study", (name,))
        busy = is_running()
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


def train_button(screen: Screen, missing: Sequence[RunSpec], why: str) -> None:
    if missing:
        start_button(screen, "Train", Request("train", (screen.sheet.about.name,), tuple(missing)), why)
