"""Escaping users' text, so that it is never read as Markdown, a spreadsheet formula or a terminal code."""

import re

import pandas as pd

from dpfair.charts.safe_text import isolated

_ADDRESS = re.compile(r"(?<= )(https?://[\w./:%-]*\w)")


def for_markdown(text: object) -> str:
    """Escape Markdown's marks. An address that stands alone becomes code, which is no link but can be copied."""
    parts = _ADDRESS.split(re.sub(r"\s+", " ", isolated(str(text))).strip())
    escaped = "".join(f"`{part}`" if position % 2 else _escaped(part) for position, part in enumerate(parts))
    return re.sub(r"^(\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", escaped)  # what would open a list or a rule


def _escaped(text: str) -> str:
    """Escape with backslashes, and break up with a word joiner what would still become a link, an emoji or a colour."""
    unlinked = re.sub(r"(?i)(:(?=\S)|@|www(?=\.))", "\\1\u2060", text)
    return re.sub(r"([\\`*_\[\]<>|&#$~])", r"\\\1", unlinked)


def for_terminal(text: object) -> str:
    """Replace every control character but the line break, and those that override the direction of text."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\ufffd", str(text))


def as_csv(table: pd.DataFrame) -> bytes:
    """Write a table as CSV, with a byte-order mark for Excel and an apostrophe before any would-be formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False).encode("utf-8-sig")
