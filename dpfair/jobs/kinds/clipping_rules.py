"""The job behind "Compare the rules": tune and train every clipping rule at one private setting."""

from dataclasses import dataclass, field

from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import DryRun, Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.jobs.runner import Runner
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import Setting
from dpfair.store import datasets
from dpfair.store.workspace import Workspace
from dpfair.study import clipping_rules


@dataclass(frozen=True)
class ClippingRulesJob(DatasetJob):
    kind = "remedies"
    title = "Comparing clipping rules"

    setting: Setting
    hardware: Hardware = field(default_factory=Hardware)

    def plan(self, workspace: Workspace) -> Plan:
        info, dry_run = datasets.load(workspace, self.dataset).info, DryRun()
        clipping_rules.compare_rules(workspace.store, info, self.setting, dry_run.ensure_trained)
        return Plan.of(workspace, [training_workload(info, dry_run.stages, workspace.store)], self.hardware)

    def run(self, workspace: Workspace, progress: Progress) -> None:
        dataset, store = datasets.load(workspace, self.dataset), workspace.store
        runner = Runner(store, dataset, self.hardware, progress)
        rates = clipping_rules.compare_rules(store, dataset.info, self.setting, runner.ensure_trained)
        clipping_rules.save_rates(store, dataset.info, self.setting, rates)
        progress.record_pace(workspace, self.hardware)


KIND = ClippingRulesJob
