"""An encoding that lies within ε: the knots of each number and the common categories, found from noisy counts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from dpfair.data.encoding import MAX_CATEGORIES, Category, Encoding, Knots
from dpfair.data.matching import MISSING, canonical

AddNoise = Callable[[np.ndarray], np.ndarray]

LEVELS, _BRANCHES = 7, 8
_UNIT, _LOW, _SPAN = 1000, -52.0, 96.0 + np.pi
"""The scale is asinh(1000 x), and reaches beyond ±10¹⁶. Its odd width keeps round numbers, like 0, off any edge."""
_TO_KEEP, _TO_KEEP_AT_FIRST, _TO_CUT = 2.0, 2.5, 3.0
"""How many deviations of the noise a cell's count must pass. At first, a false cell would be very far from the rest."""
_FINER = 8
"""Beside one very common value, such as 0, the other values get knots up to so many times closer."""
_FENCE = 40
"""In cells of the finest level: about 0.2% of the number."""
FEWEST_CELLS = 5
"""A quantity that spans fewer cells of the finest level gets knots that are too far apart for it."""
_WITHOUT_COUNTS = (-1.0, 0.0, *(10.0**power for power in range(7)))

MOST_KNOTS, _MOST_PRIVATE_KNOTS, _FEWEST_KNOTS = 48, 24, 6


@dataclass(frozen=True)
class _Cell:
    level: int
    position: int
    rows: float

    def at(self, share: float) -> float:
        """The number that lies this share of the way through the cell."""
        return float(np.sinh(_LOW + _SPAN * (self.position + share) / _BRANCHES**self.level) / _UNIT)


def find_knots(numbers: np.ndarray, add_noise: AddNoise, noise: float, wanted: int) -> tuple[float, ...]:
    """Return about ``wanted`` knots near the quantiles. ``noise`` is the deviation that ``add_noise`` adds.

    How many numbers there are, the missing ones included, is public.
    """
    cells = _occupied_cells(numbers[~np.isnan(numbers)], add_noise, noise, few=len(numbers) / wanted / _FINER)
    if not cells:
        return _WITHOUT_COUNTS
    sizes = np.array([cell.rows for cell in cells])
    is_one_value = np.array([cell.level == LEVELS for cell in cells])
    # A very common value needs one knot, and must not use up those that the others need.
    usual_step = sizes.sum() / wanted
    weights = np.where(is_one_value, np.minimum(sizes, usual_step), sizes)
    ends = np.cumsum(weights)
    count = max(2, min(wanted, round(ends[-1] / usual_step * _FINER)))
    knots = set()
    for place in (np.arange(count) + 0.5) / count * ends[-1]:
        at = int(np.searchsorted(ends, place))
        knots.add(cells[at].at(0.5 if is_one_value[at] else 1 - (ends[at] - place) / weights[at]))
    for cell in cells:
        # Such a value is often a code, as 0 is for a grade that is not known, and so says nothing of its neighbours.
        if cell.level == LEVELS and cell.rows > 1.5 * usual_step:
            knots |= {cell.at(0.5 - _FENCE), cell.at(0.5), cell.at(0.5 + _FENCE)}
    return tuple(sorted(knots)) if len(knots) > 1 else _WITHOUT_COUNTS


def cells_between(low: float, high: float) -> float:
    """Return how many of the finest cells lie between two numbers. Within one cell, the counts tell nothing."""
    first, last = _on_scale(np.array([low, high]))
    return float(last - first)


def are_all_alike(knots: tuple[float, ...]) -> bool:
    """Say whether these knots were found around one value and nowhere else."""
    return cells_between(knots[0], knots[-1]) < 2 * _FENCE + FEWEST_CELLS


def _on_scale(numbers: np.ndarray) -> np.ndarray:
    """Return each number's place, in cells of the finest level."""
    finest = _BRANCHES**LEVELS
    with np.errstate(over="ignore"):
        return np.clip((np.arcsinh(_UNIT * numbers) - _LOW) / _SPAN * finest, 0, finest - 1)


def _occupied_cells(numbers: np.ndarray, add_noise: AddNoise, noise: float, few: float) -> list[_Cell]:
    """Return the finest cells that the noisy counts show to hold rows, in their order."""
    places = np.sort(_on_scale(numbers).astype(np.int64))
    leaves, to_cut = [], [_Cell(0, 0, np.nan)]
    for level in range(1, LEVELS + 1):
        parents, to_cut = to_cut, []
        positions = _BRANCHES * np.array([cell.position for cell in parents], int)[:, None] + np.arange(_BRANCHES)
        width = _BRANCHES ** (LEVELS - level)
        counts = np.searchsorted(places, (positions + 1) * width) - np.searchsorted(places, positions * width)
        for parent, children, noisy in zip(parents, positions, add_noise(counts), strict=True):
            sizes = np.where(noisy > (_TO_KEEP if parent.level else _TO_KEEP_AT_FIRST) * noise, noisy, 0)
            if parent.level and sizes.sum() < parent.rows / 2:  # too few to tell where in the cell they are
                leaves.append(parent)
                continue
            if parent.level:
                sizes = sizes * parent.rows / sizes.sum()
            for position, size in zip(children[sizes > 0], sizes[sizes > 0], strict=True):
                is_cut = level < LEVELS and size > max(_TO_CUT * noise, few)
                (to_cut if is_cut else leaves).append(_Cell(level, int(position), float(size)))
    return sorted(leaves, key=lambda cell: cell.at(0.5))


@dataclass(frozen=True)
class Noise:
    """The noise of the two releases, each as a multiple of what one row can move it. Without privacy, it is 0."""

    on_numbers: float
    on_categories: float
    threshold_delta: float
    normal: Callable[[tuple[int, ...]], np.ndarray]

    def adder(self, deviation: float) -> AddNoise:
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
            columns.append(Knots(name, find_knots(numbers, noise.adder(on_numbers), on_numbers, wanted)))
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


def _common_values(cells: pd.Series, add_noise: AddNoise, least: float) -> tuple[str, ...]:
    """Neither the names nor their order may depend on other rows. Missing is always listed, or it would tell too."""
    by_spelling = cells.value_counts()
    present = by_spelling[by_spelling > 0]
    counts = present.groupby(np.array([canonical(value) for value in present.index], object)).sum()
    noisy = pd.Series(add_noise(counts.to_numpy()), counts.index)
    return tuple(sorted({MISSING, *noisy[noisy > least].nlargest(MAX_CATEGORIES).index}))
