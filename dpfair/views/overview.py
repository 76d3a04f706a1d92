"""The sections of the Overview, each a list of blocks. ``layouts`` puts them in order for each medium."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Concatenate, ParamSpec

import pandas as pd

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, differences, saving_by_improved
from dpfair.metrics import definitions
from dpfair.metrics.definitions import GAP_METRICS, GAPS, HEADLINE_METRICS, LISTED_METRICS, METRICS_AND_GAPS, gap_metric
from dpfair.metrics.group_metrics import groups_left_out
from dpfair.settings.option import options_of
from dpfair.settings.setting import NOTIONS, Privacy
from dpfair.settings.view import View
from dpfair.text import counted
from dpfair.views import as_json, checks, choice, constraint, headline, impact, parts, phrases, privacy, tables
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
    Table,
)
from dpfair.views.phrases import SMALL_GROUP_MARK

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel


EXTRA_ARMS_PICKER = Slot("extra arms")

EVERY_ROW_OFFER = Slot("every row")
_FIGURES = ("accuracy", "auc", "selection_rate", "demographic_parity_gap", "equalized_odds_gap")
_MAIN_GAPS = ("demographic_parity", "equalized_odds")
"""A page folds the others away."""
_GAP_LABELS = {"demographic_parity_gap": "Gap in selection", "equalized_odds_gap": "Gap in errors"}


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


def title(answer: Answer) -> tuple[Heading, Note]:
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
    return parts.title(comparison.info, question, phrases.basis(comparison, None if question else arm))


@needs_scores
def headline_blocks(answer: Answer) -> list[Block]:
    """Return the headline or, with nothing to compare, one model's accuracy and its gap in selection."""
    comparison, arm = answer.comparison, answer.selected
    if answer.findings:
        return [Statement([*headline.sentences(answer.findings), *constraint.costs_of(comparison, arm)])]
    return [Statement([headline.of_one_model(comparison, arm)])] if arm.scores and comparison.info.has_outcome else []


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
    if not (below := impact.failing(comparison, arm)):
        return []
    summary = f"{text.capitalised(impact.how_often(comparison, arm, below[0]))}, which fails the four-fifths rule."
    return [Notice([impact.finding(comparison, arm), impact.SCREENING_RULE], summary)]


@needs_outcome
def figures(answer: Answer) -> list[Block]:
    """Show the selected arm or, while that is not trained, the first arm that is."""
    comparison, arm, terms = answer.comparison, answer.selected, answer.view.terms
    if not arm.scores:
        arm = comparison.arms_with_scores[0]
    cards = []
    if arm.setting:
        spent = f"{arm.receipt.epsilon:.3g}" if arm.receipt else "no privacy"
        cards.append(Card("ε spent", spent, arm.name, options_of(Privacy)["target_epsilon"].help))
    for key in comparison.metrics_to_show(_FIGURES):
        label, meaning = definitions.label_of(key, terms), definitions.meaning_of(key, terms)
        if key in _GAP_LABELS:
            label, meaning = _GAP_LABELS[key], f"{METRICS_AND_GAPS[key].label}. {meaning}"
        remark = _against_baseline(answer.findings, key) if answer.findings else ""
        cards.append(Card(label, phrases.mean_of(comparison.metrics[arm.id], key), remark, meaning))
    return [Cards(cards)]


def _against_baseline(findings: Findings, metric: str) -> str:
    """Give a gap's earlier size or any other metric's change, and say so unless the change is clear."""
    verdict = {gap_metric(gap): findings.verdicts[gap] for gap in GAPS}.get(metric)
    change = verdict or findings.overall(metric)
    words = phrases.change_size(change, is_rate=metric != "auc")
    if verdict:
        words = f"was {phrases.mean_of(findings.before, metric).removesuffix(' points')}"
    if not findings.is_judged(metric) or (verdict and verdict.withheld):
        return f"{words}; no verdict"
    return {-1: f"▼ {words}", 0: f"{words.removesuffix(' points')}; no clear change", 1: f"▲ {words}"}[change.direction]


@needs_outcome
def group_charts(answer: Answer) -> list[Block]:
    """Fold away the groups that are too small to judge, which would stretch the axes."""
    comparison, findings = answer.comparison, answer.findings
    metrics = comparison.metrics_to_show(HEADLINE_METRICS)
    judged, small = parts.by_size(comparison, metrics)
    if not judged:
        return [parts.group_chart(comparison, metrics, small), EXTRA_ARMS_PICKER]
    blocks: list[Block] = [
        parts.answer_chart(findings, metrics, [(comparison, judged)])
        if findings
        else parts.group_chart(comparison, metrics, judged, is_first=True)
    ]
    if small:
        why = f"Each of these groups has under {comparison.view.min_count:,} people, so chance sets its values."
        chart = replace(parts.group_chart(comparison, metrics, small), legend=None, download=None, key="small")
        blocks.append(Details(f"{counted(len(small), 'group')} too small to judge", [Paragraph(why), chart]))
    return [*blocks, EXTRA_ARMS_PICKER]


@needs_outcome
def printed_group_charts(answer: Answer) -> list[Block]:
    comparison, metrics = answer.comparison, answer.comparison.metrics_to_show(HEADLINE_METRICS)
    return [parts.group_chart(comparison, metrics, names) for names in parts.printed_pages(comparison)]


@needs_outcome
def gap_charts(answer: Answer) -> list[Block]:
    if not (findings := answer.findings):
        return _gaps_alone(answer.comparison)
    return [
        _GAPS,
        _verdict_chart(findings, _MAIN_GAPS),
        Details(
            "All four gaps, with those in AUC and precision",
            [tables.verdict_table(findings), *_how_to_read_verdicts(findings)],
        ),
    ]


@needs_outcome
def gap_tables(answer: Answer) -> list[Block]:
    blocks: list[Block] = [_GAPS]
    for findings in answer.all_findings:
        blocks += [*_subheading(answer, findings), tables.verdict_table(findings), *_how_to_read_verdicts(findings)]
    return blocks if answer.all_findings else _gaps_alone(answer.comparison)


def _gaps_alone(comparison: Comparison) -> list[Block]:
    """With nothing to compare, show the gaps themselves."""
    blocks: list[Block] = [_GAPS]
    for arm, metrics in comparison.measured:
        if len(comparison.arms) > 1:
            blocks.append(Heading(f"Gaps of {arm.mention}", level=3))
        blocks.append(tables.gap_table(metrics))
    return [*blocks, Note(phrases.how_to_read_gaps(comparison))]


def _verdict_chart(findings: Findings, gaps: Sequence[str]) -> Chart:
    rows = []
    for gap in gaps:
        verdict = findings.verdicts[gap]
        about = definitions.gap_subject(gap, findings.after.terms).removeprefix("the ")
        size = phrases.from_to(verdict.before, verdict.after, gap_metric(gap))
        row = {
            "subject": text.capitalised(about),
            "verdict": f"{size}: {phrases.short_verdict(verdict)}",
            "size": size,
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
        "The size of each gap before and after, and its change with a 95% interval. The table below has the figures.",
        caption="A change is clear when its line, a 95% interval, misses zero.",
    )


def _how_to_read_verdicts(findings: Findings) -> list[Block]:
    comparison, arms = findings.comparison, (findings.before, findings.after)
    left_out = list(dict.fromkeys(group for arm in arms for gap in GAPS for group in groups_left_out(arm, gap)))
    sentences = [
        f"An arrow goes from {findings.baseline.mention} to {findings.arm.mention}.",
        phrases.how_to_read_gaps(comparison),
        phrases.how_to_read_changes(findings),
        *([f"At least one gap leaves out these groups: {text.some_of(left_out, most=12)}."] if left_out else []),
    ]

    def verdicts() -> pd.DataFrame:
        table = pd.DataFrame.from_dict(as_json.verdict_records(findings), orient="index")
        return table.reset_index(names="gap").assign(arm=findings.arm.name)

    return [Note(" ".join(sentences)), parts.download(comparison, "verdicts", verdicts)]


def settings(answer: Answer) -> list[Block]:
    return [Pairs({arm.name: phrases.describe_arm(arm) for arm in answer.comparison.arms})]


def limit_results(answer: Answer) -> list[Block]:
    return [Heading("Your limits"), Bullets(choice.about_limits(answer.limits))] if answer.limits else []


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
    return list(map(Paragraph, privacy.what_the_attack_finds(answer)[:1]))


def constraint_blocks(answer: Answer, folded: bool) -> list[Block]:
    """A page has the summary in its headline."""
    comparison, arm = answer.comparison, answer.selected
    if not (arm.scores and arm.constraint):
        return []
    if effect := remedies.constraint_effect(comparison, arm):
        summary = [] if folded else [Paragraph(" ".join(constraint.summary(effect)))]
        return _titled("What the constraint changes", [*summary, *constraint.effect_blocks(effect)], folded)
    gap = Paragraph(constraint.remaining_gap(comparison, arm, arm.constraint))
    return [Heading("The constraint"), gap, Bullets(constraint.limits(comparison, arm))]


def improved_preset(answer: Answer) -> list[Block]:
    saving = saving_by_improved(answer.comparison, answer.selected)
    if not saving:
        return []
    how = "Privacy costs the Improved network less" if saving.costs_less else "The Improved network ranks people better"
    return [
        Paragraph(
            f"{how}: at ε {saving.epsilon:.2g} its AUC is {saving.lead.after:.3f}, where this network's is "
            f"{saving.lead.before:.3f}."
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
    cells = (cell for block in blocks if isinstance(block, Table) for row in block.rows for cell in row)
    return [*blocks, Note(phrases.small_groups(answer.view) * any(SMALL_GROUP_MARK in cell.text for cell in cells))]


def caveats(answer: Answer) -> list[Block]:
    caveats = [
        "A narrower gap does not make a model fair, and “no clear change” does not show that there is none.",
        "The figures hold for people like those in the measured rows, and take the recorded outcomes as true.",
        phrases.CONDITIONS,
        *checks.about_probabilities(answer.comparison),
        *answer.info.about.caveats,
    ]
    return [Heading("What these figures cannot show"), Bullets(caveats)]


@needs_scores
def terms(answer: Answer) -> list[Block]:
    view, options = answer.view, [*options_of(Privacy).values(), options_of(View)["threshold"]]
    meanings = {option.label: option.help for option in options}
    if answer.info.is_trainable:
        meanings["Run"] = "One training of a model. Runs of a setting differ only in their random seed."
    for metric in answer.comparison.metrics_to_show((*LISTED_METRICS, *GAP_METRICS)):
        meanings[definitions.label_of(metric, view.terms)] = definitions.meaning_of(metric, view.terms)
    return [Details("What the terms mean", [Pairs(meanings)])]


def group_changes(answer: Answer, folded: bool) -> list[Block]:
    blocks: list[Block] = []
    for findings in answer.all_findings:
        blocks += [*_subheading(answer, findings), *tables.changes_in_full(findings)]
    return _titled("Each group's change", blocks, folded) if blocks else []


def ratio_chart(answer: Answer) -> list[Block]:
    """Fold the impact ratios away, unless the user has come for them or they are all that there is."""
    comparison, arms = answer.comparison, _arms_with_ratios(answer)
    if not arms:
        return []
    judged, small = parts.by_size(comparison, ["selection_rate"])
    finding, chart = impact.finding(comparison, arms[-1]), impact.chart([(comparison, judged or small)])
    if len(arms) > 1 and (failing := impact.failing(comparison, arms[0])):
        finding += f" Under {arms[0].mention}, the rule fails for {counted(len(failing), 'group')}."
    heading, favourable, *in_full = ratio_tables(answer, with_single_columns=not answer.info.has_outcome)
    if not answer.info.has_outcome:
        return [Statement([finding]), favourable, chart, heading, *in_full]
    if answer.info.is_trainable and not (answer.view.approve or answer.view.reference):
        return [Details("The four-fifths rule", [Paragraph(finding), chart, favourable, *in_full])]
    return [heading, Paragraph(finding), chart, Details("The ratios as a table", [favourable, *in_full])]


def ratio_tables(answer: Answer, with_single_columns: bool = False) -> list[Block]:
    comparison, arms = answer.comparison, _arms_with_ratios(answer)
    if not arms:
        return []
    in_full = impact.by_grouping(comparison, arms, with_single_columns)
    return [Heading("The four-fifths rule"), Note(phrases.favourable_decision(comparison)), *in_full]


def _arms_with_ratios(answer: Answer) -> list[Arm]:
    wanted = {arm.id for arm in (*answer.featured, answer.comparison.baseline)}
    return [arm for arm in answer.comparison.arms_with_scores if arm.id in wanted]


@needs_outcome
def overall(answer: Answer) -> list[Block]:
    return [Heading("Overall"), tables.arm_table(answer.comparison)]


@needs_scores
def run_by_run(answer: Answer) -> list[Block]:
    return [Details("Run by run", [parts.run_chart(answer.comparison)])] if answer.info.is_trainable else []


def receipts(answer: Answer, folded: bool) -> list[Block]:
    blocks: list[Block] = []
    for arm in answer.featured:
        if arm.receipt:
            bounds = Note(" ".join(privacy.attack_bounds(arm.receipt)))
            blocks += [Heading(arm.name, level=3), privacy.receipt_lines(arm.receipt), bounds]
    if spent := [arm.receipt for arm in answer.featured if arm.receipt]:
        return _titled("The privacy guarantee", [*blocks, *privacy.left_out_of_epsilon(*spent)], folded)
    return []


def _subheading(answer: Answer, findings: Findings) -> list[Block]:
    """Say which pair of arms follows, where there are several."""
    heading = Heading(f"{findings.arm.name} against {findings.baseline.mention}", level=3)
    return [heading] if len(answer.all_findings) > 1 else []


def _titled(title: str, blocks: list[Block], folded: bool) -> list[Block]:
    return [Details(title, blocks)] if folded else [Heading(title), *blocks]
