"""A user's choices about a table's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

from dpfair.data.dataset import Labels
from dpfair.data.matching import tidy
from dpfair.data.tables import bands, words
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.table import Table
from dpfair.errors import DataError


@dataclass(frozen=True)
class Recipe:
    """Column names and the positive value match whatever their case and spacing."""

    target: str | None
    """None for decisions whose outcome is not known. ``positive`` may then name the decision that selects."""
    sensitive: tuple[str, ...]
    positive: str | None = None
    drop: tuple[str, ...] = ()
    """Columns that are not inputs. A sensitive column among them still forms groups."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """The types that the user states. The others are guessed."""
    bands: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Cut points for numeric sensitive columns. With an empty tuple, each value is a group."""
    scores: tuple[str, ...] = ()
    """Columns of a model's scores or decisions. With any, the table holds predictions."""
    labels: Labels = field(default_factory=dict)
    incumbent: str | None = None
    """A column with the current model's score, which is no input. Among predictions, it is the first score."""

    def resolved(self, table: Table) -> "Recipe":
        """The recipe with the table's own spelling of every name, checked for contradictions."""

        def found(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(map(table.find, [names] if isinstance(names, str) else names)))

        labels = {name: dict(column.value_labels) for name, column in table.columns.items() if column.value_labels}
        for column, named in self.labels.items():
            labels.setdefault(table.find(column), {}).update({code: tidy(name) for code, name in named.items()})
        incumbent = None if self.incumbent is None else table.find(self.incumbent)
        scores = found(self.scores)
        if incumbent and (scores or self.target is None):
            scores = found((incumbent, *scores))
            incumbent = None
        recipe = replace(
            self,
            target=None if self.target is None else table.find(self.target),
            incumbent=incumbent,
            sensitive=found(self.sensitive),
            drop=found(tuple(name for name in self.drop if not table.has_skipped(name))),
            scores=scores,
            types={table.find(name): kind for name, kind in self.types.items()},
            bands={table.find(name): bands.checked(name, cuts) for name, cuts in self.bands.items()},
            labels=labels,
        )
        recipe._check(table)
        return recipe

    def _check(self, table: Table) -> None:
        if not self.sensitive:
            raise DataError(f"Choose at least one sensitive column from {words.listed(list(table.types), 60)}.")
        if self.target is None and not self.scores:
            raise DataError("Name the target, or a column of decisions to audit without one.")
        if self.incumbent and self.incumbent in self.sensitive:
            raise DataError(f"The current model's score {words.quoted(self.incumbent)} cannot also be sensitive.")
        scores = (*self.scores, self.incumbent)
        for role, names in (("sensitive", self.sensitive), ("dropped", self.drop), ("a score", scores)):
            if self.target and self.target in names:
                raise DataError(f"The target {words.quoted(self.target)} cannot also be {role}. Choose another.")
        for name, kind in self.types.items():
            if kind not in get_args(ColumnType):
                choices = words.listed(get_args(ColumnType))
                raise DataError(f"Column {words.quoted(name)} cannot have the type {kind!r}. Choose from {choices}.")
        for name in self.bands:
            if name not in self.sensitive:
                raise DataError(f"Column {words.quoted(name)} has bands but is not sensitive. Remove its bands.")
        for name, labels in self.labels.items():
            if not all(labels.values()):
                raise DataError(f"A label for column {words.quoted(name)} is empty. Give the code a name.")
