"""The words for single values: an arm, a change with its interval, a verdict, a collapse, a duration."""

import math
from collections.abc import Sequence

from dpfair.metrics import wording
from dpfair.metrics.definitions import GAPS, format_change, format_metric, is_in_points
from dpfair.metrics.gap_groups import extremes
from dpfair.metrics.group_metrics import Collapse, GroupMetrics
from dpfair.metrics.uncertainty import Change
from dpfair.settings.decisions import DecisionTerms
from dpfair.study.arm import Arm
from dpfair.study.verdicts import MIN_RUNS, GapOutcome, Verdict, Withheld

_OUTCOMES = {GapOutcome.NARROWER: "narrower", GapOutcome.WIDER: "wider", GapOutcome.UNCLEAR: "no clear difference"}
_REASONS = {
    Withheld.TOO_FEW_GROUPS: "fewer than two groups count",
    Withheld.TOO_FEW_RUNS: f"it takes {MIN_RUNS} runs",
    Withheld.DIFFERENT_GROUPS: "different groups count for each model",
}


def join_with_and(items: Sequence[str]) -> str:
    """Join items as in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def some_of(items: Sequence[str], most: int = 4) -> str:
    """List the first few items, and count the rest. Semicolons part them, since a group's name may hold a comma."""
    if len(items) > most + 1:
        items = [*items[:most], f"and {len(items) - most} more"]
    return "; ".join(items)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def describe_arm(arm: Arm) -> str:
    if arm.column:
        return f"your own scores, from the column “{arm.column}”"
    if not arm.setting:
        runs = f"; {arm.runs} runs" if arm.runs > 1 else ""
        declared = f", declared as ε {arm.declared_epsilon:g} and not checked" if arm.declared_epsilon else ""
        return f"your own scores{declared}{runs}"
    return f"{arm.setting.describe()}; {arm.runs} {'run' if arm.runs == 1 else 'runs'}"


def mean_of(arm_metrics: GroupMetrics, metric: str) -> str:
    """Write an arm's mean over runs of one metric or gap."""
    return format_metric(arm_metrics.mean(metric), metric)


def from_to(before: float, after: float, metric: str) -> str:
    """Write two values of a metric or gap, as in "87.5% → 93.3%" or "14.9 → 17.3 points"."""
    shares_unit = is_in_points(metric) and not math.isnan(before + after)
    first = f"{100 * before:.1f}" if shares_unit else format_metric(before, metric)
    return f"{first} → {format_metric(after, metric)}"


def within(size: float, is_rate: bool) -> str:
    """Write what an interval rules out, rounded up, as in "within 7 points either way"."""
    hundredths = max(math.ceil(round(100 * size, 4)), 1)
    if not is_rate:
        return f"within {hundredths / 100:.2f} either way"
    return f"within {hundredths} {'point' if hundredths == 1 else 'points'} either way"


def change_size(change: Change, is_rate: bool) -> str:
    """Write how large a change is, as in "+2.4 points". One that rounds to zero has no sign."""
    if math.isnan(change.change):
        return "undefined"
    size = format_change(change.change, is_rate)
    if float(size[1:]) == 0:
        size = size[1:]
    return f"{size} points" if is_rate else size


def signed_points(change: float) -> str:
    return f"{format_change(change, is_rate=True)} points"


def interval(change: Change, is_rate: bool) -> str:
    """Write a change's interval, as in "−1.3 to +6.2". An end that rounds to zero keeps the sign of its side."""
    return f"{format_change(change.low, is_rate)} to {format_change(change.high, is_rate)}"


def change_parts(change: Change, is_rate: bool) -> list[str]:
    """Return a change's size and, if it is defined, its interval in brackets."""
    if math.isnan(change.change):
        return [change_size(change, is_rate)]
    return [change_size(change, is_rate), f"({interval(change, is_rate)})"]


def change_with_interval(change: Change, is_rate: bool) -> str:
    return " ".join(change_parts(change, is_rate))


def collapse(found: Collapse) -> str:
    """Write what a collapsed model does, as in "selects almost nobody in 4 of 10 runs"."""
    if found.terms.are_default:
        words = f"selects almost {'everybody' if found.selects_everybody else 'nobody'}"
    else:
        words = f"has almost everybody {found.terms.positive if found.selects_everybody else found.terms.negative}"
    if found.collapsed_runs < found.runs:
        words += f" in {found.collapsed_runs} of {found.runs} runs"
    return words


def selects(selection_rate: float, terms: DecisionTerms, is_plural: bool = False) -> str:
    """Write what an arm does, as in "selects 20.0%" or "has 80.0% approved"."""
    if terms.are_default:
        return f"{'select' if is_plural else 'selects'} {selection_rate:.1%}"
    return f"{'have' if is_plural else 'has'} {terms.favourable_rate(selection_rate):.1%} {terms.favourable}"


def reason_withheld(verdict: Verdict) -> str | None:
    if isinstance(verdict.withheld, Collapse):
        return f"one model {collapse(verdict.withheld)}"
    return _REASONS[verdict.withheld] if verdict.withheld else None


def short_verdict(verdict: Verdict) -> str:
    return "no verdict" if verdict.withheld else _OUTCOMES[verdict.outcome]


def full_verdict(verdict: Verdict) -> str:
    """Write a verdict and, where it is withheld, the reason."""
    reason = reason_withheld(verdict)
    return f"{short_verdict(verdict)}: {reason}" if reason else short_verdict(verdict)


def highest_and_lowest(arm_metrics: GroupMetrics, gap: str) -> str:
    """Name the two groups that set a gap, with the rows behind each."""
    found = extremes(arm_metrics, gap)
    if not found:
        return "Fewer than two groups reach the minimum count"
    if found.are_level:
        return "All groups that count are level"
    high, low = found.highest, found.lowest
    if found.metric == "selection_rate" and not arm_metrics.terms.favours_positive:  # the share on show is the rest
        high, low = low, high
    words = f"{high.name} ({high.rows:,.0f}) above {low.name} ({low.rows:,.0f})"
    if len(GAPS[gap].metrics) > 1:
        words += f", in {wording.in_sentence(found.metric, arm_metrics.terms)}"
    return words


def duration(seconds: float) -> str:
    """Write a predicted time, no more exactly than an estimate deserves."""
    if seconds < 20:
        return f"{max(1, round(seconds))} s"
    if seconds < 90:
        return f"{5 * round(seconds / 5)} s"
    if seconds < 5400:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"
