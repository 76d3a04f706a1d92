"""Run an exported model with NumPy and safetensors alone. dpfair copies this file into every export.

`score(rows)` gives each row a score from 0 to 1, which is higher where yes is likelier.
`decide(rows)` says whether each row gets the favourable decision, by the cut-off in decision.json.
`reasons(rows)` gives each row's columns with what they contribute to its logit, the most unfavourable first.

The rows are a DataFrame, or a list of mappings such as `[{"age": 39, "income": "90,000"}]`.
"""

import json
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache, lru_cache
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load

from dpfair.data.matching import (
    DAY_FORMATS,
    DAY_SPELLINGS,
    FORMATTED_NUMBER,
    MISSING,
    MISSING_MARKS,
    NUMBER_MARKS,
    PLACEHOLDERS,
    POINT,
    STAMP,
    Matcher,
    as_number,
    figure_pattern,
    key,
    marks_for,
    plain_signs,
    tidy,
)

Values = list[np.ndarray]
"""For each column, each row's number or the position of its category. A blank number is NaN."""
UNKNOWN, UNLISTED_BLANK = -1, -2
"""The positions of a category, and of a blank, that the model has no input for."""

_ROWS_AT_ONCE, _ORDERS = 4096, 32
_CURRENCIES = "".join(sign for sign in map(chr, range(2**16)) if unicodedata.category(sign) == "Sc")
_FORMATTED = re.compile(FORMATTED_NUMBER.replace(r"\p{Sc}", f"[{_CURRENCIES}]"), re.ASCII)


class InputError(ValueError, KeyError):
    """A column is absent, or a value cannot be read."""

    __str__ = Exception.__str__  # a KeyError would put its message in quotation marks


class UnknownCategory(UserWarning):
    """The model has no input of its own for some value of ``column``."""

    column = ""


def _warn(warning: Warning) -> None:
    """A plain warning can be passed to a process that cannot import this file."""
    warnings.warn(str(warning), stacklevel=4)


def read_number(text: str, convention: str) -> float:
    """Read a number such as 90,000, $5, 12% or (5). A plain numeral is read under either convention."""
    if parts := _FORMATTED.match(plain_signs(text)):
        figure = (parts["open"] + parts["close"]).replace("()", "-") + parts["trail"] + parts["sign"] + parts["figure"]
        decimal, thousands = NUMBER_MARKS[convention]
        if re.match(figure_pattern(decimal, thousands), figure):
            return float(re.sub(rf"[{thousands} ']", "", figure).replace(decimal, "."))
    return float(text)


def read_date(text: str, convention: str) -> float:
    """Read a date as days since 1970, in UTC. Without a convention, one such as 01/02/2024 is refused."""
    if not (parts := re.match(STAMP, text.lower())):
        return float(text)
    days = {_day(parts["day"], way) for way in DAY_FORMATS if convention in (way, "")} - {None}
    if len(days) != 1:
        return float(text)
    hour, minute, second = [*map(float, re.findall(r"[\d.]+", parts["clock"] or "")), 0, 0, 0][:3]
    if (half := (parts["clock"] or "")[-2:]) in ("am", "pm"):
        hour = hour % 12 + 12 * (half == "pm")
    if zone := re.match(r"([-+])(\d\d?):?(\d\d)?$", parts["zone"] or ""):
        minute -= int(f"{zone[1]}1") * (60 * int(zone[2]) + int(zone[3] or 0))
    return (days.pop() or 0) + (3600 * hour + 60 * minute + second) / 86_400


@lru_cache(maxsize=2**16)
def _day(text: str, convention: str) -> int | None:
    for pattern, replacement in DAY_SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    for form in DAY_FORMATS[convention]:
        with suppress(ValueError):
            return (datetime.strptime(text, form).date() - date(1970, 1, 1)).days
    return None


class Model:
    """A model, made from the contents of encoding.json and model.safetensors."""

    def __init__(self, encoding: bytes, weights: bytes) -> None:
        self.spec = json.loads(encoding)
        self.columns: list[dict[str, Any]] = self.spec["columns"]
        self.weights = {name: values.astype(float) for name, values in load(weights).items()}
        self.is_additive = len(self.weights) == 2
        """A scorecard has one linear layer, and nothing after it."""

    def read(self, rows: Any, warn: Callable[[Warning], None] = _warn) -> Values:
        """Read each input as training did, and warn of the values that the model has not learned from."""
        rows = rows if hasattr(rows, "columns") else list(rows)
        labels = rows.index if hasattr(rows, "iloc") else range(len(rows))
        values = []
        for column in self.columns:
            name, cells = column["name"], _cells(rows, column["name"])
            values.append(found := self._read_column(column, cells, labels))
            if (unknown := np.flatnonzero(found == UNKNOWN if "values" in column else [])).size:
                effect = "treats it as a rare value" if column.get("pools_others") else "ignores it"
                value = cells[unknown[0]]
                value = value.item() if isinstance(value, np.generic) else value
                more = f" That column has unknown values in {len(unknown):,} rows." * (len(unknown) > 1)
                warning = UnknownCategory(
                    f"The model does not know {value!r} in column {name!r} in row {labels[unknown[0]]}, and "
                    f"{effect}.{more}"
                )
                warning.column = name
                warn(warning)
            if (blank := np.flatnonzero(is_blank(column, found))).size and name not in self.spec.get(
                "learned_blanks", ()
            ):
                where = f"row {labels[blank[0]]}" + f" and {len(blank) - 1:,} more" * (len(blank) > 1)
                why = "The model is not known to have learned from blanks there, so its score may mean nothing."
                warn(UserWarning(f"Column {name!r} is blank in {where}. {why}"))
        return values

    def _read_column(self, column: Mapping[str, Any], cells: Any, labels: Sequence[Any]) -> np.ndarray:
        name = column["name"]
        marks = list(marks_for(name, self.spec.get("missing", ())))
        if "values" not in column and isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
            found = cells.astype(float)
        else:
            read, found = lru_cache(None, typed=True)(self._reader(column, Matcher(marks))), np.empty(len(cells))
            for row, cell in enumerate(cells):
                try:
                    found[row] = read(cell)
                except (ValueError, TypeError, OverflowError):
                    kind = (
                        "category" if "values" in column else "date" if name in self.spec.get("dates", ()) else "number"
                    )
                    raise InputError(
                        f"Column {name!r} has {cell!r} in row {labels[row]}, which is no clear {kind}."
                    ) from None
        if "values" in column:
            return found.astype(int)
        if (infinite := np.flatnonzero(np.isinf(found))).size:
            raise InputError(f"Column {name!r} has an infinite value in row {labels[infinite[0]]}.")
        is_mark = np.isin(found, [number for number in map(as_number, marks) if number is not None])
        return np.where(is_mark & (name not in self.spec.get("dates", ())), np.nan, found)

    def _reader(self, column: Mapping[str, Any], marks: Matcher) -> Callable[[Any], float]:
        """Return the function that reads one of a column's cells."""
        name, categories = column["name"], Matcher(column.get("values", ()), column.get("aliases", ()))
        convention, blanks = self.spec.get("conventions", {}).get(name, ""), Matcher([MISSING])

        def position(cell: Any) -> int:
            if blanks.find(cell) is not None or marks.find(cell) is not None:
                return UNLISTED_BLANK if (found := categories.find(None)) is None else found
            if (found := categories.find(cell)) is None:
                with suppress(ValueError):  # in a column of numerals, $1,000 is 1000
                    found = categories.find(read_number(tidy(str(cell)), POINT))
            return UNKNOWN if found is None else found

        def number(cell: Any) -> float:
            if isinstance(cell, Number | np.bool_):
                return float(cell)  # type: ignore[arg-type]
            text = tidy(str(cell))
            if text.lower() in MISSING_MARKS + PLACEHOLDERS or marks.find(text) is not None:
                return math.nan
            if name in self.spec.get("dates", ()):
                return read_date(text, convention)
            return read_number(text, convention or POINT)

        return position if "values" in column else number

    def encode(self, column: Mapping[str, Any], values: np.ndarray) -> np.ndarray:
        """Return the inputs that one column gives, shaped (rows, its inputs)."""
        if "values" in column:
            listed = values[:, None] == np.arange(len(column["values"]))
            return np.column_stack([listed, values < 0]) if column.get("pools_others") else listed
        blank = np.isnan(values)
        if "knots" in column:  # a weight for each knot, which the two around the number share; its rank; a blank
            count = len(column["knots"])
            place = np.interp(values, column["knots"], np.arange(count))
            weights = np.maximum(1 - np.abs(place[:, None] - np.arange(count)), 0)
            inputs = np.column_stack([weights, self.spec["rank_spread"] * (place / (count - 1) - 0.5), blank])
            inputs[blank, :-1] = 0
            return inputs
        numbers = values if column["low"] is None else values.clip(column["low"], column["high"])
        scaled = np.nan_to_num((numbers - column["centre"]) / column["scale"]).clip(-1e6, 1e6)
        return np.column_stack([scaled, blank] if column["marks_missing"] else [scaled])

    def logits(self, values: Values) -> np.ndarray:
        return self._in_parts(self._logits, values)

    def _logits(self, values: Values) -> np.ndarray:
        if self.is_additive:
            return np.asarray(sum(self._by_column(values), self.weights["0.bias"]))[:, 0]
        inputs = np.hstack([self.encode(column, each) for column, each in zip(self.columns, values, strict=True)])
        return self._after_first_layer(self._linear(0, inputs))

    def _in_parts(self, function: Callable[[Values], np.ndarray], values: Values) -> np.ndarray:
        starts = range(0, max(len(values[0]), 1), _ROWS_AT_ONCE)
        return np.concatenate([function([each[start : start + _ROWS_AT_ONCE] for each in values]) for start in starts])

    def _by_column(self, values: Values) -> list[np.ndarray]:
        """Return what each column adds to the first layer's units."""
        parts, start = [], 0
        for column, each in zip(self.columns, values, strict=True):
            inputs = self.encode(column, each)
            weights = self.weights["0.weight"][:, start : (start := start + inputs.shape[1])].T
            parts.append(inputs @ weights)
            if (
                self.is_additive and "knots" in column
            ):  # the same, but no rounding can make a level stretch rise or fall
                at_knots = (self.encode(column, np.array(column["knots"])) @ weights)[:, 0]
                parts[-1][~np.isnan(each), 0] = np.interp(each[~np.isnan(each)], column["knots"], at_knots)
        return parts

    def reference(self) -> Values:
        """Return the row that contributions are measured from."""
        return self.read([self.spec["reference"]], warn=lambda _: None)

    def contributions(self, values: Values) -> np.ndarray:
        """Return, shaped (rows, columns), each column's part in a row's logit less the reference's.

        A scorecard's are exact. A network's are Shapley values, estimated from some orders of the columns.
        """
        return self._in_parts(self._contributions, values)

    def _contributions(self, values: Values) -> np.ndarray:
        of_reference = np.array(self._by_column(self.reference()))
        changes = np.array(self._by_column(values)) - of_reference
        if self.is_additive:
            return np.asarray(changes[..., 0].T)
        start, total = of_reference.sum(axis=0) + self.weights["0.bias"], np.zeros(changes.shape[:2])
        # Each random order is used in all its rotations, so that every column comes equally often in every place.
        drawn = np.random.default_rng(0).random((math.ceil(_ORDERS / len(changes)), len(changes))).argsort()
        orders = np.vstack([np.roll(drawn, shift, axis=1) for shift in range(len(changes))])
        for order in (*orders, *orders[:, ::-1]):
            units, before = start, self._after_first_layer(start)
            for column in order:
                after = self._after_first_layer(units := units + changes[column])
                total[column], before = total[column] + after - before, after
        return np.asarray(total.T / (2 * len(orders)))

    def reasons(self, values: Values, favourable: str) -> list[list[tuple[str, float]]]:
        names = [column["name"] for column in self.columns]
        by_row = (zip(names, row, strict=True) for row in self.contributions(values).tolist())
        return [sorted(pairs, key=lambda pair: pair[1], reverse=favourable != "positive") for pairs in by_row]

    def _linear(self, layer: int, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(inputs @ self.weights[f"{layer}.weight"].T + self.weights[f"{layer}.bias"])

    def _after_first_layer(self, units: np.ndarray) -> np.ndarray:
        """The layers are numbered as in PyTorch: Linear, LayerNorm, Dropout and an activation, again and again."""
        for layer in range(1, len(self.weights) - 2, 4):
            units = units - units.mean(-1, keepdims=True)
            units /= np.sqrt(np.square(units).mean(-1, keepdims=True) + 1e-5)
            units = units * self.weights[f"{layer}.weight"] + self.weights[f"{layer}.bias"]
            units = self._linear(
                layer + 3, np.maximum(units, 0) if self.spec["activation"] == "relu" else np.tanh(units)
            )
        return units[..., 0]

    def scores(self, values: Values) -> np.ndarray:
        return np.asarray(np.exp(-np.logaddexp(0, -self.logits(values))))


def is_blank(column: Mapping[str, Any], values: np.ndarray) -> np.ndarray:
    if "values" not in column:
        return np.asarray(np.isnan(values))
    listed = Matcher(column["values"]).find(None)
    return np.asarray(values == (UNLISTED_BLANK if listed is None else listed))


def _cells(rows: Any, name: str) -> Any:
    """Return one column's cells. Its name matches whatever its case and spacing."""
    if not isinstance(rows, list):
        if len(found := _spellings(name, rows.columns)) != 1 or np.ndim(rows[found[0]]) != 1:
            raise InputError(f"The rows need exactly one column {name!r}.")
        return np.asarray(rows[found[0]])
    with suppress(KeyError, TypeError):
        return [row[name] for row in rows]
    cells = []
    for position, row in enumerate(rows):
        if len(found := _spellings(name, row.keys() if hasattr(row, "keys") else ())) != 1:
            raise InputError(f"Row {position} has no column {name!r}. Give a list of mappings, with None for a blank.")
        cells.append(row[found[0]])
    return cells


def _spellings(name: str, names: Iterable[Any]) -> list[Any]:
    names = list(names)
    return [name] if name in names else [each for each in names if key(str(each)) == key(name)]


@cache
def _here() -> tuple[Model, dict[str, Any]]:
    """Return the model in this file's folder, and its decision rule."""
    names = "encoding.json", "model.safetensors", "decision.json"
    encoding, weights, rule = (Path(__file__).with_name(name).read_bytes() for name in names)
    return Model(encoding, weights), json.loads(rule)


def score(rows: Any) -> list[float]:
    """Return each row's score."""
    model, _ = _here()
    return list(model.scores(model.read(rows)).tolist())


def decide(rows: Any) -> list[bool]:
    """Return True for each row that gets the favourable decision."""
    model, rule = _here()
    return list(((model.scores(model.read(rows)) > rule["cut_off"]) == (rule["favourable"] == "positive")).tolist())


def reasons(rows: Any) -> list[list[tuple[str, float]]]:
    """Return each row's (column, contribution) pairs, the most unfavourable first. For a network they are estimates.

    They add up to the row's logit less that of the "reference" in encoding.json, so a positive one raises the score.
    """
    model, rule = _here()
    return model.reasons(model.read(rows), rule["favourable"])
