"""The worker process: one at a time, cancelled, killed, starved of disk, and spread over a cluster."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from processes import answers, dashboard, free_port, interruptible, job_processes, until
from threadpoolctl import threadpool_info

import dpfair
from dpfair.errors import JobError, SettingError
from dpfair.jobs import estimate, runner
from dpfair.jobs.base import Progress
from dpfair.jobs.estimate import Estimate, Hardware, Workload
from dpfair.jobs.export import ExportJob
from dpfair.jobs.kinds import (
    JOB_KINDS,
    AttackJob,
    AuditJob,
    ClippingRulesJob,
    DownloadJob,
    TrainJob,
    job_from_json,
    job_to_json,
)
from dpfair.jobs.retrain import StudyJob, required_runs
from dpfair.jobs.runner import Runner
from dpfair.jobs.slot import JobSlot, JobState
from dpfair.settings.setting import Constraint, Network, Privacy, RunSpec, Setting
from dpfair.settings.view import View
from dpfair.store.results import Store

pytestmark = pytest.mark.real_worker

sends_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")


def many_runs(dataset, count, privacy=None, epochs=10, **hardware):
    """Every run has its own width, and so is its own piece."""
    specs = [RunSpec(Setting(Network(width=8 + i, batch_size=32, epochs=epochs), privacy)) for i in range(count)]
    return TrainJob(dataset.about.name, tuple(specs), hardware=Hardware(**hardware))


def finish(workspace, job):
    return list(workspace.worker.follow(workspace.worker.start(job)))[-1]


def resumable(workspace):
    return [each.to_resume for each in workspace.worker.unfinished()]


def assert_same_as_in_one_process(workspace, dataset, job, tmp_path):
    alone = Store(tmp_path / "alone")
    Runner(alone, dataset, Hardware(jobs=1)).ensure_trained(job.specs)
    for spec in job.specs:
        np.testing.assert_array_equal(
            workspace.store.run(dataset.info, spec).logits, alone.run(dataset.info, spec).logits
        )


@pytest.fixture(autouse=True)
def no_process_is_left(workspace, cache):
    yield
    if now := workspace.worker.running():
        workspace.worker.cancel(now.id)
    until(lambda: not job_processes(cache), 20)


@pytest.mark.slow
def test_one_job_at_a_time_then_cancel_and_resume_on_two_workers(workspace, slot, stored, cache, cli, tmp_path):
    job = many_runs(stored, 24, Privacy(noise_multiplier=1), epochs=40, jobs=2)
    job_id = workspace.worker.start(job)
    with pytest.raises(JobError, match="Another job is running"):
        workspace.worker.start(job)
    assert "Another job is running" in cli("cache", "clear").err
    until(lambda: slot.state().fits)
    assert len(job_processes(cache)) >= 3
    workspace.worker.cancel(job_id)
    until(lambda: not job_processes(cache))
    assert slot.state().status == "cancelled"
    assert resumable(workspace) == [job]
    left = workspace.worker.estimate(job)
    assert left.cached > 0
    assert left.remaining > 0
    assert finish(workspace, job).fits == left.remaining
    assert_same_as_in_one_process(workspace, stored, job, tmp_path)


def test_of_two_simultaneous_starts_one_wins(workspace, slot, stored, monkeypatch):
    job = many_runs(stored, 30)
    job_id = workspace.worker.start(job)
    with monkeypatch.context() as patch:
        patch.setattr(JobSlot, "claimed", nullcontext)  # as if both had seen the slot free
        with pytest.raises(JobError, match="Another job is running"):
            workspace.worker.start(job)
    assert (slot.state().id, slot.state().status) == (job_id, "running")


@pytest.mark.slow
def test_a_cancelled_retrain_can_be_resumed_at_once_and_after_other_jobs(workspace, slot, stored):
    def start_and_cancel(job):
        workspace.worker.cancel(job_id := workspace.worker.start(job))
        return job_id

    retrain = StudyJob((stored.about.name,), full=True)
    start_and_cancel(retrain)
    second = start_and_cancel(retrain)  # while the first worker is still ending
    assert slot.state().label == "Retraining (Made up)"
    start_and_cancel(many_runs(stored, 30))
    start_and_cancel(short_job := many_runs(stored, 31))
    until(lambda: not workspace.worker.running())
    assert resumable(workspace) == [short_job, retrain]
    workspace.worker.dismiss(second)
    assert resumable(workspace) == [short_job]


def test_a_job_that_cannot_fit_is_refused_with_advice_and_not_offered_again(workspace, stored, monkeypatch):
    huge = Setting(Network(width=2048, hidden_blocks=8, batch_size=65536), Privacy(noise_multiplier=1))
    job = TrainJob("adult", (RunSpec(huge),))
    monkeypatch.setattr(estimate, "free_memory", lambda: 4 * 10**9)
    plan = workspace.worker.estimate(job)
    assert 6e9 < plan.memory < 7e9
    assert "4.0 GB is free. Lower the batch size" in plan.obstacle
    with pytest.raises(SettingError, match="Lower the batch size"):
        dpfair.train("adult", noise=1, width=2048, hidden_blocks=8, batch_size=65536)
    assert not workspace.worker.estimate(many_runs(stored, 5)).obstacle
    monkeypatch.setattr(estimate, "free_disk", lambda folder: 1000)
    assert "of disk in" in workspace.worker.estimate(many_runs(stored, 5)).obstacle


def test_what_a_container_already_uses_is_not_free(tmp_path, monkeypatch):
    stated = {"memory.max": "1000", "memory.current": "900", "memory.stat": "anon 700\ninactive_file 200\n"}
    for name, content in stated.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(estimate, "_CONTAINER", tmp_path)
    assert estimate.free_memory() == 300
    (tmp_path / "memory.max").write_text("max\n")
    assert estimate.free_memory() > 10**6


@pytest.mark.slow
def test_the_worker_checks_for_room_too_and_does_not_advise_resuming(workspace, stored, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import dpfair.jobs.estimate as room; room.free_memory = lambda: 10**6")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(JobError, match=r"1 MB is free\. Lower the batch size.*programs\.$"):
        finish(workspace, many_runs(stored, 1))
    assert resumable(workspace) == [None]


def test_no_more_processes_are_used_than_fit_in_memory(workspace, stored, monkeypatch):
    job = many_runs(stored, 50, epochs=1000, jobs=2)
    roomy = workspace.worker.estimate(job)
    monkeypatch.setattr(estimate, "free_memory", lambda: roomy.memory + 1)
    assert (roomy.workers, workspace.worker.estimate(job).workers) == (2, 1)


@pytest.mark.parametrize("preset", ["study", "improved"])
def test_a_short_job_trains_in_threads_to_the_same_results(workspace, stored, tmp_path, monkeypatch, preset):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    setting = Setting(Network(batch_size=32, dropout=0.1), Privacy(noise_multiplier=1), preset=preset)
    job = TrainJob(stored.about.name, tuple(RunSpec(setting, seed) for seed in range(5)))
    plan, limits = workspace.worker.estimate(job), threadpool_info()
    assert (plan.workers, plan.threads) == (1, 3)
    job.run(workspace, progress := Progress(plan))
    assert progress.fits == 5
    assert all(library in threadpool_info() for library in limits)
    assert_same_as_in_one_process(workspace, stored, job, tmp_path)


def test_the_opacus_engine_gets_no_threads_since_it_draws_from_a_global_generator(workspace, stored):
    specs = tuple(RunSpec(Setting(Network(), None, engine="opacus"), seed) for seed in range(5))
    assert workspace.worker.estimate(TrainJob(stored.about.name, specs)).threads == 1


def test_a_plan_counts_neither_a_warm_workers_memory_nor_more_cores_than_there_are(workspace, stored, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert workspace.worker.estimate(many_runs(stored, 8, jobs=8)).speed_up == 2
    monkeypatch.setattr(estimate, "free_memory", lambda: 10**8)
    plan = workspace.worker.estimate(many_runs(stored, 1))
    assert plan.obstacle
    assert not plan.in_warm_worker().obstacle


def plan_at_pace_one(workspace, **parts):
    return replace(Estimate.of(workspace.cache_dir, [Workload(**parts)], Hardware(jobs=1)), pace=1.0, overhead=0.0)


def test_a_slow_start_is_not_taken_for_slow_training(workspace, monkeypatch):
    now = 0.0
    monkeypatch.setattr("dpfair.jobs.base.time", SimpleNamespace(monotonic=lambda: now))
    progress = Progress(plan_at_pace_one(workspace, remaining=50, work=100.0))
    now = 32.0  # thirty seconds to start, and then as fast as planned
    progress.advance(fits=1, work=2.0)
    now = 50.0
    progress.advance(fits=9, work=18.0)
    assert progress.seconds_left == pytest.approx(80)


def test_the_time_left_follows_the_speed_so_far_and_a_revised_plan(workspace, monkeypatch):
    plan = partial(plan_at_pace_one, workspace)
    now = 0.0
    monkeypatch.setattr("dpfair.jobs.base.time", SimpleNamespace(monotonic=lambda: now))
    progress = Progress(plan(remaining=10, work=100.0, serial=20.0))
    assert progress.seconds_left == pytest.approx(120)
    now = 180.0  # three times as slow as planned
    progress.advance(fits=6, work=60.0)
    progress.revise(plan(remaining=2, work=20.0, serial=20.0))
    assert (progress.total_fits, progress.seconds_left) == (8, pytest.approx(3 * 40, rel=0.1))
    now = 240.0
    progress.advance(fits=2, work=20.0)
    assert progress.seconds_left == pytest.approx(3 * 20, rel=0.1)


def test_a_worker_that_crashes_as_it_starts_gives_its_reason(workspace, stored, tmp_path, monkeypatch):
    (tmp_path / "psutil.py").write_text("raise ImportError('this psutil is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(JobError, match=r"ImportError: this psutil is broken"):
        workspace.worker.start(many_runs(stored, 1000))  # an order too long for the pipe to hold


@pytest.mark.slow
def test_killed_twenty_times_and_resumed_to_the_same_results(workspace, slot, stored, cache, tmp_path):
    job, rng, kept = many_runs(stored, 150, epochs=80, jobs=2), random.Random(0), 0
    for _ in range(20):
        workspace.worker.start(job)
        kill_child = rng.random() < 0.5
        if kill_child or rng.random() < 0.6:
            until(lambda: slot.state().fits)
        until(lambda: rng.random() < 0.2)
        word = "popen_loky" if kill_child else "dpfair.jobs.process"
        rng.choice([process for process in job_processes(cache) if word in " ".join(process.cmdline())]).kill()
        until(lambda: not job_processes(cache) and slot.state().status != "running", 30)
        assert slot.state().status == "failed"
        assert "start the same job again" in slot.state().message
        assert workspace.worker.estimate(job).cached >= kept
        kept = workspace.worker.estimate(job).cached
    assert 0 < kept < 150
    finish(workspace, job)
    assert not workspace.store.recent_damage(3600).entries
    assert_same_as_in_one_process(workspace, stored, job, tmp_path)


@pytest.mark.slow
@sends_signals
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_commands_job_ends_with_the_command(slot, stored, cache, how):
    options = ["--no-privacy", "--epochs", "1000", "--runs", "50"]
    command = [sys.executable, "-m", "dpfair", "train", stored.about.name, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        until(lambda: (now := slot.state()) and now.total_fits)
        process.send_signal(how)
        errors = process.stderr.read()
    until(lambda: not job_processes(cache))
    assert slot.state().status == "cancelled"
    assert "Traceback" not in errors
    if how == signal.SIGINT:
        assert process.returncode == 130
        assert "Finished models are kept" in errors


@pytest.mark.slow
@sends_signals
@pytest.mark.parametrize("pause", [0, 2], ids=["starting", "serving"])
def test_ctrl_c_on_the_dashboard_says_that_its_job_goes_on(workspace, stored, pause):
    workspace.worker.start(many_runs(stored, 100, epochs=1000))
    with dashboard(stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as server:
        time.sleep(pause)
        server.send_signal(signal.SIGINT)
        errors = server.communicate(timeout=60)[1]
    assert "Training goes on in the background" in errors
    assert "Traceback" not in errors
    assert workspace.worker.running()


@pytest.mark.slow
def test_damaged_compiled_kernels_are_compiled_again(workspace, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(kernels := tmp_path / "kernels"))
    job = replace(many_runs(stored, 1, Privacy(noise_multiplier=1)), force=True)
    finish(workspace, job)
    damaged = {}
    for number, index in enumerate(sorted(kernels.rglob("*.nbi"))):
        file = index.with_suffix(".1.nbc") if number % 2 else index
        damaged[file] = (b"", file.read_bytes()[:99], b"<html>")[number % 3]
        file.write_bytes(damaged[file])
    assert len(damaged) == 3
    assert finish(workspace, job).fits == 1
    assert all(file.read_bytes() != content for file, content in damaged.items())
    assert_same_as_in_one_process(workspace, stored, job, tmp_path)


@pytest.mark.parametrize("content", [b"", b'{"id": "a', b"\xff\0", b"[]"])
def test_damaged_job_files_are_passed_over(workspace, slot, stored, content):
    slot.path("").mkdir()
    for name in ("state.json", "request.json", "unfinished.json", "pace.json", "lock"):
        slot.path(name).write_bytes(content)
    assert (slot.state(), workspace.worker.unfinished()) == (None, [])
    assert workspace.worker.estimate(many_runs(stored, 1)).seconds > 0


@pytest.mark.slow
def test_a_cache_removed_under_a_job_ends_it(workspace, slot, stored, cache):
    job_id = workspace.worker.start(many_runs(stored, 100, epochs=1000, jobs=2))
    until(lambda: len(job_processes(cache)) >= 3)
    until(lambda: shutil.rmtree(cache, ignore_errors=True) or not slot.path("reserve").exists())
    with pytest.raises(JobError, match=r"Start it again|start the same job again"):
        list(workspace.worker.follow(job_id))


FULL_DISK = """
import errno, os, pathlib
cache, real = pathlib.Path(os.environ["DPFAIR_CACHE_DIR"]), os.fsync
def fsync(descriptor):
    if len(list(cache.rglob("runs/*.npz"))) >= 3 and (cache / "job" / "reserve").exists():
        raise OSError(errno.ENOSPC, "No space left on device")
    real(descriptor)
os.fsync = fsync
"""


@pytest.mark.slow
def test_a_disk_that_fills_during_a_job_is_reported_and_loses_nothing(workspace, stored, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FULL_DISK)
    job = many_runs(stored, 6)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        with pytest.raises(JobError, match="Free some disk space"):
            finish(workspace, job)
    assert finish(workspace, job).fits == 3


@pytest.mark.slow
def test_a_study_switches_over_only_when_whole_and_is_then_cached(workspace, slot, stored, cli):
    job, store = StudyJob((stored.about.name,), full=True), workspace.store
    ahead = workspace.worker.estimate(job)
    job_id = workspace.worker.start(job)
    until(lambda: slot.state().fits > 170, 600)  # past the searches
    workspace.worker.cancel(job_id)
    until(lambda: slot.state().status == "cancelled")
    assert (store.study(stored.info), store.specs(stored.info)) == (None, [])
    assert finish(workspace, job).fits < ahead.remaining - 170
    study = store.study(stored.info)
    assert study.depth == "quick"
    assert set(store.specs(stored.info)) == set(required_runs(study, with_slider_stops=True))
    assert finish(workspace, job).fits == workspace.worker.estimate(job).remaining == 0
    assert job.would_change_nothing(workspace)
    assert not replace(job, force=True).would_change_nothing(workspace)
    assert workspace.worker.estimate(replace(job, force=True)).cached == 0
    assert workspace.worker.estimate(replace(job, depth="screened")).cached >= 128  # quick's fits on the first fold
    assert cli("study", stored.about.name, "--json").json["arms"]["tuned_dp"]["runs"] == 10
    assert finish(workspace, ClippingRulesJob(stored.about.name, study.winner(True, True))).fits > 100


PRIVATE = Setting(Network(epochs=2), Privacy(3))
ONE_OF_EACH_KIND = [
    TrainJob("adult", (RunSpec(PRIVATE, seed=1),), force=True, hardware=Hardware(jobs=2)),
    StudyJob(("adult", "lsac"), depth="quick", full=True),
    ClippingRulesJob("adult", PRIVATE),
    AuditJob("adult", PRIVATE),
    ExportJob("adult", PRIVATE, "model", {"age": {"low": 17, "high": 90}, "sex": ["Female", "Male"]}),
    DownloadJob("lsac"),
]


def test_every_kind_of_job_comes_back_from_json():
    constraint = Constraint("equal-opportunity", "sex", 0.05, selection_rate=0.2, favours_positive=False)
    constrained = Setting(Network(), preset="improved", constraint=constraint)
    later = [AttackJob("adult", (constrained,)), ExportJob("adult", constrained, "model", view=View(approve=0.8))]
    every_job = [*ONE_OF_EACH_KIND, *later]
    assert {type(job) for job in every_job} == set(JOB_KINDS.values())
    assert [job_from_json(json.loads(json.dumps(job_to_json(job)))) for job in every_job] == every_job


def test_a_job_that_the_release_left_unfinished_can_be_resumed(workspace, slot):
    """The file holds the request.json that 6b55ba8 writes for each of these jobs."""
    released = json.loads((Path(__file__).with_name("fixtures") / "jobs-1.json").read_text())
    for stored, job in zip(released, ONE_OF_EACH_KIND, strict=True):
        slot.write_job(stored)
        slot.path("state.json").write_text('{"id": "old", "title": "Training", "status": "cancelled"}')
        assert resumable(workspace) == [job]


def test_a_job_whose_end_was_missed_is_not_taken_for_done(workspace, slot):
    slot.write_state(JobState("a later one", "Training", "done"))
    with pytest.raises(JobError, match="A newer job"):
        list(workspace.worker.follow("mine"))


def test_a_killed_job_stays_failed_while_another_tab_looks_at_the_lock(slot):
    slot.write_state(JobState("killed", "Training"))
    assert slot.state().status == "failed"
    with slot.held():
        assert slot.state().status == "failed"


def test_the_reference_is_no_cache_for_a_retrain(workspace):
    assert workspace.worker.estimate(StudyJob(("adult",))).remaining == 0
    assert workspace.worker.estimate(StudyJob(("adult",), full=True)).cached == 0


@contextmanager
def dask_cluster(folder, workers, without_dpfair=()):
    """A scheduler and so many workers of one thread, with a cache folder of their own. Gives its address and them."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    (folder / "bare").mkdir()
    (folder / "bare" / "dpfair.py").write_text("raise ImportError('not installed here')")

    def start(role, *arguments):
        environment = {**os.environ, "DPFAIR_CACHE_DIR": str(folder / "no-shared-disk")}
        if role in without_dpfair:
            environment["PYTHONPATH"] = str(folder / "bare")
        command = [*dask, role, *arguments, *local, "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(command, cwd=folder, env=environment)

    processes = [start("scheduler", "--port", str(port))]
    processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(workers)]
    try:
        until(lambda: answers(port))
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(workspace, slot, stored, tmp_path):
    with dask_cluster(tmp_path, workers=2) as (address, workers):
        job = many_runs(stored, 40, Privacy(noise_multiplier=1), epochs=30, scheduler=address)
        job_id = workspace.worker.start(job)
        assert until(lambda: slot.state().fits > 5 and slot.state().fits) < 40
        workers[0].kill()
        assert list(workspace.worker.follow(job_id))[-1].fits == 40
    assert not (tmp_path / "no-shared-disk").exists()
    assert_same_as_in_one_process(workspace, stored, job, tmp_path)


@pytest.mark.slow
def test_a_dask_cluster_of_one_thread_is_used(tmp_path):
    with dask_cluster(tmp_path, workers=1) as (address, (worker,)):
        assert list(runner.run_on_cluster(address, [os.getpid] * 3)) == [worker.pid] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "without_dpfair", "cause"),
    [
        (1, ["scheduler"], "Dask scheduler at .* cannot import dpfair"),
        (1, ["worker"], "Dask worker at .* cannot import dpfair"),
        (0, [], "has no workers"),
    ],
)
def test_a_dask_cluster_that_cannot_train_is_refused(workspace, stored, tmp_path, workers, without_dpfair, cause):
    with dask_cluster(tmp_path, workers, without_dpfair) as (address, _), pytest.raises(JobError, match=cause):
        finish(workspace, many_runs(stored, 2, scheduler=address))
