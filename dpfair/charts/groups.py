"""Arms compared group by group, and run by run."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.panels import Panel, designed_once
from dpfair.charts.theme import Chart
from dpfair.metrics.definitions import METRICS, METRICS_AND_GAPS

Names = tuple[str, ...]
_LONGEST_LABEL = 70


def _labelled(table: pd.DataFrame) -> tuple[pd.DataFrame, Names]:
    labels = [f"{group} ({n:,})" for group, n in zip(table["group"], table["n"], strict=True)]
    order = {label: position for position, label in enumerate(dict.fromkeys(labels))}
    striped = [
        order[label] % 2 == 0 and not again for label, again in zip(labels, pd.Index(labels).duplicated(), strict=True)
    ]
    return table.assign(label=labels, striped=striped), tuple(order)


def label_width(table: pd.DataFrame, font_size: int = 13) -> int:
    """Room for the longest group name, in pixels. Beyond it a name is cut short, and whole in the tooltip."""
    return round(min(max(map(len, _labelled(table)[1])), _LONGEST_LABEL) * 0.45 * font_size) + 22


def _rows(name: str, labels: Names, arms: Names, label_room: int | None) -> tuple[Chart, alt.Chart]:
    """One row a group: stripes to guide the eye, and a base with the arms side by side in each row."""
    axis = alt.Axis(labels=bool(label_room), title=None, ticks=False, domain=False, labelOverlap=False, labelPadding=10)
    if label_room:
        axis.labelLimit = axis.minExtent = axis.maxExtent = label_room
    base = alt.Chart(alt.NamedData(name), height=len(labels) * (10 + 9 * max(len(arms), 2)) + 60).encode(
        y=alt.Y("label:N", scale=alt.Scale(domain=list(labels), padding=0), axis=axis)
    )
    offsets = alt.YOffset("arm:N", scale=alt.Scale(domain=list(arms), paddingOuter=0.35))
    stripes = base.transform_filter("datum.striped").mark_rect(color=theme.GREY, opacity=0.1, aria=False)
    return stripes, base.encode(yOffset=offsets, color=theme.by_arm(arms))


def _points(rows: alt.Chart, arms: Names, x: alt.X, form: str, figures: dict[str, str]) -> Chart:
    """Hollow where the group is too small to count."""
    figures = {**figures, "low": "95% from", "high": "95% to"}
    # Conditions are spelled out, because Altair spends 40 ms on each alt.condition.
    solid = {"test": "datum.counted", "field": "arm", "type": "nominal", "scale": theme.arm_scale(arms), "title": None}
    return rows.mark_point(size=55, opacity=1, strokeWidth=1.4).encode(
        x=x,
        shape=theme.shape_by_arm(arms),
        fill=alt.FillValue("transparent", condition=solid),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("arm:N", title="Arm"),
            *(alt.Tooltip(f"{field}:Q", title=words, format=form) for field, words in figures.items()),
            alt.Tooltip("count:Q", title="Rows behind it", format=",.0f"),
        ],
    )


def by_group(table: pd.DataFrame, arms: Sequence[str], font_size: int = 13) -> list[Panel]:
    """From ``Comparison.groups``, a panel a metric: the mean, ±1 sd over runs (thick) and a 95% interval (thin).

    The first panel carries the groups' names for all.
    """
    room, panels = label_width(table, font_size), list[Panel]()
    several = table["metric"].nunique() > 2
    ticks, tight = 3 if several else 8, several and room > 280
    for metric, part in table.groupby("metric", sort=False):
        rows, labels = _labelled(part)
        rows = rows.assign(under=(rows["value"] - rows["sd"]).clip(0, 1), over=(rows["value"] + rows["sd"]).clip(0, 1))
        panels.append(
            Panel(_by_group(metric, labels, tuple(arms), None if panels else room, ticks, tight), {str(metric): rows})
        )
    return panels


@designed_once
def _by_group(metric: str, labels: Names, arms: Names, label_room: int | None, ticks: int, tight: bool) -> Chart:
    """``tight`` panels are narrower than their titles, so each word gets a line."""
    label = METRICS[metric].label
    heading = [" ", " ", *label.split()][-3:] if tight else label
    stripes, rows = _rows(metric, labels, arms, label_room)
    x = alt.X("value:Q", axis=theme.value_axis(metric, tickCount=ticks), scale=alt.Scale(zero=metric != "auc"))
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    figures = {"value": label, "sd": "Spread over runs (sd)"}
    return alt.layer(
        stripes,
        rows.mark_rule(strokeWidth=1.2, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        rows.mark_rule(strokeWidth=4, aria=False).encode(x="under:Q", x2="over:Q", opacity=faint),
        _points(rows, arms, x, theme.number_format(metric), figures),
        title=theme.title(heading),
    )


def changes(table: pd.DataFrame, metric: str, arms: Sequence[str], font_size: int = 13) -> Panel:
    """From ``Comparison.changes``: each group's change, against a line at zero."""
    rows, labels = _labelled(table)
    return Panel(_changes(metric, labels, tuple(arms), label_width(table, font_size)), {metric: rows})


@designed_once
def _changes(metric: str, labels: Names, arms: Names, label_room: int) -> Chart:
    stripes, rows = _rows(metric, labels, arms, label_room)
    axis = theme.value_axis(metric, tickCount=8, format="+.1~%" if METRICS[metric].is_rate else "+.4~f")
    return alt.layer(
        stripes,
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=theme.GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        _points(rows, arms, alt.X("change:Q", axis=axis), theme.number_format(metric, "+"), {"change": "Change"}),
        title=theme.title(f"{METRICS[metric].label}: change from the baseline"),
    )


def boxes(table: pd.DataFrame, arms: Sequence[str]) -> list[Panel]:
    """From ``Comparison.runs``: a box plot for each figure, with the runs as points."""
    runs = table.dropna()
    values = runs.groupby(["figure", "arm"])["value"]
    shares = {"least": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "most": 1}
    first = values.cumcount() == 0  # one row of each arm carries its box
    runs = runs.assign(**{name: values.transform("quantile", share).where(first) for name, share in shares.items()})
    parts = {figure: runs[runs["figure"] == figure] for figure in table["figure"].unique()}
    return [Panel(_box(figure, tuple(arms), not rows.empty), {figure: rows}) for figure, rows in parts.items()]


@designed_once
def _box(figure: str, arms: Names, defined: bool) -> Chart:
    """Drawn from quartiles in the table: Vega-Lite's own box plot takes a browser much longer to set up."""
    base = alt.Chart(alt.NamedData(figure), height=30 * len(arms) + 62).encode(
        y=alt.Y("arm:N", scale=alt.Scale(domain=list(arms)), axis=alt.Axis(title=None, ticks=False, domain=False))
    )
    x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=theme.value_axis(figure), title=None)
    colour, form = theme.by_arm(arms).legend(None), theme.number_format(figure)
    tooltip = [alt.Tooltip("arm:N", title="Arm"), alt.Tooltip("value:Q", title="One run", format=form)]
    return alt.layer(
        base.mark_rule(color=theme.GREY, aria=False).encode(x="least:Q", x2="most:Q"),
        base.mark_rule(strokeWidth=18, opacity=0.3, aria=False).encode(x="q1:Q", x2="q3:Q", color=colour),
        base.mark_tick(size=18, thickness=2, color=theme.GREY, aria=False).encode(x="median:Q"),
        base.mark_circle(size=28, opacity=0.85).encode(x=x, color=colour, tooltip=tooltip),
        title=theme.title(METRICS_AND_GAPS[figure].label + ("" if defined else " (undefined)")),
    )
