"""The user's limits, and the strongest privacy within them."""

import shlex

import made_up
import numpy as np
import pandas as pd
import pytest
from paging import cards, opened, plotted

import dpfair
from dpfair.analysis.arms import EPSILON_STOPS
from dpfair.analysis.request import Request
from dpfair.metrics import uncertainty
from dpfair.settings.view import Limits


@pytest.fixture
def hiring(tmp_path):
    """A thousand women, of whom 400 are hired, and a thousand men, of whom 600 are."""
    rows = pd.DataFrame({"sex": np.repeat(["F", "M"], 1000), "hired": np.repeat([1, 0, 1, 0], [400, 600, 600, 400])})
    rows.to_csv(file := tmp_path / "hiring.csv", index=False)
    return "evaluate", file, "--sensitive", "sex", "--score", "hired"


@pytest.mark.parametrize(
    ("flag", "bound", "value", "outcome"),
    [
        ("--max-gap", 0.1, 0.2, "broken"),
        ("--max-gap", 0.19, 0.2, "unclear"),
        ("--max-gap", 0.21, 0.2, "unclear"),
        ("--max-gap", 0.3, 0.2, "met"),
        ("--min-ratio", 0.8, 2 / 3, "broken"),
        ("--min-ratio", 0.68, 2 / 3, "unclear"),
        ("--min-ratio", 0.5, 2 / 3, "met"),
    ],
)
def test_a_command_exits_with_one_only_when_a_limit_is_clearly_broken(cli, hiring, flag, bound, value, outcome):
    done = cli(*hiring, flag, bound, "--json")
    (found,) = done.json["limits"]
    assert (found["value"], found["outcome"]) == (pytest.approx(value), outcome)
    assert done.status == cli(*hiring, flag, bound).status == (outcome == "broken")


def test_train_is_held_against_each_limit(cli):
    done = cli("train", "adult", "--min-auc", 0.95, "--max-gap", 0.5, "--json")
    assert done.status == 1
    assert [(each["limit"], each["value"], each["outcome"]) for each in done.json["limits"]] == [
        ("min_auc", done.json["overall"]["auc"], "broken"),
        ("max_gap", done.json["gaps"]["demographic_parity"], "met"),
    ]
    assert "limits" not in cli("train", "adult", "--json").json


def test_a_limit_that_cannot_be_judged_is_refused(cli, hiring):
    assert cli(*hiring, "--min-auc", 0.7).status == cli(*hiring, "--max-gap", 10).status == 2
    assert cli("choose", "adult").status == 2


def test_a_model_that_decides_nothing_meets_no_limit_on_a_gap(cli):
    done = cli("train", "adult", "--threshold", 0, "--max-gap", 0.1, "--min-ratio", 0.8, "--json")
    assert done.json["gaps"]["demographic_parity"] == 0
    assert [each["outcome"] for each in done.json["limits"]] == ["unclear", "unclear"]


@pytest.mark.parametrize("rates", [[0.3] * 6, [0.2, 0.3, 0.3, 0.3, 0.3, 0.5]], ids=["equal", "unequal"])
def test_the_interval_of_a_gap_holds_the_true_gap(rates):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(6), [900, 500, 200, 100, 50, 25])
    draws = (rng.random(len(groups)) < np.take(rates, groups) for _ in range(200))
    intervals = np.array([uncertainty.parity_gap_interval(made_up.measured(each, each * 1, groups)) for each in draws])
    assert np.mean((intervals[:, 0] <= np.ptp(rates)) & (np.ptp(rates) <= intervals[:, 1])) >= 0.93


def test_the_choice_is_over_every_network_and_its_command_gives_its_figures(cli):
    found = cli("choose", "lsac", "--min-auc", 0.8, "--json").json
    choice, alternatives = found["choice"], pd.DataFrame(found["alternatives"])
    assert (choice["preset"], choice["epsilon"] <= 0.5) == ("scorecard", True)
    assert (alternatives["within_limits"] == (alternatives["auc"] >= 0.8)).all()
    assert choice["epsilon"] == pytest.approx(alternatives.query("within_limits")["epsilon"].min(), rel=0.02)
    assert (alternatives["preset"].value_counts()[["study", "improved", "scorecard"]] >= len(EPSILON_STOPS)).all()

    again = cli(*shlex.split(choice["command"])[1:], "--json").json
    figures = again["privacy"]["epsilon"], again["overall"]["auc"], again["gaps"]["demographic_parity"]
    assert figures == (choice["epsilon"], choice["auc"], choice["gap"])
    assert cli("choose", "lsac", "--min-auc", 0.99, "--json").json["choice"] is None


def test_python_chooses_as_the_command_line_does(cli):
    table = dpfair.choose("lsac", min_auc=0.8, group_by="sex")
    found = cli("choose", "lsac", "--min-auc", 0.8, "--group-by", "sex", "--json").json
    assert table.drop(columns=["choice", "options"]).to_dict("records") == found["alternatives"]
    (chosen,) = table.query("choice").to_dict("records")
    assert dpfair.train("lsac", **chosen["options"]).receipt["epsilon"] == found["choice"]["epsilon"]


def test_the_choice_does_not_depend_on_the_setting_in_the_sidebar(workspace):
    def best(**changes):
        return workspace.open("lsac").choices(Request("lsac", changes, limits=Limits(0.8))).best["arm"].setting

    assert best() == best(preset="improved") == best(preset="improved", notion="parity") == best(target_epsilon=1)


def test_the_front_is_undominated_and_no_collapsed_model_or_larger_delta_is_chosen(workspace):
    lsac = workspace.open("lsac")
    points = lsac.choices(Request("lsac", limits=Limits(max_gap=1))).points
    sound = points[~points["collapsed"] & np.isfinite(points["epsilon"])]
    assert points["collapsed"].any()
    assert set(points.index[points["within"]]) == set(sound.index)
    assert set(points.index[points["front"]]) == {
        p.Index for p in sound.itertuples() if not ((sound["auc"] > p.auc) & (sound["gap"] <= p.gap)).any()
    }
    assert lsac.choices(Request("lsac", {"delta": 1e-6}, limits=Limits(0.5))).best is None


@pytest.mark.slow
def test_missing_stops_are_trained_and_a_constraint_is_tried_where_only_the_gap_fails():
    dataset = dpfair.load(made_up.credit(6000), target="default", sensitive="sex", drop="old")
    table = dpfair.choose(dataset, max_gap=0.08, min_auc=0.7, favourable="negative", approve=0.7, runs=2)
    is_constrained = table["options"].map(lambda options: "constraint" in options)
    assert (~is_constrained).sum() == 3 * len(EPSILON_STOPS)
    assert is_constrained.any()
    (chosen,) = table.query("choice").to_dict("records")
    again = dpfair.compare(dpfair.train(dataset, runs=2, **chosen["options"]), favourable="negative", approve=0.7)
    assert again.overall()["demographic_parity_gap"].item() == pytest.approx(chosen["gap"])
    assert chosen["gap"] <= 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    "choices",
    [
        {"data": "acs-income", "gap": "equalized_odds_gap", "min_auc": "0.88", "max_gap": "0.52"},
        {"data": "acs-income", "gap": "equalized_odds_gap", "min_auc": "0.8", "max_gap": "0.6", "protected": "0"},
        {"data": "lsac", "gap": "demographic_parity_gap", "min_auc": "0.825", "max_gap": "0.5"},
        {"data": "adult", "gap": "demographic_parity_gap", "runs": "3"},
        {"data": "adult", "gap": "demographic_parity_gap", "min_auc": "0.8", "max_gap": "0.1", "evaluate_on": "all"},
    ],
)
def test_the_best_choice_shows_what_it_promised(choices):
    app = opened("pages/Trade-offs.py", tradeoff="Best choices", **choices)
    (promise,) = next(table for table in plotted(app) if "chosen" in table).query("chosen").to_dict("records")
    next(button for button in app.button if button.label == "Make it your setting").click().run()
    assert app.session_state["choices"].get("protected") == choices.get("protected")
    shown = cards(opened(**app.session_state["choices"]))
    gap = "Gap in errors" if "odds" in choices["gap"] else "Gap in selection"
    assert (shown["ε spent"], shown["AUC"], shown[gap]) == (promise["spent"], f"{promise['auc']:.3f}", promise["text"])
