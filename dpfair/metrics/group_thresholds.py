"""Fairlearn's ``ThresholdOptimizer`` on stored scores: fitted on one half of the rows, measured on the other."""

import warnings
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dpfair.metrics.measured import Measured

CONSTRAINTS = ("demographic_parity", "equalized_odds")


@lru_cache(maxsize=8)
def with_group_thresholds(arm: Measured, constraint: str) -> tuple[Measured, tuple[str, ...]]:
    """The arm with each half decided by the other half's thresholds; and the groups that kept their decisions.

    A group keeps them when either half has only one of its classes, since no threshold can be fitted then.
    """
    from fairlearn.postprocessing import ThresholdOptimizer  # slow to import
    from sklearn.base import BaseEstimator

    class StoredScores(BaseEstimator):
        fitted_ = True

        def fit(self, *_: object) -> "StoredScores":
            return self

        def predict(self, scores: np.ndarray) -> np.ndarray:
            return np.asarray(scores)[:, 0]

    groups, labels = arm.scores.group_ids(arm.grouping), arm.scores.labels.astype(int)
    half = np.arange(len(labels)) % 2  # rows are in (group, label) order, so this halves every cell
    cells = np.bincount(4 * groups + 2 * labels + half, minlength=4 * len(arm.grouping.names))
    fittable = cells.reshape(-1, 4).all(axis=1)
    selected = arm.selected.copy()
    for run, values in enumerate(arm.scores.values.astype(float)[:, :, None]):
        for side in (0, 1) if fittable.any() else ():
            fit, decide = (fittable[groups] & (half == which) for which in (side, 1 - side))
            optimizer = ThresholdOptimizer(
                estimator=StoredScores(), constraints=constraint, prefit=True, predict_method="predict"
            )
            with warnings.catch_warnings(action="ignore"):
                optimizer.fit(values[fit], labels[fit], sensitive_features=groups[fit])
                selected[run, decide] = optimizer.predict(
                    values[decide], sensitive_features=groups[decide], random_state=2 * run + side
                )
    kept = tuple(name for name, fitted in zip(arm.grouping.names, fittable, strict=True) if not fitted)
    return replace(arm, selected=selected), kept
