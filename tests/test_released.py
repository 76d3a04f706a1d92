"""Programs, links and stored results from each release keep working, and nothing that it stored is trained again.

The records and caches were made by each release's own code, and are never rewritten. Today's code may add keys, flags
and numbers, and may change words and layout. A released value may change only as a listed correction.
"""

import json
import re
import runpy
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import record_release as observe
from record_release import LATEST, OWN, SMALL_ADDRESS

import dpfair

RECORDS = {name: json.loads((observe.FIXTURES / f"release-{name}.json").read_text()) for name in observe.CACHES}
FIRST, FIRST_DATASET = RECORDS["6b55ba8"], "dataframe-4ef52b43"
# The first record has its one export under no name, and its flags without their defaults.
FIRST["exports"] = {f"{FIRST_DATASET} --noise 1": FIRST["export"]}
FIRST["flags"] = {command: {flag: {} for flag in flags} for command, flags in FIRST["flags"].items()}

ONE_OF_TWO = r"[.,|](Female|Male|Women|Men|under 40|40 and over)[.|]"
FROM_A_SAVED_REQUEST = "signatures", r"evaluate\.(scores|sensitive) was 'keyword' and is 'keyword = \(\)'"
CORRECTED = {
    "6b55ba8": [
        # A collapsed model cannot show that there is "no clear difference", in a gap or in who pays.
        (f"study {FIRST_DATASET}", r"(demographic_parity|equalized_odds|precision)\.withheld was None"),
        # Decisions can be audited without an outcome.
        ("signatures", r"evaluate\.target was 'keyword' and is 'keyword = None'"),
        FROM_A_SAVED_REQUEST,
    ],
    "0e8889f": [
        FROM_A_SAVED_REQUEST,
        # The reference group may not be the truly most favoured one, so its own ratio has an interval too.
        ("", r"impact_ratio.low was 1\.0 "),
        # A ratio's interval holds against every large group. With two groups, or a named reference, it is as it was.
        ("^(?!.*reference)", rf"^(?!.*{ONE_OF_TWO}).*impact_ratio.(low|high) was"),
        # Those intervals show findings that a lucky small group hid.
        ("^train adult", r"(Asian or Pacific Islander|Alaska Native|Other)\.four_fifths was 'unclear' and is 'below'"),
        # A group with under 2% of the rows is no longer the reference, which moves every ratio.
        ("^train adult --favourable negative", r"reference was 'Other' and is 'Black'|impact_ratio was"),
        # The attack's two-sided score flattered private models, so the shipped attacks were made again.
        ("^attack acs-income", r"^\.arms\..*\.(auc|low|high|tpr_at_1pct_fpr) was"),
        (r"^/Privacy\?data=acs-income", r"\|.*\.(value|low|high) was"),
        # These two gaps are no longer drawn. A folded table has them.
        (r"^/(\?|$)", r"^(AUC|Precision) is gone"),
        # A remedy had a minimum count of its own, so its gaps were not the Overview's.
        (
            "step=remedy|tradeoff=Remedies",
            r"\.gap was|^(Private|Trained with the constraint|Group thresholds.*) is gone",
        ),
        # This slide switched to every row without saying so.
        ("step=who-pays", r"\|fnr is gone"),
        # The other network's point at ε 5 has the Overview's ten runs, and so the Overview's figures.
        ("tradeoff=Against ε", r"^study\|\w+\|1\.0\.(value|low|high) was"),
    ],
}
"""By release, the values that were wrong: a pattern for the cases, and one for what may differ in them.

One sentence of ``leaves_out`` was corrected too, since it held only for the test rows, but sentences are only counted.
"""
MOVED_ATTACKS = "/attacks", "/one-sided-attacks"
"""The new shipped attacks have the old keys. A user's own stay where they are, until `dpfair attack` repeats them."""
CORRECTED_NUMBERS = {
    # A group is no longer named for its own loss alone, which only the largest groups have the rows to show.
    "/?data=lsac&privacy=noise&noise=2&threshold=0.8&match=1&group_by=race&min_count=50": [
        ["67.8", "61.4", "−6.5", "−12.7", "−0.3", "−8.2"]
    ],
    "lsac --noise 2 --clip 0.1 --group-by race --match-selection-rate": [
        ["86.5", "79.1", "−7.4", "−13.5", "−1.3", "−17.0"]
    ],
    "trained": [["40.0", "51.2", "+11.2", "+2.1", "+20.3"]],
    # A group's change has the Overview's interval everywhere. So a claim about one group is clear less often.
    "/Groups?data=lsac&metric=fnr&change=1&sort=n": [-0.141, -0.1153, -0.0543, -0.0309, 0.0228, 0.0438, 0.0481],
    # The point for the user's own setting has the Overview's ten runs, and so the Overview's figures. The first line
    # here and below had a network's learning rate beside the threshold, and those now stand apart.
    "/Trade-offs?data=lsac&tradeoff=Against ε&group_metric=accuracy&group_by=sex": [["0.01", "0.5"], 0.808, 0.9379],
    "/Trade-offs?data=lsac&tradeoff=Noise × clip&figure=equalized_odds_gap": [["27.1", "0.01", "0.5"]],
    # A choice is made over every network, with the runs that it is shown with, and among the same inputs.
    "/Trade-offs?data=lsac&tradeoff=Best choices&gap=equalized_odds_gap&min_auc=0.79&max_gap=0.75": [
        *(["1.99", "0.804", "35.4"], ["0.01"]),
        *(0.198, 0.2342, 0.3441, 0.7774, 0.8171),
    ],
    # Group thresholds start from the Overview's figures, and not from those of half the rows.
    "/Trade-offs?data=acs-employment&tradeoff=Remedies&equalise=demographic_parity&group_by=sex": [
        ["1.5", "2.0", "1.8"],
        ["77.9", "77.7", "−0.2", "−0.7", "+0.4", "65.4", "63.1"],
        [
            "65.4",
            "63.1",
            "−2.3",
            "−3.6",
            "−0.9",
            "+0.5",
            "−1.0",
            "+2.9",
            "+1.8",
            "−0.6",
            "+4.6",
            "+0.7",
            "−0.7",
            "+2.3",
        ],
    ],
    # The ε in a bound is rounded up.
    "/Privacy?data=lsac&privacy=noise&noise=4&delta=0.00002": [["0.42"]],
}
"""The numbers of 6b55ba8 that were wrong, by the report or address that showed them."""
IN_TOOLTIPS = {"/Study?study=All datasets": {"2302.02910", "0.04", "0.01"}}
"""The study's citation and the margin of each claim's test, which show on hovering."""
NOW_APART = {
    ("0.5", "93.3", "87.5", "0.5", "65.4", "63.1"): [["0.5", "93.3", "87.5"], ["0.5", "65.4", "63.1"]],
    ("1", "10", "52.0", "3", "10", "44.7"): [["1", "10", "52.0"], ["3", "10", "44.7"]],
}
"""Two cautions that the release wrote into one box, and that are now a paragraph each."""


def cases(part, releases=RECORDS, slow=lambda case: False):
    return pytest.mark.parametrize(
        ("release", "case"),
        [
            pytest.param(release, case, marks=[pytest.mark.slow] if slow(case) else [], id=f"{release} {case}")
            for release in releases
            for case in RECORDS[release][part]
        ],
    )


@pytest.fixture
def release():
    return LATEST


def stored_files():
    """When each file in the cache was written. An index is only a copy, and may be made at any time."""
    files = (file for file in Path("cache").rglob("*.*") if file.parent.name != "index")
    return {file: file.stat().st_mtime_ns for file in files}


@pytest.fixture
def may_train(release, tmp_path):
    """Work with the release's cache."""
    with observe.surroundings(tmp_path, release):
        yield


@pytest.fixture
def no_training(may_train):
    """The same, and fail if a file is then gone or rewritten, or a result has been added."""
    before = stored_files()
    yield
    after = stored_files()
    assert [file for file in before if after.get(file) != before[file]] == []
    allowed = ("budgets", "datasets", "sheet.npz")  # which a new setting or a new file brings
    assert [file for file in after.keys() - before if not set(allowed) & set(file.parts)] == []


def by_name(rows):
    """Put each row of a table under its name. Other lists go by position."""
    names = [
        ",".join(str(row[key]) for key in ("arm", "group", "metric", "gap", "what", "name") if key in row)
        for row in rows
        if isinstance(row, dict)
    ]
    if rows and len(set(names) - {""}) == len(rows):
        return {"order": "; ".join(names), **dict(zip(names, rows, strict=True))}
    return {"length": len(rows), **dict(enumerate(rows))}


def differences(released, now, path=""):
    """Every place where a released value is gone or has changed by more than rounding."""
    if isinstance(released, list) and isinstance(now, list):
        released, now = by_name(released), by_name(now)
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(value, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif now != (pytest.approx(released, rel=1e-4, abs=1e-6) if isinstance(released, float) else released):
        yield f"{path} was {released!r} and is {now!r}"


def uncorrected(release, case, found):
    patterns = [change for cases, change in CORRECTED[release] if re.search(cases, case)]
    return [each for each in found if not any(re.search(pattern, each) for pattern in patterns)]


def changes(release, case, released, now):
    return uncorrected(release, case, differences(observe.without_sentences(released), observe.without_sentences(now)))


def lost_lines(released, now):
    """The released lines whose figures no longer stand together, in any order, in one paragraph or table row.

    A figure has a decimal point. A whole number is a year, a count or part of a sentence, such as "95%".
    """
    figures = ([number for number in line if "." in number] for line in released)
    return [line for line in figures if line and not any(_values(line) <= _values(each) for each in now)]


def _values(numbers):
    return {number.removesuffix(".0") for number in numbers}


def lost_rows(released, charts):
    """How each released row of a chart differs from the nearest of today's with its name."""
    for name, values in released:
        namesakes = [row for rows in charts for its_name, row in rows if its_name == name]
        found = [list(differences(values, row, name)) for row in namesakes]
        yield from min(found, key=len, default=[f"{name} is gone"])


def test_the_comparisons_notice_a_change():
    assert list(differences({"a": [1.0, None], "b": 1}, {"a": [1.001, 0], "c": 1})) == [
        ".a.0 was 1.0 and is 1.001",
        ".a.1 was None and is 0",
        ".b is gone",
    ]
    swapped = [{"group": "a", "n": 1}, {"group": "b", "n": 2}], [{"group": "a", "n": 2}, {"group": "b", "n": 1}]
    assert list(differences(*swapped)) == [".a.n was 1 and is 2", ".b.n was 2 and is 1"]
    assert lost_lines([["1.0", "2.0"], ["5.0", "6.0"]], [["2.0", "9", "1.0"], ["5.0"], ["6.0"]]) == [["5.0", "6.0"]]
    charts = [[("a", {"x": 1.0}), ("a", {"x": 2.0}), ("b", {"x": 3.0})]]
    assert list(lost_rows([("a", {"x": 2.0}), ("b", {"x": 1.0}), ("c", {"x": 1.0})], charts)) == [
        "b.x was 1.0 and is 3.0",
        "c is gone",
    ]


@cases("commands", slow=lambda command: command.startswith(("report", "budget")))
def test_a_command_prints_the_same_json(release, case, no_training):
    assert changes(release, case, RECORDS[release]["commands"][case], observe.command_json(case)) == []


@pytest.mark.slow
@cases("command keys")
def test_a_command_prints_the_same_keys(release, case, may_train):
    assert set(RECORDS[release]["command keys"][case]) - set(observe.command_keys(case)) == set()


@cases("flags")
def test_a_command_keeps_its_flags_and_their_defaults(release, case):
    assert changes(release, case, RECORDS[release]["flags"][case], observe.flags(case)) == []


@pytest.mark.slow
@cases("exports")
def test_no_part_of_an_export_is_gone(release, case, may_train):
    released, now = RECORDS[release]["exports"][case], observe.exported_files(case)
    assert [(part, name) for part, names in released.items() for name in names if name not in now[part]] == []


@pytest.mark.parametrize("release", RECORDS)
def test_the_api_keeps_its_parameters_and_defaults(release):
    assert changes(release, "signatures", RECORDS[release]["signatures"], observe.signatures()) == []


@cases("api")
def test_the_api_gives_the_same_tables(release, case, no_training):
    released, now = RECORDS[release]["api"][case], observe.api_tables(case)
    if "sentences" in released:
        assert lost_lines(released["sentences"], now["sentences"]) == CORRECTED_NUMBERS.get(case, [])
        now["sentences"] = released["sentences"]
    assert changes(release, case, released, now) == []


@pytest.mark.slow
@cases("reports", ["6b55ba8"])
def test_a_report_has_the_same_numbers(release, case, no_training):
    assert lost_lines(FIRST["reports"][case], observe.report_numbers(case)) == CORRECTED_NUMBERS.get(case, [])


@cases("addresses", slow=lambda address: not address.startswith(f"/Privacy?{SMALL_ADDRESS}"))
def test_an_address_shows_the_same_view(release, case, no_training):
    released = RECORDS[release]["addresses"][case]
    now = observe.page_contents("/?data=adult" if case == "/" else case)  # a bare address now opens on every row
    assert now["address"] == released["address"] or case == "/"  # a value that is not understood is dropped from it
    if case.partition("?")[0] == "/":  # the Overview chooses its own order, and adds a row for everyone
        assert set(now["groups"]) - {"Everyone"} == set(released["groups"]) or "who-pays" in case
    else:
        assert now["groups"] == released["groups"]
    if "rows" in released:
        assert uncorrected(release, case, lost_rows(released["rows"], now["charts"])) == []
    else:  # the first record has no names
        unplotted = [value for value in released["plotted"] if not np.isclose(now["plotted"], value, atol=1e-6).any()]
        lines = [part for line in released["numbers"] for part in NOW_APART.get(tuple(line), [line])]
        lines = [[each for each in line if each not in IN_TOOLTIPS.get(case, ())] for line in lines]
        lost = [*lost_lines(lines, now["numbers"]), *(round(value, 4) for value in unplotted)]
        assert lost == CORRECTED_NUMBERS.get(case, [])


@cases("shipped keys")
def test_shipped_results_keep_their_keys(release, case):
    assert set(RECORDS[release]["shipped keys"][case]) <= set(observe.shipped_keys(case.replace(*MOVED_ATTACKS)))


def meta(entry):
    with zipfile.ZipFile(entry) as archive:
        return json.loads(archive.read("meta.json"))


def keywords(setting):
    """What asks ``dpfair.train`` for a setting as it is stored."""
    given = {"with_protected": setting["with_protected"], "preset": setting.get("preset", "study")}
    given |= setting["network"] or {"model": setting["model"]["kind"]}
    given |= (setting["privacy"] or {"private": False}) | setting.get("constraint", {})
    names = {"target_epsilon": "epsilon", "noise_multiplier": "noise", "clip_norm": "clip", "notion": "constraint"}
    return {names.get(name, name): value for name, value in given.items()}


@pytest.mark.slow
@pytest.mark.parametrize("folder", [folder for folder in RECORDS[LATEST]["shipped keys"] if folder.endswith("/runs")])
def test_every_shipped_run_is_found_by_its_setting(folder, monkeypatch):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")  # so a run that is not found is an error
    runs = defaultdict(int)
    for key in RECORDS[LATEST]["shipped keys"][folder]:
        spec = meta(observe.SHIPPED / folder / f"{key}.npz")["spec"]
        request = json.dumps({**keywords(spec["setting"]), "evaluate_on": "all" if spec.get("part") else "test"})
        runs[request] = max(runs[request], spec["seed"] + 1)
    for request, count in runs.items():
        dpfair.train(folder.partition("/")[0], runs=count, **json.loads(request))


def test_the_accountant_is_not_asked_again(no_training):
    before = stored_files()
    observe.open_page(f"/Privacy?{SMALL_ADDRESS}&approve=0.7")
    assert stored_files() == before


def test_a_report_names_the_model_that_the_release_exported(no_training):
    records = [record for file in Path("cache/exports", OWN).glob("*.npz") for record in meta(file)["exports"]]
    (record,) = (each for each in records if each["cut_off"]["approve"] == 0.6)
    report = dpfair.compare(observe.constrained_result(), approve=0.6).report()
    figures = [f"{record['auc']:.3f}", f"{record['epsilon']:.3g}", f"{record['cut_off']['cut_off']:.4g}"]
    assert [each for each in (record["weights_sha256"][:16], *figures) if each not in report] == []


def test_the_dashboard_offers_the_model_that_the_release_exported(no_training):
    (decision,) = Path("cache/exports", OWN).rglob("decision.json")
    app = observe.open_page(f"/Privacy?data={OWN}&privacy=none")
    words = "".join(each.value for each in (*app.caption, *app.markdown)).replace("\\", "")
    assert f"{json.loads(decision.read_bytes())['cut_off']:.4g}" in words
    assert [button for button in app.get("download_button") if "model" in button.label]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_export_of_the_release_is_run_alike_by_its_own_loader_and_by_a_check(no_training):
    (folder,) = (file.parent for file in Path("cache/exports", OWN).rglob("decision.json"))
    rows = dpfair.split(OWN)[0]
    decided = np.array(runpy.run_path(str(folder / "load_model.py"))["decide"](rows.to_dict("records")))
    found = dpfair.check(folder, rows, sensitive="sex")
    assert {each["group"]: each["favourable_rate"] for each in found["groups"]} == pytest.approx(
        {group: decided[rows["sex"] == group].mean() for group in set(rows["sex"])}
    )
    with pytest.raises(dpfair.DpfairError, match="sensitive="):
        dpfair.check(folder, rows)


def test_the_ledger_adds_up_the_exports_that_the_release_recorded(no_training):
    records = [record for file in Path("cache/exports", OWN).glob("*.npz") for record in meta(file)["exports"]]
    found = dpfair.ledger(OWN)
    assert sorted(each["sha256"] for each in found["exports"]) == sorted(each["weights_sha256"] for each in records)
    assert (found["epsilon"], found["is_bound"]) == (pytest.approx(sum(each["epsilon"] for each in records)), True)
    assert dpfair.ledger(dpfair.load("adult"))["exports"] == []


def stored_fits(*kinds):
    """By key, and not by path, since a study moves its fits when it ends."""
    return {(file.name, when) for file, when in stored_files().items() if file.parent.name in kinds}


@pytest.mark.slow
def test_a_search_that_the_release_made_is_not_made_again(may_train):
    before = stored_fits("fits")
    observe.run(f"study {OWN} --preset improved --search quick --jobs 1")  # whose larger runs the archive leaves out
    assert stored_fits("fits") == before


@pytest.mark.slow
@pytest.mark.parametrize(("position", "remaining"), [(0, 25 - 5), (1, 220 - 12)], ids=["train", "study"])
def test_a_job_that_the_release_left_unfinished_resumes_with_what_remains(position, remaining, may_train):
    before = stored_fits("runs", "fits")
    observe.press(observe.open_page(f"/Data?data={OWN}"), "Resume", position)
    assert 0 < len(stored_fits("runs", "fits") - before) <= remaining
