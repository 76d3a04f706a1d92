"""The chart of the verdicts: each gap's change as an interval around zero."""

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.group_rows import Rows, in_lines
from dpfair.charts.palette import GREEN, GREY, RED
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.theme import AltairChart

_TABLE = "verdicts"


def around_zero(table: pd.DataFrame, reach: float, font_size: int) -> Panel:
    """Draw rows with a "subject", a "verdict" in words, its "direction", and a "change" from "low" to "high"."""
    labels = tuple(map(in_lines, table["subject"], table["verdict"]))
    return Panel(_design(Rows(labels, font_size + 1), reach), {_TABLE: table.assign(label=labels)})


@cached_design
def _design(names: Rows, reach: float) -> AltairChart:
    axis = theme.change_axis("selection_rate")
    axis.title = "← groups move closer together  ·  further apart →"
    x = alt.X("change:Q", scale=alt.Scale(domain=[-reach, reach], clamp=True), axis=axis)
    directions = [-1, 0, 1]
    colour = alt.Color("direction:N", scale=alt.Scale(domain=directions, range=[GREEN, GREY, RED]), legend=None)
    shapes = alt.Scale(domain=directions, range=["triangle-left", "circle", "triangle-right"])
    rows = alt.Chart(alt.NamedData(_TABLE), height=44 * len(names.labels) + 60).encode(y=names.y(), color=colour)
    return alt.layer(
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=theme.INK, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=5, strokeCap="round", opacity=0.55, aria=False).encode(x="low:Q", x2="high:Q"),
        rows.mark_point(filled=True, size=190, opacity=1).encode(
            x=x,
            shape=alt.Shape("direction:N", scale=shapes, legend=None),
            tooltip=[alt.Tooltip("size:N", title="Gap"), alt.Tooltip("text:N", title="Change (95% interval)")],
        ),
    )
