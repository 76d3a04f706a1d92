"""Rebuild cache/reference/ from the data: `make reference`, or name some datasets as arguments.

Training goes through the local cache, so an interrupted build resumes. Weights and single fits stay there.
"""

import argparse
import shutil
import time
from dataclasses import replace
from itertools import product

from dpfair import paths
from dpfair.analysis import arms, exposure, remedies
from dpfair.analysis.arms import Role, runs_of, study_settings
from dpfair.data import catalog
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.splits import PARTS
from dpfair.jobs.base import Progress
from dpfair.jobs.kinds import AttackJob
from dpfair.jobs.retrain import required_runs, run_study, with_fairlearn_metrics
from dpfair.jobs.runner import Runner
from dpfair.settings.setting import DEFAULT_RUNS, NOTIONS, Constraint, RunSpec, Setting, run_specs
from dpfair.store.results import Store
from dpfair.store.stored_form import Study
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.options import PRESETS
from dpfair.training.scorecard_preset import SCORECARD
from dpfair.workspace import Workspace

DEPTH = "screened"
REFERENCE = Store(paths.REFERENCE)


def beyond_the_grid(tuned: Setting) -> Setting:
    """Return Tuned DP with more epochs, a larger batch and a larger clip norm than the study's grid allows.

    No search chose these values. They ship to show how much of each finding is owed to the grid.
    """
    return tuned.with_model(epochs=40, batch_size=2048, learning_rate=0.02).with_privacy(clip_norm=3)


def shipped_on_every_row(study: Study) -> list[RunSpec]:
    """Return the models that give every row a score: of a study's arms, the ε slider and the default constraint."""
    settings = study_settings(study)
    others = arms.epsilon_stops(settings[Role.TUNED_DP])
    if PRESETS[study.preset].takes_constraint:
        others.append(replace(settings[Role.TUNED_DP], constraint=Constraint()))
    specs = run_specs(others, DEFAULT_RUNS, PARTS)
    for role, setting in settings.items():
        specs += run_specs([setting], runs_of(role, study.preset, is_out_of_fold=True), PARTS)
    return specs


def scorecards(info: DatasetInfo) -> list[Setting]:
    """Return the default scorecard without privacy, and at each stop of the ε slider."""
    plain, private = (SCORECARD.default_setting(info.train_rows, each) for each in (False, True))
    return [plain, *arms.epsilon_stops(private)]


def replace_searches(local: Store, dataset: Dataset) -> None:
    """Run the study's searches and those for the clipping rules, and make them all that the dataset ships."""
    info, ensure_trained = dataset.info, Runner(local, dataset).ensure_trained
    study = run_study(local, info, DEPTH, with_slider_stops=True, earlier=None, ensure_trained=ensure_trained)
    study = with_fairlearn_metrics(local, info, study)
    tuned = study.winner(private=True, with_sensitive=True)
    rates = remedies.compare_rules(local, info, tuned, ensure_trained)

    shutil.rmtree(REFERENCE.root / "results" / info.about.name, ignore_errors=True)
    REFERENCE.save_info(info)
    remedies.save_rates(REFERENCE, info, tuned, rates)
    REFERENCE.save_study(info, study)


def replace_improved_searches(local: Store, dataset: Dataset) -> None:
    """Run the improved preset's searches, which are short enough to try everything on every fold."""
    info, ensure_trained = dataset.info, Runner(local, dataset).ensure_trained
    study = run_study(local, info, "exhaustive", False, None, ensure_trained, preset=IMPROVED.name)
    REFERENCE.save_study(info, study)


def add_missing_runs(local: Store, dataset: Dataset) -> None:
    """Train and ship every run that follows from the shipped searches and is not shipped yet."""
    info = dataset.info
    study = REFERENCE.study(info)
    assert study, f"no study of these rows of {info.about.name} is shipped"
    REFERENCE.save_info(info)  # whose description may have been reworded
    tuned = study.winner(private=True, with_sensitive=True)
    others = [*remedies.compared_settings(REFERENCE, info, tuned).values(), beyond_the_grid(tuned)]
    wanted = required_runs(study, with_slider_stops=True) + run_specs(others, arms.STUDY_RUNS)
    if improved := REFERENCE.study(info, IMPROVED.name):
        wanted += required_runs(improved, with_slider_stops=True)
    for each in filter(None, (study, improved)):
        wanted += shipped_on_every_row(each)
    if improved:
        for with_sensitive, notion in product((True, False), NOTIONS):
            start = improved.winner(private=True, with_sensitive=with_sensitive)
            wanted += run_specs(remedies.tolerance_stops(start, Constraint(notion)), DEFAULT_RUNS)
    wanted += run_specs(scorecards(info), DEFAULT_RUNS, PARTS)
    missing = [spec for spec in dict.fromkeys(wanted) if not REFERENCE.has(info, spec)]
    Runner(local, dataset).ensure_trained(missing)
    for spec in missing:
        run = local.run(info, spec)
        assert run, f"{spec} went missing from the local cache"
        REFERENCE.save_run(info, run)


def add_missing_attacks(workspace: Workspace, dataset: Dataset) -> None:
    """Attack and ship the boosted trees, and each preset's Baseline and Tuned DP at each stop of the ε slider."""
    info, settings = dataset.info, [arms.trees_setting(with_sensitive=True), *scorecards(dataset.info)]
    for study in filter(None, (REFERENCE.study(info, preset) for preset in PRESETS)):
        baseline, tuned = (study.winner(private, with_sensitive=True) for private in (False, True))
        settings += [baseline, *arms.epsilon_stops(tuned)]
    job = AttackJob(info.about.name, tuple(settings))
    job.run(workspace, Progress(job.estimate(workspace)))
    for setting in settings:
        if not REFERENCE.setting_result(info, exposure.TOPIC, setting):
            result = workspace.store.setting_result(info, exposure.TOPIC, setting)
            assert result, f"the attack on {setting} went missing from the local cache"
            REFERENCE.save_setting_result(info, exposure.TOPIC, setting, result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(catalog.CATALOG))
    parser.add_argument("--keep-searches", action="store_true", help="only add what is not shipped yet")
    arguments, workspace = parser.parse_args(), Workspace.from_environment()
    for name in arguments.datasets:
        started, rows = time.monotonic(), catalog.load(name, workspace.data_dir)
        if not arguments.keep_searches:
            replace_searches(workspace.local_store, rows)
        if not REFERENCE.study(rows.info, IMPROVED.name):
            replace_improved_searches(workspace.local_store, rows)
        add_missing_runs(workspace.local_store, rows)
        add_missing_attacks(workspace, rows)
        print(f"{name}: {(time.monotonic() - started) / 60:.1f} minutes", flush=True)
