"""The flags that several commands share, and how declared options become Typer's flags."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from dpfair.analysis import saved_request
from dpfair.analysis.saved_request import Keywords
from dpfair.jobs.estimate import Hardware
from dpfair.settings.option import Option, as_flags, options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.setting import RUNS
from dpfair.settings.view import BASELINE, CHECK_OPTIONS, EVALUATE_ON, MAX_TOTAL_EPSILON, Limits, View
from dpfair.training.options import CONSTRAINT_OPTIONS, DROPPED, MODEL_OPTIONS, PRIVACY_OPTIONS, SettingChanges
from dpfair.workspace import Workspace

_CONTEXT = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)

_SAVE = inspect.Parameter(
    "save",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        Path | None, typer.Option(help="Write the whole request to this .toml file, for use as DATA.")
    ],
)

_OWN_FILE, _LIMITS = "Your own file", "Your limits"

_MODEL = {name: option for name, option in MODEL_OPTIONS.items() if option is not DROPPED}
"""``--drop`` is among a file's flags."""
_SETTING_PANELS = {"Privacy": PRIVACY_OPTIONS, "Model": _MODEL, "Training towards parity": CONSTRAINT_OPTIONS}

_OWN_RULE = {name: option for name, option in options_of(View).items() if name != "match_selection_rate"}

_ATTACKED_VIEW = {name: options_of(View)[name] for name in ("group_by", "min_count", "approve", "favourable")}

Runs = Annotated[int, RUNS]
EvaluateOn = Annotated[str, EVALUATE_ON]
Baseline = Annotated[str, BASELINE]

Json = Annotated[bool, typer.Option("--json", help="Print strict JSON; undefined is null.")]
Force = Annotated[bool, typer.Option("--force", help="Ignore what is stored and train again.")]
Scores = Annotated[
    list[str] | None, typer.Option("--score", help="A column of scores; repeats. The first is the baseline.")
]


@dataclass(frozen=True, eq=False)
class OptionGroup:
    """In ``Annotated``, marks a parameter that is built from several options, each with its own flag."""

    build: Callable[..., Any]
    """Takes every option's value, by its name."""
    panels: Mapping[str, Mapping[str, Option]]
    """The options, under the headings that ``--help`` lists them by."""


@dataclass(frozen=True)
class Data:
    """What DATA stands for: a dataset's name, a file with the flags that say how to read it, or a saved request."""

    flags: "DataFlags"
    saved: Keywords
    """What DATA holds, if it is a saved request."""
    given: Keywords
    """The options that were given as flags, by their keywords."""
    words: tuple[str, ...]
    """The same, as flags."""
    save: Path | None

    @property
    def keywords(self) -> dict[str, Any]:
        return saved_request.overlaid({"data": self.flags.data, **self.saved}, self.given)


@dataclass(frozen=True)
class _Flags:
    """What Typer sees in place of one of a command's own parameters, and how to make that one from their values."""

    value: Callable[[Mapping[str, Any]], Any]
    parameters: Sequence[inspect.Parameter] = ()
    options: Mapping[Option, str | None] = field(default_factory=dict)
    """Each with the heading that ``--help`` lists it under."""


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the one flat signature that Typer needs. Its own parameters may be annotated as:

    - ``Workspace``, which comes from the main command;
    - ``Data``, in which case a saved request gives the options that no flag does;
    - ``Annotated[..., Option]`` or ``Annotated[..., OptionGroup]``;
    - anything that Typer takes as it is.
    """
    flags = {name: _flags_for(parameter) for name, parameter in inspect.signature(command).parameters.items()}
    options = [option for each in flags.values() for option in each.options]

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        source_of = given[_CONTEXT.name].get_parameter_source
        stated = {each: _value(each, given) for each in options if source_of(each.name).name != "DEFAULT"}
        saved = saved_request.read(Path(given["data"])) if saved_request.is_saved(given.get("data")) else {}
        by_keyword = {option.keyword: value for option, value in stated.items()}
        keywords = saved_request.in_effect(saved_request.overlaid(saved, by_keyword))
        words = [word for option, value in stated.items() for word in as_flags({"": option}, {"": value})]
        values = {option.name: keywords.get(option.keyword, option.default) for option in options}
        values |= {"saved": saved, "given": by_keyword, "words": tuple(words)}
        command(**{name: each.value(given | values) for name, each in flags.items()})

    parameters = [_CONTEXT]
    for each in flags.values():
        parameters += [one.replace(kind=one.KEYWORD_ONLY) for one in each.parameters]
        parameters += [_parameter(option, panel) for option, panel in each.options.items()]
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _flags_for(parameter: inspect.Parameter) -> _Flags:
    annotation: Any = parameter.annotation
    if annotation is Workspace:
        return _Flags(lambda given: given[_CONTEXT.name].obj)
    if annotation is Data:
        fields = inspect.signature(DataFlags).parameters

        def data(given: Mapping[str, Any]) -> Data:
            flags = DataFlags(**{name: given[name] for name in fields})
            return Data(flags, given["saved"], given["given"], given["words"], given[_SAVE.name])

        options = dict.fromkeys(options_of(ReadingOptions).values(), _OWN_FILE) | {MAX_TOTAL_EPSILON: _LIMITS}
        return _Flags(data, [*fields.values(), _SAVE], options)
    match get_args(annotation):
        case (_, Option() as option):
            return _Flags(lambda given: option.checked(given[option.name]), options={option: None})
        case (_, OptionGroup(build, panels)):
            options = {option: panel for panel, members in panels.items() for option in members.values()}
            return _Flags(lambda given: build(**{each.name: given[each.name] for each in options}), options=options)
    return _Flags(lambda given: given[parameter.name], [parameter])


def _is_single_switch(option: Option) -> bool:
    """Say whether an option has one flag that reverses its default, in place of a pair or a flag with a value."""
    return option.type is bool and "/" not in option.flag


def _parameter(option: Option, panel: str | None) -> inspect.Parameter:
    words = option.flag_help + " It repeats." * (option.type is tuple)
    if option.choices and option.type is str:
        shown = (each if each[0].isalnum() else f'"{each}"' for each in option.choices)
        words += f" One of: {' | '.join(shown)}"
    flag = typer.Option(option.flag, help=words, rich_help_panel=panel)
    kind: Any = list[str] if option.type is tuple else option.type
    annotation: Any = Annotated[kind | None, flag]
    default = False if _is_single_switch(option) else None if option.type is tuple else option.default
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(option: Option, given: Mapping[str, Any]) -> Any:
    if _is_single_switch(option):
        return not option.default if given[option.name] else option.default
    return tuple(given[option.name]) if option.type is tuple else given[option.name]


SettingFlags = Annotated[SettingChanges, OptionGroup(dict, _SETTING_PANELS)]
ViewFlags = Annotated[View, OptionGroup(View, {"View": options_of(View)})]
DecisionFlags = Annotated[View, OptionGroup(View, {"Decisions and groups": _OWN_RULE})]
AttackViewFlags = Annotated[View, OptionGroup(View, {"Groups, and a constraint's rule": _ATTACKED_VIEW})]
LimitFlags = Annotated[Limits, OptionGroup(Limits, {_LIMITS: options_of(Limits)})]
HardwareFlags = Annotated[Hardware, OptionGroup(Hardware, {"Hardware": options_of(Hardware)})]
_OF_A_CHECK = {
    _LIMITS: options_of(Limits),
    "Groups": CHECK_OPTIONS,
    _OWN_FILE: options_of(ReadingOptions),
}
CheckFlags = Annotated[Keywords, OptionGroup(dict, _OF_A_CHECK)]


def _file_flag(words: str, *names: str) -> Any:
    return typer.Option(*names, help=words, rich_help_panel=_OWN_FILE)


@dataclass(frozen=True)
class DataFlags:
    """A dataset's name, or a file with the recipe that makes a dataset of it."""

    data: Annotated[
        str, typer.Argument(help="A file, a saved request, or a name from `dpfair data list`, such as adult.")
    ]
    target: Annotated[str | None, _file_flag("The column to predict.")] = None
    positive: Annotated[
        list[str] | None, _file_flag("A value that means yes: the target's or, with none, a decision's; repeats.")
    ] = None
    sensitive: Annotated[list[str] | None, _file_flag("A column that forms groups; repeats.")] = None
    incumbent: Annotated[str | None, _file_flag("A column of your current model's scores, to compare with.")] = None
    person: Annotated[str | None, _file_flag("A column that names the person, who may have several rows.")] = None
    test: Annotated[Path | None, _file_flag("A second file, to measure on.")] = None
    test_from: Annotated[str | None, _file_flag("COL=VALUE: measure on the rows from that date or number on.")] = None
    drop: Annotated[
        list[str] | None, _file_flag("A column to leave out; repeats. On stored rows, also shows the model with it.")
    ] = None
    types: Annotated[list[str] | None, _file_flag("COL=number|category|date|identifier|text; repeats.", "--type")] = (
        None
    )
    bands: Annotated[list[str] | None, _file_flag("Cut points of a sensitive number, as age=30,50; repeats.")] = None
    missing: Annotated[
        list[str] | None, _file_flag("A missing value in one column, as age:99, or in all, as Exempt; repeats.")
    ] = None
    labels: Annotated[
        list[str] | None, _file_flag("COL:CODE=NAME, as sex:2=Women or risk:Low=1; repeats.", "--label")
    ] = None
    count: Annotated[str | None, _file_flag("For an audit: a column with the number of people in each row.")] = None
    out_of: Annotated[str | None, _file_flag("For an audit: the score counts those selected, out of this column.")] = (
        None
    )
    if_blank: Annotated[
        str | None, _file_flag("A blank decision or score counts as a no, or its row is left out: no | skip.")
    ] = None
