"""Users' names and values as text: quoted, listed, and escaped for a page, a chart, a terminal or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from rich.cells import cell_len, set_cell_size

_FORBIDDEN = re.compile("[\x00-\x1f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]+(?:[ \u200c\u200d][{_LETTERS}]+)*")
_NO_LIMITS = {"labelLimit": 0, "titleLimit": 0}
NEVER_CUT = dict.fromkeys(("axis", "legend", "header"), _NO_LIMITS)
"""A Vega-Lite config under which Vega cuts no label. It cuts by UTF-16 unit, and fails on half an emoji."""

_ADDRESS = re.compile(r"(?<= )(https?://[\w./:%-]*\w)")


def name_parts(name: str) -> list[str]:
    """The words of a column name: ``customerID`` and ``Customer_id`` both give customer, id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= 60 else f'"{line[:59]}…"'


def listed(texts: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spelled(number: float) -> str:
    """A number as a label: 1 and 1.0 are both ``1``."""
    return repr(float(number) + 0.0).removesuffix(".0")


def isolated(text: str) -> str:
    """Return text in which no name can reverse or move the figures beside it.

    Marks that override the direction are dropped, and words in Hebrew, Arabic and the like are fenced off.
    """
    return _RIGHT_TO_LEFT.sub("\u2067\\g<0>\u2069", _DIRECTION_MARKS.sub("", text))


def drawable(value: Any) -> Any:
    """Return a chart's spec, or any part of one, with each forbidden character spelled out as in ``\\x01``."""
    if isinstance(value, str):
        return _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], value)
    if isinstance(value, dict):
        return {key: drawable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [drawable(item) for item in value]
    return value


def shortened(names: Iterable[str], width: int) -> list[str]:
    """Cut names to about so many letters' width. Names that differ get labels that differ."""
    names, labels, seen = list(names), {}, Counter[str]()
    for name in dict.fromkeys(names):
        label = drawable(_DIRECTION_MARKS.sub("", name))
        if cell_len(label) > width:
            label = f"{set_cell_size(label, width - 1).rstrip()}…"
        label = isolated(label)
        seen[label] += 1
        labels[name] = label if seen[label] == 1 else f"{label} #{seen[label]}"
    return [labels[name] for name in names]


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


def join_with_and(items: Sequence[str]) -> str:
    """Join items as in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def some_of(items: Sequence[str], most: int = 4) -> str:
    """List the first few items, and count the rest. Semicolons part them, since a group's name may hold a comma."""
    if len(items) > most + 1:
        items = [*items[:most], f"and {len(items) - most} more"]
    return "; ".join(items)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(seconds: float) -> str:
    """Write a predicted time, no more exactly than an estimate deserves."""
    if seconds < 20:
        return f"{max(1, round(seconds))} s"
    if seconds < 90:
        return f"{5 * round(seconds / 5)} s"
    if seconds < 5400:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"
