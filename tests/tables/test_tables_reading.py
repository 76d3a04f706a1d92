"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import gzip
import io
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dpfair.data.tables import formats as tables
from dpfair.data.tables.formats import table_from_frame
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

CLEAN = "age,city,pay,y\n31,Köln,1200.5,yes\n45,Bern,80,no\n27,Köln,,no\n52,Bern,3.25,yes\n"
HEAD, _, BODY = CLEAN.partition("\n")


def read_table(source, **options):
    return tables.read_table(source, ReadingOptions(**options))


def read(text, **options):
    return read_table(text.encode(), **options)


def column_of(*cells, **options):
    return read("x\tz\n" + "".join(f"{cell}\ta\n" for cell in cells), header=True, **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "runs of spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "space after quote": CLEAN.replace("Bern", '"Bern" '),
    "title": "Loans, by city\n\n" + CLEAN,
    "padded title": "Loans,,,\nExported,2024-05-01,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Loans, all cities, March, 2024\n" + CLEAN,
    "comments": "# age, city, pay, outcome\n# From the survey\n" + CLEAN,
    "headings over names": "who,who,what,what\n" + CLEAN,
    "blank rows and columns": "".join(f",{line},\n,,,,,\n" for line in CLEAN.splitlines()),
    "separator after rows only": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "total and footnote": CLEAN + "Total,,1283.75,\nSource: survey\n",
    "padded source note": CLEAN + "Source: the survey,,,\n",
    "total and average": CLEAN + "Total (n=4),,1283.75,\nAverage,,427.9,\n",
    "joined files": CLEAN.replace("27,", HEAD + "\n27,"),
    "copied column": "".join(f"{line},{line.split(',')[0]}\n" for line in CLEAN.splitlines()),
    "case and accents": CLEAN.replace("27,Köln", "27, KO\u0308LN\xa0"),
    "missing marks": CLEAN.replace(",,", ",N/A,"),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"'),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_saved_another_way_reads_the_same(saved):
    table = read_table(saved if isinstance(saved, bytes) else saved.encode())
    assert table.types == {"age": "number", "city": "category", "pay": "number", "y": "category"}
    assert table.cells()["city"].tolist() == ["Köln", "Bern", "Köln", "Bern"]
    np.testing.assert_array_equal(table.numbers("pay"), [1200.5, 80, np.nan, 3.25])


def test_what_was_detected_is_told():
    text = "Loans\n" + CLEAN.replace(",,", ",?,").replace(",", ";").replace(".", ",")
    assert read_table(text.encode("cp1252")).detected == (
        "Text in Windows-1252, separated by semicolons.",
        'Skipped above the table: "Loans".',
        "Line 2 holds the column names.",
        'Read as missing: "?".',
        'Numbers are read with a decimal comma in "pay".',
    )


def test_a_stated_encoding_is_used_and_a_wrong_guess_is_remarked():
    text = CLEAN.replace("Bern", "Москва") + "33,Paris,1,no\n" * 200
    assert read_table(text.replace("ö", "o").encode("cp1251"), encoding="cp1251").values("city")[-1] == "Москва"
    with pytest.raises(DataError, match='no text encoding "utf-9"'):
        read(CLEAN, encoding="utf-9")
    joined = CLEAN.encode() + BODY.encode("cp1252")
    assert "letters look garbled" in read_table(joined).detected[-1]
    with pytest.raises(DataError, match="Line 6 is not text in UTF-8"):
        read_table(joined, encoding="utf-8")


def test_a_stated_layout_is_followed_and_nothing_else_is_skipped():
    assert list(read("a;b,c\n1;2,3\n4;5,6\n", separator=",", header=True).types) == ["a;b", "c"]
    assert list(read("w,x,y,z\n\n" + CLEAN, skip_lines=2).types) == ["age", "city", "pay", "y"]
    for title in ('"Loans\n', '{"made": 2024}\n', "a b c\n" * 1200):
        assert len(read(title + CLEAN, skip_lines=title.count("\n")).lines) == 4
    with pytest.raises(DataError, match="Line 6 looks like a total"):
        read(CLEAN + "Total,,1283.75,\n", skip_lines=0)


def test_a_row_that_contradicts_a_stated_convention_is_refused_by_line():
    with pytest.raises(DataError, match=r'"12,5" \(line 4\), which cannot be read with a decimal point'):
        column_of("54,314", "67,505", "12,5", decimal=".").numbers("x")
    with pytest.raises(DataError, match=r'"13/01/2020" \(line 3\), which cannot be read with the month first'):
        column_of("01/02/2020", "13/01/2020", day_first=False).numbers("x", "date")
    assert column_of("12,5", "0,5", decimal=".").numbers("x").tolist() == [12.5, 0.5]


def test_the_users_marks_are_missing_however_they_are_written():
    table = column_of("1", "2.5", "EXEMPT", "8888.0", "8,888", missing=("Exempt", "8888"))
    np.testing.assert_array_equal(table.numbers("x"), [1, 2.5, np.nan, np.nan, np.nan])
    table = column_of("0,5", "1,500", "1.500", "1500,0", missing=("1500",))
    np.testing.assert_array_equal(table.numbers("x"), [0.5, 1.5, np.nan, np.nan])
    assert column_of("1", "Exempt", missing=("Exmept",)).unused_marks == ("Exmept",)


def test_columns_without_a_header_are_numbered():
    table = read(BODY)
    assert table.cells().shape == (4, 4)
    assert table.find("4") == table.find("Column 4") == "4"
    assert list(read(CLEAN, header=False).cells().iloc[0]) == ["age", "city", "pay", "y"]


def test_a_table_of_words_shows_its_header_by_not_repeating_it():
    body = "f,yes\nm,no\nf,no\nm,yes\n"
    assert list(read("sex,y\n" + body).types) == ["sex", "y"]
    assert list(read(body).types) == ["1", "2"]


def test_years_as_names_could_be_data():
    text = "sex,2019,y\n" + "".join(f"{'fm'[n % 2]},{n},{'ab'[n % 3 == 0]}\n" for n in range(20))
    with pytest.raises(DataError, match=r"Line 1 .*header=True"):
        read(text)
    assert list(read(text, header=True).types) == ["sex", "2019", "y"]


def test_repeated_and_absent_names_become_unique():
    assert list(read("a,A,,b\n1,2,3,4\n5,6,7,8\n").types) == ["a", "A (2)", "column 3", "b"]


def test_aligned_columns_may_hold_spaces():
    table = read("age  city      y\n31   New York  yes\n45   Bern      no\n27   Le Mans   no\n")
    assert table.values("city") == ["New York", "Bern", "Le Mans"]


def test_users_text_is_unchanged():
    texts = ["![x](y)", "<script>", "=1+1", "a.b[0]"]
    table = read("\n".join([",".join(texts), ",".join(texts[::-1])]), header=True)
    assert list(table.cells().columns) == texts
    assert list(table.cells().iloc[0]) == texts[::-1]


def test_values_are_commonest_first_in_their_commonest_spelling():
    assert column_of("f", "MALE", "Male", " Male", "male.", "?", "None").values("X ") == ["Male", "f", "None"]
    assert column_of("2", "1.0", "1").values("x") == ["1", "2"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1\u202f234,5", "12 €"], [1234.5, 12]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["($5)", "-$6", "$-7", "8-", "−9", "+1"], [-5, -6, -7, -8, -9, 1]),
        (["12%", "0.5 %", "0"], [12, 0.5, 0]),
        (["1e-3", ".5", "５", "-", "#DIV/0!"], [0.001, 0.5, 5, np.nan, np.nan]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(column_of(*cells).numbers("x"), expected)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "31-JAN-24"),
        *("January 31st, 2024", "Wed, 31 Jan 2024", "2024-01-31T01:00:00+01:00", "1/31/2024 12:00 AM"),
    ],
)
def test_dates(cell):
    table = column_of(cell)
    assert table.types["x"] == "date"
    assert table.numbers("x", "date").tolist() == [54 * 365 + 13 + 30]


def test_an_ambiguous_number_waits_for_its_option():
    with pytest.raises(DataError, match=r'"1,234" \(line 3\).*decimal='):
        column_of("7", "1,234").numbers("x")
    assert column_of("1,234", decimal=",").numbers("x") == [1.234]
    assert column_of("1,234", decimal=".").numbers("x") == [1234]
    assert read("x;z\n1.234;0,5\n").numbers("x") == [1234]
    assert read('x,z\n"1,234",a\n').numbers("x") == [1234]


def test_an_ambiguous_date_waits_for_its_option():
    with pytest.raises(DataError, match=r'"01/02/1970" \(line 2\).*day_first='):
        column_of("01/02/1970").numbers("x", "date")
    assert column_of("01/02/1970", day_first=True).numbers("x", "date") == [31]
    assert column_of("01/02/1970", day_first=False).numbers("x", "date") == [1]
    assert column_of("01/02/1970", "13/01/1970").numbers("x", "date").tolist() == [31, 12]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,5", "2.5"], r'"2.5" \(line 3\) with a decimal point and "1,5" \(line 2\)'),
        (["5%", "0.05"], "different units"),
        (["$5", "€5"], "different units"),
        ([*"123" * 10, "about 2"], r'"about 2" \(line 32\), which is not a number'),
        ([*"123" * 10, "1e999"], "not a number"),
    ],
)
def test_numbers_that_cannot_be_trusted(cells, message):
    table = column_of(*cells)
    assert table.types["x"] == "number"
    with pytest.raises(DataError, match=message):
        table.numbers("x")


def test_types_are_guessed():
    rows = range(60)
    frame = pd.DataFrame(
        {
            "n": rows,
            "patientID": [n // 2 for n in rows],
            "who": [f"p{n}" for n in rows],
            "note": [f"called back on day {n}" for n in rows],
            "pay": [n * 977 % 6007 for n in rows],
            "region_id": [n % 3 for n in rows],
            "postcode": [f"0213{n % 4}" for n in rows],
            "children": ["1", "2", "3+"] * 20,
        }
    )
    expected = ["identifier"] * 3 + ["text", "number", "number", "category", "category"]
    assert list(table_from_frame(frame).types.values()) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "empty"),
        (b"a,b\n", "no rows"),
        (b"a\n1\n2\n", "Only one column"),
        (b"a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells where the table has 3"),
        (b"a,b,c\n1,2,3\n4\n6,7,8\n", "Line 3 has 1 cell "),
        (b'a,b\n"x\ny",1\nz,2\nz,3,4\nz,5\n', "Line 5 has 3 cells"),
        (b'a,b\n1,x\n2,"y\n3,z\n4,"w\n5,v\n', "Line 3 has a quotation mark"),
        ("a,b\n1,Москва\n".encode("cp1251"), "Line 2 is not text in UTF-8.*encoding="),
        (b'[{"a": 1, "b": 2}]', "JSON"),
        (bytes(range(256)), "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip"),
        (b"PK\x03\x04 cut", "zip or Excel file cannot be read"),
        (b"PAR1\x15 cut", "Parquet file cannot be read"),
        (b"\xd0\xcf\x11\xe0", "Excel file cannot be read.*password"),
        (b"%PDF-1.7", "is a PDF"),
        (b"<html><table>", "is HTML or XML"),
        (b"SQLite format 3\0", "SQLite"),
        (gzip.compress(b"X\n\0\0\0\3"), "R's own format"),
        (bz2.compress(CLEAN.encode()), "bzip2"),
        (b'{"a": 1, "b": 2}\n{"a": 1,\n', "Line 2 is not one JSON object"),
        (b"@relation r\n@attribute a {x}\n@attribute b real\n@data\nx,1\nz,2\n", "ARFF.*z.*line 6"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_its_cause(data, message):
    with pytest.raises(DataError, match=message):
        read_table(data)


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_excel_cells_keep_their_types():
    rows = [["Loans"], [], [None, "rate", "day", "ok"], [None, 1.234, datetime(1970, 1, 3), True], [None, 2]]
    table = read_table(workbook(Notes=[["Read me"]], Data=rows), decimal=",")
    assert table.numbers("rate").tolist() == [1.234, 2]
    assert table.numbers("day", "date")[0] == 2
    assert table.values("ok") == ["true"]


def test_two_sheets_with_tables_need_a_choice():
    data = workbook(Old=[["a", "b"], [1, 2]], New=[["c", "d"], [3, 4]])
    with pytest.raises(DataError, match=r'"Old", "New".*sheet='):
        read_table(data)
    with pytest.raises(DataError, match='no sheet "x"'):
        read_table(data, sheet="x")
    assert list(read_table(data, sheet="new").types) == ["c", "d"]


@pytest.mark.parametrize("as_file", [False, True])
def test_typed_columns(as_file):
    frame = pd.DataFrame(
        {
            "rate": np.array([1.234, np.nan], "float32"),
            "count": pd.array([None, 3], "Int64"),
            "day": [date(1970, 1, 2), None],
            "time": pd.to_datetime(["1970-01-01 13:00+01:00", None]),
            "kind": pd.Categorical(["b", "b"], ["a", "b"]),
            "ok": [True, False],
            "void": [None, None],
        },
        index=[7, 3],
    )
    table = read_table(frame.to_parquet()) if as_file else table_from_frame(frame)
    assert list(table.types) == list(frame.columns)
    assert table.numbers("rate")[0] == 1.234
    assert table.numbers("count")[1] == 3
    assert (table.numbers("day", "date")[0], table.numbers("time", "date")[0]) == (1, 0.5)
    assert (table.values("kind"), table.values("ok"), table.values("void")) == (["b"], ["true", "false"], [])


def test_frames_of_odd_objects():
    table = table_from_frame(pd.DataFrame({0: [1, "a", None], "band": pd.cut([1, 2, 3], [0, 2, 4])}))
    assert table.values("0") == ["1", "a"]
    assert table.values("band") == ["(0, 2]", "(2, 4]"]
    with pytest.raises(DataError, match="lists or records"):
        table_from_frame(pd.DataFrame({"a": [[1], [2]]}))


def test_a_source_note_under_a_sheets_table_is_skipped():
    rows = [["y", "pay"], [1, 2.5], [0, 3], ["Total", 5.5], [], ["Source: the survey"], ["Pay is in euros."]]
    table = read_table(workbook(Data=rows))
    assert (table.values("y"), table.lines.tolist()) == (["1", "0"], [2, 3])
    assert '"Total, 5.5", "Source: the survey"' in table.detected[2]
