"""Printing: results go to standard output, and progress and warnings to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from dpfair.report import terminal
from dpfair.report.escaping import for_terminal
from dpfair.sections.blocks import Block, Table


def say(text: str) -> None:
    print(for_terminal(text))


def show(*blocks: Block) -> None:
    print(terminal.render(blocks))


def show_json(document: Any) -> None:
    """Print strict JSON, in which NaN and infinity are null."""
    print(json.dumps(_strict(document), indent=1, allow_nan=False))


def show_records(records: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    """Print records that have the same keys, as JSON or as a table."""
    if as_json:
        show_json(list(records))
    elif records:
        show(Table.of(records[0], [map(str, record.values()) for record in records]))


def inform(text: str) -> None:
    """Tell the user something that is not part of the result."""
    print(for_terminal(text), file=sys.stderr)


def warn(*warnings: str) -> None:
    for warning in warnings:
        inform(f"Warning: {warning}")


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
