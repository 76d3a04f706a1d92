"""The metrics of many settings side by side, for the Trade-offs page. Each is measured under a comparison's view."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison, measure
from dpfair.metrics import quality
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean


def _with_metrics(comparison: Comparison, arms: Iterable[Arm]) -> Iterator[tuple[Arm, GroupMetrics]]:
    for arm in arms:
        if arm.scores:
            yield arm, measure(arm.scores, comparison.grouping, comparison.view, comparison.baseline.scores)


def by_setting(comparison: Comparison, arms: Iterable[Arm], metrics: Sequence[str]) -> pd.DataFrame:
    """Return one row for each arm and metric: the mean over runs, and the lowest and the highest run.

    The column "arm" holds the ``Arm`` itself. Without privacy, ε is infinite.
    """
    rows = []
    for arm, arm_metrics in _with_metrics(comparison, arms):
        receipt = arm.receipt
        privacy = (receipt.epsilon, receipt.noise_multiplier, receipt.clip_norm) if receipt else (math.inf, 0, math.nan)
        for metric in metrics:
            values = arm_metrics.per_run(metric)
            spread = float(defined_mean(values)), np.fmin.reduce(values), np.fmax.reduce(values)
            rows.append((arm, *privacy, bool(arm_metrics.collapse), metric, *spread))
    return pd.DataFrame(
        rows, columns=["arm", "epsilon", "noise", "clip", "collapsed", "metric", "value", "low", "high"]
    )


def by_group(comparison: Comparison, arms: Iterable[Arm], metric: str) -> pd.DataFrame:
    """Return one row for each arm and group: a metric's mean over runs, and the lowest and the highest run."""
    tables = []
    for arm, arm_metrics in _with_metrics(comparison, arms):
        values = arm_metrics.values(metric)
        columns = {
            "group": comparison.grouping.names,
            "n": arm_metrics.group_sizes,
            "counted": arm_metrics.usually_counted(metric),
            "epsilon": arm.receipt.epsilon if arm.receipt else math.inf,
            "collapsed": bool(arm_metrics.collapse),
            "value": defined_mean(values),
            "low": np.fmin.reduce(values),
            "high": np.fmax.reduce(values),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def by_threshold(comparison: Comparison, metrics: Sequence[str]) -> pd.DataFrame:
    """Return one row for each arm, threshold and metric, over the whole range of the arm's scores."""
    rows = []
    for arm, measured in comparison.measured:
        for threshold in quality.thresholds(measured):
            at_threshold = replace(measured, selected=measured.scores.selected(threshold))
            rows += [(arm.name, threshold, metric, at_threshold.mean(metric)) for metric in metrics]
    return pd.DataFrame(rows, columns=["arm", "threshold", "metric", "value"])
