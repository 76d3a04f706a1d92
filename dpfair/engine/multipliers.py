"""Training towards parity: a Lagrange multiplier for each group, which moves by noisy counts alone.

A group that is selected too often gets a positive multiplier, which pushes its rows near the cut-off downwards. That
push is part of each row's gradient, and is clipped with it. Arrays are shaped (runs, rows) or (runs, groups).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from dpfair.settings.constraint import PARITY, Constraint

STEP, LARGEST, CUT_OFF_STEP = 0.05, 3.0, 0.2
_RATE_MEMORY = 0.9


def steered_groups(constraint: Constraint, groups: np.ndarray, group_count: int, labels: np.ndarray) -> np.ndarray:
    """Return each row's group, or ``group_count`` for a row that the constraint is not about."""
    if constraint.notion == PARITY:
        return groups
    return np.where(labels == constraint.favours_positive, groups, group_count)


class Multipliers:
    """The multipliers of a stack's runs. Nothing here reads a row except ``added_slopes`` and ``counts``."""

    def __init__(
        self, constraints: Sequence[Constraint], group_count: int, count_noise: np.ndarray, fewest_in_batch: np.ndarray
    ) -> None:
        runs = len(constraints)
        self.values = np.zeros((runs, group_count + 1))
        """The last is for the rows that are not steered, and stays 0."""
        self.cut_off = np.zeros((runs, 1))
        """The logit above which a row counts as selected. It moves only where a share is to be selected."""
        self._selection_rate = constraints[0].selection_rate
        self._half_tolerance = np.array([[constraint.tolerance / 2] for constraint in constraints])
        self._count_noise, self._fewest_in_batch = count_noise, fewest_in_batch
        self._mean_sizes, self._steps = np.zeros((runs, group_count)), 0
        self._shared_rate = np.full((runs, 1), 0.5)

    def added_slopes(self, logits: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the slope at each row's logit of its group's multiplier times a smooth step at the cut-off."""
        selected = expit(logits - self.cut_off)
        return np.asarray(4 * np.take_along_axis(self.values, groups, axis=1) * selected * (1 - selected))

    def counts(self, logits: np.ndarray, groups: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Count a batch's rows by group and decision, shaped (runs, 2 × (groups + 1)). A row is in one count."""
        cells, size = 2 * groups + (logits > self.cut_off), 2 * self.values.shape[1]
        return np.array([np.bincount(*of_run, minlength=size) for of_run in zip(cells, present, strict=True)])

    def update(self, noisy_counts: np.ndarray, expected_size: float) -> None:
        """Move each multiplier by how far its group's rate is from the others', less the tolerance."""
        selected, sizes = noisy_counts[:, 1::2], noisy_counts[:, 0::2] + noisy_counts[:, 1::2]
        if self._selection_rate:
            excess = (selected - self._selection_rate * sizes).sum(axis=1, keepdims=True) / expected_size
            self.cut_off += CUT_OFF_STEP * excess.clip(-1, 1)
        selected, sizes = selected[:, :-1], sizes[:, :-1]
        self._steps += 1
        self._mean_sizes += (sizes - self._mean_sizes) / self._steps
        is_steered = self._mean_sizes >= self._fewest_in_batch
        weights = self._mean_sizes * is_steered
        total = weights.sum(axis=1, keepdims=True) + 1e-9

        excess = selected - self._shared_rate * sizes
        values = self.values[:, :-1]
        allowed = np.sign(values) * self._half_tolerance * self._mean_sizes
        values += STEP * (excess - allowed) / np.maximum(self._mean_sizes, np.maximum(self._count_noise, 1))
        values -= (values * weights).sum(axis=1, keepdims=True) / total
        values[:] = values.clip(-LARGEST, LARGEST) * is_steered

        rate_error = (excess * is_steered).sum(axis=1, keepdims=True) / total
        self._shared_rate = (self._shared_rate + (1 - _RATE_MEMORY) * rate_error).clip(0, 1)
