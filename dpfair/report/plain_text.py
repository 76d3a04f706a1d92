"""Keeping users' text from being read as Markdown, a formula or a terminal code."""

import re

import pandas as pd

_ADDRESS = re.compile(r"(?<= )(https?://[\w./:%-]*\w)")


def for_markdown(text: object) -> str:
    """Markdown's marks escaped. An address that stands alone becomes code, which is no link but can be copied."""
    parts = _ADDRESS.split(re.sub(r"\s+", " ", str(text)).strip())
    escaped = "".join(f"`{part}`" if position % 2 else _escaped(part) for position, part in enumerate(parts))
    return re.sub(r"^(\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", escaped)  # what would open a list or a rule


def _escaped(text: str) -> str:
    """A word joiner breaks up what would still become a link, an emoji or a colour."""
    unlinked = re.sub(r"(?i)(:(?=\S)|@|www(?=\.))", "\\1\u2060", text)
    return re.sub(r"([\\`*_\[\]<>|&#$~])", r"\\\1", unlinked)


def for_terminal(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", str(text))


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. The BOM is for Excel."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False).encode("utf-8-sig")
