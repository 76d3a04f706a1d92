"""The HTML of statements, cautions, tables and legends, for the dashboard and the report. All text is escaped."""

import html
from collections.abc import Iterable

from dpfair.charts.safe_text import isolated
from dpfair.sections.blocks import Cell, Legend, LegendEntry, Notice, Statement, Table

_SHORT_TEXT = 30
"""A cell with no line as long as this is never wrapped."""


def escape(text: str) -> str:
    return html.escape(isolated(text))


def element(tag: str, text: str, css_class: str = "") -> str:
    """Return an element that holds plain text."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def elements(tag: str, texts: Iterable[str], css_class: str = "") -> str:
    return "".join(element(tag, text, css_class) for text in texts)


def statement(block: Statement) -> str:
    return f'<div class="answer">{elements("p", block.sentences)}</div>'


def table(block: Table) -> str:
    header = "".join(f"<th>{_content(cell)}</th>" for cell in block.header)
    rows = "".join(f"<tr>{''.join(map(_body_cell, row))}</tr>" for row in block.rows)
    head = f"<thead><tr>{header}</tr></thead>" if header else ""
    return f'<div class="scrolls"><table class="figures">{head}<tbody>{rows}</tbody></table></div>'


def notice(block: Notice) -> str:
    """Return cautions folded under their summary."""
    summary = f'<summary><i role="img" aria-label="Caution">⚠</i>{escape(block.summary)}</summary>'
    return f'<details class="caution">{summary}{elements("p", block.sentences)}</details>'


def legend(block: Legend) -> str:
    lines = [f"<div>{_named_mark(entry)} {element('span', entry.description)}</div>" for entry in block.entries]
    remarks = elements("div", filter(None, [block.footer, block.small_print]))
    return f'<div class="legend">{"".join(lines)}{remarks}</div>'


def folded_legend(block: Legend) -> str:
    """Return the marks and the footer in one line, which opens to each mark's setting."""
    names = "".join(f"<span>{_named_mark(entry)}</span>" for entry in block.entries)
    footer = element("span", block.footer, "footer") if block.footer else ""
    described = Legend([entry for entry in block.entries if entry.description], small_print=block.small_print)
    return f'<details class="key"><summary>{names}{footer}<u>Settings</u></summary>{legend(described)}</details>'


def _named_mark(entry: LegendEntry) -> str:
    return f'<i style="color:{entry.mark.colour}">{entry.mark.symbol}</i>{element("b", entry.name)}'


def _body_cell(cell: Cell) -> str:
    is_short = all(len(line) < _SHORT_TEXT for line in (cell.text, *cell.details))
    return f'<td class="{"short" if is_short else "long"}">{_content(cell)}</td>'


def _content(cell: Cell) -> str:
    if cell.tone:
        text = element("mark", cell.text, cell.tone)
    elif cell.help:
        text = f'<abbr title="{escape(cell.help)}">{escape(cell.text)}</abbr>'
    else:
        text = escape(cell.text)
    return text + elements("small", cell.details)
