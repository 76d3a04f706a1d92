"""The user's own test rows, and models with different inputs on the same rows."""

import json

import made_up
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.ui.address import from_address, to_address

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LOANS = made_up.credit(1500).assign(day=pd.date_range("2020-01-01", periods=1500).strftime("%Y-%m-%d"))
EARLY, LATE, FIRST_LATE = LOANS[:1000], LOANS[1000:], LOANS["day"][1000]
READ = {"target": "default", "sensitive": "sex", "incumbent": "old"}
FLAGS = ("--target", "default", "--sensitive", "sex", "--incumbent", "old")
QUICK = ("--epochs", 2, "--runs", 1)


@pytest.fixture
def files(tmp_path):
    EARLY.to_csv(tmp_path / "early.csv", index=False)
    LATE[LATE.columns[::-1]].assign(note="x").to_csv(tmp_path / "late.csv", sep=";", index=False)
    return tmp_path / "early.csv", "--test", tmp_path / "late.csv", "--drop", "day"


def test_a_second_table_and_a_date_give_the_same_split():
    by_table = dpfair.load(EARLY, **READ, test=LATE, drop="day")
    by_date = dpfair.load(LOANS, **READ, test_from={"day": FIRST_LATE})
    assert (
        by_table.info.fingerprint == by_date.info.fingerprint != dpfair.load(LOANS, **READ, drop="day").info.fingerprint
    )
    for train, test in map(dpfair.split, (by_table, by_date)):
        assert (train.index.equals(EARLY.index), test.index.equals(LATE.index)) == (True, True)
        assert test["income"].tolist() == LATE["income"].tolist()


def test_every_arm_is_measured_on_the_test_file(cli, files):
    found = cli("train", *files, *FLAGS, *QUICK, "--json").json
    assert (found["measured_rows"], found["privacy"]["sample_rate"]) == (500, 32 / 1000)
    truth = roc_auc_score(LATE["default"] == "yes", LATE["old"])
    assert found["arms"]["incumbent"]["overall"]["auc"] == pytest.approx(truth)
    assert cli("train", *files, *FLAGS, "--evaluate-on", "all").status == 2


@pytest.mark.usefixtures("reports_without_charts")
def test_an_export_trains_on_all_training_rows_and_is_measured_on_the_test_file(cli, files, tmp_path):
    assert cli("export", *files, *FLAGS, "--epochs", 2, "-o", tmp_path / "model").status == 0
    card = (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")
    assert ("exposed twice" in card, "| Sample rate | 0.032 |" in card, "secret" in card) == (True, True, False)
    counts = json.loads((tmp_path / "model" / "summary.json").read_bytes())["counts"]
    assert np.sum(counts["everyone"]) == pytest.approx(500, abs=12 * counts["noise"]["everyone"])
    assert cli("report", *files, *FLAGS, *QUICK, "-o", tmp_path / "report.html").status == 0
    assert "500 test rows from late.csv" in (tmp_path / "report.html").read_text("utf-8")


def test_the_test_rows_change_no_model():
    scores = []
    for test in (LATE, pd.concat([LATE, LATE[:1].assign(income=1e9, region="Elsewhere").set_axis([-1])])):
        dataset = dpfair.load(EARLY, **READ, test=test, drop="day")
        scores.append(dpfair.train(dataset, preset="improved", epochs=2, runs=1).scores().loc[LATE.index])
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"test": LATE.drop(columns="debt")}, '"debt"'),
        ({"test": LATE.replace({"yes": "1", "no": "0"})}, '"1"'),
        ({"test": LATE.assign(income=["lots", *LATE["income"][1:]])}, "row 1 of the test file"),
        ({"test": LATE, "test_from": {"debt": 0}}, "one out"),
        ({"test_from": {"day": "2031-01-01"}}, "none to test on"),
        ({"test_from": {"day": "01/02/2021"}}, "2024-01-31"),
        ({"test_from": {"region": "b"}}, "not a number"),
    ],
)
def test_a_test_set_that_does_not_fit_is_refused_with_the_cause(keywords, cause):
    with pytest.raises(dpfair.DpfairError, match=cause):
        dpfair.load(EARLY, **READ, **keywords)


def test_people_on_both_sides_are_counted():
    with pytest.warns(UserWarning, match="Of the 500 people in the test rows, 300 are also"):
        dpfair.load(LOANS.assign(id=np.arange(1500) % 1200), **READ, person="id", test_from={"day": FIRST_LATE})


def test_a_dropped_input_stands_beside_all_inputs_on_the_same_rows(cli, stored):
    name = stored.about.name
    whole = cli("train", name, "--epochs", 5, "--json").json
    found = cli("train", name, "--drop", "Income", "--drop", "debt", "--epochs", 5, "--json").json
    assert list(found["arms"]) == ["all_inputs", "selected"]
    assert found["arms"]["all_inputs"]["overall"] == whole["overall"]
    assert found["overall"]["auc"] < 0.7 < whole["overall"]["auc"]
    assert (found["verdicts"]["auc"]["before"], "other-differences" in str(found["checks"])) == (
        whole["gaps"]["auc"],
        False,
    )
    assert cli("train", name, "--drop", "incme").status == 2


def test_dropping_in_the_setting_is_dropping_from_the_table():
    whole, fewer = dpfair.load(LOANS, **READ), dpfair.load(LOANS, **READ, drop="debt")
    results = [
        dpfair.train(each, epochs=2, runs=1, drop=drop) for each, drop in ((whole, ()), (whole, "debt"), (fewer, ()))
    ]
    aucs = dpfair.compare(results).overall()["auc"].drop("Current model").tolist()
    assert aucs[0] != aucs[1] == aucs[2]
    with pytest.raises(dpfair.DpfairError, match="other rows"):
        dpfair.compare(
            results[0], dpfair.train(dpfair.load(LOANS.assign(income=LOANS["income"] + 1), **READ), epochs=2, runs=1)
        )


def test_an_export_lacks_a_dropped_input(cli, stored, tmp_path):
    assert cli("export", stored.about.name, "--drop", "debt", "--epochs", 1, "-o", tmp_path / "model").status == 0
    encoding = (tmp_path / "model" / "encoding.json").read_text("utf-8")
    assert ("debt" in encoding, "income" in encoding) == (False, True)


def test_an_address_holds_dropped_inputs_whatever_their_names():
    info = dpfair.load(LOANS.rename(columns={"debt": 'debt, "net"'}), **READ).info
    request, invalid = from_address({"drop": 'income,"debt, ""net"""', "baseline": "all_inputs"}, info)
    assert (request.changes["dropped"], invalid) == (("income", 'debt, "net"'), [])
    assert from_address(to_address(request, info), info)[0] == request
    assert from_address({"drop": "nothing", "baseline": "all_inputs"}, info)[1] == ["drop", "baseline"]


def test_how_the_splitting_column_is_read_is_stated_or_named_as_a_guess(tmp_path):
    table = LOANS.drop(columns="day").assign(day=np.resize(["01/02/2023", "02/01/2023", "25/03/2023"], len(LOANS)))
    table.to_csv(file := tmp_path / "loans.csv", index=False)
    for day_first in (None, True):
        dataset = dpfair.load(file, **READ, test_from={"day": "2023-02-01"}, day_first=day_first)
        assert ("day_first" in dataset.origin.guessed) == (day_first is None)
