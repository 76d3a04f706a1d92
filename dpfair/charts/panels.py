"""Panels, which keep a chart apart from the tables that feed it, and the theme that gives all charts one look."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import altair as alt
import pandas as pd
from altair.utils.schemapi import debug_mode

from dpfair import child
from dpfair.charts.palette import Palette
from dpfair.errors import DpfairError
from dpfair.metrics.definitions import METRICS_AND_GAPS, format_metric, is_in_points
from dpfair.text import NEVER_CUT, drawable, isolated

AltairChart = Any
"""Any of Altair's top-level charts, which share no useful type."""
Spec = dict[str, Any]
"""A chart as Vega-Lite."""
INK = "currentColor"
"""The colour of the page's text, in either theme; on paper, black."""
EPSILON = "ε (smaller is more private)"
ROOMY_WINDOW = 1200
"""Below this width in pixels, a row of panels is short of room for their titles."""
_POINTS = "format(100 * datum.value, '{sign}~g') + ' pts'"

_ALTAIR_SETTINGS = threading.Lock()  # they are global, and every browser has a thread
_ON_PAPER = {
    "axis": {
        **NEVER_CUT["axis"],
        "gridColor": "#e6e9ee",
        "domainColor": "#c5ccd6",
        "tickColor": "#c5ccd6",
        "labelFontSize": 11,
        "maxExtent": 1000,
    },
    "legend": {**NEVER_CUT["legend"], "orient": "top", "labelFontSize": 12},
    "header": NEVER_CUT["header"],
    "view": {"stroke": None},
    "font": "Liberation Sans, Arial, sans-serif",
}


def arm_scale(palette: Palette) -> alt.Scale:
    return alt.Scale(domain=list(palette.names), range=[mark.colour for mark in palette.marks])


def colour_by_arm(palette: Palette) -> alt.Color:
    return alt.Color("arm:N", scale=arm_scale(palette), title=None)


def shape_by_arm(palette: Palette) -> alt.Shape:
    scale = alt.Scale(domain=list(palette.names), range=[mark.shape for mark in palette.marks])
    return alt.Shape("arm:N", scale=scale, title=None)


def mark_size(font_size: int) -> int:
    """Return the area of a mark that suits text of this size."""
    return round(0.4 * font_size**2)


def ring(chart: alt.Chart) -> AltairChart:
    """Draw a ring around each of a chart's points, which singles them out without a colour."""
    return chart.mark_point(size=420, filled=False, color=INK, strokeWidth=2, opacity=1, aria=False)


def written(values: Iterable[float], metric: str) -> list[str]:
    """Write a metric's values for tooltips, as the tables write them."""
    return [format_metric(value, metric) for value in values]


def ticks_every(pixels: int) -> alt.ExprRef:
    """Return a tick count that suits the panel's width, whatever that turns out to be."""
    return alt.ExprRef(f"max(2, floor(width / {pixels}))")


def value_axis(metric: str, **options: Any) -> alt.Axis:
    """Return the axis for a metric's values, with any of Altair's ``options`` in place of the usual ones."""
    usual = {
        "format": ".1~%" if METRICS_AND_GAPS[metric].is_rate else ".4~f",
        "tickCount": 4,
        "grid": True,
        "title": None,
        "labelOverlap": True,
        "labelSeparation": 6,
    }
    if is_in_points(metric):
        usual["labelExpr"] = _POINTS.format(sign="")
    return alt.Axis(**{**usual, **options})


def change_axis(metric: str) -> alt.Axis:
    """Return the axis for changes in a metric, which are signed, and for a rate are in points."""
    if METRICS_AND_GAPS[metric].is_rate:
        return value_axis(
            metric, tickCount=ticks_every(90), labelExpr=f"datum.value ? {_POINTS.format(sign='+')} : '0'"
        )
    return value_axis(metric, tickCount=ticks_every(90), format="+.4~f")


def title(text: str, subtitle: str = "", font_size: int = 12, roomy_window: int = ROOMY_WINDOW) -> alt.Title:
    """Return a title above the plot or, in a window narrower than ``roomy_window``, above the axis labels too."""
    frame = alt.ExprRef(f"windowSize()[0] < {roomy_window} ? 'bounds' : 'group'")
    heading = alt.Title(text, anchor="start", frame=frame, fontSize=font_size + 2, fontWeight=600, offset=6, limit=0)
    if subtitle:
        heading.subtitle, heading.subtitleFontSize = subtitle, font_size
    return heading


@dataclass(frozen=True, eq=False)
class Design:
    """An Altair chart that refers to its tables by name."""

    chart: AltairChart

    @cached_property
    def spec(self) -> Spec:
        """The chart as Vega-Lite, without Altair's default sizes. Validating it is left to the tests."""
        with _ALTAIR_SETTINGS, alt.data_transformers.disable_max_rows():
            return {**self.chart.to_dict(validate=False), "config": {}}


@dataclass(frozen=True)
class Panel:
    """One chart: a design, and the tables that it names."""

    design: Design
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    label_width: int = 0
    """The pixels that it needs for its rows' names, when those also serve the panels beside it."""

    @classmethod
    def of(cls, chart: AltairChart) -> "Panel":
        """Make a panel of a chart that holds its own data."""
        return cls(Design(chart))

    @property
    def is_faceted(self) -> bool:
        """Whether it is a grid of facets, which have fixed sizes. Any other panel takes the width it is given."""
        return isinstance(self.design.chart, alt.FacetChart)


def cached_design(build: Callable[..., AltairChart]) -> Callable[..., Design]:
    """Decorate a function that builds a chart, so that it runs once for each set of arguments."""

    def design(*arguments: Any) -> Design:
        with _ALTAIR_SETTINGS, debug_mode(False):  # in which Altair would validate every part as it is built
            return Design(build(*arguments))

    return lru_cache(maxsize=128)(design)


def join_panels(panels: Sequence[Panel], width: int, columns: int | None = None) -> Spec:
    """Join panels into one Vega-Lite chart with one legend, for a file or a notebook."""
    charts, tables = [], dict[str, Any]()
    for panel in panels:
        spec = {key: value for key, value in panel.design.spec.items() if key not in ("$schema", "config", "params")}
        tables |= spec.pop("datasets", {})
        tables |= {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in panel.tables.items()
        }
        charts.append(spec if panel.is_faceted else {**spec, "width": width})
    return {
        "$schema": alt.SCHEMA_URL,
        "concat": charts,
        "columns": columns or len(panels),
        "datasets": tables,
        "params": [{"name": "width", "value": width}],  # which a design's expressions take for its own width
        "resolve": {"scale": {"yOffset": "independent"}},
    }


def safe_to_save(chart: Spec) -> alt.ConcatChart:
    """Return a chart that a user can save as an image themselves, whatever the names in it."""
    return alt.ConcatChart.from_dict(drawable({**chart, "config": NEVER_CUT}), validate=False)


@contextmanager
def drawing() -> Iterator[child.Submit]:
    """Start the process in which ``render_image`` draws. It gets ready while the caller builds its charts."""
    import vl_convert

    failure = DpfairError(
        "The chart could not be drawn: the process that draws it stopped. If the address space is limited, as by "
        "`ulimit -v`, lift that limit."
    )
    with child.started(failure) as submit:
        submit(vl_convert.vegalite_to_svg, {"mark": "point"})
        yield submit


def render_image(
    submit: child.Submit, chart: Spec, kind: str, caption: Sequence[str] = (), with_legend: bool = True
) -> bytes:
    """Render a chart as "svg" or "png", on white and without any network, with lines of caption beneath."""
    import vl_convert

    spec = {**chart, "config": _ON_PAPER if with_legend else {**_ON_PAPER, "legend": {"disable": True}}}
    if caption:
        spec["title"] = {
            "text": list(map(isolated, caption)),
            "offset": 14,
            "orient": "bottom",
            "anchor": "start",
            "fontSize": 10,
            "fontWeight": 400,
        }
    draw = vl_convert.vegalite_to_svg if kind == "svg" else partial(vl_convert.vegalite_to_png, scale=2)
    image: str | bytes = submit(draw, drawable(spec), allowed_base_urls=[]).result()
    return image.encode() if isinstance(image, str) else image
