"""The Study page: the arms, the searches, and our results beside the published figures and claims."""

from collections import Counter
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
from dpfair.analysis.findings import Findings, findings_for
from dpfair.analysis.search import FIT_METRICS, SEARCHED, importance
from dpfair.charts import search as search_charts
from dpfair.charts.panels import Panel
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import METRICS, METRICS_AND_GAPS, SUMMARY_METRICS, format_change, is_in_points
from dpfair.settings.setting import DEFAULT_EPSILON
from dpfair.settings.view import DecisionTerms, View
from dpfair.store.stored_form import Study
from dpfair.text import join_with_and
from dpfair.training.options import PRESETS, SETTING_OPTIONS
from dpfair.views import checks, headline, parts, phrases, tables
from dpfair.views.blocks import (
    Block,
    Bullets,
    Cell,
    Chart,
    Details,
    Download,
    Heading,
    Note,
    Paragraph,
    Statement,
    Table,
    Tone,
)

_CITATION = (
    "de Oliveira, Kaplan, Mallat and Chakraborty, An Empirical Analysis of Fairness Notions under "
    "Differential Privacy (2023, arXiv 2302.02910)"
)
_PROVENANCE = (
    "The published figures are quoted from the analysis script of a follow-up (Demelius et al., 2025, "
    "arXiv 2510.01744), not from the paper itself, and the order of their four gap columns is inferred."
)
ABOUT = Note(
    "A study from 2023 reported that a well-tuned private network loses little, and mostly narrows the gaps between "
    "groups. dpfair repeats its experiment.",
    f"The study is {_CITATION}.",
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
    ClaimOutcome.BORNE_OUT: ("holds", Tone.GOOD),
    ClaimOutcome.NOT_BORNE_OUT: ("fails", Tone.BAD),
    ClaimOutcome.UNCLEAR: ("unclear", Tone.NEUTRAL),
    ClaimOutcome.OTHER_ROWS: ("not the study's rows", Tone.NEUTRAL),
}
_VERBS = {
    ClaimOutcome.BORNE_OUT: ("holds", "hold"),
    ClaimOutcome.NOT_BORNE_OUT: ("fails", "fail"),
    ClaimOutcome.UNCLEAR: ("is unclear", "are unclear"),
}


def answer(comparison: Comparison, study: Study, results: Sequence[ClaimResult]) -> list[Block]:
    """Say whether the published study holds on one dataset, and which settings matter."""
    findings = findings_for(comparison, comparison.arm_in_role(Role.TUNED_DP))
    if not findings:
        return []
    sentences = [*_whether_it_holds(results, findings, study), *filter(None, [what_matters(study)])]
    return [Statement(sentences), *(claims_table(results) if results else [])]


def _whether_it_holds(results: Sequence[ClaimResult], findings: Findings, study: Study) -> list[str]:
    title, auc = findings.comparison.info.about.title, findings.auc
    cost = f"With the best settings for each, AUC is {auc.before:.3f} without privacy and {auc.after:.3f} with it."
    if not PRESETS[study.preset].is_published:
        return ["The published study did not use this network. Choose Study in the sidebar to test its claims.", cost]
    if not any(result.outcome in _VERBS for result in results):
        return ["The published study did not use these rows, so they cannot test its claims.", cost]
    return [f"On {title}, {tally(results)}", cost]


def tally(results: Sequence[ClaimResult]) -> str:
    """Write how the claims that could be tested fare, as in "the published study holds in part: …"."""
    counts = Counter(result.outcome for result in results if result.outcome in _VERBS)
    holds = counts[ClaimOutcome.BORNE_OUT]
    verdict = "holds" if holds == counts.total() else "holds in part" if holds else "is not borne out"
    each = [f"{counts[outcome]} {verbs[counts[outcome] > 1]}" for outcome, verbs in _VERBS.items() if counts[outcome]]
    return f"the published study {verdict}: of {counts.total()} claims, {join_with_and(each)}."


def what_matters(study: Study, with_sensitive: bool = True) -> str:
    """Name the two settings whose worst value costs private training most. A short search cannot tell."""
    trials = study.trials[study.trials["private"] & (study.trials["with_sensitive"] == with_sensitive)]
    ranked = importance(trials).sort_values("loss", ascending=False)
    if not PRESETS[study.preset].is_published or len(ranked) < 3:
        return ""
    first, second = (SETTING_OPTIONS[name].label.lower() for name in ranked["option"][:2])
    losses = [f"{loss:.3f}" for loss in ranked["loss"][:3]]
    return (
        f"In private training, the {first} and the {second} matter most: their worst values cost {losses[0]} and "
        f"{losses[1]} of AUC, and no other setting costs over {losses[2]}."
    )


def three_arms(comparison: Comparison, study: Study) -> list[Block]:
    """Return the runs of the study's three arms."""
    blocks: list[Block] = [Heading("The three models, run by run"), *checks.on_a_page(comparison)]
    if comparison.metrics:
        third = "Baseline + DP is that same network trained with privacy"
        if not PRESETS[study.preset].is_published:
            third = "The boosted trees are a strong model without privacy"
        explanation = f"Baseline is the best network without privacy. {third}. Tuned DP is the best private network."
        note = Note(f"{phrases.basis(comparison)} {phrases.about_search(comparison.info, study)}")
        blocks += [Paragraph(explanation), parts.legend(comparison), parts.run_chart(comparison), note]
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
    table = Table.of(["Model", "Sensitive inputs", *tables.headings(SUMMARY_METRICS, with_sensitive.view.terms)], rows)
    in_full: list[Block] = [
        table,
        Note(phrases.basis(with_sensitive)),
        parts.download(with_sensitive, "inputs", table.as_frame),
    ]
    return [Details("With and without the sensitive columns as inputs", in_full)]


def across_datasets(comparisons: Sequence[Comparison], view: View) -> list[Block]:
    """Return Tuned DP against Baseline, with a row for each dataset's study."""
    rows, warnings = [], []
    for comparison in comparisons:
        if findings := findings_for(comparison, comparison.arm_in_role(Role.TUNED_DP)):
            rows.append(
                [
                    Cell(_title(comparison.info), [phrases.measured_rows(comparison.info)]),
                    *tables.change_cells(findings.before, findings.after),
                ]
            )
            shown = comparison.only(findings.arm)
            for caution in [*checks.about_arms(shown), *headline.rule_dependence(findings)]:
                warnings.append(f"{comparison.info.about.title}. {caution}")
    table = Table.of(["Dataset", *tables.headings(SUMMARY_METRICS, view.terms)], rows)
    basis = (
        f"Each cell is the change from the best network without privacy to the best at ε {DEFAULT_EPSILON:g}, with its "
        f"95% interval. The groups are by sex and race, and the decision rule is {view.describe_rule()}."
    )
    return [
        Heading("What privacy changes on each public dataset"),
        table,
        checks.folded(warnings),
        Note(basis),
        Download("verdicts", lambda: table.as_frame().assign(basis=basis)),
    ]


def beside_published(studies: Mapping[DatasetInfo, Study]) -> list[Block]:
    """Return our metrics for each dataset and arm, each with the published one in brackets."""
    rows = []
    for info, study in studies.items():
        for role, theirs in published_metrics(info.about.name).items():
            if ours := study.fairlearn.get(role):
                cells = [f"{ours[key]:.3f} ({theirs[key]:.3f})" for key in METRICS_REPORTED]
                rows.append([_title(info), ARM_NAMES[role], *cells])
    table = Table.of(["Dataset", "Model", *tables.headings(METRICS_REPORTED.values(), DecisionTerms())], rows)
    basis = (
        f"As in the study, these figures are for the test rows, ε {DEFAULT_EPSILON:g} and threshold "
        f"{View.threshold:g}, and a gap counts every group. A group of three people can set such a gap."
    )
    return [
        Heading("Our figures, with the published ones in brackets"),
        table,
        Note(f"{basis} {_PROVENANCE}"),
        Download("published", lambda: table.as_frame().assign(basis=basis)),
        Details("Where we depart from the study", [Bullets(DEPARTURES)]),
    ]


def search(info: DatasetInfo, study: Study, trials: pd.DataFrame, gap: str, with_poor_ones: bool) -> list[Block]:
    """Return a chart of which options mattered, and some of a study's ``trials`` as AUC against a gap."""
    min_auc = 0 if with_poor_ones else trials["auc"][trials["winner"]].min() - _POOR_AUC_MARGIN
    preset, with_sensitive = PRESETS[study.preset], bool(trials["with_sensitive"].all())
    basis = f"Each is measured on folds of the training rows, with threshold {View.threshold:g}."
    excuse = "" if preset.is_published else ", or is less well calibrated"
    details = (
        f"{phrases.about_search(info, study)} A winner has the best {preset.merit_name} among those tried on all five "
        f"folds, so a mark above it was lucky on one fold{excuse}."
    )
    if diverged := trials["diverged"].sum():
        details += f" {diverged:,} failed to train, and are not drawn."
    chart = Chart(
        lambda font_size: [Panel.of(search_charts.trials(trials, gap, min_auc))],
        "The AUC of each configuration that was tried, against its gap, with and without privacy.",
        caption=f"Each mark is one of {len(trials):,} configurations. {basis} A diamond is a winner, and a cross gives "
        "nearly everybody the same decision.",
        help=details,
        download=parts.plain_download(info, "search", trials.assign(basis=basis)),
    )
    if not (sentence := what_matters(study, with_sensitive)):
        return [chart]
    bars = Chart(
        lambda font_size: [Panel.of(search_charts.importance(importance(trials)))],
        "For each setting, how much AUC its worst value costs, with and without privacy.",
    )
    return [Statement([sentence]), bars, Heading("Every configuration"), chart]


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
    Claim.LOSES_LITTLE_AUC: _Wording(
        "A tuned private network loses little AUC", f"Is its loss clearly under {LITTLE_AUC}?"
    ),
    Claim.LOSES_MOST_ON_LSAC: _Wording(
        "Privacy costs most on LSAC", "Is the loss of AUC clearly larger than on each other dataset?"
    ),
    Claim.BASELINE_DP_DOES_POORLY: _Wording(
        "An untuned private network does poorly", f"Is its AUC clearly over {POOR_AUC} below the tuned one's?"
    ),
    Claim.PARITY_GAP_NARROWS: _Wording(
        "Privacy sharply narrows the gap in selection rates",
        f"Is the gap clearly narrower, and by at least {SHARP_FALL:.0%} of its size?",
    ),
    Claim.ODDS_GAP_HOLDS_LEVEL: _Wording(
        "Privacy leaves the gap in error rates as it is", f"Does the gap clearly move under {100 * LEVEL_GAP:g} points?"
    ),
    Claim.ODDS_GAP_FALLS: _Wording(
        "Privacy narrows the gap in error rates",
        "Is the gap clearly narrower? The article's 4%, 55% and 19% do not match its own table, so size is not tested.",
    ),
    Claim.AUC_GAP_NARROWS: _Wording("Privacy narrows the gap in AUC", "Is the gap clearly narrower?"),
    Claim.NO_MINORITY_LOSES: _Wording(
        "No minority consistently loses AUC",
        f"Is each non-White group's change clearly within {LITTLE_AUC} of everyone's, with none clearly below it?",
    ),
    Claim.MORE_BLACK_MEN_SELECTED: _Wording(
        "With privacy, more Black men are selected",
        "Do their false positive rate and selection rate clearly rise, and their false negative rate clearly fall?",
    ),
    Claim.ERROR_RATES_VARY_LESS: _Wording(
        "With privacy, groups' error rates vary less", "Is the gap in error rates clearly narrower?"
    ),
    Claim.BETTER_WITH_SENSITIVE_INPUTS: _Wording(
        "Most metrics are better with sex and race as inputs",
        "On the test rows, are over half of AUC and the four gaps clearly better, with and without privacy?",
    ),
}


def claims_table(results: Sequence[ClaimResult]) -> list[Block]:
    """Return a table with a row for each claim and a column for each dataset."""
    cells = {(result.claim, result.info): _outcome_cell(result) for result in results}
    datasets = list(dict.fromkeys(result.info for result in results))
    rows = [
        [
            Cell(_WORDING[claim].claim, help=_WORDING[claim].test),
            *(cells.get((claim, info), Cell("")) for info in datasets),
        ]
        for claim in dict.fromkeys(result.claim for result in results)
    ]
    conditions = (
        f"The claims are tested as they were made: at ε {DEFAULT_EPSILON:g} and threshold {View.threshold:g}, with "
        "groups by sex and race. Brackets hold a 95% interval. Hover over a claim to see its test."
    )
    if any(result.outcome is ClaimOutcome.OTHER_ROWS for result in results):
        conditions += " New York rows cannot test a claim about California."
    return [
        Table.of(
            ["The study's claim", *(Cell(info.about.title, [phrases.measured_rows(info)]) for info in datasets)], rows
        ),
        Note(conditions),
        Download("claims", lambda: pd.DataFrame(map(_record, results)).assign(basis=conditions)),
    ]


def _outcome_cell(result: ClaimResult) -> Cell:
    words, tone = _OUTCOMES[result.outcome]
    return Cell(words, [_evidence(result.evidence)], tone)


def _record(result: ClaimResult) -> dict[str, str]:
    wording = _WORDING[result.claim]
    return {
        "Claim": wording.claim,
        "Dataset": result.info.about.title,
        "Measured on": phrases.measured_rows(result.info),
        "Outcome": _outcome_cell(result).text,
        "Evidence": _evidence(result.evidence),
        "Test": wording.test,
    }


def _evidence(evidence: claims.Evidence) -> str:
    match evidence:
        case claims.OneChange(change, is_rate):
            return f"a change of {phrases.change_with_interval(change, is_rate)}"
        case claims.AucChanges(here, elsewhere):
            others = ", ".join(format_change(change, is_rate=False) for change in elsewhere)
            return f"AUC changes by {format_change(here, is_rate=False)} here, and by {others} elsewhere"
        case claims.MinorityGroups(large_enough, spared, losing_more):
            return f"of {large_enough} groups, {spared} are clearly spared and {losing_more} clearly lose more"
        case claims.RateChanges(by_metric):
            changes = [
                f"{METRICS[metric].label.lower()} {format_change(change, is_rate=True)}"
                for metric, change in by_metric.items()
            ]
            return f"in points: {', '.join(changes)}"
        case claims.BetterAndWorse(compared, better, worse):
            return f"of {compared} metrics, {better} are clearly better and {worse} clearly worse"
        case _:
            assert_never(evidence)
