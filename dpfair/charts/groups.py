"""The charts with a row for each group or gap: levels, changes, impact ratios, exposure and verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import panels as panel_charts
from dpfair.charts.palette import GREEN, GREY, RED, Palette, pixels_a_group
from dpfair.charts.panels import AltairChart, Panel, cached_design
from dpfair.metrics import definitions
from dpfair.metrics.definitions import METRICS, format_change, format_metric
from dpfair.metrics.impact import FOUR_FIFTHS
from dpfair.settings.view import DecisionTerms
from dpfair.text import shortened

Names = tuple[str, ...]
INTERVAL = {"low_text": "95% from", "high_text": "95% to"}
NARROW_WINDOW = 1200
"""Below this width in pixels, a page stacks panels that share their rows' names, and each shows the names itself."""
IS_PHONE = "windowSize()[0] < 500"
_LEAST_HEIGHT = 130
_LONGEST_NAME = 60
_LONGEST_LINE = 26
_LINE_BREAK = "\u200b"  # a newline is among the characters that cannot be drawn

Range = tuple[float, float]
_LONGEST_GLOSS = 24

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
    least_pixels: int = 0
    """The height of a row in the panels beside it."""

    @property
    def label_width(self) -> int:
        """The pixels for the longest line of any name."""
        longest = max(cell_len(line) for label in self.labels for line in label.split(_LINE_BREAK))
        return round(longest * 0.46 * self.font_size) + 14

    def height(self, arms: int) -> int:
        return max(
            len(self.labels) * max(pixels_a_group(arms), 2 * self.font_size + 4, self.least_pixels), _LEAST_HEIGHT
        )

    def y(self) -> alt.Y:
        is_shown = "true" if self.shows_names else f"windowSize()[0] < {NARROW_WINDOW}"
        is_crowded = f"{IS_PHONE} && indexof(datum.value, '{_LINE_BREAK}') < 0"
        lines = f"split({is_crowded} ? replace(datum.value, ' · ', '{_LINE_BREAK}') : datum.value, '{_LINE_BREAK}')"
        axis = alt.Axis(
            title=None,
            ticks=False,
            domain=False,
            labelOverlap=False,
            labelPadding=8,
            labelExpr=f"{is_shown} ? {lines} : ''",
            labelLineHeight=self.font_size,
            labelOffset=alt.ExprRef(f"(1 - length({lines})) * {self.font_size / 2}"),
            minExtent=alt.ExprRef(f"{is_shown} && !({IS_PHONE}) ? {self.label_width} : 0"),
        )
        return alt.Y("label:N", scale=alt.Scale(domain=list(self.labels), padding=0), axis=axis)


def row_layers(name: str, rows: Rows, palette: Palette, arms: Names = ()) -> tuple[AltairChart, alt.Chart]:
    """Return the stripes behind the groups' rows, and a base chart with these arms, or all, side by side in each."""
    arms = arms or palette.names
    base = alt.Chart(alt.NamedData(name), height=rows.height(len(arms)) + 72).encode(y=rows.y())
    offsets = alt.YOffset("arm:N", scale=alt.Scale(domain=list(arms), paddingOuter=0.35))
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
    shows_names: bool = True,
) -> list[Panel]:
    """Draw ``Comparison.groups``, a panel for each metric: the mean, ±1 sd (thick) and a 95% interval (thin).

    The first panel carries the groups' names for all. If the table has the columns of ``_bands``, each "flag" stands in
    a margin of its own. With ``ranges``, the axes are fixed, and a value with too few rows behind it is not drawn.
    """
    panels = list[Panel]()
    for metric, part in table.groupby("metric", sort=False):
        metric = str(metric)
        rows, labels = labelled(part)
        rows = rows.assign(
            under=(rows["value"] - rows["sd"]).clip(0, 1),
            over=(rows["value"] + rows["sd"]).clip(0, 1),
            is_first=~rows["label"].duplicated(),
            **{f"{name}_text": panel_charts.written(rows[name], metric) for name in ("value", "sd", "low", "high")},
        )
        names = Rows(labels, font_size, shows_names=shows_names and not panels)
        design = _by_group(metric, terms, names, palette, ranges[metric] if ranges else None, "flag" in rows)
        panels.append(Panel(design, {metric: rows}, names.label_width))
    return panels


def _bands(cells: alt.Chart, names: Rows) -> list[AltairChart]:
    """Tint each row whose "tone" is −1 (a clear loss) or 1 (a clear gain), and frame each that "is_named"."""
    foot = alt.Chart(cells.data).transform_aggregate(rows="count()")  # room for a bound, so that all panels end alike
    return [
        foot.mark_text(y="height", baseline="top", dy=3, text="\u00a0", aria=False, **_ink(names)),
        cells.transform_filter("datum.tone < 0").mark_rect(color=RED, opacity=0.24, aria=False),
        cells.transform_filter("datum.tone > 0").mark_rect(color=GREEN, opacity=0.14, aria=False),
        cells.transform_filter("datum.is_named").mark_rect(
            filled=False, stroke=panel_charts.INK, strokeWidth=1.5, aria=False
        ),
    ]


def _title(name: str, gloss: str, font_size: int) -> alt.Title:
    title = panel_charts.title(name, shortened([gloss], _LONGEST_GLOSS)[0], font_size, roomy_window=NARROW_WINDOW)
    title.fontSize = font_size + 1
    return title


@cached_design
def _by_group(
    metric: str, terms: DecisionTerms, names: Rows, palette: Palette, limits: Range | None, has_flags: bool
) -> AltairChart:
    stripes, rows = row_layers(metric, names, palette)
    cells = alt.Chart(alt.NamedData(metric)).encode(y=names.y())
    layers, scale = [stripes], alt.Scale(zero=metric != "auc")
    if limits:
        scale = alt.Scale(domain=list(limits), nice=False, zero=False, clamp=True)
        rows = rows.transform_filter("datum.counted")
        too_few = cells.transform_filter("datum.is_first && !datum.counted")
        layers.append(too_few.mark_text(text="too few rows", color=GREY, fontSize=names.font_size - 1, aria=False))
    if has_flags:
        scale.range = _beside_flags(metric, names)
        flags = cells.transform_filter("datum.flag").encode(text="flag:N")
        layers += [*_bands(cells, names), flags.mark_text(x="width", dx=-2, align="right", **_ink(names))]
    axis = panel_charts.value_axis(metric, orient="top", labelFlush=True, tickCount=panel_charts.ticks_every(70))
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    fields = {"value_text": definitions.label_of(metric, terms), "sd_text": "Spread over runs (sd)", **INTERVAL}
    return alt.layer(
        *layers,
        rows.mark_rule(strokeWidth=1.2, aria=False).encode(alt.X("low:Q"), alt.X2("high:Q"), faint),
        rows.mark_rule(strokeWidth=4, aria=False).encode(alt.X("under:Q"), alt.X2("over:Q"), faint),
        points(rows, palette, alt.X("value:Q", axis=axis, scale=scale), fields, names.font_size),
        title=_title(METRICS[metric].label, definitions.gloss(metric, terms), names.font_size),
    )


def _beside_flags(metric: str, names: Rows) -> list[Any]:
    """Return the range of an axis that leaves a margin for the flags, so that no mark can cover one."""
    return [0, alt.ExprRef(f"width - {names.font_size * (2.8 if METRICS[metric].is_rate else 3.6)}")]


def _ink(names: Rows) -> dict[str, Any]:
    return {"color": panel_charts.INK, "fontSize": names.font_size - 1, "fontWeight": 700}


def changes(
    table: pd.DataFrame,
    metric: str,
    palette: Palette,
    terms: DecisionTerms,
    font_size: int = 13,
    reach: float | None = None,
    is_slide: bool = False,
    shows_names: bool = True,
    row_pixels: int = 0,
) -> Panel:
    """Draw each group's change against a line at zero, with its "flag" in a margin and the columns of ``_bands``.

    ``reach`` fixes the axis each way. The first row may hold a "bound", which is drawn as a dashed line.
    """
    rows, labels = labelled(table, in_one_line=is_slide)
    for name in ("change", "low", "high", "bound"):
        rows[f"{name}_text"] = [format_change(value, METRICS[metric].is_rate) for value in rows[name]]
    arms = tuple(table["arm"].unique())
    names = Rows(labels, font_size, shows_names, least_pixels=max(row_pixels, (font_size + 2) * len(arms)))
    return Panel(
        _changes(metric, terms, names, palette, arms, reach), {f"{metric} change": rows}, names.label_width + font_size
    )


@cached_design
def _changes(
    metric: str, terms: DecisionTerms, names: Rows, palette: Palette, arms: Names, reach: float | None
) -> AltairChart:
    stripes, rows = row_layers(f"{metric} change", names, palette, arms)
    table = alt.Chart(alt.NamedData(f"{metric} change"))
    fields = {"change_text": "Change in points" if METRICS[metric].is_rate else "Change", **INTERVAL}
    scale = alt.Scale(domain=[-reach, reach], clamp=True) if reach else alt.Scale(padding=20)
    scale.range = _beside_flags(metric, names)
    axis = panel_charts.change_axis(metric)
    axis.orient, axis.labelFlush = "top", True
    if reach:
        axis.values, axis.tickCount, axis.labelOverlap = [-reach, 0, reach], 3, False
        axis.labelExpr = (
            "datum.value ? format(100 * datum.value, '+~g') : '0'" if METRICS[metric].is_rate else alt.Undefined
        )
    x = alt.X("change:Q", axis=axis, scale=scale)
    flags = rows.transform_filter("datum.flag").encode(text="flag:N", color=alt.value(panel_charts.INK))
    bound = table.transform_filter("isValid(datum.bound)").encode(x="bound:Q")
    name, gloss = definitions.in_sentence(metric, terms), definitions.gloss(metric, terms)
    return alt.layer(
        stripes,
        *_bands(table.encode(y=names.y()), names),
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY, strokeWidth=1.5, aria=False).encode(x="zero:Q"),
        bound.mark_rule(color=panel_charts.INK, strokeDash=[3, 3], aria=False),
        bound.mark_text(y="height", baseline="top", dy=3, **_ink(names)).encode(text="bound_text:N"),
        rows.mark_rule(strokeWidth=1.5, aria=False).encode(x="low:Q", x2="high:Q"),
        points(rows, palette, x, fields, names.font_size),
        flags.mark_text(x="width", dx=-2, align="right", **_ink(names)),
        title=_title(f"Change in {name}", "in points" if metric == "accuracy" else gloss, names.font_size),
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
    line: float
    """Where the dashed line stands."""
    line_label: str
    domain: tuple[float, float]
    format: str = "~g"


def ratios(table: pd.DataFrame, palette: Palette, font_size: int) -> Panel:
    """Draw ``Comparison.ratio_table``: each group's impact ratio, against the four-fifths line."""
    columns = {"impact_ratio": "value", "impact_ratio_low": "low", "impact_ratio_high": "high"}
    scale = _Scale("ratios", "Impact ratio", FOUR_FIFTHS, "four fifths", (0, _LARGEST_RATIO))
    return _panel(table.rename(columns=columns), palette, scale, font_size)


def exposure(table: pd.DataFrame, palette: Palette, font_size: int) -> Panel:
    """Draw each group's attack AUC, as so many right picks in 100, against blind guessing."""
    domain = round(min(table["low"].min(), 0.5) - 0.01, 2), round(table["high"].max() + 0.01, 2)
    scale = _Scale("exposure", "How often our attack picks the right person", 0.5, "a coin toss", domain, ".0%")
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
    axis = alt.Axis(format=scale.format, tickCount=panel_charts.ticks_every(90), title=None, grid=True)
    x = alt.X("value:Q", scale=alt.Scale(domain=list(scale.domain), nice=False, zero=False), axis=axis)
    lines = alt.Chart(pd.DataFrame({"at": [scale.line], "words": [scale.line_label]})).encode(x="at:Q")
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    return alt.layer(
        stripes,
        lines.mark_rule(color=GREY, strokeWidth=2, strokeDash=[5, 4]),
        lines.mark_text(color=GREY, baseline="bottom", dy=-3, fontSize=names.font_size).encode(
            y=alt.value(0), text="words:N"
        ),
        rows.mark_rule(strokeWidth=1.5, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        points(rows, palette, x, {"value_text": scale.title, **INTERVAL}),
        title=panel_charts.title(scale.title),
    )


def around_zero(table: pd.DataFrame, reach: float, font_size: int) -> Panel:
    """Draw rows with a "subject", a "verdict" in words, its "direction", and a "change" from "low" to "high"."""
    labels = tuple(map(in_lines, table["subject"]))
    return Panel(_around_zero(Rows(labels, font_size + 1), reach), {_TABLE: table.assign(label=labels)})


@cached_design
def _around_zero(names: Rows, reach: float) -> AltairChart:
    axis = panel_charts.change_axis("selection_rate")
    axis.title = "← the gap narrows  ·  the gap widens →"
    x = alt.X("change:Q", scale=alt.Scale(domain=[-reach, reach], clamp=True), axis=axis)
    directions = [-1, 0, 1]
    colour = alt.Color("direction:N", scale=alt.Scale(domain=directions, range=[GREEN, GREY, RED]), legend=None)
    shapes = alt.Scale(domain=directions, range=["triangle-left", "circle", "triangle-right"])
    rows = alt.Chart(alt.NamedData(_TABLE), height=48 * len(names.labels) + 60).encode(y=names.y(), color=colour)
    return alt.layer(
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=panel_charts.INK, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_text(x=4, dy=-13, align="left").encode(text="verdict:N", color=alt.value(panel_charts.INK)),
        rows.mark_rule(strokeWidth=5, strokeCap="round", opacity=0.55, aria=False).encode(x="low:Q", x2="high:Q"),
        rows.mark_point(filled=True, size=190, opacity=1).encode(
            x=x,
            shape=alt.Shape("direction:N", scale=shapes, legend=None),
            tooltip=[alt.Tooltip("size:N", title="Gap"), alt.Tooltip("text:N", title="Change (95% interval)")],
        ),
    )


def bars(table: pd.DataFrame, title: str, font_size: int, line: tuple[float, str] | None = None) -> Panel:
    """Draw each row's "share" as a bar with its "label", "text" and "colour", and perhaps a named line across."""
    rows = table.assign(label=[in_lines(label) if len(table) > 4 else wrapped(label) for label in table["label"]])
    margin = round(0.6 * font_size * (rows["text"].str.len().max() + 1))
    x = alt.X("share:Q", scale=alt.Scale(nice=False, range=[0, alt.ExprRef(f"width - {margin}")]), axis=None)
    base = alt.Chart(rows, height=40 * len(rows) + 50).encode(x=x, y=Rows(tuple(rows["label"]), font_size).y())
    layers = [
        base.mark_bar(height=alt.RelativeBandSize(0.7), cornerRadiusEnd=3).encode(
            color=alt.Color("colour:N", scale=None)
        ),
        base.mark_text(align="left", dx=6, color=panel_charts.INK, fontWeight=600).encode(text="text:N"),
    ]
    if line:
        across = alt.Chart(pd.DataFrame({"share": [line[0]], "words": [line[1]]})).encode(x=x)
        layers.append(across.mark_rule(color=panel_charts.INK, strokeDash=[5, 4]))
        layers.append(across.mark_text(y=0, baseline="bottom", dy=-2, color=panel_charts.INK).encode(text="words:N"))
    return Panel.of(alt.layer(*layers, title=panel_charts.title(title, font_size=font_size)))
