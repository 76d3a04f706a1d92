"""The sidebar's Retrain button and its dialog, where the user chooses what to retrain and sees the cost first."""

import streamlit as st

from dpfair.errors import DpfairError
from dpfair.jobs.kinds.study import StudyJob
from dpfair.report.escaping import for_markdown
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, datasets, jobs
from dpfair.settings.search import DEPTHS, SEARCH_DEPTH
from dpfair.ui import buttons
from dpfair.ui.refusals import attempt


def offer_retraining(workspace: Workspace, dataset: str) -> None:
    if st.button("Retrain…", icon=":material/refresh:", width="stretch"):
        _dialog(workspace, dataset)


@st.dialog("Retrain on this computer", width="medium")
def _dialog(workspace: Workspace, dataset: str) -> None:
    st.write("Runs the search, the study's arms and every slider stop. The old results stay until the new are whole.")
    scopes = {False: "This dataset", True: "All available"}
    every_dataset = st.radio("Datasets", scopes, format_func=scopes.__getitem__, horizontal=True)
    depth = st.radio(SEARCH_DEPTH.label, DEPTHS, captions=list(DEPTHS.values()))
    force = st.checkbox(
        "Ignore the cache", help="Only results trained here count as cached; the shipped ones never do."
    )

    wanted = [each for each in datasets.list_datasets(workspace).values() if every_dataset or each.name == dataset]
    if absent := [each for each in wanted if not each.is_available]:
        st.caption("Left out, because their data is not on this computer:")
        with st.container(horizontal=True):
            pressed = [buttons.offer_download(workspace, each, "retrain") for each in absent]
        if any(pressed) and jobs.running_job(workspace):
            st.rerun()  # closes the dialog, which would hide the download's progress
    try:
        available = [each.name for each in wanted if each.is_available]
        names = tuple(name for name in available if datasets.load_dataset(workspace, name).kind == "training")
        job = StudyJob(names, depth, full=True, force=force)
        with st.spinner("Counting…"):
            plan = jobs.plan_job(workspace, job)
    except DpfairError as error:
        st.error(for_markdown(error))
        return

    if names:
        with st.container(horizontal=True):
            st.metric("Fits cached", f"{plan.cached:,}")
            st.metric("Fits to train", f"{plan.remaining:,}")
            st.metric("Time on this computer", f"about {duration(plan.seconds)}")
    if st.button("Start retraining", type="primary", disabled=not names):
        attempt(jobs.start_job, workspace, job)
        st.rerun()
