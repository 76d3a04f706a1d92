"""Workbooks: Excel's .xlsx, .xlsb and .xls, and OpenDocument's .ods."""

import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dpfair.data.matching import key
from dpfair.data.tables import header, layout, limits, typed, words
from dpfair.data.tables.column import Grid
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions


def sheet_names(data: bytes) -> list[str]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return list(dict.fromkeys([*_with_tables(book), *book.sheet_names]))


def read(data: bytes, reading: ReadingOptions) -> Grid:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheet = book.get_sheet_by_name(_chosen(book, reading.sheet))
    rows = _rows(sheet)
    table = layout.find(_records(rows), reading, "row", is_sheet=True)
    lines = [line for line, _ in table.body]
    _fill_merged_cells(sheet, rows, first_row=min(lines, default=1) - 1)
    columns = [typed.from_cells([rows[line - 1][at] for line in lines]) for at in range(table.width)]
    notes = [f"Sheet {words.quoted(sheet.name)} of a workbook.", *table.notes]
    applicable_options = ("sheet", "skip_lines", "header") if len(book.sheet_names) > 1 else ("skip_lines", "header")
    return Grid(table.names, columns, np.array(lines, np.int64), notes, applicable_options=applicable_options)


def _chosen(book: CalamineWorkbook, wanted: str | None) -> str:
    if wanted is None:
        names = _with_tables(book) if len(book.sheet_names) > 1 else []
        if len(names) < 2:
            return (names or book.sheet_names)[0]
        problem = "The workbook has several sheets with a table"
    else:
        names = book.sheet_names
        if found := [name for name in names if key(name) == key(wanted)]:
            return found[0]
        problem = f"The workbook has no sheet {words.quoted(wanted)}; its sheets are"
    raise DataError(
        f"{problem}: {words.listed(names, 30)}.",
        remedy="Choose one with --sheet, or with sheet= in Python.",
        remedy_on_page='Choose one as the "Sheet".',
    )


def _with_tables(book: CalamineWorkbook) -> list[str]:
    def has_table(name: str) -> bool:
        head = islice(_records(_rows(book.get_sheet_by_name(name), layout.HEAD_ROWS)), layout.HEAD_ROWS)
        return sum(header.filled(row) > 1 for _, row in head) > 1

    shown = [sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet and has_table(sheet.name)]


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[object]]:
    if most is None and sheet.end:
        limits.check_shape(sheet.end[0] + 1, sheet.end[1] + 1)
    rows = sheet.to_python(skip_empty_area=False, nrows=most)
    # A workbook has one type for numbers, and shows a whole one without a fraction.
    return [[int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell for cell in row] for row in rows]


def _fill_merged_cells(sheet: CalamineSheet, rows: list[list[object]], first_row: int) -> None:
    """A cell that is merged down over several rows of data holds its value for all of them."""
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right < len(rows[0]) and top >= first_row:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _records(rows: list[list[object]]) -> Iterator[layout.Record]:
    size = 0
    for line, cells in enumerate(rows, 1):
        row = list(map(typed.cell_text, cells))
        size += sum(map(len, row))
        limits.check_bytes(size, "Unpacked, the sheet")
        while row and not row[-1]:
            row.pop()
        yield line, row
