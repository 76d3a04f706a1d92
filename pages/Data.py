"""The Data page: a description of each dataset, and the form that adds a user's own."""

from enum import StrEnum

import streamlit as st

from dpfair.data.dataset import DatasetInfo
from dpfair.text import for_markdown
from dpfair.ui import controls, data_forms, frame, render, widgets
from dpfair.ui.context import Viewer
from dpfair.views import groups


class Tab(StrEnum):
    """The values are those of released addresses, and stay when a label changes."""

    LIST = "Datasets"
    ADD = "Add your own"


TAB_LABELS = {Tab.LIST: "Datasets", Tab.ADD: "Add your own"}


def draw_datasets(viewer: Viewer, selected: DatasetInfo) -> None:
    for name, dataset in viewer.workspace.list_datasets().items():
        is_selected = name == selected.about.name
        title = dataset.title if dataset.is_available else f"{dataset.title} (results only; not downloaded)"
        with st.expander(for_markdown(title), expanded=is_selected):
            with frame.errors_as_messages():  # one unreadable dataset must not hide the others
                info = selected if is_selected else viewer.workspace.stored_version(name)
                if info:
                    render.draw(viewer, *groups.description(info, with_download=is_selected))
            with st.container(horizontal=True):
                if not dataset.is_built_in:
                    data_forms.offer_editing(viewer, name)
                controls.offer_download_or_deletion(viewer.workspace, dataset, "list")


with frame.page(frame.Page.DATA) as page:
    st.title("Data", anchor=False)
    # Both tabs are drawn, so that a look at the list does not discard an upload.
    _, (list_tab, add_tab) = widgets.tabs("data_tab", TAB_LABELS)
    with list_tab:
        draw_datasets(page.viewer, page.info)
    with add_tab:
        if page.workspace.read_only:
            st.info("This dpfair is read-only, so uploads are switched off.")
        else:
            data_forms.upload_form(page.viewer)
