"""What fits on a screen, in Chromium: the Overview's first screen, the talk, narrow windows, and the keyboard."""

import itertools
import re

import pytest
from browsing import MARKS, settle, visit
from playwright.sync_api import expect

from dpfair.ui.talk import Step

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("close_tabs")]

HEIGHT = 720
GROUP_CHARTS = ".st-key-strip [data-testid=stVegaLiteChart]"
DARK = "rgb(15, 22, 32)"


def bottom(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


def group_charts(page):
    expect(page.locator(GROUP_CHARTS, has=page.locator(".role-mark path"))).to_have_count(5)
    return page.locator(GROUP_CHARTS).all()


@pytest.mark.parametrize("present", ["", "&present=1"])
@pytest.mark.parametrize("name", ["lsac", "acs-income", "adult&group_by=sex"])
def test_the_first_screen_holds_the_headline_and_200_pixels_of_each_chart(browser, shared_server, name, present):
    page = visit(browser, f"{shared_server.url}/?data={name}{present}")
    expect(page.locator(".answer").first).to_be_in_viewport(ratio=1)
    for chart in group_charts(page):
        assert min(bottom(chart), HEIGHT) - chart.bounding_box()["y"] >= 200


def test_the_main_controls_are_in_view_and_a_first_visit_is_greeted_once(browser, shared_server):
    page = visit(browser, shared_server.url)
    for role, name in (("combobox", "Dataset"), ("slider", "Budget ε"), ("slider", "Clip norm"), ("button", "Retrain")):
        assert bottom(page.get_by_role(role, name=name)) <= HEIGHT
    assert bottom(page.get_by_text("Groups and rows")) <= HEIGHT
    page.get_by_role("button", name="Got it").press("Enter")
    page.wait_for_function("document.cookie.includes('dpfair_welcomed')")
    page.reload()
    group_charts(page)
    expect(page.get_by_role("button", name="Got it")).to_have_count(0)


def test_the_axes_keep_still_while_a_slider_moves(browser, shared_server):
    def ticks():
        return [
            label
            for chart in group_charts(page)[1:]  # the first must reach as far as the headline's bound
            for label in chart.locator(".role-axis-label text").all_text_contents()
        ]

    page = visit(browser, f"{shared_server.url}/?data=lsac")
    at_first, marks = ticks(), page.locator(f".st-key-strip {MARKS}[aria-label*='Private model']").first
    for epsilon in ("2", "1", "0.5"):
        before = marks.get_attribute("aria-label")
        page.get_by_role("slider", name="Budget ε").press("ArrowLeft")
        expect(page.locator("h1")).to_contain_text(f"ε {epsilon},")
        expect(marks).not_to_have_attribute("aria-label", before)
        settle(page)
        assert ticks() == at_first


@pytest.mark.parametrize(("width", "height"), [(1024, 768), (390, 844)])
def test_in_a_narrow_window_each_chart_has_room_and_no_label_is_overprinted(browser, shared_server, width, height):
    page = visit(browser, f"{shared_server.url}/?data=acs-income", viewport={"width": width, "height": height})
    for chart in group_charts(page):
        box = chart.bounding_box()
        assert box["width"] >= 110
        assert box["x"] + box["width"] <= width
        title = chart.locator(".role-title-text text")
        assert "…" not in title.text_content()
        assert title.bounding_box()["x"] + title.bounding_box()["width"] <= box["x"] + box["width"]
        numbers = chart.locator(".role-axis-label text[opacity='1']", has_text=re.compile(r"^[−+]?[\d.]+%?$"))
        spans = sorted({(each["x"], each["x"] + each["width"]) for each in (n.bounding_box() for n in numbers.all())})
        assert len(spans) >= 2
        assert all(left[1] <= right[0] for left, right in itertools.pairwise(spans))


@pytest.mark.parametrize("name", ["adult", "lsac", "acs-employment"])
def test_the_whole_talk_by_the_keyboard(browser, shared_server, name):
    page = visit(browser, f"{shared_server.url}/?data={name}&evaluate_on=all")
    page.get_by_text("Present", exact=True).click()
    expect(page.get_by_role("button", name="Next")).to_be_enabled()
    sentences = []
    for place, step in enumerate(Step, start=1):
        settle(page)
        page.keyboard.press("ArrowRight" if place % 2 == 0 else "PageDown")
        expect(page.get_by_text(f"{place} of {len(Step)}", exact=True)).to_be_visible()
        settle(page)
        assert f"step={step}" in page.url
        expect(page.locator(".st-key-picture .role-mark path").first).to_be_attached()
        assert bottom(page.locator(".st-key-step")) <= HEIGHT
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight - main.clientHeight") <= 1
        assert page.locator(".st-key-picture").bounding_box()["height"] >= 250
        sentences.append(page.locator(".answer").text_content())
    assert len(set(sentences)) == len(Step)
    expect(page.get_by_role("button", name="Next")).to_be_disabled()

    page.go_back()
    expect(page.locator(".answer")).to_have_text(sentences[-2])
    settle(page)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".answer")).to_have_text(sentences[-3])
    settle(page)
    page.keyboard.press("PageUp")
    expect(page.locator(".answer")).to_have_text(sentences[-4])
    assert not page.strays


def test_the_keys_step_the_talk_whichever_control_was_used_last(browser, shared_server):
    page = visit(browser, f"{shared_server.url}/?present=1&step=cost")
    controls = [
        page.get_by_role("slider", name="Budget ε").focus,
        page.get_by_test_id("stSidebar").get_by_text("sex", exact=True).click,
        page.get_by_role("combobox", name="Dataset").focus,
    ]
    for use, (forth, back) in itertools.product(controls, [("ArrowRight", "ArrowLeft"), ("PageDown", "PageUp")]):
        use()
        for key, place in ((forth, 3), (back, 2)):
            settle(page)
            page.keyboard.press(key)
            expect(page.get_by_text(f"{place} of {len(Step)}", exact=True)).to_be_visible()
    settle(page)
    assert "epsilon" not in page.url


@pytest.mark.parametrize("step", Step)
def test_a_slides_chart_text_grows_with_the_window_and_the_slide_still_fits(browser, shared_server, step):
    def label_height(width, height):
        url = f"{shared_server.url}/?present=1&evaluate_on=all&step={step}"
        page = visit(browser, url, viewport={"width": width, "height": height})
        label = page.locator(".st-key-picture .role-axis-label text[opacity='1']").first
        expect(label).to_be_visible()
        picture = page.locator(".st-key-picture").bounding_box()
        for chart in page.locator(".st-key-picture svg.marks").all():
            box = chart.bounding_box()
            assert 0.8 * picture["height"] <= box["height"] <= picture["height"] + 2
            assert box["x"] + box["width"] <= picture["x"] + picture["width"] + 2
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight - main.clientHeight") <= 1
        return label.bounding_box()["height"]

    assert label_height(1920, 1080) >= 1.35 * label_height(1280, 720)


def test_back_leaves_a_bare_address_that_was_spelled_out(browser, shared_server):
    page = visit(browser, shared_server.url)
    expect(page).to_have_url(f"{shared_server.url}/?evaluate_on=all")
    page.go_back()
    settle(page)
    expect(page).to_have_url(f"{shared_server.url}/")
    expect(page.locator(".st-key-title")).to_contain_text("48,842")


def test_dark_mode_survives_a_reload_on_another_page(browser, shared_server):
    page = visit(browser, shared_server.url)
    page.get_by_test_id("stMainMenu").get_by_role("button").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stApp")).to_have_css("background-color", DARK)
    page.get_by_role("link", name="Groups").click()
    expect(page.locator("h1")).to_contain_text("each group")
    page.reload()
    settle(page)
    expect(page.get_by_test_id("stApp")).to_have_css("background-color", DARK)
