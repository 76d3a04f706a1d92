"""What Fairlearn itself computes: the study's metrics, and a threshold for each group. It is slow to import."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping, Scores

CONSTRAINTS = ("demographic_parity", "equalized_odds")


def metric_frame(labels: np.ndarray, selected: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Any:
    """Return one run's ``MetricFrame``. Unlike dpfair, Fairlearn reports a rate with no denominator as 0."""
    import fairlearn.metrics as fair
    from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

    def auc(y_true: np.ndarray, y_pred: np.ndarray, scores: np.ndarray) -> float:
        return float(roc_auc_score(y_true, scores))

    metrics = {
        "fpr": fair.false_positive_rate,
        "fnr": fair.false_negative_rate,
        "tpr": fair.true_positive_rate,
        "auc": auc,
        "selection_rate": fair.selection_rate,
        "accuracy": accuracy_score,
        "precision": precision_score,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # one-class groups
        return fair.MetricFrame(
            metrics=metrics,
            y_true=labels.astype(int),
            y_pred=selected.astype(int),
            sensitive_features={"group": groups},
            sample_params={"auc": {"scores": scores}},
        )


def as_in_the_study(
    scores: Scores, grouping: Grouping, after_run: Callable[[], None] = lambda: None
) -> dict[str, float]:
    """Return the mean over runs of AUC and the four gaps, at threshold 0.5 and over all groups however small."""
    per_run = []
    for values, selected in zip(scores.values, scores.selected(0.5), strict=True):
        frame = metric_frame(scores.labels, selected, values, scores.group_ids(grouping))
        ranges = frame.difference()
        gaps = ranges["auc"], ranges["selection_rate"], max(ranges["tpr"], ranges["fpr"]), ranges["precision"]
        per_run.append((frame.overall["auc"], *gaps))
        after_run()
    names = ("overall_auc", "auc", "demographic_parity", "equalized_odds", "precision")
    return dict(zip(names, np.mean(per_run, axis=0).tolist(), strict=True))


def _halves(metrics: GroupMetrics) -> GroupMetrics:
    """Return the arm with every run twice, once on each half of each (group, label) cell.

    A cell's odd row is left out. A gap must be taken within a half: pooled, the two halves' fitting errors cancel,
    and the gap shown would be about half of what new people meet.
    """
    scores, cells = metrics.scores, metrics.scores.cells // 2
    starts = scores.cells.ravel().cumsum() - scores.cells.ravel()
    first = np.concatenate([start + 2 * np.arange(size) for start, size in zip(starts, cells.ravel(), strict=True)])
    values, selected = (
        np.vstack([whole[:, first], whole[:, first + 1]]) for whole in (scores.values, metrics.selected)
    )
    return replace(
        metrics, scores=Scores(values, cells, f"{scores.digest} halved", scores.from_dpfair), selected=selected
    )


@lru_cache(maxsize=8)
def with_group_thresholds(metrics: GroupMetrics, constraint: str) -> tuple[GroupMetrics, GroupMetrics, tuple[str, ...]]:
    """Return the halves as they were, the halves decided by each other's thresholds, and the groups passed over.

    A group keeps its decisions when a half has only one of its classes, since no threshold can be fitted then.
    """
    from fairlearn.postprocessing import ThresholdOptimizer  # slow to import
    from sklearn.base import BaseEstimator

    class StoredScores(BaseEstimator):
        fitted_ = True

        def fit(self, *_: object) -> "StoredScores":
            return self

        def predict(self, scores: np.ndarray) -> np.ndarray:
            return np.asarray(scores)[:, 0]

    before = _halves(metrics)
    groups, labels = before.scores.group_ids(metrics.grouping), before.scores.labels.astype(int)
    fittable = (before.group_counts.negatives[0] > 0) & (before.group_counts.positives[0] > 0)
    rows, values, selected = fittable[groups], before.scores.values.astype(float), before.selected.copy()
    kept = tuple(name for name, fitted in zip(metrics.grouping.names, fittable, strict=True) if not fitted)
    if not rows.any():
        return before, before, kept
    for half, other_half in enumerate(np.roll(values, metrics.scores.runs, axis=0)):
        optimizer = ThresholdOptimizer(
            estimator=StoredScores(), constraints=constraint, prefit=True, predict_method="predict"
        )
        with warnings.catch_warnings(action="ignore"):
            optimizer.fit(other_half[rows, None], labels[rows], sensitive_features=groups[rows])
            selected[half, rows] = optimizer.predict(
                values[half, rows, None], sensitive_features=groups[rows], random_state=half
            )
    return before, replace(before, selected=selected), kept
