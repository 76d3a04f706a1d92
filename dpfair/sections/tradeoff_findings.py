"""The sentence that opens each of the Trade-offs page's charts. They describe means over runs, and judge nothing."""

from collections.abc import Sequence

import pandas as pd

from dpfair.metrics import wording
from dpfair.metrics.definitions import METRICS_AND_GAPS, format_metric
from dpfair.settings.decisions import DecisionTerms
from dpfair.study import tradeoffs
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison

_GAP = "demographic_parity_gap"
_USABLE_SHARES = (0.05, 0.95)
"""Beyond these shares a gap is small only because nearly everybody gets the same decision."""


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

    gap = f"The gap between groups in {wording.gap_subject('demographic_parity', comparison.view.terms)}"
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
    name = wording.in_sentence(metric, terms)

    def size(change: float) -> str:
        return f"{100 * change:.1f} points" if METRICS_AND_GAPS[metric].is_rate else f"{change:.3f}"

    return (
        f"Across this grid, the clip norm moves {name if metric == 'auc' else f'the {name}'} by {size(by_clip)} on "
        f"average, and the noise by {size(by_noise)}."
    )


def of_threshold(table: pd.DataFrame, arm: Arm, terms: DecisionTerms) -> str:
    """State how far the threshold alone moves one arm's gap in selection, in ``study.tradeoffs.by_threshold``."""
    values = table[table["arm"] == arm.name].pivot_table("value", index="threshold", columns="metric", dropna=False)
    shares = values[wording.shown("selection_rate", terms)]
    gaps = values[_GAP][shares.between(*_USABLE_SHARES)].dropna()
    if len(gaps) < 2:
        return f"The threshold gives {arm.mention} no range of gaps to choose from."
    reached = shares[gaps.index]
    return (
        f"For {arm.mention}, the threshold alone moves the gap in {wording.gap_subject('demographic_parity', terms)} "
        f"between {100 * gaps.min():.0f} and {100 * gaps.max():.0f} points, while {reached.min():.0%} to "
        f"{reached.max():.0%} of people are {terms.favourable}."
    )
