"""The membership attack: blind where there is nothing to find, and sharp where there is."""

import json
import zipfile
from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest
from paging import offers, opened, plotted, text
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.analysis import exposure
from dpfair.analysis.arms import Arm
from dpfair.data.dataset import Dataset
from dpfair.jobs.kinds import AttackJob
from dpfair.privacy import accountant, attacks, receipt
from dpfair.settings.setting import Network, Privacy, Setting
from dpfair.settings.view import View
from dpfair.views.privacy import attack_sentences

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OVERFIT = Network(width=64, dropout=0, batch_size=32, epochs=40)


@pytest.fixture
def noise(workspace):
    """Rows whose labels no column predicts, so that all a network can do is remember them."""
    rng, rows = np.random.default_rng(0), made_up.frame(400)
    rows = rows.assign(paid=rng.integers(2, size=400), **{f"x{at}": rng.normal(size=400) for at in range(8)})
    return workspace.add_dataset(dpfair.load(rows, target="paid", sensitive=["sex", "town"]))


def attacked(workspace, dataset, setting, **view):
    workspace.worker.start(AttackJob(dataset.about.name, (setting,)))
    arms = [Arm("Model", None, setting)] * 3
    return exposure.load_attack(workspace.store, dataset.info, arms, View(**view)).attacked["private"]


def test_the_scores_are_those_of_a_loop_that_leaves_each_pair_out():
    when_in, when_out = np.random.default_rng(0).normal(size=(2, 6, 4))
    found = np.array(attacks.attack_scores(when_in, when_out))
    for pair, row in np.ndindex(6, 4):
        seen, unseen = np.delete(when_in[:, row], pair), np.delete(when_out[:, row], pair)
        spread = np.sqrt((seen.var(ddof=1) + unseen.var(ddof=1)) / 2 + 1e-4)
        observed = np.array([when_in[pair, row], when_out[pair, row]])
        np.testing.assert_allclose(found[:, pair, row], (observed - (seen.mean() + unseen.mean()) / 2) / spread)
    expected = roc_auc_score(np.repeat([1, 0], 24), found.ravel())
    assert attacks.exposure(*found).auc == pytest.approx(expected)


def test_a_faint_leak_is_found_almost_as_well_as_by_an_attacker_who_knows_each_rows_mean():
    rng, rise = np.random.default_rng(2), 0.1
    when_in, when_out = 3 * rng.normal(size=5000) + rng.normal(size=(2, attacks.PAIRS, 5000))
    found = attacks.exposure(*attacks.attack_scores(when_in + rise, when_out)).auc
    assert found == pytest.approx(norm.cdf(rise / np.sqrt(2)), abs=0.004)


@pytest.mark.parametrize("rows", [20, 300])
def test_where_membership_changes_nothing_the_interval_holds_a_half(rows):
    rng, held = np.random.default_rng(1), []
    for _ in range(300):
        logits = 3 * rng.normal(size=rows) + rng.lognormal(size=rows) * rng.normal(size=(2, attacks.PAIRS, rows))
        low, high = exposure.interval(attacks.exposure(*attacks.attack_scores(*logits)))
        held.append(low <= 0.5 <= high)
    assert 0.92 <= np.mean(held) <= 0.98


def test_models_that_saw_none_of_the_rows_give_a_half_in_every_group(workspace, noise, monkeypatch):
    real = Dataset.scoring_all

    def trained_on_strangers(dataset, trained_on):
        rows, size = real(dataset, trained_on), len(trained_on)
        rng = np.random.default_rng(np.flatnonzero(trained_on))
        strangers = {name: rng.choice(column[:size], len(column) - size) for name, column in rows.features.items()}
        features = pd.concat([rows.features[:size], pd.DataFrame(strangers).astype(rows.features.dtypes)])
        return replace(
            rows, features=features, labels=np.append(dataset.labels, rng.integers(2, size=trained_on.sum()))
        )

    monkeypatch.setattr(Dataset, "scoring_all", trained_on_strangers)
    for column in (None, "sex", "town"):
        found = attacked(workspace, noise, Setting(OVERFIT), group_by=column)
        for each in (found.everyone, *found.groups.values()):
            low, high = exposure.interval(each, len(found.groups))
            assert low <= 0.5 <= high
        assert not found.leaks
        assert not found.exposed_groups


def test_a_network_made_to_overfit_is_caught_and_privacy_keeps_it_under_the_bound(workspace, noise):
    plain = attacked(workspace, noise, Setting(OVERFIT))
    assert plain.everyone.auc > 0.8
    assert len(plain.exposed_groups) == len(plain.groups) == 8
    private = attacked(workspace, noise, Setting(OVERFIT, Privacy(target_epsilon=1)))
    assert private.everyone.auc < private.bound.auc < 0.6


def test_only_aggregates_are_stored_and_none_of_a_handful_of_people(workspace, cache):
    rows = made_up.frame(400)
    rows.loc[:4, "town"] = "hamlet"
    dataset = workspace.add_dataset(dpfair.load(rows, target="paid", sensitive="town"))
    attacked(workspace, dataset, Setting(Network(width=4, epochs=1)))
    (file,) = (path for path in (cache / "results").rglob("*.npz") if path.name != "sheet.npz")
    assert zipfile.ZipFile(file).namelist() == ["meta.json"]
    stored = json.loads(zipfile.ZipFile(file).read("meta.json"))
    assert sorted(each["rows"] for each in stored["groups"].values()) == sorted(rows["town"].value_counts()[:4])


def test_the_bound_on_auc_is_the_gaussian_mechanisms():
    budget = accountant.spend(1, 1, 2, 1e-5)
    assert 0 <= receipt.best_auc(budget) - norm.cdf(0.5 / np.sqrt(2)) < 0.005


@pytest.mark.parametrize("preset", ["study", "improved"])
@pytest.mark.parametrize("epsilon", [1, 5])
@pytest.mark.parametrize("name", ["adult", "lsac", "acs-income", "acs-employment"])
def test_the_attack_ships_and_stays_under_the_bound(cli, monkeypatch, name, epsilon, preset):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    found = cli("attack", name, "--epsilon", epsilon, "--preset", preset, "--group-by", "sex", "--json").json
    assert list(found["arms"]) == ["baseline", "boosted_trees", "private"]
    private = found["arms"]["private"]
    assert private["tpr_at_1pct_fpr"] < found["bound"]["tpr_at_1pct_fpr"]
    assert [list(group) for group in private["groups"]] == [["group", "n", "auc", "low", "high"]] * 2
    assert max(group["high"] for group in private["groups"]) < found["bound"]["auc"]


@pytest.mark.slow
def test_every_page_gives_what_the_attack_measured_beside_the_bound(cli):
    found = cli("attack", "acs-income", "--json").json
    measured = [round(100 * found["arms"][arm]["auc"]) for arm in ("baseline", "private")]
    assert "{} times in 100 without privacy, and {} with it".format(*measured) in text(opened(data="acs-income"))
    for page in (opened("pages/Privacy.py", data="acs-income"), opened(data="acs-income", present="1", step="buys")):
        bars = next(table for table in plotted(page) if "colour" in table)
        assert (100 * bars["share"]).tolist() == pytest.approx([100, 100 * found["bound"]["auc"], *measured], abs=1.5)
    assert offers(opened("pages/Privacy.py", clip="0.1"), "Run the attack")
    assert "our attack" not in text(opened(clip="0.1"))


@pytest.mark.slow
def test_a_stored_weaker_attack_opens_and_does_not_pass_for_the_new_one(workspace, noise, cli, cache, monkeypatch):
    command = "attack", noise.about.name, "--width", 4, "--epochs", 1, "--json"
    fresh = cli(*command).json
    (folder,) = cache.glob(f"results/*/*/{exposure.TOPIC}")
    folder.rename(folder.with_name("attacks"))
    choices = {"data": noise.about.name, "preset": "study", "width": "4", "epochs": "1"}
    page = opened("pages/Privacy.py", **choices)
    assert offers(page, "Run the attack")
    assert "weaker" in text(page)
    assert "What this privacy buys" not in text(page)
    with monkeypatch.context() as patch:
        patch.setattr(type(workspace), "is_available", lambda *_: False)
        stored = cli(*command).json["arms"]["private"]
    assert stored == {**fresh["arms"]["private"], "score": "two-sided"}
    with monkeypatch.context() as patch:
        patch.setenv("DPFAIR_READ_ONLY", "1")
        assert cli(*command).json["arms"]["private"] == stored
    assert cli(*command).json == fresh


def test_an_attack_on_too_few_rows_is_not_called_a_failure():
    few = exposure.AttackedArm(Arm("Baseline", None), 24, attacks.Exposure(120, 0.531, 0.02, 0.01), {}, None, False)
    attack = exposure.Attack(None, {"baseline": few, "private": few}, [])
    said = " ".join(attack_sentences(attack, exposure.Bound(2, 0.64, 0.03)))
    assert "too few to tell" in said
    assert "next to nothing" not in said
    assert "No group" not in said
