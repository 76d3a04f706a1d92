"""The two charts of a comparison's arms that several pages show: group by group, and run by run.

The command line builds these blocks and never draws them, so Altair is imported only when panels are asked for.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dpfair.metrics.definitions import SUMMARY_METRICS
from dpfair.sections import captions, page_parts
from dpfair.sections.blocks import Chart
from dpfair.study.comparison import Comparison

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel


def group_chart(comparison: Comparison, metrics: tuple[str, ...], names: Sequence[str] | None = None) -> Chart:
    """Return a panel for each metric, with a row for each group, or for those with these names."""
    palette, terms = page_parts.palette(comparison), comparison.view.terms

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        table = comparison.groups(metrics)
        return groups.by_group(
            table[table["group"].isin(names or comparison.grouping.names)], palette, terms, font_size
        )

    return Chart(
        panels,
        columns=len(metrics),
        caption=captions.how_to_read_marks(comparison),
        legend=page_parts.legend(comparison),
        download=page_parts.arms_download(comparison, "groups", lambda: comparison.groups(metrics)),
    )


def run_chart(comparison: Comparison) -> Chart:
    """Return a box plot of the runs for each summary metric."""
    metrics = comparison.metrics_to_show(SUMMARY_METRICS)

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return groups.boxes(comparison.runs(metrics), page_parts.palette(comparison), comparison.view.terms)

    download = page_parts.arms_download(comparison, "runs", lambda: comparison.runs(metrics))
    return Chart(panels, columns=3, caption="Each point is one run.", download=download)
