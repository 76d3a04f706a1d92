"""The improved preset: its private releases, its engine, its export, and the fronts that offer it."""

import json
import pickle
from dataclasses import replace
from decimal import Decimal

import dp_accounting
import made_up
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import brier_score_loss, roc_auc_score

import dpfair
from dpfair.analysis.arms import at_epsilon, at_noise
from dpfair.data import private_encoding
from dpfair.data.encoding import Category, Knots, encode, raw_split
from dpfair.data.matching import Matcher, canonical
from dpfair.engine import fitting, improved
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.engine.stacked_engine import Trainer
from dpfair.metrics.quality import is_clearly_below
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import CATEGORIES, NUMBERS, SCORES
from dpfair.store.receipts import receipt_for
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.options import kind_of

TRAIN_ROWS = 1600
SHORT = IMPROVED.default_setting(TRAIN_ROWS, private=True).with_model(epochs=4, batch_size=64)
FILE_FLAGS = "--target", "paid", "--sensitive", "sex", "--preset", "improved"


def plan_for(setting, rows=TRAIN_ROWS, seed=0, has_schema=False):
    return RunPlan.from_receipt(setting, seed, receipt_for(None, setting, rows, has_schema))


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows).astype(float),
            "gain": np.where(rng.random(rows) < 0.8, 0, rng.lognormal(8, 1, rows)),
            "debt": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "job": pd.Categorical(rng.choice(["clerk", "Cook", "pilot"], rows, p=[0.6, 0.39, 0.01])),
            "town": pd.Categorical(rng.choice(["01", "02"], rows)),
        }
    )


@pytest.mark.parametrize(
    "setting", [SHORT, at_epsilon(SHORT, 0.5), at_noise(SHORT, 2)], ids=lambda setting: setting.privacy.describe()
)
def test_dp_accounting_confirms_the_total_from_the_listed_releases(setting):
    receipt = receipt_for(None, setting, TRAIN_ROWS).summary()
    assert [release["what"] for release in receipt["releases"]] == ["gradients", NUMBERS, CATEGORIES, SCORES]
    accountant = dp_accounting.pld.PLDAccountant()
    for release in receipt["releases"]:
        event = dp_accounting.GaussianDpEvent(release["noise_multiplier"])
        accountant.compose(dp_accounting.PoissonSampledDpEvent(release["sample_rate"], event), release["count"])
    tight = accountant.get_epsilon(receipt["delta"] - receipt["threshold_delta"])
    assert tight <= receipt["epsilon"] <= 1.015 * tight
    assert receipt["epsilon"] <= (setting.privacy.target_epsilon or np.inf)
    assert (receipt["delta"], receipt["covers_encoding"]) == (setting.privacy.delta, True)
    assert not any("encoding" in line for line in receipt["leaves_out"])


@pytest.mark.slow
def test_with_a_noise_the_other_releases_keep_their_shares():
    by_epsilon = receipt_for(None, SHORT, TRAIN_ROWS)
    by_noise = receipt_for(None, at_noise(SHORT, 3), TRAIN_ROWS)
    again = receipt_for(None, at_epsilon(SHORT, by_noise.epsilon), TRAIN_ROWS)
    assert by_noise.noise_multiplier == 3
    np.testing.assert_allclose(*([each.noise_multiplier for each in r.releases] for r in (by_noise, again)), rtol=0.03)
    with_schema = receipt_for(None, SHORT, TRAIN_ROWS, has_schema=True)
    assert [release.what for release in with_schema.other_releases] == [SCORES]
    assert with_schema.noise_multiplier < by_epsilon.noise_multiplier


class Recorder(private_encoding.Noise):
    """Records each exact count with its noise, and answers as an earlier recorder did, as a proof of privacy must."""

    def start(self, earlier=None):
        vars(self).update(seen=[], answers=[], earlier=earlier)
        return self

    def adder(self, deviation):
        def add_noise(counts):
            if self.earlier and self.earlier.answers[len(self.seen)].shape == counts.shape:
                answer = self.earlier.answers[len(self.seen)]
            else:
                answer = counts + deviation * self.normal(counts.shape)
            self.seen.append((counts, deviation))
            self.answers.append(answer)
            return answer

        return add_noise


@pytest.mark.parametrize("numbers", [(30.0, 0.0, 0.1), (1e300, -1e300, np.nan), (79.0, 2980.0, 0.0)])
def test_one_row_moves_the_counts_by_no_more_than_the_receipt_charges(numbers):
    plan, rows = plan_for(SHORT), table(TRAIN_ROWS)
    noise = plan.noise_on(NUMBERS), plan.noise_on(CATEGORIES), plan.threshold_delta, RandomStreams(0).normal
    more = pd.concat([rows, pd.DataFrame([[*numbers, "COOK", "1"]], columns=rows.columns)], ignore_index=True)
    before = Recorder(*noise).start()
    encoding = private_encoding.find(rows, before)
    after = Recorder(*noise).start(before)
    assert private_encoding.find(more.astype({"job": "category", "town": "category"}), after) == encoding

    moved = [(((b - a) / deviation) ** 2).sum() for (a, deviation), (b, _) in zip(before.seen, after.seen, strict=True)]
    charged = {release.what: release.count / release.noise_multiplier**2 for release in plan.releases}
    assert 0 < sum(moved[:-2]) <= charged[NUMBERS] * (1 + 1e-9)
    assert sum(moved[-2:]) == pytest.approx(charged[CATEGORIES])


def test_a_category_of_one_row_is_kept_no_more_often_than_delta_allows():
    columns, delta, multiplier = 4, 0.05, 3.0
    least = private_encoding.threshold(multiplier, delta, columns)
    assert columns * norm.sf(least - 1, scale=multiplier * 2) == pytest.approx(delta)
    rows = pd.DataFrame({str(n): pd.Categorical(["a"] * 99 + ["secret"], ["a", "secret", "unused"]) for n in range(4)})
    noise = private_encoding.Noise(1, multiplier, delta, RandomStreams(0).normal)
    found = [{value for column in private_encoding.find(rows, noise) for value in column.values} for _ in range(400)]
    assert 0.02 < np.mean(["secret" in values for values in found]) < 0.08
    assert set().union(*found) == {"a", "secret", "(missing)"}


def test_one_row_moves_one_count_of_scores():
    logits, labels = np.random.default_rng(0).normal(0, 5, 200), np.arange(200) % 2
    for logit in (-np.inf, -0.1, 0, 40, np.nan):
        more = improved.histogram(np.append(logits, logit), np.append(labels, 1))
        assert np.abs(more - improved.histogram(logits, labels)).sum() == 1


def test_training_adds_the_noise_that_its_receipt_lists(monkeypatch):
    """With every normal draw equal to 1, the noise on a count is its deviation."""
    rows, plan, seen = raw_split(made_up.dataset(2000), True), plan_for(SHORT), {}
    monkeypatch.setattr(RandomStreams, "normal", lambda self, shape: np.ones(shape))
    real_find = private_encoding.find
    monkeypatch.setattr(
        private_encoding, "find", lambda rows, noise, _: real_find(rows, seen.setdefault("noise", noise))
    )
    monkeypatch.setattr(improved, "slope_and_shift", lambda counts, _: seen.update(counts=counts) or (1, 0))
    improved.fit(rows, [plan], "cpu", ignore_progress)
    _, numbers, categories, scores = (release.noise_multiplier for release in plan.releases)
    assert (seen["noise"].on_numbers, seen["noise"].on_categories) == (numbers, categories)
    assert seen["noise"].threshold_delta == SHORT.privacy.delta / 10
    assert seen["counts"].sum() == pytest.approx(len(rows.labels) + scores * seen["counts"].size)


def test_knots_follow_the_quantiles_and_fence_off_a_common_value():
    rng = np.random.default_rng(0)
    numbers = np.append(rng.normal(size=20_000), np.zeros(5_000))
    found = np.array(
        private_encoding.find_knots(numbers, lambda counts: counts + rng.normal(0, 20, counts.shape), 20, wanted=20)
    )
    assert (np.abs(found) < 1e-4).sum() == 3
    assert np.abs(np.diff(norm.cdf(found))).max() < 0.1
    assert -3 < found[0] < -1.5 < 1.5 < found[-1] < 3


def test_numbers_between_knots_by_hand():
    rows = pd.DataFrame({"x": [-5, 0, 2.5, 10, 1e300, np.nan], "c": pd.Categorical(["A", "b", "z", "a", "a", "a"])})
    inputs = encode((Knots("x", (0, 10, 20)), Category("c", ("a", "b"), pools_others=True)), rows).dense()
    assert inputs.tolist() == [
        [1, 0, 0, -1.5, 0, 1, 0, 0],
        [1, 0, 0, -1.5, 0, 0, 1, 0],
        [0.75, 0.25, 0, -1.125, 0, 0, 0, 1],
        [0, 1, 0, 0, 0, 1, 0, 0],
        [0, 0, 1, 1.5, 0, 1, 0, 0],
        [0, 0, 0, 0, 1, 1, 0, 0],
    ]


def test_calibration_recovers_a_slope_and_a_shift_and_leaves_noise_alone():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 50_000)
    counts = improved.histogram(logits, rng.random(len(logits)) < expit(0.5 * logits + 1))
    assert improved.slope_and_shift(counts + rng.normal(0, 20, counts.shape), 20) == pytest.approx((0.5, 1), abs=0.06)
    drowned = improved.slope_and_shift(np.zeros((2, len(improved.SCORE_CENTRES))), 1000)
    assert drowned == pytest.approx((1, 0), abs=1e-6)


def test_the_averaged_weights_are_those_of_opacus():
    """Without noise, since the engines draw theirs differently."""
    rows = raw_split(made_up.dataset(2000), True)
    encoding = private_encoding.find(rows.features, private_encoding.Noise(0, 0, 0, np.zeros))
    examples = rows.examples(encoding)
    setting = SHORT.with_privacy(clip_norm=1).with_model(epochs=2)
    plans = [RunPlan.unaccounted(replace(setting, engine=name), 0, 0.0, TRAIN_ROWS) for name in ("stacked", "opacus")]
    plans = [replace(plan, averages_weights=True) for plan in plans]
    ours, theirs = (fitting.train(examples, [plan], "cpu", ignore_progress, RandomStreams) for plan in plans)
    np.testing.assert_allclose(ours, theirs, atol=2e-4)
    last = Trainer(examples, [replace(plans[0], averages_weights=False)])
    last.train()
    assert np.abs(last.stack.params.numpy() - ours).max() > 0.01


def test_a_run_does_not_depend_on_its_stack():
    kind, rows = kind_of(SHORT), raw_split(made_up.dataset(2000), True)
    plans = [plan_for(SHORT.with_privacy(clip_norm=1)), plan_for(at_noise(SHORT, 2)), plan_for(SHORT)]
    together, alone = (kind.fit(rows, each, "cpu", ignore_progress)[-1].logits for each in (plans, plans[-1:]))
    np.testing.assert_allclose(together, alone, atol=0.01)


@pytest.mark.slow
def test_from_a_file_to_a_drafted_schema_and_exports(cli, tmp_path, workspace):
    made_up.frame(2000).to_csv(file := tmp_path / "rows.csv", index=False)
    command = "export", file, *FILE_FLAGS, "--epochs", 4
    result = cli(*command, "-o", tmp_path / "private")
    card = (tmp_path / "private" / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert "found from the noisy counts listed above, so ε covers `encoding.json`" in card
    assert "Noise on counts of categories" in card
    assert "fitted on the rows" not in result.err
    assert workspace.version_to_show(workspace.own_names()[0]).about.preset == "improved"

    draft = tmp_path / "draft.json"
    assert cli(*command, "--draft-schema", draft).status == 0
    assert "does not cover this draft" in json.loads(draft.read_text(encoding="utf-8"))["_read_from_the_data"]
    assert "already exists" in cli(*command, "--draft-schema", draft).err
    cli(*command, "--schema", draft, "-o", tmp_path / "drafted")
    card = (tmp_path / "drafted" / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert "the schema itself, which is a draft" in card
    assert "counts of categories" not in card


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["study", "improved"])
def test_an_export_that_scores_below_its_stored_runs_is_warned_of(cli, tmp_path, preset):
    made_up.frame(3000).to_csv(file := tmp_path / "rows.csv", index=False)
    setting = file, *FILE_FLAGS[:-1], preset, "--epochs", 4, "--noise", 0.7
    cli("train", *setting)
    schema = {name: {"low": 1000, "high": 2000} for name in ("income", "debt")}
    (tmp_path / "s.json").write_text(json.dumps(schema | {name: ["x"] for name in ("job", "town", "sex")}))
    assert "clearly below" in cli("export", *setting, "--schema", tmp_path / "s.json", "-o", tmp_path / "m").err


def test_a_model_like_the_stored_runs_is_seldom_called_clearly_below():
    rng, cells = np.random.default_rng(0), np.array([[200, 100]])

    def scores(runs):
        return Scores(np.repeat([0, 1.0], cells[0]) + rng.normal(size=300) + rng.normal(0, 0.1, (runs, 300)), cells, "")

    assert 0 < np.mean([is_clearly_below(scores(1), scores(5)) for _ in range(400)]) < 0.05


@pytest.mark.slow
def test_the_study_of_a_users_table(cli, tmp_path):
    made_up.frame(300).to_csv(file := tmp_path / "rows.csv", index=False)
    result = cli("study", file, *FILE_FLAGS, "--json").json
    assert list(result["arms"]) == ["baseline", "tuned_dp", "boosted_trees"]
    assert result["arms"]["tuned_dp"]["privacy"]["covers_encoding"]
    baseline = cli("train", file, *FILE_FLAGS, "--no-privacy", "--runs", 10, "--json").json
    assert baseline["overall"] == result["arms"]["baseline"]["overall"]


def test_the_classifier_trains_the_options_that_it_shows():
    assert dpfair.DPClassifier(preset="improved").get_params()["activation"] == "tanh"
    switched = dpfair.DPClassifier(dropout=0.3).set_params(preset="improved")
    assert switched.get_params() == dpfair.DPClassifier(dropout=0.3, preset="improved").get_params()
    model = clone(dpfair.DPClassifier(preset="improved", activation="relu", noise=1, epochs=1))
    assert "ReLU" in str(model.fit(np.arange(2000.0)[:, None], np.arange(2000) % 2)._module)


def test_the_classifier_reads_each_cell_by_itself_and_names_a_column_that_it_loses():
    y = np.arange(3000) % 2
    rows = pd.DataFrame({"wait": pd.to_timedelta(y + 1, "D"), "end": np.datetime64("2020-01-01", "us")})
    rows.loc[0] = pd.Timedelta(hours=36), np.datetime64("9999-12-31", "us")
    rows = rows.assign(sum=[Decimal(n) for n in range(3000)], ticks=1.7e18 + 1e15 * y)
    with pytest.warns(UserWarning, match="column '(sum|ticks|end)'") as warned:
        model = dpfair.DPClassifier(preset="improved", noise=1, epochs=5, random_state=0).fit(rows, y)
    assert len(warned) == 3
    np.testing.assert_allclose(model.decision_function(rows[1:4]), model.decision_function(rows)[1:4])
    assert model.score(rows, y) > 0.99


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["etc...", ".", "NA.", "n.a..", "01", "1.."]) | st.text("na.? 01e-ßİ", max_size=6))
def test_a_value_matches_its_one_fixed_spelling(text):
    assert Matcher([canonical(text)]).find(text) == 0


def test_a_files_label_for_one_persons_value_stays_out_of_an_export(cli, tmp_path):
    rows = made_up.frame(2000)[["paid", "sex"]].assign(dx=pd.Categorical(["Kuru", *["flu", "cold"] * 999, "flu"]))
    rows.to_stata(file := tmp_path / "rows.dta", write_index=False)
    cli("export", file, *FILE_FLAGS, "--epochs", 4, "--batch-size", 64, "-o", tmp_path / "model")
    files = {each.name: each.read_bytes() for each in (tmp_path / "model").iterdir()}
    assert b"flu" in files["encoding.json"]
    assert b"own value labels" in files["MODEL_CARD.md"]
    assert not any(b"Kuru" in content for content in files.values())


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 3600), (0, 1e-9)])
def test_numbers_too_close_together_for_the_scale_are_warned_of(offset, unit):
    z = np.random.default_rng(0).normal(size=3000)
    rows = pd.DataFrame({"x": offset + unit * z, "g": ["a", "b"] * 1500, "y": np.arange(3000) % 3 == 0})
    with pytest.warns(UserWarning, match='"x" are too close together'):
        dpfair.load(rows, target="y", sensitive="g")
    with pytest.warns(UserWarning, match="'x' are too close"):
        dpfair.DPClassifier(preset="improved", private=False, epochs=1).fit(rows[["x"]], rows["y"])


@pytest.mark.slow
def test_the_classifier_takes_a_raw_frame_and_is_not_hurt_by_heavy_tails_or_outliers():
    rng = np.random.default_rng(0)
    wealth, job = rng.normal(size=6000), rng.choice(["clerk", "cook", None], 6000)
    y = rng.random(6000) < expit(2 * wealth + (job == "cook"))
    tame = pd.DataFrame(
        {"wealth": wealth, "job": job, "day": pd.Timestamp("2020") + pd.to_timedelta(np.arange(6000) % 900, "D")}
    )
    wild = tame.assign(wealth=np.exp(3 * wealth))
    wild.loc[:2, "wealth"] = 999_999_999
    model, aucs = dpfair.DPClassifier(preset="improved", epsilon=3, random_state=0), []
    for rows in (tame, wild):
        fitted = pickle.loads(pickle.dumps(clone(model).fit(rows[:4000], y[:4000])))
        probabilities = fitted.predict_proba(rows[4000:])[:, 1]
        aucs.append(roc_auc_score(y[4000:], probabilities))
        truth = expit(2 * wealth + (job == "cook"))[4000:]
        assert brier_score_loss(y[4000:], probabilities) < brier_score_loss(y[4000:], truth) + 0.005
    assert aucs[1] > aucs[0] - 0.003 > 0.8
    assert fitted.receipt_["covers_encoding"]
    assert fitted.receipt_["epsilon"] <= 3
