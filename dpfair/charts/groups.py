"""Charts that compare arms group by group, and run by run."""

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import theme
from dpfair.charts.group_rows import INTERVAL, Names, label_width, labelled, points, row_layers
from dpfair.charts.palette import GREY, Palette
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.theme import AltairChart
from dpfair.metrics import wording
from dpfair.metrics.definitions import METRICS, format_change, format_metric
from dpfair.settings.decisions import DecisionTerms

_LONGEST_TITLE = 19


def by_group(table: pd.DataFrame, palette: Palette, terms: DecisionTerms, font_size: int = 13) -> list[Panel]:
    """Draw ``Comparison.groups``, a panel for each metric: the mean, ±1 sd (thick) and a 95% interval (thin).

    The first panel carries the groups' names for all.
    """
    room, panels = label_width(table, font_size), list[Panel]()
    has_narrow_panels = table["metric"].nunique() > 2
    ticks = 3 if has_narrow_panels else 8
    titles = {metric: wording.label(metric, terms) for metric in table["metric"].unique()}
    tight = has_narrow_panels and (room > 280 or max(map(cell_len, titles.values())) > _LONGEST_TITLE)
    for metric, part in table.groupby("metric", sort=False):
        rows, labels = labelled(part)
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
    stripes, rows = row_layers(metric, labels, palette, label_room)
    x = alt.X("value:Q", axis=theme.value_axis(metric, tickCount=ticks), scale=alt.Scale(zero=metric != "auc"))
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    fields = {"value_text": label, "sd_text": "Spread over runs (sd)", **INTERVAL}
    return alt.layer(
        stripes,
        rows.mark_rule(strokeWidth=1.2, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        rows.mark_rule(strokeWidth=4, aria=False).encode(x="under:Q", x2="over:Q", opacity=faint),
        points(rows, palette, x, fields),
        title=theme.title(heading),
    )


def changes(table: pd.DataFrame, metric: str, palette: Palette, terms: DecisionTerms, font_size: int = 13) -> Panel:
    """Draw ``Comparison.changes``: each group's change, against a line at zero."""
    rows, labels = labelled(table)
    is_rate = METRICS[metric].is_rate
    for name in ("change", "low", "high"):
        rows[f"{name}_text"] = [format_change(value, is_rate) for value in rows[name]]
    return Panel(_changes(metric, terms, labels, palette, label_width(table, font_size)), {metric: rows})


@cached_design
def _changes(metric: str, terms: DecisionTerms, labels: Names, palette: Palette, label_room: int) -> AltairChart:
    stripes, rows = row_layers(metric, labels, palette, label_room)
    fields = {"change_text": "Change in points" if METRICS[metric].is_rate else "Change", **INTERVAL}
    return alt.layer(
        stripes,
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=GREY, strokeWidth=1.5).encode(x="zero:Q"),
        rows.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        points(rows, palette, alt.X("change:Q", axis=theme.change_axis(metric)), fields),
        title=theme.title(f"{wording.label(metric, terms)}: change from the baseline"),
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
