"""The text, tables and charts of the Groups page: one metric for every group, as a level or as a change."""

from enum import StrEnum

import pandas as pd

from dpfair.charts import groups as charts
from dpfair.metrics import wording
from dpfair.metrics.definitions import LISTED_METRICS
from dpfair.sections import captions, group_changes, page_parts, tables
from dpfair.sections.blocks import Block, Chart, Download, Heading, Note, Paragraph
from dpfair.study.comparison import Comparison


class Order(StrEnum):
    """What the groups are sorted by. The values are those of the page's address."""

    GROUP = "group"
    VALUE = "value"
    SIZE = "n"


def levels(comparison: Comparison, metric: str, order: Order) -> list[Block]:
    """Return a chart of each group's value of a metric."""
    table = _sorted(comparison.groups([metric]), order, value_column="value")
    chart = Chart(
        lambda font_size: charts.by_group(table, page_parts.palette(comparison), comparison.view.terms, font_size),
        caption=captions.how_to_read_marks(comparison),
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, metric, lambda: table),
    )
    return [Paragraph(wording.meaning(metric, comparison.view.terms)), chart]


def changes(comparison: Comparison, metric: str, order: Order) -> list[Block]:
    """Return a chart of each group's change in a metric from the baseline."""
    table = _sorted(comparison.changes(metric), order, value_column="change")
    terms, who_gains = comparison.view.terms, ""
    if metric in (*group_changes.RATES, "favourable_rate"):
        who_gains = f" A group gains to the {'right' if wording.is_gain(metric, 1, terms) else 'left'} of zero."
    chart = Chart(
        lambda font_size: [charts.changes(table, metric, page_parts.palette(comparison), terms, font_size)],
        caption="Lines are the Overview's 95% intervals, widened to hold for all the groups at once: a change is "
        "clear, and marked ▲ or ▼, only where its line misses zero. Hollow marks have too few rows for an interval.",
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, f"{metric}-change", lambda: table),
    )
    return [Paragraph(wording.meaning(metric, terms) + who_gains), chart]


def whole_table(comparison: Comparison) -> list[Block]:
    """Return every metric of every group, with a table for each arm."""
    blocks: list[Block] = []
    for name, arm in comparison.metrics.items():
        blocks += [Heading(name, level=3), tables.group_table(arm, comparison.metrics_to_show(LISTED_METRICS))]
    return [*blocks, Note(captions.small_groups(comparison.view))]


def whole_table_download(comparison: Comparison) -> Download:
    def table() -> pd.DataFrame:
        metrics = comparison.metrics_to_show(LISTED_METRICS)
        return pd.concat([comparison.everyone(metrics), comparison.groups(metrics)], ignore_index=True)

    return page_parts.arms_download(comparison, "all-groups", table)


def _sorted(table: pd.DataFrame, order: Order, value_column: str) -> pd.DataFrame:
    """Put the groups in the order that the last arm gives them, the largest first."""
    if order is Order.GROUP:
        return table
    last_arm = table[table["arm"] == table["arm"].iloc[-1]]
    column = value_column if order is Order.VALUE else "n"
    groups = last_arm.sort_values(column, ascending=False, kind="stable")["group"]
    return table.set_index("group").loc[groups].reset_index()
