"""Dates in the usual spellings, as days since 1970, read day first and month first."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpfair.data.tables.column import Column
from dpfair.data.tables.readings import Readings

DAY_FIRST, MONTH_FIRST = "the day first", "the month first"
CONVENTIONS = {True: DAY_FIRST, False: MONTH_FIRST}

_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>[-/.,a-z\d ]{6,30}?)"
    r"(?:(?:t|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?) ?(?:z|utc|gmt)?(?P<zone>[-+][\d:]{2,5})?)?$"
)
_SPELLINGS = {
    r"^[^.]*\.[^.\-/ ]*$|^\d+,\d+$|^.*-$": "",  # 2020.1 and 2020,1- are numbers
    r"(\d)(?:st|nd|rd|th)\b": r"\1",
    r"(\d+|[a-z]+)[-/., ]*": r"\1 ",
    r"\bsept\b": "sep",
    r"^(\d\d? \w+|[a-z]+ \d+) ([0-2]\d) $": r"\1 20\2 ",  # two-digit years are 1930 to 2029, as in spreadsheets
    r"^(\d\d? \w+|[a-z]+ \d+) ([3-9]\d) $": r"\1 19\2 ",
}
"""What makes a day's many spellings into its parts, with a space after each."""
_NAMED_MONTH = ("%Y {} %d ", "{} %d %Y ", "%d {} %Y ", "%Y {} ", "{} %Y ")
_ONE_WAY = ("%Y %m %d ", "%Y %m ", "%m %Y ", *(form.format(month) for form in _NAMED_MONTH for month in ("%b", "%B")))
_FORMATS = {DAY_FIRST: ("%d %m %Y ", *_ONE_WAY), MONTH_FIRST: ("%m %d %Y ", *_ONE_WAY)}
_EPOCH, _DAY = np.datetime64(0, "D"), np.timedelta64(1, "D")


def parse(values: pa.Array) -> Readings:
    """A time of day is a fraction of the day; one with a zone is moved to UTC.

    Each value is held against every format. Left to itself, pandas would take the first row's for all of them.
    """
    day, clock, zone = (part.fill_null("") for part in pc.extract_regex(pc.ascii_lower(values), _STAMP).flatten())
    days, times = Column.of(day), Column.of(pc.binary_join_element_wise(clock, zone, pa.scalar("", clock.type)))
    texts = days.values
    for pattern, replacement in _SPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    moments = pd.to_datetime("1970-01-01 " + times.values.to_pandas(), format="mixed", utc=True, errors="coerce")
    fraction = _as_fraction(moments.dt.tz_localize(None).to_numpy() - _EPOCH)[times.codes]
    return Readings({way: _days(texts.to_pandas(), forms)[days.codes] + fraction for way, forms in _FORMATS.items()})


def as_days(moments: pa.Array) -> np.ndarray:
    """Return stored dates or timestamps as ``parse`` would return their text."""
    wall_clock = pc.local_timestamp(moments) if getattr(moments.type, "tz", None) else moments
    day = wall_clock.to_numpy(zero_copy_only=False).astype("datetime64[D]")
    return (day - _EPOCH) / _DAY + _as_fraction(moments.to_numpy(zero_copy_only=False) - day)


def years(days: np.ndarray) -> np.ndarray:
    whole = np.floor(np.nan_to_num(days)).astype("int64").astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, whole.astype("datetime64[Y]").astype(float) + 1970)


def _days(texts: pd.Series, formats: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(texts), np.nan)
    has_year = texts.str.contains(r"\b[1-9]\d{3}\b").to_numpy()
    for form in formats:
        if (unread := np.isnan(days) & has_year).any():
            days[unread] = (pd.to_datetime(texts[unread], format=form, errors="coerce").to_numpy() - _EPOCH) / _DAY
    return days


def _as_fraction(time: np.ndarray) -> np.ndarray:
    """Minutes and seconds are added apart: another order would change the last bit, and so a dataset's fingerprint."""
    minutes, second = time.astype("timedelta64[m]"), np.timedelta64(1, "s")
    return (minutes / second + (time - minutes) / second) / 86_400
