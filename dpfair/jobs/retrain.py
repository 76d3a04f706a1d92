"""What Retrain and “Run the study” train. Retrain is a ``StudyJob`` with ``full`` set.

1. Four searches: with and without privacy, each with and without the sensitive columns as inputs. The depth "reuse"
   takes an earlier study's winners in their place.
2. The study's three arms, which follow from the winners.
3. For Retrain alone, every stop of the sidebar's sliders.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import pandas as pd

from dpfair import paths
from dpfair.analysis import arms
from dpfair.analysis.arms import load_arm
from dpfair.analysis.search import EnsureTrained, search
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.base import Job, Progress
from dpfair.jobs.estimate import DryRun, Estimate, Hardware, Workload, training_workload
from dpfair.jobs.runner import Runner
from dpfair.metrics.by_fairlearn import as_in_the_study
from dpfair.metrics.scores import Grouping
from dpfair.settings.setting import DEFAULT_PRESET, DEFAULT_RUNS, SEARCH_DEPTH, RunSpec, is_deeper, run_specs
from dpfair.store.cache import Cache
from dpfair.store.results import Store
from dpfair.store.stored_form import Study
from dpfair.training.options import PRESETS


def required_runs(study: Study, with_slider_stops: bool) -> list[RunSpec]:
    """Return the runs of the three arms, with and without the sensitive columns, and perhaps of every slider stop."""
    specs = []
    for with_sensitive in (True, False):
        for role, setting in arms.study_settings(study, with_sensitive).items():
            specs += run_specs([setting], arms.runs_of(role, study.preset))
    if with_slider_stops:
        specs += run_specs(arms.slider_stops(study.winner(private=True, with_sensitive=True)), DEFAULT_RUNS)
    return specs


def is_stored(store: Store, info: DatasetInfo, depth: str, preset: str = DEFAULT_PRESET) -> bool:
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
    preset: str = DEFAULT_PRESET,
) -> Study:
    """Search, unless ``depth`` reuses the ``earlier`` study's winners, and have the runs that follow trained."""
    if SEARCH_DEPTH.checked(depth) == "reuse" and earlier:
        study = replace(earlier, fairlearn={})
    else:
        depth = "quick" if depth == "reuse" else depth
        searches = [
            search(store, info, private, with_sensitive, depth, ensure_trained, PRESETS[preset])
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
    if not PRESETS[study.preset].is_published:
        return study
    metrics: dict[str, dict[str, float]] = {}
    settings = arms.study_settings(study)
    for role, setting in settings.items():
        if scores := load_arm(store, info, setting, arms.STUDY_RUNS).scores:
            after_run = partial(on_step, 1 / (len(settings) * scores.runs))
            metrics[role] = as_in_the_study(scores, Grouping.by(info), after_run)
    return replace(study, fairlearn=metrics)


@dataclass(frozen=True)
class StudyJob(Job):
    """Runs the searches and trains the arms. Its results stay in a staging folder, unseen, until all are done."""

    kind = "study"
    is_long = True

    datasets: tuple[str, ...]
    depth: str = SEARCH_DEPTH.default
    full: bool = False
    """Retrain: train every slider stop too, and do not count the shipped results as cached."""
    force: bool = False
    """Count nothing as cached but what this job has staged, which is how it resumes."""
    hardware: Hardware = field(default_factory=Hardware)
    preset: str = DEFAULT_PRESET

    @property
    def title(self) -> str:
        if not (preset := PRESETS[self.preset]).is_published:
            return f"{'Retraining' if self.full else 'Tuning'} the {preset.noun}"
        return "Retraining" if self.full else "Running the study"

    @property
    def dataset_names(self) -> tuple[str, ...]:
        return self.datasets

    def would_change_nothing(self, cache: Cache) -> bool:
        """Say whether every fit is stored, and each dataset already shows the study that the job would end with."""
        for name in self.datasets:
            info, dry_run = cache.load(name).info, DryRun()
            planned = self._run_protocol(cache, info, dry_run.ensure_trained)
            stored = cache.store.study(info, self.preset)
            staging = self._staging(cache, name)
            if (
                not stored
                or (stored.depth, stored.winners) != (planned.depth, planned.winners)
                or staging.root.exists()
            ):
                return False
            if training_workload(info, dry_run.stages, staging).remaining:
                return False
        return True

    def estimate(self, cache: Cache) -> Estimate:
        workloads = []
        for name in self.datasets:
            info, dry_run = cache.load(name).info, DryRun()
            self._run_protocol(cache, info, dry_run.ensure_trained)
            training = training_workload(info, dry_run.stages, self._staging(cache, name))
            workloads.append(training)
            if training.remaining and PRESETS[self.preset].is_published:
                workloads.append(Workload(serial=_fairlearn_seconds(info)))
        return Estimate.of(cache.cache_dir, workloads, self.hardware)

    def run(self, cache: Cache, progress: Progress) -> None:
        for name in self.datasets:
            dataset, staging = cache.load(name), self._staging(cache, name)
            info, runner = dataset.info, Runner(staging, dataset, self.hardware, progress)
            study = self._run_protocol(cache, info, partial(self._train_stage, cache, runner, progress))
            stored = staging.study(info, self.preset)
            has_new_runs = bool(Store(staging.root).run_files(info))
            if stored and stored.winners == study.winners and not has_new_runs:  # Fairlearn would give the same again
                study = replace(study, fairlearn=stored.fairlearn)
            else:
                study = with_fairlearn_metrics(staging, info, study, partial(_report_fairlearn, progress, info))
            staging.save_info(info)
            staging.save_study(info, study)
        for name in self.datasets:
            cache.store.keep_study(cache.load(name).info, self.preset)
            self._staging(cache, name).move_into(cache.local_store)
        progress.record_pace(cache, self.hardware)

    def _train_stage(self, cache: Cache, runner: Runner, progress: Progress, specs: Sequence[RunSpec]) -> None:
        """Each stage's results decide what the later ones train, so the rest of the job is planned again."""
        if not all(runner.store.has(runner.dataset.info, spec) for spec in specs):
            progress.revise(self.estimate(cache))
            runner.ensure_trained(specs)

    def _run_protocol(self, cache: Cache, info: DatasetInfo, ensure_trained: EnsureTrained) -> Study:
        staging = self._staging(cache, info.about.name)
        earlier = cache.store.study_for_defaults(info, self.preset)
        return run_study(staging, info, self.depth, self.full, earlier, ensure_trained, self.preset)

    def _staging(self, cache: Cache, name: str) -> Store:
        """Return the store that the job writes to, over the folders whose results count as cached."""
        if self.force:
            cached = []
        elif self.full:
            cached = [cache.cache_dir]
        else:
            cached = [cache.cache_dir, paths.REFERENCE]
        folder = name if self.preset == DEFAULT_PRESET else f"{name}+{self.preset}"
        return Store(cache.cache_dir / "staging" / folder, tuple(cached), cache.read_only)


def _fairlearn_seconds(info: DatasetInfo) -> float:
    return 1.5e-3 * info.test_rows + 0.4 * len(info.test_cells)


def _report_fairlearn(progress: Progress, info: DatasetInfo, share: float) -> None:
    progress.advance(serial=share * _fairlearn_seconds(info))
