"""Dates in the usual spellings, as days since 1970, read day first and month first."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.tables.column import Column
from dpfair.data.tables.readings import Readings

DAY_FIRST, MONTH_FIRST = "the day first", "the month first"
WAYS = {True: DAY_FIRST, False: MONTH_FIRST}

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: n for n, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>[-/.,a-z\d ]{6,30}?)"
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_EPOCH = date(1970, 1, 1).toordinal()


def parse(values: pa.Array) -> Readings:
    """A time of day is a fraction of the day; one with a zone is moved to UTC."""
    parts = pc.extract_regex(pc.ascii_lower(values), _STAMP)
    day, hour, minute, second, half, sign, zone_hour, zone_minute = (p.fill_null("") for p in parts.flatten())
    hours, halves = _figures(hour), np.asarray(half)
    hours = np.where(halves == "", hours, hours % 12 + 12 * (halves == "pm"))
    zone = np.where(np.asarray(sign) == "-", -1, 1) * (60 * _figures(zone_hour) + _figures(zone_minute))
    time = (60 * (60 * hours + _figures(minute) - zone) + _figures(second)) / 86_400
    days = Column.of(day)
    both = np.array([_days(text) for text in days.values.to_pylist()], float).reshape(-1, 2)[days.codes]
    return Readings({DAY_FIRST: both[:, 0] + time, MONTH_FIRST: both[:, 1] + time})


def years(days: np.ndarray) -> np.ndarray:
    whole = np.floor(np.nan_to_num(days)).astype("int64").astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, whole.astype("datetime64[Y]").astype(float) + 1970)


def _figures(text: pa.Array) -> np.ndarray:
    return np.asarray(pc.utf8_lpad(text, 1, "0").cast(pa.float64()))


def _days(text: str) -> tuple[float, float]:
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    match parts:
        case [year, month] if len(year) == 4 and year.isdigit() and "." not in text:
            return (_day(year, month, "1"),) * 2
        case [month, year] if len(year) == 4 and "." not in text:
            return (_day(year, month, "1"),) * 2
        case [year, month, day] if len(year) == 4 and year.isdigit():
            return (_day(year, month, day),) * 2
        case [month, day, year] if month in _MONTHS:
            return (_day(year, month, day),) * 2
        case [day, month, year] if month in _MONTHS:
            return (_day(year, month, day),) * 2
        case [first, second, year]:
            return _day(year, second, first), _day(year, first, second)
    return np.nan, np.nan


def _day(year: str, month: str, day: str) -> float:
    try:
        # Two-digit years are 1930 to 2029, as in spreadsheets.
        full_year = 1930 + (int(year) - 30) % 100 if len(year) == 2 else int(year)
        ordinal = date(full_year, _MONTHS.get(month) or int(month), int(day)).toordinal()
    except (ValueError, OverflowError):
        return np.nan
    return ordinal - _EPOCH if full_year >= 1000 else np.nan
