"""Decisions as auditors keep them: counts, blanks, codes, grades and weights. The rates are worked by hand."""

import shlex

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dpfair
from dpfair.data.tables import column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BERKELEY = pd.DataFrame(
    {
        "department": np.repeat(list("ABCDEF"), 2),
        "sex": ["Men", "Women"] * 6,
        "applicants": [825, 108, 560, 25, 325, 593, 417, 375, 191, 393, 373, 341],
        "admitted": [512, 89, 353, 17, 120, 202, 138, 131, 53, 94, 22, 24],
    }
)
"""Graduate admissions in 1973, from Bickel, Hammel and O'Connell (1975)."""
FREQUENCIES = pd.concat(
    [
        BERKELEY.assign(admitted="yes", Freq=BERKELEY["admitted"]),
        BERKELEY.assign(admitted="no", Freq=BERKELEY["applicants"] - BERKELEY["admitted"]),
    ]
).sort_index(kind="stable")[["department", "sex", "admitted", "Freq"]]


def decided(women, men, name="hired"):
    """A row for each person, from each sex's number of people with each value."""
    rows = [(sex, value) for sex, of in (("Women", women), ("Men", men)) for value, n in of.items() for _ in range(n)]
    return pd.DataFrame(rows, columns=["sex", name])


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(frame, *flags):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return cli("evaluate", tmp_path / "rows.csv", "--sensitive", "sex", "--header", *flags, "--json")

    return run


def selected(result):
    return {each["group"]: (round(each["n"] * each["selection_rate"]), each["n"]) for each in result.json["groups"]}


def test_counts_give_what_the_same_people_give_one_a_row(evaluate):
    people = evaluate(
        FREQUENCIES.loc[:, :"admitted"].iloc[np.repeat(range(24), FREQUENCIES["Freq"])], "--score", "admitted"
    )
    assert selected(people) == {"Men": (1198, 2691), "Women": (557, 1835)}
    assert evaluate(FREQUENCIES, "--score", "admitted", "--count", "freq").json == people.json
    assert evaluate(BERKELEY, "--score", "admitted", "--out-of", "applicants").json == people.json


def test_counts_with_an_outcome_and_bands_give_the_same_intervals():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"age": range(20, 80), "y": rng.integers(0, 2, 60), "n": rng.integers(0, 40, 60)})
    cells = cells.assign(old=rng.random(60), new=rng.random(60))
    as_counts, as_people = (
        dpfair.compare(dpfair.evaluate(table, target="y", sensitive="age", scores=["old", "new"], count=count))
        for table, count in ((cells, "n"), (cells.loc[cells.index.repeat(cells["n"])].drop(columns="n"), None))
    )
    assert as_counts.groups()["group"].nunique() == 3
    pd.testing.assert_frame_equal(as_counts.groups(), as_people.groups())
    pd.testing.assert_frame_equal(as_counts.verdicts(), as_people.verdicts())


@pytest.mark.parametrize(
    ("table", "offer"),
    [
        (BERKELEY, "--out-of applicants"),
        (BERKELEY.rename(columns={"applicants": "pool"}), "--out-of pool"),
        (FREQUENCIES, "--count Freq"),
    ],
)
def test_counts_that_are_not_declared_get_no_verdict(evaluate, table, offer):
    result = evaluate(table, "--score", "admitted", "--min-count", 1, "--min-ratio", 0.1)
    assert offer in result.err
    assert (
        {each["four_fifths"] for each in result.json["groups"]} == {result.json["limits"][0]["outcome"]} == {"unclear"}
    )


def test_people_with_a_column_of_small_numbers_are_not_taken_for_counts(evaluate):
    rows = decided({"yes": 100, "no": 400}, {"yes": 300, "no": 200}).assign(count=np.arange(1000) % 7, id=range(1000))
    result = evaluate(rows, "--score", "hired")
    assert (result.checks, {each["four_fifths"] for each in result.json["groups"]}) == (set(), {"below", "above"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"applicants": 100}, "line 2"),
        ({"applicants": 900.5}, "900.5"),
        ({"admitted": -1}, "-1"),
        ({"applicants": 10**12}, "rows"),
    ],
)
def test_counts_that_cannot_be_are_refused(evaluate, change, cause):
    result = evaluate(BERKELEY.assign(**change), "--score", "admitted", "--out-of", "applicants")
    assert (result.status, cause in result.err) == (2, True)


def test_the_limit_on_rows_applies_to_the_people(evaluate, monkeypatch):
    monkeypatch.setattr(column, "MAX_ROWS", 4525)
    assert evaluate(FREQUENCIES, "--score", "admitted", "--count", "Freq").status == 2


@pytest.mark.parametrize("command", [["train"], ["export", "-o", "model"]])
def test_counts_cannot_be_trained_on(cli, tmp_path, workspace, command):
    FREQUENCIES.to_csv(file := tmp_path / "rows.csv", index=False)
    result = cli(*command, file, "--target", "admitted", "--sensitive", "sex", "--count", "Freq")
    assert (result.status, list(workspace.own_names())) == (2, [])


STATUS = decided(
    {"Hired": 20, "Offer declined": 20, "Rejected": 60}, {"Hired": 38, "Offer declined": 2, "Rejected": 60}
)
CODES = decided({1: 30, 2: 40, 3: 30}, {1: 50, 2: 30, 3: 20})
UNDECIDED = decided({"yes": 20, "no": 30, "": 3}, {"yes": 25, "no": 25})


@pytest.mark.parametrize(
    ("table", "flags", "women", "men"),
    [
        (STATUS, ["--positive", "Hired", "--positive", "offer declined"], (40, 100), (40, 100)),
        (STATUS, ["--positive", "Hired", "--label", "hired:Offer declined=Hired"], (40, 100), (40, 100)),
        (STATUS, ["--label", "hired:Offer declined=Hired"], (40, 100), (40, 100)),
        (CODES, ["--positive", 1], (30, 100), (50, 100)),
        (CODES, ["--positive", 1, "--label", "hired:1=Offer"], (30, 100), (50, 100)),
        (CODES, ["--positive", 1, "--positive", 3], (60, 100), (70, 100)),
        (CODES, ["--threshold", 2.5], (30, 100), (20, 100)),
        (UNDECIDED, ["--if-blank", "skip"], (20, 50), (25, 50)),
        (UNDECIDED, ["--if-blank", "no"], (20, 53), (25, 50)),
        (decided({"X": 20, "": 30}, {"x": 25, "": 25}), ["--if-blank", "no"], (20, 50), (25, 50)),
        (decided({1: 20, "": 30}, {1: 25, "": 25}), ["--if-blank", "no"], (20, 50), (25, 50)),
        (decided({-3.5: 20, "": 30}, {-1.5: 25, "-": 25}), ["--if-blank", "no", "--threshold", -4], (20, 50), (25, 50)),
        (decided({"y": 20, "n": 30, "(null)": 9}, {"y": 25, "n": 25}), ["--if-blank", "skip"], (20, 50), (25, 50)),
    ],
)
def test_decisions_are_read_as_stated(evaluate, table, flags, women, men):
    result = evaluate(table, "--score", "hired", *flags)
    assert selected(result) == {"Women": women, "Men": men}
    assert "no effect" not in result.err


def test_codes_are_not_cleared_as_scores(evaluate):
    result = evaluate(CODES, "--score", "hired")
    assert "--positive 1" in result.err
    assert {each["four_fifths"] for each in result.json["groups"]} == {"unclear"}


def test_labels_order_grades_and_join_a_targets_values():
    rows = pd.DataFrame({"sex": "F", "risk": ["Low", "Medium", "High"] * 20, "loan": ["paid", "late", "lost"] * 20})
    labels = {"risk": {"Low": 1, "Medium": 2, "High": 3}, "loan": {"paid": "no", "late": "yes", "lost": "yes"}}
    (result,) = dpfair.evaluate(rows, target="loan", sensitive="sex", scores="risk", labels=labels)
    assert dpfair.compare(result, threshold=2.5).overall().iloc[0][["auc", "fnr", "fpr"]].tolist() == [1, 0.5, 0]
    with pytest.raises(dpfair.DpfairError, match="'Low': 1, 'Medium': 2, 'High': 3"):
        dpfair.evaluate(rows, target="loan", positive=["late", "lost"], sensitive="sex", scores="risk")


@pytest.mark.parametrize("missing", [{"schooling": 77}, {"Schooling": [77, 88]}, "schooling:77"])
def test_a_value_is_missing_in_its_own_column_alone(missing):
    rows = pd.DataFrame({"age": [77, 30] * 30, "schooling": [77, 2, 3] * 20, "y": [0, 0, 1, 1] * 15})
    features = dpfair.load(rows, target="y", sensitive="age", missing=missing).features
    assert features.isna().sum().to_dict() == {"age": 0, "schooling": 20}


def test_a_missing_value_with_a_colon_still_holds_in_every_column():
    rows = pd.DataFrame({"start": ["99:99", "08:00", "09:00"] * 20, "sex": ["F", "M"] * 30, "y": [0, 0, 1, 1] * 15})
    assert (
        dpfair.load(rows, target="y", sensitive="sex", missing="99:99").features["start"] == "(missing)"
    ).sum() == 20


@pytest.mark.parametrize(
    ("values", "is_flagged"),
    [
        ([-9, -8, -7, *range(40)], True),
        ([-1, *range(1, 40)], True),
        (range(-1, 10), True),
        (range(-2, 9), False),
        ([-3, -1, 1, 3], False),
        ([-250, 0, 5, 900], False),
    ],
)
def test_negative_codes_in_a_score_are_noticed(evaluate, values, is_flagged):
    rows = pd.DataFrame({"sex": ["F", "M"] * 200, "points": np.resize(list(values), 400)})
    assert ("--missing points:-" in evaluate(rows, "--score", "points").err) == is_flagged


@pytest.mark.parametrize(
    ("names", "is_flagged"),
    [
        (["person_weight"], True),
        (["PWGTP"], True),
        (["pspwght"], True),
        (["growth"], False),
        (["WTMEC2YR"], True),
        (["weight", "height"], False),
        (["birth_weight"], False),
    ],
)
def test_a_survey_weight_is_named(evaluate, names, is_flagged):
    rows = STATUS.assign(**dict.fromkeys(names, np.arange(200) % 30 + 0.5))
    found = evaluate(rows, "--score", "hired", "--positive", "Hired").json["checks"]
    assert any(names[0] in each["message"] for each in found) == is_flagged


def test_a_label_for_a_value_that_the_file_declares_missing_gets_no_warning(cli, tmp_path):
    rows = pd.DataFrame({"age": [1.0, 2.0, 99.0] * 40, "hired": [0.0, 1.0] * 60})
    labels = {"age": {1: "young", 2: "old", 99: "no answer"}}
    pyreadstat.write_sav(rows, file := tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"age": [99]})
    result = cli("evaluate", file, "--sensitive", "age", "--score", "hired")
    assert (result.status, "Warning" in result.err) == (0, False)


@pytest.mark.parametrize(
    "flags",
    [
        ["--missing", "sx:Men"],
        ["--label", "hired:maybe=yes"],
        ["--label", "sex:3=Other"],
        ["--label", "site:North=N"],
        ["--positive", "yes", "--positive", "Hired"],
        ["--drop", "site"],
        ["--type", "hired=category"],
        ["--type", "site=text"],
        ["--if-blank", "no"],
        ["--sheet", "First"],
        ["--day-first"],
        ["--threshold", "0.7"],
        ["--match-selection-rate"],
    ],
    ids=" ".join,
)
def test_an_option_without_effect_is_named(evaluate, flags):
    rows = decided({"yes": 20, "no": 30}, {"yes": 25, "no": 25}).assign(site="North")
    plain, result = evaluate(rows, "--score", "hired"), evaluate(rows, "--score", "hired", *flags)
    assert selected(result) == selected(plain)
    assert (flags[0] in result.err, "Warning" in plain.err) == (True, False)


def crossed(count, departments=100):
    cells = [("Men", "yes", 80), ("Men", "no", 20), ("Women", "yes", 20), ("Women", "no", 80)]
    rows = [(f"d{number}", *cell) for number in range(departments) for cell in cells]
    return pd.DataFrame(rows, columns=["department", "sex", "hired", count])


@pytest.mark.parametrize(
    "table", [crossed("Count of ID"), crossed("size"), crossed("count").drop(columns="department")], ids=range(3)
)
def test_counts_are_noticed_under_any_name(evaluate, table):
    result = evaluate(table, "--score", "hired", "--min-ratio", 0.8)
    assert f"--count {shlex.quote(table.columns[-1])}" in result.err
    assert (result.json["limits"][0]["outcome"], result.json["limits"][0]["value"]) == ("unclear", None)


@pytest.mark.parametrize(
    ("table", "out_of"),
    [
        (pd.DataFrame({"sex": ["Men", "Women"], "applicants": [200, 400], "hired": "50%"}), "applicants"),
        (pd.DataFrame({"sex": ["Men", "Women"], "rejected": [2000, 2300], "hired": [2000, 1700]}), "rejected"),
        (crossed("n", departments=1), "n"),
    ],
)
def test_a_score_that_is_not_out_of_a_column_is_neither_offered_nor_read_so(evaluate, table, out_of):
    assert "--out-of" not in evaluate(table, "--score", "hired").err
    result = evaluate(table, "--score", "hired", "--out-of", out_of)
    assert (result.status, "--missing" in result.err) == (2, False)


@pytest.mark.parametrize("name", ["Overall", "All departments", None])
def test_a_subtotal_is_refused_under_any_name(evaluate, name):
    totals = BERKELEY.groupby("sex", as_index=False).sum().assign(department=name)
    assert evaluate(pd.concat([totals, BERKELEY]), "--score", "admitted", "--out-of", "applicants").status == 2


def test_a_department_with_half_of_the_people_is_no_subtotal(evaluate):
    table = BERKELEY[:6].assign(applicants=[200, 200, 100, 100, 100, 100], admitted=[50, 30, 20, 10, 10, 40])
    assert evaluate(table, "--score", "admitted", "--out-of", "applicants").status == 0


def test_many_codes_and_two_grades_are_read_as_stated(evaluate):
    codes = decided(dict.fromkeys(range(12), 10), dict.fromkeys(range(12), 10) | {1: 50})
    assert selected(evaluate(codes, "--score", "hired", "--positive", 1)) == {"Women": (10, 120), "Men": (50, 160)}
    grades, labels = decided({"Low": 30, "High": 70}, {"Low": 60, "High": 40}), ("hired:Low=1", "hired:High=2")
    result = evaluate(grades, "--score", "hired", "--label", labels[0], "--label", labels[1], "--threshold", 1.5)
    assert selected(result) == {"Women": (70, 100), "Men": (40, 100)}


def test_a_negative_code_among_decisions_is_noticed(evaluate):
    result = evaluate(decided({1: 25, 0: 25, -9: 50}, {1: 50, 0: 50}), "--score", "hired", "--positive", 1)
    assert "--missing hired:-9" in result.err


def test_python_names_a_keyword_without_effect():
    (result,) = dpfair.evaluate(STATUS, sensitive="sex", scores="hired", positive="Hired")
    with pytest.warns(UserWarning, match="threshold="):
        dpfair.compare(result, threshold=3)
