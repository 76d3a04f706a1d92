"""The scales, axes and titles that give every chart the same look."""

from collections.abc import Iterable
from typing import Any

import altair as alt

from dpfair.charts.palette import Palette
from dpfair.metrics.definitions import METRICS_AND_GAPS, format_metric, is_in_points

AltairChart = Any
"""Any of Altair's top-level charts, which share no useful type."""
INK = "currentColor"
"""The colour of the page's text, in either theme; on paper, black."""
EPSILON = "ε (smaller is more private)"
ROOMY_WINDOW = 1200
"""Below this width in pixels, a row of panels is short of room for their titles."""
_POINTS = "format(100 * datum.value, '{sign}~g') + ' pts'"


def arm_scale(palette: Palette) -> alt.Scale:
    return alt.Scale(domain=list(palette.names), range=[mark.colour for mark in palette.marks])


def colour_by_arm(palette: Palette) -> alt.Color:
    return alt.Color("arm:N", scale=arm_scale(palette), title=None)


def shape_by_arm(palette: Palette) -> alt.Shape:
    scale = alt.Scale(domain=list(palette.names), range=[mark.shape for mark in palette.marks])
    return alt.Shape("arm:N", scale=scale, title=None)


def mark_size(font_size: int) -> int:
    """Return the area of a mark that suits text of this size."""
    return round(0.4 * font_size**2)


def ring(chart: alt.Chart) -> AltairChart:
    """Draw a ring around each of a chart's points, which singles them out without a colour."""
    return chart.mark_point(size=420, filled=False, color=INK, strokeWidth=2, opacity=1, aria=False)


def written(values: Iterable[float], metric: str) -> list[str]:
    """Write a metric's values for tooltips, as the tables write them."""
    return [format_metric(value, metric) for value in values]


def ticks_every(pixels: int) -> alt.ExprRef:
    """Return a tick count that suits the panel's width, whatever that turns out to be."""
    return alt.ExprRef(f"max(2, floor(width / {pixels}))")


def value_axis(metric: str, **options: Any) -> alt.Axis:
    """Return the axis for a metric's values, with any of Altair's ``options`` in place of the usual ones."""
    usual = {
        "format": ".1~%" if METRICS_AND_GAPS[metric].is_rate else ".4~f",
        "tickCount": 4,
        "grid": True,
        "title": None,
        "labelOverlap": True,
        "labelSeparation": 6,
    }
    if is_in_points(metric):
        usual["labelExpr"] = _POINTS.format(sign="")
    return alt.Axis(**{**usual, **options})


def change_axis(metric: str) -> alt.Axis:
    """Return the axis for changes in a metric, which are signed, and for a rate are in points."""
    if METRICS_AND_GAPS[metric].is_rate:
        return value_axis(
            metric, tickCount=ticks_every(90), labelExpr=f"datum.value ? {_POINTS.format(sign='+')} : '0'"
        )
    return value_axis(metric, tickCount=ticks_every(90), format="+.4~f")


def title(text: str, subtitle: str = "", font_size: int = 12, roomy_window: int = ROOMY_WINDOW) -> alt.Title:
    """Return a title above the plot or, in a window narrower than ``roomy_window``, above the axis labels too."""
    frame = alt.ExprRef(f"windowSize()[0] < {roomy_window} ? 'bounds' : 'group'")
    heading = alt.Title(text, anchor="start", frame=frame, fontSize=font_size + 2, fontWeight=600, offset=6, limit=0)
    if subtitle:
        heading.subtitle, heading.subtitleFontSize = subtitle, font_size
    return heading
