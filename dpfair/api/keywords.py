"""Declared options as Python keywords: in a function's signature, in its docstring, and in a call to it."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from dpfair.errors import ArgumentError
from dpfair.settings.option import Option

F = TypeVar("F", bound=Callable[..., Any])

_PLACEHOLDER = "**options"


def takes_options(options: Collection[Option]) -> Callable[[F], F]:
    """Decorate a function that ends in ``**options``, so that ``help`` and scikit-learn see each option's keyword."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(option.keyword, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for option in options
            if option.keyword not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        function.__doc__ = with_documented_options(function.__doc__, options)
        return function

    return decorate


def with_documented_options(docstring: str | None, options: Iterable[Option]) -> str:
    """Return a docstring in which the line "**options" has become an entry for each option."""
    return inspect.cleandoc(docstring or "").replace(_PLACEHOLDER, "\n".join(map(_entry, options)))


def _entry(option: Option) -> str:
    if option.choices and option.type is str:
        kind = "{" + ", ".join(map(repr, option.choices)) + "}"
    else:
        kind = option.type.__name__
    default = "optional" if option.default is None else f"default {option.default!r}"
    words = option.help
    if option.limits:
        words += " From {:g} to {:g}.".format(*option.limits)
    return f"{option.keyword} : {kind}, {default}\n{textwrap.indent(textwrap.fill(words, 112), '    ')}"


def by_option_name(
    function: Callable[..., Any], options: Collection[Option], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keywords that a function was given under their options' names. An unknown one raises an error."""
    names = {option.keyword: option.name for option in options}
    if unknown := [keyword for keyword in given if keyword not in names]:
        known = list(inspect.signature(function).parameters)
        closest = difflib.get_close_matches(unknown[0], known, n=1)
        advice = f"Did you mean {closest[0]}=?" if closest else f"It takes: {', '.join(known)}."
        raise ArgumentError(f"{function.__name__} has no keyword {unknown[0]}=. {advice}")
    return {names[keyword]: value for keyword, value in given.items()}
