"""The privacy guarantee: budgets and receipts, audits, and models exported for release."""

from pathlib import Path

from dpfair.data import coverage
from dpfair.data import schema as schemas
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import DatasetInfo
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


def read_schema(content: bytes) -> Schema:
    return schemas.parse(content)


def review_export(workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None) -> list[str]:
    """Return what the operator should know before spending ε, or raise the error that would stop the export."""
    if not datasets.is_available(workspace, info.about.name) or (schema is None and info.about.name in CATALOG):
        return []
    dataset = datasets.load(workspace, info.about.name)
    encoding = coverage.export_encoding(dataset, setting.with_sensitive, schema)
    if schema is None:
        return []
    found = coverage.unlisted_values(dataset, encoding)
    if setting.privacy and (guesses := coverage.guesses(dataset, setting.with_sensitive, has_schema=True)):
        found.append(
            f"ε does not cover what was guessed from the file, and the card will say so: {'; '.join(guesses)}. "
            "To cover it, give the file again with those reading options, column types and bands stated."
        )
    return found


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
