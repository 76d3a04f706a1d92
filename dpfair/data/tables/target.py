"""The target's values, and which of them is the positive one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dpfair.data.matching import Matcher, as_number, key
from dpfair.data.tables import words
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
    "remedy": "Name the positive one with --positive, or with positive= in Python.",
    "remedy_on_page": "Pick the value that means yes.",
}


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


def read(
    table: Table, name: str, positive: str | None, code_names: Mapping[str, str], role: str = "The target"
) -> Target:
    """Label each row of a column with no gaps: 1 for the positive value, and 0 for every other."""
    column = table.labels(name)
    values = column.commonest_first()
    start = f"{role} {words.quoted(name)} has"
    if positive is None and len(values) > 2:
        rarest = int((column.codes == column.counts.argmin()).argmax())
        raise DataError(
            f"{start} {len(values):,} values: {words.listed(values)} (the rarest is on {table.where(rarest)}). "
            "It needs two, or one to set against the rest.",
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
        problem = "no evident positive value" if positive is None else f"no value {words.quoted(str(positive))}"
        raise DataError(f"{start} {problem}; its values are {words.listed(values)}.", **_NAME_IT)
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
                f"The target {words.quoted(name)} has {words.quoted(value)} on "
                f"{table.where(int((column.codes == position).argmax()))} alone, which looks like a total or an "
                "average. Remove that row, or give its value as a missing one."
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
        raise DataError(f"{start} {words.listed(alike)}, which mean the same. Write them in one way.")
    return same or (alike if len(alike) == 1 else [])
