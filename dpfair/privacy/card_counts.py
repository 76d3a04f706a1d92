"""The one noisy histogram of an export's test rows, and all that its card and a later check estimate from it.

Exports store these counts, so the bins are frozen. docs/privacy.md says why the histogram costs no further ε.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from dpfair.data.matching import MISSING, canonical
from dpfair.data.private_encoding import threshold

SHARES = {"groups": 0.4, "everyone": 0.1, "scores": 0.2, "inputs": 0.3}
"""Each part's share of the histogram's μ². A row is in one count of each part, and in one for each input."""
SHARE_OF_DELTA = 0.1
"""For the chance of listing a group that one row alone is in."""

_SCORE_EDGES = 3 * np.sinh(np.linspace(-2, 2, 25))
SCORE_CENTRES = (_SCORE_EDGES[1:] + _SCORE_EDGES[:-1]) / 2
_MOST_EDGES, _DRAWS = 11, 4000
_FALSE_ALARMS, _LEAST_SHIFT = 0.01, 0.02

Column = Mapping[str, Any]
"""An entry of encoding.json."""


def histogram(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the rows by label and by fixed bins of their logit. A row is in one count, with its weight."""
    bins, size = np.searchsorted(_SCORE_EDGES[1:-1], logits), len(SCORE_CENTRES)
    return np.bincount(labels.astype(int) * size + bins, weights, 2 * size).reshape(2, size)


def _edges(column: Column) -> np.ndarray:
    """They come from the encoding, and so tell nothing more about any row. A very common value is always one."""
    if "knots" not in column:
        even = column["centre"] + column["scale"] * np.linspace(-2, 2, 9)
        return np.array([_rounded(edge, column["scale"] / 20) for edge in even])
    knots = column["knots"]
    rounded = [_rounded(knot, min(0.003 * abs(knot) + 1e-5, (knots[-1] - knots[0]) / 100)) for knot in knots]
    common = [knot for knot in rounded if rounded.count(knot) > 1]
    return np.union1d(np.quantile(rounded, np.linspace(0, 1, _MOST_EDGES), method="nearest"), common)


def _rounded(number: float, tolerance: float) -> float:
    shorter = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, 18)))
    return next(each for each in shorter if abs(each - number) <= tolerance)


def input_counts(column: Column, values: np.ndarray) -> np.ndarray:
    """Count an input's values, as a model has read them, in bins that end with one for blanks."""
    if "values" not in column:
        edges = _edges(column)
        return np.bincount(
            np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values)), minlength=len(edges) + 2
        )
    size = len(column["values"])
    is_blank = np.append([value == MISSING for value in column["values"]], [True, False])[values]  # -2 is a blank
    return np.bincount(np.where(is_blank, size + 1, np.where(values < 0, size, values)), minlength=size + 2)


class Estimate(NamedTuple):
    """With its 95% interval, which allows for the noise and for chance in the rows."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: np.ndarray) -> "Estimate":
        low, high = np.quantile(draws, [0.025, 0.975])
        return cls(float(value), float(min(low, value)), float(max(high, value)))


@dataclass(frozen=True)
class Shift:
    """The share of rows that has moved most clearly in one input."""

    column: str
    among: float | str | None
    """The rows whose number is at most this, or whose category is this. None for the categories that are not listed."""
    before: float
    now: float


@dataclass(frozen=True)
class CardCounts:
    """As summary.json holds them. A table of two by two has the labels down, and the predictions across."""

    groups: Mapping[str, Any]
    everyone: Any
    scores: Any
    inputs: Mapping[str, Any]
    noise: Mapping[str, float]
    """The standard deviation of the noise on each count of a part."""

    @classmethod
    def exact(
        cls, groups: np.ndarray, labels: np.ndarray, selected: np.ndarray, logits: np.ndarray, inputs: Mapping[str, Any]
    ) -> "CardCounts":
        cells = 2 * labels.astype(int) + selected
        by_group = {str(name): np.bincount(cells[groups == name], minlength=4).reshape(2, 2) for name in set(groups)}
        everyone = np.bincount(cells, minlength=4).reshape(2, 2)
        return cls(by_group, everyone, histogram(logits, labels), inputs, dict.fromkeys(SHARES, 0.0))

    def released(
        self, noise_multiplier: float, delta: float, min_count: int, normal: Callable[[tuple[int, ...]], np.ndarray]
    ) -> "CardCounts":
        """Add the noise, and keep the groups whose noisy size shows that they do not rest on one row."""
        noise = {part: noise_multiplier / math.sqrt(share) for part, share in SHARES.items()}
        noise["inputs"] *= math.sqrt(len(self.inputs))

        def noisy(counts: np.ndarray, part: str) -> Any:
            return (counts + noise[part] * normal(counts.shape)).round(1).tolist()

        groups = {name: noisy(self.groups[name], "groups") for name in sorted(self.groups, key=_natural_order)}
        least = max(min_count, threshold(2 * noise["groups"], SHARE_OF_DELTA * delta, 1) + 0.2)  # rounding adds 0.2
        return CardCounts(
            {name: counts for name, counts in groups.items() if np.sum(counts) > least},
            noisy(self.everyone, "everyone"),
            noisy(self.scores, "scores"),
            {name: noisy(counts, "inputs") for name, counts in self.inputs.items()},
            noise,
        )

    def find(self, group: str) -> str | None:
        """Return the listed group that has this name, however it is spelled."""
        wanted = list(map(canonical, group.split(" · ")))
        return next((name for name in self.groups if list(map(canonical, name.split(" · "))) == wanted), None)

    def size(self, group: str | None = None, cells: Any = 1) -> float:
        """Return about how many of a group's rows, or of all, lie in these of the four cells."""
        return float(np.sum(np.multiply(self.everyone if group is None else self.groups[group], cells)))

    def rate(self, group: str | None, counted: Any, among: Any = 1) -> Estimate:
        """Estimate the share of some of the four cells among others, each given as a mask."""
        return Estimate.of(*self._rate(group, counted, among))

    def ratio(self, group: str, reference: str, counted: Any) -> Estimate:
        (value, draws), (of_reference, its_draws) = self._rate(group, counted), self._rate(reference, counted)
        return Estimate.of(value / of_reference if of_reference else math.nan, draws / its_draws)

    def _rate(self, group: str | None, counted: Any, among: Any = 1) -> tuple[float, np.ndarray]:
        counts, part = (
            (np.array(self.everyone), "everyone") if group is None else (np.array(self.groups[group]), "groups")
        )
        rng = np.random.default_rng(0 if group is None else 1 + list(self.groups).index(group))
        sides = np.array([np.broadcast_to(each, (2, 2)) for each in (counted, among)], float)
        sides = np.array([sides[0] * sides[1], (1 - sides[0]) * sides[1]])
        totals, noise = (sides * counts).sum(axis=(1, 2)), self.noise[part] * np.sqrt(sides.sum(axis=(1, 2)))
        yes, no = rng.gamma(np.maximum(rng.normal(totals, noise, (_DRAWS, 2)), 0) + 0.5).T  # Jeffreys's interval
        totals = np.maximum(totals, 0)
        return totals[0] / totals.sum() if totals.any() else math.nan, yes / (yes + no)

    def auc(self) -> Estimate:
        """Rows in one bin of the score count as tied. The interval's upper end allows for their being in order."""

        def auc_of(negatives: np.ndarray, positives: np.ndarray, of_ties: float = 0.5) -> np.ndarray:
            right = (positives * (negatives.cumsum(-1) - (1 - of_ties) * negatives)).sum(-1)
            return np.asarray(np.clip(right / np.maximum(negatives.sum(-1) * positives.sum(-1), 1e-9), 0, 1))

        tied = self._of_scores(auc_of)
        return tied._replace(high=max(tied.high, self._of_scores(partial(auc_of, of_ties=1)).high))

    def is_worse_than_constant(self) -> bool:
        """Say whether the Brier score is above that of one score for everybody, by more than the bins can explain."""
        scores = 1 / (1 + np.exp(-SCORE_CENTRES))

        def excess(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
            rows = np.maximum((negatives + positives).sum(-1), 1)
            base_rate = np.clip(positives.sum(-1) / rows, 0, 1)
            return np.asarray(
                (negatives @ scores**2 + positives @ (1 - scores) ** 2) / rows - base_rate * (1 - base_rate)
            )

        return self._of_scores(excess).low > 0.01

    def _of_scores(self, measure: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Estimate:
        counts = np.array(self.scores)
        spread = np.sqrt(self.noise["scores"] ** 2 + np.maximum(counts, 0))
        draws = np.random.default_rng(0).normal(counts, spread, (_DRAWS, *counts.shape))
        return Estimate.of(float(measure(*counts)), measure(draws[:, 0], draws[:, 1]))

    def has_blanks(self, name: str) -> bool:
        """Say whether an input is clearly blank in some test rows, and so in about four times as many training rows."""
        return bool(self.inputs[name][-1] > 2 + 3.5 * self.noise["inputs"])

    def typical(self, column: Column) -> float | str | None:
        """Return an input's commonest category, or the edge at which half of its numbers are reached."""
        counts = np.array(self.inputs[column["name"]])
        if "values" in column:
            listed = {value: count for value, count in zip(column["values"], counts, strict=False) if value != MISSING}
            return max(listed, key=listed.__getitem__, default=None)
        edges, at_most = _edges(column), np.maximum(counts[:-1], 0).cumsum()
        return float(edges[min(at_most.searchsorted(at_most[-1] / 2), len(edges) - 1)])

    def shifts(self, columns: Sequence[Column], values: Sequence[np.ndarray]) -> list[Shift]:
        """Return the inputs in which some share of new rows has surely moved by over two points, the furthest first."""
        rows, new_rows = self.size(), len(values[0])
        if rows < 10 * self.noise["everyone"]:  # even their number is uncertain by a fifth
            return []
        found = []
        for column, each in zip(columns, values, strict=True):
            old, new = np.array(self.inputs[column["name"]]), input_counts(column, each)
            names, masks = zip(*_shares_to_compare(column), strict=True)
            bins = np.sum(masks, axis=1)
            before = np.clip(np.dot(masks, old + (rows - old.sum()) / len(old)) / rows, 0, 1)
            now = np.dot(masks, new) / new_rows
            from_noise = self.noise["inputs"] ** 2 * bins * (1 - bins / len(old))
            from_noise += (2 * self.noise["everyone"] * (bins / len(old) - now)) ** 2
            sure = np.abs(now - before) - self._margin(
                from_noise, np.maximum(before * (1 - before), now * (1 - now)), new_rows
            )
            if sure[at := int(sure.argmax())] > _LEAST_SHIFT:
                found.append(Shift(column["name"], names[at], float(before[at]), float(now[at])))
        return sorted(found, key=lambda shift: -abs(shift.now - shift.before))

    def smallest_shift(self, new_rows: int) -> float:
        """Return about how far the share below a number's median must move for ``shifts`` to name it half the time."""
        if self.size() < 10 * self.noise["everyone"]:
            return 1.0
        return _LEAST_SHIFT + float(self._margin(self.noise["inputs"] ** 2 * (_MOST_EDGES + 2) / 4, 0.25, new_rows))

    def _margin(self, from_noise: Any, spread: Any, new_rows: int) -> Any:
        """Return what noise and chance can do to a change in a share, allowing for all the shares that are compared."""
        z, rows = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / sum(map(len, self.inputs.values()))), self.size()
        return z * np.sqrt(from_noise / rows**2 + spread * (1 / rows + 1 / new_rows))


def _shares_to_compare(column: Column) -> Iterator[tuple[float | str | None, np.ndarray]]:
    """Yield each ``Shift.among`` with its mask of the bins."""
    is_category = "values" in column
    names = [*column["values"], None] if is_category else _edges(column).tolist()
    bins = np.arange(len(names) + (1 if is_category else 2))
    for at, name in enumerate(names):
        if name != MISSING:
            yield name, bins == at if is_category else bins <= at
    yield MISSING, bins == bins[-1]


def _natural_order(group: str) -> list[tuple[float, bool, str]]:
    """Order bands and codes by their numbers, and names by the alphabet."""
    parts = [(re.match(r"(under )?(-?\d+(\.\d+)?)", part), part) for part in group.split(" · ")]
    return [(float(found[2]) if found else math.inf, not (found and found[1]), part) for found, part in parts]
