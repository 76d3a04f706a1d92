"""The Overview: what a setting costs and who pays, as the page, the report and the terminal all show it.

A new section is a function here and its line in ``SECTIONS``.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from dpfair.metrics import wording
from dpfair.metrics.definitions import GAP_METRICS, LISTED_METRICS
from dpfair.sections import (
    arm_charts,
    captions,
    cautions,
    constraint,
    exposure,
    findings_text,
    first_screen,
    gaps,
    group_changes,
    impact,
    page_parts,
    phrases,
    receipts,
    tables,
)
from dpfair.sections.blocks import Block, Bullets, Details, Heading, Note, Notice, Pairs, Paragraph, Statement
from dpfair.sections.provenance import provenance
from dpfair.sections.subject import SCREEN, Medium, Subject
from dpfair.settings.constraint import NOTIONS
from dpfair.settings.option import options_of
from dpfair.settings.privacy import Privacy
from dpfair.settings.view import View
from dpfair.study import remedies, rivals
from dpfair.study.arm_settings import Role
from dpfair.study.findings import differences


def build(subject: Subject) -> list[Block]:
    """Return the blocks of the whole Overview: its title, and then its body."""
    return [*title(subject), *body(subject)]


def body(subject: Subject) -> list[Block]:
    return [block for section in sections(subject) for block in section]


def sections(subject: Subject) -> Iterator[list[Block]]:
    """Yield each section's blocks as soon as they are built, or no blocks for one that does not suit the subject."""
    return (section.build(subject) if section.suits(subject) else [] for section in SECTIONS)


def title(subject: Subject) -> list[Block]:
    comparison, arm = subject.comparison, subject.featured_arms[-1]
    privacy = arm.setting.privacy if arm.setting else None
    if len(comparison.arms) == 1:
        question = ""
    elif privacy and comparison.baseline.role in (Role.INCUMBENT, Role.BOOSTED_TREES):
        question = f"a private model at {privacy.describe()}, against {comparison.baseline.mention}"
    elif differences(comparison, arm):
        question = f"what does this setting cost{f' at {privacy.describe()}' if privacy else ''}?"
    elif arm.setting and arm.setting.constraint:
        aim = NOTIONS[arm.setting.constraint.notion].lower()
        question = f"what do privacy at {privacy.describe()} and {aim} cost?" if privacy else f"what does {aim} cost?"
    elif privacy:
        question = f"what does privacy at {privacy.describe()} cost?"
    else:
        question = "who gains, and who pays?"
    rule = ""
    if subject.on_screen and comparison.view.describe_rule() != View().describe_rule():
        rule = f"Decisions: {comparison.view.describe_rule()}."
    return page_parts.title(comparison.info, question, rule)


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
        blocks += subject.subheading(findings)
        blocks += [Statement(findings_text.answer(findings)), Notice(findings_text.rule_dependence(findings))]
    return blocks


def _answer_in_full(subject: Subject) -> list[Block]:
    """Fold away, for a page, the sentences that a report opens with."""
    sentences = [sentence for findings in subject.findings for sentence in findings_text.answer(findings)]
    return [Details("The findings in full, with their intervals", list(map(Paragraph, sentences)))] if sentences else []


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
            f"{loss} against the same network without privacy."
        )
    ]


def _cautions(subject: Subject) -> list[Block]:
    return [Notice(cautions.about_arms(subject.comparison))]


def _lesser_cautions(subject: Subject) -> list[Block]:
    return [cautions.lesser(subject.comparison)]


def _group_changes(subject: Subject) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's own change")] if subject.findings else []
    for findings in subject.findings:
        blocks += subject.subheading(findings)
        blocks += group_changes.on_screen(findings) if subject.on_screen else group_changes.in_full(findings)
    return blocks


def _impact_ratios(subject: Subject) -> list[Block]:
    """Show the groups on show. An audit and a report add each sensitive column alone."""
    comparison, is_audit = subject.comparison, not subject.comparison.info.has_outcome
    names = [name for name in comparison.metrics if name in (*subject.featured, comparison.baseline.name)]
    if not names:
        return []
    heading, favourable = Heading("Impact ratios: the four-fifths rule"), Note(captions.favourable(comparison))
    in_full = impact.by_grouping(comparison, names, with_single_columns=is_audit or subject.medium is Medium.REPORT)
    if subject.medium is Medium.TERMINAL:
        return [heading, favourable, *in_full, Note(impact.how_to_read(comparison))]
    if subject.medium is Medium.REPORT:
        charts = [impact.chart(comparison, groups) for groups in page_parts.printed_pages(comparison)]
        return [heading, favourable, *in_full, *charts]

    judged, small = page_parts.by_size(comparison, ["selection_rate"])
    finding, chart = impact.finding(comparison, names[-1], most_listed=2), impact.chart(comparison, judged or small)
    if is_audit:  # the ratios are all that it has
        return [Statement([finding]), favourable, chart, heading, *in_full]
    return [heading, Paragraph(finding), chart, Details("The ratios in full", [favourable, *in_full])]


def _overall(subject: Subject) -> list[Block]:
    """Show a table of every arm's summary. A page leaves it out for trained arms, whose runs it draws."""
    if subject.on_screen and subject.comparison.info.is_trainable:
        return []
    return [Heading("Overall"), tables.arm_table(subject.comparison)]


def _run_by_run(subject: Subject) -> list[Block]:
    if not subject.comparison.info.is_trainable:
        return []
    return _section(subject, "Run by run", [arm_charts.run_chart(subject.comparison)])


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
            lines: list[Block] = [receipts.receipt_lines(arm.receipt), Note(" ".join(bounds))]
            blocks += _section(subject, f"Privacy receipt: {arm.name}", lines)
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
        terms["Run"] = "One training of a model. Runs of a setting differ only in their random seed."
    for metric in subject.comparison.metrics_to_show((*LISTED_METRICS, *GAP_METRICS)):
        terms[wording.label(metric, view.terms)] = wording.meaning(metric, view.terms)
    return [Details("What the terms mean", [Pairs(terms)])]


def _provenance(subject: Subject) -> list[Block]:
    return provenance(subject.comparison, subject.command)


def _section(subject: Subject, title: str, blocks: list[Block]) -> list[Block]:
    """Fold blocks away on a page, and elsewhere put them under a heading."""
    return [Details(title, blocks)] if subject.on_screen else [Heading(title), *blocks]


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


_SCREEN_AND_REPORT = (*SCREEN, Medium.REPORT)
_REPORT_AND_TERMINAL = (Medium.REPORT, Medium.TERMINAL)

SECTIONS = (
    # A page opens with what fits on its first screen.
    Section(first_screen.answer, SCREEN),
    Section(first_screen.grave_cautions, SCREEN, needs_scores=False),
    Section(first_screen.figures, SCREEN, needs_outcome=True),
    Section(first_screen.group_charts, SCREEN, needs_outcome=True),
    Section(_lesser_cautions, SCREEN, needs_scores=False),
    Section(gaps.every_row_offer, SCREEN),
    # The others open with the whole answer. A command prints the warnings before it trains.
    Section(_settings, _REPORT_AND_TERMINAL, needs_scores=False),
    Section(_dataset_warnings, [Medium.REPORT], needs_scores=False),
    Section(_answer, _REPORT_AND_TERMINAL),
    Section(_cautions, [Medium.REPORT], needs_scores=False),
    Section(first_screen.figures, [Medium.REPORT], needs_outcome=True),
    # The detail is the same for all.
    Section(_what_privacy_buys),
    Section(_improved_preset),
    Section(_constraint),
    Section(gaps.section, needs_outcome=True),
    Section(first_screen.group_charts, [Medium.REPORT], needs_outcome=True),
    Section(_impact_ratios),
    Section(_group_changes),
    Section(_out_of_fold),
    Section(_overall, needs_outcome=True),
    Section(_answer_in_full, SCREEN),
    Section(_run_by_run, _SCREEN_AND_REPORT),
    Section(_group_tables, _REPORT_AND_TERMINAL, needs_outcome=True),
    Section(_receipts, needs_scores=False),
    Section(_limits, [Medium.REPORT], needs_scores=False),
    Section(_terms, _SCREEN_AND_REPORT),
    Section(_provenance, [Medium.REPORT], needs_scores=False),
)
