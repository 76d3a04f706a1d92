"""Drawing a chart block's panels on a page, and the buttons that download a chart or a table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair.charts.group_rows import NARROW_WINDOW
from dpfair.charts.panels import Panel, join_panels, render_image
from dpfair.report.escaping import as_csv
from dpfair.sections.blocks import Chart, Download
from dpfair.ui import downloads

_IS_PRELOADED = "charts are preloaded"
_SAVED_WIDTH = 720
_NARROWEST_PANEL = 200
_PADDING = {"left": 2, "right": 6, "top": 2, "bottom": 4}


def font_size(presenting: bool) -> int:
    return 14 if presenting else 12


def preload(place: DeltaGenerator) -> None:
    """Draw an empty chart on a tab's first page, so that the browser loads Vega while the real ones are worked out."""
    if _IS_PRELOADED not in st.session_state:
        st.session_state[_IS_PRELOADED] = True
        place.vega_lite_chart(spec={"mark": "point", "height": 1})


def draw_panels(chart: Chart, panels: Sequence[Panel], size: int, **options: Any) -> None:
    """Draw a chart's panels, with text of this size. ``options`` go to ``st.vega_lite_chart``."""
    if chart.columns == 1:
        for panel in panels:
            draw_panel(panel, size, with_legend=not chart.legend, **options)
    elif panels and panels[0].label_width:
        _draw_beside_shared_labels(panels, size, chart.key)
    else:
        with st.grid(chart.columns, min_column_width=_NARROWEST_PANEL, gap="medium"):
            for panel in panels:
                draw_panel(panel, size, with_legend=False)


def _draw_beside_shared_labels(panels: Sequence[Panel], size: int, key: str) -> None:
    """Draw panels in one row, equally wide beside the groups' names, or in a narrow window one below the other."""
    column = f".st-key-{key} [data-testid='stColumn']"
    st.html(
        f"<style>{column} {{ flex: 1 1 100%; min-width: 0; }} @media (min-width: {NARROW_WINDOW}px) {{"
        f"{column} {{ flex-basis: 0; }} {column}:first-child {{ flex-basis: {panels[0].label_width}px; }} }}</style>"
    )
    with st.container(key=key):
        for place, panel in zip(st.columns(len(panels), gap="xsmall"), panels, strict=True):
            with place:
                draw_panel(panel, size, with_legend=False)


def draw_panel(panel: Panel, size: int, with_legend: bool, **options: Any) -> None:
    config = {
        "axis": {"labelFontSize": size, "titleFontSize": size, "labelColor": "currentColor", "labelOpacity": 0.85},
        "axisX": {"labelPadding": 5, "titlePadding": 8},
        "axisY": {"labelFlush": False, "labelLimit": 0, "maxExtent": 1000},
        "mark": {"tooltip": False},  # or a mark with no tooltip of its own would show its raw columns
        "text": {"fontSize": size},
        "legend": {"disable": not with_legend, "labelFontSize": size, "labelLimit": 0},
        "header": {"labelColor": "currentColor", "labelLimit": 230},
        "title": {"subtitleColor": "currentColor", "subtitleFontWeight": 400},
    }
    spec = panel.design.spec
    spec = {**spec, "config": config, "datasets": {**spec.get("datasets", {}), **panel.tables}}
    if panel.is_faceted:  # its size is fixed, so the style sheet scales it to the page
        with st.container(key=f"facets-{next(iter(panel.tables))}"):
            st.vega_lite_chart(spec=spec, width="content", **options)
    else:
        st.vega_lite_chart(spec={"padding": _PADDING, **spec}, width="stretch", **options)


def download_buttons(download: Download, panels: Sequence[Panel] = (), columns: int = 1) -> None:
    """Draw small buttons for a table as CSV and, given its panels, for its chart. A file is made when asked for."""

    def image(kind: str) -> bytes:
        return render_image(join_panels(panels, _SAVED_WIDTH // columns, columns), kind, download.caption)

    makers: dict[str, Callable[[], bytes]] = {"csv": lambda: as_csv(download.table())}
    if panels:
        makers |= {kind: partial(image, kind) for kind in ("svg", "png")}
    with st.container(horizontal=True, horizontal_alignment="right", gap="small", width="content"):
        for kind, make in makers.items():
            downloads.button(kind.upper(), make, f"{download.name}.{kind}", type="tertiary")
