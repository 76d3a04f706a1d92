"""The sidebar's view of the running or the last job, and of any refusal to start one."""

import streamlit as st

from dpfair.report.escaping import for_markdown
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, jobs
from dpfair.service.jobs import JobState
from dpfair.ui.context import Viewer
from dpfair.ui.refusals import attempt, take_refusal

_LAST_SEEN, _DISMISSED = "job last seen", "job dismissed"


def draw(viewer: Viewer) -> None:
    """Draw the job's progress and keep polling it. When a job starts or ends, the whole page is drawn again."""
    job = jobs.job_state(viewer.workspace)
    # Each poll costs the browser some work, so only a job that someone is waiting for is polled often.
    is_awaited = job and job.status == "running" and not job.is_long

    @st.fragment(run_every=0.5 if is_awaited else 2)
    def poll() -> None:
        latest = jobs.job_state(viewer.workspace)
        if _stage(latest) != _stage(job):
            st.rerun()
        if latest and latest.status == "running":
            _draw_running(viewer, latest)

    poll()
    if job and job.status == "done" and st.session_state.get(_LAST_SEEN) == (job.id, "running"):
        st.toast(f"{job.title}: finished.")
    st.session_state[_LAST_SEEN] = _stage(job)
    with st.container():  # always there, so that the controls below keep their places
        if refusal := take_refusal():
            st.error(for_markdown(refusal))
        elif job and job.message and viewer.may_train and st.session_state.get(_DISMISSED) != job.id:
            _draw_ended(viewer.workspace, job)


def _stage(job: JobState | None) -> tuple[str, str] | None:
    return (job.id, job.status) if job else None


def _draw_running(viewer: Viewer, job: JobState) -> None:
    with st.container(border=True):
        fits = f": {job.fits:,} of {job.total_fits:,} fits" if job.total_fits > 1 else ""
        st.progress(job.share, f"**{job.title}**{fits}")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Starting…" if job.seconds_left is None else f"About {duration(job.seconds_left)} left")
            if viewer.may_train:
                st.button("Cancel", on_click=attempt, args=(jobs.cancel_job, viewer.workspace, job.id))


def _draw_ended(workspace: Workspace, job: JobState) -> None:
    """Say that a job failed or was cancelled, and offer to resume it."""
    show = st.error if job.status == "failed" else st.info
    show(for_markdown(f"{job.title}: {job.message}"))
    with st.container(horizontal=True):
        if resumable := jobs.last_job(workspace):
            st.button("Resume", on_click=attempt, args=(jobs.start_job, workspace, resumable))
        st.button("Dismiss", on_click=st.session_state.update, args=({_DISMISSED: job.id},))
