"""Boosted trees, through the same store, runner, search and commands as the network."""

from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import dpfair
from dpfair.analysis.search import cross_validate
from dpfair.jobs.runner import Runner
from dpfair.settings.setting import RunSpec, Setting
from dpfair.store import files
from dpfair.training.boosted_trees import BoostedTrees

TREES = Setting(BoostedTrees())


def logits(workspace, dataset, setting=TREES, seed=0):
    Runner(workspace.store, dataset).ensure_trained([spec := RunSpec(setting, seed)])
    return workspace.store.run(dataset.info, spec).logits


@pytest.mark.parametrize("with_sensitive", [True, False])
def test_a_run_is_scikit_learns_model_of_the_training_rows(workspace, with_sensitive):
    dataset = made_up.dataset(1500)
    train, test = dataset.split()
    features = dataset.features if with_sensitive else dataset.features.drop(columns="sex")
    theirs = HistGradientBoostingClassifier(max_iter=500, max_leaf_nodes=15, early_stopping=True, random_state=3)
    theirs.fit(features.iloc[train], dataset.labels[train])
    ours = logits(workspace, dataset, replace(TREES, with_sensitive=with_sensitive), seed=3)
    np.testing.assert_allclose(ours, theirs.decision_function(features.iloc[test]), rtol=1e-3, atol=1e-3)


def test_few_rows_missing_values_and_hundreds_of_categories_are_no_obstacle(workspace):
    dataset = made_up.dataset(1500)
    awkward = dataset.features.assign(
        debt=dataset.features["debt"].where(np.arange(1500) % 7 > 0),
        empty=np.nan,
        **{f"one value {row}": np.where(np.arange(1500) == row, 1.0, np.nan) for row in range(40)},
        postcode=pd.Categorical((np.arange(1500) % 700).astype(str)),
    )
    assert np.isfinite(logits(workspace, replace(dataset, features=awkward))).all()
    assert np.isfinite(logits(workspace, made_up.dataset(14))).all()


def test_with_no_column_left_the_error_is_the_networks(workspace):
    dataset = made_up.dataset()
    with pytest.raises(dpfair.DpfairError, match="No column is left"):
        logits(workspace, replace(dataset, features=dataset.sensitive), replace(TREES, with_sensitive=False))


def test_on_adult_they_beat_the_network_and_pair_with_its_runs(cli):
    trees = cli("train", "adult", "--model", "boosted-trees", "--no-privacy", "--runs", 1, "--json").json
    assert trees["privacy"] is None
    assert trees["overall"]["auc"] > 0.92
    network, stored = dpfair.train("adult"), dpfair.train("adult", model="boosted-trees", private=False, runs=1)
    aucs = dpfair.compare(stored, network).overall()["auc"]
    assert aucs["boosted-trees"] == trees["overall"]["auc"]
    assert aucs["boosted-trees"] > aucs[network.name] + 0.01


def test_cross_validation_takes_any_kind_of_model(workspace, stored):
    cross_validate(workspace.store, stored.info, [TREES], 5, Runner(workspace.store, stored).ensure_trained)
    assert np.mean([workspace.store.fit(stored.info, RunSpec(TREES, fold, fold))["auc"] for fold in range(5)]) > 0.85


def test_a_run_of_an_unknown_kind_is_passed_over_and_left_alone(workspace, stored, cache):
    logits(workspace, stored)
    meta, arrays = files.read_entry(run_file := next(cache.rglob("runs/*.npz")))
    assert meta["spec"]["setting"]["network"] is None  # which is how the release tells that a newer dpfair wrote it
    meta["spec"]["setting"]["model"]["kind"] = "forest"
    files.write_entry(newer := run_file.with_stem("0" * 24), meta, arrays)
    assert workspace.store.specs(stored.info) == [RunSpec(TREES)]
    assert newer.exists()
