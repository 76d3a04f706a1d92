"""An export with a schema: one more row in the file is refused, or changes no other row, or the card says it might."""

import csv
import importlib.util
import io
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpfair.data import catalog
from dpfair.data.encoding import encode, fit, with_aliases
from dpfair.data.matching import Matcher, as_number
from dpfair.data.schema import READING_CHOICES, check_export, encoding_from, guessed_choices, unlisted_values
from dpfair.data.tables.formats import read_table
from dpfair.data.tables.preparing import prepare
from dpfair.data.tables.recipe import Recipe
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

NAMES = ["pay", "day", "country", "region", "age", "sex", "y"]
COLUMNS = {
    "pay": [["54,314", "67,505", "1,250"], ["1.234", "5", "-"], ["$5", "$7", "9"], ["12,5", "0,5"], ["5%", "7%", "0"]],
    "day": [
        ["01/02/2020", "03/04/2021"],
        ["2020-01-05", "unknown"],
        ["13/01/2020", "14/02/2020"],
        ["2020,1", "2020,2"],
    ],
    "country": [["U.S", "U.S.", "Peru"], ["peru", "NA", "PERU"], ["1", "2", "none"], ["TRUE", "false"]],
    "region": [["01", "02", "10"], ["1", "1.0", "2"], ["$1", "$2"], ["0001", "0002"], ["1", "2", "x"]],
    "age": [[str(age) for age in range(20, 32)], [str(age) for age in range(20, 60)], ["20.5", "?", "41"]],
    "sex": [["F", "M"], ["1", "1.0", "2"], ["1", "2", "unknown"], ["f", "F.", "m"]],
    "y": [["1", "0"], ["yes", "no"], ["1.0", "0.0"], ["1", "0", "2"], ["1", "0", "-"], ["TRUE", "FALSE"]],
}
"""For each column, several sets of values, each of which is one cell away from being read in another way."""
SCHEMA = {
    "pay": {"low": 0, "high": 100_000},
    "day": {"low": 0, "high": 30_000},
    "country": ["U.S.", "Peru", "1", "none", "true", None],
    "region": ["01", "2", "10", "$1", "x"],
    "age": {"low": 18, "high": 90},
    "sex": ["F", "M", "1", "2", "unknown"],
}
STATED = ReadingOptions(header=True, decimal=".", day_first=False, encoding="utf-8", separator=",", skip_lines=0)
ODD_CELLS = ["", "12,5", "1.234,5", "13/01/2020", "2020-05", "U.S.", "x", "0012", "1e999", "€5", "maybe", "Total", "é"]
READINGS = [STATED, replace(STATED, decimal=",", day_first=True, missing=("999", "x y", "age:21", "region:2", "sex:x"))]
RECIPES = [
    Recipe("y", ("sex", "age"), ("1",), types={"region": "category"}),
    Recipe(
        "y",
        ("sex", "age"),
        ("1", "2"),
        types={"region": "category", "country": "category", "sex": "category", "pay": "number"},
        bands={"age": (25.0, 40.0)},
        labels={"sex": {"2": "Women"}},
    ),
]
ROWS, EXAMPLES = 60, 80


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([NAMES, *rows])
    return text.getvalue().encode()


def typed(cell):
    return cell if as_number(cell) is None or cell.startswith("0") else float(cell)


def as_json_lines(rows):
    """A key without a value is left out, and a cell that ends in "!" goes under a key of its own."""
    records = [dict(zip(NAMES, row, strict=True)) for row in rows]
    spelled = [{k.upper() if v.endswith("!") else k: typed(v) for k, v in each.items() if v} for each in records]
    return "".join(json.dumps(record) + "\n" for record in spelled).encode()


def as_workbook(rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [NAMES, *rows]:
        sheet.append(list(map(typed, row)))
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(rows):
    """Pay is a column of floats, whatever its cells were."""
    frame = pd.DataFrame(rows, columns=NAMES)
    return frame.assign(pay=pd.to_numeric(frame["pay"].str.replace(",", "."), errors="coerce")).to_parquet()


def encoding_of(dataset, schema):
    check_export(dataset, True, schema)
    return with_aliases(encoding_from(schema, dataset.features), dataset.labels_of_codes)


def as_the_network_sees(data, reading, recipe, schema=SCHEMA):
    """Return the encoding, the card's guesses, and each row's inputs, label and groups; None if it is refused."""
    try:
        dataset = prepare(read_table(data, reading), recipe, "t").dataset
        encoding = encoding_of(dataset, schema)
    except DataError:
        return None
    guesses = guessed_choices(dataset, True, schema)
    covered = [name for name in dataset.sensitive if not any(f'"{name}"' in guess for guess in guesses)]
    inputs = pd.DataFrame(encode(encoding, dataset.features).dense()).assign(label=dataset.labels)
    return encoding, guesses, inputs, dataset.sensitive[covered]


def are_alike_without(place, before, after):
    """Say whether the rows are the same once one is taken out. A group's name may change, but not who is in it."""
    inputs, groups = (frame.drop(index=[] if place is None else place) for frame in after[2:])
    return np.array_equal(inputs, before[2]) and all(
        np.array_equal(pd.factorize(groups[name])[0], pd.factorize(before[3][name])[0]) for name in groups
    )


def table_of(values):
    return [[values[name][row % len(values[name])] for name in NAMES] for row in range(ROWS)]


def usual_table():
    return table_of({name: sets[0] for name, sets in COLUMNS.items()})


def check_neighbours(save, rows, added, position, reading, recipe, schema=SCHEMA):
    """Fail if one more row changes another, and return whether both files were accepted."""
    reading = replace(reading, separator="," if save is as_csv else None)
    before = as_the_network_sees(save(rows), reading, recipe, schema)
    after = before and as_the_network_sees(save([*rows[:position], added, *rows[position:]]), reading, recipe, schema)
    if not after:
        return False
    assert before[:2] == after[:2]
    assert all("form groups" in guess for guess in before[1])
    is_dropped = len(after[2]) == len(before[2])  # a row with no target
    places = [None] if is_dropped else range(min(position, len(before[2])), -1, -1)
    assert any(are_alike_without(place, before, after) for place in places)
    return True


@pytest.mark.parametrize(
    "save",
    [as_csv, *(pytest.param(save, marks=pytest.mark.slow) for save in (as_json_lines, as_workbook, as_parquet))],
    ids=lambda save: save.__name__,
)
def test_one_more_row_is_refused_or_changes_no_other(save):
    accepted = []

    @settings(derandomize=True, deadline=None, database=None, max_examples=EXAMPLES)
    @given(data=st.data())
    def check(data):
        # All columns but one or two take their first values, so that many of the tables are accepted.
        odd = data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=2))
        rows = table_of({n: data.draw(st.sampled_from(sets)) if n in odd else sets[0] for n, sets in COLUMNS.items()})
        added = list(data.draw(st.sampled_from(rows)))
        for name in odd:
            alike = [cell for cells in COLUMNS[name] for cell in cells[:3]]
            cell = st.sampled_from(alike) | st.sampled_from(ODD_CELLS) | st.text('01.,-/ e"\n', max_size=5)
            added[NAMES.index(name)] = data.draw(cell)
        position, reading, recipe = map(data.draw, map(st.sampled_from, ([0, 17, ROWS], READINGS, RECIPES)))
        accepted.append(check_neighbours(save, rows, added, position, reading, recipe))

    check()
    assert sum(accepted) > EXAMPLES / 4


@pytest.mark.parametrize(
    ("save", "values", "cells", "choices"),
    [
        (as_csv, {}, {"pay": "12,5"}, {}),
        (as_csv, {}, {"day": "13/01/2020"}, {}),
        (as_csv, {}, {"country": "U.S."}, {}),
        (as_csv, {"sex": ["1", "1.0", "2"]}, {"sex": "x"}, {}),
        (as_csv, {"sex": ["2", "Women", "women", "M"]}, {"sex": "women"}, {}),
        (as_csv, {"region": ["01", "1", "2"]}, {"region": "x"}, {"schema": {"region": ["01", "1", "2"]}}),
        (as_csv, {"region": ["01", "1"]}, {"region": "x"}, {"labels": {"region": {"01": "2", "1": "10"}}}),
        (as_csv, {"region": ["999,", "1"]}, {"region": "x"}, {}),
        (as_csv, {"day": ["2020.05-", "2019.11-"]}, {"day": "2020-01-05"}, {}),
        (as_csv, {}, {"age": "20.5"}, {"labels": {"age": {"25 to 39": "young", "under 25": "young"}}}),
        (as_json_lines, {"country": [""]}, {"country": "Peru"}, {}),
        (as_json_lines, {}, {"pay": "1!"}, {}),
        (as_json_lines, {}, {"pay": ""}, {}),
        (as_workbook, {"pay": ["1.234", "2.125", "3"]}, {"pay": "0012"}, {}),
        (as_parquet, {"pay": ["1.234", "2.125"]}, {"pay": "inf", "y": ""}, {}),
    ],
)
def test_rows_that_could_change_others(save, values, cells, choices):
    rows = table_of({name: values.get(name, sets[0]) for name, sets in COLUMNS.items()})
    added = [cells.get(name, cell) for name, cell in zip(NAMES, rows[0], strict=True)]
    recipe = replace(RECIPES[1], labels=choices.get("labels", RECIPES[1].labels))
    for reading in READINGS:
        check_neighbours(save, rows, added, 0, reading, recipe, SCHEMA | choices.get("schema", {}))


def test_a_stray_quotation_mark_cannot_swallow_rows_of_an_export():
    lines = as_csv(usual_table()).decode().splitlines()
    lines[5], lines[20] = '5,01/02/2020,"tall,01,20,F,1', '5,01/02/2020,6",01,20,F,1'
    data = "\n".join(line.replace('"54,314"', "5").replace('"67,505"', "6").replace('"1,250"', "7") for line in lines)
    dataset = prepare(read_table(data.encode(), STATED), RECIPES[0], "t").dataset
    with pytest.raises(DataError, match="runs over several lines, from line 6"):
        encoding_of(dataset, SCHEMA)


def test_whatever_was_left_unstated_is_named():
    rows = usual_table()
    recipe = Recipe("y", ("sex", "age"), types={"region": "category"})
    reading = ReadingOptions(day_first=False)
    assert as_the_network_sees(as_csv(rows), reading, recipe)[1] == [
        *(READING_CHOICES[name] for name in ("encoding", "separator", "skip_lines", "header", "decimal")),
        'how the values of "age" form groups',
    ]
    assert as_the_network_sees(as_csv(rows), STATED, Recipe("y", ("sex",), types=recipe.types))[1] == []


def exported(cli, folder, frame, *flags, schema=None):
    frame.to_csv(folder / "rows.csv", index=False)
    if schema:
        (folder / "schema.json").write_text(json.dumps(schema))
        flags = (*flags, "--schema", folder / "schema.json")
    return cli("export", folder / "rows.csv", "--target", "y", "--sensitive", "sex", *flags, "-o", folder / "model")


def loader(folder):
    spec = importlib.util.spec_from_file_location("load_model", folder / "model" / "load_model.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


CODED = pd.DataFrame({"sex": [1, 2, 2] * 400, "region": ["01", "02", "10", "Exempt"] * 300, "y": [1, 0, 0, 0] * 300})


def test_the_loader_matches_categories_as_training_does_and_warns_of_others(cli, tmp_path):
    flags = (
        "--type",
        "region=category",
        "--type",
        "sex=category",
        "--missing",
        "region:Exempt",
        "--label",
        "sex:2=Women",
    )
    exported(cli, tmp_path, CODED, *flags, "--no-privacy", "--learning-rate", 0.01)
    model = loader(tmp_path)
    same = [{"sex": sex, "region": region} for sex in (2, "2", "women") for region in ("01", 1, 1.0, " 1")]
    assert len({model.score([row])[0] for row in same}) == 1
    assert model.score(same[:1])[0] > 0.8 > 0.2 > model.score([{"sex": 2, "region": "02"}])[0]
    assert model.score([{"sex": 1, "region": "exempt"}]) == model.score([{"sex": 1, "region": float("nan")}])
    with pytest.warns(UserWarning, match="'Exempt' in column 'sex'"):
        model.score([{"sex": "Exempt", "region": "01"}])
    with pytest.warns(UserWarning, match="'07' in column 'region'"):
        model.score([{"sex": 1, "region": "07"}])


def test_the_card_and_the_command_name_what_epsilon_does_not_cover(cli, tmp_path):
    schema = {"sex": {"low": 1, "high": 2}, "region": ["01", "02"]}
    result = exported(cli, tmp_path, CODED, "--type", "region=category", "--noise", 1, "--header", schema=schema)
    card = (tmp_path / "model" / "MODEL_CARD.md").read_text(encoding="utf-8")
    for text in (card, result.err):
        assert "the separator" in text
        assert "first row" not in text
    assert '"region" in 600 of 1,200 rows, such as "10", "Exempt"' in result.err
    assert "Exempt" not in card


@pytest.mark.parametrize(
    ("columns", "flags", "cause"),
    [
        ({"pay": ["12,5", "0,5"] * 600}, ["--decimal", "."], "not with a decimal point as stated"),
        ({"region": ["1", "2", "unknown"] * 400}, [], '"unknown" is missing only because'),
        ({"pay": range(1200)}, [], "not inputs: pay"),
    ],
)
def test_an_export_whose_claim_would_be_false_is_refused(cli, tmp_path, columns, flags, cause):
    schema = {"sex": {"low": 1, "high": 2}, "region": ["01", "02"], "pay": {"low": 0, "high": 1200}}
    result = exported(cli, tmp_path, CODED.assign(**columns), "--type", "region=category", *flags, schema=schema)
    assert result.status == 2
    assert cause in result.err
    assert not (tmp_path / "model").exists()


def test_adult_is_encoded_alike_with_the_race_spellings_of_its_own_file(workspace):
    adult = catalog.load("adult", workspace.data_dir)
    (race,) = (column for column in with_aliases(fit(adult.features), adult.labels_of_codes) if column.name == "race")
    matcher = Matcher(race.values, race.aliases)
    assert race.values[matcher.find(" Asian-Pac-Islander")] == "Asian or Pacific Islander"
    spellings = ["White", "Black", "Other", "Amer-Indian-Eskimo", "Asian-Pac-Islander"]
    schema = {name: spellings if name == "race" else {"low": 0, "high": 1} for name in adult.features}
    schema |= {name: ["?"] for name in adult.features.select_dtypes("category") if name != "race"}
    assert not any('"race"' in line for line in unlisted_values(adult, True, schema))
