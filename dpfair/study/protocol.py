"""A dataset's study from start to end: four searches, the arms that follow and, if asked, every slider stop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.by_fairlearn import as_in_the_study
from dpfair.metrics.scores import Grouping
from dpfair.settings.presets import STUDY
from dpfair.settings.search import SEARCH_DEPTH, is_deeper
from dpfair.settings.training import DEFAULT_RUNS, RunSpec, run_specs
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.study import arm_settings
from dpfair.study.arm import load_arm
from dpfair.study.search import EnsureTrained, search


def study_for_defaults(store: Store, info: DatasetInfo, preset: str = STUDY) -> Study | None:
    """Return the study whose winners are the default settings.

    That is the study of this version of the dataset or, if it has none, of another version, such as the shipped one.
    """
    for version in (info, *store.infos(info.about.name)):
        if study := store.study(version, preset):
            return study
    return None


def deeper_study(store: Store, info: DatasetInfo, preset: str) -> Study | None:
    """Return the deepest study that a shallower one has replaced, or None if the one in use is the deepest."""
    deepest = in_use = store.study(info, preset)
    for study in store.other_studies(info, preset):
        if deepest and is_deeper(study.depth, deepest.depth):
            deepest = study
    return None if deepest is in_use else deepest


def required_runs(study: Study, with_slider_stops: bool) -> list[RunSpec]:
    """Return the runs of the three arms, with and without the sensitive columns, and perhaps of every slider stop."""
    specs = []
    for with_sensitive in (True, False):
        for role, setting in arm_settings.study_settings(study, with_sensitive).items():
            specs += run_specs([setting], arm_settings.runs_of(role, study.preset))
    if with_slider_stops:
        specs += run_specs(arm_settings.slider_stops(study.winner(private=True, with_sensitive=True)), DEFAULT_RUNS)
    return specs


def is_stored(store: Store, info: DatasetInfo, depth: str, preset: str = STUDY) -> bool:
    """Say whether this version of a dataset has a whole study whose search was at least this deep."""
    study = store.study(info, preset)
    if not study or (depth != "reuse" and study.tuned_fingerprint != info.fingerprint):
        return False
    deep_enough = not is_deeper(depth, study.depth)
    return deep_enough and all(store.has(info, spec) for spec in required_runs(study, with_slider_stops=False))


def run_study(
    store: Store,
    info: DatasetInfo,
    depth: str,
    with_slider_stops: bool,
    earlier: Study | None,
    ensure_trained: EnsureTrained,
    preset: str = STUDY,
) -> Study:
    """Search, unless ``depth`` reuses the ``earlier`` study's winners, and have the runs that follow trained."""
    if SEARCH_DEPTH.checked(depth) == "reuse" and earlier:
        study = replace(earlier, fairlearn={})
    else:
        depth = "quick" if depth == "reuse" else depth
        searches = [
            search(store, info, private, with_sensitive, depth, ensure_trained, preset=preset)
            for private, with_sensitive in product((False, True), (True, False))
        ]
        winners = tuple(winner for winner, _ in searches)
        trials = pd.concat([trials for _, trials in searches], ignore_index=True)
        study = Study(depth, info.about.source, info.fingerprint, winners, trials, fairlearn={})
    ensure_trained(required_runs(study, with_slider_stops))
    return study


def with_fairlearn_metrics(
    store: Store, info: DatasetInfo, study: Study, on_step: Callable[[float], None] = lambda share: None
) -> Study:
    """Return the study with each arm's metrics as Fairlearn computes them, to set beside the published ones.

    This is slow, so ``on_step`` is called after each run with that run's share of the whole.
    """
    if study.preset != STUDY:
        return study
    metrics: dict[str, dict[str, float]] = {}
    settings = arm_settings.study_settings(study)
    for role, setting in settings.items():
        if scores := load_arm(store, info, setting, arm_settings.STUDY_RUNS).scores:
            after_run = partial(on_step, 1 / (len(settings) * scores.runs))
            metrics[role] = as_in_the_study(scores, Grouping.by(info), after_run)
    return replace(study, fairlearn=metrics)
