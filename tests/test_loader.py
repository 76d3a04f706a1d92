"""An export's load_model.py: the same scores as dpfair's, values read as in training, and clear errors."""

import datetime
import decimal
import json
import re
import runpy
import subprocess
import sys
import warnings

import made_up
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dpfair
from dpfair.data import encoding
from dpfair.data.matching import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from dpfair.data.tables.column import parse_dates, parse_numbers
from dpfair.engine.random_streams import RandomStreams
from dpfair.training import improved_preset, load_model, preset, study_preset

SCHEMA = {"income": {"low": 0, "high": 99, "knots": [40, 50, 60]}, "debt": {"low": -3, "high": 3}}
SCHEMA |= {"job": ["clerk", "cook"], "town": ["north", "south", None], "sex": ["Female", "Male"]}


def exported(table, folder, **options):
    with warnings.catch_warnings(action="ignore"):
        dataset = dpfair.load(table, target="paid", sensitive="sex", **options.pop("reading", {}))
        dpfair.export(dataset, folder, **{"preset": "improved", "epsilon": 8, "epochs": 2, **options})
    return dataset, runpy.run_path(str(folder / "load_model.py"))


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["own encoding", "schema"])
@pytest.mark.parametrize("options", [{"preset": "study", "hidden_blocks": 2}, {"preset": "improved"}], ids=str)
def test_scores_are_dpfairs_in_a_process_without_torch_and_no_noise_is_seeded(tmp_path, monkeypatch, options, schema):
    for seeded in ("noise", "_batch_bits"):
        monkeypatch.setattr(RandomStreams, seeded, lambda *_: pytest.fail("drew from a seeded generator"))
    trained = []
    for module in (study_preset, improved_preset):
        monkeypatch.setattr(module, "export_files", lambda *each: trained.append(each) or preset.export_files(*each))
    table = made_up.frame(1500)
    table.loc[::7, ["debt", "town"]] = None
    dataset, _ = exported(table, tmp_path / "model", schema=schema, **options)
    ((module, _, columns, _),) = trained
    inputs = torch.from_numpy(encoding.encode(columns, dataset.features).dense())
    code = "import sys; sys.modules.update(torch=None, dpfair=None, pandas=None, scipy=None)"
    code += "; import json, load_model; print(load_model.score(json.load(sys.stdin)))"
    scored = subprocess.run(
        [sys.executable, "-c", code],
        input=table.to_json(orient="records"),
        cwd=tmp_path / "model",
        capture_output=True,
        text=True,
        check=True,
    )
    np.testing.assert_allclose(json.loads(scored.stdout), module.eval()(inputs).sigmoid().detach()[:, 0], atol=1e-5)


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """A model that was trained on thousands with commas, dates with the day first, and blanks in debt alone."""
    folder, table = tmp_path_factory.mktemp("lender"), made_up.frame(4000)
    table["income"] = (1000 * table["income"]).round().map("{:,.0f}".format)
    table["since"] = pd.date_range("2015-01-01", periods=len(table), freq="12h").strftime("%d/%m/%Y")
    table.loc[::4, "debt"] = None
    table.to_csv(folder / "rows.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DPFAIR_CACHE_DIR", str(folder / "cache"))
        return exported(folder / "rows.csv", folder / "model", reading={"missing": {"debt": 99}})[1]


ROW = {"income": 45_000, "debt": 0.5, "job": "cook", "town": "east", "sex": "Male", "since": 16_833}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "same",
    [
        {"income": "45,000"},
        {"income": " $45,000.00"},
        {"income": "４５０００"},
        {"income": decimal.Decimal(45_000), "debt": np.float32(0.5)},
        {"since": "02/02/2016"},
        {"since": "2 Feb 2016"},
        {"since": datetime.date(2016, 2, 2)},
        {"since": pd.Timestamp("2016-02-02 01:00+01:00")},
        {"job": " COOK"},
    ],
    ids=str,
)
def test_a_value_is_read_as_in_training(lender, same):
    assert (
        lender["score"]([ROW | same]) == lender["score"]([ROW]) != lender["score"]([ROW | {"income": 45, "since": 0}])
    )


@pytest.mark.filterwarnings("error")
def test_frames_mappings_and_generators_give_the_same(lender):
    rows = [ROW, ROW | {"debt": None, "income": 70_000}, ROW | {"debt": 99, "income": 70_000}]
    scores = lender["score"](rows)
    assert (type(scores[0]), scores[1]) == (float, pytest.approx(scores[2]))
    frame = pd.DataFrame(rows, index=["a", "b", "c"])
    dated = frame.assign(since=pd.to_datetime("2016-02-02"))
    for same in (iter(rows), frame, frame.convert_dtypes(), frame.rename(columns=str.upper), dated, pl.DataFrame(rows)):
        assert lender["score"](same) == pytest.approx(scores)
    assert lender["score"]([ROW | {"since": "01/02/2016"}]) == lender["score"]([ROW | {"since": 16_832}])
    assert (lender["decide"](rows), lender["decide"]([])) == ([each > 0.5 for each in scores], [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"income": "lots"}, "'income' has 'lots' in row {}"),
        ({"income": "12,5"}, "'income' has '12,5' in row {}"),
        ({"income": float("inf")}, "'income' has an infinite value in row {}"),
        ({"debt": "-inf"}, "'debt' has an infinite value in row {}"),
        ({"since": "12/31/2016"}, "'since' has '12/31/2016' in row {}"),
        ({"job": ["cook"]}, "'job' has .'cook'. in row {}"),
    ],
    ids=str,
)
def test_a_bad_value_is_named_with_its_row(lender, change, cause):
    rows = [ROW, ROW | change]
    for given_rows, label in ((rows, 1), (pd.DataFrame(rows, index=["a", "b"]), "b")):
        with pytest.raises(ValueError, match=cause.format(label)):
            lender["decide"](given_rows)


def test_an_absent_column_is_named_and_is_still_a_key_error(lender):
    without = {name: value for name, value in ROW.items() if name != "debt"}
    for rows, cause in (
        ([ROW, without], "Row 1 has no column 'debt'"),
        (pd.DataFrame([without]), "'debt'"),
        (ROW, "list"),
    ):
        with pytest.raises(KeyError, match=cause):
            lender["score"](rows)


@pytest.mark.parametrize("name", ["income", "job", "since"])
@pytest.mark.parametrize("blank", [None, float("nan"), "", "n/a"], ids=repr)
def test_a_blank_is_warned_of_where_training_had_none(lender, name, blank):
    with pytest.warns(UserWarning, match=f"'{name}' is blank.*row 1") as caught:
        lender["score"]([ROW | {"debt": blank}, ROW | {name: blank}])
    assert (len(caught), caught[0].filename) == (1, __file__)


def same_as(read, parsed):
    try:
        found = read()
        assert found == pytest.approx(parsed, abs=1e-9) or (np.isinf(found) and np.isnan(parsed))
    except ValueError:
        assert np.isnan(parsed)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"0125,. '-+()$€%e−", "000", "234", "USD", "kr"]), min_size=1, max_size=6).map("".join)
)
def test_a_number_is_what_the_table_reader_makes_of_it(text):
    if (text := text.strip()) and not re.fullmatch(
        r"[-+]?[\d.]+(e[-+]?\d+)?", text
    ):  # a plain numeral is read under either convention
        for way in (POINT, COMMA):
            parsed = parse_numbers(pa.array([text])).conventions[way][0]
            same_as(lambda way=way: load_model.read_number(text, way), parsed)


DAYS = ["%d/%m/%Y", "%m/%d/%y", "%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y", "%A, %d %B %Y", "%d-%b-%y", "%Y-%m", "%B %Y"]
CLOCKS = ["", " %H:%M", "T%H:%M:%S.5Z", " %I:%M %p", "T%H:%M:%S-05:30", " %H:%M +0100"]


@settings(max_examples=60)
@given(
    st.datetimes(datetime.datetime(1935, 1, 1), datetime.datetime(2028, 1, 1)),
    st.sampled_from(DAYS),
    st.sampled_from(CLOCKS),
)
def test_a_date_is_what_the_table_reader_makes_of_it(moment, day, clock):
    text = moment.strftime(day + clock)
    parsed = parse_dates(pa.array([text])).conventions
    for way in (DAY_FIRST, MONTH_FIRST):
        same_as(lambda way=way: load_model.read_date(text, way), parsed[way][0])
