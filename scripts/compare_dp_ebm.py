"""Set the improved network and the scorecard beside InterpretML's DP-EBM on the same test rows, and time our two.

DP-EBM gets the best of four settings on one fold of the training rows. Give UCI's bank sample as --bank to include it.
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from interpret.privacy import DPExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.analysis.arms import at_epsilon, load_arm
from dpfair.data import catalog
from dpfair.data.dataset import Dataset
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.jobs.runner import Runner
from dpfair.settings.setting import DEFAULT_RUNS, run_specs
from dpfair.store.receipts import receipt_for
from dpfair.training.options import PRESETS
from dpfair.workspace import Workspace

EPSILONS, OURS = (0.1, 1.0, 5.0), ("improved", "scorecard")
EBM_SETTINGS = [
    {"learning_rate": rate, "max_rounds": rounds}
    for rate, rounds in ((0.01, 300), (0.03, 100), (0.03, 300), (0.1, 300))
]
"""The first is its default."""


def our_aucs(workspace: Workspace, dataset: Dataset, preset: str, epsilon: float) -> list[float]:
    """Train the preset's default, and never the winner of a stored search."""
    setting = at_epsilon(PRESETS[preset].default_setting(dataset.info.train_rows, private=True), epsilon)
    Runner(workspace.store, dataset).ensure_trained(run_specs([setting], DEFAULT_RUNS))
    scores = load_arm(workspace.store, dataset.info, setting, DEFAULT_RUNS).scores
    assert scores, "every run diverged"
    return [float(roc_auc_score(scores.labels, run)) for run in scores.values]


def processor_seconds(workspace: Workspace, dataset: Dataset, name: str) -> float:
    """Return the median of five timings of five runs, with their encodings and scores but without the accountant."""
    preset, rows = PRESETS[name], dataset.info.train_rows
    setting, seconds = preset.default_setting(rows, private=True), []
    plans = [
        RunPlan.from_receipt(setting, seed, receipt_for(workspace.store, setting, rows)) for seed in range(DEFAULT_RUNS)
    ]
    for _ in range(5):
        started = time.process_time()
        preset.fit(preset.prepare(dataset, True, None), plans, "cpu", ignore_progress)
        seconds.append(time.process_time() - started)
    return float(np.median(seconds))


def ebm_aucs(dataset: Dataset, epsilon: float) -> list[float]:
    """DP-EBM reads each number's range and each list of categories from the rows for free, which favours it."""
    rows = dataset.features.astype(dict.fromkeys(dataset.features.select_dtypes("category"), object))
    types = ["continuous" if pd.api.types.is_float_dtype(dtype) else "nominal" for dtype in rows.dtypes]

    def auc(setting: dict[str, Any], seed: int, fold: int | None) -> float:
        train, scored = dataset.split(fold)
        model = DPExplainableBoostingClassifier(
            feature_types=types, epsilon=epsilon, delta=1e-5, random_state=seed, n_jobs=1, **setting
        )
        model.fit(rows.iloc[train], dataset.labels[train])
        return float(roc_auc_score(dataset.labels[scored], model.decision_function(rows.iloc[scored])))

    best = max(EBM_SETTINGS, key=lambda setting: auc(setting, 0, fold=0))
    return [auc(best, seed, fold=None) for seed in range(DEFAULT_RUNS)]


def cell(aucs: list[float]) -> str:
    return f"{np.mean(aucs):.3f} ± {np.std(aucs, ddof=1):.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bank", type=Path, help="bank-additional.csv")
    arguments, workspace = parser.parse_args(), Workspace.from_environment()
    warnings.simplefilter("ignore")  # DP-EBM's, about those ranges and its seed
    datasets = [catalog.load(name, workspace.data_dir) for name in catalog.CATALOG]
    if arguments.bank:  # the length of a call is known only once its outcome is
        datasets.append(dpfair.load(arguments.bank, target="y", sensitive="marital", drop="duration"))
    network, scorecard = (processor_seconds(workspace, datasets[0], name) for name in OURS)
    print(f"Five runs of Adult: {network:.2f} s and {scorecard:.2f} s, a ratio of {scorecard / network:.2f}\n")
    print("| Dataset | ε | Improved network | Scorecard | DP-EBM |\n| --- | --- | --- | --- | --- |")
    for dataset, epsilon in product(datasets, EPSILONS):
        columns = [*(our_aucs(workspace, dataset, preset, epsilon) for preset in OURS), ebm_aucs(dataset, epsilon)]
        print(f"| {dataset.about.title} | {epsilon:g} | {' | '.join(map(cell, columns))} |", flush=True)
