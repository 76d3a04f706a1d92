"""The Remedies tab: which remedy narrows a gap, at what cost in accuracy, and each remedy in detail."""

from dataclasses import replace

import pandas as pd

from dpfair import text
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, findings_for, judge
from dpfair.analysis.remedies import GAP_OF, Remedies
from dpfair.charts import tradeoffs
from dpfair.charts.panels import Panel
from dpfair.charts.tradeoffs import REMEDY_MARKS, Remedy
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.by_fairlearn import with_group_thresholds
from dpfair.metrics.definitions import DECISION_METRICS, GAPS, SUMMARY_METRICS, format_change, format_metric, gap_metric
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.settings.clipping import RULES
from dpfair.views import checks, constraint, headline, parts, phrases, tables
from dpfair.views.blocks import Block, Cell, Chart, Details, Legend, LegendEntry, Note, Notice, Statement, Table

ABOUT_GROUP_THRESHOLDS = Note(
    "Fairlearn's ThresholdOptimizer, fitted on one half of the measured rows and measured on the other, both ways "
    "round. It needs each person's group at decision time, which the law may forbid, and it decides some cases "
    "by lot. ε does not cover the rows that it was fitted on."
)


def which_remedy_works(lineup: Remedies) -> list[Block]:
    """Say which remedy works here."""
    sentences = [constraint.summary(lineup.effect, what_is_trained(lineup))] if lineup.effect else []
    sentences += [*_of_clipping_rules(lineup), *_of_group_thresholds(lineup)]
    return [Statement(sentences), other_rule(lineup)] if sentences else []


def is_drawable(lineup: Remedies) -> bool:
    return lineup.no_remedy.id in lineup.comparison.metrics


def what_is_trained(lineup: Remedies) -> str:
    return "Training" if lineup.start.setting == lineup.no_remedy.setting else "Training the Improved network"


def other_rule(lineup: Remedies) -> Notice:
    return Notice(list(checks.other_rule(replace(lineup.shown, arms=[lineup.chosen]))), checks.OTHER_RULE.summary)


def remedies_chart(lineup: Remedies, with_other_remedies: bool = True) -> Chart:
    """Return the constraint's curve and, unless they are left out, the clipping rules and the group thresholds."""
    table, view = _points(lineup, with_other_remedies), lineup.comparison.view
    chance = uncertainty.gap_expected_by_chance(
        lineup.comparison.metrics[lineup.no_remedy.id], GAP_OF[lineup.wanted.notion]
    )
    entries = [
        LegendEntry(REMEDY_MARKS[Remedy(each)], each, _what_is(Remedy(each), lineup))
        for each in table["remedy"].unique()
    ]
    caption = "Up and to the left is better. The dashed line is the gap that chance would show among equal groups."
    if Remedy.CONSTRAINT in set(table["remedy"]):
        caption += " A tolerance is the gap, in points, that training may leave."
    if table["collapsed"].any():
        caption += " A hollow mark selects almost nobody or everybody."
    if Remedy.THRESHOLDS in set(table["remedy"]):
        caption += " Group thresholds are measured on halves of the rows, so chance leaves them a larger gap."
    return Chart(
        lambda font_size: [Panel.of(tradeoffs.accuracy_against_gap(table, lineup.gap, chance))],
        caption=caption,
        legend=Legend(entries, small_print=phrases.decision_rule(view)),
        download=parts.download(lineup.shown.info, "remedies", table, phrases.decision_rule(view)),
    )


def _what_is(remedy: Remedy, lineup: Remedies) -> str:
    privacy = lineup.start.privacy
    return {
        Remedy.CONSTRAINT: f"the Improved network at {privacy.describe() if privacy else 'no privacy'}",
        Remedy.CLIPPING: text.join_with_and([arm.name for arm in lineup.clipping_rules[1:]]),
        Remedy.THRESHOLDS: "applied with no other remedy",
    }.get(remedy, "")


def _points(lineup: Remedies, with_other_remedies: bool) -> pd.DataFrame:
    marks = [(Remedy.NO_PRIVACY, lineup.baseline, "")]
    marks.append((Remedy.NONE, lineup.no_remedy, ""))
    if with_other_remedies:
        marks += [(Remedy.CLIPPING, arm, "") for arm in lineup.clipping_rules[1:]]
    for arm in lineup.constrained:
        if arm.constraint:
            marks.append((Remedy.CONSTRAINT, arm, f"tolerance {100 * arm.constraint.tolerance:g}"))
    if lineup.start.setting != lineup.no_remedy.setting:
        marks.append((Remedy.IMPROVED, lineup.start, ""))
    measured = [(remedy, lineup.comparison.metrics.get(arm.id), label, arm) for remedy, arm, label in marks]
    if with_other_remedies and lineup.by_group_thresholds:
        measured.append((Remedy.THRESHOLDS, lineup.by_group_thresholds[1], "", lineup.no_remedy))
    rows = [
        (
            str(remedy),
            label,
            each.mean("accuracy"),
            each.mean(lineup.gap),
            bool(each.collapse),
            phrases.describe_arm(arm),
        )
        for remedy, each, label, arm in measured
        if each
    ]
    table = pd.DataFrame(rows, columns=["remedy", "label", "accuracy", "gap", "collapsed", "setting"])
    is_start = table["remedy"] == (Remedy.NONE if lineup.start.setting == lineup.no_remedy.setting else Remedy.IMPROVED)
    on_curve = pd.concat([table[table["remedy"] == Remedy.CONSTRAINT], table[is_start]]).index
    return table.assign(place_on_curve=pd.Series(range(len(on_curve)), on_curve))


def _narrows(before: GroupMetrics, after: GroupMetrics, gap: str) -> bool:
    return not (before.collapse or after.collapse) and uncertainty.change(before, after, gap).direction < 0


def _of_clipping_rules(lineup: Remedies) -> list[str]:
    measured = lineup.comparison.metrics
    names = [arm.id for arm in lineup.clipping_rules]
    if not names or not measured.keys() >= set(names):
        return []
    helpful = [name for name in names[1:] if _narrows(measured[names[0]], measured[name], lineup.gap)]
    if not helpful:
        return [f"None of the {len(names) - 1} other clipping rules clearly narrows this gap."]
    return [f"Of the other clipping rules, these clearly narrow it: {text.join_with_and(helpful)}."]


def _of_group_thresholds(lineup: Remedies) -> list[str]:
    if not lineup.by_group_thresholds:
        return []
    if not _narrows(*lineup.by_group_thresholds, lineup.gap):
        return ["A threshold for each group does not clearly narrow it."]
    return [
        "A threshold for each group narrows it, but lies outside ε, needs each person's group and cannot be exported."
    ]


def clipping_rules(comparison: Comparison) -> list[Block]:
    """Return each clipping rule against standard clipping."""
    rules = [findings for arm in comparison.arms if (findings := findings_for(comparison, arm))]
    rows = [
        [
            Cell(rule.arm.name, [RULES[rule.arm.id].summary]),
            *tables.change_cells(rule.before, rule.after),
        ]
        for rule in rules
    ]
    table = Table.of(["Against standard", *tables.headings(SUMMARY_METRICS, comparison.view.terms)], rows)
    rule_dependence = [caution for rule in rules for caution in headline.rule_dependence(rule)]
    return [
        Statement([_how_many_help(rules), *map(_effects_of, rules)]),
        checks.folded(checks.all_cautions(comparison) + rule_dependence),
        table,
        Details("Each rule's own figures", [tables.arm_table(comparison), parts.legend(comparison)]),
        Note(
            "All rules spend the same ε, noisy counts included, and each has its own cross-validated learning rate. "
            f"About one verdict in twenty is clear by chance, and there are {len(rules) * len(GAPS)} here. The "
            "per-group rule reads each row's group in training and treats the list of groups as public."
        ),
        parts.download(comparison.info, "clipping-rules", table.as_frame()),
    ]


def _how_many_help(rules: list[Findings]) -> str:
    if not any(map(_has_a_verdict, rules)):
        return "No verdict is possible on any gap under this view."
    helpful = [rule for rule in rules if headline.gaps_with_outcome(rule, GapOutcome.NARROWER)]
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return (
        f"At the same ε, {len(helpful) or 'none'} of {len(rules)} rules clearly {verb} a gap. The table's intervals "
        "say how large a change could have been missed."
    )


def _has_a_verdict(rule: Findings) -> bool:
    return any(not verdict.withheld for verdict in rule.verdicts.values())


def _effects_of(rule: Findings) -> str:
    effects = []
    if narrowed_gaps := headline.gaps_with_outcome(rule, GapOutcome.NARROWER):
        effects.append(f"narrows the gap in {narrowed_gaps}")
    if widened_gaps := headline.gaps_with_outcome(rule, GapOutcome.WIDER):
        effects.append(f"widens the gap in {widened_gaps}")
    if not effects:
        effects.append("does not clearly change any gap" if _has_a_verdict(rule) else "gets no verdict on any gap")
    sentences = [f"The {rule.arm.name} rule {text.join_with_and(effects)}."]
    if rule.auc.direction:
        sentences.append(f"It changes AUC by {format_change(rule.auc.change, is_rate=False)}.")
    return " ".join(sentences)


def group_thresholds(comparison: Comparison, arm: Arm, gap: str) -> list[Block]:
    """Return what becomes of one arm when each group gets the threshold that closes a gap."""
    before, after, passed_over = with_group_thresholds(comparison.metrics[arm.id], gap)
    verdict, accuracy = judge(before, after)[gap], uncertainty.change(before, after, "accuracy")
    by_chance = uncertainty.gap_expected_by_chance(after, gap)
    was, becomes = (format_metric(size, gap_metric(gap)) for size in (verdict.before, verdict.after))
    rate = definitions.in_sentence("favourable_rate", after.terms)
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
        f"Applied to {arm.name} ({phrases.describe_arm(arm)}). Gaps are means over the halves, "
        "so they are noisier, and fewer groups count, than on the Overview. The intervals take the fitted "
        "thresholds as given, and small groups' thresholds are unsteady."
    )
    if passed_over:
        note += f" Too few of one class to fit, so decided as before: {'; '.join(passed_over)}."
    return [*blocks, Note(note)]
