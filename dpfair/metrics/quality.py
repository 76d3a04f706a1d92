"""Whether a model's scores rank people and can be read as probabilities, with the curves that show it."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import numpy as np
import pandas as pd

from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping, Scores, placements

NEAR_CHANCE = 0.05
"""An AUC this close to 0.5 is near chance, however many rows it was measured on."""
FAR_OFF = 0.1
"""A predicted share this far from the observed one is far off, if there are rows enough to tell."""
_BANDS = 5
_STANDARD_ERRORS = 2.6  # a false alarm once in twenty times, over the five bands together


class PoorRanking(Enum):
    NEAR_CHANCE = auto()
    BACKWARDS = auto()


def poor_ranking(scores: Scores, grouping: Grouping) -> PoorRanking | None:
    """Say whether an arm's AUC cannot be told from a coin's, or is clearly below it. None if it is clearly above."""
    negatives, positives = scores.cells.sum(axis=0).tolist()
    if not negatives or not positives:
        return None
    error_of_a_coin = math.sqrt(scores.rows_a_person * (negatives + positives + 1) / (12 * negatives * positives))
    margin, advantage = max(NEAR_CHANCE, 1.96 * error_of_a_coin), scores.auc(grouping.pooled).mean() - 0.5
    if advantage > margin:
        return None
    return PoorRanking.BACKWARDS if advantage < -margin else PoorRanking.NEAR_CHANCE


@dataclass(frozen=True)
class Calibration:
    """How well scores serve as probabilities: overall, and in the band of scores where they are furthest off."""

    brier: float
    constant_brier: float
    """The Brier score of giving everybody the base rate."""
    predicted: float
    """The mean score in that band."""
    observed: float
    """The share of that band whose true outcome is yes."""
    rows: float
    """The rows in that band, in an average run."""
    rows_a_person: float

    @property
    def is_worse_than_constant(self) -> bool:
        return self.brier > self.constant_brier + 1e-6

    @property
    def is_far_off(self) -> bool:
        largest_error = 0.5 / math.sqrt(self.rows / self.rows_a_person)
        return abs(self.predicted - self.observed) > max(FAR_OFF, _STANDARD_ERRORS * largest_error)


@lru_cache(maxsize=64)
def calibration(scores: Scores) -> Calibration | None:
    """Measure scores as probabilities, over all runs. None for decisions, other scales, and rows of one outcome."""
    probabilities, base_rate = scores.probabilities(), float(scores.labels.mean())
    if probabilities is None or scores.are_decisions or base_rate in (0, 1):
        return None
    predicted, labels = probabilities.ravel(), np.tile(scores.labels, scores.runs)
    edges = np.quantile(predicted, np.arange(1, _BANDS) / _BANDS)
    bands = np.searchsorted(edges, predicted)  # tied scores stay together
    worst = bands == np.argmax(np.abs(np.bincount(bands, weights=predicted - labels)))
    return Calibration(
        brier=float(np.mean((predicted - labels) ** 2)),
        constant_brier=base_rate * (1 - base_rate),
        predicted=float(predicted[worst].mean()),
        observed=float(labels[worst].mean()),
        rows=int(worst.sum()) / scores.runs,
        rows_a_person=scores.rows_a_person,
    )


def is_clearly_below(one_model: Scores, runs: Scores) -> bool:
    """Say whether a model's AUC lies below what other runs, on other test rows, allow with 95% confidence."""
    aucs, variance = [], 0.0
    for scores in (one_model, runs):
        if not scores.cells.sum(axis=0).min() > 1:
            return False
        shares = placements(scores, Grouping(("Everyone",), (0,) * len(scores.cells)))
        by_label = shares[:, ~scores.labels], shares[:, scores.labels]
        aucs.append(by_label[1].mean(axis=1))
        of_rows = sum(each.var(axis=1, ddof=1).mean() / each.shape[1] for each in by_label)  # DeLong's
        variance += scores.rows_a_person * of_rows
    variance += aucs[1].var(ddof=1) * (1 + 1 / runs.runs) if runs.runs > 1 else 0
    return bool(aucs[1].mean() - aucs[0].mean() > 1.96 * np.sqrt(variance))


def thresholds(metrics: GroupMetrics) -> np.ndarray:
    """Return thresholds at even steps through the range of the scores."""
    if metrics.scores.probabilities() is not None:
        return np.linspace(0.02, 0.98, 25)
    low, high = np.quantile(metrics.scores.values, [0.01, 0.99])
    return np.linspace(low, high, 25)


def roc_curve(metrics: GroupMetrics) -> pd.DataFrame:
    """Return each counted group's true positive rate at fixed false positive rates, averaged over runs."""
    grid, tables = np.linspace(0, 1, 41) ** 2, []
    ids, positive = metrics.scores.group_ids(metrics.grouping), metrics.scores.labels
    for group in np.flatnonzero(metrics.usually_counted("auc")):
        rates = []
        for values in metrics.scores.values[:, ids == group]:
            steps = np.unique(-values, return_inverse=True)[1]
            hits, alarms = (np.bincount(steps, positive[ids == group] == label).cumsum() for label in (1, 0))
            rates.append(np.interp(grid, np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1])))
        tables.append(pd.DataFrame({"group": metrics.grouping.names[group], "x": grid, "y": np.mean(rates, axis=0)}))
    return pd.concat(tables) if tables else pd.DataFrame(columns=["group", "x", "y"])


def calibration_curve(metrics: GroupMetrics) -> pd.DataFrame:
    """Return each group's mean score and share of positives, in those of ten bins that reach the minimum count."""
    probabilities = metrics.scores.probabilities()
    if probabilities is None or not metrics.scores.has_outcome:
        return pd.DataFrame(columns=["group", "x", "y"])
    bins = (10 * metrics.scores.group_ids(metrics.grouping) + np.minimum(probabilities * 10, 9).astype(int)).ravel()
    labels = np.tile(metrics.scores.labels, metrics.scores.runs)
    rows, scores, yeses = (np.bincount(bins, weights) for weights in (None, probabilities.ravel(), labels))
    full = np.flatnonzero(rows >= metrics.min_count * metrics.scores.runs * metrics.scores.rows_a_person)
    groups = [metrics.grouping.names[position // 10] for position in full]
    return pd.DataFrame({"group": groups, "x": scores[full] / rows[full], "y": yeses[full] / rows[full]})
