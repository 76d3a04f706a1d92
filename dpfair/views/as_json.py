"""An arm and its verdicts as plain values, in the form that ``--json`` prints. These keys are public."""

import math
from dataclasses import asdict
from typing import Any

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings
from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, GAPS, METRICS, gap_metric
from dpfair.metrics.group_metrics import defined_mean
from dpfair.views import checks, impact, phrases, tables


def arm_record(comparison: Comparison, arm: Arm) -> dict[str, Any]:
    """Return one arm's means over runs, with NaN where undefined, and its receipt."""
    metrics = comparison.metrics.get(arm.id)
    return {
        "rows": comparison.info.rows,
        "runs": arm.scores.runs if arm.scores else 0,
        "diverged": arm.diverged,
        "source": comparison.info.about.source,
        "measured_rows": comparison.info.measured_rows,
        "overall": {key: metrics.mean(key) if metrics else math.nan for key in METRICS},
        **_by_group(comparison, arm),
        "by_column": {column: _by_group(comparison.grouped_by(column), arm) for column in comparison.info.sensitive},
        "gaps": {gap: metrics.mean(gap_metric(gap)) if metrics else math.nan for gap in GAPS},
        "equal_opportunity_gap": metrics.mean(gap_metric(EQUAL_OPPORTUNITY_GAP)) if metrics else math.nan,
        "privacy": arm.receipt.summary() if arm.receipt else None,
    }


def _by_group(comparison: Comparison, arm: Arm) -> dict[str, Any]:
    groups, reference = [], None
    if metrics := comparison.metrics.get(arm.id):
        means = {key: defined_mean(metrics.values(key)).tolist() for key in METRICS}
        for at, ratio in enumerate(comparison.impact_ratios[arm.id]):
            rates = {key: means[key][at] for key in METRICS}
            groups.append({"group": ratio.group, "n": ratio.rows, **rates, **ratio.record()})
        reference = impact.reference_of(comparison, arm)
    return {
        "groups": groups,
        "reference": reference.group if reference else None,
        "unknown": sum(comparison.unknown_groups.values()),
    }


def side_by_side(answer: Answer) -> dict[str, Any]:
    """Return every arm by its id, and what changes from the baseline to the selected one."""
    findings = answer.findings
    return {
        "arms": {arm.id: arm_record(answer.comparison, arm) for arm in answer.comparison.arms},
        "verdicts": verdict_records(findings) if findings else {},
        "group_changes": tables.changes_frame(findings).to_dict("records") if findings else [],
    }


def of_one_arm(answer: Answer, with_others: bool) -> dict[str, Any]:
    """Return the selected arm and what the checks find, and perhaps every arm side by side."""
    others = side_by_side(answer) if with_others else {}
    if answer.limits:
        others["limits"] = list(map(asdict, answer.limits))
    return {**arm_record(answer.comparison, answer.selected), **others, "checks": checks.as_records(answer)}


def verdict_records(findings: Findings) -> dict[str, dict[str, Any]]:
    """Return the verdict on each gap."""
    return {
        gap: {
            "change": verdict.change,
            "before": verdict.before,
            "after": verdict.after,
            "low": verdict.low,
            "high": verdict.high,
            "verdict": verdict.outcome.value,
            "withheld": phrases.reason_withheld(verdict),
        }
        for gap, verdict in findings.verdicts.items()
    }
