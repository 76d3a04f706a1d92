"""What the user's choices select: a dataset's rows, a setting and a view; and the choices that select another."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any

import streamlit as st

from dpfair.analysis.arms import Role
from dpfair.data.dataset import DatasetInfo
from dpfair.service import datasets, settings
from dpfair.settings.clipping import RULES, STANDARD_RULE
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import DEFAULT_EPSILON, IMPROVED, RUNS, STUDY, Constraint, Network, Privacy, Setting
from dpfair.settings.view import BASELINE, EVALUATE_ON, EXTRA_ARMS, NAMING_OPTIONS, View
from dpfair.store.workspace import Workspace
from dpfair.training.options import PRIVATE, SETTING_OPTIONS, option_values
from dpfair.ui import state

DEFAULT_NOISE = 1.0
EPSILON, NOISE = SETTING_OPTIONS["target_epsilon"], SETTING_OPTIONS["noise_multiplier"]
CLIP, PRESET = SETTING_OPTIONS["clip_norm"], SETTING_OPTIONS["preset"]
NOTION, CONSTRAIN_BY, TOLERANCE = (SETTING_OPTIONS[name] for name in options_of(Constraint))
MIN_AUC = Option("min_auc", float, None, "Keep AUC above", help="", limits=(0, 1))
MAX_GAP = Option("max_gap", float, None, "and the gap below", help="", limits=(0, 1))
THRESHOLD, GROUP_BY, APPROVE, REFERENCE = (
    options_of(View)[name] for name in ("threshold", "group_by", "approve", "reference")
)
NAMING = [options_of(View)[name] for name in NAMING_OPTIONS]

DASHBOARD_OPTIONS = {
    name: SETTING_OPTIONS[name]
    for holder in (Privacy, Setting, Network, Constraint)
    for name, option in options_of(holder).items()
    if option.in_dashboard
}
"""The options of a setting that the sidebar and the address offer."""

_SETTING_PARAMETERS = ["privacy", RUNS.parameter, *(option.parameter for option in DASHBOARD_OPTIONS.values())]
_DATASET_OPTIONS = [*options_of(Network).values(), PRESET, THRESHOLD, GROUP_BY, EXTRA_ARMS, MIN_AUC, MAX_GAP]
_DATASET_OPTIONS += [EVALUATE_ON, BASELINE, APPROVE, REFERENCE, *NAMING, NOTION, CONSTRAIN_BY, TOLERANCE]
_DATASET_PARAMETERS = ["rows", "remedy_by", *(option.parameter for option in _DATASET_OPTIONS)]
"""The choices that mean something else on another dataset, or nothing."""
_REMEMBERED = "choices by dataset"


class PrivacyMode(StrEnum):
    """Which of ε and σ the user gives, if either. The values are those of the address."""

    NONE = "none"
    EPSILON = "epsilon"
    NOISE = "noise"


@dataclass(frozen=True)
class Selection:
    """The user's choices as values, read once at the top of a page."""

    info: DatasetInfo
    view: View
    runs: int
    privacy_mode: PrivacyMode
    trainable: Setting | None
    """The user's setting with privacy on, even while the mode is none. None for a table of predictions."""
    setting: Setting | None
    """The user's setting as it is trained."""
    baseline: str = Role.BASELINE
    """The role of the arm that the others are held against."""

    @property
    def preset(self) -> str:
        return self.trainable.preset if self.trainable else STUDY


def read_selection(workspace: Workspace, dataset: str) -> Selection:
    versions = {info.fingerprint: info for info in datasets.dataset_versions(workspace, dataset)}
    info = versions[state.read_one_of("rows", datasets.version_to_show(workspace, dataset).fingerprint, versions)]
    info = info.measured_on(state.read_option(EVALUATE_ON, EVALUATE_ON.default))
    view = _read_view(info)
    _remember_dataset_choices(dataset)
    if not info.is_trainable:
        return Selection(info, view, RUNS.default, PrivacyMode.NONE, trainable=None, setting=None)
    mode = state.read_one_of("privacy", PrivacyMode.EPSILON, list(PrivacyMode))
    trainable, setting = _resolve(workspace, info, view, mode, _read_changes(info, mode))
    baseline = state.read_one_of(BASELINE.parameter, BASELINE.default, baseline_choices(info))
    return Selection(info, view, state.read_option(RUNS, RUNS.default), mode, trainable, setting, baseline)


def _resolve(
    workspace: Workspace, info: DatasetInfo, view: View, mode: PrivacyMode, changes: dict[str, Any]
) -> tuple[Setting, Setting]:
    """Return the setting with privacy on, and the setting as it is trained."""
    trainable = settings.resolve_setting(workspace, info, changes, view)
    if mode is not PrivacyMode.NONE:
        return trainable, trainable
    if trainable.preset == STUDY:
        return trainable, replace(trainable, privacy=None)
    of_model = {name: value for name, value in changes.items() if name not in options_of(Privacy)}
    return trainable, settings.resolve_setting(workspace, info, {**of_model, PRIVATE.name: False}, view)


def setting_after(workspace: Workspace, chosen: Selection, mode: PrivacyMode, preset: str) -> Setting:
    """Return the setting that the user would get by choosing this mode and this preset."""
    changes = _read_changes(chosen.info, mode)
    if preset != chosen.preset:
        dropped = (*options_of(Network), CLIP.name, *options_of(Constraint))
        changes = {name: value for name, value in changes.items() if name not in dropped} | {PRESET.name: preset}
    return _resolve(workspace, chosen.info, chosen.view, mode, changes)[1]


def baseline_choices(info: DatasetInfo) -> dict[str, str]:
    return {
        role: name for role, name in (BASELINE.choices or {}).items() if role != Role.INCUMBENT or info.about.incumbent
    }


def _read_view(info: DatasetInfo) -> View:
    options = dict(options_of(View))
    options[GROUP_BY.name] = replace(GROUP_BY, choices={column: column for column in ("", *info.sensitive)})
    if info.is_trainable:  # whose scores are probabilities
        options[THRESHOLD.name] = replace(THRESHOLD, limits=(0, 1))
    values = {name: state.read_option(option, option.default) for name, option in options.items()}
    view = View(**{name: value for name, value in values.items() if options[name].type is not str})

    def with_text(name: str, text: str) -> View:
        change: dict[str, Any] = {name: text or None}
        return settings.resolve_view(info, replace(view, **change))

    for name, option in options.items():
        if option.type is str:  # whether text is valid depends on the dataset, and on the choices before it
            view = state.read(option.parameter, view, partial(with_text, name))
    return settings.resolve_view(info, view)


def chosen_preset(info: DatasetInfo) -> str:
    return str(state.read_option(PRESET, info.about.preset))


def _read_changes(info: DatasetInfo, mode: PrivacyMode) -> dict[str, Any]:
    options = {
        **DASHBOARD_OPTIONS,
        CONSTRAIN_BY.name: replace(CONSTRAIN_BY, choices={each: each for each in info.sensitive}),
    }
    changes = {name: state.read_option(option, option.default) for name, option in options.items()}
    changes[PRESET.name] = chosen_preset(info)
    if changes[PRESET.name] != IMPROVED or RULES[changes["clipping"] or STANDARD_RULE].releases_counts:
        changes[NOTION.name] = state.read_one_of(NOTION.parameter, None, allowed=())
    if not changes[NOTION.name]:
        changes[CONSTRAIN_BY.name] = changes[TOLERANCE.name] = None
    epsilon, noise = changes.pop(EPSILON.name), changes.pop(NOISE.name)  # the address remembers both
    if mode is PrivacyMode.NOISE:
        changes[NOISE.name] = noise or DEFAULT_NOISE
    else:
        changes[EPSILON.name] = epsilon or DEFAULT_EPSILON
    return changes


def is_selectable(setting: Setting) -> bool:
    """Say whether the sidebar can show a setting, which it cannot if that took an option of the command line's."""
    values = option_values(setting)
    return all(
        value == SETTING_OPTIONS[name].default for name, value in values.items() if name not in DASHBOARD_OPTIONS
    )


def select_setting(workspace: Workspace, info: DatasetInfo, setting: Setting) -> None:
    """Make a private setting the user's own. Only what differs from the default enters the address."""
    assert setting.privacy, "the sidebar always holds a private setting"
    changes = settings.changes_for(workspace, info, setting)
    state.choose(**{option.parameter: changes.get(name) for name, option in DASHBOARD_OPTIONS.items()})
    state.choose(**{PRESET.parameter: None if setting.preset == info.about.preset else setting.preset})
    state.choose(privacy=PrivacyMode.EPSILON if setting.privacy.target_epsilon else PrivacyMode.NOISE)
    follow_own_constraint()


def follow_own_constraint() -> None:
    """Have the Remedies tab price the setting's own constraint again, and not one that was picked there."""
    state.choose(remedy_for=None, remedy_by=None, remedy_within=None)


def select_defaults() -> None:
    """Drop every choice in the sidebar's "More settings"."""
    state.choose(**dict.fromkeys(set(_SETTING_PARAMETERS) - {"privacy", PRESET.parameter}))
    follow_own_constraint()


def drop_other_presets_choices() -> None:
    """Each preset has its own network and clip norm, and only one has constraints, so those choices are dropped."""
    state.choose(**dict.fromkeys(option.parameter for option in (*options_of(Network).values(), CLIP, NOTION)))


def select_noise_and_clip(noise: float, clip_norm: float) -> None:
    state.choose(privacy=PrivacyMode.NOISE, **{NOISE.parameter: noise, CLIP.parameter: clip_norm})


def has_own_setting() -> bool:
    """Say whether the user has made any choice that bears on training."""
    return any(parameter in state.choices() for parameter in _SETTING_PARAMETERS)


def select_default_setting() -> None:
    state.choose(**dict.fromkeys(_SETTING_PARAMETERS))


def select_dataset(name: str | None) -> None:
    """Move to another dataset or, with None, to the default one."""
    state.choose(data=name)
    recall_dataset_choices()


def recall_dataset_choices() -> None:
    """Replace the last dataset's own choices with those that this tab last had for the one now chosen."""
    dataset = state.choices().get("data", datasets.DEFAULT_DATASET)
    remembered = st.session_state.get(_REMEMBERED, {}).get(dataset, {})
    state.choose(**{parameter: remembered.get(parameter) for parameter in _DATASET_PARAMETERS})


def was_shown(dataset: str) -> bool:
    """Say whether this tab has shown a dataset."""
    return dataset in st.session_state.get(_REMEMBERED, {})


def _remember_dataset_choices(dataset: str) -> None:
    st.session_state.setdefault(_REMEMBERED, {})[dataset] = dict(state.choices())
