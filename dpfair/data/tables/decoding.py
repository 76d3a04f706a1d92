"""Which encoding a text file has."""

import codecs
import re

from dpfair.errors import DataError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF32_BE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF16_LE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF16_BE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF8, "utf-8-sig", "UTF-8 with a byte-order mark"),
)
_SAMPLE = 2**16
_MEND = 'Save it again as "CSV UTF-8".'


def to_utf8(data: bytes) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of the encoding that it had."""
    codec, name = _declared(data)
    if codec == "utf-8" and len(re.findall(rb"[\x01-\x08\x0e-\x19]", data[:4096])) > len(data[:4096]) / 50:
        raise DataError("The file is not a table that can be read. Save it as CSV, Excel (.xlsx) or Parquet.")
    try:
        text = data.decode(codec)
    except UnicodeDecodeError as error:
        if codec != "utf-8":
            raise DataError(f"The file starts as {name} but is damaged or cut short. {_MEND}") from error
        text, name = _western(data, error.start), "Windows-1252"
    # Ctrl-Z ends the files of some old Windows programs.
    return text.removesuffix("\x1a").encode(), name


def _declared(data: bytes) -> tuple[str, str]:
    for mark, codec, name in _MARKS:
        if data.startswith(mark):
            return codec, name
    even, odd = data[0:_SAMPLE:2].count(0), data[1:_SAMPLE:2].count(0)
    if abs(even - odd) > len(data[:_SAMPLE]) / 8:
        return ("utf-16-be" if even > odd else "utf-16-le"), "UTF-16"
    return "utf-8", "UTF-8"


def _western(data: bytes, first: int) -> str:
    """Nearly any bytes decode as Windows-1252, so refuse those that would come out as nonsense."""
    sample = data[max(0, first - _SAMPLE) : first + _SAMPLE]
    runs = re.findall(rb"[\x80-\xff]+", sample)
    other_script = sum(len(run) for run in runs if len(run) > 2) > sum(map(len, runs)) / 2
    partly_utf8 = re.search(rb"\xc3[\xa0-\xbc]|\xe2\x80[\x90-\xa6]", sample)
    line = data.count(b"\n", 0, first) + 1
    problem = DataError(f"Line {line:,} is not UTF-8, and the file is not Windows-1252 either. {_MEND}")
    if other_script or partly_utf8:
        raise problem
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError as error:
        raise problem from error
