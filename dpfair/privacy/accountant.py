"""Compose noisy releases into one ε, or find the σ for an ε: by Opacus's PRV accountant, or by RDP where that fails.

Importing this module loads Opacus, and with it torch.
"""

import logging
import math
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from dpfair.errors import SettingError
from dpfair.privacy.card_counts import SHARE_OF_DELTA
from dpfair.privacy.receipt import GRADIENTS, Budget, BudgetQuery, Release
from dpfair.settings.option import options_of
from dpfair.settings.setting import NOISE_LIMITS, SAMPLE_RATE, STEPS, Privacy

_root_handlers = logging.root.handlers[:]
from opacus.accountants.analysis import prv, rdp  # noqa: E402

logging.root.handlers[:] = _root_handlers  # importing Opacus configures root logging

# Opacus's own orders stop at 63, too low for ε ≤ 0.1; above 1024 its binomials overflow.
_ORDERS = np.array([1.1, 1.25, 1.5, 1.75, 2.5, 3.5, 4.5, *np.unique(np.geomspace(2, 1024, 36).round())])
_RELATIVE_ERROR = 0.002  # PRV's margin as a share of ε: its default, an absolute 0.01, swamps a small ε
_MAX_POINTS = 2**20  # PRV's grid; beyond this it takes seconds and gigabytes
_CURVE_POINTS = 33
_OPTIONS = options_of(Privacy)
_ONE_AT_A_TIME = threading.RLock()
"""A page and a job often ask the same at once. The second then finds the first one's answer in the caches below."""


def account(query: BudgetQuery) -> Budget:
    """Answer a query: find σ for its target ε, or ε for its σ."""
    with _ONE_AT_A_TIME:
        if query.shares:
            return _with_shares(query)
        if query.target_epsilon is not None:
            return calibrate(query.sample_rate, query.steps, query.target_epsilon, query.delta, query.other_releases)
        return spend(query.sample_rate, query.steps, query.noise_multiplier, query.delta, query.other_releases)


def _with_shares(query: BudgetQuery) -> Budget:
    """Turn each share into a release, and compose them all. The shares only divide: ε is accounted as ever.

    Leaving out the categories below a threshold differs from a Gaussian release only if one row's own category passes
    it. The chance of that is added to δ.
    """
    set_aside = query.delta * sum(share.of_delta for share in query.shares)
    rest = replace(query, delta=query.delta - set_aside, shares=())
    if query.target_epsilon is not None:
        whole = _gaussian_mu(_OPTIONS["target_epsilon"].checked(query.target_epsilon), rest.delta) ** 2
    else:
        whole = _gaussian_mu(account(rest).epsilon, rest.delta) ** 2
        whole /= 1 - sum(share.of_budget for share in query.shares)
    releases = []
    for share in query.shares:
        noise = np.clip(math.sqrt(share.count / (share.of_budget * whole)), *NOISE_LIMITS)
        releases.append(Release(share.what, float(f"{noise:.4g}"), share.count))
    budget = account(replace(rest, other_releases=(*query.other_releases, *releases)))
    curve = tuple((epsilon, min(1.0, delta + set_aside)) for epsilon, delta in budget.curve)
    return replace(budget, delta=query.delta, curve=curve, threshold_delta=set_aside)


def noise_for_test_rows(budget: Budget | None) -> float:
    """Return the noise multiplier of a Gaussian release that tells no more about a row than training on it does.

    Its whole curve δ(ε) lies under the budget's. Its μ is also no more than that of the budget's releases if every row
    were in every batch, with the sample rate as its weight. Without a budget, and at the least, the noise is 1.
    """
    if not budget:
        return 1.0
    set_aside = SHARE_OF_DELTA * budget.delta
    pairs = (budget.epsilon, budget.delta), *budget.curve
    within_curve = (_gaussian_mu(epsilon, delta - set_aside) for epsilon, delta in pairs if set_aside < delta < 0.99)
    squares = sum(each.count * (each.sample_rate / each.noise_multiplier) ** 2 for each in budget.releases)
    return 1 / min(1.0, 0.99 * math.sqrt(squares), *within_curve)


def _gaussian_mu(epsilon: float, delta: float) -> float:
    """Return the sensitivity over the noise of the one Gaussian release that spends (ε, δ) (Balle and Wang, 2018)."""

    def excess(mu: float) -> float:
        return float(ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu)) - delta)

    return float(brentq(excess, 1e-16, 10 + 2 * math.sqrt(epsilon)))


@lru_cache(maxsize=256)
def spend(
    sample_rate: float, steps: int, noise_multiplier: float, delta: float, other_releases: tuple[Release, ...] = ()
) -> Budget:
    """Bound the ε that these steps and the other releases spend together, by the smaller of PRV's and RDP's bounds."""
    releases = [_checked(each) for each in (Release(GRADIENTS, noise_multiplier, steps, sample_rate), *other_releases)]
    sigma, steps, q = releases[0].noise_multiplier, releases[0].count, releases[0].sample_rate
    delta = _OPTIONS["delta"].checked(delta)
    rdp_epsilon = _rdp_epsilon(releases, delta)
    if by_prv := _prv(releases, delta, rdp_epsilon):
        epsilon, curve = by_prv
        return Budget(epsilon, delta, sigma, q, steps, "prv", curve, other_releases=other_releases)
    divergences = _divergences(releases, _ORDERS)
    curve = tuple((epsilon, _rdp_delta(divergences, epsilon)) for epsilon in _curve_grid(rdp_epsilon))
    return Budget(rdp_epsilon, delta, sigma, q, steps, "rdp", curve, other_releases=other_releases)


@lru_cache(maxsize=256)
def calibrate(
    sample_rate: float, steps: int, target_epsilon: float, delta: float, other_releases: tuple[Release, ...] = ()
) -> Budget:
    """Find the steps' noise at which all the releases together spend from 99% to 100% of ``target_epsilon``."""
    q, steps, delta = SAMPLE_RATE.checked(sample_rate), STEPS.checked(steps), _OPTIONS["delta"].checked(delta)
    target = _OPTIONS["target_epsilon"].checked(target_epsilon)
    other_releases = tuple(map(_checked, other_releases))
    least, most = NOISE_LIMITS
    low, high = math.log(least), math.log(most)

    def spent_at(sigma: float) -> Budget:
        return spend(q, steps, min(most, max(least, sigma)), delta, other_releases)

    def rdp_excess(log_sigma: float) -> float:
        releases = (Release(GRADIENTS, math.exp(log_sigma), steps, q), *other_releases)
        return _rdp_epsilon(releases, delta) - target

    # RDP is cheap and a little loose, so its answer starts a secant search on log ε against log σ.
    rdp_reaches_target = rdp_excess(high) < 0
    if rdp_excess(low) > 0 and (rdp_reaches_target or spent_at(most).epsilon < target):
        log_sigma = brentq(rdp_excess, low, high, xtol=0.02) if rdp_reaches_target else high
        slope, previous = -2.0, None
        for _ in range(30):
            budget = spent_at(float(f"{math.exp(log_sigma):.5g}"))
            if 0.99 * target <= budget.epsilon <= target:
                return budget
            miss = math.log(max(budget.epsilon, 1e-9) / (0.996 * target))
            if miss > 0:
                low = log_sigma
            else:
                high = log_sigma
            if previous and log_sigma != previous[0]:
                slope = min((miss - previous[1]) / (log_sigma - previous[0]), -0.1)
            previous = log_sigma, miss
            log_sigma -= miss / slope
            if not low < log_sigma < high:
                log_sigma = (low + high) / 2
    raise SettingError(
        f"No noise σ from {least:g} to {most:g} gives ε = {target:g} at δ = {delta:g}, with sample rate {q:.3g} and "
        f"{steps:,} steps. Choose another ε or δ, or set σ instead."
    )


def _checked(release: Release) -> Release:
    """Raise ``SettingError`` for a release outside the limits, since NaN or a negative count would lower ε."""
    noise_multiplier = _OPTIONS["noise_multiplier"].checked(release.noise_multiplier)
    return Release(
        release.what, noise_multiplier, STEPS.checked(release.count), SAMPLE_RATE.checked(release.sample_rate)
    )


def _divergences(releases: Sequence[Release], orders: np.ndarray) -> np.ndarray:
    """Return the Rényi divergence of all the releases together, at each order."""
    each = [
        rdp.compute_rdp(
            q=release.sample_rate,
            noise_multiplier=release.noise_multiplier,
            steps=release.count,
            orders=orders.tolist(),
        )
        for release in releases
    ]
    return np.asarray(np.sum(each, axis=0))


def _rdp_epsilon(releases: Sequence[Release], delta: float) -> float:
    """Convert Rényi divergences to ε as Balle et al. (2020) do, at the best order.

    High orders and fractional ones are slow. A divergence is positive and grows with its order, so most cannot be best.
    """
    of_delta, of_order = np.log(delta * _ORDERS) / (_ORDERS - 1), np.log1p(-1 / _ORDERS)
    best, at_least = math.inf, 0.0
    for at in np.argsort(_ORDERS % 1 > 0, kind="stable"):
        is_whole = _ORDERS[at] % 1 == 0
        if at_least * is_whole - of_delta[at] + of_order[at] < best:
            (at_least,) = np.fmax(divergence := _divergences(releases, _ORDERS[[at]]), 0)
            best = np.fmin(best, divergence[0] - of_delta[at] + of_order[at])
    return max(0.0, float(best))


def _rdp_delta(divergences: np.ndarray, epsilon: float) -> float:
    logs = (_ORDERS - 1) * (divergences - epsilon + np.log1p(-1 / _ORDERS)) - np.log(_ORDERS)
    return math.exp(min(0.0, float(np.nanmin(logs))))


def _curve_grid(epsilon: float) -> list[float]:
    """Return the values of ε at which the privacy curve is kept: dense near zero, where it bends most."""
    return [float(f"{at:.4g}") for at in min(epsilon, 20) * np.linspace(0, 1, _CURVE_POINTS) ** 2]


def _prv(
    releases: Sequence[Release], delta: float, rdp_epsilon: float
) -> tuple[float, tuple[tuple[float, float], ...]] | None:
    """Return PRV's ε and privacy curve, margins included, or None where PRV fails or does not beat RDP."""
    delta_error = delta / 1000
    variables = [prv.PoissonSubsampledGaussianPRV(each.sample_rate, each.noise_multiplier) for each in releases]
    counts = [release.count for release in releases]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        reach = prv.compute_safe_domain_size(variables, counts, _RELATIVE_ERROR * rdp_epsilon, delta_error)
        meshes_in_error = math.sqrt(sum(counts) * math.log(12 / delta_error) / 2)
        error = max(_RELATIVE_ERROR * rdp_epsilon, 2 * reach / _MAX_POINTS * meshes_in_error)
        if reach > 600 or error > min(1.0, 0.2 * rdp_epsilon):  # exp overflows; the margin eats the gain
            return None
        # A grid of 2ⁿ points, which only shrinks the error, keeps the Fourier transform fast.
        half = 2 ** math.ceil(math.log2(reach * meshes_in_error / error) - 1e-9)
        mesh = reach / (half - 1)
        error = mesh * meshes_in_error
        try:
            domain = prv.Domain(-reach, reach + mesh, 2 * half)
            truncated = [prv.TruncatedPrivacyRandomVariable(each, domain.t_min, domain.t_max) for each in variables]
            composed = prv.compose_heterogeneous([prv.discretize(each, domain) for each in truncated], counts)
            epsilon = float(composed.compute_epsilon(delta, delta_error, error)[2])
        except (RuntimeError, ValueError, IndexError):
            return None
    # The transform's rounding grows with the steps; a δ near it would be read off noise.
    if not 0 < epsilon < rdp_epsilon or delta < 1e-13 * sum(counts):
        return None
    losses, mass = composed.domain.ts, composed.pmf
    tail, weighted_tail = (np.cumsum(terms[::-1])[::-1] for terms in (mass, mass * np.exp(-losses)))
    curve = []
    for at in _curve_grid(epsilon):
        first = np.searchsorted(losses, at - error)
        bound = tail[first] - math.exp(at - error) * weighted_tail[first] + delta_error
        curve.append((at, min(1.0, float(f"{bound * 1.0001:.5g}"))))  # rounded upwards
    return epsilon, tuple(curve)
