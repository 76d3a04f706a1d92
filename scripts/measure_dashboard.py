"""Time dpfair against another checkout, in turns: measure_dashboard.py CHECKOUT [start slider train load help report].

Run it on an otherwise idle computer, with the development requirements. Without a checkout, it measures memory.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
from playwright.sync_api import Browser, Page, sync_playwright
from processes import dashboard, job_processes, until

from dpfair.data.catalog import CATALOG
from dpfair.workspace import Workspace

Times = Iterator[tuple[str, float]]
"""Each a row of the table, with one time in seconds."""

MARK = "[data-testid=stVegaLiteChart] .role-mark path"
PRIVATE_MARK = f"{MARK}[aria-label*='Private model']"
ERRORS = "[data-testid=stException], [data-testid=stAlertContentError]"
IDLE = "[data-test-script-state=notRunning]"
SECONDS_TO_WARM_UP, SECONDS_BETWEEN_MOVES = 15, 3
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

# Resolves with the seconds from the next key press until the frame in which the private model's marks have changed.
MARKS_MOVE = """selector => {
    const marks = () => document.querySelector(selector)?.getAttribute('aria-label'), before = marks();
    window.moved = new Promise(resolve => addEventListener('keydown', () => {
        const start = performance.now();
        const look = () => marks() && marks() !== before
            ? resolve((performance.now() - start) / 1000) : requestAnimationFrame(look);
        look();
    }, {capture: true, once: true}));
}"""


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


def nudge(page: Page, slider: str, key: str) -> None:
    page.get_by_role("slider", name=slider).press(key)


def unfolded(page: Page, *titles: str) -> Page:
    for title in titles:
        page.get_by_test_id("stSidebar").get_by_text(title, exact=True).click()
    return page


def start(browser: Browser) -> Times:
    page, began = blank(browser), time.monotonic()
    with dashboard(**QUIET) as server:
        visit(page, server.url)
        yield "From the `dpfair` command to the first chart", time.monotonic() - began


def slider(browser: Browser) -> Times:
    """Each move is to a stop that was not shown before, on the view that a bare address opens."""
    with dashboard(**QUIET) as server:
        page = visit(blank(browser), server.url)
        page.wait_for_timeout(1000 * SECONDS_TO_WARM_UP)
        for _ in range(4):
            page.evaluate(MARKS_MOVE, PRIVATE_MARK)
            nudge(page, "Budget ε", "ArrowLeft")
            yield "A move of the ε slider, until the marks move", page.evaluate("window.moved")
            page.wait_for_timeout(1000 * SECONDS_BETWEEN_MOVES)


def train(browser: Browser) -> Times:
    """Train is pressed as soon as it is offered, for five runs of Adult at a new ε."""
    with dashboard(**QUIET) as server:
        page = visit(blank(browser), f"{server.url}/?preset=improved")
        page.wait_for_timeout(1000 * SECONDS_TO_WARM_UP)
        for epsilon in (3, 4):
            page.goto(f"{server.url}/?preset=improved&epsilon={epsilon}")
            page.get_by_role("button", name="Train (about").click()
            began = time.monotonic()
            wait_for(page, PRIVATE_MARK)
            yield "Train pressed, until the improved network's first marks", time.monotonic() - began
            has_verdict = "/With privacy|Privacy costs/.test(document.querySelector('.answer')?.innerText)"
            page.wait_for_function(has_verdict, polling=30)
            yield "The same, until its verdict", time.monotonic() - began
            wait_for(page, IDLE)


def load(browser: Browser, rounds: int = 3, browsers: int = 10) -> Times:
    """Ten browsers, each with a dataset and a threshold of its own, all move at once during a retrain."""
    names = list(islice(cycle(CATALOG), browsers))
    with dashboard(**QUIET) as server, retraining():
        pages = [
            unfolded(visit(blank(browser), f"{server.url}/?data={name}&threshold=0.{20 + 7 * i}"), "Decisions")
            for i, name in enumerate(names)
        ]
        for turn in range(1, rounds + 1):
            began = time.monotonic()
            for page in pages:
                nudge(page, "Threshold", "ArrowRight")
            for i, (name, page) in enumerate(zip(names, pages, strict=True)):
                page.wait_for_function(
                    "rule => document.querySelector('[data-testid=stMain]').textContent.includes(rule)",
                    arg=f"threshold {(20 + 7 * i + turn) / 100:g}",
                    polling=100,
                )
                wait_for(page, IDLE)
                assert page.locator("h1").inner_text().startswith(f"{CATALOG[name].about.title}:")
                assert not page.locator(ERRORS).count()
            yield "Ten browsers move at once during a retrain", time.monotonic() - began
        assert until(lambda: (job := Workspace.from_environment().worker.running()) and job.fits)


@contextmanager
def retraining() -> Iterator[None]:
    workspace, command = Workspace.from_environment(), ["study", "adult", "--search", "screened", "--full"]
    with subprocess.Popen([sys.executable, "-m", "dpfair", *command], **QUIET):
        job = until(workspace.worker.running)
        assert job
        try:
            yield
        finally:
            workspace.worker.cancel(job.id)
            until(lambda: not job_processes(workspace.cache_dir))


def command(*arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "dpfair", *arguments], check=True, **QUIET)
    return time.monotonic() - began


def help(browser: Browser) -> Times:
    for _ in range(3):
        yield "`dpfair --help`", command("--help")


def report(browser: Browser) -> Times:
    yield "`dpfair report adult`, all stored", command("report", "adult", "-o", "report.html")


def memory(browser: Browser) -> None:
    """Seeded moves over every dataset and the pages with charts."""
    rng, sizes = random.Random(0), []
    titles = [entry.about.title for entry in CATALOG.values()]
    with dashboard(**QUIET) as server:
        page = unfolded(visit(blank(browser), server.url), "Decisions", "Groups and rows")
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
                page.get_by_text(rng.choice(("sex", "race", "both", "Select equally many people")), exact=True).click()
            else:
                nudge(page, rng.choice(("Budget ε", "Clip norm", "Threshold")), rng.choice(("ArrowLeft", "ArrowRight")))
            page.wait_for_timeout(350)
            wait_for(page, IDLE)
            assert not page.locator(ERRORS).count()
            if move % 50 == 0:
                sizes.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}")
        page.close()
    print(f"Server memory after each 50 interactions: {', '.join(sizes)} MB")


@contextmanager
def using(checkout: Path, browser: Browser) -> Iterator[None]:
    """Have every command run a checkout's code, on an empty cache."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        mock.patch.dict(os.environ, DPFAIR_CACHE_DIR=f"{scratch}/cache", PYTHONPATH=str(checkout)),
    ):
        yield
        for context in browser.contexts:
            context.close()


def print_table(browser: Browser, other: Path, parts: list[str], rounds: int) -> None:
    print(f"| | {other.name} | This checkout | Share |\n| --- | --- | --- | --- |")
    for part in parts:
        times: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
        for checkout in [other, HERE] * rounds:
            with using(checkout, browser):
                for row, seconds in PARTS[part](browser):
                    times[row][checkout].append(seconds)
        for row, found in times.items():
            theirs, ours = (statistics.median(found[each]) for each in (other, HERE))
            print(f"| {row} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} |", flush=True)


HERE = Path(__file__).resolve().parents[1]
PARTS = {part.__name__: part for part in (start, slider, train, load, help, report)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", nargs="?", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        if given.checkout:
            print_table(chromium, given.checkout.resolve(), given.parts, given.rounds)
        else:
            with using(HERE, chromium):
                memory(chromium)
