"""From the rows of a text file or a sheet to columns, without what people put around a table."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from dpfair.data.tables import header, limits, words
from dpfair.data.tables.column import Column, Grid
from dpfair.errors import DataError

Record = tuple[int, list[str]]
"""A line number and the cells on it."""

HEAD_ROWS = 100
_CHUNK_CELLS = 500_000
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")


def arrange(records: Iterator[Record], has_names: bool | None, line_word: str, pad: bool = False) -> Grid:
    """``pad`` is for sheets, whose rows end at their last value; in text, a short row is a fault."""
    records = (record for record in records if "".join(record[1]).strip())
    head = list(islice(records, HEAD_ROWS))
    if not head:
        raise DataError("The file has no values. Export the table again.")
    rows = [row for _, row in head]
    width = max(map(len, rows)) if pad else header.usual_width(rows)
    limits.check_shape(columns=width)
    if width < 2:
        raise DataError(
            f"Only one column was found, starting with {words.quoted(rows[0][0])}. "
            "Separate the columns with commas, semicolons, tabs or spaces."
        )
    if pad:
        for row in rows:
            row += [""] * (width - len(row))

    start = header.first_row(rows, width)
    line, top = head[start]
    where = f"{line_word.capitalize()} {line:,}"
    if not header.fits(top, width):
        raise _ragged(head[start], width, line_word)
    notes = [f"Skipped above the table: {words.listed([_joined(row) for row in rows[:start]], 3)}."][:start]
    if has_names is None:
        has_names = header.has_names([row[:width] for row in rows[start:] if header.fits(row, width)], where)
    notes.append(f"{where} holds the column names." if has_names else "No header: columns are named 1, 2, 3 and so on.")
    names = top[:width] if has_names else None
    body = _body(chain(head[start + has_names :], records), names, width, pad, line_word, notes)
    columns, lines = _columns(body, width)
    return Grid(names, columns, lines, notes, line_word)


def _body(
    records: Iterator[Record],
    names: list[str] | None,
    width: int,
    pad: bool,
    line_word: str,
    notes: list[str],
) -> Iterator[Record]:
    """The rows of data, each ``width`` cells long. What is skipped is added to ``notes``."""
    last: Record | None = None
    footer: list[Record] = []
    repeats = 0
    for record in records:
        line, row = record
        if len(row) != width:
            if not pad and len(row) == 1:
                footer += [record][: HEAD_ROWS - len(footer)]
                continue
            if header.filled(row[width:]) or (len(row) < width and not pad):
                raise _ragged(record, width, line_word)
            row = row[:width] + [""] * (width - len(row))
        if footer:
            raise _ragged(footer[0], width, line_word)
        if row == names:
            repeats += 1
            continue
        if last:
            yield last
        last = line, row
    if last and _is_total(last[1]):
        footer.insert(0, last)
    elif last:
        yield last
    if repeats:
        notes.append(f"Skipped {words.counted(repeats, 'repeat')} of the header.")
    if footer:
        notes.append(f"Skipped below the table: {words.listed([_joined(row) for _, row in footer], 3)}.")


def _is_total(row: list[str]) -> bool:
    """A word such as Total, then nothing but figures."""
    first, *rest = (words.key(cell) for cell in row if cell.strip())
    return bool(_TOTAL.fullmatch(first)) and not re.search(r"[^\W\d]", "".join(rest))


def _columns(body: Iterator[Record], width: int) -> tuple[list[Column], np.ndarray]:
    """Python's strings are large, so only a chunk of them is alive at a time."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    while True:
        cells: list[str] = []
        for line, row in islice(body, _CHUNK_CELLS // width):
            lines.append(line)
            cells += row
        if not cells:
            break
        limits.check_shape(len(lines), width)
        flat = pa.array(cells, pa.string())
        for position, chunk in enumerate(chunks):
            chunk.append(flat.take(np.arange(position, len(flat), width)))
    columns = [Column.of(pa.chunked_array(chunks.pop(0), pa.string()).combine_chunks()) for _ in range(width)]
    return columns, np.array(lines, np.int64)


def _joined(row: list[str]) -> str:
    return ", ".join(cell for cell in row if cell.strip())


def _ragged(record: Record, width: int, line_word: str) -> DataError:
    line, row = record
    return DataError(
        f"{line_word.capitalize()} {line:,} has {words.counted(len(row), 'cell')} where the table has "
        f"{width:,}: {words.quoted(_joined(row))}. Mend or remove it; in a text file, a value that "
        "contains the separator needs quotation marks."
    )
