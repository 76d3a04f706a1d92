"""A dataset's study from start to end: four searches, six arms and, if asked, every slider stop."""

from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.by_fairlearn import as_in_the_study
from dpfair.metrics.scores import Grouping
from dpfair.specs import DEFAULT_RUNS, RunSpec, Setting, one_of
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.study import arms, remedies
from dpfair.study.arm_results import load_arm
from dpfair.study.search import DEPTHS, EnsureTrained, search


def stored_winners(store: Store, info: DatasetInfo) -> Study | None:
    """The study of these rows, or else of other rows of the same dataset."""
    studies = (store.study(other) for other in (info, *store.infos(info.about.name)))
    return next(filter(None, studies), None)


def your_setting(store: Store, info: DatasetInfo, with_protected: bool = True, **changes: Any) -> Setting:
    """The stored winner with the user's ``changes``, as ``arms.changed`` takes them."""
    setting = arms.changed(arms.default_setting(info, stored_winners(store, info), with_protected), **changes)
    return setting if changes.get("learning_rate") else remedies.at_own_rate(store, info, setting)


def required_runs(study: Study, full: bool) -> list[RunSpec]:
    settings = [setting for protected in (True, False) for setting in arms.study_arms(study, protected).values()]
    stops = arms.slider_stops(study.winner(True, True)) if full else []
    return arms.specs(settings, arms.STUDY_RUNS) + arms.specs(stops, DEFAULT_RUNS)


def is_stored(store: Store, info: DatasetInfo, depth: str) -> bool:
    """Whether these rows have a whole study whose search was at least this deep."""
    study, depths = store.study(info), list(DEPTHS)
    if not study or (depth != "reuse" and study.tuned_fingerprint != info.fingerprint):
        return False
    deep_enough = depths.index(study.depth) >= depths.index(depth)
    return deep_enough and all(store.has(info, spec) for spec in required_runs(study, full=False))


def run_study(
    store: Store, info: DatasetInfo, depth: str, full: bool, earlier: Study | None, ensure_trained: EnsureTrained
) -> Study:
    """Search, unless ``depth`` reuses the ``earlier`` study's winners, and train what follows from them."""
    one_of("The search depth", depth, DEPTHS)
    if depth == "reuse" and earlier:
        study = replace(earlier, fairlearn={})
    else:
        depth = "quick" if depth == "reuse" else depth
        searches = [
            search(store, info, *which, depth, ensure_trained) for which in product((False, True), (True, False))
        ]
        trials = pd.concat([table for _, table in searches], ignore_index=True)
        study = Study(depth, info.about.source, info.fingerprint, tuple(w for w, _ in searches), trials, {})
    ensure_trained(required_runs(study, full))
    return study


def with_fairlearn_metrics(store: Store, info: DatasetInfo, study: Study) -> Study:
    figures = {}
    for name, setting in arms.study_arms(study).items():
        arm = load_arm(store, info, name, setting, arms.STUDY_RUNS)
        if arm.scores:
            figures[name] = as_in_the_study(arm.scores, Grouping.by(info))
    return replace(study, fairlearn=figures)
