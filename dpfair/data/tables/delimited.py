"""Text files: find the separator, and split the lines with it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from dpfair.data.tables import decoding, layout, limits
from dpfair.data.tables.column import Grid
from dpfair.errors import DataError

# In order of preference: a comma or a space is likelier than a tab to be part of a value.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_SEPARATORS |= {" ": "spaces", "  ": "runs of spaces"}
_LONGEST_LINE = 2**20


class _BadQuote(DataError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"Line {line:,} has a quotation mark that is not closed, or a cell of over "
            f'{csv.field_size_limit():,} characters. Close the quote; write one inside a cell as "".'
        )


def read(data: bytes, header: bool | None) -> Grid:
    data, encoding = decoding.to_utf8(data)
    if re.match(rb'\s*(\[?\s*\{\s*"|<\?xml|<!doctype|<html|<table|%PDF)', data[:200], re.IGNORECASE):
        raise DataError("The file is JSON, HTML, XML or PDF. Save it as CSV, Excel (.xlsx) or Parquet.")
    limits.check_shape(rows=(data.count(b"\n") or data.count(b"\r")) - layout.HEAD_ROWS)
    separator = _separator(data)
    try:
        grid = layout.arrange(_records(data, separator, strict=True), header, "line")
    except _BadQuote as problem:
        # Text after a closing quote is harmless, unless the quote has swallowed the lines below it.
        grid = layout.arrange(_records(data, separator, on_line_break=problem), header, "line")
    return replace(
        grid,
        notes=[f"Text in {encoding}, separated by {_SEPARATORS[separator]}.", *grid.notes],
        usual_decimal="." if separator == "," else None,
    )


def _lines(data: bytes, separator: str) -> Iterator[str]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), 1):
        if len(line) > _LONGEST_LINE:
            limits.check_shape(columns=max(map(line.count, ",;\t|")) + 1)
            raise DataError(f"Line {number:,} has over a million characters. Put each row on its own line.")
        if separator == " ":
            yield line.replace("\t", " ").strip() + "\n"
        elif separator == "  ":
            yield re.sub(r"\s{2,}", "\t", line.strip()) + "\n"
        else:
            yield line


def _records(
    data: bytes, separator: str, strict: bool = False, on_line_break: DataError | None = None
) -> Iterator[layout.Record]:
    delimiter = "\t" if separator == "  " else separator
    reader = csv.reader(_lines(data, separator), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for fields in reader:
            if on_line_break and any("\n" in field for field in fields):
                raise on_line_break
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise _BadQuote(line) from error


def _separator(data: bytes) -> str:
    """The separator under which most of the first lines have the same number of cells."""
    head = [line for line in islice(_lines(data, ","), 200) if line.strip()]
    if not head:
        raise DataError("The file is empty. Export the table again.")
    if (stated := re.match(r'"?sep=([\t;|,])', head[0])) is not None:
        return stated[1]
    # "a, b, c" splits as evenly at its spaces as at its commas.
    unquoted = (re.sub(r'"[^"]*"', "x", line) for line in head)
    padded = sum(bool(re.search(r"[,;|] ", line)) for line in unquoted) > len(head) * 0.8
    sample = "".join(head).encode()
    agreement = {mark: _agreement(sample, mark) for mark in _SEPARATORS if not (padded and " " in mark)}
    best = max(agreement, key=agreement.__getitem__)
    return best if agreement[best] else ","


def _agreement(sample: bytes, separator: str) -> int:
    widths: Counter[int] = Counter()
    try:
        for _, fields in _records(sample, separator):
            widths[len(fields)] += 1
    except _BadQuote:
        pass  # The lines above the fault decide; reading the whole file reports it.
    return max((count for width, count in widths.items() if width > 1), default=0)
