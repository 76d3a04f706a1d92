"""Drawing blocks, charts and download buttons with Streamlit. Users' text reaches the browser only escaped."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, assert_never

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dpfair.charts.groups import IS_PHONE, NARROW_WINDOW
from dpfair.charts.panels import Panel, drawing, join_panels, render_image
from dpfair.errors import DpfairError
from dpfair.text import as_csv, for_markdown
from dpfair.ui import widgets
from dpfair.ui.context import Viewer
from dpfair.views import blocks, html
from dpfair.views.blocks import Block, Cell, Chart, Download, Slot, Table

Maker = Callable[[], bytes | str]

_DOWNLOADS = "downloads"
_SECONDS_TO_WAIT = 60

_IS_PRELOADED = "charts are preloaded"
_SAVED_WIDTH = 720
_NARROWEST_PANEL = 200
_PADDING = {"left": 2, "right": 6, "top": 2, "bottom": 4}


@dataclass
class _Downloads:
    """One browser tab's buttons. Its script draws them in one thread, and Streamlit makes a file in another."""

    drawn: dict[str, Maker] = field(default_factory=dict)
    """The makers of the page that is being drawn, by their buttons' keys."""
    pressed: set[str] = field(default_factory=set)
    ready: dict[str, Maker | None] = field(default_factory=dict)
    """For each button that was pressed, its maker on the page drawn since; None if that page lacks the button."""
    changed: threading.Condition = field(default_factory=threading.Condition)

    def make_file(self, key: str) -> bytes | str:
        with self.changed:
            self.changed.wait_for(lambda: key in self.ready, _SECONDS_TO_WAIT)
            make = self.ready.pop(key, None)
        if not make:
            raise DpfairError("The page has changed, and no longer offers this file.")
        return make()


def download_button(label: str, make: Maker, file_name: str, key: str | None = None, **options: Any) -> None:
    """Draw a download button. It needs a ``key`` only if another on the page has the same file name."""
    downloads, key = _of_this_tab(), key or file_name
    if not options.get("disabled"):
        downloads.drawn[key] = make
    st.download_button(
        label,
        partial(downloads.make_file, key),
        file_name,
        key=key,
        on_click=downloads.pressed.add,
        args=(key,),
        **{"icon": ":material/download:", **options},
    )


def clear_downloads() -> None:
    _of_this_tab().drawn.clear()


def release_downloads() -> None:
    """Hand each pressed button the maker that this page has for it."""
    downloads = _of_this_tab()
    with downloads.changed:
        downloads.ready.update({key: downloads.drawn.get(key) for key in (*downloads.pressed, *downloads.ready)})
        downloads.pressed.clear()
        downloads.changed.notify_all()


def _of_this_tab() -> _Downloads:
    downloads: _Downloads = st.session_state.setdefault(_DOWNLOADS, _Downloads())
    return downloads


def font_size(presenting: bool) -> int:
    return 14 if presenting else 12


def preload_charts(place: DeltaGenerator) -> None:
    """Draw an empty chart on a tab's first page, so that the browser loads Vega while the real ones are worked out."""
    if _IS_PRELOADED not in st.session_state:
        st.session_state[_IS_PRELOADED] = True
        place.vega_lite_chart(spec={"mark": "point", "height": 1})


def draw_panels(chart: Chart, panels: Sequence[Panel], size: int, **options: Any) -> None:
    """Draw a chart's panels, with text of this size. ``options`` go to ``st.vega_lite_chart``."""
    if chart.columns == 1:
        for panel in panels:
            draw_panel(chart, panel, size, with_legend=not chart.legend, **options)
    elif panels and panels[0].label_width:
        _draw_beside_shared_labels(chart, panels, size)
    else:
        with st.grid(chart.columns, min_column_width=_NARROWEST_PANEL, gap="medium"):
            for panel in panels:
                draw_panel(chart, panel, size)


def _draw_beside_shared_labels(chart: Chart, panels: Sequence[Panel], size: int) -> None:
    """Draw panels in one row beside the groups' names or, in a narrow window, each with its own names."""
    column = f".st-key-{chart.key} [data-testid='stColumn']"
    st.html(
        f"<style>{column} {{ flex: 1 1 340px; min-width: 0; }} @media (min-width: {NARROW_WINDOW}px) {{"
        f"{column} {{ flex-basis: 0; }} {column}:first-child {{ flex-basis: {_label_width(panels[0])}; }} }}</style>"
    )
    with st.container(key=chart.key):
        for place, panel in zip(st.columns(len(panels), gap="xsmall"), panels, strict=True):
            with place:
                draw_panel(chart, panel, size)


def _label_width(panel: Panel) -> str:
    return f"calc({panel.label_width}px * var(--magnified, 1))"


def draw_panel(chart: Chart, panel: Panel, size: int, with_legend: bool = False, **options: Any) -> None:
    options["alt"] = chart.description
    config = {
        "axis": {"labelFontSize": size, "titleFontSize": size, "labelColor": "currentColor", "labelOpacity": 0.85},
        "axisX": {"labelPadding": 5, "titlePadding": 8},
        "axisY": {
            "labelFlush": False,
            "labelFontSize": {"expr": f"{IS_PHONE} ? 11 : {size}"},
            "labelLimit": 0,
            "maxExtent": 1000,
        },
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


def offer_files(download: Download, panels: Sequence[Panel] = (), columns: int = 1) -> None:
    """Draw small buttons for a table as CSV and, given its panels, for its chart. A file is made when asked for."""

    def image(kind: str) -> bytes:
        with drawing() as submit:
            return render_image(submit, join_panels(panels, _SAVED_WIDTH // columns, columns), kind, download.caption)

    makers: dict[str, Callable[[], bytes]] = {"csv": lambda: as_csv(download.table())}
    if panels:
        makers |= {kind: partial(image, kind) for kind in ("svg", "png")}
    with st.container(horizontal=True, horizontal_alignment="right", gap="small", width="content"):
        for kind, make in makers.items():
            download_button(kind.upper(), make, f"{download.name}.{kind}", type="tertiary")


def draw(viewer: Viewer, *content: Block, controls: Mapping[Slot, Callable[[], None]] | None = None) -> None:
    """Draw blocks in order, and each of ``controls`` in its slot."""
    for block in content:
        if isinstance(block, Slot) and controls:
            controls[block]()
        else:
            _draw_block(viewer, block)


def draw_chart(viewer: Viewer, chart: blocks.Chart, **options: Any) -> None:
    """Draw a chart with its legend, caption and downloads. ``options``, such as ``on_select``, go to Streamlit."""
    size = font_size(viewer.presenting)
    panels = chart.panels(size)
    with st.container(gap="xsmall"):
        if chart.legend:
            st.html(html.folded_legend(chart.legend))
        draw_panels(chart, panels, size, **options)
        if chart.caption or chart.download:
            with st.container(horizontal=True, horizontal_alignment="right"):
                _draw_block(viewer, blocks.Note(chart.caption, chart.help))
                if chart.download:
                    offer_files(chart.download, panels, chart.columns)


def draw_filling_chart(viewer: Viewer, chart: blocks.Chart) -> None:
    """Draw a chart's panels side by side, as tall as the rest of their container allows."""
    size = font_size(viewer.presenting) + 2
    if chart.legend:
        st.html(html.folded_legend(chart.legend))
    panels = chart.panels(size)
    if panels[0].label_width:
        st.html(
            f"<style>.st-key-picture > :first-child {{ flex-basis: calc(8rem + {_label_width(panels[0])}); }}</style>"
        )
    with st.container(horizontal=True, wrap=False, height="stretch", gap="medium", key="picture"):
        for panel in panels:
            draw_panel(chart, panel, size, height="stretch")
    _draw_block(viewer, blocks.Note(chart.caption, chart.help))


def _draw_block(viewer: Viewer, block: Block) -> None:
    match block:
        case blocks.Heading():
            heading = {1: st.title, 2: st.header}.get(block.level, st.subheader)
            heading(for_markdown(block.text), anchor=False)
        case blocks.Statement():
            st.html(html.statement_html(block))
        case blocks.Notice():
            if block.sentences and block.summary:
                st.html(html.notice_html(block))
            elif block.sentences:
                st.warning("\n\n".join(map(for_markdown, block.sentences)), icon=":material/warning:")
        case blocks.Paragraph():
            st.markdown(for_markdown(block.text))
        case blocks.Note():
            if block.text:
                st.caption(for_markdown(block.text), help=for_markdown(block.help) or None)
        case blocks.Bullets():
            st.markdown("\n".join(f"- {for_markdown(item)}" for item in block.items))
        case blocks.Command():
            st.code(str(block), language=None, wrap_lines=True)
        case blocks.Cards():
            _draw_cards(block)
        case blocks.Table():
            st.html(html.table_html(block))
        case blocks.Pairs():
            st.html(html.table_html(_as_table(block)))
        case blocks.Legend():
            st.html(html.folded_legend(block))
        case blocks.Chart():
            draw_chart(viewer, block)
        case blocks.Download():
            offer_files(block)
        case blocks.Slot():
            pass
        case blocks.Details():
            _draw_details(viewer, block)
        case _:
            assert_never(block)


def _draw_details(viewer: Viewer, details: blocks.Details) -> None:
    """A chart takes long to draw even where nobody sees it, so a fold that has one is filled only when it is open."""
    title = for_markdown(details.title)
    has_chart = any(isinstance(block, blocks.Chart) for block in details.blocks)
    with widgets.fold(title) if has_chart else st.expander(title):
        if not has_chart or widgets.is_open(title):
            draw(viewer, *details.blocks)


def _draw_cards(block: blocks.Cards) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute", key="figures"):
        for card in block.cards:
            st.metric(
                for_markdown(card.label),
                for_markdown(card.value),
                for_markdown(card.remark) or None,
                help=for_markdown(card.help) or None,
                delta_color="off",
                delta_arrow="off",
                width="content",
            )


def _as_table(pairs: blocks.Pairs) -> Table:
    names = [Cell(name, help=(pairs.help or {}).get(name, "")) for name in pairs.items]
    if pairs.in_one_row:
        return Table.of(names, [pairs.items.values()])
    return Table.of([], zip(names, pairs.items.values(), strict=True))
