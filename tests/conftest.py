"""Fixtures that every test can use. Each test has an empty cache of its own."""

import gc
import json
import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import browsing
import made_up
import pytest
from hypothesis import settings
from processes import dashboard

from dpfair.cli.main import main
from dpfair.data.dataset import with_unique_name
from dpfair.jobs.process import Supervisor
from dpfair.jobs.slot import JobSlot
from dpfair.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # torch, Streamlit and the rest live for good, and each collection would walk through them


@pytest.fixture(autouse=True, scope="session")
def no_search_for_components():
    """Each AppTest would read every installed package's metadata, for custom components that dpfair does not use."""
    with mock.patch("streamlit.components.v2.component_manager.BidiComponentManager.discover_and_register_components"):
        yield


def use_empty_cache(monkeypatch, folder):
    """Give dpfair this cache, no data but Adult, and a mirror on loopback that nobody serves."""
    monkeypatch.setenv("DPFAIR_CACHE_DIR", str(folder))
    monkeypatch.setenv("DPFAIR_DATA_MIRROR", "http://127.0.0.1:9")
    monkeypatch.delenv("DPFAIR_DATA_DIR", raising=False)
    monkeypatch.setenv("DPFAIR_READ_ONLY", "")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    use_empty_cache(monkeypatch, tmp_path / "cache")
    return tmp_path / "cache"


class ThisProcess:
    """Stands in for a worker's process, which takes seconds to load torch. A job has ended once it has started."""

    def send(self, order):
        supervisor = Supervisor(order)
        with supervisor.slot.held():
            supervisor._announce()
            supervisor._work()
            supervisor._record(supervisor._ending)
        return order.state.id

    def close(self):
        pass


def call_here(function, *arguments, **keywords):
    """Stands in for the child that reads files and draws charts, which takes a second to start."""
    return SimpleNamespace(result=lambda: function(*arguments, **keywords))


@pytest.fixture(autouse=True)
def jobs_in_this_process(request, monkeypatch):
    if not request.node.get_closest_marker("real_worker"):
        monkeypatch.setattr("dpfair.jobs.worker._Process", ThisProcess)
        monkeypatch.setattr("dpfair.child.started", lambda failure: nullcontext(call_here))
        monkeypatch.setattr("dpfair.jobs.process.lower_priority", lambda: None)


@pytest.fixture
def reports_without_charts(monkeypatch):
    """For the tests that read a report's words. Its charts take nine tenths of its time."""
    monkeypatch.setattr("dpfair.views.html._figure", lambda *_: "")


@pytest.fixture
def workspace(cache):
    return Workspace.from_environment()


@pytest.fixture
def slot(cache):
    return JobSlot(cache)


@pytest.fixture
def real_data(monkeypatch):
    folder = os.environ.get("DPFAIR_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LSAC and ACS may not be bundled: set DPFAIR_TEST_DATA to a folder that holds them")
    monkeypatch.setenv("DPFAIR_DATA_DIR", folder)
    return Path(folder)


@pytest.fixture
def stored(workspace):
    """A small dataset of the user's own, already in the cache."""
    dataset = with_unique_name(made_up.dataset())
    workspace.save(dataset)
    return dataset


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process. Gives the exit status, both streams, any JSON and its checks' codes."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["dpfair", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        parsed = json.loads(out, parse_constant=pytest.fail) if "--json" in arguments and out else None
        result = SimpleNamespace(status=ending.value.code, out=out, err=err, json=parsed)
        if parsed and "checks" in parsed:
            result.checks = {check["code"] for check in parsed["checks"]}
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One server, on a cache of its own, for the tests that change nothing in it and need no cold start."""
    with pytest.MonkeyPatch.context() as patch:
        use_empty_cache(patch, tmp_path_factory.mktemp("served") / "cache")
        with dashboard() as server:
            patch.undo()
            yield server


@pytest.fixture
def close_tabs(browser):
    """An open tab keeps polling its server."""
    yield
    for context in browser.contexts:
        context.close()
