"""People with several rows: ε covers all of one person's, and no split or interval parts them."""

from dataclasses import replace

import dp_accounting
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from dp_accounting.pld import PLDAccountant
from scipy.special import expit
from sklearn.model_selection import GridSearchCV

import dpfair
from dpfair.analysis.exposure import summed_up
from dpfair.data import private_encoding, splits
from dpfair.data.encoding import encode_split, raw_split
from dpfair.data.people import PERSON, People
from dpfair.engine import improved
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.engine.stacked_engine import Trainer
from dpfair.jobs import export
from dpfair.jobs.kinds import _train_pair
from dpfair.metrics import quality, uncertainty
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.impact import impact_ratios
from dpfair.metrics.scores import Grouping, Scores
from dpfair.privacy.receipt import CATEGORIES, CUT_OFF, GRADIENTS, NUMBERS, SCORES, Release
from dpfair.settings.setting import Constraint, Network, Privacy, Setting
from dpfair.settings.view import View
from dpfair.training.boosted_trees import BoostedTrees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
READ = {"target": "back", "sensitive": "sex", "person": "patient"}
FLAGS = ("--target", "back", "--sensitive", "sex", "--person", "patient")


def visits(people=400, seed=0, signal=1.0, most=6):
    """Patients with up to ``most`` visits, in any order. ``height`` only tells them apart."""
    rng = np.random.default_rng(seed)
    patients = pd.DataFrame(
        {
            "patient": [f"p{number}" for number in range(people)],
            "sex": rng.choice(["F", "M"], people),
            "height": rng.normal(170, 10, people).round(3),
            "frailty": rng.normal(size=people).round(3),
        }
    )
    patients["back"] = (signal * patients["frailty"] + rng.logistic(size=people) > 0).astype(int)
    table = patients.loc[patients.index.repeat(rng.integers(1, most + 1, people))]
    table = table.assign(ward=rng.choice(["east", "west"], len(table)))
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def with_giant(table):
    """One more person, with 1,000 rows that are as odd as can be."""
    rows = np.arange(1000)
    giant = {"patient": "giant", "sex": np.where(rows % 2, "F", "M"), "height": 1e9 * (rows - 500), "frailty": -1e6}
    return pd.concat(
        [table, pd.DataFrame({**giant, "back": 1, "ward": [f"w{n % 3}" for n in rows]})], ignore_index=True
    )


def all_trained(table):
    dataset = dpfair.load(table, **READ)
    return replace(dataset, held_out=np.arange(len(table)) == 0)


def plan_of(setting, noise=1.0):
    others = (Release(NUMBERS, noise, private_encoding.LEVELS), Release(CATEGORIES, noise), Release(SCORES, noise))
    return RunPlan(setting, 0, (Release(GRADIENTS, noise, 3, 1.0), *others, Release(CUT_OFF, noise)), 1e-6, PERSON)


@pytest.mark.parametrize("constraint", [None, Constraint()])
def test_a_person_with_a_thousand_rows_moves_a_step_by_one_clip_norm(constraint):
    setting = Setting(Network(dropout=0), Privacy(noise_multiplier=1, clip_norm=0.5), constraint=constraint)
    encoding = encode_split(all_trained(with_giant(visits())), True).encoding
    sums, counts = [], []
    for table in (visits(), with_giant(visits())):
        trainer = Trainer(encode_split(all_trained(table), True, encoding=encoding).examples, [plan_of(setting)])
        trainer._add_count_noise = lambda each: counts.append(each.clone()) or each
        trainer.noisy_sum()  # everybody is in the batch, and both runs draw the same noise
        sums.append(trainer.stack.grads.clone())
    assert 0.4 < torch.linalg.norm(sums[1] - sums[0]) <= 0.5 + 1e-3
    assert not constraint or (counts[1] - counts[0]).abs().sum() == 1


def test_each_person_is_sampled_at_the_receipts_rate_with_any_of_their_rows():
    people, streams = People(np.repeat([0, 1, 2], [1, 4, 1000])), RandomStreams(0)
    batches = [streams.rows(people, 3, 0.3) for _ in range(4000)]
    assert max(np.bincount(people.of_row[batch], minlength=1).max() for batch in batches) == 1
    drawn = np.bincount(np.concatenate(batches), minlength=1005) / 4000
    assert [drawn[0], *(4 * drawn[1:5]), drawn[5:].sum()] == pytest.approx([0.3] * 6, abs=0.05)


def test_a_person_with_a_thousand_rows_moves_each_count_of_the_encoding_as_one_row_does(monkeypatch):
    seen, find = [], private_encoding.find
    monkeypatch.setattr(private_encoding, "find", lambda rows, *rest: seen.append(rows) or find(rows, *rest))
    setting = Setting(Network(), Privacy(noise_multiplier=1), preset="improved")
    for table in (visits(), with_giant(visits())):
        found = improved.fit(raw_split(all_trained(table), True), [plan_of(setting)], "cpu", ignore_progress).encoding
    assert seen[1].index[:-1].equals(seen[0].index)
    assert len(seen[1]) == with_giant(visits())["patient"][1:].nunique()
    assert found[-1].values == ("(missing)", "east", "west")


@pytest.mark.parametrize("noise", [0.1, 1, 100])
def test_a_person_with_a_thousand_rows_moves_the_calibration_and_the_cut_off_within_their_noise(noise):
    """The number of people is public, so the other table has that person with no weight."""
    dataset = dpfair.load(with_giant(visits()), **READ)
    weights, bound = dataset.people.weights(noise)
    others = np.where(np.arange(len(weights)) < len(weights) - 1000, weights, 0)
    logits = np.append(np.random.default_rng(0).normal(size=len(weights) - 1000), np.full(1000, 9.0))
    moved = improved.histogram(logits, dataset.labels, weights) - improved.histogram(logits, dataset.labels, others)
    assert np.linalg.norm(moved) == pytest.approx(bound)
    assert export.excess(logits, 0, 0.01, weights) - export.excess(logits, 0, 0.01, others) == pytest.approx(
        0.99 * bound
    )


def test_the_noise_on_the_calibration_and_the_cut_off_grows_with_that_bound(monkeypatch):
    dataset, noises = all_trained(visits()), []
    plan = plan_of(Setting(Network(), Privacy(noise_multiplier=1), preset="improved"), noise=0.5)
    people = dataset.people_among(dataset.split()[0])
    weights, bound = people.weights(0.5)
    monkeypatch.setattr(RandomStreams, "normal", lambda self, shape: np.ones(shape))
    monkeypatch.setattr(improved, "slope_and_shift", lambda counts, noise: noises.append(counts.sum()) or (1, 0))
    monkeypatch.setattr(export, "noisy_cut_off", lambda logits, share, noise, weights: noises.append(noise[0]) or 0)
    improved.fit(raw_split(dataset, True), [plan], "cpu", ignore_progress)
    export.find_cut_off(np.zeros(len(weights)), plan, View(approve=0.3), True, people)
    assert bound > 5
    assert noises == pytest.approx([weights.sum() + 48 * 0.5 * bound, 0.5 * bound])


def test_dp_accounting_confirms_epsilon_for_a_person(cli, tmp_path):
    visits(1500).to_csv(file := tmp_path / "visits.csv", index=False)
    found = cli(
        "train", file, *FLAGS, "--preset", "improved", "--epsilon", 2, "--runs", 1, "--epochs", 2, "--json"
    ).json
    receipt, accountant = found["privacy"], PLDAccountant(value_discretization_interval=1e-3)
    for each in receipt["releases"]:
        gaussian = dp_accounting.GaussianDpEvent(each["noise_multiplier"])
        accountant.compose(dp_accounting.PoissonSampledDpEvent(each["sample_rate"], gaussian), each["count"])
    assert accountant.get_epsilon(receipt["delta"] - receipt["threshold_delta"]) == pytest.approx(2, abs=0.05)
    assert (receipt["unit"], receipt["sample_rate"], receipt["steps"]) == ("person", 32 / 1200, 75)


def test_no_split_parts_a_person(monkeypatch):
    table = visits()
    dataset = dpfair.load(table, **READ)
    pairs = [dataset.split(fold) for fold in (None, *range(splits.FOLDS))]
    pairs += [dataset.holding_out(part).split() for part in range(splits.PARTS)]
    for train, scored in pairs:
        assert not set(table["patient"][train]) & set(table["patient"][scored])
        assert table["patient"][scored].nunique() in (64, 80)
    assert "patient" not in dataset.features

    halves, scoring_all = [], type(dataset).scoring_all
    monkeypatch.setattr(type(dataset), "scoring_all", lambda self, half: halves.append(half) or scoring_all(self, half))
    _train_pair(dataset, Setting(BoostedTrees(max_trees=2)), None, 0, "cpu")
    assert pd.Series(halves[0]).groupby(table["patient"]).nunique().max() == 1
    attacked = summed_up(dataset, *np.random.default_rng(0).normal(size=(2, 4, len(table))), None)
    assert attacked["everyone"]["rows"] == 400


def test_labels_that_are_random_by_person_cannot_be_learned():
    table = visits(1000, signal=0, most=12)
    aucs = {}
    for person in (None, "patient"):
        dataset = dpfair.load(table, **READ | {"person": person})
        result = dpfair.train(
            dataset, model="boosted-trees", private=False, runs=1, evaluate_on="all" if person else "test"
        )
        aucs[person] = dpfair.compare(result).overall()["auc"].item()
    assert aucs[None] > 0.9
    assert aucs["patient"] == pytest.approx(0.5, abs=0.05)


def test_an_export_keeps_a_person_together_and_says_what_it_protects(cli, tmp_path, monkeypatch):
    with_giant(visits(1000)).to_csv(file := tmp_path / "visits.csv", index=False)
    seen, fit = [], improved.fit
    monkeypatch.setattr(
        improved, "fit", lambda rows, plans, *rest: seen.append((rows, *plans)) or fit(rows, plans, *rest)
    )
    flags = ("--preset", "improved", "--epochs", 2, "--approve", 0.3, "-o", tmp_path / "model")
    done = cli("export", file, *FLAGS, *flags)
    assert (done.status, "at most 1" in done.err) == (0, True)
    ((rows, plan),) = seen
    patients = pd.read_csv(file)["patient"]
    assert not set(patients[rows.features.index]) & set(patients[rows.to_score.index])
    assert (plan.unit, plan.releases[0].sample_rate) == (PERSON, 16 / rows.people.count)
    assert "| Protects one | person |" in (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")


def test_an_exports_encoding_knows_what_only_later_visits_have(cli, tmp_path):
    table = visits()
    table.assign(kind=np.where(table.duplicated("patient"), "later", "first")).to_csv(tmp_path / "v.csv", index=False)
    assert cli("export", tmp_path / "v.csv", *FLAGS, "--epochs", 1, "-o", tmp_path / "model").status == 0
    assert '"later"' in (tmp_path / "model" / "encoding.json").read_text("utf-8")


def test_the_classifier_takes_people_as_groups():
    table = visits()
    model = dpfair.DPClassifier(preset="improved", epochs=2, batch_size=40)
    receipt = model.fit(table[["frailty", "ward"]], table["back"], groups=table["patient"]).receipt_
    assert (receipt["unit"], receipt["sample_rate"]) == ("person", 0.1)
    with pytest.raises(dpfair.DpfairError, match="row 3"):
        model.fit(table[["frailty"]], table["back"], groups=table["patient"].mask(table.index == 3))


@pytest.mark.parametrize("blank", [None, "unknown"])
def test_a_row_without_a_person_is_refused_by_its_line(cli, tmp_path, blank):
    table = visits()
    table.assign(patient=table["patient"].mask(table.index == 3, blank)).to_csv(tmp_path / "a.csv", index=False)
    result = cli("train", tmp_path / "a.csv", *FLAGS)
    assert (result.status, "line 5" in result.err) == (2, True)


def test_how_a_person_is_spelled_changes_nothing():
    table = visits()
    numbers = table["patient"].str[1:].astype(int) + 9_007_199_254_740_000_000  # too long for a float
    spellings = numbers.astype(str).mask(table.index % 2 == 0, "00" + numbers.astype(str))
    prints = {
        dpfair.load(table.assign(patient=each), **READ).info.fingerprint
        for each in (table["patient"], numbers, spellings)
    }
    assert len(prints) == 1
    assert dpfair.load(table, **READ | {"person": None}).info.fingerprint not in prints


def test_people_and_not_rows_reach_the_minimum_count():
    rows = pd.DataFrame(
        {"id": np.repeat(range(45), 10), "sex": np.repeat(["F", "M"], [50, 400]), "hired": [0, 1] * 225}
    )
    counted = {
        person: dpfair.compare(dpfair.evaluate(rows, sensitive="sex", scores="hired", person=person)).impact_ratios()
        for person in (None, "id")
    }
    assert [each["counted"].tolist() for each in counted.values()] == [[True, True], [False, True]]


def test_copies_of_each_row_leave_the_intervals_as_they_were():
    table = visits(1500, most=1).assign(
        old=lambda rows: expit(rows["frailty"]), new=lambda rows: expit(rows["frailty"] + rows["height"] / 10 - 17)
    )
    widths = []
    for rows in (table, pd.concat([table] * 9)):
        both = dpfair.compare(
            dpfair.evaluate(rows, **READ | {"person": "patient" if len(rows) > 1500 else None}, scores=["old", "new"])
        )
        ratios = both.impact_ratios().query("not reference")
        ends = [both.groups().query("metric != 'flip_rate'"), both.group_changes(), both.verdicts()]
        widths.append(
            [*(pd.concat(ends).eval("high - low")), *(ratios["impact_ratio_high"] - ratios["impact_ratio_low"])]
        )
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def correlated_sample(rng, people, shared):
    """Two models' decisions, at true rates of 0.3 and 0.2 in two groups and the same for both. A tenth change group."""
    sizes = np.minimum(rng.geometric(0.25, people), 40)
    person = np.repeat(np.arange(people), sizes)
    groups = np.where((person % 10 == 0), rng.integers(2, size=len(person)), rng.random(people)[person] < 0.3)
    order, rate = np.argsort(groups, kind="stable"), np.where(groups, 0.2, 0.3)
    cells = np.stack([np.bincount(groups, minlength=2), [0, 0]], axis=1)
    for _ in range(2):
        luck = np.where(rng.random(len(person)) < shared, rng.random(people)[person], rng.random(len(person)))
        scores = Scores((luck < rate)[None, order] * 1.0, cells, "", False, False, people=person[order])
        yield GroupMetrics(scores, scores.selected(0.5), Grouping(("a", "b"), (0, 1)), 20)


@pytest.mark.slow
@pytest.mark.parametrize(("people", "shared"), [(100, 1.0), (100, 0.5), (600, 1.0), (600, 0.5), (600, 0.0)])
def test_intervals_hold_the_truth_on_correlated_rows(people, shared):
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        before, after = correlated_sample(rng, people, shared)
        low, high = uncertainty.group_intervals(before, "selection_rate")
        ratio = impact_ratios(before, np.array([True, False]))[1]
        as_rows = replace(before, scores=replace(before.scores, people=None))
        naive = uncertainty.group_intervals(as_rows, "selection_rate")[:, 1]
        held.append(
            {
                "rate": low[1] <= 0.2 <= high[1],
                "ratio": ratio.low <= 2 / 3 <= ratio.high,
                "changes": not uncertainty.group_changes(before, after, ["selection_rate"])["direction"].any(),
                "gap": not uncertainty.change(before, after, "demographic_parity_gap").direction,
                "rate, by rows": naive[0] <= 0.2 <= naive[1],
            }
        )
    coverage = pd.DataFrame(held).mean()
    print(coverage.round(3).to_dict())
    assert coverage.drop("rate, by rows").min() >= 0.92
    assert shared < 1 or coverage["rate, by rows"] < 0.7


def admissions(people, seed):
    """Frequent patients come back more often, for a reason that no column shows."""
    rng = np.random.default_rng(seed)
    illness, age = rng.normal(size=(2, people))
    person = np.repeat(np.arange(people), 1 + rng.poisson(0.3 * np.exp(illness)))
    stay = rng.normal(size=len(person))
    risk = expit(-2.2 + 0.7 * illness[person] + 0.5 * age[person] + 0.5 * stay)
    columns = {"patient": person, "sex": person % 2, "age": age[person].round(2), "stay": stay.round(2)}
    return pd.DataFrame(columns).assign(back=rng.random(len(person)) < risk)


@pytest.mark.slow
def test_protecting_people_ranks_as_well_as_one_row_each_and_is_calibrated_on_rows():
    train, test = admissions(30_000, seed=0), admissions(30_000, seed=1).eval("patient = patient + 30000")
    found = []
    for rows in (train.drop_duplicates("patient"), train):
        result = dpfair.train(dpfair.load(rows, **READ, test=test), preset="improved", epsilon=1, runs=10)
        found.append((dpfair.compare(result).overall()["auc"].item(), result.scores().mean(axis=None)))
    assert found[1][0] > found[0][0] - 0.003
    assert abs(found[1][1] - test["back"].mean()) < 0.01 < test["back"].mean() - found[0][1]


def test_a_column_that_never_repeats_does_not_hide_the_one_that_does():
    table = visits().rename(columns={"patient": "patient_id"}).rename_axis("visit_id").reset_index()
    with pytest.warns(UserWarning, match="patient_id"):
        dpfair.load(table, **READ | {"person": "visit_id"})


def test_the_classifier_keeps_large_identifiers_apart_also_in_a_search():
    table, people = visits(200, most=1), [*range(2**60, 2**60 + 199), 2**63 + 5]
    inputs, labels = table[["frailty"]], table["back"]
    model = dpfair.DPClassifier(epsilon=3, epochs=1, batch_size=20)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model.set_fit_request(groups=True), {}, cv=2).fit(inputs, labels, groups=people)
    assert search.best_estimator_.receipt_["unit"] == PERSON
    assert search.best_estimator_.receipt_["sample_rate"] == 20 / 200


def test_calibration_reports_rows_and_is_judged_by_people():
    cells, people = np.array([[320, 80]]), np.arange(400) // 40
    found = [quality.calibration(Scores(np.zeros((1, 400)), cells, "", people=each)) for each in (None, people)]
    assert [(each.rows, each.is_far_off) for each in found] == [(400, True), (400, False)]
