"""The worker process: one at a time, cancelled, killed, starved of disk, and spread over a cluster."""

import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from processes import answers, dashboard, free_port, interruptible, job_processes, until

from dpfair.errors import JobError
from dpfair.jobs import control, state
from dpfair.jobs.plan import plan
from dpfair.jobs.request import Hardware, Request
from dpfair.jobs.runner import Runner
from dpfair.specs import Network, Privacy, RunSpec, Setting
from dpfair.store.results import Store
from dpfair.study import protocol

sends_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")


def many_runs(dataset, count, privacy=None, epochs=10, **hardware):
    """Every run has its own width, and so is its own piece."""
    specs = [RunSpec(Setting(Network(width=8 + i, batch_size=32, epochs=epochs), privacy)) for i in range(count)]
    return Request("train", (dataset.about.name,), tuple(specs), hardware=Hardware(**hardware))


def finish(request):
    return list(control.follow(control.start(request)))[-1]


def assert_same_as_in_one_process(dataset, request, tmp_path):
    alone = Store(tmp_path / "alone")
    Runner(alone, dataset, workers=1).ensure_trained(request.specs)
    for spec in request.specs:
        np.testing.assert_array_equal(
            Store.default().run(dataset.info, spec).logits, alone.run(dataset.info, spec).logits
        )


@pytest.fixture(autouse=True)
def no_process_is_left(cache):
    yield
    if now := state.running():
        control.cancel(now.id)
    until(lambda: not job_processes(cache), 20)


def test_one_job_at_a_time_then_cancel_and_resume_on_two_workers(stored, cache, cli, tmp_path):
    request = many_runs(stored, 24, Privacy(noise_multiplier=1), epochs=40, jobs=2)
    job = control.start(request)
    with pytest.raises(JobError, match="Another job is running"):
        control.start(request)
    assert "Another job is running" in cli("cache", "clear").err
    until(lambda: state.current().fits)
    assert len(job_processes(cache)) >= 3
    control.cancel(job)
    until(lambda: not job_processes(cache))
    assert state.current().status == "cancelled"
    assert state.last_request() == request
    left = plan(request)
    assert (left.cached > 0, left.remaining > 0) == (True, True)
    assert finish(request).fits == left.remaining
    assert_same_as_in_one_process(stored, request, tmp_path)


def test_of_two_simultaneous_starts_one_wins(stored, monkeypatch):
    request = many_runs(stored, 30)
    job = control.start(request)
    with monkeypatch.context() as patch:
        patch.setattr(state, "exclusively", nullcontext)  # as if both had seen the slot free
        with pytest.raises(JobError, match="Another job is running"):
            control.start(request)
    assert (state.current().id, state.current().status) == (job, "running")


@pytest.mark.slow
def test_killed_twenty_times_and_resumed_to_the_same_results(stored, cache, tmp_path):
    request, rng, kept = many_runs(stored, 150, epochs=80, jobs=2), random.Random(0), 0
    for _ in range(20):
        control.start(request)
        kill_child = rng.random() < 0.5
        if kill_child or rng.random() < 0.6:
            until(lambda: state.current().fits)
        until(lambda: rng.random() < 0.2)
        word = "popen_loky" if kill_child else "dpfair.jobs.worker"
        rng.choice([process for process in job_processes(cache) if word in " ".join(process.cmdline())]).kill()
        until(lambda: not job_processes(cache) and state.current().status != "running", 30)
        assert (state.current().status, "start the same job again" in state.current().message) == ("failed", True)
        assert plan(request).cached >= kept
        kept = plan(request).cached
    assert 0 < kept < 150
    finish(request)
    assert not Store.default().damaged(3600)
    assert_same_as_in_one_process(stored, request, tmp_path)


@pytest.mark.slow
@sends_signals
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_commands_job_ends_with_the_command(stored, cache, how):
    options = ["--no-privacy", "--epochs", "1000", "--runs", "50"]
    command = [sys.executable, "-m", "dpfair", "train", stored.about.name, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        until(lambda: (now := state.current()) and now.total_fits)
        process.send_signal(how)
        errors = process.stderr.read()
    until(lambda: not job_processes(cache))
    assert state.current().status == "cancelled"
    assert "Traceback" not in errors
    assert how != signal.SIGINT or (process.returncode, "Finished fits are kept" in errors) == (130, True)


@pytest.mark.slow
@sends_signals
@pytest.mark.parametrize("pause", [0, 2], ids=["starting", "serving"])
def test_ctrl_c_on_the_dashboard_says_that_its_job_goes_on(stored, pause):
    control.start(many_runs(stored, 100, epochs=1000))
    with dashboard(stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as server:
        time.sleep(pause)
        server.send_signal(signal.SIGINT)
        errors = server.communicate(timeout=60)[1]
    assert ("Training goes on in the background" in errors, "Traceback" in errors) == (True, False)
    assert state.running()


@pytest.mark.slow
def test_damaged_compiled_kernels_are_compiled_again(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(kernels := tmp_path / "kernels"))
    request = replace(many_runs(stored, 1), force=True)
    finish(request)
    damaged = {}
    for number, index in enumerate(sorted(kernels.rglob("*.nbi"))):
        file = index.with_suffix(".1.nbc") if number % 2 else index
        damaged[file] = (b"", file.read_bytes()[:99], b"<html>")[number % 3]
        file.write_bytes(damaged[file])
    assert len(damaged) >= 6
    assert finish(request).fits == 1
    assert all(file.read_bytes() != content for file, content in damaged.items())
    assert_same_as_in_one_process(stored, request, tmp_path)


@pytest.mark.parametrize("content", [b"", b'{"id": "a', b"\xff\0", b"[]"])
def test_damaged_job_files_are_passed_over(stored, content):
    state.path("").mkdir()
    for name in ("state.json", "request.json", "pace.json", "lock"):
        state.path(name).write_bytes(content)
    assert (state.current(), state.last_request()) == (None, None)
    assert plan(many_runs(stored, 1)).seconds > 0


@pytest.mark.slow
def test_a_cache_removed_under_a_job_ends_it(stored, cache):
    job = control.start(many_runs(stored, 100, epochs=1000, jobs=2))
    until(lambda: len(job_processes(cache)) >= 3)
    until(lambda: shutil.rmtree(cache, ignore_errors=True) or not state.path("reserve").exists())
    with pytest.raises(JobError, match=r"Start it again|start the same job again"):
        list(control.follow(job))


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
def test_a_disk_that_fills_during_a_job_is_reported_and_loses_nothing(stored, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FULL_DISK)
    request = many_runs(stored, 6)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        with pytest.raises(JobError, match="Free some disk space"):
            finish(request)
    assert finish(request).fits == 3


@pytest.mark.slow
def test_a_study_switches_over_only_when_whole_and_is_then_cached(stored, cli):
    request, store = Request("study", (stored.about.name,), full=True), Store.default()
    ahead = plan(request)
    job = control.start(request)
    until(lambda: state.current().fits > 170, 600)  # past the searches
    control.cancel(job)
    until(lambda: state.current().status == "cancelled")
    assert (store.study(stored.info), store.specs(stored.info)) == (None, [])
    assert finish(request).fits < ahead.remaining - 170
    study = store.study(stored.info)
    assert study.depth == "quick"
    assert set(store.specs(stored.info)) == set(protocol.required_runs(study, full=True))
    assert finish(request).fits == plan(request).remaining == 0
    assert plan(replace(request, force=True)).cached == 0
    assert plan(replace(request, depth="screened")).cached >= 128  # quick's fits on the first fold
    assert cli("study", stored.about.name, "--json").json["arms"]["tuned_dp"]["runs"] == 10
    assert finish(Request("remedies", request.datasets, (RunSpec(study.winner(True, True)),))).fits > 100


def test_a_job_whose_end_was_missed_is_not_taken_for_done():
    state.write("state.json", state.State("a later one", "Training", "done"))
    with pytest.raises(JobError, match="how this one ended is not known"):
        list(control.follow("mine"))


def test_a_killed_job_stays_failed_while_another_tab_looks_at_the_lock():
    state.write("state.json", state.State("killed", "Training"))
    assert state.current().status == "failed"
    with state.exclusively():
        assert state.current().status == "failed"


def test_the_reference_is_no_cache_for_a_retrain():
    assert plan(Request("study", ("adult",))).remaining == 0
    assert plan(Request("study", ("adult",), full=True)).cached == 0


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(stored, tmp_path, monkeypatch):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    request = many_runs(stored, 40, Privacy(noise_multiplier=1), epochs=30, scheduler=f"tcp://127.0.0.1:{port}")
    with monkeypatch.context() as patch:
        patch.setenv("DPFAIR_CACHE_DIR", str(tmp_path / "no-shared-disk"))
        cluster = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *local], cwd=tmp_path)]
        worker = [*dask, "worker", request.hardware.scheduler, "--nthreads", "1", "--no-nanny", *local]
        cluster += [subprocess.Popen(worker, cwd=tmp_path) for _ in range(2)]
    try:
        until(lambda: answers(port))
        job = control.start(request)
        assert until(lambda: state.current().fits > 5 and state.current().fits) < 40
        cluster[1].kill()
        assert list(control.follow(job))[-1].fits == 40
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert not (tmp_path / "no-shared-disk").exists()
    assert_same_as_in_one_process(stored, request, tmp_path)
