"""The cross-validated grid. Folds hold training rows only, and mean AUC alone picks the winner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pandas as pd

from dpfair.data import splits
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import SUMMARY_METRICS
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping, Scores
from dpfair.specs import ACTIVATIONS, OPTIMIZERS, RunSpec, Setting, View, default_network, default_privacy
from dpfair.store.results import Store

DEPTHS = {
    "reuse": "The stored winners; where there are none, quick.",
    "quick": "A seeded subset on one fold, its best two on all five. It can miss the best private network.",
    "screened": "Every configuration on one fold, the best tenth on all five.",
    "exhaustive": "Every configuration on all five folds, as in the study.",
}

LEARNING_RATES, DROPOUTS = (1e-4, 1e-3, 1e-2, 1e-1), (0.0, 0.1, 0.2)
HIDDEN_BLOCKS, CLIP_NORMS = (1, 2, 3), (0.01, 0.1, 1.0)
SEARCHED = ("learning_rate", "optimizer", "clip_norm", "hidden_blocks", "activation", "dropout", "batch_size")
_QUICK_SALT, _TIE_SALT = 4, 5

EnsureTrained = Callable[[Sequence[RunSpec]], object]
"""Puts these runs or fits in the store. A plan passes one that only takes note of them."""


def grid(info: DatasetInfo, private: bool, with_protected: bool, quick: bool = False) -> list[Setting]:
    """288 plain or 864 private settings; if ``quick``, every rate and clip on two networks an optimizer."""
    base = default_network(info.train_rows)
    privacies = [replace(default_privacy(info.train_rows), clip_norm=c) for c in CLIP_NORMS] if private else [None]
    settings = []
    for position, optimizer in enumerate(OPTIMIZERS):
        networks = [
            replace(base, optimizer=optimizer, hidden_blocks=blocks, batch_size=batch, activation=kind, dropout=p)
            for blocks, batch, kind, p in product(
                HIDDEN_BLOCKS, (base.batch_size // 2, base.batch_size), ACTIVATIONS, DROPOUTS
            )
        ]
        if quick:
            networks = [networks[i] for i in splits.shuffled(len(networks), _QUICK_SALT)[position::2][:2]]
        settings += [
            Setting(replace(network, learning_rate=rate), privacy, with_protected)
            for network, rate, privacy in product(networks, LEARNING_RATES, privacies)
        ]
    return settings


def fit_metrics(logits: np.ndarray | None, cells: np.ndarray, info: DatasetInfo) -> dict[str, float]:
    """All that a fit keeps, under the default view."""
    if logits is None:
        return dict.fromkeys(SUMMARY_METRICS, math.nan)
    scores, view = Scores(logits[None].astype(np.float32), cells, "fold"), View()
    measured = GroupMetrics(scores, scores.selected(view.threshold), Grouping.by(info), view.min_count)
    return {name: measured.mean(name) for name in SUMMARY_METRICS}


def cross_validate(
    store: Store, info: DatasetInfo, settings: Sequence[Setting], folds: int, ensure_trained: EnsureTrained
) -> np.ndarray:
    """Mean ``SUMMARY_METRICS`` over the first ``folds`` folds, one row a setting. NaN if any fit diverged."""
    specs = [RunSpec(setting, seed=fold, fold=fold) for setting in settings for fold in range(folds)]
    ensure_trained(specs)
    fits = [store.fit(info, spec) or {} for spec in specs]
    figures = np.array([[fit.get(name, math.nan) for name in SUMMARY_METRICS] for fit in fits])
    return figures.reshape(len(settings), folds, -1).mean(axis=1)


def best_first(figures: np.ndarray) -> np.ndarray:
    """Positions by falling AUC. Ties, and the unknowns in a plan, fall in a seeded order."""
    order = splits.shuffled(len(figures), _TIE_SALT)
    return order[np.argsort(-np.nan_to_num(figures[order, 0], nan=-1.0), kind="stable")]


def search(
    store: Store, info: DatasetInfo, private: bool, with_protected: bool, depth: str, ensure_trained: EnsureTrained
) -> tuple[Setting, pd.DataFrame]:
    """The winner, and a table of everything tried."""
    settings = grid(info, private, with_protected, quick=depth == "quick")
    figures, finalists = cross_validate(store, info, settings, 1, ensure_trained), np.arange(len(settings))
    first_fold_auc = figures[:, 0].copy()
    if depth != "exhaustive":
        finalists = np.sort(best_first(figures)[: 2 if depth == "quick" else math.ceil(len(settings) / 10)])
    figures[finalists] = cross_validate(store, info, [settings[i] for i in finalists], splits.FOLDS, ensure_trained)
    winner = finalists[best_first(figures[finalists])[0]]
    positions = np.arange(len(settings))
    trials = pd.DataFrame([asdict(setting.network) for setting in settings]).assign(
        clip_norm=[setting.privacy.clip_norm if setting.privacy else math.nan for setting in settings],
        private=private,
        with_protected=with_protected,
        first_fold_auc=first_fold_auc.round(5),
        folds=np.where(np.isin(positions, finalists), splits.FOLDS, 1),
        winner=positions == winner,
        **dict(zip(SUMMARY_METRICS, figures.round(5).T, strict=True)),
    )
    return settings[winner], trials


def importance(trials: pd.DataFrame) -> pd.DataFrame:
    """For each search and setting, how far the best AUC falls when the setting is held at its worst value."""
    rows, auc = [], "auc" if trials["folds"].nunique() == 1 else "first_fold_auc"  # like is compared with like
    for private, tried in trials.groupby("private"):
        for field in SEARCHED:
            best = tried.groupby(field)[auc].max().dropna()
            if len(best) > 1:
                rows.append((private, field, best.max() - best.min(), str(best.idxmax()), str(best.idxmin())))
    return pd.DataFrame(rows, columns=["private", "setting", "loss", "best", "worst"])
