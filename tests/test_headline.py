"""The Overview's headline: its counts of people, worked by hand, and its length on the shipped results."""

import numpy as np
import pandas as pd
import pytest
from paging import opened, plotted, text

from dpfair.analysis.arms import EPSILON_STOPS
from dpfair.analysis.findings import differences
from dpfair.analysis.request import Request
from dpfair.data.catalog import CATALOG
from dpfair.settings.view import View
from dpfair.views import constraint, headline


def shipped_findings(workspace, name, evaluate_on="test", view=None, **choices):
    request = Request(name, choices, view or View(), evaluate_on=evaluate_on, plain_names=True)
    return workspace.open(name).answer(request).findings


@pytest.mark.parametrize(
    ("share", "written"),
    [(0.114, ("11", "100")), (-0.0096, ("1", "100")), (0.004, ("4", "1,000")), (0.0004, ("under 1", "1,000"))],
)
def test_a_share_is_never_written_as_nobody(share, written):
    assert headline.out_of(share) == written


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
    assert (
        "new makes 5 more wrong decisions in 100 than old. Of 100 women whose outcome is yes, 20 more are not selected."
    ) in text(opened(data=name))


def test_the_people_in_a_shipped_headline_are_the_change_in_that_groups_rate(workspace):
    findings = shipped_findings(workspace, "lsac", "all", View(match_selection_rate=True))
    loss = findings.largest_loss
    group = findings.comparison.grouping.names.index(loss.group)
    before, after = (arm.values("fnr")[:, group].mean() for arm in (findings.before, findings.after))
    who = headline.members(findings.comparison, loss.group)
    assert f"Of 100 {who} who pass, {100 * (after - before):.0f} more are predicted to fail" in headline.sentence(
        findings
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOG)
def test_a_headline_is_short_and_names_a_group_only_for_a_clear_change(workspace, name):
    for epsilon in EPSILON_STOPS:
        findings = shipped_findings(workspace, name, target_epsilon=epsilon)
        sentence = headline.sentence(findings)
        assert len(sentence.split()) <= 36
        if "Of 1" in sentence:
            assert findings.largest_loss.low * findings.largest_loss.high > 0


@pytest.mark.slow
def test_groups_too_small_to_judge_are_kept_out_of_the_first_charts():
    first_chart = plotted(opened(data="acs-income"))[0]
    assert first_chart["n"].min() >= View().min_count
    assert "too small to judge" in " ".join(each.label for each in opened(data="acs-income").main.expander)


@pytest.mark.parametrize("preset", ["study", "improved"])
def test_a_presets_own_two_networks_differ_in_privacy_alone(workspace, preset):
    findings = shipped_findings(workspace, "adult", preset=preset)
    assert differences(findings.comparison, findings.arm) == {}
    assert headline.sentence(findings).startswith(("With privacy", "Privacy costs"))


def test_a_change_of_network_is_named_and_not_charged_to_privacy(cli, workspace):
    cli("train", "adult", "--noise", 1, "--width", 8, "--epochs", 1, "--runs", 5)
    findings = shipped_findings(workspace, "adult", noise_multiplier=1, width=8, epochs=1)
    found = differences(findings.comparison, findings.arm)
    assert (found["width"][1], found["epochs"][1]) == (8, 1)
    assert not headline.sentence(findings).startswith(("With privacy", "Privacy costs"))
    (notice, *_) = headline.what_differs(findings.comparison, findings.arm).sentences
    assert notice in text(opened(privacy="noise", width="8", epochs="1"))


def test_the_network_tuned_for_privacy_is_said_to_differ_when_privacy_is_off(workspace):
    findings = shipped_findings(workspace, "acs-income", private=False)
    assert differences(findings.comparison, findings.arm)
    assert headline.what_differs(findings.comparison, findings.arm).summary in text(
        opened(data="acs-income", privacy="none")
    )


def test_a_constraints_headline_has_every_clear_cost(workspace):
    choices = {"preset": "improved", "notion": "parity"}
    findings = shipped_findings(workspace, "adult", **choices)
    stated = constraint.costs_of(findings.comparison, findings.arm)
    plain = shipped_findings(workspace, "adult", preset="improved").after
    for metric, written in (("auc", "{:.3f}"), ("accuracy", "{:.1%}")):
        assert f"{written.format(plain.mean(metric))} to {written.format(findings.after.mean(metric))}" in stated
    assert "equal opportunity gap widens" in stated
    assert stated in text(opened(preset="improved", constraint="parity"))
