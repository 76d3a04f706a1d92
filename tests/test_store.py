"""Keys, damage, refusals from the disk, and caches from other versions."""

import errno
import json
import os
import shutil
import stat
import zipfile
from dataclasses import replace
from pathlib import Path

import made_up
import numpy as np
import pytest

from dpfair.errors import DataError, StoreError
from dpfair.jobs.runner import Runner
from dpfair.specs import Network, Privacy, RunSpec, Setting, View
from dpfair.store import datasets
from dpfair.store.keys import run_key
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study import protocol, remedies
from dpfair.study.lineups import study_comparison

SETTING = Setting(Network(epochs=1), Privacy(5))
PLAIN = RunSpec(replace(SETTING, privacy=None))


@pytest.fixture
def run_file(stored, cache):
    Runner(Store.default(), stored).supply([PLAIN])
    return next(cache.rglob("runs/*.npz"))


def test_the_key_covers_what_changes_the_result_and_nothing_else():
    sheet, spec = made_up.dataset().sheet, RunSpec(SETTING)
    network = {"hidden_blocks": 2, "width": 8, "activation": "tanh", "dropout": 0, "optimizer": "sgd"}
    network |= {"learning_rate": 1, "batch_size": 9, "epochs": 2}
    privacy = {"target_epsilon": 1, "clip_norm": 2, "delta": 1e-6, "clipping": "automatic"}
    settings = [SETTING.with_network(**{k: v}) for k, v in network.items()]
    settings += [SETTING.with_privacy(**{k: v}) for k, v in privacy.items()]
    settings += [replace(SETTING, with_protected=False), replace(SETTING, engine="opacus")]
    specs = [spec, PLAIN, replace(spec, seed=1), replace(spec, fold=0), *map(RunSpec, settings)]
    keys = [run_key(sheet, one) for one in specs] + [run_key(made_up.dataset(seed=1).sheet, spec)]
    assert len(set(keys)) == len(keys)
    renamed = replace(sheet, about=replace(sheet.about, title="Another"))
    assert run_key(renamed, RunSpec(SETTING.with_privacy(target_epsilon=5.0, clip_norm=np.int64(1)))) == keys[0]


def test_a_run_comes_back_as_it_was_saved():
    sheet, store = made_up.dataset().sheet, Store.default()
    logits = np.random.default_rng(0).normal(0, 9, sheet.test_rows).astype(np.float16)
    store.save_run(sheet, Run(PLAIN, sheet.test_digest, logits, None))
    np.testing.assert_array_equal(store.run(sheet, PLAIN).logits, logits)
    assert store.specs(sheet) == [PLAIN]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:600] + bytes(byte ^ 1 for byte in content[600:601]) + content[601:],
        lambda content: content[:-900] + b"\0" * 8 + content[-892:],
        lambda content: b"<html>",
    ],
    ids=["emptied", "truncated", "one bit", "weights garbled", "replaced"],
)
def test_a_damaged_run_is_set_aside_and_retrained(stored, run_file, cache, caplog, damage):
    store = Store.default()
    good = store.run(stored.sheet, PLAIN).logits
    run_file.write_bytes(damage(run_file.read_bytes()))
    assert store.run(stored.sheet, PLAIN) is None
    assert "set aside" in caplog.text
    assert (store.damaged(), run_file.exists()) == (1, False)
    Runner(store, stored).supply([PLAIN])
    np.testing.assert_array_equal(store.run(stored.sheet, PLAIN).logits, good)


def test_a_run_under_another_runs_name_is_not_shown(stored, run_file):
    other = replace(PLAIN, seed=1)
    shutil.copy(run_file, run_file.with_stem(run_key(stored.sheet, other)))
    assert Store.default().run(stored.sheet, other) is None


def test_damaged_rows_say_what_to_do_and_keep_their_results(stored, run_file, cache):
    next(cache.glob("datasets/*.npz")).write_bytes(b"")
    with pytest.raises(DataError, match="Add the file again"):
        datasets.load(stored.about.name)
    datasets.save(stored)
    assert Store.default().run(datasets.load(stored.about.name).sheet, PLAIN)


def test_an_entry_from_a_newer_version_is_left_alone(stored, run_file):
    with zipfile.ZipFile(run_file, "w") as archive:
        archive.writestr("meta.json", json.dumps({"format": 2}))
    content = run_file.read_bytes()
    with pytest.raises(StoreError, match=r"newer dpfair.*Upgrade"):
        Runner(Store.default(), stored).supply([PLAIN])
    assert run_file.read_bytes() == content


@pytest.mark.parametrize(("code", "advice"), [(errno.ENOSPC, "Free some disk space"), (errno.EACCES, "writable")])
@pytest.mark.parametrize("step", ["os.fsync", "tempfile.mkstemp", "os.replace"])
def test_a_refused_write_loses_nothing(stored, run_file, cache, monkeypatch, code, advice, step):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    before = {path: path.read_bytes() for path in cache.rglob("*") if path.is_file()}
    monkeypatch.setattr(step, refuse)
    with pytest.raises(StoreError, match=advice):
        Runner(Store.default(), stored).train([PLAIN])
    assert {path: path.read_bytes() for path in cache.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_only_the_owner_can_read_the_cache(run_file, cache):
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cache, *cache.rglob("*")))


def test_deleting_a_dataset_removes_all_of_it(stored, run_file, cache):
    datasets.delete(stored.about.name)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_read_only_refuses_every_change(stored, monkeypatch):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    train = Runner(Store.default(), stored).supply
    for change in (
        lambda: train([PLAIN]),
        lambda: datasets.save(stored),
        lambda: datasets.delete(stored.about.name),
        datasets.clear,
    ):
        with pytest.raises(StoreError, match="read-only"):
            change()


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("fixtures").glob("cache-*.zip")), ids=lambda p: p.stem
)
def test_a_cache_of_each_released_format_opens_whole(archive, cache):
    """These archives are never rewritten: a new format adds one."""
    shutil.unpack_archive(archive, cache)
    expected, store = json.loads((cache / "expected.json").read_text()), Store(cache)
    sheet = datasets.load(expected["dataset"]).sheet
    assert store.sheets() == [sheet]
    assert protocol.is_stored(store, sheet, "quick")
    study = store.study(sheet)
    measured = study_comparison(store, sheet, study, View()).measured
    assert {name: arm.mean("auc") for name, arm in measured.items()} == pytest.approx(expected["auc"])
    tuned = study.winner(True, True)
    assert store.fit(sheet, RunSpec(tuned, 0, 0))["auc"] == pytest.approx(expected["fit_auc"])
    assert store.note(sheet, "audits", tuned) == expected["audit"]
    assert len(remedies.load(store, sheet, tuned)) == 4
    assert store.budget(*tuned.network.sampling(sheet.train_rows), 5.0, None, 1e-5)
    assert not store.damaged()
