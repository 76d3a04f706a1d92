"""From an uploaded file to a stored dataset: preview, choose, read the warnings, add."""

from pathlib import PurePath
from typing import Any, get_args

import pandas as pd
import streamlit as st

from dpfair.data import tables
from dpfair.report.plain_text import for_markdown
from dpfair.store import datasets
from dpfair.ui import choices, writing
from dpfair.ui.frame import PAGES
from dpfair.ui.screen import forget_dataset_choices

_READING: dict[str, tuple[str, dict[Any, str]]] = {
    "header": ("First row", {None: "Detect", True: "Column names", False: "Data"}),
    "decimal": ("Decimal mark", {None: "Detect", ".": "Point", ",": "Comma"}),
    "day_first": ("Dates", {None: "Detect", True: "Day first", False: "Month first"}),
}


def form() -> None:
    file = st.file_uploader(
        "A table with one row a person: CSV or TSV (also gzipped), Excel or Parquet",
        help="It stays on this computer, in a folder that only you can read.",
    )
    if not file:
        st.session_state.pop("upload", None)
        return
    with st.expander("Reading options"), st.container(horizontal=True):
        reading: dict[str, Any] = {
            name: list(labels)[list(labels.values()).index(st.selectbox(label, labels.values()))]
            for name, (label, labels) in _READING.items()
        }
        reading["sheet"] = st.text_input("Excel sheet") or None
    if st.session_state.get("upload", [None])[0] != (file.file_id, reading):
        with st.spinner("Reading…"):
            st.session_state["upload"] = (
                (file.file_id, reading),
                tables.read_table(file.getvalue(), file.name, **reading),
            )
    table: tables.Table = st.session_state["upload"][1]
    writing.note(" ".join(table.detected))
    st.dataframe(table.cells.head(5), hide_index=True)

    if not (recipe := _recipe(table)):
        return
    title = st.text_input("Name", PurePath(file.name).stem, max_chars=60).strip() or "My table"
    prepared = tables.prepare(table, recipe, title, file.name)
    info = prepared.dataset.info
    writing.statement([f"{info.rows:,} rows in {len(info.groups)} groups. Yes means: {info.about.outcome}."])
    writing.warnings(prepared.warnings)
    if st.button("Add this dataset", type="primary"):
        dataset = datasets.named(prepared.dataset)
        datasets.save(dataset)
        forget_dataset_choices()
        choices.choose(data=dataset.about.name, data_tab=None)
        del st.session_state["upload"]
        st.switch_page(PAGES["Overview"], query_params=choices.made())


def _recipe(table: tables.Table) -> tables.Recipe | None:
    """None until the user has said enough."""
    columns = list(table.types)
    predictions = (
        st.radio("This file holds", ("Rows to train on", "A model's predictions"), horizontal=True)
        != "Rows to train on"
    )
    left, right = st.columns(2)
    target = left.selectbox("Target", columns, index=None, help="The true outcome, with two values.")
    values = table.values(target)[:50] if target else []
    guess = tables.guess_positive(table, target) if target else None
    positive = right.selectbox("Its value that means yes", values, values.index(guess) if guess in values else None)
    sensitive = left.multiselect("Sensitive columns", columns, help="Every combination of their values is a group.")
    rest = right.multiselect("Score columns, the baseline first" if predictions else "Columns to drop", columns)
    with st.expander("Column types"):
        edited = st.data_editor(
            pd.DataFrame(table.types.items(), columns=["Column", "Type"]),
            column_config={
                "Type": st.column_config.SelectboxColumn(options=get_args(tables.ColumnType), required=True)
            },
            disabled=["Column"],
            hide_index=True,
        )
        st.caption("Identifiers and free text are left out.")
    types = dict(zip(columns, edited["Type"], strict=True))
    bands = {
        name: _bands(table, name)
        for name in sensitive
        if types[name] == table.types[name] and types[name] in ("number", "date")
    }
    if not target or not sensitive or (predictions and not rest) or (positive is None and len(values) == 2):
        st.caption("Choose the target, its value that means yes, and the other columns above.")
        return None
    chosen = {"scores" if predictions else "drop": tuple(rest)}
    return tables.Recipe(target, tuple(sensitive), positive, types=types, bands=bands, **chosen)


def _bands(table: tables.Table, name: str) -> tuple[float, ...]:
    suggested = ", ".join(f"{cut:.12g}" for cut in tables.default_bands(table, name))
    words = "Numbers separated by commas. Leave it empty to make each value a group."
    return tables.typed_cuts(name, st.text_input(for_markdown(f"Cut {name} into bands at"), suggested, help=words))
