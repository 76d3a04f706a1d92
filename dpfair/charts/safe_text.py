"""Making users' text safe to draw. vl-convert ends the whole process on text that SVG cannot hold."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from rich.cells import cell_len, set_cell_size

_FORBIDDEN = re.compile("[\x00-\x1f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]+(?:[ \u200c\u200d][{_LETTERS}]+)*")
_NO_LIMITS = {"labelLimit": 0, "titleLimit": 0}
NEVER_CUT = dict.fromkeys(("axis", "legend", "header"), _NO_LIMITS)
"""A Vega-Lite config under which Vega cuts no label. It cuts by UTF-16 unit, and fails on half an emoji."""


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
