"""Text files such as CSV: from bytes to lines, and from lines to cells."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import arff
import charset_normalizer
import numpy as np
import pyarrow as pa

from dpfair.data.matching import key
from dpfair.data.tables import column, layout, typed_files
from dpfair.data.tables.advice import Advice
from dpfair.data.tables.column import Column, Grid
from dpfair.errors import DataError
from dpfair.settings.reading import SEPARATORS, ReadingOptions
from dpfair.text import listed, quoted

_SAMPLE_LINES = 1000
_CHUNK_CELLS = 500_000

csv.field_size_limit(max(csv.field_size_limit(), column.MAX_BYTES))

_ENCODINGS = {"ascii": "UTF-8", "utf_8": "UTF-8", "cp1252": "Windows-1252", "utf_32": "UTF-32"}

_LONGEST_LINE = 2**20


def read_delimited(text: Iterator[str], reading: ReadingOptions) -> tuple[Grid, str]:
    """Return the table in these lines, and its separator."""
    head = list(islice(text, (reading.skip_lines or 0) + _SAMPLE_LINES))
    separator = reading.separator or _separator([line for line in head if line.strip()][:200])
    joined: list[int] = []
    table = layout.find_table(_records(chain(head, text), separator, joined), reading, "line")
    chunks: list[list[pa.Array]] = [[] for _ in range(table.width)]
    lines: list[int] = []
    while True:
        cells: list[str] = []  # Python's strings are large, so only a chunk of them is alive at a time
        for line, row in islice(table.body, _CHUNK_CELLS // table.width):
            lines.append(line)
            cells += row
        if not cells:
            break
        column.check_shape(len(lines), table.width)
        flat = pa.array(cells, pa.string())
        for position, chunk in enumerate(chunks):
            chunk.append(flat.take(np.arange(position, len(flat), table.width)))
    columns: list[Column | None] = [
        Column.of(pa.chunked_array(chunks.pop(0), pa.string()).combine_chunks()) for _ in range(table.width)
    ]
    joined_lines = f"A quoted cell runs over several lines, from line {joined[0]:,}." if joined else ""
    grid = Grid(
        table.names,
        columns,
        np.array(lines, np.int64),
        notes=[*table.notes, joined_lines] if joined else table.notes,
        line_word="line",
        usual_decimal="." if separator == "," else None,
        applicable_options=("separator", "skip_lines", "header"),
        joined_lines=joined_lines,
    )
    return grid, separator


def _records(lines: Iterable[str], separator: str, joined: list[int]) -> Iterator[layout.Record]:
    """The number of each line whose row goes on in the next is added to ``joined``."""
    if separator == "space":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif separator == "spaces":
        lines = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines)
    delimiter = {"tab": "\t", "space": " ", "spaces": "\t"}.get(separator, separator)
    source: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            source.append(line)
            yield line

    number = 1
    for fields in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True):
        # Text after a closing quote is harmless, unless the quote has swallowed the lines below it.
        if len(source) > 1 or (fields and fields[-1].endswith("\n")):
            joined.append(number)
            try:
                list(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
            except csv.Error as error:
                problem = f"Line {number:,} has a quotation mark that is not closed."
                raise DataError(f'{problem} Close it. Inside a cell, write a quotation mark as "".') from error
        yield number, fields
        number += len(source)
        source.clear()


def _separator(head: list[str]) -> str:
    """The separator under which most of the first lines have the same number of cells.

    The sniffers of the csv module and of CleverCSV are misled by titles, totals and decimal commas.
    """
    if (stated := re.match(r'"?sep=([\t;|,])', "".join(head[:1]))) is not None:
        return stated[1].replace("\t", "tab")
    # "a, b, c" splits as evenly at its spaces as at its commas.
    padded = sum(bool(re.search(r"[,;|] ", re.sub(r'"[^"]*"', "x", line))) for line in head) > len(head) * 0.8
    agreement = {mark: _agreement(head, mark) for mark in SEPARATORS if not (padded and "space" in mark)}
    best = max(agreement, key=agreement.__getitem__)
    return best if agreement[best] else ","


def _agreement(head: list[str], separator: str) -> int:
    widths: Counter[int] = Counter()
    with suppress(DataError):  # The lines above a fault decide; reading the whole file reports it.
        for _, fields in _records(head, separator, []):
            widths[len(fields)] += 1
    return max((count for width, count in widths.items() if width > 1), default=0)


_ENCODINGS |= dict.fromkeys(("utf_16", "utf_16_le", "utf_16_be"), "UTF-16")
"""The likeliest first. Among more candidates, a short file would be taken for one in another script."""


def read_text_file(data: bytes, reading: ReadingOptions) -> Grid:
    data, encoding = _as_utf8(data, reading.encoding)
    column.check_shape(rows=(data.count(b"\n") or data.count(b"\r")) - layout.HEAD_ROWS)
    start = next((line.lstrip() for line in _lines(data, reading.skip_lines) if line.strip() and line[0] != "%"), "")
    if not start:
        raise DataError("The file is empty. Export the table again.")
    if not reading.separator and start.lower().startswith("@relation"):
        grid, form = _arff(data, reading), "as ARFF"
    elif not reading.separator and re.match(r'\{\s*"|\[\s*[{\[]|[{\[]$', start):
        column.check_shape(rows=sum(bool(line.strip()) for line in _lines(data, reading.skip_lines)))
        grid, form = _json_lines(_lines(data, reading.skip_lines)), "as JSON Lines"
    else:
        grid, separator = read_delimited(_lines(data, reading.skip_lines), reading)
        form = f"separated by {SEPARATORS[separator].lower()}"
    return replace(
        grid,
        notes=[f"Text in {encoding}, {form}.", *grid.notes],
        applicable_options=(
            "encoding",
            *(grid.applicable_options or ["skip_lines"] * (reading.skip_lines is not None)),
        ),
    )


def _as_utf8(data: bytes, stated: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8, and the name of the encoding that it had."""
    advice = Advice('Save the file as "CSV UTF-8", or name its encoding, as in ', {"encoding": "latin-1"}, ".")
    encoding = stated
    if not encoding:
        found = charset_normalizer.from_bytes(
            data, cp_isolation=list(_ENCODINGS), threshold=0.99, preemptive_behaviour=False
        )
        possible = {name for match in found for name in match.could_be_from_charset}
        encoding = next((name for name in _ENCODINGS if name in possible), "utf-8")
    try:
        start = data[:4096].decode(encoding, errors="replace")
        if len(re.findall(r"[\0-\x08\x0e-\x19]", start)) > len(start) / 20:
            raise DataError("The file is not a table in a format that dpfair reads. Save it as CSV, Excel or Parquet.")
        text = data.decode(encoding)
    except LookupError as error:
        raise advice.after(f"There is no text encoding {quoted(encoding)}.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise advice.after(f"Line {line:,} is not text in {encoding.upper()}.") from error
    # Ctrl-Z ends the files of some old Windows programs.
    return text.removeprefix("\ufeff").removesuffix("\x1a").encode(), stated or _ENCODINGS.get(encoding, "UTF-8")


def _lines(data: bytes, skip: int | None) -> Iterator[str]:
    """The first ``skip`` lines come as blank ones, so that the others keep their numbers."""
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), 1):
        if len(line) > _LONGEST_LINE and not line.startswith(("[", "{")):
            column.check_shape(columns=max(map(line.count, ",;\t|")) + 1)
            raise DataError(f"Line {number:,} has over a million characters. Put each row on its own line.")
        yield line if number > (skip or 0) else "\n"


def _arff(data: bytes, reading: ReadingOptions) -> Grid:
    # The library knows no dates, and would cut the fraction off a number in a column of integers.
    lines = _lines(data, reading.skip_lines)
    lines = (re.sub(r"(?i)^(@attribute\s+.*?)\s+date(\s+['\"].*|\s+\S+)?\s*$", r"\1 string", line) for line in lines)
    lines = (re.sub(r"(?i)^(@attribute\s+.*?)\s+integer\s*$", r"\1 real", line) for line in lines)
    column.check_shape(data.count(b"\n") - layout.HEAD_ROWS, len(re.findall(rb"(?im)^@attribute", data)))
    try:
        content = arff.load(lines)
    except (arff.ArffException, ValueError) as error:
        raise DataError(f"The ARFF file cannot be read: {error}") from error
    rows = content["data"]
    column.check_shape(len(rows))
    columns: list[Column | None] = []
    for position, (_, kind) in enumerate(content["attributes"]):
        cells = [row[position] for row in rows]
        if isinstance(kind, list):
            columns.append(replace(Column.of(pa.array(cells, pa.string())), declared="category", order=tuple(kind)))
        else:
            columns.append(typed_files.from_arrow(pa.array(cells, pa.string() if kind == "STRING" else pa.float64())))
    return Grid([name for name, _ in content["attributes"]], columns, np.arange(len(rows)) + 1)


def _json_lines(text: Iterator[str]) -> Grid:
    cells: dict[str, list[object]] = defaultdict(list)
    lines: list[int] = []
    fullest: list[str] = []  # its order is the columns', since a row may leave out a key that has no value
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict) or (record and all(isinstance(v, dict | list) for v in record.values())):
            raise DataError(
                f"Line {number:,} is not one JSON object of plain values. Save the table as CSV, or as JSON Lines "
                "with one object per line."
            )
        for name, value in record.items():
            cells[name] += [None] * (len(lines) - len(cells[name])) + [value]
        lines.append(number)
        fullest = list(record) if len(record) > len(fullest) else fullest
        column.check_shape(len(lines), len(cells))
    cells = {name: cells[name] for name in (*fullest, *cells)}
    spellings = Counter(map(key, cells))
    if alike := [name for name in cells if spellings[key(name)] > 1]:
        raise DataError(f"The rows spell a key in several ways: {listed(alike)}. Use one spelling.")
    columns = [typed_files.from_cells(column + [None] * (len(lines) - len(column))) for column in cells.values()]
    return Grid(list(cells), columns, np.array(lines), line_word="line", usual_decimal=".", has_keys=True)
