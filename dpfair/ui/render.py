"""Rendering blocks on a page with Streamlit. Users' text reaches the browser only escaped."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any, assert_never

import streamlit as st

from dpfair.report import markup
from dpfair.report.escaping import for_markdown
from dpfair.sections import blocks
from dpfair.sections.blocks import Block, Cell, Slot, Table
from dpfair.ui import plots, widgets
from dpfair.ui.context import Viewer


def draw(viewer: Viewer, *content: Block, controls: Mapping[Slot, Callable[[], None]] | None = None) -> None:
    """Draw blocks in order, and each of ``controls`` in its slot."""
    for block in content:
        if isinstance(block, Slot) and controls:
            controls[block]()
        else:
            _draw_block(viewer, block)


def draw_chart(viewer: Viewer, chart: blocks.Chart, **options: Any) -> None:
    """Draw a chart with its legend, caption and downloads. ``options``, such as ``on_select``, go to Streamlit."""
    size = plots.font_size(viewer.presenting)
    panels = chart.panels(size)
    with st.container(gap="xsmall"):
        if chart.legend:
            st.html(markup.folded_legend(chart.legend))
        plots.draw_panels(chart, panels, size, **options)
        if chart.caption or chart.download:
            with st.container(horizontal=True, horizontal_alignment="right"):
                _draw_block(viewer, blocks.Note(chart.caption))
                if chart.download:
                    plots.download_buttons(chart.download, panels, chart.columns)


def draw_filling_chart(viewer: Viewer, chart: blocks.Chart) -> None:
    """Draw a chart's panels side by side, as tall as the rest of their container allows."""
    size = plots.font_size(viewer.presenting) + 2
    if chart.legend:
        st.html(markup.folded_legend(chart.legend))
    with st.container(horizontal=True, wrap=False, height="stretch", gap="large", key="picture"):
        for panel in chart.panels(size):
            plots.draw_panel(panel, size, with_legend=False, height="stretch")
    _draw_block(viewer, blocks.Note(chart.caption))


def _draw_block(viewer: Viewer, block: Block) -> None:
    match block:
        case blocks.Heading():
            heading = {1: st.title, 2: st.header}.get(block.level, st.subheader)
            heading(for_markdown(block.text), anchor=False)
        case blocks.Statement():
            st.html(markup.statement(block))
        case blocks.Notice():
            if block.sentences and block.summary:
                st.html(markup.notice(block))
            elif block.sentences:
                st.warning("\n\n".join(map(for_markdown, block.sentences)), icon=":material/warning:")
        case blocks.Paragraph():
            st.markdown(for_markdown(block.text))
        case blocks.Note():
            if block.text:
                st.caption(for_markdown(block.text))
        case blocks.Bullets():
            st.markdown("\n".join(f"- {for_markdown(item)}" for item in block.items))
        case blocks.Command():
            st.code(shlex.join(block.words), language=None, wrap_lines=True)
        case blocks.Cards():
            _draw_cards(block)
        case blocks.Table():
            st.html(markup.table(block))
        case blocks.Pairs():
            st.html(markup.table(_as_table(block)))
        case blocks.Legend():
            st.html(markup.folded_legend(block))
        case blocks.Chart():
            draw_chart(viewer, block)
        case blocks.Download():
            plots.download_buttons(block)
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
