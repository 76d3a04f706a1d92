"""A user's own model beside dpfair's, from Python."""

import made_up
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dpfair

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("reports_without_charts")]


@pytest.fixture
def frame():
    rows = made_up.frame(600).set_axis([f"p{n}" for n in np.random.default_rng(0).permutation(600)])
    return rows.assign(paid=rows["paid"].mask(np.arange(600) % 50 == 0))


@pytest.fixture
def dataset(frame):
    return dpfair.load(frame, target="paid", sensitive="sex")


def test_the_split_keeps_the_frames_index_without_the_rows_that_have_no_target(frame, dataset):
    train, test = dpfair.split(dataset)
    assert sorted([*train.index, *test.index]) == sorted(frame.dropna(subset="paid").index)
    for part in (train, test):
        assert part["income"].tolist() == frame.loc[part.index, "income"].tolist()
        assert part["paid"].tolist() == (frame.loc[part.index, "paid"] == "yes").tolist()


def test_own_scores_are_measured_on_the_right_people(dataset):
    _, test = dpfair.split(dataset)
    income = test["income"] / 100
    for scores in (income.to_numpy(), income.sort_values(), income.reset_index(drop=True), [income, income]):
        table = dpfair.compare(dpfair.from_scores(dataset, scores)).groups().query("metric == 'auc'")
        expected = {
            sex: roc_auc_score(rows["paid"], rows["income"]) for sex, rows in test.groupby("sex", observed=True)
        }
        assert dict(zip(table["group"], table["value"], strict=True)) == pytest.approx(expected)


def test_a_trained_results_scores_make_the_same_result_again():
    trained = dpfair.train("adult")
    scores = trained.scores()
    _, test = dpfair.split("adult")
    both = dpfair.compare(trained, dpfair.from_scores("adult", scores, name="Again", epsilon=5))
    assert scores.index.equals(test.index)
    assert both.overall("each").loc[(trained.name, 3), "auc"] == pytest.approx(roc_auc_score(test["target"], scores[3]))
    np.testing.assert_allclose(*both.overall().to_numpy(), atol=1e-6)
    assert both.overall("sd").loc["Again", "auc"] == pytest.approx(both.overall("each").loc["Again", "auc"].std())
    assert set(both.verdicts()["verdict"]) == {"unclear"}
    assert "your own scores, declared as ε 5 and not checked; 5 runs" in both.report()
    assert "5 (declared)" in both.report()
    assert both.chart().concat


def test_a_declared_epsilon_is_no_receipt(dataset):
    assert dpfair.from_scores(dataset, dpfair.split(dataset)[1]["income"], epsilon=1).receipt is None


def test_scores_from_evaluate_come_back_in_the_frames_order(frame):
    (result,) = dpfair.evaluate(frame, target="paid", sensitive="sex", scores="income")
    pd.testing.assert_series_equal(result.scores()[0], frame.dropna(subset="paid")["income"], check_names=False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda scores: scores.to_numpy()[1:], "must be shaped"),
        (lambda scores: np.column_stack([1 - scores, scores]), r"take the column \[:, 1\]"),
        (lambda scores: scores.mask(np.arange(len(scores)) == 3), "finite number"),
        (lambda scores: scores.rename(str.upper), "index is not that of the test rows"),
        (lambda scores: ["yes"] * len(scores), "must be numbers"),
    ],
)
def test_scores_that_do_not_fit_are_refused(dataset, change, cause):
    with pytest.raises(dpfair.DpfairError, match=cause):
        dpfair.from_scores(dataset, change(dpfair.split(dataset)[1]["income"]))
