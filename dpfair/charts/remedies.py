"""The chart of accuracy against a gap, with a mark for each remedy."""

from enum import StrEnum

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.palette import CIRCLE, CROSS, DIAMOND, GREY, SQUARE, TRIANGLE, WEDGE
from dpfair.charts.theme import AltairChart
from dpfair.metrics.definitions import METRICS_AND_GAPS


class Remedy(StrEnum):
    """The values are the legend's words."""

    NO_PRIVACY = "No privacy"
    NONE = "Private"
    IMPROVED = "Private, Improved network"
    CONSTRAINT = "Trained with the constraint"
    CLIPPING = "Another clipping rule"
    THRESHOLDS = "Group thresholds (outside ε)"


REMEDY_MARKS = {
    Remedy.NO_PRIVACY: CIRCLE,
    Remedy.NONE: DIAMOND,
    Remedy.IMPROVED: WEDGE,
    Remedy.CONSTRAINT: SQUARE,
    Remedy.CLIPPING: CROSS,
    Remedy.THRESHOLDS: TRIANGLE,
}


def accuracy_against_gap(points: pd.DataFrame, gap: str, by_chance: float) -> AltairChart:
    """Draw a mark for each row, and a line through those that have a place on the constraint's curve."""
    names, marks_of_remedies = list(map(str, REMEDY_MARKS)), REMEDY_MARKS.values()
    colours, shapes = [mark.colour for mark in marks_of_remedies], [mark.shape for mark in marks_of_remedies]
    table = points.assign(
        gap_text=theme.written(points["gap"], gap),
        accuracy_text=theme.written(points["accuracy"], "accuracy"),
    )
    title = f"{METRICS_AND_GAPS[gap].label} (narrower to the left)"
    x = alt.X("gap:Q", axis=theme.value_axis(gap, title=title, tickCount=8), scale=alt.Scale(zero=True, nice=True))
    y_axis = theme.value_axis("accuracy", title="Accuracy", tickCount=6)
    y = alt.Y("accuracy:Q", axis=y_axis, scale=alt.Scale(zero=False, padding=28))
    colour = alt.Color("remedy:N", scale=alt.Scale(domain=names, range=colours), legend=None)
    shape = alt.Shape("remedy:N", scale=alt.Scale(domain=names, range=shapes), legend=None)
    tooltip = [
        alt.Tooltip("setting:N", title="Setting"),
        alt.Tooltip("accuracy_text:N", title="Accuracy"),
        alt.Tooltip("gap_text:N", title="Gap"),
    ]
    base = alt.Chart(table).encode(x=x, y=y, color=colour)
    marks, labels = base.encode(shape=shape, tooltip=tooltip), base.encode(text="label:N", color=alt.value(theme.INK))
    curve = alt.Chart(table).transform_filter("isValid(datum.place_on_curve)")
    return alt.layer(
        alt.Chart(pd.DataFrame({"gap": [by_chance]})).mark_rule(color=GREY, strokeDash=[5, 4]).encode(x=x),
        curve.mark_line(color=SQUARE.colour).encode(x=x, y=y, order="place_on_curve:Q"),
        marks.transform_filter("!datum.collapsed").mark_point(size=170, filled=True, opacity=1),
        marks.transform_filter("datum.collapsed").mark_point(size=170, filled=False, opacity=1),
        labels.mark_text(align="left", dx=11, dy=9),
        height=380,
    )
