"""Charts that compare arms group by group, and run by run."""

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import theme
from dpfair.charts.palette import GREY, Palette
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.safe_text import shortened
from dpfair.charts.theme import AltairChart
from dpfair.metrics import wording
from dpfair.metrics.definitions import METRICS, format_change, format_metric
from dpfair.metrics.impact import FOUR_FIFTHS
from dpfair.settings.decisions import DecisionTerms

Names = tuple[str, ...]
_INTERVAL = {"low_text": "95% from", "high_text": "95% to"}
_LONGEST_NAME = 60
_LONGEST_TITLE = 19
_LARGEST_RATIO = 1.5


def _labelled(table: pd.DataFrame) -> tuple[pd.DataFrame, Names]:
    """Add each row's axis label, and mark one row of every second group for a stripe. Also return the labels."""
    labels = [f"{group} ({n:,})" for group, n in zip(shortened(table["group"], _LONGEST_NAME), table["n"], strict=True)]
    order = {label: position for position, label in enumerate(dict.fromkeys(labels))}
    striped = [
        order[label] % 2 == 0 and not again for label, again in zip(labels, pd.Index(labels).duplicated(), strict=True)
    ]
    return table.assign(label=labels, striped=striped), tuple(order)


def _label_width(table: pd.DataFrame, font_size: int) -> int:
    """Return the pixels for the longest group's name. A very long one is cut short, and is whole in the tooltip."""
    return round(max(map(cell_len, _labelled(table)[1])) * 0.45 * font_size) + 22


def _rows(name: str, labels: Names, palette: Palette, label_room: int) -> tuple[AltairChart, alt.Chart]:
    """Return the stripes behind the groups' rows, and a base chart with the arms side by side in each row."""
    axis = alt.Axis(labels=bool(label_room), title=None, ticks=False, domain=False, labelOverlap=False, labelPadding=10)
    if label_room:
        axis.minExtent = label_room
    base = alt.Chart(alt.NamedData(name), height=len(labels) * (10 + 9 * max(len(palette.names), 2)) + 60).encode(
        y=alt.Y("label:N", scale=alt.Scale(domain=list(labels), padding=0), axis=axis)
    )
    offsets = alt.YOffset("arm:N", scale=alt.Scale(domain=list(palette.names), paddingOuter=0.35))
    stripes = base.transform_filter("datum.striped").mark_rect(color=GREY, opacity=0.1, aria=False)
    return stripes, base.encode(yOffset=offsets, color=theme.colour_by_arm(palette))


def _points(rows: alt.Chart, palette: Palette, x: alt.X, fields: dict[str, str]) -> AltairChart:
    """Draw a mark for each arm and group, hollow where the group is too small to count.

    ``fields`` are the columns of text that fill the tooltip, each with its title.
    """
    # Conditions are spelled out, because Altair spends 40 ms on each alt.condition.
    solid = {
        "test": "datum.counted",
        "field": "arm",
        "type": "nominal",
        "scale": theme.arm_scale(palette),
        "title": None,
    }
    return rows.mark_point(size=55, opacity=1, strokeWidth=1.4).encode(
        x=x,
        shape=theme.shape_by_arm(palette),
        fill=alt.FillValue("transparent", condition=solid),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("arm:N", title="Arm"),
            *(alt.Tooltip(f"{field}:N", title=words) for field, words in fields.items()),
            alt.Tooltip("count:Q", title="Rows behind it", format=",.0f"),
        ],
    )


def by_group(table: pd.DataFrame, palette: Palette, terms: DecisionTerms, font_size: int = 13) -> list[Panel]:
    """Draw ``Comparison.groups``, a panel for each metric: the mean, ±1 sd (thick) and a 95% interval (thin).

    The first panel carries the groups' names for all.
    """
    room, panels = _label_width(table, font_size), list[Panel]()
    has_narrow_panels = table["metric"].nunique() > 2
    ticks = 3 if has_narrow_panels else 8
    titles = {metric: wording.label(metric, terms) for metric in table["metric"].unique()}
    tight = has_narrow_panels and (room > 280 or max(map(cell_len, titles.values())) > _LONGEST_TITLE)
    for metric, part in table.groupby("metric", sort=False):
        rows, labels = _labelled(part)
        rows = rows.assign(under=(rows["value"] - rows["sd"]).clip(0, 1), over=(rows["value"] + rows["sd"]).clip(0, 1))
        texts = {f"{name}_text": theme.written(rows[name], str(metric)) for name in ("value", "sd", "low", "high")}
        rows, label_room = rows.assign(**texts), 0 if panels else room
        design = _by_group(metric, titles[metric], labels, palette, label_room, ticks, tight)
        panels.append(Panel(design, {str(metric): rows}, label_room))
    return panels


@cached_design
def _by_group(
    metric: str, label: str, labels: Names, palette: Palette, label_room: int, ticks: int, tight: bool
) -> AltairChart:
    """Design one metric's panel. A ``tight`` one is narrower than its title, so each word gets a line."""
    heading = [" ", " ", *label.split(maxsplit=2)][-3:] if tight else label
    stripes, rows = _rows(metric, labels, palette, label_room)
    x = alt.X("value:Q", axis=theme.value_axis(metric, tickCount=ticks), scale=alt.Scale(zero=metric != "auc"))
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    fields = {"value_text": label, "sd_text": "Spread over runs (sd)", **_INTERVAL}
    return alt.layer(
        stripes,
        rows.mark_rule(strokeWidth=1.2, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        rows.mark_rule(strokeWidth=4, aria=False).encode(x="under:Q", x2="over:Q", opacity=faint),
        _points(rows, palette, x, fields),
        title=theme.title(heading),
    )


def changes(table: pd.DataFrame, metric: str, palette: Palette, terms: DecisionTerms, font_size: int = 13) -> Panel:
    """Draw ``Comparison.changes``: each group's change, against a line at zero."""
    rows, labels = _labelled(table)
    is_rate = METRICS[metric].is_rate
    for name in ("change", "low", "high"):
        rows[f"{name}_text"] = [format_change(value, is_rate) for value in rows[name]]
    return Panel(_changes(metric, terms, labels, palette, _label_width(table, font_size)), {metric: rows})


@cached_design
def _changes(metric: str, terms: DecisionTerms, labels: Names, palette: Palette, label_room: int) -> AltairChart:
    stripes, rows = _rows(metric, labels, palette, label_room)
    fields = {"change_text": "Change in points" if METRICS[metric].is_rate else "Change", **_INTERVAL}
    return alt.layer(
        stripes,
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        _points(rows, palette, alt.X("change:Q", axis=theme.change_axis(metric)), fields),
        title=theme.title(f"{wording.label(metric, terms)}: change from the baseline"),
    )


def ratios(table: pd.DataFrame, palette: Palette, font_size: int = 13) -> Panel:
    """Draw ``Comparison.ratios``: each group's impact ratio, against the four-fifths line."""
    rows, labels = _labelled(table)
    for name, column in {"ratio": "impact_ratio", "low": "impact_ratio_low", "high": "impact_ratio_high"}.items():
        values = rows.pop(column)
        rows[name], rows[f"{name}_text"] = values.clip(upper=_LARGEST_RATIO), values.map("{:.3f}".format)
    return Panel(_ratios(labels, palette, _label_width(table, font_size)), {"ratios": rows.assign(count=rows["n"])})


@cached_design
def _ratios(labels: Names, palette: Palette, label_room: int) -> AltairChart:
    stripes, rows = _rows("ratios", labels, palette, label_room)
    axis = alt.Axis(values=[0, 0.2, 0.4, 0.6, FOUR_FIFTHS, 1, 1.2, 1.4], format=".1f", title=None, grid=True)
    x = alt.X("ratio:Q", scale=alt.Scale(domain=[0, _LARGEST_RATIO], nice=False), axis=axis)
    line = alt.Chart(pd.DataFrame({"line": [FOUR_FIFTHS]})).encode(x="line:Q")
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    return alt.layer(
        stripes,
        line.mark_rule(color=GREY, strokeWidth=2, strokeDash=[5, 4]),
        rows.mark_rule(strokeWidth=1.5, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        _points(rows, palette, x, {"ratio_text": "Impact ratio", **_INTERVAL, "four_fifths": "Against 0.8"}),
        title=theme.title("Impact ratio, with the four-fifths line"),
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
    tooltip = [alt.Tooltip("arm:N", title="Arm"), alt.Tooltip("text:N", title="One run")]
    return alt.layer(
        base.mark_rule(color=GREY, aria=False).encode(x="least:Q", x2="most:Q"),
        base.mark_rule(strokeWidth=18, opacity=0.3, aria=False).encode(x="q1:Q", x2="q3:Q", color=colour),
        base.mark_tick(size=18, thickness=2, color=GREY, aria=False).encode(x="median:Q"),
        base.mark_circle(size=28, opacity=0.85).encode(x=x, color=colour, tooltip=tooltip),
        title=theme.title(wording.label(metric, terms) + ("" if defined else " (undefined)")),
    )
