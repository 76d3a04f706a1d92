"""Drawing a chart block's panels on a page, and the buttons that download a chart or a table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from dpfair.charts.panels import Panel, join_panels, render_image
from dpfair.report.escaping import as_csv
from dpfair.sections.blocks import Download
from dpfair.ui import downloads

_SAVED_WIDTH = 720


def font_size(presenting: bool) -> int:
    return 15 if presenting else 12


def draw_panels(panels: Sequence[Panel], columns: int, size: int, with_legend: bool, **options: Any) -> None:
    """Draw panels so many to a row, with text of this size. ``options`` go to ``st.vega_lite_chart``."""
    if columns == 1:
        for panel in panels:
            draw_panel(panel, size, with_legend, **options)
    elif panels and panels[0].label_width:
        _draw_beside_shared_labels(panels, size)
    else:
        for start in range(0, len(panels), columns):
            for column, panel in zip(st.columns(columns, gap="medium"), panels[start:], strict=False):
                with column:
                    draw_panel(panel, size, with_legend=False)


def _draw_beside_shared_labels(panels: Sequence[Panel], size: int) -> None:
    """Draw panels in one row, equally wide beside the groups' names, which the first one carries for all."""
    st.html(
        "<style>.st-key-strip [data-testid='stColumn'] { flex: 1 1 0; min-width: 0; }"
        f".st-key-strip [data-testid='stColumn']:first-child {{ flex-basis: {panels[0].label_width}px; }}</style>"
    )
    with st.container(key="strip"):
        for column, panel in zip(st.columns(len(panels)), panels, strict=True):
            with column:
                draw_panel(panel, size, with_legend=False)


def draw_panel(panel: Panel, size: int, with_legend: bool, **options: Any) -> None:
    config = {
        "axis": {"labelFontSize": size, "titleFontSize": size, "labelColor": "currentColor", "labelOpacity": 0.85},
        "axisX": {"labelPadding": 5, "titlePadding": 8},
        "axisY": {"labelFlush": False, "labelLimit": 0, "maxExtent": 1000},
        "legend": {"disable": not with_legend, "labelFontSize": size, "labelLimit": 0},
        "header": {"labelColor": "currentColor", "labelLimit": 230},
    }
    spec = panel.design.spec
    spec = {**spec, "config": config, "datasets": {**spec.get("datasets", {}), **panel.tables}}
    st.vega_lite_chart(spec=spec, width="content" if panel.is_faceted else "stretch", **options)


def download_buttons(download: Download, panels: Sequence[Panel] = (), columns: int = 1) -> None:
    """Draw small buttons for a table as CSV and, given its panels, for its chart. A file is made when asked for."""

    def image(kind: str) -> bytes:
        return render_image(join_panels(panels, _SAVED_WIDTH // columns, columns), kind, download.caption)

    makers: dict[str, Callable[[], bytes]] = {"csv": lambda: as_csv(download.table())}
    if panels:
        makers |= {kind: partial(image, kind) for kind in ("svg", "png")}
    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for kind, make in makers.items():
            downloads.button(kind.upper(), make, f"{download.name}.{kind}", type="tertiary")
