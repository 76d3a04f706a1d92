"""The dashboard's state in Chromium: history, downloads straight after typing, and a second tab."""

import io
import re
import zipfile

import made_up
import pandas as pd
import pytest
from browsing import download, select, settle, type_number, unfold, visit
from playwright.sync_api import expect
from processes import dashboard

from dpfair.data.tables.importing import import_table, open_table
from dpfair.data.tables.preparing import Recipe
from dpfair.settings.reading import ReadingOptions

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("close_tabs")]


def expect_title(page, words):
    expect(page.locator("h1")).to_contain_text(words)
    settle(page)


def test_a_download_straight_after_typing_uses_what_was_typed(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/?data=lsac&arms=baseline_dp")
    unfold(page, "Groups and rows")
    for count in (77, 150):
        page.get_by_role("spinbutton", name="Minimum count").fill(str(count))  # and no Enter
        report = re.sub("</?span>", "", download(page, "Download the report").decode())
        assert f"--min-count {count} --arms baseline_dp" in report
    page.get_by_role("link", name="Groups").click()
    expect_title(page, "each group")
    page.get_by_role("spinbutton", name="Minimum count").fill("9999")
    table = pd.read_csv(io.BytesIO(download(page, "Download the whole table as CSV")))
    assert not table.query("group != 'Everyone'")["counted"].any()


def test_back_and_forward_across_pages_show_what_the_address_says(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/?data=lsac&epsilon=1")
    page.get_by_role("link", name="Groups").click()
    expect_title(page, "LSAC: each group")
    select(page, "Dataset", "ACS Income")
    page.get_by_role("slider", name="Budget ε").press("ArrowRight")
    expect(page).to_have_url(re.compile("epsilon=2"))
    settle(page)
    page.get_by_role("link", name="Privacy").click()
    expect_title(page, "ACS Income: what does privacy at ε 2,")
    entries = page.evaluate("history.length")

    page.evaluate("history.go(-4)")
    expect_title(page, "LSAC: what does privacy at ε 1,")
    assert page.url.endswith("/?data=lsac&epsilon=1")
    page.evaluate("history.go(3)")
    expect_title(page, "ACS Income: each group")
    expect(page.locator(".legend").first).to_contain_text("ε 2,")
    assert page.evaluate("history.length") == entries


def test_present_from_a_hidden_page_does_not_trap_back(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/Groups")
    page.get_by_role("link", name="Data").click()
    expect_title(page, "Data")
    page.get_by_text("Present", exact=True).click()
    expect_title(page, "what does privacy")
    page.go_back()
    expect_title(page, "Data")
    page.go_back()
    expect_title(page, "each group")


def test_the_cell_last_clicked_still_answers_after_the_setting_has_moved(browser, shared_server):
    def click_cell():
        page.locator(".mark-text.role-mark text", has_text="ε").nth(13).click(force=True)
        expect(page).to_have_url(re.compile(r"(?=.*noise=2(&|$))(?=.*clip=0\.1(&|$))"))
        settle(page)

    page = visit(browser, f"{shared_server.url}/Trade-offs?tradeoff=Noise × clip")
    click_cell()
    page.get_by_role("slider", name="Clip norm").press("ArrowRight")
    expect(page).to_have_url(re.compile(r"clip=1(&|$)"))
    settle(page)
    click_cell()
    page.go_back()
    expect(page.get_by_role("slider", name="Clip norm")).to_have_attribute("aria-valuetext", "1")
    settle(page)
    click_cell()


def test_a_gaps_bound_is_typed_in_points(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/Trade-offs?tradeoff=Best choices&max_gap=0.35")
    expect(page.get_by_role("spinbutton", name="Largest gap (points)")).to_have_value("35.0")
    type_number(page, "Largest gap (points)", 29.3)
    expect(page).to_have_url(re.compile(r"max_gap=0\.293(&|$)"))


def test_odd_names_end_no_server_and_a_deleted_dataset_is_said_to_be_gone(browser, workspace):
    rows = made_up.frame(900)
    rows["who"] = ["a\x0bb", "😀" * 80, "other"] * 300
    imported = import_table(open_table(rows, ReadingOptions()), Recipe("paid", ("who",), scores=("debt",)))
    workspace.add_dataset(imported.dataset)
    name = imported.dataset.about.name
    with dashboard("--read-only") as server:
        page = visit(browser, f"{server.url}/?data={name}&threshold=0")
        assert b"<svg" in download(page, "Download the report")
        assert download(page, "PNG").startswith(b"\x89PNG")
        workspace.delete_dataset(name)
        expect(page.get_by_text("The dataset that this tab showed is gone")).to_be_visible()
        expect_title(page, "Adult")
        assert "?" not in page.url
        assert server.poll() is None


def test_an_export_with_a_schema_is_still_listed_after_leaving_the_page(browser, stored):
    schema = b"""{"income": {"low": 0, "high": 99}, "debt": {"low": -3, "high": 3},
        "job": ["cook"], "town": ["east"], "sex": ["Male"]}"""
    with dashboard() as server:
        page = visit(browser, f"{server.url}/Privacy?data={stored.about.name}&privacy=noise&noise=2")
        file = {"name": "schema.json", "mimeType": "application/json", "buffer": schema}
        page.get_by_text("Use a schema").click()
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_text("schema.json")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Train a model to release").click()
        expect(page.get_by_text("Models exported from these rows")).to_be_visible()

        page = visit(browser, f"{server.url}/Privacy?data={stored.about.name}&privacy=none")
        expect(page.get_by_text("σ 2, clip 1")).to_be_visible()
        expect(page.get_by_text(re.compile(r"exported on \d{4}-\d\d-\d\d"))).to_be_visible()
        card = zipfile.ZipFile(io.BytesIO(download(page, "Download the model"))).read("MODEL_CARD.md").decode()
        assert "comes from a schema" in card


def test_a_failure_is_shown_in_view_and_names_no_flag(browser):
    with dashboard() as server:  # whose mirror nobody serves
        page = visit(browser, f"{server.url}/?data=lsac&privacy=none&epochs=3")
        page.get_by_role("button", name="Download LSAC").click()
        toast = page.get_by_test_id("stToast")
        expect(toast).to_contain_text("Downloading (LSAC): Could not get")
        expect(toast).to_be_in_viewport()
        page.get_by_role("button", name="Dismiss").click()
        expect(page.get_by_role("button", name="Resume")).to_have_count(0)
        page.reload()
        settle(page)  # which fails on any error


def test_the_network_is_one_choice_that_survives_back_reload_and_other_datasets(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/?data=lsac&clip=0.1")
    expect(page.get_by_text("Privacy costs the Improved network less")).to_be_visible()
    page.get_by_role("radio", name="Improved").click()
    expect(page.locator("h1")).to_contain_text("ε 5, clip 8")
    expect(page.get_by_text("Privacy costs the Improved network less")).to_have_count(0)
    settle(page)
    page.get_by_role("button", name="Boosted trees").click()
    expect(page.locator(".legend").first).to_contain_text("boosted trees of up to")
    settle(page)
    page.reload()
    expect(page.locator("h1")).to_contain_text("ε 5, clip 8")
    page.get_by_role("radio", name="None").click()
    expect(page.locator(".answer")).to_contain_text("The model without privacy gets")
    settle(page)
    expect(page.get_by_text("is not trained yet")).to_have_count(0)
    page.go_back()
    expect(page.locator("h1")).to_contain_text("ε 5, clip 8")
    select(page, "Dataset", "Adult")
    expect(page.locator("h1")).to_contain_text("Adult: what does privacy at ε 5, clip 1")
    select(page, "Dataset", "LSAC")
    expect(page.locator("h1")).to_contain_text("LSAC: what does privacy at ε 5, clip 8")
