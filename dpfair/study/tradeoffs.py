"""Many settings' figures side by side, each under the comparison's view."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import curves
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.specs import Setting
from dpfair.store.results import Store
from dpfair.study.arm_results import Arm, load_arm
from dpfair.study.comparison import Comparison, measure


def stored_arms(store: Store, info: DatasetInfo, least_runs: int, most_delta: float) -> list[Arm]:
    """Every stored setting, with all its runs from seed 0 on. A larger δ would make its ε look too good."""
    return [
        arm
        for arm in _all_arms(store, info, store.run_files(info))
        if arm.runs >= least_runs and (not arm.receipt or arm.receipt.delta <= most_delta)
    ]


@lru_cache(maxsize=4)
def _all_arms(store: Store, info: DatasetInfo, _files: frozenset[str]) -> list[Arm]:
    seeds: dict[Setting, set[int]] = defaultdict(set)
    for spec in store.specs(info):
        seeds[spec.setting].add(spec.seed)
    runs = {setting: next(seed for seed in count() if seed not in found) for setting, found in seeds.items()}
    return [load_arm(store, info, "", setting, stored) for setting, stored in runs.items() if stored]


def _measured(comparison: Comparison, arms: Iterable[Arm]) -> Iterable[tuple[Arm, GroupMetrics]]:
    baseline = comparison.arms[0].scores
    return ((arm, measure(arm.scores, comparison.grouping, comparison.view, baseline)) for arm in arms if arm.scores)


def by_setting(comparison: Comparison, arms: Iterable[Arm], figures: Sequence[str]) -> pd.DataFrame:
    """One row an arm and figure: the mean over runs, and their lowest and highest. ε is infinite if plain."""
    rows = []
    for arm, measured in _measured(comparison, arms):
        receipt = arm.receipt
        privacy = (receipt.epsilon, receipt.noise_multiplier, receipt.clip_norm) if receipt else (math.inf, 0, math.nan)
        shared = (arm.describe(), *privacy, bool(measured.collapse))
        for figure in figures:
            values = measured.per_run(figure)
            rows.append((*shared, figure, float(defined_mean(values)), np.fmin.reduce(values), np.fmax.reduce(values)))
    columns = ["setting", "epsilon", "noise", "clip", "collapsed", "figure", "value", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def by_group(comparison: Comparison, arms: Iterable[Arm], metric: str) -> pd.DataFrame:
    """As ``by_setting``, for one metric in each group."""
    tables = []
    for arm, measured in _measured(comparison, arms):
        values = measured.values(metric)
        columns = {
            "group": comparison.grouping.names,
            "n": measured.group_counts.rows[0].astype(int),
            "counted": measured.usually_counted(metric),
            "epsilon": arm.receipt.epsilon if arm.receipt else math.inf,
            "collapsed": bool(measured.collapse),
            "value": defined_mean(values),
            "low": np.fmin.reduce(values),
            "high": np.fmax.reduce(values),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def frontier(comparison: Comparison, arms: Iterable[Arm], gap: str) -> pd.DataFrame:
    """AUC against a gap figure. On the ``front``: no other private setting is better in both.

    A collapsed model has no gap only because it decides nothing, so it is never on the front.
    """
    table = by_setting(comparison, arms, ("auc", gap))
    points = table[table["figure"] == "auc"].assign(gap=table["value"][table["figure"] == gap].to_numpy())
    points = points.rename(columns={"value": "auc"}).dropna(subset=["auc", "gap"])
    points = points.sort_values(["gap", "auc"], ascending=[True, False], ignore_index=True)
    contender = points["auc"].where(~points["collapsed"] & np.isfinite(points["epsilon"]), -1.0)
    return points.assign(front=contender > contender.cummax().shift(fill_value=-1.0))


def strongest_privacy(points: pd.DataFrame, least_auc: float, most_gap: float) -> pd.Series | None:
    """The private setting of lowest ε that meets both bounds and has not collapsed."""
    sound = ~points["collapsed"] & np.isfinite(points["epsilon"])
    fitting = points[sound & (points["auc"] >= least_auc) & (points["gap"] <= most_gap)]
    return fitting.sort_values(["epsilon", "auc"], ascending=[True, False]).iloc[0] if len(fitting) else None


def by_threshold(comparison: Comparison, figures: Sequence[str]) -> pd.DataFrame:
    rows = []
    for name, arm in comparison.measured.items():
        for threshold in curves.thresholds(arm):
            moved = replace(arm, selected=arm.scores.selected(threshold))
            rows += [(name, threshold, figure, moved.mean(figure)) for figure in figures]
    return pd.DataFrame(rows, columns=["arm", "threshold", "figure", "value"])
