"""The metrics of many settings side by side, for the Trade-offs page. Each is measured under a comparison's view."""

import math
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from dpfair.analysis.arms import Arm, TrainedArm, arm_as_shown, study_arms
from dpfair.analysis.comparison import Comparison, measure
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import quality
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.settings.setting import Setting
from dpfair.store.results import Store

_LOADING = threading.Lock()
"""A page that asks while another thread is loading the arms waits for that one's answer."""


def stored_arms(store: Store, info: DatasetInfo, like: Setting, runs: int) -> list[TrainedArm]:
    """Return every stored setting that can stand in for a private one, each with the runs that it would be shown with.

    Other inputs and the other preset are left out, because they have another baseline; a larger δ, because its ε would
    look too good; and another constraint, which the Remedies tab is for.
    """
    assert like.privacy, "the sidebar always holds a private setting"
    of_study = study_arms(store, info, like.preset, like.with_sensitive)
    with _LOADING:
        complete = _complete_arms(store, info, runs, tuple(of_study), store.runs_version(info))
    return [
        arm
        for arm in complete
        if (arm.setting.with_sensitive, arm.setting.preset) == (like.with_sensitive, like.preset)
        and arm.setting.constraint == like.constraint
        and (not arm.receipt or arm.receipt.delta <= like.privacy.delta)
    ]


@lru_cache(maxsize=4)
def _complete_arms(
    store: Store, info: DatasetInfo, runs: int, of_study: tuple[TrainedArm, ...], _version: Hashable
) -> list[TrainedArm]:
    """Load each stored setting that lacks no run. ``_version`` only keys the cache."""
    stored = store.runs(info)
    settings = dict.fromkeys(spec.setting for spec in stored)
    arms = (arm_as_shown(stored.get, info, setting, runs, of_study) for setting in settings)
    return [arm for arm in arms if not arm.missing]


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


def frontier(comparison: Comparison, arms: Iterable[Arm], gap: str) -> pd.DataFrame:
    """Return each arm's AUC and gap, and whether it is on the "front": no other private arm is better in both.

    A collapsed model has no gap only because it decides nothing, so it is never on the front.
    """
    table = by_setting(comparison, arms, ("auc", gap))
    gaps = table["value"][table["metric"] == gap].to_numpy()
    points = table[table["metric"] == "auc"].rename(columns={"value": "auc"}).assign(gap=gaps)
    points = points.dropna(subset=["auc", "gap"]).sort_values(
        ["gap", "auc"], ascending=[True, False], ignore_index=True
    )
    on_front, best_auc = [], -math.inf  # from the narrowest gap on, an arm joins the front by a new best AUC
    for auc, is_candidate in zip(points["auc"], _is_candidate(points), strict=True):
        on_front.append(is_candidate and auc > best_auc)
        if on_front[-1]:
            best_auc = auc
    return points.assign(front=np.array(on_front, dtype=bool))


@dataclass(frozen=True, eq=False)
class Choices:
    """The stored settings that a user may choose among, and their two bounds."""

    comparison: Comparison
    points: pd.DataFrame
    """From ``frontier``."""
    gap: str
    min_auc: float
    max_gap: float

    @property
    def are_within(self) -> pd.Series:
        """A mask of the points that may be recommended and meet both bounds."""
        return _is_candidate(self.points) & (self.points["auc"] >= self.min_auc) & (self.points["gap"] <= self.max_gap)

    @cached_property
    def best(self) -> pd.Series | None:
        """The point with the lowest ε that meets both bounds, or None if none does."""
        within = self.points[self.are_within]
        return None if within.empty else within.sort_values(["epsilon", "auc"], ascending=[True, False]).iloc[0]


def _is_candidate(points: pd.DataFrame) -> pd.Series:
    """Return a mask of the arms that may be recommended: private, and not collapsed."""
    return ~points["collapsed"] & np.isfinite(points["epsilon"])


def by_threshold(comparison: Comparison, metrics: Sequence[str]) -> pd.DataFrame:
    """Return one row for each arm, threshold and metric, over the whole range of the arm's scores."""
    rows = []
    for arm, measured in comparison.measured:
        for threshold in quality.thresholds(measured):
            at_threshold = replace(measured, selected=measured.scores.selected(threshold))
            rows += [(arm.name, threshold, metric, at_threshold.mean(metric)) for metric in metrics]
    return pd.DataFrame(rows, columns=["arm", "threshold", "metric", "value"])
