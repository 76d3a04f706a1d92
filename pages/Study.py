"""The Study page: the study that dpfair replicates, with its three arms, its claims and its searches."""

from enum import StrEnum

import streamlit as st

from dpfair.analysis.arms import STUDY_RUNS
from dpfair.analysis.claims import check_claims
from dpfair.analysis.search import with_failures
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.retrain import StudyJob
from dpfair.metrics.definitions import GAP_METRICS
from dpfair.settings.view import DecisionTerms, View
from dpfair.store.stored_form import Study
from dpfair.training.study_preset import STUDY
from dpfair.ui import controls, frame, render, widgets
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import parts
from dpfair.views import study as study_views


class Tab(StrEnum):
    """The values are those of released addresses, and stay when a label changes."""

    ARMS = "Three arms"
    ALL_DATASETS = "All datasets"
    SEARCH = "Search"
    NOTIONS = "Two notions of fairness"


TAB_LABELS = {
    Tab.ARMS: "Three arms",
    Tab.ALL_DATASETS: "All datasets",
    Tab.SEARCH: "Search",
    Tab.NOTIONS: "Two notions of fairness",
}


def draw_three_arms(page: PageContext, study: Study, with_sensitive: bool) -> None:
    viewer, view = page.viewer, page.request.view
    with_inputs = page.experiment.study_comparison(study.preset, view, with_sensitive=True)
    without_inputs = page.experiment.study_comparison(study.preset, view, with_sensitive=False)
    controls.offer_training(page, with_inputs.missing + without_inputs.missing, "Some of the study's runs are missing.")
    render.draw(viewer, *study_views.three_arms(with_inputs if with_sensitive else without_inputs, study))
    render.draw(viewer, *study_views.with_and_without(with_inputs, without_inputs))


def draw_all_datasets(viewer: Viewer, selected: DatasetInfo, selected_view: View) -> None:
    # A threshold for a user's own scores may be on another scale, and other datasets have other columns.
    view = View()
    if selected.is_trainable:
        view = View(selected_view.threshold, selected_view.match_selection_rate, min_count=selected_view.min_count)
    studies = viewer.workspace.load_public_studies(preferred=selected)
    experiments = [viewer.workspace.open(info.about.name, info.fingerprint) for info in studies]
    comparisons = [each.study_comparison(STUDY.name, view) for each in experiments]
    render.draw(viewer, *study_views.across_datasets(comparisons, view))
    render.draw(viewer, *study_views.claims_table(check_claims(viewer.workspace.store, studies)))
    render.draw(viewer, *study_views.beside_published(studies))


def draw_search(viewer: Viewer, info: DatasetInfo, study: Study, with_sensitive: bool) -> None:
    trials = with_failures(study.trials[study.trials["with_sensitive"] == with_sensitive], info)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        gap = widgets.pick_metric("gap", "Gap", [key for key in GAP_METRICS if key in trials], DecisionTerms())
        with_poor_ones = widgets.switch("all_trials", "Include the poor configurations")
    render.draw(viewer, *study_views.search(info, study, trials, gap, with_poor_ones))
    st.header("Every configuration", anchor=False)
    st.dataframe(study_views.ranked_trials(trials), hide_index=True)


with frame.page(frame.Page.STUDY) as page:
    controls.draw_title(page.viewer, *parts.title(page.on_test_rows.info, "the study"))
    page = controls.keep_to_test_rows(page)
    if page.viewer.may_train and controls.offer_deeper_study(page, "study"):
        st.rerun()
    tab, _ = widgets.tabs("study", TAB_LABELS)
    setting, study = page.setting, page.workspace.store.study(page.info, page.request.preset.name)
    if tab is Tab.ALL_DATASETS:
        if not page.request.preset.is_published:
            st.info("This tab tests the published study, so all its figures are the Study network's.")
        draw_all_datasets(page.viewer, page.info, page.request.view)
    elif tab is Tab.NOTIONS:
        st.markdown(study_views.NOTIONS_IN_MARKDOWN)
    elif not setting:
        st.info("These are predictions, so there is nothing to train.")
    elif not study:
        explanation = (
            "These rows have no study yet. It tunes a network with and without privacy, "
            f"then trains each {STUDY_RUNS} times."
        )
        job = StudyJob((page.info.about.name,), preset=setting.preset)
        controls.offer_job(page, "Run the study", job, explanation)
    elif tab is Tab.SEARCH:
        draw_search(page.viewer, page.info, study, setting.with_sensitive)
    else:
        draw_three_arms(page, study, setting.with_sensitive)
