"""The commands about the privacy guarantee itself: budget, audit, attack and export."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dpfair.cli import data_argument, output
from dpfair.cli.run_job import run_job
from dpfair.cli.shared_flags import (
    AttackViewFlags,
    DataFlags,
    DecisionFlags,
    Force,
    HardwareFlags,
    Json,
    ReadingFlags,
    SettingFlags,
)
from dpfair.errors import SettingError
from dpfair.jobs.kinds.attack import AttackJob
from dpfair.jobs.kinds.audit import AuditJob
from dpfair.sections import audits, captions, cautions, exports, exposure, receipts
from dpfair.sections.blocks import Note, Paragraph, Statement
from dpfair.service import Workspace, datasets, guarantee, results, settings
from dpfair.settings.privacy import DEFAULT_DELTA, SAMPLE_RATE, STEPS, Privacy
from dpfair.settings.training import DEFAULT_RUNS


def budget(
    sample_rate: Annotated[float, typer.Option(help=SAMPLE_RATE.help)],
    steps: Annotated[int, typer.Option(help=STEPS.help)],
    noise: Annotated[float | None, typer.Option(help="Give σ to get ε.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="Give ε to get σ.")] = None,
    delta: Annotated[float, typer.Option(help="The slack δ in the guarantee.")] = DEFAULT_DELTA,
    json: Json = False,
) -> None:
    """Give the noise and get ε, or give ε and get the noise."""
    spent = guarantee.compute_budget(sample_rate, steps, Privacy(epsilon, noise, delta=delta))
    if json:
        output.show_json(spent.summary())
    else:
        output.show(
            receipts.receipt_lines(spent), Statement([bound.sentence for bound in receipts.attack_bounds(spent)])
        )


def audit(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    changes: SettingFlags,
    force: Force = False,
    json: Json = False,
) -> None:
    """Attack the engine's training step with canaries, for a lower bound on ε."""
    info = data_argument.load_or_add_dataset(workspace, data, reading)
    setting = settings.resolve_setting(workspace, info, changes)
    job = AuditJob(info.about.name, setting)
    if force or not guarantee.load_audit(workspace, info, setting):
        run_job(workspace, job)
    result = guarantee.load_audit(workspace, info, setting)
    assert result, "the job has just stored it"
    if json:
        output.show_json({**asdict(result), "can_test": result.can_test})
    else:
        subject = Paragraph(f"{info.about.title}: {setting.describe()}")
        output.show(subject, Statement(audits.audit_sentences(result)), Note(audits.AUDIT_LIMITS))


def attack(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    changes: SettingFlags,
    view: AttackViewFlags,
    hardware: HardwareFlags,
    force: Force = False,
    json: Json = False,
) -> None:
    """Attack Baseline, boosted trees and a private setting, to see which groups they give away."""
    info = data_argument.load_or_add_dataset(workspace, data, reading)
    view = data_argument.resolve_view(info, view)
    setting = settings.resolve_setting(workspace, info, changes, view)
    main = results.load_comparison(workspace, info, setting, DEFAULT_RUNS, view)
    found = results.load_attack(workspace, main)
    if not found:
        raise SettingError("The attack sets a private setting beside those without privacy. Leave out --no-privacy.")
    if force or found.missing or (found.to_attack and datasets.is_available(workspace, info.about.name)):
        run_job(workspace, AttackJob(info.about.name, found.settings, force, hardware))
        found = results.load_attack(workspace, main)
    assert found, "the setting is private"
    assert found.bound, "the job has just stored it"
    output.warn(*exposure.outdated(found))
    if json:
        output.show_json(exposure.as_json(found, found.bound))
    else:
        subject = Paragraph(f"{info.about.title}: {setting.describe()}")
        output.show(
            subject, Statement(exposure.sentences(found, found.bound)), exposure.table(found), Note(exposure.LIMITS)
        )


def export(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    changes: SettingFlags,
    view: DecisionFlags,
    folder: Annotated[Path | None, typer.Option("-o", "--output", help="A new or empty folder.")] = None,
    schema: Annotated[Path | None, typer.Option(help="A JSON file of public ranges and categories.")] = None,
    draft_schema: Annotated[
        Path | None, typer.Option(help="Train nothing, and write a schema to edit, read from the data, to this file.")
    ] = None,
) -> None:
    """Train one fresh model with noise that nobody can rebuild, and write it with its cut-off and its card."""
    if (folder is None) == (draft_schema is None) or (draft_schema and schema):
        raise SettingError("Give either -o FOLDER, to export a model, or --draft-schema FILE alone.")
    info = data_argument.load_or_add_dataset(workspace, data, reading)
    view = data_argument.resolve_view(info, view)
    setting = settings.resolve_setting(workspace, info, changes, view)
    if draft_schema:
        guarantee.save_draft_schema(workspace, info, setting, draft_schema)
        output.say(f"Wrote {draft_schema}. It was read from the data: edit it to what is public before you use it.")
        return
    assert folder
    public = guarantee.read_schema(schema.read_bytes()) if schema else None
    stored = results.load_setting_alone(workspace, info, setting, DEFAULT_RUNS, view)
    beforehand = [*cautions.doubtful_side(stored), *guarantee.review_export(workspace, info, setting, public, view)]
    output.warn(*beforehand)
    run_job(workspace, guarantee.folder_export_job(info, setting, public, view, folder))
    written = guarantee.read_export(folder)
    afterwards = [*exports.about_setting(stored, has_schema=public is not None), *written.warnings]
    output.warn(*(warning for warning in afterwards if warning not in beforehand))
    output.say(captions.favourable(stored))
    output.say(captions.sensitive_inputs(info, setting))
    output.say(written.decisions)
    output.say(f"Wrote {folder}. Read MODEL_CARD.md before you release it.")
