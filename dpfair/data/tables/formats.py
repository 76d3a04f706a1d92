"""Opening a table. The format is told from the bytes, since file names often lie."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Literal

import pandas as pd

from dpfair.data.tables import delimited, excel, limits, typed, words
from dpfair.data.tables.cleaning import clean
from dpfair.data.tables.column import Grid
from dpfair.data.tables.table import Table
from dpfair.errors import DataError


def read_table(
    source: Path | bytes,
    filename: str = "",
    *,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a CSV or TSV (also gzipped), Excel or Parquet file. ``filename`` only names it in messages.

    The options settle what the file leaves open. A column that stays ambiguous is an error only once a
    recipe uses it.
    """
    if decimal not in (None, ".", ","):
        raise DataError(f'The decimal mark cannot be {words.quoted(str(decimal))}. Use "." or ",".')
    data = source if isinstance(source, bytes) else _load(Path(source))
    name = f"The file {words.quoted(filename)}" if filename else "The file"
    limits.check_bytes(len(data), name)
    zipped = data.startswith(b"\x1f\x8b")
    grid = _grid(_gunzip(data, name) if zipped else data, name, header, sheet)
    if zipped:
        grid.notes.insert(0, "Compressed with gzip.")
    return clean(grid, decimal, day_first)


def table_from_frame(frame: pd.DataFrame, decimal: str | None = None, day_first: bool | None = None) -> Table:
    """Treat a data frame as a file would be treated. A named index counts as a column."""
    return clean(typed.read_frame(frame), decimal, day_first)


def _load(path: Path) -> bytes:
    try:
        limits.check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f'Cannot read "{path}": {error.strerror}. Check the path.') from error


def _gunzip(data: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            unpacked = file.read(limits.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name} is a damaged or incomplete gzip file. Compress it again.") from error
    limits.check_bytes(len(unpacked), "Unpacked, the file")
    return unpacked


def _grid(data: bytes, name: str, header: bool | None, sheet: str | None) -> Grid:
    if data.startswith(b"PK\x03\x04"):
        return excel.read(data, header, sheet)
    if data.startswith(b"PAR1\x15"):
        return typed.read_parquet(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{name} is an old (.xls) or password-protected workbook. Save it as .xlsx or CSV.")
    if data[257:262] == b"ustar" and b"\0" in data[:100]:
        raise DataError(f"{name} is a tar archive. Unpack it and choose the table inside.")
    return delimited.read(data, header)
