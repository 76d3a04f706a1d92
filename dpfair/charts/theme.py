"""One look for every chart: a colour and a shape for each arm."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import altair as alt

from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.study.arms import BASELINE, BASELINE_DP, TUNED_DP, YOURS

Chart = Any
"""Any of Altair's top-level charts, which share no useful type."""

# After Okabe and Ito, so that colour-blind readers can tell them apart, on white and on near-black.
BLUE, ORANGE, GREEN, PINK, GREY, RED = "#3585c5", "#e08a00", "#009e73", "#cc79a7", "#8792a2", "#d55e00"
_COLOURS = {BASELINE: BLUE, BASELINE_DP: PINK, TUNED_DP: ORANGE, YOURS: GREEN}
_SHAPES = {BLUE: "circle", ORANGE: "diamond", GREEN: "square", PINK: "triangle-up", GREY: "cross", RED: "triangle-down"}
SYMBOLS = dict(zip(_SHAPES, "●◆■▲✚▼", strict=True))


def colours(arms: Sequence[str]) -> dict[str, str]:
    spare = cycle([colour for colour in _SHAPES if colour not in {_COLOURS.get(arm) for arm in arms}])
    return {arm: _COLOURS.get(arm) or next(spare) for arm in arms}


def arm_scale(arms: Sequence[str]) -> alt.Scale:
    return alt.Scale(domain=list(arms), range=list(colours(arms).values()))


def by_arm(arms: Sequence[str]) -> alt.Color:
    return alt.Color("arm:N", scale=arm_scale(arms), title=None)


def shape_by_arm(arms: Sequence[str]) -> alt.Shape:
    scale = alt.Scale(domain=list(arms), range=[_SHAPES[colour] for colour in colours(arms).values()])
    return alt.Shape("arm:N", scale=scale, title=None)


def number_format(figure: str, sign: str = "") -> str:
    return f"{sign}.1%" if METRICS_AND_GAPS[figure].is_rate else f"{sign}.3f"


def value_axis(figure: str, **options: Any) -> alt.Axis:
    form = ".1~%" if METRICS_AND_GAPS[figure].is_rate else ".4~f"
    shared = {"format": form, "tickCount": 4, "grid": True, "title": None, "labelOverlap": True, "labelSeparation": 6}
    return alt.Axis(**{**shared, **options})


def title(text: str | list[str]) -> alt.Title:
    return alt.Title(text, anchor="start", frame="group", fontSize=14, fontWeight=600, offset=8)
