"""Time the dashboard in Chromium: measure_dashboard.py [start redraw train crowded memory load].

Run it on an otherwise idle computer, with the development requirements installed.
"""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from dpfair.jobs import control, state
from dpfair.jobs.processes import is_alive
from dpfair.jobs.request import Request
from dpfair.specs import RunSpec
from dpfair.store.results import Store
from dpfair.study import arms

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


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(page: Page, selector: str) -> None:
    """Playwright's own waiting looks only twice a second."""
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=30)


@contextmanager
def dashboard(browser: Browser) -> Iterator[tuple[Callable[[str], Page], psutil.Popen]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = psutil.Popen([sys.executable, "-m", "dpfair", "--port", str(port)], stdout=subprocess.DEVNULL)

    def visit(link: str) -> Page:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(180_000)
        while not is_listening(port):
            assert server.poll() is None
            time.sleep(0.02)
        page.goto(f"http://127.0.0.1:{port}/{link}")
        wait_for(page, MARK)
        return page

    try:
        yield visit, server
    finally:
        server.kill()
        for context in browser.contexts:
            context.close()


def timed(page: Page, action: Callable[[], object]) -> float:
    page.evaluate(SETTLED)
    action()
    return float(page.evaluate("window.settled"))


def nudge(page: Page, slider: str, key: str) -> None:
    page.get_by_role("slider", name=slider).press(key)


def moves(page: Page) -> list[Callable[[], object]]:
    """Twelve moves to views not drawn before."""
    keys = [("Budget ε", "ArrowLeft")] * 3 + [("Clip norm", "ArrowLeft")] + [("Threshold", "ArrowRight")] * 4
    clicks = ["sex", "race", "both", "Same selection rate as the baseline"]
    return [partial(nudge, page, *key) for key in keys] + [page.get_by_text(text, exact=True).click for text in clicks]


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def start(browser: Browser) -> None:
    seconds = []
    for _ in range(3):
        began = time.monotonic()
        with dashboard(browser) as (visit, _server):
            visit("")
            seconds.append(time.monotonic() - began)
    print(f"Command to first chart: {spread(seconds)}")


def redraw(browser: Browser) -> None:
    tabs = ("Against ε", "Noise × clip&figure=demographic_parity_gap", "Best choices", "Threshold and curves")
    with dashboard(browser) as (visit, _server):
        for link in ("", "?data=acs-income", "Groups", *(f"Trade-offs?tradeoff={tab}" for tab in tabs)):
            page = visit(link)
            page.wait_for_timeout(2500)
            actions = moves(page)[4:11] if "Trade-offs" in link else moves(page)
            print(f"Redraw /{link}: {spread([timed(page, action) for action in actions])}", flush=True)
            page.close()


def train(browser: Browser) -> None:
    with dashboard(browser) as (visit, _server):
        for link in ("?epsilon=3", "?epsilon=4", "?epsilon=6&hidden_blocks=1&batch_size=512"):
            page = visit(link)
            page.get_by_text("spends ε =").wait_for()
            button = page.get_by_role("button", name="Train (about")
            promised, began = button.inner_text(), time.monotonic()
            button.click()
            wait_for(page, f"{MARK}[aria-label*='Your setting']")
            print(f"{promised} at {link}: chart after {time.monotonic() - began:.1f} s", flush=True)
            page.close()


def crowded(browser: Browser) -> None:
    """The extra runs are shipped ones filed under other settings, in a scratch cache: only their number matters."""
    store = Store.default()
    sheet = store.sheets("adult")[0]
    runs = [run for spec in store.specs(sheet) if (run := store.run(sheet, spec)) and run.receipt]
    for number, run in enumerate(islice(cycle(runs), 5000)):
        setting = arms.default_setting(sheet, None).with_privacy(clip_norm=11 + number // 5)
        store.save_run(sheet, replace(run, spec=RunSpec(setting, number % 5)))
    print("With 5,000 more runs:")
    redraw(browser)


def memory(browser: Browser) -> None:
    with dashboard(browser) as (visit, server):
        page, sizes = visit(""), []
        for move in range(500):
            slider = "Budget ε" if move % 10 == 0 else "Threshold"
            key = ("ArrowLeft", "ArrowRight")[(move // (40 if slider == "Budget ε" else 43)) % 2]
            nudge(page, slider, key)
            page.wait_for_timeout(350)
            page.wait_for_selector("[data-test-script-state=notRunning]")
            if (move + 1) % 100 == 0:
                sizes.append(f"{server.memory_info().rss / 1e6:.0f}")
        print(f"Server memory after each 100 interactions: {', '.join(sizes)} MB")


def load(browser: Browser) -> None:
    names = ("adult", "lsac", "acs-income", "acs-employment")
    job = control.start(Request("study", ("adult",), depth="screened", full=True), outlive_me=False)
    with dashboard(browser) as (visit, _server):
        pages = [visit(f"?data={names[i % 4]}&threshold=0.{20 + 5 * i}") for i in range(10)]
        titles, seconds = [page.locator("h1").inner_text() for page in pages], []
        for turn in range(1, 4):
            began = time.monotonic()
            for page in pages:
                nudge(page, "Threshold", "ArrowRight")
            for i, page in enumerate(pages):
                page.get_by_text(f"Decisions: threshold {(20 + 5 * i + turn) / 100:g};").wait_for()
                assert page.locator("h1").inner_text() == titles[i]
                assert not page.locator("[data-testid=stException], [data-testid=stAlertContentError]").count()
            seconds.append(time.monotonic() - began)
    now, worker = state.current(), psutil.Process().children(recursive=True)
    assert now and now.status == "running"
    print(f"Ten browsers during a retrain, no error and no crossed choice; all ten redrawn: {spread(seconds)}")
    worker = [
        process for process in worker if any("loky" in word or "jobs.worker" in word for word in process.cmdline())
    ]
    began = time.monotonic()
    control.cancel(job)
    while any(map(is_alive, worker)):
        time.sleep(0.01)
    print(f"Cancel ended {len(worker)} processes in {time.monotonic() - began:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, redraw, train, crowded, memory, load)}
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ.update(DPFAIR_CACHE_DIR=scratch, STREAMLIT_SERVER_HEADLESS="true")
                parts[name](chromium)
