"""The sections at the top of the Overview: the headline, the cautions, a row of figures and the group charts."""

from dataclasses import replace

from dpfair.data.tables.words import counted
from dpfair.metrics import uncertainty, wording
from dpfair.metrics.definitions import GAPS, HEADLINE_METRICS, METRICS_AND_GAPS, gap_metric
from dpfair.metrics.impact import FourFifths
from dpfair.sections import arm_charts, cautions, constraint, findings_text, headline, impact, page_parts, phrases
from dpfair.sections.blocks import Block, Card, Cards, Details, Heading, Notice, Paragraph, Slot, Statement
from dpfair.sections.subject import Medium, Subject
from dpfair.settings.option import options_of
from dpfair.settings.privacy import Privacy
from dpfair.study.findings import Findings

EXTRA_ARMS = Slot("extra arms")
_FIGURES_WHILE_PRESENTING = ("accuracy", "auc", "selection_rate", "demographic_parity_gap")
_FIGURES = (*_FIGURES_WHILE_PRESENTING, "equalized_odds_gap")
_GAP_LABELS = {"demographic_parity_gap": "Gap in selection", "equalized_odds_gap": "Gap in errors"}


def answer(subject: Subject) -> list[Block]:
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
    blocks: list[Block] = [*cautions.one_line_each(subject.comparison)]
    blocks += map(findings_text.rule_dependence_in_one_line, subject.findings)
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
        label, meaning = wording.label(key, terms), wording.meaning(key, terms)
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
        pages = page_parts.printed_pages(comparison)
        charts = [arm_charts.group_chart(comparison, metrics, names, findings) for names in pages]
        return [Heading("Group by group"), *charts]

    judged, small = page_parts.by_size(comparison, metrics)
    if not judged:
        return [arm_charts.group_chart(comparison, metrics, small), EXTRA_ARMS]
    blocks: list[Block] = [arm_charts.group_chart(comparison, metrics, judged, findings, keeps_axes_still=True)]
    if small:
        why = f"Each has fewer than {comparison.view.min_count:,} measured rows, so its values are mostly chance."
        chart = replace(arm_charts.group_chart(comparison, metrics, small), legend=None, download=None, key="small")
        blocks.append(Details(f"{counted(len(small), 'group')} too small to judge", [Paragraph(why), chart]))
    return [*blocks, EXTRA_ARMS]
