"""The controls and layout of the Trade-offs page's Remedies tab: one picture, and each remedy in detail."""

import streamlit as st

from dpfair.clipping import RULES
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds.clipping_rules import ClippingRulesJob
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_thresholds import CONSTRAINTS
from dpfair.report.escaping import for_markdown
from dpfair.sections import cautions, constraint, remedy_picture
from dpfair.sections import remedies as sections
from dpfair.sections.blocks import Heading, Notice
from dpfair.service import results, settings
from dpfair.settings.constraint import NOTIONS, TOLERANCE_STOPS, Constraint
from dpfair.settings.measuring import TEST_ROWS
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.clipping_rules import rule_of
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import MIN_RUNS, enough_runs
from dpfair.ui import buttons, render, selection, url_state, widgets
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
    wanted = settings.resolve_constraint(page.info, _ask_constraint(page.info, setting), page.selection.view)
    picture = results.load_remedies(page.workspace, page.all_arms, setting, wanted, page.selection.runs)
    arms = picture.baseline, picture.no_remedy, picture.start, *picture.constrained
    missing = [spec for arm in arms for spec in arm.missing]
    explanation = "Some of the models that the remedies are held against are not trained yet."
    if any(arm.missing for arm in picture.constrained):
        explanation = (
            f"The Improved network is not yet trained towards {NOTIONS[wanted.notion].lower()} at this setting."
        )
    buttons.offer_training(page.viewer, page.info, list(dict.fromkeys(missing)), explanation)
    with st.spinner("Measuring the remedies…"):
        blocks = remedy_picture.blocks(picture)
    render.draw(page.viewer, *blocks)
    if picture.price and picture.chosen.setting:
        heading = Heading(f"The constraint's price, at a tolerance of {100 * wanted.tolerance:g} points")
        render.draw(page.viewer, heading, *constraint.price_blocks(picture.price))
        st.button(
            "Make it Your setting",
            on_click=selection.select_setting,
            args=(page.workspace, page.info, picture.chosen.setting),
            disabled=picture.chosen.setting == page.selection.setting,
            help="The other pages then show it, and the Privacy page exports it.",
        )


def _ask_constraint(info: DatasetInfo, setting: Setting) -> Constraint:
    """The tab starts from the setting's own constraint, and can look at others without changing the setting."""
    own = setting.constraint or Constraint()
    tolerances = {each: f"{100 * each:g}" for each in sorted({*TOLERANCE_STOPS, own.tolerance})}
    columns = {"": "all groups", **{column: for_markdown(column) for column in info.sensitive}}
    with st.container(horizontal=True, gap="medium"):
        notion = widgets.pick(st.segmented_control, "remedy_for", "Gap to close", NOTIONS, own.notion, required=True)
        column = own.column or ""
        if len(info.sensitive) > 1:
            column = widgets.pick(st.segmented_control, "remedy_by", "Between", columns, column, required=True)
        label = "Tolerance (points)"
        tolerance = widgets.pick(st.segmented_control, "remedy_within", label, tolerances, own.tolerance, required=True)
    return Constraint(notion, column or None, tolerance)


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
    render.draw(viewer, Notice(cautions.all_cautions(comparison)))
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
