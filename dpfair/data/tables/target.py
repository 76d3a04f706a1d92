"""A column that means yes or no, and which of its values mean yes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dpfair import text
from dpfair.data.matching import Matcher, as_number, key
from dpfair.data.tables.advice import Advice, Offer
from dpfair.data.tables.column import MAX_GROUPS, Column
from dpfair.data.tables.groups import label_of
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

_TICKS = ("x", "✓", "✔")

WORDS_OF_FAVOUR = frozenset(f"{_GRANTING} {_REFUSING}".split()) - {"selected"}
"""Those that say what is good for the person, whichever outcome is predicted."""


@dataclass(frozen=True)
class Target:
    name: str
    labels: np.ndarray
    positives: list[str]
    """As the file spells them. There are several where codes share a label."""
    negatives: list[str]
    code_names: Mapping[str, str]


def guess_positive(table: Table, column: str) -> list[str]:
    """Return the values that evidently mean yes, as in 1/0, yes/no or >50K/<=50K. Not so for 1/2 or good/bad."""
    return _evident_codes(table.values(column), table.columns[table.find(column)].value_labels)


def _evident_codes(values: list[str], code_names: Mapping[str, str]) -> list[str]:
    """The labels decide before the codes, since 0 may stand for Yes. Several codes may share a label."""
    shown = {value: key(label_of(value, code_names)) for value in values[:MAX_GROUPS]}
    if yes := evident(list(dict.fromkeys(shown.values()))):
        return [value for value in shown if shown[value] == yes]
    return [value for value in values[:2] if value == evident(values)]


def evident(values: list[str]) -> str | None:
    if len(values) == 1:
        return values[0] if DECISIONS.get(key(values[0])) or key(values[0]) in _TICKS else None
    if len(values) == 2:
        for value, other in (values, values[::-1]):
            yes, no = key(value), key(other)
            above = yes.startswith((">", "≥")) and no.startswith(("<", "≤"))
            if (yes, no) in _PAIRS or above or re.fullmatch(rf"no[nt]?[-_ ]{re.escape(yes)}", no):
                return value
    return None


def read_target(
    table: Table, name: str, positives: Sequence[str], code_names: Mapping[str, str], role: str = "The target"
) -> Target:
    """Label each row of a column with no gaps: 1 for a positive value, and 0 for every other."""
    column = table.labels(name)
    values = column.commonest_first()
    start = f"{role} {text.quoted(name)} has"
    chosen = list(dict.fromkeys(value for given in positives for value in meant(values, given, code_names)))
    if len(values) > 2 and len(chosen) < len(alike := [each for each in values if _is_alike(each, chosen, values)]):
        raise Advice("If all mean yes, use ", {"positive": alike}, ".").after(
            f"{start} {text.listed(alike)}, which mean the same."
        )
    if not positives:
        chosen = _evident_codes(values, code_names)
    if not chosen and len(values) == 1:
        # With a single class, the positive value may be one that no row has.
        chosen = [each.strip() for each in positives] or [yes for yes, no in _PAIRS if no == key(values[0])][:1]
    if not chosen:
        problem = f"no value {text.listed(positives)}" if positives else "no value that clearly means yes"
        rarest = table.where(int((column.codes == column.counts.argmin()).argmax()))
        raise Advice("Name each value that means yes, as in ", offers(values), ".").after(
            f"{start} {problem}. Its values are {text.listed(values)}"
            + (f", and the rarest is on {rarest}." if len(values) > 2 else ".")
        )
    if len(positives) > 1 and len(chosen) == len(values) > 1:
        raise DataError(f"{start} no value left that means no. Name fewer values as the yes.")
    _check_for_totals(table, name, column, {} if role == "The target" else {"if_blank": "skip"})
    is_positive = np.array([value in chosen for value in column.values.to_pylist()], np.uint8)
    negatives = [value for value in values if value not in chosen]
    return Target(name, is_positive[column.codes], chosen, negatives, code_names)


def offers(values: Sequence[str]) -> list[Offer]:
    return [{"positive": value} for value in values[:3]]


def _is_alike(value: str, chosen: Sequence[str], values: Sequence[str]) -> bool:
    """In a column of nothing but words for yes and no, say whether a value means the same as a chosen one."""
    if not all(key(each) in TRUTH for each in values):
        return False
    return TRUTH[key(value)] in {TRUTH[key(each)] for each in chosen}


def _check_for_totals(table: Table, name: str, column: Column, if_missing: Offer) -> None:
    """Refuse a number that one row alone has and that is no code like the others: it is a sum or a mean of them."""
    codes = [as_number(value) for value in column.values.filter(column.counts > 1).to_pylist()]
    if len(codes) != 2 or codes[0] is None or codes[1] is None:
        return
    for position in np.flatnonzero(column.counts == 1):
        value = column.values[position].as_py()
        if (number := as_number(value)) is not None and (number % 1 or number > 2 * max(codes[0], codes[1])):
            raise Advice(
                "Remove that row, or leave it out with ", {"missing": {name: [value]}, **if_missing}, "."
            ).after(
                f"Column {text.quoted(name)} has {text.quoted(value)} only on "
                f"{table.where(int((column.codes == position).argmax()))}, which looks like a total or an average."
            )


def meant(values: list[str], given: str, code_names: Mapping[str, str]) -> list[str]:
    """Return the values that a user means by this one: itself, and the codes that share its label."""
    wanted = re.sub(r"^(-?\d+)[.,]0+$", r"\1", key(given))
    matcher = Matcher([given, wanted, label_of(given, code_names)], code_names.items())
    same = [value for value in values if matcher.find(value) is not None]
    # A spreadsheet turns yes into TRUE or 1, but the 1 of 1/2 is only a code.
    if same or wanted not in TRUTH or not all(key(value) in TRUTH for value in values):
        return same
    return [value for value in values if TRUTH[key(value)] == TRUTH[wanted]][:1]
