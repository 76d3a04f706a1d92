"""Each check, by its code: a command that raises it, and one much like it that does not."""

import made_up
import numpy as np
import pytest
from scipy.special import expit

from dpfair.views.checks import CHECKS

pytestmark = pytest.mark.usefixtures("reports_without_charts")

EVALUATE = "evaluate scores.csv --target y --sensitive sex"
TRAIN = "train loans.csv --target default --sensitive sex --runs 1 --epochs 1"
PLAIN, IMPROVED = f"{TRAIN} --drop leak --no-privacy", f"{TRAIN} --drop leak --preset improved"
PARITY = "train adult --preset improved --constraint parity"
ABOUT_THE_PAIR = {"other-differences", "rule-dependence"}

CASES = [
    ("wrong-side", f"{EVALUATE} --score risk --approve 0.9", "", "--favourable negative"),
    ("poor-ranking", EVALUATE, "--score backwards", "--score risk"),
    ("poor-ranking", EVALUATE, "--score chance", "--score risk"),
    ("collapsed", f"{EVALUATE} --score risk", "--threshold 0.97", "--approve 0.01"),
    ("data", f"{TRAIN} --no-privacy", "", "--drop leak"),
    ("diverged", f"{PLAIN} --optimizer sgd", "--learning-rate 1e15", ""),
    ("large-delta", f"{TRAIN} --drop leak --noise 5", "--delta 0.0021", "--delta 0.002"),
    ("other-rule", PARITY, "--threshold 0.3", ""),
    ("nobody-to-steer", "", f"{IMPROVED} --constraint parity --noise 200", PARITY),
    ("unmatched", f"{EVALUATE} --approve 0.4", "--score decided", "--score risk"),
    ("unmatched", f"{EVALUATE} --approve 0.4", "--score tied", "--score risk"),
    ("other-scale", f"{EVALUATE} --score percent", "", "--threshold 40"),
    ("too-few-rows", "", f"{IMPROVED} --noise 200", "train adult --preset improved"),
    (
        "better-private-model",
        "report lsac -o r.html --runs 10 --arms tuned_dp,baseline_dp",
        "--epochs 40 --batch-size 2048 --learning-rate 0.02 --clip 3",
        "",  # Baseline + DP leads by 0.004, and not clearly
    ),
    ("incumbent-saw-rows", PLAIN, "--incumbent old", "--drop old"),
    ("poor-calibration", EVALUATE, "--score overconfident", "--score risk"),
    ("partial-gap", f"{EVALUATE} --score risk", "--min-count 500", ""),
    ("other-differences", "train acs-income --baseline baseline", "--no-privacy", ""),
    ("rule-dependence", "study lsac --evaluate-on all", "", "--preset improved"),
]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, loans = np.random.default_rng(0), made_up.credit(600)
    loans.assign(leak=loans["default"]).to_csv("loans.csv", index=False)
    risk = expit(rng.normal(-1, 1.5, 2000))
    scores = {"risk": risk, "backwards": 1 - risk, "chance": np.arange(2000) % 7 / 7, "overconfident": risk**12}
    scores |= {"decided": risk > 0.5, "tied": risk.round() / 2, "percent": 100 * risk}
    made_up.frame(2000)[["sex"]].assign(y=rng.random(2000) < risk, **scores).to_csv("scores.csv", index=False)
    return lambda command: cli(*command.split(), "--json")


def test_every_check_has_a_case():
    assert {code for code, *_ in CASES} == {check.code for check in CHECKS} | ABOUT_THE_PAIR


@pytest.mark.parametrize(("code", "command", "at_fault", "sound"), CASES, ids=[code for code, *_ in CASES])
def test_a_check_is_raised_by_its_fault_and_not_without_it(run, code, command, at_fault, sound):
    raised = run(f"{command} {at_fault}")
    first, *_ = (check for check in raised.json["checks"] if check["code"] == code)
    assert first["severity"] == ("note" if code in ("poor-calibration", "partial-gap") else "warning")
    assert code in ABOUT_THE_PAIR or f"Warning: {first['message']}" in raised.err
    assert code not in run(f"{command} {sound}").checks


@pytest.mark.parametrize(
    "command",
    [
        f"{EVALUATE} --score risk",
        "train adult --preset improved",
        "study adult --preset improved",
        "report adult --preset improved -o r.html",
    ],
)
def test_a_sound_result_has_an_empty_list_of_checks(run, command):
    assert run(command).json["checks"] == []
