"""The Study page: the study that dpfair replicates, with its three arms, its claims and its searches."""

from enum import StrEnum
from functools import partial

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
from dpfair.views.blocks import Statement


class Tab(StrEnum):
    """The values are those of released addresses, and stay when a label changes."""

    ARMS = "Three arms"
    ALL_DATASETS = "All datasets"
    SEARCH = "Search"
    NOTIONS = "Two notions of fairness"


TAB_LABELS = {
    Tab.ARMS: "This dataset",
    Tab.ALL_DATASETS: "All datasets",
    Tab.SEARCH: "Which settings matter",
    Tab.NOTIONS: "Two notions of fairness",
}


def draw_this_dataset(page: PageContext, study: Study, with_sensitive: bool) -> None:
    viewer, request, info = page.viewer, page.request, page.experiment.info
    compare = partial(page.experiment.study_comparison, study.preset, request.view)
    with_inputs, without_inputs, shown = compare(True), compare(False), compare(with_sensitive, page.rows_wanted)
    controls.offer_training(page, with_inputs.missing + without_inputs.missing, "Some of the study's runs are missing.")
    studies = page.workspace.load_public_studies(preferred=info) if request.preset.is_published else {}
    results = check_claims(page.workspace.store, studies, page.rows_wanted, only=info.about.name)
    render.draw(viewer, *study_views.answer(compare(True, page.rows_wanted), study, results))
    render.draw(viewer, *study_views.three_arms(shown, study))
    render.draw(viewer, *study_views.with_and_without(with_inputs, without_inputs))


def draw_all_datasets(page: PageContext) -> None:
    viewer, selected, selected_view = page.viewer, page.experiment.info, page.request.view
    # A threshold for a user's own scores may be on another scale, and other datasets have other columns.
    view = View()
    if selected.is_trainable:
        view = View(selected_view.threshold, selected_view.match_selection_rate, min_count=selected_view.min_count)
    studies = viewer.workspace.load_public_studies(preferred=selected)
    experiments = [viewer.workspace.open(info.about.name, info.fingerprint) for info in studies]
    comparisons = [each.study_comparison(STUDY.name, view, evaluate_on=page.rows_wanted) for each in experiments]
    results = check_claims(viewer.workspace.store, studies, page.rows_wanted)
    tally = Statement([f"Over the public datasets, {study_views.tally(results)}"])
    render.draw(viewer, tally, *study_views.claims_table(results))
    render.draw(viewer, *study_views.across_datasets(comparisons, view))
    render.draw(viewer, *study_views.beside_published(studies))


def draw_search(viewer: Viewer, info: DatasetInfo, study: Study, with_sensitive: bool) -> None:
    trials = with_failures(study.trials[study.trials["with_sensitive"] == with_sensitive], info)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        gap = widgets.pick_metric("gap", "Gap", [key for key in GAP_METRICS if key in trials], DecisionTerms())
        with_poor_ones = widgets.switch("all_trials", "Include the poor configurations")
    render.draw(viewer, *study_views.search(info, study, trials, gap, with_poor_ones))
    st.dataframe(study_views.ranked_trials(trials), hide_index=True)


with frame.page(frame.Page.STUDY) as page:
    controls.draw_title(page.viewer, *parts.title(page.info, "does the published study hold?"), study_views.ABOUT)
    if page.viewer.may_train and controls.offer_deeper_study(page, "study"):
        st.rerun()
    tab, _ = widgets.tabs("study", TAB_LABELS)
    setting, study = page.setting, page.workspace.store.study(page.experiment.info, page.request.preset.name)
    if tab is Tab.ALL_DATASETS:
        if not page.request.preset.is_published:
            st.info("This tab tests the published study, so all its figures are the Study network's.")
        draw_all_datasets(page)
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
        draw_search(page.viewer, page.experiment.info, study, setting.with_sensitive)
    else:
        draw_this_dataset(page, study, setting.with_sensitive)
