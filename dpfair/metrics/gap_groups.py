"""The groups behind a gap: the two that set it, and those too small to enter it."""

import numpy as np

from dpfair.metrics.definitions import GAPS, METRICS
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean


def extremes(arm: GroupMetrics, gap: str) -> str:
    """The two groups that set a gap on average, with the rows behind each."""
    spans = []
    for metric in GAPS[gap].metrics:
        means = np.where(arm.usually_counted(metric), defined_mean(arm.values(metric)), np.nan)
        if (~np.isnan(means)).sum() >= 2:
            order = np.argsort(means)[: (~np.isnan(means)).sum()]
            spans.append((means[order[-1]] - means[order[0]], metric, order[-1], order[0]))
    if not spans:
        return "Fewer than two groups reach the minimum count"
    _, metric, *ends = max(spans)
    high, low = (
        f"{arm.grouping.names[g]} ({arm.counts(metric)[arm.counted(metric)[:, g], g].mean():,.0f})" for g in ends
    )
    return f"{high} above {low}" + (f", in {METRICS[metric].label.lower()}" if len(GAPS[gap].metrics) > 1 else "")


def partly_measured(arm: GroupMetrics) -> list[str]:
    """A sentence for each gap over several rates that has to do without one of them."""
    sentences = []
    for gap in GAPS.values():
        rates = {METRICS[key].label.lower(): arm.usually_counted(key).sum() >= 2 for key in gap.metrics}
        if any(rates.values()) and (absent := [rate for rate, counts in rates.items() if not counts]):
            sentences.append(
                f"The {gap.label.lower()} leaves out the {' and the '.join(absent)} here, because fewer than two "
                "groups reach the minimum count for it. The true gap may be larger."
            )
    return sentences


def left_out(arm: GroupMetrics, gap: str) -> list[str]:
    """Groups below the minimum count for any of the gap's rates."""
    counted = np.all([arm.usually_counted(metric) for metric in GAPS[gap].metrics], axis=0)
    return [name for name, enters in zip(arm.grouping.names, counted, strict=True) if not enters]
