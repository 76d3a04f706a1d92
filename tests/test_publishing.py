"""What an export gives away, what the cache records of it, and what the page for signing says about it."""

import hashlib
import html
import json
import re
from dataclasses import asdict

import made_up
import numpy as np
import pytest
from paging import opened, text

from dpfair.errors import StoreError
from dpfair.store import files
from dpfair.views.exports import DAMAGED_RECORD
from dpfair.views.privacy import REPEATS

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("reports_without_charts")]

TEST_ROWS = 1000
LOANS = made_up.credit(4000).drop(columns=["old", "region"])
SETTING = ("--noise", 1, "--epochs", 1)
RULE = ("--approve", 0.8, "--favourable", "negative")
DECIDING = ("model.safetensors", "encoding.json", "decision.json", "load_model.py")


@pytest.fixture
def on_loans(cli, tmp_path, monkeypatch):
    """Run a command on a table of loans, of which an export holds out the first rows."""
    monkeypatch.setattr("dpfair.data.splits.held_out_in_secret", lambda count: np.arange(count) < TEST_ROWS)
    monkeypatch.chdir(tmp_path)

    def run(command, *flags, table=LOANS):
        table.to_csv("loans.csv", index=False)
        return cli(command, "loans.csv", "--target", "default", "--sensitive", "sex", *flags)

    return run


def with_groups(**rows_of):
    table = LOANS.copy()
    for name, rows in rows_of.items():
        table.loc[list(rows), "sex"] = name
    return table


def listed_groups(folder):
    return list(json.loads((folder / "summary.json").read_bytes())["counts"]["groups"])


def names_in(folder, *names):
    return [name for name in names if any(name.encode() in file.read_bytes() for file in folder.iterdir())]


def signed_page(on_loans, tmp_path, *flags, **table):
    assert on_loans("report", *flags, "--runs", 1, "-o", "report.html", **table).status == 0
    summary = re.search(r'class="summary">(.*?)</section>', (tmp_path / "report.html").read_text("utf-8"), re.DOTALL)
    return html.unescape(re.sub("<[^>]*>", "", summary[1]))


def hashes(folder):
    return [hashlib.sha256((folder / name).read_bytes()).hexdigest()[:16] for name in DECIDING]


@pytest.mark.parametrize(
    "setting",
    [SETTING, ("--no-privacy", "--epochs", 1), ("--preset", "improved", "--noise", 0.3, "--epochs", 1)],
    ids=["study", "not private", "improved"],
)
def test_no_file_names_a_small_group(on_loans, tmp_path, setting):
    table = with_groups(Loner=[0], Handful=[1, 2, 3, *range(TEST_ROWS, TEST_ROWS + 15)])
    assert on_loans("export", *setting, "--reference", "Male", "-o", "model", table=table).status == 0
    assert names_in(tmp_path / "model", "Loner", "Handful", "Female") == ["Female"]
    assert listed_groups(tmp_path / "model") == ["Female", "Male"]


def test_a_group_that_is_small_only_among_the_test_rows_gets_no_figure(on_loans, tmp_path):
    table = with_groups(Rare=[0, *range(TEST_ROWS, TEST_ROWS + 200)])
    on_loans("export", *SETTING, "-o", "model", table=table)
    assert "Rare" not in (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")


def test_when_every_group_is_small_the_card_has_no_table_of_groups(on_loans, tmp_path):
    assert on_loans("export", *SETTING, "--min-count", 900, "-o", "model").status == 0
    assert listed_groups(tmp_path / "model") == []


def test_the_terminal_says_which_side_is_favourable_and_whether_groups_are_inputs(on_loans):
    aware = on_loans("export", *SETTING, *RULE, "-o", "aware").out
    unaware = on_loans("export", *SETTING, "--without-protected", "--favourable", "positive", "-o", "unaware").out
    assert ("inputs include sex" in aware, "inputs include sex" in unaware) == (True, False)
    assert aware.splitlines()[0] != unaware.splitlines()[0]
    assert "default is yes" in aware.splitlines()[0]


def test_the_signed_page_carries_the_exports_hashes_warnings_and_uncovered_choices(on_loans, tmp_path, workspace):
    riskiest = ("--approve", 0.8, "--favourable", "positive")
    on_loans("export", *SETTING, *riskiest, "-o", "model")
    page = signed_page(on_loans, tmp_path, *SETTING, *riskiest)
    assert [digest in page for digest in hashes(tmp_path / "model")] == [True] * 4
    (record,) = files.read_entry(next(workspace.cache_dir.glob("exports/*/*.npz")))[0]["exports"]
    assert record["warnings"]
    assert record["not_covered"]
    assert [each for each in (*record["warnings"], *record["not_covered"]) if each not in page] == []


@pytest.mark.parametrize(
    "other",
    [
        ("--approve", 0.7, "--favourable", "negative"),
        ("--approve", 0.8, "--favourable", "positive"),
        ("--threshold", 0.5, "--favourable", "negative"),
        (*RULE, "--without-protected"),
    ],
    ids=["share", "direction", "rule", "inputs"],
)
def test_the_signed_page_names_no_export_that_decides_otherwise(on_loans, tmp_path, other):
    on_loans("export", *SETTING, *RULE, "-o", "fitting")
    on_loans("export", *SETTING, *other, "-o", "other")
    (fitting, *_), (other_weights, *_) = hashes(tmp_path / "fitting"), hashes(tmp_path / "other")
    page = signed_page(on_loans, tmp_path, *SETTING, *RULE)
    assert (fitting in page, other_weights in page) == (True, False)


def test_a_record_from_before_warnings_were_kept_still_names_its_export(on_loans, tmp_path, workspace):
    on_loans("export", *SETTING, *RULE, "-o", "model")
    (file,) = workspace.cache_dir.glob("exports/*/*.npz")
    (record,) = files.read_entry(file)[0]["exports"]
    files.write_entry(file, {"exports": [dict(list(record.items())[:7])]})
    page = signed_page(on_loans, tmp_path, *SETTING, *RULE)
    assert [digest in page for digest in hashes(tmp_path / "model")] == [True, False, False, False]


def test_repeated_people_are_warned_of_wherever_epsilon_is_explained(on_loans, tmp_path, workspace):
    table = LOANS.assign(customer_id=[f"c{row // 2}" for row in range(len(LOANS))])
    on_loans("export", *SETTING, "-o", "model", table=table)
    (name,) = workspace.own_names()
    places = [
        (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8"),
        signed_page(on_loans, tmp_path, *SETTING, "--favourable", "negative", table=table),
        text(opened("pages/Privacy.py", data=name, privacy="noise")),
    ]
    assert ["a person with several rows" in place for place in places] == [True] * 3
    assert REPEATS not in text(opened("pages/Privacy.py"))


def test_a_damaged_record_is_told_of_and_outlives_the_next_export(on_loans, cli, tmp_path, workspace):
    on_loans("export", *SETTING, *RULE, "-o", "first")
    (file,) = workspace.cache_dir.glob("exports/*/*.npz")
    file.write_bytes(damaged := file.read_bytes()[:100])
    assert DAMAGED_RECORD in signed_page(on_loans, tmp_path, *SETTING, *RULE)

    assert DAMAGED_RECORD in " ".join(on_loans("export", *SETTING, *RULE, "-o", "second").err.split())
    assert damaged in [each.read_bytes() for each in file.parent.iterdir()]
    page = signed_page(on_loans, tmp_path, *SETTING, *RULE)
    assert DAMAGED_RECORD in page
    assert hashes(tmp_path / "second")[0] in page

    cli("data", "delete", *workspace.own_names())
    assert not (workspace.cache_dir / "exports").exists()


def test_an_export_that_cannot_be_recorded_is_not_handed_over(on_loans, tmp_path, monkeypatch):
    write_entry = files.write_entry

    def with_full_disk(file, *contents):
        if "exports" in file.parts:
            raise StoreError("The disk is full.")
        write_entry(file, *contents)

    monkeypatch.setattr(files, "write_entry", with_full_disk)
    assert on_loans("export", *SETTING, "-o", "model").status != 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "loans.csv"]


def test_adding_the_same_rows_again_keeps_their_names_and_their_favourable_side(on_loans, workspace):
    def kept():
        info = workspace.version_to_show(*workspace.own_names())
        return info.shown_groups, asdict(info.about)

    named = ("--label", "sex:Female=Women", "--favourable", "negative", "--favourable-name", "approved")
    on_loans("train", "--no-privacy", "--epochs", 1, "--runs", 1, *named)
    before = kept()
    assert before[0] == (("Women",), ("Male",))
    on_loans("train", "--no-privacy", "--epochs", 1, "--runs", 1)
    assert kept() == before
    on_loans("train", "--no-privacy", "--epochs", 1, "--runs", 1, "--label", "sex:Male=Men")
    assert kept()[0] == (("Women",), ("Men",))
