"""The blocks that several pages share: the title, the legend, downloads, and the charts by group and by run.

The command line builds these blocks and never draws them, so Altair is imported only when panels are asked for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings
from dpfair.charts.palette import Palette, pixels_a_group
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import SUMMARY_METRICS
from dpfair.metrics.group_metrics import defined_mean
from dpfair.settings.view import View
from dpfair.views import phrases
from dpfair.views.blocks import Block, Chart, Download, Heading, Legend, LegendEntry, Note

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_PRINTED_HEIGHT = 680

_TOPS_OF_AXES = (0.25, 0.5, 1.0)
_HEADROOM = 1.5


def title(info: DatasetInfo, topic: str = "", remark: str = "") -> list[Block]:
    """Return a page's title, which starts with its dataset, and the line about its rows."""
    text = f"{info.about.title}: {topic}" if topic else info.about.title
    return [Heading(text, level=1), Note(f"{phrases.about_rows(info)} {remark}".strip())]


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
    return Legend(entries, footer, phrases.decision_rule(comparison.view))


def with_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Replace a table's column of arms with their settings in words."""
    return table.assign(arm=[phrases.describe_arm(arm) for arm in table["arm"]]).rename(columns={"arm": "setting"})


def download(info: DatasetInfo, name: str, table: pd.DataFrame, *caption: str, is_measured: bool = True) -> Download:
    """Offer a table about one dataset. A file leaves the page behind, so it names the source of its rows."""
    rows = phrases.about_rows(info) if is_measured else phrases.whole_table(info)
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
        phrases.decision_rule(view),
        phrases.about_rows(info),
    ]
    return Download(f"{info.about.name}-{name}", described, caption)


def group_chart(
    comparison: Comparison,
    metrics: tuple[str, ...],
    names: Sequence[str],
    findings: Findings | None = None,
    keeps_axes_still: bool = False,
) -> Chart:
    """Return a panel for each metric, with a row for each of these groups and the clear changes of ``findings``."""
    marks, terms = palette(comparison), comparison.view.terms

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        table = comparison.groups(metrics)
        if findings:
            table = table.merge(_clear_changes(findings, metrics), how="left")
        ranges = {metric: still_range(comparison, metric) for metric in metrics} if keeps_axes_still else None
        return groups.by_group(rows_of(table, names), marks, terms, font_size, ranges)

    return Chart(
        panels,
        columns=len(metrics),
        caption=phrases.how_to_read_marks(comparison, has_flags=bool(findings), has_hollow_marks=not keeps_axes_still),
        legend=legend(comparison, "▲▼ clear change" if findings else ""),
        download=arms_download(comparison, "groups", lambda: comparison.groups(metrics)),
    )


def _clear_changes(findings: Findings, metrics: Sequence[str]) -> pd.DataFrame:
    changes = pd.concat(findings.changes_in(metric) for metric in metrics)
    clear = changes["change"].where(changes["direction"] != 0)
    return changes[["group", "metric"]].assign(arm=findings.arm.name, clear_change=clear)


def still_range(comparison: Comparison, metric: str) -> tuple[float, float]:
    """Return a range for a metric's axis that stays as it is while a slider moves, unless a value would leave it.

    So it is one of a few, and follows from the baseline under the usual rule, with room to spare.
    """
    usual_rule = replace(comparison.view, threshold=View.threshold, approve=None)
    baseline = _counted_values(replace(comparison, arms=[comparison.baseline], view=usual_rule), metric)
    shown = _counted_values(comparison, metric)
    if metric == "auc":
        return (0.5 if shown.min(initial=1) >= 0.5 else 0.0), 1.0
    needed = max(_HEADROOM * baseline.max(initial=0), shown.max(initial=0))
    return 0.0, next((top for top in _TOPS_OF_AXES if top >= needed), 1.0)


def _counted_values(comparison: Comparison, metric: str) -> np.ndarray:
    values = [defined_mean(arm.values(metric))[arm.usually_counted(metric)] for arm in comparison.metrics.values()]
    return np.concatenate([[], *values])


def run_chart(comparison: Comparison, metrics: Sequence[str] = SUMMARY_METRICS) -> Chart:
    """Return a box plot of the runs for each metric."""
    metrics = comparison.metrics_to_show(metrics)

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return groups.boxes(comparison.runs(metrics), palette(comparison), comparison.view.terms)

    download = arms_download(comparison, "runs", lambda: comparison.runs(metrics))
    return Chart(panels, columns=3, caption="Each point is one run.", download=download)
