"""A model's column of scores or decisions, with its labels, its grades and its blanks."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dpfair import text
from dpfair.data.matching import PLACEHOLDERS, Matcher, as_number, key
from dpfair.data.tables.advice import Advice, Doubt, Offer
from dpfair.data.tables.column import among
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table, parse_column
from dpfair.data.tables.target import DECISIONS, TRUTH, WORDS_OF_FAVOUR, Target, evident, meant, offers, read_target
from dpfair.errors import DataError

MOST_DECISIONS = 10
"""A column with more values holds scores."""
_MOST_GRADES = 30
_GRADES = "very low|low|medium|moderate|high|very high|very poor|poor|fair|good|very good|excellent".split("|")  # noqa: SIM905


def relabelled(table: Table, name: str, labels: Mapping[str, str]) -> Table:
    """Return the table with a column's codes replaced by their labels, which may be numbers or join several codes."""
    column, names = table.columns[name], list(labels.values())
    codes = Matcher(list(labels), column.value_labels.items())
    shown = [value if (at := codes.find(value)) is None else names[at] for value in column.values.to_pylist()]
    return table.with_columns({name: replace(column.renamed(pa.array(shown, pa.string())), declared=None)})


def _blanks(table: Table, name: str) -> np.ndarray:
    column = table.columns[name]
    is_blank = among(column.values, PLACEHOLDERS)
    return column.per_row(is_blank & (is_blank.any() and parse_column(column, "number").readable.any()), True)


def without_blanks(table: Table, name: str, warnings: list[str]) -> Table:
    is_blank = _blanks(table, name)
    if not is_blank.any() or is_blank.all():
        return table
    warnings.append(f"Left out {_rows(table, is_blank)}, where column {text.quoted(name)} is blank.")
    return table.take(~is_blank)


def _rows(table: Table, mask: np.ndarray) -> str:
    return f"{text.counted(int(mask.sum()), 'row')}, the first on {table.where(int(mask.argmax()))}"


def read_scores(table: Table, name: str, target: Target | None, recipe: Recipe, warnings: list[str]) -> np.ndarray:
    """Return a number for every row, higher for the positive value. Doubts are added to ``warnings``."""
    is_blank, column = _blanks(table, name), text.quoted(name)
    if is_blank.all():
        raise DataError(f"The score {column} is blank in every row. Choose another column.")
    if is_blank.any() and recipe.if_blank != "no":
        to_skip: list[str | Offer] = [" To leave those rows out, use ", {"if_blank": "skip"}, "."]
        is_ticked = len(table.columns[name].values) == 1  # without its blanks, everybody would be selected
        raise Advice("If a blank means no, use ", {"if_blank": "no"}, ".", *([] if is_ticked else to_skip)).after(
            f"The score {column} is blank in {_rows(table, is_blank)}."
        )
    filled = table.take(~is_blank) if is_blank.any() else table
    if target:
        known = _decisions(filled, name, target, warnings)
    elif name in recipe.labels and table.types[name] == "number" and not recipe.positive:
        known = None  # grades that were given numbers
    else:
        named = [] if _are_for_another(table, name, recipe) else positives(recipe, name)
        known = _without_outcome(filled, name, named, warnings)
    if known is None:
        known = _numbers(filled, name, recipe)
    lowest = 0 if known.min() >= 0 and known.max() <= 1 else min(known.min() - 1, 0)
    scores = np.full(len(is_blank), float(lowest))
    scores[~is_blank] = known
    if is_blank.any():
        warnings.append(f"Column {column} is blank in {_rows(table, is_blank)}. Those get the score {lowest:g}, a no.")
    return scores


def positives(recipe: Recipe, name: str) -> list[str]:
    """Return the values that mean yes as they stand in a column, once it has its labels."""
    labels = recipe.labels.get(name, {})
    codes, names = Matcher(list(labels)), list(labels.values())
    return [value if (at := codes.find(value)) is None else names[at] for value in recipe.positive]


def _are_for_another(table: Table, name: str, recipe: Recipe) -> bool:
    """Beside a column of yes and no that is coded 1 and 2, the 1 of a score from 1 to 10 does not mean yes."""
    pairs = [each for each in recipe.scores if len(table.columns[each].values) == 2]
    is_taken = any(meant(table.values(each), value, {}) for each in pairs for value in positives(recipe, each))
    return is_taken and name not in pairs and table.types[name] == "number"


def _numbers(table: Table, name: str, recipe: Recipe) -> np.ndarray:
    column = table.columns[name]
    if len(column.values) <= _MOST_GRADES and not parse_column(column, "number").readable.any():
        raise Advice(
            "Give each a number, higher for yes, as in ", _as_grades(table, name), ", and set a threshold."
        ).after(
            f"The score {text.quoted(name)} has {text.listed(table.values(name))}, which are neither numbers nor "
            "decisions."
        )
    return table.numbers(name, if_missing={} if recipe.if_blank else {"if_blank": "skip"})


def _as_grades(table: Table, name: str) -> Offer:
    """Number a column's words in the file's order, or from low to high, or else by the alphabet."""
    order = [*map(key, table.columns[name].order), *_GRADES]

    def place(value: str) -> tuple[int, str]:
        word = re.sub(r"[-_ ]risk$", "", key(value))
        return order.index(word) if word in order else len(order), word

    grades = sorted(table.values(name), key=place)
    return {"labels": {name: {grade: number for number, grade in enumerate(grades, len(grades) > 2)}}}


def is_in_words_of_favour(table: Table, name: str, positives: Sequence[str]) -> bool:
    """Whether a column says approved or declined, and was read with 1 for approved.

    ``positives`` are the values that were taken for yes, if the column is read in the target's values or as a target.
    """
    if len(table.columns[name].values) > MOST_DECISIONS or table.types[name] != "category":
        return False
    keys = [key(value) for value in table.values(name)]
    return WORDS_OF_FAVOUR.issuperset(keys) and all(DECISIONS[each] for each in map(key, positives) if each in keys)


def check_direction(scores: np.ndarray, name: str, target: Target) -> None:
    """Refuse a current model whose scores clearly run against the target, since it would approve the worst."""
    positives, negatives = int(target.labels.sum()), int((target.labels == 0).sum())
    ranks = pd.Series(scores).rank().to_numpy()
    auc = (ranks[target.labels == 1].mean() - (positives + 1) / 2) / negatives
    if auc < 0.5 - max(0.05, 2 * math.sqrt((len(scores) + 1) / (12 * positives * negatives))):
        raise Advice(
            "Make the other outcome the yes with ",
            {"positive": target.negatives},
            ", and check which decision is then the favourable one.",
        ).after(
            f"The current model's score {text.quoted(name)} is lower where {target.name} is {target.positives[0]} "
            f"(AUC {auc:.2f}), but a higher score must mean yes."
        )


def _without_outcome(table: Table, name: str, positives: Sequence[str], warnings: list[str]) -> np.ndarray | None:
    """1 and 0 for a column of decisions, which is read as a target would be. None for a column of scores."""
    column, labels = table.labels(name), table.columns[name].value_labels
    is_numbers = table.types[name] == "number"
    if is_numbers and len(column.values) > (_MOST_GRADES if positives else MOST_DECISIONS):
        return None
    values = column.commonest_first()
    is_named = any(meant(values, each, labels) for each in positives)
    if not positives and len(values) > 2 and all(key(value) in DECISIONS for value in values):
        return column.per_row(np.array([DECISIONS[key(value)] for value in column.values.to_pylist()], float), np.nan)
    if len(values) > MOST_DECISIONS and not is_named:
        return None
    numbers = [as_number(value) for value in values]
    if is_numbers and not is_named and (len(values) > 2 or not (positives or set(numbers) <= {0, 1, 2})):
        if all(number is not None and number % 1 == 0 for number in numbers):
            codes = sorted(values, key=float)
            warning = f"Column {text.quoted(name)} has only {text.listed(codes)}, which are read as scores."
            advice = Advice("If they are codes, name each one that means yes, as in ", offers(codes), ".")
            warnings.append(Doubt(warning, advice))
        return None
    decisions = read_target(table, name, positives, labels, role="The decision")
    if len(values) > 2 or key(decisions.positives[0]) not in TRUTH:
        warnings.append(_counts_as_selected(name, [each for each in decisions.positives if each in values]))
    return decisions.labels.astype(float)


def _decisions(table: Table, name: str, target: Target, warnings: list[str]) -> np.ndarray | None:
    """1 and 0 for a column in the target's own values, or in words such as yes and no. None for any other column."""
    if len(table.columns[name].values) > MOST_DECISIONS + len(target.negatives):
        return None
    column = table.labels(name)
    values = column.values.to_pylist()
    keys = list(map(key, values))
    as_target: dict[str, int] = {}
    for truth, codes in enumerate((target.negatives, target.positives)):
        as_target |= {key(form): truth for code in codes for form in (code, target.code_names.get(code, code))}
    has_many_values = len(target.negatives) + len(target.positives) > 2
    if has_many_values and column.counts[[each in as_target for each in keys]].sum() >= 0.95 * len(column.codes):
        as_target = dict.fromkeys(keys, 0) | as_target  # a model may predict a rare code that no row has
    as_pair = {key(value): int(value == yes) for value in values} if (yes := evident(values)) else {}
    # Among many target values, 0 and 1 are likelier to be no and yes than two of those values.
    meanings = [TRUTH, as_target] if has_many_values else [as_target, TRUTH]
    for meaning in (*meanings, DECISIONS, as_pair):
        if all(each in meaning for each in keys):
            if has_many_values or meaning not in meanings or TRUTH.get(key(target.positives[0])) == 0:
                warnings.append(_counts_as_selected(name, [value for value in values if meaning[key(value)]]))
            return column.per_row(np.array([meaning[each] for each in keys], float), np.nan)
    return None


def _counts_as_selected(name: str, values: list[str]) -> str:
    return f"In column {text.quoted(name)}, {text.listed(values) or 'no value'} counts as selected."
