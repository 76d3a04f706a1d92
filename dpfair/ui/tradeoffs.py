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
from dpfair.analysis.tradeoffs import Choices
from dpfair.errors import DpfairError
from dpfair.jobs.kinds import ClippingRulesJob
from dpfair.metrics.by_fairlearn import CONSTRAINTS
from dpfair.metrics.definitions import GAP_METRICS, GAPS, is_in_points
from dpfair.settings.clipping import RULES
from dpfair.settings.option import Option
from dpfair.settings.setting import NOTIONS, TOLERANCE_STOPS, Constraint, Setting
from dpfair.text import for_markdown
from dpfair.ui import controls, render, state, widgets
from dpfair.ui.address import MAX_GAP, MIN_AUC, is_selectable
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import checks, constraint, remedies
from dpfair.views import tradeoffs as tradeoff_views
from dpfair.views.blocks import Heading, Statement

_AUC_TO_SPARE, _GAP_TO_SPARE = 0.05, 0.02
"""The bounds start this far from the baseline's values."""
_LOADED_FOR = "best choices loaded for"


def draw_best_choices(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    controls.draw_status(page)
    if not page.answer.all_arms.baseline.scores or not setting.privacy:
        return
    choices = ask_bounds(page, setting)
    with finding:
        render.draw(page.viewer, Statement([tradeoff_views.best_choice(choices)]))
    render.draw(page.viewer, tradeoff_views.choices_against_epsilon(choices, page.request.runs, setting.privacy.delta))
    render.draw(page.viewer, *tradeoff_views.about_best(choices))
    if choices.best is not None and is_selectable(choices.best["arm"].setting):
        controls.offer_as_setting(page, choices.best["arm"].setting)
    render.draw(page.viewer, tradeoff_views.pareto_front(choices))


def load_ahead(page: PageContext, setting: Setting) -> None:
    """Start to load and rank every stored setting while the user looks at another tab, so that this one opens fast."""

    def load() -> None:
        with suppress(DpfairError, OSError):  # the tab will meet the same error, and can show it
            for arm in page.experiment.stored_arms(page.request, setting):
                if arm.scores:
                    arm.scores.auc(page.answer.all_arms.grouping.pooled)

    loaded_for = page.info, page.request.runs
    if state.has_server() and setting.privacy and st.session_state.get(_LOADED_FOR) != loaded_for:
        st.session_state[_LOADED_FOR] = loaded_for
        threading.Thread(target=load, daemon=True).start()


def ask_bounds(page: PageContext, setting: Setting) -> Choices:
    """Draw the controls for the gap and the two bounds, and measure every stored setting against them."""
    baseline = page.answer.all_arms.metrics[page.answer.all_arms.baseline.id]
    with st.container(horizontal=True):
        gap = widgets.pick_metric("gap", "Gap", GAP_METRICS, page.request.view.terms)
        min_auc = _ask_bound(MIN_AUC, "auc", baseline.mean("auc") - _AUC_TO_SPARE)
        max_gap = _ask_bound(MAX_GAP, gap, baseline.mean(gap) + _GAP_TO_SPARE)
    stored = page.experiment.stored_arms(page.request, setting)
    return Choices(page.answer.all_arms, tradeoffs.frontier(page.answer.all_arms, stored, gap), gap, min_auc, max_gap)


def _ask_bound(option: Option, metric: str, suggestion: float) -> float:
    """Ask for a bound in the unit that the metric is reported in. The address holds it as a number from 0 to 1."""
    default = 1.0 if math.isnan(suggestion) else min(max(round(suggestion, 2), 0.0), 1.0)
    with state.checked() as reader:
        value: float = reader.option(replace(option, default=default))
    if is_in_points(metric):
        widgets.points_input(option, value, width=230)
    else:
        widgets.option_input(option, value, step=0.005, format="%.3f", width=230)
    return value


def draw_remedies(page: PageContext) -> None:
    setting = page.private_setting
    if not setting:
        render.draw(page.viewer, Heading("A threshold for each group"))
        _draw_group_thresholds(page.viewer, page.answer.comparison, page.answer.selected)
        return
    _draw_constraint(page, setting)
    with st.expander("Another clipping rule"):
        _draw_clipping_rules(page, setting.unconstrained)
    with st.expander("A threshold for each group", expanded="equalise" in state.choices()):
        _draw_group_thresholds(page.viewer, page.answer.comparison, page.answer.selected)


def _draw_constraint(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    lineup = page.experiment.remedies_for(page.request, setting, _ask_constraint(page, setting))
    arms = lineup.baseline, lineup.no_remedy, lineup.start, *lineup.constrained
    missing = [spec for arm in arms for spec in arm.missing]
    explanation = "Some of the models that the remedies are held against are not trained yet."
    if any(arm.missing for arm in lineup.constrained):
        aim = NOTIONS[lineup.wanted.notion].lower()
        explanation = f"The Improved network is not yet trained towards {aim} at this setting."
    controls.offer_training(page, list(dict.fromkeys(missing)), explanation)
    if not remedies.is_drawable(lineup):
        return
    with finding, st.spinner("Measuring the remedies…"):
        render.draw(page.viewer, *remedies.which_remedy_works(lineup))
    render.draw(page.viewer, remedies.remedies_chart(lineup))
    if lineup.effect:
        heading = Heading(f"The constraint's price, at a tolerance of {100 * lineup.wanted.tolerance:g} points")
        render.draw(page.viewer, heading, *constraint.effect_blocks(lineup.effect))
        if not page.viewer.presenting:  # where the sliders would have nothing to move to
            controls.offer_as_setting(page, lineup.chosen.setting)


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
            stored = [
                each
                for each in labels
                if page.experiment.remedies_for(page.request, setting, constraints[each]).chosen.scores
            ]
            labels = {each: labels[each] for each in labels if each in (usual, *stored)}
        return constraints[widgets.pick(st.segmented_control, parameter, label, labels, usual, required=True)]

    with st.container(horizontal=True, gap="medium"):
        wanted = ask("remedy_for", "Gap to close", NOTIONS, lambda each: replace(wanted, notion=each))
        if len(page.info.sensitive) > 1:
            wanted = ask("remedy_by", "Group people by", columns, lambda each: replace(wanted, column=each or None))
        return ask(
            "remedy_within", "Gap that may remain (points)", tolerances, lambda each: replace(wanted, tolerance=each)
        )


def _draw_clipping_rules(page: PageContext, setting: Setting) -> None:
    arms = page.experiment.clipping_rules(setting)
    compared = [arm.id for arm in arms]
    if untried := [rule for rule in RULES if rule not in compared]:
        explanation = f"Not compared yet at {setting.describe()}: {', '.join(untried)}."
        controls.offer_job(page, "Compare the rules", ClippingRulesJob(page.request.data, setting), explanation)
    if arms:
        render.draw(page.viewer, *remedies.clipping_rules(Comparison(page.experiment.info, arms, page.request.view)))


def _draw_group_thresholds(viewer: Viewer, comparison: Comparison, arm: Arm) -> None:
    render.draw(viewer, remedies.ABOUT_GROUP_THRESHOLDS)
    render.draw(viewer, *checks.on_a_page(comparison))
    if not arm.scores:
        return
    labels = {"": "Off", **{gap: GAPS[gap].title for gap in CONSTRAINTS}}
    gap = widgets.pick(st.segmented_control, "equalise", "Fit thresholds for", labels, required=True)
    if not gap:
        return
    if not enough_runs(comparison.metrics[arm.id]) or (arm.scores.cells.sum(axis=0) < 2).any():
        st.info(f"This takes {MIN_RUNS} runs, and both outcomes in both halves.")
        return
    with st.spinner("Fitting thresholds…"):
        blocks = remedies.group_thresholds(comparison, arm, gap)
    render.draw(viewer, *blocks)
