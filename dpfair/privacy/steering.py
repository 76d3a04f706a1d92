"""How training towards parity divides a step's noise, and which groups are large enough to steer under it."""

import math

from dpfair.clipping import noise_left_for_gradients

_FEWEST_ROWS = 50
_MOST_ERROR = 0.1


def split_noise(noise_multiplier: float) -> tuple[float, float]:
    """Return the noise for the gradients and for the groups' counts that make one mechanism of ``noise_multiplier``.

    Both come from one batch, so they are one Gaussian mechanism with σ_eff = (σ⁻² + σ₂⁻²)^−½.
    """
    count_noise = max(5.0, 3 * noise_multiplier)
    return noise_left_for_gradients(noise_multiplier, count_noise), count_noise


def fewest_rows_to_steer(count_noise: float, sample_rate: float, steps: int) -> float:
    """Return the training rows with which noise moves a group's rate, over the averaged steps, by ten points."""
    noise_on_mean_count = 0.8 * count_noise / math.sqrt(steps / 2)
    return max(_FEWEST_ROWS, noise_on_mean_count / _MOST_ERROR / sample_rate)
