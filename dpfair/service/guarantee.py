"""The privacy guarantee: budgets and receipts, audits, and models exported for release."""

import json
from pathlib import Path

from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.data import schema as schemas
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import DatasetInfo
from dpfair.data.encoding import input_features
from dpfair.data.schema import Schema
from dpfair.errors import SettingError
from dpfair.jobs.export import ExportJob, check_rule, pays_for_cut_off
from dpfair.jobs.kinds import AUDITS
from dpfair.jobs.worker import STANDBY
from dpfair.privacy.attacks import Audit
from dpfair.privacy.receipt import CUT_OFF, Budget, BudgetQuery, Receipt, too_few_rows
from dpfair.settings.setting import IMPROVED, SAMPLE_RATE, STEPS, Privacy, Setting
from dpfair.settings.view import View
from dpfair.store import datasets, exports, files, receipts
from dpfair.store.exports import Export, Exported
from dpfair.store.workspace import Workspace
from dpfair.views import checks
from dpfair.views.exports import DAMAGED_RECORD

_NOTABLE_SHARE = 0.02


def compute_budget(sample_rate: float, steps: int, privacy: Privacy) -> Budget:
    """Return the σ for a privacy's ε, or the ε for its σ, over so many steps. Nothing is stored."""
    sampling = SAMPLE_RATE.checked(sample_rate), STEPS.checked(steps)
    query = BudgetQuery(*sampling, privacy.target_epsilon, privacy.noise_multiplier, privacy.delta)
    return receipts.budget_for(None, query)


def receipt_of(workspace: Workspace, info: DatasetInfo, arm: Arm) -> Receipt | None:
    """Return what an arm's runs spent or, by asking the accountant, will spend; None without privacy.

    The accountant can take twenty seconds, so a read-only workspace, which strangers may reach, never asks it.
    """
    if arm.receipt or not arm.setting or not arm.setting.privacy:
        return arm.receipt
    if workspace.read_only:
        return receipts.stored_receipt(workspace.store, arm.setting, info.train_rows)
    return _receipt_for(workspace, info, arm.setting)


def _receipt_for(
    workspace: Workspace, info: DatasetInfo, setting: Setting, has_schema: bool = False, finds_cut_off: bool = False
) -> Receipt | None:
    """Return what training a setting would spend. In the dashboard, it is the warm worker that asks the accountant."""
    if not setting.privacy:
        return None
    query = receipts.query_for(setting, info.train_rows, has_schema, finds_cut_off)
    return Receipt.of(STANDBY.budget_for(workspace, query), setting)


def load_audit(workspace: Workspace, info: DatasetInfo, setting: Setting) -> Audit | None:
    stored = workspace.store.setting_result(info, AUDITS, setting)
    return Audit.from_json(stored, setting.privacy.delta) if stored and setting.privacy else None


def read_schema(content: bytes) -> Schema:
    return schemas.parse(content)


def review_export(
    workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None, view: View
) -> list[str]:
    """Return what the operator should know before spending ε, or raise the error that would stop the export."""
    check_rule(setting, view)
    found = [DAMAGED_RECORD] if exports.records(workspace, info, setting).is_damaged else []
    if view.min_count < View.min_count:
        found.append(
            f"The minimum count is {view.min_count}, so the export will name groups of that few people and give "
            "figures from which their outcomes may be read."
        )
    finds_encoding = setting.preset == IMPROVED and schema is None
    receipt = _receipt_for(workspace, info, setting) if finds_encoding else None
    if receipt and (warning := too_few_rows(receipt, info.train_rows, len(info.columns))):
        found.append(f"{warning} A schema of public ranges and categories would spend nothing on it.")
    if setting.constraint:
        arm = Arm("", None, setting, receipt=_receipt_for(workspace, info, setting, has_schema=schema is not None))
        found += checks.nobody_to_steer(Comparison(info, [arm], view))
    if pays_for_cut_off(setting, view):
        found += _about_cut_off(workspace, info, setting, has_schema=schema is not None)
    if not datasets.is_available(workspace, info.about.name) or (schema is None and info.about.name in CATALOG):
        return found
    dataset = datasets.load(workspace, info.about.name)
    schemas.check_export(dataset, setting.with_sensitive, schema)
    if schema is not None:
        found += schemas.unlisted_values(dataset, setting.with_sensitive, schema)
    guesses = schemas.guessed_choices(dataset, setting.with_sensitive, schema)
    if guesses and setting.privacy and (finds_encoding or schema is not None):
        found.append(
            f"ε does not cover what was guessed from the file, and the card will say so: {'; '.join(guesses)}. "
            "To cover it, state those reading options and bands, and confirm the columns with a public schema."
        )
    return found


def _about_cut_off(workspace: Workspace, info: DatasetInfo, setting: Setting, has_schema: bool) -> list[str]:
    receipt = _receipt_for(workspace, info, setting, has_schema, finds_cut_off=True)
    assert receipt, "the setting is private"
    error = next(each.noise_multiplier for each in receipt.releases if each.what == CUT_OFF) / info.train_rows
    if error <= _NOTABLE_SHARE:
        return []
    return [
        f"With so few rows at this ε, noise may put the share approved some {100 * min(error, 0.5):.0f} points off. A "
        "threshold that you state needs no noise."
    ]


def draft_schema(workspace: Workspace, info: DatasetInfo, setting: Setting) -> bytes:
    """Return a schema file to edit. It is read from the rows without noise, and says so."""
    features = input_features(datasets.load(workspace, info.about.name), setting.with_sensitive)
    return json.dumps(schemas.draft(features), indent=1, ensure_ascii=False).encode()


def save_draft_schema(workspace: Workspace, info: DatasetInfo, setting: Setting, file: Path) -> None:
    if file.exists():
        raise SettingError(f"{file} already exists. Name a new file, so that no edited schema is lost.")
    files.replace_users_file(file, draft_schema(workspace, info, setting))


def folder_export_job(
    info: DatasetInfo, setting: Setting, schema: Schema | None, view: View, folder: Path
) -> ExportJob:
    """Return the job that exports a model to the user's folder, or raise an error if it could not."""
    job = ExportJob(info.about.name, setting, str(folder.resolve()), schema, view)
    job.check()
    return job


def cache_export_job(
    workspace: Workspace, info: DatasetInfo, setting: Setting, schema: Schema | None, view: View
) -> ExportJob:
    """Return the job that exports a model into the cache, where ``list_exports`` finds it."""
    folder = exports.new_folder(workspace, info, setting, schema)
    return ExportJob(info.about.name, setting, str(folder), schema, view)


def export_records(workspace: Workspace, info: DatasetInfo, setting: Setting | None) -> Exported:
    """Return what is known of each export of a setting, to a folder or to the cache."""
    return exports.records(workspace, info, setting) if setting else Exported()


def list_exports(workspace: Workspace, info: DatasetInfo) -> list[Export]:
    """Return the dataset's models in the cache, the newest first."""
    return exports.in_cache(workspace, info.about.name)


def read_export(folder: Path) -> Export:
    return exports.read(folder)


def zip_export(folder: Path) -> bytes:
    return exports.zipped(folder)
