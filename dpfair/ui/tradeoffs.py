"""The Best choices and Remedies tabs of the Trade-offs page, whose controls the talk shares."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from dpfair.analysis import tradeoffs
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS, enough_runs
from dpfair.analysis.remedies import Remedies, rule_of
from dpfair.analysis.tradeoffs import Choices
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DpfairError
from dpfair.jobs.kinds import ClippingRulesJob
from dpfair.metrics.by_fairlearn import CONSTRAINTS
from dpfair.metrics.definitions import GAP_METRICS, GAPS, is_in_points
from dpfair.service import results, settings
from dpfair.settings.clipping import RULES
from dpfair.settings.option import Option
from dpfair.settings.setting import NOTIONS, TOLERANCE_STOPS, Constraint, Setting
from dpfair.settings.view import TEST_ROWS, View
from dpfair.text import for_markdown
from dpfair.ui import controls, render, selection, state, widgets
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import checks, constraint, remedies
from dpfair.views import tradeoffs as tradeoff_views
from dpfair.views.blocks import Heading, Statement

_AUC_TO_SPARE, _GAP_TO_SPARE = 0.05, 0.02
"""The bounds start this far from the baseline's values."""
_LOADED_FOR = "best choices loaded for"


def draw_best_choices(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    controls.draw_status(page.viewer, page.shown)
    if not page.all_arms.baseline.scores or not setting.privacy:
        return
    choices = ask_bounds(page, setting)
    with finding:
        render.draw(page.viewer, Statement([tradeoff_views.best_choice(choices)]))
    render.draw(
        page.viewer, tradeoff_views.choices_against_epsilon(choices, page.selection.runs, setting.privacy.delta)
    )
    render.draw(page.viewer, *tradeoff_views.about_best(choices))
    if choices.best is not None and selection.is_selectable(choices.best["arm"].setting):
        controls.offer_as_setting(page, choices.best["arm"].setting)
    render.draw(page.viewer, tradeoff_views.pareto_front(choices))


def load_ahead(page: PageContext, setting: Setting) -> None:
    """Start to load and rank every stored setting while the user looks at another tab, so that this one opens fast."""

    def load() -> None:
        with suppress(DpfairError, OSError):  # the tab will meet the same error, and can show it
            for arm in results.load_every_arm(page.workspace, page.info, setting, page.selection.runs):
                if arm.scores:
                    arm.scores.auc(page.all_arms.grouping.pooled)

    loaded_for = page.info, page.selection.runs
    if state.has_server() and setting.privacy and st.session_state.get(_LOADED_FOR) != loaded_for:
        st.session_state[_LOADED_FOR] = loaded_for
        threading.Thread(target=load, daemon=True).start()


def ask_bounds(page: PageContext, setting: Setting) -> Choices:
    """Draw the controls for the gap and the two bounds, and measure every stored setting against them."""
    baseline = page.all_arms.metrics[page.all_arms.baseline.name]
    with st.container(horizontal=True):
        gap = widgets.pick_metric("gap", "Gap", GAP_METRICS, page.selection.view.terms)
        min_auc = _ask_bound(selection.MIN_AUC, "auc", baseline.mean("auc") - _AUC_TO_SPARE)
        max_gap = _ask_bound(selection.MAX_GAP, gap, baseline.mean(gap) + _GAP_TO_SPARE)
    stored = results.load_every_arm(page.workspace, page.info, setting, page.selection.runs)
    return Choices(page.all_arms, tradeoffs.frontier(page.all_arms, stored, gap), gap, min_auc, max_gap)


def _ask_bound(option: Option, metric: str, suggestion: float) -> float:
    """Ask for a bound in the unit that the metric is reported in. The address holds it as a number from 0 to 1."""
    default = 1.0 if math.isnan(suggestion) else min(max(round(suggestion, 2), 0.0), 1.0)
    value: float = state.read_option(option, default)
    if is_in_points(metric):
        widgets.points_input(option, value, width=230)
    else:
        widgets.option_input(option, value, step=0.005, format="%.3f", width=230)
    return value


def draw_remedies(page: PageContext) -> None:
    setting = page.selection.trainable
    if not setting:
        render.draw(page.viewer, Heading("A threshold for each group"))
        _draw_group_thresholds(page.viewer, page.shown, page.selected_arm)
        return
    _draw_constraint(page, setting)
    with st.expander("Another clipping rule"):
        _draw_clipping_rules(page.viewer, page.info.measured_on(TEST_ROWS), setting.unconstrained, page.selection.view)
    with st.expander("A threshold for each group", expanded="equalise" in state.choices()):
        _draw_group_thresholds(page.viewer, page.shown, page.selected_arm)


def _draw_constraint(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    picture = load_remedies(page, setting, _ask_constraint(page, setting))
    arms = picture.baseline, picture.no_remedy, picture.start, *picture.constrained
    missing = [spec for arm in arms for spec in arm.missing]
    explanation = "Some of the models that the remedies are held against are not trained yet."
    if any(arm.missing for arm in picture.constrained):
        aim = NOTIONS[picture.wanted.notion].lower()
        explanation = f"The Improved network is not yet trained towards {aim} at this setting."
    controls.offer_training(page.viewer, page.info, list(dict.fromkeys(missing)), explanation)
    if not remedies.is_drawable(picture):
        return
    with finding, st.spinner("Measuring the remedies…"):
        render.draw(page.viewer, *remedies.which_remedy_works(picture))
    render.draw(page.viewer, remedies.remedies_chart(picture))
    if picture.price and picture.chosen.setting:
        heading = Heading(f"The constraint's price, at a tolerance of {100 * picture.wanted.tolerance:g} points")
        render.draw(page.viewer, heading, *constraint.price_blocks(picture.price))
        if not page.viewer.presenting:  # where the sliders would have nothing to move to
            controls.offer_as_setting(page, picture.chosen.setting)


def load_remedies(page: PageContext, setting: Setting, wanted: Constraint) -> Remedies:
    wanted = settings.resolve_constraint(page.info, wanted, page.selection.view)
    return results.load_remedies(page.workspace, page.all_arms, setting, wanted, page.selection.runs)


def _ask_constraint(page: PageContext, setting: Setting) -> Constraint:
    """The tab starts from the setting's own constraint, and can look at others without changing the setting."""
    wanted = setting.constraint or Constraint()
    tolerances = {each: f"{100 * each:g}" for each in sorted({*TOLERANCE_STOPS, wanted.tolerance})}
    columns = {"": "all of them", **{column: for_markdown(column) for column in page.info.sensitive}}

    def ask(parameter: str, label: str, labels: Mapping[Any, str], apply: Callable[[Any], Constraint]) -> Constraint:
        """Nothing trains in Present mode, so there a control has only the positions that are stored."""
        constraints = {each: apply(each) for each in labels}
        usual = next(each for each in labels if constraints[each] == wanted)
        if page.viewer.presenting:
            stored = [each for each in labels if load_remedies(page, setting, constraints[each]).chosen.scores]
            labels = {each: labels[each] for each in labels if each in (usual, *stored)}
        return constraints[widgets.pick(st.segmented_control, parameter, label, labels, usual, required=True)]

    with st.container(horizontal=True, gap="medium"):
        wanted = ask("remedy_for", "Gap to close", NOTIONS, lambda each: replace(wanted, notion=each))
        if len(page.info.sensitive) > 1:
            wanted = ask("remedy_by", "Group people by", columns, lambda each: replace(wanted, column=each or None))
        return ask(
            "remedy_within", "Gap that may remain (points)", tolerances, lambda each: replace(wanted, tolerance=each)
        )


def _draw_clipping_rules(viewer: Viewer, info: DatasetInfo, setting: Setting, view: View) -> None:
    comparison = results.load_clipping_rules(viewer.workspace, info, setting, view)
    compared = [rule_of(arm) for arm in comparison.arms] if comparison else []
    if untried := [rule for rule in RULES if rule not in compared]:
        explanation = f"Not compared yet at {setting.describe()}: {', '.join(untried)}."
        controls.offer_job(viewer, info, "Compare the rules", ClippingRulesJob(info.about.name, setting), explanation)
    if comparison:
        render.draw(viewer, *remedies.clipping_rules(comparison))


def _draw_group_thresholds(viewer: Viewer, comparison: Comparison, arm: Arm) -> None:
    render.draw(viewer, remedies.ABOUT_GROUP_THRESHOLDS)
    render.draw(viewer, *checks.on_a_page(comparison))
    if not arm.scores:
        return
    labels = {"": "Off", **{gap: GAPS[gap].title for gap in CONSTRAINTS}}
    gap = widgets.pick(st.segmented_control, "equalise", "Fit thresholds for", labels, required=True)
    if not gap:
        return
    if not enough_runs(comparison.metrics[arm.name]) or (arm.scores.cells.sum(axis=0) < 2).any():
        st.info(f"This takes {MIN_RUNS} runs, and both outcomes in both halves.")
        return
    with st.spinner("Fitting thresholds…"):
        blocks = remedies.group_thresholds(comparison, arm.name, gap)
    render.draw(viewer, *blocks)
