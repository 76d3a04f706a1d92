"""Where a table starts among the first rows of a file, and whether it starts with column names."""

import re
from collections import Counter
from statistics import median_high

from dpfair.data.matching import MISSING_MARKS, key
from dpfair.data.tables import words
from dpfair.errors import DataError

_FIGURE = re.compile(r"[-+−($€£¥\s]*[.,]?\d[-+\d\s.,:/'’etz]*[%)$€£¥\s]*")
_MOST_TITLE_ROWS = 30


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


def has_names(rows: list[list[str]], where: str) -> bool:
    verdict = _is_names(rows[0], rows[1:])
    if verdict is None:
        raise DataError(
            f"{where} ({words.listed(rows[0], 5)}) could be column names or data.",
            remedy="Say which with --header or --no-header, or with header= in Python.",
            remedy_on_page='Say which under "Reading options", as "First row".',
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
