"""Sets of options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

from typer import Argument, Option

from dpfair.clipping import RULES
from dpfair.jobs.request import Hardware
from dpfair.specs import View

Json = Annotated[bool, Option("--json", help="Print strict JSON; undefined is null.")]
Force = Annotated[bool, Option("--force", help="Ignore what is stored and train again.")]
Runs = Annotated[int, Option(help="Runs, with seeds from 0.")]
Scores = Annotated[list[str] | None, Option("--score", help="A column of scores; repeats. The first is the baseline.")]
WithoutProtected = Annotated[bool, Option("--without-protected", help="Keep the sensitive columns out of the inputs.")]


def _in(panel: str, words: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=words, rich_help_panel=panel, **options)


_own, _privacy, _network = (functools.partial(_in, panel) for panel in ("Your own file", "Privacy", "Network"))


@dataclass(frozen=True)
class DataOptions:
    data: Annotated[str, Argument(help="A file, or a name from `dpfair data list`, such as adult.")]
    target: Annotated[str | None, _own("The column to predict.")] = None
    positive: Annotated[str | None, _own("The target's value that means yes.")] = None
    sensitive: Annotated[list[str] | None, _own("A column that forms groups; repeats.")] = None
    drop: Annotated[list[str] | None, _own("A column to leave out; repeats.")] = None
    types: Annotated[list[str] | None, _own("COL=number|category|date|identifier|text; repeats.", "--type")] = None
    bands: Annotated[list[str] | None, _own("Cut points of a sensitive number, as age=30,50; repeats.")] = None
    header: Annotated[bool | None, _own("Whether the first row holds names.", "--header/--no-header")] = None
    decimal: Annotated[str | None, _own("The decimal mark: . or ,")] = None
    day_first: Annotated[bool | None, _own("The order in dates.", "--day-first/--month-first")] = None
    sheet: Annotated[str | None, _own("The Excel sheet to read.")] = None


@dataclass(frozen=True)
class SettingOptions:
    """What is not given is the Tuned DP winner's."""

    target_epsilon: Annotated[float | None, _privacy("The budget ε; 5 by default.", "--epsilon")] = None
    noise_multiplier: Annotated[float | None, _privacy("The noise σ, instead of ε.", "--noise")] = None
    no_privacy: Annotated[bool, _privacy("Train without DP-SGD.", "--no-privacy")] = False
    clip_norm: Annotated[float | None, _privacy("The clip norm.", "--clip")] = None
    delta: Annotated[float | None, _privacy("δ; 1e-5 by default, less from 100,000 rows.")] = None
    clipping: Annotated[str | None, _privacy(", ".join(RULES))] = None
    without_protected: WithoutProtected = False
    hidden_blocks: Annotated[int | None, _network("Blocks after the input block.")] = None
    width: Annotated[int | None, _network("Units in a block.")] = None
    activation: Annotated[str | None, _network("relu or tanh")] = None
    dropout: Annotated[float | None, _network("The share of units dropped.")] = None
    optimizer: Annotated[str | None, _network("adam or sgd")] = None
    learning_rate: Annotated[float | None, _network("The optimizer's step size.")] = None
    batch_size: Annotated[int | None, _network("The expected size of a batch.")] = None
    epochs: Annotated[int | None, _network("Expected passes over the rows.")] = None
    engine: Annotated[str, _network("stacked or opacus")] = "stacked"


@dataclass(frozen=True)
class ViewOptions(View):
    threshold: Annotated[float, _in("View", "Selected means score > this.")] = View.threshold
    match_selection_rate: Annotated[bool, _in("View", "Select as many as the baseline.", "--match-selection-rate")] = (
        False
    )
    group_by: Annotated[str | None, _in("View", "Group by one sensitive column.")] = None
    min_count: Annotated[int, _in("View", "Rows behind a rate for its group to enter a gap.")] = View.min_count


@dataclass(frozen=True)
class HardwareOptions(Hardware):
    jobs: Annotated[int | None, _in("Hardware", "Processes; by default one a core.")] = None
    scheduler: Annotated[str | None, _in("Hardware", "A Dask scheduler's address.")] = None
    device: Annotated[str, _in("Hardware", "cpu or cuda")] = "cpu"


def with_option_sets(command: Callable[..., None]) -> Callable[..., None]:
    """Typer wants one flat signature, so each dataclass parameter is spread into its fields and rebuilt."""
    own = inspect.signature(command).parameters
    sets: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    spread = {name: inspect.signature(kind).parameters for name, kind in sets.items()}

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        built = {name: sets[name](**{field: given.pop(field) for field in spread[name]}) for name in sets}
        command(**built, **given)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for name in own for p in spread.get(name, {name: own[name]}).values()]
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {p.name: p.annotation for p in parameters}
    return flat
