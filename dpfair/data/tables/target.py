"""The columns that mean yes or no: the target with its positive value, and a model's scores or decisions."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.data.matching import Matcher, as_number, key
from dpfair.data.tables.column import Column
from dpfair.data.tables.table import Table
from dpfair.errors import DataError

_YES_NO = "1/0 1/-1 yes/no y/n true/false t/f ja/nein oui/non sí/no si/no wahr/falsch vrai/faux"
_OUTCOMES = "positive/negative pos/neg pass/fail passed/failed success/failure"
_GRANTING = "approved approve accepted accept granted admitted admit hired hire selected"
_REFUSING = "denied deny rejected reject declined decline refused"
_PAIRS = [tuple(pair.split("/")) for pair in f"{_YES_NO} {_OUTCOMES}".split()]
_PAIRS += [(yes, no) for yes in _GRANTING.split() for no in _REFUSING.split()]
TRUTH = {word: truth for pair in _YES_NO.split() for word, truth in zip(pair.split("/"), (1, 0), strict=True)}
"""Words for yes (1) and no (0)."""
DECISIONS = {word: truth for pair in _PAIRS for word, truth in zip(pair, (1, 0), strict=True)}
"""Those, and words such as approved (1) and denied (0)."""

WORDS_OF_FAVOUR = frozenset(f"{_GRANTING} {_REFUSING}".split()) - {"selected"}
"""Those that say what is good for the person, whichever outcome is predicted."""

_NAME_IT = {
    "remedy": "Name the value that means yes with --positive, or positive= in Python.",
    "remedy_on_page": "Pick the value that means yes.",
}

_MOST_SPELLINGS = 10


@dataclass(frozen=True)
class Target:
    name: str
    labels: np.ndarray
    positives: list[str]
    """As the file spells them. There are several where codes share a label."""
    negatives: list[str]


def guess_positive(table: Table, column: str) -> str | None:
    """The value that evidently means yes, as in 1/0, yes/no or >50K/<=50K. Not so for 1/2 or good/bad."""
    return _evident_code(table.values(column), table.columns[table.find(column)].value_labels)


def _evident_code(values: list[str], code_names: Mapping[str, str]) -> str | None:
    """The labels decide before the codes, since 0 may stand for Yes."""
    codes = {code_names.get(value, value): value for value in values}
    by_label = evident(list(codes)) if len(codes) == len(values) else None
    return codes[by_label] if by_label else evident(values)


def evident(values: list[str]) -> str | None:
    if len(values) == 1:
        return values[0] if DECISIONS.get(key(values[0])) else None
    if len(values) == 2:
        for value, other in (values, values[::-1]):
            yes, no = key(value), key(other)
            above = yes.startswith((">", "≥")) and no.startswith(("<", "≤"))
            if (yes, no) in _PAIRS or above or re.fullmatch(rf"no[nt]?[-_ ]{re.escape(yes)}", no):
                return value
    return None


def read_target(
    table: Table, name: str, positive: str | None, code_names: Mapping[str, str], role: str = "The target"
) -> Target:
    """Label each row of a column with no gaps: 1 for the positive value, and 0 for every other."""
    column = table.labels(name)
    values = column.commonest_first()
    start = f"{role} {text.quoted(name)} has"
    if positive is None and len(values) > 2:
        rarest = int((column.codes == column.counts.argmin()).argmax())
        raise DataError(
            f"{start} {len(values):,} values: {text.listed(values)} (the rarest is on {table.where(rarest)}). One of "
            "them must mean yes.",
            **_NAME_IT,
        )
    if positive is None:
        chosen = [value for value in values if value == _evident_code(values, code_names)]
    else:
        chosen = _meant(values, str(positive), code_names, start)
    if not chosen and len(values) == 1:
        # With a single class, the positive value may be one that no row has.
        opposite = [yes for yes, no in _PAIRS if no == key(values[0])][:1]
        chosen = opposite if positive is None else [str(positive).strip()]
    if not chosen:
        problem = "no value that clearly means yes" if positive is None else f"no value {text.quoted(str(positive))}"
        raise DataError(f"{start} {problem}; its values are {text.listed(values)}.", **_NAME_IT)
    _check_for_totals(table, name, column)
    is_positive = np.array([value in chosen for value in column.values.to_pylist()], np.uint8)
    return Target(name, is_positive[column.codes], chosen, [value for value in values if value not in chosen])


def _check_for_totals(table: Table, name: str, column: Column) -> None:
    """Refuse a number that one row alone has and that is no code like the others: it is a sum or a mean of them."""
    codes = [as_number(value) for value in column.values.filter(column.counts > 1).to_pylist()]
    if len(codes) != 2 or codes[0] is None or codes[1] is None:
        return
    for position in np.flatnonzero(column.counts == 1):
        value = column.values[position].as_py()
        if (number := as_number(value)) is not None and (number % 1 or number > 2 * max(codes[0], codes[1])):
            raise DataError(
                f"The target {text.quoted(name)} has {text.quoted(value)} only on "
                f"{table.where(int((column.codes == position).argmax()))}, which looks like a total or an average. "
                "Remove that row, or declare the value missing."
            )


def _meant(values: list[str], given: str, code_names: Mapping[str, str], start: str) -> list[str]:
    wanted = re.sub(r"^(-?\d+)[.,]0+$", r"\1", key(given))
    matcher = Matcher([given, wanted], code_names.items())
    same = [value for value in values if matcher.find(value) is not None]
    # A spreadsheet turns yes into TRUE or 1, but the 1 of 1/2 is only a code.
    if wanted not in TRUTH or not all(key(value) in TRUTH for value in values):
        return same
    alike = [value for value in values if TRUTH[key(value)] == TRUTH[wanted]]
    if len(values) > 2 and len(alike) > 1:
        raise DataError(f"{start} {text.listed(alike)}, which mean the same. Write them in one way.")
    return same or (alike if len(alike) == 1 else [])


def read_scores(
    table: Table, name: str, target: Target | None, positive: str | None, warnings: list[str]
) -> np.ndarray:
    """A number for every row, higher for the positive value. Doubts are added to ``warnings``."""
    scores = _decisions(table, name, target, warnings) if target else _without_outcome(table, name, positive, warnings)
    if scores is None:
        scores = table.numbers(name, is_input=False)
    if (missing := np.isnan(scores)).any():
        raise DataError(
            f"The score {text.quoted(name)} is missing in {text.counted(int(missing.sum()), 'row')}, the first on "
            f"{table.where(int(missing.argmax()))}. Remove those rows, or give them the worst score to count them as "
            "declined."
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
            f"The current model's score {text.quoted(name)} is lower where {target.name} is {target.positives[0]} "
            f"(AUC {auc:.2f}), but a higher score must mean yes.",
            remedy=f"Use --positive {other}, and leave --favourable out.",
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
    return f"In column {text.quoted(name)}, {text.listed(values) or 'no value'} counts as selected."
