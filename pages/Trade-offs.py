"""The Trade-offs page: how the metrics move with ε, noise, clipping and the threshold, and what can close a gap."""

import math
from enum import StrEnum
from functools import partial

import streamlit as st

from dpfair.charts.tradeoffs import CELL
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, LISTED_METRICS, is_in_points
from dpfair.sections import page_parts
from dpfair.sections import tradeoffs as sections
from dpfair.sections.blocks import Heading
from dpfair.sections.tradeoffs import Curve
from dpfair.service import results
from dpfair.settings.option import Option
from dpfair.settings.training import Setting
from dpfair.study import arm_settings, tradeoffs
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison
from dpfair.ui import buttons, components, frame, remedies, render, selection, url_state, widgets
from dpfair.ui.context import PageContext, Viewer


class Tab(StrEnum):
    """The values are those of released addresses, and stay when a label changes."""

    EPSILON = "Against ε"
    NOISE_BY_CLIP = "Noise × clip"
    BEST_CHOICES = "Best choices"
    THRESHOLD = "Threshold and curves"
    REMEDIES = "Remedies"


TRAINED_TAB_LABELS = {Tab.EPSILON: "Against ε", Tab.NOISE_BY_CLIP: "Noise × clip", Tab.BEST_CHOICES: "Best choices"}
OTHER_TAB_LABELS = {Tab.THRESHOLD: "Threshold and curves", Tab.REMEDIES: "Remedies"}
CURVE_LABELS = {Curve.ROC: "ROC curves", Curve.CALIBRATION: "Calibration"}


def offer_to_train_stops(viewer: Viewer, comparison: Comparison, stops: list[Arm]) -> None:
    """Draw one button for all that is missing of these arms and of the baseline."""
    missing = [spec for arm in (comparison.baseline, *stops) for spec in arm.missing]
    if untrained := [arm for arm in stops if arm.missing]:
        explanation = f"{len(untrained)} of these {len(stops)} settings are not trained yet."
    else:
        explanation = "Baseline is not trained yet."
    buttons.offer_training(viewer, comparison.info, missing, explanation)


def draw_against_epsilon(page: PageContext, setting: Setting) -> None:
    by_preset = results.load_epsilon_stops(page.workspace, page.info, setting, page.selection.runs)
    stops = by_preset[setting.preset]
    offer_to_train_stops(page.viewer, page.all_arms, stops)
    if not page.all_arms.baseline.scores or not any(arm.scores for arm in stops):
        return
    render.draw(
        page.viewer,
        sections.against_epsilon(page.all_arms, by_preset, setting),
        sections.about_stops(page.all_arms, stops),
    )
    others = [page.all_arms.arm_in_role(Role.BOOSTED_TREES), *(arm for arms in by_preset.values() for arm in arms)]
    if page.viewer.may_train and not any(arm.missing for arm in stops):  # one Train button at a time
        missing = [spec for arm in others for spec in arm.missing]
        explanation = "The other network and the boosted trees are drawn too, once they are trained."
        buttons.offer_training(page.viewer, page.info, missing, explanation)
    render.draw(page.viewer, Heading("The same for each group"))
    metric = widgets.pick_metric("group_metric", "Metric", [*HEADLINE_METRICS, "accuracy"], page.selection.view.terms)
    render.draw(page.viewer, sections.groups_against_epsilon(page.all_arms, stops, metric, setting.preset))


def select_clicked_cell(chart_key: str) -> None:
    for cell in st.session_state[chart_key]["selection"][CELL]:
        selection.select_noise_and_clip(float(cell["noise"]), float(cell["clip"]))


def draw_noise_by_clip(page: PageContext, setting: Setting) -> None:
    metrics = list(dict.fromkeys(["auc", *LISTED_METRICS, *GAP_METRICS]))
    metric = widgets.pick_metric("figure", "Metric", metrics, page.selection.view.terms)
    cells = results.load_arms(page.workspace, page.info, arm_settings.noise_by_clip_stops(setting), page.selection.runs)
    offer_to_train_stops(page.viewer, page.all_arms, cells)
    chosen = page.selection.setting.privacy if page.selection.setting else None
    heat_map = sections.noise_by_clip(page.all_arms, cells, metric, chosen)
    # A chart reports no second click on the cell that it holds selected, so each setting gets a chart of its own.
    key = f"heat-map-{chosen}"
    render.draw_chart(page.viewer, heat_map, key=key, on_select=partial(select_clicked_cell, key))
    render.draw(page.viewer, sections.about_stops(page.all_arms, cells))


def ask_bound(option: Option, metric: str, suggestion: float) -> float:
    """Ask for a bound in the unit that the metric is reported in. The address holds it as a number from 0 to 1."""
    default = 1.0 if math.isnan(suggestion) else min(max(round(suggestion, 2), 0.0), 1.0)
    value: float = url_state.read_option(option, default)
    if is_in_points(metric):
        widgets.points_input(option, value, width=210)
    else:
        widgets.option_input(option, value, step=0.005, format="%.3f", width=210)
    return value


def draw_best_choices(page: PageContext, setting: Setting) -> None:
    components.draw_status(page.viewer, page.shown)
    baseline, runs = page.all_arms.metrics.get(page.all_arms.baseline.name), page.selection.runs
    if not baseline or not setting.privacy:
        return
    with st.container(horizontal=True):
        gap = widgets.pick_metric("gap", "Gap", GAP_METRICS, page.selection.view.terms)
        min_auc = ask_bound(selection.MIN_AUC, "auc", baseline.mean("auc") - 0.05)
        max_gap = ask_bound(selection.MAX_GAP, gap, baseline.mean(gap) + 0.02)
    with st.spinner("Measuring every stored setting…"):
        stored = results.load_every_arm(page.workspace, page.info, setting, runs)
        points = tradeoffs.frontier(page.all_arms, stored, gap)

    best = tradeoffs.strongest_privacy(points, min_auc, max_gap)
    render.draw(page.viewer, *sections.best_choice(page.all_arms, points, best, gap))
    if best is not None and selection.is_selectable(best["arm"].setting):
        st.button(
            "Make it Your setting",
            on_click=selection.select_setting,
            args=(page.workspace, page.info, best["arm"].setting),
            disabled=best["arm"].setting == page.selection.setting,
        )
    chart = sections.frontier(page.all_arms, points, gap, (min_auc, max_gap), runs, setting.privacy.delta)
    render.draw(page.viewer, chart)


def draw_threshold_and_curves(viewer: Viewer, comparison: Comparison) -> None:
    components.draw_status(viewer, comparison)
    if not comparison.metrics:
        return
    render.draw(viewer, sections.against_threshold(comparison))
    curve = widgets.pick(st.segmented_control, "curve", "By group", CURVE_LABELS, required=True)
    if chart := sections.curves_by_group(comparison, curve):
        render.draw(viewer, chart)
    else:
        st.info("No group has enough rows for this curve, or the scores are not probabilities.")


with frame.page(frame.Page.TRADE_OFFS) as page:
    title, trainable = st.container(), page.selection.trainable
    tab, _ = widgets.tabs("tradeoff", TRAINED_TAB_LABELS | OTHER_TAB_LABELS if trainable else OTHER_TAB_LABELS)
    if tab in TRAINED_TAB_LABELS:
        page = components.keep_to_test_rows(page)
    with title:
        render.draw(page.viewer, *page_parts.title(page.info, "the trade-offs"))
    if trainable and tab is Tab.EPSILON:
        draw_against_epsilon(page, trainable)
    elif trainable and tab is Tab.NOISE_BY_CLIP:
        draw_noise_by_clip(page, trainable)
    elif trainable and tab is Tab.BEST_CHOICES:
        draw_best_choices(page, trainable)
    elif tab is Tab.THRESHOLD:
        draw_threshold_and_curves(page.viewer, page.shown)
    else:
        remedies.draw(page)
