"""Charts that hold each group against fixed lines: impact ratios, and exposure to an attack."""

from dataclasses import dataclass

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.group_rows import INTERVAL, Rows, labelled, points, row_layers
from dpfair.charts.palette import GREY, Palette
from dpfair.charts.panels import Panel, cached_design
from dpfair.charts.theme import AltairChart
from dpfair.metrics.impact import FOUR_FIFTHS

_LARGEST_RATIO = 1.5


@dataclass(frozen=True)
class _Scale:
    name: str
    title: str
    lines: tuple[tuple[float, str], ...]
    """Where each dashed line stands, with its label."""
    domain: tuple[float, float]


def ratios(table: pd.DataFrame, palette: Palette, font_size: int) -> Panel:
    """Draw ``Comparison.ratios``: each group's impact ratio, against the four-fifths line."""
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
    design = _design(scale, Rows(labels, font_size), palette)
    return Panel(design, {scale.name: rows.assign(count=rows["n"])})


@cached_design
def _design(scale: _Scale, names: Rows, palette: Palette) -> AltairChart:
    stripes, rows = row_layers(scale.name, names, palette)
    axis = alt.Axis(format="~g", tickCount=theme.ticks_every(90), title=None, grid=True)
    x = alt.X("value:Q", scale=alt.Scale(domain=list(scale.domain), nice=False, zero=False), axis=axis)
    lines = alt.Chart(pd.DataFrame(scale.lines, columns=["at", "words"])).encode(x="at:Q")
    faint = alt.OpacityValue(0.3, condition={"test": "datum.counted", "value": 0.85})
    return alt.layer(
        stripes,
        lines.mark_rule(color=GREY, strokeWidth=2, strokeDash=[5, 4]),
        lines.mark_text(color=GREY, baseline="bottom", dy=-3, fontSize=12).encode(y=alt.value(0), text="words:N"),
        rows.mark_rule(strokeWidth=1.5, aria=False).encode(x="low:Q", x2="high:Q", opacity=faint),
        points(rows, palette, x, {"value_text": scale.title, **INTERVAL}),
        title=theme.title(scale.title),
    )
