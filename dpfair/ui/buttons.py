"""Drawing the buttons that start a job or change the cache, or a note on why one cannot be offered."""

from collections.abc import Sequence

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.base import Job
from dpfair.jobs.kinds.download import DownloadJob
from dpfair.jobs.kinds.study import StudyJob
from dpfair.jobs.kinds.train import TrainJob
from dpfair.jobs.plan import Plan
from dpfair.report.escaping import for_markdown
from dpfair.sections.blocks import Notice
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, datasets, jobs, results
from dpfair.service.datasets import ListedDataset
from dpfair.settings.training import RunSpec, Setting
from dpfair.ui import render, selection, url_state
from dpfair.ui.context import PageContext, Viewer
from dpfair.ui.refusals import attempt

_TRAIN = "Train"


def offer_training(
    viewer: Viewer, info: DatasetInfo, missing: Sequence[RunSpec], explanation: str, label: str = _TRAIN
) -> None:
    """Offer to train the missing runs. With none missing, draw nothing. Two offers on one page need two labels."""
    if missing:
        offer_job(viewer, info, label, TrainJob(info.about.name, tuple(missing)), explanation)


def offer_job(viewer: Viewer, info: DatasetInfo, label: str, job: Job, explanation: str) -> None:
    """Draw a box with a button that starts a job and states its time, or that says why it cannot.

    If the data on this computer is another version than ``info``, the button offers that version's study instead.
    """
    workspace, name = viewer.workspace, info.about.name
    is_second_offer = isinstance(job, TrainJob) and label != _TRAIN
    key = f"start-{job.kind}-more" if is_second_offer else f"start-{job.kind}"
    with st.container(border=True):
        st.markdown(for_markdown(explanation))
        if not viewer.may_train:
            st.caption("Training is locked while presenting." if viewer.presenting else "This dpfair is read-only.")
            return
        if not datasets.is_available(workspace, name):
            st.caption("Training needs the data, which is not on this computer.")
            offer_download(workspace, datasets.list_datasets(workspace)[name], key)
            return
        version_here = datasets.load_dataset(workspace, name).info
        if version_here.fingerprint != info.fingerprint:
            render.draw(viewer, Notice(version_here.about.warnings))
            st.caption("The data on this computer has other rows than these, so it needs results of its own.")
            label, job = "Run the study on your rows", StudyJob((name,), preset=selection.chosen_preset(info))
        plan = jobs.plan_job(workspace, job)
        reason = reason_to_refuse(workspace, plan)
        st.button(
            f"{label} (about {duration(plan.seconds)})",
            key=key,
            type="secondary" if is_second_offer else "primary",
            on_click=attempt,
            args=(jobs.start_job, workspace, job),
            disabled=bool(reason),
        )
        if reason:
            st.caption(for_markdown(reason))


def reason_to_refuse(workspace: Workspace, plan: Plan) -> str:
    """Say why a job with this plan cannot start now, or return an empty text if it can."""
    if running := jobs.running_job(workspace):
        return f"A job is running: {running.label}. Its progress is at the foot of the window."
    return plan.obstacle


def offer_as_setting(page: PageContext, setting: Setting) -> None:
    st.button(
        "Make it your setting",
        on_click=selection.select_setting,
        args=(page.workspace, page.info, setting),
        disabled=setting == page.selection.setting,
        help="The other pages then show it, and the Privacy page exports it.",
    )


def offer_deeper_study(workspace: Workspace, info: DatasetInfo, preset: str, place: str) -> bool:
    """Offer the way back if a shallower search has replaced a deeper one, and return whether it was just taken."""
    deeper = results.load_deeper_study(workspace, info, preset)
    if not deeper:
        return False
    st.caption(f"A shallower search has taken the place of this dataset's {deeper.depth} one, which is still stored.")
    is_pressed = st.button(
        f"Go back to the {deeper.depth} search", key=f"deeper-study-{place}", disabled=bool(jobs.running_job(workspace))
    )
    if is_pressed:
        attempt(results.go_back_to_deeper_study, workspace, info, preset)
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
        args=(jobs.start_job, workspace, DownloadJob(dataset.name)),
        disabled=bool(jobs.running_job(workspace)) or workspace.read_only,
    )


def offer_deletion(workspace: Workspace, name: str) -> None:
    """Draw a button that deletes a user's dataset, after asking."""

    def delete_for_good() -> None:
        datasets.delete_dataset(workspace, name)
        if url_state.choices().get("data") == name:
            selection.select_dataset(None)

    with st.popover("Delete this dataset", icon=":material/delete:", key=f"ask-{name}", disabled=workspace.read_only):
        st.write("This removes dpfair's copy of the rows, and every result and export made from them.")
        running = jobs.running_job(workspace)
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
