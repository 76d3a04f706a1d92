"""The controls and layout of the Trade-offs page's Remedies tab: other clipping rules, and per-group thresholds."""

import streamlit as st

from dpfair.clipping import RULES
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.kinds.clipping_rules import ClippingRulesJob
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_thresholds import CONSTRAINTS
from dpfair.sections import remedies as sections
from dpfair.sections.blocks import Heading
from dpfair.service import results
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.clipping_rules import rule_of
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import MIN_RUNS, enough_runs
from dpfair.ui import buttons, components, render, widgets
from dpfair.ui.context import Viewer


def draw_clipping_rules(viewer: Viewer, info: DatasetInfo, setting: Setting, view: View) -> None:
    render.draw(viewer, Heading("Another clipping rule"))
    comparison = results.load_clipping_rules(viewer.workspace, info, setting, view)
    compared = [rule_of(arm) for arm in comparison.arms] if comparison else []
    if untried := [rule for rule in RULES if rule not in compared]:
        explanation = f"Not compared yet at {setting.describe()}: {', '.join(untried)}."
        buttons.offer_job(viewer, info, "Compare the rules", ClippingRulesJob(info.about.name, setting), explanation)
    if comparison:
        render.draw(viewer, *sections.clipping_rules(comparison))


def draw_group_thresholds(viewer: Viewer, comparison: Comparison, arm: Arm) -> None:
    render.draw(viewer, Heading("A threshold for each group"), sections.ABOUT_GROUP_THRESHOLDS)
    components.draw_status(viewer, comparison)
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
