"""The text, tables and charts of the Trade-offs page: metrics by ε, noise, clip norm and threshold; best choices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
import pandas as pd

from dpfair.charts import tradeoffs as charts
from dpfair.charts.palette import SERIES_MARKS
from dpfair.charts.panels import Panel
from dpfair.metrics import curves, wording
from dpfair.metrics.definitions import DECISION_METRICS, METRICS, SUMMARY_METRICS, format_metric
from dpfair.sections import captions, cautions, page_parts, phrases
from dpfair.sections.blocks import Block, Chart, Download, Legend, LegendEntry, Notice, Statement
from dpfair.settings.presets import PRESETS
from dpfair.settings.privacy import Privacy
from dpfair.settings.training import Setting
from dpfair.study import tradeoffs
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison


class Curve(StrEnum):
    """The kinds of curve drawn for each group. The values are those of the page's address."""

    ROC = "roc"
    CALIBRATION = "calibration"


def against_epsilon(comparison: Comparison, by_preset: Mapping[str, Sequence[Arm]], setting: Setting) -> Chart:
    """Return each summary metric at the stops of the ε slider under each preset, and the arms without privacy."""
    series = dict(by_preset)
    for role in (Role.BASELINE, Role.BOOSTED_TREES):
        series[role] = [comparison.arm_in_role(role)]
    trained = {name: arms for name, arms in series.items() if any(arm.scores for arm in arms)}
    tables = [
        tradeoffs.by_setting(comparison, arms, comparison.metrics_to_show(SUMMARY_METRICS)).assign(series=str(name))
        for name, arms in trained.items()
    ]
    table = _with_settings(pd.concat(tables, ignore_index=True))
    return Chart(
        lambda font_size: charts.against_epsilon(table, comparison.view.terms),
        columns=3,
        caption="A line is the mean at each ε, with a band from the lowest run to the highest. A hollow mark selects "
        f"almost nobody or everybody. For the {PRESETS[setting.preset]} network, all else is as in this setting "
        f"({setting.describe()}). {captions.decisions(comparison.view)}.",
        legend=Legend([_series_entry(name, arms[0]) for name, arms in trained.items()], "Dashed lines have no privacy"),
        download=_download(comparison, "epsilon", table),
    )


def _series_entry(series: str, arm: Arm) -> LegendEntry:
    assert arm.setting
    if not arm.setting.privacy:
        return LegendEntry(SERIES_MARKS[series], arm.name, phrases.describe_arm(arm))
    _, _, rest = phrases.describe_arm(arm).partition(", ")  # all but its ε
    return LegendEntry(SERIES_MARKS[series], f"{PRESETS[series]} network", rest)


def groups_against_epsilon(comparison: Comparison, stops: Sequence[Arm], metric: str, preset: str) -> Chart:
    table = tradeoffs.by_group(comparison, [*stops, comparison.baseline], metric)
    table["series"] = np.where(np.isinf(table["epsilon"]), str(Role.BASELINE), preset)
    return Chart(
        lambda font_size: [charts.groups_against_epsilon(table, metric)],
        caption="ε runs along the bottom. Test rows are in brackets; † marks too few to enter a gap.",
        download=_download(comparison, "epsilon-groups", table),
    )


def about_stops(comparison: Comparison, stops: Sequence[Arm]) -> Notice:
    """Return the cautions about a chart's many settings, each under its own privacy in place of a name."""
    named = [replace(arm, name=arm.setting.privacy.describe()) for arm in stops if arm.setting and arm.setting.privacy]
    return Notice(cautions.about_many(named, comparison))


def noise_by_clip(comparison: Comparison, cells: Sequence[Arm], metric: str, chosen: Privacy | None) -> Chart:
    """Return a heat map with a cell for each of these arms, trained or not, and the ``chosen`` one outlined."""
    settings = [arm.setting for arm in cells if arm.setting]
    positions = [(each.privacy.noise_multiplier, each.privacy.clip_norm) for each in settings if each.privacy]
    trained = _with_settings(tradeoffs.by_setting(comparison, cells, [metric]))
    table = pd.DataFrame(positions, columns=["noise", "clip"]).merge(trained, how="left").fillna({"collapsed": False})
    table["absence"] = [_why_no_value(arm) for arm in cells]
    outlined = (chosen.noise_multiplier, chosen.clip_norm) if chosen else None
    title = wording.label(metric, comparison.view.terms)

    caption = (
        "Click a cell to make it Your setting on every page. ⚠ selects almost nobody or everybody. "
        f"Network: {settings[0].model.describe()}. {captions.decisions(comparison.view)}."
    )
    if baseline := comparison.metrics.get(comparison.baseline.name):
        caption = f"Baseline has {phrases.mean_of(baseline, metric)}. {caption}"
    return Chart(
        lambda font_size: [Panel.of(charts.heat_map(table, metric, title, outlined))],
        caption=caption,
        download=_download(comparison, "noise-by-clip", table),
    )


def _why_no_value(arm: Arm) -> str:
    if arm.missing:
        return "not trained"
    return "" if arm.scores else "diverged"


def best_choice(comparison: Comparison, points: pd.DataFrame, best: pd.Series | None, gap: str) -> list[Block]:
    """State the row of ``points`` that ``tradeoffs.strongest_privacy`` found, or that it found none."""
    if points.empty:
        return [Statement(["No stored setting can be judged, because this gap is undefined under this view."])]
    if best is None:
        return [Statement(["No stored private setting meets both bounds."])]
    values = f"AUC {best['auc']:.3f}, gap {format_metric(best['gap'], gap)}"
    headline = f"The strongest privacy within both bounds is ε = {best['epsilon']:.3g}: {values}."
    alone = replace(comparison, arms=[replace(best["arm"], name="This choice")])
    return [Statement([headline, phrases.describe_arm(best["arm"])]), Notice(cautions.about_models(alone))]


def frontier(
    comparison: Comparison, points: pd.DataFrame, gap: str, bounds: tuple[float, float], runs: int, max_delta: float
) -> Chart:
    """Return AUC against a gap for every stored setting. ``bounds`` are the least AUC and the largest gap wanted."""
    table = _with_settings(points)
    return Chart(
        lambda font_size: [Panel.of(charts.pareto(table, gap, *bounds))],
        caption=f"One mark for each stored setting with {runs} runs, the same inputs as Your setting, and δ at most "
        f"{max_delta:g}. On the Pareto front, no other private setting is better in both. A choice made on test "
        f"figures flatters itself: expect less on new people. {captions.decisions(comparison.view)}.",
        download=_download(comparison, "pareto", table),
    )


def against_threshold(comparison: Comparison) -> Chart:
    """Return the selection rate and the gaps that depend on the decisions, over the whole range of thresholds."""
    table = tradeoffs.by_threshold(comparison, comparison.metrics_to_show(DECISION_METRICS))
    return Chart(
        lambda font_size: charts.against_threshold(table, page_parts.palette(comparison), comparison.view),
        columns=4,
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, "threshold", lambda: table),
    )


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


def _with_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Replace a table's column of arms with their settings in words."""
    return table.assign(arm=[phrases.describe_arm(arm) for arm in table["arm"]]).rename(columns={"arm": "setting"})


def _download(comparison: Comparison, name: str, table: pd.DataFrame) -> Download:
    return page_parts.download(comparison.info, name, table, captions.decisions(comparison.view))
