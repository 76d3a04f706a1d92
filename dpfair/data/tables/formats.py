"""Opening a table. The format is told from the bytes, since file names often lie."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pandas as pd
import pyarrow.compute as pc

from dpfair import child, text
from dpfair.data.tables import column, text_files, typed_files
from dpfair.data.tables.column import Grid
from dpfair.data.tables.table import Table, clean
from dpfair.errors import DataError
from dpfair.settings.reading import ReadingOptions

T = TypeVar("T")

_TYPED: dict[bytes, tuple[str, Callable[[bytes], Grid]]] = {
    rb"PAR1\x15": ("Parquet", typed_files.read_parquet),
    rb"ARROW1\0": ("Feather", typed_files.read_feather),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": ("Stata", partial(typed_files.read_statistical, "read_dta")),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", partial(typed_files.read_statistical, "read_sas7bdat")),
    rb"HEADER RECORD\*{7}LIB": ("SAS transport", partial(typed_files.read_statistical, "read_xport")),
    rb"\$FL[23]@": ("SPSS", partial(typed_files.read_statistical, "read_sav")),
}
"""Each format that declares its columns' types, by the bytes that it starts with."""

_NOT_READ = {
    rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with bzip2, xz, zstd, 7-Zip or RAR",
    rb"[^\0]{1,99}\0.{156,255}ustar": "a tar archive",
    rb"%PDF": "a PDF",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": "HTML or XML",
    rb"SQLite format|\0\x01\0\0Standard (Jet|ACE)": "an SQLite or Access database",
    rb"RD[AX]\d\n|X\n\0\0\0": "in R's own format (.rds or .RData)",
    rb"\x80[\x02-\x05]|\x93NUMPY": "a Python pickle or a NumPy array",
    rb"\x89HDF|MATLAB \d": "HDF5 or MATLAB's",
    rb"Obj\x01|ORC[\0-\x1f]|FEA1\0": "Avro, ORC or the first version of Feather",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
}
_ZIP, _OLD_EXCEL, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"


def read_table(source: Path | bytes, reading: ReadingOptions | None = None) -> Table:
    """Read a file in any of the formats. A column that stays ambiguous is an error only once a recipe uses it."""
    return _in_child(_read, source if isinstance(source, bytes) else _load(source), reading or ReadingOptions())


def _in_child(read: Callable[..., T], *arguments: object) -> T:
    """A file of a few kilobytes can make a reader's library take all memory, or abort."""
    failure = DataError(
        f"The file is too large or damaged: it could not be read within {child.MOST_BYTES // 2**30} GB of memory and "
        f"{child.MOST_SECONDS // 60} minutes. Save it as CSV, or use a sample of its rows."
    )
    with child.started(failure) as submit:
        result: T = submit(read, *arguments).result()
    return result


def _read(data: bytes, reading: ReadingOptions) -> Table:
    data, notes = _unpacked(data)
    grid = _grid(data, reading)
    # A format can store one long text, and repeat it in a million rows.
    texts = [each for each in grid.columns if each and not each.declared and not each.typed]
    column.check_bytes(sum(each.counts @ pc.binary_length(each.values) for each in texts), "Unpacked, the table")
    return clean(replace(grid, notes=[*notes, *grid.notes]), reading)


def table_from_frame(frame: pd.DataFrame, reading: ReadingOptions | None = None) -> Table:
    """Treat a data frame as a file would be treated. A named index counts as a column."""
    return replace(clean(typed_files.read_frame(frame), reading or ReadingOptions()), frame_index=frame.index)


def sheet_names(data: bytes) -> list[str]:
    """Return the names of a workbook's sheets, those with a table first. Any other file has none."""
    return _in_child(_sheet_names, data) if data.startswith((_ZIP, _OLD_EXCEL, _GZIP)) else []


def _sheet_names(data: bytes) -> list[str]:
    data, _ = _unpacked(data)
    with _damage_named("Excel"):
        return typed_files.sheet_names(data) if data.startswith((_ZIP, _OLD_EXCEL)) else []


def _load(path: Path) -> bytes:
    try:
        column.check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(column.MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f'Cannot read "{path}": {error.strerror}. Check the path.') from error


@contextmanager
def _damage_named(format_name: str) -> Iterator[None]:
    """Each library passes on whatever its zip, XML and number parsers raise."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        problem = f"The {format_name} file cannot be read ({error}). It may be damaged, cut short or locked."
        raise DataError(f"{problem} Save it again, without a password.") from error


def _unpacked(data: bytes) -> tuple[bytes, list[str]]:
    """Return the one file inside a gzip or a zip file, and a note that says so. A workbook stays as it is."""
    column.check_bytes(len(data))
    if data.startswith(_GZIP):
        with _damage_named("gzip"), gzip.open(io.BytesIO(data)) as file:
            data = file.read(column.MAX_BYTES + 1)
        column.check_bytes(len(data), "Unpacked, the file")
        return data, ["Compressed with gzip."]
    if not data.startswith(_ZIP):
        return data, []
    with _damage_named("zip or Excel"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        column.check_bytes(sum(member.file_size for member in archive.infolist()), "Unpacked, the file")
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            return data, []
        names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
        if len(names) != 1:
            raise DataError(f"The zip file holds {text.listed(names) or 'nothing'}. Unpack it, and choose one table.")
        inner, notes = _unpacked(archive.read(names[0]))
        return inner, [f"Unpacked {text.quoted(names[0])} from the zip file.", *notes]


def _grid(data: bytes, reading: ReadingOptions) -> Grid:
    if data.startswith((_ZIP, _OLD_EXCEL)):
        with _damage_named("Excel"):
            return typed_files.read_workbook(data, reading)
    for start, (name, read) in _TYPED.items():
        if re.match(start, data):
            with _damage_named(name):
                return replace(read(data), notes=[f"{name}."])
    for start, what in _NOT_READ.items():
        if re.match(start, data, re.DOTALL):
            raise DataError(f"The file is {what}, which dpfair does not read. Unpack it, or save the table as CSV.")
    return text_files.read_text_file(data, reading)
