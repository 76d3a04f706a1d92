"""A comparison: arms measured on the same rows under one view, and their metrics as tables of numbers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import METRICS
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.scores import Grouping, Scores
from dpfair.metrics.uncertainty import group_changes, group_intervals
from dpfair.settings.training import RunSpec
from dpfair.settings.view import View
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role

MATCH_TOLERANCE = 0.01
"""How far from the baseline's selection rate an arm may be and still count as matched to it."""


def measure(scores: Scores, grouping: Grouping, view: View, baseline: Scores | None) -> GroupMetrics:
    """Decide every row under the view's rule. The baseline's scores give the selection rate to match."""
    if view.match_selection_rate and baseline and scores is not baseline:
        selected = scores.selected_at_rate(float(baseline.selected(view.threshold).mean()))
    else:
        selected = scores.selected(view.threshold)
    return GroupMetrics(scores, selected, grouping, view.min_count)


_measure_cached = lru_cache(maxsize=48)(measure)  # GroupMetrics keeps its resamples, so redraws share them


@dataclass(frozen=True)
class Comparison:
    """Arms side by side, the baseline first. An arm without scores is carried along, but is in no table."""

    info: DatasetInfo
    arms: Sequence[Arm]
    view: View
    study_arms: Sequence[Arm] = ()
    """The three arms of these rows' study, on show or not, against which Tuned DP is checked."""
    improved: Sequence[Arm] = ()
    """For a selected arm of the study's network, the improved Baseline and an improved arm that spends no more."""

    @property
    def baseline(self) -> Arm:
        return self.arms[0]

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.by(self.info, self.view.group_by)

    @cached_property
    def metrics(self) -> dict[str, GroupMetrics]:
        """The metrics of every arm that has scores, by the arm's name."""
        if any(arm.scores and arm.scores.digest != self.info.test_digest for arm in self.arms):
            raise ValueError("Only arms measured on the same test rows can be compared.")
        baseline, by_threshold = self.baseline.scores, replace(self.view, match_selection_rate=False)
        metrics = {}
        for arm in self.arms:
            if arm.scores:
                view = by_threshold if arm.scores is baseline else self.view  # one cache entry serves both rules
                metrics[arm.name] = _measure_cached(arm.scores, self.grouping, view, baseline)
        return metrics

    @property
    def arms_with_scores(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.scores]

    @property
    def has_several_runs(self) -> bool:
        """Whether any arm has more than one run. A column of a user's own scores is one model."""
        return any(metrics.scores.runs > 1 for metrics in self.metrics.values())

    @property
    def missing(self) -> tuple[RunSpec, ...]:
        """The runs that must still be trained."""
        return tuple(dict.fromkeys(spec for arm in self.arms for spec in arm.missing))

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)

    def arm_in_role(self, role: Role) -> Arm:
        return next(arm for arm in self.arms if arm.role is role)

    def only(self, names: Collection[str]) -> "Comparison":
        """Return the comparison of the baseline and these arms alone."""
        return replace(self, arms=[self.baseline, *(arm for arm in self.arms[1:] if arm.name in names)])

    def unmatched(self) -> list[str]:
        """Return the arms whose selection rate is not the baseline's. Tied scores can keep a matched arm from it."""
        if not self.baseline.scores:
            return []
        rates = {name: metrics.mean("selection_rate") for name, metrics in self.metrics.items()}
        wanted, slack = rates[self.baseline.name], max(MATCH_TOLERANCE, 1 / self.info.test_rows)
        return [name for name, rate in rates.items() if abs(rate - wanted) > slack]

    def groups(self, metrics: Sequence[str] = tuple(METRICS)) -> pd.DataFrame:
        """Return one row for each arm, metric and group: the mean over runs, their spread and a 95% interval."""
        return _group_table(self.metrics, metrics)

    def everyone(self) -> pd.DataFrame:
        """Return the table of ``groups`` for everyone together."""
        return _group_table({name: arm.overall for name, arm in self.metrics.items()}, tuple(METRICS))

    def changes(self, metric: str) -> pd.DataFrame:
        """Return one row for each arm and group: the change from the baseline, with intervals that hold jointly."""
        (_, baseline), *others = self.metrics.items()
        return pd.concat(
            group_changes(baseline, arm, [metric]).assign(arm=name, n=baseline.group_sizes) for name, arm in others
        )

    def runs(self, metrics: Sequence[str]) -> pd.DataFrame:
        """Return one row for each arm, metric or gap, and run."""
        rows = [
            (name, metric, run, value)
            for name, arm in self.metrics.items()
            for metric in metrics
            for run, value in enumerate(arm.per_run(metric))
        ]
        return pd.DataFrame(rows, columns=["arm", "metric", "run", "value"])


def _group_table(arms: Mapping[str, GroupMetrics], metrics: Sequence[str]) -> pd.DataFrame:
    tables = []
    for name, arm in arms.items():
        for metric in metrics:
            values, (low, high) = arm.values(metric), group_intervals(arm, metric)
            columns = {
                "arm": name,
                "metric": metric,
                "group": arm.grouping.names,
                "n": arm.group_sizes,
                "count": arm.counts(metric).mean(axis=0).round(1),
                "counted": arm.usually_counted(metric),
                "value": defined_mean(values),
                "sd": _standard_deviation(values),
                "low": low,
                "high": high,
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _standard_deviation(values: np.ndarray) -> np.ndarray:
    """Return the sample standard deviation of each column's defined values, or NaN with fewer than two."""
    defined = (~np.isnan(values)).sum(axis=0)
    variance = defined_mean((values - defined_mean(values)) ** 2)
    return np.sqrt(variance * defined / np.where(defined > 1, defined - 1, np.nan))
