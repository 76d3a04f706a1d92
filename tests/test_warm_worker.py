"""The worker that waits behind a dashboard: one for many jobs, and gone when it is not wanted."""

from dataclasses import replace

import psutil
import pytest
from browsing import visit
from playwright.sync_api import expect
from processes import dashboard, until, worker_processes

from dpfair.errors import SettingError
from dpfair.jobs import worker
from dpfair.jobs.kinds import TrainJob
from dpfair.privacy import accountant
from dpfair.privacy.receipt import BudgetQuery
from dpfair.settings.setting import Network, Privacy, RunSpec, Setting

pytestmark = pytest.mark.real_worker


def one_run(dataset, seed=0, epochs=1):
    return TrainJob(
        dataset.about.name, (RunSpec(Setting(Network(epochs=epochs, batch_size=1), Privacy(noise_multiplier=1)), seed),)
    )


def has_loaded_torch(process):
    return any("libtorch" in mapped.path for mapped in process.memory_maps())


@pytest.fixture(autouse=True)
def no_worker_is_left(workspace, cache):
    yield
    if warm := workspace.worker.warm_process:
        warm.close()
    until(lambda: not worker_processes(cache), 20)


@pytest.mark.slow
def test_one_worker_answers_and_trains_until_a_job_is_cancelled(workspace, stored, slot, cache, monkeypatch):
    query = BudgetQuery(0.5, 4, None, 2.0, 1e-5)
    expected, cold_plan = accountant.account(query), workspace.worker.estimate(one_run(stored))
    monkeypatch.delattr(accountant, "account")  # so that only the worker can answer
    workspace.worker.keep_warm()
    assert workspace.worker.estimate(one_run(stored)).seconds < cold_plan.seconds
    assert workspace.worker.budget_for(query) == expected == workspace.store.budget(query)
    with pytest.raises(SettingError, match="must be"):
        workspace.worker.budget_for(replace(query, noise_multiplier=-1.0))

    workers = []
    for seed in range(2):
        list(workspace.worker.follow(workspace.worker.start(job := one_run(stored, seed))))
        assert workspace.store.has(stored.info, job.specs[0])
        workspace.worker.keep_warm()
        workers += worker_processes(cache)
    first, second = workers
    assert first == second

    workspace.worker.cancel(workspace.worker.start(one_run(stored, epochs=200)))
    until(lambda: not worker_processes(cache) and not workspace.worker.warm_process)
    assert slot.state().status == "cancelled"
    workspace.worker.keep_warm()
    assert until(lambda: worker_processes(cache)) != [first]


@pytest.mark.slow
def test_an_idle_worker_ends_but_only_after_its_job(workspace, stored, cache, monkeypatch):
    monkeypatch.setattr(worker, "IDLE_SECONDS", 1.0)  # far less than it takes to load torch
    workspace.worker.keep_warm()
    job_id = workspace.worker.start(one_run(stored))
    until(lambda: not workspace.worker.warm_process)
    assert list(workspace.worker.follow(job_id))[-1].status == "done"
    until(lambda: not worker_processes(cache))


@pytest.mark.slow
def test_a_read_only_server_starts_no_worker(browser, close_tabs, cache):
    with dashboard("--read-only") as server:
        visit(browser, f"{server.url}/?epsilon=3")
        assert worker_processes(cache) == psutil.Process(server.pid).children() == []


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="reads a process's loaded libraries")
def test_a_new_budget_loads_torch_in_the_worker_alone_which_ends_with_a_killed_server(browser, close_tabs, cache):
    with dashboard() as server:
        page = visit(browser, f"{server.url}/?epsilon=3")
        expect(page.get_by_text("spends ε =")).to_be_visible(timeout=120_000)
        (worker,) = psutil.Process(server.pid).children()
        assert has_loaded_torch(worker)
        assert not has_loaded_torch(psutil.Process(server.pid))
    until(lambda: not worker_processes(cache), 20)


def test_a_warm_worker_shortens_the_estimates_of_its_own_workspace_alone(workspace, stored):
    other, job = replace(workspace), one_run(stored)
    cold = other.worker.estimate(job)
    workspace.worker.keep_warm()
    assert workspace.worker.estimate(job).seconds < cold.seconds == other.worker.estimate(job).seconds
