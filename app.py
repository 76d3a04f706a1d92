"""The Overview page, and the dashboard's entry script."""

from functools import partial

import streamlit as st

from dpfair.charts import groups
from dpfair.charts.panels import joined
from dpfair.metrics.definitions import HEADLINE_METRICS, METRICS_AND_GAPS, SUMMARY_METRICS, format_metric
from dpfair.report import document, notes, tables
from dpfair.study.arms import ARM_KEYS
from dpfair.ui import drawing, frame, parts, writing
from dpfair.ui.screen import Screen


def headline(screen: Screen) -> None:
    name = screen.yours if screen.yours in screen.names else screen.names[0]
    arm, spent = screen.shown.measured[name], screen.shown.arm(name).receipt
    card = partial(st.metric, delta_color="off", delta_arrow="off", border=True)
    with st.container(horizontal=True):
        if screen.private:
            card("ε spent", f"{spent.epsilon:.3g}" if spent else "no privacy", name, help=writing.GLOSSARY["Budget ε"])
        for key in SUMMARY_METRICS[: 3 if screen.presenting else 4]:
            figure = METRICS_AND_GAPS[key]
            before = f"from {format_metric(screen.answer.pair[0].mean(key), figure.is_rate)}" if screen.answer else None
            card(figure.label, format_metric(arm.mean(key), figure.is_rate), before, help=figure.meaning)


def group_by_group(screen: Screen) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("Group by group", anchor=False)
        parts.arm_picker(screen)
    parts.legend(screen.shown)
    table, size = screen.shown.groups(HEADLINE_METRICS), drawing.font_size(screen)
    panels = groups.by_group(table, screen.names, size)
    drawing.strip(screen, panels, groups.label_width(table, size))
    writing.note(notes.MARKS)
    drawing.downloads(screen, "groups", table, partial(joined, panels, 170))


def small_print(screen: Screen) -> None:
    if spent := screen.shown.arm(screen.yours).receipt:
        st.header("Privacy receipt", anchor=False)
        parts.receipt(spent)
        with st.expander("What ε leaves out"):
            parts.left_out_of_epsilon()
    with st.expander("What the terms mean"):
        writing.pairs(writing.GLOSSARY)
    st.download_button(
        "Download the report",
        partial(document.html, screen.shown),
        f"{screen.info.about.name}-report.html",
        mime="text/html",
        icon=":material/description:",
        on_click="ignore",
        disabled=bool(screen.shown.missing),
    )


with frame.page("Overview") as screen:
    privacy = screen.setting and screen.setting.privacy
    same = f"Your setting is the study's {screen.yours}." if screen.yours in ARM_KEYS and screen.private else ""
    parts.heading(
        screen, f"what does privacy at {privacy.describe()} cost?" if privacy else "who gains, and who pays?", same
    )
    if screen.answer:
        writing.statement(screen.answer.sentences())
        writing.warnings([screen.answer.other_rule()])
    if parts.has_results(screen):
        headline(screen)
        if screen.answer:
            parts.verdicts(screen, screen.answer)
        else:
            parts.gaps(screen.shown)
        group_by_group(screen)
        if screen.private:
            st.header("Run by run", anchor=False)
            runs = screen.shown.runs(SUMMARY_METRICS)
            drawing.panel_grid(screen, "runs", runs, groups.boxes(runs, screen.names))
        else:
            st.header("Overall", anchor=False)
            writing.table(tables.arm_table(screen.shown))
        small_print(screen)
