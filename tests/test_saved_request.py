"""A request in a file: it gives what its flags gave, on every front, and flags override it."""

import shlex
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import made_up
import pytest
from paging import opened

import dpfair
from dpfair.analysis.request import Request
from dpfair.analysis.saved_request import keywords_of, request_of
from dpfair.data.tables import groups, importing
from dpfair.settings.view import Limits, View
from dpfair.views import html, signed_page

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("reports_without_charts")]

DATA = shlex.split(
    "loans.csv --target default --positive yes --sensitive sex --sensitive income --bands income=45 --drop old "
    """--type region=category --missing debt:99 --label 'sex:Female=Wo"men' --separator ';' --decimal ,"""
)
SETTING = shlex.split("--preset improved --noise 2 --epochs 2 --without-protected --runs 1")
RULE = shlex.split("--approve 0.8 --favourable negative --favourable-name granted --group-by sex --min-ratio 0.1")


@pytest.fixture(autouse=True)
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_up.credit(800).to_csv("loans.csv", sep=";", decimal=",", index=False)


@pytest.fixture
def saved(cli):
    Path("decisions").mkdir()
    return cli("train", *DATA, *SETTING, *RULE, "--save", "decisions/loan.toml", "--json").json


def test_the_file_gives_what_its_flags_gave_in_another_folder_and_cache(cli, saved, cache, tmp_path, monkeypatch):
    shutil.rmtree(cache)
    shutil.copytree(tmp_path, moved := tmp_path / "moved", ignore=shutil.ignore_patterns("moved"))
    Path("loans.csv").unlink()
    assert cli("train", moved / "decisions/loan.toml", "--json").json == saved
    monkeypatch.chdir(moved / "decisions")
    comparison = dpfair.compare(dpfair.train("loan.toml"))
    ratios = comparison.impact_ratios()
    assert ratios.set_index("group")["favourable_rate"].to_dict() == {
        each["group"]: each["favourable_rate"] for each in saved["groups"]
    }
    assert comparison.limits()["value"].item() == saved["limits"][0]["value"]
    assert dpfair.train(dpfair.load("loan.toml")).receipt == saved["privacy"]
    assert len(dpfair.split("loan.toml")[1]) == saved["measured_rows"]


@pytest.mark.parametrize(
    ("flags", "instead_of"),
    [
        ("--epsilon 3", "--noise 2"),
        ("--no-privacy", "--noise 2"),
        ("--preset study", "--preset improved"),
        ("--threshold 0.5", "--approve 0.8"),
        ("--bands income=50", "--bands income=45"),
    ],
)
def test_a_flag_overrides_the_file_and_what_would_contradict_it(cli, saved, flags, instead_of):
    spelled_out = shlex.split(shlex.join([*DATA, *SETTING, *RULE]).replace(instead_of, flags))
    overridden = cli("train", "decisions/loan.toml", *flags.split(), "--json").json
    assert saved != overridden == cli("train", *spelled_out, "--json").json


def test_saving_again_keeps_what_that_command_does_not_take_and_a_later_default_changes_nothing(
    cli, saved, monkeypatch
):
    before = tomllib.loads(Path("decisions/loan.toml").read_text("utf-8"))
    assert cli("export", "decisions/loan.toml", "--max-total-epsilon", 9, "--save", "decisions/loan.toml").status == 0
    assert tomllib.loads(Path("decisions/loan.toml").read_text("utf-8")) == before | {"max_total_epsilon": 9}
    monkeypatch.setattr("dpfair.training.improved_preset._CLIP_NORM", 1.0)
    assert cli("train", "decisions/loan.toml", "--json").json == saved


@pytest.mark.parametrize(
    "command", ["ledger", "audit", "attack", "choose", "study --search quick", "evaluate --score old"]
)
@pytest.mark.slow
def test_every_command_takes_the_file(cli, saved, command):
    name, *flags = command.split()
    assert cli(name, "decisions/loan.toml", *flags, "--json").status == 0


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("epsilonn = 3", '"epsilonn"'),
        ("[limits]\nmin_auc = 0.7", '"limits"'),
        ("min_auc = 70", '"min_auc"'),
        ('if_blank = ["a"]', '"if_blank"'),
        ("test_from = 5", '"test_from"'),
        ("approve = 0.5", "line"),
    ],
)
def test_a_wrong_key_is_named(cli, saved, line, named):
    (file := Path("decisions/loan.toml")).write_text(f"{file.read_text('utf-8')}{line}\n", "utf-8-sig")
    refused = cli("train", file)
    assert (refused.status, named in refused.err, "loan.toml" in refused.err) == (2, True, True)
    with pytest.raises(dpfair.DpfairError, match=r"loan\.toml"):
        dpfair.train(file)


def test_saving_never_overwrites_a_table_and_writes_no_request_that_would_fail(cli):
    before = Path("loans.csv").read_bytes()
    assert cli("train", *DATA, "--save", "loans.csv").status == 2
    assert cli("train", *DATA, "--group-by", "town", "--save", "loan.toml").status == 2
    assert (Path("loans.csv").read_bytes(), Path("loan.toml").exists()) == (before, False)


def test_the_report_is_made_again_through_the_file(cli, saved, monkeypatch):
    commands, report = [], html.report
    monkeypatch.setattr(html, "report", lambda answer: commands.append(answer.request.command) or report(answer))
    first = cli("report", "decisions/loan.toml", "--min-count", 30, "-o", "report.html", "--json").json
    assert commands == [("dpfair", "report", "loan.toml", "--min-count", "30")]
    monkeypatch.chdir("decisions")
    assert cli(*commands[0][1:], "-o", "report.html", "--json").json == first


def test_an_audit_and_a_choice_can_be_saved(cli):
    first = cli("evaluate", *DATA, "--score", "old", *RULE, "--save", "audit.toml", "--json").json
    assert cli("evaluate", "audit.toml", "--json").json == first
    assert dpfair.compare(dpfair.evaluate("audit.toml")).limits()["value"].item() == first["limits"][0]["value"]
    choice = cli("choose", "adult", "--min-auc", 0.905, "--save", "adult.toml", "--json").json["choice"]
    assert cli("train", "adult.toml", "--json").json["overall"]["auc"] == pytest.approx(choice["auc"])
    cli("choose", "adult", "--min-auc", 0.99, "--save", "none.toml")
    assert not Path("none.toml").exists()


def test_a_broken_limit_warns_of_an_export_and_a_broken_cap_stops_the_signing(cli, saved, workspace):
    done = cli("export", "decisions/loan.toml", "--min-auc", 0.99, "-o", "model")
    assert "0.99" in done.err
    (name,) = (name for name in workspace.list_datasets() if name.startswith("loans"))
    experiment = workspace.open(name)
    (record,) = experiment.ledger().records
    assert any("0.99" in warning for warning in record.warnings)
    request = request_of(name, tomllib.loads(Path("decisions/loan.toml").read_text("utf-8")))
    for share, is_stopped in ((0.9, True), (1.1, False)):
        answer = experiment.answer(replace(request, max_total_epsilon=share * record.epsilon))
        assert ("cap" in signed_page.recommendation(answer)[1]) == is_stopped


def test_the_dashboards_file_holds_an_upload_as_it_was_renamed_and_regrouped(cli, workspace):
    dataset = workspace.add_dataset(
        importing.titled(dpfair.load("loans.csv", target="default", sensitive="income"), "Mine")
    )
    dataset = workspace.change_dataset(
        dataset, groups.regrouped(dataset, {"income": (45.0,)}, {"income": {"under 45": "poor"}})
    )
    name, choices = dataset.about.name, {"epsilon": "2", "epochs": "2", "runs": "1", "drop": "old", "min_auc": "0.1"}
    app = opened("pages/Privacy.py", data=name, approve="0.8", favourable="negative", **choices)
    Path("saved.toml").write_bytes(app.session_state["downloads"].drawn[f"{name}.toml"]())
    flags = [word for flag, value in choices.items() for word in (f"--{flag.replace('_', '-')}", value)]
    wanted = cli(
        "train", name, "--preset", "improved", "--approve", 0.8, "--favourable", "negative", *flags, "--json"
    ).json
    assert cli("train", "saved.toml", "--json").json == wanted
    Path("loans.csv").rename("elsewhere.csv")
    assert (cli("train", "saved.toml", "--json").json, workspace.own_names()) == (wanted, [name])
    Path("saved.toml").write_text(Path("saved.toml").read_text("utf-8").replace("45.0", "50.0"), "utf-8")
    assert "loans.csv" in cli("train", "saved.toml").err.partition("Error")[2]


def test_a_request_comes_back_from_its_keywords():
    changes = {"noise_multiplier": 2.0, "dropped": ("age",), "with_sensitive": False}
    request = Request("adult", changes, View(approve=0.3, reference="Male"), 3, "all", "boosted_trees", (), Limits(0.8))
    for each in (request, replace(request, max_total_epsilon=2.0, extra_arms=("baseline", "tuned_dp"))):
        assert request_of("adult", keywords_of(each)) == each
