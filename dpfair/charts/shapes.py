"""The small chart of what one column adds to a scorecard's logit."""

from typing import Any

import altair as alt
import pandas as pd

from dpfair.charts.palette import Palette
from dpfair.charts.panels import INK, AltairChart, Panel, cached_design, colour_by_arm, mark_size, shape_by_arm, title

_HEIGHT = 180
_ZERO = alt.Chart().transform_aggregate(rows="count()").mark_rule(color=INK, opacity=0.5, aria=False)
_TOOLTIP = ["arm:N", alt.Tooltip("label:N", title="value"), alt.Tooltip("adds:Q", format="+.2f")]


def shape(
    table: pd.DataFrame, place: int, heading: str, palette: Palette, reach: tuple[int, int], font_size: int
) -> Panel:
    """Draw each arm's mean of "adds" from "low" to "high": against "at" for a number, and by "label" for a category."""
    design = _curve if "at" in table else _dots
    return Panel(design(name := f"shape{place}", heading, palette, reach, font_size), {name: table})


def _axis(reach: tuple[int, int]) -> dict[str, Any]:
    axis = alt.Axis(format="+d", labelExpr="datum.value ? datum.label : '0'", tickMinStep=1, tickCount=4)
    return {"scale": alt.Scale(domain=reach), "axis": axis, "title": None}


@cached_design
def _curve(name: str, heading: str, palette: Palette, reach: tuple[int, int], font_size: int) -> AltairChart:
    x = alt.X("at:Q", scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(tickCount=3, grid=False), title=None)
    base = alt.Chart().encode(x=x, color=colour_by_arm(palette))
    band = base.mark_area(opacity=0.25, aria=False).encode(y=alt.Y("low:Q", **_axis(reach)), y2="high:Q")
    line = base.mark_line(strokeWidth=2).encode(y="adds:Q", tooltip=_TOOLTIP)
    zero = _ZERO.encode(y=alt.datum(0))
    return alt.layer(
        zero, band, line, data=alt.NamedData(name), height=_HEIGHT, title=title(heading, "", font_size, 10**5)
    )


@cached_design
def _dots(name: str, heading: str, palette: Palette, reach: tuple[int, int], font_size: int) -> AltairChart:
    axis = alt.Axis(labelOverlap=False, labelLimit=10 * font_size)
    y = alt.Y("label:N", sort=None, title=None, axis=axis, scale=alt.Scale(padding=0.35))
    offset = alt.YOffset("arm:N", sort=list(palette.names))
    base = alt.Chart().encode(y=y, yOffset=offset, color=colour_by_arm(palette))
    line = base.mark_rule(strokeWidth=4, opacity=0.4, aria=False).encode(x=alt.X("low:Q", **_axis(reach)), x2="high:Q")
    mark = base.mark_point(filled=True, opacity=1, size=mark_size(font_size) * 0.7)
    mark = mark.encode(x="adds:Q", shape=shape_by_arm(palette), tooltip=_TOOLTIP)
    zero = _ZERO.encode(x=alt.datum(0))
    return alt.layer(
        zero, line, mark, data=alt.NamedData(name), height=_HEIGHT, title=title(heading, "", font_size, 10**5)
    )
