"""The Remedies tab: which remedy narrows a gap, at what cost in accuracy, and each remedy in detail."""

import math
from dataclasses import replace

import pandas as pd

from dpfair import text
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, findings_for
from dpfair.analysis.remedies import GAP_OF, GroupThresholds, Remedies
from dpfair.charts import tradeoffs
from dpfair.charts.panels import Panel
from dpfair.charts.tradeoffs import REMEDY_MARKS, Remedy
from dpfair.metrics.definitions import DECISION_METRICS, GAPS, SUMMARY_METRICS, format_change, gap_metric
from dpfair.settings.clipping import RULES
from dpfair.views import checks, constraint, headline, parts, phrases, tables
from dpfair.views.blocks import Block, Cell, Chart, Details, Legend, LegendEntry, Note, Notice, Statement, Table

ABOUT_GROUP_THRESHOLDS = Note(
    "The privacy guarantee would not cover these thresholds, and dpfair cannot export them. They need each person's "
    "group at decision time, which the law may forbid.",
    "Fairlearn's ThresholdOptimizer fits them on one half of the measured rows, and they are measured on the other "
    "half, both ways round. It decides some cases by lot.",
)


def which_remedy_works(lineup: Remedies) -> list[Block]:
    sentences = of_constraint(lineup)
    if found := lineup.by_group_thresholds:
        sentences.append(_of_group_thresholds(found, lineup.comparison, GAP_OF[lineup.wanted.notion]))
        if found.narrow(lineup.gap):
            sentences[-1] += " The privacy guarantee would not cover those thresholds."
    return [Statement(sentences), other_rule(lineup)] if sentences else []


def of_constraint(lineup: Remedies) -> list[str]:
    is_same_network = lineup.start.setting == lineup.no_remedy.setting
    training = "Training" if is_same_network else "Switching to the Improved network and training it"
    return constraint.summary(lineup.effect, training) if lineup.effect else []


def _of_group_thresholds(found: GroupThresholds, comparison: Comparison, gap: str) -> str:
    subject, metric, name = "A separate threshold for each group", gap_metric(gap), constraint.the_gap(comparison, gap)
    if found.after.collapse:
        return f"{subject} fails here, because the model then {phrases.collapse(found.after.collapse)}."
    if not found.narrow(metric):
        return f"{subject} does not clearly narrow {name}."
    sizes = phrases.from_to(found.whole.mean(metric), found.after.mean(metric), metric, "to")
    return f"{subject} narrows {name} from {sizes}."


def is_drawable(lineup: Remedies) -> bool:
    return lineup.no_remedy.id in lineup.comparison.metrics


def other_rule(lineup: Remedies) -> Notice:
    return Notice(list(checks.other_rule(replace(lineup.shown, arms=[lineup.chosen]))), checks.OTHER_RULE.summary)


def remedies_chart(lineup: Remedies, with_thresholds: bool = True) -> Chart:
    """Return each model's accuracy against its gap, with a line from the user's model to the constrained one."""
    table, comparison = _points(lineup, with_thresholds), lineup.comparison
    chance = lineup.effect.by_chance if lineup.effect else math.nan
    name = text.capitalised(constraint.the_gap(comparison, GAP_OF[lineup.wanted.notion]).removeprefix("the "))
    kinds = table.drop_duplicates("remedy").set_index("remedy")["setting"]
    caption = "Up and to the left is better."
    if not math.isnan(chance):
        caption += " The dashed line is the gap that chance would leave among equal groups."
    return Chart(
        lambda font_size: [Panel.of(tradeoffs.accuracy_against_gap(table, lineup.gap, name, chance))],
        "Each model's accuracy against its gap, with and without each remedy. The sentences above give the figures.",
        caption=caption + phrases.hollow_if_collapsed(table["collapsed"]),
        legend=Legend([LegendEntry(REMEDY_MARKS[Remedy(str(kind))], str(kind), each) for kind, each in kinds.items()]),
        download=parts.download(comparison, "remedies", lambda: table.drop(columns=["label", "is_compared"])),
    )


def _points(lineup: Remedies, with_thresholds: bool) -> pd.DataFrame:
    """Label the marks whose gap a sentence gives with that gap, and the constraint's others with their tolerance."""
    arms = [(Remedy.NO_PRIVACY, lineup.baseline), (Remedy.NONE, lineup.no_remedy)]
    arms += [(Remedy.CONSTRAINT, arm) for arm in lineup.constrained]
    if lineup.start.setting != lineup.no_remedy.setting:
        arms.append((Remedy.IMPROVED, lineup.start))
    measured = [(remedy, arm, lineup.comparison.metrics.get(arm.id)) for remedy, arm in arms]
    if with_thresholds and lineup.by_group_thresholds:
        measured.append((Remedy.THRESHOLDS, lineup.no_remedy, lineup.by_group_thresholds.after))
    rows = []
    for remedy, arm, metrics in measured:
        if metrics:
            label = phrases.mean_of(metrics, lineup.gap) if remedy not in (Remedy.NO_PRIVACY, Remedy.IMPROVED) else ""
            if arm.constraint and arm is not lineup.chosen:
                label = f"aims at {100 * arm.constraint.tolerance:g}"
            figures = metrics.mean("accuracy"), metrics.mean(lineup.gap), bool(metrics.collapse)
            is_compared = remedy is Remedy.NONE or arm is lineup.chosen
            rows.append((str(remedy), label, *figures, is_compared, phrases.describe_arm(arm)))
    return pd.DataFrame(rows, columns=["remedy", "label", "accuracy", "gap", "collapsed", "is_compared", "setting"])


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
    table = Table.of(["Against standard clipping", *tables.headings(SUMMARY_METRICS, comparison.view.terms)], rows)
    rule_dependence = [caution for rule in rules for caution in headline.rule_dependence(rule)]
    return [
        Statement([_how_many_help(rules), *map(_effects_of, rules)]),
        Note(phrases.basis(comparison, comparison.baseline)),
        checks.folded(checks.all_cautions(comparison) + rule_dependence),
        table,
        Details("Each rule's own figures", [tables.arm_table(comparison), parts.legend(comparison)]),
        Note(
            f"About one verdict in twenty is clear by chance, and there are {len(rules) * len(GAPS)} here.",
            "All rules spend the same ε, and each has its own cross-validated learning rate. The per-group rule reads "
            "each person's group in training, and treats the list of groups as public.",
        ),
        parts.download(comparison, "clipping-rules", table.as_frame),
    ]


def _how_many_help(rules: list[Findings]) -> str:
    if not any(map(_has_a_verdict, rules)):
        return "No verdict is possible on any gap under this view."
    helpful = [rule for rule in rules if headline.gaps_with_outcome(rule, GapOutcome.NARROWER)]
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return f"At the same ε, {len(helpful) or 'none'} of the {len(rules)} other clipping rules clearly {verb} a gap."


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


def group_thresholds(comparison: Comparison, found: GroupThresholds, gap: str) -> list[Block]:
    """Return what becomes of an arm when each group gets the threshold that closes a gap."""
    metrics = comparison.metrics_to_show(["accuracy", *DECISION_METRICS])
    cells = [phrases.from_to(found.whole.mean(metric), found.after.mean(metric), metric) for metric in metrics]
    note = "A gap under these thresholds is measured on half of the rows, so chance alone makes it somewhat larger."
    if found.passed_over:
        note += f" These groups are too small for a threshold of their own: {'; '.join(found.passed_over)}."
    return [
        Statement([_of_group_thresholds(found, comparison, gap)]),
        Table.of(tables.headings(metrics, comparison.view.terms), [cells]),
        Note(note),
    ]
