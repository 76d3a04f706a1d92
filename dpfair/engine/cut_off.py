"""An exported model's cut-off: the logit above which a wanted share of the training rows lies."""

import numpy as np

_WIDEST = 16.0
_SAME_SCORE = 1e-4
"""Logits this close may differ by rounding alone, so no cut-off goes between them."""


def from_noisy_counts(logits: np.ndarray, share_above: float, noise: np.ndarray) -> float:
    """Halve a fixed range once for each draw of noise, by one noisy count. A row moves a count by less than 1."""
    low, high = -_WIDEST, _WIDEST
    for added in noise:
        middle = (low + high) / 2
        if excess(logits, middle, share_above) + added > 0:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def excess(logits: np.ndarray, cut_off: float, share_above: float) -> float:
    """Return how many more rows lie above a cut-off than are wanted."""
    return np.count_nonzero(logits > cut_off) - share_above * len(logits)


def exact(logits: np.ndarray, share_above: float) -> float:
    """Return the point between two scores that comes nearest to the share. No ε covers it."""
    padded = np.concatenate([[logits.min() - 1], np.sort(logits), [logits.max() + 1]]).astype(float)
    rows_below = np.flatnonzero(np.diff(padded) > _SAME_SCORE)
    nearest = rows_below[np.argmin(np.abs(len(logits) * (1 - share_above) - rows_below))]
    return float(padded[nearest : nearest + 2].mean())
