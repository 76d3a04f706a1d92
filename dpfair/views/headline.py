"""What the headline says, which is what an arm costs and who pays, and the same findings in full.

Every number in the headline is also drawn, by ``parts.answer_chart``.
"""

import math

from dpfair import text
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import (
    MIN_RUNS,
    AtSameRate,
    Findings,
    GapOutcome,
    GroupChange,
    LossBound,
    UnevenLoss,
    differences,
)
from dpfair.metrics import definitions
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.settings.view import DecisionTerms
from dpfair.views import phrases
from dpfair.views.blocks import Notice

_INCOME = ("earn over $50,000", "earn $50,000 or less")
_OUTCOMES = {
    "adult": _INCOME,
    "lsac": ("pass", "fail"),
    "acs-income": _INCOME,
    "acs-employment": ("have a job", "have no job"),
}
"""For each built-in dataset, what people with and without the outcome do."""

_HOW_WELL = {-1: "less well", 0: "not clearly better or worse", 1: "better"}

WHY_NO_GROUP = f"To judge a group takes {MIN_RUNS} runs of each model, and a decision rule that suits the scores."


def sentences(findings: Findings) -> list[str]:
    """Return the headline, and then any large shift in a group's errors, which accuracy can hide."""
    if not findings.comparison.info.has_outcome:
        return [who_pays(findings)]
    if not findings.has_enough_runs:
        return [cost(findings)]
    return [f"{cost(findings)} {who_pays(findings)}", *error_shift(findings)]


def cost(findings: Findings) -> str:
    """State the change in accuracy and, where that hides or contradicts a clear change in AUC, that too."""
    accuracy, auc, is_privacy = findings.accuracy, findings.auc, _is_cost_of_privacy(findings)
    if not findings.has_enough_runs:
        return f"Accuracy goes from {accuracy.before:.1%} to {accuracy.after:.1%}, but a verdict takes {MIN_RUNS} runs."
    model, than = findings.arm.subject, f" than {findings.baseline.mention}"
    if is_privacy:
        model, than = "With privacy, the model", ""
    auc_differs = cites_auc(findings)
    ranks, in_auc = _HOW_WELL[auc.direction], f"(AUC {phrases.change_size(auc, is_rate=False)})"

    if findings.threshold_is_unsuited and auc_differs:  # so accuracy says nothing
        return f"{model} ranks people {ranks}{than} {in_auc}."
    if not accuracy.direction:
        words = f"{model} is not clearly more or less accurate{than} ({phrases.change_size(accuracy, is_rate=True)})"
    elif is_privacy and accuracy.direction < 0 and not auc_differs:
        words = f"Privacy costs {phrases.points(accuracy.change)} of accuracy"
    else:
        words = (
            f"{model} is {phrases.points(accuracy.change)} {'more' if accuracy.change > 0 else 'less'} accurate{than}"
        )
    return f"{words}, but it ranks people {ranks} {in_auc}." if auc_differs else f"{words}."


def cites_auc(findings: Findings) -> bool:
    auc = findings.auc
    if not findings.is_judged("auc") or math.isnan(auc.change):
        return False
    return findings.threshold_is_unsuited or auc.direction not in (0, findings.accuracy.direction)


def _is_cost_of_privacy(findings: Findings) -> bool:
    """An arm that has a name of its own keeps it, since it may be one of several."""
    is_private = findings.arm.privacy and not findings.arm.constraint and findings.baseline.role is Role.BASELINE
    return bool(is_private and findings.arm.name_is_description and not differences(findings.comparison, findings.arm))


def who_pays(findings: Findings) -> str:
    """Name the group that loses more than the others or, with none, give the bound that the rows support."""
    found, view = findings.who_pays, findings.comparison.view
    if not findings.has_enough_runs:
        return f"No group can be judged on fewer than {MIN_RUNS} runs."
    if not found:
        return f"No group can be judged, because nearly everybody gets the same decision at {view.describe_rule()}."
    if not found.bound:
        return f"No group can be judged, because none has {view.min_count:,} people."
    pay = "pay" if findings.arm.privacy else "lose"
    if found.uneven:
        loss = found.uneven[0].own
        who = text.capitalised(phrases.members(findings.comparison, loss.group))
        return f"{who} {pay} more than other people: {_in_people(findings.comparison, loss)}."
    return f"No group is shown to {pay} more than the others. {_bounded(found.bound, view.terms)}."


def _bounded(bound: LossBound, terms: DecisionTerms) -> str:
    who = f"no group of {bound.fewest_rows:,} or more" if bound.fewest_rows else "no group"
    what = "accuracy" if bound.metric == "accuracy" else f"its {definitions.in_sentence(bound.metric, terms)}"
    return f"Allowing for chance, {who} loses {f'over {phrases.points(bound.size)} of ' * (bound.size > 0)}{what}"


def error_shift(findings: Findings) -> list[str]:
    if not (shift := findings.who_pays and findings.who_pays.error_shift):
        return []
    who = phrases.members(findings.comparison, shift.group)
    return [f"The largest clear shift in errors is among {who}: {_in_people(findings.comparison, shift)}."]


def _in_people(comparison: Comparison, change: GroupChange) -> str:
    """Write a group's change in a rate as a clause, in the words that stand above that rate's panel."""
    if change.metric == "accuracy":
        return f"their accuracy falls by {phrases.points(change.change)}"
    terms, (yes, no) = comparison.view.terms, outcomes(comparison)
    among = {"fnr": f"of those who {yes}, ", "fpr": f"of those who {no}, "}.get(change.metric, "")
    fate = definitions.gloss(change.metric, terms).removeprefix("share ")
    return f"{among}{100 * abs(change.change):.1f} {'more' if change.change > 0 else 'fewer'} in 100 are {fate}"


def outcomes(comparison: Comparison) -> tuple[str, str]:
    """Say what the people with and without the outcome do, as in "pass" and "fail"."""
    about = comparison.info.about
    return _OUTCOMES.get(about.name, (f"have the outcome “{about.outcome}”", f"lack the outcome “{about.outcome}”"))


def of_one_model(comparison: Comparison, arm: Arm) -> str:
    """With nothing to compare, state a model's accuracy and its gap in selection."""
    metrics, terms = comparison.metrics[arm.id], comparison.view.terms
    right = f"{arm.subject} gets {metrics.mean('accuracy'):.1%} of its decisions right."
    if math.isnan(gap := metrics.mean("demographic_parity_gap")):
        return f"{right} Fewer than two groups have enough rows to be compared."
    return f"{right} The share {terms.favourable} differs between groups by up to {phrases.points(gap)}."


def findings_in_full(findings: Findings) -> list[str]:
    """Return the headline's sentences, each with the figures that it rests on, and the verdicts on the gaps."""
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
    if baseline.role in (Role.ALL_INPUTS, Role.NOT_MONOTONE) and len(found) == 1:  # which is what was asked for
        return Notice([])
    if arm.privacy or baseline.privacy:
        sentences.append("Those differences may cause some of what looks like the cost of privacy.")
        return Notice(sentences, f"The two models differ in more than privacy: {text.join_with_and(list(found))}.")
    tuned = [each.setting.model for each in comparison.study_arms if each.role is Role.TUNED_DP]
    if arm.setting and arm.setting.model in tuned:
        sentences.append(f"{arm.subject} was tuned for private training, and is not the best network without it.")
    return Notice(sentences, f"Neither model is private. They differ in {text.join_with_and(list(found))}.")


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "none"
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
    caveat = (
        ""
        if findings.has_comparable_auc
        else ", but one model gives decisions and the other scores, so their AUCs are not alike"
    )
    rate, terms = findings.overall(findings.rate), findings.comparison.view.terms
    return (
        f"{cost(findings)} {levels}, a change of {change}{caveat}. Accuracy goes from {accuracy.before:.1%} to "
        f"{accuracy.after:.1%}, {phrases.change_with_interval(accuracy, is_rate=True)}. The share {terms.favourable} "
        f"goes from {rate.before:.1%} to {rate.after:.1%}."
    )


def gaps_with_outcome(findings: Findings, outcome: GapOutcome) -> str:
    """List the gaps that have this outcome, as in "selection rates and AUC"; empty if there is none."""
    verdicts = findings.verdicts.items()
    return text.join_with_and(
        [GAPS[gap].subject for gap, verdict in verdicts if verdict.outcome is outcome and not verdict.withheld]
    )


def gap_verdicts(findings: Findings) -> str:
    """Say what becomes of each gap, with its size before and after."""
    sentences = []
    for gap in GAPS:
        verdict, metric = findings.verdicts[gap], gap_metric(gap)
        subject = f"The gap in {definitions.gap_subject(gap, findings.comparison.view.terms)}"
        sizes = phrases.from_to(verdict.before, verdict.after, metric, "to")
        if verdict.withheld:
            sentences.append(f"{subject} gets no verdict, because {phrases.reason_withheld(verdict)}.")
        elif verdict.direction:
            sentences.append(f"{subject} {'widens' if verdict.direction > 0 else 'narrows'} from {sizes}.")
        else:
            sentences.append(f"{subject} goes from {sizes}, which is no clear change.")
    return " ".join(sentences)


def who_pays_in_full(findings: Findings) -> list[str]:
    """State ``who_pays``, and then every group that loses more than everyone else."""
    comparison, found = findings.comparison, findings.who_pays
    if not findings.has_enough_runs and comparison.info.has_outcome:
        return []
    sentences = [who_pays(findings)]
    if found and found.uneven and found.bound:
        sentences += [_uneven_in_full(comparison, loss) for loss in found.uneven]
        sentences.append(f"{_bounded(found.bound, comparison.view.terms)}.")
    return [*sentences, *error_shift(findings)]


def _uneven_in_full(comparison: Comparison, loss: UnevenLoss) -> str:
    own, rate = loss.own, definitions.in_sentence(loss.own.metric, comparison.view.terms)
    low, high = sorted(abs(100 * end) for end in (loss.excess.low, loss.excess.high))
    return (
        f"For {phrases.members(comparison, own.group)}, the {rate} goes from {own.before:.1%} to {own.after:.1%}. That "
        f"loss is {phrases.points(loss.excess.change)} more than everyone else's "
        f"(95% interval {low:.1f} to {high:.1f})."
    )


def rule_dependence(findings: Findings) -> list[str]:
    """Return a caution if a verdict changes once both arms select the same share of people, and otherwise none."""
    dependence = findings.rule_dependence
    if not dependence:
        return []
    view, terms = findings.comparison.view, findings.comparison.view.terms
    at_threshold = (
        f"At threshold {view.threshold:g}, {findings.arm.mention} {phrases.selects(dependence.arm_rate, terms)} and "
        f"{findings.baseline.mention} {terms.favourable_rate(dependence.baseline_rate):.1%}."
    )
    return [" ".join([at_threshold, *(_at_same_rate(each, terms) for each in dependence.at_same_rates)])]


def rule_dependence_in_one_line(findings: Findings) -> Notice:
    view = findings.comparison.view
    summary = (
        f"More people are {view.terms.favourable} under one model, which alone can change the gaps between groups."
    )
    if view.match_selection_rate:
        summary = "A gap's verdict changes when both models use the same threshold."
    return Notice(rule_dependence(findings), summary)


def _at_same_rate(matched: AtSameRate, terms: DecisionTerms) -> str:
    changes = [
        f"the verdict on the gap in {definitions.gap_subject(gap, terms)} goes from "
        f"“{phrases.short_verdict(at_threshold)}” to “{phrases.short_verdict(at_same_rate)}”"
        for gap, (at_threshold, at_same_rate) in matched.changed.items()
    ]
    both = phrases.selects(matched.rate, terms, is_plural=True)
    return f"When both {both}, {text.join_with_and(changes) or 'no verdict changes'}."
