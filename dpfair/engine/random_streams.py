"""A run's randomness: initial weights, Poisson batches, dropout and noise."""

import math
import os
import secrets
from collections import defaultdict, deque

import numpy as np
import torch

from dpfair.data.people import People

_BATCHES_AHEAD = 16


class RandomStreams:
    """Random numbers that depend on the seed alone. Each use has its own stream, so that none shifts another."""

    def __init__(self, seed: int) -> None:
        *streams, noise = np.random.SeedSequence(seed).spawn(4)
        self._weights, self._batches, self._dropout = (np.random.SFC64(stream) for stream in streams)
        self.generator = torch.Generator().manual_seed(int(noise.generate_state(1)[0]))
        self._drawn_ahead: dict[tuple[int, float], deque[np.ndarray]] = defaultdict(deque)

    def initial(self, count: int) -> np.ndarray:
        """Draw numbers for the initial weights, uniform on (−1, 1)."""
        return 2 * _uniform(self._weights.random_raw(count)) - 1

    def batch(self, population: int, sample_rate: float) -> np.ndarray:
        """Draw a Poisson batch: each row's position independently with probability ``sample_rate``, in order.

        The gaps between sampled rows are geometric, so this takes time in proportion to the batch.
        """
        if sample_rate >= 1:
            return np.arange(population)
        rows = self._next_positions(population, sample_rate) - 1
        while rows[-1] < population:
            rows = np.concatenate([rows, rows[-1] + self._next_positions(population, sample_rate)])
        return rows[: rows.searchsorted(population)]

    def rows(self, people: People | None, population: int, sample_rate: float) -> np.ndarray:
        """Draw a Poisson batch of rows or, given people, of them, with one random row of each."""
        batch = self.batch(population, sample_rate)
        return people.one_row_each(self.uniform(len(batch)), batch) if people else batch

    def uniform(self, count: int) -> np.ndarray:
        return _uniform(self._batch_bits(count))

    def dropout_bits(self, shape: tuple[int, ...]) -> np.ndarray:
        """Draw a uniform int16 for each unit. A run drops the units whose number is below its dropout's cut-off."""
        count = math.prod(shape)
        return self._dropout.random_raw(-(-count // 4)).view(np.int16)[:count].reshape(shape)

    def noise(self, out: torch.Tensor) -> None:
        """Fill a CPU tensor with standard normal numbers."""
        out.normal_(generator=self.generator)

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        """Draw standard normal numbers in double precision, to add to counts."""
        self.noise(out := torch.empty(shape, dtype=torch.float64))
        return out.numpy()

    def _next_positions(self, population: int, sample_rate: float) -> np.ndarray:
        """Return the running sum of nearly always enough gaps for a batch. Several are drawn at once, for speed."""
        drawn = self._drawn_ahead[population, sample_rate]
        if not drawn:
            expected = population * sample_rate
            count = int(expected + 4 * math.sqrt(expected)) + 4
            uniform = self.uniform(_BATCHES_AHEAD * count).reshape(_BATCHES_AHEAD, count)
            gaps = np.floor(np.log(uniform) / math.log1p(-sample_rate)) + 1
            drawn.extend(gaps.cumsum(axis=1).astype(np.int64))
        return drawn.popleft()

    def _batch_bits(self, count: int) -> np.ndarray:
        return self._batches.random_raw(count)


class SecureRandomStreams(RandomStreams):
    """Batches and noise from the operating system's cryptographic generator, which nobody can replay."""

    def __init__(self) -> None:
        super().__init__(secrets.randbits(128))  # weights and dropout, on which the guarantee does not rest

    def noise(self, out: torch.Tensor) -> None:
        # A sum of four draws in double precision, so that the set of floats that one draw can give does not
        # betray the value under the noise (Holohan and Braghin, 2021).
        uniform = torch.from_numpy(self.uniform(4 * out.numel()))
        out.copy_(torch.special.ndtri(uniform).view(4, *out.shape).sum(0) / 2)

    def _batch_bits(self, count: int) -> np.ndarray:
        return np.frombuffer(os.urandom(8 * count), dtype=np.uint64)


def _uniform(bits: np.ndarray) -> np.ndarray:
    """Turn random 64-bit integers into numbers that are uniform on the open interval (0, 1)."""
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) * 2.0**-52
