"""A recipe, which holds a user's choices about a table's columns, and the dataset that it makes of the table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.data import splits
from dpfair.data.dataset import About, Dataset, GroupRule, Kind, Labels, Origin, slug
from dpfair.data.matching import as_number, tidy
from dpfair.data.tables import checks, groups, target
from dpfair.data.tables.column import Column, ColumnType
from dpfair.data.tables.table import PARSERS, Table
from dpfair.errors import DataError, message_for

_FEWEST_OF_A_LABEL = splits.FOLDS + 1
"""One row for each fold and one to test."""
_KEEP = " To keep one, make it a number or a category."
_LEFT_OUT = {
    "identifier": "Left out as identifiers or row numbers: {}." + _KEEP,
    "text": "Left out as free text: {}." + _KEEP,
    "empty": "Left out as empty: {}.",
}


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
            bands={table.find(name): groups.checked_cuts(name, cuts) for name, cuts in self.bands.items()},
            labels=labels,
        )
        recipe._check(table)
        return recipe

    def _check(self, table: Table) -> None:
        if not self.sensitive:
            raise DataError(f"Choose at least one sensitive column from {text.listed(list(table.types), 60)}.")
        if self.target is None and not self.scores:
            raise DataError("Name the target column or, if no outcome is known, a column of decisions.")
        if self.incumbent and self.incumbent in self.sensitive:
            raise DataError(f"The current model's score {text.quoted(self.incumbent)} cannot also be sensitive.")
        scores = (*self.scores, self.incumbent)
        for role, names in (("sensitive", self.sensitive), ("dropped", self.drop), ("a score", scores)):
            if self.target and self.target in names:
                raise DataError(f"The target {text.quoted(self.target)} cannot also be {role}. Choose another.")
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


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    warnings: tuple[str, ...]
    suspected_marks: tuple[str, ...]
    """The words and codes of which a warning says that they may stand for a missing value."""


def prepare(table: Table, recipe: Recipe, title: str, source: str = "") -> Prepared:
    """The dataset that a recipe makes of a table, in the file's row order."""
    recipe = recipe.resolved(table)
    warnings: list[str] = []
    table = drop_rows_without_target(table, recipe.target, warnings)
    goal, outcome = _read_target(table, recipe, warnings)
    labels = goal.labels if goal else np.zeros(len(table.lines), np.uint8)

    types = {**table.types, **recipe.types}
    inputs, left_out = ({}, {}) if recipe.scores else _inputs(table, recipe, types, warnings)
    features: dict[str, np.ndarray | pd.Categorical] = {}
    ungrouped, rules = {}, {}
    problems: list[DataError] = []
    for name in recipe.sensitive:
        with _noted_in(problems):
            ungrouped[name], rules[name] = sensitive_column(table, name, recipe)
    for name in recipe.scores:
        with _noted_in(problems):
            features[name] = target.read_scores(table, name, goal, recipe.positive, warnings)
    positive = goal.positives[0] if goal else recipe.positive
    of_models = [*recipe.scores, *filter(None, [recipe.incumbent])]
    in_words_of_favour = tuple(name for name in of_models if target.is_in_words_of_favour(table, name, positive))
    incumbent = None
    if recipe.incumbent and goal:
        with _noted_in(problems):
            incumbent = target.read_scores(table, recipe.incumbent, goal, recipe.positive, warnings)
            if not in_words_of_favour:
                target.check_direction(incumbent, recipe.incumbent, goal)
    for name, kind in inputs.items():
        with _noted_in(problems):
            features[name] = table.numbers(name, kind) if kind in PARSERS else groups.categories(table.labels(name))
    if problems:
        raise _as_one(problems)

    before_grouping = pd.DataFrame(ungrouped)
    sensitive, group_names = groups.grouped(before_grouping, rules, recipe.labels)
    # Bands and scores make numbers of a column of any type.
    numeric = {name: np.asarray(cells) for name, cells in {**ungrouped, **features}.items() if cells.dtype == float}
    parsed: dict[str, ColumnType] = {name: "date" if types[name] == "date" else "number" for name in numeric}
    origin = _origin(table, recipe, rules, parsed, inputs, left_out)
    dataset = Dataset(
        About(
            slug(title),
            title,
            source,
            outcome,
            group_names=group_names,
            incumbent=recipe.incumbent or "",
            in_words_of_favour=in_words_of_favour,
            excluded=tuple(
                name for name in (*types, *table.skipped) if name not in (*features, *recipe.sensitive, recipe.target)
            ),
        ),
        pd.DataFrame(features),
        labels,
        sensitive,
        _kind(recipe),
        origin=origin,
        ungrouped=before_grouping,
        labels_of_codes=recipe.labels,
        target=recipe.target or "",
        incumbent=incumbent,
        index=None if table.frame_index is None else table.frame_index[table.lines - 1],
    )

    marks: list[str] = []
    about_people = {name: kind for name, kind in types.items() if name != recipe.incumbent}
    serious = [] if recipe.scores else [*checks.leaks(dataset), *checks.repeats(table, about_people)]
    serious += _about_numbers(dataset, numeric, parsed, inputs, marks)
    for name in (*inputs, *left_out):
        if name not in recipe.types and types[name] not in PARSERS:
            warnings += checks.words_among_numbers(table, name, marks)
    warnings += [origin.overruled] if origin.overruled else []
    warnings += [*serious, *checks.missing_values(table, list(inputs)), *groups.about_groups(dataset)]
    about = replace(dataset.about, caveats=tuple(warnings), warnings=tuple(serious))
    return Prepared(replace(dataset, about=about), tuple(warnings), tuple(dict.fromkeys(marks)))


def _kind(recipe: Recipe) -> Kind:
    if recipe.target is None:
        return "decisions"
    return "predictions" if recipe.scores else "training"


def _read_target(table: Table, recipe: Recipe, warnings: list[str]) -> tuple[target.Target | None, str]:
    """The target, if there is one, and what its positive value means."""
    if recipe.target is None:
        return None, "nothing that is recorded"
    goal = target.read_target(table, recipe.target, recipe.positive, recipe.labels.get(recipe.target, {}))
    positives, negatives = (
        list(dict.fromkeys(groups.label_of(value, recipe.labels.get(goal.name, {})) for value in values))
        for values in (goal.positives, goal.negatives)
    )
    outcome = f"{goal.name} is {' or '.join(positives)}"
    if len(goal.positives) + len(goal.negatives) > 2:
        warnings.append(
            f"In the target, {text.listed(positives)} means yes, and the rest mean no: {text.listed(negatives)}."
        )
    if not recipe.scores:
        _check_enough(goal.labels, outcome)
    elif goal.labels.min() == goal.labels.max():
        warnings.append(f"{outcome} in {'every' if goal.labels[0] else 'no'} row, so some rates are undefined.")
    return goal, outcome


def drop_rows_without_target(table: Table, name: str | None, warnings: list[str]) -> Table:
    """The table without the rows that lack the target, if there is one."""
    if name is None:
        return table
    known = table.columns[name].codes >= 0
    if known.all():
        return table
    if not known.any():
        raise DataError(f"The target {text.quoted(name)} is empty in every row. Choose another column.")
    warnings.append(
        f"Dropped {text.counted(int((~known).sum()), 'row')} with no target, "
        f"the first on {table.where(int(known.argmin()))}."
    )
    return table.take(known)


def sensitive_column(table: Table, name: str, recipe: Recipe) -> tuple[pd.Series, GroupRule]:
    """A sensitive column's numbers or categories, and the rule that makes groups of them."""
    kind, cuts = recipe.types.get(name, table.types[name]), recipe.bands.get(name)
    is_type_guessed = name not in recipe.types and not cuts
    if cuts or kind in PARSERS:
        numbers = table.quantities(name, kind)
        chosen = groups.default_cuts(name, kind, numbers) if cuts is None else cuts
        return pd.Series(numbers, name=name), GroupRule(chosen, (), is_type_guessed, is_grouping_guessed=cuts is None)
    labels = table.labels(name)
    return pd.Series(groups.categories(labels), name=name), GroupRule((), labels.order, is_type_guessed)


def _check_enough(labels: np.ndarray, outcome: str) -> None:
    if np.bincount(labels, minlength=2).min() < _FEWEST_OF_A_LABEL:
        raise DataError(
            f"{outcome} in {int(labels.sum()):,} of {text.counted(len(labels), 'row')}. Training needs at least "
            f"{_FEWEST_OF_A_LABEL} rows of each outcome. Add rows, or choose another target."
        )


def _inputs(
    table: Table, recipe: Recipe, types: dict[str, ColumnType], warnings: list[str]
) -> tuple[dict[str, ColumnType], dict[str, str]]:
    """Each input with its type, and each column that is left out with the reason."""
    inputs: dict[str, ColumnType] = {}
    left_out: dict[str, str] = {}
    for name, kind in types.items():
        if name in (recipe.target, recipe.incumbent, *recipe.drop):
            continue
        if not len(table.columns[name].values):
            left_out[name] = "empty"
        elif kind in _LEFT_OUT:
            left_out[name] = kind
        else:
            inputs[name] = kind
    for reason, sentence in _LEFT_OUT.items():
        if names := [name for name in left_out if left_out[name] == reason]:
            warnings.append(sentence.format(text.listed(names)))
    if not inputs:
        raise DataError("No column is left to learn from. Drop fewer columns, or correct their types.")
    return inputs, left_out


def _about_numbers(
    dataset: Dataset,
    numeric: dict[str, np.ndarray],
    parsed: dict[str, ColumnType],
    inputs: dict[str, ColumnType],
    marks: list[str],
) -> Iterator[str]:
    """The warnings about each column of numbers or dates. What may be a code for missing is added to ``marks``."""
    for name, cells in numeric.items():
        rule = dataset.origin.groups.get(name)
        are_codes = rule and not rule.cuts and dataset.sensitive[name].nunique() <= groups.MOST_VALUES_UNCUT
        if parsed[name] == "number" and not are_codes:
            yield from checks.codes_among_numbers(name, cells, marks)
        if inputs.get(name) in PARSERS:
            yield from checks.too_close_together(name, dataset.features[name].to_numpy())


def _origin(
    table: Table,
    recipe: Recipe,
    rules: dict[str, GroupRule],
    parsed: dict[str, ColumnType],
    inputs: dict[str, ColumnType],
    left_out: dict[str, str],
) -> Origin:
    from_text = {kind for name, kind in parsed.items() if not _is_stored_as(table.columns[name], kind)}
    if any(as_number(mark) is not None for mark in table.reading.missing):
        from_text.add("number")  # the decimal mark decides which cells hold that number
    conventions = [option for kind, option in (("number", "decimal"), ("date", "day_first")) if kind in from_text]
    guessed = [option for option in (*table.applicable_options, *conventions) if getattr(table.reading, option) is None]
    if any(column.value_labels for column in table.columns.values()):
        guessed.append("value_labels")
    as_groups = [name for name in rules if name not in parsed]
    as_labels = [recipe.target, *(name for name, kind in inputs.items() if kind == "category"), *as_groups]
    dependences = [table.label_dependence(name, name in as_groups) for name in dict.fromkeys(as_labels) if name]
    stated_out = {name for name in left_out if recipe.types.get(name) in _LEFT_OUT}
    return Origin(
        groups=rules,
        guessed=tuple(guessed),
        left_out=(*(name for name in left_out if name not in stated_out), *table.skipped),
        missing=table.reading.missing,
        overruled=" ".join(filter(None, (table.overruling(name, kind) for name, kind in parsed.items()))),
        depends_on_others=" ".join(filter(None, [*dependences, table.joined_lines])),
        keys=tuple(table.columns) if table.has_keys else (),
    )


def _is_stored_as(column: Column, kind: ColumnType) -> bool:
    """Whether the format, and not only these rows, says that no cell of the column is text."""
    return column.declared is not None and kind in column.typed


@contextmanager
def _noted_in(problems: list[DataError]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if str(error) not in map(str, problems):  # a sensitive column is also an input
            problems.append(error)


def _as_one(problems: list[DataError]) -> DataError:
    """One error with a line for each column, so that a user can mend them all in one go."""
    if len(problems) == 1:
        return problems[0]
    return DataError(
        f"{len(problems):,} columns cannot be read.",
        remedy="".join(f"\n{error}" for error in problems),
        remedy_on_page="".join(f"\n{message_for(error, on_page=True)}" for error in problems),
    )
