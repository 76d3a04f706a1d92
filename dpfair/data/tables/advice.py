"""Advice on how to read a table. It offers an option as a flag, a Python keyword or a control on the Data page."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from dpfair import text
from dpfair.errors import DataError, Front
from dpfair.settings.option import as_flags, options_of
from dpfair.settings.reading import ReadingOptions

Offer = Mapping[str, Any]
"""Keywords of ``dpfair.load`` or ``dpfair.evaluate``, with their values."""

CONTROLS = {
    "positive": "Values that mean yes",
    "drop": "Columns to drop",
    "types": "Column types",
    "bands": "Cut into bands at",
    "missing": "Missing values",
    "labels": "Shown as",
    "count": "Number of people in a row",
    "out_of": "Selected out of",
    "person": "Column that names the person",
    "if_blank": "A blank decision or score",
}
"""The Data page's control for each keyword that is not a reading option."""
IF_BLANK = {"skip": "Leaves its row out", "no": "Counts as a no"}
_READING = options_of(ReadingOptions)


class Advice:
    """A sentence in parts: words, offers, and lists of offers to choose from."""

    def __init__(self, *parts: str | Offer | Sequence[Offer]) -> None:
        self.parts = parts

    def written(self, front: Front) -> str:
        write = {Front.COMMAND: _as_flags, Front.PYTHON: _as_keywords, Front.PAGE: _as_controls}[front]
        return "".join(
            part if isinstance(part, str) else " or ".join(map(write, [part] if isinstance(part, Mapping) else part))
            for part in self.parts
        )

    def after(self, problem: str) -> DataError:
        """Return the error that states a problem and then gives this advice."""
        return DataError(problem, {front: self.written(front) for front in Front})


class Doubt(str):
    """A warning about a table. Only its words are stored, since its advice is for the one who adds the file."""

    advice: Advice

    def __new__(cls, warning: str, advice: Advice) -> "Doubt":
        doubt = super().__new__(cls, warning)
        doubt.advice = advice
        return doubt


def _as_keywords(offer: Offer) -> str:
    return f"`{', '.join(f'{keyword}={value!r}' for keyword, value in offer.items())}`"


def _as_flags(offer: Offer) -> str:
    words = as_flags(_READING, {keyword: value for keyword, value in offer.items() if keyword in _READING})
    for keyword in (each for each in offer if each not in _READING):
        flag = {"types": "--type", "labels": "--label"}.get(keyword, f"--{keyword.replace('_', '-')}")
        words += [word for value in _typed(keyword, offer[keyword]) for word in (flag, value)]
    return f"`{shlex.join(words)}`"


def _as_controls(offer: Offer) -> str:
    phrases = []
    for keyword, value in offer.items():
        option = _READING.get(keyword)
        choices = (option.choices if option else IF_BLANK if keyword == "if_blank" else None) or {}
        shown = [choices[value]] if choices else _typed(keyword, value)
        phrases.append(f'{text.listed(shown, 20)} under "{option.label if option else CONTROLS[keyword]}"')
    return " with ".join(phrases)


def _typed(keyword: str, value: Any) -> list[str]:
    """Return a keyword's value as a user would type it, once for each time that its flag is given."""
    if not isinstance(value, Mapping):
        return list(map(str, value)) if isinstance(value, list) else [str(value)]
    match keyword:
        case "missing":
            return [f"{column}:{mark}" for column, marks in value.items() for mark in marks]
        case "labels":
            return [f"{column}:{code}={name}" for column, names in value.items() for code, name in names.items()]
        case "bands":
            return [f"{column}={', '.join(map(text.spelled, cuts))}" for column, cuts in value.items()]
    return [f"{column}={each}" for column, each in value.items()]
