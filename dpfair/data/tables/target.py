"""The target's values, and which of them is the positive one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dpfair.data.matching import Matcher, key
from dpfair.data.tables import words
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

_NAME_IT = {
    "remedy": "Name the positive one with --positive, or with positive= in Python.",
    "remedy_on_page": "Pick the value that means yes.",
}


@dataclass(frozen=True)
class Target:
    name: str
    labels: np.ndarray
    positive: str
    """As the file spells it."""
    negatives: list[str]


def guess_positive(table: Table, column: str) -> str | None:
    """The value that evidently means yes, as in 1/0, yes/no or >50K/<=50K. Not so for 1/2 or good/bad."""
    return evident(table.values(column))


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


def read(table: Table, name: str, positive: str | None, code_names: Mapping[str, str]) -> Target:
    """Label each row of a column with no gaps: 1 for the positive value, and 0 for every other."""
    column = table.labels(name)
    values = column.commonest_first()
    start = f"The target {words.quoted(name)} has"
    if positive is None and len(values) > 2:
        rarest = int((column.codes == column.counts.argmin()).argmax())
        raise DataError(
            f"{start} {len(values):,} values: {words.listed(values)} (the rarest is on {table.where(rarest)}). "
            "It needs two, or one to set against the rest.",
            **_NAME_IT,
        )
    if positive is None:
        chosen = [value for value in values if value == evident(values)]
    else:
        chosen = _meant(values, str(positive), code_names, start)
    if not chosen and len(values) == 1:
        # With a single class, the positive value may be one that no row has.
        opposite = [yes for yes, no in _PAIRS if no == key(values[0])][:1]
        chosen = opposite if positive is None else [str(positive).strip()]
    if not chosen:
        problem = "no evident positive value" if positive is None else f"no value {words.quoted(str(positive))}"
        raise DataError(f"{start} {problem}; its values are {words.listed(values)}.", **_NAME_IT)
    is_positive = np.array([value in chosen for value in column.values.to_pylist()], np.uint8)
    return Target(name, is_positive[column.codes], chosen[0], [value for value in values if value not in chosen])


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
