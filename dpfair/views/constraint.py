"""What training towards parity achieves and what it costs, in sentences."""

import math

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS
from dpfair.analysis.remedies import GAP_OF, ConstraintEffect
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.settings.setting import NOTIONS, PARITY, Constraint
from dpfair.views import headline, phrases, tables
from dpfair.views.blocks import Block, Bullets, Cell, Table

NOT_PROBABILITIES = "Its scores are not probabilities, since the constraint moves them."


def summary(effect: ConstraintEffect, training: str = "Training") -> str:
    """Say whether the constraint narrows its gap, among which groups, and what it costs."""
    if not effect.has_verdict:
        return f"{change(effect, training)}."
    return f"{change(effect, training)}, {among(effect.findings.comparison, effect.constraint)}. {costs(effect)}"


def change(effect: ConstraintEffect, training: str) -> str:
    gap, after = effect.gap, effect.findings.after
    subject = f"{training} towards {NOTIONS[effect.constraint.notion].lower()}"
    if after.collapse:
        return f"{subject} fails here: the model {phrases.collapse(after.collapse)}, which is not fairer"
    if collapse := effect.findings.before.collapse:
        return f"{subject} gets no verdict, since without it the model {phrases.collapse(collapse)}"
    if not effect.has_verdict:
        return f"{subject} gets no verdict, which takes {MIN_RUNS} runs and two groups that count"
    does = {-1: "narrows the gap", 0: "does not clearly change the gap, which goes", 1: "widens the gap"}[gap.direction]
    return f"{subject} {does} {_from_to(effect, gap_metric(GAP_OF[effect.constraint.notion]))}"


def costs(effect: ConstraintEffect) -> str:
    """State every clear cost of a constraint that has a verdict, and of any other say nothing."""
    if not effect.has_verdict:
        return ""
    terms = effect.findings.comparison.view.terms
    found = [
        f"{definitions.in_sentence(metric, terms)} falls {_from_to(effect, metric)}"
        for metric in ("accuracy", "auc", effect.findings.rate)
        if effect.change(metric).direction < 0
    ]
    names = {gap: GAPS[gap].name for gap in GAPS} | {gap: NOTIONS[notion].lower() for notion, gap in GAP_OF.items()}
    found += [f"the {names[gap]} gap widens {_from_to(effect, gap_metric(gap))}" for gap in effect.widened_gaps]
    if not found:
        return "The constraint has no clear cost in accuracy, in AUC or in another gap."
    return f"When the constraint is added, {text.join_with_and(found)}."


def costs_of(comparison: Comparison, arm: Arm) -> str:
    """Return ``costs`` for an arm that is shown with and without its constraint, and nothing for any other."""
    effect = remedies.constraint_effect(comparison, arm)
    if not (effect and effect.has_verdict):
        return ""
    basis = f" Those gaps are {among(effect.findings.comparison, effect.constraint)}." if effect.widened_gaps else ""
    return costs(effect) + basis


def _from_to(effect: ConstraintEffect, metric: str) -> str:
    found = effect.change(metric)
    return f"from {phrases.from_to(found.before, found.after, metric).replace('→', 'to')}"


def among(comparison: Comparison, constraint: Constraint) -> str:
    by = comparison.view.group_by or text.join_with_and(comparison.info.sensitive)
    which = "" if constraint.notion == PARITY else " that have the favourable outcome"
    return f"among the groups by {by} with at least {comparison.view.min_count:,} measured rows{which}"


def remaining_gap(comparison: Comparison, arm: Arm, wanted: Constraint) -> str:
    """State the gap that a constrained arm was trained to close, where there is nothing to hold it against."""
    large = remedies.over_large_groups(comparison.info, [arm], comparison.view, wanted)
    size = phrases.mean_of(large.metrics[arm.id], gap_metric(GAP_OF[wanted.notion]))
    return f"The gap in {NOTIONS[wanted.notion].lower()} is {size}, {among(large, wanted)}."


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
    if not math.isnan(effect.gap.change):
        points.append(_measured(effect))
    return [Table.of([tables.term(metric, terms) for metric in metrics], [cells]), Bullets(points)]


def _levelling(effect: ConstraintEffect) -> list[str]:
    found = effect.levelling
    if not found:
        return []
    if found.rise <= 0:
        how = "wholly by levelling down"
    elif found.fall > 2 * found.rise:
        how = "mostly by levelling down"
    else:
        how = "partly by levelling down" if 2 * found.fall > found.rise else "mostly by lifting the worst-off group"
    terms = effect.findings.comparison.view.terms
    share = definitions.in_sentence("favourable_rate", terms)
    if effect.constraint.notion != PARITY:
        share = f"share {terms.favourable} among those with the favourable outcome"
    moves = [
        f"{phrases.signed_points(size)} for {group}"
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


def _measured(effect: ConstraintEffect) -> str:
    gap = GAP_OF[effect.constraint.notion]
    chance = uncertainty.gap_expected_by_chance(effect.findings.after, gap)
    return (
        f"These gaps are {among(effect.findings.comparison, effect.constraint)}, so they differ from those over all "
        f"groups. If the groups were alike, chance would still show {100 * chance:.1f} points."
    )


def limits(comparison: Comparison, arm: Arm) -> list[str]:
    """Return what holds for a constrained arm under any view."""
    if not arm.setting:
        return []
    info, small = comparison.info, remedies.too_small_to_steer(comparison.info, arm)
    found = [
        f"{phrases.sensitive_inputs(info, arm.setting)} Training reads each row's group either way, and some "
        "settings forbid using it at all.",
        NOT_PROBABILITIES,
    ]
    if small:
        found.append(f"{unsteered(arm, info.train_rows)} Here that is: {text.some_of(small, most=8)}.")
    return found


def unsteered(arm: Arm, train_rows: int) -> str:
    """Say how small a group is too small. It names none, and so may stand on a model card."""
    if not (arm.setting and arm.constraint):
        return ""
    fewest = remedies.fewest_rows(arm.setting, arm.receipt, train_rows)
    which = "" if arm.constraint.notion == PARITY else " with the favourable outcome"
    return (
        f"A group with under about {round(fewest, -1):,.0f} training rows{which} is too "
        f"small to steer{' at this ε' if arm.receipt else ''}, and its gap may remain."
    )
