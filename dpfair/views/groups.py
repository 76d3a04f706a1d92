"""The Groups page's views of one metric for every group, and the Data page's table of the groups' sizes."""

from dataclasses import replace
from enum import StrEnum

import pandas as pd

from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings
from dpfair.charts import groups as charts
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions
from dpfair.metrics.definitions import LISTED_METRICS
from dpfair.metrics.scores import Grouping
from dpfair.views import parts, phrases, tables
from dpfair.views.blocks import Block, Chart, Download, Heading, Note, Notice, Pairs, Paragraph, Statement, Table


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
        f"Each group's {parts.named([metric], comparison)} under each model, with 95% intervals.",
        caption=f"{phrases.how_to_read_marks(comparison)} {phrases.hollow_marks(comparison.view)}",
        legend=parts.legend(comparison),
        download=parts.download(comparison, metric, lambda: table),
    )
    return [*_ends(comparison, table, metric), Paragraph(definitions.meaning_of(metric, comparison.view.terms)), chart]


def _ends(comparison: Comparison, table: pd.DataFrame, metric: str) -> list[Block]:
    """Name the highest and the lowest group under the last arm."""
    arm = comparison.arms_with_scores[-1]
    counted = table[(table["arm"] == arm.name) & table["counted"]].dropna(subset="value").sort_values("value")
    if len(counted) < 2:
        return []
    low, high = (
        f"{definitions.format_metric(row['value'], metric)} for {phrases.members(comparison, row['group'])}"
        for row in (counted.iloc[0], counted.iloc[-1])
    )
    return [Statement([f"Under {arm.mention}, the {parts.named([metric], comparison)} runs from {low} to {high}."])]


def changes(comparison: Comparison, metric: str, order: Order) -> list[Block]:
    """Return a chart of each group's change in a metric from the baseline, judged as on the Overview."""
    arms, rows = comparison.arms_with_scores[1:], [(comparison, comparison.grouping.names)]
    every = pd.concat(parts.marked_changes(Findings(comparison, arm), metric, rows).iloc[1:] for arm in arms)
    table = _sorted(every.assign(is_named=False, tone=every["tone"] * (len(arms) == 1)), order, value_column="change")
    terms, palette = comparison.view.terms, parts.palette(comparison)
    legend = parts.legend(comparison, parts.BANDS if len(arms) == 1 else None)
    chart = Chart(
        lambda font_size: [charts.changes(table, metric, palette, terms, font_size)],
        f"The change in each group's {parts.named([metric], comparison)}, with 95% intervals.",
        caption=f"Each mark is a change from {comparison.baseline.mention}. The change is clear, and is written out, "
        f"when its line misses zero. {phrases.hollow_marks(comparison.view)}",
        help=f"The lines are 95% intervals that hold for all groups at once. {phrases.what_a_gain_is(comparison)}",
        legend=replace(legend, entries=legend.entries[1:]),
        download=parts.download(comparison, f"{metric}-change", lambda: table.drop(columns=parts.MARKINGS)),
    )
    return [Paragraph(definitions.meaning_of(metric, terms)), chart]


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

    return parts.download(comparison, "all-groups", table)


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
    if about.person:
        facts["People"] = f"{info.people[0]:,}, named by the column {about.person}"
    if about.test_set:
        facts["Test rows"] = f"Those {about.test_set}"
    if about.incumbent:
        facts["Current model's score"] = about.incumbent
    blocks: list[Block] = [Pairs(facts), Notice(about.caveats), table]
    if with_download:
        blocks.append(parts.plain_download(info, "datasheet", table.as_frame()))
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
    return Table.of(["Group", "Rows", "Share with the outcome", "Test rows"], rows)
