"""A recipe, which holds a user's choices about a table's columns, and what is wrong or without effect in it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from dpfair import text
from dpfair.data.dataset import Labels
from dpfair.data.matching import Matcher, tidy
from dpfair.data.tables import groups
from dpfair.data.tables.advice import IF_BLANK, Advice, Offer
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.table import Table
from dpfair.errors import DataError
from dpfair.settings.option import check_choice, options_of
from dpfair.settings.reading import ReadingOptions


@dataclass(frozen=True)
class Recipe:
    """Column names and the positive values match whatever their case and spacing."""

    target: str | None
    """None for decisions whose outcome is not known. ``positive`` may then name the decisions that select."""
    sensitive: tuple[str, ...]
    positive: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    """Columns that are not inputs. A sensitive column among them still forms groups."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """The types that the user states. The others are guessed."""
    bands: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Cut points for numeric sensitive columns. With an empty tuple, each value is a group."""
    scores: tuple[str, ...] = ()
    """Columns of a model's scores or decisions. With any, the table holds predictions."""
    labels: Labels = field(default_factory=dict)
    """The names that the user gives to codes, besides the file's own."""
    incumbent: str | None = None
    """A column with the current model's score, which is no input. Among predictions, it is the first score."""
    count: str | None = None
    """A column with the number of people that each row stands for."""
    out_of: str | None = None
    """The same, where the score column counts those of them who were selected."""
    if_blank: str | None = None
    person: str | None = None
    """A column that says whose row it is. It is no input."""
    test_from: tuple[str, str] | None = None
    """A column, which is no input, and the value from which on its rows are the test rows."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Recipe":
        """Return the recipe among a saved request's keywords."""
        given = {each.name: keywords[each.name] for each in fields(cls) if each.name in keywords}
        test_from = next(iter(keywords.get("test_from", {}).items()), None)
        return cls(**{"target": None, "sensitive": (), **given, "test_from": test_from})

    @property
    def keywords(self) -> dict[str, Any]:
        return vars(self) | {"test_from": dict([self.test_from] if self.test_from else [])}

    @property
    def not_inputs(self) -> tuple[str, ...]:
        roles = self.target, self.incumbent, self.person, self.test_from and self.test_from[0]
        return (*filter(None, roles), *self.drop)

    @property
    def all_scores(self) -> tuple[str, ...]:
        return (*self.scores, self.incumbent) if self.incumbent else self.scores

    def all_labels(self, table: Table) -> Labels:
        """Return the file's own labels with the user's."""
        own = {name: column.value_labels for name, column in table.columns.items() if column.value_labels}
        return {name: {**own.get(name, {}), **self.labels.get(name, {})} for name in (*own, *self.labels)}

    def resolved(self, table: Table) -> "Recipe":
        """Return the recipe with the table's own spelling of every name, checked for contradictions."""

        def found(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(map(table.find, names)))

        labels: dict[str, dict[str, str]] = {}
        for column, named in self.labels.items():
            labels.setdefault(table.find(column), {}).update({code: tidy(name) for code, name in named.items()})
        target, incumbent, count, out_of, person = (
            None if name is None else table.find(name)
            for name in (self.target, self.incumbent, self.count, self.out_of, self.person)
        )
        scores = found(self.scores)
        if incumbent and (scores or target is None):
            scores, incumbent = found((incumbent, *scores)), None
        recipe = replace(
            self,
            target=target,
            incumbent=incumbent,
            count=count,
            out_of=out_of,
            person=person,
            test_from=self.test_from and (table.find(self.test_from[0]), self.test_from[1]),
            sensitive=found(self.sensitive),
            drop=found(tuple(name for name in self.drop if not table.has_skipped(name))),
            scores=scores,
            types={table.find(name): kind for name, kind in self.types.items()},
            bands={table.find(name): groups.checked_cuts(name, cuts) for name, cuts in self.bands.items()},
            labels=labels,
        )
        recipe._check(table)
        recipe._check_counts()
        return recipe

    def _check(self, table: Table) -> None:
        if not self.sensitive:
            raise DataError(f"Choose at least one sensitive column from {text.listed(list(table.types), 60)}.")
        if self.target is None and not self.scores:
            raise DataError("Name the target column or, if no outcome is known, a column of decisions.")
        if self.incumbent and self.incumbent in self.sensitive:
            raise DataError(f"The current model's score {text.quoted(self.incumbent)} cannot also be sensitive.")
        for role, names in (("sensitive", self.sensitive), ("dropped", self.drop), ("a score", self.all_scores)):
            if self.target and self.target in names:
                raise DataError(f"The target {text.quoted(self.target)} cannot also be {role}. Choose another.")
        if self.person and self.person in (self.target, *self.sensitive, *self.all_scores):
            raise DataError(f"Column {text.quoted(self.person)} names the person, so it can have no other role.")
        if self.test_from and (self.scores or self.test_from[0] == self.target):
            raise DataError("The test rows cannot be chosen by the target, or in an audit, which measures every row.")
        for name, kind in self.types.items():
            if kind not in get_args(ColumnType):
                choices = text.listed(get_args(ColumnType))
                raise DataError(f"Column {text.quoted(name)} cannot have the type {kind!r}. Choose from {choices}.")
        for name in self.bands:
            if name not in self.sensitive:
                raise DataError(f"Column {text.quoted(name)} has bands but is not sensitive. Remove its bands.")
        for name, labels in self.labels.items():
            if not all(labels.values()):
                raise DataError(f"A label for column {text.quoted(name)} is empty. Give the code a name.")
        if self.if_blank is not None:
            check_choice("The rule for a blank", self.if_blank, IF_BLANK)

    def _check_counts(self) -> None:
        if not (name := self.count or self.out_of):
            return
        if not self.scores:
            raise DataError(
                "A table of counts can be audited, but not trained on or exported: ε protects one row, and each of its "
                "rows stands for many people. Evaluate it instead, with its column of decisions as the score."
            )
        if self.person:
            raise DataError("A row of counts stands for many people, so no column can name its person.")
        if self.count and self.out_of:
            raise DataError("Name either a column that counts each row's people, or one that the score is out of.")
        if name in (self.target, *self.sensitive, *self.scores):
            raise DataError(f"Column {text.quoted(name)} counts people, and so can have no other role. Choose another.")
        if self.out_of and len(self.scores) > 1:
            raise DataError("Two columns of counts do not say who was selected in both. Evaluate each one alone.")

    def without_effect(self, table: Table, read: Collection[str]) -> Iterator[Advice]:
        """Yield a warning for each choice that changes nothing. ``read`` are the columns in the dataset."""
        kinds = {*table.types.values(), *self.types.values()}
        applicable = [*table.applicable_options, *["decimal"] * ("number" in kinds), *["day_first"] * ("date" in kinds)]
        for keyword in options_of(ReadingOptions):
            if (value := getattr(table.reading, keyword)) is not None and keyword not in applicable:
                yield no_effect({keyword: value}, "this table leaves nothing of that kind open")
        if table.unused_marks:
            yield no_effect({"missing": list(table.unused_marks)}, "no cell holds that value")
        for name in self.drop if self.scores else ():
            yield no_effect({"drop": [name]}, "an audit trains on no column")
        if self.if_blank and not any((table.columns[name].codes < 0).any() for name in self._may_be_blank):
            yield no_effect({"if_blank": self.if_blank}, "no decision or score is blank")
        for name, kind in self.types.items():
            if name in (self.target, *self.all_scores):
                yield no_effect({"types": {name: kind}}, "the target and the scores are read by their values")
            elif name not in read and (name in self.drop or (self.scores and table.types[name] != "number")):
                yield no_effect({"types": {name: kind}}, "that column is not used")
        for name, labels in self.labels.items():
            if name not in read:
                yield no_effect({"labels": {name: labels}}, "that column is not used")
            elif name not in self.sensitive:  # whose labels may be those of bands
                present = Matcher(table.values(name), table.columns[name].value_labels.items())
                if absent := {code: label for code, label in labels.items() if present.find(code) is None}:
                    yield no_effect({"labels": {name: absent}}, "no cell of that column holds the code")

    @property
    def _may_be_blank(self) -> list[str]:
        return [name for name in (*self.all_scores, self.count, self.out_of) if name]


def no_effect(choice: Offer, why: str) -> Advice:
    return Advice("The choice ", choice, f" has no effect, because {why}.")
