"""The bootstrap's weights. They depend on the counts alone, so every arm on the same rows is paired."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

RESAMPLES = 1000
_MAX_UNITS = 20_000


@dataclass(frozen=True)
class Resampler:
    """How often each resample draws each unit of one group: ``weights`` is (resamples, units).

    A unit is a row. Only when the test rows outnumber ``_MAX_UNITS`` are a large group's rows dealt at random
    into bundles and drawn together, which has the same variance and keeps time and memory bounded.
    """

    weights: np.ndarray
    dealing: np.ndarray | None
    """The order in which rows are dealt into bundles; None where each row is its own unit."""

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """Sum terms shaped (..., rows) in each resample, giving (resamples, ...)."""
        flat = terms.reshape(math.prod(terms.shape[:-1]), terms.shape[-1]).astype(np.float32)
        if self.dealing is not None:
            starts = np.linspace(0, len(self.dealing), self.weights.shape[1], endpoint=False).astype(int)
            flat = np.add.reduceat(flat[:, self.dealing], starts, axis=1)
        return (self.weights @ flat.T).reshape(RESAMPLES, *terms.shape[:-1])


@lru_cache(maxsize=4)
def row_resamplers(sizes: tuple[int, ...]) -> tuple[Resampler, ...]:
    """Return a resampler for each group. Rows are redrawn within their group, so that none vanishes."""
    generator = np.random.default_rng(0)
    most = _MAX_UNITS if sum(sizes) <= _MAX_UNITS else max(200, _MAX_UNITS // len(sizes))
    return tuple(
        Resampler(_draw_counts(generator, min(size, most)), generator.permutation(size) if size > most else None)
        for size in sizes
    )


@lru_cache(maxsize=16)
def run_weights(runs: int, side: int) -> np.ndarray:
    """Return how often each resample draws each run. The two sides of a comparison draw independently.

    It draws one run fewer than there are: drawing all would understate five runs' variance by a fifth.
    """
    return np.random.default_rng([1, side]).multinomial(max(runs - 1, 1), np.full(runs, 1 / runs), RESAMPLES)


def _draw_counts(generator: np.random.Generator, size: int) -> np.ndarray:
    counts = np.zeros((RESAMPLES, size), dtype=np.float32)
    if size:
        for row, draws in zip(counts, generator.integers(size, size=counts.shape, dtype=np.uint16), strict=True):
            row[:] = np.bincount(draws, minlength=size)
    return counts
