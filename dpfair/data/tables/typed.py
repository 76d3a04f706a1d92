"""Formats and data frames that bring their own types. Their numbers and dates are kept, and never parsed."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpfair.data.matching import tidy
from dpfair.data.tables import dates, limits
from dpfair.data.tables.column import Column, ColumnType, Grid

_BATCH_ROWS = 512


def read_parquet(data: bytes) -> Grid:
    file = pq.ParquetFile(io.BytesIO(data))
    metadata, schema = file.metadata, file.schema_arrow
    limits.check_shape(metadata.num_rows, len(schema))
    groups = range(metadata.num_row_groups)
    limits.check_bytes(sum(metadata.row_group(group).total_byte_size for group in groups), "Unpacked, the file")
    flat = [field for field in schema if not pa.types.is_nested(field.type)]
    batches = file.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(field.name for field in flat)))
    return _from_batches(schema, batches, metadata.num_rows)


def read_feather(data: bytes) -> Grid:
    file = pa.ipc.open_file(data)
    rows = file.count_rows()
    limits.check_shape(rows, len(file.schema))
    return _from_batches(file.schema, map(file.get_batch, range(file.num_record_batches)), rows)


def _from_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch], rows: int) -> Grid:
    """The size is counted as they come, since a file can store one long string and repeat it in a million rows."""
    chunks: dict[int, list[pa.Array]] = {
        at: [] for at, field in enumerate(schema) if not pa.types.is_nested(field.type)
    }
    text_bytes = 0
    for batch in batches:
        batch.validate(full=True)  # Feather has no checks of its own, and a wrong offset would crash the process
        flat = [cells for cells in batch.columns if not pa.types.is_nested(cells.type)]
        for chunk, cells in zip(chunks.values(), flat, strict=True):
            chunk.append(cells)
            is_text = not (pa.types.is_primitive(cells.type) or pa.types.is_dictionary(cells.type))
            text_bytes += cells.nbytes if is_text else 0
        limits.check_bytes(text_bytes, "Unpacked, the file")
    named = [(at, field) for at, field in enumerate(schema) if not field.name.startswith("__index_level_")]
    columns = [
        from_arrow(pa.chunked_array(chunks.pop(at), field.type)) if at in chunks else None for at, field in named
    ]
    return Grid([field.name for _, field in named], columns, np.arange(rows) + 1)


def read_statistical(reader_name: str, data: bytes) -> Grid:
    """Read a file of Stata, SAS or SPSS, with its value labels."""
    import pyreadstat  # slow to import

    read = getattr(pyreadstat, reader_name)
    with warnings.catch_warnings(action="ignore"):  # about repeated names, which are mended later
        _, metadata = read(io.BytesIO(data), metadataonly=True)
        limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
        frame, metadata = read(io.BytesIO(data), row_limit=limits.MAX_ROWS + 1)
    grid = read_frame(frame)
    for at, (name, column) in enumerate(zip(frame.columns, grid.columns, strict=True)):
        if column and (labels := metadata.variable_value_labels.get(name)):
            # Labels on a few values, as "70 or more" on an age, leave the column a quantity.
            declared = "category" if frame[name].dropna().isin(labels).all() else column.declared
            names = {str(code).removesuffix(".0"): tidy(label) for code, label in labels.items() if tidy(label)}
            grid.columns[at] = replace(column, declared=declared, value_labels=names)
    return grid


def read_frame(frame: pd.DataFrame) -> Grid:
    limits.check_shape(*frame.shape)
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
        column = replace(column, typed={"date": dates.as_days(values)}, declared="date")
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
        "date": dates.as_days(moments),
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
