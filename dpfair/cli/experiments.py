"""The commands that take DATA and ask a question about it: train, study, evaluate, report, audit, attack and export."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from dpfair.analysis.answer import MainComparison
from dpfair.analysis.arms import Role
from dpfair.analysis.comparison import Comparison
from dpfair.cli import data_argument, output
from dpfair.cli.flags import (
    AttackViewFlags,
    Baseline,
    DataFlags,
    DecisionFlags,
    EvaluateOn,
    Force,
    HardwareFlags,
    Json,
    ReadingFlags,
    Runs,
    Scores,
    SettingFlags,
    ViewFlags,
)
from dpfair.cli.output import run_job
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DataError, DpfairError, SettingError
from dpfair.jobs.estimate import Hardware
from dpfair.jobs.kinds import AttackJob, AuditJob, TrainJob
from dpfair.jobs.study import StudyJob
from dpfair.service import datasets, guarantee, jobs, results, settings
from dpfair.settings.setting import (
    DEFAULT_DELTA,
    DEFAULT_RUNS,
    SAMPLE_RATE,
    SEARCH_DEPTH,
    STEPS,
    Privacy,
    RunSpec,
    is_deeper,
    run_specs,
)
from dpfair.settings.view import BASELINE, EXTRA_ARMS
from dpfair.store.workspace import Workspace
from dpfair.text import duration
from dpfair.training.options import SETTING_OPTIONS
from dpfair.views import as_json, checks, exports, overview, phrases, privacy
from dpfair.views.blocks import Block, Note, Paragraph, Statement
from dpfair.views.overview import Medium, Subject

_WITH_SENSITIVE, _PRESET = SETTING_OPTIONS["with_sensitive"], SETTING_OPTIONS["preset"]


def train(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    changes: SettingFlags,
    view: ViewFlags,
    hardware: HardwareFlags,
    runs: Runs,
    evaluate_on: EvaluateOn,
    baseline: Annotated[str | None, replace(BASELINE, default=None)],
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one setting's metrics for each group, training the runs that are not stored."""
    info = data_argument.load_or_add_dataset(workspace, data, reading).measured_on(evaluate_on)
    view = data_argument.resolve_view(info, view)
    setting = settings.resolve_setting(workspace, info, changes, view)
    settings.check_baseline(info, baseline or Role.BASELINE)
    comparison = _load_after_training(
        workspace,
        lambda: results.load_setting(workspace, info, setting, runs, view, baseline),
        hardware,
        retrain=run_specs([setting], runs, info.parts) if force else (),
    )
    arm = comparison.arm_in_role(Role.SELECTED)
    if json:
        document = as_json.arm_record(comparison, arm.name)
        if len(comparison.arms) > 1:
            document |= _side_by_side(comparison, arm.name)
        output.show_json(document)
    else:
        output.show(*_overview(comparison, arm.name))
    notes = checks.about_runs(comparison.study_arms, arm, to_match="--runs {}")
    if not setting.privacy:
        notes += checks.about_network(*settings.settings_without_privacy(workspace, info, changes))
    for note in notes:
        output.inform(f"Note: {note}")


def study(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    view: ViewFlags,
    hardware: HardwareFlags,
    depth: Annotated[str, SEARCH_DEPTH],
    with_sensitive: Annotated[bool, _WITH_SENSITIVE],
    preset: Annotated[str, _PRESET],
    evaluate_on: EvaluateOn,
    baseline: Baseline,
    full: Annotated[
        bool, typer.Option("--full", help="Retrain here: the search, the arms and every slider stop.")
    ] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Compare Baseline, Baseline + DP and Tuned DP, searching and training where nothing is stored.

    Under the improved preset, boosted trees take the place of Baseline + DP.
    """
    info = data_argument.load_or_add_dataset(workspace, data, reading)
    settings.require_trainable(info)
    view = data_argument.resolve_view(info, view)
    settings.check_baseline(info, baseline)
    if not full and not force:
        _go_back_if_deep_enough(workspace, info, depth, preset)
    if full or force or not results.has_whole_study(workspace, info, depth, preset):
        job = StudyJob((info.about.name,), depth, full, force, hardware, preset)
        plan = jobs.plan_job(workspace, job)
        output.inform(f"{plan.cached:,} fits are cached and {plan.remaining:,} remain: about {duration(plan.seconds)}.")
        run_job(workspace, job)
    stored = results.load_study(workspace, info, preset)
    assert stored, "the job has just stored it"
    if deeper := results.load_deeper_study(workspace, info, preset):
        output.inform(
            f"Note: This {stored.depth} search replaced a deeper one. --search {deeper.depth} goes back to it."
        )
    measured = info.measured_on(evaluate_on)
    load = partial(results.load_study_beside_incumbent, workspace, measured, stored, view, with_sensitive, baseline)
    comparison = _load_after_training(workspace, load, hardware)
    tuned = comparison.arm_in_role(Role.TUNED_DP).name
    if json:
        output.show_json(
            {
                "source": info.about.source,
                "search": {"depth": stored.depth, "tuned_on": stored.tuned_on},
                **_side_by_side(comparison, tuned),
            }
        )
    else:
        output.show(*_overview(comparison, tuned), Note(phrases.about_search(info, stored)))


def evaluate(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    view: ViewFlags,
    scores: Scores = None,
    json: Json = False,
) -> None:
    """Measure any model's scores or decisions over all rows of a file, without training.

    Without --target, it audits the decisions alone: each group's rate and impact ratio.
    """
    dataset = None
    if data_argument.check_is_file(workspace, data, reading):
        dataset = data_argument.import_file(data, reading, scores).dataset if scores else None
    elif datasets.is_available(workspace, data.data):
        dataset = datasets.load_dataset(workspace, data.data)
    if dataset is None or dataset.info.is_trainable:
        raise DataError("Give a file, and name its column of scores or decisions with --score.")
    comparison = results.compare_predictions(dataset, data_argument.resolve_view(dataset.info, view)).all_arms
    names = [arm.name for arm in comparison.arms]
    output.warn(*checks.all_cautions(comparison))
    if json:
        output.show_json(as_json.arm_record(comparison, names[-1]) | _side_by_side(comparison, names[-1]))
    else:
        output.show(*_overview(comparison, *names))


def report(
    workspace: Workspace,
    data: DataFlags,
    reading: ReadingFlags,
    changes: SettingFlags,
    view: ViewFlags,
    hardware: HardwareFlags,
    runs: Runs,
    file: Annotated[Path, typer.Option("-o", "--output", help="The HTML file to write.")],
    extra_arms: Annotated[str | None, EXTRA_ARMS],
    evaluate_on: EvaluateOn,
    baseline: Baseline,
    scores: Scores = None,
    json: Json = False,
) -> None:
    """Write one self-contained HTML file: a page for a committee to sign, and then the Overview."""
    from dpfair.views import html  # loads Altair

    if not file.parent.is_dir() or file.is_dir() or (file.exists() and file.resolve() == Path(data.data).resolve()):
        raise SettingError(f"Cannot write the report to {file}. Name a new file in a folder that exists.")
    info = data_argument.load_or_add_dataset(workspace, data, reading, scores).measured_on(evaluate_on)
    view = data_argument.resolve_view(info, view)
    settings.check_baseline(info, baseline)
    setting = settings.resolve_setting(workspace, info, changes, view) if info.is_trainable else None

    load = partial(results.load_comparison, workspace, info, setting, runs, view, baseline)
    keys = _extra_arm_keys(load(), extra_arms)
    comparison = _load_after_training(workspace, lambda: load().showing(keys), hardware)
    yardstick = load().all_arms.yardstick
    if yardstick and yardstick.missing:
        try:
            run_job(workspace, TrainJob(info.about.name, yardstick.missing, hardware=hardware))
        except DpfairError as error:
            output.warn(f"The first page will lack the cost against boosted trees. {error}")
    exported, attack = guarantee.export_records(workspace, info, setting), results.load_attack(workspace, load())
    results.save_report(html.report_on(load(), keys, exported, attack), file)
    output.inform(f"Wrote {file}")
    if json:
        output.show_json(
            {"file": str(file), "arms": {arm.name: as_json.arm_record(comparison, arm.name) for arm in comparison.arms}}
        )


def _go_back_if_deep_enough(workspace: Workspace, info: DatasetInfo, depth: str, preset: str) -> None:
    """Put a replaced study in use again if the search that is asked for needs it, and it is deep enough."""
    in_use, deeper = results.load_study(workspace, info, preset), results.load_deeper_study(workspace, info, preset)
    if in_use and deeper and is_deeper(depth, in_use.depth) and not is_deeper(depth, deeper.depth):
        results.go_back_to_deeper_study(workspace, info, preset)


def _extra_arm_keys(main: MainComparison, given: str | None) -> list[str]:
    """Parse the value of --arms. The selected arm's own role is allowed, since that arm is shown anyway."""
    if given is None:
        return main.usual_extra_arms
    keys = [key.strip() for key in given.split(",") if key.strip()]
    if unknown := [key for key in keys if key not in main.extra_arms and key != main.selected_arm.role]:
        offered = ", ".join(main.extra_arms) or "none"
        raise SettingError(f"There is no arm {unknown[0]!r} to add. The arms that can be added here: {offered}.")
    return keys


def _load_after_training(
    workspace: Workspace, load: Callable[[], Comparison], hardware: Hardware, retrain: Sequence[RunSpec] = ()
) -> Comparison:
    """Give the warnings that can be seen already, train what is missing, and then give the new ones."""
    stored = load()
    early_warnings = checks.all_cautions(stored)
    output.warn(*early_warnings)
    specs = tuple(dict.fromkeys([*retrain, *stored.missing]))
    if not specs:
        return stored
    run_job(workspace, TrainJob(stored.info.about.name, specs, force=bool(retrain), hardware=hardware))
    trained = load()
    output.warn(*(warning for warning in checks.all_cautions(trained) if warning not in early_warnings))
    return trained


def _overview(comparison: Comparison, *featured: str) -> list[Block]:
    return overview.build(Subject(comparison, featured, Medium.TERMINAL))


def _side_by_side(comparison: Comparison, name: str) -> dict[str, Any]:
    """Return every arm as JSON, by its role or else its name, and what changes from the baseline to one of them."""
    arms = {arm.role or arm.name: as_json.arm_record(comparison, arm.name) for arm in comparison.arms}
    return {"arms": arms, **as_json.change_records(comparison, name)}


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
        output.show(privacy.receipt_lines(spent), Statement([bound.sentence for bound in privacy.attack_bounds(spent)]))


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
        output.show(subject, Statement(privacy.audit_sentences(result)), Note(privacy.AUDIT_LIMITS))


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
    output.warn(*privacy.outdated_attacks(found))
    if json:
        output.show_json(privacy.attack_json(found, found.bound))
    else:
        subject = Paragraph(f"{info.about.title}: {setting.describe()}")
        output.show(
            subject,
            Statement(privacy.attack_sentences(found, found.bound)),
            privacy.attack_table(found),
            Note(privacy.ATTACK_LIMITS),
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
    beforehand = [*checks.doubtful_side(stored), *guarantee.review_export(workspace, info, setting, public, view)]
    output.warn(*beforehand)
    run_job(workspace, guarantee.folder_export_job(info, setting, public, view, folder))
    written = guarantee.read_export(folder)
    afterwards = [*exports.about_setting(stored, has_schema=public is not None), *written.warnings]
    output.warn(*(warning for warning in afterwards if warning not in beforehand))
    output.say(phrases.favourable_decision(stored))
    output.say(phrases.sensitive_inputs(info, setting))
    output.say(written.decisions)
    output.say(f"Wrote {folder}. Read MODEL_CARD.md before you release it.")
