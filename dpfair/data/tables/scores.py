"""A column of a model's scores, or of its decisions."""

import numpy as np

from dpfair.data.tables import target, words
from dpfair.data.tables.table import Table
from dpfair.errors import DataError

_MOST_SPELLINGS = 10


def read(table: Table, name: str, target_name: str, positive: str, warnings: list[str]) -> np.ndarray:
    """A number for every row, higher for the positive value. Doubts are added to ``warnings``."""
    scores = _decisions(table, name, target_name, positive, warnings)
    if scores is None:
        scores = table.numbers(name, mend="Give every row a number, or a decision such as yes or no.")
    if (missing := np.isnan(scores)).any():
        raise DataError(
            f"The score {words.quoted(name)} is missing in {words.counted(int(missing.sum()), 'row')}, the "
            f"first on {table.where(int(missing.argmax()))}. Fill in or remove those rows."
        )
    return scores


def _decisions(table: Table, name: str, target_name: str, positive: str, warnings: list[str]) -> np.ndarray | None:
    """1 and 0 for a column in the target's own words, or of yes and no. None for any other column."""
    if len(table.columns[name].values) > _MOST_SPELLINGS:
        return None
    column = table.labels(name)
    keys = list(map(words.key, column.values.to_pylist()))
    as_target = {words.key(value): int(value == positive) for value in [positive, *table.values(target_name)]}
    for meaning in (as_target, target.TRUTH):
        if all(key in meaning for key in keys):
            if target.TRUTH.get(words.key(positive)) == 0:
                selected = words.listed([key for key in keys if meaning[key]]) or "no value"
                warnings.append(f"In the decisions {words.quoted(name)}, {selected} counts as selected.")
            return column.spread(np.array([meaning[key] for key in keys], float), np.nan)
    return None
