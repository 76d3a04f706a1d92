"""What a privacy curve allows the best possible attacker who asks whether one row was trained on."""

import math

import numpy as np

from dpfair.privacy.receipt import Budget


def best_guess(budget: Budget) -> float:
    """The attacker's highest chance of a right answer from even odds: (1 + δ(0)) / 2."""
    epsilon, delta = np.array(budget.curve).T
    return float(np.min((np.exp(epsilon) + delta) / (np.exp(epsilon) + 1)))


def hit_rate(budget: Budget, false_alarms: np.ndarray | float) -> np.ndarray:
    """The highest share of members found, at each share of non-members wrongly accused."""
    epsilon, delta = np.array(budget.curve).T
    alarms = np.asarray(false_alarms, dtype=float)[..., None]
    bounds = np.minimum(delta + np.exp(epsilon) * alarms, 1 - np.exp(-epsilon) * (1 - delta - alarms))
    return np.minimum(bounds.min(axis=-1), 1.0)


def in_a_hundred(budget: Budget) -> list[tuple[int, str]]:
    """Both bounds for a lay reader, rounded up since they are upper bounds: a count and its sentence."""
    right, found = (math.ceil(100 * bound - 1e-9) for bound in (best_guess(budget), float(hit_rate(budget, 0.01))))
    return [
        (
            right,
            f"Asked whether a person was in the training data, at even odds, the best possible attacker is "
            f"right at most {right} times in 100. A coin is right 50 times.",
        ),
        (
            found,
            f"An attacker who wrongly accuses only 1 outsider in 100 finds at most {found} in 100 of the people "
            "who were in the data. Blind guessing finds 1.",
        ),
    ]
