"""The questions about a dataset's groups, asked when it is added and when it is edited: its bands and labels."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import streamlit as st

from dpfair.data.dataset import Labels
from dpfair.data.matching import Matcher
from dpfair.data.origin import GroupRule
from dpfair.data.tables import bands, groups, limits, words
from dpfair.report.escaping import for_markdown
from dpfair.ui import widgets


def ask(
    columns: Mapping[str, tuple[pd.Series, GroupRule]], labels: Labels, key: str
) -> tuple[dict[str, tuple[float, ...]], dict[str, dict[str, str]]]:
    """Show each column's groups with their sizes. Return the cut points that the user changed, and all labels."""
    new_cuts, new_labels = {}, {}
    for name, (values, rule) in columns.items():
        if values.dtype == float and (cuts := _ask_cuts(name, rule.cuts, f"{key}-{name}")) != rule.cuts:
            new_cuts[name], rule = cuts, replace(rule, cuts=cuts)
        sizes = groups.divided(values, rule).value_counts()
        if len(sizes) <= limits.MAX_GROUPS:
            new_labels[name] = _ask_labels(name, sizes, labels.get(name, {}), bool(rule.cuts), f"{key}-{name}")
    return new_cuts, new_labels


def _ask_cuts(name: str, suggested: tuple[float, ...], key: str) -> tuple[float, ...]:
    as_text, widget_key = ", ".join(map(words.spelled, suggested)), f"cuts-{key}-{suggested}"
    start = widgets.starting_value(f"cuts-{key}", widget_key, as_text)
    typed = st.text_input(
        for_markdown(f"Cut {name} into bands at"),
        start,
        key=widget_key,
        placeholder="No bands: each value is a group",
        help="Numbers separated by commas, such as 30, 50. For dates, give years.",
    )
    widgets.keep_value(f"cuts-{key}", None if typed == as_text else typed)
    return bands.checked(name, bands.typed_cuts(name, typed))


def _ask_labels(name: str, sizes: pd.Series, known: Mapping[str, str], has_bands: bool, key: str) -> dict[str, str]:
    """Return the labels with the user's changes, and without those of bands that no longer exist."""
    values = [str(value) for value in sizes.index]
    widget_key = f"labels-{key}-{sizes.to_dict()}"
    known = widgets.starting_value(f"labels-{key}", widget_key, known)
    labels = {code: label for code, label in known.items() if code in values or not has_bands}
    shown = [groups.label_of(value, labels) for value in values]
    edited = st.data_editor(
        pd.DataFrame({"value": values, "rows": sizes.to_numpy(), "label": shown}),
        key=widget_key,
        column_config={
            "value": st.column_config.TextColumn(f"Groups by {name}"),
            "rows": st.column_config.NumberColumn("Rows", format="localized"),
            "label": st.column_config.TextColumn("Shown as (editable)", help="Values with one name become one group."),
        },
        disabled=["value", "rows"],
        hide_index=True,
    )
    for value, old, new in zip(values, shown, edited["label"].fillna("").str.strip(), strict=True):
        if new != old:
            labels = {code: label for code, label in labels.items() if Matcher([code]).find(value) is None}
            labels[value] = new or value
    widgets.keep_value(f"labels-{key}", labels)
    return labels
