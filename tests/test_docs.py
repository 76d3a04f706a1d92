"""The manual's examples run, and its links lead somewhere."""

import hashlib
import re
import shlex
import shutil
from pathlib import Path

import made_up
import pytest

from dpfair.views.checks import CHECKS
from dpfair.views.study import DEPARTURES

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S))


def commands(page):
    """Subcommands that need no other computer. Without one, dpfair would serve for ever."""
    lines = [shlex.split(line, comments=True) for line in examples(page, "sh").splitlines()]
    arguments = [words[1:] for words in lines if words[:1] == ["dpfair"] and "".join(words[1:2]).isalpha()]
    return [words for words in arguments if not {"--scheduler", "fetch"} & set(words)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples(page, "python"), {})


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs", "docs")
    rows = made_up.frame()
    rows.assign(y=rows["paid"], old=rows["income"] / 100, new=rows["debt"] < 0).to_csv("scores.csv")
    for arguments in commands(page):
        for name in {"bank-additional.csv", "german.data"} & set(arguments):
            shutil.copy(next(request.getfixturevalue("real_data").rglob(name)), name)
        result = cli(*arguments)
        assert result.status == 0, (arguments, result.err)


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


@pytest.mark.slow
def test_the_worked_decision_comes_out_as_the_manual_says(cli, tmp_path, monkeypatch, real_data):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next(real_data.rglob("bank-additional.csv")), ".")
    look, measure, export, report = commands(ROOT / "docs" / "own-data.md")[:4]

    def middle_aged(arm):
        assert arm["reference"] == "50 and over"
        return next(group for group in arm["groups"] if group["group"] == "30 to 49")

    first, second = cli(*look, "--json").json, cli(*measure, "--json").json
    assert (first["measured_rows"], middle_aged(first)["four_fifths"]) == (824, "unclear")
    for arm in second["arms"].values():
        assert (middle_aged(arm)["four_fifths"], middle_aged(arm)["impact_ratio"] < 0.6) == ("below", True)
    assert not any(change["clear"] for change in second["group_changes"])
    low = re.search(r"AUC goes.*?interval −([\d.]+) to \+", cli(*measure).out)[1]
    assert float(low) < 0.03

    assert "found within ε" in cli(*export).out
    cli(*report)
    weights = hashlib.sha256(Path("offer-model/model.safetensors").read_bytes()).hexdigest()
    assert weights[:16] in Path("offer.html").read_text("utf-8")


def test_the_manual_explains_every_check():
    listed = re.findall(r"^\| `([\w-]+)` \| (\w+) \|", PAGES[ROOT / "docs" / "checks.md"], re.M)
    about_a_pair = [("other-differences", "warning"), ("rule-dependence", "warning")]
    assert listed == [*((check.code, check.severity) for check in CHECKS), *about_a_pair]
