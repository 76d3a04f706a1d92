"""The questions about a dataset's groups, asked when it is added and when it is edited: its bands and labels."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import streamlit as st

from dpfair.data.dataset import Labels
from dpfair.data.origin import GroupRule
from dpfair.data.tables import bands, groups, limits, words
from dpfair.report.escaping import for_markdown


def ask(
    columns: Mapping[str, tuple[pd.Series, GroupRule]], labels: Labels, key: str
) -> tuple[dict[str, tuple[float, ...]], dict[str, dict[str, str]]]:
    """Show each column's groups with their sizes. Return the cut points that the user changed, and all labels."""
    new_cuts, new_labels = {}, {}
    for name, (values, rule) in columns.items():
        if values.dtype == float and (cuts := _ask_cuts(name, rule.cuts, f"{key}-{name}-{rule.cuts}")) != rule.cuts:
            new_cuts[name], rule = cuts, replace(rule, cuts=cuts)
        sizes = groups.divided(values, rule).value_counts()
        if len(sizes) <= limits.MAX_GROUPS:
            # Labels for the old bands would match nothing.
            known = {} if name in new_cuts else labels.get(name, {})
            new_labels[name] = _ask_labels(name, sizes, known, f"{key}-{name}-{list(sizes.index)}")
    return new_cuts, new_labels


def _ask_cuts(name: str, suggested: tuple[float, ...], key: str) -> tuple[float, ...]:
    typed = st.text_input(
        for_markdown(f"Cut {name} into bands at"),
        ", ".join(map(words.spelled, suggested)),
        key=f"cuts-{key}",
        placeholder="No bands: each value is a group",
        help="Numbers separated by commas, such as 30, 50. For dates, give years.",
    )
    return bands.checked(name, bands.typed_cuts(name, typed))


def _ask_labels(name: str, sizes: pd.Series, known: Mapping[str, str], key: str) -> dict[str, str]:
    values = [str(value) for value in sizes.index]
    shown = [groups.label_of(value, known) for value in values]
    edited = st.data_editor(
        pd.DataFrame({"value": values, "rows": sizes.to_numpy(), "label": shown}),
        key=f"labels-{key}",
        column_config={
            "value": st.column_config.TextColumn(f"Groups by {name}"),
            "rows": st.column_config.NumberColumn("Rows", format="localized"),
            "label": st.column_config.TextColumn("Shown as (editable)", help="Values with one name become one group."),
        },
        disabled=["value", "rows"],
        hide_index=True,
    )
    typed = {value: label.strip() for value, label in zip(values, edited["label"].fillna(""), strict=True)}
    if list(typed.values()) == shown:
        return dict(known)
    return {value: label for value, label in typed.items() if label not in ("", value)}
