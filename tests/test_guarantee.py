"""The audit and the export."""

import json
import re
from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest

from dpfair.data import catalog
from dpfair.data.encoding import encode_split
from dpfair.engine.canaries import audit, audit_with_controls
from dpfair.engine.random_streams import RandomStreams
from dpfair.errors import DataError
from dpfair.jobs.base import Progress
from dpfair.jobs.export import ExportJob
from dpfair.privacy.attacks import Audit, lower_bound
from dpfair.settings.setting import Network, Privacy, Setting
from dpfair.store.receipts import receipt_for
from dpfair.views.privacy import audit_sentences

SMALL = Setting(Network(batch_size=64, epochs=3, hidden_blocks=2), Privacy(noise_multiplier=1))
SCHEMA = {
    "income": {"low": 30, "high": 70},
    "Debt": {"low": -3, "high": 3},
    "job": ["Clerk", "cook", "pilot"],
    "town": ["north", "south"],
    "sex": ["female", "male"],
}


def export(workspace, dataset, folder, schema):
    workspace.save(dataset)
    job = ExportJob(dataset.about.name, SMALL, str(folder), schema)
    job.run(workspace, Progress(job.estimate(workspace)))


def test_the_bound_matches_the_papers_examples():
    assert lower_bound(100, 100, 75, 0) == pytest.approx(0.7022, abs=1e-4)
    assert lower_bound(1000, 100, 75, 1e-4) == pytest.approx(0.6730, abs=1e-4)
    assert lower_bound(1000, 100, 50, 1e-5) == lower_bound(10, 0, 0, 1e-5) == 0


def audit_adult(workspace, epsilon=5, how=audit):
    setting, examples = (
        Setting(Network(), Privacy(epsilon)),
        encode_split(catalog.load("adult", workspace.data_dir), True).examples,
    )
    return how(examples, setting, receipt_for(workspace.store, setting, len(examples.labels)))


def test_the_audit_finds_some_leakage_and_less_than_is_claimed(workspace):
    found = audit_adult(workspace)
    assert (found.canaries, found.guesses) == (5000, 1000)
    assert 0.5 < found.epsilon_lower_bound < found.epsilon <= 5


def test_the_audit_catches_missing_noise(workspace, monkeypatch):
    monkeypatch.setattr(RandomStreams, "noise", lambda self, out: out.zero_())
    found = audit_adult(workspace)
    assert found.refuted
    assert found.epsilon_lower_bound == pytest.approx(5.67, abs=0.01)


@pytest.mark.slow
def test_the_audit_catches_a_sampler_that_takes_too_many(workspace, monkeypatch):
    honest = RandomStreams.batch
    monkeypatch.setattr(RandomStreams, "batch", lambda self, population, rate: honest(self, population, 8 * rate))
    assert audit_adult(workspace).refuted


@pytest.mark.slow
def test_the_audit_says_that_it_cannot_test_a_claim_above_its_ceiling(workspace, monkeypatch):
    monkeypatch.setattr(RandomStreams, "noise", lambda self, out: out.zero_())
    conclusion, _, reason = audit_sentences(audit_adult(workspace, 10, audit_with_controls))
    assert conclusion == "The audit cannot test this guarantee."
    assert "at least 5.67, so an engine with no noise at all would pass" in reason


@pytest.mark.slow
def test_the_audit_says_how_large_a_fault_it_could_miss(workspace):
    found = audit_adult(workspace, 5, audit_with_controls)
    assert [control.epsilon_lower_bound > found.epsilon for control in found.controls][:1] == [False]
    assert found.controls[-1].epsilon_lower_bound > found.epsilon
    conclusion, _, limit = audit_sentences(found)
    assert conclusion == "The audit does not contradict the guarantee."
    assert re.search(r"but passed training with 1/\d of the claimed noise", limit)


def test_an_audit_stored_without_controls_opens_and_says_what_it_lacks():
    stored = {"epsilon": 4.9, "epsilon_lower_bound": 1.5, "canaries": 5000, "guesses": 1000, "correct": 850}
    found = Audit.from_json(stored, 1e-5)
    assert found.ceiling == pytest.approx(5.67, abs=0.01)
    assert "run it again" in audit_sentences(found)[-1]
    assert not Audit.from_json({**stored, "epsilon": 10}, 1e-5).can_test


def test_a_poor_export_is_warned_of_by_the_command_and_on_its_card(cli, tmp_path):
    untaught = ["--noise", 0.5, "--epochs", 1, "--learning-rate", 1e-5]
    rows = made_up.frame(6000).assign(paid=np.arange(6000) % 20 == 0)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    result = cli("export", file, "--target", "paid", "--sensitive", "sex", *untaught, "-o", tmp_path / "model")
    card = (tmp_path / "model" / "MODEL_CARD.md").read_text(encoding="utf-8")
    for shown in (result.err, card.partition("## Privacy")[0]):
        assert "must not be read as probabilities" in shown
    assert (warnings := json.loads((tmp_path / "model" / "summary.json").read_bytes())["warnings"])
    assert [warning for warning in warnings if warning not in card] == []


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["fitted", "public"])
def test_the_card_says_whether_epsilon_covers_the_encoding(workspace, tmp_path, schema):
    export(workspace, dataset := made_up.dataset(), tmp_path / "model", schema)
    card = (tmp_path / "model" / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert ("ε does not cover `encoding.json`" in card) == (schema is None)
    assert "The number of rows trained on" in card
    assert dataset.info.fingerprint not in card


def test_exports_never_draw_seeded_randomness_and_a_public_encoding_ignores_the_rows(
    workspace, tmp_path, monkeypatch, cache
):
    for seeded in ("noise", "_batch_bits"):
        monkeypatch.setattr(RandomStreams, seeded, lambda *_: pytest.fail("drew from a seeded generator"))
    for folder, seed in (("a", 0), ("b", 0), ("c", 1)):
        export(workspace, made_up.dataset(seed=seed), tmp_path / folder, SCHEMA)
    assert (tmp_path / "a/model.safetensors").read_bytes() != (tmp_path / "b/model.safetensors").read_bytes()
    first, other = (json.loads((tmp_path / folder / "encoding.json").read_bytes()) for folder in "ac")
    assert first | {"reference": None} == other | {"reference": None}  # which comes from the card's noisy counts
    assert not list(cache.rglob("runs"))


def test_the_ledger_records_whether_an_exports_encoding_is_covered(workspace, tmp_path):
    for folder, schema in (("a", SCHEMA), ("b", None)):
        export(workspace, made_up.dataset(), tmp_path / folder, schema)
    records = workspace.open_rows(made_up.dataset()).ledger().records
    assert ["the encoding" in record.not_covered for record in records] == [False, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"income": ["a"]}, "is a number"),
        ({"job": {"low": 0, "high": 1}}, "is a category"),
        ({"income": {"low": 1, "high": 1}}, "income"),
    ],
)
def test_a_wrong_schema_is_named_and_writes_nothing(workspace, tmp_path, change, cause):
    with pytest.raises(DataError, match=cause):
        export(workspace, made_up.dataset(), tmp_path / "model", SCHEMA | change)
    with pytest.raises(DataError, match="lacks these input columns: income"):
        export(workspace, made_up.dataset(), tmp_path / "model", {})
    assert not (tmp_path / "model").exists()


def test_the_card_names_no_group_that_only_training_rows_have(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("dpfair.data.splits.held_out_in_secret", lambda count: np.arange(count) >= 400)
    dataset = made_up.dataset()
    sensitive = pd.DataFrame({"sex": pd.Categorical(["Secret", *dataset.sensitive["sex"][1:]])})
    export(workspace, replace(dataset, sensitive=sensitive), tmp_path / "model", SCHEMA)
    assert not any(b"Secret" in file.read_bytes() for file in (tmp_path / "model").iterdir())
