"""Keys, damage, refusals from the disk, and caches from other versions."""

import errno
import json
import os
import shutil
import stat
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from unittest.mock import Mock

import made_up
import numpy as np
import pytest

from dpfair.analysis import remedies
from dpfair.data import catalog
from dpfair.data.dataset import with_unique_name
from dpfair.errors import DataError, StoreError
from dpfair.jobs.retrain import is_stored
from dpfair.jobs.runner import Runner
from dpfair.privacy.receipt import BudgetQuery, Release
from dpfair.settings.setting import Network, Privacy, RunSpec, Setting
from dpfair.settings.view import View
from dpfair.store import files
from dpfair.store.receipts import budget_for
from dpfair.store.results import Damage, Store
from dpfair.store.stored_form import Run, run_key

SETTING = Setting(Network(epochs=1), Privacy(5))
PLAIN = RunSpec(replace(SETTING, privacy=None))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


@pytest.fixture
def run_file(workspace, stored, cache):
    Runner(workspace.store, stored).ensure_trained([PLAIN])
    return next(cache.rglob("runs/*.npz"))


def test_the_key_covers_what_changes_the_result_and_nothing_else():
    info, spec = made_up.dataset().info, RunSpec(SETTING)
    network = {"hidden_blocks": 2, "width": 8, "activation": "tanh", "dropout": 0, "optimizer": "sgd"}
    network |= {"learning_rate": 1, "batch_size": 9, "epochs": 2}
    privacy = {"target_epsilon": 1, "clip_norm": 2, "delta": 1e-6, "clipping": "automatic"}
    settings = [SETTING.with_model(**{k: v}) for k, v in network.items()]
    settings += [SETTING.with_privacy(**{k: v}) for k, v in privacy.items()]
    settings += [replace(SETTING, with_sensitive=False), replace(SETTING, engine="opacus")]
    specs = [spec, PLAIN, replace(spec, seed=1), replace(spec, fold=0), *map(RunSpec, settings)]
    keys = [run_key(info, one) for one in specs] + [run_key(made_up.dataset(seed=1).info, spec)]
    assert len(set(keys)) == len(keys)
    renamed = replace(info, about=replace(info.about, title="Another"))
    assert run_key(renamed, RunSpec(SETTING.with_privacy(target_epsilon=5.0, clip_norm=np.int64(1)))) == keys[0]


def test_a_new_field_enters_the_key_only_when_it_is_off_its_default():
    @dataclass(frozen=True)
    class LaterNetwork(Network):
        momentum: float = 0.0

    info = made_up.dataset().info
    today, at_default, changed = (
        run_key(info, RunSpec(replace(SETTING, model=network)))
        for network in (Network(epochs=1), LaterNetwork(epochs=1), LaterNetwork(epochs=1, momentum=0.9))
    )
    assert at_default == today
    assert changed != today


def test_a_budget_with_other_releases_has_its_own_key_and_comes_back_whole(workspace):
    alone = BudgetQuery(0.1, 10, None, 2.0, 1e-5)
    with_others = replace(alone, other_releases=(Release("a histogram", 3.0),))
    budget = budget_for(workspace.store, with_others)
    assert workspace.store.budget(with_others) == budget
    assert workspace.store.budget(alone) is None


def test_a_run_comes_back_as_it_was_saved(workspace):
    info, store = made_up.dataset().info, workspace.store
    logits = np.random.default_rng(0).normal(0, 9, info.test_rows).astype(np.float16)
    store.save_run(info, Run(PLAIN, info.test_digest, logits, None))
    np.testing.assert_array_equal(store.run(info, PLAIN).logits, logits)
    assert store.specs(info) == [PLAIN]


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
def test_a_damaged_run_is_set_aside_and_retrained(workspace, stored, run_file, cache, caplog, damage):
    store = workspace.store
    good = store.run(stored.info, PLAIN).logits
    run_file.write_bytes(damage(run_file.read_bytes()))
    assert store.run(stored.info, PLAIN) is None
    assert "set aside" in caplog.text
    assert store.recent_damage() == Damage(entries=1)
    assert not run_file.exists()
    Runner(store, stored).ensure_trained([PLAIN])
    np.testing.assert_array_equal(store.run(stored.info, PLAIN).logits, good)


def test_no_garbled_byte_changes_what_an_entry_gives(tmp_path):
    """The checksums do not cover the zip's own list of its members."""
    arrays = {"first": np.arange(3), "second": np.ones(2, np.float32)}
    files.write_entry(path := tmp_path / "entry.npz", {"a": 1}, arrays)
    content = path.read_bytes()
    for at, mask in product(range(len(content)), (0x01, 0x80)):
        path.write_bytes(content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :])
        with suppress(files.DamagedError):
            np.testing.assert_equal(files.read_entry(path), ({"a": 1}, arrays))


def test_a_run_under_another_runs_name_is_not_shown(workspace, stored, run_file):
    other = replace(PLAIN, seed=1)
    shutil.copy(run_file, run_file.with_stem(run_key(stored.info, other)))
    assert workspace.store.run(stored.info, other) is None


def test_damaged_rows_say_what_to_do_and_keep_their_results(workspace, stored, run_file, cache):
    next(cache.glob("datasets/*.npz")).write_bytes(b"")
    with pytest.raises(DataError, match="Add the file again"):
        workspace.load(stored.about.name)
    workspace.save(stored)
    assert workspace.store.run(workspace.load(stored.about.name).info, PLAIN)


def test_an_entry_from_a_newer_version_is_left_alone(workspace, stored, run_file):
    with zipfile.ZipFile(run_file, "w") as archive:
        archive.writestr("meta.json", json.dumps({"format": 2}))
    content = run_file.read_bytes()
    with pytest.raises(StoreError, match=r"newer dpfair.*Upgrade"):
        Runner(workspace.store, stored).ensure_trained([PLAIN])
    assert run_file.read_bytes() == content


@pytest.mark.parametrize("novelty", [{"clipping": "gentle"}, {"momentum": 0.9}])
def test_a_run_with_a_newer_versions_setting_is_passed_over(workspace, stored, run_file, novelty):
    meta, arrays = files.read_entry(run_file)
    meta["spec"]["setting"]["privacy"] = {"target_epsilon": 1, **novelty}
    files.write_entry(newer := run_file.with_stem("0" * 24), meta, arrays)
    assert workspace.store.specs(stored.info) == [PLAIN]
    assert newer.exists()
    assert workspace.store.recent_damage() == Damage()


def test_a_newer_versions_dataset_is_not_overwritten_and_hides_no_other(
    workspace, stored, run_file, cache, monkeypatch
):
    staging = Store(cache / "staging" / stored.about.name)
    staging.save_info(stored.info)
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT", 2)
        workspace.save(stored)
    before = contents(cache)
    for overwrite in (lambda: workspace.save(stored), lambda: staging.move_into(Store(cache))):
        with pytest.raises(StoreError, match="newer dpfair"):
            overwrite()
    assert contents(cache) == before
    assert {"adult", stored.about.name} <= set(workspace.list_datasets())


def test_a_damaged_datasheet_does_not_hide_its_results(workspace, cache, monkeypatch):
    mine = replace(made_up.dataset(), about=catalog.CATALOG["adult"].about)
    monkeypatch.setattr(catalog, "load", lambda name, data_dir: mine)
    Runner(workspace.store, mine).ensure_trained([PLAIN])
    next(cache.rglob("sheet.npz")).write_bytes(b"")
    for _ in range(2):  # as it is set aside, and afterwards
        assert workspace.dataset_versions("adult")[1:] == [mine.info]


def test_a_read_that_is_refused_for_a_moment_is_tried_again(workspace, stored, run_file, monkeypatch):
    refusals, read = [PermissionError(errno.EACCES, "in use")] * 3, Path.read_bytes

    def as_on_windows(path):
        if refusals:
            raise refusals.pop()
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", as_on_windows)
    assert workspace.store.run(stored.info, PLAIN)
    assert not refusals


def test_clearing_keeps_exports_and_whatever_is_not_dpfairs(workspace, stored, run_file, cache):
    name = stored.about.name
    kept = ["results/thesis.csv", f"results/{name}/notes.txt", "budgets/2026.npz", "staging/a/b", "damaged/c"]
    kept = {cache / file for file in (*kept, f"exports/{name}/{'0' * 24}/one/model.safetensors")}
    for file in kept:
        files.write_atomically(file, b"mine")
    Runner(Store(cache / "staging" / name), stored).ensure_trained([RunSpec(SETTING)])
    workspace.clear_results()
    assert set(contents(cache)) == {*kept, cache / "datasets" / f"{name}.npz"}


def test_results_trained_from_python_can_be_deleted(workspace, cache):
    dataset = with_unique_name(made_up.dataset())
    Runner(workspace.store, dataset).ensure_trained([PLAIN])
    workspace.delete_dataset(dataset.about.name)
    assert not contents(cache)


@pytest.mark.parametrize(("code", "advice"), [(errno.ENOSPC, "Free some disk space"), (errno.EACCES, "writable")])
@pytest.mark.parametrize("step", ["os.fsync", "tempfile.mkstemp", "os.replace"])
def test_a_refused_write_loses_nothing(workspace, stored, run_file, cache, monkeypatch, code, advice, step):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    before = contents(cache)
    monkeypatch.setattr(step, refuse)
    with pytest.raises(StoreError, match=advice):
        Runner(workspace.store, stored).train([PLAIN])
    assert contents(cache) == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_only_the_owner_can_read_the_cache(run_file, cache):
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cache, *cache.rglob("*")))


def test_deleting_a_dataset_removes_all_of_it(workspace, stored, run_file, cache, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # as if killed while saving the rows
        patch.setattr(Path, "unlink", lambda *_, **__: None)
        patch.setattr(os, "fsync", Mock(side_effect=KeyboardInterrupt))
        workspace.save(stored)
    assert len(contents(cache / "datasets")) == 2
    workspace.delete_dataset(stored.about.name)
    assert not contents(cache)


def test_read_only_refuses_every_change(stored, workspace):
    workspace = replace(workspace, read_only=True)
    train = Runner(workspace.store, stored).ensure_trained
    for change in (
        lambda: train([PLAIN]),
        lambda: workspace.save(stored),
        lambda: workspace.delete_dataset(stored.about.name),
        lambda: workspace.clear_results(),
    ):
        with pytest.raises(StoreError, match="read-only"):
            change()


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("fixtures").glob("cache-*.zip")), ids=lambda p: p.stem
)
def test_a_cache_of_each_released_format_opens_whole(workspace, archive, cache):
    """These archives are never rewritten: a new format adds one."""
    shutil.unpack_archive(archive, cache)
    expected, store = json.loads((cache / "expected.json").read_text()), Store(cache)
    info = workspace.load(expected["dataset"]).info
    assert store.infos() == [info]
    assert is_stored(store, info, "quick")
    study = store.study(info)
    measured = workspace.open(expected["dataset"]).study_comparison("study", View()).measured
    assert {arm.name: metrics.mean("auc") for arm, metrics in measured} == pytest.approx(expected["auc"])
    tuned = study.winner(True, True)
    assert store.fit(info, RunSpec(tuned, 0, 0))["auc"] == pytest.approx(expected["fit_auc"])
    assert store.setting_result(info, "audits", tuned) == expected["audit"]
    assert len(remedies.load_rules(store, info, tuned)) == 4
    assert store.budget(BudgetQuery(*tuned.network.sampling(info.train_rows), 5.0, None, 1e-5))
    assert store.recent_damage() == Damage()
