"""Pieces that pages are made of. Users' text reaches the browser only escaped, through these."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from dpfair.charts import theme
from dpfair.charts.panels import Panel, joined, rendered
from dpfair.charts.theme import Chart
from dpfair.metrics.definitions import FIGURES
from dpfair.privacy.receipt import Budget
from dpfair.privacy.receipt import lines as receipt_lines
from dpfair.report import tables
from dpfair.report.plain_text import as_csv, for_markdown
from dpfair.study.comparison import Comparison, left_out
from dpfair.study.verdicts import Answer
from dpfair.ui import choices, jobs
from dpfair.ui.screen import Screen
from dpfair.ui.sidebar import TERMS

GLOSSARY = {**TERMS, **{figure.label: figure.meaning for figure in FIGURES.values()}}
_TONES = {
    **dict.fromkeys(("narrower", "borne out"), "good"),
    **dict.fromkeys(("wider", "not borne out"), "bad"),
    **dict.fromkeys(("no clear difference", "unclear", "other rows"), ""),
}


def heading(screen: Screen, title: str, remark: str = "") -> None:
    st.title(for_markdown(f"{screen.sheet.about.title}: {title}"), anchor=False)
    note(f"{tables.rows_note(screen.sheet)} {remark}")


def note(text: str) -> None:
    st.caption(for_markdown(text))


def warnings(found: Sequence[str | None]) -> None:
    if any(found):
        st.warning("\n\n".join(map(for_markdown, filter(None, found))), icon=":material/warning:")


def statement(sentences: Sequence[str]) -> None:
    st.html(f"<div class='answer'>{''.join(f'<p>{escape(sentence)}</p>' for sentence in sentences)}</div>")


def table(frame: pd.DataFrame) -> None:
    """A static table. Verdicts become badges, terms explain themselves, and a cell's later lines are small."""

    def content(text: str) -> str:
        first, *rest = text.split("\n")
        html = escape(first)
        if first in _TONES:
            html = f"<mark class='{_TONES[first]}'>{html}</mark>"
        elif first in GLOSSARY:
            html = f"<abbr title='{escape(GLOSSARY[first])}'>{html}</abbr>"
        return html + "".join(f"<small>{escape(line)}</small>" for line in rest)

    head = "".join(f"<th>{content(str(name))}</th>" for name in frame.columns)
    body = "".join(
        "<tr>" + "".join(f"<td class='{_width(cell)}'>{content(cell)}</td>" for cell in row) + "</tr>"
        for row in frame.astype(str).itertuples(index=False)
    )
    st.html(f"<div class='scrolls'><table class='figures'><tr>{head}</tr>{body}</table></div>")


def _width(cell: str) -> str:
    return "short" if max(map(len, cell.split("\n"))) < 30 else "long"


def pairs(items: Mapping[str, str], names: tuple[str, str] = ("", " ")) -> None:
    table(pd.DataFrame(items.items(), columns=list(names)))


def verdicts(screen: Screen, answer: Answer) -> None:
    table(answer.table())
    outside = dict.fromkeys(name for arm in answer.pair for gap in answer.verdicts for name in left_out(arm, gap))
    with st.expander(
        f"How to read this, and the {len(outside)} groups too small for a gap" if outside else "How to read this"
    ):
        st.markdown(for_markdown(f"Arrows go from {answer.baseline} to {answer.name}. {tables.VERDICTS_NOTE}"))
        if outside:
            st.markdown(for_markdown(f"Left out of one or more gaps: {'; '.join(outside)}."))
        downloads(screen, "verdicts", pd.DataFrame(answer.summary()).T.reset_index(names="gap").assign(arm=answer.name))


def gaps(comparison: Comparison) -> None:
    """The gaps of an arm that has nothing to be compared with."""
    for name in comparison.measured:
        table(tables.gap_table(comparison, name))
    note(tables.VERDICTS_NOTE)


def receipt(spent: Budget) -> None:
    table(pd.DataFrame([receipt_lines(spent)]))


def legend(comparison: Comparison) -> None:
    """Which setting each colour stands for."""
    lines = [
        f"<div><i style='color:{colour}'>{theme.SYMBOLS[colour]}</i><b>{escape(name)}</b> "
        f"<span>{escape(comparison.arm(name).describe())}</span></div>"
        for name, colour in theme.colours(list(comparison.measured)).items()
    ]
    lines.append(f"<div><span>Decisions: {escape(comparison.view.describe())}</span></div>")
    st.html(f"<div class='legend'>{''.join(lines)}</div>")


def arm_picker(screen: Screen) -> None:
    if screen.extras:
        labels = {key: for_markdown(name) for key, name in screen.extras.items()}
        options: dict[str, Any] = {
            "selection_mode": "multi",
            "format_func": labels.get,
            "label_visibility": "collapsed",
        }
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            st.caption("Also show", width="content")
            choices.show(st.pills, "arms", screen.extras_shown, "Also show", list(labels), **options)


def figure_picker(name: str, label: str, figures: Sequence[str]) -> str:
    chosen: str = choices.pick(st.selectbox, name, label, {key: FIGURES[key].label for key in figures}, width=280)
    return chosen


def has_results(screen: Screen) -> bool:
    """Warn of what is amiss, offer to train what is missing, and say whether there is anything to draw."""
    untrained = [f"{arm.name} is not trained yet: {arm.describe()}." for arm in screen.shown.arms if arm.missing]
    jobs.train_button(screen, screen.shown.missing, " ".join(untrained))
    warnings(screen.shown.warnings())
    return bool(screen.names)


def font_size(screen: Screen) -> int:
    return 15 if screen.presenting else 12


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


def csv(screen: Screen, frame: pd.DataFrame) -> bytes:
    """A table that names its rows and, for arms on screen, their settings."""
    if "arm" in frame:
        frame = frame.assign(setting=frame["arm"].map({arm.name: arm.describe() for arm in screen.whole.arms}))
    return as_csv(frame if "Dataset" in frame else frame.assign(source=screen.sheet.about.source))


def downloads(screen: Screen, name: str, frame: pd.DataFrame, figure: Callable[[], Chart] | None = None) -> None:
    """Small buttons for a table as CSV and its chart as SVG or PNG. Files are made only when asked for."""

    def make(kind: str) -> bytes:
        return (
            rendered(figure(), kind, tables.rows_note(screen.sheet)) if figure and kind != "csv" else csv(screen, frame)
        )

    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for kind in ("csv", "svg", "png") if figure else ("csv",):
            file = f"{screen.sheet.about.name}-{name}.{kind}"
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
