"""Excel workbooks (.xlsx)."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from dpfair.data.tables import header, layout, limits, numbers, words
from dpfair.data.tables.column import Grid
from dpfair.errors import DataError


def read(data: bytes, has_names: bool | None, sheet: str | None) -> Grid:
    import openpyxl

    try:
        _check_archive(data)
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            chosen = _choose(book.worksheets, sheet)
            grid = layout.arrange(_records(chosen), has_names, "row", pad=True)
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and number parsers raise.
        raise DataError("The Excel file is damaged or cut short. Save it again as .xlsx or CSV.") from error
    return replace(grid, notes=[f"Excel, sheet {words.quoted(chosen.title)}.", *grid.notes])


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "Unpacked, the file")
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError(
                "The file is a zip archive but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
            )


def _choose(sheets: list[Any], name: str | None) -> Any:
    if name is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _has_table(sheet)]
        if len(found) < 2:
            return (found or sheets)[0]
        problem = "The workbook has several sheets with a table"
    else:
        for sheet in sheets:
            if words.key(sheet.title) == words.key(name):
                return sheet
        found, problem = sheets, f"The workbook has no sheet {words.quoted(name)}; its sheets are"
    titles = words.listed([sheet.title for sheet in found], 30)
    raise DataError(
        f"{problem}: {titles}.",
        remedy="Choose one with --sheet, or with sheet= in Python.",
        remedy_on_page='Name one under "Reading options", as "Excel sheet".',
    )


def _has_table(sheet: Any) -> bool:
    return sum(header.filled(row) > 1 for _, row in islice(_records(sheet), layout.HEAD_ROWS)) > 1


def _records(sheet: Any) -> Iterator[layout.Record]:
    sheet.reset_dimensions()  # Many programs declare a wrong size.
    size = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(map(_spelled, values))
        size += len(row) + sum(map(len, row))
        limits.check_bytes(size, "Unpacked, the sheet")
        while row and not row[-1]:
            row.pop()
        limits.check_shape(rows=line)
        yield line, row


def _spelled(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return re.sub(numbers.THREE_DECIMALS, r"\g<1>0", str(value)).removesuffix(" 00:00:00")
