"""Parts that several pages share: the heading, verdicts, receipt, legend and pickers."""

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from dpfair.charts import theme
from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.metrics.gap_groups import left_out
from dpfair.privacy.receipt import LEFT_OUT, Budget
from dpfair.privacy.receipt import lines as receipt_lines
from dpfair.report import notes, tables
from dpfair.report.plain_text import for_markdown
from dpfair.study.answer import Answer
from dpfair.study.comparison import Comparison
from dpfair.ui import buttons, choices, drawing
from dpfair.ui.screen import Screen
from dpfair.ui.writing import note, table, warnings


def heading(screen: Screen, title: str, remark: str = "") -> None:
    st.title(for_markdown(f"{screen.info.about.title}: {title}"), anchor=False)
    note(f"{notes.rows(screen.info)} {remark}")


def verdicts(screen: Screen, answer: Answer) -> None:
    rows = answer.table()
    if screen.presenting:  # large type leaves no room for the last column
        rows["Gap"] += "\n" + rows.pop("Between (rows)")
    table(rows)
    outside = dict.fromkeys(name for arm in answer.pair for gap in answer.verdicts for name in left_out(arm, gap))
    with st.expander(
        f"How to read this, and the {len(outside)} groups left out of one or more gaps"
        if outside
        else "How to read this"
    ):
        st.markdown(for_markdown(f"Arrows go from {answer.baseline} to {answer.name}. {notes.VERDICTS}"))
        if outside:
            st.markdown(for_markdown(f"Too few rows behind a rate: {'; '.join(outside)}."))
        drawing.downloads(
            screen, "verdicts", pd.DataFrame(answer.summary()).T.reset_index(names="gap").assign(arm=answer.name)
        )


def gaps(comparison: Comparison) -> None:
    """The gaps of an arm that has nothing to be compared with."""
    for name in comparison.measured:
        table(tables.gap_table(comparison, name))
    note(notes.VERDICTS)


def left_out_of_epsilon() -> None:
    st.markdown("\n".join(f"- {limit}" for limit in LEFT_OUT.values()))


def receipt(spent: Budget) -> None:
    table(pd.DataFrame([receipt_lines(spent)]))


def legend(comparison: Comparison) -> None:
    """Which setting each colour stands for."""
    lines = [
        f"<div><i style='color:{colour}'>{theme.SYMBOLS[colour]}</i><b>{escape(name)}</b> "
        f"<span>{escape(comparison.arm(name).describe())}</span></div>"
        for name, colour in theme.colours(list(comparison.measured)).items()
    ]
    lines.append(f"<div><span>Decisions: {escape(comparison.view.describe())}</span></div>")
    st.html(f"<div class='legend'>{''.join(lines)}</div>")


def arm_picker(screen: Screen) -> None:
    if screen.extras:
        labels = {key: for_markdown(name) for key, name in screen.extras.items()}
        options: dict[str, Any] = {
            "selection_mode": "multi",
            "format_func": labels.get,
            "label_visibility": "collapsed",
        }
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            st.caption("Also show", width="content")
            choices.show(st.pills, "arms", screen.extras_shown, "Also show", list(labels), **options)


def figure_picker(name: str, label: str, figures: Sequence[str]) -> str:
    chosen: str = choices.pick(
        st.selectbox, name, label, {key: METRICS_AND_GAPS[key].label for key in figures}, width=280
    )
    return chosen


def has_results(screen: Screen) -> bool:
    """Warn of what is amiss, offer to train what is missing, and say whether there is anything to draw."""
    untrained = [f"{arm.name} is not trained yet: {arm.describe()}." for arm in screen.shown.arms if arm.missing]
    buttons.train(screen, screen.shown.missing, " ".join(untrained))
    warnings(screen.shown.warnings())
    return bool(screen.names)
