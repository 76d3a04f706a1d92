"""Every page and tab in every kind of state, without a browser."""

import io
import os
import shutil
from dataclasses import replace

import altair as alt
import made_up
import numpy as np
import pandas as pd
import pytest
from paging import cards, every_view, labels, offers, opened, plotted, table_with, text
from sklearn.metrics import roc_auc_score
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

import dpfair
from dpfair.analysis.arms import Arm
from dpfair.charts.panels import join_panels
from dpfair.data import catalog
from dpfair.data.catalog import CATALOG
from dpfair.settings.option import options_of
from dpfair.settings.setting import RUNS
from dpfair.settings.view import View
from dpfair.text import as_csv
from dpfair.ui import render
from dpfair.ui.address import DASHBOARD_OPTIONS
from dpfair.views import tradeoffs
from dpfair.workspace import Workspace


def fields(spec):
    """Every field that a Vega-Lite spec names."""
    if isinstance(spec, list):
        for item in spec:
            yield from fields(item)
    elif isinstance(spec, dict):
        for key, value in spec.items():
            if key == "field":
                yield value
            elif key != "datasets":
                yield from fields(value)


@pytest.mark.slow
def test_every_chart_is_valid_vega_lite_and_every_download_is_a_table(monkeypatch):
    panels, downloads = [], []
    monkeypatch.setattr(render, "draw_panel", lambda chart, panel, *_, **__: panels.append(panel))
    monkeypatch.setattr(render, "offer_files", lambda download, *_: downloads.append(download))
    every_view(data="lsac", arms="baseline_dp")
    assert len(panels) > 30
    for panel in panels:
        spec = alt.ConcatChart.from_dict(join_panels([panel], 300), validate=True).to_dict()
        columns = {name for rows in spec["datasets"].values() for row in rows[:1] for name in row}
        assert set(fields(spec)) - columns == set()
    assert len(downloads) > 15
    for download in downloads:
        table = pd.read_csv(io.BytesIO(as_csv(download.table())))
        if "basis" in table and "source" not in table:  # it is about several datasets
            continue
        assert set(table["source"]) == {CATALOG["lsac"].about.source}, download.name
        is_about_decisions = not download.name.endswith(("attack", "exposure", "search", "datasheet"))
        assert {"setting", "decisions", "measured_on"} <= set(table) or not is_about_decisions, download.name


@pytest.mark.slow
def test_with_a_minimum_count_of_one_even_the_tiniest_groups_enter_the_gaps():
    choices = {"data": "acs-income", "privacy": "none", "match": "1", "group_by": "race", "min_count": "1"}
    views = every_view(**choices)
    rates = pd.concat(table for table in plotted(views["overview"]) if "sd" in table)
    rates = rates.query("metric == 'selection_rate' and n > 0")
    assert rates["n"].min() < 20
    assert rates["counted"].all()
    rates = rates.query("group != 'Everyone'")
    gap = float(cards(views["overview"])["Gap in selection"].removesuffix(" points")) / 100
    assert gap >= np.ptp(rates.query("arm == 'Chosen model'")["value"]) - 0.0005  # a mean of ranges is no smaller
    assert "no privacy guarantee" in text(views["privacy"])
    assert "same selection rate" in text(opened("pages/Study.py", study="All datasets", **choices))


@pytest.mark.slow
def test_where_nothing_is_defined_no_page_shows_a_zero_or_a_verdict():
    choices = {"data": "acs-employment", "threshold": "1", "min_count": "99999", "protected": "0"}
    views = every_view(**choices)
    assert cards(views["overview"])["Selection rate"] == "0.0%"
    assert cards(views["overview"])["Gap in selection"] == "undefined"
    verdicts = table_with(views["overview"], "Verdict")
    assert {row["Size"] for row in verdicts} == {"undefined → undefined"}
    assert {row["Verdict"] for row in verdicts} == {"no verdict: fewer than two groups have enough rows"}
    for name in ("overview", "groups", "threshold", "three arms"):
        assert "selects almost nobody" in text(views[name]), name
    assert "No setting can be judged" in text(views["best choices"])
    assert "No group has enough rows for this curve" in text(views["threshold"])
    across_datasets = table_with(opened("pages/Study.py", study="All datasets", **choices), "AUC gap")
    assert {row["AUC gap"] for row in across_datasets} == {
        "no verdict: fewer than two groups have enough rows; undefined"
    }


@pytest.mark.slow
def test_a_dataset_with_nothing_trained_offers_training_and_shows_no_numbers(stored):
    views = every_view(data=stored.about.name, privacy="noise")
    assert {name for name, app in views.items() if not offers(app, "Train (about")} == {
        "privacy",
        "three arms",
        "search",
        "notions",
        "data",
    }
    assert offers(views["three arms"], "Run the study")
    assert offers(views["search"], "Run the study")
    assert {name for name, app in views.items() if plotted(app)} == {"noise by clip", "privacy"}
    assert set(plotted(views["noise by clip"])[0]["text"]) == {"not trained"}
    assert cards(views["overview"]) == {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
@pytest.mark.parametrize("scores", [("income",), ("debt", "income")])
def test_predictions_on_any_scale_are_cut_at_the_threshold_and_offer_no_training(workspace, scores):
    rows = made_up.frame()
    result, *_ = dpfair.evaluate(rows, target="paid", sensitive=["sex", "job"], scores=list(scores))
    views = every_view(
        data=workspace.add_dataset(result._dataset).about.name, threshold="50", equalise="equalized_odds"
    )
    assert cards(views["overview"])["Selection rate"] == f"{(rows['income'] > 50).mean():.1%}"
    assert cards(views["overview"])["AUC"] == f"{roc_auc_score(rows['paid'] == 'yes', rows['income']):.3f}"
    assert [row["Model"] for row in table_with(views["overview"], "Model")] == list(scores)
    before, _ = table_with(views["remedies"], "Equalized odds gap")[0]["Equalized odds gap"].split(" → ")
    assert f"{before} points" == cards(views["overview"])["Gap in errors"]
    assert "dpfair did not train these scores" in text(views["privacy"])
    assert not any(offers(app, label) for app in views.values() for label in ("Train", "Retrain", "Run"))


def test_the_ring_on_the_trade_offs_has_the_overviews_figures():
    """The default setting has the study's ten runs, and the other stops five."""
    overview, points = cards(opened()), pd.concat(plotted(opened("pages/Trade-offs.py"))[:6])
    ring = points[points["chosen"]].set_index("metric")["value"]
    assert f"{ring['auc']:.3f}" == overview["AUC"]
    assert f"{100 * ring['demographic_parity_gap']:.1f} points" == overview["Gap in selection"]
    assert f"{100 * ring['equalized_odds_gap']:.1f} points" == overview["Gap in errors"]


def test_the_thresholds_finding_names_the_shares_that_its_gaps_were_found_at():
    rows = [(0.1, 0.99, 0.01), (0.3, 0.4, 0.5), (0.5, 0.2, 0.3), (0.7, 0.1, 0.15), (0.9, 0.01, 0.02)]
    wide = pd.DataFrame(rows, columns=["threshold", "selection_rate", "demographic_parity_gap"])
    table = wide.melt("threshold", var_name="metric").assign(arm="New")
    finding = tradeoffs.of_threshold(table, Arm("New", None), View().terms)
    assert finding.endswith("between 15 and 50 points, while 10% to 40% of people are selected.")


def test_each_figure_of_a_claim_about_several_rates_is_named():
    claims = table_with(opened("pages/Study.py", study="Three arms", data="lsac"), "The study's claim")
    (evidence,) = (each for claim, each in map(dict.values, claims) if "Black men" in claim)
    assert evidence.endswith("false positive rate +19.5, false negative rate −4.1, selection rate +11.7")


@pytest.mark.parametrize("bounds", [("0.5", "1"), ("0.8", "0.5"), ("0.81", "0.6")])
def test_the_best_choice_becomes_your_setting(bounds):
    def button():
        (found,) = (button for button in app.button if button.label == "Make it your setting")
        return found

    app = opened("pages/Trade-offs.py", data="lsac", tradeoff="Best choices", min_auc=bounds[0], max_gap=bounds[1])
    assert not button().disabled
    button().click().run()
    assert button().disabled


@pytest.mark.parametrize("page", ["app.py", "pages/Trade-offs.py"])
def test_every_part_of_an_address_that_is_not_valid_is_named_and_dropped(page):
    options = [*DASHBOARD_OPTIONS.values(), *options_of(View).values(), RUNS]
    parameters = ["data", "rows", "privacy", "present", "evaluate_on", "baseline"]
    parameters += [option.parameter for option in options]
    if page != "app.py":
        parameters.append("tradeoff")
    app = opened(page, **dict.fromkeys(parameters, "nonsense" * 4))  # too long even for a decision's name
    assert [parameter for parameter in parameters if f"{parameter}=nonsense" not in text(app)] == []
    assert dict(app.query_params) == {}
    assert plotted(app)


def test_matching_an_untrained_baseline_says_so(stored):
    dpfair.train(stored, private=False, learning_rate=0.01, runs=1)
    shown = text(opened(data=stored.about.name, privacy="none", runs="1", match="1"))
    assert "no selection rate to match" in shown
    assert "cannot be brought" not in shown


def test_a_file_made_for_a_download_outlasts_the_polls_of_other_tabs():
    opened()  # which sets the process up
    storage = MemoryMediaFileStorage("/media")
    manager = MediaFileManager(storage)
    address = manager.execute_deferred(manager.add_deferred(lambda: b"a report", "text/html", "a button"))
    for _ in range(5):  # Streamlit sweeps after every poll
        manager.remove_orphaned_files()
    assert storage.get_file(address.rpartition("/")[2]).content == b"a report"


def test_without_data_a_missing_setting_offers_the_download():
    assert "Download LSAC (4 MB)" in labels(opened(data="lsac", privacy="none", epochs="3"))


def test_read_only_offers_no_change(monkeypatch):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    assert labels(opened(privacy="none", epochs="3")) == ["Show the default setting", "Back to the defaults"]
    assert "read-only" in opened("pages/Data.py", data_tab="Add your own").info[0].value


@pytest.mark.parametrize(
    ("host", "said", "read_only"),
    [("127.0.0.1", "", False), ("::1", "", False), ("0.0.0.0", "", True), (None, "", True), ("0.0.0.0", "0", False)],
)
def test_read_only_is_the_default_beyond_loopback(monkeypatch, host, said, read_only):
    monkeypatch.setenv("DPFAIR_READ_ONLY", said)
    assert Workspace.from_environment(host=host).read_only == read_only


def test_a_page_on_a_public_address_is_read_only_and_leaves_the_environment_alone(monkeypatch):
    """No server is started: the page is only told that it has a browser, and which address its server has."""
    monkeypatch.setattr("streamlit.runtime.context.ContextProxy.url", "http://127.0.0.1")
    monkeypatch.setattr("streamlit.get_option", {"server.address": "0.0.0.0"}.get)
    before = dict(os.environ)
    assert "This dpfair is read-only" in text(opened(privacy="none", epochs="3"))
    assert dict(os.environ) == before


def test_the_cache_cleared_under_an_open_page(stored, workspace, cache):
    dpfair.train(stored, private=False, runs=1)
    app = opened(data=stored.about.name, privacy="none", runs="1", learning_rate="0.001")
    assert app.metric
    workspace.clear_results()
    assert offers(app.run(), "Train")
    shutil.rmtree(cache)
    assert "is gone" in app.run().info[0].value
    assert not app.error


@pytest.mark.slow
def test_the_reference_stays_until_the_users_own_rows_are_trained(cli, monkeypatch):
    mine = replace(made_up.dataset(), about=replace(catalog.CATALOG["lsac"].about, source="my download"))
    monkeypatch.setattr(catalog, "is_available", lambda name, data_dir: name in ("lsac", "adult"))
    monkeypatch.setattr(catalog, "load", lambda name, data_dir: mine)
    dpfair.train(mine, private=False, epochs=1, runs=1)
    app = opened(data="lsac", privacy="none", epochs="3")
    assert "5,311 test rows" in app.main.caption[0].value
    assert offers(app, "Run the study on your rows")
    assert cli("study", "lsac").status == 0
    app = opened("pages/Study.py", data="lsac")
    assert "my download" in app.main.caption[0].value
    assert "on other rows" in text(app)
    assert len(app.selectbox("rows-selectbox").options) == 2


@pytest.mark.slow
@pytest.mark.parametrize("choices", [{}, {"privacy": "none"}, {"privacy": "noise", "protected": "0"}])
def test_every_view_opens_under_the_improved_preset(choices):
    views = every_view(data="lsac", preset="improved", **choices)
    assert all(app.query_params["preset"] in ("improved", ["improved"]) for app in views.values())


@pytest.mark.slow
def test_the_improved_network_is_said_to_cost_clearly_less_only_where_the_intervals_part():
    assert "Privacy costs the Improved network less" in text(opened(data="lsac"))
    assert "The Improved network ranks people better" in text(opened(data="acs-income", epsilon="2"))
    assert "Improved network" not in text(opened(epsilon="0.1"))
    on_study = text(opened("pages/Study.py", preset="improved", study="All datasets"))
    assert "all its figures are the Study network's" in on_study
