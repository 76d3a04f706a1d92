"""How often the 95% intervals on every row hold the truth: measure_coverage.py DATASET [--preset improved].

A dataset stands for a whole population. Each trial draws a sample from it, scores every row of the sample out of fold
with Baseline and Tuned DP, and scores the population with the same models. Trials are kept in the cache, so a stopped
run resumes.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dpfair.analysis.comparison import measure
from dpfair.data import catalog, splits
from dpfair.data.dataset import Dataset
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.metrics import impact, uncertainty
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean, spread
from dpfair.metrics.impact import impact_ratios
from dpfair.metrics.scores import Grouping, Scores
from dpfair.settings.setting import DEFAULT_PRESET, DEFAULT_RUNS, Setting
from dpfair.settings.view import View
from dpfair.store.receipts import receipt_for
from dpfair.training.options import PRESETS, kind_of
from dpfair.workspace import Workspace

RATES = ("accuracy", "fpr", "fnr", "selection_rate")
METRICS = (*RATES, "auc")
Arrays = dict[str, np.ndarray]


def views_of(population: Dataset) -> dict[str, View]:
    return {"threshold": View(), "share": View(approve=round(float(population.labels.mean()), 2))}


def true_values(logits: np.ndarray, population: Dataset, view: View) -> np.ndarray:
    """Return each model's metrics in the population, shaped (metrics, models, groups + 1), with everyone last."""
    scores = Scores(logits, np.array(population.info.cells), "population")
    arm = measure(scores, Grouping.by(population.info), view, None)
    return np.array([np.hstack([arm.values(metric), arm.overall.values(metric)]) for metric in METRICS])


def run_trial(workspace: Workspace, population: Dataset, settings: list[Setting], size: int, trial: int) -> Arrays:
    everyone = np.argsort(2 * population.group_ids + population.labels, kind="stable")
    sample = np.random.default_rng(trial).integers(len(everyone), size=size)
    part_of = splits.parts(population.labels[sample], splits.held_out(population.labels[sample]))
    rows = np.concatenate([sample, everyone])
    both = Dataset(
        population.about, population.features.iloc[rows], population.labels[rows], population.sensitive.iloc[rows]
    )
    result: Arrays = {"sample": sample}
    for arm, setting in enumerate(settings):
        logits = np.zeros((splits.PARTS, DEFAULT_RUNS, len(rows)), np.float32)
        for part in range(splits.PARTS):
            dataset = replace(both, held_out=np.append(part_of == part, np.ones(len(everyone), bool)))
            train, scored = dataset.split()
            receipt = receipt_for(workspace.local_store, setting, len(train))
            plans = [RunPlan.from_receipt(setting, trial * DEFAULT_RUNS + run, receipt) for run in range(DEFAULT_RUNS)]
            kind = kind_of(setting)
            fitted = kind.fit(kind.prepare(dataset, True, None), plans, "cpu", ignore_progress)
            logits[part][:, scored] = [run.logits for run in fitted]
        result[f"scores {arm}"] = logits[part_of, :, np.arange(size)].T
        in_population = logits[..., size:].reshape(-1, len(everyone))
        for rule, view in views_of(population).items():
            result[f"truth {arm} {rule}"] = true_values(in_population, population, view)
    return result


def measured(population: Dataset, trial: Arrays, view: View) -> list[GroupMetrics]:
    sample = trial["sample"]
    order = np.argsort(2 * population.group_ids[sample] + population.labels[sample], kind="stable")
    cells = population.cells(sample)
    scores = [Scores(trial[f"scores {arm}"][:, order], cells, "sample", is_out_of_fold=True) for arm in (0, 1)]
    return [measure(each, Grouping.by(population.info), view, None) for each in scores]


def checks(arms: list[GroupMetrics], truths: list[np.ndarray]) -> Iterator[tuple[str, bool]]:
    """Yield, for each interval of one trial, its kind and whether it holds the truth."""
    means = [dict(zip(METRICS, defined_mean(truth, axis=1), strict=True)) for truth in truths]
    for arm, mean in zip(arms, means, strict=True):
        for metric in METRICS:
            (low, high), true = uncertainty.group_intervals(arm, metric), mean[metric][:-1]
            for holds in ((low <= true) & (true <= high))[arm.usually_counted(metric)]:
                yield "a group's AUC" if metric == "auc" else "a group's rate", holds
        rates, candidates = mean["selection_rate"][:-1], impact.large_enough(arm)
        for each, true in zip(impact_ratios(arm, candidates), rates / rates[candidates].max(), strict=True):
            if each.is_counted and not each.is_reference:
                yield "an impact ratio", each.low <= true <= each.high

    baseline, private = arms
    changes = uncertainty.group_changes(baseline, private, RATES)
    changes["true"] = np.concatenate([(means[1][rate] - means[0][rate])[:-1] for rate in RATES])
    judged = changes[changes["counted"]]
    yield "all groups' changes at once", bool(judged["true"].between(judged["low"], judged["high"]).all())

    auc = uncertainty.change(baseline, private, "auc")
    yield "the change in AUC", auc.low <= means[1]["auc"][-1] - means[0]["auc"][-1] <= auc.high
    for gap in ("demographic_parity", "equalized_odds", "auc"):
        before, after = (true_gap(arm, truth, gap) for arm, truth in zip(arms, truths, strict=True))
        change = uncertainty.change(baseline, private, gap_metric(gap))
        yield f"the change in the {GAPS[gap].name} gap", change.low <= after - before <= change.high


def true_gap(arm: GroupMetrics, truth: np.ndarray, gap: str) -> float:
    """Return the models' mean gap in the population, over the groups that count in the sample."""
    ranges = [spread(truth[METRICS.index(key), :, :-1], arm.usually_counted(key)) for key in GAPS[gap].metrics]
    return float(defined_mean(np.fmax.reduce(ranges)))


def coverage(population: Dataset, trials: list[Arrays]) -> dict[tuple[str, str], list[bool]]:
    """Hold each trial against its own models' truth, and against the setting's over all samples and seeds."""
    found = defaultdict(list)
    for rule, view in views_of(population).items():
        names = [f"truth {arm} {rule}" for arm in (0, 1)]
        of_setting = [np.concatenate([trial[name] for trial in trials], axis=1) for name in names]
        for trial in trials:
            arms = measured(population, trial, view)
            for of_what, truth in (("these models", [trial[name] for name in names]), ("the setting", of_setting)):
                for kind, holds in checks(arms, truth):
                    found[kind, of_what].append(holds)
    return found


def load_or_run(file: Path, run: Callable[[], Arrays]) -> Arrays:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(unfinished := file.with_suffix(".partial.npz"), allow_pickle=False, **run())
        unfinished.replace(file)
    return dict(np.load(file))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=list(catalog.CATALOG))
    parser.add_argument("--preset", choices=list(PRESETS), default=DEFAULT_PRESET)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--trials", type=int, default=100)
    given, workspace = parser.parse_args(), Workspace.from_environment()
    population = catalog.load(given.dataset, workspace.data_dir)
    study = workspace.store.study_for_defaults(population.info, given.preset)
    assert study, "every built-in dataset ships both studies"
    settings = [study.winner(private, with_sensitive=True) for private in (False, True)]
    folder = workspace.cache_dir / "coverage" / f"{given.dataset}-{given.preset}-{given.rows}"
    trials = [
        load_or_run(folder / f"{trial}.npz", partial(run_trial, workspace, population, settings, given.rows, trial))
        for trial in range(given.trials)
    ]
    for (kind, of_what), held in sorted(coverage(population, trials).items()):
        print(f"{kind}, of {of_what}: {np.mean(held):.1%} of {len(held):,}")
