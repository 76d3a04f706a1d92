"""The accountant and the attack bounds against Google's dp-accounting."""

import functools
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from dp_accounting.pld import privacy_loss_distribution
from opacus.accountants.analysis import rdp

from dpfair.errors import SettingError
from dpfair.privacy import accountant, receipt
from dpfair.privacy.accountant import calibrate, spend
from dpfair.privacy.receipt import Release, delta_warning
from dpfair.settings.setting import Network, Privacy, default_network, default_privacy


def oracle(q, steps, sigma, interval=1e-4):
    one_step = privacy_loss_distribution.from_gaussian_mechanism(
        sigma, sampling_prob=q, value_discretization_interval=interval
    )
    return one_step.self_compose(steps)


@pytest.mark.parametrize(
    ("q", "steps", "sigma", "delta"),
    [
        (0.04, 2249, 1.5, 1e-5),
        (0.01, 120, 0.7, 1e-5),
        (1, 2, 0.7, 1e-5),
        (0.013, 763, 12, 1e-5),
        (0.0131, 763, 0.5, 1e-5),
        (0.001, 10_000, 1, 1e-7),
        (0.3, 50, 4, 1e-3),
    ],
)
def test_epsilon_is_just_above_the_tight_value(q, steps, sigma, delta):
    budget = spend(q, steps, sigma, delta)
    tight = oracle(q, steps, sigma, 2e-5 if budget.epsilon < 1 else 2e-4).get_epsilon_for_delta(delta)
    assert budget.accountant == "prv"
    assert tight <= budget.epsilon <= 1.015 * tight


@pytest.mark.parametrize(("sigma", "delta"), [(0.1, 1e-5), (1.0, 1e-14)])
def test_rdp_stands_in_where_prv_cannot_cope(sigma, delta):
    budget = spend(0.0131, 763, sigma, delta)
    assert budget.accountant == "rdp"
    assert budget.epsilon >= oracle(0.0131, 763, sigma, 0.05 if sigma < 1 else 1e-3).get_epsilon_for_delta(
        max(delta, 1e-11)
    )
    assert 0.5 < receipt.best_guess(budget) <= 1


@pytest.mark.parametrize(
    ("q", "steps", "target"), [(0.0131, 763, 5), (0.0131, 763, 0.1), (0.03, 300, 50), (1, 10, 1), (0.0131, 763, 0.01)]
)
def test_calibration_spends_just_under_the_target(q, steps, target):
    budget = calibrate(q, steps, target, 1e-5)
    assert 0.98 * target <= budget.epsilon <= target
    assert spend(q, steps, budget.noise_multiplier, 1e-5) == budget


def composed_by_the_oracle(releases, interval=1e-4):
    """dp-accounting's privacy loss distribution of all the releases together."""
    each = [oracle(one.sample_rate, one.count, one.noise_multiplier, interval) for one in releases]
    return functools.reduce(lambda first, second: first.compose(second), each)


OTHER_RELEASES = [
    (Release("a histogram", 3.0),),
    (Release("counts by level", 25.0, count=20), Release("a sampled count", 2.0, count=50, sample_rate=0.1)),
]


@pytest.mark.parametrize("others", OTHER_RELEASES, ids=["one", "two"])
def test_other_releases_are_composed_with_the_steps(others):
    budget = spend(0.02, 500, 1.2, 1e-5, others)
    tight = composed_by_the_oracle(budget.releases)
    assert budget.releases[1:] == others
    assert tight.get_epsilon_for_delta(1e-5) <= budget.epsilon <= 1.015 * tight.get_epsilon_for_delta(1e-5)
    assert budget.epsilon > 1.1 * spend(0.02, 500, 1.2, 1e-5).epsilon
    assert [at for at, delta in budget.curve if delta < tight.get_delta_for_epsilon(at)] == []


@pytest.mark.parametrize("fault", [{"noise_multiplier": math.nan}, {"count": -1}, {"count": 0.5}, {"sample_rate": 2}])
def test_a_release_that_makes_no_sense_is_refused(fault):
    others = (replace(Release("a histogram", 3.0), **fault),)
    for account in (spend, calibrate):
        with pytest.raises(SettingError, match="must be a"):
            account(0.02, 500, 2.0, 1e-5, others)


def test_rdp_composes_other_releases_too():
    budget = spend(0.02, 500, 1.2, 1e-14, OTHER_RELEASES[0])
    assert budget.accountant == "rdp"
    assert budget.epsilon > spend(0.02, 500, 1.2, 1e-14).epsilon
    assert budget.epsilon >= composed_by_the_oracle(budget.releases, 1e-3).get_epsilon_for_delta(1e-11)


def test_calibration_leaves_the_steps_what_the_other_releases_do_not_spend():
    budget = calibrate(0.02, 500, 2, 1e-5, OTHER_RELEASES[0])
    assert 1.97 <= composed_by_the_oracle(budget.releases).get_epsilon_for_delta(1e-5) <= budget.epsilon <= 2
    with pytest.raises(SettingError, match="No noise"):
        calibrate(0.02, 500, 1, 1e-5, OTHER_RELEASES[0])  # the histogram alone spends more


@pytest.mark.parametrize("clipping", ["standard", "per-group"])
def test_the_releases_in_the_json_confirm_its_epsilon(cli, clipping):
    privacy = cli("train", "adult", "--clipping", clipping, "--json").json["privacy"]
    tight = composed_by_the_oracle([Release(**release) for release in privacy["releases"]], 2e-4)
    assert privacy["epsilon"] == pytest.approx(tight.get_epsilon_for_delta(privacy["delta"]), rel=0.015)


def test_an_unreachable_target_is_refused():
    with pytest.raises(SettingError, match="No noise"):
        calibrate(1, 10**8, 0.01, 1e-5)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -1, 0, "5", True])
@pytest.mark.parametrize("field", ["target_epsilon", "clip_norm", "delta"])
def test_nonsense_is_refused_in_words(field, bad):
    with pytest.raises(SettingError, match="must be a number from"):
        Privacy(**{"target_epsilon": 1, field: bad})


def test_attack_bounds_use_the_whole_curve():
    budget, tight = spend(0.0131, 763, 0.7166, 1e-5), oracle(0.0131, 763, 0.7166)
    even_odds = (1 + tight.get_delta_for_epsilon(0)) / 2
    assert even_odds <= receipt.best_guess(budget) <= even_odds + 0.003
    grid = np.linspace(0, 5, 200)
    hits = min(tight.get_delta_for_epsilon(at) + 0.01 * math.exp(at) for at in grid)
    assert hits <= receipt.hit_rate(budget, 0.01) <= hits + 0.002
    assert (even_odds, hits) == pytest.approx((0.656, 0.078), abs=1e-3)
    assert all(delta >= tight.get_delta_for_epsilon(at) for at, delta in budget.curve)


def test_sampling_is_exact_where_make_private_loses_a_step():
    assert Network(batch_size=100, epochs=10).sampling(9300) == (100 / 9300, 930)
    assert Network(batch_size=512, epochs=3).sampling(40) == (1, 3)


@pytest.mark.parametrize("rows", [40, 480, 16_000, 99_999, 100_000, 400_000])
def test_defaults_suit_the_size(rows):
    assert default_network(rows).sampling(rows)[1] >= 250
    assert delta_warning(default_privacy(rows).delta, rows) is None
    assert f"{rows:,} training rows" in delta_warning(1.0001 / rows, rows)


@pytest.mark.parametrize("noise", [0.4, 1.1, 6, 80])
def test_skipping_renyi_orders_changes_no_epsilon(noise):
    releases = [Release("steps", noise, 700, 0.02), Release("counts", 9.0)]
    with warnings.catch_warnings(action="ignore"):
        every, _ = rdp.get_privacy_spent(
            orders=accountant._ORDERS, rdp=accountant._divergences(releases, accountant._ORDERS), delta=1e-5
        )
    assert accountant._rdp_epsilon(releases, 1e-5) == pytest.approx(every, rel=1e-12)
