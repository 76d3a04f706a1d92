"""An arm's findings in whole sentences: what it costs, what becomes of the gaps, and who pays."""

import math

from dpfair.metrics import wording
from dpfair.metrics.definitions import GAPS, format_change
from dpfair.sections import phrases
from dpfair.sections.blocks import Notice
from dpfair.settings.decisions import DecisionTerms
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison
from dpfair.study.findings import AtSameRate, Findings, GroupChange, WhoPays, differences
from dpfair.study.verdicts import MIN_RUNS, GapOutcome

WHY_NO_GROUP = f"No group can be judged: that takes {MIN_RUNS} runs of each model, and a rule that suits the scores."


def answer(findings: Findings) -> list[str]:
    """Return the sentences that answer the Overview's question, the headline first."""
    if not findings.comparison.info.has_outcome:
        return who_pays(findings)
    return [
        cost(findings),
        *what_differs(findings.comparison, findings.arm).sentences,
        *who_pays(findings),
        gaps(findings),
    ]


def what_differs(comparison: Comparison, arm: Arm) -> Notice:
    """Say what else than privacy sets an arm apart from the baseline, since that too can cause a gain or a loss."""
    found, baseline = differences(comparison, arm), comparison.baseline
    if not found:
        return Notice([])
    values = [f"{label} ({_value(after)} against {_value(before)})" for label, (before, after) in found.items()]
    sentences = [f"{arm.subject} differs from {baseline.mention} in {phrases.join_with_and(values)}."]
    if arm.receipt or baseline.receipt:
        sentences.append("The comparison shows those changes together with any in privacy.")
        return Notice(sentences, f"The two models differ in more than privacy: {phrases.join_with_and(list(found))}.")
    tuned = [each.setting.model for each in comparison.study_arms if each.role is Role.TUNED_DP and each.setting]
    if arm.setting and arm.setting.model in tuned:
        sentences.append("It is the network that was tuned for privacy, which is not the best one without privacy.")
    return Notice(sentences, f"Neither model is private. They differ in {phrases.join_with_and(list(found))}.")


def _value(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def cost(findings: Findings) -> str:
    auc = findings.auc
    if math.isnan(auc.change):
        return "AUC is undefined, because every row has the same outcome."
    levels = f"from {auc.before:.3f} to {auc.after:.3f}"
    if not findings.has_enough_runs:
        return f"AUC goes {levels}. A verdict takes {MIN_RUNS} runs of each model."
    change = f"{phrases.change_size(auc, is_rate=False)} (95% interval {phrases.interval(auc, is_rate=False)})"
    if not findings.has_comparable_auc:
        no_verdict = "that of decisions cannot be compared with that of scores"
        return f"{_accuracy(findings)} AUC goes {levels}, by {change}, but {no_verdict}."
    effect = {-1: "less well", 0: "neither clearly better nor clearly worse", 1: "better"}[auc.direction]
    return f"{_compared(findings)} ranks people {effect}: AUC goes {levels}, a change of {change}."


def _compared(findings: Findings) -> str:
    return f"Compared with {findings.baseline.mention}, {findings.arm.mention}"


def _accuracy(findings: Findings) -> str:
    change = findings.accuracy
    effect = {-1: "less often", 0: "neither clearly more nor clearly less often", 1: "more often"}[change.direction]
    return (
        f"{_compared(findings)} is right {effect}: accuracy goes from {change.before:.1%} to {change.after:.1%}, "
        f"{phrases.change_with_interval(change, is_rate=True)}."
    )


def gaps_with_outcome(findings: Findings, outcome: GapOutcome) -> str:
    """List the gaps that have this outcome, as in "demographic parity and AUC"; empty if there is none."""
    verdicts = findings.verdicts.items()
    return phrases.join_with_and(
        [GAPS[gap].name for gap, verdict in verdicts if verdict.outcome is outcome and not verdict.withheld]
    )


def gaps(findings: Findings, with_bounds: bool = True) -> str:
    """Say what becomes of each gap and, for those that are unclear, how large a change could have been missed."""
    terms = findings.comparison.view.terms
    wider, narrower, unclear, withheld = [], [], [], []
    for gap, verdict in findings.verdicts.items():
        subject = wording.gap_subject(gap, terms)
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
        sentences.append(f"The groups move further apart in {phrases.join_with_and(wider)}.")
    if narrower:
        sentences.append(f"The groups move closer together in {phrases.join_with_and(narrower)}.")
    if unclear:
        sentences.append(f"These rows cannot tell whether the groups move apart in {phrases.join_with_and(unclear)}.")
    if withheld:
        sentences.append(f"No verdict is possible on the gap in {phrases.join_with_and(withheld)}.")
    return " ".join(sentences)


def who_pays(findings: Findings) -> list[str]:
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
        side = "in their favour" if wording.is_gain(shift.metric, shift.change, terms) else "against them"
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
    rate = wording.in_sentence(change.metric, terms)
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
    return f"When both {both}, {phrases.join_with_and(changes) or 'no verdict changes'}."
