"""The answer in about twenty words, counted in people: what it costs, and who pays. Only what is clear is stated."""

import math

from dpfair.sections import people
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings, differences
from dpfair.study.verdicts import MIN_RUNS

_NEGLIGIBLE = 0.02
"""Where the rows rule out a change of this size in every group, nobody is left in doubt."""
_SLIGHT_CHANGE_IN_AUC = 0.01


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

    count, total = people.out_of(accuracy.change)
    decisions = "decision" if count.removeprefix("under ") == "1" else "decisions"
    but = f", but {ranks}" if ranking == -accuracy.direction else ""
    if _is_cost_of_privacy(findings) and accuracy.direction < 0 and not but:
        return f"Privacy costs {count} more wrong {decisions} in every {total}."
    more = "more" if accuracy.direction < 0 else "fewer"
    return f"{model} makes {count} {more} wrong {decisions} in {total}{than}{but}."


def _is_cost_of_privacy(findings: Findings) -> bool:
    setting = findings.arm.setting
    is_private = setting and setting.privacy and not setting.constraint and findings.baseline.role is Role.BASELINE
    return bool(is_private and not differences(findings.comparison, findings.arm))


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
        return f"{people.change_in_people(findings.comparison, loss)}{others}."
    if largest.groups_judged == groups and largest.largest_plausible < _NEGLIGIBLE:
        return "No group's decisions clearly get worse."
    return "No group's decisions clearly get worse, but the rows are too few to be sure."


def of_one_model(comparison: Comparison, arm: Arm) -> str:
    """With nothing to compare, state a model's accuracy and its gap in selection."""
    metrics, terms = comparison.metrics[arm.name], comparison.view.terms
    right = f"{arm.subject} gets {100 * metrics.mean('accuracy'):.0f} decisions in 100 right."
    if math.isnan(gap := metrics.mean("demographic_parity_gap")):
        return f"{right} Fewer than two groups have rows enough to be compared."
    return f"{right} The share {terms.favourable} differs between groups by up to {100 * gap:.0f} in 100."
