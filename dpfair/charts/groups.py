"""Arms compared group by group, and run by run."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.theme import Chart
from dpfair.metrics.definitions import FIGURES, METRICS

_LONGEST_LABEL = 64


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(label=[f"{group} ({n:,})" for group, n in zip(table["group"], table["n"], strict=True)])


def label_width(table: pd.DataFrame, font_size: int = 12) -> int:
    """Room for the longest group name, in pixels. Beyond it a name is cut short, and whole in the tooltip."""
    return round(min(_labelled(table)["label"].str.len().max(), _LONGEST_LABEL) * 0.5 * font_size) + 16


def _rows(table: pd.DataFrame, arms: Sequence[str], label_room: int | None) -> alt.Chart:
    """One row a group, in the table's order, with the arms side by side in it."""
    table = _labelled(table)
    order = list(dict.fromkeys(table["label"]))
    axis = alt.Axis(labels=bool(label_room), title=None, ticks=False, domain=False, labelOverlap=False)
    if label_room:
        axis.labelLimit = axis.minExtent = axis.maxExtent = label_room
    offsets = alt.Scale(domain=list(arms), paddingOuter=0.35)
    return alt.Chart(table, height=len(order) * (10 + 9 * max(len(arms), 2)) + 60).encode(
        y=alt.Y("label:N", scale=alt.Scale(domain=order, padding=0), axis=axis),
        yOffset=alt.YOffset("arm:N", scale=offsets),
        color=theme.by_arm(arms),
    )


def _stripes(rows: alt.Chart) -> Chart:
    every_other = pd.DataFrame({"label": rows.data["label"].unique()[::2]})
    return alt.Chart(every_other).mark_rect(color=theme.GREY, opacity=0.1).encode(y=rows.encoding.y)


def _points(rows: alt.Chart, arms: Sequence[str], x: alt.X, tooltip: list[alt.Tooltip]) -> Chart:
    """Hollow where the group is too small to count."""
    names = [alt.Tooltip("group:N", title="Group"), alt.Tooltip("arm:N", title="Arm")]
    count = alt.Tooltip("count:Q", title="Rows behind it", format=",.0f")
    scale = theme.by_arm(arms)["scale"]
    return rows.mark_point(size=55, opacity=1, strokeWidth=1.4).encode(
        x=x,
        shape=theme.shape_by_arm(arms),
        fill=alt.condition("datum.counted", alt.Fill("arm:N", scale=scale, title=None), alt.value("transparent")),
        tooltip=[*names, *tooltip, count],
    )


def _interval_tooltips(form: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("low:Q", title="95% from", format=form),
        alt.Tooltip("high:Q", title="95% to", format=form),
    ]


def by_group(table: pd.DataFrame, metric: str, arms: Sequence[str], label_room: int | None) -> Chart:
    """From ``Comparison.groups``: the mean, a thick line of ±1 sd over runs, and a thin 95% interval."""
    table = table[table["metric"] == metric]
    table = table.assign(
        under=(table["value"] - table["sd"]).clip(0, 1), over=(table["value"] + table["sd"]).clip(0, 1)
    )
    rows, form = _rows(table, arms, label_room), theme.number_format(metric)
    # A tiny group's interval spans nearly everything, so it is cut at the edge rather than setting the scale.
    reach = pd.concat([table["value"], *(table[end][table["counted"]] for end in ("low", "high"))]).dropna()
    low, high = (reach.min(), reach.max()) if len(reach) else (0, 1)
    scale = alt.Scale(domain=[low if metric == "auc" else 0, max(high, 0.01)], nice=True, clamp=True)
    x = alt.X("value:Q", axis=theme.value_axis(metric, tickCount=3), scale=scale, title=None)
    faint = alt.condition("datum.counted", alt.value(0.85), alt.value(0.3))
    tooltip = [
        alt.Tooltip("value:Q", title=METRICS[metric].label, format=form),
        alt.Tooltip("sd:Q", title="Spread over runs (sd)", format=form),
    ]
    return alt.layer(
        _stripes(rows),
        rows.mark_rule(strokeWidth=1.2).encode(x="low:Q", x2="high:Q", opacity=faint),
        rows.mark_rule(strokeWidth=4).encode(x="under:Q", x2="over:Q", opacity=faint),
        _points(rows, arms, x, tooltip + _interval_tooltips(form)),
        title=theme.title(METRICS[metric].label),
    )


def panels(table: pd.DataFrame, arms: Sequence[str], font_size: int = 12) -> list[Chart]:
    """Every metric in the table; the first panel carries the groups' names for all."""
    metrics, room = dict.fromkeys(table["metric"]), label_width(table, font_size)
    return [by_group(table, metric, arms, None if position else room) for position, metric in enumerate(metrics)]


def changes(table: pd.DataFrame, metric: str, arms: Sequence[str], font_size: int = 12) -> Chart:
    """From ``group_changes``, with ``arm`` and ``n`` added: each group's change, against a line at zero."""
    rows, form = _rows(table, arms, label_width(table, font_size)), theme.number_format(metric, "+")
    axis = theme.value_axis(metric, tickCount=8, format="+.1~%" if METRICS[metric].is_rate else "+.4~f")
    tooltip = [alt.Tooltip("change:Q", title="Change", format=form), *_interval_tooltips(form)]
    return alt.layer(
        _stripes(rows),
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=theme.GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        _points(rows, arms, alt.X("change:Q", axis=axis, title=None), tooltip),
        title=theme.title(f"{METRICS[metric].label}: change from the baseline"),
    )


def boxes(table: pd.DataFrame, arms: Sequence[str]) -> list[Chart]:
    """From ``Comparison.runs``: a box plot for each figure, with the runs as points."""
    charts = []
    for figure, runs in table.groupby("figure", sort=False):
        name = str(figure)
        x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=theme.value_axis(name), title=None)
        y = alt.Y("arm:N", scale=alt.Scale(domain=list(arms)), axis=alt.Axis(title=None, ticks=False, domain=False))
        base = alt.Chart(runs.dropna(), height=30 * len(arms) + 62).encode(x=x, y=y)
        line = {"color": theme.GREY}
        box = base.mark_boxplot(extent="min-max", size=18, box={"opacity": 0.3}, median=line, rule=line)
        points = base.mark_circle(size=28, opacity=0.85).encode(
            tooltip=[
                alt.Tooltip("arm:N", title="Arm"),
                alt.Tooltip("value:Q", title="One run", format=theme.number_format(name)),
            ]
        )
        coloured = (layer.encode(color=theme.by_arm(arms).legend(None)) for layer in (box, points))
        charts.append(
            alt.layer(
                *coloured,
                title=theme.title(FIGURES[name].label + (" (undefined)" if runs["value"].isna().all() else "")),
            )
        )
    return charts
