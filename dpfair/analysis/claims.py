"""The original study's published figures, and its article's claims tested against our runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from dpfair.analysis.arms import STUDY_ROLES, Role, study_arms
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import GapOutcome, judge
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.uncertainty import Change
from dpfair.settings.view import TEST_ROWS, View
from dpfair.store.results import Store
from dpfair.store.stored_form import Study

METRICS_REPORTED = {
    "overall_auc": "auc",
    **{gap: gap_metric(gap) for gap in ("auc", "demographic_parity", "equalized_odds", "precision")},
}
"""The study's columns: their keys in ``Study.fairlearn``, and in ``METRICS_AND_GAPS``."""
_PUBLISHED = {  # Baseline, Baseline + DP and Tuned DP, each in the order of METRICS_REPORTED
    "adult": (
        (0.9056, 0.1264, 0.2750, 0.7845, 0.9400),
        (0.8476, 0.2226, 0.4683, 0.8005, 0.7567),
        (0.9005, 0.1841, 0.2375, 0.8000, 0.8000),
    ),
    "lsac": (
        (0.8343, 0.0435, 0.3064, 0.2548, 0.1688),
        (0.7755, 0.0422, 0.2007, 0.2853, 0.2202),
        (0.7962, 0.0575, 0.1687, 0.1975, 0.2197),
    ),
    "acs-income": (
        (0.8878, 0.2546, 0.4223, 0.4360, 0.3550),
        (0.8155, 0.3498, 0.6105, 0.8499, 0.7882),
        (0.8820, 0.2225, 0.2556, 0.3756, 0.4032),
    ),
    "acs-employment": (
        (0.8837, 0.3401, 0.4383, 0.5884, 0.5534),
        (0.8110, 0.3134, 0.5317, 0.6623, 0.4833),
        (0.8702, 0.2073, 0.3154, 0.2874, 0.2968),
    ),
}
DATASETS = tuple(_PUBLISHED)

LITTLE_AUC = 0.04
"""The largest loss of AUC in the published table, rounded up."""
POOR_AUC = 0.01
"""How far below Tuned DP's AUC counts as doing poorly."""
LEVEL_GAP = 0.05
"""The most that a gap may move and still hold level."""
SHARP_FALL = 0.1
"""The share by which a gap must fall to narrow sharply."""

MetricsByRole = Mapping[Role, GroupMetrics]


def published_metrics(dataset: str) -> dict[Role, dict[str, float]]:
    """Return each arm's published metrics under the keys of ``METRICS_REPORTED``; none for another dataset."""
    rows = zip(STUDY_ROLES, _PUBLISHED.get(dataset, ()), strict=False)
    return {role: dict(zip(METRICS_REPORTED, values, strict=True)) for role, values in rows}


class Claim(Enum):
    LOSES_LITTLE_AUC = auto()
    LOSES_MOST_ON_LSAC = auto()
    BASELINE_DP_DOES_POORLY = auto()
    PARITY_GAP_NARROWS = auto()
    ODDS_GAP_HOLDS_LEVEL = auto()
    ODDS_GAP_FALLS = auto()
    AUC_GAP_NARROWS = auto()
    NO_MINORITY_LOSES = auto()
    MORE_BLACK_MEN_SELECTED = auto()
    ERROR_RATES_VARY_LESS = auto()
    BETTER_WITH_SENSITIVE_INPUTS = auto()


class ClaimOutcome(Enum):
    BORNE_OUT = auto()
    NOT_BORNE_OUT = auto()
    UNCLEAR = auto()
    OTHER_ROWS = auto()
    """Our rows are not the study's, so they cannot test its claim."""


@dataclass(frozen=True)
class OneChange:
    change: Change
    is_rate: bool


@dataclass(frozen=True)
class AucChanges:
    here: float
    elsewhere: list[float]


@dataclass(frozen=True)
class MinorityGroups:
    large_enough: int
    spared: int
    losing_more: int


@dataclass(frozen=True)
class RateChanges:
    by_metric: dict[str, float]


@dataclass(frozen=True)
class BetterAndWorse:
    compared: int
    better: int
    worse: int


Evidence = OneChange | AucChanges | MinorityGroups | RateChanges | BetterAndWorse
"""The numbers that an outcome rests on."""


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    info: DatasetInfo
    outcome: ClaimOutcome
    evidence: Evidence


@dataclass(frozen=True)
class StudyResults:
    """All that a claim about one dataset is tested on."""

    info: DatasetInfo
    arms: MetricsByRole
    by_inputs: tuple[MetricsByRole, MetricsByRole]
    """The arms on the test rows, without and with the sensitive columns among their inputs."""
    other_datasets: list[MetricsByRole]


def _outcome(holds: bool, fails: bool) -> ClaimOutcome:
    if holds:
        return ClaimOutcome.BORNE_OUT
    return ClaimOutcome.NOT_BORNE_OUT if fails else ClaimOutcome.UNCLEAR


def _auc_cost(arms: MetricsByRole) -> Change:
    return uncertainty.change(arms[Role.BASELINE], arms[Role.TUNED_DP], "auc")


def _loses_little(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    change = _auc_cost(results.arms)
    return _outcome(change.low > -LITTLE_AUC, change.high < -LITTLE_AUC), OneChange(change, is_rate=False)


def _loses_most(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    here, elsewhere = _auc_cost(results.arms), [_auc_cost(arms) for arms in results.other_datasets]
    holds = bool(elsewhere) and all(here.high < other.low for other in elsewhere)
    fails = any(here.low > other.high for other in elsewhere)
    return _outcome(holds, fails), AucChanges(here.change, [other.change for other in elsewhere])


def _baseline_dp_does_poorly(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    change = uncertainty.change(results.arms[Role.TUNED_DP], results.arms[Role.BASELINE_DP], "auc")
    return _outcome(change.high < -POOR_AUC, change.low > -POOR_AUC), OneChange(change, is_rate=False)


def _gap_narrows(results: StudyResults, gap: str, by_share: float = 0.0) -> tuple[ClaimOutcome, Evidence]:
    verdict = judge(results.arms[Role.BASELINE], results.arms[Role.TUNED_DP])[gap]
    needed = -by_share * verdict.before
    holds = verdict.outcome is GapOutcome.NARROWER and verdict.change <= needed
    return _outcome(holds, verdict.low > needed), OneChange(verdict, GAPS[gap].is_rate)


def _odds_gap_holds_level(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    verdict = judge(results.arms[Role.BASELINE], results.arms[Role.TUNED_DP])["equalized_odds"]
    holds = verdict.low >= -LEVEL_GAP and verdict.high <= LEVEL_GAP
    return _outcome(holds, verdict.low > LEVEL_GAP or verdict.high < -LEVEL_GAP), OneChange(verdict, is_rate=True)


def _no_minority_loses(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    before, after = results.arms[Role.BASELINE], results.arms[Role.TUNED_DP]
    changes = uncertainty.group_changes(before, after, ["auc"])
    is_minority = [race != "White" for _, race in results.info.groups]
    minorities = changes[is_minority].query("counted")
    overall = after.mean("auc") - before.mean("auc")
    losing_more = int((minorities["high"] < overall).sum())
    spared = int((minorities["low"] > overall - LITTLE_AUC).sum())
    all_are_spared = spared > 0 and spared == len(minorities)
    outcome = _outcome(all_are_spared and not losing_more, losing_more > 0)
    return outcome, MinorityGroups(len(minorities), spared, losing_more)


def _more_black_men_selected(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    claimed = {"fpr": 1, "fnr": -1, "selection_rate": 1}
    before, after = results.arms[Role.BASELINE], results.arms[Role.TUNED_DP]
    changes = uncertainty.group_changes(before, after, list(claimed))
    names = dict(zip(results.info.groups, before.grouping.names, strict=True))
    theirs = changes[changes["group"] == names.get(("Male", "Black"))]
    agreement = theirs["direction"] * theirs["metric"].map(claimed)
    outcome = _outcome((agreement > 0).sum() == len(claimed), bool((agreement < 0).any()))
    return outcome, RateChanges(dict(zip(theirs["metric"], theirs["change"], strict=True)))


def _better_with_sensitive_inputs(results: StudyResults) -> tuple[ClaimOutcome, Evidence]:
    improvements, (without, with_them) = [], results.by_inputs
    for role in (Role.BASELINE, Role.TUNED_DP):
        for metric in METRICS_REPORTED.values():
            direction = uncertainty.change(without[role], with_them[role], metric).direction
            improvements.append(direction if metric == "auc" else -direction)  # a smaller gap is better
    compared, better, worse = len(improvements), improvements.count(1), improvements.count(-1)
    return _outcome(better > compared / 2, worse >= compared / 2), BetterAndWorse(compared, better, worse)


@dataclass(frozen=True)
class ClaimTest:
    datasets: tuple[str, ...]
    """The datasets that the claim was made about."""
    run: Callable[[StudyResults], tuple[ClaimOutcome, Evidence]]


_odds_gap_narrows = partial(_gap_narrows, gap="equalized_odds")
TESTS = {
    Claim.LOSES_LITTLE_AUC: ClaimTest(DATASETS, _loses_little),
    Claim.LOSES_MOST_ON_LSAC: ClaimTest(("lsac",), _loses_most),
    Claim.BASELINE_DP_DOES_POORLY: ClaimTest(DATASETS, _baseline_dp_does_poorly),
    Claim.PARITY_GAP_NARROWS: ClaimTest(DATASETS, partial(_gap_narrows, gap="demographic_parity", by_share=SHARP_FALL)),
    Claim.ODDS_GAP_HOLDS_LEVEL: ClaimTest(("lsac",), _odds_gap_holds_level),
    Claim.ODDS_GAP_FALLS: ClaimTest(("adult", "acs-income", "acs-employment"), _odds_gap_narrows),
    Claim.AUC_GAP_NARROWS: ClaimTest(("acs-income",), partial(_gap_narrows, gap="auc")),
    Claim.NO_MINORITY_LOSES: ClaimTest(("acs-income",), _no_minority_loses),
    Claim.MORE_BLACK_MEN_SELECTED: ClaimTest(("lsac",), _more_black_men_selected),
    Claim.ERROR_RATES_VARY_LESS: ClaimTest(("acs-employment",), _odds_gap_narrows),
    Claim.BETTER_WITH_SENSITIVE_INPUTS: ClaimTest(DATASETS, _better_with_sensitive_inputs),
}


def check_claims(
    store: Store, studies: Mapping[DatasetInfo, Study], evaluate_on: str = TEST_ROWS, only: str | None = None
) -> list[ClaimResult]:
    """Test each claim on each of its datasets that has a whole study, or ``only`` on one, at the default view.

    A dataset whose arms are not all stored for ``evaluate_on`` is measured on its test rows.
    """
    whole: dict[DatasetInfo, tuple[MetricsByRole, tuple[MetricsByRole, MetricsByRole]]] = {}
    for info, study in studies.items():
        by_inputs = _arms(store, info, study, with_sensitive=False), _arms(store, info, study, with_sensitive=True)
        if info.about.name in DATASETS and all(by_inputs):
            arms = _arms(store, info.measured_on(evaluate_on), study, with_sensitive=True)
            whole[info.measured_on(evaluate_on) if arms else info] = arms or by_inputs[1], by_inputs

    results = []
    for claim, test in TESTS.items():
        for info, (arms, by_inputs) in whole.items():
            if info.about.name not in test.datasets or only not in (None, info.about.name):
                continue
            others = [whole[other][0] for other in whole if other != info and not other.about.stand_in]
            outcome, evidence = test.run(StudyResults(info, arms, by_inputs, others))
            results.append(
                ClaimResult(claim, info, ClaimOutcome.OTHER_ROWS if info.about.stand_in else outcome, evidence)
            )
    return results


def _arms(store: Store, info: DatasetInfo, study: Study, with_sensitive: bool) -> MetricsByRole:
    """Return the three arms' metrics, or none unless all are stored."""
    comparison = Comparison(info, study_arms(store, info, study.preset, with_sensitive), View())
    arms = {arm.role: metrics for arm, metrics in comparison.measured if arm.role}
    return arms if len(arms) == len(STUDY_ROLES) else {}
