"""Tables beyond the limits are refused, however small they are when packed, and no file or chart can end the caller."""

import gzip
import io
import os
import subprocess
import sys
import time
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from dpfair import child
from dpfair.data.tables import column
from dpfair.data.tables.formats import read_table, table_from_frame
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import DataError, message_for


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


def test_json_lines_are_counted_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(column, "MAX_ROWS", 10)
    with pytest.raises(DataError, match="10 rows"):
        read_table(b'{"a": 1}\n{broken\n' + b'{"a": 1}\n' * 9)


def test_the_size_limit_holds_for_a_compressed_spss_file(tmp_path, monkeypatch):
    pyreadstat.write_sav(pd.DataFrame({"a": ["x" * 200] * 10_000}), tmp_path / "a.zsav", compress=True)
    monkeypatch.setattr(column, "MAX_BYTES", 2**20)
    with pytest.raises(DataError, match=r"Unpacked.* 1 MB"):
        read_table(tmp_path / "a.zsav")


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file_that_is_cut_short_is_refused(tmp_path, version):
    frame = pd.DataFrame({"a": np.arange(1.0, 101), "b": 2.0, "c": "text"})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", file_format_version=version)
    data = (tmp_path / "a.xpt").read_bytes()
    assert len(read_table(data).lines) == 100
    for lost in (1, 200, 333):
        with pytest.raises(DataError, match="cut short"):
            read_table(data[:-lost])


@pytest.mark.parametrize("cell", ["CL1048576", "XFD1"])
def test_a_stray_cell_in_a_workbook_is_named(cell):
    book = openpyxl.Workbook()
    for row in [("sex", "y"), *[("a", 1)] * 700]:
        book.active.append(row)
    book.active[cell] = "note"
    book.save(file := io.BytesIO())
    with pytest.raises(DataError, match=cell):
        read_table(file.getvalue())


def sheet_that_repeats_a_long_row():
    pd.DataFrame({"a": ["x" * 30_000], "b": [1]}).to_excel(file := io.BytesIO(), engine="odf", index=False)
    with zipfile.ZipFile(file) as plain, zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bomb:
        for name in plain.namelist():
            repeated = b'<table:table-row table:number-rows-repeated="500000">'
            bomb.writestr(name, plain.read(name).replace(b"<table:table-row>", repeated))
    return packed.getvalue()


@pytest.mark.real_worker
def test_a_file_that_takes_all_memory_is_refused_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(child, "MOST_BYTES", 2**29)
    with pytest.raises(DataError, match="too large or damaged"):
        read_table(sheet_that_repeats_a_long_row())
    assert read_table(b"a,b\n1,x\n2,y\n").values("b") == ["x", "y"]
    with pytest.raises(DataError, match="Line 3") as refused:
        read_table(b"a,b\n1,x\n2,y,z\n3,x\n")
    assert message_for(refused.value) == str(refused.value)


@pytest.mark.real_worker
@pytest.mark.parametrize("call", [(os.abort,), (time.sleep, 60), (bytearray, 2**50)], ids=["abort", "time", "memory"])
def test_a_child_that_fails_raises_the_callers_error_and_is_gone(call, monkeypatch):
    monkeypatch.setattr(child, "MOST_SECONDS", 1 if time.sleep in call else 60)
    before = psutil.Process().children()
    with child.started(failure := DataError("failed")) as submit:
        assert submit(*call).exception() is failure
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_a_limit_on_addresses_stops_a_chart_and_not_the_command(tmp_path):
    command = f"ulimit -v 8000000; exec {sys.executable} -m dpfair report adult -o report.html"
    ended = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, "ulimit -v" in ended.stderr) == (2, True)
