"""Results go to standard output; progress and warnings to standard error. Nothing is read as markup."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dpfair.privacy import receipt
from dpfair.report import notes, tables
from dpfair.report.plain_text import for_terminal
from dpfair.study.answer import Answer
from dpfair.study.comparison import Comparison


def say(text: str = "") -> None:
    print(for_terminal(text))


def warn(text: str) -> None:
    print(for_terminal(text), file=sys.stderr)


def as_json(document: Any) -> None:
    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(strict, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(document), indent=1, allow_nan=False))


def table(frame: pd.DataFrame) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in frame.columns:
        grid.add_column(Text(for_terminal(name)), overflow="fold")
    for row in frame.itertuples(index=False):
        grid.add_row(*(Text(for_terminal(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(grid)
    say()


def pairs(items: Mapping[str, object]) -> None:
    for name, value in items.items():
        say(f"{name:<{max(map(len, items))}}  {value}")
    say()


def heading(comparison: Comparison) -> None:
    say(f"{comparison.info.about.title}. {notes.rows(comparison.info)}\n")
    pairs(comparison.describe())


def arm(comparison: Comparison, name: str) -> None:
    """One arm's groups, gaps and receipt."""
    if name in comparison.measured:
        table(tables.group_table(comparison, name))
        say(notes.small_groups(comparison) + "\n")
        table(tables.gap_table(comparison, name))
    else:
        say(f"{comparison.arm(name).divergence}\n")
    if spent := comparison.arm(name).receipt:
        pairs(receipt.lines(spent))
        say("ε leaves out:" + "".join(f"\n- {limit}" for limit in receipt.LEFT_OUT.values()))


def answer(found: Answer) -> None:
    say("\n".join(filter(None, [*found.sentences(), found.other_rule()])) + "\n")
    table(found.table())
