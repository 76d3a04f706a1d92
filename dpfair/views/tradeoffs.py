"""The Trade-offs page's charts, each under its finding: by ε, noise, clip norm and threshold, and the best choice.

Their sentences describe means over runs, and judge nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
import pandas as pd

from dpfair.analysis import tradeoffs
from dpfair.analysis.arms import Arm, Role, TrainedArm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.tradeoffs import Choices
from dpfair.charts import tradeoffs as charts
from dpfair.charts.palette import RING, SERIES_MARKS
from dpfair.charts.panels import Panel
from dpfair.charts.tradeoffs import STANDING_MARKS, Standing
from dpfair.metrics import definitions, quality
from dpfair.metrics.definitions import DECISION_METRICS, METRICS, METRICS_AND_GAPS, SUMMARY_METRICS, format_metric
from dpfair.settings.view import DecisionTerms
from dpfair.training.options import PRESETS
from dpfair.views import checks, parts, phrases
from dpfair.views.blocks import Block, Chart, Details, Download, Legend, LegendEntry, Notice, Paragraph, Statement

_GAP = "demographic_parity_gap"
_USABLE_SHARES = (0.05, 0.95)
"""Beyond these shares a gap is small only because nearly everybody gets the same decision."""

YOUR_SETTING = "Your setting"

FLATTERS_ITSELF = "A choice made on test figures flatters itself: expect less on new people."


def of_epsilon(comparison: Comparison, stops: Sequence[Arm]) -> list[str]:
    """State AUC, and then the gap in selection, without privacy and at the two ends of the stops that are trained."""
    trained = [arm for arm in stops if arm.scores]
    ends = [trained[-1], trained[0]] if len(trained) > 1 else trained
    table = tradeoffs.by_setting(comparison, [comparison.baseline, *ends], ("auc", _GAP))

    def levels(metric: str) -> str:
        plain, *private = table[table["metric"] == metric].to_dict("records")
        values = [
            f"{format_metric(row['value'], metric)} at ε {row['arm'].setting.privacy.target_epsilon:g}"
            for row in private
        ]
        return f"{format_metric(plain['value'], metric)} without privacy, {' and '.join(values)}"

    gap = f"The gap between groups in {definitions.gap_subject('demographic_parity', comparison.view.terms)}"
    sentences = [f"On average, AUC is {levels('auc')}.", f"{gap} is {levels(_GAP)}."]
    if table["collapsed"].any():
        sentences[-1] += " One of these selects almost nobody or everybody, which is no fairness."
    return sentences


def of_noise_and_clip(cells: pd.DataFrame, metric: str, terms: DecisionTerms) -> str:
    """State how far a metric moves along each side of the heat map: the mean range over its rows, and its columns."""
    grid = cells.pivot_table("value", index="clip", columns="noise", dropna=False)
    if grid.empty or grid.isna().any(axis=None):
        return f"{grid.count().sum()} of these {len(cells)} settings have a value so far."
    by_clip, by_noise = (grid.max() - grid.min()).mean(), (grid.T.max() - grid.T.min()).mean()
    name = definitions.in_sentence(metric, terms)

    def size(change: float) -> str:
        return f"{100 * change:.1f} points" if METRICS_AND_GAPS[metric].is_rate else f"{change:.3f}"

    return (
        f"Across this grid, the clip norm moves {name if metric == 'auc' else f'the {name}'} by {size(by_clip)} on "
        f"average, and the noise by {size(by_noise)}."
    )


def of_threshold(table: pd.DataFrame, arm: Arm, terms: DecisionTerms) -> str:
    """State how far the threshold alone moves one arm's gap in selection, in ``analysis.tradeoffs.by_threshold``."""
    values = table[table["arm"] == arm.name].pivot_table("value", index="threshold", columns="metric", dropna=False)
    shares = values[definitions.metric_to_show("selection_rate", terms)]
    gaps = values[_GAP][shares.between(*_USABLE_SHARES)].dropna()
    if len(gaps) < 2:
        return f"The threshold gives {arm.mention} no range of gaps to choose from."
    reached = shares[gaps.index]
    return (
        f"For {arm.mention}, the threshold alone moves the gap in "
        f"{definitions.gap_subject('demographic_parity', terms)} between {100 * gaps.min():.0f} and "
        f"{100 * gaps.max():.0f} points, while {reached.min():.0%} to {reached.max():.0%} of people are "
        f"{terms.favourable}."
    )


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
    small_print = phrases.decision_rule(comparison.view)
    if chosen.setting and chosen.receipt and chosen.scores:
        preset = chosen.setting.preset
        trained[preset] = _with_chosen(series[preset], chosen)
        entries.append(LegendEntry(RING, YOUR_SETTING, ""))
        small_print = f"Your setting is {phrases.describe_arm(chosen)}. Along its line, only ε changes. {small_print}"
    shown = comparison.metrics_to_show(metrics)
    tables = [tradeoffs.by_setting(comparison, arms, shown).assign(series=str(name)) for name, arms in trained.items()]
    table = pd.concat(tables, ignore_index=True)
    is_chosen = [bool(chosen.receipt) and arm.setting == chosen.setting for arm in table["arm"]]
    table = parts.with_settings(table.assign(chosen=is_chosen))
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
    if not arm.privacy:
        return LegendEntry(SERIES_MARKS[series], arm.name, phrases.describe_arm(arm))
    _, _, rest = phrases.describe_arm(arm).partition(", ")  # all but its ε
    return LegendEntry(SERIES_MARKS[series], f"{PRESETS[series].title} network", rest)


def groups_against_epsilon(comparison: Comparison, stops: Sequence[TrainedArm], metric: str, chosen: Arm) -> Chart:
    table = tradeoffs.by_group(comparison, [*_with_chosen(stops, chosen), comparison.baseline], metric)
    table["series"] = np.where(np.isinf(table["epsilon"]), str(Role.BASELINE), stops[0].setting.preset)
    table["chosen"] = table["epsilon"] == (chosen.receipt.epsilon if chosen.receipt else None)
    return Chart(
        lambda font_size: [charts.groups_against_epsilon(table, metric)],
        caption="ε runs along the bottom, the ring is your setting, and the dashed line has no privacy. Test rows are "
        "in brackets; † marks too few to enter a gap.",
        download=_download(comparison, "epsilon-groups", table),
    )


def noise_by_clip(
    comparison: Comparison, cells: Sequence[TrainedArm], metric: str, chosen: Arm
) -> tuple[Statement, Chart]:
    """Return the finding and a heat map with a cell for each of these arms, trained or not."""
    settings = [arm.setting for arm in cells]
    positions = [(each.privacy.noise_multiplier, each.privacy.clip_norm) for each in settings if each.privacy]
    trained = parts.with_settings(tradeoffs.by_setting(comparison, cells, [metric]))
    table = pd.DataFrame(positions, columns=["noise", "clip"]).merge(trained, how="left").fillna({"collapsed": False})
    table["absence"] = [_why_no_value(arm) for arm in cells]
    marked = table.assign(mark=_marks(table, chosen))
    title = definitions.label_of(metric, comparison.view.terms)

    caption = (
        "Click a cell, or choose its noise and clip norm in the sidebar, to make it your setting on every page. "
        f"⚠ selects almost nobody or everybody. Network: {settings[0].model.describe()}. "
        f"{phrases.decision_rule(comparison.view)}."
    )
    if baseline := comparison.metrics.get(comparison.baseline.id):
        caption = f"{comparison.baseline.subject} has {phrases.mean_of(baseline, metric)}. {caption}"
    chart = Chart(
        lambda font_size: [Panel.of(charts.heat_map(marked, metric, title))],
        caption=caption,
        download=_download(comparison, "noise-by-clip", table),
    )
    return Statement([of_noise_and_clip(table, metric, comparison.view.terms)]), chart


def _marks(cells: pd.DataFrame, chosen: Arm) -> list[str]:
    """Label the cell that holds the chosen arm or, if it lies between the cells, the nearest."""
    marks, privacy = [""] * len(cells), chosen.privacy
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
        lambda font_size: charts.against_threshold(table, parts.palette(comparison), comparison.view),
        columns=4,
        legend=parts.legend(comparison),
        download=parts.arms_download(comparison, "threshold", lambda: table),
    )
    arm = chosen if chosen.scores else comparison.arms_with_scores[0]
    return Statement([of_threshold(table, arm, comparison.view.terms)]), chart


def curves_by_group(comparison: Comparison, curve: Curve) -> Chart | None:
    """Return a small chart for each group, or None if no group has enough rows or the scores do not suit the curve."""
    if curve is Curve.ROC:
        points_of, axes = quality.roc_curve, (METRICS["fpr"].label, "True positive rate")
        reading = "Further above the diagonal ranks better."
    else:
        points_of, axes = quality.calibration_curve, ("Score", "Share that are yes")
        reading = "On the diagonal, a score of 70% means 70%."
    table = pd.concat(points_of(metrics).assign(arm=arm.name) for arm, metrics in comparison.measured)
    if table.empty:
        return None
    palette = parts.palette(comparison)
    return Chart(
        lambda font_size: [charts.curves_by_group(table, palette, *axes, points=curve is Curve.CALIBRATION)],
        caption=f"{reading} Groups and points below the minimum count are not drawn.",
        legend=parts.legend(comparison),
        download=parts.arms_download(comparison, curve, lambda: table),
    )


def _download(comparison: Comparison, name: str, table: pd.DataFrame) -> Download:
    return parts.download(comparison.info, name, table, phrases.decision_rule(comparison.view))


def best_choice(choices: Choices) -> str:
    if choices.points.empty:
        return "No stored setting can be judged, because this gap is undefined under this view."
    subject = definitions.gap_subject(choices.gap.removesuffix("_gap"), choices.comparison.view.terms)
    bounds = (
        f"keeps AUC above {choices.min_auc:g} and the gap in {subject} below "
        f"{format_metric(choices.max_gap, choices.gap)}"
    )
    if choices.best is None:
        return f"No stored private setting {bounds}."
    return f"The strongest privacy that {bounds} is ε = {choices.best['epsilon']:.3g}."


def about_best(choices: Choices) -> list[Block]:
    """Say which setting the best choice is, and what speaks against it."""
    if (best := choices.best) is None:
        return []
    values = f"AUC {best['auc']:.3f} and a gap of {format_metric(best['gap'], choices.gap)}"
    setting = f"At ε = {best['epsilon']:.3g}, it has {values}. Its setting is {phrases.describe_arm(best['arm'])}."
    return [Paragraph(setting), cautions_about_best(choices)]


def cautions_about_best(choices: Choices) -> Notice:
    if choices.best is None:
        return Notice([])
    alone = replace(choices.comparison, arms=[replace(choices.best["arm"], name="This choice")])
    return checks.folded(checks.about_models(alone))


def choices_against_epsilon(choices: Choices, runs: int, max_delta: float) -> Chart:
    table, view = _choices_table(choices), choices.comparison.view
    return Chart(
        lambda font_size: charts.choices_against_epsilon(table, _bounds(choices), choices.gap, view.terms, font_size),
        columns=2,
        caption=f"One mark for each stored setting with {runs} runs, the network (Study or Improved) and the inputs of "
        f"your setting, and δ at most {max_delta:g}. {FLATTERS_ITSELF} {phrases.decision_rule(view)}.",
        legend=_legend(choices, set(table["standing"]) - {Standing.NO_PRIVACY}),
        download=parts.download(choices.comparison.info, "pareto", table, phrases.decision_rule(view)),
    )


def pareto_front(choices: Choices) -> Details:
    chart = Chart(
        lambda font_size: [charts.auc_against_gap(_choices_table(choices), _bounds(choices), choices.gap)],
        caption="The line is the Pareto front: the private settings that no other beats in both AUC and the gap.",
        legend=_legend(choices, set(_standings(choices))),
    )
    return Details("AUC against the gap", [chart])


def _standings(choices: Choices) -> np.ndarray:
    points = choices.points
    return np.select(
        [np.isinf(points["epsilon"]), points["collapsed"], choices.are_within],
        [Standing.NO_PRIVACY.value, Standing.COLLAPSED.value, Standing.WITHIN.value],
        Standing.OUTSIDE.value,
    )


def _choices_table(choices: Choices) -> pd.DataFrame:
    chosen = choices.points.index == (None if choices.best is None else choices.best.name)
    return parts.with_settings(choices.points).assign(standing=_standings(choices), chosen=chosen)


def _bounds(choices: Choices) -> pd.DataFrame:
    return pd.DataFrame({"auc": [choices.min_auc], "gap": [choices.max_gap]})


def _legend(choices: Choices, shown: set[str]) -> Legend:
    entries = [LegendEntry(mark, each, "") for each, mark in STANDING_MARKS.items() if each in shown]
    if choices.best is not None:
        entries.insert(0, LegendEntry(RING, "The choice", phrases.describe_arm(choices.best["arm"])))
    return Legend(entries, small_print=phrases.decision_rule(choices.comparison.view))
