"""The Data page's dialog that renames a user's dataset, and changes its bands and labels."""

from dataclasses import replace

import streamlit as st

from dpfair.data.dataset import Dataset
from dpfair.data.tables import groups
from dpfair.sections.blocks import Notice
from dpfair.service import datasets, jobs
from dpfair.ui import frame, group_form, render, selection
from dpfair.ui.context import Viewer


def offer(viewer: Viewer, name: str) -> None:
    label = "Edit name and groups"
    if st.button(label, icon=":material/edit:", key=f"edit-{name}", disabled=viewer.workspace.read_only):
        _dialog(viewer, name)


@st.dialog("Edit name and groups", width="medium")
def _dialog(viewer: Viewer, name: str) -> None:
    with frame.errors_as_messages():
        old = datasets.load_dataset(viewer.workspace, name)
        title = st.text_input("Name", old.about.title, max_chars=60, key=f"title-{name}").strip() or old.about.title
        ungrouped, rules = groups.sources(old)
        columns = {column: (ungrouped[column], rule) for column, rule in rules.items()}
        new = groups.regrouped(old, *group_form.ask(columns, old.labels_of_codes, key=name))
        new = replace(new, about=replace(new.about, title=title))
        render.draw(viewer, Notice([caveat for caveat in new.about.caveats if caveat not in old.about.caveats]))
        st.info(_consequence(viewer, old, new))

        is_busy = bool(jobs.running_job(viewer.workspace))
        if st.button("Save", type="primary", disabled=is_busy):
            kept = datasets.change_dataset(viewer.workspace, old, new)
            if kept.about.name != name:
                selection.select_dataset(kept.about.name)
            st.rerun()
        if is_busy:
            st.caption("Nothing can be changed while a job is running.")


def _consequence(viewer: Viewer, old: Dataset, new: Dataset) -> str:
    if new.info.fingerprint == old.info.fingerprint:
        return "The groups hold the same rows as before, so every result is kept and nothing needs retraining."
    if not datasets.has_results(viewer.workspace, old.info):
        return "These are new groups. Nothing has been trained on the old ones, so nothing is lost."
    return (
        "These are new groups, so they **need retraining**. Saving makes a second dataset with no results yet. "
        "The present one stays, with its study and its exports, until you delete it."
    )
