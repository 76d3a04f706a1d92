"""The privacy guarantee: budgets and receipts, audits, and models exported for release."""

from pathlib import Path

from dpfair.data import schema as schemas
from dpfair.data.dataset import DatasetInfo
from dpfair.data.encoding import input_features
from dpfair.data.schema import Schema
from dpfair.jobs.kinds.audit import AUDITS
from dpfair.jobs.kinds.export import ExportJob
from dpfair.privacy.audit import Audit
from dpfair.privacy.receipt import Budget, Receipt
from dpfair.privacy.releases import BudgetQuery
from dpfair.settings.privacy import SAMPLE_RATE, STEPS, Privacy
from dpfair.settings.training import Setting
from dpfair.store import budgets, datasets, exports
from dpfair.store.workspace import Workspace
from dpfair.study.arm import Arm


def compute_budget(sample_rate: float, steps: int, privacy: Privacy) -> Budget:
    """Return the σ for a privacy's ε, or the ε for its σ, over so many steps. Nothing is stored."""
    sampling = SAMPLE_RATE.checked(sample_rate), STEPS.checked(steps)
    query = BudgetQuery(*sampling, privacy.target_epsilon, privacy.noise_multiplier, privacy.delta)
    return budgets.budget_for(None, query)


def receipt_of(workspace: Workspace, info: DatasetInfo, arm: Arm) -> Receipt | None:
    """Return what an arm's runs spent or, by asking the accountant, will spend; None without privacy."""
    if arm.receipt or not arm.setting:
        return arm.receipt
    return budgets.receipt_for(workspace.store, arm.setting, info.train_rows)


def load_audit(workspace: Workspace, info: DatasetInfo, setting: Setting) -> Audit | None:
    stored = workspace.store.setting_result(info, AUDITS, setting)
    return Audit(**stored) if stored else None


def read_schema(workspace: Workspace, info: DatasetInfo, setting: Setting, content: bytes) -> Schema:
    """Parse a schema file and, if the dataset's rows are here, check it against their columns."""
    schema = schemas.parse(content)
    if datasets.is_available(workspace, info.about.name):
        dataset = datasets.load(workspace, info.about.name)
        schemas.encoding_from(schema, input_features(dataset, setting.with_sensitive))
    return schema


def folder_export_job(info: DatasetInfo, setting: Setting, schema: Schema | None, folder: Path) -> ExportJob:
    """Return the job that exports a model to the user's folder, or raise an error if it could not."""
    job = ExportJob(info.about.name, setting, str(folder.resolve()), schema)
    job.check()
    return job


def cache_export_job(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> ExportJob:
    """Return the job that exports a model into the cache, where ``latest_export`` finds it."""
    return ExportJob(info.about.name, setting, str(exports.new_folder(workspace, info, setting, schema)), schema)


def latest_export(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> Path | None:
    """Return the folder of the newest model in the cache with this setting and schema."""
    return exports.latest_folder(workspace, info, setting, schema)


def zip_export(folder: Path) -> bytes:
    return exports.zipped(folder)
