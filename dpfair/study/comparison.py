"""Arms on the same rows under one view, as tables. The screen, the report and the JSON all come from here."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import GAPS, METRICS
from dpfair.metrics.gap_groups import partly_measured
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.scores import Grouping, Scores
from dpfair.metrics.uncertainty import group_changes, group_intervals
from dpfair.privacy.receipt import delta_warning
from dpfair.specs import RunSpec, View
from dpfair.study.arm_results import Arm

MATCH_TOLERANCE = 0.01


def measure(scores: Scores, grouping: Grouping, view: View, baseline: Scores | None) -> GroupMetrics:
    if view.match_selection_rate and baseline and scores is not baseline:
        selected = scores.selected_at_rate(float(baseline.selected(view.threshold).mean()))
    else:
        selected = scores.selected(view.threshold)
    return GroupMetrics(scores, selected, grouping, view.min_count)


_measure_once = lru_cache(maxsize=48)(measure)  # a Measured keeps its resamples, so redraws share them


@dataclass(frozen=True)
class Comparison:
    """The first arm is the baseline. Arms without scores are carried along, and left out of every table."""

    info: DatasetInfo
    arms: Sequence[Arm]
    view: View

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.by(self.info, self.view.group_by)

    @cached_property
    def measured(self) -> dict[str, GroupMetrics]:
        if any(arm.scores and arm.scores.digest != self.info.test_digest for arm in self.arms):
            raise ValueError("Only arms measured on the same test rows can be compared.")
        baseline, by_threshold = self.arms[0].scores, replace(self.view, match_selection_rate=False)
        return {
            arm.name: _measure_once(
                arm.scores, self.grouping, by_threshold if arm.scores is baseline else self.view, baseline
            )
            for arm in self.arms
            if arm.scores
        }

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)

    def only(self, names: Collection[str]) -> "Comparison":
        """These arms, and always the baseline."""
        return replace(self, arms=[self.arms[0], *(arm for arm in self.arms[1:] if arm.name in names)])

    @property
    def missing(self) -> tuple[RunSpec, ...]:
        return tuple(dict.fromkeys(spec for arm in self.arms for spec in arm.missing))

    def describe(self) -> dict[str, str]:
        """Each arm's setting, then the decision rule."""
        return {**{arm.name: arm.describe() for arm in self.arms}, "Decisions": self.view.describe()}

    def unmatched(self) -> list[str]:
        """Arms whose tied scores keep them from the baseline's selection rate."""
        rates = {name: measured.mean("selection_rate") for name, measured in self.measured.items()}
        wanted, slack = rates.get(self.arms[0].name, math.inf), max(MATCH_TOLERANCE, 1 / self.info.test_rows)
        return [name for name, rate in rates.items() if abs(rate - wanted) > slack]

    def warnings(self) -> list[str]:
        """What a reader must know before trusting any figure."""
        found = [*self.info.about.warnings, *(arm.divergence for arm in self.arms)]
        found += [
            delta_warning(arm.setting.privacy.delta, self.info.train_rows)
            for arm in self.arms
            if arm.setting and arm.setting.privacy
        ]
        found += [
            f"{name} {measured.collapse} ({measured.mean('selection_rate'):.1%} on average). Its gaps can be "
            "small for that reason alone, which does not make it fairer."
            for name, measured in self.measured.items()
            if measured.collapse
        ]
        found += [sentence for measured in self.measured.values() for sentence in partly_measured(measured)]
        if self.view.match_selection_rate:
            found += [f"{name} cannot be brought to the baseline's selection rate." for name in self.unmatched()]
        own = [measured.scores for measured in self.measured.values() if not measured.scores.logits]
        if any(scores.probabilities() is None for scores in own):
            if self.view.threshold == View.threshold:
                found.append("Some scores leave the range 0 to 1, so check that threshold 0.5 is the one you use.")
            if sum(not scores.are_decisions for scores in own) > 1 and not self.view.match_selection_rate:
                found.append(
                    "One threshold cuts every score. If their scales differ, only AUC can be compared as it stands: "
                    "use the same selection rate as the baseline (--match-selection-rate)."
                )
        return list(dict.fromkeys(filter(None, found)))

    def groups(self, metrics: Sequence[str] = tuple(METRICS)) -> pd.DataFrame:
        """One row an arm, metric and group: the mean over runs, their spread, and a 95% interval."""
        tables = []
        for name, arm in self.measured.items():
            for metric in metrics:
                values, (low, high) = arm.values(metric), group_intervals(arm, metric)
                mean = defined_mean(values)
                defined = (~np.isnan(values)).sum(axis=0)
                columns = {
                    "arm": name,
                    "metric": metric,
                    "group": self.grouping.names,
                    "n": arm.group_counts.rows[0].astype(int),
                    "count": arm.counts(metric).mean(axis=0).round(1),
                    "counted": arm.usually_counted(metric),
                    "value": mean,
                    "sd": np.sqrt(
                        defined_mean((values - mean) ** 2) * defined / np.where(defined > 1, defined - 1, np.nan)
                    ),
                    "low": low,
                    "high": high,
                }
                tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def changes(self, metric: str) -> pd.DataFrame:
        """One row an arm and group: the change from the baseline, with intervals that hold for all groups."""
        baseline, *others = self.measured.items()
        sizes = baseline[1].group_counts.rows[0].astype(int)
        return pd.concat(group_changes(baseline[1], arm, [metric]).assign(arm=name, n=sizes) for name, arm in others)

    def runs(self, figures: Sequence[str]) -> pd.DataFrame:
        """One row an arm, figure and run."""
        rows = [
            (name, figure, run, value)
            for name, arm in self.measured.items()
            for figure in figures
            for run, value in enumerate(arm.per_run(figure))
        ]
        return pd.DataFrame(rows, columns=["arm", "figure", "run", "value"])

    def summary(self, name: str) -> dict[str, Any]:
        """One arm as ``--json`` prints it: means over runs, and NaN where undefined."""
        arm, measured = self.arm(name), self.measured.get(name)
        groups = []
        if measured:
            means = {metric: defined_mean(measured.values(metric)).tolist() for metric in METRICS}
            groups = [
                {"group": group, "n": int(measured.group_counts.rows[0, g]), **{key: means[key][g] for key in METRICS}}
                for g, group in enumerate(self.grouping.names)
            ]
        return {
            "rows": self.info.rows,
            "runs": arm.scores.runs if arm.scores else 0,
            "diverged": arm.diverged,
            "source": self.info.about.source,
            "overall": {key: measured.mean(key) if measured else math.nan for key in METRICS},
            "groups": groups,
            "gaps": {key: measured.mean(f"{key}_gap") if measured else math.nan for key in GAPS},
            "privacy": arm.receipt and arm.receipt.summary(),
        }
