"""``dpfair.split`` and ``dpfair.from_scores``: any model, measured on the same rows as dpfair's own."""

from typing import Any

import numpy as np
import pandas as pd

from dpfair.api import column_arguments
from dpfair.api.results import Result
from dpfair.data.dataset import Dataset
from dpfair.errors import ArgumentError, DataError
from dpfair.metrics.scores import Scores
from dpfair.models.options import SETTING_OPTIONS
from dpfair.service import Workspace, datasets, settings
from dpfair.settings.training import RUNS
from dpfair.study.arm import Arm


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
        Scores(values, np.array(info.test_cells), info.test_digest, from_dpfair=False),
        runs=RUNS.checked(len(values)),
        declared_epsilon=SETTING_OPTIONS["target_epsilon"].checked(epsilon),
    )
    return Result(info, arm, _dataset=dataset)


def _trainable(dataset: object) -> Dataset:
    if isinstance(dataset, str):
        dataset = datasets.load_dataset(Workspace.from_environment(), dataset)
    if not isinstance(dataset, Dataset):
        given = column_arguments.type_name(dataset)
        raise ArgumentError(f"The dataset must be what dpfair.load returns, or a dataset's name; got {given}.")
    settings.require_trainable(dataset.info)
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
