"""Blocks as HTML, for the dashboard and for the report, which is one self-contained file. All text is escaped."""

import html
import shlex
from collections.abc import Iterable
from typing import assert_never

from jinja2 import Environment, PackageLoader

from dpfair.analysis.answer import Answer
from dpfair.charts.panels import drawing, join_panels, render_image
from dpfair.child import Submit
from dpfair.text import isolated
from dpfair.views import blocks, layouts
from dpfair.views.blocks import Block, Cell, Legend, LegendEntry, Notice, Statement, Table

_SHORT_TEXT = 30
"""A cell with no line as long as this is never wrapped."""

_CHART_WIDTH = 560
_FONT_SIZE = 13


def escape(text: str) -> str:
    return html.escape(isolated(text))


def element(tag: str, text: str, css_class: str = "") -> str:
    """Return an element that holds plain text."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def elements(tag: str, texts: Iterable[str], css_class: str = "") -> str:
    return "".join(element(tag, text, css_class) for text in texts)


def statement_html(block: Statement) -> str:
    return f'<div class="answer">{elements("p", block.sentences)}</div>'


def table_html(block: Table) -> str:
    header = "".join(f"<th>{_content(cell)}</th>" for cell in block.header)
    rows = "".join(f"<tr>{''.join(map(_body_cell, row))}</tr>" for row in block.rows)
    head = f"<thead><tr>{header}</tr></thead>" if header else ""
    return f'<div class="scrolls"><table class="figures">{head}<tbody>{rows}</tbody></table></div>'


def notice_html(block: Notice) -> str:
    """Return cautions folded under their summary."""
    summary = f'<summary><i role="img" aria-label="Caution">⚠</i>{escape(block.summary)}</summary>'
    return f'<details class="caution">{summary}{elements("p", block.sentences)}</details>'


def legend_html(block: Legend) -> str:
    lines = [f"<div>{_named_mark(entry)} {element('span', entry.description)}</div>" for entry in block.entries]
    return f'<div class="legend">{"".join(lines)}</div>'


def folded_legend(block: Legend) -> str:
    """Return the marks and the bands in one line, which opens to each mark's setting."""
    described = [entry for entry in block.entries if entry.description]
    if not described:
        return f'<div class="key"><p>{_key(block)}</p></div>'
    summary = f"<summary>{_key(block)}<u>Settings</u></summary>"
    return f'<details class="key">{summary}{legend_html(Legend(described))}</details>'


def _key(block: Legend) -> str:
    names = "".join(f"<span>{_named_mark(entry)}</span>" for entry in block.entries)
    return names + "".join(element("mark", words, tone) for tone, words in (block.bands or {}).items())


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


def report(answer: Answer, layout: tuple[list[Block], list[Block]] | None = None) -> str:
    """Return the report on an answer, by default in ``layouts.report``. It holds no data about any row."""
    with drawing() as submit:
        summary, body = (_render(blocks, submit) for blocks in layout or layouts.report(answer))
    environment = Environment(loader=PackageLoader("dpfair.views"), autoescape=True, keep_trailing_newline=True)
    return environment.get_template("report.html").render(title=answer.info.about.title, summary=summary, body=body)


def _render(content: Iterable[Block], submit: Submit) -> str:
    return "\n".join(html for block in content if (html := _render_block(block, submit)))


def _render_block(block: Block, submit: Submit) -> str:
    match block:
        case blocks.Heading():
            return element(f"h{block.level}", block.text)
        case blocks.Statement():
            return statement_html(block)
        case blocks.Notice():
            return elements("p", block.sentences, "warning")
        case blocks.Paragraph():
            return element("p", block.text)
        case blocks.Note():
            return element("p", f"{block.text} {block.help}".strip(), "note") if block.text else ""
        case blocks.Bullets():
            return f"<ul>{elements('li', block.items)}</ul>"
        case blocks.Command():  # a line may break between words, but not at a flag's hyphen
            words = " ".join(element("span", shlex.quote(word)) for word in block.words)
            return f'<p class="command">{words}</p>'
        case blocks.Cards():
            return f'<div class="cards">{"".join(map(_card, block.cards))}</div>'
        case blocks.Table():
            return table_html(block)
        case blocks.Pairs():
            return (
                f"<dl>{''.join(element('dt', name) + element('dd', value) for name, value in block.items.items())}</dl>"
            )
        case blocks.Legend():
            return legend_html(block)
        case blocks.Chart():
            return _figure(block, submit)
        case blocks.Download() | blocks.Slot():
            return ""
        case blocks.Details():
            return f'{element("h3", block.title)}<section class="details">{_render(block.blocks, submit)}</section>'
        case _:
            assert_never(block)


def _card(card: blocks.Card) -> str:
    return f"<div>{element('span', card.label)}{element('b', card.value)}{element('span', card.remark)}</div>"


def _figure(chart: blocks.Chart, submit: Submit) -> str:
    joined = join_panels(chart.panels(_FONT_SIZE), _CHART_WIDTH // chart.columns, chart.columns)
    svg = render_image(submit, joined, "svg", with_legend=not chart.legend).decode()
    key = f'<p class="key">{_key(chart.legend)}</p>' if chart.legend else ""
    caption = element("figcaption", f"{chart.caption} {chart.help}".strip(), "note")
    return f'<figure>{key}<div role="img" aria-label="{escape(chart.description)}">{svg}</div>{caption}</figure>'
