"""The Data page's dialog that renames a user's dataset, and changes its bands and labels."""

import uuid
from dataclasses import replace

import streamlit as st

from dpfair.data.tables import groups
from dpfair.sections.blocks import Notice
from dpfair.service import datasets, jobs
from dpfair.ui import decision_form, frame, group_form, render, selection
from dpfair.ui.context import Viewer

_OPEN = "dataset being edited"


def offer(viewer: Viewer, name: str) -> None:
    """The dialog is drawn on every run while it is open, since a job that starts or ends draws the page again."""
    label = "Edit name and groups"
    is_clicked = st.button(label, icon=":material/edit:", key=f"edit-{name}", disabled=viewer.workspace.read_only)
    with frame.errors_as_messages():
        if is_clicked:  # a new key drops the edits that were abandoned
            st.session_state[_OPEN] = (
                name,
                datasets.version_to_show(viewer.workspace, name).about.title,
                uuid.uuid4().hex,
            )
        edited, title, key = st.session_state.get(_OPEN, ("", "", ""))
        if edited == name and (is_clicked or f"title-{key}" in st.session_state):  # leaving the page drops that key
            _dialog(viewer, name, title, key)


def _close() -> None:
    st.session_state.pop(_OPEN, None)


@st.dialog("Edit name and groups", width="medium", on_dismiss=_close)
def _dialog(viewer: Viewer, name: str, first_title: str, key: str) -> None:
    with frame.errors_as_messages():
        old = datasets.load_dataset(viewer.workspace, name)
        typed = st.text_input("Name", first_title, max_chars=60, key=f"title-{key}").strip()
        ungrouped, rules = groups.sources(old)
        columns = {column: (ungrouped[column], rule) for column, rule in rules.items()}
        new = groups.regrouped(old, *group_form.ask(columns, old.labels_of_codes, key))
        is_regrouped = new.info.fingerprint != old.info.fingerprint
        makes_second = is_regrouped and datasets.has_results(viewer.workspace, old.info)
        if typed not in ("", first_title):
            title = typed
        else:  # the stored title, since another tab may have changed it
            title = f"{old.about.title} (new groups)" if makes_second else old.about.title
        new = replace(new, about=decision_form.ask(replace(new.about, title=title), old.info.has_outcome, key))
        render.draw(viewer, Notice([caveat for caveat in new.about.caveats if caveat not in old.about.caveats]))
        st.info(_consequence(is_regrouped, makes_second))

        is_busy = bool(jobs.running_job(viewer.workspace))
        # The other label makes it another button, so a click that comes with the change itself saves nothing unseen.
        if st.button("Save as a second dataset" if makes_second else "Save", type="primary", disabled=is_busy):
            kept = datasets.change_dataset(viewer.workspace, old, new)
            if kept.about.name != name:
                selection.select_dataset(kept.about.name)
            _close()
            st.rerun()
        if is_busy:
            st.caption("Nothing can be changed while a job is running.")


def _consequence(is_regrouped: bool, makes_second: bool) -> str:
    if not is_regrouped:
        return "The groups hold the same rows as before, so every result is kept and nothing needs retraining."
    if not makes_second:
        return "These are new groups. Nothing has been trained on the old ones, so nothing is lost."
    return (
        "These are new groups, so they **need retraining**. Saving makes a second dataset with no results yet. "
        "The present one stays, with its study and its exports, until you delete it."
    )
