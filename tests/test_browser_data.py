"""Adding a user's file and changing it afterwards, on the Data page in Chromium."""

import made_up
import numpy as np
import pandas as pd
import pytest
from browsing import select, settle, visit
from playwright.sync_api import expect
from processes import dashboard

pytestmark = pytest.mark.slow


def type_label(page, place, table, row, label):
    """Type into the last column of a table of groups, which is drawn on a canvas."""
    canvas = place.get_by_test_id("data-grid-canvas").nth(table)
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    page.mouse.click(box["x"] + box["width"] - 60, box["y"] + 35 * (row + 1.5))
    page.wait_for_timeout(300)
    page.keyboard.press("Enter")
    page.locator(".gdg-input").fill(label)
    page.keyboard.press("Enter")
    expect(canvas.locator("td", has_text=label)).to_be_attached()


def test_a_workbook_is_added_with_its_own_marks_and_bands_and_changed_later(browser, cache, tmp_path):
    rows = made_up.frame(1500)[["income", "debt", "paid"]].assign(sex=np.arange(1500) % 2 + 1)
    rows["income"] = (rows["income"] * 1000).round()
    rows["debt"] = rows["debt"].astype(object).where(np.arange(1500) % 50 > 0, "Exempt")
    with pd.ExcelWriter(file := tmp_path / "loans.xlsx") as book:
        pd.DataFrame({"code": [1, 2], "meaning": ["Men", "Women"]}).to_excel(book, sheet_name="Codes", index=False)
        rows.to_excel(book, sheet_name="Loans", index=False)

    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own&privacy=noise")
        page.locator("input[type=file]").set_input_files(file)
        select(page, "Sheet", "Loans")
        page.get_by_role("combobox", name="Missing values").fill("Exempt")
        page.keyboard.press("Enter")
        expect(page.get_by_text('Read as missing: "Exempt"')).to_be_visible()
        page.locator("h1").click()
        select(page, "Target", "paid")
        select(page, "Sensitive columns", "sex", "income")
        page.get_by_role("textbox", name="Cut income into bands at").fill("50,000, 600,000")
        page.keyboard.press("Enter")
        expect(page.get_by_text('No row is in the band "600000 and over"')).to_be_visible()
        page.get_by_role("button", name="Add this dataset").click()
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text("Against Baseline")

        page.get_by_role("link", name="Data").click()
        page.get_by_role("button", name="Edit name and groups").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("textbox", name="Name").fill("Кредиты")
        page.keyboard.press("Enter")
        type_label(page, dialog, table=0, row=1, label="Women")
        expect(dialog).to_contain_text("nothing needs retraining")
        dialog.get_by_role("button", name="Save").click()
        expect(page.get_by_role("cell", name="Women · under 50000")).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("h1")).to_contain_text("Кредиты")
        expect(page.locator(".answer")).to_contain_text("Against Baseline")

        page.get_by_role("link", name="Data").click()
        page.get_by_role("button", name="Edit name and groups").click()
        dialog.get_by_role("textbox", name="Cut income into bands at").fill("45000")
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("they need retraining")
        dialog.get_by_role("button", name="Save").click()
        expect(page.get_by_role("cell", name="Women · under 45000")).to_be_visible()
        settle(page)
        assert not page.strays
    assert len(list((cache / "datasets").glob("*.npz"))) == 2
