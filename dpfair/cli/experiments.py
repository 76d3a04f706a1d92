"""The commands that take DATA and ask a question about it, from train and choose to attack."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from dpfair.analysis import saved_request
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import ARM_NAMES, Role
from dpfair.analysis.request import Lineup, Request, check_baseline, require_trainable, resolve_view
from dpfair.cli import data_argument, output
from dpfair.cli.data_argument import open_data, open_with_setting
from dpfair.cli.flags import (
    AttackViewFlags,
    Baseline,
    Data,
    DecisionFlags,
    EvaluateOn,
    Force,
    HardwareFlags,
    Json,
    LimitFlags,
    Runs,
    Scores,
    SettingFlags,
    ViewFlags,
)
from dpfair.errors import DataError, DpfairError, SettingError
from dpfair.experiment import Experiment
from dpfair.jobs.estimate import Hardware
from dpfair.jobs.kinds import AttackJob, AuditJob, TrainJob
from dpfair.jobs.retrain import StudyJob, is_stored
from dpfair.settings.setting import (
    SEARCH_DEPTH,
    is_deeper,
    run_specs,
)
from dpfair.settings.view import BASELINE, EXTRA_ARMS, MAX_TOTAL_EPSILON, View
from dpfair.store import files
from dpfair.text import duration
from dpfair.training.options import MONOTONE, SETTING_OPTIONS
from dpfair.training.scorecard_preset import SCORECARD
from dpfair.views import as_json, checks, choice, layouts, phrases, privacy
from dpfair.views.blocks import Note, Paragraph, Statement
from dpfair.workspace import Workspace

_WITH_SENSITIVE, _PRESET = SETTING_OPTIONS["with_sensitive"], SETTING_OPTIONS["preset"]


def train(
    workspace: Workspace,
    data: Data,
    changes: SettingFlags,
    view: ViewFlags,
    limits: LimitFlags,
    hardware: HardwareFlags,
    runs: Runs,
    evaluate_on: EvaluateOn,
    baseline: Annotated[str | None, replace(BASELINE, default=None)],
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one setting's metrics for each group, training the runs that are not stored."""
    experiment, changes = open_with_setting(workspace, data, changes)
    request = Request(experiment.name, changes, view, runs, evaluate_on, baseline, limits=limits, lineup=Lineup.SETTING)
    answer = _trained(experiment, _ask(experiment, request), hardware, force)
    if json:
        output.show_json(as_json.of_one_arm(answer, with_others=len(answer.comparison.arms) > 1))
    else:
        output.show(*layouts.terminal(answer))
    for note in checks.about_other_interfaces(answer, experiment.settings_without_privacy(request), "--runs {}"):
        output.inform(f"Note: {note}")
    exit_if_broken(answer)


def choose(
    workspace: Workspace,
    data: Data,
    limits: LimitFlags,
    view: DecisionFlags,
    hardware: HardwareFlags,
    runs: Runs,
    with_sensitive: Annotated[bool, _WITH_SENSITIVE],
    monotone: Annotated[tuple[str, ...], MONOTONE],
    evaluate_on: EvaluateOn,
    json: Json = False,
) -> None:
    """Find the strongest privacy within your limits, over every preset, training the ε stops that are missing."""
    of_scorecard = {MONOTONE.name: monotone, _PRESET.name: SCORECARD.name} if monotone else {}
    experiment, changes = open_with_setting(
        workspace, replace(data, save=None), {"with_sensitive": with_sensitive, **of_scorecard}
    )
    request = Request(experiment.name, changes, view, runs, evaluate_on, limits=limits)
    warn_of_idle_flags(view)
    choices = experiment.choose(
        request, lambda specs: output.run_job(workspace.worker, TrainJob(experiment.name, specs, hardware=hardware))
    )
    output.warn(*checks.doubtful_side(choices.comparison), *choice.cautions(choices).sentences)
    if choices.best is not None:
        chosen = saved_request.with_setting(data.keywords, choice.keywords(choices, choices.best["arm"]))
        data_argument.save(experiment, data, chosen)
    elif data.save:
        output.warn(f"{data.save} was not written, because no setting is within your limits.")
    if json:
        output.show_json(choice.as_json(choices))
    else:
        output.show(*choice.on_a_terminal(choices))


def study(
    workspace: Workspace,
    data: Data,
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

    Under any preset but the study's, boosted trees take the place of Baseline + DP.
    """
    experiment = open_data(workspace, data)
    info, store, changes = experiment.info, experiment.store, {"preset": preset, "with_sensitive": with_sensitive}
    request = Request(experiment.name, changes, view, evaluate_on=evaluate_on, baseline=baseline, lineup=Lineup.STUDY)
    require_trainable(info)
    resolve_view(info, view)  # so that a mistake in either is told before the search
    check_baseline(info, baseline)

    in_use, deeper = store.study(info, preset), store.deeper_study(info, preset)
    needs_deeper = in_use and deeper and is_deeper(depth, in_use.depth) and not is_deeper(depth, deeper.depth)
    if needs_deeper and not (full or force):
        experiment.restore_deeper_study(preset)
    if full or force or not is_stored(store, info, depth, preset):
        job = StudyJob((experiment.name,), depth, full, force, hardware, preset)
        estimate = workspace.worker.estimate(job)
        fits = f"{estimate.cached:,} fits are cached and {estimate.remaining:,} remain"
        output.inform(f"{fits}: about {duration(estimate.seconds)}.")
        output.run_job(workspace.worker, job)
    stored = store.study(info, preset)
    assert stored, "the job has just stored it"
    if deeper := store.deeper_study(info, preset):
        output.inform(
            f"Note: This {stored.depth} search replaced a deeper one. --search {deeper.depth} goes back to it."
        )

    answer = _trained(experiment, _ask(experiment, request), hardware)
    if json:
        about = {"source": info.about.source, "search": {"depth": stored.depth, "tuned_on": stored.tuned_on}}
        output.show_json({**about, **as_json.side_by_side(answer), "checks": checks.as_records(answer)})
    else:
        output.show(*layouts.terminal(answer), Note(phrases.about_search(info, stored)))


def evaluate(
    workspace: Workspace,
    data: Data,
    view: ViewFlags,
    limits: LimitFlags,
    scores: Scores = None,
    json: Json = False,
) -> None:
    """Measure any model's scores or decisions over all rows of a file, without training.

    Without --target, it audits the decisions alone: each group's rate and impact ratio.
    """
    name = data_argument.stored_name(workspace, data, None)
    is_trainable = (
        not workspace.is_available(name) or workspace.load(name).info.is_trainable
        if name
        else not (scores or "scores" in data.saved)
    )
    if is_trainable:
        raise DataError("Give a file, and name its column of scores or decisions with --score.")
    experiment = open_data(workspace, data, scores, keep=False)
    answer = _ask(experiment, Request(experiment.name, view=view, limits=limits))
    output.warn(*checks.about_arms(answer.comparison))
    if json:
        output.show_json(as_json.of_one_arm(answer, with_others=True))
    else:
        output.show(*layouts.terminal(replace(answer, features_every_arm=True)))
    exit_if_broken(answer)


def report(
    workspace: Workspace,
    data: Data,
    changes: SettingFlags,
    view: ViewFlags,
    limits: LimitFlags,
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

    check_report_file(file, data.flags.data, data.keywords["data"])
    experiment, changes = open_with_setting(workspace, data, changes, scores)
    keys = None if extra_arms is None else tuple(key.strip() for key in extra_arms.split(",") if key.strip())
    request = Request(experiment.name, changes, view, runs, evaluate_on, baseline, keys, limits, plain_names=True)
    cap, command = (
        data.keywords.get(MAX_TOTAL_EPSILON.keyword),
        () if scores and not data.save else data_argument.report_command(data),
    )
    answer = _ask(experiment, request := replace(request, max_total_epsilon=cap, command=command))
    if unknown := [key for key in keys or () if key not in (*answer.extra_arms, answer.selected.id)]:
        offered = ", ".join(answer.extra_arms) or "none"
        raise SettingError(f"There is no arm {unknown[0]!r} to add. The arms that can be added here: {offered}.")
    answer = _trained(experiment, answer, hardware)
    if (benchmark := answer.all_arms.benchmark) and benchmark.missing:
        try:
            output.run_job(workspace.worker, TrainJob(experiment.name, benchmark.missing, hardware=hardware))
            answer = experiment.answer(request)
        except DpfairError as error:
            output.warn(f"The first page will lack the cost against boosted trees. {error}")
    files.replace_users_file(file, html.report(answer).encode())
    output.inform(f"Wrote {file}")
    if json:
        shown = answer.comparison
        arms = {ARM_NAMES[Role(arm.id)] if arm.role else arm.name: as_json.arm_record(shown, arm) for arm in shown.arms}
        output.show_json({"file": str(file), "arms": arms, "checks": checks.as_records(answer)})


def audit(
    workspace: Workspace,
    data: Data,
    changes: SettingFlags,
    force: Force = False,
    json: Json = False,
) -> None:
    """Attack the engine's training step with canaries, for a lower bound on ε."""
    experiment, changes = open_with_setting(workspace, data, changes)
    setting = experiment.setting(Request(experiment.name, changes))
    if setting.constraint and "constraint" not in data.given:
        output.inform("Note: The audit tests this setting without its constraint.")
        setting = setting.unconstrained
    job = AuditJob(experiment.name, setting)
    if force or not experiment.audit(setting):
        output.run_job(workspace.worker, job)
    result = experiment.audit(setting)
    assert result, "the job has just stored it"
    if json:
        output.show_json({**asdict(result), "can_test": result.can_test})
    else:
        subject = Paragraph(f"{experiment.info.about.title}: {setting.describe()}")
        output.show(subject, Statement(privacy.audit_sentences(result)), Note(privacy.AUDIT_LIMITS))


def attack(
    workspace: Workspace,
    data: Data,
    changes: SettingFlags,
    view: AttackViewFlags,
    hardware: HardwareFlags,
    force: Force = False,
    json: Json = False,
) -> None:
    """Attack Baseline, boosted trees and a private setting, to see which groups they give away."""
    experiment, changes = open_with_setting(workspace, data, changes)
    request = Request(experiment.name, changes, view)
    setting, found = experiment.setting(request), experiment.answer(request).attack
    if not found:
        raise SettingError("The attack sets a private setting beside those without privacy. Leave out --no-privacy.")
    can_repeat = workspace.is_available(experiment.name) and not workspace.read_only
    if force or found.missing or (found.to_attack and can_repeat):
        output.run_job(workspace.worker, AttackJob(experiment.name, found.settings, force, hardware))
        found = experiment.answer(request).attack or found
    assert found.bound, "the job has just stored it"
    output.warn(*privacy.outdated_attacks(found))
    if json:
        output.show_json(privacy.attack_json(found, found.bound))
    else:
        subject = Paragraph(f"{experiment.info.about.title}: {setting.describe()}")
        measured = privacy.what_the_attack_finds(experiment.answer(request))
        sentences = Statement([*measured, *privacy.attack_sentences(found, found.bound)])
        output.show(subject, sentences, privacy.attack_table(found), Note(privacy.ATTACK_LIMITS))


def check_report_file(file: Path, *sources: str | Path) -> None:
    if not file.parent.is_dir() or file.is_dir() or file.resolve() in [Path(each).resolve() for each in sources]:
        raise SettingError(f"Cannot write the report to {file}. Name a new file in a folder that exists.")


def _ask(experiment: Experiment, request: Request) -> Answer:
    answer = experiment.answer(request)
    warn_of_idle_flags(request.view, answer)
    changed = [
        SETTING_OPTIONS[name] for name, value in request.changes.items() if value != SETTING_OPTIONS[name].default
    ]
    for option in () if experiment.info.is_trainable else changed:
        if request.changes[option.name] is not None:
            output.warn(f"{option.flag} has no effect, because nothing is trained on a file of scores.")
    return answer


def exit_if_broken(answer: Answer) -> None:
    if broken := choice.about_broken(answer.limits):
        output.inform(" ".join(broken))
        raise typer.Exit(1)


def warn_of_idle_flags(view: View, answer: Answer | None = None) -> None:
    for option, why in checks.without_effect(view, answer.all_arms if answer else None).items():
        output.warn(f"{option.flag} has no effect, because {why}.")


def _trained(experiment: Experiment, stored: Answer, hardware: Hardware, force: bool = False) -> Answer:
    """Give the warnings that can be seen already, train what is missing, and then give the new ones.

    With ``force``, the selected arm's stored runs are trained again too.
    """
    early_warnings, arm = checks.about_arms(stored.comparison), stored.selected
    output.warn(*early_warnings)
    again = run_specs([arm.setting], arm.runs, stored.info.parts) if force and arm.setting else []
    specs = tuple(dict.fromkeys([*again, *stored.comparison.missing]))
    if not (specs and stored.request):
        return stored
    output.run_job(experiment.worker, TrainJob(experiment.name, specs, force, hardware))
    trained = experiment.answer(stored.request)
    output.warn(*(warning for warning in checks.about_arms(trained.comparison) if warning not in early_warnings))
    return trained
