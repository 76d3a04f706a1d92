"""Making a dataset of a table, by a recipe."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair import text
from dpfair.data import splits
from dpfair.data.dataset import About, Dataset, GroupRule, Kind, Labels, Origin, slug
from dpfair.data.matching import PLACEHOLDERS, Matcher, as_number, key, marks_for
from dpfair.data.people import People
from dpfair.data.tables import checks, counts, groups, own_split, scores, target
from dpfair.data.tables.advice import Advice, Doubt, Offer
from dpfair.data.tables.column import Column, ColumnType
from dpfair.data.tables.recipe import Recipe, no_effect
from dpfair.data.tables.table import PARSERS, Table, stated_convention
from dpfair.errors import DataError, Front

_FEWEST_OF_A_LABEL = splits.FOLDS + 1
"""One row for each fold and one to test."""
_KEEP = " To keep one, make it a number or a category."
_LEFT_OUT = {
    "identifier": "Left out as identifiers or row numbers: {}." + _KEEP,
    "text": "Left out as free text: {}." + _KEEP,
    "empty": "Left out as empty: {}.",
}


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    advice: Mapping[str, Advice]
    """What to do about some of the dataset's caveats."""
    idle: tuple[Advice, ...]
    """A warning for each of the user's choices that has no effect."""


def prepare(given: Table, recipe: Recipe, title: str, source: str = "") -> Prepared:
    """The dataset that a recipe makes of a table, in the file's row order."""
    recipe = recipe.resolved(given)
    warnings: list[str] = []
    own_split.check_columns(given, recipe)
    table, code_names = rows_to_use(given, recipe, warnings), recipe.all_labels(given)
    goal, outcome = read_outcome(table, recipe, code_names, warnings)
    labels = goal.labels if goal else np.zeros(len(table.lines), np.uint8)
    people = read_people(table, recipe.person) if recipe.person else None
    is_test, test_set = own_split.chosen_rows(table, recipe)
    if goal and not recipe.scores:
        _check_enough(labels, people, np.ones(len(labels), bool) if is_test is None else ~is_test, outcome)

    types = {**table.types, **recipe.types}
    inputs, left_out = ({}, {}) if recipe.scores else _inputs(table, recipe, types, warnings)
    features: dict[str, np.ndarray | pd.Categorical] = {}
    ungrouped, rules = {}, {}
    problems: list[DataError] = []
    for name in recipe.sensitive:
        with _noted_in(problems):
            ungrouped[name], rules[name] = sensitive_column(table, name, recipe)
    positives = {name: goal.positives if goal else scores.positives(recipe, name) for name in recipe.all_scores}
    in_words_of_favour = tuple(name for name in positives if scores.is_in_words_of_favour(table, name, positives[name]))
    of_models, about_counts = {}, list(counts.doubts(given, recipe))
    for name in recipe.all_scores:
        with _noted_in(problems):
            of_models[name] = scores.read_scores(table, name, goal, recipe, [] if about_counts else warnings)
            if goal and recipe.incumbent and not in_words_of_favour:
                scores.check_direction(of_models[name], name, goal)
    features |= of_models if recipe.scores else {}
    for name, kind in inputs.items():
        with _noted_in(problems):
            otherwise: list[Offer] = [{"types": {name: "category"}}, {"drop": [name]}]
            features[name] = (
                table.numbers(name, kind, otherwise) if kind in PARSERS else groups.categories(table.labels(name))
            )
    if problems:
        raise _as_one(problems)

    before_grouping = pd.DataFrame(ungrouped)
    sensitive, group_names = groups.grouped(before_grouping, rules, code_names)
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
            person=recipe.person or "",
            test_set=test_set,
        ),
        pd.DataFrame(features),
        labels,
        sensitive,
        _kind(recipe),
        is_test,
        origin=origin,
        ungrouped=before_grouping,
        labels_of_codes=code_names,
        target=recipe.target or "",
        incumbent=of_models.get(recipe.incumbent or ""),
        index=None if table.frame_index is None else table.frame_index[table.lines - 1],
        people=people,
    )

    about_people = {name: kind for name, kind in types.items() if name != recipe.incumbent}
    serious = [*about_counts, *checks.survey_weights(given.types, recipe.count or recipe.out_of)]
    serious += [] if recipe.scores else checks.leaks(dataset)
    if people and people.count < len(labels):
        serious += own_split.on_both_sides(dataset) if test_set else []
    elif not (recipe.count or recipe.out_of):
        serious += checks.repeats(table, about_people, is_audit=bool(recipe.scores))
    as_written = {name: table.numbers(name) for name in of_models if table.types[name] == "number"}
    serious += _about_numbers(dataset, recipe, {**numeric, **as_written}, parsed, inputs)
    for name in (*inputs, *left_out):
        if name not in recipe.types and types[name] not in PARSERS:
            warnings += checks.words_among_numbers(table, name)
    warnings += [origin.overruled] if origin.overruled else []
    warnings += [*serious, *checks.missing_values(table, list(inputs)), *groups.about_groups(dataset)]
    about = replace(dataset.about, caveats=tuple(map(str, warnings)), warnings=tuple(map(str, serious)))
    advice = {str(each): each.advice for each in warnings if isinstance(each, Doubt)}
    read = [
        *features,
        *rules,
        *of_models,
        dataset.target,
        recipe.person or "",
        *(given.columns if recipe.count or recipe.out_of else ()),
    ]
    idle = [*recipe.without_effect(given, read), *_absent_values(table, recipe, dataset, of_models)]
    return Prepared(replace(dataset, about=about), advice, tuple(idle))


def rows_to_use(table: Table, recipe: Recipe, warnings: list[str]) -> Table:
    """Return the rows that are measured, with counts written out, and with the scores under their labels."""
    if counted_by := recipe.count or recipe.out_of:
        table = counts.as_people(table, recipe, counted_by, warnings)
    table = _with_target(table, recipe.target, warnings) if recipe.target else table
    for name in recipe.all_scores:
        if name in recipe.labels:
            table = scores.relabelled(table, name, recipe.labels[name])
        if recipe.if_blank == "skip":
            table = scores.without_blanks(table, name, warnings)
    return table


def _absent_values(
    table: Table, recipe: Recipe, dataset: Dataset, of_models: Mapping[str, np.ndarray]
) -> Iterator[Advice]:
    """Warn of each positive value, and each label of a group, that no row has."""
    names = (
        [recipe.target] if recipe.target else [name for name, each in of_models.items() if np.isin(each, (0, 1)).all()]
    )
    for at, value in enumerate(recipe.positive):
        spellings = {name: scores.positives(recipe, name)[at] for name in names}
        if not any(
            target.meant(table.values(name), spelling, dataset.labels_of_codes.get(name, {}))
            for name, spelling in spellings.items()
        ):
            yield no_effect({"positive": value}, "neither the target nor a column of decisions has it")
    ungrouped, rules = groups.ungrouped_columns(dataset)
    for name, rule in rules.items():
        present = Matcher(list(groups.divided(ungrouped[name], rule).categories))
        if absent := {code: label for code, label in recipe.labels.get(name, {}).items() if present.find(code) is None}:
            yield no_effect({"labels": {name: absent}}, "that column has no such group")


def _kind(recipe: Recipe) -> Kind:
    if recipe.target is None:
        return "decisions"
    return "predictions" if recipe.scores else "training"


def read_outcome(
    table: Table, recipe: Recipe, code_names: Labels, warnings: list[str]
) -> tuple[target.Target | None, str]:
    """The target, if there is one, and what its positive value means."""
    if recipe.target is None:
        return None, "nothing that is recorded"
    goal = target.read_target(table, recipe.target, recipe.positive, code_names.get(recipe.target, {}))
    positives, negatives = (
        list(dict.fromkeys(groups.label_of(value, goal.code_names) for value in values))
        for values in (goal.positives, goal.negatives)
    )
    outcome = f"{goal.name} is {' or '.join(positives)}"
    if len(goal.positives) + len(goal.negatives) > 2:
        warnings.append(
            f"In the target, {text.listed(positives)} means yes, and the rest mean no: {text.listed(negatives)}."
        )
    if recipe.scores and goal.labels.min() == goal.labels.max():
        warnings.append(f"{outcome} in {'every' if goal.labels[0] else 'no'} row, so some rates are undefined.")
    return goal, outcome


def _with_target(table: Table, name: str, warnings: list[str]) -> Table:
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
        numbers = table.quantities(name, kind, otherwise=[] if cuts else [{"types": {name: "category"}}])
        chosen = groups.default_cuts(name, kind, numbers) if cuts is None else cuts
        return pd.Series(numbers, name=name), GroupRule(chosen, (), is_type_guessed, is_grouping_guessed=cuts is None)
    labels = table.labels(name)
    return pd.Series(groups.categories(labels), name=name), GroupRule((), labels.order, is_type_guessed)


def read_people(table: Table, name: str) -> People:
    """Number the people as they first appear. Which person a cell names depends on no other cell."""
    column = table.columns[name]
    spellings = [re.sub(r"^0+(?=\d)|(?<=\d)\.0+$", "", key(value)) for value in column.values.to_pylist()]
    persons = column.renamed(
        pa.array([None if each in PLACEHOLDERS else each for each in spellings], pa.string())
    ).codes
    if (is_blank := persons < 0).any():
        raise DataError(
            f"Column {text.quoted(name)} names no person in {text.counted(int(is_blank.sum()), 'row')}, the first on "
            f"{table.where(int(is_blank.argmax()))}. Fill that in, or remove those rows."
        )
    return People(pd.factorize(persons)[0].astype(np.int32))


def _check_enough(labels: np.ndarray, people: People | None, is_trained: np.ndarray, outcome: str) -> None:
    units = people.of_row if people else np.arange(len(labels))
    if min(len(np.unique(units[is_trained & (labels == label)])) for label in (0, 1)) < _FEWEST_OF_A_LABEL:
        raise DataError(
            f"{outcome} in {int(labels[is_trained].sum()):,} of {text.counted(int(is_trained.sum()), 'row')}. Training "
            f"needs at least {_FEWEST_OF_A_LABEL} {'people' if people else 'rows'} of each outcome. Add rows, or "
            "choose another target."
        )


def _inputs(
    table: Table, recipe: Recipe, types: dict[str, ColumnType], warnings: list[str]
) -> tuple[dict[str, ColumnType], dict[str, str]]:
    """Each input with its type, and each column that is left out with the reason."""
    inputs: dict[str, ColumnType] = {}
    left_out: dict[str, str] = {}
    for name, kind in types.items():
        if name in recipe.not_inputs:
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
    recipe: Recipe,
    numeric: dict[str, np.ndarray],
    parsed: dict[str, ColumnType],
    inputs: dict[str, ColumnType],
) -> Iterator[str]:
    """The warnings about each column of numbers or dates."""
    for name, cells in numeric.items():
        rule = dataset.origin.groups.get(name)
        are_codes = rule and not rule.cuts and dataset.sensitive[name].nunique() <= groups.MOST_VALUES_UNCUT
        if parsed.get(name) != "date" and not are_codes:
            if_missing: Offer = {"if_blank": "skip"} if name in recipe.all_scores and not recipe.if_blank else {}
            yield from checks.codes_among_numbers(name, cells, if_missing)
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
    if recipe.test_from:  # how its cells are read decides which rows are trained on
        split_by = recipe.test_from[0]
        parsed = {**parsed, split_by: own_split.read_as(table, split_by)}
    from_text = {kind for name, kind in parsed.items() if not _is_stored_as(table.columns[name], kind)}
    if any(as_number(mark) is not None for name in table.columns for mark in marks_for(name, table.reading.missing)):
        from_text.add("number")  # the decimal mark decides which cells hold that number
    conventions = [option for kind, option in (("number", "decimal"), ("date", "day_first")) if kind in from_text]
    guessed = [option for option in (*table.applicable_options, *conventions) if getattr(table.reading, option) is None]
    if any(column.value_labels for column in table.columns.values()):
        guessed.append("value_labels")
    as_groups = [name for name in rules if name not in parsed]
    as_labels = [recipe.target, *(name for name, kind in inputs.items() if kind == "category"), *as_groups]
    dependences = [table.label_dependence(name, name in as_groups) for name in dict.fromkeys(as_labels) if name]
    stated_out = {name for name in left_out if recipe.types.get(name) in _LEFT_OUT}
    written = {
        name: stated_convention(table.reading, kind)
        if _is_stored_as(table.columns[name], kind)
        else table.convention(name, kind)
        for name, kind in inputs.items()
        if kind in PARSERS
    }
    return Origin(
        groups=rules,
        guessed=tuple(guessed),
        left_out=(*(name for name in left_out if name not in stated_out), *table.skipped),
        missing=table.reading.missing,
        overruled=" ".join(filter(None, (table.overruling(name, kind) for name, kind in parsed.items()))),
        depends_on_others=" ".join(filter(None, [*dependences, table.joined_lines])),
        keys=tuple(table.columns) if table.has_keys else (),
        dates=tuple(name for name, kind in parsed.items() if kind == "date"),
        conventions={name: way for name, way in written.items() if way},
    )


def _is_stored_as(column: Column, kind: ColumnType) -> bool:
    """Whether the format, and not only these rows, says that no cell of the column is text."""
    return column.declared is not None and kind in column.typed


@contextmanager
def _noted_in(problems: list[DataError]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if error.problem not in (each.problem for each in problems):  # a sensitive column is also an input
            problems.append(error)


def _as_one(problems: list[DataError]) -> DataError:
    """One error with a line for each column, so that a user can mend them all in one go."""
    if len(problems) == 1:
        return problems[0]
    lines = {front: "".join(f"\n{error.messages[front]}" for error in problems) for front in Front}
    return DataError(f"{len(problems):,} columns cannot be read.", lines)
