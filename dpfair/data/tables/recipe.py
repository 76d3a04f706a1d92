"""A user's choices about a table, and the dataset that they make of it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
import pandas as pd

from dpfair.data import splits
from dpfair.data.dataset import About, Dataset
from dpfair.data.tables import bands, checks, limits, scores, target, words
from dpfair.data.tables.guessing import PARSERS, ColumnType
from dpfair.data.tables.table import Table
from dpfair.errors import DataError

MISSING = "(missing)"
_FEWEST_OF_A_LABEL = splits.FOLDS + 1
"""One row for each fold and one to test."""


@dataclass(frozen=True)
class Recipe:
    """Column names and the positive value match whatever their case and spacing."""

    target: str
    sensitive: tuple[str, ...]
    positive: str | None = None
    drop: tuple[str, ...] = ()
    """Columns that are not inputs. A sensitive column among them still forms groups."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """Corrections to the guessed types."""
    bands: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Cut points for numeric sensitive columns. With an empty tuple, each value is a group."""
    scores: tuple[str, ...] = ()
    """Columns of a model's scores or decisions. With any, the table holds predictions."""


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    warnings: tuple[str, ...]


def prepare(table: Table, recipe: Recipe, title: str, source: str = "") -> Prepared:
    """The dataset that a recipe makes of a table, in the file's row order."""
    recipe = _resolved(table, recipe)
    types = {**table.types, **recipe.types}
    warnings: list[str] = []
    table = _with_target(table, recipe.target, warnings)
    labels, positive = target.binary_labels(table, recipe.target, recipe.positive)
    outcome = f"{recipe.target} is {positive}"
    sensitive = _groups(table, recipe, types)
    if recipe.scores:
        features = pd.DataFrame(
            {name: scores.read(table, name, recipe.target, positive, warnings) for name in recipe.scores}
        )
        if labels.min() == labels.max():
            warnings.append(f"{outcome} in {'every' if labels[0] else 'no'} row, so some rates are undefined.")
    else:
        _check_enough(labels, outcome)
        features = _features(table, recipe, types, warnings)

    about = About(name=_slug(title), title=title, source=source, outcome=outcome)
    dataset = Dataset(about, features, labels, sensitive, "predictions" if recipe.scores else "training")
    grave: list[str] = []
    if not recipe.scores:
        grave = [*checks.leaks(dataset), *checks.repeats(table, types)]
        warnings += [*grave, *checks.missing_values(table, list(features.columns))]
    warnings += checks.small_groups(dataset)
    return Prepared(
        replace(dataset, about=replace(about, caveats=tuple(warnings), warnings=tuple(grave))), tuple(warnings)
    )


def _resolved(table: Table, recipe: Recipe) -> Recipe:
    """The recipe with the table's own spelling of every name, checked for contradictions."""

    def found(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(table.find, [names] if isinstance(names, str) else names)))

    recipe = replace(
        recipe,
        target=table.find(recipe.target),
        sensitive=found(recipe.sensitive),
        drop=found(recipe.drop),
        scores=found(recipe.scores),
        types={table.find(name): kind for name, kind in recipe.types.items()},
        bands={table.find(name): tuple(sorted(set(cuts))) for name, cuts in recipe.bands.items()},
    )
    if not recipe.sensitive:
        raise DataError(f"Choose at least one sensitive column from {words.listed(list(table.types), 60)}.")
    for role, names in (
        ("sensitive", recipe.sensitive),
        ("dropped", recipe.drop),
        ("a score", recipe.scores),
    ):
        if recipe.target in names:
            raise DataError(f"The target {words.quoted(recipe.target)} cannot also be {role}. Choose another.")
    for name, kind in recipe.types.items():
        if kind not in get_args(ColumnType):
            choices = words.listed(get_args(ColumnType))
            raise DataError(f"Column {words.quoted(name)} cannot have the type {kind!r}. Choose from {choices}.")
    for name, cuts in recipe.bands.items():
        if name not in recipe.sensitive:
            raise DataError(f"Column {words.quoted(name)} has bands but is not sensitive. Remove its bands.")
        if not np.isfinite(cuts).all():
            raise DataError(f"The bands of {words.quoted(name)} are cut at {cuts}. Use finite numbers.")
    return recipe


def _with_target(table: Table, name: str, warnings: list[str]) -> Table:
    known = table.columns[name].codes >= 0
    if known.all():
        return table
    if not known.any():
        raise DataError(f"The target {words.quoted(name)} is empty in every row. Choose another column.")
    warnings.append(
        f"Dropped {words.counted(int((~known).sum()), 'row')} with no target, "
        f"the first on {table.where(int(known.argmin()))}."
    )
    return table.take(known)


def _check_enough(labels: np.ndarray, outcome: str) -> None:
    if np.bincount(labels, minlength=2).min() < _FEWEST_OF_A_LABEL:
        raise DataError(
            f"{outcome} in {int(labels.sum()):,} of {words.counted(len(labels), 'row')}. A test split and "
            f"{splits.FOLDS} folds need at least {_FEWEST_OF_A_LABEL} rows of each of two target values. "
            "Add rows, or choose another target."
        )


def _groups(table: Table, recipe: Recipe, types: Mapping[str, ColumnType]) -> pd.DataFrame:
    columns = {}
    for name in recipe.sensitive:
        cuts = recipe.bands.get(name)
        if cuts or types[name] in PARSERS:
            numbers = table.quantities(name, types[name])
            cuts = bands.round_cuts(numbers) if cuts is None else cuts
            columns[name] = _categorical(*bands.banded(numbers, cuts)).remove_unused_categories()
        else:
            columns[name] = _categories(table, name)
    frame = pd.DataFrame(columns)
    if (groups := len(frame.drop_duplicates())) > limits.MAX_GROUPS:
        raise DataError(
            f"The values of {words.listed(recipe.sensitive)} make {groups:,} groups, and the limit is "
            f"{limits.MAX_GROUPS}. Use fewer sensitive columns, or cut numbers into wider bands."
        )
    return frame


def _features(table: Table, recipe: Recipe, types: Mapping[str, ColumnType], warnings: list[str]) -> pd.DataFrame:
    features: dict[str, np.ndarray | pd.Categorical] = {}
    left_out: dict[str, list[str]] = {"identifier": [], "text": [], "empty": []}
    for name, kind in types.items():
        if name == recipe.target or name in recipe.drop:
            continue
        if not len(table.columns[name].values):
            left_out["empty"].append(name)
        elif kind in left_out:
            left_out[kind].append(name)
        else:
            features[name] = _categories(table, name) if kind == "category" else table.numbers(name, kind)
    keep = " To keep one, make it a number or a category."
    reasons = (("identifiers", keep), ("free text", keep), ("empty", ""))
    for names, (reason, advice) in zip(left_out.values(), reasons, strict=True):
        if names:
            warnings.append(f"Left out as {reason}: {words.listed(names)}.{advice}")
    if not features:
        raise DataError("No column is left to learn from. Drop fewer columns, or correct their types.")
    return pd.DataFrame(features)


def _categories(table: Table, name: str) -> pd.Categorical:
    column = table.labels(name)
    values = column.values.to_pylist()
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", value) for value in values)
    order = sorted(range(len(values)), key=lambda at: (float(values[at]) if numeric else 0, words.key(values[at])))
    return _categorical(column.spread(np.argsort(order), -1), [values[at] for at in order])


def _categorical(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    if (codes < 0).any():
        names = names if MISSING in names else [*names, MISSING]
        codes = np.where(codes < 0, names.index(MISSING), codes)
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype="str"))


def _slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[:40].strip("-") or "table"
