"""What training towards parity achieves and what it costs, in sentences."""

import math

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS
from dpfair.analysis.remedies import GAP_OF, ConstraintEffect
from dpfair.data.dataset import DatasetInfo
from dpfair.data.people import ROW
from dpfair.metrics import definitions
from dpfair.metrics.definitions import gap_metric
from dpfair.privacy.receipt import trained_on
from dpfair.settings.setting import NOTIONS, PARITY, Constraint
from dpfair.views import headline, phrases, tables
from dpfair.views.blocks import Block, Bullets, Cell, Table

NOT_PROBABILITIES = "The constrained model's scores are not probabilities, because the constraint moves them."


def summary(effect: ConstraintEffect, training: str = "Training") -> list[str]:
    """Say whether the constraint narrows its gap, and then what it costs."""
    return [f"{change(effect, training)}.", *filter(None, [costs(effect)])]


def change(effect: ConstraintEffect, training: str) -> str:
    gap, after = effect.gap, effect.findings.after
    subject = f"{training} towards {NOTIONS[effect.constraint.notion].lower()}"
    if after.collapse:
        return f"{subject} fails here, because the model then {phrases.collapse(after.collapse)}"
    if collapse := effect.findings.before.collapse:
        return f"{subject} gets no verdict, because without it the model {phrases.collapse(collapse)}"
    if not effect.has_verdict:
        return f"{subject} gets no verdict, which takes {MIN_RUNS} runs and two groups with enough rows"
    name, sizes = the_gap(effect.findings.comparison, GAP_OF[effect.constraint.notion]), _from_to(effect, effect.metric)
    if not gap.direction:
        return f"{subject} does not clearly change {name}, which goes {sizes}"
    return f"{subject} {'narrows' if gap.direction < 0 else 'widens'} {name} {sizes}"


def the_gap(comparison: Comparison, gap: str) -> str:
    """Name a gap, with its grouping where there could be another."""
    column = comparison.view.group_by
    by = f" by {column}" if column and len(comparison.info.sensitive) > 1 else ""
    return f"the gap in {definitions.gap_subject(gap, comparison.view.terms)}{by}"


def costs(effect: ConstraintEffect) -> str:
    """State every clear cost of a constraint that has a verdict, and of any other say nothing."""
    if not effect.has_verdict:
        return ""
    comparison = effect.findings.comparison
    names = {"accuracy": "accuracy", "auc": "AUC"}
    names[effect.findings.rate] = f"the {definitions.in_sentence(effect.findings.rate, comparison.view.terms)}"
    found = [f"{names[each]} falls {_from_to(effect, each)}" for each in names if effect.change(each).direction < 0]
    found += [f"{the_gap(comparison, gap)} widens {_from_to(effect, gap_metric(gap))}" for gap in effect.widened_gaps]
    if not found:
        return "The constraint has no clear cost in accuracy, in AUC or in another gap."
    return f"With the constraint, {text.join_with_and(found)}."


def costs_of(comparison: Comparison, arm: Arm) -> list[str]:
    """Return ``summary`` for an arm that is shown with and without its constraint, and nothing for any other."""
    effect = remedies.constraint_effect(comparison, arm)
    return [" ".join(summary(effect))] if effect else []


def _from_to(effect: ConstraintEffect, metric: str) -> str:
    found = effect.change(metric)
    return f"from {phrases.from_to(found.before, found.after, metric, 'to')}"


def remaining_gap(comparison: Comparison, arm: Arm, wanted: Constraint) -> str:
    """State the gap that a constrained arm was trained to close, where there is nothing to hold it against."""
    grouped, gap = remedies.under_constraint(comparison, [arm], wanted), GAP_OF[wanted.notion]
    return (
        f"With the constraint, {the_gap(grouped, gap)} is {phrases.mean_of(grouped.metrics[arm.id], gap_metric(gap))}."
    )


def effect_blocks(effect: ConstraintEffect) -> list[Block]:
    """Return the changes as a table, and what must be said beside them."""
    comparison, terms = effect.findings.comparison, effect.findings.comparison.view.terms
    gaps = [gap_metric(GAP_OF[notion]) for notion in (effect.constraint.notion, effect.other_notion)]
    metrics = comparison.metrics_to_show([gaps[0], "accuracy", "auc", gaps[1], "selection_rate"])
    cells = []
    for metric in metrics:
        change = effect.change(metric)
        parts = phrases.change_parts(change, is_rate=metric != "auc")
        cells.append(Cell(phrases.from_to(change.before, change.after, metric), parts))
    points = [*_levelling(effect), _who_gets_fewer(effect), *limits(comparison, effect.findings.arm)]
    if not math.isnan(effect.by_chance):
        points.insert(
            0, f"Among groups that were all alike, chance would leave a gap of {phrases.points(effect.by_chance)}."
        )
    return [Table.of([tables.term(metric, terms) for metric in metrics], [cells]), Bullets(points)]


def _levelling(effect: ConstraintEffect) -> list[str]:
    found = effect.levelling
    if not found:
        return []
    if found.rise <= 0:
        how = "only because the best-off group loses"
    elif found.fall > 2 * found.rise:
        how = "mostly because the best-off group loses"
    else:
        how = "from both ends" if 2 * found.fall > found.rise else "mostly because the worst-off group gains"
    terms = effect.findings.comparison.view.terms
    share = definitions.in_sentence("favourable_rate", terms)
    if effect.constraint.notion != PARITY:
        share = f"share {terms.favourable} among those with the favourable outcome"
    moves = [
        f"{phrases.signed_points(size)} for {phrases.members(effect.findings.comparison, group)}"
        for group, size in ((found.best_off, -found.fall), (found.worst_off, found.rise))
    ]
    return [f"The gap closes {how}: the {share} moves by {moves[0]}, and by {moves[1]}."]


def _who_gets_fewer(effect: ConstraintEffect) -> str:
    if not effect.findings.may_name_groups:
        return headline.WHY_NO_GROUP
    changes = effect.findings.group_changes
    fewer = changes[(changes["metric"] == effect.findings.rate) & (changes["direction"] < 0)].sort_values("change")
    if fewer.empty:
        return "No group clearly gets fewer favourable decisions."
    listed = [
        f"{row['group']} ({phrases.from_to(row['before'], row['after'], effect.findings.rate)})"
        for _, row in fewer.iterrows()
    ]
    return f"These groups clearly get fewer favourable decisions: {text.some_of(listed)}."


def limits(comparison: Comparison, arm: Arm) -> list[str]:
    """Return what holds for a constrained arm under any view."""
    if not arm.setting:
        return []
    info, small = comparison.info, remedies.too_small_to_steer(comparison.info, arm)
    found = [
        f"Training with a constraint reads each person's group. {phrases.sensitive_inputs(info, arm.setting)}",
        NOT_PROBABILITIES,
    ]
    if small:
        found.append(f"{unsteered(arm, info)} These groups are that small: {text.some_of(small, most=8)}.")
    return found


def unsteered(arm: Arm, info: DatasetInfo) -> str:
    """Say how small a group is too small. It names none, and so may stand on a model card."""
    if not (arm.setting and arm.constraint):
        return ""
    fewest = remedies.fewest_rows(arm.setting, arm.receipt, info.population(bool(arm.privacy)))
    size = trained_on(int(round(fewest, -1)), arm.receipt.unit if arm.receipt else ROW)
    which = "" if arm.constraint.notion == PARITY else " with the favourable outcome"
    return f"The constraint cannot act on a group with under about {size}{which}, so such a group's gap may remain."
