"""The public Python surface."""

import doctest
import inspect
import re
import sys
from datetime import date
from decimal import Decimal

import made_up
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import dpfair
from dpfair.errors import SettingError

ROWS = made_up.frame()
COLUMNS = {"target": "paid", "sensitive": "sex"}
PUBLIC = {name: getattr(dpfair, name) for name in dpfair.__all__}
METHODS = {
    f"{owner}.{name}": method
    for owner in ("Comparison", "DPClassifier")
    for name, method in vars(PUBLIC[owner]).items()
    if inspect.isfunction(method) and not name.startswith("_") and method.__module__.startswith("dpfair")
}


def scored():
    return dpfair.evaluate(ROWS, **COLUMNS, scores=["debt", "income"])


@pytest.mark.usefixtures("reports_without_charts")
def test_a_dataframe_from_training_to_a_metric_frame():
    dataset = dpfair.load(ROWS, **COLUMNS)
    baseline, private = dpfair.train(dataset, private=False), dpfair.train(dataset, noise=2, clip=0.5, name="Mine")
    comparison = dpfair.compare(baseline, private, min_count=5)
    assert baseline.receipt is None
    assert private.receipt["clip_norm"] == 0.5
    assert list(comparison.overall().index) == ["Baseline", "Mine"]
    gaps = comparison.overall()["demographic_parity_gap"]
    assert comparison.verdicts().loc["demographic_parity", "change"] == pytest.approx(gaps["Mine"] - gaps["Baseline"])
    theirs = np.mean([comparison.metric_frame(run=run).by_group["fnr"] for run in range(5)], axis=0)
    np.testing.assert_allclose(comparison.groups().query("arm == 'Mine' and metric == 'fnr'")["value"], theirs)
    assert len(comparison.chart().to_dict()["concat"]) == 4
    assert comparison.sentences()[0] in comparison.report()
    with pytest.raises(dpfair.DpfairError, match="other rows"):
        dpfair.compare(dpfair.train(dpfair.load("adult")), private)


@pytest.mark.parametrize("name", [*PUBLIC, *METHODS])
def test_every_parameter_is_documented(name):
    documented = {**PUBLIC, **METHODS}[name]
    parameters = [] if name == "DpfairError" else inspect.signature(documented).parameters
    wanted = [parameter for parameter in parameters if parameter != "self" and not parameter.startswith("_")]
    assert [each for each in wanted if not re.search(rf"\b{each}\b(``|.* : )", documented.__doc__)] == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_examples_that_run(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert ">>>" in PUBLIC[name].__doc__
    for examples in doctest.DocTestFinder().find(PUBLIC[name], module=sys.modules[PUBLIC[name].__module__], globs={}):
        runner.run(examples)
    assert runner.tries
    assert not runner.failures


def test_a_datasets_name_trains_like_the_dataset_even_where_its_rows_are_absent():
    by_name, loaded = dpfair.train("adult", epsilon=1), dpfair.train(dpfair.load("adult"), epsilon=1)
    assert dpfair.compare(by_name).overall().equals(dpfair.compare(loaded).overall())
    assert dpfair.train("lsac").receipt["epsilon"] == pytest.approx(5, rel=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_compare_takes_the_list_that_evaluate_returns():
    assert dpfair.compare(scored()).overall().equals(dpfair.compare(*scored()).overall())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_columns_may_be_named_by_numbers():
    numbered = ROWS.set_axis(range(6), axis="columns")
    dataset = dpfair.load(numbered, target=5, sensitive=0, drop=[1, 2], types={3: "category"}, bands={0: [50]})
    assert dataset.info.groups == (("under 50",), ("50 and over",))
    assert dataset.info.columns == ("0", "3", "4")
    (result,) = dpfair.evaluate(numbered, target=5, sensitive=numbered.columns[4:5], scores=0)
    auc = dpfair.compare(result, threshold=50, group_by=4).overall().loc["0", "auc"]
    assert auc == pytest.approx(roc_auc_score(ROWS["paid"] == "yes", ROWS["income"]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda: dpfair.train(ROWS), r"not a DataFrame.*dpfair\.load"),
        (lambda: dpfair.train(__file__), r"not a file.*dpfair\.load"),
        (lambda: dpfair.train("adlut"), "adult, lsac"),
        (lambda: dpfair.train(scored()[0]), "type Result"),
        (lambda: dpfair.train("adult", epsilons=1), "Did you mean epsilon="),
        (lambda: dpfair.train("adult", epsilon="1"), "ε must be a number"),
        (lambda: dpfair.train("adult", private="no"), "private must be True or False"),
        (lambda: dpfair.train("adult", activation=["relu"]), "activation must be one of"),
        (lambda: dpfair.train("adult", private=False, epsilon=1), "Without privacy"),
        (lambda: dpfair.train("adult", model="boosted-trees"), "private=False"),
        (lambda: dpfair.load(ROWS), "needs target="),
        (lambda: dpfair.load(ROWS.to_numpy(), **COLUMNS), "type ndarray"),
        (lambda: dpfair.load("adult", target="income", sensitive="sex"), "ready-made dataset"),
        (lambda: dpfair.load(ROWS, target=ROWS["paid"], sensitive="sex"), "target= takes the names"),
        (lambda: dpfair.load(ROWS, target=["paid", "sex"], sensitive="sex"), "one column"),
        (lambda: dpfair.load(ROWS, **COLUMNS, types=["job"]), "types= takes a dictionary"),
        (lambda: dpfair.load(ROWS, **COLUMNS, bands={"income": ["low"]}), "bands= takes numbers"),
        (lambda: dpfair.load(ROWS, **COLUMNS, sheet="One"), "do not apply to a DataFrame"),
        (lambda: dpfair.load(ROWS, **COLUMNS, decimal=";"), "decimal mark must be one of '.', ','"),
        (lambda: dpfair.evaluate(ROWS, **COLUMNS, scores=np.linspace(0, 1, 600)), r"each of the 600 rows.*assign"),
        (lambda: dpfair.evaluate(ROWS, **COLUMNS, scores=np.ones((600, 2))), "each of the 600 rows"),
        (lambda: dpfair.evaluate(ROWS, **COLUMNS, scores=np.linspace(0, 1, 120)), "120 values"),
        (lambda: dpfair.evaluate(ROWS, **COLUMNS, scores=[]), "at least one column"),
        (lambda: dpfair.compare([]), "at least one result"),
        (lambda: dpfair.compare(dpfair.load("adult")), "type Dataset"),
        (lambda: dpfair.compare(scored(), group_by=["sex"]), "group_by must be text"),
        (lambda: dpfair.compare(scored()).metric_frame(run=1), "from 0 to 0"),
        (lambda: dpfair.compare(scored()).chart("recall"), "fpr, fnr"),
        (lambda: dpfair.compare(scored()).verdicts("newer"), "debt, income"),
        (lambda: dpfair.DPClassifier(eps=1), "DPClassifier has no keyword eps="),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_raises_an_error_that_names_it(slip, cause):
    with pytest.raises(dpfair.DpfairError, match=cause):
        slip()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_datasets_name_wins_over_a_file_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("adult")
    assert dpfair.load("adult").info.rows == 48_842
    assert dpfair.load("adult", **COLUMNS).info.rows == 600


def test_none_never_switches_privacy_off():
    with pytest.raises(SettingError, match="private"):
        dpfair.train("adult", private=None)
    with pytest.raises(SettingError, match="private"):
        dpfair.DPClassifier(private=None, epochs=1).fit(ROWS[["debt"]], ROWS["paid"])


def test_none_keeps_the_sensitive_columns_out_as_it_did_in_the_release():
    assert repr(dpfair.train("adult", with_protected=None)) == repr(dpfair.train("adult", with_protected=False))


def test_no_result_replaces_another_of_its_name():
    results = [dpfair.train("adult", name=name) for name in ("A (3)", "A", "A")]
    assert len(dpfair.compare(results).overall()) == 3


def test_options_for_a_table_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="ready-made dataset"):
        dpfair.load("adult", sensitive=np.array(["sex", "age"]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_reading_option_reaches_the_reader(tmp_path):
    rows = pd.DataFrame({"pay": ["1,234", "2,500"] * 10, "day": "01/02/2024", "sex": "F", "y": [0, 1] * 10})
    rows.to_csv(text := tmp_path / "rows.csv", sep=";", index=False)
    with pd.ExcelWriter(workbook := tmp_path / "rows.xlsx") as writer:
        for sheet in ("Old", "New"):
            rows[["sex", "y"]].assign(**{sheet: range(20)}).to_excel(writer, sheet_name=sheet, index=False)

    for source in (text, rows):
        one_way = dpfair.load(source, target="y", sensitive="sex", decimal=",", day_first=True).features.iloc[0]
        other_way = dpfair.load(source, target="y", sensitive="sex", decimal=".", day_first=False).features.iloc[0]
        assert [one_way["pay"], other_way["pay"]] == [1.234, 1234]
        assert one_way["day"] - other_way["day"] == 30
    assert dpfair.evaluate(workbook, target="y", sensitive="sex", scores="new", sheet="New")[0].name == "New"
    rows.to_csv(text, sep=";", index=False, header=False)
    assert dpfair.load(text, target=4, sensitive=3, drop=[1, 2], header=False).info.rows == 20


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_repr_shows_a_row():
    dataset = dpfair.load(ROWS, **COLUMNS)
    assert repr(dataset) == "<Dataset DataFrame: 600 rows, 5 columns, groups by sex; predicts: paid is yes>"
    assert repr(scored()) == "[<Result debt: your own scores>, <Result income: your own scores>]"
    assert repr(dpfair.compare(scored())) == "<Comparison on DataFrame: debt, income>"


@pytest.mark.slow
def test_the_classifier_passes_scikit_learns_checks():
    check_estimator(dpfair.DPClassifier(private=False, epochs=40, width=16, random_state=0), on_skip=None)
    check_estimator(
        dpfair.DPClassifier(preset="improved", private=False, learning_rate=0.02, random_state=0), on_skip=None
    )


def test_the_classifier_is_repeatable_only_with_a_seed_and_never_touches_the_cache(cache):
    def fits_alike(model):
        first, second = (clone(model).fit(X, y).predict_proba(X) for _ in range(2))
        return np.array_equal(first, second)

    X, y = ROWS[["debt"]].assign(income=(ROWS["income"] - 50) / 10), ROWS["paid"]
    seeded = dpfair.DPClassifier(noise=1, random_state=3)
    assert not fits_alike(dpfair.DPClassifier(noise=1))
    assert fits_alike(seeded)
    assert seeded.fit(X, y).score(X, y) > 0.75
    assert seeded.receipt_["sample_rate"] == 32 / 600
    assert seeded.receipt_["noise_multiplier"] == 1
    assert not cache.exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_evaluate_takes_marks_and_labels_and_warns_of_a_score_that_runs_the_wrong_way():
    rows = pd.DataFrame({"sex": [1, 2, 9] * 60, "y": [0, 1] * 90, "p": [0.8, 0.3] * 90})
    with pytest.warns(UserWarning, match="its scores run the other way"):
        scored = dpfair.evaluate(rows, target="y", sensitive="sex", scores="p", missing=9, labels={"sex": {2: "Women"}})
    assert list(dpfair.compare(scored).groups()["group"].unique()) == ["1", "Women", "(missing)"]
    with pytest.raises(TypeError, match="labels= takes a dictionary"):
        dpfair.load(rows, target="y", sensitive="sex", labels={"sex": "Women"})


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda frame: pl.from_pandas(frame).lazy()])
def test_a_polars_or_an_arrow_table_loads_as_pandas_does(convert):
    rows = made_up.frame().assign(day=[date(2020, 1, 1 + row % 28) for row in range(600)])
    theirs, ours = (dpfair.load(each, target="paid", sensitive="sex") for each in (convert(rows), rows))
    assert theirs.info.fingerprint == ours.info.fingerprint


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_the_classifier_keeps_the_numbers_of_a_polars_or_an_arrow_table(convert):
    rows = made_up.frame().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600), "D"))
    X, y = rows.drop(columns="paid"), rows["paid"]
    exact = X.assign(income=[Decimal(str(each)) for each in X["income"]], day=X["day"].dt.date)
    theirs, ours = (
        dpfair.DPClassifier(preset="improved", private=False, epochs=2, random_state=0)
        .fit(each, y)
        .decision_function(each)
        for each in (convert(exact), X)
    )
    np.testing.assert_allclose(theirs, ours, atol=1e-4)
