"""The running job's progress, which floats over every page, and the jobs that failed or were cancelled."""

import itertools
import time

import streamlit as st

from dpfair.report.escaping import for_markdown
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, datasets, jobs
from dpfair.service.jobs import JobState, UnfinishedJob
from dpfair.ui.context import Viewer
from dpfair.ui.refusals import attempt

_LAST_SEEN = "job last seen"
_AWAITED_POLL_SECONDS = 1.0
_NEARLY_DONE_SECONDS = 2.0


def draw(viewer: Viewer) -> None:
    """Draw the job's progress and keep polling it.

    When a job starts or ends, or a dataset is added or deleted, the whole page is drawn again.
    """
    workspace = viewer.workspace
    job, own_datasets = jobs.job_state(workspace), datasets.own_names(workspace)
    is_running = bool(job and job.status == "running")
    # Each poll costs the browser some work, so only a job that someone is waiting for is polled often.
    is_awaited = job and is_running and not job.is_long
    calls = itertools.count()

    @st.fragment(run_every=_AWAITED_POLL_SECONDS if is_awaited else 2)
    def poll() -> None:
        may_wait = next(calls) > 0  # the first call is part of drawing the page; Streamlit makes the later ones
        latest = jobs.job_state(workspace)
        if _stage(latest) != _stage(job) or datasets.own_names(workspace) != own_datasets:
            st.rerun()
        if latest and latest.status == "running":
            _draw_running(viewer, latest)
            is_nearly_done = latest.seconds_left is not None and latest.seconds_left < _NEARLY_DONE_SECONDS
            if may_wait and is_awaited and is_nearly_done and _ends_before_next_poll(workspace, latest):
                st.rerun()

    poll()
    _announce_end(job)
    if viewer.may_train:
        for unfinished in jobs.unfinished_jobs(workspace):
            _draw_unfinished(workspace, unfinished, is_running)


def _stage(job: JobState | None) -> tuple[str, str] | None:
    return (job.id, job.status) if job else None


def _ends_before_next_poll(workspace: Workspace, job: JobState) -> bool:
    """Watch a job for most of the time between two polls, so that its results are drawn as soon as they exist."""
    deadline = time.monotonic() + 0.9 * _AWAITED_POLL_SECONDS
    while time.monotonic() < deadline:
        if _stage(jobs.job_state(workspace)) != _stage(job):
            return True
        time.sleep(0.02)
    return False


def _announce_end(job: JobState | None) -> None:
    """Say over the page that a job has just ended, since the top of the page may be out of view."""
    is_news = _LAST_SEEN in st.session_state and st.session_state[_LAST_SEEN] != _stage(job)
    st.session_state[_LAST_SEEN] = _stage(job)
    if job and is_news and job.status == "done":
        st.toast(for_markdown(f"{job.label}: finished."))
    elif job and is_news and job.status == "failed":
        st.toast(_ending(job), icon=":material/error:", duration="long")


def _ending(job: JobState) -> str:
    return for_markdown(f"{job.label}: {job.message_on_page or job.message}")


def _draw_running(viewer: Viewer, job: JobState) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center", key="progress"):
        fits = f": {job.fits:,} of {job.total_fits:,} fits" if job.total_fits > 1 else ""
        left = "starting…" if job.seconds_left is None else f"about {duration(job.seconds_left)} left"
        st.progress(job.share, for_markdown(f"{job.label}{fits}; {left}"))
        if viewer.may_train:
            st.button("Cancel", on_click=attempt, args=(jobs.cancel_job, viewer.workspace, job.id))


def _draw_unfinished(workspace: Workspace, unfinished: UnfinishedJob, is_busy: bool) -> None:
    """Say that a job failed or was cancelled, and offer to resume it."""
    state = unfinished.state
    show = st.error if state.status == "failed" else st.info
    with st.container(horizontal=True, vertical_alignment="center"):
        show(_ending(state))
        if unfinished.to_resume:
            resume = jobs.start_job, workspace, unfinished.to_resume
            st.button("Resume", key=f"resume-{state.id}", on_click=attempt, args=resume, disabled=is_busy)
        st.button("Dismiss", key=f"dismiss-{state.id}", on_click=attempt, args=(jobs.dismiss_job, workspace, state.id))
