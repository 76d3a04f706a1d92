"""Delimited text, such as CSV: find the separator, and split the lines with it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from dpfair.data.tables import layout, limits
from dpfair.data.tables.column import Column, Grid
from dpfair.errors import DataError
from dpfair.settings.reading import SEPARATORS, ReadingOptions

_SAMPLE_LINES = 1000
_CHUNK_CELLS = 500_000

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_BYTES))


def read(text: Iterator[str], reading: ReadingOptions) -> tuple[Grid, str]:
    """Return the table in these lines, and its separator."""
    head = list(islice(text, (reading.skip_lines or 0) + _SAMPLE_LINES))
    separator = reading.separator or _separator([line for line in head if line.strip()][:200])
    joined: list[int] = []
    table = layout.find(_records(chain(head, text), separator, joined), reading, "line")
    chunks: list[list[pa.Array]] = [[] for _ in range(table.width)]
    lines: list[int] = []
    while True:
        cells: list[str] = []  # Python's strings are large, so only a chunk of them is alive at a time
        for line, row in islice(table.body, _CHUNK_CELLS // table.width):
            lines.append(line)
            cells += row
        if not cells:
            break
        limits.check_shape(len(lines), table.width)
        flat = pa.array(cells, pa.string())
        for position, chunk in enumerate(chunks):
            chunk.append(flat.take(np.arange(position, len(flat), table.width)))
    columns: list[Column | None] = [
        Column.of(pa.chunked_array(chunks.pop(0), pa.string()).combine_chunks()) for _ in range(table.width)
    ]
    joined_lines = f"A quoted cell runs over several lines, from line {joined[0]:,}." if joined else ""
    grid = Grid(
        table.names,
        columns,
        np.array(lines, np.int64),
        notes=[*table.notes, joined_lines] if joined else table.notes,
        line_word="line",
        usual_decimal="." if separator == "," else None,
        applicable_options=("separator", "skip_lines", "header"),
        joined_lines=joined_lines,
    )
    return grid, separator


def _records(lines: Iterable[str], separator: str, joined: list[int]) -> Iterator[layout.Record]:
    """The number of each line whose row goes on in the next is added to ``joined``."""
    if separator == "space":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif separator == "spaces":
        lines = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines)
    delimiter = {"tab": "\t", "space": " ", "spaces": "\t"}.get(separator, separator)
    source: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            source.append(line)
            yield line

    number = 1
    for fields in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True):
        # Text after a closing quote is harmless, unless the quote has swallowed the lines below it.
        if len(source) > 1 or (fields and fields[-1].endswith("\n")):
            joined.append(number)
            try:
                list(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                problem = f"Line {number:,} has a quotation mark that is not closed."
                raise DataError(f'{problem} Close it; write one inside a cell as "".') from error
        yield number, fields
        number += len(source)
        source.clear()


def _separator(head: list[str]) -> str:
    """The separator under which most of the first lines have the same number of cells.

    The sniffers of the csv module and of CleverCSV are misled by titles, totals and decimal commas.
    """
    if (stated := re.match(r'"?sep=([\t;|,])', "".join(head[:1]))) is not None:
        return stated[1].replace("\t", "tab")
    # "a, b, c" splits as evenly at its spaces as at its commas.
    padded = sum(bool(re.search(r"[,;|] ", re.sub(r'"[^"]*"', "x", line))) for line in head) > len(head) * 0.8
    agreement = {mark: _agreement(head, mark) for mark in SEPARATORS if not (padded and "space" in mark)}
    best = max(agreement, key=agreement.__getitem__)
    return best if agreement[best] else ","


def _agreement(head: list[str], separator: str) -> int:
    widths: Counter[int] = Counter()
    with suppress(DataError):  # The lines above a fault decide; reading the whole file reports it.
        for _, fields in _records(head, separator, []):
            widths[len(fields)] += 1
    return max((count for width, count in widths.items() if width > 1), default=0)
