"""The cross-validated search for the best setting. Folds hold training rows only, and the test rows decide nothing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from dpfair.analysis.comparison import measure
from dpfair.data import splits
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import SUMMARY_METRICS
from dpfair.metrics.group_metrics import collapsed_rates
from dpfair.metrics.scores import Grouping, Scores
from dpfair.settings.option import options_of
from dpfair.settings.setting import RunSpec, Setting
from dpfair.settings.view import View
from dpfair.store.results import Store
from dpfair.training.preset import Preset
from dpfair.training.study_preset import STUDY

SEARCHED = (
    "learning_rate",
    "optimizer",
    "clip_norm",
    "hidden_blocks",
    "activation",
    "dropout",
    "batch_size",
    "width",
    "epochs",
)
"""The options that the searches vary; the last two under the improved preset alone."""
FIT_METRICS = (*SUMMARY_METRICS, "brier")
"""What is kept of a search's fit. Those stored by version 0.1 lack the last."""
_AUC, _BRIER = FIT_METRICS.index("auc"), FIT_METRICS.index("brier")
_TIE_SALT = 5

EnsureTrained = Callable[[Sequence[RunSpec]], object]
"""Puts these runs or fits in the store. A job passes one that trains, and a plan one that only lists them."""


def fit_metrics(
    logits: np.ndarray | None, cells: np.ndarray, info: DatasetInfo, people: np.ndarray | None = None
) -> dict[str, float]:
    """Return all that is kept of one fit: its summary metrics under the default view, or NaN if it diverged."""
    if logits is None:
        return dict.fromkeys(FIT_METRICS, math.nan)
    scores = Scores(logits[None].astype(np.float32), cells, "fold", people=people)
    metrics = measure(scores, Grouping.by(info), View(), None)
    return {name: metrics.mean(name) for name in FIT_METRICS}


def cross_validate(
    store: Store, info: DatasetInfo, settings: Sequence[Setting], folds: int, ensure_trained: EnsureTrained
) -> np.ndarray:
    """Return each setting's mean ``FIT_METRICS`` over the first ``folds`` folds; NaN if any fit diverged."""
    specs = [RunSpec(setting, seed=fold, fold=fold) for setting in settings for fold in range(folds)]
    ensure_trained(specs)
    fits = [store.fit(info, spec) or {} for spec in specs]
    metrics = np.array([[fit.get(name, math.nan) for name in FIT_METRICS] for fit in fits])
    return metrics.reshape(len(settings), folds, -1).mean(axis=1)


def best_first(metrics: np.ndarray, preset: Preset = STUDY) -> np.ndarray:
    """Order the rows of ``cross_validate`` by a preset's merit. Ties, and unknowns, fall in a seeded order."""
    merit = preset.merit(metrics[:, _AUC], metrics[:, _BRIER])
    order = splits.shuffled(len(metrics), _TIE_SALT)
    return order[np.argsort(-np.nan_to_num(merit[order], nan=-1.0), kind="stable")]


def search(
    store: Store,
    info: DatasetInfo,
    private: bool,
    with_sensitive: bool,
    depth: str,
    ensure_trained: EnsureTrained,
    preset: Preset = STUDY,
) -> tuple[Setting, pd.DataFrame]:
    """Try every setting on one fold and the finalists on all; return the winner and a table of everything tried."""
    settings = preset.grid(info.population(private), private, with_sensitive, quick=depth == "quick")
    metrics = cross_validate(store, info, settings, 1, ensure_trained)
    first_fold_auc = metrics[:, _AUC].copy()

    finalist_count = {"quick": 2, "screened": math.ceil(len(settings) / 10), "exhaustive": len(settings)}[depth]
    finalists = preset.finalists(lambda start: start + best_first(metrics[start:], preset), finalist_count)
    metrics[finalists] = cross_validate(store, info, [settings[i] for i in finalists], splits.FOLDS, ensure_trained)
    winner = finalists[best_first(metrics[finalists], preset)[0]]

    positions = np.arange(len(settings))
    options = list(options_of(preset.model_type))
    trials = pd.DataFrame([asdict(setting.model) for setting in settings], columns=options).assign(
        clip_norm=[setting.privacy.clip_norm if setting.privacy else math.nan for setting in settings],
        private=private,
        with_sensitive=with_sensitive,
        first_fold_auc=first_fold_auc.round(5),
        folds=np.where(np.isin(positions, finalists), splits.FOLDS, 1),
        winner=positions == winner,
        **dict(zip(FIT_METRICS, metrics.round(5).T, strict=True)),
    )
    return settings[winner], trials


def with_failures(trials: pd.DataFrame, info: DatasetInfo) -> pd.DataFrame:
    """Add the columns "diverged" and "collapsed", which is judged by the mean selection rate over the folds."""
    base_rate = sum(positives for _, positives in info.cells) / info.rows
    selects_nobody, selects_everybody = collapsed_rates(trials["selection_rate"].to_numpy(), base_rate)
    return trials.assign(collapsed=selects_nobody | selects_everybody, diverged=trials["selection_rate"].isna())


def importance(trials: pd.DataFrame) -> pd.DataFrame:
    """Return, for each search and option, how far the best AUC falls when the option is held at its worst value."""
    auc = "auc" if trials["folds"].nunique() == 1 else "first_fold_auc"  # so that like is compared with like
    rows = []
    for private, tried in trials.groupby("private"):
        for option in (name for name in SEARCHED if name in tried):
            best = tried.groupby(option)[auc].max().dropna()
            if len(best) > 1:
                rows.append((private, option, best.max() - best.min(), str(best.idxmax()), str(best.idxmin())))
    return pd.DataFrame(rows, columns=["private", "option", "loss", "best", "worst"])
