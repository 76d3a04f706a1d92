"""Curves from one arm's scores: against the threshold, ROC, and calibration."""

import numpy as np
import pandas as pd

from dpfair.metrics.group_metrics import GroupMetrics


def thresholds(metrics: GroupMetrics) -> np.ndarray:
    """Return thresholds at even steps through the range of the scores."""
    if metrics.scores.probabilities() is not None:
        return np.linspace(0.02, 0.98, 25)
    low, high = np.quantile(metrics.scores.values, [0.01, 0.99])
    return np.linspace(low, high, 25)


def roc(metrics: GroupMetrics) -> pd.DataFrame:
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


def calibration(metrics: GroupMetrics) -> pd.DataFrame:
    """Return each group's mean score and share of positives, in those of ten bins that reach the minimum count."""
    probabilities = metrics.scores.probabilities()
    if probabilities is None or not metrics.scores.has_outcome:
        return pd.DataFrame(columns=["group", "x", "y"])
    bins = (10 * metrics.scores.group_ids(metrics.grouping) + np.minimum(probabilities * 10, 9).astype(int)).ravel()
    labels = np.tile(metrics.scores.labels, metrics.scores.runs)
    rows, scores, yeses = (np.bincount(bins, weights) for weights in (None, probabilities.ravel(), labels))
    full = np.flatnonzero(rows >= metrics.min_count * metrics.scores.runs)
    groups = [metrics.grouping.names[position // 10] for position in full]
    return pd.DataFrame({"group": groups, "x": scores[full] / rows[full], "y": yeses[full] / rows[full]})
