"""The blocks that every page, report and printout is made of. Their text is plain: each renderer escapes it."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from dpfair.charts.palette import Mark

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2
    """1 is the title."""


@dataclass(frozen=True)
class Statement:
    """An answer, in sentences. The first is the headline, and is set in large type."""

    sentences: Sequence[str]


@dataclass(frozen=True)
class Notice:
    """Cautions that a reader must not miss. With none, nothing is shown."""

    sentences: Sequence[str]
    summary: str = ""
    """One line that a page shows in their place, and that opens to them."""


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print. With no text, nothing is shown."""

    text: str
    help: str = ""
    """More of it, which a page shows on hovering."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Command:
    """A shell command, as its words before quoting."""

    words: Sequence[str]

    def __str__(self) -> str:
        return shlex.join(self.words)


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    remark: str = ""
    help: str = ""


@dataclass(frozen=True)
class Cards:
    """A few numbers in large type."""

    cards: Sequence[Card]


class Tone(StrEnum):
    """The colour of a badge."""

    GOOD = "good"
    BAD = "bad"
    NEUTRAL = "neutral"


@dataclass(frozen=True)
class Cell:
    text: str
    details: Sequence[str] = ()
    """Lines of small print beneath the text."""
    tone: Tone | None = None
    """With a tone, the text is a badge."""
    help: str = ""
    """What the text means, shown on hovering."""

    @classmethod
    def of(cls, cell: Cell | str) -> Cell:
        return cell if isinstance(cell, Cell) else cls(cell)

    def __str__(self) -> str:
        return "; ".join([self.text, *self.details])


@dataclass(frozen=True)
class Download:
    """The numbers behind a table or a chart, which the dashboard offers as a file."""

    name: str
    """The file's name, without its ending."""
    table: Callable[[], pd.DataFrame]
    """Called only when the file is asked for."""
    caption: Sequence[str] = ()
    """Lines for beneath a saved chart, which say what it shows."""


@dataclass(frozen=True)
class Table:
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, header: Iterable[Cell | str], rows: Iterable[Iterable[Cell | str]]) -> Table:
        """Make a table in which a plain string may stand for a cell."""
        return cls([Cell.of(cell) for cell in header], [[Cell.of(cell) for cell in row] for row in rows])

    def as_frame(self) -> pd.DataFrame:
        """Return the table as text, with each cell's small print after it."""
        return pd.DataFrame([map(str, row) for row in self.rows], columns=[cell.text for cell in self.header])


@dataclass(frozen=True)
class Pairs:
    """Names, each with a value."""

    items: Mapping[str, str]
    in_one_row: bool = False
    """The values are short, so a page lays them out across in place of down."""
    help: Mapping[str, str] | None = None
    """What some of the names mean."""


@dataclass(frozen=True)
class LegendEntry:
    mark: Mark
    name: str
    description: str


@dataclass(frozen=True)
class Legend:
    """Which setting each mark stands for. A page shows the names, and folds their settings away."""

    entries: Sequence[LegendEntry]
    bands: Mapping[Tone, str] | None = None
    """What a band of each tone stands for."""


@dataclass(frozen=True)
class Chart:
    """One or more panels. A terminal shows no charts, so a section for one needs a table too."""

    panels: Callable[[int], Sequence[Panel]]
    """Makes the panels for a font size. It is a function because only a renderer that draws need load Altair."""
    description: str
    """What it shows, for someone who cannot see it."""
    columns: int = 1
    caption: str = ""
    help: str = ""
    """How to read its details, which a page shows on hovering."""
    legend: Legend | None = None
    """A page shows this in place of the panels' own legends, which a saved chart keeps."""
    download: Download | None = None
    key: str = "strip"
    """Tells it from any other chart on its page whose panels share their rows' names."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "panels", cache(self.panels))


@dataclass(frozen=True)
class Slot:
    """A place where a page draws a control of its own. A report and a terminal leave it out."""

    key: str


@dataclass(frozen=True)
class Details:
    """Blocks that a page folds away under a title."""

    title: str
    blocks: Sequence[Block]


Block: TypeAlias = (
    Heading
    | Statement
    | Notice
    | Paragraph
    | Note
    | Bullets
    | Command
    | Cards
    | Table
    | Pairs
    | Legend
    | Chart
    | Download
    | Slot
    | Details
)
