"""What a privacy curve allows the best possible attacker who asks whether one row was trained on."""

import math

import numpy as np

from dpfair.privacy.receipt import Budget


def best_guess(budget: Budget) -> float:
    """Return the attacker's highest chance of a right answer from even odds: (1 + δ(0)) / 2."""
    epsilon, delta = np.array(budget.curve).T
    return float(np.min((np.exp(epsilon) + delta) / (np.exp(epsilon) + 1)))


def hit_rate(budget: Budget, false_alarms: np.ndarray | float) -> np.ndarray:
    """Return the highest share of training rows found, at each share of outsiders who are wrongly accused."""
    epsilon, delta = np.array(budget.curve).T
    alarms = np.asarray(false_alarms, dtype=float)[..., None]
    bounds = np.minimum(delta + np.exp(epsilon) * alarms, 1 - np.exp(-epsilon) * (1 - delta - alarms))
    return np.minimum(bounds.min(axis=-1), 1.0)


def out_of_a_hundred(bound: float) -> int:
    """Return a bound on a chance as a count out of 100, rounded up so that it is still a bound."""
    return math.ceil(100 * bound - 1e-9)


def best_auc(budget: Budget) -> float:
    """Return the highest AUC of any attack: the area under ``hit_rate``, taken from above."""
    false_alarms = np.linspace(0, 1, 2001)[1:]
    return float(hit_rate(budget, false_alarms).mean())
