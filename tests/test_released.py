"""Programs, links and stored results from the release keep working.

The record was made from the release's own code by scripts/record_release.py, and is never rewritten. Today's code
may add keys, flags and numbers, and may change words and layout.
A released value may change only as a listed correction.
"""

import copy
import json

import numpy as np
import pytest
import record_release as observe

from dpfair import paths
from dpfair.privacy.receipt import LEFT_OUT
from dpfair.store.results import Store
from dpfair.store.stored_form import run_key

ONLY_TRUE_OF_TEST_ROWS = "The figures shown come from the test rows, which ε does not protect."
RELEASE = json.loads(
    json.dumps(json.loads((observe.FIXTURES / "release-6b55ba8.json").read_text()), ensure_ascii=False).replace(
        ONLY_TRUE_OF_TEST_ROWS, LEFT_OUT["test_rows"]
    )
)

COLLAPSED = "one model selects almost nobody in 3 of 10 runs"
CORRECTED = {
    # A collapsed model cannot show that there is "no clear difference", in a gap or in who pays.
    f"study {observe.OWN_DATASET} --search quick --min-count 5": [
        f".verdicts.{gap}.withheld was None and is {COLLAPSED!r}"
        for gap in ("demographic_parity", "equalized_odds", "precision")
    ],
    f"/?data={observe.OWN_DATASET}&min_count=5": [["2"]],
    # Nothing on the Privacy page is measured on the test rows, so it does not count them.
    "/Privacy?data=lsac&privacy=noise&noise=4&delta=0.00002": [["5,311", "26,551"]],
    f"/Privacy?data={observe.OWN_DATASET}": [["40", "200"]],
    # One score column has no runs, so its chart has no "±1 sd".
    "loans.csv --target paid --sensitive sex --score old --score new": [["1", "95"]],
    # A group's change has the Overview's interval everywhere. So a claim about one group is clear less often.
    "/Groups?data=lsac&metric=fnr&change=1&sort=n": [-0.141, -0.1153, -0.0543, -0.0309, 0.0228, 0.0438, 0.0481],
    "/Study?study=All datasets": [["0.04", "8", "5", "0"]],
    # The point for the user's own setting has the Overview's ten runs, and so the Overview's figures.
    "/Trade-offs?data=lsac&tradeoff=Against ε&group_metric=accuracy&group_by=sex": [0.808, 0.9379],
    # A choice is measured with the runs that it is shown with, and among settings with the same inputs.
    "/Trade-offs?data=lsac&tradeoff=Best choices&gap=equalized_odds_gap&min_auc=0.79&max_gap=0.75": [
        0.198,
        0.2342,
        0.3441,
        0.7774,
        0.8171,
        0.8479,
    ],
}
"""The released values that were wrong, by the command, report or address that showed them."""
NOW_APART = {
    ("0.5", "93.3", "87.5", "0.5", "65.4", "63.1"): [["0.5", "93.3", "87.5"], ["0.5", "65.4", "63.1"]],
    ("1", "10", "52.0", "3", "10", "44.7"): [["1", "10", "52.0"], ["3", "10", "44.7"]],
}
"""Two cautions that the release wrote into one box, and that are now a paragraph each."""


@pytest.fixture(autouse=True)
def surroundings(tmp_path):
    with observe.surroundings(tmp_path):
        yield


def differences(released, now, path=""):
    """Every place where a released value is gone or has changed by more than rounding."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(value, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for position, pair in enumerate(zip(released, now, strict=True)):
            yield from differences(*pair, f"{path}[{position}]")
    elif now != (pytest.approx(released, rel=1e-4, abs=1e-6) if isinstance(released, float) else released):
        yield f"{path} was {released!r} and is {now!r}"


def lost_lines(released, now):
    """The released lines whose numbers no longer stand together, in their order, in one paragraph or table row."""

    def holds(line, numbers):
        remaining = iter(line)
        return all(number in remaining for number in numbers)

    return [numbers for numbers in released if not any(holds(line, numbers) for line in now)]


def test_the_comparisons_notice_a_change():
    assert list(differences({"a": [1.0, None], "b": 1}, {"a": [1.001, 0], "c": 1})) == [
        ".a[0] was 1.0 and is 1.001",
        ".a[1] was None and is 0",
        ".b is gone",
    ]
    assert lost_lines([["1", "2"], ["3", "4"], ["5", "6"]], [["1", "9", "2"], ["4", "3"], ["5"], ["6"]]) == [
        ["3", "4"],
        ["5", "6"],
    ]


@pytest.mark.parametrize("command", RELEASE["commands"])
def test_a_command_prints_the_same_json(command):
    assert list(differences(RELEASE["commands"][command], observe.command_json(command))) == CORRECTED.get(command, [])


@pytest.mark.slow
@pytest.mark.parametrize("command", RELEASE["command keys"])
def test_a_command_prints_the_same_keys(command):
    assert set(RELEASE["command keys"][command]) - set(observe.command_keys(command)) == set()


@pytest.mark.parametrize(
    ("part", "observed"),
    [("flags", observe.flags), pytest.param("export", observe.exported_files, marks=pytest.mark.slow)],
)
def test_no_flag_and_no_part_of_an_export_is_gone(part, observed):
    now = observed()
    assert {(name, item) for name, items in RELEASE[part].items() for item in items if item not in now[name]} == set()


def test_the_api_keeps_its_parameters_and_defaults():
    now_optional = [".evaluate.target was 'keyword' and is 'keyword = None'"]
    assert list(differences(RELEASE["signatures"], observe.signatures())) == now_optional


def test_the_api_gives_the_same_tables():
    released, now = copy.deepcopy(RELEASE["api"]), observe.api_tables()
    for name in ("trained", "unaware", "scored"):
        assert lost_lines(released[name].pop("sentences"), now[name]["sentences"]) == []
    assert list(differences(released, now)) == []


@pytest.mark.parametrize("arguments", RELEASE["reports"])
def test_a_report_has_the_same_numbers(arguments):
    assert lost_lines(RELEASE["reports"][arguments], observe.report_numbers(arguments)) == CORRECTED.get(arguments, [])


@pytest.mark.parametrize("address", RELEASE["addresses"])
def test_an_address_shows_the_same_view(address):
    released, now = RELEASE["addresses"][address], observe.page_contents(address)
    assert now["address"] == released["address"]  # a part that is not understood is dropped from the address
    unplotted = [value for value in released["plotted"] if not np.isclose(now["plotted"], value, atol=1e-6).any()]
    lines = [part for line in released["numbers"] for part in NOW_APART.get(tuple(line), [line])]
    lost = [*lost_lines(lines, now["numbers"]), *(round(value, 4) for value in unplotted)]
    assert lost == CORRECTED.get(address, [])
    if address.partition("?")[0] == "/":  # the Overview chooses its own order
        assert sorted(now["groups"]) == sorted(released["groups"])
    else:
        assert now["groups"] == released["groups"]


@pytest.mark.parametrize("folder", RELEASE["shipped keys"])
def test_shipped_results_keep_their_keys(folder):
    keys = set(RELEASE["shipped keys"][folder])
    assert keys <= set(observe.shipped_keys()[folder])
    dataset, fingerprint, kind = folder.split("/")
    if kind == "runs":  # and today's code finds each under that key; the Remedies address does so for the others
        reference = Store(paths.REFERENCE)
        (info,) = (info for info in reference.infos(dataset) if info.fingerprint == fingerprint)
        assert keys <= {run_key(info, spec) for spec in reference.specs(info)}
