"""Scoring every row out of fold."""

from dataclasses import replace

import made_up
import measure_coverage
import numpy as np
import pytest
from paging import labels, offers, opened, text
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.data import splits
from dpfair.settings.setting import Network, Privacy, Setting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODELS = {
    "study": {"noise": 1, "epochs": 2},
    "improved": {"preset": "improved", "noise": 1, "epochs": 2},
    "trees": {"model": "boosted-trees", "private": False},
}


def loaded(frame):
    return dpfair.load(frame, target="paid", sensitive=["sex", "town"])


def parts_of(dataset):
    return splits.parts(dataset.labels, splits.held_out(dataset.labels))


def test_the_parts_are_even_in_size_and_label_and_the_first_is_the_test_rows():
    dataset = made_up.dataset(1003)
    parts = parts_of(dataset)
    assert np.flatnonzero(parts == 0).tolist() == sorted(dataset.split()[1])
    assert np.ptp(np.bincount(parts)) <= 2
    assert np.ptp(np.bincount(parts, dataset.labels)) <= 1


@pytest.mark.parametrize("kind", MODELS)
def test_no_row_has_a_say_in_the_model_or_the_encoding_that_scores_its_part(kind):
    frame = made_up.frame(400)
    parts = parts_of(loaded(frame))
    moved = int(np.flatnonzero(parts == 3)[0])
    other = frame.copy()
    other.loc[moved, ["income", "debt"]] = 5000, -300
    first, second = (
        dpfair.train(loaded(each), runs=1, evaluate_on="all", **MODELS[kind]).scores()[0] for each in (frame, other)
    )
    is_same = (first == second).to_numpy()
    assert is_same[(parts == 3) & (frame.index != moved)].all()
    assert not is_same[parts != 3].all()


def test_the_scores_belong_to_their_rows_and_the_test_rows_keep_theirs():
    frame = made_up.frame(800).set_axis(np.arange(800)[::-1] + 7)
    dataset = loaded(frame)
    on_test, on_all = (dpfair.train(dataset, noise=1, runs=2, evaluate_on=rows) for rows in ("test", "all"))
    scores = on_all.scores()
    assert scores.index.equals(frame.index)
    assert scores.loc[on_test.scores().index].equals(on_test.scores())
    found = dpfair.compare(on_all).groups().query("metric == 'auc'").set_index("group")
    for (sex, town), rows in frame.groupby(["sex", "town"]):
        by_run = [roc_auc_score(rows["paid"] == "yes", scores.loc[rows.index, run]) for run in scores]
        assert found.loc[f"{sex} · {town}", ["n", "value"]].tolist() == pytest.approx([len(rows), np.mean(by_run)])
    with pytest.raises(dpfair.DpfairError, match="one was measured on the test rows and one on every row"):
        dpfair.compare(on_test, on_all)


def test_a_run_has_diverged_if_any_of_its_models_has(workspace):
    dataset = loaded(made_up.frame(400))
    dpfair.train(dataset, private=False, runs=2, epochs=1, evaluate_on="all")
    spec = next(spec for spec in workspace.store.specs(dataset.info) if (spec.seed, spec.part) == (1, 4))
    workspace.store.save_run(dataset.info, replace(workspace.store.run(dataset.info, spec), logits=None))
    assert dpfair.train(dataset, private=False, runs=2, epochs=1, evaluate_on="all").scores().shape == (400, 1)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["study", "improved"])
@pytest.mark.parametrize("name", ["adult", "lsac", "acs-income", "acs-employment"])
def test_the_main_arms_ship_on_every_row(cli, monkeypatch, name, preset):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    options = name, "--preset", preset, "--evaluate-on", "all", "--json"
    study = cli("study", *options).json
    for arm in (*study["arms"].values(), cli("train", *options, "--epsilon", 1).json):
        assert sum(group["n"] for group in arm["groups"]) == arm["measured_rows"] == arm["rows"]
    assert all(change["clear"] == (change["low"] * change["high"] > 0) for change in study["group_changes"])


@pytest.mark.slow
def test_the_overview_offers_every_row_in_one_click():
    app = opened(data="lsac")
    app.button(key="every-row").click().run()
    assert app.query_params["evaluate_on"] == "all"
    assert "Measured on all 26,551 rows" in text(app)
    assert not offers(app, "Measure on every row")
    for page in ("pages/Study.py", "pages/Trade-offs.py"):
        assert "Measured on all 26,551 rows" in text(opened(page, data="lsac", evaluate_on="all"))


@pytest.mark.slow
def test_the_offer_gives_its_time_where_it_must_train_and_is_withheld_where_it_cannot(monkeypatch):
    started = []
    monkeypatch.setattr("dpfair.jobs.worker.Worker.start", lambda worker, job: started.append(job))
    app = opened(clip="0.1")
    assert any(label.startswith("Measure on every row (about ") for label in labels(app))
    app.button(key="every-row").click().run()
    assert {spec.part for spec in started[0].specs} == {1, 2, 3, 4}
    for choices in ({"present": "1"}, {"data": "lsac"}):  # locked, and not downloaded
        assert not offers(opened(clip="0.1", **choices), "Measure on every row")


@pytest.mark.slow
def test_intervals_on_every_row_hold_the_truth(workspace):
    """A small version of scripts/measure_coverage.py, whose figures are in docs/method.md."""
    population, network = made_up.dataset(20_000), Network(width=8, batch_size=128, epochs=4, dropout=0)
    population = replace(population, sensitive=population.features[["sex", "town"]])
    settings = [Setting(network), Setting(network, Privacy(noise_multiplier=2))]
    trials = [measure_coverage.run_trial(workspace, population, settings, 2000, trial) for trial in range(60)]
    coverage = {kind: np.mean(held) for kind, held in measure_coverage.coverage(population, trials).items()}
    print(coverage)
    assert min(coverage.values()) >= 0.92, coverage
