"""The blocks that several pages share: the title, the legend, downloads, and the charts by group and by run.

The command line builds these blocks and never draws them, so Altair is imported only when panels are asked for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, LossBound
from dpfair.charts.palette import Palette, pixels_a_group
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions
from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, SUMMARY_METRICS
from dpfair.metrics.group_metrics import defined_mean, extremes
from dpfair.settings.view import View
from dpfair.text import join_with_and
from dpfair.views import phrases
from dpfair.views.blocks import Chart, Download, Heading, Legend, LegendEntry, Note, Tone

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_PRINTED_HEIGHT = 680

_TOPS_OF_AXES = (0.25, 0.5, 1.0)
_HEADROOM = 1.5

_REACHES = (0.05, 0.1, 0.2, 0.5, 1.0)
MARKINGS = ["bound", "is_named", "flag", "tone"]
"""The columns of ``marked_changes`` that only a chart needs."""
BANDS = {Tone.BAD: "the group clearly loses", Tone.GOOD: "the group clearly gains"}

GroupsToShow = Sequence[tuple[Comparison, Sequence[str]]]
"""One comparison under one grouping or several, each with the names of the groups that get a row."""


def title(info: DatasetInfo, topic: str, basis: str = "") -> tuple[Heading, Note]:
    """Return a page's title, which starts with its dataset, and the line about its rows."""
    text = f"{info.about.title}: {topic}" if topic else info.about.title
    words = f"{phrases.about_data(info)} {basis}".strip()
    return Heading(text, level=1), Note(words, phrases.OUT_OF_FOLD if basis and info.is_out_of_fold else "")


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


def stacked(rows: GroupsToShow, table_of: Callable[[Comparison], pd.DataFrame]) -> pd.DataFrame:
    """Return one table for several groupings. A group of one column is then named with it, as in "sex: Female"."""
    tables = []
    for grouped, names in rows:
        table, column = rows_of(table_of(grouped), names), grouped.view.group_by
        tables.append(table.assign(group=f"{column}: " + table["group"]) if column and len(rows) > 1 else table)
    return pd.concat(tables, ignore_index=True)


def most_telling(comparison: Comparison, arm: Arm, most: int, cited: Collection[str] = ()) -> list[str]:
    """Return as many groups as fit, in order: those that are cited, those that set a gap, and then the largest."""
    judged, small = by_size(comparison, ["selection_rate"])
    gaps = (extremes(comparison.metrics[arm.id], gap) for gap in ("demographic_parity", EQUAL_OPPORTUNITY_GAP))
    at_an_end = {end.name for gap in gaps if gap for end in (gap.highest, gap.lowest)}
    sizes = dict(zip(comparison.grouping.names, comparison.metrics[arm.id].group_sizes, strict=True))
    kept = sorted(judged or small, key=lambda name: (name in cited, name in at_an_end, sizes[name]))[-most:]
    return [name for name in judged or small if name in kept]


def printed_pages(comparison: Comparison) -> list[Sequence[str]]:
    """Divide the groups evenly among as few charts as each fit on a printed page."""
    names = groups_in_order(comparison)
    pages = math.ceil(len(names) * pixels_a_group(len(comparison.metrics)) / _PRINTED_HEIGHT)
    return [names[page * len(names) // pages : (page + 1) * len(names) // pages] for page in range(pages)]


def palette(comparison: Comparison) -> Palette:
    return Palette.of(comparison.arms_with_scores)


def legend(comparison: Comparison, bands: Mapping[Tone, str] | None = None) -> Legend:
    arms = comparison.arms_with_scores
    entries = [
        LegendEntry(mark, arm.name, phrases.describe_arm(arm))
        for arm, mark in zip(arms, palette(comparison).marks, strict=True)
    ]
    return Legend(entries, bands)


def with_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Replace a table's column of arms with their settings in words."""
    return table.assign(arm=[phrases.describe_arm(arm) for arm in table["arm"]]).rename(columns={"arm": "setting"})


def download(comparison: Comparison, name: str, make_table: Callable[[], pd.DataFrame]) -> Download:
    """Offer a table. A file leaves the page behind, so it gains its rows, its decision rule and each arm's setting."""
    info, view = comparison.info, comparison.view
    settings = {arm.name: phrases.describe_arm(arm) for arm in comparison.arms_with_scores}

    def described() -> pd.DataFrame:
        table = make_table()
        if "setting" not in table:
            table = table.assign(setting=table["arm"].map(settings) if "arm" in table else "; ".join(captions))
        return table.assign(
            decisions=view.describe(), source=info.about.source, measured_on=phrases.measured_rows(info)
        )

    captions = [f"{arm}: {setting}" for arm, setting in settings.items()]
    return Download(
        f"{info.about.name}-{name}", described, [*captions, phrases.about_data(info), phrases.basis(comparison)]
    )


def plain_download(info: DatasetInfo, name: str, table: pd.DataFrame, *caption: str) -> Download:
    """Offer a table that no decision rule bears on."""
    return Download(
        f"{info.about.name}-{name}", lambda: table.assign(source=info.about.source), [*caption, info.about.source]
    )


def group_chart(
    comparison: Comparison, metrics: tuple[str, ...], names: Sequence[str], is_first: bool = False
) -> Chart:
    """Return a panel for each metric and a row for each of these groups. A page's first chart keeps its axes still."""

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        ranges = {metric: still_range(comparison, metric) for metric in metrics} if is_first else None
        table = rows_of(comparison.groups(metrics), names)
        return groups.by_group(table, palette(comparison), comparison.view.terms, font_size, ranges)

    return Chart(
        panels,
        f"Each group's {named(metrics, comparison)} under each model, with 95% intervals.",
        columns=len(metrics),
        caption=phrases.how_to_read_marks(comparison) + f" {phrases.hollow_marks(comparison.view)}" * (not is_first),
        legend=legend(comparison),
        download=download(comparison, "groups", lambda: comparison.groups(metrics)),
    )


def answer_chart(findings: Findings, metrics: Sequence[str], rows: GroupsToShow) -> Chart:
    """Return the chart that bears the headline out: the change in accuracy, and then each of these metrics.

    Everyone comes first.
    """
    comparison, marks = findings.comparison, palette(findings.comparison)
    terms, bound = comparison.view.terms, drawn_bound(findings, "accuracy")

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        changes = {metric: marked_changes(findings, metric, rows) for metric in ("accuracy", *metrics)}
        levels = [comparison.everyone(metrics), stacked(rows, lambda each: each.groups(metrics))]
        flags = pd.concat(changes.values())[["arm", "group", "n", "metric", "flag", "tone", "is_named"]]
        table = pd.concat(levels).merge(flags.drop_duplicates(["group", "n", "metric"]), how="left")
        ranges = {metric: still_range(comparison, metric) for metric in metrics}
        accuracy, pixels = changes["accuracy"], pixels_a_group(len(marks.names))
        return [
            groups.changes(accuracy, "accuracy", marks, terms, font_size, reach_of(accuracy), row_pixels=pixels),
            *groups.by_group(table, marks, terms, font_size, ranges, shows_names=False),
        ]

    unit = "in points except for AUC" if "auc" in metrics else "in points"
    caption = [
        f"A bold number is a change from {findings.baseline.mention}, {unit}.",
        about_bound(bound, by=comparison.single_columns if len(rows) > 1 else ()),
    ]
    return Chart(
        panels,
        f"The change in accuracy for everyone and for each group, and their {named(metrics, comparison)} under each "
        "model, with 95% intervals. The sentences above it give its main figures.",
        columns=len(metrics) + 1,
        caption=" ".join(filter(None, caption)),
        help=f"{phrases.how_to_read_marks(comparison)} A change can be clear although the lines overlap, because both "
        "models are measured on the same people.",
        legend=legend(comparison, BANDS),
        download=download(comparison, "groups", lambda: comparison.groups([*metrics, "accuracy"])),
    )


def named(metrics: Sequence[str], comparison: Comparison) -> str:
    return join_with_and([definitions.in_sentence(metric, comparison.view.terms) for metric in metrics])


def marked_changes(findings: Findings, metric: str, rows: GroupsToShow) -> pd.DataFrame:
    """Return the change in a metric for everyone and for some groups, with the columns that mark it in a chart."""
    overall, terms = findings.overall(metric), findings.comparison.view.terms
    everyone = {
        **vars(overall),
        "group": findings.after.overall.grouping.names[0],
        "metric": metric,
        "counted": not math.isnan(overall.change),
        "change": overall.change,
        "direction": overall.direction * findings.is_judged(metric),
        "n": findings.comparison.info.measured_rows,
        "count": findings.before.overall.counts(metric).mean(),
        "bound": -bound.size if (bound := drawn_bound(findings, metric)) else math.nan,
    }
    by_group = stacked(rows, lambda each: _changes_under(each, findings.arm, metric))
    table = pd.concat([pd.DataFrame([everyone]), by_group], ignore_index=True)
    cited = [each.group for each in findings.who_pays.named if each.metric == metric] if findings.who_pays else []
    is_named = table["group"].isin(cited) & (table.index > 0)
    has_flag = ((table["direction"] != 0) | is_named | (table.index == 0)) & table["change"].notna()
    flags = [phrases.signed(change, definitions.METRICS[metric].is_rate) for change in table["change"]]
    is_good_or_bad = metric not in {"fpr", "fnr"} - {findings.wrongly_refused}  # an error in one's favour is neither
    return table.assign(
        arm=findings.arm.name,
        is_named=is_named,
        flag=np.where(has_flag, flags, ""),
        tone=table["direction"] * (1 if definitions.is_gain(metric, 1, terms) else -1) * is_good_or_bad,
    )


def _changes_under(grouped: Comparison, arm: Arm, metric: str) -> pd.DataFrame:
    findings = Findings(grouped, arm)
    return findings.changes_in(metric).assign(n=findings.before.group_sizes)


def drawn_bound(findings: Findings, metric: str) -> LossBound | None:
    """Return the bound on a group's loss in this metric, if the headline gives it."""
    found = findings.who_pays
    return found.bound if found and found.bound and not found.uneven and found.bound.metric == metric else None


def about_bound(bound: LossBound | None, by: Sequence[str] = ()) -> str:
    if not bound:
        return ""
    who = f"a group of {bound.fewest_rows:,} or more" if bound.fewest_rows else "any group"
    among = f", among the groups by {join_with_and(by)} together" if by else ""
    return f"The dashed line is the worst plausible loss for {who}{among}."


def reach_of(changes: pd.DataFrame) -> float:
    """Return how far the axis of some changes runs each way. It is one of a few, and so seldom moves with a slider."""
    flagged = changes["change"][changes["flag"] != ""]
    needed = np.nanmax(
        [0, 1.2 * flagged.abs().max(), 1.5 * changes["bound"].abs().max(), changes["change"].abs().max()]
    )
    return next((reach for reach in _REACHES if reach > needed), _REACHES[-1])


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

    return Chart(
        panels,
        f"Box plots of each model's {named(metrics, comparison)} over its runs.",
        columns=3,
        caption="Each point is one run, and a box holds the middle half of a model's runs.",
        download=download(comparison, "runs", lambda: comparison.runs(metrics)),
    )
