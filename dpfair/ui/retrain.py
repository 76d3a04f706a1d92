"""The sidebar's Retrain button and its dialog, where the user chooses what to retrain and sees the cost first."""

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DpfairError, message_for
from dpfair.jobs.kinds.study import StudyJob
from dpfair.jobs.plan import Plan
from dpfair.report.escaping import for_markdown
from dpfair.sections.phrases import duration
from dpfair.service import Workspace, datasets, jobs, results
from dpfair.settings.presets import IMPROVED, PRESETS
from dpfair.settings.search import DEPTHS, IMPROVED_DEPTHS, SEARCH_DEPTH, is_deeper
from dpfair.ui import buttons
from dpfair.ui.refusals import attempt


def offer_retraining(workspace: Workspace, info: DatasetInfo, preset: str) -> None:
    if st.button("Retrain…", icon=":material/refresh:", width="stretch"):
        _dialog(workspace, info, preset)


@st.dialog("Retrain on this computer", width="medium")
def _dialog(workspace: Workspace, selected: DatasetInfo, preset: str) -> None:
    st.write(
        f"Runs the {PRESETS[preset]} network's search, its best models and every slider stop. The old results stay "
        "until the new are whole."
    )
    if buttons.offer_deeper_study(workspace, selected, preset, "retrain"):
        st.rerun()
    scopes = {False: "This dataset", True: "All available"}
    every_dataset = st.radio("Datasets", scopes, format_func=scopes.__getitem__, horizontal=True)
    depths = IMPROVED_DEPTHS if preset == IMPROVED else DEPTHS
    depth = st.radio(SEARCH_DEPTH.label, depths, captions=list(depths.values()))
    force = st.checkbox(
        "Ignore the cache", help="Only results trained here count as cached; the shipped ones never do."
    )

    listed = datasets.list_datasets(workspace).values()
    wanted = [each for each in listed if every_dataset or each.name == selected.about.name]
    if absent := [each for each in wanted if not each.is_available]:
        st.caption("Left out, because their data is not on this computer:")
        with st.container(horizontal=True):
            pressed = [buttons.offer_download(workspace, each, "retrain") for each in absent]
        if any(pressed):
            st.rerun()  # closes the dialog, which would hide the download's progress
    try:
        available = [datasets.load_dataset(workspace, each.name).info for each in wanted if each.is_available]
        infos = [info for info in available if info.is_trainable]
        job = StudyJob(tuple(info.about.name for info in infos), depth, full=True, force=force, preset=preset)
        with st.spinner("Counting…"):
            plan = jobs.plan_job(workspace, job)
            reason_not_to = _reason_not_to_start(workspace, job, plan)
    except DpfairError as error:
        st.error(for_markdown(message_for(error, on_page=True)))
        return

    if infos:
        with st.container(horizontal=True):
            st.metric("Fits cached", f"{plan.cached:,}")
            st.metric("Fits to train", f"{plan.remaining:,}")
            st.metric("Time on this computer", f"about {duration(plan.seconds)}")
    _warn_of_shallower_search(workspace, infos, depth, preset)
    if st.button("Start retraining", type="primary", disabled=bool(reason_not_to)):
        attempt(jobs.start_job, workspace, job)
        st.rerun()
    if reason_not_to:
        st.caption(for_markdown(reason_not_to))


def _reason_not_to_start(workspace: Workspace, job: StudyJob, plan: Plan) -> str:
    if not job.datasets:
        return "There is no data to train on."
    if not plan.remaining and job.would_change_nothing(workspace):
        return (
            "There is nothing to do: all of this was trained here already. Tick “Ignore the cache” to train it again."
        )
    return buttons.reason_to_refuse(workspace, plan)


def _warn_of_shallower_search(workspace: Workspace, infos: list[DatasetInfo], depth: str, preset: str) -> None:
    if depth == "reuse":
        return
    for info in infos:
        study = results.load_study(workspace, info, preset)
        if study and is_deeper(study.depth, depth):
            warning = (
                f"{info.about.title}: the {depth} search will take the place of the {study.depth} one, and may choose "
                "worse networks. That one is kept, and you can go back to it here or on the Study page."
            )
            st.warning(for_markdown(warning))
