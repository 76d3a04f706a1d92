"""The Data page's form for a user's own file: upload it, choose its columns, read the warnings, and add it."""

from typing import Any, get_args

import pandas as pd
import streamlit as st

from dpfair.data.tables import ColumnType, Recipe, Table, default_bands, guess_positive, typed_cuts
from dpfair.report.escaping import for_markdown
from dpfair.sections.blocks import Note, Notice, Statement
from dpfair.service import datasets, table_import
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.ui import frame, render, selection, url_state
from dpfair.ui.context import Viewer

_OPENED = "opened upload"
_MOST_TARGET_VALUES = 50


def form(viewer: Viewer) -> None:
    file = st.file_uploader(
        "A table with one row a person: CSV or TSV (also gzipped), Excel or Parquet",
        help="It stays on this computer, in a folder that only you can read.",
    )
    if not file:
        st.session_state.pop(_OPENED, None)
        return
    opened = _open_once(file, _ask_reading_options())
    render.draw(viewer, Note(" ".join(opened.table.detected)))
    st.dataframe(opened.table.cells.head(5), hide_index=True)

    recipe = _ask_recipe(opened.table)
    if not recipe:
        st.caption("Choose the target, its value that means yes, and the other columns above.")
        return
    title = st.text_input("Name", opened.title, max_chars=60).strip() or "My table"
    imported = table_import.import_table(opened, recipe, title)
    info = imported.dataset.info
    summary = f"{info.rows:,} rows in {len(info.groups)} groups. Predicts: {info.about.outcome}."
    render.draw(viewer, Statement([summary]), Notice(imported.warnings))
    if st.button("Add this dataset", type="primary"):
        datasets.add_dataset(viewer.workspace, imported.dataset)
        selection.select_dataset(info.about.name)
        url_state.choose(data_tab=None)
        del st.session_state[_OPENED]
        frame.go_to(frame.Page.OVERVIEW)


def _open_once(file: Any, reading: ReadingOptions) -> table_import.OpenedTable:
    """Read an upload, unless the same file was read in the same way for the last drawing of the page."""
    opened: table_import.OpenedTable
    request, opened = st.session_state.get(_OPENED, (None, None))
    if request != (file.file_id, reading):
        with st.spinner("Reading…"):
            opened = table_import.open_table(table_import.Upload(file.name, file.getvalue()), reading)
        st.session_state[_OPENED] = (file.file_id, reading), opened
    return opened


def _ask_reading_options() -> ReadingOptions:
    values: dict[str, Any] = {}
    with st.expander("Reading options"), st.container(horizontal=True):
        for name, option in options_of(ReadingOptions).items():
            if option.choices:
                # Streamlit takes None for no selection at all, so the list holds positions.
                choices, labels = [None, *option.choices], ["Detect", *option.choices.values()]
                position = st.selectbox(
                    option.label, range(len(labels)), format_func=labels.__getitem__, help=option.help
                )
                values[name] = choices[position]
            else:
                values[name] = st.text_input(option.label, help=option.help) or None
    return ReadingOptions(**values)


def _ask_recipe(table: Table) -> Recipe | None:
    """Draw the questions about the table's columns, and return None until enough of them are answered."""
    columns = list(table.types)
    contents = {False: "Rows to train on", True: "A model's predictions"}
    holds_predictions = st.radio("This file holds", contents, format_func=contents.__getitem__, horizontal=True)
    left, right = st.columns(2)
    target = left.selectbox("Target", columns, index=None, help="The true outcome, with two values.")
    values = table.values(target)[:_MOST_TARGET_VALUES] if target else []
    guess = guess_positive(table, target) if target else None
    positive = right.selectbox("Its value that means yes", values, values.index(guess) if guess in values else None)
    sensitive = left.multiselect("Sensitive columns", columns, help="Every combination of their values is a group.")
    scores = right.multiselect("Score columns, the baseline first", columns) if holds_predictions else []
    drop = [] if holds_predictions else right.multiselect("Columns to drop", columns)
    types = _ask_types(table)
    bands = {
        name: _ask_bands(table, name)
        for name in sensitive
        if types[name] == table.types[name] and types[name] in ("number", "date")
    }
    if not target or not sensitive or (holds_predictions and not scores) or (positive is None and len(values) == 2):
        return None
    return Recipe(target, tuple(sensitive), positive, tuple(drop), types, bands, tuple(scores))


def _ask_types(table: Table) -> dict[str, ColumnType]:
    with st.expander("Column types"):
        edited = st.data_editor(
            pd.DataFrame(table.types.items(), columns=["Column", "Type"]),
            column_config={"Type": st.column_config.SelectboxColumn(options=get_args(ColumnType), required=True)},
            disabled=["Column"],
            hide_index=True,
        )
        st.caption("Identifiers and free text are left out.")
    return dict(zip(table.types, edited["Type"], strict=True))


def _ask_bands(table: Table, name: str) -> tuple[float, ...]:
    suggested = ", ".join(f"{cut:.12g}" for cut in default_bands(table, name))
    advice = "Numbers separated by commas. Leave it empty to make each value a group."
    return typed_cuts(name, st.text_input(for_markdown(f"Cut {name} into bands at"), suggested, help=advice))
