"""A folder that can be published: one more row or person reaches it only through the releases on its receipt."""

import json
from dataclasses import asdict
from itertools import product
from types import SimpleNamespace

import dp_accounting
import made_up
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.data.tables.groups import label_of
from dpfair.engine import improved
from dpfair.jobs import export
from dpfair.privacy import accountant
from dpfair.privacy.card_counts import CardCounts, input_counts
from dpfair.privacy.receipt import BudgetQuery

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRAINED = 2000
ROWS = made_up.frame(3000).assign(age=np.arange(3000) % 50 + 20, who=[f"p{row}" for row in range(3000)])
ROWS["sex"] = np.where(ROWS["sex"] == "Male", np.where(ROWS.index % 2, "male", "MALE"), "Female")
ROWS["town"] = ROWS["town"].replace("west", "unlisted")
ROWS.loc[ROWS.index[ROWS["sex"] == "MALE"][:100], "sex"] = "Male"
SCHEMA = {"income": {"low": 0, "high": 100}, "debt": {"low": -3, "high": 3}, "age": {"low": 18, "high": 90}}
SCHEMA |= {"job": ["clerk", "cook", "nurse"], "town": ["east", "north", "south"]}
STATED = {"encoding": "utf-8", "separator": ",", "skip_lines": 0, "header": True, "decimal": "."}
STATED |= {
    "target": "paid",
    "sensitive": ["sex", "age"],
    "bands": {"age": [40]},
    "types": {"sex": "category", "who": "identifier"},
    "drop": ["sex"],
}
ODD = {"income": 1e9, "debt": None, "job": "Astronaut", "town": "Atlantis", "sex": "Secret", "paid": "YES", "age": 39.5}


def whitened(counts, noise):
    """Each count over the standard deviation of its noise, by name."""
    parts = {f"groups {name}": each for name, each in counts.groups.items()} | {
        f"inputs {name}": each for name, each in counts.inputs.items()
    }
    parts |= {"everyone": counts.everyone, "scores": counts.scores}
    return {name: np.ravel(each) / noise[name.split()[0]] for name, each in parts.items()}


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Export a table, with every noisy release giving what it gave the first time. Return the files and the counts."""
    first, seen, fit, released = {}, SimpleNamespace(), improved.fit, CardCounts.released

    def same_counts(exact, noise, *rest):
        seen.exact, seen.noise = exact, noise
        return first.setdefault("counts", released(exact, noise, *rest))

    monkeypatch.setattr(improved, "fit", lambda *given: first.get("model") or first.setdefault("model", fit(*given)))
    monkeypatch.setattr(export, "noisy_cut_off", lambda *_: 0.25)
    monkeypatch.setattr(CardCounts, "released", same_counts)
    monkeypatch.setattr("dpfair.data.splits.held_out_in_secret", lambda count: np.arange(count) >= TRAINED)

    def run(table, name, **reading):
        (folder := tmp_path / name).mkdir()
        table.to_csv(folder / "rows.csv", index=False)
        dataset = dpfair.load(folder / "rows.csv", **STATED, **reading)
        dpfair.export(dataset, folder / "model", schema=SCHEMA, preset="improved", epsilon=3, epochs=2, approve=0.4)
        files = {file.name: file.read_text("latin-1") for file in (folder / "model").iterdir()}
        summary = json.loads((folder / "model" / "summary.json").read_bytes()) | {"made": None}
        return (
            files | {"summary.json": summary, "SHA256SUMS": None},
            whitened(seen.exact, first["counts"].noise),
            seen.noise,
        )

    return run


@pytest.mark.parametrize(
    ("added", "reading"),
    [
        ([ODD | {"who": "new"}], {}),
        ([ODD | {"who": "p7", "sex": "male"}], {}),
        ([ODD | {"who": "new", "sex": sex} for sex in ("Secret", "MALE", "MALE") * 300], {"person": "who"}),
    ],
    ids=["row", "row of a known person", "person"],
)
def test_one_more_test_row_or_person_changes_no_file_and_moves_the_counts_by_at_most_one(exported, added, reading):
    files, counts, noise = exported(ROWS, "without", **reading)
    other_files, other_counts, _ = exported(pd.concat([ROWS, pd.DataFrame(added)]), "with", **reading)
    assert other_files == files
    assert "does not cover these choices" not in files["MODEL_CARD.md"]
    assert list(files["summary.json"]["counts"]["groups"]) == [
        f"{sex} · {age}" for sex, age in product(["Female", "Male"], ["under 40", "40 and over"])
    ]
    moved = np.sqrt(sum(np.sum((each - counts.get(name, 0)) ** 2) for name, each in other_counts.items()))
    assert moved == pytest.approx(1 / noise)
    published = whitened(CardCounts(**files["summary.json"]["counts"]), files["summary.json"]["counts"]["noise"])
    assert np.std(np.concatenate([each - counts[name] for name, each in published.items()])) == pytest.approx(
        1, abs=0.3
    )
    receipt = files["summary.json"]["privacy"]
    gaussian = dp_accounting.pld.PLDAccountant().compose(dp_accounting.GaussianDpEvent(noise))
    assert 0.3 * receipt["epsilon"] < gaussian.get_epsilon(0.9 * receipt["delta"]) <= receipt["epsilon"]


def test_another_training_row_changes_no_file_and_no_count(exported):
    files, counts, _ = exported(ROWS, "one")
    other_files, other_counts, _ = exported(pd.concat([pd.DataFrame([ODD | {"who": "p7"}]), ROWS[1:]]), "other")
    assert other_files == files
    assert all(np.array_equal(counts[name], each) for name, each in other_counts.items())


def test_with_the_users_own_test_rows_nobody_who_was_trained_on_is_counted(exported):
    table = ROWS.assign(who=[f"p{row % 2400}" for row in range(3000)], day=(np.arange(3000) >= TRAINED) * 5)
    files, counts, _ = exported(table, "own", person="who", test_from={"day": 1})
    assert counts["everyone"].sum() * files["summary.json"]["counts"]["noise"]["everyone"] == pytest.approx(400)
    assert json.loads(files["encoding.json"])["learned_blanks"] == []


def test_a_band_keeps_its_label_and_can_be_the_reference_whatever_its_name(tmp_path):
    assert [label_of(band, {"1": "One child"}) for band in ("1", "1 to under 2", "1 to 2")] == ["One child"] * 2 + [
        "1 to 2"
    ]
    dataset = dpfair.load(ROWS, target="paid", sensitive="income", bands={"income": [45, 55]})
    folder = dpfair.export(dataset, tmp_path / "model", reference="45 to under 55", epochs=2)
    (line,) = (line for line in (folder / "MODEL_CARD.md").read_text("utf-8").splitlines() if "| reference |" in line)
    assert line.startswith("| 45 to under 55 |")


def test_the_interval_of_auc_allows_for_scores_that_share_a_bin():
    rng = np.random.default_rng(0)
    labels = rng.logistic(size=50_000) < (logits := rng.normal(0.25, 0.15, 50_000))
    auc = CardCounts.exact(np.zeros(50_000), labels, labels, logits, {}).auc()
    assert auc.low < roc_auc_score(labels, logits) < auc.high


def simulated(rng, rows, drift=0.0):
    groups, signal = rng.choice(np.array(["a", "b"], object), rows, p=[0.8, 0.2]), rng.normal(drift, 1, rows)
    logits = 2 * signal - (groups == "b")
    return groups, rng.logistic(size=rows) < logits, logits > 0, logits, signal


COLUMN = {"name": "x", "knots": np.linspace(-2, 2, 9).tolist()}


def released(rng, rows, noise):
    *parts, signal = simulated(rng, rows)
    exact = CardCounts.exact(*parts, {"x": input_counts(COLUMN, signal)})
    return CardCounts(
        **json.loads(json.dumps(asdict(exact.released(noise, 1e-5, 20, lambda shape: rng.normal(size=shape)))))
    )


def test_the_noise_is_what_the_card_says_and_hides_a_group_of_one():
    rng, nobody = np.random.default_rng(0), np.zeros(1, bool)
    exact = CardCounts.exact(np.array(["loner"]), nobody, nobody, np.zeros(1), {"x": np.zeros(5), "y": np.zeros(5)})
    draws = [exact.released(2, 0.1, 1, lambda shape: rng.normal(size=shape)) for _ in range(2000)]
    for part, values in {
        "everyone": [each.everyone[1] for each in draws],
        "inputs": [each.inputs["y"] for each in draws],
    }.items():
        assert np.std(values) == pytest.approx(draws[0].noise[part], rel=0.04)
    assert 0.002 < np.mean([bool(each.groups) for each in draws]) <= 0.015  # a tenth of δ


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "noise"), [(1000, 1), (2000, 4), (20_000, 30)])
def test_the_intervals_cover_the_truth_and_a_shift_is_named_only_where_there_is_one(rows, noise):
    rng, selected = np.random.default_rng(0), np.array([[0, 1], [0, 1]])
    groups, labels, chosen, logits, _ = simulated(rng, 2_000_000)
    small, large = chosen[groups == "b"].mean(), chosen[groups == "a"].mean()
    truths = [small, small / large, chosen[~labels].mean(), roc_auc_score(labels, logits)]
    covered, false_alarms, found = [], 0, 0
    for _ in range(300):
        counts = released(rng, rows, noise)
        estimates = (
            counts.rate("b", selected),
            counts.ratio("b", "a", selected),
            counts.rate(None, selected, [[1, 1], [0, 0]]),
            counts.auc(),
        )
        covered.append([each.low <= truth <= each.high for each, truth in zip(estimates, truths, strict=True)])
        false_alarms += len(counts.shifts([COLUMN], [simulated(rng, 5000)[-1]]))
        found += len(counts.shifts([COLUMN], [simulated(rng, 5000, drift=0.5)[-1]]))
    assert np.mean(covered, axis=0).min() >= 0.92
    assert (false_alarms <= 3, found >= 290) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "steps", "noise"), [(0.013, 763, 0.75), (0.03, 1250, 5), (0.5, 4, 2), (1, 10, 8)])
def test_the_counts_tell_less_than_training_at_every_epsilon_by_another_accountant(rate, steps, noise):
    on_counts = accountant.noise_for_test_rows(accountant.account(BudgetQuery(rate, steps, None, noise, 1e-5)))
    training = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(noise))

    def deltas(in_training, in_test):
        composed = dp_accounting.pld.PLDAccountant()
        for event, count in ((training, steps * in_training), (dp_accounting.GaussianDpEvent(on_counts), in_test)):
            if count:
                composed.compose(event, count)
        return np.array([composed.get_delta(epsilon) for epsilon in np.linspace(0, 12, 49)])

    for exports in (1, 3):
        bound = deltas(exports, 0)
        for in_test in range(1, exports + 1):
            assert (deltas(exports - in_test, in_test) <= bound + 1e-12).all()
