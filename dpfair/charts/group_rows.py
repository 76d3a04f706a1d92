"""The parts that every chart with a row for each group shares: its labels, stripes and marks."""

from dataclasses import dataclass

import altair as alt
import pandas as pd
from rich.cells import cell_len

from dpfair.charts import theme
from dpfair.charts.palette import GREY, Palette, pixels_a_group
from dpfair.charts.safe_text import shortened
from dpfair.charts.theme import AltairChart

Names = tuple[str, ...]
INTERVAL = {"low_text": "95% from", "high_text": "95% to"}
NARROW_WINDOW = 1000
"""Below this width in pixels, a page stacks panels that share their rows' names, and each shows the names itself."""
_LEAST_HEIGHT = 130
_LONGEST_NAME = 60
_LONGEST_LINE = 26
_LINE_BREAK = "\u200b"  # a newline is among the characters that cannot be drawn


def in_lines(*lines: str) -> str:
    """Return an axis label that ``names_axis`` draws as these lines."""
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
    return stripes, base.encode(yOffset=offsets, color=theme.colour_by_arm(palette))


def points(rows: alt.Chart, palette: Palette, x: alt.X, fields: dict[str, str], font_size: int = 12) -> AltairChart:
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
    return rows.mark_point(size=theme.mark_size(font_size), opacity=1, strokeWidth=1.4).encode(
        x=x,
        shape=theme.shape_by_arm(palette),
        fill=alt.FillValue("transparent", condition=solid),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("arm:N", title="Model"),
            *(alt.Tooltip(f"{field}:N", title=words) for field, words in fields.items()),
            alt.Tooltip("count:Q", title="Rows behind it", format=",.0f"),
        ],
    )
