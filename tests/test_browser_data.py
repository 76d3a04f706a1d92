"""Adding a user's file and changing it afterwards, on the Data page in Chromium."""

import re

import made_up
import numpy as np
import pandas as pd
import pytest
from browsing import COMPARED, pick, select, settle, visit
from playwright.sync_api import expect
from processes import dashboard
from test_people import visits

pytestmark = pytest.mark.slow


def type_label(page, place, row, label):
    """Type into the last column of the table of groups by sex, which is drawn on a canvas."""
    place.get_by_role("textbox", name="Cut sex into bands at").scroll_into_view_if_needed()
    canvas = place.get_by_test_id("data-grid-canvas").filter(has_text="Groups by sex")
    canvas.evaluate("canvas => canvas.closest('[data-testid=stDataFrame]').scrollIntoView({block: 'center'})")
    page.wait_for_timeout(500)
    for _ in range(5):  # the grid misses a click that comes while it is being drawn
        if page.locator(".gdg-input").count():
            break
        box = canvas.bounding_box()
        page.mouse.dblclick(box["x"] + box["width"] - 60, box["y"] + 35 * (row + 1.5), delay=100)
        page.wait_for_timeout(700)
    page.locator(".gdg-input").fill(label)
    page.keyboard.press("Enter")
    expect(canvas.locator("td", has_text=label)).to_be_attached()


def add_missing_value(page, mark):
    settle(page)
    page.get_by_role("combobox", name="Missing values").click()
    page.keyboard.type(mark)
    page.get_by_role("option", name=mark).click()
    expect(page.get_by_text("Read as missing")).to_contain_text(mark)
    page.locator("h1").click()
    settle(page)


def test_a_workbook_is_added_with_its_own_marks_and_bands_and_changed_later(browser, cache, tmp_path):
    rows = made_up.frame(1500)[["income", "debt", "paid"]].assign(sex=np.arange(1500) % 2 + 1)
    rows["income"] = (rows["income"] * 1000).round()
    rows.loc[:500, "income"] = 99999999
    rows["debt"] = rows["debt"].astype(object).where(np.arange(1500) % 50 > 0, "Exempt")
    with pd.ExcelWriter(file := tmp_path / "loans.xlsx") as book:
        pd.DataFrame({"code": [1, 2], "meaning": ["Men", "Women"]}).to_excel(book, sheet_name="Codes", index=False)
        rows.to_excel(book, sheet_name="Loans", index=False)

    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own&privacy=noise")
        page.locator("input[type=file]").set_input_files(file)
        select(page, "Sheet", "Loans")
        add_missing_value(page, "Exempt")
        select(page, "Target", "paid")
        select(page, "Sensitive columns", "sex", "income")
        page.get_by_role("textbox", name="Cut income into bands at").fill("50,000, 600,000")
        page.keyboard.press("Enter")
        settle(page)
        type_label(page, page, row=0, label="Men")
        add_missing_value(page, "99999999")  # which changes the suggested bands and the groups' sizes
        expect(page.get_by_role("textbox", name="Cut income into bands at")).to_have_value("50,000, 600,000")
        expect(page.get_by_text('No row is in the band "600000 and over"')).to_be_visible()
        page.get_by_role("button", name="Add this dataset").click()
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text(COMPARED)

        page.get_by_role("link", name="Data").click()
        page.get_by_role("button", name="Edit name and groups").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("textbox", name="Name").fill("Кредиты")
        page.keyboard.press("Enter")
        type_label(page, dialog, row=1, label="Women")
        expect(dialog).to_contain_text("nothing needs retraining")
        dialog.get_by_role("button", name="Save").click()
        expect(page.get_by_role("cell", name="Women · under 50000")).to_be_visible()
        expect(page.get_by_role("cell", name="Men · under 50000", exact=True)).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("h1")).to_contain_text("Кредиты")
        expect(page.locator(".answer")).to_contain_text(COMPARED)

        page.get_by_role("link", name="Data").click()
        page.get_by_role("button", name="Edit name and groups").click()
        dialog.get_by_role("textbox", name="Name").fill("Abandoned")
        page.keyboard.press("Enter")
        dialog.get_by_role("button", name="Close").click()
        page.get_by_role("button", name="Edit name and groups").click()
        expect(dialog.get_by_role("textbox", name="Name")).to_have_value("Кредиты")
        dialog.get_by_role("textbox", name="Cut income into bands at").fill("45000")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("New groups need retraining")
        dialog.get_by_role("button", name="Save").click()
        expect(page.get_by_role("cell", name="Women · under 45000")).to_be_visible()
        settle(page)
        assert not page.strays
    assert len(list((cache / "datasets").glob("*.npz"))) == 2


def add(page, file):
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Target")).to_be_visible()
    settle(page)
    select(page, "Target", "default")
    select(page, "Sensitive columns", "sex")


def test_a_dataset_keeps_its_choices_when_it_is_added_again_and_its_edits_while_a_job_starts(browser, tmp_path):
    made_up.credit().drop(columns="old").assign(sex=np.arange(3000) % 2 + 1).to_csv(
        file := tmp_path / "loans.csv", index=False
    )
    with dashboard() as server:
        form = f"{server.url}/Data?data_tab=Add your own&privacy=noise"
        page = visit(browser, form)
        add(page, file)
        type_label(page, page, row=0, label="Women")
        page.get_by_text("default: no").click()
        settle(page)
        page.get_by_role("button", name="Add this dataset").click()
        expect(page.locator("h1")).to_contain_text("loans")

        other = visit(browser, form)
        add(other, file)
        expect(other.get_by_text("already stored")).to_contain_text("Women")
        expect(other.get_by_role("radio", name="default: no")).to_be_checked()
        other.get_by_role("button", name="Add this dataset").click()
        expect(other.get_by_role("button", name="Train (about")).to_be_visible()

        page.get_by_role("link", name="Data").click()
        expect(page.get_by_role("cell", name="Women", exact=True)).to_be_visible()
        page.get_by_role("button", name="Edit name and groups").click()
        name = page.get_by_role("dialog").get_by_role("textbox", name="Name", exact=True)
        name.fill("Edited")
        page.keyboard.press("Enter")
        other.get_by_role("button", name="Train (about").click()
        expect(other.locator(".answer")).to_contain_text(COMPARED)
        page.wait_for_timeout(3000)
        expect(name).to_have_value("Edited")
        page.get_by_role("dialog").get_by_role("button", name="Save").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.locator("summary", has_text="Edited")).to_be_visible()


def test_a_name_that_overrides_the_direction_of_text_reverses_no_figure(browser, cli, tmp_path):
    rows = made_up.credit().replace({"Female": "\u202eFemale", "Male": "\u05d2\u05d1\u05e8"})
    rows.to_csv(file := tmp_path / "loans.csv", index=False)
    flags = ("--target", "default", "--sensitive", "sex", "--score", "old", "--threshold", 0.2)
    cli("report", file, *flags, "-o", tmp_path / "report.html")
    page = browser.new_page()
    page.set_content((tmp_path / "report.html").read_text("utf-8"))
    lefts_of_digits = """() => {
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
        while (walker.nextNode())
            for (const figure of walker.currentNode.data.matchAll(/\\d\\.\\d+/g))
                found.push([0, figure[0].length - 1].map(place => {
                    const range = new Range();
                    range.setStart(walker.currentNode, figure.index + place);
                    range.setEnd(walker.currentNode, figure.index + place + 1);
                    return range.getBoundingClientRect().left;
                }));
        return found;
    }"""
    figures = page.evaluate(lefts_of_digits)
    assert len(figures) > 20
    assert [figure for figure in figures if figure[0] > figure[1]] == []


def choose_the_decisions(page, file, column, sensitive="sex"):
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_text("Decisions with no known outcome").click()
    select(page, "Sensitive columns", sensitive)
    pick(page, "Columns of decisions or scores", column)


def test_a_table_of_counts_and_a_column_of_ticks_are_audited(browser, tmp_path):
    (counts := tmp_path / "counts.csv").write_text("sex,applicants,admitted\nMen,2691,1198\nWomen,1835,557\n")
    ticks = pd.DataFrame({"sex": ["Men", "Women"] * 200, "hired": ["X"] * 100 + ["X", None] * 100 + [None] * 100})
    ticks.to_csv(tmp_path / "ticks.csv", index=False)
    with dashboard() as server:
        page = visit(browser, form := f"{server.url}/Data?data_tab=Add your own")
        choose_the_decisions(page, counts, "admitted")
        select(page, "Selected out of", "applicants")
        expect(page.get_by_text("4,526 rows in 2 groups")).to_be_visible()
        page.get_by_role("button", name="Add this dataset").click()
        expect(page.locator(".answer")).to_contain_text("0.68")

        page = visit(browser, form)
        choose_the_decisions(page, tmp_path / "ticks.csv", "hired")
        expect(page.get_by_test_id("stAlertContentError")).to_contain_text("Counts as a no")
        pick(page, "A blank decision or score", "Counts as a no")
        page.get_by_role("button", name="Add this dataset").click()
        expect(page.locator(".answer")).to_contain_text(re.compile("a third|0.33"))


def test_patients_are_protected_tested_on_a_second_file_and_compared_without_a_column(browser, tmp_path):
    rows = visits(1500)
    is_later = rows["patient"].str[1:].astype(int) >= 1000
    rows[~is_later].to_csv(tmp_path / "visits.csv", index=False)
    rows[is_later].to_csv(tmp_path / "later.csv", index=False)
    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own")
        page.locator("input[type=file]").first.set_input_files(tmp_path / "visits.csv")
        select(page, "Target", "back")
        select(page, "Sensitive columns", "sex")
        select(page, "Column that names the person", "patient")
        page.get_by_text("Measure on your own test rows").click()
        page.locator("input[type=file]").last.set_input_files(tmp_path / "later.csv")
        expect(page.get_by_text(f"{len(rows):,} rows of 1,500 people")).to_be_visible()
        page.get_by_role("button", name="Add this dataset").click()
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text(COMPARED)
        expect(page.get_by_text(f"{is_later.sum():,} test rows from later.csv (500 people)")).to_be_visible()

        page.goto(f"{page.url}&drop=frailty&baseline=all_inputs")
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text("less accurate than the model with all inputs")
        settle(page)
        page.get_by_role("link", name="Privacy").click()
        expect(page.get_by_text("number of people").first).to_be_attached()
        settle(page)
