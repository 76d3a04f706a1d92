"""A new dataset, metric, gap or clipping rule is one entry in one file.

Each test makes that edit in a copy of the product, and then uses the copy as its user would.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import made_up
import pytest

from dpfair import paths

pytestmark = pytest.mark.slow


@pytest.fixture
def edited(tmp_path):
    def edit(file, before, addition):
        for part in ("dpfair", "pages", "cache/reference"):
            shutil.copytree(paths.DASHBOARD / part, tmp_path / "copy" / part)
        shutil.copy(paths.DASHBOARD / "app.py", tmp_path / "copy")
        source = tmp_path / "copy" / "dpfair" / file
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
        """Entry(About("loans", "Loans", "invented", "repays"), {Path("loans.csv"): lambda about, path: _dataset(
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
    python = edited("metrics/definitions.py", "\nGAPS = {\n", """"fnr": Gap("Misses gap", "A range.", ("fnr",)),""")
    study = json.loads(python("-m", "dpfair", "study", "adult", "--json"))
    gaps = study["arms"]["baseline"]["gaps"]
    assert 0 < gaps["fnr"] <= gaps["equalized_odds"]
    assert study["verdicts"]["fnr"]["before"] == gaps["fnr"]
    python("-c", "from paging import *; every_view(); opened('pages/Study.py', study='All datasets')")


def test_a_clipping_rule(edited):
    python = edited(
        "clipping.py", "\nRULES = {\n", """"half": Rule(lambda norm: _standard(norm / 2), "Half the clip norm."),"""
    )
    setting = "adult", "--noise", "1", "--runs", "1", "--epochs", "1"
    new, standard = train(python, *setting, "--clipping", "half"), train(python, *setting, "--clip", "0.5")
    assert (new["privacy"]["clipping"], new["overall"]) == ("half", standard["overall"])
    python("-c", "from paging import *; every_view(clipping='half')")
    remedies = "opened('pages/Trade-offs.py', tradeoff='Remedies')"
    assert "Compare the rules" in python("-c", f"from paging import *; print(labels({remedies}))")
