"""Charts on a page, and their downloads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dpfair.charts.panels import Panel, joined, rendered
from dpfair.charts.theme import Chart
from dpfair.report import notes
from dpfair.report.plain_text import as_csv
from dpfair.ui.screen import Screen

FONT_SIZE = 12


def font_size(screen: Screen) -> int:
    return 15 if screen.presenting else FONT_SIZE


def chart(screen: Screen, figure: Panel | Chart, legend: bool = True, **options: Any) -> None:
    panel, size = figure if isinstance(figure, Panel) else Panel.of(figure), font_size(screen)
    config = {
        "axis": {"labelFontSize": size, "titleFontSize": size, "labelColor": "currentColor", "labelOpacity": 0.85},
        "axisX": {"labelPadding": 5, "titlePadding": 8},
        "axisY": {"labelFlush": False},
        "legend": {"disable": not legend, "labelFontSize": size, "labelLimit": 0},
        "header": {"labelColor": "currentColor"},
    }
    spec = panel.design.spec
    spec = {**spec, "config": config, "datasets": {**spec.get("datasets", {}), **panel.tables}}
    st.vega_lite_chart(spec=spec, width="content" if panel.is_faceted else "stretch", **options)


def grid(screen: Screen, panels: Sequence[Panel], columns: int) -> None:
    for start in range(0, len(panels), columns):
        for column, panel in zip(st.columns(columns, gap="medium"), panels[start:], strict=False):
            with column:
                chart(screen, panel, legend=False)


def strip(screen: Screen, panels: Sequence[Panel], label_room: int) -> None:
    """Panels in a row, equally wide beside the names that the first one carries."""
    st.html(
        "<style>.st-key-strip [data-testid='stColumn'] { flex: 1 1 0; min-width: 0; }"
        f".st-key-strip [data-testid='stColumn']:first-child {{ flex-basis: {label_room}px; }}</style>"
    )
    with st.container(key="strip"):
        for column, panel in zip(st.columns(len(panels)), panels, strict=True):
            with column:
                chart(screen, panel, legend=False)


def _settings(screen: Screen, frame: pd.DataFrame) -> dict[str, str]:
    """The setting of each of the screen's arms that the table mentions."""
    return {arm.name: arm.describe() for arm in screen.whole.arms if "arm" in frame and arm.name in set(frame["arm"])}


def csv(screen: Screen, frame: pd.DataFrame) -> bytes:
    """A file leaves the screen behind, so it names its own rows, settings and decision rule."""
    if settings := _settings(screen, frame):
        frame = frame.assign(setting=frame["arm"].map(settings), decisions=screen.view.describe())
    return as_csv(frame if "Dataset" in frame else frame.assign(source=screen.info.about.source))


def downloads(screen: Screen, name: str, frame: pd.DataFrame, figure: Callable[[], Chart] | None = None) -> None:
    """Small buttons for a table as CSV and its chart as SVG or PNG. Files are made only when asked for."""

    def make(kind: str) -> bytes:
        if kind == "csv" or not figure:
            return csv(screen, frame)
        arms = [f"{arm}: {setting}" for arm, setting in _settings(screen, frame).items()]
        return rendered(figure(), kind, [*arms, f"Decisions: {screen.view.describe()}", notes.rows(screen.info)])

    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for kind in ("csv", "svg", "png") if figure else ("csv",):
            file = f"{screen.info.about.name}-{name}.{kind}"
            st.download_button(
                kind.upper(),
                partial(make, kind),
                file,
                key=file,
                type="tertiary",
                icon=":material/download:",
                on_click="ignore",
            )


def panel_grid(screen: Screen, name: str, frame: pd.DataFrame, panels: Sequence[Panel], columns: int = 3) -> None:
    grid(screen, panels, columns)
    downloads(screen, name, frame, partial(joined, panels, 240, columns))


def single(
    screen: Screen, name: str, frame: pd.DataFrame, figure: Panel | Chart, legend: bool = True, **options: Any
) -> None:
    panel = figure if isinstance(figure, Panel) else Panel.of(figure)
    chart(screen, panel, legend, **options)
    downloads(screen, name, frame, partial(joined, [panel], 720))
