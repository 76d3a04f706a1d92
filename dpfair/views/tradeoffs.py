"""The Trade-offs page's charts, each under its finding: by ε, noise, clip norm and threshold.

Their sentences describe means over runs, and judge nothing.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from dpfair.analysis import tradeoffs
from dpfair.analysis.arms import Arm, Role, TrainedArm
from dpfair.analysis.comparison import Comparison
from dpfair.charts import tradeoffs as charts
from dpfair.charts.palette import RING, SERIES_MARKS
from dpfair.charts.panels import Panel
from dpfair.metrics import definitions, quality
from dpfair.metrics.definitions import DECISION_METRICS, METRICS, METRICS_AND_GAPS, format_metric
from dpfair.settings.view import DecisionTerms
from dpfair.text import join_with_and
from dpfair.training.options import PRESETS
from dpfair.views import parts, phrases
from dpfair.views.blocks import Chart, Legend, LegendEntry, Statement

_GAP = "demographic_parity_gap"
_USABLE_SHARES = (0.05, 0.95)
"""Beyond these shares a gap is small only because nearly everybody gets the same decision."""

YOUR_SETTING = "Your setting"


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
        return join_with_and([f"{format_metric(plain['value'], metric)} without privacy", *values])

    gap = f"The gap between groups in {definitions.gap_subject('demographic_parity', comparison.view.terms)}"
    sentences = [f"AUC is {levels('auc')}.", f"{gap} is {levels(_GAP)}."]
    if table["collapsed"].any():
        sentences.append(
            "One of these models has a small gap only because it gives nearly everybody the same decision."
        )
    return sentences


def of_noise_and_clip(cells: pd.DataFrame, metric: str, terms: DecisionTerms) -> str:
    """State how far a metric moves along each side of the heat map: the mean range over its rows, and its columns."""
    grid = cells.pivot_table("value", index="clip", columns="noise", dropna=False)
    if grid.empty or grid.isna().any(axis=None):
        return f"Only {grid.count().sum()} of the {len(cells)} settings in this grid have a value so far."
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
    comparison: Comparison, series: Mapping[str, Sequence[Arm]], chosen: Arm, metrics: Sequence[str]
) -> Chart:
    """Return each metric against ε, with a ring around the ``chosen`` arm.

    ``series`` holds a preset's arms at the stops of the ε slider under its name, and an arm with no privacy under its
    role.
    """
    trained = {name: arms for name, arms in series.items() if any(arm.scores for arm in arms)}
    entries = [_series_entry(name, arms[0]) for name, arms in trained.items()]
    if chosen.setting and chosen.receipt and chosen.scores:
        preset = chosen.setting.preset
        trained[preset] = _with_chosen(series[preset], chosen)
        entries.append(LegendEntry(RING, YOUR_SETTING, phrases.describe_arm(chosen)))
    shown = comparison.metrics_to_show(metrics)
    tables = [tradeoffs.by_setting(comparison, arms, shown).assign(series=str(name)) for name, arms in trained.items()]
    table = pd.concat(tables, ignore_index=True)
    is_chosen = [bool(chosen.receipt) and arm.setting == chosen.setting for arm in table["arm"]]
    table = parts.with_settings(table.assign(chosen=is_chosen))
    has_room = len(trained) == 2  # one curve and the baseline
    flagged = table.assign(flag=[_flag(row, comparison) for row in table.to_dict("records")]) if has_room else table
    return Chart(
        lambda font_size: charts.against_epsilon(flagged, comparison.view.terms, font_size),
        f"The {parts.named(shown, comparison)} at each ε, beside the model without privacy.",
        columns=len(shown),
        caption="A band runs from the lowest run to the highest, and a dashed line is a model without privacy."
        + phrases.hollow_if_collapsed(table["collapsed"]),
        legend=Legend(entries),
        download=parts.download(comparison, "epsilon", lambda: table),
    )


def _flag(row: Any, comparison: Comparison) -> str:
    """Write a value or, for the chosen arm, its change from the baseline."""
    metric, baseline = row["metric"], comparison.metrics.get(comparison.baseline.id)
    if not (row["chosen"] and baseline and metric in METRICS):
        return format_metric(row["value"], metric)
    is_rate = METRICS[metric].is_rate
    return phrases.signed(row["value"] - baseline.mean(metric), is_rate) + " points" * is_rate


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
    return LegendEntry(SERIES_MARKS[series], f"Private, {PRESETS[series].noun}", rest)


def groups_against_epsilon(comparison: Comparison, stops: Sequence[TrainedArm], metric: str, chosen: Arm) -> Chart:
    table = tradeoffs.by_group(comparison, [*_with_chosen(stops, chosen), comparison.baseline], metric)
    table["series"] = np.where(np.isinf(table["epsilon"]), str(Role.BASELINE), stops[0].setting.preset)
    table["chosen"] = table["epsilon"] == (chosen.receipt.epsilon if chosen.receipt else None)
    every_stop = f"{phrases.describe_arm(stops[0]).partition(', ')[2]}; at each ε"
    return Chart(
        lambda font_size: [charts.groups_against_epsilon(table, metric)],
        f"Each group's {parts.named([metric], comparison)} at each ε, beside the model without privacy.",
        caption="The bottom axis is ε, and the dashed line is the model without privacy. "
        f"{phrases.SMALL_GROUP_MARK} marks a rate that rests on under {comparison.view.min_count:,} people.",
        download=parts.download(comparison, "epsilon-groups", lambda: table.assign(setting=every_stop)),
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

    caption = "Click a cell to make it your setting."
    if table["collapsed"].any():
        caption += " ⚠ marks a model that gives nearly everybody the same decision."
    if baseline := comparison.metrics.get(comparison.baseline.id):
        caption = f"Without privacy, the value is {phrases.mean_of(baseline, metric)}. {caption}"
    chart = Chart(
        lambda font_size: [Panel.of(charts.heat_map(marked, metric, title))],
        f"A grid of the {parts.named([metric], comparison)} and of ε, for each noise and clip norm.",
        caption=caption,
        help=f"Every cell has the same network: {settings[0].model.describe()}.",
        download=parts.download(comparison, "noise-by-clip", lambda: table),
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
        "Each model's selection rate and gaps at every threshold.",
        columns=4,
        caption="" if comparison.view.approve else "The dashed line is your threshold.",
        legend=parts.legend(comparison),
        download=parts.download(comparison, "threshold", lambda: table),
    )
    arm = chosen if chosen.scores else comparison.arms_with_scores[0]
    return Statement([of_threshold(table, arm, comparison.view.terms)]), chart


def curves_by_group(comparison: Comparison, curve: Curve) -> Chart | None:
    """Return a small chart for each group, or None if no group has enough rows or the scores do not suit the curve."""
    if curve is Curve.ROC:
        points_of, axes = quality.roc_curve, (METRICS["fpr"].label, "True positive rate")
        reading = "The further a curve lies above the diagonal, the better the model ranks that group."
    else:
        points_of, axes = quality.calibration_curve, ("Score", "Share with the outcome")
        reading = "On the diagonal, 70% of the people who score 0.7 have the outcome."
    table = pd.concat(points_of(metrics).assign(arm=arm.name) for arm, metrics in comparison.measured)
    if table.empty:
        return None
    palette = parts.palette(comparison)
    return Chart(
        lambda font_size: [charts.curves_by_group(table, palette, *axes, points=curve is Curve.CALIBRATION)],
        f"For each group and model, the {axes[1].lower()} against the {axes[0].lower()}.",
        caption=f"{reading} Groups and points with under {comparison.view.min_count:,} people are left out.",
        legend=parts.legend(comparison),
        download=parts.download(comparison, curve, lambda: table),
    )
