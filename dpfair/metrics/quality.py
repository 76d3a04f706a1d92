"""Whether a model's scores are fit for use at all: whether they rank people, and whether they are probabilities."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import numpy as np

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
    error_of_a_coin = math.sqrt((negatives + positives + 1) / (12 * negatives * positives))  # Mann and Whitney's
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

    @property
    def is_worse_than_constant(self) -> bool:
        return self.brier > self.constant_brier + 1e-6

    @property
    def is_far_off(self) -> bool:
        largest_error = 0.5 / math.sqrt(self.rows)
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
        variance += sum(each.var(axis=1, ddof=1).mean() / each.shape[1] for each in by_label)  # DeLong's
    variance += aucs[1].var(ddof=1) * (1 + 1 / runs.runs) if runs.runs > 1 else 0
    return bool(aucs[1].mean() - aucs[0].mean() > 1.96 * np.sqrt(variance))
