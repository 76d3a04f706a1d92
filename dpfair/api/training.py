"""``dpfair.train`` and ``dpfair.choose``, and ``dpfair.split`` and ``dpfair.from_scores`` for any other model."""

import os
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpfair.analysis import saved_request
from dpfair.analysis.arms import ARM_NAMES, Arm, Role
from dpfair.analysis.request import Lineup, require_trainable
from dpfair.analysis.saved_request import DROPPED_INPUTS, Keywords
from dpfair.api import arguments
from dpfair.api.arguments import by_option_name, takes_options
from dpfair.api.loading import load
from dpfair.api.results import Result
from dpfair.data.dataset import Dataset
from dpfair.errors import ArgumentError, DataError
from dpfair.experiment import Experiment
from dpfair.jobs.estimate import Hardware
from dpfair.metrics.scores import Scores
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import DEFAULT_RUNS, RUNS, Network, Setting
from dpfair.settings.view import EVALUATE_ON, Limits, View
from dpfair.training.boosted_trees import BoostedTrees
from dpfair.training.options import DROPPED, MONOTONE, SETTING_OPTIONS, preset_of
from dpfair.views import checks, choice
from dpfair.workspace import Workspace

_HARDWARE_OPTIONS = options_of(Hardware)
_RULE_OPTIONS = [
    replace(options_of(View)["approve"], help="With a constraint, the share to approve that it is trained for."),
    replace(options_of(View)["favourable"], help="With a constraint, which prediction is the favourable decision."),
]
_HOW_TO_TRAIN = [EVALUATE_ON, _HARDWARE_OPTIONS["jobs"], _HARDWARE_OPTIONS["device"]]
_OPTIONS = [*SETTING_OPTIONS.values(), *_RULE_OPTIONS, *_HOW_TO_TRAIN]
_CHOICE_OPTIONS = [
    *options_of(Limits).values(),
    *(option for name, option in options_of(View).items() if name != "match_selection_rate"),
    SETTING_OPTIONS["with_sensitive"],
    DROPPED,
    MONOTONE,
    *_HOW_TO_TRAIN,
]


@takes_options(_OPTIONS)
def train(
    dataset: Dataset | str,
    *,
    runs: int = DEFAULT_RUNS,
    name: str | None = None,
    save: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Train several runs of one setting, or take them from the cache if they are there.

    Give ``epsilon`` or ``noise``, but not both. An option that is left out keeps the value of the dataset's Tuned DP
    network, whose ε is 5, or with ``private=False`` that of its Baseline. ``preset="improved"`` takes
    both from the improved network, and ``preset="scorecard"`` from an additive model. That one also takes
    ``monotone={"income": "up"}``.

    Parameters
    ----------
    dataset : Dataset or str
        What `load` returned, a name from ``dpfair data list``, or a saved request, whose options those given override.
    runs : int, default 5
        How many models to train, with seeds from 0. A verdict needs five.
    name : str, optional
        What tables and charts call the result; by default, its privacy.
    save : path, optional
        A .toml file to write the whole request to.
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
    experiment, keywords, hardware = open_request(train, _OPTIONS, dataset, options, runs)
    front: dict[str, Any] = {"lineup": Lineup.SETTING, "keeps_private_network": False}
    request = replace(saved_request.request_of(experiment.name, keywords, **front), baseline=None, limits=Limits())
    setting = experiment.setting(request)
    if not (setting.constraint or save) and any(options.get(each.keyword) for each in _RULE_OPTIONS):
        raise ArgumentError(
            "Without a constraint, approve= and favourable= do not change training. Give them to compare."
        )
    if save:
        experiment.save(keywords, Path(save), **front)

    answer, (name, role) = experiment.train(request, hardware), _name_and_role(setting, name)
    arm = replace(answer.selected, name=name, role=role)
    notes = checks.about_other_interfaces(answer, experiment.settings_without_privacy(request), "runs={}")
    return Result(
        answer.info,
        arm,
        tuple(answer.all_arms.study_arms),
        tuple(notes),
        experiment.given_rows,
        keywords if is_saved(dataset) else {},
    )


@takes_options(_CHOICE_OPTIONS)
def choose(dataset: Dataset | str, *, runs: int = DEFAULT_RUNS, **options: Any) -> pd.DataFrame:
    """Find the strongest privacy within your limits, over every preset. Missing stops of the ε slider are trained.

    Give at least one of ``min_auc``, ``max_gap`` and ``min_ratio``.

    Parameters
    ----------
    dataset : Dataset or str
        As for `train`.
    runs : int, default 5
        How many models each setting is judged by.
    **options

    Returns
    -------
    DataFrame
        One row for each alternative, the strongest privacy first: its "preset", "epsilon", "auc" and "gap", whether it
        is "within_limits", whether it is the "choice", and the "command" and the "options" of `train` that give it.

    Raises
    ------
    DpfairError
        If no limit is given, or an option is out of range.

    Examples
    --------
    >>> import dpfair
    >>> table = dpfair.choose("adult", min_auc=0.905)
    >>> table.query("choice")["options"].item()
    {'preset': 'scorecard', 'epsilon': 0.5}
    """
    experiment, keywords, hardware = open_request(choose, _CHOICE_OPTIONS, dataset, options, runs)
    request = saved_request.request_of(experiment.name, saved_request.with_setting(keywords, {}))
    choices = experiment.choose(request, lambda specs: experiment.train_here(specs, hardware))
    if choices.untrained:
        warnings.warn(choice.what_was_searched(choices).text, stacklevel=2)
    found, arms = choice.as_json(choices), choices.alternatives["arm"]
    table = pd.DataFrame(found["alternatives"], columns=["preset", "epsilon", "auc", "gap", "within_limits", "command"])
    return table.assign(
        choice=[each == found["choice"] for each in found["alternatives"]],
        options=pd.Series([choice.keywords(choices, arm) for arm in arms], dtype=object),
    )


def open_request(
    function: Callable[..., Any],
    options: Collection[Option],
    dataset: object,
    given: Keywords,
    runs: int = DEFAULT_RUNS,
) -> tuple[Experiment, Keywords, Hardware]:
    """Return the experiment that a function was called on, and its keywords over those of any saved request."""
    by_option_name(function, options, given)
    stated = {DROPPED_INPUTS if key == DROPPED.keyword else key: value for key, value in given.items()}
    stated |= {RUNS.keyword: runs} if RUNS.checked(runs) != DEFAULT_RUNS else {}
    saved = dataset.saved if isinstance(dataset, Dataset) else {}
    if saved_request.is_saved(dataset):
        saved = saved_request.read(Path(dataset))
        dataset = load(dataset) if "sensitive" in saved else saved["data"]
    return _open(dataset), saved_request.overlaid(saved, stated), saved_request.of(Hardware, given)


def is_saved(dataset: object) -> bool:
    return bool(dataset.saved) if isinstance(dataset, Dataset) else saved_request.is_saved(dataset)


def _open(dataset: object) -> Experiment:
    workspace = Workspace.from_environment()
    if isinstance(dataset, Dataset):
        return workspace.open_rows(dataset)
    is_file = workspace.is_file_path(dataset) if isinstance(dataset, str) else isinstance(dataset, os.PathLike)
    if isinstance(dataset, str) and not is_file:
        return workspace.open(dataset)
    if is_file or isinstance(dataset, pd.DataFrame):
        raise ArgumentError(
            f"This takes a dataset, not a {'file' if is_file else 'DataFrame'}. Say what to predict and for whom "
            "first, with dpfair.load(table, target=..., sensitive=...)."
        )
    raise ArgumentError(
        f"This takes what dpfair.load returns, or a dataset's name; got {arguments.type_name(dataset)}."
    )


def _name_and_role(setting: Setting, given_name: str | None) -> tuple[str, Role | None]:
    """Return what to call a result, and the role that gives the baseline its usual colour."""
    if given_name:
        return str(given_name), None
    if setting.dropped:
        name, _ = _name_and_role(replace(setting, dropped=()), None)
        return f"{name}, without {', '.join(setting.dropped)}", None
    if setting.monotone:
        return f"{_name_and_role(replace(setting, monotone=()), None)[0]}, monotone", None
    preset = preset_of(setting)
    if setting.constraint:
        return f"{setting.constraint.notion}, {setting.privacy.describe() if setting.privacy else 'no privacy'}", None
    if setting.privacy:
        return ("" if preset.is_published else f"{preset.name}, ") + setting.privacy.describe(), None
    if not preset.is_published:
        return f"{preset.title} {ARM_NAMES[Role.BASELINE]}", Role.BASELINE
    if isinstance(setting.model, Network):
        return ARM_NAMES[Role.BASELINE], Role.BASELINE
    return setting.model.kind, Role.BOOSTED_TREES if isinstance(setting.model, BoostedTrees) else None


def split(dataset: Dataset | str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that dpfair trains on and those that it measures on, to train and score a model of your own.

    Parameters
    ----------
    dataset : Dataset or str
        What `load` returned, or a name from ``dpfair data list``.

    Returns
    -------
    train, test : DataFrame
        The inputs as dpfair read them and, as the last column, the target as 0 and 1. The rows keep their order, and
        the index of the DataFrame that they came from.

    Raises
    ------
    DpfairError
        If the rows are not on this computer, or hold predictions.

    Examples
    --------
    >>> import dpfair
    >>> train, test = dpfair.split("adult")
    >>> len(train), len(test), test.columns[-1]
    (39074, 9768, 'target')
    """
    dataset = _trainable(dataset)
    table = dataset.features.copy()
    table.insert(table.shape[1], dataset.target, dataset.labels.astype(int), allow_duplicates=True)
    train, test = (table.iloc[rows].set_axis(dataset.index_of(rows)) for rows in map(np.sort, dataset.split()))
    return train, test


def from_scores(
    dataset: Dataset | str, scores: Any, *, name: str = "Your model", epsilon: float | None = None
) -> Result:
    """Make a result of your own model's scores for the test rows, to `compare` with those that dpfair trains.

    Parameters
    ----------
    dataset : Dataset or str
        As for `split`.
    scores : array, Series or DataFrame
        Higher for yes, or decisions as 0 and 1. An array is shaped (test rows,) or (runs, test rows), in the order of
        `split`. A DataFrame has a column for each run, as `Result.scores` returns it. A pandas index that has the test
        rows' labels is followed. One threshold cuts every result, so give probabilities, or compare with
        ``match_selection_rate=True``.
    name : str, default "Your model"
        What tables and charts call the result.
    epsilon : float, optional
        What you say that the model spent. It is shown as declared, since dpfair cannot check it.

    Returns
    -------
    Result

    Raises
    ------
    DpfairError
        If there is not exactly one finite score for each run and test row.

    Examples
    --------
    >>> import dpfair
    >>> _, test = dpfair.split("adult")
    >>> dpfair.from_scores("adult", test["education-num"] > 12, name="Degree")
    <Result Degree: your own scores>
    """
    dataset = _trainable(dataset)
    _, rows = dataset.split()
    in_order = np.sort(rows)
    values = _by_run(scores, dataset.index_of(in_order))[:, np.searchsorted(in_order, rows)]
    info = dataset.info
    arm = Arm(
        str(name),
        Scores(
            values,
            np.array(info.test_cells),
            info.test_digest,
            from_dpfair=False,
            people=dataset.people_of_scores(rows),
        ),
        runs=RUNS.checked(len(values)),
        declared_epsilon=SETTING_OPTIONS["target_epsilon"].checked(epsilon),
    )
    return Result(info, arm, _dataset=dataset, _saved=dataset.saved)


def _trainable(dataset: object) -> Dataset:
    if saved_request.is_saved(dataset):
        dataset = load(dataset)
    elif isinstance(dataset, str):
        dataset = Workspace.from_environment().load(dataset)
    if not isinstance(dataset, Dataset):
        given = arguments.type_name(dataset)
        raise ArgumentError(f"The dataset must be what dpfair.load returns, or a dataset's name; got {given}.")
    require_trainable(dataset.info)
    return dataset


def _by_run(scores: Any, index: pd.Index) -> np.ndarray:
    """Return the scores shaped (runs, test rows), in the order of ``index``."""
    if isinstance(scores, pd.Series | pd.DataFrame):
        if len(scores) == len(index) and not scores.index.equals(index):
            if index.is_unique and index.isin(scores.index).all():
                scores = scores.loc[index]
            elif not scores.index.equals(pd.RangeIndex(len(index))):
                raise DataError("The scores' index is not that of the test rows. Give that index, or a plain array.")
        scores = scores.T
    try:
        values = np.atleast_2d(np.array(scores, dtype=float))
    except (TypeError, ValueError) as error:
        raise DataError("The scores must be numbers, or decisions as 0 and 1.") from error
    if values.ndim != 2 or values.shape[1] != len(index):
        raise DataError(
            f"The scores must be shaped ({len(index)},) or (runs, {len(index)}), for the test rows of dpfair.split; "
            f"got {values.shape}. From predict_proba, take the column [:, 1]."
        )
    if not np.isfinite(values).all():
        first = index[int((~np.isfinite(values)).any(axis=0).argmax())]
        raise DataError(f"Every score must be a finite number, and that of the row {first} is not.")
    return values
