"""The Best choices and Remedies tabs of the Trade-offs page, whose controls the talk shares."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from dpfair.analysis.arms import Arm
from dpfair.analysis.choice import Choices
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS
from dpfair.analysis.remedies import Remedies, group_thresholds
from dpfair.errors import DpfairError
from dpfair.jobs.kinds import ClippingRulesJob
from dpfair.metrics.by_fairlearn import CONSTRAINTS
from dpfair.metrics.definitions import GAP_METRICS, GAPS, is_in_points
from dpfair.settings.clipping import RULES
from dpfair.settings.option import Option
from dpfair.settings.setting import NOTIONS, TOLERANCE_STOPS, Constraint, Setting
from dpfair.settings.view import Limits
from dpfair.text import counted, for_markdown
from dpfair.ui import controls, render, state, widgets
from dpfair.ui.address import MAX_GAP, MIN_AUC, MIN_RATIO, is_selectable
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import checks, choice, constraint, phrases, remedies
from dpfair.views.blocks import Details, Heading, Note, Statement

_AUC_TO_SPARE, _GAP_TO_SPARE = 0.05, 0.02
"""The limits start this far from the baseline's values."""
_BOX_WIDTH = 200
_LOADED_FOR = "best choices loaded for"


def draw_best_choices(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    controls.draw_status(page)
    if not page.answer.all_arms.baseline.scores or not setting.privacy:
        return
    choices = ask_limits(page)
    with finding:
        render.draw(page.viewer, Statement(choice.sentences(choices)), choice.cautions(choices))
        controls.draw_basis(page)
    render.draw(page.viewer, choice.against_epsilon(choices))
    if choices.best is not None and is_selectable(choices.best["arm"].setting):
        controls.offer_as_setting(page, choices.best["arm"].setting)
    if choices.untrained and page.viewer.may_train:
        explanation = f"Training {counted(len(choices.untrained), 'more setting')} might give a better choice."
        controls.offer_training(page, choices.missing, explanation, "Train them")
    render.draw(page.viewer, choice.pareto_front(choices))


def load_ahead(page: PageContext, setting: Setting) -> None:
    """Start to load and rank every stored setting while the user looks at another tab, so that this one opens fast."""

    def load() -> None:
        with suppress(DpfairError, OSError):  # the tab will meet the same error, and can show it
            for arm in page.experiment.choices(request).stored:
                if arm.scores:
                    arm.scores.auc(page.answer.all_arms.grouping.pooled)

    loaded_for, request = (page.info, page.request.runs), page.private_request
    if state.has_server() and setting.privacy and st.session_state.get(_LOADED_FOR) != loaded_for:
        st.session_state[_LOADED_FOR] = loaded_for
        threading.Thread(target=load, daemon=True).start()


def ask_limits(page: PageContext) -> Choices:
    """Draw the controls for the gap and the limits, and hold every stored setting against them."""
    baseline = page.answer.all_arms.metrics[page.answer.all_arms.baseline.id]
    with st.container(horizontal=True):
        min_auc = _ask_limit(MIN_AUC, "auc", baseline.mean("auc") - _AUC_TO_SPARE)
        gap = widgets.pick_metric("gap", "Gap", GAP_METRICS, page.request.view.terms)
        max_gap = _ask_limit(MAX_GAP, gap, baseline.mean(gap) + _GAP_TO_SPARE)
        with state.checked() as reader:
            min_ratio = reader.option(MIN_RATIO)
        widgets.option_input(MIN_RATIO, min_ratio, step=0.05, width=_BOX_WIDTH, **widgets.LIMIT_BOX)
    return page.experiment.choices(replace(page.private_request, limits=Limits(min_auc, max_gap, min_ratio)), gap)


def _ask_limit(option: Option, metric: str, suggestion: float) -> float:
    """Ask for a limit in the unit that the metric is reported in. The address holds it as a number from 0 to 1."""
    default = 1.0 if math.isnan(suggestion) else min(max(round(suggestion, 2), 0.0), 1.0)
    with state.checked() as reader:
        value: float = reader.option(replace(option, default=default))
    if is_in_points(metric):
        widgets.points_input(option, value, width=_BOX_WIDTH)
    else:
        widgets.option_input(option, value, step=0.005, format="%.3f", width=_BOX_WIDTH)
    return value


def draw_remedies(page: PageContext) -> None:
    setting = page.private_setting
    if not setting:
        render.draw(page.viewer, Heading("A threshold for each group"))
        _draw_group_thresholds(page.viewer, page.answer.comparison, page.answer.selected)
        return
    _draw_constraint(page, setting)
    with st.expander("Other clipping rules"):
        _draw_clipping_rules(page, setting.unconstrained)
    with st.expander("A threshold for each group", expanded="equalise" in state.choices()):
        _draw_group_thresholds(page.viewer, page.answer.comparison, page.answer.selected)


def stored_remedies(page: PageContext, setting: Setting, wanted: Constraint) -> tuple[PageContext, Remedies]:
    """Return the remedies on the page's rows or, where the constraint is not stored for those, on the test rows."""
    lineup = page.experiment.remedies_for(page.request, setting, wanted)
    if lineup.missing and page.info.is_out_of_fold:
        return stored_remedies(page.on_test_rows, setting, wanted)
    return page, lineup


def _draw_constraint(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    page, lineup = stored_remedies(page, setting, _ask_constraint(page, setting))
    missing = tuple(dict.fromkeys(spec for arm in lineup.comparison.arms for spec in arm.missing))
    if lineup.missing:
        aim = NOTIONS[lineup.wanted.notion].lower()
        controls.offer_training(page, missing, f"Training towards {aim} has not been tried at this setting.")
    if not remedies.is_drawable(lineup):
        return
    with finding, st.spinner("Measuring the remedies…"):
        render.draw(page.viewer, *remedies.which_remedy_works(lineup))
        controls.draw_basis(page, lineup.no_remedy)
    render.draw(page.viewer, remedies.remedies_chart(lineup))
    if lineup.effect:
        render.draw(page.viewer, Details("What the constraint changes", constraint.effect_blocks(lineup.effect)))
        if not page.viewer.presenting:  # where the sliders would have nothing to move to
            controls.offer_as_setting(page, lineup.chosen.setting)
    if not lineup.missing and page.viewer.may_train:
        explanation = "The chart also shows the constraint at the other tolerances, once they are trained."
        controls.offer_training(page, missing, explanation, "Train them")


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
            stored = [each for each in labels if not stored_remedies(page, setting, constraints[each])[1].missing]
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
        explanation = f"These clipping rules have not been compared at this setting: {', '.join(untried)}."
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
    with st.spinner("Fitting thresholds…"):
        found = group_thresholds(comparison.metrics[arm.id], gap)
    if found:
        render.draw(viewer, *remedies.group_thresholds(comparison, found, gap), Note(phrases.basis(comparison, arm)))
    else:
        st.info(f"Fitting thresholds takes {MIN_RUNS} runs, one row for each person, and both outcomes in both halves.")
