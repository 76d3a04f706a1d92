"""An arm and its verdicts as plain values, in the form that ``--json`` prints. These keys are public."""

import math
from typing import Any

from dpfair.metrics.definitions import GAPS, METRICS, gap_metric
from dpfair.metrics.group_metrics import defined_mean
from dpfair.sections import phrases
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings


def arm_record(comparison: Comparison, name: str) -> dict[str, Any]:
    """Return one arm's means over runs, with NaN where undefined, and its receipt."""
    arm, metrics = comparison.arm(name), comparison.metrics.get(name)
    groups = []
    if metrics:
        means = {key: defined_mean(metrics.values(key)).tolist() for key in METRICS}
        groups = [
            {"group": group, "n": int(size), **{key: means[key][position] for key in METRICS}}
            for position, (group, size) in enumerate(zip(metrics.grouping.names, metrics.group_sizes, strict=True))
        ]
    return {
        "rows": comparison.info.rows,
        "runs": arm.scores.runs if arm.scores else 0,
        "diverged": arm.diverged,
        "source": comparison.info.about.source,
        "overall": {key: metrics.mean(key) if metrics else math.nan for key in METRICS},
        "groups": groups,
        "gaps": {gap: metrics.mean(gap_metric(gap)) if metrics else math.nan for gap in GAPS},
        "privacy": arm.receipt.summary() if arm.receipt else None,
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
