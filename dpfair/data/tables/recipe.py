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

    target: str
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

    def resolved(self, table: Table) -> "Recipe":
        """The recipe with the table's own spelling of every name, checked for contradictions."""

        def found(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(map(table.find, [names] if isinstance(names, str) else names)))

        labels = {name: dict(column.value_labels) for name, column in table.columns.items() if column.value_labels}
        for column, named in self.labels.items():
            labels.setdefault(table.find(column), {}).update({code: tidy(name) for code, name in named.items()})
        recipe = replace(
            self,
            target=table.find(self.target),
            sensitive=found(self.sensitive),
            drop=found(tuple(name for name in self.drop if not table.has_skipped(name))),
            scores=found(self.scores),
            types={table.find(name): kind for name, kind in self.types.items()},
            bands={table.find(name): bands.checked(name, cuts) for name, cuts in self.bands.items()},
            labels=labels,
        )
        recipe._check(table)
        return recipe

    def _check(self, table: Table) -> None:
        if not self.sensitive:
            raise DataError(f"Choose at least one sensitive column from {words.listed(list(table.types), 60)}.")
        for role, names in (("sensitive", self.sensitive), ("dropped", self.drop), ("a score", self.scores)):
            if self.target in names:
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
