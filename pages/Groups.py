"""The Groups page: any one metric for every group, as a level or as a change from the baseline."""

import streamlit as st

from dpfair.analysis.comparison import Comparison
from dpfair.metrics.definitions import LISTED_METRICS
from dpfair.text import as_csv
from dpfair.ui import controls, frame, render, widgets
from dpfair.ui.context import PageContext, Viewer
from dpfair.views import groups, parts, phrases
from dpfair.views.groups import Order

ORDER_LABELS = {Order.GROUP: "Group", Order.VALUE: "Value", Order.SIZE: "Size"}


def draw_metric(page: PageContext) -> None:
    can_compare = bool(page.answer.findings)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        metrics = LISTED_METRICS if page.info.has_outcome else ["selection_rate"]
        metric = widgets.pick_metric("metric", "Metric", metrics, page.answer.comparison.view.terms)
        order = widgets.pick(st.segmented_control, "sort", "Sort by", ORDER_LABELS, required=True)
        as_change = widgets.switch("change", "Show the change", disabled=not can_compare)
        controls.extra_arm_picker(page)
    if as_change and can_compare:
        render.draw(page.viewer, *groups.changes(page.answer.comparison, metric, order))
    else:
        render.draw(page.viewer, *groups.levels(page.answer.comparison, metric, order))


def draw_whole_table(viewer: Viewer, comparison: Comparison) -> None:
    expander = st.expander("The whole table", key="whole-table", on_change="rerun")
    if expander.open:
        with expander:
            render.draw(viewer, *groups.whole_table(comparison))
    download = groups.whole_table_download(comparison)
    render.download_button("Download the whole table as CSV", lambda: as_csv(download.table()), f"{download.name}.csv")


with frame.page(frame.Page.GROUPS) as page:
    basis = phrases.basis(page.answer.comparison, page.answer.selected)
    controls.draw_title(page.viewer, *parts.title(page.info, "each group in detail", basis))
    controls.draw_status(page)
    if page.answer.comparison.metrics:
        draw_metric(page)
        draw_whole_table(page.viewer, page.answer.comparison)
