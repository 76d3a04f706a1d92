"""The Overview: what a setting costs and who pays, as the page, the report and the terminal all show it.

A new section is a function here and its line in ``SECTIONS``.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import pandas as pd

from dpfair.metrics import wording
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, LISTED_METRICS
from dpfair.metrics.gap_groups import groups_left_out
from dpfair.sections import (
    arm_charts,
    captions,
    cautions,
    constraint,
    exposure,
    findings_text,
    group_changes,
    impact,
    page_parts,
    phrases,
    receipts,
    records,
    tables,
)
from dpfair.sections.blocks import (
    Block,
    Bullets,
    Card,
    Cards,
    Command,
    Details,
    Heading,
    Note,
    Notice,
    Pairs,
    Paragraph,
    Statement,
)
from dpfair.sections.provenance import provenance
from dpfair.settings.constraint import NOTIONS
from dpfair.settings.option import options_of
from dpfair.settings.presets import IMPROVED
from dpfair.settings.privacy import Privacy
from dpfair.settings.view import View
from dpfair.study import remedies, rivals
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import STUDY_ROLES, Role
from dpfair.study.comparison import Comparison
from dpfair.study.exposure import Attack
from dpfair.study.findings import Findings, findings_for

GROUPS_HEADING = "groups"
"""The key of the heading above the group chart."""
UNSETTLED = "unsettled"
"""The key of an answer that the test rows leave partly open."""
_CARDS_WHILE_PRESENTING = ("auc", "selection_rate", "demographic_parity_gap")
_CARDS = (*_CARDS_WHILE_PRESENTING, "equalized_odds_gap")


class Medium(Enum):
    PAGE = auto()
    PRESENTATION = auto()
    """The page in Present mode, whose large type leaves less room."""
    REPORT = auto()
    TERMINAL = auto()


@dataclass(frozen=True)
class Subject:
    """What an Overview is about, and where it will be shown."""

    comparison: Comparison
    featured: tuple[str, ...]
    """The arms that get findings, tables and a receipt. The last gives the title and the headline numbers."""
    medium: Medium
    command: Command | None = None
    """The command that makes a report again. There is none for arms that were put together in Python."""
    attack: Attack | None = None
    """What is stored of the attack on the last featured arm."""

    @property
    def featured_arms(self) -> list[Arm]:
        return [self.comparison.arm(name) for name in self.featured]

    @property
    def on_screen(self) -> bool:
        return self.medium in _SCREEN

    @property
    def groups_by_chart(self) -> list[Sequence[str]]:
        """The groups of each chart that has a row for each. A report has as many as it takes to print them."""
        return [self.comparison.grouping.names] if self.on_screen else page_parts.printed_pages(self.comparison)

    @cached_property
    def findings(self) -> list[Findings]:
        """The findings of each featured arm that can be compared with the baseline."""
        return [found for name in self.featured if (found := findings_for(self.comparison, name))]


def build(subject: Subject) -> list[Block]:
    """Return the blocks of the whole Overview: its title, and then its body."""
    return [*title(subject), *body(subject)]


def body(subject: Subject) -> list[Block]:
    """Return the blocks of every section that suits the medium."""
    return [block for section in SECTIONS if section.suits(subject) for block in section.build(subject)]


def title(subject: Subject) -> list[Block]:
    comparison, arm = subject.comparison, subject.featured_arms[-1]
    privacy = arm.setting.privacy if arm.setting else None
    if len(comparison.arms) == 1:
        question = ""
    elif privacy and comparison.baseline.role in (Role.INCUMBENT, Role.BOOSTED_TREES):
        question = f"a private model at {privacy.describe()}, against {comparison.baseline.name}"
    elif arm.setting and arm.setting.constraint:
        aim = NOTIONS[arm.setting.constraint.notion].lower()
        question = f"what do privacy at {privacy.describe()} and {aim} cost?" if privacy else f"what does {aim} cost?"
    elif privacy:
        question = f"what does privacy at {privacy.describe()} cost?"
    else:
        question = "who gains, and who pays?"
    remark = ""
    if subject.on_screen and arm.role in STUDY_ROLES:
        whose = "" if arm.setting and arm.setting.preset == IMPROVED else "the study's "
        remark = f"Your setting is {whose}{arm.name}, so all its {arm.runs} runs are shown."
    return page_parts.title(comparison.info, question, remark)


def _settings(subject: Subject) -> list[Block]:
    comparison = subject.comparison
    arms = {arm.name: phrases.describe_arm(arm) for arm in comparison.arms}
    rule = "Decisions: as recorded" if comparison.holds_decisions_alone else captions.decisions(comparison.view)
    return [Pairs(arms), Note(f"{rule}.")]


def _dataset_warnings(subject: Subject) -> list[Block]:
    return [Notice(subject.comparison.info.about.warnings)]


def _answer(subject: Subject) -> list[Block]:
    blocks: list[Block] = []
    for findings in subject.findings:
        blocks += _subheading(subject, findings)
        info = subject.comparison.info
        key = UNSETTLED if info.is_trainable and not info.is_out_of_fold and findings.lacks_rows else ""
        sentences = findings_text.answer(findings)
        if subject.on_screen and (subject.comparison.view.approve or subject.comparison.view.reference):
            sentences.insert(1, impact.finding(subject.comparison, findings.name, most_listed=2))
        blocks += [Statement(sentences, key), Notice(findings_text.rule_dependence(findings))]
    return blocks


def _what_privacy_buys(subject: Subject) -> list[Block]:
    line = exposure.what_privacy_buys(subject.attack) if subject.attack and subject.attack.bound else ""
    return [Paragraph(line)] if line else []


def _constraint(subject: Subject) -> list[Block]:
    arm = subject.featured_arms[-1]
    if not (arm.scores and arm.setting and arm.setting.constraint):
        return []
    price = remedies.price_of(subject.comparison, arm.name)
    if not price:
        gap = Paragraph(constraint.remaining_gap(subject.comparison, arm))
        return [Heading("The constraint"), gap, Bullets(constraint.limits(subject.comparison, arm))]
    return [
        Heading("The constraint, and its price"),
        Paragraph(constraint.effect(price)),
        *constraint.price_blocks(price),
    ]


def _improved_preset(subject: Subject) -> list[Block]:
    saving = rivals.saving_by_improved(subject.comparison, subject.featured[-1])
    if not saving:
        return []
    how = "costs clearly less" if saving.costs_less else "ranks clearly better"
    loss = f"{saving.cost:.3f}" if saving.cost >= 0.0005 else "nothing"
    return [
        Paragraph(
            f"The Improved network {how}: at ε {saving.epsilon:.2g} it reaches AUC {saving.lead.after:.3f}, and loses "
            f"{loss} against its own Baseline."
        )
    ]


def _cautions(subject: Subject) -> list[Block]:
    return [Notice(cautions.about_arms(subject.comparison))]


def _headline_numbers(subject: Subject) -> list[Block]:
    """Show the last featured arm or, while that is not trained, the first arm that is."""
    comparison, arm = subject.comparison, subject.featured_arms[-1]
    if not arm.scores:
        arm = comparison.arms_with_scores[0]
    cards = []
    if arm.setting:
        spent = f"{arm.receipt.epsilon:.3g}" if arm.receipt else "no privacy"
        cards.append(Card("ε spent", spent, arm.name, options_of(Privacy)["target_epsilon"].help))
    findings = findings_for(comparison, arm.name)
    for key in comparison.metrics_to_show(_CARDS_WHILE_PRESENTING if subject.medium is Medium.PRESENTATION else _CARDS):
        label, meaning = wording.label(key, comparison.view.terms), wording.meaning(key, comparison.view.terms)
        before = f"from {phrases.mean_of(findings.before, key)}" if findings else ""
        cards.append(Card(label, phrases.mean_of(comparison.metrics[arm.name], key), before, meaning))
    return [Cards(cards)]


def _group_changes(subject: Subject) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's own change")] if subject.findings else []
    for findings in subject.findings:
        blocks += _subheading(subject, findings)
        blocks += group_changes.on_screen(findings) if subject.on_screen else group_changes.in_full(findings)
    return blocks


def _impact_ratios(subject: Subject) -> list[Block]:
    """Show the groups on show. An audit and a report add each sensitive column alone."""
    comparison, is_audit = subject.comparison, not subject.comparison.info.has_outcome
    names = [name for name in comparison.metrics if name in (*subject.featured, comparison.baseline.name)]
    if not names:
        return []
    blocks: list[Block] = [Heading("Impact ratios"), Note(captions.favourable(comparison))]
    charts = [impact.chart(comparison, groups) for groups in subject.groups_by_chart]
    if subject.on_screen and not is_audit:
        table = Details("The ratios as a table", [impact.table(comparison)])
        return [*blocks, *impact.findings(comparison, names), *charts, table]
    blocks += impact.by_grouping(comparison, names, with_single_columns=is_audit or subject.medium is Medium.REPORT)
    return [*blocks, *([Note(impact.how_to_read(comparison))] if subject.medium is Medium.TERMINAL else charts)]


def _gaps(subject: Subject) -> list[Block]:
    """Show the verdict on each gap or, with nothing to compare, the gaps themselves."""
    blocks: list[Block] = [Heading("Gaps between the highest and the lowest group")]
    for findings in subject.findings:
        blocks += _subheading(subject, findings)
        blocks.append(tables.verdict_table(findings, narrow=subject.medium is Medium.PRESENTATION))
        blocks.append(_how_to_read_verdicts(findings))
    if not subject.findings:
        for name, arm in subject.comparison.metrics.items():
            if len(subject.comparison.arms) > 1:
                blocks.append(Heading(f"Gaps of {name}", level=3))
            blocks.append(tables.gap_table(arm))
        blocks.append(Note(captions.how_to_read_gaps(subject.comparison)))
    return blocks


def _how_to_read_verdicts(findings: Findings) -> Details:
    heading = "How to read this"
    arrows = f"Arrows go from {findings.baseline_name} to {findings.name}."
    blocks: list[Block] = [
        Paragraph(f"{arrows} {captions.how_to_read_gaps(findings.comparison)}"),
        Paragraph(f"{captions.how_to_read_changes(findings)} {captions.CONDITIONS}"),
    ]
    left_out = dict.fromkeys(
        group
        for arm in (findings.before, findings.after)
        for gap in findings.verdicts
        for group in groups_left_out(arm, gap)
    )
    if left_out:
        groups = "group" if len(left_out) == 1 else "groups"
        heading += f", and the {len(left_out)} {groups} left out of one or more gaps"
        blocks.append(Paragraph(f"Too few rows behind a rate: {'; '.join(left_out)}."))

    def verdicts() -> pd.DataFrame:
        table = pd.DataFrame.from_dict(records.verdict_records(findings), orient="index")
        return table.reset_index(names="gap").assign(arm=findings.name)

    return Details(heading, [*blocks, page_parts.arms_download(findings.comparison, "verdicts", verdicts)])


def _group_chart(subject: Subject) -> list[Block]:
    metrics = subject.comparison.metrics_to_show(HEADLINE_METRICS)
    charts = [arm_charts.group_chart(subject.comparison, metrics, names) for names in subject.groups_by_chart]
    return [Heading("Group by group", key=GROUPS_HEADING), *charts]


def _overall(subject: Subject) -> list[Block]:
    """Show a table of every arm's summary. A page leaves it out for trained arms, whose runs it draws."""
    if subject.on_screen and subject.comparison.info.is_trainable:
        return []
    return [Heading("Overall"), tables.arm_table(subject.comparison)]


def _run_by_run(subject: Subject) -> list[Block]:
    if not subject.comparison.info.is_trainable:
        return []
    return [Heading("Run by run"), arm_charts.run_chart(subject.comparison)]


def _group_tables(subject: Subject) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's values")]
    for name, arm in subject.comparison.metrics.items():
        if name in subject.featured:
            blocks += [Heading(name, level=3), tables.group_table(arm)]
            if subject.findings:  # without findings, the gaps stand above
                blocks.append(tables.gap_table(arm))
    return [*blocks, Note(captions.small_groups(subject.comparison.view))]


def _receipts(subject: Subject) -> list[Block]:
    blocks: list[Block] = []
    for arm in subject.featured_arms:
        if arm.receipt:
            bounds = [bound.sentence for bound in receipts.attack_bounds(arm.receipt)]
            blocks += [
                Heading(f"Privacy receipt: {arm.name}"),
                receipts.receipt_lines(arm.receipt),
                Note(" ".join(bounds)),
            ]
    if spent := [arm.receipt for arm in subject.featured_arms if arm.receipt]:
        blocks.append(Details("What ε leaves out", [receipts.left_out_of_epsilon(*spent)]))
    return blocks


def _out_of_fold(subject: Subject) -> list[Block]:
    return [Note(captions.OUT_OF_FOLD)] if subject.comparison.info.is_out_of_fold else []


def _limits(subject: Subject) -> list[Block]:
    limits = [
        "A narrower gap does not make a model fair, and “no clear difference” does not show that there is none.",
        "The figures hold for people like those in the measured rows, and take the recorded outcomes as true.",
        *cautions.about_probabilities(subject.comparison),
        *subject.comparison.info.about.caveats,
    ]
    return [Heading("Limits"), Bullets(limits)]


def _terms(subject: Subject) -> list[Block]:
    view, options = subject.comparison.view, [*options_of(Privacy).values(), options_of(View)["threshold"]]
    terms = {option.label: option.help for option in options}
    if subject.comparison.info.is_trainable:
        terms["Run"] = "One trained model. Runs of an arm differ only in their random seed."
    for metric in subject.comparison.metrics_to_show((*LISTED_METRICS, *GAP_METRICS)):
        terms[wording.label(metric, view.terms)] = wording.meaning(metric, view.terms)
    return [Details("What the terms mean", [Pairs(terms)])]


def _provenance(subject: Subject) -> list[Block]:
    return provenance(subject.comparison, subject.command)


def _subheading(subject: Subject, findings: Findings) -> list[Block]:
    """Say which pair of arms follows, where there are several."""
    if len(subject.findings) < 2:
        return []
    return [Heading(f"{findings.name} against {findings.baseline_name}", level=3)]


@dataclass(frozen=True)
class Section:
    build: Callable[[Subject], list[Block]]
    media: Collection[Medium] = tuple(Medium)
    needs_scores: bool = True
    """It is left out until at least one arm is trained."""
    needs_outcome: bool = False

    def suits(self, subject: Subject) -> bool:
        if self.needs_scores and not subject.comparison.metrics:
            return False
        return subject.medium in self.media and (subject.comparison.info.has_outcome or not self.needs_outcome)


_SCREEN = (Medium.PAGE, Medium.PRESENTATION)
_SCREEN_AND_REPORT = (*_SCREEN, Medium.REPORT)
_REPORT_AND_TERMINAL = (Medium.REPORT, Medium.TERMINAL)

SECTIONS = (
    Section(_settings, _REPORT_AND_TERMINAL, needs_scores=False),  # a page has them in the chart's legend
    Section(_dataset_warnings, _SCREEN_AND_REPORT, needs_scores=False),  # a command prints warnings before it trains
    Section(_answer),
    Section(_what_privacy_buys),
    Section(_improved_preset),
    Section(_cautions, _SCREEN_AND_REPORT, needs_scores=False),
    Section(_headline_numbers, _SCREEN_AND_REPORT, needs_outcome=True),
    Section(_constraint),
    Section(_group_changes),
    Section(_out_of_fold),
    Section(_group_chart, _SCREEN_AND_REPORT, needs_outcome=True),
    Section(_impact_ratios),
    Section(_gaps, needs_outcome=True),
    Section(_overall, needs_outcome=True),
    Section(_run_by_run, _SCREEN_AND_REPORT),
    Section(_group_tables, _REPORT_AND_TERMINAL, needs_outcome=True),
    Section(_receipts, needs_scores=False),
    Section(_limits, [Medium.REPORT], needs_scores=False),
    Section(_terms, _SCREEN_AND_REPORT),
    Section(_provenance, [Medium.REPORT], needs_scores=False),
)
