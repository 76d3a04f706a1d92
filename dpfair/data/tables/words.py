"""Users' names, values and numbers, as they stand in messages."""

import re
from collections.abc import Sequence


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
