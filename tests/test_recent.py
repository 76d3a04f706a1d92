"""What makes the dashboard quick never changes what it shows."""

import subprocess
import sys
from dataclasses import replace

import pytest
from paging import opened, plotted, statements

import dpfair
from dpfair.analysis.request import Request
from dpfair.jobs.slot import JobState
from dpfair.ui import controls, recent


def test_an_answer_is_reused_until_one_of_its_runs_changes(workspace, stored):
    request = Request(stored.about.name, {"noise_multiplier": 1, "epochs": 1}, runs=1)
    experiment = workspace.open(stored.about.name)
    untrained = recent.drawn(experiment.answer(request))
    dpfair.train(stored, noise=1, epochs=1, runs=1)
    trained = recent.drawn(experiment.answer(request))
    assert trained is not untrained
    assert recent.drawn(experiment.answer(request)) is trained
    assert recent.drawn(experiment.answer(replace(request, view=replace(request.view, threshold=0.4)))) is not trained

    (run,) = workspace.store.runs(stored.info).values()
    workspace.store.save_run(stored.info, replace(run, logits=-run.logits))
    again = recent.drawn(experiment.answer(request))
    assert (again.answer.selected.scores.values == -trained.answer.selected.scores.values).all()


def test_work_ahead_builds_every_section_once(workspace):
    answer = workspace.open("adult").answer(Request("adult", {"target_epsilon": 2}))
    recent.work_ahead([answer], font_size=12, delay=0)
    recent._ahead.join()
    assert [section.cache_info().currsize for section in recent.drawn(answer).sections] == [1] * 17


def test_the_runs_that_a_job_has_finished_are_drawn_without_a_verdict(monkeypatch, workspace, stored):
    dpfair.train(stored, private=False)
    first_two = dpfair.train(stored, noise=1, epochs=1, runs=2)
    choices = {"data": stored.about.name, "preset": "study", "privacy": "noise", "epochs": "1"}
    assert "Private model" not in set(plotted(opened(**choices))[0]["arm"])

    monkeypatch.setattr("dpfair.jobs.worker.Worker.running", lambda _: JobState("a job", "Training"))
    app = opened(**choices)
    drawn = next(table for table in plotted(app) if "value" in table and set(table["metric"]) == {"auc"})
    auc = drawn.query("arm == 'Private model' and group == 'Everyone'")["value"].item()
    assert auc == pytest.approx(dpfair.compare(first_two).overall()["auc"].item())
    assert "2 of 5" in app.main.info[0].value
    assert "a verdict takes 5 runs" in statements(app)[0][0]
    assert set(next(table for table in plotted(app) if "tone" in table)["tone"]) == {0}


@pytest.mark.parametrize(
    "start",
    [
        "from dpfair.cli.main import _application; _application(['--help'])",
        "import dpfair.cli.dashboard, dpfair.ui.streamlit_patches",
    ],
)
def test_neither_the_help_nor_the_servers_start_waits_for_pandas(start):
    subprocess.run([sys.executable, "-c", f"{start}; import sys; sys.exit('pandas' in sys.modules)"], check=True)


@pytest.mark.parametrize(
    ("change", "is_news"),
    [
        ({"fits": 1}, False),
        ({"fits": 2}, True),
        ({"fits": 4, "share": 0.9}, False),
        ({"status": "done"}, True),
        ({"fits": 2, "is_long": True}, False),
    ],
)
def test_a_page_is_drawn_again_for_two_more_runs_and_at_a_jobs_end(change, is_news):
    drawn = JobState("id", "Training", total_fits=5)
    assert controls._has_news(replace(drawn, **change), drawn) == is_news
