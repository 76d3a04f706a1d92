"""What one arm costs against the baseline, and who pays, as values. ``sections.findings_text`` puts them in words."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.uncertainty import Change
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import Verdict, enough_runs, judge


@dataclass(frozen=True)
class LargerUnclearChanges:
    """Groups whose accuracy moves further than that of the group named, but not clearly; and the furthest of them."""

    count: int
    group: str
    change: float


@dataclass(frozen=True)
class GroupChange(Change):
    """A clear change in one group's metric."""

    group: str
    metric: str
    larger_unclear: LargerUnclearChanges | None


@dataclass(frozen=True)
class WhoPays:
    """The largest changes that are clear after allowing for every group and rate looked at; None where none is."""

    accuracy_loss: GroupChange | None
    accuracy_gain: GroupChange | None
    error_shift: GroupChange | None
    """In the false positive or the false negative rate, either way."""


@dataclass(frozen=True)
class RuleDependence:
    """Verdicts that change when both arms select the same share of people, in place of sharing a threshold."""

    changed: dict[str, tuple[Verdict, Verdict]]
    """For each such gap, the verdict at the threshold and the verdict at the same selection rate."""
    baseline_rate: float
    """The baseline's selection rate at the threshold."""
    arm_rate: float


@dataclass(frozen=True)
class Findings:
    """The arm called ``name`` against the comparison's baseline. Both must have scores."""

    comparison: Comparison
    name: str

    @property
    def baseline_name(self) -> str:
        return self.comparison.baseline.name

    @property
    def before(self) -> GroupMetrics:
        return self.comparison.metrics[self.baseline_name]

    @property
    def after(self) -> GroupMetrics:
        return self.comparison.metrics[self.name]

    @property
    def has_enough_runs(self) -> bool:
        return enough_runs(self.before, self.after)

    @property
    def threshold_is_unsuited(self) -> bool:
        """Whether the threshold makes a user's own scores select almost everybody or nobody."""
        return any(arm.collapse and not arm.scores.from_dpfair for arm in (self.before, self.after))

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return judge(self.before, self.after)

    @cached_property
    def auc(self) -> Change:
        return uncertainty.change(self.before, self.after, "auc")

    @cached_property
    def who_pays(self) -> WhoPays | None:
        """None where no group may be named: with too few runs, or a threshold that does not suit the scores."""
        if not self.has_enough_runs or self.threshold_is_unsuited:
            return None
        changes = uncertainty.group_changes(self.before, self.after, ("accuracy", "fpr", "fnr"))
        is_accuracy, direction = changes["metric"] == "accuracy", changes["direction"]
        return WhoPays(
            accuracy_loss=_largest(changes, is_accuracy & (direction < 0)),
            accuracy_gain=_largest(changes, is_accuracy & (direction > 0)),
            error_shift=_largest(changes, ~is_accuracy & (direction != 0)),
        )

    @cached_property
    def rule_dependence(self) -> RuleDependence | None:
        """None if both decision rules give the same verdicts, or if the selection rates cannot be matched."""
        at_threshold, at_same_rate = self._under_rule(False), self._under_rule(True)
        if self.name in at_same_rate.comparison.unmatched():
            return None
        pairs = {gap: (at_threshold.verdicts[gap], at_same_rate.verdicts[gap]) for gap in GAPS}
        changed = {gap: (first, second) for gap, (first, second) in pairs.items() if first.outcome != second.outcome}
        if not changed:
            return None
        rates = [arm.mean("selection_rate") for arm in (at_threshold.before, at_threshold.after)]
        return RuleDependence(changed, *rates)

    def _under_rule(self, match_selection_rate: bool) -> "Findings":
        view = replace(self.comparison.view, match_selection_rate=match_selection_rate)
        return Findings(replace(self.comparison.only([self.name]), view=view), self.name)


def findings_for(comparison: Comparison, name: str) -> Findings | None:
    """Return an arm's findings, or None if it is the baseline itself or either of the two has no scores."""
    if name == comparison.baseline.name or not (comparison.baseline.scores and comparison.arm(name).scores):
        return None
    return Findings(comparison, name)


def _largest(changes: pd.DataFrame, among: pd.Series) -> GroupChange | None:
    """Return the largest change among some rows of ``uncertainty.group_changes``."""
    if not among.any():
        return None
    row = changes[among].sort_values("change", key=abs).iloc[-1]
    larger = _larger_unclear_changes(changes, row) if row["metric"] == "accuracy" else None
    return GroupChange(row["before"], row["after"], row["low"], row["high"], row["group"], row["metric"], larger)


def _larger_unclear_changes(changes: pd.DataFrame, named: pd.Series) -> LargerUnclearChanges | None:
    """Find the groups that move further, in the same metric and direction, than the one that is named.

    A change is easier to show in a large group, so naming that group alone would suggest that it is hit hardest.
    """
    comparable = changes[changes["counted"] & (changes["metric"] == named["metric"])]
    larger = comparable[comparable["change"] * named["direction"] > abs(named["change"])]
    if larger.empty:
        return None
    furthest = larger.iloc[int(larger["change"].abs().argmax())]
    return LargerUnclearChanges(len(larger), furthest["group"], furthest["change"])
