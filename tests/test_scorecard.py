"""The scorecard: its step against Opacus, monotone columns, its table for a spreadsheet, its charts, and reasons."""

import itertools
import json
import math
import runpy
import warnings
from types import SimpleNamespace

import made_up
import numpy as np
import pandas as pd
import pytest
import torch
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from paging import every_view, opened, plotted, statements, table_with, text
from scipy.special import expit, logit
from test_engine import device  # noqa: F401
from torch.nn.functional import binary_cross_entropy_with_logits

import dpfair
from dpfair.data import private_encoding
from dpfair.data.encoding import raw_split
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import RunPlan
from dpfair.engine.stack import flatten
from dpfair.engine.stacked_engine import Trainer
from dpfair.settings.setting import Privacy, Setting
from dpfair.training.scorecard_preset import Scorecard

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CARD = {"preset": "scorecard"}


def loans(rows=3000):
    """Five months late happens to look safer than two."""
    rng = np.random.default_rng(0)
    table = made_up.credit(rows).drop(columns=["old", "region"]).assign(late=rng.integers(0, 7, rows))
    table["=job"] = rng.choice(["=1+1", "cook", "-2"], rows)
    table["default"] = np.where((table["late"] == 2) & (rng.random(rows) < 0.6), "yes", table["default"])
    return table.assign(debt=table["debt"].where(rng.random(rows) < 0.9))


LOANS = loans()


@pytest.fixture(autouse=True)
def _seeded_exports(monkeypatch):
    """An export draws from the operating system, so each run would test another model."""
    rng = np.random.default_rng(0)
    for module in ("engine.random_streams", "data.splits"):
        monkeypatch.setattr(f"dpfair.{module}.os", SimpleNamespace(urandom=rng.bytes))
    monkeypatch.setattr("dpfair.engine.random_streams.secrets", SimpleNamespace(randbits=lambda _: 0))


def exported(folder, **options):
    dpfair.export(dpfair.load(LOANS, target="default", sensitive="sex"), folder, favourable="negative", **options)
    return runpy.run_path(str(folder / "load_model.py")), json.loads((folder / "encoding.json").read_bytes())


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_steps_match_opacus(device, monkeypatch, optimizer):  # noqa: F811
    rows = raw_split(made_up.dataset(400), True)
    examples = rows.examples(private_encoding.find(rows.features, private_encoding.Noise(0, 0, 0, np.zeros)))
    setting = Setting(
        Scorecard(batch_size=32, learning_rate=0.1, optimizer=optimizer),
        Privacy(noise_multiplier=1, clip_norm=1.2),
        preset="scorecard",
    )
    trainer, draws = Trainer(examples, [RunPlan.unaccounted(setting, 0, 0.8, 320)], device), RandomStreams(0)
    layer, noise, clipped = torch.nn.Linear(examples.inputs.size, 1), [], []
    for parameter in layer.parameters():
        parameter.data.zero_()
    model, plain = (
        GradSampleModule(layer, loss_reduction="sum"),
        {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[optimizer],
    )
    stepper = DPOptimizer(
        plain(layer.parameters(), lr=0.1), noise_multiplier=0.8, max_grad_norm=1.2, expected_batch_size=32
    )
    monkeypatch.setattr("opacus.optimizers.optimizer._generate_noise", lambda std, **_: std * noise.pop(0))
    for _ in range(8):
        batch = draws.batch(320, 0.1)
        draws.noise(drawn := torch.empty(examples.inputs.size + 1))
        noise += [drawn[None, :-1], drawn[-1:]]
        stepper.zero_grad()
        with warnings.catch_warnings(action="ignore"):
            logits = model(torch.tensor(examples.inputs.dense(batch)))[:, 0]
            binary_cross_entropy_with_logits(
                logits, torch.tensor(examples.labels[batch]).float(), reduction="sum"
            ).backward()
        clipped += (sum(p.grad_sample.flatten(1).square().sum(1) for p in layer.parameters()) > 1.2**2).tolist()
        stepper.step()
        trainer.noisy_sum()
        trainer.update()
    assert 0 < np.mean(clipped) < 1
    np.testing.assert_allclose(trainer.stack.params[0].cpu(), flatten(layer), atol=3e-5)


def sweep(name, values):
    return pd.concat([LOANS[:20].assign(**{name: value}) for value in values])


@pytest.mark.parametrize(
    "options", [{"epsilon": 0.5}, {"private": False}, {"epsilon": 3, "constraint": "parity"}], ids=str
)
def test_a_monotone_column_holds_exactly_in_an_export(tmp_path, options):
    model, _ = exported(tmp_path / "model", monotone={"LATE": "up", "income": "down"}, **CARD, **options)
    for name, values, way in (("late", np.linspace(-1, 8, 400), 1), ("income", np.linspace(0, 99, 400), -1)):
        scores = np.reshape(model["score"](sweep(name, values)), (400, 20))
        assert (way * np.diff(scores, axis=0) >= 0).all()


@pytest.mark.parametrize("engine", ["stacked", pytest.param("opacus", marks=pytest.mark.slow)])
def test_a_stored_run_is_monotone_only_if_asked_at_the_same_epsilon_and_the_cost_is_shown(cli, workspace, engine):
    name = workspace.add_dataset(dpfair.load(LOANS, target="default", sensitive="sex")).about.name
    flags = "train", name, "--preset", "scorecard", "--monotone", "late=up", "--runs", 2, "--engine", engine
    arms = cli(*flags, "--json").json["arms"]
    free, held = arms["not_monotone"], arms["selected"]
    assert (free["privacy"], free["overall"]["auc"] > held["overall"]["auc"] + 0.01) == (held["privacy"], True)
    assert f"from {free['overall']['auc']:.3f} to {held['overall']['auc']:.3f} (95%" in cli(*flags).out
    falls = {
        spec.setting.monotone: np.diff(run.shapes["late"]["adds"]).min()
        for spec, run in workspace.store.runs(workspace.load(name).info).items()
    }
    assert falls[()] < -1 < 0 <= falls["late=up",]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--preset scorecard --monotone occupation=up", "categories"),
        ("--preset improved --monotone age=up", "--preset scorecard"),
        ("--monotone age=up", "--preset scorecard"),
        ("--preset scorecard --monotone age", "COLUMN=up"),
        ("--preset scorecard --monotone agee=up", "not an input"),
        ("--preset scorecard --monotone age=up --drop age", "not an input"),
        ("--preset scorecard --monotone age=up --monotone AGE=down", "both"),
        ("--preset scorecard --width 8", "no width"),
    ],
)
def test_what_cannot_be_monotone_is_refused_with_the_reason(cli, flags, cause):
    refused = cli("train", "adult", *flags.split())
    assert (refused.status, cause in refused.err) == (2, True)


def test_the_classifier_is_a_monotone_scorecard():
    inputs, labels = LOANS.drop(columns="default"), LOANS["default"]
    model = dpfair.DPClassifier(epsilon=3, monotone={"late": "up"}, random_state=0, **CARD).fit(inputs, labels)
    logits = model.decision_function(sweep("late", range(7)).drop(columns="default")).reshape(7, 20)
    assert (np.diff(logits, axis=0) >= -1e-12).all()
    np.testing.assert_allclose(np.ptp(logits - logits[0], axis=1), 0, atol=1e-9)  # it adds the same for everybody
    assert (model.score(inputs, labels) > 0.7, model.receipt_["covers_encoding"]) == (True, True)
    with pytest.raises(dpfair.DpfairError, match="categories"):
        model.set_params(monotone=["sex=up"]).fit(inputs, labels)


def test_a_spreadsheet_reproduces_the_score_and_the_reasons_from_the_table(tmp_path):
    model, encoding = exported(tmp_path / "model", epsilon=8, **CARD)
    table = pd.read_csv(tmp_path / "model" / "scorecard.csv", dtype={"category": str}, encoding="utf-8-sig")
    assert {"'=job", "'=1+1", "'-2"} <= {*table["column"], *table["category"]}
    knots = next(column["knots"] for column in encoding["columns"] if column["name"] == "late")
    assert set(table.query("column == 'late'")["number"].dropna().round(9)) == {*np.round(knots, 9), *np.round(knots)}
    table[["column", "category"]] = table[["column", "category"]].apply(lambda cells: cells.str.removeprefix("'"))

    def adds(name, value):
        own = table[table["column"] == name]
        if isinstance(value, str) or math.isnan(value):
            by_category = own.set_index("category")["adds"]
            return (
                by_category.get(value.lower(), by_category.get("(any other)"))
                if isinstance(value, str)
                else by_category["(missing)"]
            )
        return np.interp(value, *own.dropna(subset="number")[["number", "adds"]].to_numpy().T)

    rows = LOANS[:60].drop(columns="default").assign(**{"=job": ["pilot", *LOANS["=job"][1:60]]}).to_dict("records")
    for row, score, reasons in zip(rows, model["score"](rows), model["reasons"](rows), strict=True):
        parts = {name: adds(name, value) for name, value in row.items()}
        assert score == pytest.approx(expit(table["adds"][0] + sum(parts.values())), abs=1e-9)
        assert dict(reasons) == pytest.approx(parts, abs=1e-9)
        assert [size for _, size in reasons] == sorted(dict(reasons).values(), reverse=True)  # a default is bad


@pytest.mark.parametrize("preset", ["study", "improved"])
def test_a_networks_reasons_add_up_and_are_near_the_exact_shapley_values(tmp_path, preset):
    model, encoding = exported(tmp_path / "model", preset=preset, epsilon=8, epochs=5)
    reference, names = encoding["reference"], [column["name"] for column in encoding["columns"]]
    assert reference["income"] == pytest.approx(LOANS["income"].median(), abs=10)
    rows = LOANS[names][:5].to_dict("records")
    for row, reasons in zip(rows, model["reasons"](rows), strict=True):
        exact = dict.fromkeys(names, 0.0)
        for order in itertools.permutations(names):
            steps = logit(model["score"]([reference | {name: row[name] for name in order[:at]} for at in range(6)]))
            exact |= {name: exact[name] + step / 120 for name, step in zip(order, np.diff(steps), strict=True)}
        assert sum(dict(reasons).values()) == pytest.approx(steps[-1] - steps[0], abs=1e-6)
        assert dict(reasons) == pytest.approx(exact, abs=0.03 + 0.05 * max(map(abs, exact.values())))
    assert model["reasons"]([]) == []


def test_the_charts_show_what_the_stored_runs_add_and_their_spread_grows_with_noise(workspace):
    def of_age(epsilon):
        tables = [each for each in plotted(opened(preset="scorecard", epsilon=epsilon)) if "adds" in each]
        assert len(tables) == len(workspace.load("adult").info.columns)
        (table,) = (each for each in tables if each["column"][0] == "age")
        return {arm: rows.set_index("at") for arm, rows in table.groupby("arm")}

    strong, weak = of_age("0.1"), of_age("10")
    assert strong["Model without privacy"].equals(weak["Model without privacy"])
    spreads = [(each["Private model"]["high"] - each["Private model"]["low"]).mean() for each in (strong, weak)]
    assert spreads[0] > 2 * spreads[1]
    inputs = workspace.load("adult").features
    model = dpfair.DPClassifier(private=False, random_state=0, **CARD).fit(inputs, workspace.load("adult").labels)
    logits = model.decision_function(pd.concat([inputs[:1].assign(age=age) for age in weak["Private model"].index]))
    assert np.corrcoef(logits, weak["Model without privacy"]["adds"])[0, 1] > 0.98


def test_the_page_explains_a_typed_row_as_the_export_does(tmp_path, workspace):
    name = workspace.add_dataset(dpfair.load(LOANS, target="default", sensitive="sex")).about.name
    model, encoding = exported(tmp_path / "model", epsilon=8, **CARD)
    app = opened("pages/Privacy.py", data=name)
    next(each for each in app.toggle if each.label == "Explain a decision").set_value(True).run()
    next(each for each in app.text_input if each.label == "income").set_value("20").run()
    row = encoding["reference"] | {"income": 20}
    assert f"{model['score']([row])[0]:.3f}" in statements(app)[-1][0]
    assert [each["Column"] for each in table_with(app, "Typical value")] == ["income"]
    assert f"against, by {model['reasons']([row])[0][0][1]:.2f}" in text(app)
    next(each for each in app.text_input if each.label == "income").set_value("").run()
    assert any("'income'" in each.value and "row" not in each.value for each in app.warning)
    next(each for each in app.text_input if each.label == "income").set_value("lots").run()
    assert (len(app.error), len(app.exception)) == (1, 0)


@pytest.mark.slow
def test_everything_works_with_a_scorecard(cli, tmp_path, workspace):
    LOANS.assign(who=np.arange(len(LOANS)) // 2).to_csv(file := tmp_path / "loans.csv", index=False)
    flags = (
        "--target",
        "default",
        "--sensitive",
        "sex",
        "--person",
        "who",
        "--preset",
        "scorecard",
        "--monotone",
        "income=down",
    )
    found = cli("train", file, *flags, "--constraint", "parity", "--evaluate-on", "all", "--runs", 2, "--json").json
    assert (found["privacy"]["unit"], found["gaps"]["demographic_parity"] < 0.08) == ("person", True)
    (name,) = workspace.own_names()
    setting = name, "--preset", "scorecard"
    assert (
        cli("study", *setting, "--search", "quick", "--full", "--json").json["arms"]["tuned_dp"]["overall"]["auc"]
        > 0.75
    )
    assert cli("attack", *setting, "--json").json["arms"]["private"]["auc"] < 0.55
    assert cli("audit", *setting, "--json").status == 0
    assert cli("train", *setting, "--clipping", "per-group", "--runs", 1).status == 0
    chosen = cli("choose", name, "--monotone", "income=down", "--min-auc", 0.75, "--json").json
    assert {(each["preset"], "income=down" in each["command"]) for each in chosen["alternatives"]} == {
        ("scorecard", True)
    }
    assert cli("report", *setting, "--monotone", "late=up", "-o", tmp_path / "report.html").status == 0
    assert "What the scorecard has learned" in (tmp_path / "report.html").read_text("utf-8")
    every_view(data=name, preset="scorecard")
