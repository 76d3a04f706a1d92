"""Bands, labels and the order of groups, when a table is added and when a stored dataset is changed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dpfair.data.dataset import UNKNOWN
from dpfair.data.tables import groups
from dpfair.data.tables.formats import table_from_frame
from dpfair.data.tables.groups import typed_cuts
from dpfair.data.tables.importing import import_table, open_table
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import DataError
from dpfair.metrics.scores import Grouping
from dpfair.settings.reading import ReadingOptions

ROWS = 1200
HMDA_RACES = [1, 2, 21, 22, 23, 24, 25, 26, 27, 3, 4, 41, 42, 43, 44, 5]
PEOPLE = pd.DataFrame(
    {
        "age": 20 + np.arange(ROWS) % 40,
        "sex": [1, 2, 2] * (ROWS // 3),
        "pay": np.random.default_rng(0).normal(size=ROWS),
        "y": np.random.default_rng(1).integers(0, 2, ROWS),
    }
)


def prepared(sensitive, frame=PEOPLE, **choices):
    return prepare(table_from_frame(frame), Recipe("y", tuple(sensitive.split()), **choices), "People")


def added(workspace, title="People", **choices):
    imported = import_table(open_table(PEOPLE, ReadingOptions()), Recipe("y", ("sex", "age"), **choices), title)
    return workspace.load(workspace.add_dataset(imported.dataset).about.name)


@pytest.mark.parametrize(
    ("name", "values"),
    [("applicant_race-1", HMDA_RACES), ("x", HMDA_RACES), ("x", range(1, 57)), ("county", range(101, 160))],
)
def test_codes_are_never_cut_unasked(name, values):
    result = prepared(name, PEOPLE.assign(**{name: np.resize(values, ROWS)}))
    assert Grouping.by(result.dataset.info).names == tuple(map(str, sorted(values)))
    assert "are taken for codes" in result.dataset.about.caveats[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [("AGEP", range(20, 36)), ("x", range(18, 80)), ("x", np.arange(20) / 7), ("x", range(0, 900, 3))],
)
def test_an_evident_quantity_is_cut_and_that_is_said(name, values):
    result = prepared(name, PEOPLE.assign(**{name: np.resize(values, ROWS)}))
    info = result.dataset.info
    assert 1 < len(info.groups) <= 4
    for (band,), cells in zip(info.groups, info.cells, strict=True):
        assert f"{band} ({sum(cells)} rows)" in result.dataset.about.caveats[0]


@pytest.mark.parametrize(
    ("text", "cuts"),
    [
        ("30,50", (30, 50)),
        ("100,200,300", (100, 200, 300)),
        ("30,000, 60,000", (30_000, 60_000)),
        ("30,000", (30_000,)),
        ("30 000; 1,250,000", (30_000, 1_250_000)),
        ("0,5; 1,5", (0.5, 1.5)),
        ("-1,0,0.5, 7,", (-1, 0, 0.5, 7)),
        (" ", ()),
    ],
)
def test_typed_cut_points(text, cuts):
    assert typed_cuts("pay", text) == cuts


@pytest.mark.parametrize("text", ["30,000,60,000", "thirty"])
def test_unclear_cut_points_are_refused(text):
    with pytest.raises(DataError, match="must be numbers such as"):
        typed_cuts("pay", text)


def test_cut_points_that_can_be_read_in_two_ways_are_refused():
    with pytest.raises(DataError, match="two ways"):
        typed_cuts("pay", "300,500, 700")


def test_an_empty_band_is_warned_of_with_the_columns_range():
    warning = prepared("age", bands={"age": (40, 2022)}).dataset.about.caveats[0]
    assert warning == 'No row is in the band "2022 and over" of column "age", whose values run from 20 to 59.'


def test_labels_change_names_and_no_fingerprint():
    result = prepared("sex", labels={"SEX": {"1": "Men", "2.0": "Women", "3": "Other"}, "y": {"1": "repaid"}})
    info = result.dataset.info
    assert (Grouping.by(info).names, info.about.outcome) == (("Men", "Women"), "y is repaid")
    assert info.fingerprint == prepared("sex").dataset.info.fingerprint
    assert [each.parts[1] for each in result.idle] == [{"labels": {"sex": {"3": "Other"}}}]


def test_codes_that_share_a_label_are_one_group():
    frame = PEOPLE.assign(race=[2, 21, 22, 5] * (ROWS // 4))
    info = prepared("race", frame, labels={"race": {"2": "Asian", "21": "Asian", "22": "Asian"}}).dataset.info
    assert (Grouping.by(info).names, [sum(cells) for cells in info.cells]) == (("Asian", "5"), [900, 300])
    renamed = prepared("race", frame, labels={"race": {"2": "A", "21": "a", "22": "A"}}).dataset.info
    assert (Grouping.by(renamed).names, renamed.fingerprint) == (("A", "5"), info.fingerprint)


def test_long_codes_stay_apart():
    frame = PEOPLE.assign(unit=[str(12345678901234567 + row % 3) for row in range(ROWS)])
    assert len(prepared("unit", frame, types={"unit": "category"}).dataset.info.groups) == 3


def test_bands_keep_their_order_when_the_first_group_lacks_one():
    frame = PEOPLE.assign(age=PEOPLE["age"].where(PEOPLE["sex"] == 2, 55))
    info = prepared("sex age", frame, bands={"age": (30, 50)}).dataset.info
    assert Grouping.by(info, "age").names == ("under 30", "30 to 49", "50 and over")


def test_regrouping_gives_what_adding_the_file_again_would(workspace):
    changes = {"age": (25.0,)}, {"sex": {"2": "Women"}}
    again = added(workspace, bands=changes[0], labels=changes[1])
    stored = added(workspace)
    assert groups.regrouped(stored, *changes).info == replace(
        again.info, about=replace(again.about, name=stored.about.name)
    )
    as_in_version_0_1 = replace(stored, origin=UNKNOWN, ungrouped=None)
    assert groups.regrouped(as_in_version_0_1, *changes).info.fingerprint == again.info.fingerprint
    assert groups.regrouped(as_in_version_0_1, {}, changes[1]).info.fingerprint == stored.info.fingerprint


def test_a_new_name_or_label_keeps_the_results_and_new_bands_keep_the_old_dataset(workspace, cli):
    old = added(workspace)
    cli("train", old.about.name, "--no-privacy", "--epochs", 1, "--runs", 1)
    renamed = groups.regrouped(old, {}, {"sex": {"1": "Men", "2": "Women"}})
    workspace.change_dataset(old, replace(renamed, about=replace(renamed.about, title="Кредиты")))
    shown = workspace.version_to_show(old.about.name)
    assert (shown.about.title, Grouping.by(shown, "sex").names) == ("Кредиты", ("Men", "Women"))
    assert workspace.has_results(shown)

    second = workspace.change_dataset(old, groups.regrouped(old, {"age": (25,)}, {}))
    third = workspace.change_dataset(second, groups.regrouped(second, {"age": (26,)}, {}))
    assert set(workspace.own_names()) == {old.about.name, third.about.name}  # the second had no results
    with pytest.raises(DataError, match="already has these rows in these groups"):
        workspace.change_dataset(third, groups.regrouped(third, {"age": old.origin.groups["age"].cuts}, {}))


def test_two_titles_without_latin_letters_are_two_datasets(workspace):
    names = [added(workspace, title).about.name for title in ("Кредиты", "贷款", "Кредиты", "贷款")]
    assert names[:2] == names[2:]
    listed = workspace.list_datasets()
    assert [listed[name].title for name in names[:2]] == ["Кредиты", "贷款"]
