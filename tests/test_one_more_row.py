"""An export with a schema: one more row in the file is refused, or changes no other row, or the card says it might."""

import csv
import importlib.util
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dpfair.data import catalog, coverage
from dpfair.data.encoding import encode
from dpfair.data.matching import Matcher, as_number, key
from dpfair.data.tables import Recipe, prepare, read_table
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
ROWS = 60


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([NAMES, *rows])
    return text.getvalue().encode()


def as_json_lines(rows):
    def typed(cell):
        return cell if as_number(cell) is None or cell.startswith("0") else float(cell)

    return "".join(json.dumps(dict(zip(NAMES, map(typed, row), strict=True))) + "\n" for row in rows).encode()


def as_the_network_sees(data, reading, recipe):
    """Return each row's inputs, label and groups, and the card's guesses; or None if the export is refused."""
    try:
        dataset = prepare(read_table(data, reading), recipe, "t").dataset
        encoding = coverage.export_encoding(dataset, True, SCHEMA)
    except DataError:
        return None
    guesses = coverage.guesses(dataset, True, has_schema=True)
    inputs = encode(encoding, dataset.features).dense()
    covered = [name for name in dataset.sensitive if not any(f'"{name}"' in guess for guess in guesses)]
    groups = {
        name: [as_number(value) or key(value).split(" to ")[0] for value in dataset.sensitive[name]] for name in covered
    }
    return encoding, np.column_stack([inputs, dataset.labels]), groups, guesses


@st.composite
def neighbours(draw):
    """Return a table, and a row to add. All its columns but one or two take their first values, so few are refused."""
    odd = draw(st.sets(st.sampled_from(NAMES), max_size=2))
    values = {name: draw(st.sampled_from(COLUMNS[name])) if name in odd else COLUMNS[name][0] for name in NAMES}
    rows = [[values[name][row % len(values[name])] for name in NAMES] for row in range(ROWS)]
    added = list(draw(st.sampled_from(rows)))
    for name in odd:
        alike = [cell for cells in COLUMNS[name] for cell in cells[:3]]
        added[NAMES.index(name)] = draw(st.sampled_from(alike + ODD_CELLS) | st.text('01.,-/ e"\n', max_size=5))
    return rows, added


def table_with(**cells):
    rows = [[COLUMNS[name][0][row % len(COLUMNS[name][0])] for name in NAMES] for row in range(ROWS)]
    return rows, [cells.get(name, cell) for name, cell in zip(NAMES, rows[0], strict=True)]


def test_one_more_row_is_refused_or_changes_no_other():
    compared = []

    @settings(derandomize=True, deadline=None, database=None, max_examples=300)
    @given(
        pair=neighbours(),
        position=st.sampled_from([0, 17, ROWS]),
        save=st.sampled_from([as_csv, as_json_lines]),
        types=st.sampled_from(
            [{"region": "category"}, {"region": "category", "country": "category", "sex": "category"}]
        ),
        bands=st.sampled_from([{}, {"age": (25.0, 40.0)}]),
    )
    @example(table_with(pay="12,5"), ROWS, as_csv, {"region": "category"}, {})
    @example(table_with(day="13/01/2020"), ROWS, as_csv, {"region": "category"}, {})
    @example(table_with(country="U.S."), ROWS, as_csv, {"region": "category"}, {})
    def check(pair, position, save, types, bands):
        rows, added = pair
        recipe = Recipe("y", ("sex", "age"), "1", types=types, bands=bands)
        before = as_the_network_sees(save(rows), STATED, recipe)
        after = as_the_network_sees(save([*rows[:position], added, *rows[position:]]), STATED, recipe)
        if before is None or after is None:
            return
        compared.append(added)
        assert all("form groups" in guess for guess in before[3] + after[3])
        assert before[0] == after[0]
        # The added row is dropped if it has no target, and so may others be.
        extra = len(after[1]) - len(before[1])
        assert extra in (0, 1)
        at = min(position, len(before[1])) if len(before[1]) == ROWS else None
        choices = [at] if at is not None else range(len(after[1]))
        assert any(
            np.array_equal(np.delete(after[1], [place] * extra, axis=0), before[1])
            and all(
                after[2][name][:place] + after[2][name][place + extra :] == before[2][name]
                for name in before[2].keys() & after[2].keys()
            )
            for place in choices
        )

    check()
    assert len(compared) > 100


def test_whatever_was_left_unstated_is_named():
    rows, _ = table_with()
    recipe = Recipe("y", ("sex", "age"), types={"region": "category"})
    reading = ReadingOptions(day_first=False)
    assert as_the_network_sees(as_csv(rows), reading, recipe)[3] == [
        *(coverage.READING_CHOICES[name] for name in ("encoding", "separator", "skip_lines", "header", "decimal")),
        'how the values of "age" form groups',
    ]
    assert as_the_network_sees(as_csv(rows), STATED, Recipe("y", ("sex",), types=recipe.types))[3] == []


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
    flags = "--type", "region=category", "--type", "sex=category", "--missing", "Exempt", "--label", "sex:2=Women"
    exported(cli, tmp_path, CODED, *flags, "--no-privacy", "--learning-rate", 0.01)
    model = loader(tmp_path)
    same = [{"sex": sex, "region": region} for sex in (2, "2", "women") for region in ("01", 1, 1.0, " 1")]
    assert len({tuple(model.encode(row)) for row in same}) == 1
    assert model.score(same[:1])[0] > 0.8 > 0.2 > model.score([{"sex": 2, "region": "02"}])[0]
    assert model.encode({"sex": 1, "region": "exempt"}) == model.encode({"sex": 1, "region": float("nan")})
    with pytest.warns(UserWarning, match="no value '07' of 'region'"):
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
        ({"pay": range(1200)}, [], "left out on a guess from the rows: pay"),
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
    (race,) = (column for column in coverage.export_encoding(adult, True, None) if column.name == "race")
    matcher = Matcher(race.values, race.aliases)
    assert race.values[matcher.find(" Asian-Pac-Islander")] == "Asian or Pacific Islander"
    spellings = ["White", "Black", "Other", "Amer-Indian-Eskimo", "Asian-Pac-Islander"]
    schema = {name: spellings if name == "race" else {"low": 0, "high": 1} for name in adult.features}
    schema |= {name: ["?"] for name in adult.features.select_dtypes("category") if name != "race"}
    assert not any(
        '"race"' in line for line in coverage.unlisted_values(adult, coverage.export_encoding(adult, True, schema))
    )
