"""The job behind a Train button: train some runs of one dataset."""

from dataclasses import dataclass, field

from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.jobs.runner import Runner
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec
from dpfair.store import datasets
from dpfair.store.workspace import Workspace


@dataclass(frozen=True)
class TrainJob(DatasetJob):
    kind = "train"
    title = "Training"

    specs: tuple[RunSpec, ...]
    force: bool = False
    """Train the runs that are stored, too."""
    hardware: Hardware = field(default_factory=Hardware)

    def plan(self, workspace: Workspace) -> Plan:
        info = datasets.load(workspace, self.dataset).info
        workload = training_workload(info, [self.specs], None if self.force else workspace.store)
        return Plan.of(workspace, [workload], self.hardware)

    def run(self, workspace: Workspace, progress: Progress) -> None:
        runner = Runner(workspace.store, datasets.load(workspace, self.dataset), self.hardware, progress)
        if self.force:
            runner.train(self.specs)
        else:
            runner.ensure_trained(self.specs)
        progress.record_pace(workspace, self.hardware)


KIND = TrainJob
