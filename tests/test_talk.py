"""Present mode's talk, without a browser: which steps it gives, and that none of its controls needs training."""

import pytest
from paging import labels, opened, text

from dpfair.data.catalog import CATALOG
from dpfair.ui.talk import Step


def steps_given(**choices):
    """Press Next to the end, and return each step's words."""
    app, words = opened(present="1", **choices), {}
    while (following := [each for each in app.main.button if each.label == "Next"]) and not following[0].disabled:
        following[0].click().run()
        assert not app.exception
        assert not app.error
        words[app.session_state["choices"]["step"]] = text(app)
    return words


@pytest.mark.slow
def test_a_talk_on_your_own_data_leaves_out_what_is_not_trained(stored, cli, tmp_path):
    name = stored.about.name
    assert list(steps_given(data=name)) == [Step.QUESTION]
    assert cli("report", name, "--preset", "study", "--epochs", 2, "-o", tmp_path / "report.html").status == 0
    assert list(steps_given(data=name, preset="study", epochs="2")) == [
        Step.QUESTION,
        Step.COST,
        Step.WHO_PAYS,
        Step.BUYS,
    ]


def test_the_address_of_an_untrained_step_says_so_and_offers_no_training():
    app = opened(present="1", step="cost", epsilon="3")
    assert "There is nothing to show on this step" in text(app)
    assert not [label for label in labels(app) if label.startswith("Train")]


def test_leaving_present_mode_ends_the_talk():
    app = opened(step="cost")
    assert "step" not in app.session_state["choices"]
    assert "Next" not in labels(app)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["study", "improved"])
@pytest.mark.parametrize("name", CATALOG)
def test_every_stop_that_present_offers_is_trained(name, preset):
    app = opened(present="1", data=name, preset=preset, step="buys")
    assert len(app.sidebar.select_slider[0].options) >= 5
    for position in range(len(app.sidebar.select_slider)):
        for stop in (0, -1):
            slider = app.sidebar.select_slider[position]
            slider.set_value(float(slider.options[stop])).run()
            assert "attacker can tell" in text(app)
