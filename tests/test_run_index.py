"""The index of a crowded cache gives what the runs' own files give, and never what they no longer hold."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from dpfair.analysis.arms import gather_arm
from dpfair.analysis.choice import stored_arms
from dpfair.metrics.scores import Grouping
from dpfair.privacy.receipt import Budget, Receipt
from dpfair.settings.setting import Network, Privacy, RunSpec, Setting, run_specs
from dpfair.settings.view import View
from dpfair.store import files
from dpfair.store.stored_form import Run, run_key

SETTINGS = [Setting(Network(), None), *(Setting(Network(), Privacy(1 + number)) for number in range(20))]


def made_up_runs(info, seed=0):
    generator, runs = np.random.default_rng(seed), []
    for spec in run_specs(SETTINGS, 5):
        privacy = spec.setting.privacy
        budget = privacy and Budget(privacy.target_epsilon, 1e-5, 1.0, 0.1, 10, "prv", ((0.0, 0.5),))
        logits = generator.normal(size=info.test_rows).round(1).astype(np.float16)
        runs.append(Run(spec, info.test_digest, logits, budget and Receipt.of(budget, spec.setting)))
    diverged = replace(runs.pop(), logits=None)
    of_a_part = Run(RunSpec(SETTINGS[0], part=2), info.test_digest, np.ones(3, np.float16), None, (1, 2))
    return [*runs, diverged, of_a_part]


def described(runs):
    return {run.spec: (None if run.logits is None else run.logits.tolist(), run.receipt, run.cells) for run in runs}


def index_files(cache):
    return list(cache.glob("results/*/*/index/*"))


@pytest.fixture
def runs(workspace, stored):
    for run in (runs := made_up_runs(stored.info)):
        workspace.store.save_run(stored.info, run)
    return runs


def test_indexed_runs_are_whole_without_their_files_being_read(workspace, stored, runs, cache, monkeypatch):
    info, store = stored.info, workspace.store
    assert described(store.runs(info).values()) == described(runs)
    assert len(index_files(cache)) == 1
    monkeypatch.setattr(Run, "unpack", None)
    indexed = store.runs(info)
    assert described(indexed.values()) == described(runs)

    scores = gather_arm(indexed.get, info, SETTINGS[3], 5).scores
    for grouping in Grouping.every(info):
        rows = [scores.group_ids(grouping) == group for group in range(len(grouping.names))]
        expected = [[roc_auc_score(scores.labels[each], run[each]) for each in rows] for run in scores.values]
        np.testing.assert_allclose(scores.known_aucs[grouping.shown_as], expected)


def test_a_run_that_is_replaced_or_removed_is_not_taken_from_the_index(workspace, stored, runs, cache):
    info, store = stored.info, workspace.store
    store.runs(info)
    (before,) = index_files(cache)
    others = made_up_runs(info, seed=1)
    store.save_run(info, others[0])
    next(cache.glob(f"results/*/*/runs/{run_key(info, runs[1].spec)}.npz")).unlink()
    assert described(store.runs(info).values()) == described([others[0], *runs[2:]])

    for run in others:
        store.save_run(info, run)
    assert described(store.runs(info).values()) == described(others)
    (after,) = index_files(cache)
    assert after != before
    workspace.clear_results()
    assert index_files(cache) == []


def test_a_damaged_index_is_written_again(workspace, stored, runs, cache):
    workspace.store.runs(stored.info)
    (index,) = index_files(cache)
    whole = index.read_bytes()
    garbled = bytearray(whole)
    garbled[len(whole) // 2] ^= 1
    index.write_bytes(garbled)
    with pytest.raises(files.DamagedError):
        files.read_entry(index)
    assert described(workspace.store.runs(stored.info).values()) == described(runs)
    assert index.read_bytes() == whole


def test_a_read_only_store_writes_no_index(workspace, stored, runs, cache):
    assert described(replace(workspace.store, read_only=True).runs(stored.info).values()) == described(runs)
    assert index_files(cache) == []


def test_results_that_are_deleted_while_they_are_indexed_leave_no_copy(workspace, stored, runs, cache, monkeypatch):
    write = files.write_entry
    monkeypatch.setattr(files, "write_entry", lambda *entry: (workspace.clear_results(), write(*entry)))
    workspace.store.runs(stored.info)
    assert list(cache.glob("results/*/*")) == []


def test_best_choices_sees_a_run_that_was_trained_again(workspace, stored, runs):
    def first_scores():
        arms = stored_arms(workspace.store, stored.info, SETTINGS[1], View(), 5)
        return next(arm for arm in arms if arm.setting == SETTINGS[0]).scores.values[0].tolist()

    assert first_scores() == runs[0].logits.tolist()
    workspace.store.save_run(stored.info, again := made_up_runs(stored.info, seed=1)[0])
    assert first_scores() == again.logits.tolist()
