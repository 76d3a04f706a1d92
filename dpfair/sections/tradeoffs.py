"""The Trade-offs page's charts of metrics by ε, by noise and clip norm and by threshold, each under its finding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
import pandas as pd

from dpfair.charts import tradeoffs as charts
from dpfair.charts.palette import RING, SERIES_MARKS
from dpfair.charts.panels import Panel
from dpfair.metrics import curves, wording
from dpfair.metrics.definitions import DECISION_METRICS, METRICS, SUMMARY_METRICS
from dpfair.sections import captions, cautions, page_parts, phrases, tradeoff_findings
from dpfair.sections.blocks import Chart, Download, Legend, LegendEntry, Notice, Statement
from dpfair.settings.presets import PRESETS
from dpfair.study import tradeoffs
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison

YOUR_SETTING = "Your setting"


class Curve(StrEnum):
    """The kinds of curve drawn for each group. The values are those of the page's address."""

    ROC = "roc"
    CALIBRATION = "calibration"


def against_epsilon(
    comparison: Comparison, series: Mapping[str, Sequence[Arm]], chosen: Arm, metrics: Sequence[str] = SUMMARY_METRICS
) -> Chart:
    """Return each metric against ε, with a ring around the ``chosen`` arm.

    ``series`` holds a preset's arms at the stops of the ε slider under its name, and an arm with no privacy under its
    role.
    """
    trained = {name: arms for name, arms in series.items() if any(arm.scores for arm in arms)}
    entries = [_series_entry(name, arms[0]) for name, arms in trained.items()]
    small_print = captions.decisions(comparison.view)
    if chosen.setting and chosen.receipt and chosen.scores:
        preset = chosen.setting.preset
        trained[preset] = _with_chosen(series[preset], chosen)
        entries.append(LegendEntry(RING, YOUR_SETTING, ""))
        small_print = f"Your setting is {phrases.describe_arm(chosen)}. Along its line, only ε changes. {small_print}"
    shown = comparison.metrics_to_show(metrics)
    tables = [tradeoffs.by_setting(comparison, arms, shown).assign(series=str(name)) for name, arms in trained.items()]
    table = pd.concat(tables, ignore_index=True)
    is_chosen = [bool(chosen.receipt) and arm.setting == chosen.setting for arm in table["arm"]]
    table = page_parts.with_settings(table.assign(chosen=is_chosen))
    hollow = " A hollow mark selects almost nobody or everybody." if table["collapsed"].any() else ""
    return Chart(
        lambda font_size: charts.against_epsilon(table, comparison.view.terms, font_size),
        columns=min(len(shown), 3),
        caption=f"A line is the mean at each ε, with a band from the lowest run to the highest. A dashed line "
        f"has no privacy.{hollow}",
        legend=Legend(entries, small_print=small_print),
        download=_download(comparison, "epsilon", table),
    )


def _with_chosen(stops: Sequence[Arm], chosen: Arm) -> list[Arm]:
    """Put a private chosen arm among the stops. It replaces its own stop, which may have fewer runs than it has."""
    if not chosen.receipt or not chosen.scores:
        return list(stops)
    if any(arm.setting == chosen.setting for arm in stops):
        return [chosen if arm.setting == chosen.setting else arm for arm in stops]
    return [*stops, chosen]


def _series_entry(series: str, arm: Arm) -> LegendEntry:
    assert arm.setting
    if not arm.setting.privacy:
        return LegendEntry(SERIES_MARKS[series], arm.name, phrases.describe_arm(arm))
    _, _, rest = phrases.describe_arm(arm).partition(", ")  # all but its ε
    return LegendEntry(SERIES_MARKS[series], f"{PRESETS[series]} network", rest)


def groups_against_epsilon(comparison: Comparison, stops: Sequence[Arm], metric: str, chosen: Arm) -> Chart:
    assert stops[0].setting
    table = tradeoffs.by_group(comparison, [*_with_chosen(stops, chosen), comparison.baseline], metric)
    table["series"] = np.where(np.isinf(table["epsilon"]), str(Role.BASELINE), stops[0].setting.preset)
    table["chosen"] = table["epsilon"] == (chosen.receipt.epsilon if chosen.receipt else None)
    return Chart(
        lambda font_size: [charts.groups_against_epsilon(table, metric)],
        caption="ε runs along the bottom, the ring is your setting, and the dashed line has no privacy. Test rows are "
        "in brackets; † marks too few to enter a gap.",
        download=_download(comparison, "epsilon-groups", table),
    )


def about_stops(comparison: Comparison, stops: Sequence[Arm]) -> Notice:
    """Return the cautions about a chart's many settings, each under its own privacy in place of a name."""
    named = [replace(arm, name=arm.setting.privacy.describe()) for arm in stops if arm.setting and arm.setting.privacy]
    return cautions.folded(cautions.about_many(named, comparison))


def noise_by_clip(comparison: Comparison, cells: Sequence[Arm], metric: str, chosen: Arm) -> tuple[Statement, Chart]:
    """Return the finding and a heat map with a cell for each of these arms, trained or not."""
    settings = [arm.setting for arm in cells if arm.setting]
    positions = [(each.privacy.noise_multiplier, each.privacy.clip_norm) for each in settings if each.privacy]
    trained = page_parts.with_settings(tradeoffs.by_setting(comparison, cells, [metric]))
    table = pd.DataFrame(positions, columns=["noise", "clip"]).merge(trained, how="left").fillna({"collapsed": False})
    table["absence"] = [_why_no_value(arm) for arm in cells]
    marked = table.assign(mark=_marks(table, chosen))
    title = wording.label(metric, comparison.view.terms)

    caption = (
        "Click a cell, or choose its noise and clip norm in the sidebar, to make it your setting on every page. "
        f"⚠ selects almost nobody or everybody. Network: {settings[0].model.describe()}. "
        f"{captions.decisions(comparison.view)}."
    )
    if baseline := comparison.metrics.get(comparison.baseline.name):
        caption = f"{comparison.baseline.subject} has {phrases.mean_of(baseline, metric)}. {caption}"
    chart = Chart(
        lambda font_size: [Panel.of(charts.heat_map(marked, metric, title))],
        caption=caption,
        download=_download(comparison, "noise-by-clip", table),
    )
    return Statement([tradeoff_findings.of_noise_and_clip(table, metric, comparison.view.terms)]), chart


def _marks(cells: pd.DataFrame, chosen: Arm) -> list[str]:
    """Label the cell that holds the chosen arm or, if it lies between the cells, the nearest."""
    marks, privacy = [""] * len(cells), chosen.setting.privacy if chosen.setting else None
    noise = privacy and (privacy.noise_multiplier or (chosen.receipt and chosen.receipt.noise_multiplier))
    if privacy and noise:
        distances = np.abs(np.log(cells["noise"] / noise)) + np.abs(np.log(cells["clip"] / privacy.clip_norm))
        marks[int(distances.argmin())] = "Nearest yours" if distances.min() else YOUR_SETTING
    return marks


def _why_no_value(arm: Arm) -> str:
    if arm.missing:
        return "not trained"
    return "" if arm.scores else "diverged"


def against_threshold(comparison: Comparison, chosen: Arm) -> tuple[Statement, Chart]:
    """Return the finding, and the selection rate and the gaps that depend on the decisions at every threshold."""
    table = tradeoffs.by_threshold(comparison, comparison.metrics_to_show(DECISION_METRICS))
    chart = Chart(
        lambda font_size: charts.against_threshold(table, page_parts.palette(comparison), comparison.view),
        columns=4,
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, "threshold", lambda: table),
    )
    arm = chosen if chosen.scores else comparison.arms_with_scores[0]
    return Statement([tradeoff_findings.of_threshold(table, arm, comparison.view.terms)]), chart


def curves_by_group(comparison: Comparison, curve: Curve) -> Chart | None:
    """Return a small chart for each group, or None if no group has enough rows or the scores do not suit the curve."""
    if curve is Curve.ROC:
        points_of, axes = curves.roc, (METRICS["fpr"].label, "True positive rate")
        reading = "Further above the diagonal ranks better."
    else:
        points_of, axes = curves.calibration, ("Score", "Share that are yes")
        reading = "On the diagonal, a score of 70% means 70%."
    table = pd.concat(points_of(arm).assign(arm=name) for name, arm in comparison.metrics.items())
    if table.empty:
        return None
    palette = page_parts.palette(comparison)
    return Chart(
        lambda font_size: [charts.curves_by_group(table, palette, *axes, points=curve is Curve.CALIBRATION)],
        caption=f"{reading} Groups and points below the minimum count are not drawn.",
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, curve, lambda: table),
    )


def _download(comparison: Comparison, name: str, table: pd.DataFrame) -> Download:
    return page_parts.download(comparison.info, name, table, captions.decisions(comparison.view))
