"""The charts with a row for each group or gap: levels, changes, impact ratios, exposure and verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import panels as panel_charts
from dpfair.charts.palette import BLUE, GREEN, GREY, ORANGE, RED, Palette, pixels_a_group
from dpfair.charts.panels import AltairChart, Panel, cached_design
from dpfair.metrics import definitions
from dpfair.metrics.definitions import METRICS, format_change, format_metric
from dpfair.metrics.impact import FOUR_FIFTHS
from dpfair.settings.view import DecisionTerms
from dpfair.text import shortened

Names = tuple[str, ...]
INTERVAL = {"low_text": "95% from", "high_text": "95% to"}
NARROW_WINDOW = 1000
"""Below this width in pixels, a page stacks panels that share their rows' names, and each shows the names itself."""
_LEAST_HEIGHT = 130
_LONGEST_NAME = 60
_LONGEST_LINE = 26
_LINE_BREAK = "\u200b"  # a newline is among the characters that cannot be drawn

Range = tuple[float, float]
_LONGEST_GLOSS = 22

_LARGEST_RATIO = 1.5

_TABLE = "verdicts"


def in_lines(*lines: str) -> str:
    """Return an axis label that ``Rows.y`` draws as these lines."""
    return f" {_LINE_BREAK}".join(line.replace(_LINE_BREAK, "") for line in lines)


def wrapped(label: str) -> str:
    """Break a long label in two, at the space nearest its middle."""
    spaces = [at for at, letter in enumerate(label) if letter == " "]
    if cell_len(label) <= _LONGEST_LINE or not spaces:
        return in_lines(label)
    middle = min(spaces, key=lambda at: abs(2 * at - len(label)))
    return in_lines(label[:middle], label[middle + 1 :])


def labelled(table: pd.DataFrame, in_one_line: bool = False) -> tuple[pd.DataFrame, Names]:
    """Add each row's axis label, and mark one row of every second group for a stripe. Also return the labels."""
    names = shortened(table["group"], _LONGEST_NAME)
    write = in_lines if in_one_line else wrapped
    labels = [write(f"{group} ({n:,})") for group, n in zip(names, table["n"], strict=True)]
    order = {label: position for position, label in enumerate(dict.fromkeys(labels))}
    striped = [
        order[label] % 2 == 0 and not again for label, again in zip(labels, pd.Index(labels).duplicated(), strict=True)
    ]
    return table.assign(label=labels, striped=striped), tuple(order)


@dataclass(frozen=True)
class Rows:
    """The rows of a chart, top to bottom, and the size of their names."""

    labels: Names
    font_size: int
    shows_names: bool = True
    """Otherwise the panel to its left carries them."""

    @property
    def label_width(self) -> int:
        """The pixels for the longest line of any name."""
        longest = max(cell_len(line) for label in self.labels for line in label.split(_LINE_BREAK))
        return round(longest * 0.46 * self.font_size) + 14

    def height(self, arms: int) -> int:
        return max(len(self.labels) * max(pixels_a_group(arms), 2 * self.font_size + 2), _LEAST_HEIGHT)

    def y(self) -> alt.Y:
        is_shown = "true" if self.shows_names else f"windowSize()[0] < {NARROW_WINDOW}"
        lines = f"split(datum.value, '{_LINE_BREAK}')"
        axis = alt.Axis(
            title=None,
            ticks=False,
            domain=False,
            labelOverlap=False,
            labelPadding=8,
            labelExpr=f"{is_shown} ? {lines} : ''",
            labelLineHeight=self.font_size,
            labelOffset=alt.ExprRef(f"(1 - length({lines})) * {self.font_size / 2}"),
            minExtent=alt.ExprRef(f"{is_shown} ? {self.label_width} : 0"),
        )
        return alt.Y("label:N", scale=alt.Scale(domain=list(self.labels), padding=0), axis=axis)


def row_layers(name: str, rows: Rows, palette: Palette) -> tuple[AltairChart, alt.Chart]:
    """Return the stripes behind the groups' rows, and a base chart with the arms side by side in each row."""
    base = alt.Chart(alt.NamedData(name), height=rows.height(len(palette.names)) + 72).encode(y=rows.y())
    offsets = alt.YOffset("arm:N", scale=alt.Scale(domain=list(palette.names), paddingOuter=0.35))
    stripes = base.transform_filter("datum.striped").mark_rect(color=GREY, opacity=0.1, aria=False)
    return stripes, base.encode(yOffset=offsets, color=panel_charts.colour_by_arm(palette))


def points(rows: alt.Chart, palette: Palette, x: alt.X, fields: dict[str, str], font_size: int = 12) -> AltairChart:
    """Draw a mark for each arm and group, hollow where the group is too small to count.

    ``fields`` are the columns of text that fill the tooltip, each with its title.
    """
    # Conditions are spelled out, because Altair spends 40 ms on each alt.condition.
    solid = {
        "test": "datum.counted",
        "field": "arm",
        "type": "nominal",
        "scale": panel_charts.arm_scale(palette),
        "title": None,
    }
    return rows.mark_point(size=panel_charts.mark_size(font_size), opacity=1, strokeWidth=1.4).encode(
        x=x,
        shape=panel_charts.shape_by_arm(palette),
        fill=alt.FillValue("transparent", condition=solid),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("arm:N", title="Model"),
            *(alt.Tooltip(f"{field}:N", title=words) for field, words in fields.items()),
            alt.Tooltip("count:Q", title="Rows behind it", format=",.0f"),
        ],
    )


def by_group(
    table: pd.DataFrame,
    palette: Palette,
    terms: DecisionTerms,
    font_size: int = 13,
    ranges: Mapping[str, Range] | None = None,
) -> list[Panel]:
    """Draw ``Comparison.groups``, a panel for each metric: the mean, ±1 sd (thick) and a 95% interval (thin).

    The first panel carries the groups' names for all. A row with a value in the column "clear_change" is marked with
    it. With ``ranges``, the axes are fixed, and a value with too few rows behind it is not drawn.
    """
    panels = list[Panel]()
    for metric, part in table.groupby("metric", sort=False):
        metric = str(metric)
        rows, labels = labelled(part)
        limits = ranges[metric] if ranges else None
        low, high = limits or (rows["low"].min() if metric == "auc" else 0, rows["high"].max())
        rows = rows.assign(
            under=(rows["value"] - rows["sd"]).clip(0, 1),
            over=(rows["value"] + rows["sd"]).clip(0, 1),
            flag=[_flag(change, metric) for change in rows.get("clear_change", [float("nan")] * len(rows))],
            is_low=rows["value"] < (low + high) / 2,
            is_first=~rows["label"].duplicated(),
            **{f"{name}_text": panel_charts.written(rows[name], metric) for name in ("value", "sd", "low", "high")},
        )
        names = Rows(labels, font_size, shows_names=not panels)
        panels.append(Panel(_by_group(metric, terms, names, palette, limits), {metric: rows}, names.label_width))
    return panels


def _flag(change: float, metric: str) -> str:
    if pd.isna(change):
        return ""
    size = f"{100 * abs(change):.1f}" if METRICS[metric].is_rate else f"{abs(change):.3f}"
    return f"{'▲' if change > 0 else '▼'} {size}"


@cached_design
def _by_group(metric: str, terms: DecisionTerms, names: Rows, palette: Palette, limits: Range | None) -> AltairChart:
    stripes, rows = row_layers(metric, names, palette)
    cells = alt.Chart(alt.NamedData(metric)).encode(y=names.y())
    layers = [stripes, cells.transform_filter("datum.flag").mark_rect(color=ORANGE, opacity=0.16, aria=False)]
    axis = panel_charts.value_axis(metric, orient="top", labelFlush=True, tickCount=panel_charts.ticks_every(55))
    scale = alt.Scale(zero=metric != "auc")
    if limits:
        scale = alt.Scale(domain=list(limits), nice=False, zero=False, clamp=True)
        rows = rows.transform_filter("datum.counted")
        too_few = cells.transform_filter("datum.is_first && !datum.counted")
        layers.append(too_few.mark_text(text="too few rows", color=GREY, fontSize=names.font_size - 1, aria=False))

    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    fields = {"value_text": definitions.label_of(metric, terms), "sd_text": "Spread over runs (sd)", **INTERVAL}
    flags = cells.encode(alt.Text("flag:N"))
    ink: dict[str, Any] = {"color": panel_charts.INK, "fontSize": names.font_size, "fontWeight": 700}
    (gloss,) = shortened([definitions.gloss(metric, terms)], _LONGEST_GLOSS)
    title = panel_charts.title(METRICS[metric].label, gloss, names.font_size, roomy_window=NARROW_WINDOW)
    title.fontSize = alt.ExprRef(f"windowSize()[0] < {panel_charts.ROOMY_WINDOW} ? 13 : {names.font_size + 2}")
    title.subtitleFontSize = alt.ExprRef(f"windowSize()[0] < {panel_charts.ROOMY_WINDOW} ? 12 : {names.font_size}")
    return alt.layer(
        *layers,
        rows.mark_rule(strokeWidth=1.2, aria=False).encode(alt.X("low:Q"), alt.X2("high:Q"), faint),
        rows.mark_rule(strokeWidth=4, aria=False).encode(alt.X("under:Q"), alt.X2("over:Q"), faint),
        points(rows, palette, alt.X("value:Q", axis=axis, scale=scale), fields, names.font_size),
        flags.transform_filter("datum.flag && datum.is_low").mark_text(x="width", dx=-4, align="right", **ink),
        flags.transform_filter("datum.flag && !datum.is_low").mark_text(x=4, align="left", **ink),
        title=title,
    )


def changes(
    table: pd.DataFrame,
    metric: str,
    palette: Palette,
    terms: DecisionTerms,
    font_size: int = 13,
    reach: float | None = None,
    in_one_line: bool = False,
) -> Panel:
    """Draw ``Comparison.changes``: each group's change, against a line at zero. ``reach`` fixes the axis each way."""
    rows, labels = labelled(table, in_one_line)
    is_rate = METRICS[metric].is_rate
    for name in ("change", "low", "high"):
        rows[f"{name}_text"] = [format_change(value, is_rate) for value in rows[name]]
    rows["flag"] = [_flag(change, metric) for change in rows["change"].where(rows["direction"] != 0)]
    return Panel(_changes(metric, terms, Rows(labels, font_size), palette, reach), {metric: rows})


@cached_design
def _changes(metric: str, terms: DecisionTerms, names: Rows, palette: Palette, reach: float | None) -> AltairChart:
    stripes, rows = row_layers(metric, names, palette)
    fields = {"change_text": "Change in points" if METRICS[metric].is_rate else "Change", **INTERVAL}
    scale = alt.Scale(domain=[-reach, reach], clamp=True) if reach else alt.Scale()
    axis = panel_charts.change_axis(metric)
    axis.orient, axis.labelFlush = "top", True
    if reach:
        axis.values = [reach * half / 2 for half in range(-2, 3)]
    clear = rows.transform_filter("datum.flag")
    flags = clear.encode(x=alt.datum(0), text="flag:N", color=alt.value(panel_charts.INK))
    ink: dict[str, Any] = {"fontSize": names.font_size, "fontWeight": 700}
    return alt.layer(
        stripes,
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        clear.mark_rule(strokeWidth=4, aria=False).encode(x="low:Q", x2="high:Q"),
        points(rows, palette, alt.X("change:Q", axis=axis, scale=scale), fields, names.font_size),
        flags.transform_filter("datum.change > 0").mark_text(align="right", dx=-6, **ink),
        flags.transform_filter("datum.change < 0").mark_text(align="left", dx=6, **ink),
        title=panel_charts.title(f"Change in {definitions.in_sentence(metric, terms)}", font_size=names.font_size),
    )


def boxes(table: pd.DataFrame, palette: Palette, terms: DecisionTerms) -> list[Panel]:
    """Draw ``Comparison.runs``: a box plot for each metric, with the runs as points."""
    runs = table.dropna()
    values = runs.groupby(["metric", "arm"])["value"]
    shares = {"least": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "most": 1}
    first = values.cumcount() == 0  # one row of each arm carries its box
    runs = runs.assign(**{name: values.transform("quantile", share).where(first) for name, share in shares.items()})
    runs["text"] = [format_metric(value, metric) for value, metric in zip(runs["value"], runs["metric"], strict=True)]
    parts = {metric: runs[runs["metric"] == metric] for metric in table["metric"].unique()}
    return [Panel(_box(metric, terms, palette, not rows.empty), {metric: rows}) for metric, rows in parts.items()]


@cached_design
def _box(metric: str, terms: DecisionTerms, palette: Palette, defined: bool) -> AltairChart:
    """Design a box plot from quartiles in the table: Vega-Lite's own takes a browser much longer to set up."""
    base = alt.Chart(alt.NamedData(metric), height=30 * len(palette.names) + 62).encode(
        y=alt.Y(
            "arm:N", scale=alt.Scale(domain=list(palette.names)), axis=alt.Axis(title=None, ticks=False, domain=False)
        )
    )
    x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=panel_charts.value_axis(metric), title=None)
    colour = panel_charts.colour_by_arm(palette).legend(None)
    tooltip = [alt.Tooltip("arm:N", title="Model"), alt.Tooltip("text:N", title="One run")]
    return alt.layer(
        base.mark_rule(color=GREY, aria=False).encode(x="least:Q", x2="most:Q"),
        base.mark_rule(strokeWidth=18, opacity=0.3, aria=False).encode(x="q1:Q", x2="q3:Q", color=colour),
        base.mark_tick(size=18, thickness=2, color=GREY, aria=False).encode(x="median:Q"),
        base.mark_circle(size=28, opacity=0.85).encode(x=x, color=colour, tooltip=tooltip),
        title=panel_charts.title(definitions.label_of(metric, terms) + ("" if defined else " (undefined)")),
    )


@dataclass(frozen=True)
class _Scale:
    name: str
    title: str
    lines: tuple[tuple[float, str], ...]
    """Where each dashed line stands, with its label."""
    domain: tuple[float, float]


def ratios(table: pd.DataFrame, palette: Palette, font_size: int) -> Panel:
    """Draw ``Comparison.ratio_table``: each group's impact ratio, against the four-fifths line."""
    columns = {"impact_ratio": "value", "impact_ratio_low": "low", "impact_ratio_high": "high"}
    scale = _Scale("ratios", "Impact ratio", ((FOUR_FIFTHS, "four fifths"),), (0, _LARGEST_RATIO))
    return _panel(table.rename(columns=columns), palette, scale, font_size)


def exposure(table: pd.DataFrame, palette: Palette, bound: float, font_size: int) -> Panel:
    """Draw each group's attack AUC, between blind guessing and the guarantee's bound."""
    domain = round(min(table["low"].min(), 0.5) - 0.01, 2), round(max(table["high"].max(), bound) + 0.01, 2)
    scale = _Scale("exposure", "The attack's AUC", ((0.5, "blind guessing"), (bound, "bound with privacy")), domain)
    return _panel(table.rename(columns={"auc": "value"}).assign(counted=True), palette, scale, font_size)


def _panel(table: pd.DataFrame, palette: Palette, scale: _Scale, font_size: int) -> Panel:
    rows, labels = labelled(table)
    for name in ("value", "low", "high"):
        rows[f"{name}_text"], rows[name] = rows[name].map("{:.3f}".format), rows[name].clip(*scale.domain)
    design = _against_lines(scale, Rows(labels, font_size), palette)
    return Panel(design, {scale.name: rows.assign(count=rows["n"])})


@cached_design
def _against_lines(scale: _Scale, names: Rows, palette: Palette) -> AltairChart:
    stripes, rows = row_layers(scale.name, names, palette)
    axis = alt.Axis(format="~g", tickCount=panel_charts.ticks_every(90), title=None, grid=True)
    x = alt.X("value:Q", scale=alt.Scale(domain=list(scale.domain), nice=False, zero=False), axis=axis)
    lines = alt.Chart(pd.DataFrame(scale.lines, columns=["at", "words"])).encode(x="at:Q")
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    return alt.layer(
        stripes,
        lines.mark_rule(color=GREY, strokeWidth=2, strokeDash=[5, 4]),
        lines.mark_text(color=GREY, baseline="bottom", dy=-3, fontSize=12).encode(y=alt.value(0), text="words:N"),
        rows.mark_rule(strokeWidth=1.5, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        points(rows, palette, x, {"value_text": scale.title, **INTERVAL}),
        title=panel_charts.title(scale.title),
    )


def around_zero(table: pd.DataFrame, reach: float, font_size: int) -> Panel:
    """Draw rows with a "subject", a "verdict" in words, its "direction", and a "change" from "low" to "high"."""
    labels = tuple(map(in_lines, table["subject"], table["verdict"]))
    return Panel(_around_zero(Rows(labels, font_size + 1), reach), {_TABLE: table.assign(label=labels)})


@cached_design
def _around_zero(names: Rows, reach: float) -> AltairChart:
    axis = panel_charts.change_axis("selection_rate")
    axis.title = "← groups move closer together  ·  further apart →"
    x = alt.X("change:Q", scale=alt.Scale(domain=[-reach, reach], clamp=True), axis=axis)
    directions = [-1, 0, 1]
    colour = alt.Color("direction:N", scale=alt.Scale(domain=directions, range=[GREEN, GREY, RED]), legend=None)
    shapes = alt.Scale(domain=directions, range=["triangle-left", "circle", "triangle-right"])
    rows = alt.Chart(alt.NamedData(_TABLE), height=44 * len(names.labels) + 60).encode(y=names.y(), color=colour)
    return alt.layer(
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=panel_charts.INK, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=5, strokeCap="round", opacity=0.55, aria=False).encode(x="low:Q", x2="high:Q"),
        rows.mark_point(filled=True, size=190, opacity=1).encode(
            x=x,
            shape=alt.Shape("direction:N", scale=shapes, legend=None),
            tooltip=[alt.Tooltip("size:N", title="Gap"), alt.Tooltip("text:N", title="Change (95% interval)")],
        ),
    )


def outcomes(table: pd.DataFrame, title: str, font_size: int) -> Panel:
    """Draw a bar for each group's "share"."""
    rows, labels = labelled(table, in_one_line=True)
    x = alt.X("share:Q", scale=alt.Scale(domain=[0, 1.08]), axis=None)
    base = alt.Chart(rows).encode(x=x, y=Rows(labels, font_size).y())
    figures = base.mark_text(align="left", dx=6, color=panel_charts.INK, fontWeight=600)
    chart = alt.layer(
        base.mark_bar(color=BLUE, height=alt.RelativeBandSize(0.7), cornerRadiusEnd=3),
        figures.encode(text=alt.Text("share:Q", format=".0%")),
        title=panel_charts.title(title, font_size=font_size),
    )
    return Panel.of(chart)
