"""Set the improved preset beside InterpretML's DP-EBM on the same rows, each at its defaults and with no search.

Give the UCI bank sample as --bank to include it. Our runs go through the cache, so an interrupted comparison resumes.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.privacy import DPExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

import dpfair
from dpfair.analysis.arms import at_epsilon, load_arm
from dpfair.data import catalog
from dpfair.data.dataset import Dataset
from dpfair.jobs.runner import Runner
from dpfair.settings.setting import DEFAULT_RUNS, run_specs
from dpfair.training.improved_preset import IMPROVED
from dpfair.workspace import Workspace

EPSILONS = (0.1, 1.0, 5.0)


def improved_aucs(workspace: Workspace, dataset: Dataset, epsilon: float) -> list[float]:
    setting = at_epsilon(IMPROVED.default_setting(dataset.info.train_rows, private=True), epsilon)
    Runner(workspace.store, dataset).ensure_trained(run_specs([setting], DEFAULT_RUNS))
    scores = load_arm(workspace.store, dataset.info, setting, DEFAULT_RUNS).scores
    assert scores, "every run diverged"
    return [float(roc_auc_score(scores.labels, run)) for run in scores.values]


def ebm_aucs(dataset: Dataset, epsilon: float) -> list[float]:
    """DP-EBM reads each number's range and each list of categories from the rows for free, which favours it."""
    train, test = dataset.split()
    rows = dataset.features.astype(dict.fromkeys(dataset.features.select_dtypes("category"), object))
    types = ["continuous" if pd.api.types.is_float_dtype(dtype) else "nominal" for dtype in rows.dtypes]
    aucs = []
    for seed in range(DEFAULT_RUNS):
        model = DPExplainableBoostingClassifier(
            feature_types=types, epsilon=epsilon, delta=1e-5, random_state=seed, n_jobs=1
        )
        model.fit(rows.iloc[train], dataset.labels[train])
        aucs.append(float(roc_auc_score(dataset.labels[test], model.decision_function(rows.iloc[test]))))
    return aucs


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
    print("| Dataset | ε | Improved network | DP-EBM |\n| --- | --- | --- | --- |")
    for dataset in datasets:
        for epsilon in EPSILONS:
            ours, theirs = improved_aucs(workspace, dataset, epsilon), ebm_aucs(dataset, epsilon)
            print(f"| {dataset.about.title} | {epsilon:g} | {cell(ours)} | {cell(theirs)} |", flush=True)
