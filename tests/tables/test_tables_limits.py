"""Tables beyond the limits are refused, however small they are when packed."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpfair.data.tables import column
from dpfair.data.tables.formats import read_table, table_from_frame
from dpfair.data.tables.preparing import Recipe, prepare
from dpfair.errors import DataError


def parquet(column, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"a": column}), buffer, store_schema=False, **options)
    return buffer.getvalue()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", content)
    return buffer.getvalue()


def test_a_large_file_is_refused_unread(tmp_path):
    path = tmp_path / "large.csv"
    with path.open("wb") as file:
        file.truncate(column.MAX_BYTES + 1)
    with pytest.raises(DataError, match="200 MB"):
        read_table(path)


@pytest.mark.parametrize(
    "pack",
    [
        lambda: gzip.compress(b"1,2\n" * 2**19),
        lambda: zipped(b" " * 2**21),
        lambda: parquet(["x" * 1000] * 2000),
        lambda: parquet(["x" * 1000] * 2000, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    ],
)
def test_the_size_limit_holds_after_unpacking(pack, monkeypatch):
    monkeypatch.setattr(column, "MAX_BYTES", 2**20)
    with pytest.raises(DataError, match=r"Unpacked.* 1 MB"):
        read_table(pack())


def test_too_many_rows():
    for data in (b"1,2\n" * 5_001_000, parquet(np.zeros(5_000_001, bool))):
        with pytest.raises(DataError, match="5,000,000 rows"):
            read_table(data)


@pytest.mark.parametrize("columns", [2_001, 600_000])
def test_too_many_columns(columns):
    with pytest.raises(DataError, match=f"{columns:,} columns"):
        read_table((b",".join([b"1"] * columns) + b"\n") * 2)


def test_too_many_groups():
    table = table_from_frame(pd.DataFrame({"g": [f"g{n}" for n in range(201)] * 2, "y": [0, 1] * 201}))
    with pytest.raises(DataError, match="201 groups"):
        prepare(table, Recipe("y", ("g",)), "t")
