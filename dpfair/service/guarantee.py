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
from dpfair.store.exports import Export
from dpfair.store.workspace import Workspace
from dpfair.study.arm import Arm


def compute_budget(sample_rate: float, steps: int, privacy: Privacy) -> Budget:
    """Return the σ for a privacy's ε, or the ε for its σ, over so many steps. Nothing is stored."""
    sampling = SAMPLE_RATE.checked(sample_rate), STEPS.checked(steps)
    query = BudgetQuery(*sampling, privacy.target_epsilon, privacy.noise_multiplier, privacy.delta)
    return budgets.budget_for(None, query)


def receipt_of(workspace: Workspace, info: DatasetInfo, arm: Arm) -> Receipt | None:
    """Return what an arm's runs spent or, by asking the accountant, will spend; None without privacy.

    The accountant can take twenty seconds, so a read-only workspace, which strangers may reach, never asks it.
    """
    if arm.receipt or not arm.setting or not arm.setting.privacy:
        return arm.receipt
    if workspace.read_only:
        return budgets.stored_receipt(workspace.store, arm.setting, info.train_rows)
    return budgets.receipt_for(workspace.store, arm.setting, info.train_rows)


def load_audit(workspace: Workspace, info: DatasetInfo, setting: Setting) -> Audit | None:
    stored = workspace.store.setting_result(info, AUDITS, setting)
    return Audit.from_json(stored, setting.privacy.delta) if stored and setting.privacy else None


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
    """Return the job that exports a model into the cache, where ``list_exports`` finds it."""
    return ExportJob(info.about.name, setting, str(exports.new_folder(workspace, info, setting, schema)), schema)


def list_exports(workspace: Workspace, info: DatasetInfo) -> list[Export]:
    """Return the dataset's models in the cache, the newest first."""
    return exports.in_cache(workspace, info.about.name)


def read_export(folder: Path) -> Export:
    return exports.read(folder)


def zip_export(folder: Path) -> bytes:
    return exports.zipped(folder)
