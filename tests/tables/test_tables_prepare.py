"""Recipes, bands, warnings and predictions."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dpfair.data.tables.formats import read_table, table_from_frame
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.target import guess_positive
from dpfair.errors import DataError, message_for
from dpfair.settings.reading import ReadingOptions

ROWS = 400


def people(**columns):
    rng = np.random.default_rng(0)
    base = {
        "age": 20 + np.arange(ROWS) % 41,
        "sex": ["male", "Female"] * (ROWS // 2),
        "pay": rng.normal(size=ROWS),
        "y": rng.choice(["yes", "no"], ROWS),
    }
    return pd.DataFrame(base | columns)


def prepared(frame, title="People", positive=None, **choices):
    choices = {"target": "y", "sensitive": ("sex",), "positive": (positive,) if positive else ()} | choices
    return prepare(table_from_frame(frame), Recipe(**choices), title)


def cuts_of(frame, name):
    return prepared(frame, sensitive=(name,)).dataset.origin.groups[name].cuts


def only_warning(frame, **choices):
    (warning,) = prepared(frame, **choices).dataset.about.caveats
    return warning


def offered(frame):
    return [part for advice in prepared(frame).advice.values() for part in advice.parts if isinstance(part, dict)]


def test_a_clean_table_becomes_a_dataset_without_warnings():
    frame = people()
    result = prepared(frame, target=" Y", sensitive=("SEX ",))
    dataset = result.dataset
    assert result.dataset.about.caveats == ()
    assert (dataset.kind, dataset.about.outcome) == ("training", "y is yes")
    assert dataset.labels.dtype == np.uint8
    assert dataset.labels.tolist() == (frame["y"] == "yes").tolist()
    assert dataset.features.dtypes.astype(str).tolist() == ["float64", "category", "float64"]
    assert dataset.features["pay"].tolist() == frame["pay"].tolist()
    assert dataset.info.groups == (("Female",), ("male",))


@pytest.mark.parametrize(
    ("title", "name"), [("Prêts 2024.csv", "prets-2024-csv"), ("../贵", "table"), ("a" * 39 + " b", "a" * 39)]
)
def test_the_name_is_a_slug(title, name):
    assert prepared(people(), title).dataset.about.name == name


@pytest.mark.parametrize(
    ("values", "positive"),
    [
        (["No", "Yes"], "Yes"),
        (["FALSE", "TRUE"], "true"),
        (["0.0", "1.0"], "1"),
        (["<=50K", ">50K"], ">50K"),
        (["not fraud", "fraud"], "fraud"),
        (["1", "2"], None),
        (["good", "bad"], None),
        (["yes", "no", "maybe"], None),
    ],
)
def test_only_an_evident_positive_is_guessed(values, positive):
    assert guess_positive(table_from_frame(pd.DataFrame({"y": values})), "y") == ([positive] if positive else [])


def test_the_positive_value_may_be_spelled_otherwise():
    frame = people(y=[True, False] * 200)
    for positive in ("TRUE", "yes", "1.0"):
        assert prepared(frame, positive=positive).dataset.labels[:2].tolist() == [1, 0]
    assert prepared(frame, positive="false").dataset.labels[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("columns", "choices", "message"),
    [
        ({}, {"target": "z"}, 'no column "z". Choose from "age", "sex", "pay", "y"'),
        ({}, {"positive": "maybe"}, 'no value "maybe". Its values are'),
        ({"y": [1, 2] * 200}, {}, 'Its values are "1", "2"'),
        ({"y": [*"ab" * 199, "a", "c"]}, {}, r'"a", "b", "c".*row 400.*positive='),
        ({"y": ["yes", "no", "1", "0"] * 100}, {"positive": "1"}, "mean the same"),
        ({"y": [*[0, 1] * 199, 1, 200]}, {"positive": "1"}, '"200" only on row 400, which looks like a total'),
        ({}, {"labels": {"sex": {"male": " "}}}, "is empty"),
        ({"y": "yes"}, {}, "y is yes in 400 of 400 rows"),
        ({"y": [1] * 5 + [0] * 395}, {}, "at least 6"),
        ({"y": "?"}, {}, "empty in every row"),
        ({}, {"sensitive": ()}, "at least one sensitive"),
        ({}, {"sensitive": ("y",)}, "cannot also be sensitive"),
        ({}, {"drop": ("age", "sex", "pay")}, "No column is left"),
        ({}, {"types": {"age": "integer"}}, "cannot have the type"),
        ({}, {"types": {"sex": "number"}}, "not a number"),
        ({}, {"bands": {"age": (30,)}}, "not sensitive"),
        ({}, {"sensitive": ("age",), "bands": {"age": (np.nan,)}}, "finite"),
    ],
)
def test_mistakes_get_a_message(columns, choices, message):
    with pytest.raises(DataError, match=message):
        prepared(people(**columns), **choices)


def test_the_smallest_table_fills_every_fold_and_the_test_split():
    dataset = prepared(people(y=[0, 1] * 200).head(12)).dataset
    for fold in (None, *range(5)):
        assert set(dataset.labels[dataset.split(fold)[1]]) == {0, 1}


def test_an_ambiguous_column_matters_only_when_used():
    frame = people(day="01/02/2024")
    assert prepared(frame, drop=("day",)).dataset.about.caveats == ()
    with pytest.raises(DataError, match="day_first="):
        prepared(frame)


def test_default_bands():
    days = pd.date_range("1960-01-01", periods=ROWS, freq="37D")
    frame = people(race=np.arange(ROWS) % 9 + 1, born=days)
    assert cuts_of(frame, "age") == (30, 40, 50)
    assert cuts_of(frame, "born") == (1970, 1980, 1990)
    assert cuts_of(frame, "race") == cuts_of(frame, "sex") == ()


def test_a_numeric_sensitive_column_is_banded_but_stays_a_number():
    frame = people(age=[29, 30, 49, 50, None] * 80)
    dataset = prepared(frame, sensitive=("age",), bands={"Age": (50, 30, 90)}).dataset
    names = ["under 30", "30 to 49", "50 to 89", "(missing)"]
    assert list(dataset.sensitive["age"].cat.categories) == names
    assert dataset.sensitive["age"].cat.codes[:5].tolist() == [0, 1, 1, 2, 3]
    np.testing.assert_array_equal(dataset.features["age"][:5], [29, 30, 49, 50, np.nan])


def test_codes_are_groups_in_numeric_order():
    for types in ({}, {"sex": "category"}):
        assert prepared(people(sex=[10, 2] * 200), types=types).dataset.info.groups == (("2",), ("10",))


def test_a_dropped_sensitive_column_still_forms_groups():
    info = prepared(people(), drop=("sex",)).dataset.info
    assert (info.columns, info.sensitive) == (("age", "pay"), ("sex",))


def test_identifiers_are_left_out_unless_retyped():
    frame = people(id=range(ROWS))
    assert only_warning(frame).startswith('Left out as identifiers or row numbers: "id"')
    assert "id" in prepared(frame, types={"id": "number"}).dataset.features


def test_repeated_people_and_rows():
    assert '"id" has 200 values on several rows' in prepared(people(id=np.arange(ROWS) // 2)).dataset.about.caveats[1]
    assert only_warning(people().iloc[[*range(ROWS), 0, 1]]).startswith("Duplicate rows: 2, the first on row 401")


def test_a_current_models_scores_do_not_hide_duplicate_rows():
    frame = people().iloc[[*range(ROWS), 0, 1]].assign(old=np.linspace(0, 1, ROWS + 2))
    assert only_warning(frame, incumbent="old").startswith("Duplicate rows: 2,")


def test_a_column_that_gives_the_target_away():
    frame = people()
    yes = frame["y"] == "yes"
    for leak in (yes.map({True: "paid", False: "due"}), frame["pay"] + 20 * yes, frame["pay"].where(yes)):
        assert (
            prepared(frame.assign(leak=leak)).dataset.about.caveats[0].startswith('Column "leak" gives the target away')
        )
    unique = frame.assign(who=[f"p{n}" for n in range(ROWS)])
    assert prepared(unique, types={"who": "category"}).dataset.about.caveats == ()


def test_small_groups_are_named():
    assert ': "x".' in only_warning(people(sex=["x"] * 10 + ["f", "m"] * 195))


def test_rows_without_a_target_are_dropped_with_their_faults():
    frame = people().astype("str")
    frame.loc[2] = ["years", "other", "$", "NA"]
    assert only_warning(frame) == "Dropped 1 row with no target, the first on row 3."
    assert prepared(frame).dataset.info.groups == (("Female",), ("male",))


def test_a_target_with_several_values_is_one_against_the_rest():
    result = prepared(people(y=["NO", "<30", ">30", "NO"] * 100), positive="<30")
    assert result.dataset.labels[:4].tolist() == [0, 1, 0, 0]
    assert result.dataset.about.caveats == ('In the target, "<30" means yes, and the rest mean no: "NO", ">30".',)


def test_all_problem_columns_are_named_at_once_with_their_remedies():
    def with_words(*words):
        return [*words, *map(str, range(100, 150))] * (ROWS // (50 + len(words))) + ["100"] * (ROWS % (50 + len(words)))

    frame = people(ltv=with_words("Exempt"), **{"diag 1": with_words("V15", "V16", "E8", "E9")})
    with pytest.raises(DataError) as refused:
        prepared(frame)
    start, ltv, diagnosis = message_for(refused.value).splitlines()
    assert start.strip() == "2 columns cannot be read."
    assert all(flag in ltv for flag in ("--missing ltv:Exempt", "--type ltv=category", "--drop ltv"))
    assert "--type 'diag 1=category'" in diagnosis
    assert "--missing" not in diagnosis
    assert "--" not in message_for(refused.value, on_page=True)
    table = table_from_frame(frame, ReadingOptions(missing=("Exempt",)))
    features = prepare(table, Recipe("y", ("sex",), types={"diag 1": "category"}), "t").dataset.features
    np.testing.assert_array_equal(features["ltv"][:2], [np.nan, 100])


def test_a_common_word_among_numbers_is_remarked():
    frame = people(ltv=[str(n % 50) if n % 3 else "Exempt" for n in range(ROWS)])
    assert 'because of "Exempt"' in only_warning(frame)
    assert offered(frame) == [{"missing": {"ltv": ["Exempt"]}}]


@pytest.mark.parametrize("code", [8888, 999999999, -999, 9998, -7, -1])
def test_a_code_among_quantities_is_warned_of(code):
    frame = people()
    frame.loc[:2, "age"] = code
    assert f'"age" has {code} in 3 rows' in only_warning(frame)
    assert offered(frame) == [{"missing": {"age": [str(code)]}}]
    table = table_from_frame(frame, ReadingOptions(missing=(str(code),)))
    assert prepare(table, Recipe("y", ("sex",)), "t").dataset.features["age"].max() == 60


def test_a_value_that_only_looks_like_a_code_is_not_warned_of():
    assert prepared(people(age=[99, *(20 + np.arange(ROWS - 1) % 70)])).dataset.about.caveats == ()


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index"])
def test_a_data_frames_index_is_no_input(name):
    frame = people().set_axis(np.random.default_rng(0).permutation(3 * ROWS)[:ROWS]).rename_axis(name or None)
    result = prepare(read_table(frame.to_csv().encode()), Recipe("y", ("sex",)), "t")
    assert result.dataset.info.columns == ("age", "sex", "pay")
    assert result.dataset.about.caveats[0].startswith("Left out as identifiers or row numbers")


def test_missing_features():
    frame = people(job=["a", "?", "b", "a"] * 100)
    assert only_warning(frame).startswith('100 missing values in "job"')
    assert prepared(frame).dataset.features["job"][:3].tolist() == ["a", "(missing)", "b"]


def predictions(text, *scores, positive=None):
    return prepare(
        read_table(text.encode()), Recipe("y", ("g",), (positive,) if positive else (), scores=scores), "Model"
    )


def test_scores_and_decisions_in_the_order_given():
    text = "y,g,s,d,w\nbad,f,-3,Yes,bad\ngood,f,250,no,bad\nbad,m,0.5,no,good\ngood,m,7,yes,good\n"
    dataset = predictions(text, "w", "S", "d", positive="bad").dataset
    assert (dataset.kind, dataset.info.test_rows) == ("predictions", 4)
    assert (dataset.features.dtypes == np.float64).all()
    assert dataset.features.T.to_numpy().tolist() == [[1, 1, 0, 0], [-3, 250, 0.5, 7], [1, 0, 0, 1]]


@pytest.mark.parametrize(("yes", "no"), [("Approved", "Denied"), ("accept", "Reject"), ("flagged", "not flagged")])
def test_words_for_a_decision_are_decisions(yes, no):
    result = predictions(f"y,g,d\n0,f,{yes}\n1,m,{no}\n1,m,{yes}\n", "d")
    assert result.dataset.features["d"].tolist() == [1, 0, 1]
    assert result.dataset.about.caveats[0] == f'In column "d", "{yes}" counts as selected.'


def test_decisions_in_the_codes_of_a_target_with_many_values():
    frame = people(y=[1, 2, 3, 4] * 100, said=[7, *([2, 3, 4, 1] * 100)[:-1]])
    labels = {"y": {"1": "Approved", "2": "Approved"}}
    result = prepared(frame, positive="Approved", scores=("said",), labels=labels)
    assert result.dataset.labels[:4].tolist() == [1, 1, 0, 0]
    assert result.dataset.features["said"][:5].tolist() == [0, 1, 0, 0, 1]


def test_decisions_follow_a_target_whose_positive_is_zero():
    result = predictions("y,g,d\n0,f,0\n1,m,1\n", "d", positive="0")
    assert result.dataset.features["d"].tolist() == [1, 0]
    assert result.dataset.about.caveats[0] == 'In column "d", "0" counts as selected.'


@pytest.mark.parametrize(("value", "label"), [("0", 0), ("1", 1), ("no", 0)])
def test_predictions_may_have_one_class(value, label):
    result = predictions(f"y,g,s\n{value},f,0.2\n{value},m,0.7\n", "s")
    assert result.dataset.labels.tolist() == [label, label]
    assert "undefined" in result.dataset.about.caveats[0]


@pytest.mark.parametrize(("cell", "message"), [("", "blank in 1 row, the first on line 3"), ("hi", "line 3")])
def test_a_row_without_a_score_is_an_error(cell, message):
    with pytest.raises(DataError, match=message):
        predictions(f"y,g,s\n1,f,0.2\n0,m,{cell}\n", "s")


@pytest.mark.skipif(not os.environ.get("DPFAIR_TEST_DATA"), reason="DPFAIR_TEST_DATA names no folder of data")
@pytest.mark.parametrize(
    ("path", "recipe", "shape", "positives"),
    [
        ("users/bank-additional.csv", Recipe("y", ("marital", "age")), (4_119, 20), 451),
        ("users/german.data", Recipe("21", ("9", "column 13"), ("2",)), (1_000, 20), 300),
        ("adult/adult.data", Recipe("15", ("9", "10")), (32_561, 14), 7_841),
        ("adult/adult.test", Recipe("15", ("9", "10"), (">50K",)), (16_281, 14), 3_846),
    ],
)
def test_real_files(path, recipe, shape, positives):
    dataset = prepare(read_table(Path(os.environ["DPFAIR_TEST_DATA"], path)), recipe, path).dataset
    assert (dataset.features.shape, dataset.labels.sum()) == (shape, positives)
