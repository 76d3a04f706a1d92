"""Training towards parity: its step, its guarantee, what it achieves, and how its price is told."""

import json
import re
import runpy
from dataclasses import replace

import compare_fairlearn
import dp_accounting
import made_up
import numpy as np
import pytest
import torch
from fairlearn.metrics import demographic_parity_difference, false_positive_rate_difference
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from paging import every_view, offers, opened, plotted, text
from test_engine import EXAMPLES, ROWS, Twin, device, plan  # noqa: F401  (device is a fixture)

import dpfair
from dpfair.charts.tradeoffs import Remedy
from dpfair.data.encoding import INPUT_LIMIT
from dpfair.engine.stacked_engine import Multipliers, Trainer
from dpfair.settings.setting import Constraint

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("reports_without_charts")]

LOANS = made_up.credit(6000).drop(columns="old")
QUICK = {"preset": "improved", "noise": 1, "width": 16, "epochs": 20, "learning_rate": 0.01, "evaluate_on": "all"}
CONSTRAINTS = [
    Constraint(),
    Constraint("equal-opportunity", tolerance=0.1),
    Constraint("equal-opportunity", selection_rate=0.3, favours_positive=False),
]


def constrained(constraint, **options):
    one = plan(**options)
    return replace(one, setting=replace(one.setting, preset="improved", constraint=constraint))


def loans(**more):
    return dpfair.load(LOANS, **{"target": "default", "sensitive": "sex", **more})


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_step_matches_per_row_autograd_of_the_lagrangian(device, constraint):  # noqa: F811
    clip, one = 2.5, constrained(constraint, clip=2.5, noise=0.5)
    trainer, twin = Trainer(EXAMPLES, [one], device), Twin(one)
    trainer.multipliers.values[0, :2], trainer.multipliers.cut_off[:] = (
        (0.9, -1.4),
        0.2 * bool(constraint.selection_rate),
    )
    logits = []
    twin.module.register_forward_hook(lambda _, __, output: logits.append(output[:, 0]))
    for _ in range(5):
        multipliers, cut_off = trainer.multipliers.values[0].copy(), trainer.multipliers.cut_off.item()
        losses = twin.losses()
        is_about = (EXAMPLES.labels[twin.rows] == constraint.favours_positive) | (constraint.notion == "parity")
        weights = torch.tensor(multipliers[EXAMPLES.groups[twin.rows]] * is_about)
        lagrangian = losses + 4 * weights * torch.sigmoid(logits[-1] - cut_off)
        by_row = [torch.autograd.grad(each, list(twin.module.parameters()), retain_graph=True) for each in lagrangian]
        gradients = np.array([torch.cat([each.t().reshape(-1) for each in row]).numpy() for row in by_row])
        twin.normal(6)  # the noise on the counts
        noise = (0.5**-2 - 5.0**-2) ** -0.5 * clip * twin.normal(twin.layout.size)
        trainer.noisy_sum()
        expected = np.minimum(1, clip / np.linalg.norm(gradients, axis=1)) @ gradients + noise
        np.testing.assert_allclose(trainer.stack.grads[0].cpu(), expected, atol=2e-4)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    extreme=st.lists(st.floats(-INPUT_LIMIT, INPUT_LIMIT, width=32), min_size=5, max_size=5),
    multipliers=st.tuples(st.floats(-3, 3), st.floats(-3, 3)),
    added=st.integers(4, ROWS - 1),
)
def test_one_more_row_moves_one_count_by_one_and_the_sum_by_at_most_the_clip(constraint, extreme, multipliers, added):
    value = EXAMPLES.inputs.value.copy()
    value[added] = extreme
    examples = replace(EXAMPLES, inputs=replace(EXAMPLES.inputs, value=value))
    sums, counts, states = [], [], []
    for rows in ([1, 2, 3, added], [1, 2, 3]):
        trainer = Trainer(examples, [constrained(constraint, clip=0.1, dropout=0)])
        trainer.multipliers.values[0, :2] = multipliers
        trainer._add_count_noise = lambda exact: counts.append(exact) or torch.tensor([[40.0, 9, 12, 30, 5, 5]])
        trainer.clipped_sum([np.array(rows)])
        sums.append(trainer.stack.grads[0].clone())
        states.append({name: np.copy(each) for name, each in vars(trainer.multipliers).items()})
    assert (sums[0] - sums[1]).norm() <= 0.1 * (1 + 1e-3)
    assert sorted((counts[0] - counts[1])[0].tolist()) == [0, 0, 0, 0, 0, 1]
    np.testing.assert_equal(*states)  # given the same noisy counts, the rows leave no trace


def test_the_counts_get_the_noise_that_the_receipt_charges_for_and_dp_accounting_confirms_epsilon():
    receipt = dpfair.train(loans(), preset="improved", epsilon=1, epochs=3, runs=1, constraint="parity").receipt
    steps = receipt["releases"][0]
    assert steps["what"] == "gradients and group counts"
    assert (receipt["gradient_noise"] ** -2 + receipt["count_noise"] ** -2) ** -0.5 == pytest.approx(
        steps["noise_multiplier"]
    )
    accountant = dp_accounting.pld.PLDAccountant()
    for release in receipt["releases"]:
        event = dp_accounting.GaussianDpEvent(release["noise_multiplier"])
        accountant.compose(dp_accounting.PoissonSampledDpEvent(release["sample_rate"], event), release["count"])
    assert 0.97 < accountant.get_epsilon(receipt["delta"] - receipt["threshold_delta"]) <= receipt["epsilon"] <= 1

    trainer = Trainer(EXAMPLES, [constrained(Constraint(), noise=4)])
    assert trainer._add_count_noise(torch.zeros(1, 20_000)).std() == pytest.approx(12, rel=0.02)


def test_the_noise_of_groups_too_small_to_steer_does_not_steer_the_rest():
    def multipliers_with(tiny_groups):
        rng = np.random.default_rng(0)
        multipliers = Multipliers([Constraint()], 2 + tiny_groups, np.array([[10.0]]), np.array([[4.0]]))
        for step in range(600):
            noise = 10 * np.random.default_rng(step).normal(size=2 * tiny_groups + 2)
            rates = 0.3 + np.array([0.2, -0.2]) - multipliers.values[0, :2]
            large = np.ravel(400 * np.array([1 - rates, rates]).T) + 10 * rng.normal(size=4)
            multipliers.update(np.concatenate([large, noise])[None], 800)
        return multipliers.values[0]

    alone, with_tiny = multipliers_with(0), multipliers_with(100)
    assert with_tiny[:2] == pytest.approx(alone[:2], abs=0.005)
    assert alone[:2] == pytest.approx([0.2, -0.2], abs=0.02)
    assert not with_tiny[2:].any()


@pytest.mark.slow
@pytest.mark.parametrize(("tolerance", "rule"), [(0, {}), (0.1, {}), (0, {"approve": 0.6, "favourable": "negative"})])
def test_the_gap_comes_down_to_the_tolerance_at_the_rule_that_was_trained_for(tolerance, rule):
    gaps = []
    for more in ({}, {"constraint": "parity", "tolerance": tolerance, **rule}):
        scores = dpfair.train(loans(), runs=1, **QUICK, **more).scores()[0]
        selected = scores > (scores.quantile(0.6) if rule else 0.5)
        gaps.append(demographic_parity_difference(selected, selected, sensitive_features=LOANS["sex"]))
    assert gaps[0] > 0.2
    assert gaps[1] == pytest.approx(tolerance, abs=0.03)


@pytest.mark.slow
def test_equal_opportunity_is_about_the_favourable_outcome():
    gaps = []
    for more in ({}, {"constraint": "equal-opportunity", "favourable": "negative"}):
        declined = dpfair.train(loans(), runs=1, **QUICK, **more).scores()[0] > 0.5
        gaps.append(
            false_positive_rate_difference(LOANS["default"] == "yes", declined, sensitive_features=LOANS["sex"])
        )
    assert gaps[1] < 0.02 < 0.08 < gaps[0]


def test_another_rule_is_warned_of():
    result = dpfair.train(loans(), runs=1, **{**QUICK, "evaluate_on": "test"}, constraint="parity", approve=0.3)
    others = [{}, {"approve": 0.4}, {"approve": 0.3, "favourable": "negative"}]
    for rule in (*others, {"approve": 0.3}, {"approve": 0.7, "favourable": "negative"}):
        assert ("holds only at the rule" in dpfair.compare(result, **rule).report()) == (rule in others)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--constraint", "parity"], "Add --preset improved"),
        (["--preset", "improved", "--tolerance", 0.1], "needs a constraint"),
        (["--preset", "improved", "--constraint", "parity", "--constrain-by", "age"], "Choose one of: sex, race"),
        (["--preset", "improved", "--constraint", "parity", "--clipping", "per-group"], "cannot be combined"),
    ],
)
def test_a_constraint_that_cannot_be_trained_is_refused(cli, flags, cause):
    assert cause in cli("train", "adult", *flags).err


def test_the_price_is_told_with_levelling_down_the_small_groups_and_the_need_for_the_group(cli):
    flags = "train", "acs-income", "--preset", "improved", "--constraint", "parity"
    with_group, without = cli(*flags).out, cli(*flags, "--without-protected").out
    assert "Training towards demographic parity narrows the gap" in with_group
    assert "inputs include sex and race" in with_group
    assert "These groups are that small: Female · American Indian" in with_group
    assert "These groups clearly get fewer favourable decisions: Male · Asian" in with_group
    assert "scores are not probabilities" in with_group
    assert "because the best-off group loses" in without
    assert "No sensitive column is among the model's inputs" in without


@pytest.mark.slow
def test_a_constrained_model_exports_and_decides_evenly(cli, workspace, tmp_path):
    name = workspace.add_dataset(loans()).about.name
    flags = "export", name, "--preset", "improved", "--epsilon", 8, "--constraint", "parity", "--favourable", "negative"
    assert "Leave the threshold at 0.5" in cli(*flags, "--threshold", 0.3, "-o", tmp_path / "model").err
    assert cli(*flags, "--approve", 0.7, "-o", tmp_path / "model").status == 0
    approved = runpy.run_path(str(tmp_path / "model" / "load_model.py"))["decide"](LOANS.to_dict("records"))
    assert LOANS.assign(approved=approved).groupby("sex")["approved"].mean().tolist() == pytest.approx(
        [0.7, 0.7], abs=0.04
    )
    warnings = " ".join(json.loads((tmp_path / "model" / "summary.json").read_bytes())["warnings"])
    assert "not probabilities" in warnings
    assert "holds only at" not in warnings


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "lsac", "acs-income", "acs-employment"])
@pytest.mark.parametrize("choices", [{}, {"preset": "improved", "protected": "0", "remedy_for": "equal-opportunity"}])
def test_the_remedies_ship(name, choices):
    app = opened("pages/Trade-offs.py", data=name, tradeoff="Remedies", **choices)
    (points,) = (table for table in plotted(app) if "remedy" in table)
    assert (points["remedy"] == Remedy.CONSTRAINT).sum() == 3
    assert points.query("is_compared")["remedy"].tolist() == [Remedy.NONE, Remedy.CONSTRAINT]


@pytest.mark.slow
def test_a_remedy_becomes_the_setting_of_every_page():
    app = opened("pages/Trade-offs.py", tradeoff="Remedies", remedy_within="0.05")
    next(button for button in app.button if button.label == "Make it your setting").click().run()
    choices = dict(app.query_params)
    assert (choices["preset"], choices["constraint"], choices["tolerance"]) == ("improved", "parity", "0.05")
    views = every_view(**choices)
    assert "What the constraint changes" in [fold.label for fold in views["overview"].main.expander]
    assert not offers(views["overview"], "Train")
    assert "holds only at the rule" in text(opened(**choices, threshold="0.3"))
    assert "constraint=parity" in text(opened(constraint="parity"))  # the study's network has none


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "most_gap", "least_accuracy"),
    list(zip(compare_fairlearn.CASES, (0.02, 0.06, 0.06), (0.83, 0.835, 0.76), strict=True)),
)
def test_parity_at_epsilon_one_on_every_row(case, most_gap, least_accuracy, request):
    name, column, as_inputs = case
    if name != "adult":
        request.getfixturevalue("real_data")
    dataset = dpfair.load(name)
    decisions = compare_fairlearn.by_dpfair(dataset, column, as_inputs, "parity")
    groups = compare_fairlearn.large_groups(dataset, column)
    gap, accuracy = compare_fairlearn.gap_and_accuracy(decisions, dataset.labels, groups, "parity")
    assert gap <= most_gap
    assert accuracy >= least_accuracy


@pytest.mark.slow
def test_a_constraint_with_nobody_to_steer_says_that_it_does_nothing(cli, workspace, tmp_path):
    name = workspace.add_dataset(dpfair.load(LOANS[:400], target="default", sensitive="sex")).about.name
    flags = name, "--preset", "improved", "--epsilon", 0.5, "--epochs", 2, "--constraint", "equal-opportunity"
    assert cli("export", *flags, "-o", tmp_path / "model").err.count("The constraint does nothing here") == 1
    card = (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")
    assert "The constraint does nothing here" not in card  # which only the groups' exact sizes could tell
    assert int(re.search(r"cannot act on a group with under about ([\d,]+)", card)[1].replace(",", "")) > 200
