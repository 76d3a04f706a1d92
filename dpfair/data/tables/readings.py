"""Values that two conventions read differently: 1,234 as a number, 01/02/2024 as a date."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Readings:
    """Each distinct value of a column under both conventions; NaN where it makes no sense under one."""

    conventions: dict[str, np.ndarray]
    unit_clash: tuple[int, int] | None = None
    """Two values whose units differ, such as 5% and 0.05."""

    @property
    def readable(self) -> np.ndarray:
        return ~np.isnan(np.fmax(*self.conventions.values()))

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.conventions.values()
        return np.abs(first - second) > 0

    @property
    def evidence(self) -> dict[str, int]:
        """For each convention, the first value that no other can read."""
        (one, first), (other, second) = ((way, np.isnan(read)) for way, read in self.conventions.items())
        only = {one: ~first & second, other: first & ~second}
        return {way: int(mask.argmax()) for way, mask in only.items() if mask.any()}

    def read(self, way: str | None) -> np.ndarray:
        """Under this convention where it applies, and under the other elsewhere."""
        either = np.fmax(*self.conventions.values())
        return either if way is None else np.where(np.isnan(self.conventions[way]), either, self.conventions[way])
