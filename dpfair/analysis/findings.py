"""What one arm costs against the baseline, who pays and what becomes of each gap, as values and not words."""

import math
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from dpfair.analysis.arms import SAME_BUDGET, Arm, Role, TrainedArm
from dpfair.analysis.comparison import MATCH_TOLERANCE, Comparison
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.metrics.group_metrics import Collapse, GroupMetrics
from dpfair.metrics.uncertainty import Change
from dpfair.settings.setting import Network
from dpfair.training.options import MODEL_OPTIONS, option_values, preset_of

MIN_RUNS = 5

NOTABLE_AUC = 0.01
"""A lead of this much is reported even where the test rows are too few to make it clear."""

LARGE_GROUP = 500
"""A smaller group's interval is so wide that a bound which included it would say nothing about the others."""
_NOTABLE_SHIFT = 0.02


class GapOutcome(StrEnum):
    """What became of a gap. The values are what ``--json`` prints."""

    NARROWER = "narrower"
    WIDER = "wider"
    UNCLEAR = "unclear"


class Withheld(Enum):
    """Why there is no verdict, whatever the interval says. The one other reason is a ``Collapse``."""

    TOO_FEW_GROUPS = auto()
    TOO_FEW_RUNS = auto()
    DIFFERENT_GROUPS = auto()
    """Different groups count in the two arms, and those that count in both do not give the same verdict."""


@dataclass(frozen=True)
class Verdict(Change):
    """The change in one gap, and what may be concluded from it."""

    withheld: Withheld | Collapse | None

    @property
    def outcome(self) -> GapOutcome:
        if self.withheld or not self.direction:
            return GapOutcome.UNCLEAR
        return GapOutcome.WIDER if self.direction > 0 else GapOutcome.NARROWER


def enough_runs(*arms: GroupMetrics) -> bool:
    """Say whether every trained arm has the runs for a verdict. A user's own scores are one model, and need no more."""
    return all(arm.scores.runs >= MIN_RUNS for arm in arms if arm.scores.from_dpfair)


_change = lru_cache(maxsize=64)(uncertainty.change)  # each entry keeps two arms' resamples alive
_group_changes = lru_cache(maxsize=24)(uncertainty.group_changes)


@lru_cache(maxsize=16)
def judge(before: GroupMetrics, after: GroupMetrics) -> dict[str, Verdict]:
    """Return the verdict on each gap."""
    verdicts = {}
    for gap in GAPS:
        change = uncertainty.change(before, after, gap_metric(gap))
        verdicts[gap] = Verdict(**vars(change), withheld=_reason_to_withhold(before, after, gap, change))
    return verdicts


def _reason_to_withhold(
    before: GroupMetrics, after: GroupMetrics, gap: str, change: Change
) -> Withheld | Collapse | None:
    if math.isnan(change.change):
        return Withheld.TOO_FEW_GROUPS
    if not enough_runs(before, after):
        return Withheld.TOO_FEW_RUNS
    if gap != "auc":  # which does not depend on the decisions
        # A collapsed arm has small gaps for that reason alone. Only the finding that its gap is the wider one stands.
        flattered = {-1: [after], 0: [after, before], 1: [before]}[change.direction]
        for arm in flattered:
            if arm.collapse:
                return arm.collapse
    if not change.direction:
        return None
    counted_before, counted_after = (arm.usually_counted(GAPS[gap].metrics[0]) for arm in (before, after))
    if (counted_before != counted_after).any():
        among_shared = uncertainty.change(before, after, gap_metric(gap), counted_before & counted_after)
        if among_shared.direction != change.direction:
            return Withheld.DIFFERENT_GROUPS
    return None


@dataclass(frozen=True)
class GroupChange(Change):
    """The change in one group's metric."""

    group: str
    metric: str

    @classmethod
    def of(cls, row: Any) -> "GroupChange":
        """Make one from a row of ``uncertainty.group_changes``."""
        return cls(row["before"], row["after"], row["low"], row["high"], row["group"], row["metric"])


@dataclass(frozen=True)
class UnevenLoss:
    """A group that loses, and clearly more than everyone else together."""

    own: GroupChange
    excess: GroupChange
    """Its change less everyone else's."""


@dataclass(frozen=True)
class LossBound:
    """The most that any of some groups may lose, by their intervals. It is rounded up to a tenth of a point."""

    metric: str
    size: float
    fewest_rows: int
    """It leaves out the groups with fewer rows than this, and is 0 if it leaves out none."""


@dataclass(frozen=True)
class WhoPays:
    """What holds after allowing for every group and rate that was looked at."""

    uneven: list[UnevenLoss]
    """One for each group that pays more than the others. The first has the excess that is surely largest."""
    bound: LossBound | None
    """In accuracy or, with no outcome, in the favourable rate. None if no group has rows enough."""
    error_shift: GroupChange | None
    """The largest clear change in a group's FPR or FNR, either way, if it is notable and exceeds the first loss."""

    @property
    def named(self) -> list[GroupChange]:
        """The changes that the headline names."""
        return [*(each.own for each in self.uneven[:1]), *filter(None, [self.error_shift])]


@dataclass(frozen=True)
class AtSameRate:
    """What becomes of the verdicts when both arms select one share of people, in place of sharing a threshold."""

    rate: float
    changed: dict[str, tuple[Verdict, Verdict]]
    """For each gap whose verdict changes, the verdict at the threshold and the verdict at this rate."""


@dataclass(frozen=True)
class RuleDependence:
    """The two arms' selection rates at the threshold, and the verdicts when both are held to either one."""

    baseline_rate: float
    arm_rate: float
    at_same_rates: list[AtSameRate]


@dataclass(frozen=True)
class Findings:
    """One arm of a comparison against its baseline. Both must have scores."""

    comparison: Comparison
    arm: Arm

    @property
    def baseline(self) -> Arm:
        return self.comparison.baseline

    @property
    def before(self) -> GroupMetrics:
        return self.comparison.metrics[self.baseline.id]

    @property
    def after(self) -> GroupMetrics:
        return self.comparison.metrics[self.arm.id]

    @property
    def has_enough_runs(self) -> bool:
        return enough_runs(self.before, self.after)

    @property
    def threshold_is_unsuited(self) -> bool:
        """Whether the threshold makes both arms, or a user's own scores, select almost everybody or nobody."""
        if self.before.collapse and self.after.collapse:
            return True
        return any(arm.collapse and not arm.scores.from_dpfair for arm in (self.before, self.after))

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return judge(self.before, self.after)

    @property
    def has_comparable_auc(self) -> bool:
        """Decisions have a lower AUC than the scores that they were cut from, so the two cannot be compared."""
        return self.before.scores.are_decisions == self.after.scores.are_decisions

    def overall(self, metric: str) -> Change:
        """Return the change in a metric over everyone, or in a gap."""
        return _change(self.before, self.after, metric)

    @property
    def auc(self) -> Change:
        return self.overall("auc")

    @property
    def accuracy(self) -> Change:
        return self.overall("accuracy")

    def is_judged(self, metric: str) -> bool:
        """Say whether a change in this metric may be called clear."""
        return self.has_enough_runs and (metric != "auc" or self.has_comparable_auc)

    @property
    def may_name_groups(self) -> bool:
        return self.has_enough_runs and not self.threshold_is_unsuited

    @property
    def rate(self) -> str:
        """The metric that stands for the share of favourable decisions."""
        return definitions.metric_to_show("selection_rate", self.comparison.view.terms)

    @cached_property
    def group_changes(self) -> pd.DataFrame:
        """Each group's change in each rate. None is clear where no group may be named."""
        rates = dict.fromkeys((*uncertainty.WHO_PAYS_METRICS, "selection_rate", self.rate))
        changes = _group_changes(self.before, self.after, tuple(rates))
        return changes if self.may_name_groups else changes.assign(direction=0)

    def changes_in(self, metric: str) -> pd.DataFrame:
        """Return the rows of ``group_changes`` for one rate, or the same for any other metric."""
        changes = self.group_changes[self.group_changes["metric"] == metric]
        if not changes.empty:
            return changes
        changes = _group_changes(self.before, self.after, (metric,))
        is_judged = self.may_name_groups and self.has_comparable_auc
        return changes if is_judged else changes.assign(direction=0)

    @property
    def wrongly_refused(self) -> str:
        """The error rate that works against a person."""
        return "fnr" if self.comparison.view.terms.favours_positive else "fpr"

    @cached_property
    def who_pays(self) -> WhoPays | None:
        """None where no group may be named: with too few runs, or a threshold that does not suit the scores."""
        if not self.may_name_groups:
            return None
        uneven, changes = self._uneven_losses(), self.group_changes
        shifts = changes[changes["metric"].isin(["fpr", "fnr"]) & (changes["direction"] != 0)]
        to_exceed = max(_NOTABLE_SHIFT, abs(uneven[0].own.change) if uneven else 0)
        shifts = shifts[shifts["change"].abs() > to_exceed].sort_values("change", key=abs)
        return WhoPays(uneven, self._loss_bound(), GroupChange.of(shifts.iloc[-1]) if len(shifts) else None)

    def _uneven_losses(self) -> list[UnevenLoss]:
        """A group's own change is easiest to show in the largest group, so that alone names nobody."""
        sign_of_a_loss = {"accuracy": -1, self.wrongly_refused: 1, self.rate: -1}
        own = pd.concat(map(self.changes_in, sign_of_a_loss), ignore_index=True)
        excess = uncertainty.excess_changes(self.before, self.after, list(sign_of_a_loss))
        sign = own["metric"].map(sign_of_a_loss)
        at_least = excess[["low", "high"]].mul(sign, axis=0).min(axis=1)
        found = own[(excess["direction"] == sign) & (sign * own["change"] > 0)]
        found = found.loc[at_least[found.index].sort_values(ascending=False).index].drop_duplicates("group")
        return [UnevenLoss(GroupChange.of(own.loc[at]), GroupChange.of(excess.loc[at])) for at in found.index]

    def _loss_bound(self) -> LossBound | None:
        metric, min_count = (
            "accuracy" if self.comparison.info.has_outcome else self.rate,
            self.comparison.view.min_count,
        )
        changes = self.changes_in(metric).query("count > 0")
        fewest = LARGE_GROUP if (changes["count"] >= LARGE_GROUP).sum() >= 2 else 0
        covered = changes[changes["counted"] & (changes["count"] >= fewest)]
        if covered.empty:
            return None
        size = math.ceil(round(-1000 * covered["low"].min(), 6)) / 1000
        return LossBound(metric, size, 0 if len(covered) == len(changes) else max(fewest, min_count))

    @cached_property
    def rule_dependence(self) -> RuleDependence | None:
        """None if holding both arms to the same selection rate changes no verdict, or if that cannot be done."""
        if self.comparison.view.approve:
            return None
        baseline, arm = self.baseline, self.arm
        by_threshold = self._pair(baseline, arm, match_selection_rate=False).metrics
        at_threshold = judge(by_threshold[baseline.id], by_threshold[arm.id])
        rates = {key: metrics.mean("selection_rate") for key, metrics in by_threshold.items()}
        orders = [(baseline, arm)]
        if abs(rates[arm.id] - rates[baseline.id]) > MATCH_TOLERANCE:
            orders.append((arm, baseline))

        at_same_rates = []
        for leader, follower in orders:
            matched = self._pair(leader, follower, match_selection_rate=True)
            if not matched.unmatched():
                verdicts = judge(matched.metrics[baseline.id], matched.metrics[arm.id])
                at_same_rates.append(AtSameRate(rates[leader.id], _changed(at_threshold, verdicts)))
        if not any(each.changed for each in at_same_rates):
            return None
        return RuleDependence(rates[baseline.id], rates[arm.id], at_same_rates)

    def _pair(self, first: Arm, second: Arm, match_selection_rate: bool) -> Comparison:
        view = replace(self.comparison.view, match_selection_rate=match_selection_rate)
        return replace(self.comparison, arms=[first, second], view=view)


def differences(comparison: Comparison, arm: Arm) -> dict[str, tuple[object, object]]:
    """Return, by label, the baseline's and an arm's value of each option besides privacy in which two networks differ.

    There are none between a preset's own two defaults. Each is the best network for its side, so the step from one
    to the other is part of what privacy costs.
    """
    first, second = comparison.baseline.setting, arm.setting
    if not (first and second and isinstance(first.model, Network) and isinstance(second.model, Network)):
        return {}
    of_study = {each.role: each.setting for each in comparison.study_arms}
    preset, info = preset_of(second), comparison.info
    plain = of_study.get(Role.BASELINE) or preset.default_setting(info.population(False), private=False)
    private = of_study.get(Role.TUNED_DP) or preset.default_setting(info.population(), private=True)
    if second.privacy and not first.privacy and (first.model, second.model) == (plain.model, private.model):
        second = replace(second, model=first.model)
    before, after = option_values(first), option_values(second)
    names = [
        name
        for name in MODEL_OPTIONS
        if name != "engine" and before.get(name, after.get(name)) != after.get(name, before.get(name))
    ]
    return {MODEL_OPTIONS[name].label.lower(): (before[name], after[name]) for name in names}


def _changed(first: dict[str, Verdict], second: dict[str, Verdict]) -> dict[str, tuple[Verdict, Verdict]]:
    return {gap: (first[gap], second[gap]) for gap in GAPS if first[gap].outcome != second[gap].outcome}


def findings_for(comparison: Comparison, arm: Arm) -> Findings | None:
    """Return an arm's findings, or None if it is the baseline itself or the two cannot be compared."""
    is_comparable = arm.id != comparison.baseline.id and comparison.baseline.scores and arm.scores
    return Findings(comparison, arm) if is_comparable and not comparison.info.about.may_be_counts else None


@dataclass(frozen=True)
class Rival:
    """A private arm that spends no more than Tuned DP, and its lead in AUC."""

    tuned: Arm
    rival: Arm
    auc: Change


def best_rival_of_tuned_dp(comparison: Comparison) -> Rival | None:
    """Return the arm that beats Tuned DP by most. None if none does, or if Tuned DP's setting is not on show."""
    tuned = next((arm for arm in comparison.study_arms if arm.role is Role.TUNED_DP), None)
    if not tuned or not tuned.scores or not any(arm.setting == tuned.setting for arm in comparison.arms):
        return None
    defeats = []
    for rival in (*comparison.study_arms, *comparison.arms):
        if _is_rival(rival, tuned):
            before, after = comparison.measure(tuned), comparison.measure(rival)
            if after.mean("auc") > before.mean("auc"):
                lead = uncertainty.change(before, after, "auc")
                if lead.direction > 0 or lead.change >= NOTABLE_AUC:
                    defeats.append(Rival(tuned, rival, lead))
    return max(defeats, key=lambda defeat: defeat.auc.change, default=None)


@dataclass(frozen=True)
class Saving:
    """An arm of the improved preset that spends no more than one of the study's, and clearly ranks better."""

    epsilon: float
    lead: Change
    """From the study's private arm to the improved one."""
    costs_less: bool
    """Whether it clearly loses less AUC against its own Baseline than the study's arm does against the study's."""


def saving_by_improved(comparison: Comparison, arm: Arm) -> Saving | None:
    """Return what the improved preset would save on this arm, if it is clearly ahead."""
    findings = findings_for(comparison, arm)
    if not (comparison.improved and findings and comparison.baseline.role is Role.BASELINE):
        return None
    its_baseline, private = comparison.improved
    lead = uncertainty.change(findings.after, comparison.measure(private), "auc")
    if lead.direction <= 0 or not private.receipt:
        return None
    own = uncertainty.change(comparison.measure(its_baseline), comparison.measure(private), "auc")
    return Saving(private.receipt.epsilon, lead, costs_less=own.low > findings.auc.high)


def _is_rival(arm: Arm, tuned: TrainedArm) -> bool:
    """Say whether an arm is another private setting with the same inputs and a guarantee at least as strong."""
    if not (arm.scores and arm.setting and arm.receipt and tuned.receipt) or arm.setting == tuned.setting:
        return False
    return (
        arm.setting.inputs == tuned.setting.inputs
        and arm.receipt.epsilon <= SAME_BUDGET * tuned.receipt.epsilon
        and arm.receipt.delta <= tuned.receipt.delta
    )
