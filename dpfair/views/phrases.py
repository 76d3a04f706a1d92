"""The words for single values, such as a change with its interval, and the small print that several views share."""

import math

from dpfair import text
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS, Findings, GapOutcome, Verdict, Withheld
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions
from dpfair.metrics.definitions import GAPS, format_change, format_metric, is_in_points
from dpfair.metrics.group_metrics import Collapse, GroupMetrics, extremes
from dpfair.metrics.uncertainty import Change
from dpfair.settings.setting import Setting
from dpfair.settings.view import DecisionTerms, View
from dpfair.store.stored_form import Study

_OUTCOMES = {GapOutcome.NARROWER: "narrower", GapOutcome.WIDER: "wider", GapOutcome.UNCLEAR: "no clear difference"}
_REASONS = {
    Withheld.TOO_FEW_GROUPS: "fewer than two groups count",
    Withheld.TOO_FEW_RUNS: f"it takes {MIN_RUNS} runs",
    Withheld.DIFFERENT_GROUPS: "different groups count for each model",
}

SMALL_GROUP_MARK = "†"
OTHER_INCUMBENT = "These rows are already kept with other scores of a current model, which adding them again drops."
OUT_OF_FOLD = (
    "A run is five models, each of which scores the fifth of the rows that it did not train on; ε is that of one. "
    "Every row is thus a test row, and ε does not cover the figures. Any search chose the settings on four fifths of "
    "these rows, which flatters them slightly."
)
CONDITIONS = (
    "Each finding holds for these models, these groups and this decision rule. Another setting, grouping or "
    "threshold can give another verdict."
)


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
        words += f", in {definitions.in_sentence(found.metric, arm_metrics.terms)}"
    return words


def already_kept(info: DatasetInfo) -> str:
    names = text.some_of([" · ".join(group) for group in info.shown_groups])
    return (
        f"These rows are already kept as “{info.about.title}”. Its results, its favourable decision and its group "
        f"names ({names}) stay as they are, unless you change them."
    )


def how_to_read_gaps(comparison: Comparison) -> str:
    over_runs = ", averaged over runs" if comparison.has_several_runs else ""
    return (
        f"A gap is the highest group's value less the lowest's{over_runs}; between rates, it is in percentage points. "
        "“Expected by chance” is the gap that sampling would show if all groups were alike. The rows behind each "
        "group's rate are in brackets."
    )


def how_to_read_changes(findings: Findings) -> str:
    if findings.before.scores.runs > 1 and findings.after.scores.runs > 1:
        luck = "Intervals allow for the luck of both rows and runs."
    else:
        luck = "Intervals allow for the luck of the rows, and not for how a single model would vary if trained again."
    return f"{luck} A change is easier to show in a large group, so a small one may lose more without being named."


def how_to_read_marks(comparison: Comparison, has_flags: bool = False, has_hollow_marks: bool = True) -> str:
    if comparison.has_several_runs:
        sentences = ["Marks are means over runs, thick lines their spread (±1 sd), thin lines 95% intervals."]
    else:
        sentences = ["Lines are 95% intervals."]
    sentences.append("Measured rows are in brackets.")
    if has_flags:
        sentences.append(
            "▲ and ▼ give a clear change, for a rate in points. It can be clear although the lines overlap, because "
            "both models are measured on the same people."
        )
    if has_hollow_marks:
        sentences.append("Hollow marks have too few rows behind them and are left out of the gaps.")
    else:
        sentences.append(
            "Groups that have the favourable outcome least often come first. Lines end at the axis's edge."
        )
    return " ".join(sentences)


def small_groups(view: View) -> str:
    """Explain the mark on a value that has too few rows behind it."""
    return f"{SMALL_GROUP_MARK} Fewer than {view.min_count} rows behind this value, so it is left out of the gaps."


def decision_rule(view: View) -> str:
    return f"Decisions: {view.describe()}"


def about_rows(info: DatasetInfo) -> str:
    """Say where the rows come from, which were measured, and what is predicted."""
    return f"{info.about.source}. {measured_on(info)}. {what_is_predicted(info)}."


def whole_table(info: DatasetInfo) -> str:
    return f"{info.about.source}. The table has {info.rows:,} rows."


def measured_on(info: DatasetInfo) -> str:
    measured = f"{info.test_rows:,} test rows of {info.rows:,}" if info.train_rows else f"all {info.rows:,} rows"
    if info.is_out_of_fold:
        models = "dpfair's models" if info.about.incumbent else "models"
        measured = f"all {info.rows:,} rows, each scored by {models} that did not train on it"
    return f"Measured on {measured}"


def what_is_predicted(info: DatasetInfo) -> str:
    return f"Predicts: {info.about.outcome}" if info.has_outcome else "No outcome is recorded"


def favourable_decision(comparison: Comparison) -> str:
    """Say which decision is taken to be good for the person, since every ratio and every gain rests on that."""
    terms, info = comparison.view.terms, comparison.info
    if info.has_outcome:
        who = f"“{info.about.outcome}” is {'' if terms.favours_positive else 'not '}predicted"
    elif comparison.holds_decisions_alone:
        is_yes = terms.favours_positive or all(arm.favoured for arm in comparison.arms)
        who = f"the recorded decision is a {'yes' if is_yes else 'no'}"
    else:
        who = f"the score is {'high' if terms.favours_positive else 'low'}"
    return f"A person is {terms.favourable} when {who}, and that is taken to be good for them."


def sensitive_inputs(info: DatasetInfo, setting: Setting) -> str:
    """Say whether a model needs a person's group when it decides."""
    inputs = [column for column in info.sensitive if setting.with_sensitive and column in info.columns]
    if not inputs:
        return "No sensitive column is among the model's inputs, though other columns may stand in for one."
    return (
        f"The model's inputs include {' and '.join(inputs)}, so it needs each person's group when it decides. In some "
        "settings, such as lending, the law may forbid that."
    )


def about_search(info: DatasetInfo, study: Study) -> str:
    """Say which search chose a study's settings."""
    same_rows = study.tuned_fingerprint == info.fingerprint
    where = "these training rows" if same_rows else f"other rows ({study.tuned_on})"
    return f"The settings come from the {study.depth} search of {len(study.trials):,} configurations, on {where}."
