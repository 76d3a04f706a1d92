"""The target's two values, and which of them is the positive one."""

import re

import numpy as np

from dpfair.data.tables import words
from dpfair.data.tables.table import Table
from dpfair.errors import DataError

_YES_NO = "1/0 1/-1 yes/no y/n true/false t/f ja/nein oui/non sí/no si/no wahr/falsch vrai/faux"
_OUTCOMES = "positive/negative pos/neg pass/fail passed/failed approved/denied approved/rejected "
_OUTCOMES += "approved/declined accepted/rejected success/failure"
_PAIRS = [tuple(pair.split("/")) for pair in f"{_YES_NO} {_OUTCOMES}".split()]
TRUTH = {word: truth for pair in _YES_NO.split() for word, truth in zip(pair.split("/"), (1, 0), strict=True)}
"""Words for yes (1) and no (0)."""


def guess_positive(table: Table, column: str) -> str | None:
    """The value that evidently means yes, as in 1/0, yes/no or >50K/<=50K. Not so for 1/2 or good/bad."""
    return _evident(table.values(column))


def _evident(values: list[str]) -> str | None:
    if len(values) == 1:
        return values[0] if words.key(values[0]) in (yes for yes, _ in _PAIRS) else None
    if len(values) == 2:
        for value, other in (values, values[::-1]):
            yes, no = words.key(value), words.key(other)
            above = yes.startswith((">", "≥")) and no.startswith(("<", "≤"))
            if (yes, no) in _PAIRS or above or re.fullmatch(rf"no[nt]?[-_ ]{re.escape(yes)}", no):
                return value
    return None


def binary_labels(table: Table, name: str, positive: str | None) -> tuple[np.ndarray, str]:
    """Labels of 0 and 1 for a column with no gaps, and the positive value as the file spells it."""
    column = table.labels(name)
    values = column.commonest_first()
    start = f"The target {words.quoted(name)} has"
    if len(values) > 2:
        rarest = int((column.codes == column.counts.argmin()).argmax())
        raise DataError(
            f"{start} {len(values):,} values and needs two: {words.listed(values)} (the rarest is on "
            f"{table.where(rarest)}). Choose another column, or recode this one to two values."
        )
    chosen = _evident(values) if positive is None else _meant(values, str(positive))
    if chosen is None and len(values) == 1:
        # With a single class, the positive value may be one that no row has.
        opposites = {no: yes for yes, no in reversed(_PAIRS)}
        chosen = opposites.get(words.key(values[0])) if positive is None else str(positive).strip()
    if chosen is None:
        problem = "no evident positive value" if positive is None else f"no value {words.quoted(str(positive))}"
        raise DataError(
            f"{start} {problem}; its values are {words.listed(values)}.",
            remedy="Name the positive one with --positive, or with positive= in Python.",
            remedy_on_page="Pick the value that means yes.",
        )
    is_positive = np.array([value == chosen for value in column.values.to_pylist()], np.uint8)
    return is_positive[column.codes], chosen


def _meant(values: list[str], given: str) -> str | None:
    wanted = re.sub(r"^(-?\d+)[.,]0+$", r"\1", words.key(words.tidy(given)))
    same = [value for value in values if words.key(value) in (wanted, words.key(given))]
    # A spreadsheet turns yes into TRUE or 1, but the 1 of 1/2 is only a code.
    if not same and wanted in TRUTH and all(words.key(value) in TRUTH for value in values):
        same = [value for value in values if TRUTH[words.key(value)] == TRUTH[wanted]]
    return same[0] if len(same) == 1 else None
