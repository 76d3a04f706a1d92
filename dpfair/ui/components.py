"""Controls that several pages put around their results: the offer to train what is missing, and the extra arms."""

import streamlit as st

from dpfair.report.escaping import for_markdown
from dpfair.sections import cautions, phrases
from dpfair.sections.blocks import Block
from dpfair.settings.view import EXTRA_ARMS
from dpfair.study.comparison import Comparison
from dpfair.ui import buttons, render, selection, widgets
from dpfair.ui.context import PageContext, Viewer


def draw_title(viewer: Viewer, *title: Block) -> None:
    """Draw a page's title, with the line about its rows close beneath."""
    with st.container(gap=None, key="title"):
        render.draw(viewer, *title)


def offer_missing_arms(viewer: Viewer, comparison: Comparison) -> None:
    """Name the arms that are not trained yet, if any, above a button that trains them."""
    untrained = [
        f"Not trained yet: {arm.mention} ({phrases.describe_arm(arm)})." for arm in comparison.arms if arm.missing
    ]
    buttons.offer_training(viewer, comparison.info, comparison.missing, " ".join(untrained))
    if untrained and not viewer.may_train and selection.has_own_setting():  # whose controls Present may hide
        st.button("Show the default setting", on_click=selection.select_default_setting)


def draw_status(viewer: Viewer, comparison: Comparison) -> None:
    """Draw what stands above a page's results: the offer to train what is missing, and every caution."""
    offer_missing_arms(viewer, comparison)
    render.draw(viewer, *cautions.on_a_page(comparison))


def keep_to_test_rows(page: PageContext) -> PageContext:
    """Return the page's choices on the test rows and against Baseline, and say so if the sidebar asks for others."""
    if page.on_test_rows is not page:
        st.caption("This view is always measured on the test rows, and against the model without privacy.")
    return page.on_test_rows


def extra_arm_picker(page: PageContext) -> None:
    """Draw a pill for each arm that can be added to the charts."""
    labels = {
        key: for_markdown(arm.name)
        for key, arm in page.main.extra_arms.items()
        if key in page.extra_arms or not (arm.missing and page.viewer.presenting)
    }
    if not labels:
        return
    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.caption("Also show", width="content")
        widgets.bound(
            st.pills,
            EXTRA_ARMS.parameter,
            page.extra_arms,
            "Also show",
            list(labels),
            selection_mode="multi",
            format_func=labels.get,
            label_visibility="collapsed",
        )
