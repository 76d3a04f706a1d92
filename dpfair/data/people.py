"""The people behind a table's rows, where one person may have several, and how to bound each one's part in a sum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ROW, PERSON = "row", "person"
"""The units that ε can protect."""

_MOST_ROWS_COUNTED = 32
_NOTABLE_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class People:
    of_row: np.ndarray
    """Each row's person, numbered from 0 without gaps."""

    @classmethod
    def of(cls, identifiers: np.ndarray) -> "People":
        return cls(np.unique(identifiers, return_inverse=True)[1].astype(np.int32))

    @property
    def count(self) -> int:
        return len(self.sizes)

    def among(self, rows: np.ndarray) -> "People":
        return People.of(self.of_row[rows])

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each person's number of rows."""
        return np.bincount(self.of_row)

    @cached_property
    def _rows_and_starts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.argsort(self.of_row, kind="stable"), self.sizes.cumsum() - self.sizes

    def one_row_each(self, uniform: np.ndarray | float = 0.0, persons: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return one row of each of these persons, chosen by a number from 0 to under 1. With 0, it is the first."""
        rows, starts = self._rows_and_starts
        return np.asarray(rows[starts[persons] + (uniform * self.sizes[persons]).astype(int)])

    def weights(self, noise: float) -> tuple[np.ndarray, float]:
        """Return a weight for each row in a noisy count, and the most that one person's weights add up to.

        A row weighs 1, unless its person has more rows than that bound. Noise grows with the bound, so it is as high as
        keeps the noise under a hundredth of the people. It depends on their number alone, which is public.
        """
        bound = float(np.clip(_NOTABLE_ERROR * self.count / noise, 1, _MOST_ROWS_COUNTED))
        return np.minimum(1, bound / self.sizes)[self.of_row], bound


def weights_of(people: People | None, rows: int, noise: float) -> tuple[np.ndarray, float]:
    """Do as ``People.weights`` does. Where each row is protected by itself, all weigh 1."""
    return (np.ones(rows), 1.0) if people is None else people.weights(noise)
