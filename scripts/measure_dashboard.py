"""Time the dashboard in Chromium: measure_dashboard.py [start train redraw choices load cancel memory].

Run it on an otherwise idle computer, with the development requirements installed.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product
from typing import Any
from unittest import mock

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright
from processes import dashboard, job_processes, until

from dpfair.data.catalog import CATALOG
from dpfair.jobs.retrain import StudyJob
from dpfair.settings.setting import RunSpec
from dpfair.training.study_preset import STUDY
from dpfair.workspace import Workspace

# Resolves with the seconds from now until the last change to the page, once the script has run and all is still.
SETTLED = """() => { window.settled = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("the page did not change")), 60000);
    const app = document.querySelector('[data-testid=stApp]'), main = document.querySelector('[data-testid=stMain]');
    let start = null, last = null;
    for (const kind of ['keydown', 'click'])
        addEventListener(kind, () => start ??= performance.now(), {capture: true, once: true});
    const watch = new MutationObserver(() => last = performance.now());
    watch.observe(main, {subtree: true, childList: true, characterData: true, attributeFilter: ['d', 'transform']});
    const poll = setInterval(() => {
        if (start && last > start && app.dataset.testScriptState === 'notRunning' && performance.now() - last > 600) {
            clearInterval(poll); watch.disconnect(); resolve((last - start) / 1000);
        }
    }, 30);
}) }"""
MARK = "[data-testid=stVegaLiteChart] .role-mark path"
ERRORS = "[data-testid=stException], [data-testid=stAlertContentError]"
SECONDS_TO_WARM_UP = 10
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def wait_for(page: Page, selector: str) -> None:
    """Playwright's own waiting looks only twice a second."""
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=30)


def blank(browser: Browser) -> Page:
    """A page with a browser context, and so a session, of its own."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(180_000)
    return page


def visit(page: Page, url: str) -> Page:
    page.goto(url)
    wait_for(page, MARK)
    return page


def unfolded(page: Page) -> Page:
    """Open the groups of controls that ``view_moves`` uses."""
    for title in ("Decisions", "Groups and rows"):
        page.get_by_test_id("stSidebar").get_by_text(title, exact=True).click()
    return page


def timed(page: Page, action: Callable[[], object]) -> float:
    page.evaluate(SETTLED)
    action()
    return float(page.evaluate("window.settled"))


def nudge(page: Page, slider: str, key: str) -> None:
    page.get_by_role("slider", name=slider).press(key)


def setting_moves(page: Page) -> list[Callable[[], object]]:
    """Four moves to other settings. They are stored for the test rows, but only ε 1 is for every row."""
    return [partial(nudge, page, slider, "ArrowLeft") for slider in ["Budget ε"] * 3 + ["Clip norm"]]


def view_moves(page: Page) -> list[Callable[[], object]]:
    """Eight moves to views not drawn before."""
    clicks = [
        page.get_by_text(text, exact=True).click for text in ("sex", "race", "both", "Select equally many people")
    ]
    return [*[partial(nudge, page, "Threshold", "ArrowRight")] * 4, *clicks]


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def start(browser: Browser) -> None:
    seconds = []
    for _ in range(5):
        page, began = blank(browser), time.monotonic()
        with dashboard(**QUIET) as server:
            visit(page, server.url)
            seconds.append(time.monotonic() - began)
        page.close()
    print(f"Command to first chart: {spread(seconds)}")


def train(browser: Browser) -> None:
    """The first training is the first after installation: no kernel is compiled, and it starts as soon as it can."""
    with (
        tempfile.TemporaryDirectory() as kernels,
        mock.patch.dict(os.environ, NUMBA_CACHE_DIR=kernels),
        dashboard(**QUIET) as server,
    ):
        for preset, epsilon in product(("study", "improved"), (3, 4, 6, 7)):
            page = visit(blank(browser), f"{server.url}/?preset={preset}&epsilon={epsilon}")
            page.get_by_text("spends ε =").wait_for()
            button = page.get_by_role("button", name="Train (about")
            promised, began = button.inner_text(), time.monotonic()
            button.click()
            wait_for(page, f"{MARK}[aria-label*='Private model']")
            print(f"{promised}, {preset} preset at ε {epsilon}: chart after {time.monotonic() - began:.1f} s")
            page.close()


def crowd_the_cache() -> None:
    """Shipped runs filed under other settings, with weights as local runs have: only their number matters."""
    store = Workspace.from_environment().store
    info = store.infos("adult")[0]
    runs = [run for run in store.runs(info).values() if run.receipt and not run.spec.part]
    weights = np.random.default_rng(0).standard_normal(11_400, np.float32)
    for number, run in enumerate(islice(cycle(runs), 5000)):
        setting = STUDY.default_setting(info.train_rows, private=True).with_privacy(clip_norm=11 + number // 5)
        store.save_run(info, replace(run, spec=RunSpec(setting, number % 5)), weights)


def redraw(browser: Browser) -> None:
    crowd_the_cache()
    tabs = ("Against ε", "Noise × clip&figure=demographic_parity_gap", "Threshold and curves")
    overviews = [f"?data={name}{rows}" for name in ("adult", "acs-income") for rows in ("", "&evaluate_on=all")]
    with dashboard(**QUIET) as server:
        for link in (*overviews, "Groups", "Study", *(f"Trade-offs?tradeoff={tab}" for tab in tabs)):
            page = unfolded(visit(blank(browser), f"{server.url}/{link}"))
            page.wait_for_timeout(SECONDS_TO_WARM_UP * 1000)
            print(f"/{link}, the view: {spread([timed(page, move) for move in view_moves(page)])}")
            if not link.startswith(("Trade-offs", "Study")):
                print(f"/{link}, the setting: {spread([timed(page, move) for move in setting_moves(page)])}")
            page.close()


def choices(browser: Browser) -> None:
    """Each round has a new server. The first one also finds the cache without an index, and writes that."""
    crowd_the_cache()
    for _ in range(4):
        with dashboard(**QUIET) as server:
            page, began = blank(browser), time.monotonic()
            visit(page, f"{server.url}/Trade-offs")
            print(f"Trade-offs opens in {time.monotonic() - began:.1f} s")
            unfolded(page).wait_for_timeout(SECONDS_TO_WARM_UP * 1000)
            print(f"Best choices opens in {timed(page, page.get_by_role('tab', name='Best choices').click):.2f} s")
            print(f"Its redraws: {spread([timed(page, action) for action in view_moves(page)])}")
            page.get_by_role("combobox", name="Gap").click()
            print(f"Its first AUC gap: {timed(page, page.get_by_role('option', name='AUC gap').click):.2f} s")
            page.close()


def memory(browser: Browser) -> None:
    """Seeded moves over every dataset and the pages with charts."""
    rng, sizes = random.Random(0), []
    titles = [entry.about.title for entry in CATALOG.values()]
    with dashboard(**QUIET) as server:
        page = unfolded(visit(blank(browser), server.url))
        for move in range(1, 501):
            if move % 10 == 0:
                page.get_by_role(
                    "link", name=rng.choice(("Overview", "Groups", "Trade-offs", "Privacy", "Study"))
                ).click()
            elif move % 20 == 5:
                page.get_by_role("combobox", name="Dataset").scroll_into_view_if_needed()
                page.wait_for_timeout(350)  # a list that opens while the sidebar scrolls is closed again
                page.get_by_role("combobox", name="Dataset").click()
                page.get_by_role("option", name=rng.choice(titles), exact=True).click()
            elif move % 10 == 7:
                rng.choice(view_moves(page)[-4:])()
            else:
                nudge(page, rng.choice(("Budget ε", "Clip norm", "Threshold")), rng.choice(("ArrowLeft", "ArrowRight")))
            page.wait_for_timeout(350)
            wait_for(page, "[data-test-script-state=notRunning]")
            assert not page.locator(ERRORS).count()
            if move % 50 == 0:
                sizes.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}")
        page.close()
    print(f"Server memory after each 50 interactions: {', '.join(sizes)} MB")


def load(browser: Browser, rounds: int = 5) -> None:
    """Ten browsers, each with a dataset and a threshold of its own, all move at once during a retrain."""
    names = list(islice(cycle(CATALOG), 10))
    with dashboard(**QUIET) as server, retraining():
        pages = [
            unfolded(visit(blank(browser), f"{server.url}/?data={name}&threshold=0.{20 + 7 * i}"))
            for i, name in enumerate(names)
        ]
        seconds = []
        for turn in range(1, rounds + 1):
            began = time.monotonic()
            for page in pages:
                nudge(page, "Threshold", "ArrowRight")
            for i, (name, page) in enumerate(zip(names, pages, strict=True)):
                page.get_by_text(f"Decisions: threshold {(20 + 7 * i + turn) / 100:g};").first.wait_for(
                    state="attached"
                )
                wait_for(page, "[data-test-script-state=notRunning]")
                assert page.locator("h1").inner_text().startswith(f"{CATALOG[name].about.title}:")
                assert not page.locator(ERRORS).count()
            seconds.append(time.monotonic() - began)
        alone = [timed(page, partial(nudge, page, "Threshold", "ArrowLeft")) for page in pages]
        assert until(lambda: (job := Workspace.from_environment().worker.running()) and job.fits)
        for page in pages:
            page.close()
    print(f"Ten browsers during a retrain. One moves: {spread(alone)}. All move: {spread(seconds)}")


def cancel(browser: Browser) -> None:
    """From the click until no process of the job is left, at each stage from its imports to its training."""
    seconds = []
    with dashboard(**QUIET) as server:
        page = visit(blank(browser), server.url)
        for wait in (0, 1, 2, 3, 5, 8, 12, 20):
            with retraining():
                button = page.get_by_role("button", name="Cancel")
                button.wait_for()
                page.wait_for_timeout(1000 * wait)
                began = time.monotonic()
                button.click()
                until(lambda: not job_processes(Workspace.from_environment().cache_dir))
                seconds.append(time.monotonic() - began)
            page.get_by_role("button", name="Resume").wait_for()
        page.close()
    print(f"Cancel: {spread(seconds)}")


@contextmanager
def retraining() -> Iterator[None]:
    workspace = Workspace.from_environment()
    job = workspace.worker.start(StudyJob(("adult",), depth="screened", full=True), ends_with_caller=True)
    try:
        yield
    finally:
        workspace.worker.cancel(job)
        until(lambda: not job_processes(workspace.cache_dir))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, train, redraw, choices, load, cancel, memory)}
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["DPFAIR_CACHE_DIR"] = scratch
                parts[name](chromium)
                sys.stdout.flush()
