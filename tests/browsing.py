"""Driving the dashboard in Chromium."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)
MARKS = "[data-testid=stVegaLiteChart] .role-mark path"
COMPARED = re.compile("Privacy costs|With privacy, the model")
"""The start of a headline that holds a private model against the one without privacy."""


@contextmanager
def chromium():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=quiet)
        yield browser
        browser.close()


def visit(browser, url, **options):
    """A new browser context. Requests that would leave the server are stopped, and listed in ``.strays``."""
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 720}, **options})
    page.set_default_timeout(60_000)
    page.strays, origin = [], "/".join(url.split("/")[:3])
    page.route(lambda address: not address.startswith(origin), lambda r: (page.strays.append(r.request.url), r.abort()))
    page.goto(url)
    settle(page)
    return page


def settle(page):
    expect(page.locator("h1").first).to_be_visible()
    page.wait_for_timeout(200)
    expect(page.locator("[data-testid=stApp]")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("h1")).to_have_count(1)
    assert not page.locator("[data-testid=stException], [data-testid=stAlertContentError]").all_inner_texts()


def expect_marks(page, charts):
    """Each of so many charts has drawn something."""
    drawn = page.locator("[data-testid=stVegaLiteChart]", has=page.locator(".role-mark path"))
    expect(drawn).to_have_count(charts)
    expect(page.locator("[data-testid=stVegaLiteChart]")).to_have_count(charts)


def unfold(page, *titles):
    """Open these groups of controls in the sidebar."""
    for title in titles:
        page.get_by_test_id("stSidebar").get_by_text(title, exact=True).click()
    page.wait_for_timeout(600)  # they slide open


def pick(page, label, option):
    page.get_by_role("combobox", name=label).scroll_into_view_if_needed()
    page.wait_for_timeout(400)
    page.get_by_role("combobox", name=label).click()
    page.keyboard.type(option)
    page.get_by_role("option", name=option, exact=True).click()
    page.locator("h1").click()


def select(page, label, *options):
    for option in options:
        settle(page)  # a list closes if the page moves under it
        pick(page, label, option)
        settle(page)


def type_number(page, label, value):
    page.get_by_role("spinbutton", name=label).fill(str(value))
    page.keyboard.press("Enter")


def download(page, name, nth=0):
    with page.expect_download() as pending:
        page.get_by_role("button", name=name).nth(nth).click()
    return pending.value.path().read_bytes()
