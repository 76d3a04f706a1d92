"""Remedies for a gap, as values: what a constraint costs, and how other clipping rules and thresholds compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dpfair.analysis.arms import STUDY_RUNS, Arm, Role, TrainedArm, load_arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, enough_runs
from dpfair.analysis.search import EnsureTrained, best_first, cross_validate
from dpfair.data import splits
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import uncertainty
from dpfair.metrics.by_fairlearn import with_group_thresholds
from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, gap_metric
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.scores import Grouping
from dpfair.metrics.uncertainty import Change
from dpfair.privacy.receipt import Receipt, fewest_rows_to_steer
from dpfair.settings.clipping import RULES, STANDARD_RULE
from dpfair.settings.setting import EQUAL_OPPORTUNITY, PARITY, TOLERANCE_STOPS, Constraint, RunSpec, Setting, run_specs
from dpfair.store.results import Store

_TOPIC = "remedies"
# Adam undoes a rule's rescaling of the gradients; SGD must make up for it with the learning rate.
_RATE_FACTORS = {"adam": (0.1, 0.3, 1, 3, 10), "sgd": (0.3, 1, 3, 10, 30, 100, 300)}

GAP_OF = {PARITY: "demographic_parity", EQUAL_OPPORTUNITY: EQUAL_OPPORTUNITY_GAP}


def compare_rules(store: Store, info: DatasetInfo, setting: Setting, ensure_trained: EnsureTrained) -> dict[str, float]:
    """Find each rule's best learning rate, have ten runs trained at it, and return the rates by rule.

    Standard clipping is tuned in the same way, so that no rule is favoured.
    """
    network, winners = setting.network, {}
    rates = [float(f"{network.learning_rate * factor:.6g}") for factor in _RATE_FACTORS[network.optimizer]]
    for rule in RULES:
        tried = [_under_rule(setting, rule, rate) for rate in rates]
        winners[rule] = tried[best_first(cross_validate(store, info, tried, splits.FOLDS, ensure_trained))[0]]
    ensure_trained(run_specs(winners.values(), STUDY_RUNS))
    return {rule: winner.network.learning_rate for rule, winner in winners.items()}


def save_rates(store: Store, info: DatasetInfo, setting: Setting, rates: dict[str, float]) -> None:
    store.save_setting_result(info, _TOPIC, _stored_under(setting), rates)


def at_own_rate(store: Store, info: DatasetInfo, setting: Setting) -> Setting:
    """Return a setting at the learning rate found for its clipping rule, if that is not standard and one was found."""
    if not setting.privacy or setting.privacy.clipping == STANDARD_RULE:
        return setting
    rate = _stored_rates(store, info, setting).get(setting.privacy.clipping)
    return setting.with_model(learning_rate=rate) if rate else setting


def compared_settings(store: Store, info: DatasetInfo, setting: Setting) -> dict[str, Setting]:
    """Return a setting under each rule that was compared, at that rule's own learning rate, standard first."""
    return {rule: _under_rule(setting, rule, rate) for rule, rate in _stored_rates(store, info, setting).items()}


def load_rules(store: Store, info: DatasetInfo, setting: Setting) -> list[TrainedArm]:
    """Return an arm for each rule compared, with the rule as its id, standard first; none until all are trained."""
    arms = [
        load_arm(store, info, under_rule, STUDY_RUNS, name=rule)
        for rule, under_rule in compared_settings(store, info, setting).items()
    ]
    return [] if any(arm.missing for arm in arms) else arms


def _under_rule(setting: Setting, rule: str, learning_rate: float) -> Setting:
    return setting.with_privacy(clipping=rule).with_model(learning_rate=learning_rate)


def _stored_under(setting: Setting) -> Setting:
    """Return the setting whose key a comparison is stored under. Neither the rule nor the rate affects it."""
    return _under_rule(setting, STANDARD_RULE, 1)


def _stored_rates(store: Store, info: DatasetInfo, setting: Setting) -> dict[str, float]:
    return store.setting_result(info, _TOPIC, _stored_under(setting)) or {}


def tolerance_stops(setting: Setting, constraint: Constraint) -> list[Setting]:
    """Return a setting under a constraint at each shipped tolerance and at the constraint's own, the tightest first."""
    tolerances = sorted({*TOLERANCE_STOPS, constraint.tolerance})
    return [replace(setting, constraint=replace(constraint, tolerance=each)) for each in tolerances]


def under_constraint(comparison: Comparison, arms: Sequence[Arm], constraint: Constraint) -> Comparison:
    """Return these arms under a comparison's view, grouped as the constraint groups people if it names a column."""
    return replace(comparison, arms=arms).grouped_by(constraint.column or comparison.view.group_by)


def _rows_behind(constraint: Constraint, cells: np.ndarray, grouping: Grouping) -> np.ndarray:
    rows = cells.sum(axis=1) if constraint.notion == PARITY else cells[:, int(constraint.favours_positive)]
    return np.asarray(rows @ grouping.membership)


def fewest_rows(setting: Setting, receipt: Receipt | None, train_rows: int) -> float:
    """Return how many training rows a group needs for a constraint to steer it."""
    return fewest_rows_to_steer(receipt.noises[1] if receipt else 0.0, *setting.network.sampling(train_rows))


def too_small_to_steer(info: DatasetInfo, arm: Arm) -> list[str]:
    """Name the groups with fewer training rows than that. Training itself goes by its noisy counts."""
    if not (arm.setting and arm.constraint):
        return []
    grouping = Grouping.by(info, arm.constraint.column)
    fewest = fewest_rows(arm.setting, arm.receipt, info.population(bool(arm.privacy)))
    cells = info.trained_cells if arm.privacy and info.about.person else np.subtract(info.cells, info.test_cells)
    rows = _rows_behind(arm.constraint, np.array(cells), grouping)
    return [name for name, size in zip(grouping.names, rows, strict=True) if size < fewest]


def steers_nobody(info: DatasetInfo, arm: Arm) -> bool:
    """Say whether a constraint has fewer than two groups to even out. That cannot be told without a receipt."""
    if not arm.constraint or (arm.privacy and not arm.receipt):
        return False
    return len(Grouping.by(info, arm.constraint.column).names) - len(too_small_to_steer(info, arm)) < 2


@dataclass(frozen=True)
class Levelling:
    """How the groups at the two ends of a gap fare, in the share of favourable decisions that the notion is about."""

    best_off: str
    fall: float
    worst_off: str
    rise: float


@dataclass(frozen=True)
class ConstraintEffect:
    """A constrained arm against one without the constraint."""

    findings: Findings
    constraint: Constraint

    def change(self, metric: str) -> Change:
        return self.findings.overall(metric)

    @property
    def metric(self) -> str:
        """The gap that the constraint is meant to close."""
        return gap_metric(GAP_OF[self.constraint.notion])

    @property
    def gap(self) -> Change:
        return self.change(self.metric)

    @cached_property
    def by_chance(self) -> float:
        return uncertainty.gap_expected_by_chance(self.findings.after, GAP_OF[self.constraint.notion])

    @property
    def other_notion(self) -> str:
        return EQUAL_OPPORTUNITY if self.constraint.notion == PARITY else PARITY

    @property
    def widened_gaps(self) -> list[str]:
        """The other gaps that clearly widen, the other notion's first."""
        wider = [gap for gap, verdict in self.findings.verdicts.items() if verdict.outcome is GapOutcome.WIDER]
        other = GAP_OF[self.other_notion]
        if other not in self.findings.verdicts and self.change(gap_metric(other)).direction > 0:
            wider.insert(0, other)
        return [gap for gap in wider if gap != GAP_OF[self.constraint.notion]]

    @property
    def has_verdict(self) -> bool:
        """A model that has collapsed has no gap for that reason alone."""
        has_collapsed = self.findings.before.collapse or self.findings.after.collapse
        return self.findings.has_enough_runs and not has_collapsed and not np.isnan(self.gap.change)

    @property
    def levelling(self) -> Levelling | None:
        """None unless the gap clearly narrows."""
        if not self.has_verdict or self.gap.direction >= 0:
            return None
        before, after = (self._favoured(arm) for arm in (self.findings.before, self.findings.after))
        best, worst, names = int(np.nanargmax(before)), int(np.nanargmin(before)), self.findings.before.grouping.names
        return Levelling(names[best], before[best] - after[best], names[worst], after[worst] - before[worst])

    def _favoured(self, arm: GroupMetrics) -> np.ndarray:
        (metric,) = arm.metrics_of(GAP_OF[self.constraint.notion])
        if self.constraint.notion == PARITY:
            shares = defined_mean(arm.values("favourable_rate"))
        else:
            shares = 1 - defined_mean(arm.values(metric))
        return np.where(arm.usually_counted(metric), shares, np.nan)


def constraint_effect(comparison: Comparison, arm: Arm) -> ConstraintEffect | None:
    """Return what an arm's constraint costs, if the comparison has scores for it with and without."""
    if not (arm.scores and arm.setting and arm.setting.constraint):
        return None
    without = [each for each in comparison.arms_with_scores if each.setting == arm.setting.unconstrained]
    if not without:
        return None
    pair = under_constraint(comparison, [without[-1], arm], arm.setting.constraint)
    return ConstraintEffect(Findings(pair, arm), arm.setting.constraint)


@dataclass(frozen=True)
class GroupThresholds:
    """One arm with its own decision rule, and with a threshold for each group."""

    whole: GroupMetrics
    before: GroupMetrics
    """This and ``after`` are measured on halves of the rows, and so can be paired."""
    after: GroupMetrics
    passed_over: tuple[str, ...]
    """The groups that keep their decisions, because no threshold can be fitted for them."""

    def narrow(self, gap: str) -> bool:
        is_clear = uncertainty.change(self.before, self.after, gap).direction < 0
        return is_clear and not self.after.collapse and self.after.mean(gap) < self.whole.mean(gap)


def group_thresholds(metrics: GroupMetrics, notion: str) -> GroupThresholds | None:
    """Fit thresholds for one of Fairlearn's constraints.

    That takes enough runs, both outcomes in both halves, and one row a person, since the halves would divide a person.
    """
    if not enough_runs(metrics) or metrics.scores.people is not None or metrics.scores.cells.sum(axis=0).min() < 2:
        return None
    before, after, passed_over = with_group_thresholds(metrics, notion)
    half = max(metrics.min_count // 2, 1)  # so that the same groups count
    return GroupThresholds(metrics, replace(before, min_count=half), replace(after, min_count=half), passed_over)


@dataclass(frozen=True)
class Remedies:
    """The arms that the Remedies tab draws. Any may lack scores."""

    shown: Comparison
    """For the dataset, the view and Baseline."""
    wanted: Constraint
    no_remedy: TrainedArm
    """The user's setting without any constraint."""
    start: TrainedArm
    """The improved network at the same ε, from which the constraint starts."""
    constrained: Sequence[TrainedArm]
    """At each tolerance, the tightest first."""

    @property
    def baseline(self) -> Arm:
        return self.shown.arm_in_role(Role.BASELINE)

    @cached_property
    def comparison(self) -> Comparison:
        return under_constraint(self.shown, [self.baseline, self.no_remedy, self.start, *self.constrained], self.wanted)

    @property
    def gap(self) -> str:
        return gap_metric(GAP_OF[self.wanted.notion])

    @property
    def chosen(self) -> TrainedArm:
        """The constrained arm at the wanted tolerance."""
        return next(arm for arm in self.constrained if arm.constraint == self.wanted)

    @property
    def missing(self) -> tuple[RunSpec, ...]:
        """The runs without which there is no ``effect``."""
        return tuple(
            dict.fromkeys(spec for arm in (self.baseline, self.no_remedy, self.chosen) for spec in arm.missing)
        )

    @cached_property
    def effect(self) -> ConstraintEffect | None:
        """What changes from the user's own setting, whose gap the Overview gives, to the constrained one."""
        if not (self.no_remedy.scores and self.chosen.scores):
            return None
        pair = under_constraint(self.shown, [self.no_remedy, self.chosen], self.wanted)
        return ConstraintEffect(Findings(pair, self.chosen), self.wanted)

    @cached_property
    def by_group_thresholds(self) -> GroupThresholds | None:
        """They cannot aim at a share to approve."""
        metrics = self.comparison.metrics.get(self.no_remedy.id)
        if not metrics or self.shown.view.approve:
            return None
        notion = "demographic_parity"
        if self.wanted.notion != PARITY:
            notion = f"{'true' if self.wanted.favours_positive else 'false'}_positive_rate_parity"
        return group_thresholds(metrics, notion)
