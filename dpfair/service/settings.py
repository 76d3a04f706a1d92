"""Turning the options that a user gave into a whole setting, and a setting back into options."""

from dataclasses import replace
from typing import Any

from dpfair.analysis import arms, remedies
from dpfair.analysis.arms import Role
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.metrics.impact import named_groups
from dpfair.metrics.scores import Grouping, check_threshold
from dpfair.settings.setting import IMPROVED, STUDY, Constraint, Setting
from dpfair.settings.view import NAMING_OPTIONS, View
from dpfair.store.workspace import Workspace
from dpfair.training.options import PRIVATE, SETTING_OPTIONS, SettingChanges, option_values, with_changes


def resolve_setting(
    workspace: Workspace,
    info: DatasetInfo,
    changes: SettingChanges,
    view: View | None = None,
    from_baseline: bool = False,
) -> Setting:
    """Return the dataset's Tuned DP setting, or its Baseline, with the user's changes.

    Without privacy, the API starts from Baseline, and the command line and the dashboard from Tuned DP's network.
    The two differ, but programs rely on both. Under the improved preset, all start from Baseline. A constraint is
    trained for the view's share to approve and its favourable outcome.
    """
    require_trainable(info)
    with_sensitive = SETTING_OPTIONS["with_sensitive"].checked(changes.get("with_sensitive", True))
    preset = SETTING_OPTIONS["preset"].checked(changes.get("preset", STUDY))
    study = workspace.store.study_for_defaults(info, preset)
    if from_baseline or (preset == IMPROVED and not PRIVATE.checked(changes.get(PRIVATE.name, True))):
        start = arms.baseline_setting(info, study, with_sensitive, preset)
    else:
        start = arms.private_setting(info, study, with_sensitive, preset)
    setting = with_changes(start, changes, info.train_rows)
    if setting.constraint:
        setting = replace(setting, constraint=resolve_constraint(info, setting.constraint, view or View()))
    if changes.get("learning_rate") is None:
        return remedies.at_own_rate(workspace.store, info, setting)
    return setting


def resolve_constraint(info: DatasetInfo, constraint: Constraint, view: View) -> Constraint:
    """Return a constraint for a view's rule, with its column as the dataset spells it."""
    if constraint.column is None:
        return constraint.for_view(view)
    columns = {name.casefold(): name for name in info.sensitive}
    column = columns.get(constraint.column.strip().casefold())
    if column is None:
        raise SettingError(f"Cannot constrain by {constraint.column!r}. Choose one of: {', '.join(info.sensitive)}.")
    return replace(constraint, column=column if len(columns) > 1 else None).for_view(view)


def settings_without_privacy(
    workspace: Workspace, info: DatasetInfo, changes: SettingChanges
) -> tuple[Setting, Setting]:
    """Return what changes that switch privacy off give on the command line, and what they give in Python."""
    return resolve_setting(workspace, info, changes), resolve_setting(workspace, info, changes, from_baseline=True)


def changes_for(workspace: Workspace, info: DatasetInfo, setting: Setting) -> dict[str, Any]:
    """Return the fewest changes from which ``resolve_setting`` makes this setting."""
    changes: dict[str, Any] = {} if setting.with_sensitive else {"with_sensitive": False}
    if setting.preset != STUDY:
        changes["preset"] = setting.preset
    defaults = option_values(resolve_setting(workspace, info, changes))
    values = option_values(setting)
    changes |= {name: value for name, value in values.items() if value != defaults.get(name)}
    if (
        resolve_setting(workspace, info, changes).model != setting.model
    ):  # its clipping rule has another learning rate stored
        changes["learning_rate"] = values["learning_rate"]
    return changes


def require_trainable(info: DatasetInfo) -> None:
    """Raise ``SettingError`` for a table of predictions."""
    if not info.is_trainable:
        raise SettingError(f"{info.about.title} holds predictions, so there is nothing to train. Evaluate it instead.")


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


def check_baseline(info: DatasetInfo, baseline: str) -> None:
    """Raise ``SettingError`` if these rows have no arm in this role to hold the others against."""
    if baseline != Role.BASELINE and not info.is_trainable:
        raise SettingError("Among predictions, the baseline is the first score. Leave out --baseline.")
    if baseline == Role.INCUMBENT and not info.about.incumbent:
        raise SettingError("These rows have no current model. Name the column of its scores with --incumbent.")
