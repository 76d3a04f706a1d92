"""The scales, axes and titles that give every chart the same look."""

from typing import Any

import altair as alt

from dpfair.charts.palette import Palette
from dpfair.metrics.definitions import METRICS_AND_GAPS

AltairChart = Any
"""Any of Altair's top-level charts, which share no useful type."""


def arm_scale(palette: Palette) -> alt.Scale:
    return alt.Scale(domain=list(palette.names), range=[mark.colour for mark in palette.marks])


def colour_by_arm(palette: Palette) -> alt.Color:
    return alt.Color("arm:N", scale=arm_scale(palette), title=None)


def shape_by_arm(palette: Palette) -> alt.Shape:
    scale = alt.Scale(domain=list(palette.names), range=[mark.shape for mark in palette.marks])
    return alt.Shape("arm:N", scale=scale, title=None)


def number_format(metric: str, sign: str = "") -> str:
    """Return the d3 format for a metric's value in a tooltip. ``sign="+"`` writes a change."""
    return f"{sign}.1%" if METRICS_AND_GAPS[metric].is_rate else f"{sign}.3f"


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
    return alt.Axis(**{**usual, **options})


def title(text: str | list[str]) -> alt.Title:
    return alt.Title(text, anchor="start", frame="group", fontSize=14, fontWeight=600, offset=8)
