"""Rendering blocks as text for a terminal. Nothing is read as markup, and charts are left out."""

import sys
from collections.abc import Iterable
from typing import assert_never

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dpfair.text import for_terminal
from dpfair.views import blocks
from dpfair.views.blocks import Block

_WIDTH_IN_A_PIPE = 200


def render(content: Iterable[Block]) -> str:
    """Return blocks as text, with a blank line between them."""
    return for_terminal("\n\n".join(text for block in content if (text := _render_block(block))))


def _render_block(block: Block) -> str:
    match block:
        case blocks.Heading():
            underline = {1: "=", 2: "-"}.get(block.level)
            return f"{block.text}\n{underline * len(block.text)}" if underline else f"{block.text.rstrip(':')}:"
        case blocks.Statement() | blocks.Notice():
            return "\n".join(block.sentences)
        case blocks.Paragraph():
            return block.text
        case blocks.Note():
            return f"{block.text} {block.help}".strip()
        case blocks.Bullets():
            return "\n".join(f"- {item}" for item in block.items)
        case blocks.Command():
            return str(block)
        case blocks.Cards():
            return _aligned([(card.label, f"{card.value}  {card.remark}".strip()) for card in block.cards])
        case blocks.Table():
            return _table(block)
        case blocks.Pairs():
            return _aligned(list(block.items.items()))
        case blocks.Legend():
            return _aligned([(entry.name, entry.description) for entry in block.entries])
        case blocks.Chart() | blocks.Download() | blocks.Slot():
            return ""
        case blocks.Details():
            return f"{block.title}:\n{render(block.blocks)}"
        case _:
            assert_never(block)


def _aligned(pairs: list[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in pairs), default=0)
    return "\n".join(f"{name:<{width}}  {value}" for name, value in pairs)


def _table(block: blocks.Table) -> str:
    def text(cell: blocks.Cell) -> Text:
        return Text(for_terminal("\n".join([cell.text, *cell.details])))

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for cell in block.header:
        table.add_column(text(cell), overflow="fold")
    for row in block.rows:
        table.add_row(*map(text, row))
    console = Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE, color_system=None)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
