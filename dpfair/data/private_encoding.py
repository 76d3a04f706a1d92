"""The improved preset's encoding, which is found from noisy counts and so lies within ε."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from dpfair.data import knots
from dpfair.data.encoding import MAX_CATEGORIES, Category, Encoding, Knots
from dpfair.data.matching import MISSING, canonical

MOST_KNOTS, _MOST_PRIVATE_KNOTS, _FEWEST_KNOTS = 48, 24, 6


@dataclass(frozen=True)
class Noise:
    """The noise of the two releases, each as a multiple of what one row can move it. Without privacy, it is 0."""

    on_numbers: float
    on_categories: float
    threshold_delta: float
    normal: Callable[[tuple[int, ...]], np.ndarray]

    def adder(self, deviation: float) -> knots.AddNoise:
        return lambda counts: counts + deviation * self.normal(counts.shape)


def find(features: pd.DataFrame, noise: Noise, fewest_rows: Mapping[str, int] = {}) -> Encoding:
    """Return knots for each column of numbers, and the common values of each column of categories.

    A row moves one count in each column, so the noise on a count grows with the root of the number of columns.
    """
    categorical = features.select_dtypes("category").columns
    on_numbers = noise.on_numbers * math.sqrt(features.shape[1] - len(categorical))
    on_categories = noise.on_categories * math.sqrt(len(categorical))
    wanted = knots_wanted(len(features), noise.on_numbers)
    columns: list[Category | Knots] = []
    for name in features.columns:
        if name in categorical:
            least = threshold(noise.on_categories, noise.threshold_delta, len(categorical))
            values = _common_values(
                features[name], noise.adder(on_categories), max(least, fewest_rows.get(name, 0) - 1)
            )
            columns.append(Category(name, values, pools_others=True))
        else:
            numbers = features[name].to_numpy(float)
            columns.append(Knots(name, knots.find(numbers, noise.adder(on_numbers), on_numbers, wanted)))
    return tuple(columns)


def knots_wanted(rows: int, noise_multiplier: float) -> int:
    """Each knot is an input whose weights must be learned, so there are fewer with fewer rows or more noise."""
    if not noise_multiplier:
        return max(_FEWEST_KNOTS, min(MOST_KNOTS, round(math.sqrt(rows) / 4)))
    return max(_FEWEST_KNOTS, min(_MOST_PRIVATE_KNOTS, round(0.8 * math.sqrt(rows / noise_multiplier))))


def threshold(noise_multiplier: float, delta: float, columns: int) -> float:
    """Return the count that one row's own categories pass, in any of the columns, with a chance of at most δ."""
    if not noise_multiplier:
        return 1
    return 1 - noise_multiplier * math.sqrt(columns) * NormalDist().inv_cdf(delta / columns)


def _common_values(cells: pd.Series, add_noise: knots.AddNoise, least: float) -> tuple[str, ...]:
    """Neither the names nor their order may depend on other rows. Missing is always listed, or it would tell too."""
    by_spelling = cells.value_counts()
    present = by_spelling[by_spelling > 0]
    counts = present.groupby(np.array([canonical(value) for value in present.index], object)).sum()
    noisy = pd.Series(add_noise(counts.to_numpy()), counts.index)
    return tuple(sorted({MISSING, *noisy[noisy > least].nlargest(MAX_CATEGORIES).index}))
