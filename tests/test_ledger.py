"""The ledger: what all exports of some rows spend together, which rows are the same, and the cap."""

import json
import math
import shutil
import threading

import dp_accounting
import made_up
import pandas as pd
import pytest
from paging import offers, opened, text

import dpfair
from dpfair.data.marks import are_same, marks_of
from dpfair.data.tables import groups
from dpfair.store import ledger

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = made_up.frame(1000)
QUICK = {"noise": 2, "epochs": 2}


def loaded(table=ROWS, **choices):
    return dpfair.load(table, **{"target": "paid", "sensitive": "sex", **choices})


def test_the_total_is_that_of_another_accountant_for_exports_from_every_front(cli, tmp_path, workspace):
    ROWS.to_csv(file := tmp_path / "rows.csv", index=False)
    dpfair.export(loaded(), tmp_path / "1", preset="improved", epsilon=1, epochs=2, approve=0.5)
    cli("export", file, "--target", "paid", "--sensitive", "town", "--epsilon", 2, "--epochs", 2, "-o", tmp_path / "2")
    (name,) = workspace.own_names()
    app = opened("pages/Privacy.py", data=name, epsilon="1", epochs="2")
    next(button for button in app.button if button.label.startswith("Train a model to release")).click().run()
    (third,) = (file.parent for file in workspace.cache_dir.rglob("summary.json"))

    composed, set_aside = dp_accounting.pld.PLDAccountant(), 0
    for folder in (tmp_path / "1", tmp_path / "2", third):
        receipt = json.loads((folder / "summary.json").read_bytes())["privacy"]
        set_aside += receipt["delta"] / 10
        for each in receipt["releases"]:
            event = dp_accounting.GaussianDpEvent(each["noise_multiplier"])
            composed.compose(dp_accounting.PoissonSampledDpEvent(each["sample_rate"], event), each["count"])
    cli("cache", "clear")
    found = cli("ledger", name, "--json").json
    assert 1 <= found["epsilon"] / composed.get_epsilon(found["delta"] - set_aside) <= 1.015
    assert [round(each["epsilon"]) for each in found["exports"]] == [1, 2, 1]
    assert (found["delta"], dpfair.ledger(loaded())) == (1.2e-5, found)
    assert f"ε {found['epsilon']:.3g}" in text(opened("pages/Privacy.py", data=name))
    assert f"ε {found['epsilon']:.3g}" in dpfair.compare(dpfair.train(loaded(), runs=1, **QUICK)).report()


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        (lambda: loaded(sensitive=["income", "job"], bands={"income": [50]}), True),
        (lambda: loaded(drop=["income", "debt", "job", "sex"]), True),
        (lambda: loaded(ROWS.rename(columns=str.upper), positive="no"), True),
        (lambda: loaded(target="job", positive="cook"), True),
        (lambda: loaded(ROWS.sort_values("debt")), True),
        (lambda: loaded(pd.concat([ROWS, made_up.frame(100, seed=1)])), True),
        (lambda: loaded(pd.concat([made_up.frame(100, seed=1), ROWS[50:]])), True),
        (lambda: loaded(ROWS.assign(late=(ROWS["debt"] > 2).where(ROWS.index != 5)), target="late", drop="job"), True),
        (lambda: loaded(made_up.frame(1000, seed=1), test=ROWS), True),
        (lambda: loaded(made_up.frame(1000, seed=1)), False),
        (lambda: loaded(made_up.frame(1000, seed=1).assign(sex=ROWS["sex"])), False),
    ],
    ids=[
        "bands",
        "inputs",
        "names",
        "target",
        "order",
        "more rows",
        "other rows on top",
        "rare target with a blank",
        "as test rows",
        "other people",
        "one column alike",
    ],
)
def test_the_same_rows_are_known_again(other, is_same):
    assert are_same(marks_of(loaded()), marks_of(other())) == is_same


def test_of_two_exports_at_once_only_one_passes_the_cap(tmp_path, monkeypatch):
    dpfair.export(loaded(), tmp_path / "first", **QUICK)
    cap, outcomes, both_trained, add = 1.6 * dpfair.ledger(loaded())["epsilon"], [], threading.Barrier(2), ledger.add
    monkeypatch.setattr(ledger, "add", lambda *given: both_trained.wait(60) < 0 or add(*given))

    def export(name, dataset):
        try:
            outcomes.append(dpfair.export(dataset, tmp_path / name, max_total_epsilon=cap, **QUICK))
        except dpfair.DpfairError as error:
            outcomes.append(error)

    threads = [threading.Thread(target=export, args=each) for each in (("a", loaded()), ("b", loaded(drop="job")))]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert sorted(isinstance(each, Exception) for each in outcomes) == [False, True]
    assert (tmp_path / "a").exists() != (tmp_path / "b").exists()
    assert (len(dpfair.ledger(loaded())["exports"]), dpfair.ledger(loaded())["epsilon"] <= cap) == (2, True)


def test_no_cap_is_passed_by_a_larger_delta_a_model_without_privacy_or_a_damaged_record(tmp_path, cache):
    dataset = loaded()
    dpfair.export(dataset, tmp_path / "first", **QUICK)
    cap = {"max_total_epsilon": 1.05 * dpfair.ledger(dataset)["epsilon"]}
    for options in (QUICK | {"delta": 0.01}, {"private": False}):
        with pytest.raises(dpfair.DpfairError, match="refused"):
            dpfair.export(dataset, tmp_path / "second", **options, **cap)
    dpfair.export(dataset, tmp_path / "plain", private=False, epochs=1)
    assert dpfair.ledger(dataset)["epsilon"] == math.inf
    for file in cache.glob("exports/*/*.npz"):
        file.write_bytes(b"damaged")
    with pytest.raises(dpfair.DpfairError, match="damaged"):
        dpfair.export(loaded(sensitive="town"), tmp_path / "second", max_total_epsilon=1000, **QUICK)
    assert not (tmp_path / "second").exists()


def test_the_page_refuses_an_export_above_the_cap_and_keeps_the_control(workspace):
    name = workspace.add_dataset(loaded()).about.name
    app = opened("pages/Privacy.py", data=name, epsilon="1", epochs="2", max_total_epsilon="1")
    next(button for button in app.button if button.label.startswith("Train a model to release")).click().run()
    assert (len(app.error), offers(app, "Train a model to release")) == (1, False)
    assert "Cap on the total ε" in [box.label for box in app.number_input]


def test_regrouping_keeps_the_ledger_and_deleting_says_what_it_forgets(cli, tmp_path, workspace):
    old = workspace.add_dataset(loaded(sensitive="income", bands={"income": [50]}))
    dpfair.export(old.about.name, tmp_path / "model", **QUICK)
    new = workspace.change_dataset(old, groups.regrouped(old, {"income": (40.0,)}, {}))
    spent = dpfair.ledger(new.about.name)["epsilon"]
    assert spent > 0
    assert "forget" not in cli("data", "delete", new.about.name).err
    assert f"ε {spent:.3g}" in cli("data", "delete", old.about.name).err
    assert dpfair.ledger(old)["exports"] == []


def test_a_folder_with_no_record_as_the_first_release_left_it_is_bounded(tmp_path, workspace, cache):
    dataset = workspace.add_dataset(loaded())
    dpfair.export(dataset, tmp_path / "first", delta=1e-6, **QUICK)
    spent = dpfair.ledger(dataset)["epsilon"]
    next(cache.glob("exports/*/*.npz")).unlink()
    shutil.copytree(tmp_path / "first", cache / "exports" / dataset.about.name / ("0" * 24) / "one")
    dpfair.export(other := loaded(drop="job"), tmp_path / "second", **QUICK)
    found = dpfair.ledger(other)
    first, second = (each["epsilon"] for each in found["exports"])
    assert spent <= first <= 1.002 * spent
    assert (found["epsilon"], found["delta"], found["is_bound"]) == (pytest.approx(first + second), 1.1e-5, True)
