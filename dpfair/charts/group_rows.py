"""The parts that every chart with a row for each group shares: its labels, stripes and marks."""

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import theme
from dpfair.charts.palette import GREY, Palette, pixels_a_group
from dpfair.charts.safe_text import shortened
from dpfair.charts.theme import AltairChart

Names = tuple[str, ...]
INTERVAL = {"low_text": "95% from", "high_text": "95% to"}
_LONGEST_NAME = 60


def labelled(table: pd.DataFrame) -> tuple[pd.DataFrame, Names]:
    """Add each row's axis label, and mark one row of every second group for a stripe. Also return the labels."""
    labels = [f"{group} ({n:,})" for group, n in zip(shortened(table["group"], _LONGEST_NAME), table["n"], strict=True)]
    order = {label: position for position, label in enumerate(dict.fromkeys(labels))}
    striped = [
        order[label] % 2 == 0 and not again for label, again in zip(labels, pd.Index(labels).duplicated(), strict=True)
    ]
    return table.assign(label=labels, striped=striped), tuple(order)


def label_width(table: pd.DataFrame, font_size: int) -> int:
    """Return the pixels for the longest group's name. A very long one is cut short, and is whole in the tooltip."""
    return round(max(map(cell_len, labelled(table)[1])) * 0.45 * font_size) + 22


def row_layers(name: str, labels: Names, palette: Palette, label_room: int) -> tuple[AltairChart, alt.Chart]:
    """Return the stripes behind the groups' rows, and a base chart with the arms side by side in each row."""
    axis = alt.Axis(labels=bool(label_room), title=None, ticks=False, domain=False, labelOverlap=False, labelPadding=10)
    if label_room:
        axis.minExtent = label_room
    base = alt.Chart(alt.NamedData(name), height=len(labels) * pixels_a_group(len(palette.names)) + 60).encode(
        y=alt.Y("label:N", scale=alt.Scale(domain=list(labels), padding=0), axis=axis)
    )
    offsets = alt.YOffset("arm:N", scale=alt.Scale(domain=list(palette.names), paddingOuter=0.35))
    stripes = base.transform_filter("datum.striped").mark_rect(color=GREY, opacity=0.1, aria=False)
    return stripes, base.encode(yOffset=offsets, color=theme.colour_by_arm(palette))


def points(rows: alt.Chart, palette: Palette, x: alt.X, fields: dict[str, str]) -> AltairChart:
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
