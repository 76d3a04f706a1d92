"""Finding the table and its header in a text file or a sheet, among the titles and notes around it."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_high

from dpfair import text
from dpfair.data.matching import MISSING_MARKS, key
from dpfair.data.tables import column
from dpfair.data.tables.advice import Advice
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

_FIGURE = re.compile(r"[-+−($€£¥\s]*[.,]?\d[-+\d\s.,:/'’etz]*[%)$€£¥\s]*")
_MOST_TITLE_ROWS = 30

Record = tuple[int, list[str]]
"""A line number and the cells on it."""

HEAD_ROWS = 100
TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|итого|всего|合计)( ?\(.*\))?[:.]?")
_SUMMARY = re.compile(r"(?i)(average|mean|median|count|min(imum)?|max(imum)?)[:.]?")
"""These may well be values, so they count only below a total."""


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def fits(row: list[str], width: int) -> bool:
    return len(row) >= width and not filled(row[width:])


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells, less the empty ones that a separator at the end of each line adds."""
    lengths = Counter(len(row) for row in rows if filled(row) > 1) or Counter(map(len, rows))
    width = max(lengths, key=lambda length: (lengths[length], length))
    while lengths[width - 1] and not any(filled(row[width - 1 :]) for row in rows):
        width -= 1
    return width


def has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether the first row names every column but the first, as in the files of R's ``write.table``."""
    top, *below = rows
    if not len(top) == filled(top) == width - 1 or not all(len(row) == width for row in below):
        return False
    if sum(bool(row[-1]) for row in below) < 2:  # the rows only end in a separator, but for one at most
        return False
    are_distinct = len({row[0] for row in below}) == len(below) > 1
    return are_distinct and not _is_names(below[0], below[1:]) and bool(_is_names(["", *top], below))


def first_row(rows: list[list[str]], width: int) -> int:
    """The position of the first row that is not a title, a note or a band of headings over the names."""
    usual = median_high(map(filled, rows))
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        below = [other for other in rows[position + 1 :] if fits(other, width)]
        if not _is_title(row, below, width, usual):
            return position
    return 0


def _is_title(row: list[str], below: list[list[str]], width: int, usual: int) -> bool:
    def names_within(count: int) -> bool:
        return any(_is_names(other, below[at + 1 :]) for at, other in enumerate(below[:count]))

    if not fits(row, width):
        # Nearly a whole row is a damaged row, unless the column names follow it.
        return filled(row) <= max(2, width / 2) or not below or names_within(1)
    if len(below) < 2:
        return filled(row) == 1 and bool(below)
    if filled(row) <= usual / 2 or (filled(row) == 2 < usual and row[0].strip()):
        return filled(row) == 1 or names_within(10)
    # A whole row gives way only to one that is plainly better: distinct words above figures.
    has_figures = [any(_FIGURE.fullmatch(cell) for cell in other) for other in (row, *below[:2])]
    doubtful = row[0].startswith("#") or len(set(row)) < len(row) or has_figures[0]
    distinct = len(set(below[0])) > len(set(row)) or len(set(below[0])) == width == filled(below[0])
    return doubtful and distinct and has_figures[1:] == [False, True] and names_within(1)


def starts_with_names(rows: list[list[str]], where: str) -> bool:
    verdict = _is_names(rows[0], rows[1:])
    if verdict is None:
        raise Advice("Say which with ", [{"header": True}, {"header": False}], ".").after(
            f"{where} ({text.listed(rows[0], 5)}) could be column names or data."
        )
    return verdict


def _is_names(row: list[str], below: list[list[str]]) -> bool | None:
    """Each column votes on whether its top cell belongs with those below. None where they disagree."""
    below = [other for other in below if other != row]
    if len(row) > 2 and [cell.strip() for cell in row] == [str(n) for n in range(len(row))]:
        return None
    word_over_figures = figures = unseen = seen = 0
    for top, *rest in zip(row, *below, strict=False):
        top = key(top)
        if top in MISSING_MARKS:
            continue
        cells = [cell for cell in map(key, rest) if cell not in MISSING_MARKS]
        is_figure = _FIGURE.fullmatch(top) is not None
        figures += is_figure
        if top in cells:
            seen += 1
        elif not is_figure and sum(bool(_FIGURE.fullmatch(cell)) for cell in cells) > 0.8 * len(cells):
            word_over_figures += bool(cells)
        elif not is_figure and len(set(cells)) <= len(cells) / 5:
            unseen += 1
    votes_for_names = word_over_figures + unseen
    if word_over_figures:  # such as "age" above 31 and 45
        if votes_for_names > seen:
            return True
        return None if word_over_figures > figures else False
    if figures:  # such as 2019, which may be a name or a value
        return None if unseen > max(1, seen) else False
    return None if votes_for_names == seen > 0 else votes_for_names >= seen


@dataclass(frozen=True)
class FoundTable:
    names: list[str] | None
    width: int
    body: Iterator[Record]
    """The rows of data, each ``width`` cells long."""
    notes: list[str]
    """What was skipped. It is complete once ``body`` has been read."""


def find_table(
    records: Iterator[Record], reading: ReadingOptions, line_word: str, is_sheet: bool = False
) -> FoundTable:
    """A sheet's rows end at their last value, while in text a short row is a fault."""
    records = (record for record in records if record[0] > (reading.skip_lines or 0) and "".join(record[1]).strip())
    head = list(islice(records, HEAD_ROWS))
    if not head:
        raise DataError("The file has no values. Export the table again.")
    rows = [row for _, row in head]
    width = max(map(len, rows)) if is_sheet else usual_width(rows)
    column.check_shape(columns=width)
    if width < 2:
        raise DataError(
            f"Only one column was found, starting with {text.quoted(rows[0][0])}. "
            + (
                f"The separator that you gave, {text.quoted(reading.separator)}, is not this file's."
                if reading.separator
                else "Separate the columns with commas, semicolons, tabs or spaces."
            )
        )
    if is_sheet:
        for row in rows:
            row += [""] * (width - len(row))
    elif reading.header is not False and has_row_names(rows, width):
        rows[0].insert(0, "")

    is_stated = reading.skip_lines is not None
    start = 0 if is_stated else first_row(rows, width)
    line, top = head[start]
    where = f"{line_word.capitalize()} {line:,}"
    if not fits(top, width):
        raise _ragged(head[start], width, line_word)
    notes = [f"Skipped above the table: {_listed(head[:start])}."] if start else []
    has_names = reading.header
    if has_names is None:
        has_names = starts_with_names([row[:width] for row in rows[start:] if fits(row, width)], where)
    notes.append(f"{where} holds the column names." if has_names else "No header: columns are named 1, 2, 3 and so on.")
    names = top[:width] if has_names else None

    def body() -> Iterator[Record]:
        tail: deque[Record] = deque()  # held back, since totals and notes may be among them
        repeats = 0
        for line, row in chain(head[start + has_names :], records):
            if len(row) != width and (is_sheet or fits(row, width)):
                row = (row if filled(row[width:]) else row[:width]) + [""] * (width - len(row))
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
                f"{line_word.capitalize()} {below[0][0]:,} looks like a total or a note: {_listed(below)}. Remove it "
                "from the file, or leave the lines to skip unset."
            )
        if repeats:
            notes.append(f"Skipped {text.counted(repeats, 'repeat')} of the header.")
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
    if not (TOTAL.fullmatch(first) or (follows_one and _SUMMARY.fullmatch(first))):
        return False
    return not re.search(r"[^\W\d]", "".join(row).replace(first, "", 1))


def _is_note(row: list[str]) -> bool:
    """One cell of words, such as "Source: the survey", with nothing beside it."""
    return row.count("") == len(row) - 1 and re.search(r"[^\W\d]\W*[\s:]\W*\w", "".join(row)) is not None


def _listed(records: list[Record]) -> str:
    return text.listed([", ".join(cell for cell in row if cell.strip()) for _, row in records], 3)


def _ragged(record: Record, width: int, line_word: str) -> DataError:
    line, row = record
    return DataError(
        f"{line_word.capitalize()} {line:,} has {text.counted(len(row), 'cell')} where the table has {width:,}: "
        f"{_listed([record])}. Fix or remove it. In a text file, put quotation marks around values that contain the "
        "separator."
    )
