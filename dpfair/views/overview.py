"""What an Overview is about, and the medium that it is built for."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum, auto
from functools import cached_property
from importlib import metadata
from typing import TYPE_CHECKING, Any

import pandas as pd

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.answer import MainComparison
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.analysis.findings import Findings, differences, findings_for, saving_by_improved
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.definitions import GAP_METRICS, GAPS, HEADLINE_METRICS, LISTED_METRICS, METRICS_AND_GAPS, gap_metric
from dpfair.metrics.group_metrics import groups_left_out
from dpfair.metrics.impact import FourFifths
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import NOTIONS, RUNS, Privacy
from dpfair.settings.view import BASELINE, EVALUATE_ON, EXTRA_ARMS, View
from dpfair.text import counted
from dpfair.training.options import SETTING_OPTIONS, option_values
from dpfair.version import __version__
from dpfair.views import as_json, checks, constraint, headline, impact, parts, phrases, privacy, tables
from dpfair.views.blocks import (
    Block,
    Bullets,
    Card,
    Cards,
    Chart,
    Command,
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


class Medium(Enum):
    PAGE = auto()
    PRESENTATION = auto()
    """The page in Present mode, whose large type leaves less room."""
    REPORT = auto()
    TERMINAL = auto()


SCREEN = (Medium.PAGE, Medium.PRESENTATION)


@dataclass(frozen=True)
class Subject:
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
        return self.medium in SCREEN

    @cached_property
    def findings(self) -> list[Findings]:
        """The findings of each featured arm that can be compared with the baseline."""
        return [found for name in self.featured if (found := findings_for(self.comparison, name))]

    @property
    def main_findings(self) -> Findings | None:
        """Those of the last featured arm."""
        return next((found for found in self.findings if found.name == self.featured[-1]), None)

    def subheading(self, findings: Findings) -> list[Block]:
        """Say which pair of arms follows, where there are several."""
        if len(self.findings) < 2:
            return []
        return [Heading(f"{findings.name} against {findings.baseline.mention}", level=3)]


EXTRA_ARMS_PICKER = Slot("extra arms")
_FIGURES_WHILE_PRESENTING = ("accuracy", "auc", "selection_rate", "demographic_parity_gap")
_FIGURES = (*_FIGURES_WHILE_PRESENTING, "equalized_odds_gap")
_GAP_LABELS = {"demographic_parity_gap": "Gap in selection", "equalized_odds_gap": "Gap in errors"}


def headline_blocks(subject: Subject) -> list[Block]:
    """Return the headline or, with nothing to compare, one model's accuracy and the groups at the ends of its gap."""
    if subject.main_findings:
        costs = constraint.costs_of(subject.comparison, subject.featured[-1])
        return [Statement([headline.sentence(subject.main_findings), *filter(None, [costs])])]
    comparison, arm = subject.comparison, subject.featured_arms[-1]
    if not arm.scores or not comparison.info.has_outcome:
        return []
    return [Statement([headline.of_one_model(comparison, arm)])]


def grave_cautions(subject: Subject) -> list[Block]:
    """Return one line for each caution that can change the conclusion."""
    blocks: list[Block] = [*checks.one_line_each(subject.comparison)]
    blocks += map(headline.rule_dependence_in_one_line, subject.findings)
    return [*blocks, *_below_four_fifths(subject)]


def _below_four_fifths(subject: Subject) -> list[Block]:
    """A user who gives a share to approve or a reference group has come for the four-fifths rule."""
    comparison, name, view = subject.comparison, subject.featured[-1], subject.comparison.view
    if not (view.approve or view.reference) or name not in comparison.metrics or not comparison.info.has_outcome:
        return []
    below = impact.judged(comparison, comparison.impact_ratios[name], FourFifths.BELOW)
    if not below:
        return []
    lowest = f"{below[0].group} ({impact.written(below[0].ratio)})"
    summary = f"The four-fifths line is clearly missed for {counted(len(below), 'group')}; the lowest is {lowest}."
    return [Notice([impact.finding(comparison, name), impact.SCREENING_RULE], summary)]


def figures(subject: Subject) -> list[Block]:
    """Show the last featured arm or, while that is not trained, the first arm that is."""
    comparison, arm, terms = subject.comparison, subject.featured_arms[-1], subject.comparison.view.terms
    if not arm.scores:
        arm = comparison.arms_with_scores[0]
    cards = []
    if arm.setting:
        spent = f"{arm.receipt.epsilon:.3g}" if arm.receipt else "no privacy"
        cards.append(Card("ε spent", spent, arm.name, options_of(Privacy)["target_epsilon"].help))
    keys = _FIGURES_WHILE_PRESENTING if subject.medium is Medium.PRESENTATION else _FIGURES
    for key in comparison.metrics_to_show(keys):
        label, meaning = definitions.label_of(key, terms), definitions.meaning_of(key, terms)
        if key in _GAP_LABELS:
            label, meaning = _GAP_LABELS[key], f"{METRICS_AND_GAPS[key].label}. {meaning}"
        remark = _against_baseline(subject.main_findings, key) if subject.main_findings else ""
        cards.append(Card(label, phrases.mean_of(comparison.metrics[arm.name], key), remark, meaning))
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


def group_charts(subject: Subject) -> list[Block]:
    """A report prints every group. A page folds away those too small to judge, which would stretch the axes."""
    comparison, findings = subject.comparison, subject.main_findings
    metrics = comparison.metrics_to_show(HEADLINE_METRICS)
    if not subject.on_screen:
        pages = parts.printed_pages(comparison)
        charts = [parts.group_chart(comparison, metrics, names, findings) for names in pages]
        return [Heading("Group by group"), *charts]

    judged, small = parts.by_size(comparison, metrics)
    if not judged:
        return [parts.group_chart(comparison, metrics, small), EXTRA_ARMS_PICKER]
    blocks: list[Block] = [parts.group_chart(comparison, metrics, judged, findings, keeps_axes_still=True)]
    if small:
        why = f"Each has fewer than {comparison.view.min_count:,} measured rows, so its values are mostly chance."
        chart = replace(parts.group_chart(comparison, metrics, small), legend=None, download=None, key="small")
        blocks.append(Details(f"{counted(len(small), 'group')} too small to judge", [Paragraph(why), chart]))
    return [*blocks, EXTRA_ARMS_PICKER]


EVERY_ROW_OFFER = Slot("every row")
_USUAL_REACH = 0.3
"""The chart's axis runs this far each way, and so stays still, unless an interval runs further."""


def gap_blocks(subject: Subject) -> list[Block]:
    """Show the verdict on each gap or, with nothing to compare, the gaps themselves."""
    blocks: list[Block] = [Heading("Gaps between the highest and the lowest group")]
    for findings in subject.findings:
        blocks += subject.subheading(findings)
        table = tables.verdict_table(findings, narrow=subject.medium is Medium.PRESENTATION)
        heading, how_to_read = _how_to_read_verdicts(findings)
        if subject.on_screen:
            blocks += [Paragraph(headline.gap_verdicts(findings, with_bounds=False)), _verdict_chart(findings)]
            blocks.append(Details(f"The verdicts as a table{heading}", [table, *how_to_read]))
        else:
            blocks += [table, Details(f"How to read this{heading}", how_to_read)]
    if not subject.findings:
        for name, arm in subject.comparison.metrics.items():
            if len(subject.comparison.arms) > 1:
                blocks.append(Heading(f"Gaps of {subject.comparison.mention(name)}", level=3))
            blocks.append(tables.gap_table(arm))
        blocks.append(Note(phrases.how_to_read_gaps(subject.comparison)))
    return blocks


def every_row_offer(subject: Subject) -> list[Block]:
    """Leave room for the offer where the test rows leave part of the answer open."""
    info = subject.comparison.info
    is_unsettled = any(findings.lacks_rows for findings in subject.findings)
    return [EVERY_ROW_OFFER] if info.is_trainable and not info.is_out_of_fold and is_unsettled else []


def _verdict_chart(findings: Findings) -> Chart:
    rows = []
    for gap, verdict in findings.verdicts.items():
        subject = definitions.gap_subject(gap, findings.after.terms).removeprefix("the ")
        row = {
            "subject": text.capitalised(subject),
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
        return table.reset_index(names="gap").assign(arm=findings.name)

    return addition, [*blocks, parts.arms_download(findings.comparison, "verdicts", verdicts)]


def provenance(comparison: Comparison, command: Command | None) -> list[Block]:
    info = comparison.info
    seeds = [f"{arm.name}: 0 to {arm.runs - 1}" for arm in comparison.arms if arm.setting]
    libraries = [f"{name} {metadata.version(name)}" for name in ("torch", "opacus", "numpy")]
    facts = {
        "Data": f"{info.about.source}. {info.about.licence}.",
        "Fingerprint": f"{info.fingerprint} (test rows {info.test_digest})",
        "Seeds": "; ".join([*seeds, "the split and the bootstrap are fixed"]),
        "Written": f"{date.today().isoformat()}, by dpfair {__version__} with {', '.join(libraries)}",
    }
    for arm in comparison.arms:
        if arm.column and arm.scores:  # they are no part of the fingerprint
            digest = hashlib.sha256((arm.favoured or arm.scores).values.tobytes()).hexdigest()[:16]
            facts[arm.name] = f"The column “{arm.column}”, whose measured scores have the hash {digest}"
    if not command:
        return [Heading("Provenance"), Pairs(facts), Note("These results were put side by side in Python.")]
    return [Heading("Provenance"), Pairs(facts), Note("To make this report again:"), command]


def report_command(main: MainComparison, extra_arms: Collection[str]) -> Command:
    """Return the command for the report on a setting with these extra arms."""
    comparison, arm = main.all_arms, main.selected_arm
    words = ["dpfair", "report", comparison.info.about.name]
    if arm.setting:
        words += _flags(SETTING_OPTIONS, option_values(arm.setting))
        words += [RUNS.flag, str(arm.runs)]
    if comparison.info.is_out_of_fold:
        words += [EVALUATE_ON.flag, comparison.info.evaluate_on]
    if comparison.baseline.role not in (None, Role.BASELINE):
        words += [BASELINE.flag, str(comparison.baseline.role)]
    words += _flags(options_of(View), vars(comparison.view))
    shown = [key for key in main.extra_arms if key in extra_arms]
    if shown != main.usual_extra_arms:
        words += [EXTRA_ARMS.flag, ",".join(shown)]
    return Command([*words, "-o", "report.html"])


def _flags(options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
    """Return the flags that give these options these values."""
    words = []
    for name, value in values.items():
        option = options[name]
        if option.type is bool:
            words += option.switch_for(value)
        elif value is not None:
            words += [option.flag, str(value)]
    return words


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
    return parts.title(comparison.info, question, rule)


def _settings(subject: Subject) -> list[Block]:
    comparison = subject.comparison
    arms = {arm.name: phrases.describe_arm(arm) for arm in comparison.arms}
    rule = "Decisions: as recorded" if comparison.holds_decisions_alone else phrases.decision_rule(comparison.view)
    return [Pairs(arms), Note(f"{rule}.")]


def _dataset_warnings(subject: Subject) -> list[Block]:
    return [Notice(subject.comparison.info.about.warnings)]


def _answer(subject: Subject) -> list[Block]:
    blocks: list[Block] = []
    for findings in subject.findings:
        blocks += subject.subheading(findings)
        blocks += [Statement(headline.findings_in_full(findings)), Notice(headline.rule_dependence(findings))]
    return blocks


def _answer_in_full(subject: Subject) -> list[Block]:
    """Fold away, for a page, the sentences that a report opens with."""
    sentences = [sentence for findings in subject.findings for sentence in headline.findings_in_full(findings)]
    return [Details("The findings in full, with their intervals", list(map(Paragraph, sentences)))] if sentences else []


def _what_privacy_buys(subject: Subject) -> list[Block]:
    line = privacy.what_privacy_buys(subject.attack) if subject.attack and subject.attack.bound else ""
    return [Paragraph(line)] if line else []


def _constraint(subject: Subject) -> list[Block]:
    arm = subject.featured_arms[-1]
    if not (arm.scores and arm.setting and arm.setting.constraint):
        return []
    price = remedies.constraint_effect(subject.comparison, arm.name)
    if not price:
        gap = Paragraph(constraint.remaining_gap(subject.comparison, arm))
        return [Heading("The constraint"), gap, Bullets(constraint.limits(subject.comparison, arm))]
    return [
        Heading("The constraint, and its price"),
        Paragraph(constraint.effect(price)),
        *constraint.price_blocks(price),
    ]


def _improved_preset(subject: Subject) -> list[Block]:
    saving = saving_by_improved(subject.comparison, subject.featured[-1])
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
    return [Notice(checks.about_arms(subject.comparison))]


def _lesser_cautions(subject: Subject) -> list[Block]:
    return [checks.lesser(subject.comparison)]


def _group_changes(subject: Subject) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's own change")] if subject.findings else []
    for findings in subject.findings:
        blocks += subject.subheading(findings)
        blocks += tables.changes_on_screen(findings) if subject.on_screen else tables.changes_in_full(findings)
    return blocks


def _impact_ratios(subject: Subject) -> list[Block]:
    """Show the groups on show. An audit and a report add each sensitive column alone."""
    comparison, is_audit = subject.comparison, not subject.comparison.info.has_outcome
    names = [name for name in comparison.metrics if name in (*subject.featured, comparison.baseline.name)]
    if not names:
        return []
    heading, favourable = Heading("Impact ratios: the four-fifths rule"), Note(phrases.favourable_decision(comparison))
    in_full = impact.by_grouping(comparison, names, with_single_columns=is_audit or subject.medium is Medium.REPORT)
    if subject.medium is Medium.TERMINAL:
        return [heading, favourable, *in_full, Note(impact.how_to_read(comparison))]
    if subject.medium is Medium.REPORT:
        charts = [impact.chart(comparison, groups) for groups in parts.printed_pages(comparison)]
        return [heading, favourable, *in_full, *charts]

    judged, small = parts.by_size(comparison, ["selection_rate"])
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
    return _section(subject, "Run by run", [parts.run_chart(subject.comparison)])


def _group_tables(subject: Subject) -> list[Block]:
    blocks: list[Block] = [Heading("Each group's values")]
    for name, arm in subject.comparison.metrics.items():
        if name in subject.featured:
            blocks += [Heading(name, level=3), tables.group_table(arm)]
            if subject.findings:  # without findings, the gaps stand above
                blocks.append(tables.gap_table(arm))
    return [*blocks, Note(phrases.small_groups(subject.comparison.view))]


def _receipts(subject: Subject) -> list[Block]:
    blocks: list[Block] = []
    for arm in subject.featured_arms:
        if arm.receipt:
            bounds = [bound.sentence for bound in privacy.attack_bounds(arm.receipt)]
            lines: list[Block] = [privacy.receipt_lines(arm.receipt), Note(" ".join(bounds))]
            blocks += _section(subject, f"Privacy receipt: {arm.name}", lines)
    if spent := [arm.receipt for arm in subject.featured_arms if arm.receipt]:
        blocks.append(Details("What ε leaves out", [privacy.left_out_of_epsilon(*spent)]))
    return blocks


def _out_of_fold(subject: Subject) -> list[Block]:
    return [Note(phrases.OUT_OF_FOLD)] if subject.comparison.info.is_out_of_fold else []


def _limits(subject: Subject) -> list[Block]:
    limits = [
        "A narrower gap does not make a model fair, and “no clear difference” does not show that there is none.",
        "The figures hold for people like those in the measured rows, and take the recorded outcomes as true.",
        *checks.about_probabilities(subject.comparison),
        *subject.comparison.info.about.caveats,
    ]
    return [Heading("Limits"), Bullets(limits)]


def _terms(subject: Subject) -> list[Block]:
    view, options = subject.comparison.view, [*options_of(Privacy).values(), options_of(View)["threshold"]]
    terms = {option.label: option.help for option in options}
    if subject.comparison.info.is_trainable:
        terms["Run"] = "One training of a model. Runs of a setting differ only in their random seed."
    for metric in subject.comparison.metrics_to_show((*LISTED_METRICS, *GAP_METRICS)):
        terms[definitions.label_of(metric, view.terms)] = definitions.meaning_of(metric, view.terms)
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
    Section(headline_blocks, SCREEN),
    Section(grave_cautions, SCREEN, needs_scores=False),
    Section(figures, SCREEN, needs_outcome=True),
    Section(group_charts, SCREEN, needs_outcome=True),
    Section(_lesser_cautions, SCREEN, needs_scores=False),
    Section(every_row_offer, SCREEN),
    # The others open with the whole answer. A command prints the warnings before it trains.
    Section(_settings, _REPORT_AND_TERMINAL, needs_scores=False),
    Section(_dataset_warnings, [Medium.REPORT], needs_scores=False),
    Section(_answer, _REPORT_AND_TERMINAL),
    Section(_cautions, [Medium.REPORT], needs_scores=False),
    Section(figures, [Medium.REPORT], needs_outcome=True),
    # The detail is the same for all.
    Section(_what_privacy_buys),
    Section(_improved_preset),
    Section(_constraint),
    Section(gap_blocks, needs_outcome=True),
    Section(group_charts, [Medium.REPORT], needs_outcome=True),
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
