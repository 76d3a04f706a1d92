"""The lower half of the sidebar: which rows are measured, how scores become decisions, and how people are grouped."""

from typing import Any

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.scores import Grouping
from dpfair.report.escaping import for_markdown
from dpfair.settings.decisions import POSITIVE
from dpfair.settings.measuring import BASELINE, EVALUATE_ON
from dpfair.settings.option import options_of
from dpfair.settings.view import LONGEST_DECISION_NAME, View
from dpfair.ui import widgets
from dpfair.ui.context import PageContext
from dpfair.ui.selection import APPROVE, GROUP_BY, NAMING, REFERENCE, THRESHOLD, baseline_choices

_MATCH = options_of(View)["match_selection_rate"]
_FAVOURABLE, _FAVOURABLE_NAME, _UNFAVOURABLE_NAME = NAMING


def draw(page: PageContext) -> None:
    """Draw two folded groups of controls. Present mode keeps those that never need training."""
    info, view, setting = page.info, page.selection.view, page.selection.setting
    is_constrained = bool(setting and setting.constraint)  # and so trained for one share to approve
    if not (page.viewer.presenting and page.all_arms.holds_decisions_alone):
        with widgets.fold("Decisions"):
            if not page.all_arms.holds_decisions_alone:
                _draw_threshold(info, view)
                if not (page.viewer.presenting and is_constrained):
                    _draw_share(view)
            if not page.viewer.presenting:
                _draw_terms(view)
    if page.viewer.presenting:
        _draw_grouping(info)
        return
    with widgets.fold("Groups and rows"):
        _draw_grouping(info)
        if info.is_trainable:
            choices: Any = EVALUATE_ON.choices
            _segments(EVALUATE_ON.parameter, EVALUATE_ON.label, choices, help=EVALUATE_ON.help)
            widgets.pick(st.selectbox, BASELINE.parameter, BASELINE.label, baseline_choices(info), help=BASELINE.help)
        _draw_reference(info, view)
        for option in options_of(View).values():
            if option.in_dashboard and option not in (THRESHOLD, _MATCH, GROUP_BY, APPROVE, REFERENCE, *NAMING):
                widgets.option_input(option, getattr(view, option.name))


def _draw_grouping(info: DatasetInfo) -> None:
    if len(info.sensitive) > 1:
        labels = {"": "both" if len(info.sensitive) == 2 else "all"}
        _segments(GROUP_BY.parameter, GROUP_BY.label, labels | {each: for_markdown(each) for each in info.sensitive})


def _segments(parameter: str, label: str, labels: dict[str, str], **options: Any) -> None:
    widgets.pick(st.segmented_control, parameter, label, labels, required=True, width="stretch", **options)


def _draw_threshold(info: DatasetInfo, view: View) -> None:
    """A share to approve replaces the threshold, whose controls are then shown as switched off."""
    is_replaced = bool(view.approve)
    if info.is_trainable:
        scale: dict[str, Any] = {"min_value": 0.0, "max_value": 1.0, "step": 0.01, "format": "%g"}
        shown = THRESHOLD.parameter, view.threshold, THRESHOLD.label
        widgets.bound(st.slider, *shown, help=THRESHOLD.help, disabled=is_replaced, **scale)
    else:
        widgets.option_input(THRESHOLD, view.threshold, disabled=is_replaced)
    widgets.option_input(_MATCH, view.match_selection_rate, disabled=is_replaced)


def _draw_share(view: View) -> None:
    widgets.bound(
        st.number_input,
        APPROVE.parameter,
        round(100 * view.approve, 8) if view.approve else None,
        "Or approve a share (%)",
        0.1,
        99.9,
        None,
        to_choice=lambda typed: round(typed / 100, 10) if typed else None,
        step=5.0,
        format="%g",
        placeholder="Such as 80",
        help=APPROVE.help,
    )
    if view.approve and view.approve < 0.01:
        st.caption(f"That is {1000 * view.approve:g} in 1,000. For {10_000 * view.approve:g}%, type that number.")


def _draw_terms(view: View) -> None:
    widgets.option_input(_FAVOURABLE, view.favourable or POSITIVE)
    for option, usual in ((_FAVOURABLE_NAME, view.terms.favourable), (_UNFAVOURABLE_NAME, view.terms.unfavourable)):
        typed = getattr(view, option.name) or ""
        widgets.option_input(
            option, typed, placeholder=usual, max_chars=LONGEST_DECISION_NAME, to_choice=lambda text: text or None
        )


def _draw_reference(info: DatasetInfo, view: View) -> None:
    """A reference that was chosen under another grouping still holds, and so stays in the list."""
    names = list(dict.fromkeys(["", *Grouping.by(info, view.group_by).names, view.reference or ""]))
    widgets.bound(
        st.selectbox,
        REFERENCE.parameter,
        view.reference or "",
        REFERENCE.label,
        names,
        format_func=lambda name: name or "The most favoured group",
        to_choice=lambda name: name or None,
        help=REFERENCE.help,
    )
