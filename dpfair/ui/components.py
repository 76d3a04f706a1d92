"""Controls that several pages put around their results: the offer to train what is missing, and the extra arms."""

import streamlit as st

from dpfair.report.escaping import for_markdown
from dpfair.sections import cautions, phrases
from dpfair.sections.blocks import Notice
from dpfair.study.comparison import Comparison
from dpfair.ui import buttons, render, widgets
from dpfair.ui.context import ExtraArms, Viewer


def offer_missing_arms(viewer: Viewer, comparison: Comparison) -> None:
    """Name the arms that are not trained yet, if any, above a button that trains them."""
    untrained = [
        f"{arm.name} is not trained yet: {phrases.describe_arm(arm)}." for arm in comparison.arms if arm.missing
    ]
    buttons.offer_training(viewer, comparison.info, comparison.missing, " ".join(untrained))


def draw_status(viewer: Viewer, comparison: Comparison) -> None:
    """Draw what stands above a page's results: the offer to train what is missing, and every caution."""
    offer_missing_arms(viewer, comparison)
    render.draw(viewer, Notice(cautions.all_cautions(comparison)))


def extra_arm_picker(extra_arms: ExtraArms) -> None:
    """Draw a pill for each arm that can be added to the charts."""
    if not extra_arms.offered:
        return
    labels = {key: for_markdown(arm.name) for key, arm in extra_arms.offered.items()}
    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.caption("Also show", width="content")
        widgets.bound(
            st.pills,
            "arms",
            extra_arms.shown,
            "Also show",
            list(labels),
            selection_mode="multi",
            format_func=labels.get,
            label_visibility="collapsed",
        )
