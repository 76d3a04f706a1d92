"""A chart as a design and the tables that feed it.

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

from dpfair.charts.theme import Chart

_ALTAIR_SETTINGS = threading.Lock()  # they are global, and every browser has a thread
_ON_PAPER = {
    "axis": {"gridColor": "#e6e9ee", "domainColor": "#c5ccd6", "tickColor": "#c5ccd6", "labelFontSize": 11},
    "legend": {"orient": "top", "labelLimit": 0, "labelFontSize": 12},
    "view": {"stroke": None},
    "font": "Liberation Sans, Arial, sans-serif",
}


@dataclass(frozen=True, eq=False)
class Design:
    chart: Chart

    @cached_property
    def spec(self) -> dict[str, Any]:
        """Vega-Lite, without Altair's default sizes. Checking it against the schema is left to the tests."""
        with _ALTAIR_SETTINGS, alt.data_transformers.disable_max_rows():
            return {**self.chart.to_dict(validate=False), "config": {}}


@dataclass(frozen=True)
class Panel:
    design: Design
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, chart: Chart) -> "Panel":
        """For a chart that holds its own data."""
        return cls(Design(chart))

    @property
    def is_faceted(self) -> bool:
        """Facets have fixed sizes; every other panel takes the width that it is given."""
        return isinstance(self.design.chart, alt.FacetChart)


def designed_once(build: Callable[..., Chart]) -> Callable[..., Design]:
    return lru_cache(maxsize=128)(lambda *arguments: Design(build(*arguments)))


def joined(panels: Sequence[Panel], width: int, columns: int | None = None) -> alt.ConcatChart:
    """Panels as one ordinary Altair chart with one legend, for a file or a notebook."""
    charts = [p.design.chart if p.is_faceted else p.design.chart.properties(width=width) for p in panels]
    tables = {name: alt.to_values(table)["values"] for panel in panels for name, table in panel.tables.items()}
    return alt.concat(*charts, columns=columns or len(panels), datasets=tables)


def rendered(chart: alt.ConcatChart, kind: str, caption: Sequence[str] = ()) -> bytes:
    """The chart as "svg" or "png", on white, made offline."""
    import vl_convert

    spec = {**Design(chart).spec, "config": _ON_PAPER}
    if caption:
        spec["title"] = {
            "text": list(caption),
            "offset": 14,
            "orient": "bottom",
            "anchor": "start",
            "fontSize": 10,
            "fontWeight": 400,
        }
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])
