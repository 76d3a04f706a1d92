"""Every page and tab in every kind of state, without a browser."""

import shutil
from dataclasses import replace

import made_up
import pytest
from paging import every_view, labels, opened

from dpfair import hosting
from dpfair.charts.panels import Panel, joined
from dpfair.data import catalog, tables
from dpfair.jobs.plan import plan
from dpfair.jobs.request import Request
from dpfair.jobs.runner import Runner
from dpfair.jobs.tasks import Progress, perform
from dpfair.specs import Network, Setting
from dpfair.store import datasets, removal
from dpfair.store.results import Store
from dpfair.study import arms
from dpfair.ui import drawing


def test_every_chart_is_valid_vega_lite_and_names_only_fields_that_exist(monkeypatch):
    figures = []
    monkeypatch.setattr(drawing, "chart", lambda screen, figure, *_, **__: figures.append(figure))
    every_view(data="lsac", arms="baseline_dp")
    assert len(figures) > 30
    for figure in figures:
        spec = joined([figure if isinstance(figure, Panel) else Panel.of(figure)], 300).to_dict(validate=True)
        columns = {name for rows in spec["datasets"].values() for row in rows[:1] for name in row}
        assert set(fields(spec)) <= columns


def fields(spec):
    for key, value in spec.items() if isinstance(spec, dict) else enumerate(spec) if isinstance(spec, list) else ():
        yield from [value] if key == "field" else () if key == "datasets" else fields(value)


@pytest.mark.parametrize(
    "choices",
    [
        {"data": "acs-income", "privacy": "none", "match": "1", "group_by": "race", "min_count": "1"},
        {"data": "acs-employment", "threshold": "1", "min_count": "99999", "protected": "0"},
    ],
    ids=["tiny groups", "nothing defined"],
)
def test_extreme_views(choices):
    every_view(**choices)
    opened("pages/Study.py", study="All datasets", **choices)


def test_a_dataset_with_nothing_trained(stored):
    every_view(data=stored.about.name, privacy="noise")
    assert any(label.startswith("Train (about") for label in labels(opened(data=stored.about.name, privacy="noise")))


@pytest.mark.parametrize("scores", [("income",), ("income", "debt")])
def test_predictions_on_any_scale(scores):
    recipe = tables.Recipe("paid", ("sex", "job"), scores=scores)
    dataset = datasets.named(tables.prepare(tables.table_from_frame(made_up.frame()), recipe, "Scores").dataset)
    datasets.save(dataset)
    every_view(data=dataset.about.name, threshold="50", equalise="equalized_odds")


@pytest.mark.parametrize("bounds", [("0.5", "1"), ("0.8", "0.5"), ("0.81", "0.6")])
def test_the_best_choice_becomes_your_setting(bounds):
    app = opened("pages/Trade-offs.py", data="lsac", tradeoff="Best choices", min_auc=bounds[0], max_gap=bounds[1])
    for already_chosen in (False, True):
        (button,) = (button for button in app.button if button.label == "Make it Your setting")
        assert button.disabled == already_chosen
        if not already_chosen:
            button.click().run()


def test_without_data_a_missing_setting_offers_the_download():
    assert "Download LSAC (4 MB)" in labels(opened(data="lsac", privacy="none", epochs="3"))


def test_read_only_offers_no_change(monkeypatch):
    monkeypatch.setenv("DPFAIR_READ_ONLY", "1")
    assert labels(opened(privacy="none", epochs="3")) == ["Back to the defaults"]
    assert "read-only" in opened("pages/Data.py", data_tab="Add your own").info[0].value


@pytest.mark.parametrize(
    ("host", "said", "read_only"),
    [("127.0.0.1", "", False), ("::1", "", False), ("0.0.0.0", "", True), (None, "", True), ("0.0.0.0", "0", False)],
)
def test_read_only_is_the_default_beyond_loopback(monkeypatch, host, said, read_only):
    monkeypatch.setenv("DPFAIR_READ_ONLY", said)
    hosting.protect_if_public(host)
    assert hosting.read_only() == read_only


def test_the_cache_cleared_under_an_open_page(stored, cache):
    Runner(Store.default(), stored).ensure_trained(arms.specs([arms.baseline(stored.info, None)], 1))
    app = opened(data=stored.about.name, privacy="none", runs="1", learning_rate="0.001")
    assert app.metric
    removal.clear()
    assert any(label.startswith("Train") for label in labels(app.run()))
    shutil.rmtree(cache)
    assert "not valid here" in app.run().info[0].value
    assert not app.error


def test_the_reference_stays_until_the_users_own_rows_are_trained(monkeypatch):
    mine = replace(made_up.dataset(), about=replace(catalog.CATALOG["lsac"].about, source="my download"))
    monkeypatch.setattr(catalog, "is_available", lambda name: name in ("lsac", "adult"))
    monkeypatch.setattr(catalog, "load", lambda name: mine)
    Runner(Store.default(), mine).ensure_trained(arms.specs([Setting(Network(epochs=1))], 1))
    app = opened(data="lsac", privacy="none", epochs="3")
    assert "5,311 test rows" in app.main.caption[0].value
    assert any(label.startswith("Run the study on your rows") for label in labels(app))
    request = Request("study", ("lsac",))
    perform(request, Progress(plan(request)))
    app = opened("pages/Study.py", data="lsac")
    assert "my download" in app.main.caption[0].value
    assert any("on other rows" in caption.value for caption in app.main.caption)
    assert len(app.selectbox("rows-selectbox").options) == 2
