"""Numbers as people write them, under a decimal point and under a decimal comma."""

import contextlib
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.tables.column import matches
from dpfair.data.tables.readings import Readings

POINT, COMMA = "a decimal point", "a decimal comma"
CONVENTIONS = {".": POINT, ",": COMMA}

_UNIT = r"%|(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł"
_FORMATTED = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?"
    rf"(?P<figure>[-+]?[\d.,](?:[\d.,' eE+-]*[\d.,])?)(?P<trail>-?) ?(?P<after>{_UNIT})?(?P<close>\)?)$"
)


def parse(values: pa.Array) -> Readings:
    """Currency and per cent signs are dropped, so 12% is 12. Both (5) and 5- are negative."""
    with contextlib.suppress(pa.ArrowInvalid):
        return _plain(values)
    clash = None
    if matches(values, r"[^-+\d.,eE]|-$").any():
        values, clash = _strip_units(values)
    return Readings({POINT: _read(values, ".", ","), COMMA: _read(values, ",", ".")}, clash)


def _plain(values: pa.Array) -> Readings:
    """The same result without patterns, and far sooner, for a column that a program wrote."""
    values[:100].cast(pa.float64())  # A failing cast is slow on a whole column.
    point = np.asarray(values.cast(pa.float64()))
    point = np.where(np.isinf(point), np.nan, point)
    at = np.asarray(pc.find_substring(values, "."))
    comma = np.where(at < 0, point, np.nan)
    three_decimals = (at > 0) & (np.asarray(pc.binary_length(values)) - at == 4)
    comma[three_decimals] = _read(values.filter(three_decimals), ",", ".")
    return Readings({POINT: point, COMMA: comma})


def _strip_units(values: pa.Array) -> tuple[pa.Array, tuple[int, int] | None]:
    odd = matches(values, r"[^ -~€£]")
    plain = [
        unicodedata.normalize("NFKC", value).replace("−", "-").replace("’", "'")
        for value in values.filter(odd).to_pylist()
    ]
    values = pc.replace_with_mask(values, pa.array(odd), pa.array(plain, values.type))
    parts = pc.extract_regex(values.cast(pa.string()), _FORMATTED)
    opening, sign, before, figure, trail, after, closing = (part.fill_null("") for part in parts.flatten())
    minus = pc.replace_substring(pc.binary_join_element_wise(opening, closing, ""), "()", "-")
    figures = pc.binary_join_element_wise(minus, trail, sign, figure, "")

    units = np.asarray(pc.binary_join_element_wise(before, after, ""))
    marked = np.flatnonzero(units != "")
    if not len(marked):
        return figures, None
    unit = units[marked[0]]
    # A bare 5 among $5 is five dollars, but a bare 0.05 among 5% could be either.
    other = (units != unit) & (matches(figures, "[1-9]") if unit == "%" else units != "")
    return figures, (int(marked[0]), int(other.argmax())) if other.any() else None


def _read(values: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # as in India: 12,34,567
    figure = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|(?:{grouped})(?:[{decimal}]\d*)?"
    valid = matches(values, rf"^[-+]?(?:{figure})$")
    text = values.filter(valid)
    if matches(text, rf"[{thousands} ']").any():
        text = pc.replace_substring_regex(text, rf"[{thousands} ']", "")
    if decimal == ",":
        text = pc.replace_substring(text, ",", ".")
    numbers = np.full(len(values), np.nan)
    numbers[valid] = np.asarray(text.cast(pa.float64()))
    return np.where(np.isinf(numbers), np.nan, numbers)
