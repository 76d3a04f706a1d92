"""ε from σ and σ from ε, by Opacus's PRV accountant, with RDP where PRV cannot cope."""

import logging
import math
import warnings
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq

from dpfair.errors import SettingError
from dpfair.privacy.receipt import Budget
from dpfair.specs import LIMITS, checked

_root_handlers = logging.root.handlers[:]
from opacus.accountants.analysis import prv, rdp  # noqa: E402

logging.root.handlers[:] = _root_handlers  # importing Opacus configures root logging

# Opacus's own orders stop at 63, too low for ε ≤ 0.1; above 1024 its binomials overflow.
_ORDERS = np.array([1.1, 1.25, 1.5, 1.75, 2.5, 3.5, 4.5, *np.unique(np.geomspace(2, 1024, 36).round())])
_RELATIVE_ERROR = 0.002  # PRV's margin as a share of ε: its default, an absolute 0.01, swamps a small ε
_MAX_POINTS = 2**20  # PRV's grid; beyond this it takes seconds and gigabytes
_CURVE_POINTS = 33


@lru_cache(maxsize=256)
def spend(sample_rate: float, steps: int, noise_multiplier: float, delta: float) -> Budget:
    """An upper bound on the ε that this much noise spends: the smaller of PRV's and RDP's."""
    q, steps, delta = checked("sample_rate", sample_rate), checked("steps", steps), checked("delta", delta)
    sigma = checked("noise_multiplier", noise_multiplier)
    divergences = _divergences(q, steps, sigma)
    epsilon = _rdp_epsilon(divergences, delta)
    if by_prv := _prv(q, steps, sigma, delta, epsilon):
        return Budget(by_prv[0], delta, sigma, q, steps, "prv", by_prv[1])
    curve = tuple((at, _rdp_delta(divergences, at)) for at in _curve_grid(epsilon))
    return Budget(epsilon, delta, sigma, q, steps, "rdp", curve)


def calibrate(sample_rate: float, steps: int, target_epsilon: float, delta: float) -> Budget:
    """The noise that spends from 99% to 100% of ``target_epsilon``."""
    q, steps, delta = checked("sample_rate", sample_rate), checked("steps", steps), checked("delta", delta)
    target = checked("target_epsilon", target_epsilon)
    _, least, most = LIMITS["noise_multiplier"]
    low, high = math.log(least), math.log(most)

    def rdp_excess(log_sigma: float) -> float:
        return _rdp_epsilon(_divergences(q, steps, math.exp(log_sigma)), delta) - target

    # RDP is cheap and a little loose, so its answer starts a secant search on log ε against log σ.
    by_rdp = rdp_excess(high) < 0
    if rdp_excess(low) > 0 and (by_rdp or spend(q, steps, most, delta).epsilon < target):
        x, slope, previous = brentq(rdp_excess, low, high, xtol=0.02) if by_rdp else high, -2.0, None
        for _ in range(30):
            budget = spend(q, steps, min(most, max(least, float(f"{math.exp(x):.5g}"))), delta)
            if 0.99 * target <= budget.epsilon <= target:
                return budget
            miss = math.log(max(budget.epsilon, 1e-9) / (0.996 * target))
            low, high = (x, high) if miss > 0 else (low, x)
            if previous and x != previous[0]:
                slope = min((miss - previous[1]) / (x - previous[0]), -0.1)
            previous, x = (x, miss), x - miss / slope
            x = x if low < x < high else (low + high) / 2
    raise SettingError(
        f"No noise σ from {least:g} to {most:g} spends ε = {target:g} at δ = {delta:g}, with sample rate "
        f"{q:.3g} and {steps:,} steps. Choose another ε or δ, or give σ instead."
    )


def _divergences(q: float, steps: int, sigma: float) -> np.ndarray:
    return np.asarray(rdp.compute_rdp(q=q, noise_multiplier=sigma, steps=steps, orders=_ORDERS.tolist()))


def _rdp_epsilon(divergences: np.ndarray, delta: float) -> float:
    """Balle et al.'s (2020) conversion, at the best order."""
    epsilons = divergences - np.log(delta * _ORDERS) / (_ORDERS - 1) + np.log1p(-1 / _ORDERS)
    return max(0.0, float(np.nanmin(epsilons)))


def _rdp_delta(divergences: np.ndarray, epsilon: float) -> float:
    logs = (_ORDERS - 1) * (divergences - epsilon + np.log1p(-1 / _ORDERS)) - np.log(_ORDERS)
    return math.exp(min(0.0, float(np.nanmin(logs))))


def _curve_grid(epsilon: float) -> list[float]:
    """Values of ε, dense near zero, where the curve bends most."""
    return [float(f"{at:.4g}") for at in min(epsilon, 20) * np.linspace(0, 1, _CURVE_POINTS) ** 2]


def _prv(
    q: float, steps: int, sigma: float, delta: float, rdp_epsilon: float
) -> tuple[float, tuple[tuple[float, float], ...]] | None:
    """PRV's ε and privacy curve, margins included; None where it fails or does not beat RDP."""
    delta_error = delta / 1000
    variable = prv.PoissonSubsampledGaussianPRV(q, sigma)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        reach = prv.compute_safe_domain_size([variable], [steps], _RELATIVE_ERROR * rdp_epsilon, delta_error)
        meshes_in_error = math.sqrt(steps * math.log(12 / delta_error) / 2)
        error = max(_RELATIVE_ERROR * rdp_epsilon, 2 * reach / _MAX_POINTS * meshes_in_error)
        if reach > 600 or error > min(1.0, 0.2 * rdp_epsilon):  # exp overflows; the margin eats the gain
            return None
        # A grid of 2ⁿ points, which only shrinks the error, keeps the Fourier transform fast.
        half = 2 ** math.ceil(math.log2(reach * meshes_in_error / error) - 1e-9)
        mesh = reach / (half - 1)
        error = mesh * meshes_in_error
        try:
            domain = prv.Domain(-reach, reach + mesh, 2 * half)
            truncated = prv.TruncatedPrivacyRandomVariable(variable, domain.t_min, domain.t_max)
            composed = prv.compose_heterogeneous([prv.discretize(truncated, domain)], [steps])
            epsilon = float(composed.compute_epsilon(delta, delta_error, error)[2])
        except (RuntimeError, ValueError, IndexError):
            return None
    # The transform's rounding grows with the steps; a δ near it would be read off noise.
    if not 0 < epsilon < rdp_epsilon or delta < 1e-13 * steps:
        return None
    losses, mass = composed.domain.ts, composed.pmf
    tail, weighted_tail = (np.cumsum(terms[::-1])[::-1] for terms in (mass, mass * np.exp(-losses)))
    curve = []
    for at in _curve_grid(epsilon):
        first = np.searchsorted(losses, at - error)
        bound = tail[first] - math.exp(at - error) * weighted_tail[first] + delta_error
        curve.append((at, min(1.0, float(f"{bound * 1.0001:.5g}"))))  # rounded upwards
    return epsilon, tuple(curve)
