"""dpfair says no more than it knows, warns of a poor model, and gives one quantity one value."""

import io
import re
from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest
from paging import cards, every_view, opened, plotted, statements, table_with, text
from scipy.special import expit
from sklearn.metrics import brier_score_loss

import dpfair
from dpfair.analysis.request import Request
from dpfair.metrics import quality
from dpfair.settings.view import View
from dpfair.text import as_csv
from dpfair.views import checks, groups, phrases

BEYOND_THE_GRID = {"epochs": "40", "batch_size": "2048", "learning_rate": "0.02", "clip": "3"}


@pytest.fixture
def evaluate(cli, tmp_path):
    """Run ``dpfair evaluate`` on 2,000 rows, with a score column from each function of the rows."""

    def run(*flags, **scores):
        rng = np.random.default_rng(0)
        rows = pd.DataFrame({"sex": rng.choice(["F", "M"], 2000), "risk": expit(rng.normal(-1, 1.5, 2000))})
        rows = rows.assign(y=(rng.random(2000) < rows["risk"]) * 1, **scores)
        rows.to_csv(file := tmp_path / "scores.csv", index=False)
        columns = [word for name in scores for word in ("--score", name)]
        result = cli("evaluate", file, "--target", "y", "--sensitive", "sex", *columns, *flags)
        assert result.status == 0, result.err
        return result

    return run


def lsac(workspace):
    return workspace.open("lsac").study_comparison("study", View())


def test_with_no_group_to_judge_there_is_no_all_clear(cli):
    found = cli("study", "lsac", "--min-count", 3000, "--json").json
    assert [bool(verdict["withheld"]) for verdict in found["verdicts"].values()] == [True] * 4
    assert not any(change["clear"] for change in found["group_changes"])
    assert "No group can be judged" in statements(opened(data="lsac", min_count="3000"))[0][0]


def test_scores_in_per_cent_get_no_verdict_until_a_threshold_is_set(evaluate):
    scores = {"old": lambda rows: 1 + 70 * rows["risk"], "new": lambda rows: rows["old"] + 25 * (rows["sex"] == "M")}
    verdicts = evaluate("--json", **scores).json["verdicts"]
    for gap in ("demographic_parity", "equalized_odds", "precision"):
        assert verdicts[gap]["withheld"] == "one model selects almost everybody"
    assert "No group can be judged" in evaluate(**scores).out
    assert evaluate("--json", "--threshold", 40, **scores).json["verdicts"]["demographic_parity"]["verdict"] == "wider"


def test_no_clear_difference_says_what_it_rules_out():
    app = opened()
    parity = table_with(app, "Verdict")[0]
    assert "(−1.3 to +6.2)" in parity["Change (95% interval)"]
    assert parity["Verdict"] == "no clear change; within 7 points either way"
    assert [phrases.within(size, True) for size in (0, 0.06, 0.0601)] == [
        f"within {points} either way" for points in ("1 point", "6 points", "7 points")
    ]


def test_a_constant_score_has_no_gap_by_chance_and_nobody_above_anybody(evaluate):
    shown = evaluate(p=lambda rows: 1).out
    for gap, zero in (("Demographic parity", "0.0 points"), ("Equalized odds", "0.0 points"), ("AUC", "0.000")):
        assert re.search(f"{gap} gap +{zero} +{zero} +All groups with enough rows are level", shown)


def test_one_score_column_is_one_model(evaluate):
    shown = evaluate(old=lambda rows: rows["risk"], new=lambda rows: rows["risk"] ** 1.1).out
    assert "not for how a model would vary if it were trained again" in shown
    assert not re.search(r"\bruns\b", shown)


def test_gaps_are_in_points_and_rates_in_per_cent():
    app = opened(data="lsac")
    assert (cards(app)["Gap in selection"], cards(app)["Selection rate"]) == ("25.4 points", "93.3%")
    assert not any("%" in row["Size"] + row["Expected by chance"] for row in table_with(app, "Verdict"))


def test_calibration_against_scikit_learn_and_counts_worked_by_hand():
    predicted = np.repeat([0.001, 0.2, 0.4, 0.6, 0.8], 100)
    labels = (np.tile(np.arange(100), 5) < np.repeat([30, 20, 40, 60, 80], 100)) * 1
    found = quality.calibration(made_up.scores(predicted, labels, np.zeros(500, int)))
    assert found.brier == pytest.approx(brier_score_loss(labels, predicted))
    assert found.constant_brier == pytest.approx(0.46 * 0.54)
    assert (found.predicted, found.observed, found.rows) == pytest.approx((0.001, 0.3, 100))
    assert found.is_far_off
    assert not found.is_worse_than_constant


@pytest.mark.slow
def test_a_model_that_learned_nothing_is_warned_of_on_every_page_that_shows_it(stored):
    dpfair.train(stored, private=False)
    dpfair.train(stored, noise=50, epochs=1, learning_rate=1e-5)
    views = every_view(data=stored.about.name, privacy="noise", noise="50", epochs="1", learning_rate="1e-5")
    for name in ("overview", "groups", "best choices", "remedies", "threshold", "privacy"):
        assert "0.5 of a coin toss" in text(views[name]), name


def test_tuned_dp_loses_only_to_an_arm_that_spends_no_more(workspace):
    shown = text(opened(data="lsac", runs="10", arms="tuned_dp", **BEYOND_THE_GRID))
    assert "AUC 0.812 against 0.829" in shown
    weaker_privacy = Request("lsac", {"target_epsilon": 10, "clip_norm": 10}, extra_arms=("tuned_dp",))
    answer = workspace.open("lsac").answer(weaker_privacy)
    tuned, weaker = (answer.comparison.metrics[arm].mean("auc") for arm in ("tuned_dp", "selected"))
    assert weaker > tuned
    assert "better-private-model" not in [check["code"] for check in checks.as_records(answer)]


def test_collapsed_fits_are_marked_on_the_search_tab():
    app = opened("pages/Study.py", data="lsac", study="Search", all_trials="1")
    trials = app.dataframe[0].value
    assert 0 < plotted(app)[1]["collapsed"].sum() == trials["Collapsed"].sum() < len(trials)


@pytest.mark.slow
def test_a_diverged_cell_is_not_called_untrained(workspace, stored):
    dpfair.train(stored, noise=1, clip=1, runs=1)
    (run,) = workspace.store.runs(stored.info).values()
    workspace.store.save_run(stored.info, replace(run, logits=None), None)
    app = opened("pages/Trade-offs.py", data=stored.about.name, tradeoff="Noise × clip", runs="1")
    cells = plotted(app)[0].set_index(["noise", "clip"])["text"]
    assert cells[cells != "not trained"].to_dict() == {(1, 1): "diverged"}


@pytest.mark.parametrize("metric", ["accuracy", "fpr", "fnr"])
def test_a_groups_change_has_one_interval_in_the_json_and_on_groups(cli, metric):
    printed = pd.DataFrame(cli("study", "lsac", "--json").json["group_changes"]).query("metric == @metric")
    charted = plotted(opened("pages/Groups.py", data="lsac", metric=metric, change="1"))
    changes = next(table for table in charted if "change" in table).set_index("group").loc[printed["group"]]
    np.testing.assert_allclose(changes[["low", "high"]], printed[["low", "high"]])
    assert (changes["flag"] != "").tolist() == printed["clear"].tolist()


def test_each_front_says_where_another_would_differ(cli):
    assert "as Tuned DP with 10 runs, not 5" in cli("train", "adult", "--json").err
    assert "Note" not in cli("train", "adult", "--runs", 10).err + cli("train", "adult", "--epsilon", 1).err
    assert "Python (private=False)" in cli("train", "adult", "--no-privacy").err
    assert "give runs=10" in repr(dpfair.train("adult"))
    assert "(--no-privacy)" in repr(dpfair.train("adult", private=False))
    assert "Note" not in repr(dpfair.train("adult", epsilon=1))


def test_the_groups_csv_has_the_everyone_rows(workspace, cli):
    table = pd.read_csv(io.BytesIO(as_csv(groups.whole_table_download(lsac(workspace)).table())))
    everyone = table.query("arm == 'Tuned DP' and group == 'Everyone'").set_index("metric")["value"]
    overall = cli("train", "lsac", "--runs", 10, "--json").json["overall"]
    assert overall.pop("favourable_rate") == overall["selection_rate"]
    assert everyone.to_dict() == pytest.approx(overall)
