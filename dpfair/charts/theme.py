"""One look for every chart: a colour and a shape for each arm, and rendering without a browser."""

import threading
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import altair as alt

from dpfair.metrics.definitions import FIGURES
from dpfair.study.arms import BASELINE, BASELINE_DP, TUNED_DP, YOURS

Chart = Any
"""Any of Altair's top-level charts, which share no useful type."""

# After Okabe and Ito, so that colour-blind readers can tell them apart, on white and on near-black.
BLUE, ORANGE, GREEN, PINK, GREY, RED = "#3585c5", "#e08a00", "#009e73", "#cc79a7", "#8792a2", "#d55e00"
_COLOURS = {BASELINE: BLUE, BASELINE_DP: PINK, TUNED_DP: ORANGE, YOURS: GREEN}
_SHAPES = {
    BLUE: "circle",
    ORANGE: "diamond",
    GREEN: "square",
    PINK: "triangle-up",
    GREY: "cross",
    RED: "triangle-down",
}
SYMBOLS = dict(zip(_SHAPES, "●◆■▲✚▼", strict=True))
_ALTAIR_SETTINGS = threading.Lock()  # they are global, and every browser has a thread


def colours(arms: Sequence[str]) -> dict[str, str]:
    spare = cycle([colour for colour in _SHAPES if colour not in {_COLOURS.get(arm) for arm in arms}])
    return {arm: _COLOURS.get(arm) or next(spare) for arm in arms}


def by_arm(arms: Sequence[str]) -> alt.Color:
    scale = alt.Scale(domain=list(arms), range=list(colours(arms).values()))
    return alt.Color("arm:N", scale=scale, title=None)


def shape_by_arm(arms: Sequence[str]) -> alt.Shape:
    scale = alt.Scale(domain=list(arms), range=[_SHAPES[colour] for colour in colours(arms).values()])
    return alt.Shape("arm:N", scale=scale, title=None)


def number_format(figure: str, sign: str = "") -> str:
    return f"{sign}.1%" if FIGURES[figure].is_rate else f"{sign}.3f"


def value_axis(figure: str, **options: Any) -> alt.Axis:
    form = ".1~%" if FIGURES[figure].is_rate else ".4~f"
    return alt.Axis(**{"format": form, "tickCount": 4, "grid": True, "title": None, **options})


def title(text: str) -> alt.Title:
    return alt.Title(text, anchor="start", frame="group", fontSize=14, fontWeight=600, offset=8)


def side_by_side(panels: Sequence[Chart], width: int, columns: int | None = None) -> Chart:
    """Panels as one chart with one legend, for a file or a notebook."""
    return alt.concat(*(panel.properties(width=width) for panel in panels), columns=columns or len(panels))


def spec(chart: Chart) -> dict[str, Any]:
    """The chart as Vega-Lite, with all its rows. Checking it against the schema is left to the tests."""
    with _ALTAIR_SETTINGS, alt.data_transformers.disable_max_rows():
        described: dict[str, Any] = chart.to_dict(validate=False)
    described["config"].pop("view", None)  # Altair's default sizes
    return described


def rendered(chart: Chart, kind: str, caption: str = "") -> bytes:
    """The chart as "svg" or "png", on white, made offline."""
    import vl_convert

    if caption:
        chart = alt.vconcat(
            chart,
            title=alt.Title(caption, orient="bottom", anchor="start", fontSize=10, fontWeight=400, offset=12),
        )
    described = spec(chart)
    described["config"] |= {
        "axis": {
            "gridColor": "#e6e9ee",
            "domainColor": "#c5ccd6",
            "tickColor": "#c5ccd6",
            "labelFontSize": 11,
        },
        "legend": {"orient": "top", "labelLimit": 0, "labelFontSize": 12},
        "view": {"stroke": None},
        "font": "Liberation Sans, Arial, sans-serif",
    }
    if kind == "svg":
        return vl_convert.vegalite_to_svg(described, allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(described, scale=2, allowed_base_urls=[])
