"""A lender's whole job in Chromium, and the report as it prints."""

import io
import json
import re
import zipfile

import made_up
import pytest
from browsing import download, select, settle, type_number, unfold, visit
from playwright.sync_api import expect
from processes import dashboard

import dpfair

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_from_a_file_to_a_signed_page_and_an_export_without_the_command_line(browser, tmp_path):
    made_up.credit().to_csv(file := tmp_path / "loans.csv", index=False)
    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own")
        page.locator("input[type=file]").set_input_files(file)
        select(page, "Target", "default")
        select(page, "Sensitive columns", "sex")
        select(page, "Your current model's score", "old")
        page.get_by_text("default: no").click()
        settle(page)
        page.get_by_role("button", name="Add this dataset").click()
        expect(page.locator("h1")).to_contain_text("loans")
        settle(page)
        unfold(page, "Decisions", "Groups and rows")
        type_number(page, "Or approve a share", 80)
        settle(page)
        select(page, "Compare with", "Current model")
        select(page, "Reference group", "Male")
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text("than the current model")
        settle(page)
        page.get_by_role("button", name="Measure on every row (about").click()
        expect(page.locator(".st-key-title")).to_contain_text("Measured on all", timeout=180_000)
        expect(page.locator(".answer")).to_contain_text("than the current model")
        expect(page.locator("summary", has_text="which fails the four-fifths rule")).to_be_visible()
        settle(page)
        assert visit(browser, page.url).locator(".answer").inner_text() == page.locator(".answer").inner_text()

        page.get_by_role("link", name="Privacy").click()
        page.get_by_role("button", name="Train a model to release").click()
        expect(page.get_by_text("That cut-off was found within ε")).to_be_visible()
        settle(page)
        export = zipfile.ZipFile(io.BytesIO(download(page, "Download the model and its card")))
        rule = json.loads(export.read("decision.json"))
        assert (rule["approve"], rule["favourable"]) == (0.8, "negative")

        page.go_back()
        expect(page.locator(".answer")).to_contain_text("than the current model")
        settle(page)
        report = download(page, "Download the report").decode()
        assert f"their score is at most {rule['cut_off']:.4g}" in report
        assert "Measured on all 3,000 rows" in report
        assert not page.strays


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("groups", [18, 40])
def test_the_summary_prints_on_one_page_and_nothing_is_wider_or_taller_than_one(browser, groups, paper):
    rows = made_up.credit(12_000, regions=groups // 2)
    dataset = dpfair.load(rows, target="default", sensitive=["sex", "region"], incumbent="old")
    results = [dpfair.train(dataset, epochs=2, private=False), dpfair.train(dataset, epochs=2, noise=1)]
    page = browser.new_page(viewport={"width": 688, "height": 965})  # what fits on both papers
    page.set_content(dpfair.compare(results, favourable="negative", approve=0.8).report())
    page.emulate_media(media="print")
    sizes = page.locator(".summary :is(p, td, dd, figcaption)").evaluate_all(
        "all => all.map(e => getComputedStyle(e).fontSize)"
    )
    assert min(float(size.removesuffix("px")) for size in sizes) >= 12  # which is 9 points
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert max(figure.bounding_box()["height"] for figure in page.locator("figure").all()) <= 930
    page.add_style_tag(content="body > :not(.summary) { display: none; }")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
