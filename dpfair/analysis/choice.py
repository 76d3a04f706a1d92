"""Choosing the strongest privacy within the user's limits, among every stored private setting."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dpfair.analysis.arms import TrainedArm, arm_as_shown, study_arms
from dpfair.analysis.comparison import Comparison, measure
from dpfair.analysis.limits import PARITY_GAP, LimitResult, judge_limits
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.impact import lowest_ratio
from dpfair.privacy.receipt import rounded_up
from dpfair.settings.setting import Constraint, RunSpec, Setting
from dpfair.settings.view import Limits, View
from dpfair.store.results import Store
from dpfair.training.options import PRESETS, preset_of

_LOADING = threading.Lock()
"""A page that asks while another thread is loading the arms waits for that one's answer."""
_COLUMNS = ["arm", "preset", "epsilon", "auc", "gap", "ratio", "collapsed"]


def stored_arms(store: Store, info: DatasetInfo, like: Setting, view: View, runs: int) -> list[TrainedArm]:
    """Return every stored setting that can stand in for a private one, each with the runs that it would be shown with.

    Other inputs are left out, because a user may be forbidden them; a larger δ, because its ε would look too good; what
    is less monotone; and a constraint that was trained for another decision rule.
    """
    assert like.privacy, "a choice is among private settings"
    of_studies = [arm for preset in PRESETS for arm in study_arms(store, info, preset, like.with_sensitive)]
    with _LOADING:
        complete = _complete_arms(store, info, runs, tuple(of_studies), store.runs_version(info))
    return [
        arm
        for arm in complete
        if arm.setting.inputs == like.inputs
        and set(arm.setting.monotone) >= set(like.monotone)
        and (not arm.constraint or arm.constraint.holds_under(view))
        and (not arm.receipt or arm.receipt.delta <= like.privacy.delta)
    ]


@lru_cache(maxsize=4)
def _complete_arms(
    store: Store, info: DatasetInfo, runs: int, of_studies: tuple[TrainedArm, ...], _version: Hashable
) -> list[TrainedArm]:
    """Load each stored setting that lacks no run. ``_version`` only keys the cache."""
    stored = store.runs(info)
    settings = dict.fromkeys(spec.setting for spec in stored)
    arms = (arm_as_shown(stored.get, info, setting, runs, of_studies) for setting in settings)
    return [arm for arm in arms if not arm.missing]


def round_epsilon(arm: TrainedArm) -> float:
    """Return the budget that an arm was given or else what it spent, rounded up to two digits."""
    if not (arm.privacy and arm.receipt):
        return math.inf
    return arm.privacy.target_epsilon or rounded_up(arm.receipt.epsilon)


@dataclass(frozen=True, eq=False)
class Choices:
    """The stored settings that a user may choose among, held against their limits by the means over runs."""

    comparison: Comparison
    """For the rows, the view and the baseline."""
    stored: Sequence[TrainedArm]
    stops: Sequence[TrainedArm]
    """Each preset's default at each stop of the ε slider, trained or not."""
    limits: Limits
    load: Callable[[Setting], TrainedArm]
    changes_for: Callable[[Setting], dict[str, Any]]
    gap: str = PARITY_GAP
    """The gap that ``limits.max_gap`` is about."""

    @cached_property
    def points(self) -> pd.DataFrame:
        """One row for each stored arm, the strongest privacy first. Without privacy, ε is infinite.

        A collapsed model has no gap only because it decides nothing, so it is neither "within" the limits nor on the
        "front", which holds the private arms that no other beats in both AUC and the gap.
        """
        points = pd.DataFrame([self._measured(arm) for arm in self.stored if arm.scores], columns=_COLUMNS)
        points = points.dropna(subset=["auc", "gap"]).sort_values(["gap", "auc"], ascending=[True, False])
        is_candidate = ~points["collapsed"].astype(bool) & (points["epsilon"] < math.inf)
        auc, limits = points["auc"].where(is_candidate, -math.inf), self.limits
        keeps_auc = is_candidate & (points["auc"] >= (limits.min_auc or 0))
        is_even = points["gap"] <= (math.inf if limits.max_gap is None else limits.max_gap)
        if limits.min_ratio is not None:
            is_even &= points["ratio"] >= limits.min_ratio
        return points.assign(
            keeps_auc=keeps_auc,
            within=keeps_auc & is_even,
            front=auc > auc.cummax().shift(fill_value=-math.inf),
            budget=[round_epsilon(arm) for arm in points["arm"]],
        ).sort_values(["budget", "auc"], ascending=[True, False], ignore_index=True)

    def _measured(self, arm: TrainedArm) -> tuple[Any, ...]:
        assert arm.scores
        shown = self.comparison
        metrics = measure(arm.scores, shown.grouping, shown.view, shown.baseline.scores)
        ratio = np.nan if self.limits.min_ratio is None else lowest_ratio(shown.info, shown.view, metrics)
        epsilon = arm.receipt.epsilon if arm.receipt else math.inf
        return (
            arm,
            arm.setting.preset,
            epsilon,
            metrics.mean("auc"),
            metrics.mean(self.gap),
            ratio,
            bool(metrics.collapse),
        )

    @cached_property
    def best(self) -> pd.Series | None:
        """The point with the strongest privacy within the limits and, of several, the highest AUC."""
        within = self.points[self.points["within"]]
        return None if within.empty else within.iloc[0]

    @property
    def best_alone(self) -> Comparison | None:
        """The best arm beside the baseline, with the intervals and checks that the other arms go without."""
        if self.best is None:
            return None
        arm = replace(self.best["arm"], name="Chosen model", name_is_description=True, id="choice")
        return replace(self.comparison, arms=[self.comparison.baseline, arm])

    @property
    def best_against_limits(self) -> list[LimitResult]:
        limits = self.limits if self.gap == PARITY_GAP else replace(self.limits, max_gap=None)
        return judge_limits(alone, alone.arms[-1], limits) if (alone := self.best_alone) else []

    @property
    def alternatives(self) -> pd.DataFrame:
        """The points that are worth a line each: the best, the slider's stops and those with a constraint."""
        listed = {arm.setting for arm in self.stops} | {self.best["arm"].setting if self.best is not None else None}
        is_listed = [bool(arm.receipt and (arm.setting in listed or arm.constraint)) for arm in self.points["arm"]]
        return self.points[np.array(is_listed, bool)]

    @cached_property
    def untrained(self) -> list[TrainedArm]:
        """The slider's missing stops or, once it has all, those at which a constraint might give a better choice."""
        return [arm for arm in self.stops if arm.missing] or [arm for arm in self._worth_constraining() if arm.missing]

    @property
    def missing(self) -> tuple[RunSpec, ...]:
        return tuple(spec for arm in self.untrained for spec in arm.missing)

    def _worth_constraining(self) -> list[TrainedArm]:
        """Return, under parity, the stops that are more private than the best and fail only on a gap or a ratio."""
        view, points = self.comparison.view, self.points
        column = view.group_by if len(self.comparison.info.sensitive) > 1 else None
        parity = Constraint(column=column).for_view(view)
        if self.gap != PARITY_GAP or not parity.holds_under(view):
            return []
        stronger = points[
            points["keeps_auc"] & (points["budget"] < (math.inf if self.best is None else self.best["budget"]))
        ]
        settings = {arm.setting for arm in stronger["arm"] if preset_of(arm.setting).takes_constraint}
        return [self.load(replace(arm.setting, constraint=parity)) for arm in self.stops if arm.setting in settings]
