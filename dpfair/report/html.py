"""The HTML report: a summary and the Overview's blocks as one self-contained file, with no data about any row."""

import shlex
from collections.abc import Collection, Iterable
from typing import assert_never

from jinja2 import Environment, FileSystemLoader

from dpfair.charts.panels import join_panels, render_image
from dpfair.report import TEMPLATES, markup
from dpfair.report.markup import element, elements
from dpfair.sections import blocks, overview, summary
from dpfair.sections.blocks import Block
from dpfair.sections.provenance import report_command
from dpfair.sections.subject import Medium, Subject
from dpfair.store.exports import Exported
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison
from dpfair.study.exposure import Attack
from dpfair.study.main_comparison import MainComparison

_CHART_WIDTH = 560
_FONT_SIZE = 13


def report_on(main: MainComparison, extra_arms: Collection[str], exported: Exported, attack: Attack | None) -> str:
    """Return the report on what the Overview shows with these extra arms, and the command that makes it again."""
    main = main.in_plain_words()
    comparison, selected = main.showing(extra_arms), main.selected_arm.name
    featured = (*(arm.name for arm in comparison.arms if arm.name != selected), selected)
    subject = Subject(comparison, featured, Medium.REPORT, report_command(main, extra_arms), attack)
    return _page(subject, main.all_arms.yardstick, exported)


def report(comparison: Comparison, exported: Exported) -> str:
    """Return the report on any arms, each against the first. The last gives the title and the summary."""
    subject = Subject(comparison, tuple(arm.name for arm in comparison.arms), Medium.REPORT)
    return _page(subject, comparison.yardstick, exported)


def _page(subject: Subject, yardstick: Arm | None, exported: Exported) -> str:
    comparison = subject.comparison
    first_page = [*overview.title(subject), *summary.build(comparison, subject.featured[-1], yardstick, exported)]
    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, keep_trailing_newline=True)
    return environment.get_template("report.html").render(
        title=comparison.info.about.title,
        summary=render(first_page),
        rows=max((len(block.rows) for block in first_page if isinstance(block, blocks.Table)), default=0),
        body=render(overview.body(subject)),
    )


def render(content: Iterable[Block]) -> str:
    """Return blocks as HTML."""
    return "\n".join(html for block in content if (html := _render_block(block)))


def _render_block(block: Block) -> str:
    match block:
        case blocks.Heading():
            return element(f"h{block.level}", block.text)
        case blocks.Statement():
            return markup.statement(block)
        case blocks.Notice():
            return elements("p", block.sentences, "warning")
        case blocks.Paragraph():
            return element("p", block.text)
        case blocks.Note():
            return element("p", block.text, "note") if block.text else ""
        case blocks.Bullets():
            return f"<ul>{elements('li', block.items)}</ul>"
        case blocks.Command():  # a line may break between words, but not at a flag's hyphen
            words = " ".join(element("span", shlex.quote(word)) for word in block.words)
            return f'<p class="command">{words}</p>'
        case blocks.Cards():
            return f'<div class="cards">{"".join(map(_card, block.cards))}</div>'
        case blocks.Table():
            return markup.table(block)
        case blocks.Pairs():
            return (
                f"<dl>{''.join(element('dt', name) + element('dd', value) for name, value in block.items.items())}</dl>"
            )
        case blocks.Legend():
            return markup.legend(block)
        case blocks.Chart():
            return _figure(block)
        case blocks.Download() | blocks.Slot():
            return ""
        case blocks.Details():
            return f'{element("h3", block.title)}<section class="details">{render(block.blocks)}</section>'
        case _:
            assert_never(block)


def _card(card: blocks.Card) -> str:
    return f"<div>{element('span', card.label)}{element('b', card.value)}{element('span', card.remark)}</div>"


def _figure(chart: blocks.Chart) -> str:
    joined = join_panels(chart.panels(_FONT_SIZE), _CHART_WIDTH // chart.columns, chart.columns)
    svg, caption = render_image(joined, "svg").decode(), element("figcaption", chart.caption, "note")
    return f"<figure>{svg}{caption}</figure>"
