"""The Data page's description of one dataset: its source, its caveats and the size of each group."""

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.scores import Grouping
from dpfair.sections import page_parts
from dpfair.sections.blocks import Block, Notice, Pairs, Table


def description(info: DatasetInfo, with_download: bool) -> list[Block]:
    about, table = info.about, _group_sizes(info)
    facts = {"Source": about.source, "Licence": about.licence, "Predicts": about.outcome}
    if about.incumbent:
        facts["Current model's score"] = about.incumbent
    blocks: list[Block] = [Pairs(facts), Notice(about.caveats), table]
    if with_download:
        blocks.append(page_parts.download(info, "datasheet", table.as_frame()))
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
