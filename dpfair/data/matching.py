"""How a cell may spell a category, a number or a date. Training, schemas and an export's loader all go by this.

An export's loader carries a copy of this file, so it imports only the standard library.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

MISSING = "(missing)"
"""The category of a cell that is missing."""
_NOT_AVAILABLE = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n")
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING_MARKS = _NOT_AVAILABLE + _SHEET_ERRORS
PLACEHOLDERS = ("-", "--", "–", "—", ".", "..", "none", "missing", "unknown")
"""Missing among numbers and dates, though each may be a true label in a column of categories."""

_UNIT = r"%|(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł"
FORMATTED_NUMBER = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?"
    rf"(?P<figure>[-+]?[\d.,](?:[\d.,' eE+-]*[\d.,])?)(?P<trail>-?) ?(?P<after>{_UNIT})?(?P<close>\)?)$"
)

DAY_FIRST, MONTH_FIRST = "the day first", "the month first"
STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>[-/.,a-z\d ]{6,30}?)"
    r"(?:(?:t|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?) ?(?:z|utc|gmt)?(?P<zone>[-+][\d:]{2,5})?)?$"
)
DAY_SPELLINGS = {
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
DAY_FORMATS = {DAY_FIRST: ("%d %m %Y ", *_ONE_WAY), MONTH_FIRST: ("%m %d %Y ", *_ONE_WAY)}

POINT, COMMA = "a decimal point", "a decimal comma"
NUMBER_MARKS = {POINT: (".", ","), COMMA: (",", ".")}
"""Under each convention, the mark for decimals and that for thousands."""

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b")) | dict.fromkeys(map(ord, "\xa0\u2009\u202f"), " ")
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)


def figure_pattern(decimal: str, thousands: str) -> str:
    """Return the pattern of a number that has no unit."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # as in India: 12,34,567
    figure = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|(?:{grouped})(?:[{decimal}]\d*)?"
    return rf"^[-+]?(?:{figure})$"


def plain_signs(text: str) -> str:
    """Return a number with its digits, minus sign and apostrophes as a keyboard has them."""
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")


def tidy(text: str) -> str:
    """Return the text without what its author could not see: outer spaces, odd spaces, detached accents."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def key(text: str) -> str:
    """Return what all spellings of a name or label share, whatever their case, spacing and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split()).removesuffix(".")


def marks_for(column: str, marks: Iterable[str]) -> dict[str, str]:
    """Return each value that a user's marks declare missing in a column, with the mark that does.

    "77" holds in every column, and "age:77" adds 77 in that one. Neither depends on which other columns there are.
    """
    found = {}
    for mark in marks:
        found[mark] = mark
        for colon in re.finditer(":", mark):
            if key(mark[: colon.start()]).removeprefix("column ") == key(column).removeprefix("column "):
                found[mark[colon.end() :]] = mark
    return found


def as_number(text: str) -> float | None:
    """Return the value of a plain numeral, such as 01 or 1.0, and None for any other text.

    A code of 16 digits or more is no number: as floats, its neighbours could be equal to it.
    """
    numeral = key(text)
    return float(numeral) if _NUMERAL.fullmatch(numeral) and abs(float(numeral)) < 1e15 else None


def canonical(text: str) -> str:
    """Return one spelling for all that ``Matcher`` takes for this value. It tells nothing of how others spell it."""
    number = as_number(text)
    if number is not None:
        return repr(number + 0.0).removesuffix(".0")
    if tidy(text).lower() in MISSING_MARKS:
        return MISSING
    # With a full stop for ``key`` to take off again, "etc.." does not become "etc", nor "NA." missing.
    shared = key(text)
    return f"{shared}." if shared.endswith(".") or shared in MISSING_MARKS else shared


class Matcher:
    """Finds a value in a list of categories: by its ``key`` or, failing that, as the same number.

    Each of ``aliases`` is two names for one category, such as a code and its label. Either may be the listed one.
    """

    def __init__(self, categories: Sequence[str], aliases: Iterable[Sequence[str]] = ()) -> None:
        self._positions: dict[str | float, int] = {}
        for position, category in enumerate(categories):
            self._add(category, position)
        for first, second in aliases:
            for name, other in ((first, second), (second, first)):
                if (listed := self.find(other)) is not None:
                    self._add(name, listed)

    def find(self, value: object) -> int | None:
        """Return the position of a value's category, or None if it is not listed."""
        for form in self._forms(value):
            if form in self._positions:
                return self._positions[form]
        return None

    def _add(self, name: str, position: int) -> None:
        for form in self._forms(name):
            self._positions.setdefault(form, position)

    @staticmethod
    def _forms(value: object) -> list[str | float]:
        text = str(value)
        if value is None or tidy(text).lower() in MISSING_MARKS:
            return [MISSING]
        number = as_number(text)
        return [key(text)] if number is None else [key(text), number]
