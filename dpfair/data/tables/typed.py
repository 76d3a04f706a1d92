"""Parquet files and data frames, whose typed values are spelled as text that reads back in one way."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpfair.data.tables import limits, numbers, words
from dpfair.data.tables.column import Column, Grid
from dpfair.errors import DataError

_TEXT_BATCH = 512


def read_parquet(data: bytes) -> Grid:
    try:
        metadata = pq.read_metadata(io.BytesIO(data))
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        unpacked = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
        limits.check_bytes(unpacked, "Unpacked, the file")
        schema = metadata.schema.to_arrow_schema()
        for field in schema:
            _check_flat(field.name, field.type)
        names, columns = [], []
        for name, column in zip(schema.names, _parquet_columns(data, metadata), strict=True):
            if not name.startswith("__index_level_"):
                names.append(name)
                columns.append(column)
    except (pa.ArrowException, OSError) as error:
        raise DataError("The Parquet file is damaged or cut short. Export it again.") from error
    return Grid(names, columns, np.arange(metadata.num_rows) + 1, ["Parquet."])


def _parquet_columns(data: bytes, metadata: pq.FileMetaData) -> Iterator[Column]:
    """In small batches, since a file can store one long string once and repeat it in a million rows."""
    file = pq.ParquetFile(io.BytesIO(data), metadata=metadata)
    text_bytes = 0
    for position, field in enumerate(file.schema_arrow):
        is_text = metadata.schema.column(position).physical_type.endswith("BYTE_ARRAY")
        batches = file.reader.iter_batches(
            _TEXT_BATCH if is_text else limits.MAX_ROWS, range(metadata.num_row_groups), [position]
        )
        chunks = []
        for batch in batches:
            chunks.append(batch.column(0))
            text_bytes += is_text * chunks[-1].nbytes
            limits.check_bytes(text_bytes, "Unpacked, the file")
        yield _column(pa.chunked_array(chunks, field.type))


def read_frame(frame: pd.DataFrame) -> Grid:
    limits.check_shape(*frame.shape)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    columns = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Objects of several types.
            cells = pa.array(series.astype("str"), from_pandas=True)
        if isinstance(getattr(series.dtype, "categories", series).dtype, pd.IntervalDtype | pd.PeriodDtype):
            cells = pa.array(series.astype("str"), from_pandas=True)
        _check_flat(name, cells.type)
        columns.append(_column(cells))
    return Grid(names, columns, np.arange(len(frame)) + 1, [], usual_decimal=".")


def _check_flat(name: str, kind: pa.DataType) -> None:
    if pa.types.is_nested(kind):
        raise DataError(f"Column {words.quoted(name)} holds lists or records. Flatten or remove it.")


def _column(cells: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    if not pa.types.is_dictionary(cells.type):
        cells = pc.dictionary_encode(cells)
    codes = np.asarray(cells.indices.cast(pa.int32()).fill_null(-1))
    column = Column(cells.dictionary, codes).renamed(_spelled(cells.dictionary))
    return column.without(column.counts == 0)  # A categorical column may list values that no row has.


def _spelled(values: pa.Array) -> pa.Array:
    try:
        text = values.cast(pa.large_string())
    except pa.ArrowException:  # Bytes that are not text.
        return pa.array(map(str, values.to_pylist()), pa.large_string())
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(text, numbers.THREE_DECIMALS, r"\10")
    return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$", "") if pa.types.is_temporal(values.type) else text
