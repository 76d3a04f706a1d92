"""The Overview's headline: its counts of people, worked by hand, and what it charges to privacy."""

import re

import numpy as np
import pandas as pd
import pytest
from paging import opened, plotted, statements, text

from dpfair.analysis.findings import differences
from dpfair.analysis.request import Request
from dpfair.settings.view import View
from dpfair.views import constraint, headline


def shipped_findings(workspace, name, evaluate_on="test", view=None, **choices):
    request = Request(name, choices, view or View(), evaluate_on=evaluate_on, plain_names=True)
    return workspace.open(name).answer(request).findings


@pytest.mark.usefixtures("reports_without_charts")
def test_the_headline_counts_the_people_who_are_newly_refused(cli, workspace, tmp_path):
    """Of 1,000 women and 1,000 men who repay, the new model refuses 200 more women. That is 200 of 4,000 rows."""
    table = pd.DataFrame({"sex": np.repeat(["Female", "Male"], 2000), "repaid": np.tile(np.repeat([1, 0], 1000), 2)})
    table["old"] = np.where(table["repaid"], 0.9, 0.1)
    table["new"] = table["old"].where(table.index >= 200, 0.2)
    table.to_csv(file := tmp_path / "loans.csv", index=False)
    cli(
        "report",
        file,
        "--target",
        "repaid",
        "--sensitive",
        "sex",
        "--score",
        "old",
        "--score",
        "new",
        "-o",
        tmp_path / "r.html",
    )
    (name,) = workspace.own_names()
    (sentence,) = statements(opened(data=name))[0]
    assert re.findall(r"\d+\.\d|Women|men", sentence) == ["5.0", "Women", "20.0"]


@pytest.mark.slow
def test_groups_too_small_to_judge_are_kept_out_of_the_first_charts():
    first_chart = next(table for table in plotted(opened(data="acs-income")) if "n" in table)
    assert first_chart["n"].min() >= View().min_count
    assert "too small to judge" in " ".join(each.label for each in opened(data="acs-income").main.expander)


@pytest.mark.parametrize("preset", ["study", "improved"])
def test_a_presets_own_two_networks_differ_in_privacy_alone(workspace, preset):
    findings = shipped_findings(workspace, "adult", preset=preset)
    assert differences(findings.comparison, findings.arm) == {}
    assert headline.cost(findings).startswith(("With privacy", "Privacy costs"))


def test_a_change_of_network_is_named_and_not_charged_to_privacy(cli, workspace):
    cli("train", "adult", "--noise", 1, "--width", 8, "--epochs", 1, "--runs", 5)
    findings = shipped_findings(workspace, "adult", noise_multiplier=1, width=8, epochs=1)
    found = differences(findings.comparison, findings.arm)
    assert (found["width"][1], found["epochs"][1]) == (8, 1)
    assert not headline.cost(findings).startswith(("With privacy", "Privacy costs"))
    (notice, *_) = headline.what_differs(findings.comparison, findings.arm).sentences
    assert notice in text(opened(privacy="noise", width="8", epochs="1"))


def test_the_network_tuned_for_privacy_is_said_to_differ_when_privacy_is_off(workspace):
    findings = shipped_findings(workspace, "acs-income", private=False)
    assert differences(findings.comparison, findings.arm)
    assert headline.what_differs(findings.comparison, findings.arm).summary in text(
        opened(data="acs-income", privacy="none")
    )


def test_a_difference_is_worded_alike_before_and_after_training(cli, workspace):
    def notice():
        changes = {"noise_multiplier": 1, "width": 8, "epochs": 1}
        answer = workspace.open("adult").answer(Request("adult", changes))
        return headline.what_differs(answer.comparison, answer.selected)

    before = notice()
    cli("train", "adult", "--noise", 1, "--width", 8, "--epochs", 1)
    assert before.summary
    assert before.summary == notice().summary


def test_a_constraints_headline_has_every_clear_cost(workspace):
    choices = {"preset": "improved", "notion": "parity"}
    findings = shipped_findings(workspace, "adult", **choices)
    (stated,) = constraint.costs_of(findings.comparison, findings.arm)
    plain = shipped_findings(workspace, "adult", preset="improved").after
    for metric, written in (("auc", "{:.3f}"), ("accuracy", "{:.1%}")):
        assert f"{written.format(plain.mean(metric))} to {written.format(findings.after.mean(metric))}" in stated
    assert f"{100 * findings.after.mean('precision_gap'):.1f} points" in stated
    assert stated in text(opened(preset="improved", constraint="parity"))
