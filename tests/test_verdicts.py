"""Verdicts by simulation with known truth, and on planted data."""

from dataclasses import replace

import made_up
import numpy as np
import pytest
from scipy.stats import norm

from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, Withheld, judge
from dpfair.data.dataset import About, DatasetInfo
from dpfair.metrics.group_metrics import GroupMetrics, unmeasured_metrics
from dpfair.settings.view import View
from dpfair.views import checks, headline, phrases

FEW = (1900, 1500, 300, 200, 100)
MOSTLY_TINY = (1200, 1100, 350, 330, 240, 200, 90, 80, 70, 60, 22, 20, 9, 8, 5, 4, 3, 2)


def simulated(rng, sizes, *rates, runs=5, unsteady=0.05):
    """One arm for each list of true selection rates by group. Arms and runs share much of each row's luck.

    Each run also shifts each group's scores by a normal amount with standard deviation ``unsteady``.
    """
    groups = np.repeat(np.arange(len(sizes)), sizes)
    person, labels, arms = rng.normal(size=len(groups)), rng.integers(2, size=len(groups)), []
    for rate in rates:
        latent = 0.8 * person + 0.45 * rng.normal(size=len(groups))
        latent = latent + np.sqrt(1 - 0.8**2 - 0.45**2) * rng.normal(size=(runs, len(groups)))
        latent = latent + unsteady * rng.normal(size=(runs, len(sizes)))[:, groups]
        scores = made_up.scores(latent + np.hypot(1, unsteady) * norm.ppf(rate)[groups], labels, groups, logits=True)
        arms.append(GroupMetrics(scores, scores.selected(0.5), made_up.grouping(len(sizes)), 20))
    return arms


def findings(before, after, view=None):
    cells = tuple(map(tuple, before.scores.cells.tolist()))
    groups = tuple((name,) for name in before.grouping.names)
    info = DatasetInfo(About("x", "X", "simulated", "yes"), "training", "", "test", (), ("g",), groups, cells, cells, 0)
    arms = [Arm("Old", before.scores), Arm("New", after.scores)]
    return Findings(Comparison(info, arms, view or View()), arms[1])


def codes(found):
    return [check.code for check, _ in checks.run(found.comparison)]


@pytest.mark.slow
@pytest.mark.parametrize(("sizes", "most"), [(FEW, 1 / 10), (MOSTLY_TINY, 1 / 6)], ids=["few", "mostly tiny"])
@pytest.mark.parametrize(("old", "new", "gap"), [(0.3, 0.3, 0), (0.88, 0.95, 0), (0.2, 0.5, 0.2), (0.88, 0.96, 0.3)])
def test_equal_true_gaps_seldom_get_a_clear_verdict(sizes, most, old, new, gap):
    rng, trials = np.random.default_rng(0), 150
    below = gap * (np.arange(len(sizes)) % 4 == 2) * (1 if old > 0.5 else -1)
    verdicts = [judge(*simulated(rng, sizes, old - below, new - below)) for _ in range(trials)]
    # Labels are independent of the scores, so the true error rates are the selection rates and every AUC is ½.
    shares = {
        name: np.mean([found[name].outcome is not GapOutcome.UNCLEAR for found in verdicts]) for name in verdicts[0]
    }
    print({name: f"{share:.1%}" for name, share in shares.items()})
    assert max(shares.values()) <= most, shares


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [FEW, MOSTLY_TINY], ids=["few", "mostly tiny"])
def test_a_planted_change_of_three_tenths_is_nearly_always_found(sizes):
    rng, third = np.random.default_rng(1), np.arange(len(sizes)) == 2
    found = [
        judge(*simulated(rng, sizes, 0.7 - 0.1 * third, 0.7 - 0.4 * third))["demographic_parity"] for _ in range(30)
    ]
    assert np.mean([verdict.outcome is GapOutcome.WIDER for verdict in found]) >= 0.93


def test_no_group_is_named_by_chance_but_a_planted_loser_is():
    rng, alike = np.random.default_rng(2), np.full(18, 0.4)
    trials = [findings(*simulated(rng, MOSTLY_TINY, alike, alike, unsteady=0.25)).who_pays for _ in range(40)]
    named = [bool(found.named) for found in trials]
    assert np.mean(named) <= 0.1
    shifted = findings(*simulated(rng, MOSTLY_TINY, alike, alike + 0.4 * (np.arange(18) == 3)))
    assert shifted.who_pays.error_shift.group == "group 3"


def who_pays(sizes, newly_wrong):
    """Against a model that is always right, with so many new mistakes in each group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    labels, wrong = (
        np.arange(len(groups)) % 2,
        np.concatenate([np.arange(n) < k for n, k in zip(sizes, newly_wrong, strict=True)]),
    )
    return findings(
        *(made_up.measured(labels ^ errors, labels, groups, min_count=20) for errors in (False, wrong))
    ).who_pays


def test_the_largest_group_is_not_named_for_a_loss_that_everyone_shares():
    found = who_pays([20000, 600, 600], [400, 12, 14])
    assert found.uneven == []
    assert 14 / 600 < found.bound.size < 0.05
    assert (found.bound.metric, found.bound.fewest_rows) == ("accuracy", 0)


def test_a_group_is_named_for_what_it_loses_beyond_everyone_else():
    (loss,) = who_pays([6000, 1000, 3000], [120, 100, 60]).uneven
    assert (loss.own.group, loss.own.metric) == ("group 1", "accuracy")
    assert (loss.own.change, loss.excess.change) == pytest.approx((-100 / 1000, -100 / 1000 + 180 / 9000))


def test_the_bound_says_when_it_leaves_small_groups_out():
    assert who_pays([2000, 2000, 40], [20, 20, 1]).bound.fewest_rows == 500


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [FEW, MOSTLY_TINY], ids=["few", "mostly tiny"])
def test_a_shared_loss_seldom_names_a_group_and_the_bound_holds(sizes):
    rng, alike = np.random.default_rng(9), np.full(len(sizes), 0.4)
    trials = [findings(*simulated(rng, sizes, alike, alike - 0.1)).who_pays for _ in range(150)]
    print(f"named in {np.mean([bool(found.uneven) for found in trials]):.1%}")
    assert np.mean([bool(found.uneven) for found in trials]) <= 0.07
    assert np.mean([found.bound.size >= 0 for found in trials]) >= 0.95  # accuracy is truly ½ under both


def test_equalized_odds_from_one_rate_says_so():
    labels, groups = np.tile([0] * 5 + [1] * 30, 2), np.repeat([0, 1], 35)
    arm = made_up.measured(labels, labels, groups, min_count=20)
    assert codes(findings(arm, arm)) == ["partial-gap"]
    assert unmeasured_metrics(arm, "equalized_odds") == ["fpr"]
    assert unmeasured_metrics(replace(arm, min_count=5), "equalized_odds") == []
    assert unmeasured_metrics(replace(arm, min_count=31), "equalized_odds") == []


def test_selecting_more_people_is_called_out():
    before, _ = simulated(np.random.default_rng(3), (3000, 3000), [0.5, 0.8], [0.5, 0.8])
    shifted = replace(before, scores=replace(before.scores, values=before.scores.values + 1.2, known_aucs={}))
    found = findings(before, shifted)
    assert found.verdicts["demographic_parity"].outcome is GapOutcome.NARROWER
    assert "selection rates goes from “narrower” to “no clear change”" in headline.rule_dependence(found)[0]
    assert findings(before, shifted, View(match_selection_rate=True)).rule_dependence == found.rule_dependence
    assert findings(before, before).rule_dependence is None


def test_a_collapsed_model_is_flagged_and_never_called_narrower():
    found = findings(*simulated(np.random.default_rng(4), (2000, 2000), [0.2, 0.6], [1e-6, 1e-6]))
    parity = found.verdicts["demographic_parity"]
    assert parity.high < 0
    assert parity.outcome is GapOutcome.UNCLEAR
    assert "collapsed" in codes(found)
    assert "closer together" not in " ".join(headline.findings_in_full(found))


def test_trained_arms_need_five_runs():
    found = findings(*simulated(np.random.default_rng(5), (2000, 2000), [0.2, 0.6], [0.4, 0.4], runs=4))
    assert {verdict.outcome for verdict in found.verdicts.values()} == {GapOutcome.UNCLEAR}
    assert {verdict.withheld for verdict in found.verdicts.values()} == {Withheld.TOO_FEW_RUNS}
    assert headline.who_pays_in_full(found) == []


def test_other_rows_are_never_paired():
    before, after = simulated(np.random.default_rng(6), (50, 50), [0.5, 0.5], [0.5, 0.5])
    with pytest.raises(ValueError, match="same test rows"):
        judge(before, replace(after, scores=replace(after.scores, digest="other")))


def test_a_few_collapsed_runs_are_flagged_too():
    before, _ = simulated(np.random.default_rng(7), (2000, 2000), [0.2, 0.7], [0.2, 0.7], runs=10)
    values = before.scores.values + 99 * (np.arange(10) < 4)[:, None]
    found = findings(before, replace(before, scores=replace(before.scores, values=values, known_aucs={})))
    assert (
        phrases.reason_withheld(found.verdicts["demographic_parity"])
        == "one model selects almost everybody in 4 of 10 runs"
    )


def test_two_arms_of_one_name_are_both_measured():
    before, after = simulated(np.random.default_rng(8), (2000, 2000), [0.2, 0.2], [0.6, 0.6])
    twins = [Arm("Model", before.scores, id="old"), Arm("Model", after.scores, id="new")]
    found = Findings(replace(findings(before, after).comparison, arms=twins), twins[1])
    assert list(found.comparison.metrics) == ["old", "new"]
    assert [arm.mean("selection_rate") for arm in (found.before, found.after)] == pytest.approx([0.2, 0.6], abs=0.03)
