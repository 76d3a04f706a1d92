"""What a page remembers, offers and refuses, without a browser. tests/test_browser_state.py has the rest."""

import re
from dataclasses import replace

import pytest
from paging import labels, offers, opened, table_with, text

from dpfair.data.tables.importing import Upload, open_table
from dpfair.errors import DataError, message_for
from dpfair.jobs import estimate
from dpfair.jobs.kinds import DownloadJob, job_to_json
from dpfair.jobs.slot import JobState
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions


def button(app, label):
    (found,) = (each for each in app.button if each.label.startswith(label))
    return found


def test_a_datasets_own_choices_come_back_with_it():
    app = opened(data="lsac", threshold="0.8", group_by="race", epsilon="2")
    app.sidebar.selectbox[0].select("adult").run()
    assert app.session_state["choices"] == {"data": "adult", "epsilon": "2"}
    app.sidebar.selectbox[0].select("lsac").run()
    assert app.session_state["choices"] == {"data": "lsac", "threshold": "0.8", "group_by": "race", "epsilon": "2"}


@pytest.mark.slow
def test_present_has_a_way_out_of_a_setting_that_it_hides():
    app = opened(present="1", protected="0", epsilon="2", threshold="0.4")
    assert "is not trained yet" in text(app)
    button(app, "Show the default setting").click().run()
    assert "is not trained yet" not in text(app)
    assert app.session_state["choices"] == {"present": "1", "threshold": "0.4"}


@pytest.mark.slow
def test_back_to_the_defaults_drops_a_typed_epsilon_and_keeps_the_view():
    app = opened(epsilon="3.3", width="8", threshold="0.4")
    button(app, "Back to the defaults").click().run()
    assert app.session_state["choices"] == {"threshold": "0.4"}


@pytest.mark.slow
def test_remedies_follow_a_tolerance_that_is_changed_in_the_sidebar():
    choices = {"tradeoff": "Remedies", "preset": "improved", "constraint": "parity"}
    app = opened("pages/Trade-offs.py", **choices, remedy_within="0.05")
    (tolerance,) = (each for each in app.sidebar.number_input if "points" in each.label)
    tolerance.set_value(10.0).run()
    assert app.session_state["choices"] == {**choices, "tolerance": "0.1"}


def test_a_dismissed_error_stays_dismissed_in_a_new_tab(slot):
    slot.write_job(job_to_json(DownloadJob("lsac")))
    slot.write_state(JobState("a", "Downloading", "cancelled", message="Cancelled.", subject="LSAC"))
    app = opened()
    assert app.info[0].value.replace("\\", "").startswith("Downloading (LSAC): Cancelled")
    button(app, "Dismiss").click().run()
    assert not app.info
    assert not offers(opened(), "Resume")


def test_read_only_never_asks_the_accountant(monkeypatch):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    monkeypatch.setattr("dpfair.store.receipts.budget_for", lambda *_: pytest.fail("the accountant was asked"))
    costly = {"epsilon": "0.01", "batch_size": "19537", "epochs": "1000"}
    assert "No ε or σ is stored for this setting." in [caption.value for caption in opened(**costly).sidebar.caption]
    assert "shows only stored receipts" in text(opened("pages/Privacy.py", **costly))
    assert table_with(opened("pages/Privacy.py", epsilon="1"), "ε spent")[0]["ε spent"].startswith("0.99")


def test_a_job_that_would_be_refused_cannot_be_started(slot, monkeypatch):
    untrained = {"privacy": "none", "epochs": "3"}
    assert not button(opened(**untrained), "Train").disabled
    with slot.held():
        slot.write_state(JobState("a", "Retraining", subject="LSAC"))
        app = opened(**untrained)
        assert button(app, "Train").disabled
        assert "A job is running: Retraining (LSAC)" in text(app)
        assert button(button(app, "Retrain").click().run(), "Start retraining").disabled
        slot.write_state(JobState("a", "Retraining", "done"))
    monkeypatch.setattr(estimate, "free_memory", lambda: 10**6)
    app = opened(**untrained)
    assert button(app, "Train").disabled
    assert "1 MB is free" in text(app)


def test_there_is_a_way_back_from_a_shallower_study(workspace, cli):
    info = workspace.version_to_show("adult")
    deep = workspace.store.study(info)

    def retrain_quickly():
        workspace.store.keep_study(info)
        workspace.store.save_info(info)
        workspace.store.save_study(info, replace(deep, depth="quick"))

    assert not offers(opened("pages/Study.py"), "Go back")
    retrain_quickly()
    app = opened("pages/Study.py")
    button(app, "Go back to the screened search").click().run()
    assert workspace.store.study(info).depth == "screened"
    assert not any(label.startswith("Go back") for label in labels(app))

    retrain_quickly()
    assert "--search screened goes back to it" in cli("study", "adult").err
    assert cli("study", "adult", "--search", "screened", "--json").json["search"]["depth"] == "screened"


@pytest.mark.parametrize(
    ("kind", "content"), [("number", b"a\tb\n1,234\tx\n2,345\ty\n"), ("date", b"a,b\n01/02/2020,x\n03/04/2020,y\n")]
)
def test_a_message_on_a_page_names_controls_and_not_flags(kind, content):
    with pytest.raises(DataError) as refusal:
        open_table(Upload("rows.csv", content), ReadingOptions()).table.numbers("a", kind)
    on_page = message_for(refusal.value, on_page=True)
    assert "--" in message_for(refusal.value)
    assert options_of(ReadingOptions)["decimal" if kind == "number" else "day_first"].label in on_page
    assert not re.search("--|=", on_page)
