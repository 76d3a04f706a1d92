"""The Study page: the arms, the searches, and our results beside the published figures and claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never

import pandas as pd

from dpfair.analysis import claims
from dpfair.analysis.arms import ARM_NAMES, Role
from dpfair.analysis.claims import (
    LEVEL_GAP,
    LITTLE_AUC,
    METRICS_REPORTED,
    POOR_AUC,
    SHARP_FALL,
    Claim,
    ClaimOutcome,
    ClaimResult,
    published_metrics,
)
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import findings_for
from dpfair.analysis.search import FIT_METRICS, SEARCHED, importance
from dpfair.charts import search as search_charts
from dpfair.charts.panels import Panel
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import METRICS, METRICS_AND_GAPS, SUMMARY_METRICS, format_change, is_in_points
from dpfair.settings.view import DecisionTerms, View
from dpfair.store.stored_form import Study
from dpfair.training.options import PRESETS, SETTING_OPTIONS
from dpfair.views import checks, headline, parts, phrases, tables
from dpfair.views.blocks import Block, Bullets, Cell, Chart, Details, Download, Heading, Note, Table, Tone

_CITATION = (
    "de Oliveira, Kaplan, Mallat and Chakraborty, An Empirical Analysis of Fairness Notions under "
    "Differential Privacy (2023, arXiv 2302.02910)"
)
_PROVENANCE = (
    "The published figures are quoted from the analysis script of a follow-up (Demelius et al., 2025, "
    "arXiv 2510.01744), not from the paper itself, and the order of their four gap columns is inferred."
)
DEPARTURES = (
    "Where the published text is silent, we use ε = 5 and δ = 1e-5 (the follow-up's values), 10 epochs, an "
    "80/20 split stratified by label, threshold 0.5, one output logit, and clip norm 1 for Baseline + DP.",
    "Every block is 64 wide. The authors' code uses the number of inputs, which is a setting here.",
    "Networks without privacy also train on Poisson batches, so that the arms differ in clipping and noise alone.",
    "The shipped searches try every configuration on one fold and the best tenth on all five; the study "
    "tried all on all five.",
    "Outside the comparison with the published figures, a group enters a gap only from a minimum count.",
    "The shipped ACS Employment results use New York adults, not the study's California rows.",
)
"""The Study page shows these, and a test holds docs/method.md to the same words."""


NOTIONS_IN_MARKDOWN = r"""
**Demographic parity** asks that every group is selected equally often:
$P(\hat Y = 1 \mid A = a) = P(\hat Y = 1 \mid A = b)$. Because it ignores the recorded outcomes, it can push
back on a history that was unfair. For the same reason, a model passes by choosing carefully in one group and by
lot in another, and it misleads where groups have good cause to differ.

**Equalized odds** asks that people with the same true outcome are treated alike in every group:
$P(\hat Y = 1 \mid Y = y, A = a) = P(\hat Y = 1 \mid Y = y, A = b)$ for both values of $y$. Choosing by lot no
longer passes, but the labels are taken as the truth, along with any bias in how they came about.

**They conflict.** When the outcome is commoner in one group, a model that is any use and errs equally must select
more of that group (Friedler et al., 2021). Which notion matters is a choice about the decision, not about the model.
"""

_POOR_AUC_MARGIN = 0.03
"""A configuration this far below the worse winner is left out of the search's chart, unless asked for."""

_OUTCOMES = {
    ClaimOutcome.BORNE_OUT: ("borne out", Tone.GOOD),
    ClaimOutcome.NOT_BORNE_OUT: ("not borne out", Tone.BAD),
    ClaimOutcome.UNCLEAR: ("unclear", Tone.NEUTRAL),
    ClaimOutcome.OTHER_ROWS: ("other rows", Tone.NEUTRAL),
}


def three_arms(comparison: Comparison, study: Study) -> list[Block]:
    """Return the runs of the study's three arms."""
    blocks: list[Block] = [*checks.on_a_page(comparison)]
    if comparison.metrics:
        explanation = (
            "Baseline is the best network without privacy, Baseline + DP is that network with DP-SGD added, and "
            f"Tuned DP is the best network with it. {phrases.about_search(comparison.info, study)}"
        )
        if not (preset := PRESETS[study.preset]).is_published:
            explanation = (
                f"These arms are dpfair's own, and not the published study's. Baseline is the best {preset.name} "
                "network without privacy, Tuned DP is the best with it, and the boosted trees show what a strong "
                f"model without privacy reaches. {phrases.about_search(comparison.info, study)}"
            )
        blocks += [parts.legend(comparison), parts.run_chart(comparison), Note(explanation)]
    return blocks


def with_and_without(with_sensitive: Comparison, without_sensitive: Comparison) -> list[Block]:
    """Return each arm's summary with the sensitive columns among its inputs, and without them."""
    rows = []
    for pair in zip(with_sensitive.arms, without_sensitive.arms, strict=True):
        for inputs, comparison, arm in zip(("with", "without"), (with_sensitive, without_sensitive), pair, strict=True):
            if arm.scores:
                rows.append([arm.name, inputs, *tables.summary_cells(comparison.metrics[arm.id])])
    if not rows:
        return []
    table = Table.of(["Arm", "Inputs", *tables.headings(SUMMARY_METRICS, with_sensitive.view.terms)], rows)
    download = parts.download(with_sensitive.info, "inputs", table.as_frame())
    return [Heading("With and without the sensitive columns as inputs"), table, download]


def across_datasets(comparisons: Sequence[Comparison], view: View) -> list[Block]:
    """Return Tuned DP against Baseline, with a row for each dataset's study."""
    rows, warnings = [], []
    for comparison in comparisons:
        if findings := findings_for(comparison, comparison.arm_in_role(Role.TUNED_DP)):
            rows.append([Cell(_title(comparison.info)), *tables.change_cells(findings.before, findings.after)])
            shown = comparison.only(findings.arm)
            for caution in [*checks.about_arms(shown), *headline.rule_dependence(findings)]:
                warnings.append(f"{comparison.info.about.title}. {caution}")
    table = Table.of(["Dataset", *tables.headings(SUMMARY_METRICS, view.terms)], rows)
    return [
        Heading("Tuned DP against Baseline, on the public datasets"),
        table,
        checks.folded(warnings),
        Note(f"Changes with 95% intervals, by sex and race. {phrases.decision_rule(view)}. {phrases.CONDITIONS}"),
        Download("verdicts", table.as_frame),
    ]


def beside_published(studies: Mapping[DatasetInfo, Study]) -> list[Block]:
    """Return our metrics for each dataset and arm, each with the published one in brackets."""
    rows = []
    for info, study in studies.items():
        for role, theirs in published_metrics(info.about.name).items():
            if ours := study.fairlearn.get(role):
                cells = [f"{ours[key]:.3f} ({theirs[key]:.3f})" for key in METRICS_REPORTED]
                rows.append([_title(info), ARM_NAMES[role], *cells])
    table = Table.of(["Dataset", "Arm", *tables.headings(METRICS_REPORTED.values(), DecisionTerms())], rows)
    return [
        Heading("Our figures, with the published ones in brackets"),
        table,
        Note(
            "Computed by Fairlearn over all groups, however small, as in the study; a group of three people can set "
            f"such a gap. The study is {_CITATION}. {_PROVENANCE}"
        ),
        Download("published", table.as_frame),
        Details("Where we depart from the study", [Bullets(DEPARTURES)]),
    ]


def search(info: DatasetInfo, study: Study, trials: pd.DataFrame, gap: str, with_poor_ones: bool) -> list[Block]:
    """Return some of a study's ``trials`` as AUC against a gap, and a chart of which options mattered."""
    min_auc = 0 if with_poor_ones else trials["auc"][trials["winner"]].min() - _POOR_AUC_MARGIN
    preset = PRESETS[study.preset]
    excuse = "was lucky on its single fold" + ("" if preset.is_published else ", or is less well calibrated")
    inputs = "with" if trials["with_sensitive"].all() else "without"
    caption = (
        f"{phrases.about_search(info, study)} Of them, {len(trials):,} are {inputs} the sensitive columns as inputs, "
        f"and belong here. Diamonds are the winners, chosen by {preset.merit_name} among those tried on all five "
        f"folds; a mark above one {excuse}. Gaps are at threshold {View.threshold:g} and minimum count "
        f"{View.min_count}. Crosses select almost nobody or everybody, so their small gaps are no fairness: "
        f"{trials['collapsed'].sum():,} of these {len(trials):,} do, counting the poor configurations."
    )
    if diverged := trials["diverged"].sum():
        caption += f" Another {diverged:,} diverged, and are not drawn."
    chart = Chart(
        lambda font_size: [Panel.of(search_charts.trials(trials, gap, min_auc))],
        caption=caption,
        download=parts.download(info, "search", trials),
    )
    if not preset.is_published:  # a few steps from one default cannot tell which settings matter
        return [chart]
    return [
        chart,
        Heading("Which settings matter"),
        Chart(lambda font_size: [Panel.of(search_charts.importance(importance(trials)))]),
    ]


def ranked_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a search's trials, the best first, under the names that a reader knows."""
    labels = {
        "winner": "Winner",
        "private": "Private",
        "folds": "Folds",
        "collapsed": "Collapsed",
        "diverged": "Diverged",
    }
    labels |= {key: METRICS_AND_GAPS[key].label for key in FIT_METRICS}
    labels |= {name: SETTING_OPTIONS[name].label for name in SEARCHED}
    ranked = trials.sort_values(["winner", "folds", "auc"], ascending=False).filter(list(labels))
    for gap in filter(is_in_points, ranked.columns):
        ranked[gap], labels[gap] = (100 * ranked[gap]).round(1), f"{labels[gap]} (points)"
    return ranked.rename(columns=labels)


def _title(info: DatasetInfo) -> str:
    return f"{info.about.title} (other rows)" if info.about.stand_in else info.about.title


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
