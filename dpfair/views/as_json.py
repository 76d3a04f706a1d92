"""An arm and its verdicts as plain values, in the form that ``--json`` prints. These keys are public."""

import math
from typing import Any

from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, findings_for
from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, GAPS, METRICS, gap_metric
from dpfair.metrics.group_metrics import defined_mean
from dpfair.views import impact, phrases, tables


def arm_record(comparison: Comparison, name: str) -> dict[str, Any]:
    """Return one arm's means over runs, with NaN where undefined, and its receipt."""
    arm, metrics = comparison.arm(name), comparison.metrics.get(name)
    return {
        "rows": comparison.info.rows,
        "runs": arm.scores.runs if arm.scores else 0,
        "diverged": arm.diverged,
        "source": comparison.info.about.source,
        "measured_rows": comparison.info.measured_rows,
        "overall": {key: metrics.mean(key) if metrics else math.nan for key in METRICS},
        **_by_group(comparison, name),
        "by_column": {column: _by_group(comparison.grouped_by(column), name) for column in comparison.info.sensitive},
        "gaps": {gap: metrics.mean(gap_metric(gap)) if metrics else math.nan for gap in GAPS},
        "equal_opportunity_gap": metrics.mean(gap_metric(EQUAL_OPPORTUNITY_GAP)) if metrics else math.nan,
        "privacy": arm.receipt.summary() if arm.receipt else None,
    }


def _by_group(comparison: Comparison, name: str) -> dict[str, Any]:
    groups, reference = [], None
    if metrics := comparison.metrics.get(name):
        means = {key: defined_mean(metrics.values(key)).tolist() for key in METRICS}
        for at, ratio in enumerate(comparison.impact_ratios[name]):
            rates = {key: means[key][at] for key in METRICS}
            groups.append({"group": ratio.group, "n": ratio.rows, **rates, **ratio.record()})
        reference = impact.reference_of(comparison, name)
    return {
        "groups": groups,
        "reference": reference.group if reference else None,
        "unknown": sum(comparison.unknown_groups.values()),
    }


def change_records(comparison: Comparison, name: str) -> dict[str, Any]:
    """Return what changes from the baseline to an arm: each gap's verdict, and each group's own rates."""
    findings = findings_for(comparison, name)
    return {
        "verdicts": verdict_records(findings) if findings else {},
        "group_changes": tables.changes_frame(findings).to_dict("records") if findings else [],
    }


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
