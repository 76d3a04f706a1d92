"""A comparison: arms measured on the same rows under one view, and their metrics as tables of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from dpfair.analysis.arms import Arm, Role, TrainedArm
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions, impact
from dpfair.metrics.definitions import WITHOUT_OUTCOME
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.impact import ImpactRatio, impact_ratios
from dpfair.metrics.scores import Grouping, Scores
from dpfair.metrics.uncertainty import group_intervals
from dpfair.settings.setting import RunSpec
from dpfair.settings.view import View

MATCH_TOLERANCE = 0.01
"""How far from the baseline's selection rate an arm may be and still count as matched to it."""


def measure(scores: Scores, grouping: Grouping, view: View, baseline: Scores | None) -> GroupMetrics:
    """Decide every row under the view's rule. The baseline's scores give the selection rate to match."""
    if view.rate_to_select and not scores.are_decisions:
        selected = scores.selected_at_rate(view.rate_to_select)
    elif view.matches_baseline and baseline and scores is not baseline:
        selected = scores.selected_at_rate(float(baseline.selected(view.threshold).mean()))
    else:
        selected = scores.selected(view.threshold)
    return GroupMetrics(scores, selected, grouping, view.min_count, view.terms, view.rate_to_select)


_measure_cached = lru_cache(maxsize=32)(measure)  # GroupMetrics keeps its resamples, so redraws share them


@dataclass(frozen=True)
class Comparison:
    """Arms side by side, the baseline first. An arm without scores is carried along, but is in no table."""

    info: DatasetInfo
    arms: Sequence[Arm]
    view: View
    study_arms: Sequence[TrainedArm] = ()
    """The three arms of these rows' study, on show or not, against which Tuned DP is checked."""
    improved: Sequence[Arm] = ()
    """For a selected arm of the study's network, the improved Baseline and an improved arm that spends no more."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "arms", [arm.favouring(self.view.terms.favours_positive) for arm in self.arms])

    @property
    def baseline(self) -> Arm:
        return self.arms[0]

    @property
    def benchmark(self) -> Arm | None:
        """What a committee holds a new model against: the current one, or else the boosted trees."""
        by_role = {arm.role: arm for arm in self.arms}
        return by_role.get(Role.INCUMBENT) or by_role.get(Role.BOOSTED_TREES)

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.by(self.info, self.view.group_by)

    @cached_property
    def metrics(self) -> dict[str, GroupMetrics]:
        """The metrics of every arm that has scores, by the arm's id."""
        return {arm.id: self.measure(arm) for arm in self.arms_with_scores}

    @property
    def measured(self) -> list[tuple[Arm, GroupMetrics]]:
        """Every arm that has scores, with its metrics."""
        return [(arm, self.metrics[arm.id]) for arm in self.arms_with_scores]

    def measure(self, arm: Arm) -> GroupMetrics:
        """Return the metrics of any arm with scores for these rows, whether or not it is one of ``arms``."""
        if not arm.scores or arm.scores.digest != self.info.measured_digest:
            raise ValueError("Only arms measured on the same rows can be compared.")
        baseline = self.baseline.scores
        # The baseline matches itself, so one cached entry serves it under both rules.
        view = replace(self.view, match_selection_rate=False) if arm.scores is baseline else self.view
        metrics = _measure_cached(arm.scores, self.grouping, view, baseline)
        return metrics if arm.cut_off is None else replace(metrics, selected=arm.scores.selected(arm.cut_off))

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

    def arm_in_role(self, role: Role) -> Arm:
        return next(arm for arm in self.arms if arm.role is role)

    def only(self, *arms: Arm) -> "Comparison":
        """Return the comparison of the baseline and these of its arms alone."""
        ids = {arm.id for arm in arms}
        return replace(self, arms=[self.baseline, *(arm for arm in self.arms[1:] if arm.id in ids)])

    def unmatched(self) -> list[Arm]:
        """Return the arms that miss the share to approve, or else the baseline's rate. Tied scores can cause that."""
        if not self.view.approve and not self.baseline.scores:
            return []
        wanted = self.view.rate_to_select or self.metrics[self.baseline.id].mean("selection_rate")
        slack = max(MATCH_TOLERANCE, 1 / self.info.measured_rows)
        off = {arm.id: abs(metrics.mean("selection_rate") - wanted) for arm, metrics in self.measured}
        return [arm for arm in self.arms_with_scores if off[arm.id] > slack and arm.cut_off is None]

    @property
    def single_columns(self) -> tuple[str, ...]:
        """The sensitive columns whose combinations are on show, if there are several."""
        return self.info.sensitive if len(self.info.sensitive) > 1 and not self.view.group_by else ()

    def grouped_by(self, column: str | None) -> "Comparison":
        return replace(self, view=replace(self.view, group_by=column))

    @cached_property
    def impact_ratios(self) -> dict[str, list[ImpactRatio]]:
        """Each group's impact ratio, by the arm's id. Each arm has its own reference, unless the view names one."""
        is_judged = not self.info.about.may_be_counts
        return {
            key: impact_ratios(arm, impact.reference_candidates(self.info, self.view, arm), is_judged)
            for key, arm in self.metrics.items()
        }

    @property
    def holds_decisions_alone(self) -> bool:
        """Whether every arm is a column of decisions, which no threshold or share changes."""
        return all(arm.scores and arm.scores.are_decisions for arm in self.arms)

    @cached_property
    def unknown_groups(self) -> dict[str, int]:
        """The groups that a missing sensitive value forms, with their measured rows."""
        sizes = np.sum(self.info.measured_cells, axis=1) @ self.grouping.membership
        unknown = np.flatnonzero(impact.unknown_groups(self.info, self.grouping))
        return {self.grouping.names[group]: int(sizes[group]) for group in unknown}

    def metrics_to_show(self, metrics: Sequence[str]) -> tuple[str, ...]:
        """Return the metrics to show for these: in the view's terms, and with no outcome only those that need none."""
        possible = metrics if self.info.has_outcome else [each for each in metrics if each in WITHOUT_OUTCOME]
        return definitions.all_shown(possible, self.view.terms)

    def ratio_table(self) -> pd.DataFrame:
        """Return one row for each arm and group: its favourable rate, and its impact ratio with a 95% interval."""
        rows = [
            {
                "arm": arm.name,
                "group": each.group,
                "n": each.rows,
                "counted": each.is_counted,
                "reference": each.is_reference,
                **each.record(),
            }
            for arm in self.arms_with_scores
            for each in self.impact_ratios[arm.id]
        ]
        return pd.DataFrame(rows)

    def groups(self, metrics: Sequence[str]) -> pd.DataFrame:
        """Return one row for each arm, metric and group: the mean over runs, their spread and a 95% interval."""
        return _group_table(self._by_name, metrics)

    def everyone(self, metrics: Sequence[str]) -> pd.DataFrame:
        """Return the table of ``groups`` for everyone together."""
        return _group_table({name: arm.overall for name, arm in self._by_name.items()}, metrics)

    def runs(self, metrics: Sequence[str]) -> pd.DataFrame:
        """Return one row for each arm, metric or gap, and run."""
        rows = [
            (name, metric, run, value)
            for name, arm in self._by_name.items()
            for metric in metrics
            for run, value in enumerate(arm.per_run(metric))
        ]
        return pd.DataFrame(rows, columns=["arm", "metric", "run", "value"])

    @property
    def _by_name(self) -> dict[str, GroupMetrics]:
        """Tables are for readers, so they name each arm."""
        return {arm.name: metrics for arm, metrics in self.measured}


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
