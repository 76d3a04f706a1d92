"""The Data page's form for a user's own file: upload it, choose its columns, read the warnings, and add it."""

from dataclasses import replace
from typing import Any, get_args

import pandas as pd
import streamlit as st

from dpfair.data.tables import ColumnType, Recipe, Table, guess_positive, sheet_names
from dpfair.sections import captions
from dpfair.sections.blocks import Note, Notice, Statement
from dpfair.service import datasets, table_import
from dpfair.settings.option import Option, options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.ui import decision_form, frame, group_form, render, selection, url_state, widgets
from dpfair.ui.context import Viewer

_OPENED, _SHEETS = "opened upload", "sheets of the upload"
_MOST_TARGET_VALUES = 50


def form(viewer: Viewer) -> None:
    file = st.file_uploader(
        "A table with one row a person: CSV (also zipped), Excel, Parquet, Stata, SAS, SPSS and others",
        help="It stays on this computer, in a folder that only you can read.",
    )
    if not file:
        st.session_state.pop(_OPENED, None)
        return
    opened = _open_once(file, _ask_reading_options(file))
    render.draw(viewer, Note(" ".join(opened.table.detected)))
    st.dataframe(opened.table.cells(rows=5), hide_index=True)

    key = f"{file.file_id}-{list(opened.table.types)}"  # another sheet or separator gives other columns
    recipe = _ask_recipe(opened.table, key)
    if not recipe:
        st.caption("Choose the columns above, and the value that means yes.")
        return
    in_file = {name: column.value_labels for name, column in opened.table.columns.items()}
    cuts, labels = group_form.ask(table_import.sensitive_columns(opened, recipe), in_file, key)
    recipe = replace(recipe, bands=cuts, labels={name: named for name, named in labels.items() if named})
    imported = table_import.import_table(opened, recipe)
    dataset = imported.dataset
    if earlier := datasets.earlier_copy(viewer.workspace, dataset, under_any_name=True):
        dataset, key = imported.keeping_choices_of(earlier), f"{key}-{earlier.about.name}"
        render.draw(viewer, Notice([captions.already_kept(dataset.info)]))
    title = st.text_input("Name", dataset.about.title, max_chars=60, **_kept("name", key)).strip() or "My table"
    dataset = table_import.titled(dataset, title)
    info = dataset.info
    dataset = replace(dataset, about=decision_form.ask(info.about, info.has_outcome, key))
    summary = f"{info.rows:,} rows in {len(info.groups)} groups. {captions.outcome(info)}."
    render.draw(viewer, Statement([summary]), Notice(info.about.caveats))
    if datasets.would_change_incumbent(viewer.workspace, dataset):
        render.draw(viewer, Notice([captions.OTHER_INCUMBENT]))
    if st.button("Add this dataset", type="primary"):
        selection.select_dataset(datasets.add_dataset(viewer.workspace, dataset).about.name)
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


def _ask_reading_options(file: Any) -> ReadingOptions:
    options = dict(options_of(ReadingOptions))
    sheet_option, sheets = options.pop("sheet"), _sheets_once(file)
    with st.container(horizontal=True):
        sheet = st.selectbox(sheet_option.label, sheets, index=None, placeholder="Detect") if len(sheets) > 1 else None
        missing = st.multiselect(
            "Missing values",
            [],
            accept_new_options=True,
            placeholder="Type a word or a code, such as Exempt or 8888",
            help="What stands for a missing value in any column, besides an empty cell, NA and the like.",
        )
    with st.expander("Reading options"):
        places = [*st.columns(3), *st.columns(len(options) - 3)]
        values = {name: _ask_option(place, options[name]) for name, place in zip(options, places, strict=True)}
        st.caption("For ε to cover how the file is read, state these before you export a model with a schema.")
    return ReadingOptions(**values, sheet=sheet, missing=tuple(missing))


def _sheets_once(file: Any) -> list[str]:
    if st.session_state.get(_SHEETS, [None])[0] != file.file_id:
        st.session_state[_SHEETS] = file.file_id, sheet_names(file.getvalue())
    return list(st.session_state[_SHEETS][1])


def _ask_option(place: Any, option: Option) -> Any:
    """Return the option's value, or None to have it detected."""
    if option.choices:
        # Streamlit takes None for no selection at all, so the list holds positions.
        choices, labels = [None, *option.choices], ["Detect", *option.choices.values()]
        return choices[
            place.selectbox(option.label, range(len(labels)), format_func=labels.__getitem__, help=option.help)
        ]
    if option.limits:
        return place.number_input(option.label, *map(int, option.limits), None, placeholder="Detect", help=option.help)
    return place.text_input(option.label, placeholder="Detect", help=option.help).strip() or None


def _kept(widget: str, key: str) -> dict[str, Any]:
    """Return the options that let a widget keep its value while an error above it hides it."""
    return {"key": f"{widget}-{key}", "persist_state": "page"}


def _ask_recipe(table: Table, key: str) -> Recipe | None:
    """Draw the questions about the table's columns, and return None until enough of them are answered."""
    columns = list(table.types)
    contents = {
        "training": "Rows to train on",
        "predictions": "A model's predictions",
        "decisions": "Decisions with no known outcome",
    }
    kind = st.radio(
        "This file holds", contents, format_func=contents.__getitem__, horizontal=True, **_kept("holds", key)
    )
    left, right = st.columns(2)
    if kind == "decisions":
        return _ask_about_decisions(table, key, left, right)
    target = left.selectbox("Target", columns, index=None, help="The true outcome.", **_kept("target", key))
    positive = _ask_positive(right, table, target, key)
    sensitive = _ask_sensitive(left, table, key)
    scores, drop, incumbent = [], [], None
    if kind == "predictions":
        scores = right.multiselect("Score columns, the baseline first", columns, **_kept("scores", key))
    else:
        drop = right.multiselect("Columns to drop", columns, **_kept("drop", key))
        incumbent = left.selectbox(
            "Your current model's score (optional)",
            columns,
            index=None,
            help="Higher for yes. It is shown beside the models that dpfair trains, and is never an input.",
            **_kept("incumbent", key),
        )
    types = _ask_types(table, f"types-{key}")
    if not target or not sensitive or (kind == "predictions" and not scores):
        return None
    if positive is None and len(table.values(target)) > 1:
        return None
    return Recipe(target, sensitive, positive, tuple(drop), types, scores=tuple(scores), incumbent=incumbent)


def _ask_about_decisions(table: Table, key: str, left: Any, right: Any) -> Recipe | None:
    scores = left.multiselect("Columns of decisions or scores", list(table.types), **_kept("decisions", key))
    has_decisions = bool(scores) and (table.types[scores[0]] != "number" or len(table.values(scores[0])) == 2)
    positive = _ask_positive(right, table, scores[0], key) if has_decisions else None
    sensitive = _ask_sensitive(st, table, key)
    types = _ask_types(table, f"types-{key}")
    if not scores or not sensitive or (has_decisions and positive is None):
        return None
    return Recipe(None, sensitive, positive, types=types, scores=tuple(scores))


def _ask_positive(place: Any, table: Table, column: str | None, key: str) -> str | None:
    values = table.values(column)[:_MOST_TARGET_VALUES] if column else []
    labels = table.columns[column].value_labels if column else {}
    guess = guess_positive(table, column) if column else None
    positive: str | None = place.selectbox(
        "Its value that means yes",
        values,
        values.index(guess) if guess in values else None,
        format_func=lambda value: f"{value} ({labels[value]})" if value in labels else value,
        help="Every other value means no.",
        **_kept(f"positive-{column}-{guess}", key),
    )
    return positive


def _ask_sensitive(place: Any, table: Table, key: str) -> tuple[str, ...]:
    meaning = "Every combination of their values is a group."
    return tuple(place.multiselect("Sensitive columns", list(table.types), help=meaning, **_kept("sensitive", key)))


def _ask_types(table: Table, key: str) -> dict[str, ColumnType]:
    """Return the types that the user corrected."""
    widget_key = f"{key}-{table.types}"
    corrected: dict[str, ColumnType] = widgets.starting_value(key, widget_key, {})
    with st.expander("Column types"):
        edited = st.data_editor(
            pd.DataFrame((table.types | corrected).items(), columns=["Column", "Type"]),
            key=widget_key,
            column_config={"Type": st.column_config.SelectboxColumn(options=get_args(ColumnType), required=True)},
            disabled=["Column"],
            hide_index=True,
        )
        st.caption("Identifiers and free text are left out.")
    corrected = {name: kind for name, kind in edited.itertuples(index=False) if kind != table.types[name]}
    widgets.keep_value(key, corrected)
    return corrected
