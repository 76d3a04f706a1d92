"""A column of text, held as its distinct values so that each is cleaned and parsed only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.tables import words

_NOT_AVAILABLE = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n")
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING_MARKS = _NOT_AVAILABLE + _SHEET_ERRORS


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern))


def among(values: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.asarray(pc.is_in(pc.ascii_lower(values), pa.array(choices)))


@dataclass(frozen=True, eq=False)
class Column:
    values: pa.Array
    """Distinct strings."""
    codes: np.ndarray
    """Each row's position in ``values``, or -1 where the cell is missing."""

    @classmethod
    def of(cls, cells: pa.Array) -> "Column":
        encoded = pc.dictionary_encode(cells)
        return cls(encoded.dictionary.cast(pa.large_string()), np.asarray(encoded.indices.fill_null(-1)))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def text(self) -> pd.Series:
        return self.values.take(pa.array(self.codes, mask=self.codes < 0)).to_pandas().astype("str")

    def spread(self, per_value: np.ndarray, missing: float) -> np.ndarray:
        """One entry a row from one entry a value."""
        return np.append(per_value, np.array(missing, per_value.dtype))[self.codes]

    def renamed(self, names: pa.Array) -> "Column":
        """Each value under its new name. Equal names merge, and a null makes the value missing."""
        merged = Column.of(names)
        return Column(merged.values, self.spread(merged.codes, -1))

    def without(self, unwanted: np.ndarray) -> "Column":
        return self.renamed(pc.if_else(unwanted, None, self.values)) if unwanted.any() else self

    def take(self, rows: np.ndarray) -> "Column":
        column = Column(self.values, self.codes[rows])
        return column.without(column.counts == 0)

    def tidied(self) -> "Column":
        untidy = matches(self.values, r"^ | $|[^ -~]")
        if not untidy.any():
            return self
        values = pc.ascii_trim_whitespace(self.values)
        odd = matches(values, r"[^ -~]")
        mended = pa.array(map(words.tidy, values.filter(odd).to_pylist()), values.type)
        return self.renamed(pc.replace_with_mask(values, pa.array(odd), mended))

    def unified(self) -> "Column":
        """Spellings of one label merged under the commonest."""
        values = self.values.to_pylist()
        keys = list(map(words.key, values))
        # Every program has its own way to write these two.
        spelling = {"true": "true", "false": "false"}
        for position in np.argsort(-self.counts, kind="stable"):
            spelling.setdefault(keys[position], values[position])
        return self.renamed(pa.array([spelling[key] for key in keys], pa.string()))

    def commonest_first(self) -> list[str]:
        return self.values.take(np.argsort(-self.counts, kind="stable")).to_pylist()


@dataclass(frozen=True, eq=False)
class Grid:
    """A table's cells as a format gives them, before any is cleaned."""

    names: list[str] | None
    columns: list[Column]
    lines: np.ndarray
    """Where a user finds each row in the file."""
    notes: list[str]
    line_word: str = "row"
    usual_decimal: str | None = None
    """The decimal mark that the format implies, if it implies one."""
