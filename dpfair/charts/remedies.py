"""The chart of accuracy against a gap, with a mark for each remedy."""

from enum import StrEnum

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.palette import BLUE, GREEN, GREY, ORANGE, PINK
from dpfair.charts.theme import AltairChart
from dpfair.metrics.definitions import METRICS_AND_GAPS


class Remedy(StrEnum):
    """The values are the legend's words."""

    NO_PRIVACY = "No privacy"
    NONE = "No remedy"
    CONSTRAINT = "Trained with the constraint"
    CLIPPING = "Another clipping rule"
    THRESHOLDS = "Group thresholds (outside ε)"


_MARKS = {
    Remedy.NO_PRIVACY: (BLUE, "circle"),
    Remedy.NONE: (ORANGE, "diamond"),
    Remedy.CONSTRAINT: (GREEN, "square"),
    Remedy.CLIPPING: (GREY, "cross"),
    Remedy.THRESHOLDS: (PINK, "triangle-up"),
}
_LABELS_ABOVE = (Remedy.NO_PRIVACY, Remedy.CONSTRAINT)


def accuracy_against_gap(points: pd.DataFrame, gap: str, by_chance: float) -> AltairChart:
    """Draw a mark for each row, and a line through the constraint's in their order."""
    present = [remedy for remedy in Remedy if remedy in set(points["remedy"])]
    names, colours, shapes = list(map(str, present)), *map(list, zip(*map(_MARKS.get, present), strict=True))
    table = points.assign(
        order=range(len(points)),
        gap_text=theme.written(points["gap"], gap),
        accuracy_text=theme.written(points["accuracy"], "accuracy"),
    )
    title = f"{METRICS_AND_GAPS[gap].label} (narrower to the left)"
    x = alt.X("gap:Q", axis=theme.value_axis(gap, title=title, tickCount=8), scale=alt.Scale(zero=True, nice=True))
    y_axis = theme.value_axis("accuracy", title="Accuracy", tickCount=6)
    y = alt.Y("accuracy:Q", axis=y_axis, scale=alt.Scale(zero=False, padding=28))
    legend = alt.Legend(title=None, orient="top")
    colour = alt.Color("remedy:N", scale=alt.Scale(domain=names, range=colours), legend=legend)
    base = alt.Chart(table).encode(x=x, y=y, color=colour)
    marks = base.encode(
        shape=alt.Shape("remedy:N", scale=alt.Scale(domain=names, range=shapes), legend=legend),
        tooltip=[
            alt.Tooltip("setting:N", title="Setting"),
            alt.Tooltip("accuracy_text:N", title="Accuracy"),
            alt.Tooltip("gap_text:N", title="Gap"),
        ],
    )
    labels = base.transform_filter(alt.datum.remedy != str(Remedy.CLIPPING)).encode(text="label:N")
    is_above = alt.FieldOneOfPredicate(field="remedy", oneOf=list(map(str, _LABELS_ABOVE)))
    return alt.layer(
        alt.Chart(pd.DataFrame({"gap": [by_chance]})).mark_rule(color=GREY, strokeDash=[5, 4]).encode(x=x),
        base.transform_filter(alt.datum.remedy == str(Remedy.CONSTRAINT))
        .mark_line()
        .encode(order="order:Q", color=colour.legend(None)),
        marks.transform_filter("!datum.collapsed").mark_point(size=130, filled=True, opacity=1),
        marks.transform_filter("datum.collapsed").mark_point(size=130, filled=False, opacity=1),
        labels.transform_filter(is_above).mark_text(dy=-15, fontSize=13).encode(color=colour.legend(None)),
        labels.transform_filter(~is_above).mark_text(dy=17, fontSize=13).encode(color=colour.legend(None)),
        height=380,
    ).resolve_legend(color="independent", shape="independent")
