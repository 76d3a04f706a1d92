"""Finding the table in the rows of a text file or a sheet, among what people put around it."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from dpfair.data.tables import header, limits, words
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

Record = tuple[int, list[str]]
"""A line number and the cells on it."""

HEAD_ROWS = 100
_TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|итого|всего|合计)( ?\(.*\))?[:.]?")
_SUMMARY = re.compile(r"(?i)(average|mean|median|count|min(imum)?|max(imum)?)[:.]?")
"""These may well be values, so they count only below a total."""


@dataclass(frozen=True)
class FoundTable:
    names: list[str] | None
    width: int
    body: Iterator[Record]
    """The rows of data, each ``width`` cells long."""
    notes: list[str]
    """What was skipped. It is complete once ``body`` has been read."""


def find(records: Iterator[Record], reading: ReadingOptions, line_word: str, is_sheet: bool = False) -> FoundTable:
    """A sheet's rows end at their last value, while in text a short row is a fault."""
    records = (record for record in records if record[0] > (reading.skip_lines or 0) and "".join(record[1]).strip())
    head = list(islice(records, HEAD_ROWS))
    if not head:
        raise DataError("The file has no values. Export the table again.")
    rows = [row for _, row in head]
    width = max(map(len, rows)) if is_sheet else header.usual_width(rows)
    limits.check_shape(columns=width)
    if width < 2:
        raise DataError(
            f"Only one column was found, starting with {words.quoted(rows[0][0])}. "
            "Separate the columns with commas, semicolons, tabs or spaces."
        )
    if is_sheet:
        for row in rows:
            row += [""] * (width - len(row))
    elif reading.header is not False and header.has_row_names(rows, width):
        rows[0].insert(0, "")

    is_stated = reading.skip_lines is not None
    start = 0 if is_stated else header.first_row(rows, width)
    line, top = head[start]
    where = f"{line_word.capitalize()} {line:,}"
    if not header.fits(top, width):
        raise _ragged(head[start], width, line_word)
    notes = [f"Skipped above the table: {_listed(head[:start])}."] if start else []
    has_names = reading.header
    if has_names is None:
        has_names = header.has_names([row[:width] for row in rows[start:] if header.fits(row, width)], where)
    notes.append(f"{where} holds the column names." if has_names else "No header: columns are named 1, 2, 3 and so on.")
    names = top[:width] if has_names else None

    def body() -> Iterator[Record]:
        tail: deque[Record] = deque()  # held back, since totals and notes may be among them
        repeats = 0
        for line, row in chain(head[start + has_names :], records):
            if len(row) != width and (is_sheet or header.fits(row, width)):
                row = (row if header.filled(row[width:]) else row[:width]) + [""] * (width - len(row))
            if row == names:
                repeats += 1
                continue
            tail.append((line, row))
            while len(tail) > HEAD_ROWS and len(row) > 1:
                yield whole(tail.popleft())
        end = _end_of_table([row for _, row in tail], width)
        yield from map(whole, islice(tail, end))
        below = list(tail)[end:]
        if below and is_stated:
            raise DataError(
                f"{line_word.capitalize()} {below[0][0]:,} looks like a total or a note: "
                f"{_listed(below)}. Where the lines to skip are given, none is skipped on a guess. "
                "Remove it from the file."
            )
        if repeats:
            notes.append(f"Skipped {words.counted(repeats, 'repeat')} of the header.")
        if below:
            notes.append(f"Skipped below the table: {_listed(below)}.")

    def whole(record: Record) -> Record:
        if len(record[1]) != width:
            raise _ragged(record, width, line_word)
        return record

    return FoundTable(names, width, body(), notes)


def _end_of_table(rows: list[list[str]], width: int) -> int:
    """The position from which on the last rows of a file are all totals or notes."""
    end = 0
    for position, row in enumerate(rows):
        is_below = len(row) == 1 or (len(row) == width and (_is_note(row) or _is_total(row, position > end)))
        if not is_below:
            end = position + 1
    return end


def _is_total(row: list[str], follows_one: bool) -> bool:
    """A word such as Total, then nothing but figures."""
    first = row[0].strip() or next(cell.strip() for cell in row if cell.strip())
    if not (_TOTAL.fullmatch(first) or (follows_one and _SUMMARY.fullmatch(first))):
        return False
    return not re.search(r"[^\W\d]", "".join(row).replace(first, "", 1))


def _is_note(row: list[str]) -> bool:
    """One cell of words, such as "Source: the survey", with nothing beside it."""
    return row.count("") == len(row) - 1 and re.search(r"[^\W\d]\W*[\s:]\W*\w", "".join(row)) is not None


def _listed(records: list[Record]) -> str:
    return words.listed([", ".join(cell for cell in row if cell.strip()) for _, row in records], 3)


def _ragged(record: Record, width: int, line_word: str) -> DataError:
    line, row = record
    return DataError(
        f"{line_word.capitalize()} {line:,} has {words.counted(len(row), 'cell')} where the table has "
        f"{width:,}: {_listed([record])}. Mend or remove it; in a text file, a value that "
        "contains the separator needs quotation marks."
    )
