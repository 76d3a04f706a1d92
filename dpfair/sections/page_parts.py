"""Blocks that several pages share: the title, the legend, and downloads that say what they hold."""

import math
from collections.abc import Callable, Sequence

import pandas as pd

from dpfair.charts.palette import Palette, pixels_a_group
from dpfair.data.dataset import DatasetInfo
from dpfair.sections import captions, phrases
from dpfair.sections.blocks import Block, Download, Heading, Legend, LegendEntry, Note
from dpfair.study.comparison import Comparison

_PRINTED_HEIGHT = 760


def title(info: DatasetInfo, topic: str = "", remark: str = "") -> list[Block]:
    """Return a page's title, which starts with its dataset, and the line about its rows."""
    text = f"{info.about.title}: {topic}" if topic else info.about.title
    return [Heading(text, level=1), Note(f"{captions.rows(info)} {remark}".strip())]


def printed_pages(comparison: Comparison) -> list[Sequence[str]]:
    """Divide the groups evenly among as few charts as each fit on a printed page."""
    names = comparison.grouping.names
    pages = math.ceil(len(names) * pixels_a_group(len(comparison.metrics)) / _PRINTED_HEIGHT)
    return [names[page * len(names) // pages : (page + 1) * len(names) // pages] for page in range(pages)]


def palette(comparison: Comparison) -> Palette:
    return Palette.of(comparison.arms_with_scores)


def legend(comparison: Comparison) -> Legend:
    arms = comparison.arms_with_scores
    entries = [
        LegendEntry(mark, arm.name, phrases.describe_arm(arm))
        for arm, mark in zip(arms, palette(comparison).marks, strict=True)
    ]
    return Legend(entries, captions.decisions(comparison.view))


def download(info: DatasetInfo, name: str, table: pd.DataFrame, *caption: str) -> Download:
    """Offer a table about one dataset. A file leaves the page behind, so it names the source of its rows."""
    return Download(
        f"{info.about.name}-{name}", lambda: table.assign(source=info.about.source), [*caption, captions.rows(info)]
    )


def arms_download(comparison: Comparison, name: str, make_table: Callable[[], pd.DataFrame]) -> Download:
    """Offer a table that has a column "arm", with each arm's setting and the decision rule added."""
    info, view = comparison.info, comparison.view
    settings = {arm.name: phrases.describe_arm(arm) for arm in comparison.arms_with_scores}

    def described() -> pd.DataFrame:
        table = make_table()
        return table.assign(setting=table["arm"].map(settings), decisions=view.describe(), source=info.about.source)

    caption = [
        *(f"{arm}: {setting}" for arm, setting in settings.items()),
        captions.decisions(view),
        captions.rows(info),
    ]
    return Download(f"{info.about.name}-{name}", described, caption)
