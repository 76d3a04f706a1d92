"""A column, held as its distinct values so that each is cleaned and parsed only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.matching import key, tidy

ColumnType = Literal["number", "category", "date", "identifier", "text"]


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern))


def among(values: pa.Array, choices: Sequence[str]) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(values), pa.array(choices, pa.string())))


@dataclass(frozen=True, eq=False)
class Column:
    values: pa.Array
    """The text of each distinct value."""
    codes: np.ndarray
    """Each row's position in ``values``, or -1 where the cell is missing."""
    typed: Mapping[ColumnType, np.ndarray] = field(default_factory=dict)
    """The values that the file stores as numbers, and those that it stores as dates; NaN for the others."""
    declared: ColumnType | None = None
    """The type that the file gives the whole column."""
    order: tuple[str, ...] = ()
    """The file's own order for its categories."""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    """The file's own names for its codes."""

    @classmethod
    def of(cls, cells: pa.Array) -> "Column":
        encoded = pc.dictionary_encode(cells)
        return cls(encoded.dictionary.cast(pa.large_string()), np.asarray(encoded.indices.fill_null(-1)))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def text(self, rows: int | None) -> pd.Series:
        codes = self.codes[:rows]
        return self.values.take(pa.array(codes, mask=codes < 0)).to_pandas().astype("str")

    def per_row(self, per_value: np.ndarray, missing: float) -> np.ndarray:
        """One entry a row from one entry a value."""
        return np.append(per_value, np.array(missing, per_value.dtype))[self.codes]

    def renamed(self, names: pa.Array) -> "Column":
        """Each value as the text of its new name. Equal names merge."""
        merged = Column.of(names)
        return replace(self, values=merged.values, codes=self.per_row(merged.codes, -1), typed={})

    def without(self, unwanted: np.ndarray) -> "Column":
        """The column with these values missing."""
        if not unwanted.any():
            return self
        positions = np.where(unwanted, -1, np.cumsum(~unwanted) - 1).astype(np.int32)
        typed = {kind: values[~unwanted] for kind, values in self.typed.items()}
        return replace(self, values=self.values.filter(~unwanted), codes=self.per_row(positions, -1), typed=typed)

    def take(self, rows: np.ndarray) -> "Column":
        column = replace(self, codes=self.codes[rows])
        return column.without(column.counts == 0)

    def tidied(self) -> "Column":
        if self.typed or not matches(self.values, r"^ | $|[^ -~]").any():  # typed cells come tidy
            return self
        values = pc.ascii_trim_whitespace(self.values)
        odd = matches(values, r"[^ -~]")
        mended = pa.array(map(tidy, values.filter(odd).to_pylist()), values.type)
        return self.renamed(pc.replace_with_mask(values, pa.array(odd), mended))

    def unified(self) -> "Column":
        """Spellings of one label merged under the commonest."""
        values = self.values.to_pylist()
        keys = list(map(key, values))
        # Every program has its own way to write these two.
        spelling = {"true": "true", "false": "false"}
        for position in np.argsort(-self.counts, kind="stable"):
            spelling.setdefault(keys[position], values[position])
        return self.renamed(pa.array([spelling[each] for each in keys], pa.string()))

    def commonest_first(self) -> list[str]:
        return self.values.take(np.argsort(-self.counts, kind="stable")).to_pylist()


@dataclass(frozen=True, eq=False)
class Grid:
    """A table's cells as a format gives them, before any is cleaned."""

    names: list[str] | None
    columns: list[Column | None]
    """None for a column of lists or records."""
    lines: np.ndarray
    """Where a user finds each row in the file."""
    notes: list[str] = field(default_factory=list)
    line_word: str = "row"
    usual_decimal: str | None = None
    """The decimal mark that the format implies, if it implies one."""
    applicable_options: tuple[str, ...] = ()
    """The reading options that this format needs, and that are guessed unless the user states them."""
    has_keys: bool = False
    """Each row names its own columns, as in JSON Lines, so one row can add a column."""
    joined_lines: str = ""
    """If a quoted cell runs over several lines, the sentence that says where."""
