"""Blocks that several pages share: the title, the legend, and downloads that say what they hold."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from dpfair.charts.palette import Palette, pixels_a_group
from dpfair.data.dataset import DatasetInfo
from dpfair.sections import captions, phrases
from dpfair.sections.blocks import Block, Download, Heading, Legend, LegendEntry, Note
from dpfair.study.comparison import Comparison

_PRINTED_HEIGHT = 680


def title(info: DatasetInfo, topic: str = "", remark: str = "") -> list[Block]:
    """Return a page's title, which starts with its dataset, and the line about its rows."""
    text = f"{info.about.title}: {topic}" if topic else info.about.title
    return [Heading(text, level=1), Note(f"{captions.rows(info)} {remark}".strip())]


def groups_in_order(comparison: Comparison) -> list[str]:
    """Return the groups by how often they have the favourable outcome, the least first. No setting changes that."""
    return list(favourable_outcomes(comparison)["group"])


def favourable_outcomes(comparison: Comparison) -> pd.DataFrame:
    """Return each group's rows in the whole dataset and the "share" with the favourable outcome, the lowest first."""
    negatives, positives = (np.array(comparison.info.cells).T @ comparison.grouping.membership).round()
    favoured, rows = positives if comparison.view.terms.favours_positive else negatives, negatives + positives
    table = pd.DataFrame({"group": comparison.grouping.names, "n": rows.astype(int), "share": favoured / rows})
    return table.sort_values("share", kind="stable")


def by_size(comparison: Comparison, metrics: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the groups that reach the minimum count for any of these metrics, and then the others, in order."""
    masks = [arm.usually_counted(metric) for arm in comparison.metrics.values() for metric in metrics]
    is_judged = dict(zip(comparison.grouping.names, np.any(masks, axis=0), strict=True))
    names = groups_in_order(comparison)
    return [name for name in names if is_judged[name]], [name for name in names if not is_judged[name]]


def rows_of(table: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Return a table's rows for these groups, in their order."""
    places = table["group"].map({name: place for place, name in enumerate(groups)}).to_numpy(float)
    return table.iloc[np.argsort(places, kind="stable")[: np.count_nonzero(~np.isnan(places))]]


def printed_pages(comparison: Comparison) -> list[Sequence[str]]:
    """Divide the groups evenly among as few charts as each fit on a printed page."""
    names = groups_in_order(comparison)
    pages = math.ceil(len(names) * pixels_a_group(len(comparison.metrics)) / _PRINTED_HEIGHT)
    return [names[page * len(names) // pages : (page + 1) * len(names) // pages] for page in range(pages)]


def palette(comparison: Comparison) -> Palette:
    return Palette.of(comparison.arms_with_scores)


def legend(comparison: Comparison, footer: str = "") -> Legend:
    arms = comparison.arms_with_scores
    entries = [
        LegendEntry(mark, arm.name, phrases.describe_arm(arm))
        for arm, mark in zip(arms, palette(comparison).marks, strict=True)
    ]
    return Legend(entries, footer, captions.decisions(comparison.view))


def with_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Replace a table's column of arms with their settings in words."""
    return table.assign(arm=[phrases.describe_arm(arm) for arm in table["arm"]]).rename(columns={"arm": "setting"})


def download(info: DatasetInfo, name: str, table: pd.DataFrame, *caption: str, is_measured: bool = True) -> Download:
    """Offer a table about one dataset. A file leaves the page behind, so it names the source of its rows."""
    rows = captions.rows(info) if is_measured else captions.whole_table(info)
    return Download(f"{info.about.name}-{name}", lambda: table.assign(source=info.about.source), [*caption, rows])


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
