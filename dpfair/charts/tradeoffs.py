"""The charts of many settings: against ε, noise, clip norm and threshold, the best choices, and the remedies."""

from enum import StrEnum
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dpfair.analysis.arms import EPSILON_STOPS, Role
from dpfair.charts import panels
from dpfair.charts.palette import (
    CIRCLE,
    DIAMOND,
    GREY,
    ORANGE,
    SERIES_MARKS,
    SQUARE,
    STANDING_MARKS,
    TRIANGLE,
    WEDGE,
    Palette,
)
from dpfair.charts.panels import AltairChart, Panel, cached_design
from dpfair.metrics import definitions
from dpfair.metrics.definitions import METRICS_AND_GAPS, format_metric
from dpfair.settings.view import DecisionTerms, View
from dpfair.text import shortened

CELL = "cell"
"""The name of the heat map's selection, which has the fields ``noise`` and ``clip``."""
_LONGEST_NAME = 60
_MARKS_ON_A_LINE = 4

_SETTINGS, _BOUNDS = "settings", "bounds"


def _with_plain(table: pd.DataFrame) -> pd.DataFrame:
    """Mark the rows with infinite ε as "plain": they have no privacy, and are drawn as dashed rules."""
    plain = np.isinf(table["epsilon"])
    return table.assign(plain=plain, epsilon=table["epsilon"].where(~plain))


def _with_text(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    return table.assign(text=panels.written(table["value"], metric))


def _with_short_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(group=shortened(table["group"], _LONGEST_NAME))


def _with_marks(table: pd.DataFrame, line: list[str]) -> pd.DataFrame:
    """Pick a few points of each line to carry its arm's mark, so that colour is not all that tells the lines apart."""
    lines = table.groupby(line, sort=False)
    spacing = np.ceil(lines["arm"].transform("size") / _MARKS_ON_A_LINE)
    stagger = pd.factorize(table["arm"])[0] * np.ceil(spacing / table["arm"].nunique())
    return table.assign(is_marked=(lines.cumcount() + stagger) % spacing == 0)


def _marked_lines(base: alt.Chart, palette: Palette) -> list[AltairChart]:
    base = base.encode(color=panels.colour_by_arm(palette))
    marks = base.transform_filter("datum.is_marked").mark_point(filled=True, size=50, opacity=1)
    return [base.mark_line(strokeWidth=1.8), marks.encode(shape=panels.shape_by_arm(palette))]


def _epsilon_layers(metric: str, font_size: int, is_small: bool, has_flags: bool = False) -> AltairChart:
    private, plain = (alt.Chart().transform_filter(test) for test in ("!datum.plain", "datum.plain"))
    axis = alt.Axis(values=list(EPSILON_STOPS), format="~g", title=None if is_small else panels.EPSILON, grid=False)
    x = alt.X("epsilon:Q", scale=alt.Scale(type="log", nice=False, padding=14), axis=axis)
    y = alt.Y(
        "value:Q",
        scale=alt.Scale(zero=False, padding=44 if has_flags else 12),
        axis=panels.value_axis(metric),
        title=None,
    )
    tooltip = [
        alt.Tooltip("epsilon:Q", title="ε", format=".3~g"),
        alt.Tooltip("text:N", title="Mean"),
    ]
    names, marks = list(map(str, SERIES_MARKS)), SERIES_MARKS.values()
    colour = alt.Color("series:N", scale=alt.Scale(domain=names, range=[mark.colour for mark in marks]), legend=None)
    shape = alt.Shape("series:N", scale=alt.Scale(domain=names, range=[mark.shape for mark in marks]), legend=None)
    points = private.encode(x=x, y=y, color=colour, shape=shape, tooltip=tooltip)
    # Keeps the axis from magnifying a metric that is the same at every ε but for rounding.
    least = 0.005 if METRICS_AND_GAPS[metric].is_rate else 0.001
    room = alt.Chart().transform_calculate(low=f"max(datum.value - {least}, 0)", high=f"min(datum.value + {least}, 1)")
    size, chosen = panels.mark_size(font_size + 2), private.transform_filter("datum.chosen").encode(x=x, y=y)
    figure: dict[str, Any] = {"color": panels.INK, "fontWeight": 700}
    figures = [
        chosen.mark_text(dy=16, baseline="top", **figure).encode(text="flag:N"),
        plain.transform_filter(f"datum.series == '{Role.BASELINE}'")
        .mark_text(x=4, dy=-4, align="left", baseline="bottom", **figure)
        .encode(y=y, text="flag:N"),
    ]
    return alt.layer(
        room.transform_filter("isValid(datum.value)").mark_rule(opacity=0, aria=False).encode(y="low:Q", y2="high:Q"),
        private.mark_area(opacity=0.2).encode(x=x, y="low:Q", y2="high:Q", color=colour),
        plain.mark_rule(strokeDash=[5, 4], strokeWidth=2).encode(y=y, color=colour),
        plain.mark_point(x="width", opacity=1, size=size, filled=True).encode(y=y, color=colour, shape=shape),
        private.mark_line().encode(x=x, y=y, color=colour),
        points.transform_filter("!datum.collapsed").mark_point(opacity=1, size=size, filled=True),
        points.transform_filter("datum.collapsed").mark_point(opacity=1, size=size, filled=False),
        panels.ring(chosen),
        *(figures if has_flags else []),
        data=alt.NamedData(metric),
    )


def against_epsilon(table: pd.DataFrame, terms: DecisionTerms, font_size: int) -> list[Panel]:
    """Draw ``analysis.tradeoffs.by_setting`` against ε, with a panel for each metric.

    A "chosen" row gets a ring. It and the baseline show their "flag", if the table has that column.
    """
    return [
        Panel(_against_epsilon(metric, terms, font_size, "flag" in table), {str(metric): _with_text(rows, str(metric))})
        for metric, rows in _with_plain(table).groupby("metric", sort=False)
    ]


@cached_design
def _against_epsilon(metric: str, terms: DecisionTerms, font_size: int, has_flags: bool) -> AltairChart:
    title = panels.title(definitions.label_of(metric, terms), definitions.gloss(metric, terms), font_size)
    return _epsilon_layers(metric, font_size, is_small=False, has_flags=has_flags).properties(title=title, height=250)


def _by_group(layers: AltairChart, groups: tuple[str, ...], height: int) -> AltairChart:
    header = alt.Header(labelExpr="split(datum.value, ' · ')", labelFontSize=11, labelPadding=14, title=None)
    facet = alt.Facet("group:N", sort=list(groups), header=header)
    return layers.properties(width=180, height=height).facet(facet, columns=4).resolve_axis(x="independent")


def groups_against_epsilon(table: pd.DataFrame, metric: str) -> Panel:
    """Draw the table from ``analysis.tradeoffs.by_group`` against ε, with a small panel for each group."""
    small = np.where(table.groupby("group")["counted"].transform("all"), "", " †")
    table = _with_text(_with_short_names(_with_plain(table)), metric)
    table = table.assign(group=table["group"] + table["n"].map(" ({:,})".format) + small)
    return Panel(_groups_against_epsilon(metric, tuple(table["group"].unique())), {metric: table})


@cached_design
def _groups_against_epsilon(metric: str, groups: tuple[str, ...]) -> AltairChart:
    return _by_group(_epsilon_layers(metric, 9, is_small=True), groups, 120)


def heat_map(table: pd.DataFrame, metric: str, title: str) -> AltairChart:
    """Draw the table from ``analysis.tradeoffs.by_setting`` by noise and clip norm.

    A cell with no value holds NaN, and its column "absence" says why. One with a "mark" is outlined.
    """
    values = table["value"]
    shade = ((values - values.min()) / ((values.max() - values.min()) or 1)).fillna(0)
    texts = [
        absence or format_metric(value, metric) + (" ⚠" if collapsed else "")
        for value, absence, collapsed in zip(values, table["absence"], table["collapsed"], strict=True)
    ]
    table = table.assign(
        shade=shade,
        text=texts,
        spent=["" if pd.isna(epsilon) else f"ε {epsilon:.3g}" for epsilon in table["epsilon"]],
    )
    base = alt.Chart(table, height=360).encode(
        x=alt.X(
            "noise:O", title="Noise σ (larger is more private)", axis=alt.Axis(labelAngle=0, ticks=False, domain=False)
        ),
        y=alt.Y("clip:O", title="Clip norm", sort="descending", axis=alt.Axis(ticks=False, domain=False)),
    )
    ink = alt.ColorValue("#14202e", condition={"test": "datum.shade > 0.5", "value": "white"})
    # The scale skips the middle shades, on which neither dark nor white text can be read.
    shades = alt.Scale(domain=[0, 0.5, 0.5001, 1], range=["#e6f0f9", "#8fb0cf", "#43729e", "#11497a"])
    large, small = (alt.ExprRef(f"min({size}, 4 + width / {600 / size})") for size in (16, 12))
    cells = base.mark_rect(cursor="pointer", cornerRadius=4, stroke=ORANGE).encode(
        x=alt.X("noise:O", scale=alt.Scale(paddingInner=0.04), title="Noise σ (larger is more private)"),
        y=alt.Y("clip:O", scale=alt.Scale(paddingInner=0.07), title="Clip norm", sort="descending"),
        color=alt.Color("shade:Q", scale=shades, legend=None),
        strokeWidth=alt.StrokeWidthValue(0, condition={"test": "datum.mark", "value": 4}),
        opacity=alt.OpacityValue(1),
    )
    return alt.layer(
        cells.add_params(alt.selection_point(CELL, fields=["noise", "clip"], toggle=False)),
        base.mark_text(dy=-22, fontSize=small, fontWeight=700).encode(text="mark:N", color=ink),
        base.mark_text(dy=-3, fontSize=large, fontWeight=600).encode(text="text:N", color=ink),
        base.mark_text(dy=16, fontSize=small).encode(text="spent:N", color=ink),
        title=panels.title(title),
    )


def against_threshold(table: pd.DataFrame, palette: Palette, view: View) -> list[Panel]:
    """Draw ``by_threshold``, with a panel for each metric and the threshold, if one is in use, as a rule."""
    now = pd.DataFrame({"threshold": [] if view.approve else [view.threshold]})
    return [
        Panel(_against_threshold(metric, palette, view.terms), {str(metric): _with_text(rows, str(metric)), "now": now})
        for metric, rows in _with_marks(table, ["metric", "arm"]).groupby("metric", sort=False)
    ]


@cached_design
def _against_threshold(metric: str, palette: Palette, terms: DecisionTerms) -> AltairChart:
    x = alt.X("threshold:Q", title="Threshold", axis=alt.Axis(tickCount=3, grid=False))
    lines = alt.Chart(alt.NamedData(metric)).encode(x=x, y=alt.Y("value:Q", axis=panels.value_axis(metric)))
    tooltip = [alt.Tooltip("arm:N", title="Model"), alt.Tooltip("threshold:Q", title="Threshold", format=".3~g")]
    lines = lines.encode(
        tooltip=[*tooltip, alt.Tooltip("text:N", title=definitions.label_of(metric, terms))], detail="arm:N"
    )
    return alt.layer(
        alt.Chart(alt.NamedData("now")).mark_rule(color=GREY, strokeDash=[5, 4]).encode(x=x),
        *_marked_lines(lines, palette),
        title=panels.title(definitions.label_of(metric, terms)),
        height=230,
    )


def curves_by_group(table: pd.DataFrame, palette: Palette, x_title: str, y_title: str, points: bool) -> Panel:
    """Draw ROC or calibration curves over the diagonal, a small panel for each group."""
    table = _with_short_names(table.reset_index(drop=True))
    table = table.assign(is_marked=True) if points else _with_marks(table, ["group", "arm"])
    return Panel(_curves(tuple(table["group"].unique()), palette, x_title, y_title), {"curves": table})


@cached_design
def _curves(groups: tuple[str, ...], palette: Palette, x_title: str, y_title: str) -> AltairChart:
    unit, ticks = alt.Scale(domain=[0, 1]), alt.Axis(format=".0%", values=[0, 0.5, 1])
    x, y = alt.X("x:Q", scale=unit, axis=ticks, title=x_title), alt.Y("y:Q", scale=unit, axis=ticks, title=y_title)
    diagonal = alt.Chart().transform_aggregate(rows="count()").mark_rule(color=GREY, strokeDash=[3, 4])
    layers = alt.layer(
        diagonal.encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1)),
        *_marked_lines(alt.Chart().encode(x=x, y=y), palette),
        data=alt.NamedData("curves"),
    )
    return _by_group(layers, groups, 150)


def choices_against_epsilon(
    points: pd.DataFrame, bounds: pd.DataFrame, gap: str, terms: DecisionTerms, font_size: int
) -> list[Panel]:
    """Draw the private settings' AUC and gap against ε. ``bounds`` is one row, with an "auc" and a "gap"."""
    tables = _tables(points[np.isfinite(points["epsilon"])], bounds, gap)
    return [
        Panel(_choices_against_epsilon("auc", "auc", terms, font_size), tables),
        Panel(_choices_against_epsilon("gap", gap, terms, font_size), tables),
    ]


def auc_against_gap(points: pd.DataFrame, bounds: pd.DataFrame, gap: str) -> Panel:
    """Draw the same settings with a line through those on the Pareto front."""
    return Panel(_auc_against_gap(gap), _tables(points, bounds, gap))


def _tables(points: pd.DataFrame, bounds: pd.DataFrame, gap: str) -> dict[str, pd.DataFrame]:
    settings = points[["setting", "auc", "gap", "front", "standing", "chosen"]].assign(
        epsilon=points["epsilon"].where(np.isfinite(points["epsilon"])),
        spent=[f"{epsilon:.3g}" for epsilon in points["epsilon"]],
        text=panels.written(points["gap"], gap),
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
    return [points, panels.ring(base.transform_filter("datum.chosen"))]


def _bound() -> alt.Chart:
    return alt.Chart(alt.NamedData(_BOUNDS)).mark_rule(color=GREY, strokeDash=[5, 4], strokeWidth=2)


@cached_design
def _choices_against_epsilon(column: str, metric: str, terms: DecisionTerms, font_size: int) -> AltairChart:
    axis = alt.Axis(values=[0.01, 0.1, 1, 10, 100, 1000], format="~g", title=panels.EPSILON, grid=False)
    x = alt.X("epsilon:Q", scale=alt.Scale(type="log", nice=False, padding=16), axis=axis)
    y = alt.Y(f"{column}:Q", axis=panels.value_axis(metric), scale=alt.Scale(zero=False, padding=16))
    side = "above" if column == "auc" else "below"
    title = panels.title(definitions.label_of(metric, terms), f"must be {side} your limit, the dashed line", font_size)
    return alt.layer(_bound().encode(y=y), *_settings(x, y), title=title, height=320)


@cached_design
def _auc_against_gap(gap: str) -> AltairChart:
    axis = panels.value_axis(gap, title=f"{METRICS_AND_GAPS[gap].label} (narrower to the left)", tickCount=8)
    x = alt.X("gap:Q", axis=axis, scale=alt.Scale(zero=False, nice=False, padding=14))
    y = alt.Y("auc:Q", axis=panels.value_axis("auc", title="AUC", tickCount=6), scale=alt.Scale(zero=False, padding=14))
    front = alt.Chart(alt.NamedData(_SETTINGS)).transform_filter("datum.front")
    return alt.layer(
        _bound().encode(x=x),
        _bound().encode(y=y),
        front.mark_line(color=ORANGE, interpolate="step-after").encode(x=x, y=y),
        *_settings(x, y),
        height=420,
    )


class Remedy(StrEnum):
    """The values are the legend's words."""

    NO_PRIVACY = "No privacy"
    NONE = "Private, no remedy"
    IMPROVED = "Private, Improved network"
    CONSTRAINT = "Private, with the constraint"
    THRESHOLDS = "A threshold for each group"


REMEDY_MARKS = {
    Remedy.NO_PRIVACY: CIRCLE,
    Remedy.NONE: DIAMOND,
    Remedy.IMPROVED: WEDGE,
    Remedy.CONSTRAINT: SQUARE,
    Remedy.THRESHOLDS: TRIANGLE,
}


def accuracy_against_gap(points: pd.DataFrame, gap: str, name: str, by_chance: float) -> AltairChart:
    """Draw a mark for each row, and a line between the two that "is_compared"."""
    names, marks_of_remedies = list(map(str, REMEDY_MARKS)), REMEDY_MARKS.values()
    colours, shapes = [mark.colour for mark in marks_of_remedies], [mark.shape for mark in marks_of_remedies]
    table = points.assign(
        gap_text=panels.written(points["gap"], gap),
        accuracy_text=panels.written(points["accuracy"], "accuracy"),
    )
    x_axis = panels.value_axis(gap, title=f"{name} (narrower to the left)", tickCount=8)
    x = alt.X("gap:Q", axis=x_axis, scale=alt.Scale(zero=True, nice=True))
    y_axis = panels.value_axis("accuracy", title="Accuracy", tickCount=6)
    y = alt.Y("accuracy:Q", axis=y_axis, scale=alt.Scale(zero=False, padding=48))
    colour = alt.Color("remedy:N", scale=alt.Scale(domain=names, range=colours), legend=None)
    shape = alt.Shape("remedy:N", scale=alt.Scale(domain=names, range=shapes), legend=None)
    tooltip = [
        alt.Tooltip("setting:N", title="Setting"),
        alt.Tooltip("accuracy_text:N", title="Accuracy"),
        alt.Tooltip("gap_text:N", title="Gap"),
    ]
    base = alt.Chart(table).encode(x=x, y=y, color=colour)
    marks, labels = base.encode(shape=shape, tooltip=tooltip), base.encode(text="label:N", color=alt.value(panels.INK))
    plain = alt.Chart(table).encode(x=x, y=y)
    return alt.layer(
        alt.Chart(pd.DataFrame({"gap": [by_chance]})).mark_rule(color=GREY, strokeDash=[5, 4]).encode(x=x),
        plain.transform_filter("datum.is_compared").mark_line(color=GREY),
        marks.transform_filter("!datum.collapsed").mark_point(size=170, filled=True, opacity=1),
        marks.transform_filter("datum.collapsed").mark_point(size=170, filled=False, opacity=1),
        labels.mark_text(baseline="top", align="left", dx=4, dy=10),
        height=380,
    )
