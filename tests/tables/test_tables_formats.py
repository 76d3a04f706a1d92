"""Every format gives the dataset that the same rows give as CSV, and keeps the types that it declares."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlwt

from dpfair.data.tables import column
from dpfair.data.tables.formats import read_table, sheet_names, table_from_frame
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import DataError
from dpfair.metrics.scores import Grouping
from dpfair.settings.reading import ReadingOptions

ROWS = 60
FRAME = pd.DataFrame(
    {
        "sex": ["F", "M", "M"] * (ROWS // 3),
        "pay": np.random.default_rng(0).integers(1000, 9000, ROWS) / 1000,
        "age": np.arange(ROWS) % 7 + 30,
        "y": [0, 1] * (ROWS // 2),
    }
)


def written(write):
    """Return the bytes that a function writes to a file object."""
    write(file := io.BytesIO())
    return file.getvalue()


def by_readstat(write, folder, frame, **options):
    write(frame, str(folder / "file"), **options)
    return (folder / "file").read_bytes()


def as_xls(frame):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for line, row in enumerate([list(frame.columns), *frame.astype(object).to_numpy().tolist()]):
        for position, cell in enumerate(row):
            sheet.write(line, position, cell)
    return written(book.save)


def as_arff(frame):
    attributes = [("sex", ["F", "M", "X"]), ("pay", "REAL"), ("age", "INTEGER"), ("y", ["0", "1"])]
    return arff.dumps({"relation": "r", "attributes": attributes, "data": frame.to_numpy().tolist()}).encode()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


FORMATS = {
    "xlsx": lambda frame, _: written(lambda file: frame.to_excel(file, index=False)),
    "ods": lambda frame, _: written(lambda file: frame.to_excel(file, index=False, engine="odf")),
    "xls": lambda frame, _: as_xls(frame),
    "parquet": lambda frame, _: frame.to_parquet(),
    "feather": lambda frame, _: written(frame.to_feather),
    "stata": lambda frame, _: written(lambda file: frame.to_stata(file, write_index=False)),
    "stata 14": lambda frame, _: written(lambda file: frame.to_stata(file, write_index=False, version=118)),
    "sas transport": lambda frame, folder: by_readstat(pyreadstat.write_xport, folder, frame),
    "spss": lambda frame, folder: by_readstat(pyreadstat.write_sav, folder, frame),
    "json lines": lambda frame, _: frame.to_json(orient="records", lines=True).encode(),
    "arff": lambda frame, _: as_arff(frame),
    "zipped csv": lambda frame, _: zipped(**{"a/b.csv": frame.to_csv(index=False), "__MACOSX/a/._b.csv": "x"}),
    "write.table": lambda frame, _: frame.to_csv(sep=" ", index_label=False, quoting=2).encode(),
}


def dataset_of(source, **choices):
    table = table_from_frame(source) if isinstance(source, pd.DataFrame) else read_table(source)
    return prepare(table, Recipe(**{"target": "y", "sensitive": ("sex",)} | choices), "t").dataset


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_each_format_gives_the_dataset_of_the_csv(save, tmp_path):
    expected = dataset_of(FRAME.to_csv(index=False).encode())
    assert dataset_of(save(FRAME, tmp_path)).info.fingerprint == expected.info.fingerprint


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS"])
@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_the_limits_hold_in_each_format(save, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(column, limit, 3)
    with pytest.raises(DataError, match="limit"):
        read_table(save(FRAME, tmp_path))


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_a_damaged_file_gives_a_table_or_a_message(save, tmp_path):
    whole, rng, refusals = save(FRAME, tmp_path), np.random.default_rng(0), 0
    for cut in rng.integers(20, len(whole), 15):
        for data in (whole[:cut], whole[:cut] + rng.bytes(8) + whole[cut + 8 :]):
            try:
                read_table(data)
            except DataError:
                refusals += 1
    assert refusals


def test_a_sas_dataset():
    """No Python library writes these. The fixture is FRAME, converted from Stata by ReadStat's own command."""
    data = gzip.decompress((Path(__file__).parents[1] / "fixtures" / "made-up.sas7bdat.gz").read_bytes())
    assert dataset_of(data).info.fingerprint == dataset_of(FRAME).info.fingerprint


def test_a_zip_file_of_several_tables_lists_them():
    with pytest.raises(DataError, match=r'"a\.csv", "b\.csv"'):
        read_table(zipped(**{"a.csv": "x,y\n1,2\n", "b.csv": "x,y\n1,2\n"}))


def test_the_sheets_with_a_table_are_listed_first():
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Rows", index=False)
    assert sheet_names(file.getvalue()) == ["Rows", "Notes"]
    assert sheet_names(b"a,b\n1,2\n") == []


@pytest.mark.parametrize("name", ["xlsx", "ods", "parquet", "feather", "stata", "spss", "json lines"])
def test_stored_numbers_and_dates_are_not_read_by_a_convention(name, tmp_path):
    frame = pd.DataFrame({"pay": [1.234, 5.0], "day": pd.to_datetime(["1970-01-02 12:00", "1970-02-01 00:00"])})
    if name == "json lines":
        frame["day"] = frame["day"].astype("str")
    table = read_table(FORMATS[name](frame, tmp_path), ReadingOptions(decimal=",", day_first=True))
    assert table.numbers("pay").tolist() == [1.234, 5]
    assert table.numbers("day", "date").tolist() == [1.5, 31]


def test_declared_categories_are_categories_and_keep_their_order():
    levels = ["low", "middle", "high"]
    frame = FRAME.assign(sex=pd.Categorical(["high", "low", "middle"] * 20, levels, ordered=True))
    as_text = "@relation r\n@attribute sex {low,middle,high,none}\n@attribute pay integer\n@attribute age real\n"
    as_text += "@attribute y {0,1}\n@data\n" + frame.to_csv(index=False, header=False)
    assert Grouping.by(dataset_of(FORMATS["stata"](frame, None)).info).names == tuple(levels)
    for source in (frame, frame.to_parquet(), as_text.encode()):
        info = dataset_of(source).info
        assert Grouping.by(info).names == tuple(levels)
        assert info.fingerprint == dataset_of(frame.to_csv(index=False).encode()).info.fingerprint
    assert dataset_of(FRAME.astype({"age": "category"})).features["age"].dtype == "category"


def test_value_labels_name_codes_and_take_nothing_away(tmp_path):
    frame = FRAME.assign(age=[99, 0, *range(20, 20 + ROWS - 3), 20], sex=[1, 2, 9] * 20, said=FRAME["y"])
    labels = {"age": {99: "Refused", 0: "None"}, "sex": {1: "Men", 2: "Women", 9: "Other"}, "y": {0: "Yes", 1: "No"}}
    data = by_readstat(pyreadstat.write_dta, tmp_path, frame, variable_value_labels=labels)
    for mark in ("Refused", "99"):
        table = read_table(data, ReadingOptions(missing=(mark,)))
        np.testing.assert_array_equal(table.numbers("age")[:3], [np.nan, 0, 20])
    for positive in (None, "yes", "0"):
        dataset = dataset_of(
            data, positive=(positive,) if positive else (), scores=("said",), labels={"sex": {"9": "Not given"}}
        )
        assert (dataset.about.outcome, dataset.labels[:2].tolist()) == ("y is Yes", [1, 0])
        assert dataset.features["said"][:2].tolist() == [1, 0]
        assert Grouping.by(dataset.info).names == ("Men", "Women", "Not given")


def test_a_cell_merged_over_rows_counts_for_each():
    frame = FRAME.sort_values("sex")
    merged = written(frame.set_index(["sex", "pay"]).to_excel)
    assert dataset_of(merged).info.fingerprint == dataset_of(frame).info.fingerprint


def test_an_unused_column_never_blocks_a_file():
    frame = FRAME.assign(tags=[["a", "b"]] * ROWS, more=[{"a": 1}] * ROWS, note="x" * 200_000)
    lines = "".join(json.dumps(row) + "\n" for row in frame.to_dict("records"))
    expected = dataset_of(FRAME).info.fingerprint
    for source in (frame, frame.to_parquet(), written(frame.to_feather), lines.encode()):
        assert dataset_of(source, drop=("note", "tags")).info.fingerprint == expected
    assert dataset_of(frame.to_csv(index=False).encode(), drop=("note", "tags", "more")).info.fingerprint == expected
    with pytest.raises(DataError, match='"tags" was skipped'):
        dataset_of(frame, sensitive=("tags",))


def test_json_lines_may_leave_out_a_key():
    table = read_table(b'{"a": 1}\n\n{"b": "x", "a": null}\n{"a": "2,500.5"}\n')
    np.testing.assert_array_equal(table.numbers("a"), [1, np.nan, 2500.5])
    assert (table.values("b"), table.lines.tolist()) == (["x"], [1, 3, 4])
    assert list(table.types) == ["b", "a"]


def test_arff_dates_and_gaps():
    text = "% a comment\n@RELATION r\n@ATTRIBUTE day DATE 'yyyy-MM-dd'\n@ATTRIBUTE n NUMERIC\n@DATA\n1970-01-03,?\n"
    table = read_table(text.encode())
    assert (table.numbers("day", "date").tolist(), table.values("n")) == ([2], [])


def test_a_stored_time_is_the_same_number_as_its_text():
    moments = pd.to_datetime(np.random.default_rng(0).integers(-(10**14), 2 * 10**15, 300), unit="us", utc=True)
    for cells in (moments, moments.tz_convert("Asia/Kolkata")[moments.year > 1970], moments.tz_localize(None)):
        stored, text = (table_from_frame(pd.DataFrame({"t": each})) for each in (cells, cells.astype("str")))
        assert stored.numbers("t", "date").tolist() == text.numbers("t", "date").tolist()
