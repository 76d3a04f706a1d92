"""Workbooks, data frames and other formats that bring their own types, which are kept as they are."""

import fnmatch
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dpfair import text
from dpfair.data.matching import key, tidy
from dpfair.data.tables import layout
from dpfair.data.tables.advice import Advice
from dpfair.data.tables.column import MAX_ROWS, Column, ColumnType, Grid, as_days, check_shape
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

_CARD = 80
"""A SAS transport file is made of records of so many bytes, and blanks fill the last."""
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MOST_EMPTY_CELLS = 10_000_000


def read_parquet(data: bytes) -> Grid:
    return _from_table(pq.ParquetFile(io.BytesIO(data)).read())


def read_feather(data: bytes) -> Grid:
    return _from_table(pa.ipc.open_file(data).read_all())


def _from_table(table: pa.Table) -> Grid:
    check_shape(*table.shape)
    table.validate(full=True)  # Feather has no checks of its own
    kept = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    return Grid(table.select(kept).column_names, [from_arrow(table[at]) for at in kept], np.arange(len(table)) + 1)


def read_statistical(reader_name: str, data: bytes) -> Grid:
    """Read a file of Stata, SAS or SPSS, with its value labels."""
    import pyreadstat  # slow to import

    read = getattr(pyreadstat, reader_name)
    with warnings.catch_warnings(action="ignore"):  # about repeated names, which are mended later
        frame, metadata = read(io.BytesIO(data), row_limit=MAX_ROWS + 1)
    grid = read_frame(frame)
    if reader_name == "read_xport":  # which gives the whole rows of a file that is cut short
        start = data.index(b"HEADER RECORD*******OBS") + _CARD
        if len(data) % _CARD or data[start + len(frame) * sum(metadata.variable_storage_width.values()) :].strip(
            b" \0"
        ):
            raise ValueError("it ends within a row")
    for at, (name, column) in enumerate(zip(frame.columns, grid.columns, strict=True)):
        if column and (labels := metadata.variable_value_labels.get(name)):
            # Labels on a few values, as "70 or more" on an age, leave the column a quantity.
            declared = "category" if frame[name].dropna().isin(labels).all() else column.declared
            names = {str(code).removesuffix(".0"): tidy(label) for code, label in labels.items() if tidy(label)}
            grid.columns[at] = replace(column, declared=declared, value_labels=names)
    return grid


def read_frame(frame: pd.DataFrame) -> Grid:
    check_shape(*frame.shape)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return Grid(names, [_from_series(series) for _, series in frame.items()], np.arange(len(frame)) + 1, [], "row", ".")


def _from_series(series: pd.Series) -> Column | None:
    if isinstance(series.dtype, pd.IntervalDtype | pd.PeriodDtype):
        series = series.astype("str")
    elif isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype.kind == "O":
        series = series.cat.rename_categories(str) if series.cat.categories.map(str).is_unique else series.astype("str")
    try:
        return from_arrow(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # objects of several types
        return from_cells(series.astype(object).where(series.notna(), None).tolist())


def from_arrow(cells: pa.Array | pa.ChunkedArray) -> Column | None:
    """Return a column whose cells all have one type, or None if they are lists or records."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    if pa.types.is_nested(cells.type):
        return None
    is_categorical = pa.types.is_dictionary(cells.type)
    encoded = cells if is_categorical else pc.dictionary_encode(cells)
    values, codes = encoded.dictionary, np.asarray(encoded.indices.cast(pa.int32()).fill_null(-1))
    column = Column(_texts(values).fill_null(""), codes)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        column = replace(column, typed={"date": as_days(values)}, declared="date")
    elif is_categorical:
        order = tuple(column.values.to_pylist()) if cells.type.ordered else ()
        column = replace(column, declared="category", order=order)
    elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        # The float32 that shows as 0.1 stands for 0.1, and not for 0.10000000149.
        exact = values if pa.types.is_integer(values.type) or values.type == pa.float64() else column.values
        numbers = np.asarray(exact.cast(pa.float64(), safe=False))
        column = replace(column, typed={"number": np.where(np.isinf(numbers), np.nan, numbers)}, declared="number")
    return column.without(column.counts == 0)  # A categorical column may list values that no row has.


def _texts(values: pa.Array) -> pa.Array:
    try:
        text = values.cast(pa.large_string())
    except pa.ArrowException:  # bytes that are not text
        return pa.array(map(str, values.to_pylist()), pa.large_string())
    return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$", "") if pa.types.is_temporal(values.type) else text


def from_cells(cells: Sequence[object]) -> Column | None:
    """Return a column in which each cell has a type of its own, or None if any is a list or a record."""
    positions: dict[tuple[type, object], int] = {}
    try:
        codes = [positions.setdefault((type(cell), cell), len(positions)) for cell in _tidied(cells)]
    except TypeError:  # which cannot be hashed
        return None
    values = [cell for _, cell in positions]
    moments = pa.array([pd.Timestamp(cell) if isinstance(cell, date) else None for cell in values], pa.timestamp("us"))
    typed: dict[ColumnType, np.ndarray] = {
        "number": np.array(list(map(_number, values))),
        "date": as_days(moments),
    }
    typed = {kind: each for kind, each in typed.items() if not np.isnan(each).all()}
    return Column(pa.array(map(cell_text, values), pa.large_string()), np.array(codes, np.int32), typed)


def _tidied(cells: Iterable[object]) -> Iterator[object]:
    for cell in cells:
        if cell is None or (isinstance(cell, float) and np.isnan(cell)):
            yield ""
        else:  # JSON can spell half of a surrogate pair, which is not text
            yield tidy(cell).encode(errors="replace").decode() if isinstance(cell, str) else cell


def _number(cell: object) -> float:
    """The cell's value if it is a finite number. JSON's whole numbers can be too large for a float."""
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return np.nan
    return float(cell) if abs(cell) < 1e308 else np.nan


def cell_text(cell: object) -> str:
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)


def _opened(data: bytes, with_every_sheet: bool) -> CalamineWorkbook:
    """The library fills in every empty cell of a sheet, so one stray note can take gigabytes. Name it beforehand."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if data.startswith(b"PK") and (with_every_sheet or len(book.sheet_names) == 1):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
                cells = _FILLED_CELL.findall(archive.read(name)) or [(b"A", b"1")]
                lowest, widest = cells[-1], max(cells, key=lambda cell: (len(cell[0]), cell[0]))
                height, width = int(lowest[1]), reduce(lambda sum, letter: 26 * sum + letter - 64, widest[0], 0)
                if height * width > max(_MOST_EMPTY_CELLS, 100 * len(cells)):
                    stray = b"".join(lowest if height > len(cells) else widest).decode()
                    raise DataError(f"The workbook's cell {stray} lies far outside its table. Delete that cell.")
    return book


def sheet_names(data: bytes) -> list[str]:
    book = _opened(data, with_every_sheet=True)
    return list(dict.fromkeys([*_with_tables(book), *book.sheet_names]))


def read_workbook(data: bytes, reading: ReadingOptions) -> Grid:
    book = _opened(data, with_every_sheet=reading.sheet is None)
    sheet = book.get_sheet_by_name(_chosen(book, reading.sheet))
    rows = _rows(sheet)
    table = layout.find_table(_records(rows), reading, "row", is_sheet=True)
    lines = [line for line, _ in table.body]
    _fill_merged_cells(sheet, rows, first_row=min(lines, default=1) - 1)
    columns = [from_cells([rows[line - 1][at] for line in lines]) for at in range(table.width)]
    notes = [f"Sheet {text.quoted(sheet.name)} of a workbook.", *table.notes]
    applicable_options = (*["sheet"] * bool(len(book.sheet_names) > 1 or reading.sheet), "skip_lines", "header")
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
        problem = f"The workbook has no sheet {text.quoted(wanted)}; its sheets are"
    offers = [{"sheet": name} for name in (_with_tables(book) or names)[:3]]
    raise Advice("Choose one, as in ", offers, ".").after(f"{problem}: {text.listed(names, 30)}.")


def _with_tables(book: CalamineWorkbook) -> list[str]:
    def has_table(name: str) -> bool:
        head = islice(_records(_rows(book.get_sheet_by_name(name), layout.HEAD_ROWS)), layout.HEAD_ROWS)
        return sum(layout.filled(row) > 1 for _, row in head) > 1

    shown = [sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet and has_table(sheet.name)]


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[object]]:
    if most is None and sheet.end:
        check_shape(sheet.end[0] + 1, sheet.end[1] + 1)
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
    for line, cells in enumerate(rows, 1):
        row = list(map(cell_text, cells))
        while row and not row[-1]:
            row.pop()
        yield line, row
