"""An arm's scores, the groups they fall in, and the decisions they lead to."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.privacy.attacks import share_below


@dataclass(frozen=True)
class Grouping:
    """The groups on show, each made of one or more of the dataset's own groups."""

    names: tuple[str, ...]
    shown_as: tuple[int, ...]
    """For each of the dataset's groups, the position in ``names`` of the group that it is part of."""

    @classmethod
    def by(cls, info: DatasetInfo, column: str | None = None) -> "Grouping":
        """Group by one sensitive column or, with none, by every combination of all of them."""
        columns = list(range(len(info.sensitive)))
        if column is not None:
            wanted = column.strip().casefold()
            found = [i for i, name in enumerate(info.sensitive) if name.casefold() == wanted]
            if not found:
                raise SettingError(f"Cannot group by {column!r}. Choose one of: {', '.join(info.sensitive)}.")
            columns = found[:1]
        values = [tuple(group[at] for at in columns) for group in info.shown_groups]
        in_order = list(dict.fromkeys(values))
        if info.about.group_names:
            orders = [[name for _, name in info.about.group_names[at]] for at in columns]
            in_order.sort(key=lambda value: list(map(list.index, orders, value)))
        positions = {value: position for position, value in enumerate(in_order)}
        return cls(tuple(" · ".join(value) for value in positions), tuple(positions[value] for value in values))

    @classmethod
    def every(cls, info: DatasetInfo) -> list["Grouping"]:
        """Return all the groupings that a view can ask for, and the one that pools everyone."""
        return [*(cls.by(info, column) for column in (None, *info.sensitive)), cls.by(info).pooled]

    @cached_property
    def membership(self) -> np.ndarray:
        """``shown_as`` as a matrix of ones and zeros, shaped (the dataset's groups, those on show)."""
        return np.eye(len(self.names), dtype=np.float32)[list(self.shown_as)]

    @cached_property
    def pooled(self) -> "Grouping":
        """The grouping with everyone in one group."""
        return Grouping(("Everyone",), (0,) * len(self.shown_as))


@dataclass(frozen=True, eq=False)
class Scores:
    """Each run's score for each measured row, shaped (runs, rows), with rows in (group, label) order."""

    values: np.ndarray
    cells: np.ndarray
    """Each group's negatives and positives, shaped (groups, 2)."""
    digest: str
    """Identifies the rows. Scores with different digests are never paired."""
    from_dpfair: bool = True
    """dpfair trained these runs, and their values are logits. A user's own scores are on any scale."""
    has_outcome: bool = True
    """Without one, every row stands among the negatives, and no metric that needs an outcome is defined."""
    is_out_of_fold: bool = False
    """Each run's scores come from several models, which trained on each other's rows."""
    known_aucs: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, repr=False)
    """What ``auc`` returns, by ``Grouping.shown_as``, as far as it has been worked out."""
    people: np.ndarray | None = None
    """Where a person may have several rows, a number for each row's person."""

    @cached_property
    def rows_a_person(self) -> float:
        """How many times larger a variance is than that of independent rows, if each person's rows are alike."""
        return 1.0 if self.people is None else len(self.people) / len(np.unique(self.people))

    @property
    def runs(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.repeat(np.tile([False, True], len(self.cells)), self.cells.ravel())

    @cached_property
    def are_decisions(self) -> bool:
        """Whether these are a user's zeros and ones, which have been through a threshold already."""
        return not self.from_dpfair and bool(((self.values == 0) | (self.values == 1)).all())

    @cached_property
    def opposite(self) -> "Scores":
        """For decisions, those that select the other rows."""
        return replace(self, values=1 - self.values, known_aucs={})

    @cached_property
    def untied_share(self) -> float:
        """The share of a rank statistic's variance that ties leave: 1 with no ties, and 0 for a constant score."""
        _, tied = np.unique(self.values[0], return_counts=True)
        return float(1 - np.sum((tied / tied.sum()) ** 3))

    def group_ids(self, grouping: Grouping) -> np.ndarray:
        return np.repeat(grouping.shown_as, self.cells.sum(axis=1))

    def probabilities(self) -> np.ndarray | None:
        """Return the scores as probabilities, or None for a user's scores that leave the range 0 to 1."""
        if self.from_dpfair:
            return 0.5 + 0.5 * np.tanh(self.values / 2)
        return self.values if self.values.min() >= 0 and self.values.max() <= 1 else None

    def selected(self, threshold: float) -> np.ndarray:
        """Return a mask of the rows that each run selects at this threshold."""
        if not self.from_dpfair:
            return self.values > (0.5 if self.are_decisions else threshold)
        check_threshold(threshold)
        with np.errstate(divide="ignore"):
            return self.values > np.log(np.float64(threshold)) - np.log1p(-np.float64(threshold))

    def selected_at_rate(self, rate: float) -> np.ndarray:
        """Return a mask of each run's top scores, as near to ``rate`` as possible without splitting a tie."""
        rows = self.values.shape[1]
        position = max(rows - 1 - int(rate * rows), 0)
        edge = np.partition(self.values, position)[:, position, None]  # the score that the wanted share ends in
        selected = self.values > edge
        for fewer, more in zip(selected, self.values >= edge, strict=True):
            if np.count_nonzero(more) - rate * rows <= rate * rows - np.count_nonzero(fewer):
                fewer |= more
        return selected

    def auc(self, grouping: Grouping) -> np.ndarray:
        """Return the AUC of each run in each group, which is NaN for a group of one class."""
        if grouping.shown_as not in self.known_aucs:
            aucs = np.full((self.runs, len(grouping.names)), np.nan)
            for group, negatives, positives in _two_class_groups(self, grouping):
                low, high = (np.sort(self.values.take(rows, axis=1)) for rows in (negatives, positives))
                aucs[:, group] = [share_below(*run).sum() / len(positives) for run in zip(high, low, strict=True)]
            self.known_aucs[grouping.shown_as] = aucs
        return self.known_aucs[grouping.shown_as]


def check_threshold(threshold: float) -> None:
    """Raise ``SettingError`` unless a threshold suits a trained model, whose scores are probabilities."""
    if not 0 <= threshold <= 1:
        raise SettingError(f"The threshold must be from 0 to 1, like the scores; got {threshold:g}.")


def placements(scores: Scores, grouping: Grouping) -> np.ndarray:
    """Return, for each row, the share of its group's rows of the other label that it is rightly ranked against.

    Ties count a half. Either label's mean is the group's AUC; a one-class group gets zeros.
    """
    shares = np.zeros(scores.values.shape, dtype=np.float32)
    for _, negatives, positives in _two_class_groups(scores, grouping):
        for values, out in zip(scores.values, shares, strict=True):
            low, high = (side[values[side].argsort()] for side in (negatives, positives))
            out[high] = share_below(values[high], values[low])
            out[low] = 1 - share_below(values[low], values[high])
    return shares


def _two_class_groups(scores: Scores, grouping: Grouping) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    ids = scores.group_ids(grouping)
    for group in range(len(grouping.names)):
        rows = np.flatnonzero(ids == group)
        positive = scores.labels[rows]
        if positive.any() and not positive.all():
            yield group, rows[~positive], rows[positive]
