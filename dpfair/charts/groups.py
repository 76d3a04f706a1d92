"""Charts that compare arms group by group, and run by run."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.group_rows import INTERVAL, NARROW_WINDOW, Rows, labelled, points, row_layers
from dpfair.charts.palette import GREY, ORANGE, Palette
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.safe_text import shortened
from dpfair.charts.theme import AltairChart
from dpfair.metrics import wording
from dpfair.metrics.definitions import METRICS, format_change, format_metric
from dpfair.settings.decisions import DecisionTerms

Range = tuple[float, float]
_LONGEST_GLOSS = 22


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
            **{f"{name}_text": theme.written(rows[name], metric) for name in ("value", "sd", "low", "high")},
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
    axis = theme.value_axis(metric, orient="top", labelFlush=True, tickCount=theme.ticks_every(55))
    scale = alt.Scale(zero=metric != "auc")
    if limits:
        scale = alt.Scale(domain=list(limits), nice=False, zero=False, clamp=True)
        rows = rows.transform_filter("datum.counted")
        too_few = cells.transform_filter("datum.is_first && !datum.counted")
        layers.append(too_few.mark_text(text="too few rows", color=GREY, fontSize=names.font_size - 1, aria=False))

    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    fields = {"value_text": wording.label(metric, terms), "sd_text": "Spread over runs (sd)", **INTERVAL}
    flags = cells.encode(alt.Text("flag:N"))
    ink: dict[str, Any] = {"color": theme.INK, "fontSize": names.font_size, "fontWeight": 700}
    (gloss,) = shortened([wording.gloss(metric, terms)], _LONGEST_GLOSS)
    title = theme.title(METRICS[metric].label, gloss, names.font_size, roomy_window=NARROW_WINDOW)
    title.fontSize = alt.ExprRef(f"windowSize()[0] < {theme.ROOMY_WINDOW} ? 13 : {names.font_size + 2}")
    title.subtitleFontSize = alt.ExprRef(f"windowSize()[0] < {theme.ROOMY_WINDOW} ? 12 : {names.font_size}")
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
    axis = theme.change_axis(metric)
    axis.orient, axis.labelFlush = "top", True
    if reach:
        axis.values = [reach * half / 2 for half in range(-2, 3)]
    clear = rows.transform_filter("datum.flag")
    flags = clear.encode(x=alt.datum(0), text="flag:N", color=alt.value(theme.INK))
    ink: dict[str, Any] = {"fontSize": names.font_size, "fontWeight": 700}
    return alt.layer(
        stripes,
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        clear.mark_rule(strokeWidth=4, aria=False).encode(x="low:Q", x2="high:Q"),
        points(rows, palette, alt.X("change:Q", axis=axis, scale=scale), fields, names.font_size),
        flags.transform_filter("datum.change > 0").mark_text(align="right", dx=-6, **ink),
        flags.transform_filter("datum.change < 0").mark_text(align="left", dx=6, **ink),
        title=theme.title(f"Change in {wording.in_sentence(metric, terms)}", font_size=names.font_size),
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
    x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=theme.value_axis(metric), title=None)
    colour = theme.colour_by_arm(palette).legend(None)
    tooltip = [alt.Tooltip("arm:N", title="Model"), alt.Tooltip("text:N", title="One run")]
    return alt.layer(
        base.mark_rule(color=GREY, aria=False).encode(x="least:Q", x2="most:Q"),
        base.mark_rule(strokeWidth=18, opacity=0.3, aria=False).encode(x="q1:Q", x2="q3:Q", color=colour),
        base.mark_tick(size=18, thickness=2, color=GREY, aria=False).encode(x="median:Q"),
        base.mark_circle(size=28, opacity=0.85).encode(x=x, color=colour, tooltip=tooltip),
        title=theme.title(wording.label(metric, terms) + ("" if defined else " (undefined)")),
    )
