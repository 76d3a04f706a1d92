"""Each addition in docs/architecture.md takes the edits that it says.

Each test makes them in a copy of the product, and then uses the copy as its user would.
"""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import made_up
import pytest

from dpfair import paths

pytestmark = pytest.mark.slow


@pytest.fixture
def edited(tmp_path):
    for part in ("dpfair", "pages", "cache/reference"):
        shutil.copytree(paths.DASHBOARD / part, tmp_path / "copy" / part)
    shutil.copy(paths.DASHBOARD / "app.py", tmp_path / "copy")

    def edit(file, before, addition):
        """Put the addition after the text ``before`` or, if that is None, in a new file."""
        source = tmp_path / "copy" / "dpfair" / file
        if before is None:
            source.write_text(addition, "utf-8")
        else:
            head, tail = source.read_text("utf-8").split(before)
            source.write_text(head + before + addition + tail, "utf-8")

        def python(*arguments):
            search_path = os.pathsep.join(map(str, (tmp_path / "copy", Path(__file__).parent)))
            environment = {**os.environ, "PYTHONPATH": search_path}
            done = subprocess.run([sys.executable, "-P", *arguments], env=environment, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout.decode()

        return python

    return edit


def train(python, *arguments):
    return json.loads(python("-m", "dpfair", "train", *arguments, "--json"))


def test_a_dataset(edited, cache):
    (cache / "data").mkdir(parents=True)
    made_up.frame().to_csv(cache / "data" / "loans.csv", index=False)
    python = edited(
        "data/catalog.py",
        "\n_ENTRIES = (\n",
        """CatalogEntry(About("loans", "Loans", "invented", "repays"), {Path("loans.csv"): lambda about, path: _dataset(
            about, (rows := pd.read_csv(path)).drop(columns="paid"), rows["paid"] == "yes", ["income", "debt"], {},
            sensitive=("town",))}),""",
    )
    assert [group["group"] for group in train(python, "loans")["groups"]] == ["east", "north", "south", "west"]
    assert "Tuned DP" in python("-m", "dpfair", "study", "loans")
    python("-c", "from paging import *; every_view(data='loans'); opened('pages/Study.py', study='All datasets')")


def test_a_metric(edited):
    python = edited(
        "metrics/definitions.py",
        "\nMETRICS = {\n",
        """"recall": _share("Recall", "True yeses found.", lambda t: t.true_positives, lambda t: t.positives),""",
    )
    overall = train(python, "adult")["overall"]
    assert overall["recall"] == pytest.approx(1 - overall["fnr"])
    shown = python("-c", "from paging import *; every_view(); print(opened('pages/Groups.py').main.markdown[0].value)")
    assert "True yeses found." in shown


def test_a_gap(edited):
    python = edited(
        "metrics/definitions.py", "\nGAPS = {\n", """"fnr": Gap("misses", "A range.", ("fnr",), "misses"),"""
    )
    study = json.loads(python("-m", "dpfair", "study", "adult", "--json"))
    gaps = study["arms"]["baseline"]["gaps"]
    assert 0 < gaps["fnr"] <= gaps["equalized_odds"]
    assert study["verdicts"]["fnr"]["before"] == gaps["fnr"]
    python("-c", "from paging import *; every_view(); opened('pages/Study.py', study='All datasets')")


def test_a_clipping_rule(edited):
    rule = "lambda norm: lambda batch: (standard_factors(batch.norms, norm / 2), norm / 2)"
    python = edited("settings/clipping.py", "\nRULES = {\n", f""""half": Rule({rule}, "Half the clip norm."),""")
    setting = "adult", "--noise", "1", "--runs", "1", "--epochs", "1"
    new, standard = train(python, *setting, "--clipping", "half"), train(python, *setting, "--clip", "0.5")
    assert (new["privacy"]["clipping"], new["overall"]) == ("half", standard["overall"])
    python("-c", "from paging import *; every_view(clipping='half')")
    remedies = "opened('pages/Trade-offs.py', tradeoff='Remedies')"
    assert "Compare the rules" in python("-c", f"from paging import *; print(labels({remedies}))")


MOMENTUM = """\
momentum: float = option_field(0.0, "Momentum", "How much of the last step SGD keeps.", limits=(0, 0.99))
"""
"""A field of ``Network`` becomes a flag, a keyword, a control and a part of the address. Its default must be the old
behaviour, since keys leave it out there."""

WIDE_PRESET = """\
from dataclasses import replace

from dpfair.training.improved_preset import ImprovedPreset


class WidePreset(ImprovedPreset):
    name, title = "wide", "Wide"

    def default_setting(self, train_rows, private, with_sensitive=True):
        setting = super().default_setting(train_rows, private, with_sensitive)
        return replace(setting, model=replace(setting.network, width=128))
"""
"""This is ``--preset wide``, with its place in the sidebar, its sliders, its search and its export."""

LOGISTIC = """\
from dataclasses import dataclass

import numpy as np

from dpfair.data.encoding import encode_split
from dpfair.engine.runs import Fitted
from dpfair.settings.option import option_field
from dpfair.settings.setting import Model
from dpfair.training.model_kind import ModelKind


@dataclass(frozen=True)
class Logistic(Model):
    kind = "logistic"
    penalty: float = option_field(1.0, "Penalty", "The weight of the L2 penalty.", limits=(0.001, 1000))

    def describe(self):
        return f"logistic regression, penalty {self.penalty:g}"


class LogisticKind(ModelKind):
    model_type = Logistic

    def prepare(self, dataset, with_sensitive, fold):
        return encode_split(dataset, with_sensitive, fold)

    def fit(self, rows, plans, device, on_progress):
        from sklearn.linear_model import LogisticRegression

        (plan,) = plans  # runs come one at a time, unless the kind defines most_in_a_stack
        model = LogisticRegression(C=1 / plan.setting.model.penalty)
        model.fit(rows.examples.inputs.dense(), rows.examples.labels)
        return [Fitted(model.decision_function(rows.to_score.dense()).astype(np.float16))]

    def cost(self, info, stack):
        return 1e-5 * info.train_rows
"""
"""This is ``--model logistic``. To train privately, it would also set ``trains_privately`` and define
``budget_query``."""

COUNT_JOB = """\
@dataclass(frozen=True)
class CountJob(DatasetJob):
    kind = "count"
    title = "Counting"

    def estimate(self, cache):
        return Estimate.of(cache.cache_dir, [Workload(overhead=1.0)])

    def run(self, cache, progress):
        (cache.cache_dir / "count.txt").write_text(str(cache.load(self.dataset).info.rows))
"""
"""``offer_job`` and ``run_job`` give any job an estimate, a progress bar, Cancel and Resume."""


def test_an_option(edited, tmp_path):
    python = edited("settings/setting.py", "    trains_privately = True\n", textwrap.indent(MOMENTUM, "    "))
    assert train(python, "adult")["runs"] == 5
    assert not list(tmp_path.glob("cache/results/*")), "the shipped runs were trained again under other keys"

    setting = "adult", "--no-privacy", "--runs", "1", "--epochs", "1", "--momentum", "0.5"
    python("-m", "dpfair", "report", *setting, "-o", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "1 epochs, momentum 0.5" in report
    assert "<span>--momentum</span> <span>0.5</span>" in report

    in_python = """if True:
        import dpfair
        from paging import opened
        print(dpfair.train("adult", private=False, runs=1, epochs=1, momentum=0.5))
        print(dpfair.DPClassifier(momentum=0.5), dpfair.DPClassifier().get_params()["momentum"])
        print([box.value for box in opened(momentum="0.5", privacy="none").number_input if box.label == "Momentum"])
        print(opened(momentum="7").info[0].value)
    """
    result, *_, classifier, sidebar, notice = python("-c", in_python).splitlines()
    assert "momentum 0.5" in result
    assert classifier == "DPClassifier(momentum=0.5) 0.0"
    assert sidebar == "[0.5]"
    assert "momentum=7" in notice


def test_a_kind_of_model(edited, tmp_path):
    edited("training/logistic.py", None, LOGISTIC)
    edited("training/options.py", "import STUDY\n", "from dpfair.training.logistic import LogisticKind\n")
    python = edited("training/options.py", "(BOOSTED_TREES, STUDY", ", LogisticKind()")
    setting = "adult", "--model", "logistic", "--no-privacy"
    usual, strict = (train(python, *setting, "--penalty", penalty, "--runs", "1") for penalty in ("1", "1000"))
    assert usual["overall"]["auc"] > strict["overall"]["auc"] > 0.85
    python("-m", "dpfair", "report", *setting, "--penalty", "1", "--runs", "1", "-o", tmp_path / "report.html")
    assert "logistic regression, penalty 1" in (tmp_path / "report.html").read_text("utf-8")
    python("-c", "from paging import *; every_view(runs='1')")


def test_a_kind_of_job(edited, cache):
    edited("jobs/kinds.py", "PairResult = tuple[int, np.ndarray | None]\n", COUNT_JOB)
    python = edited("jobs/kinds.py", "(TrainJob, StudyJob", ", CountJob")
    start = """if True:
        from dpfair.jobs.kinds import CountJob
        from dpfair.workspace import Workspace
        workspace, job = Workspace.from_environment(), CountJob("adult")
        *_, state = workspace.worker.follow(workspace.worker.start(job))
        print(state.title, state.status, workspace.worker.unfinished())
    """
    assert python("-c", start).strip() == "Counting done []"
    assert (cache / "count.txt").read_text() == "48842"


def test_a_preset(edited, stored, tmp_path):
    edited("training/wide_preset.py", None, WIDE_PRESET)
    edited("training/options.py", "import STUDY\n", "from dpfair.training.wide_preset import WidePreset\n")
    python = edited("training/options.py", "(STUDY, IMPROVED", ", WidePreset()")
    setting = stored.about.name, "--preset", "wide"
    study = json.loads(python("-m", "dpfair", "study", *setting, "--json"))
    assert study["arms"]["tuned_dp"]["privacy"]["covers_encoding"]
    python("-m", "dpfair", "export", *setting, "--approve", "0.5", "-o", tmp_path / "model")
    assert json.loads((tmp_path / "model" / "decision.json").read_text())["within_epsilon"]
    assert "wide network" in json.loads((tmp_path / "model" / "summary.json").read_text())["setting"]
    python("-c", f"from paging import *; every_view(data={stored.about.name!r}, preset='wide')")


def test_a_check(edited):
    python = edited("views/checks.py", "\nCHECKS = (\n", 'Check("always", lambda _: ["A message."], "A summary."),')
    assert train(python, "adult")["checks"] == [{"code": "always", "severity": "warning", "message": "A message."}]
    assert "A summary." in python("-c", "from paging import *; print(text(opened()))")
