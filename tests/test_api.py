"""The public Python surface."""

import made_up
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import dpfair


def test_a_dataframe_from_training_to_a_metric_frame():
    dataset = dpfair.load(made_up.frame(), target="paid", sensitive="sex")
    baseline, private = dpfair.train(dataset, private=False), dpfair.train(dataset, noise=2, clip=0.5, name="Mine")
    comparison = dpfair.compare(baseline, private, min_count=5)
    assert (baseline.receipt, private.receipt["clip_norm"]) == (None, 0.5)
    assert list(comparison.overall().index) == ["Baseline", "Mine"]
    gaps = comparison.overall()["demographic_parity_gap"]
    assert comparison.verdicts().loc["demographic_parity", "change"] == pytest.approx(gaps["Mine"] - gaps["Baseline"])
    theirs = np.mean([comparison.metric_frame(run=run).by_group["fnr"] for run in range(5)], axis=0)
    np.testing.assert_allclose(comparison.groups().query("arm == 'Mine' and metric == 'fnr'")["value"], theirs)
    assert len(comparison.chart().to_dict()["concat"]) == 4
    assert comparison.sentences()[0] in comparison.report()
    with pytest.raises(dpfair.DpfairError, match="other rows"):
        dpfair.compare(dpfair.train(dpfair.load("adult")), private)


def test_the_classifier_passes_scikit_learns_checks():
    check_estimator(dpfair.DPClassifier(private=False, epochs=40, width=16, random_state=0), on_skip=None)


def test_the_classifier_is_repeatable_only_with_a_seed():
    table = made_up.frame()
    X, y = table[["debt"]].assign(income=(table["income"] - 50) / 10), table["paid"]
    secure, seeded = dpfair.DPClassifier(noise=1), dpfair.DPClassifier(noise=1, random_state=3)
    (a, b), (c, d) = ([clone(model).fit(X, y).predict_proba(X) for _ in range(2)] for model in (secure, seeded))
    assert (np.array_equal(a, b), np.array_equal(c, d)) == (False, True)
    assert seeded.fit(X, y).score(X, y) > 0.75
    assert (seeded.receipt_["sample_rate"], seeded.receipt_["noise_multiplier"]) == (32 / 600, 1)
