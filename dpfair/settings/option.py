"""How a choice is declared: its name, limits, default, flag, address parameter and help, all in one place.

A dataclass field made by ``option_field`` carries its declaration. The command line, the Python API, the classifier,
the sidebar, the page address and the report's command all read it through ``options_of``.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Real
from typing import Any, get_args, get_origin, get_type_hints

from dpfair.errors import SettingError


@dataclass(frozen=True)
class Option:
    """One choice that a user can make. A text that is left empty is derived from the others, as each one says."""

    name: str
    """The name of the field that holds it."""
    type: type
    """bool, int, float, str, or tuple for several names."""
    default: Any
    label: str
    """Its name on screen."""
    help: str
    limits: tuple[float, float] | None = None
    """The lowest and the highest value allowed. Every number has them."""
    choices: Mapping[Any, str] | None = field(default=None, hash=False)
    """Each value allowed, with its name on screen."""
    noun: str = ""
    """How an error message starts, as in "The number of runs"; by default, "The" and its label."""
    keyword: str = ""
    """Its keyword in Python; by default, its name."""
    flag: str = ""
    """Its flag on the command line; by default, its keyword with hyphens.

    For a true-or-false option, one flag reverses the default, and a pair such as "--header/--no-header" gives either.
    """
    flag_help: str = ""
    """The help for its flag; by default, ``help``."""
    parameter: str = ""
    """Its parameter in the dashboard's address; by default, its keyword."""
    in_dashboard: bool = True
    """Whether the sidebar and the address offer it."""
    depends_on_data: bool = False
    """Unless the user gives a value, it is worked out from the number of rows."""
    none_is_false: bool = True
    """Whether a true-or-false option takes None for False."""

    def __post_init__(self) -> None:
        if self.type not in (bool, int, float, str, tuple) or (self.type in (int, float)) != bool(self.limits):
            raise TypeError(f"The option {self.name} must be a bool, a str, a tuple, or an int or a float with limits.")
        keyword = self.keyword or self.name
        flag = "--" + keyword.replace("_", "-")
        derived = {
            "noun": self.noun or f"The {self.label.lower()}",
            "keyword": keyword,
            "flag": self.flag or (f"{flag}/--no-{flag[2:]}" if self.type is bool else flag),
            "flag_help": self.flag_help or self.help,
            "parameter": self.parameter or keyword,
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    def checked(self, value: Any) -> Any:
        """Return the value as this option's own type, so that 1 and 1.0 make one key, or raise ``SettingError``."""
        if value is None and self.default is None:
            return None
        if self.limits:
            return self._checked_number(value, *self.limits)
        if self.type is tuple:
            value = [f"{name}={each}" for name, each in value.items()] if isinstance(value, Mapping) else value
            is_one = isinstance(value, str) or not isinstance(value, Iterable)
            return () if value is None else (str(value),) if is_one else tuple(map(str, value))
        if self.type is bool:
            if not _is_among(value, (False, True, None) if self.none_is_false else (False, True)):
                raise SettingError(f"{self.keyword} must be True or False; got {value!r}.")
            return bool(value)
        if self.choices:
            check_choice(self.noun, value, self.choices)
        elif value is None or (isinstance(value, Iterable) and not isinstance(value, str)):
            raise SettingError(f"{self.keyword} must be text; got {value!r}.")
        return str(value)  # pandas also names columns with numbers

    def switch_for(self, value: bool | None) -> list[str]:
        """Return the flag that gives a true-or-false option this value, or no flag for its default."""
        if value == self.default:
            return []
        on, _, off = self.flag.partition("/")
        return [off if off and not value else on]

    def _checked_number(self, value: Any, low: float, high: float) -> float:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        number = float(value) if is_number else math.nan
        if self.type is int:
            if not (low <= number <= high and number.is_integer()):
                raise SettingError(f"{self.noun} must be a whole number from {low:,} to {high:,}; got {value!r}.")
            return int(number)
        if not low <= number <= high:
            raise SettingError(f"{self.noun} must be a number from {low:g} to {high:g}; got {value!r}.")
        return number


def option_field(default: Any, label: str, help: str, **details: Any) -> Any:
    """Declare a dataclass field as a user's choice. ``details`` are any other fields of ``Option``."""
    return field(default=default, metadata={"option": {"label": label, "help": help, **details}})


def options_of(holder: type) -> Mapping[str, Option]:
    """Return the options that a dataclass declares, by name and in their order."""
    return _declared_options(holder)


@cache
def _declared_options(holder: type) -> Mapping[str, Option]:
    options, annotations = {}, get_type_hints(holder)
    for declared in fields(holder):
        if "option" in declared.metadata:
            annotation = annotations[declared.name]
            inner = get_args(annotation)[0] if get_args(annotation) else annotation  # float, of ``float | None``
            value_type = tuple if get_origin(annotation) is tuple else inner
            options[declared.name] = Option(declared.name, value_type, declared.default, **declared.metadata["option"])
    return options


@dataclass(frozen=True)
class HasOptions:
    """A base for frozen dataclasses, which checks every declared option when an instance is made."""

    def __post_init__(self) -> None:
        for name, declared in options_of(type(self)).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def describe_other_options(self, described: Collection[str]) -> str:
        """Return text such as ", momentum 0.9" for every option off its default that is not among ``described``.

        A ``describe`` method ends with this, so that two settings that differ in a new option never read the same.
        """
        return "".join(
            f", {declared.label.lower()} {getattr(self, name)}"
            for name, declared in options_of(type(self)).items()
            if name not in described and getattr(self, name) != declared.default
        )


def check_choice(noun: str, value: Any, choices: Collection[str]) -> None:
    """Raise a ``SettingError`` that lists the choices, unless the value is one of them."""
    if not _is_among(value, choices):
        listed = ", ".join(choice if choice[:1].isalnum() else repr(choice) for choice in choices)
        raise SettingError(f"{noun} must be one of {listed}; got {value!r}.")


def _is_among(value: Any, choices: Collection[Any]) -> bool:
    try:
        return value in set(choices)
    except TypeError:  # a list or an array, which cannot be hashed
        return False


def as_flags(options: Mapping[str, Option], values: Mapping[str, Any]) -> list[str]:
    """Return the flags that give these options these values."""
    words = []
    for name, value in values.items():
        option = options[name]
        if option.type is bool:
            words += option.switch_for(value)
        elif option.type is tuple:
            words += [word for each in value for word in (option.flag, each)]
        elif value is not None:
            words += [option.flag, str(value).removesuffix(".0") if isinstance(value, float) else str(value)]
    return words
