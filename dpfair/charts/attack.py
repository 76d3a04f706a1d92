"""Charts of the bound on an attacker: as a curve, and as dots out of a hundred."""

import altair as alt
import numpy as np
import pandas as pd

from dpfair.charts.palette import GREY, ORANGE
from dpfair.charts.theme import AltairChart
from dpfair.privacy import risk
from dpfair.privacy.receipt import Budget


def bound(budget: Budget) -> pd.DataFrame:
    """Return the points of the attacker's best curve and of blind guessing, for ``curve``."""
    alarms = np.linspace(0, 1, 101) ** 2
    lines = {"This model, at most": risk.hit_rate(budget, alarms), "Guessing blindly": alarms}
    return pd.concat(pd.DataFrame({"line": name, "alarms": alarms, "hits": hits}) for name, hits in lines.items())


def curve(table: pd.DataFrame) -> AltairChart:
    scale = alt.Scale(domain=list(table["line"].unique()), range=[ORANGE, GREY])
    return (
        alt.Chart(table, height=420)
        .mark_line(strokeWidth=2.5)
        .encode(
            x=alt.X("alarms:Q", title="Outsiders wrongly accused", axis=alt.Axis(format=".0%", tickCount=5)),
            y=alt.Y("hits:Q", title="People in the data who are found", axis=alt.Axis(format=".0%", tickCount=5)),
            color=alt.Color("line:N", scale=scale, legend=alt.Legend(title=None, orient="top")),
            tooltip=[alt.Tooltip("alarms:Q", format=".1%"), alt.Tooltip("hits:Q", format=".1%")],
        )
    )


def in_a_hundred(count: int) -> AltairChart:
    place = np.arange(100)
    table = pd.DataFrame({"x": place % 20, "y": place // 20, "hit": place < count})
    return (
        alt.Chart(table, height=110)
        .mark_circle(size=150)
        .encode(
            x=alt.X("x:O", axis=None),
            y=alt.Y("y:O", axis=None),
            color=alt.condition("datum.hit", alt.value(ORANGE), alt.value(GREY)),
            opacity=alt.condition("datum.hit", alt.value(1), alt.value(0.3)),
        )
    )
