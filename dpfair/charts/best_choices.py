"""Charts of every stored setting against the user's two bounds: by ε, and AUC against the gap."""

from enum import StrEnum

import altair as alt
import numpy as np
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.palette import CIRCLE, CROSS, DIAMOND, GREY, ORANGE, TRIANGLE
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.theme import AltairChart
from dpfair.metrics import wording
from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.settings.decisions import DecisionTerms


class Standing(StrEnum):
    """The values are the legend's words."""

    WITHIN = "Within both bounds"
    OUTSIDE = "Outside a bound"
    COLLAPSED = "Selects almost nobody or everybody"
    NO_PRIVACY = "No privacy"


STANDING_MARKS = {
    Standing.WITHIN: DIAMOND,
    Standing.OUTSIDE: CROSS,
    Standing.COLLAPSED: TRIANGLE,
    Standing.NO_PRIVACY: CIRCLE,
}
_SETTINGS, _BOUNDS = "settings", "bounds"


def against_epsilon(
    points: pd.DataFrame, bounds: pd.DataFrame, gap: str, terms: DecisionTerms, font_size: int
) -> list[Panel]:
    """Draw the private settings' AUC and gap against ε. ``bounds`` is one row, with an "auc" and a "gap"."""
    tables = _tables(points[np.isfinite(points["epsilon"])], bounds, gap)
    return [
        Panel(_against_epsilon("auc", "auc", terms, font_size), tables),
        Panel(_against_epsilon("gap", gap, terms, font_size), tables),
    ]


def auc_against_gap(points: pd.DataFrame, bounds: pd.DataFrame, gap: str) -> Panel:
    """Draw the same settings with a line through those on the Pareto front."""
    return Panel(_auc_against_gap(gap), _tables(points, bounds, gap))


def _tables(points: pd.DataFrame, bounds: pd.DataFrame, gap: str) -> dict[str, pd.DataFrame]:
    settings = points[["setting", "auc", "gap", "front", "standing", "chosen"]].assign(
        epsilon=points["epsilon"].where(np.isfinite(points["epsilon"])),
        spent=[f"{epsilon:.3g}" for epsilon in points["epsilon"]],
        text=theme.written(points["gap"], gap),
    )
    return {_SETTINGS: settings, _BOUNDS: bounds}


def _settings(x: alt.X, y: alt.Y) -> list[AltairChart]:
    names, marks = list(map(str, STANDING_MARKS)), STANDING_MARKS.values()
    base = alt.Chart(alt.NamedData(_SETTINGS)).encode(x=x, y=y)
    points = base.mark_point(filled=True, size=80, opacity=0.85).encode(
        color=alt.Color("standing:N", scale=alt.Scale(domain=names, range=[each.colour for each in marks]), title=None),
        shape=alt.Shape("standing:N", scale=alt.Scale(domain=names, range=[each.shape for each in marks]), title=None),
        tooltip=[
            alt.Tooltip("setting:N", title="Setting"),
            alt.Tooltip("spent:N", title="ε spent"),
            alt.Tooltip("auc:Q", title="AUC", format=".3f"),
            alt.Tooltip("text:N", title="Gap"),
        ],
    )
    return [points, theme.ring(base.transform_filter("datum.chosen"))]


def _bound() -> alt.Chart:
    return alt.Chart(alt.NamedData(_BOUNDS)).mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=2)


@cached_design
def _against_epsilon(column: str, metric: str, terms: DecisionTerms, font_size: int) -> AltairChart:
    axis = alt.Axis(values=[0.01, 0.1, 1, 10, 100, 1000], format="~g", title=theme.EPSILON, grid=False)
    x = alt.X("epsilon:Q", scale=alt.Scale(type="log", nice=False, padding=16), axis=axis)
    y = alt.Y(f"{column}:Q", axis=theme.value_axis(metric), scale=alt.Scale(zero=False, padding=16))
    side = "at least" if column == "auc" else "at most"
    title = theme.title(wording.label(metric, terms), f"wanted: {side} the dashed line", font_size)
    return alt.layer(_bound().encode(y=y), *_settings(x, y), title=title, height=320)


@cached_design
def _auc_against_gap(gap: str) -> AltairChart:
    axis = theme.value_axis(gap, title=f"{METRICS_AND_GAPS[gap].label} (narrower to the left)", tickCount=8)
    x = alt.X("gap:Q", axis=axis, scale=alt.Scale(zero=False, nice=False, padding=14))
    y = alt.Y("auc:Q", axis=theme.value_axis("auc", title="AUC", tickCount=6), scale=alt.Scale(zero=False, padding=14))
    front = alt.Chart(alt.NamedData(_SETTINGS)).transform_filter("datum.front")
    return alt.layer(
        _bound().encode(x=x),
        _bound().encode(y=y),
        front.mark_line(color=ORANGE, interpolate="step-after").encode(x=x, y=y),
        *_settings(x, y),
        height=420,
    )
