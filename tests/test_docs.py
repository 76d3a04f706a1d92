"""The manual's examples run, and its links lead somewhere."""

import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import build_manual as manual
import pytest

from dpfair.views.study import DEPARTURES

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", PAGES[page]):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target.resolve()], re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_manual_and_the_study_page_name_the_same_departures():
    section = PAGES[ROOT / "docs" / "method.md"].partition("### Departures from the study")[2].partition("\n#")[0]
    assert tuple(" ".join(item.split()) for item in section.split("\n- ")[1:]) == DEPARTURES


def in_outline(page):
    """What is trained here differs a little from one processor to another, and an export is random."""
    return re.sub(r"\s+", " ", re.sub(r"[−+]?\d+\.\d+|\d+%|(?<=is )\d+(?= or less)", "#", page))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if manual.EXAMPLE.search(PAGES[page])], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_the_manual_shows(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    if "bank-additional.csv" in PAGES[page]:
        shutil.copy(next(request.getfixturevalue("real_data").rglob("bank-additional.csv")), ".")
    compared = in_outline if page.stem in ("own-data", "python", "release") else str
    assert compared(manual.with_outputs(PAGES[page])) == compared(PAGES[page])
    if page.stem == "release":  # the lender's signed page names the export, whose service needs no torch
        weights = hashlib.sha256(Path("model/model.safetensors").read_bytes()).hexdigest()
        assert (weights[:16] in Path("signed.html").read_text("utf-8"), Path("third").exists()) == (True, False)
        code = "import sys; sys.modules.update(torch=None, dpfair=None); import load_model as m, pandas as p"
        code += "; print(sum(m.decide(p.read_csv('../loans.csv'))))"
        approved = subprocess.run([sys.executable, "-c", code], cwd="model", capture_output=True, check=True).stdout
        assert int(approved) == pytest.approx(16_000, abs=600)


def test_the_generated_tables_are_those_of_the_code():
    assert [page.name for page, text in PAGES.items() if manual.with_tables(text) != text] == []


def test_every_picture_is_shown_and_can_be_made_again():
    shown = {name for text in PAGES.values() for name in re.findall(r"pictures/([\w-]+)\.", text)}
    assert (
        shown
        == {file.stem for file in manual.PICTURES.iterdir()}
        == {*manual.SCREENS, *manual.REPORTS, "auc", "attack"}
    )


@pytest.mark.slow
def test_the_worked_decision_comes_out_as_the_manual_says(cli, tmp_path, monkeypatch, real_data):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next(real_data.rglob("bank-additional.csv")), ".")
    examples = manual.EXAMPLE.finditer(PAGES[ROOT / "docs" / "own-data.md"])
    (look,), (measure,), _ = (manual.commands(each["code"]) for each in examples)
    cli(*look)
    for arm in cli(*measure, "--json").json["arms"].values():
        middle_aged = next(group for group in arm["groups"] if group["group"] == "30 to 49")
        assert (middle_aged["four_fifths"], middle_aged["impact_ratio"] < 0.6) == ("below", True)
