"""Warnings about what would spoil the answer, found before any training."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.data import private_encoding
from dpfair.data.dataset import PROTECTS_A_ROW, Dataset
from dpfair.data.matching import PLACEHOLDERS
from dpfair.data.tables.advice import Advice, Doubt, Offer
from dpfair.data.tables.column import ColumnType, among
from dpfair.data.tables.groups import MOST_VALUES_UNCUT
from dpfair.data.tables.table import MOST_MARKS, PARSERS, Table, parse_column

_LEAK_ERRORS = 0.1
"""A column gives the target away if it alone leaves at most this share of a constant guess's errors."""
_CODE = re.compile(r"-?((\d)\2{2,}|77|88|9+\d)|-9")
"""What surveys and registers write for "unknown" or "does not apply": 8888, 99, 9998, -9."""


_WEIGHT = re.compile(
    r"(person|survey|sampl(e|ing)|final|fnl|design|household|hh|analysis|case|respondent|pop|per|poststrat|an|[padf])?"
    r"(weights?|wt)p?\d*|\w*(wgt|wght|supwt|llcpwt|asecwt)\w*|wt(mec|int|fa|ss|finl)\w*"
)
"""As in person_weight, and in the files of the ACS, the CPS, NHANES, BRFSS and the GSS."""


def codes_among_numbers(name: str, numbers: np.ndarray, if_missing: Offer) -> Iterator[str]:
    """Warn of values that look like codes for a missing value, and stand apart from the other values."""
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    positions = range(len(distinct))
    ends = sorted({*positions[:4], *positions[-4:]})
    negative = _negative_codes(distinct)
    suspects = [at for at in ends if _CODE.fullmatch(text.spelled(distinct[at])) or at in negative]
    others = np.delete(distinct, suspects)
    if len(others) < 2:
        return
    low, high = others[0], others[-1]
    if far := [at for at in suspects if at in negative or not 2 * low - high <= distinct[at] <= 2 * high - low]:
        codes, column = [text.spelled(distinct[at]) for at in far], text.quoted(name)
        yield Doubt(
            f"Column {column} has {text.join_with_and(codes)} in {text.counted(int(counts[far].sum()), 'row')}, and "
            f"otherwise runs from {text.spelled(low)} to {text.spelled(high)}, so that may be a code.",
            _as_missing(name, codes, if_missing),
        )


def _negative_codes(distinct: np.ndarray) -> range:
    """Return the positions of a few negative codes such as −7 and −9, unless the scale runs on through zero."""
    negative = distinct[distinct < 0]
    are_codes = len(negative) <= 4 and all(
        each in range(-9, 0) or _CODE.fullmatch(text.spelled(each)) for each in negative
    )
    runs_through_zero = {-1, 0} <= set(distinct[:6]) and (len(negative) > 1 or distinct[-1] <= 2)
    is_scale = runs_through_zero or (len(negative) and negative[0] == -distinct[-1] > -9)
    return range(len(negative) if are_codes and not is_scale else 0)


def _as_missing(name: str, marks: list[str], besides: Offer) -> Advice:
    return Advice("If it stands for “unknown”, use ", {"missing": {name: marks}, **besides}, ".")


def survey_weights(types: Mapping[str, ColumnType], counted_by: str | None) -> Iterator[str]:
    """Warn of a column that is named like a survey's weights. Beside a height, a weight is a body's."""
    names = {name: text.name_parts(name) for name, kind in types.items() if kind in ("number", "identifier")}
    has_height = any("height" in parts for parts in names.values())
    for name, parts in names.items():
        if _WEIGHT.fullmatch("".join(parts)) and not (has_height and parts in (["weight"], ["wt"])):
            yield f"Column {text.quoted(name)} is named like a survey weight. " + (
                "It is used as a count of people. If it is a weight, no interval or verdict here holds."
                if name == counted_by
                else "dpfair does not use weights, so its figures are unweighted: they describe the rows, and not a "
                "population."
            )
            return


def too_close_together(name: str, numbers: np.ndarray) -> Iterator[str]:
    """Warn of a quantity, such as the times of one day, that is too narrow for the improved network's fixed scale."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if (
        len(distinct) > MOST_VALUES_UNCUT
        and private_encoding.cells_between(*np.quantile(distinct, [0.05, 0.95])) < private_encoding.FEWEST_CELLS
    ):
        yield (
            f"The values of column {text.quoted(name)} are too close together for the Improved network to tell apart. "
            "Subtract an offset, or use a smaller unit."
        )


def words_among_numbers(table: Table, name: str) -> Iterator[str]:
    """Warn of a column that would be numbers but for a word or two, which are too common to pass for slips."""
    column = table.columns[name]
    first_values = PARSERS["number"](column.values[: MOST_VALUES_UNCUT + MOST_MARKS])
    if first_values.readable.sum() >= MOST_VALUES_UNCUT:  # fewer may well be categories, as in 1, 2, 3+
        is_word = ~parse_column(column, "number").readable & ~among(column.values, PLACEHOLDERS)
        if 0 < len(found := column.values.filter(is_word).to_pylist()) <= MOST_MARKS:
            warning = f"Column {text.quoted(name)} is not read as numbers, because of {text.listed(found)}."
            yield Doubt(warning, _as_missing(name, found, {}))


def leaks(dataset: Dataset) -> Iterator[str]:
    allowed = _LEAK_ERRORS * np.bincount(dataset.labels).min()
    for name, feature in dataset.features.items():
        if (errors := _fewest_errors(feature, dataset.labels)) <= allowed:
            yield (
                f"Column {text.quoted(str(name))} gives the target away: alone it predicts "
                f"{1 - errors / len(feature):.1%} of rows correctly. Drop it unless it is known before the outcome."
            )


def _fewest_errors(feature: pd.Series, labels: np.ndarray) -> int:
    """Errors of the better of two rules: each value's commoner label, or a threshold on a number."""
    codes, values = pd.factorize(feature, sort=True)
    cells = np.bincount(2 * (codes + 1) + labels, minlength=2 * len(values) + 2).reshape(-1, 2)
    # Each value's first row is counted as an error, or a column of unique values would be a perfect rule.
    errors = cells.min(axis=1).sum() + max(0, len(values) - 2)
    if feature.dtype == np.float64 and len(values):
        below = cells[1:].cumsum(axis=0)
        errors = min(errors, (below + (below[-1] - below)[:, ::-1]).min() + cells[0].min())
    return int(errors)


def repeats(table: Table, types: Mapping[str, ColumnType], is_audit: bool) -> Iterator[str]:
    """Warn of rows that may be one person's. Only the columns in ``types`` tell rows apart."""
    identifiers = [name for name, kind in types.items() if kind == "identifier"]
    codes = {name: table.columns[name].codes for name in types if name not in identifiers}
    # Rows are told apart by a 64-bit hash, since DataFrame.duplicated takes twice the table's own memory.
    copies = pd.util.hash_pandas_object(pd.DataFrame(codes, copy=False), index=False).duplicated().to_numpy()
    if copies.any() and not is_audit:
        yield (
            f"Duplicate rows: {copies.sum():,}, the first on {table.where(int(copies.argmax()))}. {PROTECTS_A_ROW}. "
            "Remove them if they are the same people."
        )
    for name in identifiers:
        counts = table.columns[name].counts
        if (counts > 1).any():
            harm = "Each row is taken for a person, so intervals may be too narrow" if is_audit else PROTECTS_A_ROW
            yield Doubt(
                f"People may repeat: column {text.quoted(name)} has {text.counted(int((counts > 1).sum()), 'value')} "
                f"on several rows (up to {counts.max():,}). {harm}.",
                Advice("If it names the person, use ", {"person": name}, "."),
            )


def missing_values(table: Table, features: list[str]) -> Iterator[str]:
    missing = {name: int((table.columns[name].codes < 0).sum()) for name in features}
    names = sorted((name for name in features if missing[name]), key=lambda name: -missing[name])
    if names:
        yield (
            f"{text.counted(sum(missing.values()), 'missing value')} in {text.listed(names)}. Those rows are kept, "
            "with the values marked as missing."
        )
