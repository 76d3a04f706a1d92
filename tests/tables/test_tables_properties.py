"""Seeded properties: how a table is saved never matters, and no input gives a traceback."""

import contextlib
import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpfair.data.tables import groups
from dpfair.data.tables.formats import read_table, table_from_frame
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import DataError

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=50)
RECIPE = Recipe("y", ("city", "age"))


def loans(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, 30),
            "city": rng.choice(["Köln", "New York", 'a, "b"; c'], 30),
            "pay": np.where(rng.random(30) < 0.2, np.nan, rng.uniform(-5e3, 5e6, 30).round(2)),
            "day": pd.Timestamp("2020-01-13") + pd.to_timedelta([0, *rng.integers(0, 999, 29)], "D"),
            "y": rng.permutation(["yes", "no"] * 15),
        }
    )


def fingerprint(table):
    return prepare(table, RECIPE, "t").dataset.info.fingerprint


def write(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.slow
@SEEDED
@given(
    seed=st.integers(0, 999),
    separator=st.sampled_from(",;\t| "),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    number=st.sampled_from(["{}", "{:,.2f}", "€{:,.2f}", "{:.2f}%"]),
    marks=st.sampled_from([",.", ".,", "\xa0,"]),
    day=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y"]),
    missing=st.sampled_from(["", "?", "NA", "N/A"]),
    title=st.sampled_from([[], [["Loans"], []], [["Loans", "", "", "", ""]]]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_the_way_text_is_saved_leaves_the_fingerprint(
    seed, separator, line_end, encoding, quoting, number, marks, day, missing, title, pack
):
    frame = loans(seed)
    missing = missing or "?" * (separator == " ")
    cells = frame.assign(
        pay=[
            missing if np.isnan(pay) else number.format(pay).translate(str.maketrans(",.", marks))
            for pay in frame["pay"]
        ],
        day=frame["day"].dt.strftime(day),
    )
    rows = [*title, list(frame.columns), *cells.to_numpy().tolist()]
    text = write(rows, delimiter=separator, lineterminator=line_end, quoting=quoting)
    assert fingerprint(read_table(pack(text.encode(encoding)))) == fingerprint(table_from_frame(frame))


def test_the_format_leaves_the_fingerprint():
    frame, book = loans(0), io.BytesIO()
    frame.to_excel(book, index=False)
    files = [frame.to_csv(index=False).encode(), frame.to_parquet(), book.getvalue()]
    assert len({fingerprint(read_table(data)) for data in files}) == 1


@SEEDED
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=15))
def test_floats_come_back_exactly(numbers):
    assert table_from_frame(pd.DataFrame({"x": numbers})).numbers("x").tolist() == numbers


@SEEDED
@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=13, max_size=40, unique=True))
def test_default_bands_cut_inside_the_range(numbers):
    read = np.array(numbers * 2)
    cuts = groups.default_cuts("pay", "number", read)
    assert list(cuts) == sorted(set(cuts))
    assert read.min() < cuts[0] <= cuts[-1] <= read.max()


CELLS = st.sampled_from(["1", "0", "yes", "", "?", "1,234", "2.5", "1/2/2020", "$", "-", "Total"])
CELLS |= st.text('019.,-+e%$(): "\n\t\0aé²٣', max_size=7)


@settings(SEEDED, max_examples=200)
@given(st.binary(max_size=60) | st.lists(st.lists(CELLS, min_size=2, max_size=3), max_size=6).map(write))
def test_any_input_gives_a_table_or_a_message(content):
    with contextlib.suppress(DataError):
        table = read_table(content if isinstance(content, bytes) else content.encode())
        names = list(table.cells().columns)
        for name in names:
            with contextlib.suppress(DataError):
                table.values(name)
                prepare(table, Recipe(name, (names[0],), scores=(names[-1],)), "t")
