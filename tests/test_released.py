"""Programs, links and stored results from the release keep working.

The record was made from the release's own code by scripts/record_release.py, and is never rewritten. Today's code
may add keys, flags and numbers, and may change words and layout.
"""

import json

import numpy as np
import pytest
import record_release as observe

from dpfair import paths
from dpfair.store.keys import run_key
from dpfair.store.results import Store

RELEASE = json.loads((observe.FIXTURES / "release-6b55ba8.json").read_text())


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
    assert list(differences(RELEASE["commands"][command], observe.command_json(command))) == []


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
    assert list(differences(RELEASE["signatures"], observe.signatures())) == []


def test_the_api_gives_the_same_tables():
    assert list(differences(RELEASE["api"], observe.api_tables())) == []


@pytest.mark.parametrize("arguments", RELEASE["reports"])
def test_a_report_has_the_same_numbers(arguments):
    assert lost_lines(RELEASE["reports"][arguments], observe.report_numbers(arguments)) == []


@pytest.mark.parametrize("address", RELEASE["addresses"])
def test_an_address_shows_the_same_view(address):
    released, now = RELEASE["addresses"][address], observe.page_contents(address)
    assert now["address"] == released["address"]  # a part that is not understood is dropped from the address
    assert lost_lines(released["numbers"], now["numbers"]) == []
    assert [value for value in released["plotted"] if not np.isclose(now["plotted"], value, atol=1e-6).any()] == []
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
