"""Charts of the bound on an attacker: as a curve, and as dots out of a hundred."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from dpfair.charts import panels
from dpfair.charts.palette import GREY, ORANGE
from dpfair.charts.panels import AltairChart, Panel
from dpfair.privacy import receipt
from dpfair.privacy.receipt import Budget


def bound(budget: Budget) -> pd.DataFrame:
    """Return the points of the attacker's best curve and of blind guessing, for ``curve``."""
    alarms = np.linspace(0, 1, 101) ** 2
    lines = {"This model, at most": receipt.hit_rate(budget, alarms), "Guessing blindly": alarms}
    return pd.concat(pd.DataFrame({"line": name, "alarms": alarms, "hits": hits}) for name, hits in lines.items())


def curve(table: pd.DataFrame) -> AltairChart:
    scale = alt.Scale(domain=list(table["line"].unique()), range=[ORANGE, GREY])
    dashes = alt.Scale(domain=list(table["line"].unique()), range=[[1, 0], [6, 4]])
    legend = alt.Legend(title=None, orient="top")
    return (
        alt.Chart(table, height=420)
        .mark_line(strokeWidth=2.5)
        .encode(
            x=alt.X("alarms:Q", title="Outside rows wrongly picked", axis=alt.Axis(format=".0%", tickCount=5)),
            y=alt.Y("hits:Q", title="Training rows that are found", axis=alt.Axis(format=".0%", tickCount=5)),
            color=alt.Color("line:N", scale=scale, legend=legend),
            strokeDash=alt.StrokeDash("line:N", scale=dashes, legend=legend),
            tooltip=[alt.Tooltip("alarms:Q", format=".1%"), alt.Tooltip("hits:Q", format=".1%")],
        )
    )


def in_a_hundred(count: int, columns: int = 20) -> AltairChart:
    """Draw a hundred dots, of which so many are filled."""
    place = np.arange(100)
    table = pd.DataFrame({"x": place % columns, "y": place // columns, "hit": place < count})
    size = alt.ExprRef(f"0.55 * pow(min(width / {columns}, height / {100 // columns}), 2)")
    return (
        alt.Chart(table, height=110, description=f"{count} of 100 dots are filled.")
        .mark_point(size=size, strokeWidth=1.5, opacity=1, aria=False)
        .encode(
            x=alt.X("x:O", axis=None),
            y=alt.Y("y:O", axis=None),
            fill=alt.FillValue("transparent", condition={"test": "datum.hit", "value": ORANGE}),
            stroke=alt.StrokeValue(GREY, condition={"test": "datum.hit", "value": ORANGE}),
        )
    )


def side_by_side(counts: Mapping[str, int], font_size: int) -> list[Panel]:
    """Draw a square of a hundred dots under each of these titles."""
    return [
        Panel.of(in_a_hundred(count, columns=10).properties(title=panels.title(title, font_size=font_size + 2)))
        for title, count in counts.items()
    ]
