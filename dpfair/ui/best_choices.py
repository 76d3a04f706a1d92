"""The controls and layout of the Trade-offs page's Best choices tab. The talk's last step shares the controls."""

import math
import threading
from contextlib import suppress

import streamlit as st

from dpfair.errors import DpfairError
from dpfair.metrics.definitions import GAP_METRICS, is_in_points
from dpfair.sections import best_choices as sections
from dpfair.sections.blocks import Statement
from dpfair.service import results
from dpfair.settings.option import Option
from dpfair.settings.training import Setting
from dpfair.study import tradeoffs
from dpfair.study.tradeoffs import Choices
from dpfair.ui import buttons, components, render, selection, url_state, widgets
from dpfair.ui.context import PageContext

_AUC_TO_SPARE, _GAP_TO_SPARE = 0.05, 0.02
"""The bounds start this far from the baseline's values."""
_LOADED_FOR = "best choices loaded for"


def draw(page: PageContext, setting: Setting) -> None:
    finding = st.container()
    components.draw_status(page.viewer, page.shown)
    if not page.all_arms.baseline.scores or not setting.privacy:
        return
    choices = ask(page, setting)
    with finding:
        render.draw(page.viewer, Statement([sections.sentence(choices)]))
    render.draw(page.viewer, sections.against_epsilon(choices, page.selection.runs, setting.privacy.delta))
    render.draw(page.viewer, *sections.about_best(choices))
    if choices.best is not None and selection.is_selectable(choices.best["arm"].setting):
        buttons.offer_as_setting(page, choices.best["arm"].setting)
    render.draw(page.viewer, sections.pareto_front(choices))


def load_ahead(page: PageContext, setting: Setting) -> None:
    """Start to load and rank every stored setting while the user looks at another tab, so that this one opens fast."""

    def load() -> None:
        with suppress(DpfairError, OSError):  # the tab will meet the same error, and can show it
            for arm in results.load_every_arm(page.workspace, page.info, setting, page.selection.runs):
                if arm.scores:
                    arm.scores.auc(page.all_arms.grouping.pooled)

    loaded_for = page.info, page.selection.runs
    if url_state.has_server() and setting.privacy and st.session_state.get(_LOADED_FOR) != loaded_for:
        st.session_state[_LOADED_FOR] = loaded_for
        threading.Thread(target=load, daemon=True).start()


def ask(page: PageContext, setting: Setting) -> Choices:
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
    value: float = url_state.read_option(option, default)
    if is_in_points(metric):
        widgets.points_input(option, value, width=230)
    else:
        widgets.option_input(option, value, step=0.005, format="%.3f", width=230)
    return value
