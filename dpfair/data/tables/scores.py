"""A column of a model's scores, or of its decisions."""

import math

import numpy as np
import pandas as pd

from dpfair.data.matching import as_number, key
from dpfair.data.tables import words
from dpfair.data.tables.table import Table
from dpfair.data.tables.target import DECISIONS, TRUTH, WORDS_OF_FAVOUR, Target, evident
from dpfair.data.tables.target import read as read_target
from dpfair.errors import DataError

_MOST_SPELLINGS = 10


def read(table: Table, name: str, target: Target | None, positive: str | None, warnings: list[str]) -> np.ndarray:
    """A number for every row, higher for the positive value. Doubts are added to ``warnings``."""
    scores = _decisions(table, name, target, warnings) if target else _without_outcome(table, name, positive, warnings)
    if scores is None:
        scores = table.numbers(name, is_input=False)
    if (missing := np.isnan(scores)).any():
        raise DataError(
            f"The score {words.quoted(name)} is missing in {words.counted(int(missing.sum()), 'row')}, the "
            f"first on {table.where(int(missing.argmax()))}. Remove those rows, or fill them in: the worst score "
            "counts them as declined."
        )
    return scores


def is_in_words_of_favour(table: Table, name: str, positive: str | None) -> bool:
    """Whether a column says approved or declined, and was read with 1 for approved.

    ``positive`` is the value that was taken for yes, if the column is read in the target's values or as a target.
    """
    if len(table.columns[name].values) > _MOST_SPELLINGS or table.types[name] != "category":
        return False
    keys = [key(value) for value in table.values(name)]
    return WORDS_OF_FAVOUR.issuperset(keys) and key(positive or "") not in {
        each for each in keys if not DECISIONS[each]
    }


def check_direction(scores: np.ndarray, name: str, target: Target) -> None:
    """Refuse a current model whose scores clearly run against the target, since it would approve the worst."""
    positives, negatives = int(target.labels.sum()), int((target.labels == 0).sum())
    ranks = pd.Series(scores).rank().to_numpy()
    auc = (ranks[target.labels == 1].mean() - (positives + 1) / 2) / negatives
    if auc < 0.5 - max(0.05, 2 * math.sqrt((len(scores) + 1) / (12 * positives * negatives))):
        other = target.negatives[0]
        raise DataError(
            f"The current model's score {words.quoted(name)} is lower where {target.name} is {target.positives[0]} "
            f"(AUC {auc:.2f}), as a credit score is for those who default. A higher score must stand for the positive "
            "value.",
            remedy=f"Make the other outcome the positive one, with --positive {other}, and leave --favourable out.",
            remedy_on_page=f"Choose {other} as the value that means yes.",
        )


def _without_outcome(table: Table, name: str, positive: str | None, warnings: list[str]) -> np.ndarray | None:
    """1 and 0 for a column of decisions, which is read as a target would be. None for a column of scores."""
    column, labels = table.labels(name), table.columns[name].value_labels
    values = column.values.to_pylist()
    is_numbers = table.types[name] == "number"
    if positive is None and len(values) > 2 and all(key(value) in DECISIONS for value in values):
        return column.per_row(np.array([DECISIONS[key(value)] for value in values], float), np.nan)
    if (column.codes < 0).any() and len(values) <= _MOST_SPELLINGS and not is_numbers:
        return column.per_row(np.zeros(len(values)), np.nan)  # for the error that names the row
    if (column.codes < 0).any() or len(values) > (2 if is_numbers else _MOST_SPELLINGS):
        return None
    if is_numbers and positive is None and not all(as_number(value) in (0, 1, 2) for value in values):
        return None
    decisions = read_target(table, name, positive, labels, role="The decision")
    if len(values) > 2 or key(decisions.positives[0]) not in TRUTH:
        warnings.append(_counts_as_selected(name, decisions.positives))
    return decisions.labels.astype(float)


def _decisions(table: Table, name: str, target: Target, warnings: list[str]) -> np.ndarray | None:
    """1 and 0 for a column in the target's own values, or in words such as yes and no. None for any other column."""
    if len(table.columns[name].values) > _MOST_SPELLINGS + len(target.negatives):
        return None
    column = table.labels(name)
    values = column.values.to_pylist()
    keys = list(map(key, values))
    as_target: dict[str, int] = {}
    for truth, codes in enumerate((target.negatives, target.positives)):
        labels = table.columns[target.name].value_labels
        as_target |= {key(form): truth for code in codes for form in (code, labels.get(code, code))}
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
    return f"In the decisions {words.quoted(name)}, {words.listed(values) or 'no value'} counts as selected."
