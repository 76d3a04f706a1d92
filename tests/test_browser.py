"""The dashboard in Chromium: only a browser shows that marks were drawn."""

import io
import itertools
import re
import zipfile

import made_up
import measure_dashboard
import pandas as pd
import pytest
from browsing import COMPARED, MARKS, download, expect_marks, select, settle, type_number, unfold, visit
from playwright.sync_api import expect
from processes import dashboard, job_processes, until

pytestmark = pytest.mark.usefixtures("close_tabs")

HOSTILE = ["![x](http://127.0.0.1:9/y)", "<script>", "=1+1", "a.b[0]", "<img src=http://127.0.0.1:9/z>"]


def test_the_main_job(browser):
    with dashboard() as server:
        page = visit(browser, server.url)
        expect(page.locator(".answer")).to_contain_text(COMPARED)
        expect(page).to_have_url(f"{server.url}/?evaluate_on=all")
        unfold(page, "More settings")
        type_number(page, "Exact ε", 3)
        expect(page.locator("h1")).to_contain_text("ε 3")
        type_number(page, "Exact clip norm", 0.5)
        expect(page.get_by_text("The private model is not trained yet (ε 3, clip 0.5")).to_be_visible()
        expect(page.get_by_text("spends ε = 2.9")).to_be_visible()
        expect(page.locator(".st-key-strip " + MARKS + "[aria-label*='Model without privacy']").first).to_be_attached()
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".st-key-progress", has=page.get_by_role("progressbar"))).to_contain_text("Cancel")
        expect(page.locator(".answer")).to_contain_text(COMPARED)
        expect_marks(page, 6)
        page.get_by_text("Run by run").click()
        expect_marks(page, 12)
        # Everyone and ten groups, of which six have rows for FNR and AUC. The first panel has only the private model.
        for arm, marks in (("Model without privacy", 34), ("Private model", 45)):
            expect(page.locator(f".st-key-strip .mark-symbol.role-mark path[aria-label*='{arm}']")).to_have_count(marks)
        finding = page.get_by_text("Accuracy goes from").text_content()
        assert finding.replace("\u2060", "") in download(page, "Download the report").decode()

        page.get_by_role("link", name="Groups").click()
        expect(page.locator(".legend").first).to_contain_text("ε 3, clip 0.5")
        table = pd.read_csv(io.BytesIO(download(page, "Download the whole table as CSV")))
        assert len(table) == 2 * 8 * 11  # arms, metrics, and ten groups with Everyone
        assert b"<svg" in download(page, "SVG")
        assert download(page, "PNG").startswith(b"\x89PNG")
        assert not page.strays


@pytest.mark.slow
def test_a_link_shows_the_same_answer_after_a_restart_and_trains_nothing(slot, browser):
    with dashboard() as server:
        page = visit(browser, f"{server.url}/?epsilon=3&clip=0.5")
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text(COMPARED)
        answer, job, query = page.locator(".answer").inner_text(), slot.state(), page.url.partition("?")[2]
    with dashboard() as restarted:
        assert visit(browser, f"{restarted.url}/?{query}").locator(".answer").inner_text() == answer
        assert slot.state() == job


def expect_page(browser, server, link, charts):
    page = visit(browser, f"{server.url}/{link}")
    assert page.title().startswith(link.partition("?")[0] or "Overview")
    expect_marks(page, charts)
    assert not page.strays


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "charts"),
    [("Groups?data=lsac&change=1", 1), ("Trade-offs", 5), ("Privacy", 2), ("Study", 6), ("Data", 0)],
)
def test_a_deep_link_is_the_first_request_to_a_cold_server(browser, link, charts):
    with dashboard() as server:
        expect_page(browser, server, link, charts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "charts"),
    [
        ("?data=acs-income", 6),
        ("Trade-offs?data=lsac", 5),
        ("Trade-offs?tradeoff=Best choices", 2),
        ("Trade-offs?tradeoff=Threshold and curves", 5),
        ("Privacy?data=acs-employment", 2),
        ("Study?data=lsac", 6),
        ("Study?study=Search", 2),
        ("Data", 0),
    ],
)
def test_every_chart_of_a_page_is_drawn(browser, shared_server, link, charts):
    expect_page(browser, shared_server, link, charts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "fold", "folded", "unfolded"),
    [
        ("?data=acs-income", "too small to judge", 6, 10),
        ("Privacy", "The receipt", 2, 3),
        ("Trade-offs?tradeoff=Best choices", "AUC against the gap", 2, 3),
    ],
)
def test_a_folded_chart_is_drawn_when_it_is_opened(browser, shared_server, link, fold, folded, unfolded):
    page = visit(browser, f"{shared_server.url}/{link}")
    expect_marks(page, folded)
    page.locator("[data-testid=stExpander] summary", has_text=fold).click()
    expect_marks(page, unfolded)


@pytest.mark.slow
def test_labels_heat_map_addresses_and_presenting(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/?data=acs-income&threshold=7&epsilon=nan&clip=10")
    expect(page.get_by_text("Part of this address is not valid")).to_contain_text("epsilon=nan")
    labels = page.locator(".st-key-strip .role-axis-label text", has_text="·")
    expect(labels.first).to_be_visible()
    boxes, left = (
        [label.bounding_box() for label in labels.all()],
        page.locator(".st-key-strip").bounding_box()["x"],
    )
    assert len(boxes) >= 10
    assert all(text.endswith(")") for text in labels.all_text_contents())
    assert all(a["y"] + a["height"] <= b["y"] and a["x"] >= left for a, b in itertools.pairwise(boxes))

    page.get_by_role("link", name="Trade-offs").click()
    page.get_by_role("tab", name="Noise and clipping").click()
    page.locator(".mark-text.role-mark text", has_text="ε").nth(13).click(force=True)  # σ 2, clip 0.1
    until(lambda: page.wait_for_timeout(50) or ("noise=2" in page.url and "clip=0.1" in page.url))
    page.get_by_text("Present", exact=True).click()
    expect(page.get_by_role("link", name="Study")).to_have_count(0)
    expect(page.get_by_text("More settings")).to_have_count(0)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("h1")).to_contain_text("σ 2, clip 0.1")
    settle(page)
    assert visit(browser, page.url).locator(".answer").inner_text() == page.locator(".answer").inner_text()

    page = visit(browser, shared_server.url)
    select(page, "Dataset", "LSAC")
    expect(page.locator("h1")).to_contain_text("LSAC")
    page.go_back()
    expect(page.locator("h1")).to_contain_text("Adult")

    page = visit(browser, f"{shared_server.url}/Data?present=1&epsilon=3")
    expect(page.get_by_text("Training is locked while presenting")).to_be_visible()
    expect(page.get_by_role("button", name="Train")).to_have_count(0)


@pytest.mark.slow
def test_a_slider_and_its_typed_twin_stay_in_step(browser, shared_server):
    def expect_epsilon(value):
        expect(page).to_have_url(re.compile(rf"&epsilon={value}$"))
        settle(page)
        expect(page.locator("h1")).to_contain_text(f"ε {value},")
        expect(slider).to_have_attribute("aria-valuetext", value)
        expect(page.get_by_role("spinbutton", name="Exact ε")).to_have_value(value)

    page = visit(browser, shared_server.url)
    slider = page.get_by_role("slider", name="Budget ε")
    unfold(page, "More settings")
    for _ in range(3):  # each press interrupts the redraw of the last
        slider.press("ArrowLeft")
        page.wait_for_timeout(220)
    expect_epsilon("0.5")
    type_number(page, "Exact ε", 3)
    expect_epsilon("3")
    slider.press("ArrowLeft")  # which also takes 3 off the slider's stops
    expect_epsilon("2")
    page.get_by_role("link", name="Groups").click()
    expect(page.locator("h1")).to_contain_text("each group")
    expect(slider).to_have_attribute("aria-valuetext", "2")


@pytest.mark.slow
def test_an_upload_with_hostile_names_from_file_to_deletion(browser, cache):
    table = made_up.frame(2000).rename(columns={"paid": "**paid**", "income": "a.b[0]"})
    table["<b>who</b>"] = [HOSTILE[row % 5] for row in range(2000)]
    with dashboard() as server:
        page = visit(browser, f"{server.url}/Data?data_tab=Add your own&privacy=noise")
        content = ("Loans 2026\n" + table.to_csv(index=False, sep=";", decimal=",")).encode("cp1252")
        page.locator("input[type=file]").set_input_files({"name": "_x_.csv", "mimeType": "text/csv", "buffer": content})
        expect(page.get_by_text("semicolon")).to_be_visible()
        select(page, "Target", "**paid**")
        select(page, "Sensitive columns", "<b>who</b>")
        page.get_by_role("button", name="Add this dataset").click()
        page.get_by_role("button", name="Train (about").click()
        expect(page.locator(".answer")).to_contain_text(COMPARED)
        expect_marks(page, 6)
        expect(page.locator("h1")).to_contain_text("_x_:")
        labels = page.locator(".st-key-strip .role-axis-label text").all_text_contents()
        assert all(any(label.startswith(name) for label in labels) for name in HOSTILE)
        assert "'=1+1" in download(page, "CSV").decode()

        page.get_by_role("link", name="Privacy").click()
        page.get_by_role("button", name="Train a model to release").click()
        assert "model.safetensors" in zipfile.ZipFile(io.BytesIO(download(page, "Download the model"))).namelist()

        page.get_by_role("link", name="Data").click()
        expect(page.get_by_text("**paid** is yes", exact=True)).to_be_visible()
        page.get_by_role("button", name="Delete this dataset").click()
        page.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_text("Delete this dataset")).to_have_count(0)
        settle(page)
        assert not page.strays
    assert not [path for folder in ("datasets", "results", "exports") for path in (cache / folder).rglob("*")]


@pytest.mark.real_worker
@pytest.mark.slow
def test_several_browsers_during_a_retrain_see_no_error_and_only_their_own_choices(slot, browser):
    """The benchmark, which has ten, makes the checks; its times are not held against anything here."""
    assert len(list(measure_dashboard.load(browser, rounds=1, browsers=5))) == 1
    assert slot.state().status == "cancelled"


@pytest.mark.slow
def test_retrain_outlives_two_tabs_and_a_killed_dashboard_then_cancels_and_resumes(workspace, slot, browser, cache):
    with dashboard() as server:
        tabs = [visit(browser, server.url) for _ in range(2)]
        for tab in tabs:
            tab.get_by_role("button", name="Retrain").click()
            tab.get_by_text("All available").click()
            expect(tab.get_by_role("button", name="Download LSAC (4 MB)")).to_be_visible()
            expect(tab.get_by_role("dialog")).to_contain_text("Already trained0")
            settle(tab)
        for tab in tabs:
            tab.get_by_role("button", name="Start retraining").click()
        job = until(slot.state)
        try:
            expect(tabs[1].get_by_role("progressbar").first).to_be_visible()
            until(lambda: slot.state().fits)
            assert slot.state().id == job.id
            assert len([process for process in job_processes(cache) if "dpfair.jobs.process" in process.cmdline()]) == 1
            expect(tabs[0].locator(".answer")).to_contain_text(COMPARED)
            server.kill()
            with dashboard() as restarted:
                page = visit(browser, restarted.url)
                page.get_by_role("button", name="Cancel").click()
                expect(page.get_by_text("Finished models are kept")).to_be_visible()
                assert not (cache / "results").exists()
                first_total = slot.state().total_fits
                page.get_by_role("button", name="Resume").click()
                assert until(lambda: slot.state().id != job.id and slot.state().total_fits) < first_total
        finally:
            workspace.worker.cancel(slot.state().id)
            until(lambda: not job_processes(cache))


@pytest.mark.slow
def test_a_whole_improved_retrain_with_cancel_and_resume_keeps_every_result(real_data, workspace, slot, browser):
    pages = "?evaluate_on=all&", "Privacy?", "Trade-offs?tradeoff=Remedies&"
    links = [f"{page}data=lsac&preset=improved" for page in pages]

    def figures(server):
        pages = [visit(browser, f"{server.url}/{link}") for link in links]
        found = [re.findall(r"\d[\d.]*\d", page.locator(".answer").first.inner_text()) for page in pages]
        expect(pages[0].locator(".st-key-title")).to_contain_text("26,551")
        for page in pages:
            expect(page.get_by_role("button", name=re.compile(r"^(Train \(|Run the attack|Measure on)"))).to_have_count(
                0
            )
            page.close()
        return found

    with dashboard() as server:
        before, page = figures(server), visit(browser, f"{server.url}/{links[0]}")
        page.get_by_role("button", name="Retrain").click()
        page.get_by_role("button", name="Start retraining").click()
        try:
            first = until(lambda: (state := slot.state()) and state.fits and state)
            page.get_by_role("button", name="Cancel").click()
            page.get_by_role("button", name="Resume").click()
            assert until(lambda: slot.state().id != first.id and slot.state().total_fits) < first.total_fits
            page.close()
            until(lambda: slot.state().status != "running", seconds=1800)
        finally:
            workspace.worker.cancel(slot.state().id)
        assert slot.state().status == "done"
        assert workspace.local_store.study(workspace.open("lsac").info, "improved")
        after = figures(server)
    assert [len(each) for each in after] == [len(each) for each in before]
    assert after[1] == before[1]  # the attack is not repeated
