"""The two charts of a comparison's arms that several pages show: group by group, and run by run.

The command line builds these blocks and never draws them, so Altair is imported only when panels are asked for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from dpfair.metrics.definitions import HEADLINE_METRICS, SUMMARY_METRICS
from dpfair.sections import captions, page_parts
from dpfair.sections.blocks import Chart
from dpfair.study.comparison import Comparison

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_GROUPS_ON_A_PRINTED_PAGE = 24


def group_chart(comparison: Comparison, metrics: tuple[str, ...] = HEADLINE_METRICS) -> Chart:
    """Return a panel for each metric, with a row for each group."""

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return groups.by_group(comparison.groups(metrics), page_parts.palette(comparison), font_size)

    return Chart(
        panels,
        columns=len(metrics),
        caption=captions.how_to_read_marks(comparison),
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, "groups", lambda: comparison.groups(metrics)),
        may_span_pages=len(comparison.grouping.names) > _GROUPS_ON_A_PRINTED_PAGE,
    )


def run_chart(comparison: Comparison) -> Chart:
    """Return a box plot of the runs for each summary metric."""

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return groups.boxes(comparison.runs(SUMMARY_METRICS), page_parts.palette(comparison))

    download = page_parts.arms_download(comparison, "runs", lambda: comparison.runs(SUMMARY_METRICS))
    return Chart(panels, columns=3, caption="Each point is one run.", download=download)
