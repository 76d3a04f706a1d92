"""Panels: a chart kept apart from the tables that feed it; joining panels, and rendering them as SVG or PNG.

Altair takes far longer to build a chart than the numbers take to compute, and a browser redraws much faster when
only the data changes. So the charts behind the sliders are designed once, over named tables, and fed each time.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import altair as alt
import pandas as pd

from dpfair.charts.safe_text import NEVER_CUT, drawable, isolated
from dpfair.charts.theme import AltairChart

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


@dataclass(frozen=True, eq=False)
class Design:
    """An Altair chart that refers to its tables by name."""

    chart: AltairChart

    @cached_property
    def spec(self) -> dict[str, Any]:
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
    return lru_cache(maxsize=128)(lambda *arguments: Design(build(*arguments)))


def join_panels(panels: Sequence[Panel], width: int, columns: int | None = None) -> alt.ConcatChart:
    """Join panels into one ordinary Altair chart with one legend, for a file or a notebook."""
    charts = [
        panel.design.chart if panel.is_faceted else panel.design.chart.properties(width=width) for panel in panels
    ]
    tables = {name: alt.to_values(table)["values"] for panel in panels for name, table in panel.tables.items()}
    return alt.concat(*charts, columns=columns or len(panels), datasets=tables)


def safe_to_save(chart: alt.ConcatChart) -> alt.ConcatChart:
    """Return a chart that a user can save as an image themselves, whatever the names in it."""
    return alt.ConcatChart.from_dict(drawable({**Design(chart).spec, "config": NEVER_CUT}), validate=False)


def render_image(chart: alt.ConcatChart, kind: str, caption: Sequence[str] = ()) -> bytes:
    """Render a chart as "svg" or "png", on white and without any network, with lines of caption beneath."""
    import vl_convert

    spec = {**Design(chart).spec, "config": _ON_PAPER}
    if caption:
        spec["title"] = {
            "text": list(map(isolated, caption)),
            "offset": 14,
            "orient": "bottom",
            "anchor": "start",
            "fontSize": 10,
            "fontWeight": 400,
        }
    if kind == "svg":
        return vl_convert.vegalite_to_svg(drawable(spec), allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(drawable(spec), scale=2, allowed_base_urls=[])
