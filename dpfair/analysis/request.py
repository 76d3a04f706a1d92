"""A request: the whole question that a user asks, and the setting and the view that it comes to on some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from dpfair.analysis.arms import Role, default_setting
from dpfair.analysis.remedies import at_own_rate
from dpfair.data.dataset import DatasetInfo
from dpfair.data.encoding import NO_COLUMN_LEFT
from dpfair.data.matching import key
from dpfair.errors import SettingError
from dpfair.metrics.impact import named_groups
from dpfair.metrics.scores import Grouping, check_threshold
from dpfair.settings.setting import DEFAULT_RUNS, Constraint, Setting
from dpfair.settings.view import BASELINE, NAMING_OPTIONS, TEST_ROWS, Limits, View
from dpfair.store.results import Store
from dpfair.training.options import (
    DROPPED,
    PRESET,
    PRESETS,
    PRIVATE,
    SETTING_OPTIONS,
    SettingChanges,
    option_values,
    with_changes,
)
from dpfair.training.preset import Preset


class Lineup(Enum):
    """Which arms an answer sets side by side."""

    OVERVIEW = auto()
    """The setting beside the model without privacy. The study's arms and the boosted trees can be added."""
    SETTING = auto()
    """The setting alone, unless a baseline is named or needed, or the rows come with a current model."""
    STUDY = auto()
    """The three arms of the study."""


@dataclass(frozen=True)
class Request:
    """A question as the user put it, in flags, keywords or an address. What it leaves out, the dataset decides."""

    data: str
    """A dataset's name."""
    changes: SettingChanges = field(default_factory=dict, hash=False)
    """How the setting differs from the dataset's default."""
    view: View = field(default_factory=View)
    runs: int = DEFAULT_RUNS
    evaluate_on: str = TEST_ROWS
    baseline: str | None = None
    """The role of the arm that the others are held against."""
    extra_arms: tuple[str, ...] | None = None
    """The keys of the arms to add to an Overview, or None for the usual ones."""
    limits: Limits = field(default_factory=Limits)
    version: str | None = None
    """The fingerprint of the rows, where a dataset has several versions."""
    max_total_epsilon: float | None = None
    command: tuple[str, ...] = ()
    """If a file holds the request, the words of the command that makes its report."""

    # Programs rely on the ways in which the dashboard, the command line and the API differ, so each states its own.
    lineup: Lineup = Lineup.OVERVIEW
    keeps_private_network: bool = True
    """With privacy switched off, the network stays the private one if the preset allows. ``dpfair.train`` says no."""
    plain_names: bool = False
    """The arms are named for a reader who does not know the study, as on a page and in a report."""

    @property
    def preset(self) -> Preset:
        return PRESETS[PRESET.checked(self.changes.get(PRESET.name, PRESET.default))]

    @property
    def is_private(self) -> bool:
        return bool(PRIVATE.checked(self.changes.get(PRIVATE.name, True)))

    @property
    def drops_inputs(self) -> bool:
        return bool(DROPPED.checked(self.changes.get(DROPPED.name, ())))

    @property
    def with_sensitive(self) -> bool:
        return bool(SETTING_OPTIONS["with_sensitive"].checked(self.changes.get("with_sensitive", True)))


def resolve_setting(store: Store, info: DatasetInfo, request: Request) -> Setting:
    """Return the dataset's default setting with a request's changes. A constraint is trained for the request's view."""
    require_trainable(info)
    starts_private = request.is_private or (request.keeps_private_network and request.preset.keeps_private_network)
    start = default_setting(store, info, request.preset, starts_private, request.with_sensitive)
    setting = with_changes(start, request.changes, info.train_rows)
    if setting.dropped:
        setting = replace(setting, dropped=_resolve_dropped(info, setting))
    if setting.monotone:
        setting = replace(setting, monotone=resolve_monotone(info.inputs_under(setting), setting))
    if setting.constraint:
        view = resolve_view(info, request.view)
        setting = replace(setting, constraint=resolve_constraint(info, setting.constraint, view))
    return at_own_rate(store, info, setting) if request.changes.get("learning_rate") is None else setting


def _resolve_dropped(info: DatasetInfo, setting: Setting) -> tuple[str, ...]:
    """Return the columns to drop in the dataset's own spelling and order, so that they make one key."""
    wanted = {key(name): name for name in setting.dropped}
    for name in wanted.keys() - map(key, info.columns):
        raise SettingError(f"{wanted[name]!r} is not an input to drop. Choose from: {', '.join(info.columns)}.")
    dropped = tuple(name for name in info.columns if key(name) in wanted)
    if not info.inputs_under(replace(setting, dropped=dropped)):
        raise SettingError(NO_COLUMN_LEFT)
    return dropped


def resolve_monotone(inputs: Sequence[str], setting: Setting) -> tuple[str, ...]:
    """Return the monotone columns in the inputs' own spelling and order, so that they make one key."""
    wanted: dict[str, str] = {}
    for name, _, way in (each.rpartition("=") for each in setting.monotone):
        if key(name) not in map(key, inputs):
            raise SettingError(
                f"{name!r} is not an input, and so cannot be monotone. Choose from: {', '.join(inputs)}."
            )
        if wanted.setdefault(key(name), way) != way:
            raise SettingError(f"Column {name!r} cannot go both up and down. Choose one.")
    return tuple(f"{name}={wanted[key(name)]}" for name in inputs if key(name) in wanted)


def changes_for(store: Store, info: DatasetInfo, setting: Setting) -> dict[str, Any]:
    """Return the fewest changes from which ``resolve_setting`` makes this setting."""
    values = option_values(setting)
    changes = {name: values[name] for name in ("with_sensitive", PRESET.name)}
    defaults = option_values(resolve_setting(store, info, Request(info.about.name, changes)))
    changes |= {name: value for name, value in values.items() if value != defaults.get(name)}
    if resolve_setting(store, info, Request(info.about.name, changes)).model != setting.model:
        changes["learning_rate"] = values["learning_rate"]  # its clipping rule has another one stored
    return changes


def resolve_constraint(info: DatasetInfo, constraint: Constraint, view: View) -> Constraint:
    """Return a constraint for a view's rule, with its column as the dataset spells it."""
    if constraint.column is None:
        return constraint.for_view(view)
    columns = {name.casefold(): name for name in info.sensitive}
    column = columns.get(constraint.column.strip().casefold())
    if column is None:
        raise SettingError(f"Cannot constrain by {constraint.column!r}. Choose one of: {', '.join(info.sensitive)}.")
    return replace(constraint, column=column if len(columns) > 1 else None).for_view(view)


def resolve_view(info: DatasetInfo, view: View) -> View:
    """Return a view with the dataset's own words for the decisions, where it gives none.

    One that does not suit these rows raises ``SettingError``, before any time goes into training.
    """
    Grouping.by(info, view.group_by)
    if view.reference:
        named_groups(info, view)
    if info.is_trainable:
        check_threshold(view.threshold)
    return replace(view, **{name: getattr(view, name) or getattr(info.about, name) for name in NAMING_OPTIONS})


def require_trainable(info: DatasetInfo) -> None:
    """Raise ``SettingError`` for a table of predictions."""
    if not info.is_trainable:
        raise SettingError(f"{info.about.title} holds predictions, so there is nothing to train. Evaluate it instead.")


def baseline_choices(info: DatasetInfo, drops_inputs: bool = False) -> dict[str, str]:
    """Return the arms that others can be held against on these rows, by role."""
    choices = BASELINE.choices or {}
    exists: dict[str, bool] = {Role.INCUMBENT: bool(info.about.incumbent), Role.ALL_INPUTS: drops_inputs}
    return {role: name for role, name in choices.items() if exists.get(role, True)}


def check_baseline(info: DatasetInfo, baseline: str, drops_inputs: bool = False) -> None:
    """Raise ``SettingError`` if these rows have no arm in this role to hold the others against."""
    if baseline != Role.BASELINE and not info.is_trainable:
        raise SettingError("Among predictions, the baseline is the first score. Choose no other.")
    if baseline == Role.ALL_INPUTS and not drops_inputs:
        raise SettingError("The model with all inputs is a baseline only for one that drops some.")
    if baseline not in baseline_choices(info, drops_inputs):
        raise SettingError("These rows have no current model. Add the file again, with its scores as the incumbent.")
