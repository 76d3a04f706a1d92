"""The command line as users and their scripts see it."""

import errno
import html
import io
import re
import runpy
import shlex
import socket
import subprocess
import sys
from unittest.mock import Mock
from xml.etree import ElementTree

import made_up
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from dpfair import version
from dpfair.cli.main import main
from dpfair.text import as_csv, for_markdown

RATES = {"auc", "accuracy", "selection_rate", "fpr", "fnr"}
GAPS = {"demographic_parity", "equalized_odds", "auc", "precision"}
BUDGET = {"epsilon", "delta", "noise_multiplier", "sample_rate", "steps", "accountant"}


@pytest.fixture
def table(tmp_path):
    made_up.frame().to_csv(tmp_path / "loans.csv", index=False)
    return [tmp_path / "loans.csv", "--target", "paid", "--sensitive", "sex"]


@pytest.fixture
def predictions(tmp_path):
    rows = {
        "y": ["yes", "yes", "no", "no"] * 2,
        "g": ["<script>alert(1)</script>"] * 4 + ["[bold]=1+1 ![x](y)"] * 4,
        "old": [0.9, 0.4, 0.6, 0.1, 0.9, 0.8, 0.2, 0.1],
        "a.b[0]": [1, 1, 1, 0, 0, 0, 0, 0],
    }
    pd.DataFrame(rows).to_csv(tmp_path / "scores.csv", index=False)
    return [
        tmp_path / "scores.csv",
        "--target",
        "y",
        "--sensitive",
        "g",
        "--score",
        "old",
        "--score",
        "a.b[0]",
        "--min-count",
        1,
    ]


def test_train_prints_the_contract_from_the_reference(cli):
    private, plain = cli("train", "adult", "--json").json, cli("train", "adult", "--no-privacy", "--json").json
    assert (private["rows"], private["runs"], len(private["groups"])) == (48_842, 5, 10)
    assert private["overall"].keys() >= RATES
    assert private["groups"][0].keys() >= {"group", "n", *RATES}
    assert private["gaps"].keys() == GAPS
    assert private["privacy"].keys() >= {"clip_norm", *BUDGET}
    assert private["overall"]["auc"] >= 0.9
    assert plain["overall"]["auc"] >= 0.905
    assert plain["privacy"] is None


def test_views_change_without_training(cli, cache):
    by_sex = cli("train", "lsac", "--group-by", "Sex", "--threshold", 1, "--json")
    assert [group["group"] for group in by_sex.json["groups"]] == ["Female", "Male"]
    assert by_sex.json["overall"]["precision"] is None
    assert "collapsed" in by_sex.checks
    matched = cli("study", "lsac", "--match-selection-rate", "--json").json
    rates = [arm["overall"]["selection_rate"] for arm in matched["arms"].values()]
    assert rates == pytest.approx([rates[0]] * 3, abs=0.002)
    assert list(matched["arms"]) == ["baseline", "baseline_dp", "tuned_dp"]
    assert all(matched["verdicts"][gap].keys() >= {"change", "low", "high", "verdict"} for gap in GAPS)
    assert "New York" in cli("study", "acs-employment").out
    assert not cache.exists()


@pytest.mark.slow
def test_looking_at_stored_results_never_imports_torch(tmp_path):
    code = f"""if True:
        import sys
        from streamlit.testing.v1 import AppTest
        from dpfair import paths
        from dpfair.cli.main import main
        app = AppTest.from_file(paths.DASHBOARD / "app.py", default_timeout=120).run()
        for page in sorted((paths.DASHBOARD / "pages").glob("*.py")):
            assert not app.switch_page(f"pages/{{page.name}}").run().error
        for command in (["train", "adult"], ["study", "lsac"], ["report", "adult", "-o", {str(tmp_path / "r.html")!r}]):
            sys.argv[1:] = command
            try:
                main()
            except SystemExit as ending:
                assert not ending.code
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


def test_budget_goes_both_ways(cli):
    sampling = ["budget", "--sample-rate", 0.01, "--steps", 120, "--json"]
    spent = cli(*sampling, "--noise", 0.7).json
    assert spent.keys() == BUDGET
    assert 2.4612 <= spent["epsilon"] <= 2.48
    assert cli(*sampling, "--epsilon", spent["epsilon"]).json["noise_multiplier"] == pytest.approx(0.7, rel=0.01)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train adult --epsilon nan", "ε must be a number"),
        ("train adult --epsilon inf", "got inf"),
        ("train adult --noise -1", "σ must be"),
        ("train adult --epsilon 1 --noise 1", "either"),
        ("train adult --no-privacy --clip 1", "Without privacy"),
        ("train adult --runs 0", "runs must be"),
        ("train adult --jobs 0", "jobs must be"),
        ("train adult --threshold 2", "from 0 to 1"),
        ("train adult --group-by age", "sex, race"),
        ("train adult --clipping gentle", "per-group"),
        ("train adult --clipping automatic --engine opacus", "standard clipping only"),
        ("train adult --test-from age=50", "ready-made dataset"),
        ("train adlut", "adult, lsac"),
        ("train missing.csv --target y --sensitive g", "missing.csv"),
        ("train lsac --epsilon 3", "dpfair data fetch lsac"),
        ("train adult --model boosted-trees", "Add --no-privacy"),
        ("train adult --model boosted-trees --no-privacy --width 8", "has no width"),
        ("train adult --model boosted-trees --no-privacy --engine opacus", "networks only"),
        ("train adult --model forest", "boosted-trees, network"),
        ("export adult --model boosted-trees --no-privacy -o model", "cannot be exported"),
        ("train adult --sheet one", "ready-made dataset"),
        ("study adult --search deep", "exhaustive"),
        ("budget --sample-rate 2 --steps 1 --noise 1", "sample rate"),
        ("budget --sample-rate 0.1 --steps 1", "either"),
        ("audit adult --no-privacy", "--no-privacy"),
        ("export adult -o .", "already holds"),
        ("export adult -o README.md/model", "choose another place"),
        ("evaluate adult", "--score"),
        ("report adult -o no/such/folder.html", "folder that exists"),
        ("data fetch lsac", "put the file at"),
        ("data delete adult", "not one of your own"),
        ("cache clear ..", "must be one of"),
        ("--read-only train adult --epsilon 3", "read-only"),
    ],
)
def test_a_mistake_exits_with_two_and_one_message(cli, command, cause):
    result = cli(*command.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err.splitlines()[-1]


def test_a_pipe_in_a_windows_code_page_still_gets_every_letter(monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252", write_through=True))
    monkeypatch.setattr("sys.argv", ["dpfair", "train", "adult"])
    with pytest.raises(SystemExit):
        main()
    assert "ε spent" in pipe.getvalue().decode()


def test_an_old_python_gets_one_line(monkeypatch):
    monkeypatch.setattr("sys.version_info", (3, 10, 13))
    with pytest.raises(SystemExit, match=r"needs Python 3\.11 or newer"):
        runpy.run_path(version.__file__)


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("--port", taken.getsockname()[1])
    assert result.status == 2
    assert "Choose another --port" in result.err


def test_a_users_file_trains_once_however_it_was_saved(cli, table, slot):
    options = ["--noise", 1, "--runs", 2, "--json"]
    first = cli("train", *table, *options)
    assert first.json["overall"]["auc"] > 0.8
    assert first.json["privacy"]["steps"] >= 300
    assert (job := slot.state()).fits == 2
    made_up.frame().to_csv(table[0], index=False, sep=";", decimal=",", encoding="utf-16", lineterminator="\r\n")
    again = cli("train", *table, *options)
    assert again.json == first.json
    assert slot.state() == job

    name = cli("data", "list", "--json").json[-1]["name"]
    assert cli("cache", "list", "--json").json[-1].items() >= {"dataset": name, "runs": 2}.items()
    assert cli("cache", "clear").status == 0
    assert {entry["where"] for entry in cli("cache", "list", "--json").json} == {"reference"}
    assert cli("data", "delete", name).status == 0
    assert len(cli("data", "list", "--json").json) == 4


def test_a_diverged_run_is_reported_as_such(cli, table):
    result = cli("train", *table, "--no-privacy", "--optimizer", "sgd", "--learning-rate", 1e15, "--runs", 1, "--json")
    assert (result.json["diverged"], result.json["runs"], result.json["overall"]["auc"]) == (1, 0, None)


def test_evaluate_by_hand(cli, predictions):
    found = cli("evaluate", *predictions, "--json").json
    assert (found["rows"], found["privacy"], list(found["arms"])) == (8, None, ["old", "a.b[0]"])
    assert found["gaps"] == {"demographic_parity": 0.75, "equalized_odds": 1, "auc": 0.25, "precision": None}
    assert found["arms"]["old"]["gaps"] == {
        "demographic_parity": 0,
        "equalized_odds": 0.5,
        "auc": 0.25,
        "precision": 0.5,
    }
    assert "[bold]=1+1 ![x](y)" in cli("evaluate", *predictions).out


def test_users_text_stays_text_in_a_report_and_a_csv(cli, predictions, tmp_path):
    assert cli("report", *predictions, "-o", tmp_path / "r.html").status == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    _, group_chart = re.findall("<svg.*?</svg>", page, re.S)
    labels = [
        " ".join(" ".join(text.itertext()).split())
        for text in ElementTree.fromstring(group_chart).iterfind(".//{*}text")
    ]
    assert {"<script>alert(1)</script> (4)", "[bold]=1+1 ![x](y) (4)"} <= set(labels)
    cells = pd.DataFrame({"=name": ["=1+1", " @x", "-2+3", "fine"], "value": [-1.0, 2, 3, 4]})
    assert as_csv(cells).decode("utf-8-sig").splitlines() == [
        "'=name,value",
        "'=1+1,-1.0",
        "' @x,2.0",
        "'-2+3,3.0",
        "fine,4.0",
    ]


@pytest.mark.slow
def test_a_report_is_self_contained_and_its_command_remakes_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["lsac", "--noise", 2, "--clip", 0.1, "--group-by", "race", "--match-selection-rate"]
    cli("report", *options, "--arms", "tuned_dp", "-o", "first.html")
    page = (tmp_path / "first.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 2
    assert "Default private model against the model without privacy" in page
    assert not re.search(r'(src|href)="|url\((?!#)', page)
    figures = cli("train", *options, "--json").json
    assert f"to {figures['overall']['auc']:.3f}" in page
    assert f"→ {100 * figures['gaps']['demographic_parity']:.1f} points" in page
    cli(*shlex.split(html.unescape(re.sub("</?span>", "", re.search('"command"><span>dpfair(.*?)</p>', page)[1]))))
    drop_ids = re.compile(r"clip\d+")
    assert drop_ids.sub("", (tmp_path / "report.html").read_text(encoding="utf-8")) == drop_ids.sub("", page)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a\x0b\x01\ufffeb", "😀" * 80 + "x" + "😀" * 80], ids=["control", "emoji"])
def test_a_report_draws_any_name(tmp_path, name):
    """In a process of its own, since the failure was an abort."""
    rows = made_up.frame().assign(who=[name, f"{name}2", "other"] * 200)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    columns = ["--target", "paid", "--sensitive", "who", "--score", "income"]
    command = [sys.executable, "-m", "dpfair", "report", "rows.csv", *columns, "-o", "report.html"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_arm_that_a_report_cannot_add_is_named(cli, tmp_path):
    result = cli("report", "adult", "--arms", "tuned", "-o", tmp_path / "report.html")
    assert result.status == 2
    assert "There is no arm 'tuned' to add. The arms that can be added here: baseline_dp, boosted_trees." in result.err


@pytest.mark.usefixtures("reports_without_charts")
def test_a_full_disk_leaves_the_earlier_report(cli, tmp_path, monkeypatch):
    def half(path, content):
        path.write_text(content[:99].decode())
        raise OSError(errno.ENOSPC, "No space left on device")

    (file := tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr("pathlib.Path.write_bytes", half)
    result = cli("report", "adult", "-o", file)
    assert result.status == 2
    assert "Free some disk space" in result.err
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")


def test_a_cache_that_cannot_be_read_is_named(cli, cache, monkeypatch):
    monkeypatch.setattr("pathlib.Path.glob", Mock(side_effect=PermissionError(errno.EACCES, "Denied", str(cache))))
    assert f"Cannot use {cache}: Denied. Check" in cli("data", "list").err


@pytest.mark.real_worker
@pytest.mark.slow
def test_audit_and_export_commands(cli, table, tmp_path):
    found = cli("audit", *table, "--noise", 1, "--json").json
    assert 0 < found["epsilon_lower_bound"] < found["epsilon"]
    result = cli("export", *table, "--noise", 1, "--clipping", "per-group", "-o", tmp_path / "model")
    assert "does not cover the encoding" in result.err
    assert re.search(r"^Training .*: \d+%", result.err, re.M)
    assert "Noise on counts" in (tmp_path / "model" / "MODEL_CARD.md").read_text(encoding="utf-8")


def test_decisions_keep_their_meaning_beside_a_score_on_another_scale(cli, tmp_path):
    table = made_up.frame()
    table.assign(decided=(table["debt"] < 0) * 1).to_csv(file := tmp_path / "scores.csv", index=False)
    command = ["evaluate", file, "--target", "paid", "--sensitive", "sex", "--threshold", 50, "--score", "income"]
    assert cli(*command, "--score", "decided", "--json").json["overall"]["selection_rate"] == (table["debt"] < 0).mean()
    assert "other-scale" in cli(*command, "--score", "debt", "--json").checks
    assert "No group can be judged" in cli(*command, "--score", "debt").out


@pytest.mark.usefixtures("reports_without_charts")
def test_a_leak_stands_above_the_reports_answer(cli, table, tmp_path):
    made_up.frame().assign(leak=lambda rows: rows["paid"]).to_csv(table[0], index=False)
    cli("report", *table, "--no-privacy", "--runs", 1, "-o", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("gives the target away") < page.index('class="answer"')


@pytest.mark.parametrize(
    "text", ["![x](y)", "<b>x</b>", "*a* _b_ `c` ~~d~~", "# a", "- a", "1. a", "---", "a|b &amp; \\"]
)
def test_escaped_text_renders_as_itself(text):
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(for_markdown(text))
    assert rendered == f"<p>{html.escape(text)}</p>\n"


def test_an_address_in_a_message_can_be_copied_but_is_no_link():
    assert for_markdown("See http://127.0.0.1:9/a_b.csv: *it*") == r"See `http://127.0.0.1:9/a_b.csv`: \*it\*"


def test_codes_can_be_read_as_missing_and_shown_under_labels(cli, tmp_path):
    rows = pd.DataFrame({"age": [8888, *range(20, 79)] * 2, "a:b": ["<=5", ">5"] * 60, "y": [0, 0, 1] * 40})
    rows.assign(p=rows["y"] * 0.8 + 0.1).to_csv(file := tmp_path / "rows.csv", index=False)
    common = "evaluate", file, "--target", "y", "--score", "p", "--json", "--sensitive"
    assert "--missing age:8888" in cli(*common, "age").err
    result = cli(*common, "age", "--missing", "8888", "--bands", "age=50", "--label", "age:(missing)=Not given")
    assert "under 50 (60 rows); 50 and over (58 rows); (missing) (2 rows)" in result.err
    assert [group["group"] for group in result.json["groups"]] == ["under 50", "50 and over", "Not given"]
    assert cli(*common, "a:b", "--label", "A:b:<=5=Low=bad").json["groups"][0]["group"] == "Low=bad"
    assert "COLUMN:CODE=NAME" in cli(*common, "age", "--label", "Women").err
