"""The Groups page's views of one metric for every group, and the Data page's table of the groups' sizes."""

from enum import StrEnum

import pandas as pd

from dpfair.analysis.comparison import Comparison
from dpfair.charts import groups as charts
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions
from dpfair.metrics.definitions import LISTED_METRICS
from dpfair.metrics.scores import Grouping
from dpfair.views import parts, phrases, tables
from dpfair.views.blocks import Block, Chart, Download, Heading, Note, Notice, Pairs, Paragraph, Table


class Order(StrEnum):
    """What the groups are sorted by. The values are those of the page's address."""

    GROUP = "group"
    VALUE = "value"
    SIZE = "n"


def levels(comparison: Comparison, metric: str, order: Order) -> list[Block]:
    """Return a chart of each group's value of a metric."""
    table = _sorted(comparison.groups([metric]), order, value_column="value")
    chart = Chart(
        lambda font_size: charts.by_group(table, parts.palette(comparison), comparison.view.terms, font_size),
        caption=phrases.how_to_read_marks(comparison),
        legend=parts.legend(comparison),
        download=parts.arms_download(comparison, metric, lambda: table),
    )
    return [Paragraph(definitions.meaning_of(metric, comparison.view.terms)), chart]


def changes(comparison: Comparison, metric: str, order: Order) -> list[Block]:
    """Return a chart of each group's change in a metric from the baseline."""
    table = _sorted(comparison.changes(metric), order, value_column="change")
    terms, who_gains = comparison.view.terms, ""
    if metric in (*tables.RATES, "favourable_rate"):
        who_gains = f" A group gains to the {'right' if definitions.is_gain(metric, 1, terms) else 'left'} of zero."
    chart = Chart(
        lambda font_size: [charts.changes(table, metric, parts.palette(comparison), terms, font_size)],
        caption="Lines are the Overview's 95% intervals, widened to hold for all the groups at once: a change is "
        "clear, and marked ▲ or ▼, only where its line misses zero. Hollow marks have too few rows for an interval.",
        legend=parts.legend(comparison),
        download=parts.arms_download(comparison, f"{metric}-change", lambda: table),
    )
    return [Paragraph(definitions.meaning_of(metric, terms) + who_gains), chart]


def whole_table(comparison: Comparison) -> list[Block]:
    """Return every metric of every group, with a table for each arm."""
    blocks: list[Block] = []
    for arm, metrics in comparison.measured:
        blocks += [Heading(arm.name, level=3), tables.group_table(metrics, comparison.metrics_to_show(LISTED_METRICS))]
    return [*blocks, Note(phrases.small_groups(comparison.view))]


def whole_table_download(comparison: Comparison) -> Download:
    def table() -> pd.DataFrame:
        metrics = comparison.metrics_to_show(LISTED_METRICS)
        return pd.concat([comparison.everyone(metrics), comparison.groups(metrics)], ignore_index=True)

    return parts.arms_download(comparison, "all-groups", table)


def _sorted(table: pd.DataFrame, order: Order, value_column: str) -> pd.DataFrame:
    """Put the groups in the order that the last arm gives them, the largest first."""
    if order is Order.GROUP:
        return table
    last_arm = table[table["arm"] == table["arm"].iloc[-1]]
    column = value_column if order is Order.VALUE else "n"
    groups = last_arm.sort_values(column, ascending=False, kind="stable")["group"]
    return table.set_index("group").loc[groups].reset_index()


def description(info: DatasetInfo, with_download: bool) -> list[Block]:
    about, table = info.about, _group_sizes(info)
    facts = {"Source": about.source, "Licence": about.licence, "Predicts": about.outcome}
    if about.incumbent:
        facts["Current model's score"] = about.incumbent
    blocks: list[Block] = [Pairs(facts), Notice(about.caveats), table]
    if with_download:
        blocks.append(parts.download(info, "datasheet", table.as_frame()))
    return blocks


def _group_sizes(info: DatasetInfo) -> Table:
    def row(name: str, size: int, positives: int, test_rows: int) -> list[str]:
        return [name, f"{size:,}", f"{positives / size:.1%}" if info.has_outcome else "unknown", f"{test_rows:,}"]

    rows = [row("Everyone", info.rows, sum(positives for _, positives in info.cells), info.test_rows)]
    grouping = Grouping.by(info)
    for position, name in enumerate(grouping.names):
        group = grouping.shown_as.index(position)
        negatives, positives = info.cells[group]
        rows.append(row(name, negatives + positives, positives, sum(info.test_cells[group])))
    return Table.of(["Group", "Rows", "Base rate", "Test rows"], rows)
