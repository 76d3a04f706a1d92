"""Every metric and gap, each defined once from a tally. A new one is an entry in ``METRICS`` or ``GAPS``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dpfair.metrics.group_counts import GroupCounts, ratio


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    value: Callable[[GroupCounts], np.ndarray]
    count: Callable[[GroupCounts], np.ndarray]
    """The rows behind the value, which the minimum count is held against."""
    is_rate: bool = True
    """A share of ``count`` rows, shown as a percentage."""


def _share(
    label: str,
    meaning: str,
    top: Callable[[GroupCounts], np.ndarray],
    count: Callable[[GroupCounts], np.ndarray],
    is_rate: bool = True,
) -> Metric:
    return Metric(label, meaning, lambda t: ratio(top(t), count(t)), count, is_rate)


METRICS = {
    "fpr": _share(
        "False positive rate",
        "Of the people whose true outcome is no, the share that the model selects anyway. Lower is better.",
        lambda t: t.false_positives,
        lambda t: t.negatives,
    ),
    "fnr": _share(
        "False negative rate",
        "Of the people whose true outcome is yes, the share that the model misses. Lower is better.",
        lambda t: t.positives - t.true_positives,
        lambda t: t.positives,
    ),
    "auc": Metric(
        "AUC",
        "How often the model ranks a true yes above a true no: 0.5 is a coin toss, 1 is perfect.",
        lambda t: t.auc,
        lambda t: np.minimum(t.negatives, t.positives),
        is_rate=False,
    ),
    "selection_rate": _share(
        "Selection rate", "The share of people to whom the model says yes.", lambda t: t.selected, lambda t: t.rows
    ),
    "accuracy": _share(
        "Accuracy",
        "The share of decisions that are right.",
        lambda t: t.true_positives + t.negatives - t.false_positives,
        lambda t: t.rows,
    ),
    "precision": _share(
        "Precision",
        "Of the people selected, the share whose true outcome is yes.",
        lambda t: t.true_positives,
        lambda t: t.selected,
    ),
    "brier": _share(
        "Brier score",
        "The mean squared distance between score and outcome. Lower is better.",
        lambda t: t.squared_error,
        lambda t: t.rows,
        is_rate=False,
    ),
    "flip_rate": _share(
        "Decision flips",
        "The chance that two runs of the same arm decide differently about one person.",
        lambda t: t.flips,
        lambda t: t.rows,
    ),
}
HEADLINE_METRICS = ("fpr", "fnr", "auc", "selection_rate")


@dataclass(frozen=True)
class Gap:
    """The largest range over groups of any of ``metrics``."""

    label: str
    meaning: str
    metrics: tuple[str, ...]

    @property
    def is_rate(self) -> bool:
        return METRICS[self.metrics[0]].is_rate


GAPS = {
    "demographic_parity": Gap(
        "Demographic parity gap", "The highest group's selection rate less the lowest group's.", ("selection_rate",)
    ),
    "equalized_odds": Gap(
        "Equalized odds gap",
        "The range over groups of the false negative rate or of the false positive rate, whichever is larger.",
        ("fnr", "fpr"),
    ),
    "auc": Gap("AUC gap", "The highest group's AUC less the lowest group's.", ("auc",)),
    "precision": Gap("Precision gap", "The highest group's precision less the lowest group's.", ("precision",)),
}


METRICS_AND_GAPS: dict[str, Metric | Gap] = {**METRICS, **{f"{name}_gap": gap for name, gap in GAPS.items()}}
"""Every single number about an arm: each metric over everyone, and each gap."""
GAP_METRICS = tuple(f"{name}_gap" for name in GAPS)
SUMMARY_METRICS = ("auc", "selection_rate", *GAP_METRICS)
"""A gap is never shown without AUC and the selection rate beside it."""


def format_metric(value: float, is_rate: bool, unit: str = "%", sign: str = "") -> str:
    """A rate as a percentage, anything else to three places. ``sign="+"`` writes a change."""
    if np.isnan(value):
        return "undefined"
    return (f"{100 * value:{sign}.1f}{unit}" if is_rate else f"{value:{sign}.3f}").replace("-", "−")
