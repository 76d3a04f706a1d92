"""The protocol, and the shipped reference."""

from dataclasses import replace
from itertools import product

import made_up
import numpy as np
import pandas as pd
import pytest

from dpfair import paths
from dpfair.analysis import claims, remedies, search
from dpfair.analysis.arms import STUDY_ROLES, Role, at_epsilon, load_arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.request import Request, changes_for, resolve_setting
from dpfair.data import catalog
from dpfair.jobs import estimate
from dpfair.jobs.estimate import Hardware
from dpfair.jobs.retrain import is_stored, required_runs
from dpfair.jobs.runner import Runner
from dpfair.settings.setting import Network, Privacy, RunSpec, Setting, run_specs
from dpfair.settings.view import View
from dpfair.store.receipts import receipt_for
from dpfair.store.results import Store
from dpfair.store.stored_form import content_key, spec_to_json
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.study_preset import STUDY
from dpfair.views.study import beside_published

REFERENCE = Store(paths.REFERENCE)
FLOORS = {"adult": (0.905, 0.9), "lsac": (0.82, 0.775), "acs-income": (0.875, 0.865), "acs-employment": (0.82, 0.815)}


def shipped(name):
    (info,) = REFERENCE.infos(name)
    return info, REFERENCE.study(info)


def test_the_quick_grid_is_the_releases():
    """Other networks would orphan the fits in users' caches."""
    info = made_up.dataset().info
    digest = content_key(
        [spec_to_json(RunSpec(setting)) for setting in STUDY.grid(info.train_rows, True, True, quick=True)]
    )
    assert digest == "4fa513a2041c07963472f82a"


def test_the_grid_is_the_studys(workspace):
    info = catalog.load("adult", workspace.data_dir).info
    plain, private = (STUDY.grid(info.train_rows, private, True) for private in (False, True))
    assert (len(set(plain)), len(set(private))) == (288, 864)
    assert {setting.network.batch_size for setting in private} == {256, 512}
    assert set(STUDY.grid(info.train_rows, True, True, quick=True)) < set(private)


class Scripted:
    """A store whose fits have a known AUC, and a wide gap exactly where the AUC is high."""

    def __init__(self):
        self.asked = set()

    def fit(self, info, spec):
        network = spec.setting.network
        auc = 0.8 - abs(np.log10(network.learning_rate) + 2) / 10 + network.hidden_blocks / 100 - network.dropout / 99
        auc += (network.optimizer == "adam") / 1e3 + (network.activation == "tanh") / 1e4 + network.batch_size / 1e8
        return {"auc": np.nan if (network.hidden_blocks, spec.fold) == (3, 4) else auc, "demographic_parity_gap": auc}


@pytest.mark.parametrize(("depth", "fits"), [("screened", 288 + 29 * 4), ("exhaustive", 288 * 5)])
def test_mean_auc_alone_picks_the_winner_and_a_diverged_fit_disqualifies(workspace, depth, fits):
    store, info = Scripted(), catalog.load("adult", workspace.data_dir).info
    winner, trials = search.search(store, info, False, True, depth, store.asked.update)
    assert winner == Setting(Network(hidden_blocks=2, dropout=0, activation="tanh"))
    assert (len(store.asked), trials["winner"].sum()) == (fits, 1)
    search.search(store, info, False, True, "quick", (shallow := set()).update)
    assert {spec for spec in shallow if spec.fold == 0} < store.asked


def test_test_rows_cannot_affect_the_choice(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "dpfair.training.study_preset.default_network", lambda rows: Network(batch_size=64, epochs=2, width=8)
    )
    dataset = made_up.dataset(400)
    test, features, labels = dataset.split()[1], dataset.features.copy(), dataset.labels.copy()
    features.iloc[test] = made_up.dataset(400, seed=9).features.iloc[test]
    features.loc[test, "income"] *= -1000
    labels[test] = 1 - labels[test]
    same_rows = np.isin(np.arange(400), test)
    spoiled = replace(dataset, features=features, labels=labels, sensitive=features[["sex"]], held_out=same_rows)
    found = []
    for rows in (dataset, spoiled):
        store = Store(tmp_path)
        found.append(
            search.search(store, rows.info, False, True, "quick", Runner(store, rows, Hardware(jobs=1)).ensure_trained)
        )
    assert spoiled.info.fingerprint != dataset.info.fingerprint
    assert found[0][0] == found[1][0]
    pd.testing.assert_frame_equal(found[0][1], found[1][1])


def test_each_fold_is_calibrated_for_its_own_size(workspace, stored, monkeypatch):
    asked = []

    def recorded(store, setting, rows, unit):
        asked.append(rows)
        return receipt_for(store, setting, rows, unit=unit)

    monkeypatch.setattr("dpfair.jobs.runner.receipt_for", recorded)
    setting = Setting(Network(epochs=1, batch_size=32), Privacy(5))
    Runner(workspace.store, stored).ensure_trained([RunSpec(setting, 0, fold) for fold in (0, None)])
    assert asked == [384, 480]


def test_stacks_hold_every_run_once_and_one_shape_each(workspace):
    info = catalog.load("adult", workspace.data_dir).info
    specs = [RunSpec(s, fold, fold) for s, fold in product(STUDY.grid(info.train_rows, True, True)[::5], range(2))]
    cut = estimate.make_stacks(info, specs, workers=2)
    assert sorted(map(repr, sum(cut, ()))) == sorted(map(repr, specs))
    assert all(len({(spec.fold, spec.setting.shape) for spec in piece}) == 1 for piece in cut)


@pytest.mark.parametrize("name", FLOORS)
def test_the_reference_is_whole_and_reaches_the_floors(workspace, name):
    info, study = shipped(name)
    assert is_stored(REFERENCE, info, "screened")
    required = set(required_runs(study, with_slider_stops=True))
    assert len({spec.setting for spec in required}) >= 49
    for spec in required:
        run = REFERENCE.run(info, spec)
        assert run.logits.shape == (info.test_rows,)
        if spec.setting.privacy and (target := spec.setting.privacy.target_epsilon):
            assert 0.98 * target <= run.receipt.epsilon <= target
    measured = workspace.open(info.about.name).study_comparison("study", View()).metrics
    for arm, floor in zip((Role.BASELINE, Role.TUNED_DP), FLOORS[name], strict=True):
        auc = measured[arm].mean("auc")
        assert auc == pytest.approx(study.fairlearn[arm]["overall_auc"])
        assert auc >= floor
    rules = remedies.load_rules(REFERENCE, info, study.winner(True, True))
    assert len({arm.receipt.epsilon for arm in rules}) == 1 < len(rules)


IMPROVED_FLOORS = {
    "adult": (0.905, 0.910),
    "lsac": (0.835, 0.842),
    "acs-income": (0.868, 0.882),
    "acs-employment": (0.835, 0.844),
}
"""The least AUC at ε 1 and at ε 5."""


@pytest.mark.parametrize("name", IMPROVED_FLOORS)
def test_the_improved_preset_ships_whole_and_loses_little(name):
    info, _ = shipped(name)
    study = REFERENCE.study(info, "improved")
    assert all(REFERENCE.has(info, spec) for spec in required_runs(study, with_slider_stops=True))
    trials = study.trials[study.trials["private"] & study.trials["with_sensitive"]]
    default = IMPROVED.default_setting(info.train_rows, private=True).network
    assert (trials.iloc[0]["learning_rate"], trials.iloc[0]["folds"]) == (default.learning_rate, 5)
    assert trials["winner"].to_numpy()[(trials["auc"] - trials["brier"]).argmax()]

    settings = [study.winner(False, True), *(at_epsilon(study.winner(True, True), e) for e in (1, 5))]
    arms = [load_arm(REFERENCE, info, setting, 5, name=str(at)) for at, setting in enumerate(settings)]
    baseline, at_1, at_5 = Comparison(info, arms, View()).metrics.values()
    assert all(arm.receipt.covers_encoding for arm in arms[1:])
    assert at_1.mean("auc") >= IMPROVED_FLOORS[name][0]
    assert at_5.mean("auc") >= IMPROVED_FLOORS[name][1]
    assert at_5.mean("brier") <= baseline.mean("brier") + 0.01


@pytest.mark.slow
def test_a_retrained_improved_run_agrees_with_the_shipped_one(workspace, cache):
    adult, local = catalog.load("adult", workspace.data_dir), Store(cache)
    spec = RunSpec(REFERENCE.study(adult.info, "improved").winner(True, True))
    Runner(local, adult, Hardware(jobs=1)).ensure_trained([spec])
    here, there = (store.run(adult.info, spec).logits.astype(float) for store in (local, REFERENCE))
    assert np.corrcoef(here, there)[0, 1] > 0.999


def test_the_reference_is_small_and_holds_no_weights():
    entries = list(paths.REFERENCE.rglob("*.npz"))
    assert sum(entry.stat().st_size for entry in entries) < 52e6
    assert not any(b"weights.npy" in entry.read_bytes() for entry in entries)


@pytest.mark.parametrize("name", ["lsac", "acs-income", "acs-employment"])
def test_the_recipes_still_give_the_references_rows(real_data, name):
    assert catalog.load(name, real_data).info == shipped(name)[0]


def test_a_retrained_adult_arm_agrees_with_the_shipped_one(workspace, cache):
    (info, study), adult, local = shipped("adult"), catalog.load("adult", workspace.data_dir), Store(cache)
    assert adult.info == info
    setting = study.winner(True, True)
    Runner(local, adult, Hardware(jobs=1)).ensure_trained(run_specs([setting], 5))
    both = [load_arm(store, info, setting, 5, name=name) for name, store in (("shipped", REFERENCE), ("here", local))]
    theirs, ours = Comparison(info, both, View()).metrics.values()
    assert both[1].receipt.noise_multiplier == pytest.approx(both[0].receipt.noise_multiplier, rel=1e-3)
    assert ours.mean("auc") == pytest.approx(theirs.mean("auc"), abs=5e-4)
    # Rounding differs between processors, but a run stays far closer to its own seed's than to another's.
    same_seed = np.abs(ours.scores.values - theirs.scores.values).mean()
    assert same_seed < 0.5 * np.abs(ours.scores.values - np.roll(theirs.scores.values, 1, axis=0)).mean()


@pytest.mark.slow
def test_the_two_engines_agree_on_adult(workspace, cache):
    adult, store, aucs = catalog.load("adult", workspace.data_dir), Store(cache), {}
    for engine, runs in (("stacked", 8), ("opacus", 4)):
        setting = Setting(Network(), Privacy(5), engine=engine)
        Runner(store, adult).ensure_trained(run_specs([setting], runs))
        aucs[engine] = (
            Comparison(adult.info, [load_arm(store, adult.info, setting, runs)], View()).metrics[""].per_run("auc")
        )
    print(aucs)
    assert min(aucs["stacked"].mean(), aucs["opacus"].mean()) >= 0.9
    assert aucs["stacked"].min() <= aucs["opacus"].mean() <= aucs["stacked"].max()


def test_your_setting_is_shown_once_where_it_is_a_study_arm(workspace):
    same, other = (workspace.open("lsac").answer(Request("lsac", changes)) for changes in ({}, {"target_epsilon": 3}))
    assert [arm.role for arm in same.all_arms.arms] == [*STUDY_ROLES, Role.BOOSTED_TREES]
    assert (same.selected.role, same.selected.runs) == (Role.TUNED_DP, 10)
    assert [arm.role for arm in other.all_arms.arms] == [*STUDY_ROLES, Role.BOOSTED_TREES, Role.SELECTED]
    assert other.all_arms.missing == other.selected.missing
    assert len(other.selected.missing) == 5


def test_claims_follow_the_runs_and_new_york_tests_none(workspace):
    studies = dict(map(shipped, FLOORS))
    results = claims.check_claims(REFERENCE, studies)
    assert {result.claim for result in results} == set(claims.Claim)
    new_york = {result.outcome for result in results if result.info.about.name == "acs-employment"}
    assert new_york == {claims.ClaimOutcome.OTHER_ROWS}
    assert len(beside_published(studies)[1].rows) == 12

    info, _ = shipped("acs-income")
    real = dict(
        zip(
            STUDY_ROLES, workspace.open(info.about.name).study_comparison("study", View()).metrics.values(), strict=True
        )
    )
    swapped = {**real, Role.BASELINE_DP: real[Role.TUNED_DP], Role.TUNED_DP: real[Role.BASELINE_DP]}
    test = claims.TESTS[claims.Claim.BASELINE_DP_DOES_POORLY]
    assert test.run(claims.StudyResults(info, real, {}, []))[0] is claims.ClaimOutcome.BORNE_OUT
    assert test.run(claims.StudyResults(info, swapped, {}, []))[0] is claims.ClaimOutcome.NOT_BORNE_OUT


def test_choosing_a_clipping_rule_finds_its_shipped_arm(workspace):
    def setting_of(changes):
        return workspace.open("adult").setting(Request("adult", changes))

    info, study = shipped("adult")
    for arm in remedies.load_rules(REFERENCE, info, study.winner(True, True))[1:]:
        assert setting_of({"clipping": arm.name}) == arm.setting
        assert setting_of({"clipping": arm.name, "learning_rate": 7}).network.learning_rate == 7


@pytest.mark.parametrize("name", FLOORS)
def test_every_shipped_setting_comes_back_from_its_changes(name):
    info, study = shipped(name)
    settings = {spec.setting for spec in REFERENCE.specs(info)}
    settings.add(study.winner(True, True).with_privacy(clipping="global-adapt"))  # not at that rule's own rate
    for setting in settings:
        assert resolve_setting(REFERENCE, info, Request(name, changes_for(REFERENCE, info, setting))) == setting
    assert changes_for(REFERENCE, info, study.winner(True, True)) == {"preset": "study", "with_sensitive": True}
