"""The sections of the Overview, each a list of blocks. ``layouts`` puts them in order for each medium."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Concatenate, ParamSpec

import pandas as pd

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, differences, saving_by_improved
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.definitions import GAP_METRICS, GAPS, HEADLINE_METRICS, LISTED_METRICS, METRICS_AND_GAPS, gap_metric
from dpfair.metrics.group_metrics import groups_left_out
from dpfair.metrics.impact import FourFifths
from dpfair.settings.option import options_of
from dpfair.settings.setting import NOTIONS, Privacy
from dpfair.settings.view import View
from dpfair.text import counted
from dpfair.views import as_json, checks, constraint, headline, impact, parts, phrases, privacy, tables
from dpfair.views.blocks import (
    Block,
    Bullets,
    Card,
    Cards,
    Chart,
    Details,
    Heading,
    Note,
    Notice,
    Pairs,
    Paragraph,
    Slot,
    Statement,
)

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel


EXTRA_ARMS_PICKER = Slot("extra arms")
_FIGURES_WHILE_PRESENTING = ("accuracy", "auc", "selection_rate", "demographic_parity_gap")
_FIGURES = (*_FIGURES_WHILE_PRESENTING, "equalized_odds_gap")
_GAP_LABELS = {"demographic_parity_gap": "Gap in selection", "equalized_odds_gap": "Gap in errors"}


EVERY_ROW_OFFER = Slot("every row")
_USUAL_REACH = 0.3
"""The chart's axis runs this far each way, and so stays still, unless an interval runs further."""
_GAPS = Heading("Gaps between the highest and the lowest group")

P = ParamSpec("P")
Section = Callable[Concatenate[Answer, P], list[Block]]


def needs_scores(section: Section[P]) -> Section[P]:
    """Leave a section out until at least one arm is trained."""

    def guarded(answer: Answer, /, *arguments: P.args, **keywords: P.kwargs) -> list[Block]:
        return section(answer, *arguments, **keywords) if answer.comparison.metrics else []

    return guarded


def needs_outcome(section: Section[P]) -> Section[P]:
    """Leave a section out until an arm is trained, and for decisions whose true outcome is not known."""

    def guarded(answer: Answer, /, *arguments: P.args, **keywords: P.kwargs) -> list[Block]:
        return section(answer, *arguments, **keywords) if answer.info.has_outcome else []

    return needs_scores(guarded)


def title(answer: Answer, with_rule: bool = False) -> list[Block]:
    comparison, arm = answer.comparison, answer.selected
    amount = arm.privacy.describe() if arm.privacy else ""
    if len(comparison.arms) == 1:
        question = ""
    elif arm.privacy and comparison.baseline.role in (Role.INCUMBENT, Role.BOOSTED_TREES):
        question = f"a private model at {amount}, against {comparison.baseline.mention}"
    elif differences(comparison, arm):
        question = f"what does this setting cost{f' at {amount}' if arm.privacy else ''}?"
    elif arm.constraint:
        aim = NOTIONS[arm.constraint.notion].lower()
        question = f"what do privacy at {amount} and {aim} cost?" if arm.privacy else f"what does {aim} cost?"
    elif arm.privacy:
        question = f"what does privacy at {amount} cost?"
    else:
        question = "who gains, and who pays?"
    rule = ""
    if with_rule and comparison.view.describe_rule() != View().describe_rule():
        rule = f"Decisions: {comparison.view.describe_rule()}."
    return parts.title(comparison.info, question, rule)


@needs_scores
def headline_blocks(answer: Answer) -> list[Block]:
    """Return the headline or, with nothing to compare, one model's accuracy and the groups at the ends of its gap."""
    if answer.findings:
        costs = constraint.costs_of(answer.comparison, answer.selected)
        return [Statement([headline.sentence(answer.findings), *filter(None, [costs])])]
    comparison, arm = answer.comparison, answer.selected
    if not arm.scores or not comparison.info.has_outcome:
        return []
    return [Statement([headline.of_one_model(comparison, arm)])]


def grave_cautions(answer: Answer) -> list[Block]:
    """Return one line for each caution that can change the conclusion."""
    blocks: list[Block] = [*checks.one_line_each(answer.comparison)]
    blocks += map(headline.rule_dependence_in_one_line, answer.all_findings)
    return [*blocks, *_below_four_fifths(answer)]


def _below_four_fifths(answer: Answer) -> list[Block]:
    """A user who gives a share to approve or a reference group has come for the four-fifths rule."""
    comparison, arm, view = answer.comparison, answer.selected, answer.view
    if not (view.approve or view.reference) or not arm.scores or not comparison.info.has_outcome:
        return []
    below = impact.judged(comparison, comparison.impact_ratios[arm.id], FourFifths.BELOW)
    if not below:
        return []
    lowest = f"{below[0].group} ({impact.written(below[0].ratio)})"
    summary = f"The four-fifths line is clearly missed for {counted(len(below), 'group')}; the lowest is {lowest}."
    return [Notice([impact.finding(comparison, arm), impact.SCREENING_RULE], summary)]


@needs_outcome
def figures(answer: Answer, presenting: bool = False) -> list[Block]:
    """Show the selected arm or, while that is not trained, the first arm that is."""
    comparison, arm, terms = answer.comparison, answer.selected, answer.view.terms
    if not arm.scores:
        arm = comparison.arms_with_scores[0]
    cards = []
    if arm.setting:
        spent = f"{arm.receipt.epsilon:.3g}" if arm.receipt else "no privacy"
        cards.append(Card("ε spent", spent, arm.name, options_of(Privacy)["target_epsilon"].help))
    keys = _FIGURES_WHILE_PRESENTING if presenting else _FIGURES
    for key in comparison.metrics_to_show(keys):
        label, meaning = definitions.label_of(key, terms), definitions.meaning_of(key, terms)
        if key in _GAP_LABELS:
            label, meaning = _GAP_LABELS[key], f"{METRICS_AND_GAPS[key].label}. {meaning}"
        remark = _against_baseline(answer.findings, key) if answer.findings else ""
        cards.append(Card(label, phrases.mean_of(comparison.metrics[arm.id], key), remark, meaning))
    return [Cards(cards)]


def _against_baseline(findings: Findings, metric: str) -> str:
    """Give the baseline's value, and whether the change is clear, since two bare numbers would suggest that it is."""
    before = phrases.mean_of(findings.before, metric).removesuffix(" points")
    verdict = {gap_metric(gap): findings.verdicts[gap] for gap in GAPS}.get(metric)
    change = verdict or uncertainty.change(findings.before, findings.after, metric)
    is_judged = findings.has_enough_runs and (metric != "auc" or findings.has_comparable_auc)
    if not is_judged or (verdict and verdict.withheld):
        return f"was {before}; no verdict"
    return {-1: f"▼ was {before}", 0: f"was {before}; no clear change", 1: f"▲ was {before}"}[change.direction]


@needs_outcome
def group_charts(answer: Answer) -> list[Block]:
    """Fold away the groups that are too small to judge, which would stretch the axes."""
    comparison = answer.comparison
    metrics = comparison.metrics_to_show(HEADLINE_METRICS)
    judged, small = parts.by_size(comparison, metrics)
    if not judged:
        return [parts.group_chart(comparison, metrics, small), EXTRA_ARMS_PICKER]
    blocks: list[Block] = [parts.group_chart(comparison, metrics, judged, answer.findings, keeps_axes_still=True)]
    if small:
        why = f"Each has fewer than {comparison.view.min_count:,} measured rows, so its values are mostly chance."
        chart = replace(parts.group_chart(comparison, metrics, small), legend=None, download=None, key="small")
        blocks.append(Details(f"{counted(len(small), 'group')} too small to judge", [Paragraph(why), chart]))
    return [*blocks, EXTRA_ARMS_PICKER]


@needs_outcome
def printed_group_charts(answer: Answer) -> list[Block]:
    comparison, metrics = answer.comparison, answer.comparison.metrics_to_show(HEADLINE_METRICS)
    charts = [
        parts.group_chart(comparison, metrics, names, answer.findings) for names in parts.printed_pages(comparison)
    ]
    return [Heading("Group by group"), *charts]


@needs_outcome
def gap_charts(answer: Answer, presenting: bool) -> list[Block]:
    blocks: list[Block] = [_GAPS]
    for findings in answer.all_findings:
        heading, how_to_read = _how_to_read_verdicts(findings)
        blocks += [Paragraph(headline.gap_verdicts(findings, with_bounds=False)), _verdict_chart(findings)]
        table = tables.verdict_table(findings, narrow=presenting)
        blocks.append(Details(f"The verdicts as a table{heading}", [table, *how_to_read]))
    return blocks if answer.all_findings else _gaps_alone(answer.comparison)


@needs_outcome
def gap_tables(answer: Answer) -> list[Block]:
    blocks: list[Block] = [_GAPS]
    for findings in answer.all_findings:
        heading, how_to_read = _how_to_read_verdicts(findings)
        blocks += _subheading(answer, findings)
        blocks += [tables.verdict_table(findings), Details(f"How to read this{heading}", how_to_read)]
    return blocks if answer.all_findings else _gaps_alone(answer.comparison)


def _gaps_alone(comparison: Comparison) -> list[Block]:
    """With nothing to compare, show the gaps themselves."""
    blocks: list[Block] = [_GAPS]
    for arm, metrics in comparison.measured:
        if len(comparison.arms) > 1:
            blocks.append(Heading(f"Gaps of {arm.mention}", level=3))
        blocks.append(tables.gap_table(metrics))
    return [*blocks, Note(phrases.how_to_read_gaps(comparison))]


def every_row_offer(answer: Answer) -> list[Block]:
    """Leave room for the offer where the test rows leave part of the answer open."""
    info = answer.info
    is_unsettled = any(findings.lacks_rows for findings in answer.all_findings)
    return [EVERY_ROW_OFFER] if info.is_trainable and not info.is_out_of_fold and is_unsettled else []


def _verdict_chart(findings: Findings) -> Chart:
    rows = []
    for gap, verdict in findings.verdicts.items():
        about = definitions.gap_subject(gap, findings.after.terms).removeprefix("the ")
        row = {
            "subject": text.capitalised(about),
            "verdict": phrases.short_verdict(verdict),
            "size": phrases.from_to(verdict.before, verdict.after, gap_metric(gap)),
            "text": phrases.change_with_interval(verdict, GAPS[gap].is_rate),
            "direction": verdict.direction,
        }
        ends = {"change": verdict.change, "low": verdict.low, "high": verdict.high}
        rows.append(row | (dict.fromkeys(ends, float("nan")) if verdict.withheld else ends))
    table = pd.DataFrame(rows)
    furthest = table[["low", "high"]].abs().max().max()
    reach = 1.0 if furthest > _USUAL_REACH else _USUAL_REACH

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return [groups.around_zero(table, reach, font_size)]

    return Chart(
        panels,
        caption="Each line is the 95% interval of a gap's change. The change is clear only if its line misses zero. "
        "For AUC, a point is 0.01.",
    )


def _how_to_read_verdicts(findings: Findings) -> tuple[str, list[Block]]:
    """Return what to add to the title of the small print, and the small print."""
    arrows = f"Arrows go from {findings.baseline.mention} to {findings.arm.mention}."
    blocks: list[Block] = [
        Paragraph(f"{arrows} {phrases.how_to_read_gaps(findings.comparison)}"),
        Paragraph(f"{phrases.how_to_read_changes(findings)} {phrases.CONDITIONS}"),
    ]
    left_out = dict.fromkeys(
        group
        for arm in (findings.before, findings.after)
        for gap in findings.verdicts
        for group in groups_left_out(arm, gap)
    )
    addition = ""
    if left_out:
        addition = f", and the {counted(len(left_out), 'group')} left out of one or more gaps"
        blocks.append(Paragraph(f"Too few rows behind a rate: {'; '.join(left_out)}."))

    def verdicts() -> pd.DataFrame:
        table = pd.DataFrame.from_dict(as_json.verdict_records(findings), orient="index")
        return table.reset_index(names="gap").assign(arm=findings.arm.name)

    return addition, [*blocks, parts.arms_download(findings.comparison, "verdicts", verdicts)]


def settings(answer: Answer) -> list[Block]:
    comparison = answer.comparison
    arms = {arm.name: phrases.describe_arm(arm) for arm in comparison.arms}
    rule = "Decisions: as recorded" if comparison.holds_decisions_alone else phrases.decision_rule(comparison.view)
    return [Pairs(arms), Note(f"{rule}.")]


def findings_in_words(answer: Answer) -> list[Block]:
    blocks: list[Block] = []
    for findings in answer.all_findings:
        blocks += _subheading(answer, findings)
        blocks += [Statement(headline.findings_in_full(findings)), Notice(headline.rule_dependence(findings))]
    return blocks


def folded_findings(answer: Answer) -> list[Block]:
    """Fold away, for a page, the sentences that a report opens with."""
    sentences = [sentence for findings in answer.all_findings for sentence in headline.findings_in_full(findings)]
    return [Details("The findings in full, with their intervals", list(map(Paragraph, sentences)))] if sentences else []


@needs_scores
def what_privacy_buys(answer: Answer) -> list[Block]:
    line = privacy.what_privacy_buys(answer.attack) if answer.attack and answer.attack.bound else ""
    return [Paragraph(line)] if line else []


def constraint_blocks(answer: Answer) -> list[Block]:
    arm = answer.selected
    if not (arm.scores and arm.constraint):
        return []
    effect = remedies.constraint_effect(answer.comparison, arm)
    if not effect:
        gap = Paragraph(constraint.remaining_gap(answer.comparison, arm, arm.constraint))
        return [Heading("The constraint"), gap, Bullets(constraint.limits(answer.comparison, arm))]
    return [
        Heading("The constraint, and its price"),
        Paragraph(constraint.summary(effect)),
        *constraint.effect_blocks(effect),
    ]


def improved_preset(answer: Answer) -> list[Block]:
    saving = saving_by_improved(answer.comparison, answer.selected)
    if not saving:
        return []
    how = "costs clearly less" if saving.costs_less else "ranks clearly better"
    loss = f"{saving.cost:.3f}" if saving.cost >= 0.0005 else "nothing"
    return [
        Paragraph(
            f"The Improved network {how}: at ε {saving.epsilon:.2g} it reaches AUC {saving.lead.after:.3f}, and loses "
            f"{loss} against the same network without privacy."
        )
    ]


@needs_outcome
def group_tables(answer: Answer) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's values")]
    for arm in answer.featured:
        if metrics := answer.comparison.metrics.get(arm.id):
            blocks += [Heading(arm.name, level=3), tables.group_table(metrics)]
            if answer.all_findings:  # without findings, the gaps stand above
                blocks.append(tables.gap_table(metrics))
    return [*blocks, Note(phrases.small_groups(answer.view))]


@needs_scores
def out_of_fold(answer: Answer) -> list[Block]:
    return [Note(phrases.OUT_OF_FOLD)] if answer.info.is_out_of_fold else []


def limits(answer: Answer) -> list[Block]:
    limits = [
        "A narrower gap does not make a model fair, and “no clear difference” does not show that there is none.",
        "The figures hold for people like those in the measured rows, and take the recorded outcomes as true.",
        *checks.about_probabilities(answer.comparison),
        *answer.info.about.caveats,
    ]
    return [Heading("Limits"), Bullets(limits)]


@needs_scores
def terms(answer: Answer) -> list[Block]:
    view, options = answer.view, [*options_of(Privacy).values(), options_of(View)["threshold"]]
    meanings = {option.label: option.help for option in options}
    if answer.info.is_trainable:
        meanings["Run"] = "One training of a model. Runs of a setting differ only in their random seed."
    for metric in answer.comparison.metrics_to_show((*LISTED_METRICS, *GAP_METRICS)):
        meanings[definitions.label_of(metric, view.terms)] = definitions.meaning_of(metric, view.terms)
    return [Details("What the terms mean", [Pairs(meanings)])]


def group_changes(answer: Answer, show: Callable[[Findings], list[Block]]) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's own change")] if answer.all_findings else []
    for findings in answer.all_findings:
        blocks += [*_subheading(answer, findings), *show(findings)]
    return blocks


def ratio_chart(answer: Answer) -> list[Block]:
    """Draw the impact ratios, and fold their tables away, unless the ratios are all that there is."""
    comparison, arms = answer.comparison, _arms_with_ratios(answer)
    if not arms:
        return []
    judged, small = parts.by_size(comparison, ["selection_rate"])
    finding, chart = impact.finding(comparison, arms[-1], most_listed=2), impact.chart(comparison, judged or small)
    heading, favourable, *in_full = ratio_tables(answer)
    if not answer.info.has_outcome:
        return [Statement([finding]), favourable, chart, heading, *in_full]
    return [heading, Paragraph(finding), chart, Details("The ratios in full", [favourable, *in_full])]


def ratio_tables(answer: Answer, with_single_columns: bool = False) -> list[Block]:
    """An audit of decisions always adds each sensitive column alone."""
    comparison, arms = answer.comparison, _arms_with_ratios(answer)
    if not arms:
        return []
    in_full = impact.by_grouping(comparison, arms, with_single_columns or not answer.info.has_outcome)
    return [Heading("Impact ratios: the four-fifths rule"), Note(phrases.favourable_decision(comparison)), *in_full]


@needs_scores
def printed_ratio_charts(answer: Answer) -> list[Block]:
    return [impact.chart(answer.comparison, groups) for groups in parts.printed_pages(answer.comparison)]


def _arms_with_ratios(answer: Answer) -> list[Arm]:
    wanted = {arm.id for arm in (*answer.featured, answer.comparison.baseline)}
    return [arm for arm in answer.comparison.arms_with_scores if arm.id in wanted]


@needs_outcome
def overall(answer: Answer) -> list[Block]:
    return [Heading("Overall"), tables.arm_table(answer.comparison)]


@needs_scores
def run_by_run(answer: Answer, folded: bool) -> list[Block]:
    return _titled("Run by run", [parts.run_chart(answer.comparison)], folded) if answer.info.is_trainable else []


def receipts(answer: Answer, folded: bool) -> list[Block]:
    blocks: list[Block] = []
    for arm in answer.featured:
        if arm.receipt:
            bounds = Note(" ".join(bound.sentence for bound in privacy.attack_bounds(arm.receipt)))
            blocks += _titled(f"Privacy receipt: {arm.name}", [privacy.receipt_lines(arm.receipt), bounds], folded)
    if spent := [arm.receipt for arm in answer.featured if arm.receipt]:
        blocks.append(Details("What ε leaves out", [privacy.left_out_of_epsilon(*spent)]))
    return blocks


def _subheading(answer: Answer, findings: Findings) -> list[Block]:
    """Say which pair of arms follows, where there are several."""
    heading = Heading(f"{findings.arm.name} against {findings.baseline.mention}", level=3)
    return [heading] if len(answer.all_findings) > 1 else []


def _titled(title: str, blocks: list[Block], folded: bool) -> list[Block]:
    return [Details(title, blocks)] if folded else [Heading(title), *blocks]
