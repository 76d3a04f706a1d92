"""The text and tables of the Remedies tab: what clipping rules and per-group thresholds do to the gaps."""

from dpfair.clipping import RULES
from dpfair.metrics import uncertainty, wording
from dpfair.metrics.definitions import DECISION_METRICS, GAPS, SUMMARY_METRICS, format_change, format_metric, gap_metric
from dpfair.metrics.group_thresholds import with_group_thresholds
from dpfair.sections import cautions, findings_text, page_parts, phrases, tables
from dpfair.sections.blocks import Block, Cell, Details, Note, Notice, Statement, Table
from dpfair.study.clipping_rules import rule_of
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings, findings_for
from dpfair.study.verdicts import GapOutcome, judge

ABOUT_GROUP_THRESHOLDS = Note(
    "Fairlearn's ThresholdOptimizer, fitted on one half of the measured rows and measured on the other, both ways "
    "round. It needs each person's group at decision time, which the law may forbid, and it decides some cases "
    "by lot. ε does not cover the rows that it was fitted on."
)


def clipping_rules(comparison: Comparison) -> list[Block]:
    """Return each clipping rule against standard clipping."""
    rules = [findings for arm in comparison.arms if (findings := findings_for(comparison, arm.name))]
    rows = [
        [
            Cell(rule.name, [RULES[rule_of(comparison.arm(rule.name))].summary]),
            *tables.change_cells(rule.before, rule.after),
        ]
        for rule in rules
    ]
    table = Table.of(["Against standard", *tables.headings(SUMMARY_METRICS, comparison.view.terms)], rows)
    rule_dependence = [caution for rule in rules for caution in findings_text.rule_dependence(rule)]
    return [
        Statement([_how_many_help(rules), *map(_effects_of, rules)]),
        cautions.folded(cautions.all_cautions(comparison) + rule_dependence),
        table,
        Details("Each rule's own figures", [tables.arm_table(comparison), page_parts.legend(comparison)]),
        Note(
            "All rules spend the same ε, noisy counts included, and each has its own cross-validated learning rate. "
            f"About one verdict in twenty is clear by chance, and there are {len(rules) * len(GAPS)} here. The "
            "per-group rule reads each row's group in training and treats the list of groups as public."
        ),
        page_parts.download(comparison.info, "clipping-rules", table.as_frame()),
    ]


def _how_many_help(rules: list[Findings]) -> str:
    if not any(map(_has_a_verdict, rules)):
        return "No verdict is possible on any gap under this view."
    helpful = [rule for rule in rules if findings_text.gaps_with_outcome(rule, GapOutcome.NARROWER)]
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return (
        f"At the same ε, {len(helpful) or 'none'} of {len(rules)} rules clearly {verb} a gap. The table's intervals "
        "say how large a change could have been missed."
    )


def _has_a_verdict(rule: Findings) -> bool:
    return any(not verdict.withheld for verdict in rule.verdicts.values())


def _effects_of(rule: Findings) -> str:
    effects = []
    if narrowed_gaps := findings_text.gaps_with_outcome(rule, GapOutcome.NARROWER):
        effects.append(f"narrows the gap in {narrowed_gaps}")
    if widened_gaps := findings_text.gaps_with_outcome(rule, GapOutcome.WIDER):
        effects.append(f"widens the gap in {widened_gaps}")
    if not effects:
        effects.append("does not clearly change any gap" if _has_a_verdict(rule) else "gets no verdict on any gap")
    sentences = [f"The {rule.name} rule {phrases.join_with_and(effects)}."]
    if rule.auc.direction:
        sentences.append(f"It changes AUC by {format_change(rule.auc.change, is_rate=False)}.")
    return " ".join(sentences)


def group_thresholds(comparison: Comparison, name: str, gap: str) -> list[Block]:
    """Return what becomes of one arm when each group gets the threshold that closes a gap."""
    before, after, passed_over = with_group_thresholds(comparison.metrics[name], gap)
    verdict, accuracy = judge(before, after)[gap], uncertainty.change(before, after, "accuracy")
    by_chance = uncertainty.gap_expected_by_chance(after, gap)
    was, becomes = (format_metric(size, gap_metric(gap)) for size in (verdict.before, verdict.after))
    rate = wording.in_sentence("favourable_rate", after.terms)
    blocks: list[Block] = [
        Statement(
            [
                f"{GAPS[gap].label}: {phrases.full_verdict(verdict)}, from {was} to {becomes}. "
                f"Chance alone would leave {format_metric(by_chance, gap_metric(gap))}.",
                f"Accuracy goes from {accuracy.before:.1%} to {accuracy.after:.1%}, a change of "
                f"{phrases.change_with_interval(accuracy, is_rate=True)}. The {rate} goes from "
                f"{before.mean('favourable_rate'):.1%} to {after.mean('favourable_rate'):.1%}.",
            ]
        )
    ]
    if after.collapse:
        blocks.append(
            Notice([f"With these thresholds the model {phrases.collapse(after.collapse)}, which is not fairer."])
        )

    cells = tables.change_cells(before, after, DECISION_METRICS)
    blocks.append(Table.of(tables.headings(DECISION_METRICS, after.terms), [cells]))

    note = (
        f"Applied to {name} ({phrases.describe_arm(comparison.arm(name))}). Gaps are means over the halves, "
        "so they are noisier, and fewer groups count, than on the Overview. The intervals take the fitted "
        "thresholds as given, and small groups' thresholds are unsteady."
    )
    if passed_over:
        note += f" Too few of one class to fit, so decided as before: {'; '.join(passed_over)}."
    return [*blocks, Note(note)]
