"""The job behind "Run the audit": attack one private training run with canaries, and store how the attacker fared."""

from dataclasses import asdict, dataclass, replace

from dpfair.data.encoding import encode_split
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec, Setting
from dpfair.store import datasets
from dpfair.store.budgets import receipt_for
from dpfair.store.workspace import Workspace

AUDITS = "audits"
"""The topic under which the store keeps a setting's audit."""
_USUAL_RUNS = 4  # the audit, and its controls until one is caught


@dataclass(frozen=True)
class AuditJob(DatasetJob):
    kind = "audit"
    title = "Auditing"

    setting: Setting

    def __post_init__(self) -> None:
        if not self.setting.privacy or self.setting.engine != "stacked":
            raise SettingError("The audit tests the stacked engine's guarantee. Leave out --no-privacy and --engine.")
        if self.setting.constraint:
            raise SettingError("The audit tests the step on gradients, without a constraint. Leave out --constraint.")

    def plan(self, workspace: Workspace) -> Plan:
        info = datasets.load(workspace, self.dataset).info
        one_run = training_workload(info, [[RunSpec(self.setting)]], store=None)
        return Plan.of(workspace, [replace(one_run, work=_USUAL_RUNS * one_run.work)], Hardware(jobs=1))

    def run(self, workspace: Workspace, progress: Progress) -> None:
        from dpfair.engine import canaries  # loads torch

        dataset, store = datasets.load(workspace, self.dataset), workspace.store
        receipt = receipt_for(store, self.setting, dataset.info.train_rows)
        assert receipt, "only a private setting is audited"
        examples = encode_split(dataset, self.setting.with_sensitive).examples
        audit = canaries.audit_with_controls(examples, self.setting, receipt, progress.set_share)
        store.save_info(dataset.info)
        store.save_setting_result(dataset.info, AUDITS, self.setting, asdict(audit))


KIND = AuditJob
