"""Metrics computed by Fairlearn itself. It is slow to import and to run, so views use stored answers."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from dpfair.metrics.scores import Grouping, Scores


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
