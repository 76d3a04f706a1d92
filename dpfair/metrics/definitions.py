"""Every metric and gap, each defined once from a tally. A new one is an entry in ``METRICS`` or ``GAPS``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tally:
    """Sums over each group's rows, shaped (runs, groups), or (resamples, runs, groups) in a bootstrap."""

    negatives: np.ndarray
    positives: np.ndarray
    false_positives: np.ndarray
    true_positives: np.ndarray
    squared_error: np.ndarray
    flips: np.ndarray
    auc: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return self.negatives + self.positives

    @property
    def selected(self) -> np.ndarray:
        return self.false_positives + self.true_positives


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN, never 0, where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    value: Callable[[Tally], np.ndarray]
    count: Callable[[Tally], np.ndarray]
    """The rows behind the value, which the minimum count is held against."""
    is_rate: bool = True
    """A share of ``count`` rows, shown as a percentage."""


def _share(
    label: str,
    meaning: str,
    top: Callable[[Tally], np.ndarray],
    count: Callable[[Tally], np.ndarray],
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
        "Selection rate",
        "The share of people to whom the model says yes.",
        lambda t: t.selected,
        lambda t: t.rows,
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


GAPS = {
    "demographic_parity": Gap(
        "Demographic parity gap",
        "The highest group's selection rate less the lowest group's.",
        ("selection_rate",),
    ),
    "equalized_odds": Gap(
        "Equalized odds gap",
        "The range over groups of the false negative rate or of the false positive rate, whichever is larger.",
        ("fnr", "fpr"),
    ),
    "auc": Gap("AUC gap", "The highest group's AUC less the lowest group's.", ("auc",)),
    "precision": Gap(
        "Precision gap", "The highest group's precision less the lowest group's.", ("precision",)
    ),
}
