"""The job behind "Run the study" and Retrain: the searches and the arms, for one dataset or several."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from dpfair import paths
from dpfair.data.dataset import DatasetInfo
from dpfair.jobs.base import Job
from dpfair.jobs.plan import DryRun, Plan, Workload, training_workload
from dpfair.jobs.progress import Progress
from dpfair.jobs.runner import Runner
from dpfair.settings.hardware import Hardware
from dpfair.settings.presets import PRESETS, STUDY
from dpfair.settings.search import SEARCH_DEPTH
from dpfair.settings.training import RunSpec
from dpfair.store import datasets
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.store.workspace import Workspace
from dpfair.study import protocol
from dpfair.study.search import EnsureTrained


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
    preset: str = STUDY

    @property
    def title(self) -> str:
        if self.preset != STUDY:
            return f"{'Retraining' if self.full else 'Tuning'} the {PRESETS[self.preset]} network"
        return "Retraining" if self.full else "Running the study"

    @property
    def dataset_names(self) -> tuple[str, ...]:
        return self.datasets

    def would_change_nothing(self, workspace: Workspace) -> bool:
        """Say whether every fit is stored, and each dataset already shows the study that the job would end with."""
        for name in self.datasets:
            info, dry_run = datasets.load(workspace, name).info, DryRun()
            planned = self._run_protocol(workspace, info, dry_run.ensure_trained)
            stored = workspace.store.study(info, self.preset)
            staging = self._staging(workspace, name)
            if (
                not stored
                or (stored.depth, stored.winners) != (planned.depth, planned.winners)
                or staging.root.exists()
            ):
                return False
            if training_workload(info, dry_run.stages, staging).remaining:
                return False
        return True

    def plan(self, workspace: Workspace) -> Plan:
        workloads = []
        for name in self.datasets:
            info, dry_run = datasets.load(workspace, name).info, DryRun()
            self._run_protocol(workspace, info, dry_run.ensure_trained)
            training = training_workload(info, dry_run.stages, self._staging(workspace, name))
            workloads.append(training)
            if training.remaining and self.preset == STUDY:
                workloads.append(Workload(serial=_fairlearn_seconds(info)))
        return Plan.of(workspace, workloads, self.hardware)

    def run(self, workspace: Workspace, progress: Progress) -> None:
        for name in self.datasets:
            dataset, staging = datasets.load(workspace, name), self._staging(workspace, name)
            info, runner = dataset.info, Runner(staging, dataset, self.hardware, progress)
            study = self._run_protocol(workspace, info, partial(self._train_stage, workspace, runner, progress))
            stored = staging.study(info, self.preset)
            has_new_runs = bool(Store(staging.root).run_files(info))
            if stored and stored.winners == study.winners and not has_new_runs:  # Fairlearn would give the same again
                study = replace(study, fairlearn=stored.fairlearn)
            else:
                study = protocol.with_fairlearn_metrics(
                    staging, info, study, partial(_report_fairlearn, progress, info)
                )
            staging.save_info(info)
            staging.save_study(info, study)
        for name in self.datasets:
            workspace.store.keep_study(datasets.load(workspace, name).info, self.preset)
            self._staging(workspace, name).move_into(workspace.local_store)
        progress.record_pace(workspace, self.hardware)

    def _train_stage(self, workspace: Workspace, runner: Runner, progress: Progress, specs: Sequence[RunSpec]) -> None:
        """Each stage's results decide what the later ones train, so the rest of the job is planned again."""
        if not all(runner.store.has(runner.dataset.info, spec) for spec in specs):
            progress.revise(self.plan(workspace))
            runner.ensure_trained(specs)

    def _run_protocol(self, workspace: Workspace, info: DatasetInfo, ensure_trained: EnsureTrained) -> Study:
        staging = self._staging(workspace, info.about.name)
        earlier = protocol.study_for_defaults(workspace.store, info, self.preset)
        return protocol.run_study(staging, info, self.depth, self.full, earlier, ensure_trained, self.preset)

    def _staging(self, workspace: Workspace, name: str) -> Store:
        """Return the store that the job writes to, over the folders whose results count as cached."""
        if self.force:
            cached = []
        elif self.full:
            cached = [workspace.cache_dir]
        else:
            cached = [workspace.cache_dir, paths.REFERENCE]
        folder = name if self.preset == STUDY else f"{name}+{self.preset}"
        return Store(workspace.cache_dir / "staging" / folder, tuple(cached), workspace.read_only)


def _fairlearn_seconds(info: DatasetInfo) -> float:
    return 1.5e-3 * info.test_rows + 0.4 * len(info.test_cells)


def _report_fairlearn(progress: Progress, info: DatasetInfo, share: float) -> None:
    progress.advance(serial=share * _fairlearn_seconds(info))


KIND = StudyJob
