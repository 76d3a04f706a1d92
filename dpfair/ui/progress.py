"""The running or last job in the sidebar, and any refusal to start one."""

from collections.abc import Callable

import streamlit as st

from dpfair.errors import DpfairError
from dpfair.jobs import control, state
from dpfair.jobs.plan import duration
from dpfair.report.plain_text import for_markdown


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """For a button's callback, where nothing can be drawn: a refusal waits for the sidebar."""
    st.session_state.pop("refusal", None)
    try:
        action(*arguments)
    except DpfairError as error:
        st.session_state["refusal"] = str(error)


def show(locked: bool) -> None:
    """Every tab polls the job's state, and redraws its page when a job starts or ends."""
    now = state.current()
    drawn_for = now and (now.id, now.status)
    # Each poll costs the browser some work, so only a job that someone is waiting for is polled often.
    awaited = now and now.status == "running" and (request := state.last_request()) and not request.is_long

    @st.fragment(run_every=0.5 if awaited else 2)
    def watch() -> None:
        latest = state.current()
        if (latest and (latest.id, latest.status)) != drawn_for:
            st.rerun()
        if latest and latest.status == "running":
            _running(latest, locked)

    watch()
    if now and now.status == "done" and st.session_state.get("watched") == (now.id, "running"):
        st.toast(f"{now.title}: finished.")
    st.session_state["watched"] = drawn_for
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
