"""The claims of the study's article, each with a stated test that our runs pass or fail."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, format_metric
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.specs import View
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.study.arms import BASELINE, BASELINE_DP, TUNED_DP
from dpfair.study.comparisons import study_comparison
from dpfair.study.published import DATASETS, METRICS_REPORTED
from dpfair.study.verdicts import interval_words, judge

YES, NO, UNCLEAR, OTHER_ROWS = "borne out", "not borne out", "unclear", "other rows"
LITTLE_AUC = 0.04  # the largest loss in the published table, rounded up
POORLY = 0.01
LEVEL = 0.05

Arms = dict[str, GroupMetrics]
Finding = tuple[str, str]


@dataclass(frozen=True)
class Evidence:
    arms: Arms
    unaware: Arms
    """The same arms without the sensitive columns among their inputs."""
    others: list[Arms]
    """The other datasets' arms."""


def _outcome(holds: bool, fails: bool) -> str:
    return YES if holds else NO if fails else UNCLEAR


def _loses_little(e: Evidence) -> Finding:
    change = uncertainty.change(e.arms[BASELINE], e.arms[TUNED_DP], "auc")
    return _outcome(change.low > -LITTLE_AUC, change.high < -LITTLE_AUC), interval_words(change, False)


def _loses_most(e: Evidence) -> Finding:
    own, *others = (uncertainty.change(arms[BASELINE], arms[TUNED_DP], "auc") for arms in (e.arms, *e.others))
    outcome = _outcome(bool(others) and all(own.high < o.low for o in others), any(own.low > o.high for o in others))
    here, *elsewhere = (format_metric(change.change, False, sign="+") for change in (own, *others))
    return outcome, f"{here}; elsewhere {', '.join(elsewhere)}"


def _bolted_on_does_poorly(e: Evidence) -> Finding:
    change = uncertainty.change(e.arms[TUNED_DP], e.arms[BASELINE_DP], "auc")
    return _outcome(change.high < -POORLY, change.low > -POORLY), interval_words(change, False)


def _narrows(gap: str, by: float = 0.0) -> Callable[[Evidence], Finding]:
    def test(e: Evidence) -> Finding:
        verdict = judge(e.arms[BASELINE], e.arms[TUNED_DP])[gap]
        needed = -by * verdict.before
        outcome = _outcome(verdict.verdict == "narrower" and verdict.change <= needed, verdict.low > needed)
        return outcome, interval_words(verdict, GAPS[gap].is_rate)

    return test


def _odds_hold_level(e: Evidence) -> Finding:
    verdict = judge(e.arms[BASELINE], e.arms[TUNED_DP])["equalized_odds"]
    level = verdict.low >= -LEVEL and verdict.high <= LEVEL
    return _outcome(level, verdict.low > LEVEL or verdict.high < -LEVEL), interval_words(verdict, True)


def _no_minority_loses(e: Evidence) -> Finding:
    before, after = e.arms[BASELINE], e.arms[TUNED_DP]
    table = uncertainty.group_changes(before, after, ["auc"])
    table = table[table["counted"] & ~table["group"].str.endswith("White")]
    overall = after.mean("auc") - before.mean("auc")
    losers, spared = int((table["high"] < overall).sum()), int((table["low"] > overall - LITTLE_AUC).sum())
    outcome = _outcome(not losers and 0 < spared == len(table), losers > 0)
    return outcome, f"of {len(table)} groups large enough: {spared} clearly spared, {losers} clearly losing more"


def _black_men_selected_more(e: Evidence) -> Finding:
    expected = {"fpr": 1, "fnr": -1, "selection_rate": 1}
    table = uncertainty.group_changes(e.arms[BASELINE], e.arms[TUNED_DP], list(expected), jointly=False)
    table = table[table["group"] == "Male · Black"]
    agreement = table["direction"] * table["metric"].map(expected)
    changes = ", ".join(format_metric(change, True, "", "+") for change in table["change"])
    return _outcome((agreement > 0).sum() == 3, bool((agreement < 0).any())), f"{changes} points"


def _better_with_protected(e: Evidence) -> Finding:
    signs = [
        uncertainty.change(e.unaware[arm], e.arms[arm], figure).direction * (1 if figure == "auc" else -1)
        for arm in (BASELINE, TUNED_DP)
        for figure in METRICS_REPORTED.values()
    ]
    better, worse = signs.count(1), signs.count(-1)
    outcome = _outcome(better > len(signs) / 2, worse >= len(signs) / 2)
    return outcome, f"of {len(signs)}: {better} clearly better, {worse} clearly worse"


@dataclass(frozen=True)
class Claim:
    words: str
    test: str
    datasets: tuple[str, ...]
    check: Callable[[Evidence], Finding]


CLAIMS = (
    Claim("Tuned DP loses little AUC", f"The loss is clearly under {LITTLE_AUC}.", DATASETS, _loses_little),
    Claim("It loses most on LSAC", "The loss is clearly larger than on each other dataset.", ("lsac",), _loses_most),
    Claim(
        "Baseline + DP does poorly",
        f"Its AUC is clearly over {POORLY} below Tuned DP's.",
        DATASETS,
        _bolted_on_does_poorly,
    ),
    Claim(
        "The parity gap narrows sharply",
        "It is clearly narrower, and by at least a tenth.",
        DATASETS,
        _narrows("demographic_parity", by=0.1),
    ),
    Claim("The equalized odds gap holds level", "It clearly moves under 5 points.", ("lsac",), _odds_hold_level),
    Claim(
        "The equalized odds gap falls",
        "It is clearly narrower. (The article's 4%, 55% and 19% do not match its own table, so size is not tested.)",
        ("adult", "acs-income", "acs-employment"),
        _narrows("equalized_odds"),
    ),
    Claim("The AUC gap narrows", "It is clearly narrower.", ("acs-income",), _narrows("auc")),
    Claim(
        "No minority loses consistently",
        f"No non-White group's AUC clearly falls further than everyone's, and each is clearly within {LITTLE_AUC}.",
        ("acs-income",),
        _no_minority_loses,
    ),
    Claim(
        "More Black men are selected",
        "Their false positive rate clearly rises, their false negative rate falls and their selection rate rises.",
        ("lsac",),
        _black_men_selected_more,
    ),
    Claim(
        "Groups' error rates vary less",
        "The equalized odds gap is clearly narrower.",
        ("acs-employment",),
        _narrows("equalized_odds"),
    ),
    Claim(
        "Most metrics are better with sex and race as inputs",
        "Over half of AUC and the four gaps, for Baseline and Tuned DP, are clearly better.",
        DATASETS,
        _better_with_protected,
    ),
)


def check(store: Store, studies: list[tuple[DatasetInfo, Study]]) -> pd.DataFrame:
    """One row a claim and dataset, always at the default view: the claims were made at threshold 0.5."""
    return pd.DataFrame(_findings(store, studies), columns=["Claim", "Dataset", "Outcome", "Evidence", "Test"])


def _findings(store: Store, studies: list[tuple[DatasetInfo, Study]]) -> Iterator[tuple[str, ...]]:
    whole = {}
    for info, study in studies:
        both = [study_comparison(store, info, study, View(), protected).measured for protected in (True, False)]
        if info.about.name in DATASETS and all(len(arms) == 3 for arms in both):
            whole[info.about] = both
    for claim in CLAIMS:
        for about, (arms, unaware) in whole.items():
            if about.name in claim.datasets:
                others = [found[0] for other, found in whole.items() if other != about and not other.stand_in]
                outcome, evidence = claim.check(Evidence(arms, unaware, others))
                yield (claim.words, about.title, OTHER_ROWS if about.stand_in else outcome, evidence, claim.test)
