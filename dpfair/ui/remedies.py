"""The controls and layout of the Trade-offs page's Remedies tab: one picture, and each remedy in detail."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from dpfair.clipping import RULES
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds.clipping_rules import ClippingRulesJob
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_thresholds import CONSTRAINTS
from dpfair.report.escaping import for_markdown
from dpfair.sections import cautions, constraint, remedy_picture
from dpfair.sections import remedies as sections
from dpfair.sections.blocks import Heading
from dpfair.service import results, settings
from dpfair.settings.constraint import NOTIONS, TOLERANCE_STOPS, Constraint
from dpfair.settings.measuring import TEST_ROWS
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.clipping_rules import rule_of
from dpfair.study.comparison import Comparison
from dpfair.study.remedies import Picture
from dpfair.study.verdicts import MIN_RUNS, enough_runs
from dpfair.ui import buttons, render, url_state, widgets
from dpfair.ui.context import PageContext, Viewer


def draw(page: PageContext) -> None:
    setting = page.selection.trainable
    if not setting:
        render.draw(page.viewer, Heading("A threshold for each group"))
        _draw_group_thresholds(page.viewer, page.shown, page.selected_arm)
        return
    _draw_constraint(page, setting)
    with st.expander("Another clipping rule"):
        _draw_clipping_rules(page.viewer, page.info.measured_on(TEST_ROWS), setting.unconstrained, page.selection.view)
    with st.expander("A threshold for each group", expanded="equalise" in url_state.choices()):
        _draw_group_thresholds(page.viewer, page.shown, page.selected_arm)


def _draw_constraint(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    picture = load_picture(page, setting, _ask_constraint(page, setting))
    arms = picture.baseline, picture.no_remedy, picture.start, *picture.constrained
    missing = [spec for arm in arms for spec in arm.missing]
    explanation = "Some of the models that the remedies are held against are not trained yet."
    if any(arm.missing for arm in picture.constrained):
        aim = NOTIONS[picture.wanted.notion].lower()
        explanation = f"The Improved network is not yet trained towards {aim} at this setting."
    buttons.offer_training(page.viewer, page.info, list(dict.fromkeys(missing)), explanation)
    if not remedy_picture.is_drawable(picture):
        return
    with finding, st.spinner("Measuring the remedies…"):
        render.draw(page.viewer, *remedy_picture.finding(picture))
    render.draw(page.viewer, remedy_picture.chart(picture))
    if picture.price and picture.chosen.setting:
        heading = Heading(f"The constraint's price, at a tolerance of {100 * picture.wanted.tolerance:g} points")
        render.draw(page.viewer, heading, *constraint.price_blocks(picture.price))
        if not page.viewer.presenting:  # where the sliders would have nothing to move to
            buttons.offer_as_setting(page, picture.chosen.setting)


def load_picture(page: PageContext, setting: Setting, wanted: Constraint) -> Picture:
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
            stored = [each for each in labels if load_picture(page, setting, constraints[each]).chosen.scores]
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
        buttons.offer_job(viewer, info, "Compare the rules", ClippingRulesJob(info.about.name, setting), explanation)
    if comparison:
        render.draw(viewer, *sections.clipping_rules(comparison))


def _draw_group_thresholds(viewer: Viewer, comparison: Comparison, arm: Arm) -> None:
    render.draw(viewer, sections.ABOUT_GROUP_THRESHOLDS)
    render.draw(viewer, *cautions.on_a_page(comparison))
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
        blocks = sections.group_thresholds(comparison, arm.name, gap)
    render.draw(viewer, *blocks)
