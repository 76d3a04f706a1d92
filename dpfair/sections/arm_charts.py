"""The two charts of a comparison's arms that several pages show: group by group, and run by run.

The command line builds these blocks and never draws them, so Altair is imported only when panels are asked for.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dpfair.metrics.definitions import SUMMARY_METRICS
from dpfair.metrics.group_metrics import defined_mean
from dpfair.sections import captions, page_parts
from dpfair.sections.blocks import Chart
from dpfair.settings.view import View
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_TOPS_OF_AXES = (0.25, 0.5, 1.0)
_HEADROOM = 1.5


def group_chart(
    comparison: Comparison,
    metrics: tuple[str, ...],
    names: Sequence[str],
    findings: Findings | None = None,
    keeps_axes_still: bool = False,
) -> Chart:
    """Return a panel for each metric, with a row for each of these groups and the clear changes of ``findings``."""
    palette, terms = page_parts.palette(comparison), comparison.view.terms

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        table = comparison.groups(metrics)
        if findings:
            table = table.merge(_clear_changes(findings, metrics), how="left")
        ranges = {metric: still_range(comparison, metric) for metric in metrics} if keeps_axes_still else None
        return groups.by_group(page_parts.rows_of(table, names), palette, terms, font_size, ranges)

    return Chart(
        panels,
        columns=len(metrics),
        caption=captions.how_to_read_marks(comparison, has_flags=bool(findings), has_hollow_marks=not keeps_axes_still),
        legend=page_parts.legend(comparison, "▲▼ clear change" if findings else ""),
        download=page_parts.arms_download(comparison, "groups", lambda: comparison.groups(metrics)),
    )


def _clear_changes(findings: Findings, metrics: Sequence[str]) -> pd.DataFrame:
    changes = pd.concat(findings.changes_in(metric) for metric in metrics)
    clear = changes["change"].where(changes["direction"] != 0)
    return changes[["group", "metric"]].assign(arm=findings.name, clear_change=clear)


def still_range(comparison: Comparison, metric: str) -> tuple[float, float]:
    """Return a range for a metric's axis that stays as it is while a slider moves, unless a value would leave it.

    So it is one of a few, and follows from the baseline under the usual rule, with room to spare.
    """
    usual_rule = replace(comparison.view, threshold=View.threshold, approve=None)
    baseline = _counted_values(replace(comparison, arms=[comparison.baseline], view=usual_rule), metric)
    shown = _counted_values(comparison, metric)
    if metric == "auc":
        return (0.5 if shown.min(initial=1) >= 0.5 else 0.0), 1.0
    needed = max(_HEADROOM * baseline.max(initial=0), shown.max(initial=0))
    return 0.0, next((top for top in _TOPS_OF_AXES if top >= needed), 1.0)


def _counted_values(comparison: Comparison, metric: str) -> np.ndarray:
    values = [defined_mean(arm.values(metric))[arm.usually_counted(metric)] for arm in comparison.metrics.values()]
    return np.concatenate([[], *values])


def run_chart(comparison: Comparison, metrics: Sequence[str] = SUMMARY_METRICS) -> Chart:
    """Return a box plot of the runs for each metric."""
    metrics = comparison.metrics_to_show(metrics)

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return groups.boxes(comparison.runs(metrics), page_parts.palette(comparison), comparison.view.terms)

    download = page_parts.arms_download(comparison, "runs", lambda: comparison.runs(metrics))
    return Chart(panels, columns=3, caption="Each point is one run.", download=download)
