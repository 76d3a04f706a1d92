"""Every preset and kind of model, and every option of a setting: reading them off a setting, and changing them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dpfair.errors import Front, SettingError
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import Constraint, Model, Network, Privacy, Setting
from dpfair.training.boosted_trees import BOOSTED_TREES
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.model_kind import ModelKind
from dpfair.training.preset import Preset
from dpfair.training.scorecard_preset import SCORECARD
from dpfair.training.study_preset import STUDY

PRESETS: dict[str, Preset] = {preset.name: preset for preset in (STUDY, IMPROVED, SCORECARD)}
MODEL_KINDS: dict[str, ModelKind] = {kind.model_type.kind: kind for kind in (BOOSTED_TREES, STUDY)}


def preset_of(setting: Setting) -> Preset:
    return PRESETS[setting.preset]


def kind_of(setting: Setting) -> ModelKind:
    """Return what trains a setting: its preset or, for a model that is no network, that model's own kind."""
    return preset_of(setting) if isinstance(setting.model, Network) else MODEL_KINDS[setting.model.kind]


SettingChanges = Mapping[str, Any]
"""Values for some of ``SETTING_OPTIONS``, by name. An option's default of None changes nothing."""

PRIVATE = Option(
    "private",
    bool,
    True,
    "Privacy",
    "Whether to train with DP-SGD.",
    flag="--no-privacy",
    flag_help="Train without DP-SGD.",
    in_dashboard=False,  # the address has one parameter for this and for the choice between ε and σ
    none_is_false=False,  # whoever means "the default" by it must not lose privacy
)
MODEL = Option(
    "model",
    str,
    Network.kind,
    "Kind of model",
    "The kind of model. Some kinds train only without privacy.",
    choices={name: name for name in MODEL_KINDS},
    in_dashboard=False,
)

PRESET = replace(options_of(Setting)["preset"], choices={name: each.title for name, each in PRESETS.items()})
DROPPED, MONOTONE = options_of(Setting)["dropped"], options_of(Setting)["monotone"]


def _without_defaults(holder: type) -> dict[str, Option]:
    """Return a dataclass's options with None as their default: left out, they keep the stored winner's values."""
    return {name: replace(declared, default=None) for name, declared in options_of(holder).items()}


def _options_of_every_kind() -> dict[str, Option]:
    options: dict[str, Option] = {}
    for name, kind in MODEL_KINDS.items():
        own = _without_defaults(kind.model_type)
        if taken := own.keys() & {*options, *options_of(Setting), *options_of(Privacy), *options_of(Constraint)}:
            raise TypeError(f"The options of {name} need names of their own, since each is a flag: {sorted(taken)}.")
        options |= own
    return options


PRIVACY_OPTIONS = {PRIVATE.name: PRIVATE, **_without_defaults(Privacy)}
MODEL_OPTIONS = {
    MODEL.name: MODEL,
    **options_of(Setting),
    PRESET.name: PRESET,
    **_options_of_every_kind(),
}
CONSTRAINT_OPTIONS = _without_defaults(Constraint)
SETTING_OPTIONS = PRIVACY_OPTIONS | MODEL_OPTIONS | CONSTRAINT_OPTIONS


def option_values(setting: Setting) -> dict[str, Any]:
    """Return the value of every option that applies to a setting. ``with_changes`` makes the setting from them."""
    values: dict[str, Any] = {PRIVATE.name: bool(setting.privacy), MODEL.name: setting.model.kind}
    for holder in (setting.privacy, setting.model, setting, setting.constraint):
        if holder:
            values |= {name: getattr(holder, name) for name in options_of(type(holder))}
    return values


def with_changes(start: Setting, changes: SettingChanges, train_rows: int) -> Setting:
    """Return ``start`` with some options changed, or raise ``SettingError`` if they contradict each other."""
    given = {name: value for name, value in changes.items() if value is not None or _has_default(name)}
    setting = replace(
        start,
        model=_changed_model(start.model, given, train_rows),
        privacy=_changed_privacy(start.privacy, given),
        constraint=_constraint(given),
        **_among(given, Setting),
    )
    if setting.constraint and not (preset_of(setting).takes_constraint and setting.engine == "stacked"):
        raise SettingError(
            "Only the Improved network or a scorecard, in dpfair's own engine, can be trained towards parity.",
            {
                Front.COMMAND: "Add --preset improved.",
                Front.PYTHON: 'Add preset="improved".',
                Front.PAGE: "Choose Improved in the sidebar.",
            },
        )
    if setting.monotone and not preset_of(setting).takes_monotone:
        raise SettingError(
            "Only a scorecard can be monotone, because other models mix their columns.",
            {Front.COMMAND: "Add --preset scorecard.", Front.PYTHON: 'Add preset="scorecard".'},
        )
    if any(way not in ("up", "down") or not column for column, way in setting.directions.items()):
        raise SettingError(
            f"A monotone column is given as COLUMN=up or COLUMN=down; got {', '.join(setting.monotone)}."
        )
    return setting


def _constraint(given: SettingChanges) -> Constraint | None:
    values = _among(given, Constraint)
    if values and "notion" not in values:
        raise SettingError(
            "A tolerance or a column to constrain by needs a constraint. Choose parity or equal-opportunity."
        )
    return Constraint(**values) if values else None


def _has_default(name: str) -> bool:
    return SETTING_OPTIONS[name].default is not None


def _changed_privacy(privacy: Privacy | None, given: SettingChanges) -> Privacy | None:
    changes = _among(given, Privacy)
    if not PRIVATE.checked(given.get(PRIVATE.name, True)) or privacy is None:
        if changes:
            raise SettingError(
                "Without privacy there is no ε, σ, δ or clipping to set. Remove those options, or keep privacy on."
            )
        return None
    if changes.keys() & {"target_epsilon", "noise_multiplier"}:  # the one that is given replaces the other
        changes = {"target_epsilon": None, "noise_multiplier": None, **changes}
    return replace(privacy, **changes)


def _changed_model(model: Model, given: SettingChanges, train_rows: int) -> Model:
    kind = MODEL.checked(given.get(MODEL.name, model.kind))
    if kind != model.kind:
        model = MODEL_KINDS[kind].default(train_rows)
    applicable = {MODEL.name, *PRIVACY_OPTIONS, *CONSTRAINT_OPTIONS, *options_of(Setting), *options_of(type(model))}
    if others := [SETTING_OPTIONS[name].label.lower() for name in given if name not in applicable]:
        named = type(model).__name__.lower() if kind == Network.kind else kind
        raise SettingError(f"The model {named} has no {' or '.join(others)} to set. Leave that out.")
    return replace(model, **_among(given, type(model)))


def _among(given: SettingChanges, holder: type) -> dict[str, Any]:
    """Return the given values that are options of this dataclass."""
    return {name: value for name, value in given.items() if name in options_of(holder)}
