"""Any one metric for every group, as a level or as a change from the baseline."""

import streamlit as st

from dpfair.charts import groups
from dpfair.metrics.definitions import METRICS
from dpfair.report import notes, tables
from dpfair.report.plain_text import for_markdown
from dpfair.ui import choices, drawing, frame, parts, writing

ORDERS = {"group": "Group", "value": "Value", "n": "Size"}

with frame.page("Groups") as screen:
    parts.heading(screen, "each group in detail")
    if parts.has_results(screen):
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            metric = parts.figure_picker("metric", "Metric", list(METRICS))
            order = choices.pick(st.segmented_control, "sort", "Sort by", ORDERS, required=True)
            as_change = (
                choices.switch("change", "Change from the baseline", disabled=not screen.answer) and screen.answer
            )
            parts.arm_picker(screen)
        st.markdown(METRICS[metric].meaning)
        parts.legend(screen.shown)

        table = screen.shown.changes(metric) if as_change else screen.shown.groups([metric])
        if order != "group":
            column = "change" if as_change and order == "value" else order
            last_arm = table[table["arm"] == table["arm"].iloc[-1]].sort_values(column, ascending=False, kind="stable")
            table = table.set_index("group").loc[last_arm["group"]].reset_index()
        size = drawing.font_size(screen)
        if as_change:
            drawing.single(screen, f"{metric}-change", table, groups.changes(table, metric, screen.names, size), False)
            writing.note(
                "Lines are 95% intervals that hold for all the groups at once: a change is clear only where its "
                "line misses zero. Hollow marks have too few rows for an interval."
            )
        else:
            (figure,) = groups.by_group(table, screen.names, size)
            drawing.single(screen, metric, table, figure, False)
            writing.note(notes.MARKS)

        everything = st.expander("The whole table", key="whole-table", on_change="rerun")
        if everything.open:
            with everything:
                for name in screen.names:
                    st.subheader(for_markdown(name), anchor=False)
                    writing.table(tables.group_table(screen.shown, name, list(METRICS)))
                writing.note(notes.small_groups(screen.shown))
        st.download_button(
            "Download the whole table as CSV",
            lambda: drawing.csv(screen, screen.shown.groups()),
            f"{screen.info.about.name}-all-groups.csv",
            icon=":material/download:",
            on_click="ignore",
        )
