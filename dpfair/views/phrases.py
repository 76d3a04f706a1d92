"""The words for single values, such as a change with its interval, and the small print that several views share."""

import math
from collections.abc import Iterable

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

_OUTCOMES = {GapOutcome.NARROWER: "narrower", GapOutcome.WIDER: "wider", GapOutcome.UNCLEAR: "no clear change"}
_REASONS = {
    Withheld.TOO_FEW_GROUPS: "fewer than two groups have enough rows",
    Withheld.TOO_FEW_RUNS: f"a verdict takes {MIN_RUNS} runs",
    Withheld.DIFFERENT_GROUPS: "the groups with enough rows differ between the models",
}

_SEXES = {"Female": "women", "Male": "men", "Women": "women", "Men": "men"}
_ADJECTIVES = (
    *("White", "Black", "Asian", "Hispanic", "American Indian", "Alaska Native", "Mexican American", "Puerto Rican"),
    *("Asian or Pacific Islander", "American Indian or Alaska Native", "Native Hawaiian or Pacific Islander"),
)
"""The values of a sensitive column that read well before "women", "men" and "people"."""

SMALL_GROUP_MARK = "†"
OTHER_INCUMBENT = "These rows are already stored with other scores of a current model. Adding them replaces those."
OUT_OF_FOLD = (
    "To measure every row, a run trains five models, and each scores the fifth of the rows that it did not train on. "
    "ε is that of one model. Any search chose its settings on four fifths of these rows, which flatters them slightly."
)
CONDITIONS = "Another setting, grouping or threshold can give another verdict."


def describe_arm(arm: Arm) -> str:
    if arm.column:
        return f"your own scores, from the column “{arm.column}”"
    if not arm.setting and arm.cut_off is not None:
        return "run on new rows, with its own cut-off"
    if not arm.setting:
        runs = f"; {arm.runs} runs" if arm.runs > 1 else ""
        declared = f", declared as ε {arm.declared_epsilon:g} and not checked" if arm.declared_epsilon else ""
        return f"your own scores{declared}{runs}"
    return f"{arm.setting.describe()}; {arm.runs} {'run' if arm.runs == 1 else 'runs'}"


def members(comparison: Comparison, group: str) -> str:
    """Name a group's people, as in "Black men" or "people in the group “50 and over”"."""
    values = group.split(" · ")
    sexes, others = [each for each in values if each in _SEXES], [each for each in values if each not in _SEXES]
    if len(sexes) > 1 or len(others) > 1 or group in comparison.unknown_groups:
        return f"people in the group “{group}”"
    noun = _SEXES[sexes[0]] if sexes else "people"
    if not others:
        return noun
    return f"{others[0]} {noun}" if others[0] in _ADJECTIVES else f"{noun} in the group “{others[0]}”"


def points(size: float) -> str:
    """Write the size of a change in a rate, without its sign."""
    return f"{100 * abs(size):.1f} points" if abs(size) >= 0.0005 else "under 0.1 points"


def mean_of(arm_metrics: GroupMetrics, metric: str) -> str:
    """Write an arm's mean over runs of one metric or gap."""
    return format_metric(arm_metrics.mean(metric), metric)


def from_to(before: float, after: float, metric: str, to: str = "→") -> str:
    """Write two values of a metric or gap, as in "87.5% → 93.3%" or "14.9 → 17.3 points"."""
    shares_unit = is_in_points(metric) and not math.isnan(before + after)
    first = f"{100 * before:.1f}" if shares_unit else format_metric(before, metric)
    return f"{first} {to} {format_metric(after, metric)}"


def within(size: float, is_rate: bool) -> str:
    """Write what an interval rules out, rounded up, as in "within 7 points either way"."""
    hundredths = max(math.ceil(round(100 * size, 4)), 1)
    if not is_rate:
        return f"within {hundredths / 100:.2f} either way"
    return f"within {hundredths} {'point' if hundredths == 1 else 'points'} either way"


def signed(change: float, is_rate: bool) -> str:
    """Write a change without its unit. One that rounds to zero has no sign."""
    size = format_change(change, is_rate)
    return size[1:] if not math.isnan(change) and float(size[1:]) == 0 else size


def change_size(change: Change, is_rate: bool) -> str:
    """Write how large a change is, as in "+2.4 points"."""
    return signed(change.change, is_rate) + " points" * (is_rate and not math.isnan(change.change))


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
        return "Fewer than two groups have enough rows"
    if found.are_level:
        return "All groups with enough rows are level"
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
        f"These rows are already stored as “{info.about.title}”. That dataset keeps its results, its favourable "
        f"decision and its group names ({names}), unless you change them."
    )


def how_to_read_gaps(comparison: Comparison) -> str:
    over_runs = ", averaged over runs" if comparison.has_several_runs else ""
    return (
        f"A gap is the highest group's value less the lowest group's{over_runs}. It counts the groups with at least "
        f"{comparison.view.min_count:,} people behind their rate, and their number is in brackets. "
        "“Expected by chance” is the gap that this many people would show if all groups were alike."
    )


def how_to_read_changes(findings: Findings) -> str:
    if findings.before.scores.runs > 1 and findings.after.scores.runs > 1:
        return "The intervals allow for chance in both the rows and the training."
    return "The intervals allow for chance in the rows, and not for how a model would vary if it were trained again."


def how_to_read_marks(comparison: Comparison) -> str:
    spread = " A thick line shows how much the runs differ (one standard deviation)." * comparison.has_several_runs
    counted = rows_or_people(comparison.info)
    return f"A thin line is a 95% interval.{spread} The number in brackets is how many {counted} were measured."


def hollow_marks(view: View) -> str:
    return f"A hollow mark's rate applies to under {view.min_count:,} people."


def hollow_if_collapsed(collapsed: Iterable[bool]) -> str:
    return " A hollow mark is a model that gives nearly everybody the same decision." * any(collapsed)


def small_groups(view: View) -> str:
    """Explain the mark on a value that has too few rows behind it."""
    return f"{SMALL_GROUP_MARK} This value rests on under {view.min_count:,} people, so the gaps leave it out."


def about_data(info: DatasetInfo) -> str:
    """Say where the rows come from and what is predicted."""
    return f"{info.about.source}. {what_is_predicted(info)}."


def what_is_predicted(info: DatasetInfo) -> str:
    return f"The outcome to predict: {info.about.outcome}" if info.has_outcome else "No outcome is recorded"


def measured_rows(info: DatasetInfo) -> str:
    is_whole = info.is_out_of_fold or not info.train_rows
    words = [f"all {info.rows:,} rows" if is_whole else f"the {info.test_rows:,} test rows", info.about.test_set]
    words.append(f"({info.people[0 if is_whole else 2]:,} people)" if info.about.person else "")
    return " ".join(filter(None, words))


def rows_or_people(info: DatasetInfo) -> str:
    """Return the word for what a group's size counts. Unless people have several rows, that is people too."""
    return "rows" if info.about.person else "people"


def decision_rule(comparison: Comparison) -> str:
    return "the recorded decisions" if comparison.holds_decisions_alone else comparison.view.describe_rule()


def basis(comparison: Comparison, arm: Arm | None = None) -> str:
    """State the rows and the decision rule behind every figure, and the privacy of the arm that they are about."""
    per_person = " per person," * bool(comparison.info.about.person)
    privacy = f"{arm.privacy.describe()}{per_person} and " if arm and arm.privacy else ""
    return f"Measured on {measured_rows(comparison.info)}, with {privacy}{decision_rule(comparison)}."


def favourable_decision(comparison: Comparison) -> str:
    """Say which decision is taken to be good for the person, since every ratio and every gain rests on that."""
    terms, info = comparison.view.terms, comparison.info
    if info.has_outcome:
        who = f"the model {'predicts' if terms.favours_positive else 'does not predict'} “{info.about.outcome}”"
    elif comparison.holds_decisions_alone:
        is_yes = terms.favours_positive or all(arm.favoured for arm in comparison.arms)
        who = f"the recorded decision is a {'yes' if is_yes else 'no'}"
    else:
        who = f"the score is {'high' if terms.favours_positive else 'low'}"
    return f"A person is {terms.favourable} when {who}, and dpfair takes that to be good for them."


def sensitive_inputs(info: DatasetInfo, setting: Setting) -> str:
    """Say whether a model needs a person's group when it decides."""
    inputs = [column for column in info.sensitive if column in info.inputs_under(setting)]
    if not inputs:
        return "No sensitive column is among the model's inputs, though other columns may stand in for one."
    return f"The model's inputs include {' and '.join(inputs)}, which the law may forbid, as in lending."


def about_search(info: DatasetInfo, study: Study) -> str:
    """Say which search chose a study's settings."""
    same_rows = study.tuned_fingerprint == info.fingerprint
    where = "these training rows" if same_rows else f"other rows ({study.tuned_on})"
    return f"The settings come from the {study.depth} search of {len(study.trials):,} configurations, on {where}."


def what_a_gain_is(comparison: Comparison) -> str:
    or_accuracy = ", rightly or wrongly, or when its accuracy rises" if comparison.info.has_outcome else ""
    return f"A group gains when more of its people are {comparison.view.terms.favourable}{or_accuracy}."
