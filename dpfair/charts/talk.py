"""The talk's opening picture: how the groups' outcomes differ before there is any model."""

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.group_rows import Rows, labelled
from dpfair.charts.palette import BLUE
from dpfair.charts.panels import Panel


def outcomes(table: pd.DataFrame, title: str, font_size: int) -> Panel:
    """Draw a bar for each group's "share"."""
    rows, labels = labelled(table, in_one_line=True)
    x = alt.X("share:Q", scale=alt.Scale(domain=[0, 1.08]), axis=None)
    base = alt.Chart(rows).encode(x=x, y=Rows(labels, font_size).y())
    figures = base.mark_text(align="left", dx=6, color=theme.INK, fontWeight=600)
    chart = alt.layer(
        base.mark_bar(color=BLUE, height=alt.RelativeBandSize(0.7), cornerRadiusEnd=3),
        figures.encode(text=alt.Text("share:Q", format=".0%")),
        title=theme.title(title, font_size=font_size),
    )
    return Panel.of(chart)
