"""What the headline says: what an arm costs and who pays, counted in people, and the same findings in full."""

import math

from dpfair import text
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import MIN_RUNS, AtSameRate, Findings, GapOutcome, GroupChange, WhoPays, differences
from dpfair.metrics import definitions
from dpfair.metrics.definitions import GAPS, format_change
from dpfair.settings.view import DecisionTerms
from dpfair.views import phrases
from dpfair.views.blocks import Notice

_NEGLIGIBLE = 0.02
"""Where the rows rule out a change of this size in every group, nobody is left in doubt."""
_SLIGHT_CHANGE_IN_AUC = 0.01

_INCOME = ("earn over $50,000", "earn $50,000 or less")
_OUTCOMES = {
    "adult": _INCOME,
    "lsac": ("pass", "fail"),
    "acs-income": _INCOME,
    "acs-employment": ("have a job", "have no job"),
}
"""For each built-in dataset, what people with and without the outcome do."""
_SEXES = {"Female": "women", "Male": "men"}
_ADJECTIVES = ("White", "Black", "Asian", "American Indian", "Mexican American", "Puerto Rican")
"""The values of a sensitive column that read well before "women", "men" and "people"."""

WHY_NO_GROUP = f"No group can be judged: that takes {MIN_RUNS} runs of each model, and a rule that suits the scores."


def sentence(findings: Findings) -> str:
    if not findings.comparison.info.has_outcome:
        return who_pays(findings)
    if not findings.has_enough_runs:
        return cost(findings)
    return f"{cost(findings)} {who_pays(findings)}"


def cost(findings: Findings) -> str:
    """State the change in accuracy. Where that hides or contradicts a clear change in ranking, state that too."""
    accuracy = findings.accuracy
    if not findings.has_enough_runs:
        return f"Accuracy goes from {accuracy.before:.1%} to {accuracy.after:.1%}, but a verdict takes {MIN_RUNS} runs."
    ranking = findings.auc.direction if findings.has_comparable_auc and not math.isnan(findings.auc.change) else 0
    how_much = "slightly " if abs(findings.auc.change) < _SLIGHT_CHANGE_IN_AUC else ""
    ranks = f"ranks people {how_much}{'better' if ranking > 0 else 'less well'}"
    model, than = findings.arm.subject, f" than {findings.baseline.mention}"
    if _is_cost_of_privacy(findings):
        model, than = "With privacy, the model", ""

    if findings.threshold_is_unsuited or not accuracy.direction:
        if ranking:
            return f"{model} {ranks}{than}."
        if findings.threshold_is_unsuited:
            return f"{model} ranks people neither clearly better nor worse{than}."
        return f"{model} is not clearly more or less accurate{than}."

    count, total = out_of(accuracy.change)
    decisions = "decision" if count.removeprefix("under ") == "1" else "decisions"
    but = f", but {ranks}" if ranking == -accuracy.direction else ""
    if _is_cost_of_privacy(findings) and accuracy.direction < 0 and not but:
        return f"Privacy costs {count} more wrong {decisions} in every {total}."
    more = "more" if accuracy.direction < 0 else "fewer"
    return f"{model} makes {count} {more} wrong {decisions} in {total}{than}{but}."


def _is_cost_of_privacy(findings: Findings) -> bool:
    """An arm that has a name of its own keeps it, since it may be one of several."""
    is_private = findings.arm.privacy and not findings.arm.constraint and findings.baseline.role is Role.BASELINE
    return bool(is_private and findings.arm.name_is_description and not differences(findings.comparison, findings.arm))


def who_pays(findings: Findings) -> str:
    largest, groups = findings.who_pays, len(findings.comparison.grouping.names)
    if not findings.has_enough_runs:
        return f"No group can be judged on fewer than {MIN_RUNS} runs."
    if not largest:
        return "No group can be judged under this decision rule."
    if not largest.groups_judged:
        return "No group has rows enough to be judged."
    if loss := findings.largest_loss:
        others = "; other groups may lose more" if loss.larger_unclear else ""
        return f"{change_in_people(findings.comparison, loss)}{others}."
    if largest.groups_judged == groups and largest.largest_plausible < _NEGLIGIBLE:
        return "No group's decisions clearly get worse."
    return "No group's decisions clearly get worse, but the rows are too few to be sure."


def of_one_model(comparison: Comparison, arm: Arm) -> str:
    """With nothing to compare, state a model's accuracy and its gap in selection."""
    metrics, terms = comparison.metrics[arm.id], comparison.view.terms
    right = f"{arm.subject} gets {100 * metrics.mean('accuracy'):.0f} decisions in 100 right."
    if math.isnan(gap := metrics.mean("demographic_parity_gap")):
        return f"{right} Fewer than two groups have rows enough to be compared."
    return f"{right} The share {terms.favourable} differs between groups by up to {100 * gap:.0f} in 100."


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


def with_favourable_outcome(comparison: Comparison) -> str:
    """Say what the people with the favourable outcome do, as in "pass"."""
    yes, no = _OUTCOMES.get(comparison.info.about.name, ("have the outcome yes", "have the outcome no"))
    return yes if comparison.view.terms.favours_positive else no


def out_of(share: float) -> tuple[str, str]:
    """Write a share's size as so many out of 100 or, where that would be under one, out of 1,000."""
    if abs(share) >= 0.0095:
        return f"{100 * abs(share):.0f}", "100"
    return (f"{1000 * abs(share):.0f}" if abs(share) >= 0.00095 else "under 1"), "1,000"


def change_in_people(comparison: Comparison, change: GroupChange) -> str:
    """Write a group's change in a rate as a sentence, without its full stop."""
    terms, outcomes = comparison.view.terms, _OUTCOMES.get(comparison.info.about.name)
    yes, no = (f"who {each}" for each in outcomes) if outcomes else ("whose outcome is yes", "whose outcome is no")
    positive, negative = terms.positive, terms.negative
    if outcomes and terms.are_default:
        positive, negative = (f"predicted to {each}" for each in outcomes)
    among, fate = {
        "fnr": (f" {yes}", negative),
        "fpr": (f" {no}", positive),
        "selection_rate": ("", positive),
        "favourable_rate": ("", terms.favourable),
        "accuracy": ("", "judged wrongly"),
    }[change.metric]
    is_more = (change.change < 0) if change.metric == "accuracy" else (change.change > 0)
    count, total = out_of(change.change)
    verb = "is" if count.removeprefix("under ") == "1" else "are"
    who = members(comparison, change.group)
    return f"Of {total} {who}{among}, {count} {'more' if is_more else 'fewer'} {verb} {fate}"


def findings_in_full(findings: Findings) -> list[str]:
    """Return the sentences that answer the Overview's question, the headline first."""
    if not findings.comparison.info.has_outcome:
        return who_pays_in_full(findings)
    return [
        cost_in_full(findings),
        *what_differs(findings.comparison, findings.arm).sentences,
        *who_pays_in_full(findings),
        gap_verdicts(findings),
    ]


def what_differs(comparison: Comparison, arm: Arm) -> Notice:
    """Say what else than privacy sets an arm apart from the baseline, since that too can cause a gain or a loss."""
    found, baseline = differences(comparison, arm), comparison.baseline
    if not found:
        return Notice([])
    values = [f"{label} ({_value(after)} against {_value(before)})" for label, (before, after) in found.items()]
    sentences = [f"{arm.subject} differs from {baseline.mention} in {text.join_with_and(values)}."]
    if arm.receipt or baseline.receipt:
        sentences.append("The comparison shows those changes together with any in privacy.")
        return Notice(sentences, f"The two models differ in more than privacy: {text.join_with_and(list(found))}.")
    tuned = [each.setting.model for each in comparison.study_arms if each.role is Role.TUNED_DP]
    if arm.setting and arm.setting.model in tuned:
        sentences.append("It is the network that was tuned for privacy, which is not the best one without privacy.")
    return Notice(sentences, f"Neither model is private. They differ in {text.join_with_and(list(found))}.")


def _value(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def cost_in_full(findings: Findings) -> str:
    """State ``cost``, and then the figures that it rests on."""
    auc, accuracy = findings.auc, findings.accuracy
    if math.isnan(auc.change):
        return f"{cost(findings)} AUC is undefined, because every row has the same outcome."
    levels = f"AUC goes from {auc.before:.3f} to {auc.after:.3f}"
    if not findings.has_enough_runs:
        return f"{cost(findings)} {levels}."
    change = f"{phrases.change_size(auc, is_rate=False)} (95% interval {phrases.interval(auc, is_rate=False)})"
    caveat = "" if findings.has_comparable_auc else ", but that of decisions cannot be compared with that of scores"
    return (
        f"{cost(findings)} {levels}, a change of {change}{caveat}. Accuracy goes from {accuracy.before:.1%} to "
        f"{accuracy.after:.1%}, {phrases.change_with_interval(accuracy, is_rate=True)}."
    )


def gaps_with_outcome(findings: Findings, outcome: GapOutcome) -> str:
    """List the gaps that have this outcome, as in "demographic parity and AUC"; empty if there is none."""
    verdicts = findings.verdicts.items()
    return text.join_with_and(
        [GAPS[gap].name for gap, verdict in verdicts if verdict.outcome is outcome and not verdict.withheld]
    )


def gap_verdicts(findings: Findings, with_bounds: bool = True) -> str:
    """Say what becomes of each gap and, for those that are unclear, how large a change could have been missed."""
    terms = findings.comparison.view.terms
    wider, narrower, unclear, withheld = [], [], [], []
    for gap, verdict in findings.verdicts.items():
        subject = definitions.gap_subject(gap, terms)
        if verdict.withheld:
            withheld.append(subject)
        elif verdict.outcome is GapOutcome.WIDER:
            wider.append(subject)
        elif verdict.outcome is GapOutcome.NARROWER:
            narrower.append(subject)
        else:
            bound = phrases.within(verdict.largest_plausible, GAPS[gap].is_rate)
            unclear.append(f"{subject} ({bound})" if with_bounds else subject)

    sentences = []
    if wider:
        sentences.append(f"The groups move further apart in {text.join_with_and(wider)}.")
    if narrower:
        sentences.append(f"The groups move closer together in {text.join_with_and(narrower)}.")
    if unclear:
        sentences.append(f"These rows cannot tell whether the groups move apart in {text.join_with_and(unclear)}.")
    if withheld:
        sentences.append(f"No verdict is possible on the gap in {text.join_with_and(withheld)}.")
    return " ".join(sentences)


def who_pays_in_full(findings: Findings) -> list[str]:
    if findings.has_enough_runs and findings.threshold_is_unsuited:
        if findings.comparison.view.approve:
            return ["No group can be judged, because the scores do not tell enough people apart."]
        return [
            f"No group can be judged, because threshold {findings.comparison.view.threshold:g} does not suit these "
            "scores. Set a threshold that selects some people and not others, or give a share to approve."
        ]
    largest = findings.who_pays
    if not largest:
        return []
    if not largest.groups_judged:
        return [f"No group can be judged, because none has {findings.comparison.view.min_count:,} rows or more."]
    sentences, terms, groups = [], findings.comparison.view.terms, len(findings.comparison.grouping.names)
    if not findings.comparison.info.has_outcome:
        if not largest.less_favoured and not largest.more_favoured:
            sentences.append(_no_clear_change(largest, groups, f"in the share {terms.favourable}"))
    elif not largest.accuracy_loss and not largest.accuracy_gain:
        sentences.append(_no_clear_change(largest, groups, "accuracy"))
    if largest.less_favoured:
        fall = _group_change(largest.less_favoured, terms)
        sentences.append(f"The largest clear fall in favourable decisions is for {fall}")
    if largest.accuracy_loss:
        sentences.append(f"The largest clear loss is for {_group_change(largest.accuracy_loss, terms)}")
    if largest.more_favoured:
        rise = _group_change(largest.more_favoured, terms)
        sentences.append(f"The largest clear rise in favourable decisions is for {rise}")
    if largest.accuracy_gain:
        sentences.append(f"The largest clear gain is for {_group_change(largest.accuracy_gain, terms)}")
    if shift := largest.error_shift:
        side = "in their favour" if definitions.is_gain(shift.metric, shift.change, terms) else "against them"
        sentences.append(f"The largest clear shift in errors is for {_group_change(shift, terms)} That works {side}.")
    return sentences


def _no_clear_change(largest: WhoPays, groups: int, what: str) -> str:
    """Say that no group clearly moves, with what that rules out and whom it leaves out."""
    ruled_out = phrases.within(largest.largest_plausible, is_rate=True)
    if largest.groups_judged == groups:
        return f"No group clearly gains or loses {what}: in all {groups}, the change is {ruled_out}."
    return (
        f"Of {groups} groups, {largest.groups_judged} can be judged and the rest have too few rows. None that is "
        f"judged clearly gains or loses {what}: the change is {ruled_out}."
    )


def _group_change(change: GroupChange, terms: DecisionTerms) -> str:
    rate = definitions.in_sentence(change.metric, terms)
    words = (
        f"{change.group}: {rate} goes from {change.before:.1%} to {change.after:.1%}, "
        f"{phrases.change_with_interval(change, is_rate=True)}."
    )
    if (larger := change.larger_unclear) and change.metric not in ("fpr", "fnr"):
        verb = "lose" if change.direction < 0 else "gain"
        if larger.count > 1:
            who = f"Another {larger.count} groups {verb} more, {larger.group} most"
        else:
            who = f"{larger.group} {verb}s more"
        words += f" {who} ({format_change(larger.change, is_rate=True)} points), but on too little evidence to be sure."
    return words


def rule_dependence(findings: Findings) -> list[str]:
    """Return a caution if a verdict changes once both arms select the same share of people, and otherwise none."""
    dependence = findings.rule_dependence
    if not dependence:
        return []
    view, terms = findings.comparison.view, findings.comparison.view.terms
    at_threshold = (
        f"The verdict depends on how many people are {terms.favourable}. At threshold {view.threshold:g}, "
        f"{findings.arm.mention} {phrases.selects(dependence.arm_rate, terms)} and {findings.baseline.mention} "
        f"{terms.favourable_rate(dependence.baseline_rate):.1%}."
    )
    return [" ".join([at_threshold, *(_at_same_rate(each, terms) for each in dependence.at_same_rates)])]


def rule_dependence_in_one_line(findings: Findings) -> Notice:
    dependence, terms = findings.rule_dependence, findings.comparison.view.terms
    if not dependence:
        return Notice([])
    ours, theirs = map(terms.favourable_rate, (dependence.arm_rate, dependence.baseline_rate))
    summary = f"The verdict on the gaps depends on how many are {terms.favourable}"
    if findings.comparison.view.match_selection_rate:
        return Notice(rule_dependence(findings), f"{summary}: it differs when both models use one threshold.")
    summary += f": {ours:.1%} by {findings.arm.mention}, against {theirs:.1%}."
    return Notice(rule_dependence(findings), summary)


def _at_same_rate(matched: AtSameRate, terms: DecisionTerms) -> str:
    changes = [
        f"{GAPS[gap].name} goes from “{phrases.short_verdict(at_threshold)}” to “{phrases.short_verdict(at_same_rate)}”"
        for gap, (at_threshold, at_same_rate) in matched.changed.items()
    ]
    both = phrases.selects(matched.rate, terms, is_plural=True)
    return f"When both {both}, {text.join_with_and(changes) or 'no verdict changes'}."
