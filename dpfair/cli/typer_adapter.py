"""Turning declared options into Typer's flags, so that a command takes a ``View`` in place of its four fields."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, get_args

import typer

from dpfair.service import Workspace
from dpfair.settings.option import Option


@dataclass(frozen=True, eq=False)
class OptionGroup:
    """In ``Annotated``, marks a parameter that is built from several options, each with its own flag."""

    build: Callable[..., Any]
    """Takes every option's value, by its name."""
    panels: Mapping[str, Mapping[str, Option]]
    """The options, under the headings that ``--help`` lists them by."""


@dataclass(frozen=True)
class _Flags:
    """The parameters that Typer sees in place of one of a command's own, and how to make that one from them."""

    parameters: list[inspect.Parameter]
    value: Callable[[Mapping[str, Any]], Any]


_CONTEXT = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the one flat signature that Typer needs. Its own parameters may be annotated as:

    - ``Workspace``, which comes from the main command;
    - ``Annotated[..., Option]`` or ``Annotated[..., OptionGroup]``;
    - a dataclass, whose fields are annotated for Typer;
    - anything that Typer takes as it is.
    """
    flags = {name: _flags_for(parameter) for name, parameter in inspect.signature(command).parameters.items()}

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        command(**{name: each.value(given) for name, each in flags.items()})

    parameters = [one.replace(kind=one.KEYWORD_ONLY) for each in flags.values() for one in each.parameters]
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _flags_for(parameter: inspect.Parameter) -> _Flags:
    annotation: Any = parameter.annotation
    if annotation is Workspace:
        return _Flags([_CONTEXT], lambda given: given[_CONTEXT.name].obj)
    if isinstance(annotation, type) and is_dataclass(annotation):
        fields = inspect.signature(annotation).parameters
        return _Flags(list(fields.values()), lambda given: annotation(**{name: given[name] for name in fields}))
    match get_args(annotation):
        case (_, Option() as option):
            return _Flags([_parameter(option, None)], lambda given: option.checked(_value(option, given)))
        case (_, OptionGroup(build, panels)):
            options = {option: panel for panel, members in panels.items() for option in members.values()}
            return _Flags(
                [_parameter(option, panel) for option, panel in options.items()],
                lambda given: build(**{option.name: _value(option, given) for option in options}),
            )
    return _Flags([parameter], lambda given: given[parameter.name])


def _is_single_switch(option: Option) -> bool:
    """Say whether an option has one flag that reverses its default, in place of a pair or a flag with a value."""
    return option.type is bool and "/" not in option.flag


def _parameter(option: Option, panel: str | None) -> inspect.Parameter:
    words = option.flag_help
    if option.choices and option.type is str:
        words += f" One of: {' | '.join(option.choices)}"
    flag = typer.Option(option.flag, help=words, rich_help_panel=panel)
    annotation: Any = Annotated[option.type | None, flag]
    default = False if _is_single_switch(option) else option.default
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(option: Option, given: Mapping[str, Any]) -> Any:
    if _is_single_switch(option):
        return not option.default if given[option.name] else option.default
    return given[option.name]
