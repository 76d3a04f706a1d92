"""What one arm costs against the baseline, who pays and what becomes of each gap, as values and not words."""

import math
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cached_property, lru_cache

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


@lru_cache(maxsize=48)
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
class LargerUnclearChanges:
    """Groups that move further than the group named, but not clearly; and the furthest of them."""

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
    less_favoured: GroupChange | None
    """In the share that gets the favourable decision."""
    more_favoured: GroupChange | None
    groups_judged: int
    """How many groups have rows enough to be compared."""
    largest_plausible: float
    """The change that the intervals rule out in all those groups: in accuracy or, with no outcome, in that share."""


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

    @cached_property
    def auc(self) -> Change:
        return uncertainty.change(self.before, self.after, "auc")

    @cached_property
    def accuracy(self) -> Change:
        return uncertainty.change(self.before, self.after, "accuracy")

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
        changes = uncertainty.group_changes(self.before, self.after, list(rates))
        return changes if self.may_name_groups else changes.assign(direction=0)

    def changes_in(self, metric: str) -> pd.DataFrame:
        """Return the rows of ``group_changes`` for one rate, or the same for any other metric."""
        changes = self.group_changes[self.group_changes["metric"] == metric]
        if not changes.empty:
            return changes
        changes = uncertainty.group_changes(self.before, self.after, [metric])
        is_judged = self.may_name_groups and self.has_comparable_auc
        return changes if is_judged else changes.assign(direction=0)

    @cached_property
    def largest_loss(self) -> GroupChange | None:
        """The clear loss of the group that loses most, in favourable decisions or in accuracy.

        If that group is clearly more often refused when it should not be, that is the loss that is given.
        """
        changes, terms = self.group_changes, self.comparison.view.terms
        wrongly_refused = "fnr" if terms.favours_positive else "fpr"
        is_refusal = (changes["metric"] == wrongly_refused) & (changes["direction"] > 0)
        is_loss = is_refusal | (changes["metric"].isin([self.rate, "accuracy"]) & (changes["direction"] < 0))
        largest = _largest(changes, is_loss)
        return largest and (_largest(changes, is_refusal & (changes["group"] == largest.group)) or largest)

    @cached_property
    def who_pays(self) -> WhoPays | None:
        """None where no group may be named: with too few runs, or a threshold that does not suit the scores."""
        if not self.may_name_groups:
            return None
        changes = self.group_changes
        is_accuracy, is_rate = changes["metric"] == "accuracy", changes["metric"] == self.rate
        direction = changes["direction"]
        judged = changes[(is_accuracy if self.comparison.info.has_outcome else is_rate) & changes["counted"]]
        return WhoPays(
            accuracy_loss=_largest(changes, is_accuracy & (direction < 0)),
            accuracy_gain=_largest(changes, is_accuracy & (direction > 0)),
            error_shift=_largest(changes, changes["metric"].isin(["fpr", "fnr"]) & (direction != 0)),
            less_favoured=_largest(changes, is_rate & (direction < 0)),
            more_favoured=_largest(changes, is_rate & (direction > 0)),
            groups_judged=len(judged),
            largest_plausible=float(judged[["low", "high"]].abs().max(axis=1).max()),
        )

    @property
    def lacks_rows(self) -> bool:
        """Whether more rows might settle something: a gap's verdict, or a group's change in the favourable rate."""
        changes = self.group_changes[self.group_changes["metric"] == self.rate]
        is_unclear = [verdict.outcome is GapOutcome.UNCLEAR for verdict in self.verdicts.values()]
        return self.may_name_groups and (any(is_unclear) or not changes["direction"].all())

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
    preset, rows = preset_of(second), comparison.info.train_rows
    plain = of_study.get(Role.BASELINE) or preset.default_setting(rows, private=False)
    private = of_study.get(Role.TUNED_DP) or preset.default_setting(rows, private=True)
    if second.privacy and not first.privacy and (first.model, second.model) == (plain.model, private.model):
        second = replace(second, model=first.model)
    before, after = option_values(first), option_values(second)
    names = [name for name in MODEL_OPTIONS if name != "engine" and before.get(name) != after.get(name)]
    return {MODEL_OPTIONS[name].label.lower(): (before[name], after[name]) for name in names}


def _changed(first: dict[str, Verdict], second: dict[str, Verdict]) -> dict[str, tuple[Verdict, Verdict]]:
    return {gap: (first[gap], second[gap]) for gap in GAPS if first[gap].outcome != second[gap].outcome}


def findings_for(comparison: Comparison, arm: Arm) -> Findings | None:
    """Return an arm's findings, or None if it is the baseline itself or either of the two has no scores."""
    is_comparable = arm.id != comparison.baseline.id and comparison.baseline.scores and arm.scores
    return Findings(comparison, arm) if is_comparable else None


def _largest(changes: pd.DataFrame, among: pd.Series) -> GroupChange | None:
    """Return the largest change among some rows of ``uncertainty.group_changes``."""
    if not among.any():
        return None
    row = changes[among].sort_values("change", key=abs).iloc[-1]
    larger = _larger_unclear_changes(changes, row)
    return GroupChange(row["before"], row["after"], row["low"], row["high"], row["group"], row["metric"], larger)


def _larger_unclear_changes(changes: pd.DataFrame, named: pd.Series) -> LargerUnclearChanges | None:
    """Find the groups that move further, in the same metric and direction, than the one that is named.

    A change is easier to show in a large group, so naming that group alone would suggest that it is hit hardest.
    """
    comparable = changes[changes["counted"] & (changes["metric"] == named["metric"])]
    larger = comparable[comparable["change"] * named["direction"] > abs(named["change"])]
    larger = larger[larger["direction"] == 0]
    if larger.empty:
        return None
    furthest = larger.iloc[int(larger["change"].abs().argmax())]
    return LargerUnclearChanges(len(larger), furthest["group"], furthest["change"])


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
    cost: float
    """The AUC that the improved arm loses against its own Baseline."""
    costs_less: bool
    """Whether that loss's whole interval lies below the one of the study's arm against the study's Baseline."""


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
    return Saving(private.receipt.epsilon, lead, -own.change, costs_less=own.low > findings.auc.high)


def _is_rival(arm: Arm, tuned: TrainedArm) -> bool:
    """Say whether an arm is another private setting with the same inputs and a guarantee at least as strong."""
    if not (arm.scores and arm.setting and arm.receipt and tuned.receipt) or arm.setting == tuned.setting:
        return False
    return (
        arm.setting.with_sensitive == tuned.setting.with_sensitive
        and arm.receipt.epsilon <= SAME_BUDGET * tuned.receipt.epsilon
        and arm.receipt.delta <= tuned.receipt.delta
    )
