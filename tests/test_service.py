"""A model in service: a check on new rows, and what it does with a folder that has changed."""

import json
import runpy
import shutil
import warnings
from pathlib import Path

import made_up
import numpy as np
import pandas as pd
import pytest

import dpfair
from dpfair.analysis import monitoring
from dpfair.store import export_folders
from dpfair.views import signed_page

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("reports_without_charts")]


def loans(rows, seed):
    table = made_up.credit(rows, seed, regions=3).drop(columns="old")
    table["default"] = table["default"].map({"yes": 2, "no": 1})
    return table.assign(sex=table["sex"].map({"Female": 2, "Male": 1}), age=np.arange(rows) % 50 + 20)


NEW = loans(2000, 1)
HOW_TO_READ = {"target": "default", "positive": 2, "sensitive": ["sex", "age"], "bands": {"age": [30, 50]}}
HOW_TO_READ |= {"labels": {"sex": {1: "Men", 2: "Women"}}, "types": {"sex": "category"}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("DPFAIR_CACHE_DIR", str(folder / "cache"))
        rule = {"approve": 0.8, "favourable": "negative", "min_ratio": 0.45, "min_auc": 0.7}
        setting = {"preset": "improved", "epochs": 5, "with_protected": False}
        return dpfair.export(dpfair.load(loans(12_000, 0), **HOW_TO_READ), folder / "model", **setting, **rule)


@pytest.fixture
def check(cli, model, tmp_path):
    def run(table, *flags, folder=model):
        table.to_csv(file := tmp_path / "new.csv", index=False)
        return cli("check", folder, file, *flags, "--json")

    return run


def test_a_check_gives_what_evaluate_gives_for_the_services_own_scores(check, model):
    scored = NEW.assign(score=runpy.run_path(str(model / "load_model.py"))["score"](NEW))
    cut_off = json.loads((model / "decision.json").read_bytes())["cut_off"]
    wanted = dpfair.compare(
        dpfair.evaluate(scored, scores="score", **HOW_TO_READ), threshold=cut_off, favourable="negative"
    )
    done = check(NEW)
    found = pd.DataFrame(done.json["groups"])
    for column in ("group", "n", "favourable_rate", "impact_ratio", "impact_ratio_low"):
        assert found[column].tolist() == pytest.approx(wanted.impact_ratios()[column].tolist())
    assert done.json["overall"]["auc"] == pytest.approx(wanted.overall()["auc"].item())
    assert found["card_favourable_rate"].tolist() == pytest.approx(found["favourable_rate"].tolist(), abs=0.2)
    assert (done.status, done.json["shifted_inputs"]) == (0, [])
    assert {each["limit"]: each["outcome"] for each in done.json["limits"]} == {"min_auc": "met", "min_ratio": "met"}
    assert [each["impact_ratio"] for each in dpfair.check(model, NEW)["groups"]] == found["impact_ratio"].tolist()


@pytest.mark.parametrize(
    ("change", "shifted"),
    [
        ({"income": NEW["income"] * 1000}, ["income"]),
        ({"debt": NEW["debt"].where(NEW.index % 3 > 0)}, ["debt"]),
        ({"region": NEW["region"].replace("Region number 00", "Elsewhere")}, ["region"]),
        ({"region": NEW["region"].str.upper(), "income": NEW["income"].map("${:.2f}".format), "age": 30}, []),
    ],
    ids=["units", "blanks", "new category", "spelling and no input"],
)
def test_the_inputs_that_have_moved_are_named(check, change, shifted):
    assert check(NEW.assign(**change)).json["shifted_inputs"] == shifted


def test_limits_default_to_the_exports_and_only_a_clear_break_fails(check):
    drifted = NEW.assign(income=NEW["income"] - 20 * (NEW["sex"] == 2)).drop(columns="default")
    broken = check(drifted)
    assert (broken.status, [each["outcome"] for each in broken.json["limits"]]) == (1, ["unclear", "broken"])
    assert check(drifted, "--min-ratio", 0).status == 0
    assert check(NEW, "--max-gap", 0.01).status == 1


def test_rows_without_an_outcome_still_count_in_the_rates(check, model):
    approved = runpy.run_path(str(model / "load_model.py"))["decide"](NEW)
    found = check(NEW.assign(default=NEW["default"].where(approved))).json
    assert (found["overall"]["favourable_rate"], found["overall"]["auc"]) == (pytest.approx(np.mean(approved)), None)
    assert check(NEW.rename(columns={"default": "later"}), "--target", "later").json == check(NEW).json


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (NEW.drop(columns="debt"), '"debt"'),
        (NEW.drop(columns="sex"), '"sex"'),
        (NEW.assign(debt=NEW["debt"].astype(object).where(NEW.index != 5, "lots")), "line 7"),
        (NEW[:0], "no rows"),
    ],
    ids=["input", "group", "cell", "empty"],
)
def test_bad_rows_are_refused_with_the_cause(check, table, cause):
    refused = check(table)
    assert (refused.status, cause in refused.err) == (2, True)


@pytest.mark.parametrize(
    "name",
    [
        "model.safetensors",
        "encoding.json",
        "decision.json",
        "summary.json",
        "load_model.py",
        "MODEL_CARD.md",
        "SHA256SUMS",
    ],
)
def test_a_changed_or_missing_file_is_named(check, model, tmp_path, name):
    folder = Path(shutil.copytree(model, tmp_path / "copy"))
    (folder / name).write_bytes(b" " + (folder / name).read_bytes())
    changed = check(NEW, folder=folder)
    (folder / name).unlink()
    assert [(each.status, name in each.err) for each in (changed, check(NEW, folder=folder))] == [(2, True)] * 2


def test_no_code_in_the_folder_is_run_even_with_matching_hashes(check, model, tmp_path):
    files = {file.name: file.read_bytes() for file in model.iterdir() if file.is_file() and file.name != "SHA256SUMS"}
    files["load_model.py"] = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    export_folders.write_folder(tmp_path / "copy", export_folders.with_sums(files))
    assert check(NEW, "-o", tmp_path / "report.html", folder=tmp_path / "copy").json == check(NEW).json
    assert ((tmp_path / "ran").exists(), (tmp_path / "report.html").exists()) == (False, True)


def test_a_check_warns_of_what_the_service_would_misread_and_not_of_a_rare_value(check, cli, model, tmp_path):
    rare = NEW.assign(region=NEW["region"].mask(NEW.index < 5, "Elsewhere"))
    assert "data" not in str([each["code"] for each in check(rare).json["checks"]])
    NEW.to_csv(file := tmp_path / "commas.csv", index=False, sep=";", decimal=",")
    done = cli("check", model, file, "--json")
    assert done.json["groups"] == check(NEW).json["groups"]
    assert '"debt"' in done.err


def test_without_outcomes_a_limit_on_auc_asks_for_no_more_rows(model):
    alike = pd.concat([NEW.assign(sex=sex) for sex in (1, 2)]).drop(columns="default")
    checked = monitoring.check(model, alike, {"group_by": "sex"})
    assert signed_page.recommendation(checked.answer)[0].startswith("Nothing")
