"""The flags that several commands share, as annotations for their parameters."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from dpfair.cli.typer_adapter import OptionGroup
from dpfair.models.options import CONSTRAINT_OPTIONS, MODEL_OPTIONS, PRIVACY_OPTIONS, SettingChanges
from dpfair.settings.hardware import Hardware
from dpfair.settings.measuring import BASELINE, EVALUATE_ON
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.training import RUNS
from dpfair.settings.view import View

_OWN_FILE = "Your own file"

_SETTING_PANELS = {"Privacy": PRIVACY_OPTIONS, "Model": MODEL_OPTIONS, "Training towards parity": CONSTRAINT_OPTIONS}
SettingFlags = Annotated[SettingChanges, OptionGroup(dict, _SETTING_PANELS)]
ViewFlags = Annotated[View, OptionGroup(View, {"View": options_of(View)})]
_EXPORTED_VIEW = {name: option for name, option in options_of(View).items() if name != "match_selection_rate"}
DecisionFlags = Annotated[View, OptionGroup(View, {"Decisions, and the card's groups": _EXPORTED_VIEW})]
_ATTACKED_VIEW = {name: options_of(View)[name] for name in ("group_by", "min_count", "approve", "favourable")}
AttackViewFlags = Annotated[View, OptionGroup(View, {"Groups, and a constraint's rule": _ATTACKED_VIEW})]
HardwareFlags = Annotated[Hardware, OptionGroup(Hardware, {"Hardware": options_of(Hardware)})]
ReadingFlags = Annotated[ReadingOptions, OptionGroup(ReadingOptions, {_OWN_FILE: options_of(ReadingOptions)})]
Runs = Annotated[int, RUNS]
EvaluateOn = Annotated[str, EVALUATE_ON]
Baseline = Annotated[str, BASELINE]

Json = Annotated[bool, typer.Option("--json", help="Print strict JSON; undefined is null.")]
Force = Annotated[bool, typer.Option("--force", help="Ignore what is stored and train again.")]
Scores = Annotated[
    list[str] | None, typer.Option("--score", help="A column of scores; repeats. The first is the baseline.")
]


def _file_flag(words: str, *names: str) -> Any:
    return typer.Option(*names, help=words, rich_help_panel=_OWN_FILE)


@dataclass(frozen=True)
class DataFlags:
    """A dataset's name, or a file with the recipe that makes a dataset of it."""

    data: Annotated[str, typer.Argument(help="A file, or a name from `dpfair data list`, such as adult.")]
    target: Annotated[str | None, _file_flag("The column to predict.")] = None
    positive: Annotated[
        str | None, _file_flag("The value that means yes: the target's or, with none, a decision's.")
    ] = None
    sensitive: Annotated[list[str] | None, _file_flag("A column that forms groups; repeats.")] = None
    incumbent: Annotated[str | None, _file_flag("A column of your current model's scores: an arm, not an input.")] = (
        None
    )
    drop: Annotated[list[str] | None, _file_flag("A column to leave out; repeats.")] = None
    types: Annotated[list[str] | None, _file_flag("COL=number|category|date|identifier|text; repeats.", "--type")] = (
        None
    )
    bands: Annotated[list[str] | None, _file_flag("Cut points of a sensitive number, as age=30,50; repeats.")] = None
    missing: Annotated[list[str] | None, _file_flag("A word or number that stands for a missing value; repeats.")] = (
        None
    )
    labels: Annotated[list[str] | None, _file_flag("COL:CODE=NAME, as sex:2=Women; repeats.", "--label")] = None
