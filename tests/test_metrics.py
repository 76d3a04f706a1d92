"""Metrics against Fairlearn, scikit-learn and counts worked by hand."""

import warnings

import fairlearn.metrics as fair
import made_up
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, brier_score_loss, precision_score, roc_auc_score

from dpfair.metrics import group_counts, quality, uncertainty
from dpfair.metrics.by_fairlearn import as_in_the_study, with_group_thresholds
from dpfair.metrics.definitions import METRICS
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping

ROWS = st.lists(
    st.tuples(st.integers(0, 10).map(lambda tenths: tenths / 10), st.integers(0, 1), st.integers(0, 3)),
    min_size=2,
    max_size=60,
)


@settings(max_examples=30)
@given(ROWS, st.sampled_from([0.2, 0.5, 0.7]))
def test_metrics_equal_fairlearn_wherever_both_are_defined(rows, threshold):
    scores, labels, groups = map(np.array, zip(*rows, strict=True))
    ours, decisions = made_up.measured(scores, labels, groups, threshold), (scores > threshold).astype(int)
    metrics = {
        "fpr": fair.false_positive_rate,
        "fnr": fair.false_negative_rate,
        "selection_rate": fair.selection_rate,
        "accuracy": accuracy_score,
        "precision": precision_score,
    }
    with warnings.catch_warnings(action="ignore"):
        frame = fair.MetricFrame(metrics=metrics, y_true=labels, y_pred=decisions, sensitive_features=groups)
    for group, theirs in frame.by_group.iterrows():
        y, score = labels[groups == group], scores[groups == group]
        defined = {"fpr": not y.all(), "fnr": y.any(), "precision": (score > threshold).any()}
        expected = {key: theirs[key] if defined.get(key, True) else np.nan for key in metrics}
        expected |= {
            "auc": roc_auc_score(y, score) if 0 < y.mean() < 1 else np.nan,
            "brier": brier_score_loss(y, score, pos_label=1),
        }
        assert {key: ours.values(key)[0, group] for key in expected} == pytest.approx(expected, nan_ok=True)
    if len(frame.by_group) > 1:
        assert ours.gap("demographic_parity")[0] == pytest.approx(frame.difference()["selection_rate"])
        if all(0 < labels[groups == group].mean() < 1 for group in set(groups)):
            odds = fair.equalized_odds_difference(labels, decisions, sensitive_features=groups)
            assert ours.gap("equalized_odds")[0] == pytest.approx(odds)


def test_a_perfect_classifier_has_no_odds_gap_when_a_group_has_no_positives():
    labels, groups = np.array([0, 1, 0, 1, 0, 0]), np.array([0, 0, 1, 1, 2, 2])
    perfect = made_up.measured(labels, labels, groups)
    assert perfect.gap("equalized_odds")[0] == 0
    assert as_in_the_study(perfect.scores, perfect.grouping)["equalized_odds"] == 1  # Fairlearn's answer


def test_the_minimum_count_is_held_against_each_rates_own_denominator():
    labels = [0, 0, 0, 1, 0, 0, 0, 1, 1, 1]
    arm = made_up.measured([1, 0, 0, 0, 0, 0, 0, 1, 1, 1], labels, [0] * 4 + [1] * 6, min_count=3)
    assert arm.gap("equalized_odds")[0] == pytest.approx(1 / 3)  # the FNR range of 1 rests on one person
    assert np.isnan(arm.gap("auc")[0])
    assert np.isnan(arm.gap("precision")[0])


def test_flips_by_hand():
    arm = made_up.measured([[1, 1], [1, 0], [1, 0]], [0, 1], [0, 0])
    assert arm.mean("flip_rate") == pytest.approx((0 + 2 / 3) / 2)


def test_selected_means_above_the_threshold_and_matching_splits_no_tie():
    logits = made_up.scores([-1, 0, 0, 2], [0, 0, 0, 1], [0] * 4, logits=True)
    assert [logits.selected(t).sum() for t in (0, 0.3, 0.5, 1)] == [4, 3, 1, 0]
    assert [logits.selected_at_rate(rate).sum() for rate in (0, 0.3, 0.6, 1)] == [0, 1, 3, 4]


def test_regrouping_needs_no_new_scores():
    arm = made_up.measured([0.9, 0.2, 0.3, 0.8, 0.7, 0.6], [1, 0, 1, 0, 1, 0], [0, 0, 1, 1, 2, 2])
    merged = GroupMetrics(arm.scores, arm.selected, Grouping(("a", "b"), (0, 1, 0)), 1)
    np.testing.assert_allclose(merged.values("auc"), [[1, 0]])
    np.testing.assert_allclose(merged.values("selection_rate"), [[0.75, 0.5]])


def population(rows, seed=0, shifts=(0, 1)):
    rng = np.random.default_rng(seed)
    groups = rng.integers(len(shifts), size=rows)
    chance = 1 / (1 + np.exp(-rng.normal(np.array(shifts)[groups], 1.5)))
    return chance, (rng.random(rows) < chance).astype(int), groups


def test_the_linearised_auc_follows_an_exact_bootstrap():
    arm = made_up.measured(*population(200, shifts=(0,)))
    (resampler,) = group_counts.row_resamplers((200,))
    exact = [roc_auc_score(arm.scores.labels, arm.scores.values[0], sample_weight=w) for w in resampler.weights[:100]]
    assert np.std(arm.resampled.auc[:100, 0, 0] - exact) < 0.15 * np.std(exact)


@pytest.mark.parametrize("rows", [5000, 120_000], ids=["rows", "bundles"])
def test_resampled_rates_have_the_binomial_spread(rows):
    arm = made_up.measured(*population(rows))
    for metric in ("selection_rate", "fnr"):
        rate, count = arm.values(metric)[0], arm.counts(metric)[0]
        spread = METRICS[metric].value(arm.resampled)[:, 0].std(axis=0)
        np.testing.assert_allclose(spread, np.sqrt(rate * (1 - rate) / count), rtol=0.1)


def test_none_of_three_is_not_certainly_zero():
    arm = made_up.measured([0, 0, 0, 1], [0, 0, 0, 1], [0] * 4)
    np.testing.assert_allclose(uncertainty.group_intervals(arm, "fpr")[:, 0], [0, 0.5615], atol=1e-3)  # Wilson's
    assert uncertainty.group_intervals(arm, "auc")[0, 0] < 0.5


def test_the_noise_floor_of_two_groups_is_a_half_normal_mean():
    arm = made_up.measured(np.tile([0, 1], 400), np.tile([0, 0, 1, 1], 200), np.repeat([0, 1], 400))
    expected = np.sqrt(2 * 0.25 / 400) * np.sqrt(2 / np.pi)
    assert uncertainty.gap_expected_by_chance(arm, "demographic_parity") == pytest.approx(expected, rel=0.1)


def test_curves_agree_with_the_auc_and_a_calibrated_model():
    arm = made_up.measured(*population(20_000), min_count=200)
    areas = [np.trapezoid(curve["y"], curve["x"]) for _, curve in quality.roc_curve(arm).groupby("group")]
    np.testing.assert_allclose(areas, arm.values("auc")[0], atol=0.003)
    bins = quality.calibration_curve(arm)
    assert len(bins) > 15
    np.testing.assert_allclose(bins["x"], bins["y"], atol=0.06)


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_group_thresholds_close_the_gap_and_pass_over_a_one_class_group(constraint):
    scores, labels, groups = population(8000, shifts=(-1, 1))
    whole = made_up.measured([*scores, 0.9, 0.1], [*labels, 1, 1], [*groups, 2, 2], min_count=20)
    before, after, kept = with_group_thresholds(whole, constraint)
    assert after.gap(constraint).mean() < 0.06 < 0.3 < before.gap(constraint).mean()
    assert after.mean("accuracy") < before.mean("accuracy") == pytest.approx(whole.mean("accuracy"), abs=1e-3)
    assert kept == ("group 2",)
    assert after.selected[:, -1].tolist() == [True, False]


def test_group_thresholds_do_not_flatter_small_groups():
    arm = made_up.measured(*population(1600, shifts=np.linspace(-1, 1, 8)), min_count=20)
    after = with_group_thresholds(arm, "demographic_parity")[1]
    assert after.mean("demographic_parity_gap") > 0.7 * uncertainty.gap_expected_by_chance(after, "demographic_parity")
