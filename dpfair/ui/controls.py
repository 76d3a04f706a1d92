"""The controls that several pages share: buttons that start a job, the job's progress, and the extra arms."""

import itertools
import time
from collections.abc import Sequence

import streamlit as st

from dpfair.analysis.arms import Arm
from dpfair.jobs.base import Job
from dpfair.jobs.estimate import Estimate
from dpfair.jobs.kinds import DownloadJob, TrainJob
from dpfair.jobs.retrain import StudyJob
from dpfair.jobs.slot import JobState
from dpfair.jobs.worker import UnfinishedJob
from dpfair.settings.setting import RunSpec, Setting
from dpfair.settings.view import EXTRA_ARMS
from dpfair.store.cache import ListedDataset
from dpfair.text import duration, for_markdown
from dpfair.ui import render, state, widgets
from dpfair.ui.context import PageContext, Viewer
from dpfair.ui.state import attempt
from dpfair.views import checks, exports, phrases
from dpfair.views.blocks import Block, Note, Notice
from dpfair.workspace import Workspace

_TRAIN = "Train"

_LAST_SEEN = "job last seen"
_POLL_SECONDS, _AWAITED_POLL_SECONDS = 5.0, 2.5
_MOST_FITS_DRAWN_AS_THEY_FINISH, _NEARLY_DONE = 10, 0.7


def offer_training(page: PageContext, missing: Sequence[RunSpec], explanation: str, label: str = _TRAIN) -> None:
    """Offer to train the missing runs. With none missing, draw nothing. Two offers on one page need two labels."""
    if missing:
        offer_job(page, label, TrainJob(page.request.data, tuple(missing)), explanation)


def offer_job(page: PageContext, label: str, job: Job, explanation: str) -> None:
    """Draw a box with a button that starts a job and states its time, or that says why it cannot.

    If the data on this computer is another version than the page's, the button offers that version's study instead.
    """
    viewer, workspace, info, name = page.viewer, page.workspace, page.info, page.request.data
    is_second_offer = isinstance(job, TrainJob) and label != _TRAIN
    key = f"start-{job.kind}-more" if is_second_offer else f"start-{job.kind}"
    with st.container(border=True):
        st.markdown(for_markdown(explanation))
        if not viewer.may_train:
            st.caption("Training is locked while presenting." if viewer.presenting else "This dpfair is read-only.")
            return
        if not workspace.is_available(name):
            st.caption("Training needs the data, which is not on this computer.")
            offer_download(workspace, workspace.list_datasets()[name], key)
            return
        version_here = workspace.load(name).info
        if version_here.fingerprint != info.fingerprint:
            render.draw(viewer, Notice(version_here.about.warnings))
            st.caption("The data on this computer has other rows than these, so it needs results of its own.")
            label, job = "Run the study on your rows", StudyJob((name,), preset=page.request.preset.name)
        estimate = workspace.worker.estimate(job)
        reason = reason_to_refuse(workspace, estimate)
        st.button(
            f"{label} (about {duration(estimate.seconds)})",
            key=key,
            type="secondary" if is_second_offer else "primary",
            on_click=attempt,
            args=(workspace.worker.start, job),
            disabled=bool(reason),
        )
        if reason:
            st.caption(for_markdown(reason))


def reason_to_refuse(workspace: Workspace, estimate: Estimate) -> str:
    """Say why a job with this estimate cannot start now, or return an empty text if it can."""
    if running := workspace.worker.running():
        return f"A job is running: {running.label}. Its progress is at the foot of the window."
    return estimate.obstacle


def offer_as_setting(page: PageContext, setting: Setting) -> None:
    st.button(
        "Make it your setting",
        on_click=state.select_setting,
        args=(page.experiment, setting),
        disabled=setting == page.setting,
        help="The other pages then show it, and the Privacy page exports it.",
    )


def offer_deeper_study(page: PageContext, place: str) -> bool:
    """Offer the way back if a shallower search has replaced a deeper one, and return whether it was just taken."""
    workspace, preset = page.workspace, page.request.preset.name
    deeper = workspace.store.deeper_study(page.info, preset)
    if not deeper:
        return False
    st.caption(f"A shallower search has taken the place of this dataset's {deeper.depth} one, which is still stored.")
    is_pressed = st.button(
        f"Go back to the {deeper.depth} search", key=f"deeper-study-{place}", disabled=bool(workspace.worker.running())
    )
    if is_pressed:
        attempt(page.experiment.restore_deeper_study, preset)
    return is_pressed


def offer_download(workspace: Workspace, dataset: ListedDataset, place: str) -> bool:
    """Draw a button that downloads a built-in dataset, and return whether it was just pressed.

    ``place`` tells it from the same dataset's other buttons on the page.
    """
    if not dataset.download:
        return False
    return st.button(
        f"Download {dataset.title} ({dataset.download.megabytes} MB)",
        key=f"download-{dataset.name}-{place}",
        icon=":material/download:",
        on_click=attempt,
        args=(workspace.worker.start, DownloadJob(dataset.name)),
        disabled=bool(workspace.worker.running()) or workspace.read_only,
    )


def offer_deletion(workspace: Workspace, name: str) -> None:
    """Draw a button that deletes a user's dataset, after asking."""

    def delete_for_good() -> None:
        workspace.delete_dataset(name)
        if state.choices().get("data") == name:
            state.select_dataset(None)

    with st.popover("Delete this dataset", icon=":material/delete:", key=f"ask-{name}", disabled=workspace.read_only):
        st.write("This removes dpfair's copy of the rows, and every result and export made from them.")
        if forgotten := exports.to_be_forgotten(workspace.exports_under(name)):
            st.warning(for_markdown(forgotten))
        running = workspace.worker.running()
        st.button(
            "Delete for good",
            key=f"delete-{name}",
            type="primary",
            on_click=attempt,
            args=(delete_for_good,),
            disabled=bool(running),
        )
        if running:
            st.caption("Nothing can be deleted while a job is running.")


def offer_download_or_deletion(workspace: Workspace, dataset: ListedDataset, place: str) -> None:
    """Draw Delete for a user's own dataset, and Download for a built-in one that is not on this computer."""
    if not dataset.is_built_in:
        offer_deletion(workspace, dataset.name)
    elif not dataset.is_available:
        offer_download(workspace, dataset, place)


def draw_title(viewer: Viewer, *title: Block) -> None:
    """Draw a page's title, with the line about its rows close beneath."""
    with st.container(gap=None, key="title"):
        render.draw(viewer, *title)


def offer_missing_arms(page: PageContext) -> None:
    """Name the arms that are not trained yet, if any, above a button that trains them."""
    comparison = page.answer.comparison
    untrained = [
        f"{arm.subject} is not trained yet ({phrases.describe_arm(arm)})." for arm in comparison.arms if arm.missing
    ]
    offer_training(page, comparison.missing, " ".join(untrained))
    if untrained and not page.viewer.may_train and state.has_own_setting():  # whose controls Present may hide
        st.button("Show the default setting", on_click=state.select_default_setting)


def draw_status(page: PageContext) -> None:
    """Draw what stands above a page's results: the offer to train what is missing, and every caution."""
    offer_missing_arms(page)
    render.draw(page.viewer, *checks.on_a_page(page.answer.comparison))


def draw_basis(page: PageContext, arm: Arm | None = None) -> None:
    """State the rows and the rule behind a view's figures, and say if every row was asked for in vain."""
    why = (
        " Only those rows are stored for this view."
        if page.setting and page.request.evaluate_on != page.rows_wanted
        else ""
    )
    render.draw(page.viewer, Note(phrases.basis(page.answer.all_arms, arm) + why))


def extra_arm_picker(page: PageContext) -> None:
    """Draw a pill for each arm that can be added to the charts."""
    labels = {
        key: for_markdown(arm.name)
        for key, arm in page.answer.extra_arms.items()
        if key in page.answer.shown_extra_arms or not (arm.missing and page.viewer.presenting)
    }
    if not labels:
        return
    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.caption("Also show", width="content")
        widgets.bound(
            st.pills,
            EXTRA_ARMS.parameter,
            page.answer.shown_extra_arms,
            "Also show",
            list(labels),
            selection_mode="multi",
            format_func=labels.get,
            label_visibility="collapsed",
        )


def draw_job_progress(viewer: Viewer) -> None:
    """Draw the job's progress and keep polling it.

    When a job starts or ends, or a dataset is added or deleted, the whole page is drawn again.
    """
    workspace = viewer.workspace
    job, own_datasets = workspace.worker.state(), workspace.own_names()
    is_running = bool(job and job.status == "running")
    # Each poll costs the browser some work, so only a job that someone is waiting for is polled often.
    is_awaited = job and is_running and not job.is_long
    calls = itertools.count()

    @st.fragment(run_every=_AWAITED_POLL_SECONDS if is_awaited else _POLL_SECONDS)
    def poll() -> None:
        may_wait = next(calls) > 0  # the first call is part of drawing the page; Streamlit makes the later ones
        latest = workspace.worker.state()
        if _has_news(latest, job) or workspace.own_names() != own_datasets:
            st.rerun()
        if latest and latest.status == "running":
            _draw_running(viewer, latest)
            if may_wait and is_awaited and _changes_before_next_poll(workspace, job):
                st.rerun()

    poll()
    _announce_end(job)
    if viewer.may_train:
        for unfinished in workspace.worker.unfinished():
            _draw_unfinished(workspace, unfinished, is_running)


def _stage(job: JobState | None) -> tuple[str, str] | None:
    return (job.id, job.status) if job else None


def _has_news(latest: JobState | None, drawn: JobState | None) -> bool:
    """A short job's runs are drawn two at a time, and not just before its end, since each page takes time from it."""
    if not (latest and drawn and _stage(latest) == _stage(drawn)):
        return _stage(latest) != _stage(drawn)
    is_short = not latest.is_long and latest.total_fits <= _MOST_FITS_DRAWN_AS_THEY_FINISH
    return is_short and latest.fits >= drawn.fits + 2 and latest.share < _NEARLY_DONE


def _changes_before_next_poll(workspace: Workspace, job: JobState | None) -> bool:
    """Watch a job for most of the time between two polls, so that its results are drawn as soon as they exist."""
    deadline = time.monotonic() + 0.95 * _AWAITED_POLL_SECONDS
    while time.monotonic() < deadline:
        if _has_news(workspace.worker.state(), job):
            return True
        st.session_state.get(_LAST_SEEN)  # at which Streamlit breaks off, if the user has moved a control
        time.sleep(0.05)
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
            st.button("Cancel", on_click=attempt, args=(viewer.workspace.worker.cancel, job.id))


def _draw_unfinished(workspace: Workspace, unfinished: UnfinishedJob, is_busy: bool) -> None:
    """Say that a job failed or was cancelled, and offer to resume it."""
    state = unfinished.state
    show = st.error if state.status == "failed" else st.info
    with st.container(horizontal=True, vertical_alignment="center"):
        show(_ending(state))
        if unfinished.to_resume:
            resume = workspace.worker.start, unfinished.to_resume
            st.button("Resume", key=f"resume-{state.id}", on_click=attempt, args=resume, disabled=is_busy)
        st.button("Dismiss", key=f"dismiss-{state.id}", on_click=attempt, args=(workspace.worker.dismiss, state.id))
