"""The claims of the study's article in words, each with its test, and the table of how they fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

import pandas as pd

from dpfair.metrics.definitions import METRICS, format_change
from dpfair.sections import phrases
from dpfair.sections.blocks import Block, Cell, Download, Heading, Note, Table, Tone
from dpfair.settings.view import View
from dpfair.study import claims
from dpfair.study.claims import LEVEL_GAP, LITTLE_AUC, POOR_AUC, SHARP_FALL, Claim, ClaimOutcome, ClaimResult


@dataclass(frozen=True)
class _Wording:
    claim: str
    test: str


_WORDING = {
    Claim.LOSES_LITTLE_AUC: _Wording("Tuned DP loses little AUC", f"is the loss clearly under {LITTLE_AUC}?"),
    Claim.LOSES_MOST_ON_LSAC: _Wording(
        "It loses most on LSAC", "is the loss clearly larger than on each other dataset?"
    ),
    Claim.BASELINE_DP_DOES_POORLY: _Wording(
        "Baseline + DP does poorly", f"is its AUC clearly over {POOR_AUC} below Tuned DP's?"
    ),
    Claim.PARITY_GAP_NARROWS: _Wording(
        "The parity gap narrows sharply", f"is it clearly narrower, and by at least {SHARP_FALL:.0%} of its size?"
    ),
    Claim.ODDS_GAP_HOLDS_LEVEL: _Wording(
        "The equalized odds gap holds level", f"does it clearly move under {100 * LEVEL_GAP:g} points?"
    ),
    Claim.ODDS_GAP_FALLS: _Wording(
        "The equalized odds gap falls",
        "is it clearly narrower? (The article's 4%, 55% and 19% do not match its own table, so size is not tested.)",
    ),
    Claim.AUC_GAP_NARROWS: _Wording("The AUC gap narrows", "is it clearly narrower?"),
    Claim.NO_MINORITY_LOSES: _Wording(
        "No minority loses consistently",
        f"is each non-White group's AUC clearly within {LITTLE_AUC} of everyone's change, with none clearly below it?",
    ),
    Claim.MORE_BLACK_MEN_SELECTED: _Wording(
        "More Black men are selected",
        "do their false positive rate and selection rate clearly rise, and their false negative rate clearly fall?",
    ),
    Claim.ERROR_RATES_VARY_LESS: _Wording(
        "Groups' error rates vary less", "is the equalized odds gap clearly narrower?"
    ),
    Claim.BETTER_WITH_SENSITIVE_INPUTS: _Wording(
        "Most metrics are better with sex and race as inputs",
        "are over half of AUC and the four gaps clearly better, for Baseline and Tuned DP?",
    ),
}
_OUTCOMES = {
    ClaimOutcome.BORNE_OUT: ("borne out", Tone.GOOD),
    ClaimOutcome.NOT_BORNE_OUT: ("not borne out", Tone.BAD),
    ClaimOutcome.UNCLEAR: ("unclear", Tone.NEUTRAL),
    ClaimOutcome.OTHER_ROWS: ("other rows", Tone.NEUTRAL),
}


def claims_table(results: Sequence[ClaimResult]) -> list[Block]:
    """Return a table with a row for each claim and a column for each dataset."""
    cells = {(result.claim, result.info): _outcome_cell(result) for result in results}
    datasets = list(dict.fromkeys(result.info for result in results))
    rows = [
        [
            Cell(_WORDING[claim].claim, [f"Test: {_WORDING[claim].test}"]),
            *(cells.get((claim, info), Cell("")) for info in datasets),
        ]
        for claim in dict.fromkeys(result.claim for result in results)
    ]
    conditions = (
        f"For the winners of the study's grid, by sex and race, at threshold {View.threshold:g} and minimum count "
        f"{View.min_count}. Other networks, groups or thresholds can give other outcomes."
    )
    if any(result.outcome is ClaimOutcome.OTHER_ROWS for result in results):
        conditions += " New York rows cannot test a claim about California."
    return [
        Heading("Do our runs bear out the article's claims?"),
        Table.of(["Claim", *(info.about.title for info in datasets)], rows),
        Note(conditions),
        Download("claims", lambda: pd.DataFrame(map(_record, results))),
    ]


def _outcome_cell(result: ClaimResult) -> Cell:
    words, tone = _OUTCOMES[result.outcome]
    return Cell(words, [_evidence(result.evidence)], tone)


def _record(result: ClaimResult) -> dict[str, str]:
    wording = _WORDING[result.claim]
    return {
        "Claim": wording.claim,
        "Dataset": result.info.about.title,
        "Outcome": _outcome_cell(result).text,
        "Evidence": _evidence(result.evidence),
        "Test": wording.test,
    }


def _evidence(evidence: claims.Evidence) -> str:
    match evidence:
        case claims.OneChange(change, is_rate):
            return phrases.change_with_interval(change, is_rate)
        case claims.AucChanges(here, elsewhere):
            others = ", ".join(format_change(change, is_rate=False) for change in elsewhere)
            return f"{format_change(here, is_rate=False)}; elsewhere {others}"
        case claims.MinorityGroups(large_enough, spared, losing_more):
            return f"of {large_enough} groups large enough: {spared} clearly spared, {losing_more} clearly losing more"
        case claims.RateChanges(by_metric):
            changes = [
                f"{METRICS[metric].label.lower()} {format_change(change, is_rate=True)}"
                for metric, change in by_metric.items()
            ]
            return f"in points: {', '.join(changes)}"
        case claims.BetterAndWorse(compared, better, worse):
            return f"of {compared}: {better} clearly better, {worse} clearly worse"
        case _:
            assert_never(evidence)
