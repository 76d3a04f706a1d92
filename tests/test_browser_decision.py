"""A lender's whole job in Chromium, and the report as it prints."""

import io
import json
import re
import zipfile

import made_up
import pytest
from browsing import MARKS, download, select, settle, type_number, unfold, visit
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


def test_a_lender_saves_a_scorecard_explains_it_checks_it_and_is_refused_a_third_export(browser, tmp_path, cli):
    made_up.credit(8000).drop(columns="old").to_csv(file := tmp_path / "loans.csv", index=False)
    later = made_up.credit(2000, seed=1).drop(columns="default")
    later.assign(income=later["income"] - 15 * (later["sex"] == "Female")).to_csv(tmp_path / "may.csv", index=False)
    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own")
        page.locator("input[type=file]").set_input_files(file)
        select(page, "Target", "default")
        select(page, "Sensitive columns", "sex")
        page.get_by_text("default: no").click()
        settle(page)
        page.get_by_role("button", name="Add this dataset").click()
        expect(page.locator("h1")).to_contain_text("loans")
        settle(page)
        page.goto(f"{page.url}&epsilon=1&approve=0.8&protected=0")
        page.get_by_test_id("stSidebar").get_by_text("Scorecard", exact=True).click()
        expect(page).to_have_url(re.compile("preset=scorecard"))
        unfold(page, "More settings")
        select(page, "Monotone columns", "income: down")
        page.get_by_role("button", name="Train (about").first.click()
        expect(page.get_by_text('Holding "income" monotone')).to_be_visible()
        expect(page.locator(f".st-key-section-7 {MARKS}").first).to_be_attached()

        page.get_by_role("link", name="Privacy").click()
        page.get_by_text("Limits to save with the model").click()
        typed = ("Largest gap", 5), ("Lowest impact ratio", 0.6), ("Cap on the total ε", 1.6), ("Largest gap", "")
        for label, value in typed:
            type_number(page, label, value)
            settle(page)
        expect(page).not_to_have_url(re.compile("max_gap"))
        (tmp_path / "loan.toml").write_bytes(download(page, "Save this request"))
        page.get_by_role("button", name="Train a model to release").click()
        expect(page.locator(".st-key-ledger")).to_contain_text("1 model has been exported")
        settle(page)
        page.get_by_text("Explain a decision").click()
        page.get_by_role("textbox", name="income").fill("15")
        page.keyboard.press("Enter")
        expect(page.get_by_text("This person is declined")).to_be_visible()
        page.locator("input[type=file]").last.set_input_files(tmp_path / "may.csv")
        expect(page.get_by_text("Do not keep this model")).to_be_visible()
        expect(page.get_by_text('Column "income" is')).to_be_visible()
        settle(page)
        assert "breaks your limit of 0.6" in download(page, "Download the report on this check").decode()

        second_tab = visit(browser, page.url)
        second_tab.get_by_role("button", name="Train a model to release").click()
        expect(second_tab.get_by_text("The export is refused")).to_be_visible()
        page.reload()
        expect(page.locator(".st-key-ledger")).to_contain_text("2 models have been exported")
        expect(page.get_by_role("button", name="Train a model to release")).to_have_count(0)
        assert not page.strays
    refused = cli("export", tmp_path / "loan.toml", "-o", tmp_path / "third")
    assert (refused.status, "Your cap is ε 1.6" in refused.err) == (2, True)
    cli("report", tmp_path / "loan.toml", "-o", tmp_path / "signed.html")
    assert cli("ledger", tmp_path / "loan.toml", "--json").json["exports"][1]["sha256"][:16] in (
        tmp_path / "signed.html"
    ).read_text("utf-8")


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
