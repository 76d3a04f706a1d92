"""The Trade-offs page: how the metrics move with ε, noise, clipping and the threshold, and what can close a gap."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial

import streamlit as st

from dpfair.analysis import arms
from dpfair.analysis.arms import Arm, Role
from dpfair.charts.tradeoffs import CELL
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, LISTED_METRICS
from dpfair.settings.setting import Setting
from dpfair.ui import controls, frame, render, state, tradeoffs, widgets
from dpfair.ui.context import PageContext
from dpfair.views import checks, parts
from dpfair.views import tradeoffs as tradeoff_views
from dpfair.views.blocks import Details, Heading, Statement
from dpfair.views.tradeoffs import Curve


class Tab(StrEnum):
    """The values are those of released addresses, and stay when a label changes."""

    EPSILON = "Against ε"
    NOISE_BY_CLIP = "Noise × clip"
    BEST_CHOICES = "Best choices"
    THRESHOLD = "Threshold and curves"
    REMEDIES = "Remedies"


TRAINED_TAB_LABELS = {
    Tab.EPSILON: "More privacy or less",
    Tab.NOISE_BY_CLIP: "Noise and clipping",
    Tab.BEST_CHOICES: "Best choices",
}
OTHER_TAB_LABELS = {Tab.THRESHOLD: "The threshold", Tab.REMEDIES: "Remedies"}
_MAIN_METRICS = ("accuracy", "auc", "demographic_parity_gap", "equalized_odds_gap")
_OTHER_METRICS = ("selection_rate", "auc_gap", "precision_gap")
CURVE_LABELS = {Curve.ROC: "ROC curves", Curve.CALIBRATION: "Calibration"}


def offer_to_train_stops(page: PageContext, stops: Sequence[Arm], label: str) -> None:
    """Draw one button for all that is missing of these arms and of the baseline."""
    baseline = page.answer.all_arms.baseline
    missing = [spec for arm in (baseline, *stops) for spec in arm.missing]
    if untrained := [arm for arm in stops if arm.missing]:
        explanation = f"{len(untrained)} of these {len(stops)} settings are not trained yet."
    else:
        explanation = f"{baseline.subject} is not trained yet."
    controls.offer_training(page, missing, explanation, label)


def draw_against_epsilon(page: PageContext, setting: Setting) -> None:
    by_preset = page.experiment.epsilon_stops(page.request, setting)
    if page.info.is_out_of_fold and any(arm.missing for arm in by_preset[setting.preset]):
        page = page.on_test_rows
        by_preset = page.experiment.epsilon_stops(page.request, setting)
    comparison, chosen = page.answer.all_arms, page.answer.selected
    stops, series = by_preset[setting.preset], dict[str, Sequence[Arm]](by_preset)
    series |= {role: [comparison.arm_in_role(role)] for role in (Role.BASELINE, Role.BOOSTED_TREES)}
    offer_to_train_stops(page, stops, "Train")
    if not comparison.baseline.scores or not any(arm.scores for arm in stops):
        return
    render.draw(page.viewer, Statement(tradeoff_views.of_epsilon(comparison, stops)))
    controls.draw_basis(page)
    chart = tradeoff_views.against_epsilon(comparison, series, chosen, _MAIN_METRICS)
    others = replace(tradeoff_views.against_epsilon(comparison, series, chosen, _OTHER_METRICS), download=None)
    render.draw(page.viewer, chart, checks.about_many(comparison, stops))
    render.draw(page.viewer, Details("The selection rate, and the gaps in AUC and precision", [others]))
    if page.viewer.may_train and not any(arm.missing for arm in stops):  # one Train button at a time
        missing = [spec for arms in series.values() for arm in arms for spec in arm.missing]
        explanation = "The other network and the boosted trees are drawn too, once they are trained."
        controls.offer_training(page, missing, explanation)
    render.draw(page.viewer, Heading("Each group, at each ε"))
    metric = widgets.pick_metric("group_metric", "Metric", [*HEADLINE_METRICS, "accuracy"], comparison.view.terms)
    render.draw(page.viewer, tradeoff_views.groups_against_epsilon(comparison, stops, metric, chosen))


def select_clicked_cell(chart_key: str) -> None:
    for cell in st.session_state[chart_key]["selection"][CELL]:
        state.select_noise_and_clip(float(cell["noise"]), float(cell["clip"]))


def draw_noise_by_clip(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    metrics = list(dict.fromkeys(["auc", *LISTED_METRICS, *GAP_METRICS]))
    metric = widgets.pick_metric("figure", "Metric", metrics, page.request.view.terms)
    cells = page.experiment.arms_of(page.request, arms.noise_by_clip_stops(setting))
    statement, heat_map = tradeoff_views.noise_by_clip(page.answer.all_arms, cells, metric, page.answer.selected)
    with finding:
        render.draw(page.viewer, statement)
        controls.draw_basis(page)
        controls.offer_missing_arms(page)  # so a cell that is clicked can be trained alone
    # A chart reports no second click on the cell that it holds selected, so each setting gets a chart of its own.
    key = f"heat-map-{page.setting and page.setting.privacy}"
    render.draw_chart(page.viewer, heat_map, key=key, on_select=partial(select_clicked_cell, key))
    render.draw(page.viewer, checks.about_many(page.answer.all_arms, cells))
    if any(arm.missing for arm in cells):
        offer_to_train_stops(page, cells, "Train them all")


def draw_threshold_and_curves(page: PageContext) -> None:
    viewer, comparison, finding = page.viewer, page.answer.comparison, st.container()
    controls.draw_status(page)
    if not comparison.metrics:
        return
    statement, against_threshold = tradeoff_views.against_threshold(comparison, page.answer.selected)
    with finding:
        render.draw(viewer, statement)
        controls.draw_basis(page, page.answer.selected)
    render.draw(viewer, against_threshold)
    curve = widgets.pick(st.segmented_control, "curve", "By group", CURVE_LABELS, required=True)
    if chart := tradeoff_views.curves_by_group(comparison, curve):
        render.draw(viewer, chart)
    else:
        st.info("No group has enough rows for this curve, or the scores are not probabilities.")


with frame.page(frame.Page.TRADE_OFFS) as page:
    controls.draw_title(page.viewer, *parts.title(page.info, "the trade-offs"))
    trainable = page.private_setting
    tab, _ = widgets.tabs("tradeoff", TRAINED_TAB_LABELS | OTHER_TAB_LABELS if trainable else OTHER_TAB_LABELS)
    if tab in TRAINED_TAB_LABELS:
        page = page.against_baseline
    if trainable and tab is Tab.EPSILON:
        draw_against_epsilon(page, trainable)
    elif trainable and tab is Tab.NOISE_BY_CLIP:
        draw_noise_by_clip(page.on_test_rows, trainable)
    elif trainable and tab is Tab.BEST_CHOICES:
        tradeoffs.draw_best_choices(page, trainable)
    elif tab is Tab.THRESHOLD:
        draw_threshold_and_curves(page)
    else:
        tradeoffs.draw_remedies(page)
    if trainable and tab in TRAINED_TAB_LABELS:
        tradeoffs.load_ahead(page, trainable)
