"""The chart of the bound on an attacker."""

import altair as alt
import pandas as pd

from dpfair.charts.palette import GREY, ORANGE
from dpfair.charts.panels import AltairChart


def curve(table: pd.DataFrame) -> AltairChart:
    scale = alt.Scale(domain=list(table["line"].unique()), range=[ORANGE, GREY])
    dashes = alt.Scale(domain=list(table["line"].unique()), range=[[1, 0], [6, 4]])
    legend = alt.Legend(title=None, orient="top")
    return (
        alt.Chart(table, height=340)
        .mark_line(strokeWidth=2.5)
        .encode(
            x=alt.X("alarms:Q", title="Outsiders wrongly accused", axis=alt.Axis(format=".0%", tickCount=5)),
            y=alt.Y("hits:Q", title="Training rows that are found", axis=alt.Axis(format=".0%", tickCount=5)),
            color=alt.Color("line:N", scale=scale, legend=legend),
            strokeDash=alt.StrokeDash("line:N", scale=dashes, legend=legend),
            tooltip=[alt.Tooltip("alarms:Q", format=".1%"), alt.Tooltip("hits:Q", format=".1%")],
        )
    )
