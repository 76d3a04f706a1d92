"""``dpfair.train``: the runs of one setting, from the cache or newly trained."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd

from dpfair.api import column_arguments
from dpfair.api.keywords import by_option_name, takes_options
from dpfair.api.results import Result
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import ArgumentError
from dpfair.models.kinds.boosted_trees import BoostedTrees
from dpfair.models.options import PRIVATE, SETTING_OPTIONS
from dpfair.sections import other_fronts
from dpfair.service import Workspace, datasets, jobs, results, settings
from dpfair.settings.hardware import Hardware
from dpfair.settings.measuring import EVALUATE_ON
from dpfair.settings.network import Network
from dpfair.settings.option import options_of
from dpfair.settings.presets import IMPROVED
from dpfair.settings.training import DEFAULT_RUNS, RUNS, Setting
from dpfair.settings.view import View
from dpfair.study.arm_settings import ARM_NAMES, Role

_HARDWARE_OPTIONS = options_of(Hardware)
_RULE_OPTIONS = [
    replace(options_of(View)["approve"], help="With a constraint, the share to approve that it is trained for."),
    replace(options_of(View)["favourable"], help="With a constraint, which prediction is the favourable decision."),
]
_OPTIONS = [
    *SETTING_OPTIONS.values(),
    *_RULE_OPTIONS,
    EVALUATE_ON,
    _HARDWARE_OPTIONS["jobs"],
    _HARDWARE_OPTIONS["device"],
]


@takes_options(_OPTIONS)
def train(
    dataset: Dataset | str,
    *,
    runs: int = DEFAULT_RUNS,
    name: str | None = None,
    **options: Any,
) -> Result:
    """Train several runs of one setting, or take them from the cache if they are there.

    Give ``epsilon`` or ``noise``, but not both. An option that is left out keeps the value of the dataset's Tuned DP
    network, whose ε is 5, or with ``private=False`` that of its Baseline. ``preset="improved"`` takes
    both from the improved network.

    Parameters
    ----------
    dataset : Dataset or str
        What `load` returned, or a name from ``dpfair data list``.
    runs : int, default 5
        How many models to train, with seeds from 0. A verdict needs five.
    name : str, optional
        What tables and charts call the result; by default, its privacy.
    **options

    Returns
    -------
    Result
        To pass to `compare`.

    Raises
    ------
    DpfairError
        If an option is out of range or contradicts another, or if training is needed and the cache is read-only or
        the rows are not on this computer.

    Examples
    --------
    >>> import dpfair
    >>> result = dpfair.train("adult", epsilon=1)
    >>> result.name, round(result.receipt["epsilon"], 2)
    ('ε 1, clip 1', 1.0)
    """
    given = by_option_name(train, _OPTIONS, options)
    changes = {key: value for key, value in given.items() if key in SETTING_OPTIONS}
    hardware = Hardware(**{key: value for key, value in given.items() if key in _HARDWARE_OPTIONS})
    runs = RUNS.checked(runs)

    workspace = Workspace.from_environment()
    info = _info_of(workspace, dataset).measured_on(given.get(EVALUATE_ON.name, EVALUATE_ON.default))
    private = PRIVATE.checked(changes.get(PRIVATE.name, PRIVATE.default))
    rule = View(approve=given.get("approve"), favourable=given.get("favourable"))
    setting = settings.resolve_setting(workspace, info, changes, settings.resolve_view(info, rule), not private)
    if rule != View() and not setting.constraint:
        raise ArgumentError(
            "Without a constraint, approve= and favourable= do not change training. Give them to compare."
        )
    name, role = _name_and_role(setting, name)
    if missing := results.load_arm(workspace, info, setting, runs).missing:
        loaded = dataset if isinstance(dataset, Dataset) else datasets.load_dataset(workspace, dataset)
        jobs.train_here(workspace, loaded, missing, hardware)
    arm = results.load_arm(workspace, info, setting, runs, role, name)
    study_arms = results.load_study_arms(workspace, info, setting)
    notes = other_fronts.about_runs(study_arms, arm, to_match="runs={}")
    if not private:
        notes += other_fronts.about_network(*settings.settings_without_privacy(workspace, info, changes))
    return Result(info, arm, tuple(study_arms), tuple(notes), dataset if isinstance(dataset, Dataset) else None)


def _info_of(workspace: Workspace, dataset: object) -> DatasetInfo:
    if isinstance(dataset, Dataset):
        return dataset.info
    is_file = (
        datasets.is_file_path(workspace, dataset) if isinstance(dataset, str) else isinstance(dataset, os.PathLike)
    )
    if isinstance(dataset, str) and not is_file:
        return datasets.version_to_train_on(workspace, dataset)
    if is_file or isinstance(dataset, pd.DataFrame):
        raise ArgumentError(
            f"train takes a dataset, not a {'file' if is_file else 'DataFrame'}. Say what to predict and for whom "
            "first, with dpfair.load(table, target=..., sensitive=...)."
        )
    raise ArgumentError(
        f"train takes what dpfair.load returns, or a dataset's name; got {column_arguments.type_name(dataset)}."
    )


def _name_and_role(setting: Setting, given_name: str | None) -> tuple[str, Role | None]:
    """Return what to call a result, and the role that gives the baseline its usual colour."""
    if given_name:
        return str(given_name), None
    is_improved = setting.preset == IMPROVED
    if setting.constraint:
        return f"{setting.constraint.notion}, {setting.privacy.describe() if setting.privacy else 'no privacy'}", None
    if setting.privacy:
        return ("improved, " if is_improved else "") + setting.privacy.describe(), None
    if is_improved:
        return f"Improved {ARM_NAMES[Role.BASELINE]}", Role.BASELINE
    if isinstance(setting.model, Network):
        return ARM_NAMES[Role.BASELINE], Role.BASELINE
    return setting.model.kind, Role.BOOSTED_TREES if isinstance(setting.model, BoostedTrees) else None
