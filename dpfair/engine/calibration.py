"""Making a private network's scores into probabilities, from one noisy histogram of them.

Clipping makes a network too sure of itself. A slope and a shift on its logit (Platt, 1999) undo that, change no
ranking, and become part of the last layer.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

_EDGES = 3 * np.sinh(np.linspace(-2, 2, 25))
_CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2
SHAPE = (2, len(_CENTRES))
_USUAL_CHANGE = np.array([0.5, 1.0])
"""Of the slope's logarithm and of the shift. Where noise drowns the counts, the scores stay as they are."""


def histogram(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count the rows by label and by fixed bins of their logit. A row is in one count."""
    bins = np.searchsorted(_EDGES[1:-1], logits)
    return np.bincount(labels.astype(int) * len(_CENTRES) + bins, minlength=2 * len(_CENTRES)).reshape(SHAPE)


def slope_and_shift(noisy_counts: np.ndarray, noise: float) -> tuple[float, float]:
    """Fit the map under which each bin's probability is its share of positives. The slope is always positive."""
    negatives, positives = noisy_counts
    rows = np.maximum(negatives + positives, 0)

    def misses(change: np.ndarray) -> np.ndarray:
        p = expit(np.exp(change[0]) * _CENTRES + change[1])
        variance = noise**2 * (p**2 + (1 - p) ** 2) + rows * p * (1 - p) + 1
        return np.append(((1 - p) * positives - p * negatives) / np.sqrt(variance), change / _USUAL_CHANGE)

    log_slope, shift = least_squares(misses, np.zeros(2), bounds=([-4, -20], [4, 20])).x
    return float(np.exp(log_slope)), float(shift)
