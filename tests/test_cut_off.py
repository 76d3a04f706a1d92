"""An export's cut-off: how it is found, what ε says of it, and the loader that applies it."""

import json
import runpy

import dp_accounting
import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpfair
from dpfair.analysis.request import Request
from dpfair.engine.random_streams import RandomStreams
from dpfair.jobs import export as export_module
from dpfair.jobs.export import ExportJob
from dpfair.privacy.receipt import CUT_OFF, CUT_OFF_COUNTS
from dpfair.settings.view import View
from dpfair.store.receipts import receipt_for
from dpfair.views.exports import described_by_report

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LOANS = made_up.credit(5000).drop(columns="old")
APPROVE = View(approve=0.8, favourable="negative")
LOGITS = st.floats(-1e4, 1e4)


@pytest.fixture
def dataset(workspace):
    return workspace.add_dataset(dpfair.load(LOANS, target="default", sensitive="sex"))


@pytest.fixture
def export(workspace, dataset, tmp_path):
    def run(view, **changes):
        setting = workspace.open(dataset.about.name).setting(Request(dataset.about.name, {"epochs": 4, **changes}))
        workspace.worker.start(ExportJob(dataset.about.name, setting, str(tmp_path / "model"), view=view))
        rule = json.loads((tmp_path / "model" / "decision.json").read_bytes())
        card = (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")
        return rule, card, runpy.run_path(str(tmp_path / "model" / "load_model.py")), setting

    return run


@given(st.lists(LOGITS, max_size=30), LOGITS, LOGITS, st.floats(0.001, 0.999))
def test_one_more_row_moves_a_count_by_at_most_one(logits, added, at, share):
    without, with_it = (export_module.excess(np.array(rows), at, share) for rows in (logits, [*logits, added]))
    assert abs(with_it - without) <= 1


def test_the_search_sees_the_rows_only_through_one_noisy_count_for_each_draw(monkeypatch):
    logits, noise, counts = np.random.default_rng(0).normal(size=500), np.linspace(-40, 40, CUT_OFF_COUNTS), []
    real = export_module.excess
    monkeypatch.setattr(export_module, "excess", lambda *arguments: counts.append(real(*arguments)) or counts[-1])
    found = export_module.noisy_cut_off(logits, 0.2, noise)
    released = iter(np.add(counts, noise))
    monkeypatch.setattr(export_module, "excess", lambda *_: next(released))
    assert export_module.noisy_cut_off(None, 0.2, np.zeros(CUT_OFF_COUNTS)) == found


@pytest.mark.parametrize("spread", [0.2, 4])
def test_without_noise_the_search_finds_the_share_however_close_the_scores(spread):
    logits = np.random.default_rng(1).normal(-2, spread, 10_000)
    for found in (
        export_module.noisy_cut_off(logits, 0.2, np.zeros(CUT_OFF_COUNTS)),
        export_module.exact_cut_off(logits, 0.2),
    ):
        assert np.mean(logits > found) == pytest.approx(0.2, abs=0.002)


def test_an_exact_cut_off_never_lies_on_a_tie():
    assert export_module.exact_cut_off(np.repeat([-1.0, 0, 2], [70, 15, 15]), 0.2) == 1
    assert export_module.exact_cut_off(np.zeros(10), 0.2) > 0


def test_the_improved_network_finds_its_cut_off_within_epsilon(export, monkeypatch):
    for seeded in ("noise", "_batch_bits"):
        monkeypatch.setattr(RandomStreams, seeded, lambda *_: pytest.fail("drew from a seeded generator"))
    monkeypatch.setattr(export_module, "exact_cut_off", lambda *_: pytest.fail("read the training rows without noise"))
    monkeypatch.setattr("dpfair.data.splits.held_out_in_secret", lambda count: np.arange(count) >= 4000)
    monkeypatch.setattr("dpfair.engine.random_streams.SecureRandomStreams.normal", lambda _, shape: np.ones(shape))
    added, search = [], export_module.noisy_cut_off
    monkeypatch.setattr(export_module, "noisy_cut_off", lambda *given: added.append(given[2]) or search(*given))
    rule, card, loader, setting = export(APPROVE, preset="improved", target_epsilon=3)

    receipt = receipt_for(None, setting, 4000, finds_cut_off=True)
    accountant = dp_accounting.pld.PLDAccountant()
    for release in receipt.releases:
        event = dp_accounting.GaussianDpEvent(release.noise_multiplier)
        accountant.compose(dp_accounting.PoissonSampledDpEvent(release.sample_rate, event), release.count)
    assert accountant.get_epsilon(receipt.delta - receipt.threshold_delta) <= receipt.epsilon <= 3
    charged = receipt.releases[-1]
    assert (charged.what, [charged.noise_multiplier] * charged.count) == (CUT_OFF, added[0].tolist())
    assert f"| Noise on {CUT_OFF} | {charged.noise_multiplier:.4g}, 14 times |" in card
    assert rule["within_epsilon"]
    approved = loader["decide"](LOANS[:4000].to_dict("records"))
    assert np.mean(approved) == pytest.approx(0.8 + charged.noise_multiplier / 4000, abs=0.003)
    assert (LOANS[:4000][approved]["default"] == "yes").mean() < (LOANS["default"] == "yes").mean() - 0.05


def test_the_studys_network_says_that_its_cut_off_is_not_covered(export, workspace, dataset):
    rule, card, loader, _ = export(APPROVE, noise_multiplier=1)
    assert not rule["within_epsilon"]
    assert "ε does not cover the cut-off" in card
    assert np.mean(loader["decide"](LOANS.to_dict("records"))) == pytest.approx(0.8, abs=0.02)
    (record,) = workspace.open(dataset.about.name).ledger().records
    assert record.favourable_rate == pytest.approx(0.8, abs=0.08)


def test_without_a_share_the_stated_threshold_decides(export):
    rule, _, loader, _ = export(View(threshold=0.3), noise_multiplier=1)
    rows = LOANS[:200].to_dict("records")
    assert (rule["cut_off"], rule["approve"]) == (0.3, None)
    assert loader["decide"](rows) == [score > 0.3 for score in loader["score"](rows)]
    assert loader["decide"]([]) == []


@pytest.mark.slow
def test_a_cut_off_that_noise_puts_far_off_is_foretold_and_the_report_says_so(export, workspace, dataset, monkeypatch):
    monkeypatch.setattr(export_module, "noisy_cut_off", lambda logits, *_: float(np.median(logits)))
    export(APPROVE, preset="improved", target_epsilon=0.3)
    request = Request(dataset.about.name, {"epochs": 4, "preset": "improved", "target_epsilon": 0.3}, APPROVE)
    assert "miss the share to approve" in " ".join(workspace.open(request.data).prepare_export(request, None).warnings)
    assert "It misses the share" in described_by_report(workspace.open(request.data).answer(request))["Export"]


def test_an_export_is_judged_by_the_share_that_was_asked_for(export):
    _, card, _, _ = export(View(approve=0.01, favourable_name="x" * 24), noise_multiplier=1)
    assert "almost" not in card


def test_an_export_that_approves_the_riskiest_warns_before_and_on_its_card(cli, dataset, tmp_path):
    done = cli("export", dataset.about.name, "--noise", 1, "--epochs", 1, "--approve", 0.8, "-o", tmp_path / "model")
    assert done.err.count("the wrong way round") == 1
    assert "the wrong way round" in (tmp_path / "model" / "MODEL_CARD.md").read_text("utf-8")


def test_the_card_tells_from_its_noisy_counts_that_the_cut_off_misses(export, monkeypatch):
    monkeypatch.setattr(export_module, "noisy_cut_off", lambda logits, *_: float(np.median(logits)))
    assert "The cut-off aims at 80% approved, and gives" in export(APPROVE, preset="improved")[1]
