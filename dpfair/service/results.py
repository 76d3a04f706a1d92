"""Loading stored results as arms and comparisons, and saving a report on them.

Nothing here trains: an arm lists the runs that it lacks.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from dpfair.analysis import answer, claims, exposure, remedies, tradeoffs
from dpfair.analysis.answer import MainComparison
from dpfair.analysis.arms import Arm, Role, at_epsilon, epsilon_stops, incumbent_arm, prediction_arms
from dpfair.analysis.arms import load_arm as load_stored_arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.analysis.remedies import Remedies, tolerance_stops
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.jobs import study
from dpfair.jobs.slot import JobSlot
from dpfair.service import guarantee
from dpfair.settings.clipping import STANDARD_RULE
from dpfair.settings.setting import (
    DEFAULT_EPSILON,
    EPSILON_LIMITS,
    IMPROVED,
    PRESETS,
    STUDY,
    Constraint,
    Setting,
    run_specs,
)
from dpfair.settings.view import View
from dpfair.store import datasets, files
from dpfair.store.stored_form import Study
from dpfair.store.workspace import Workspace


def load_comparison(
    workspace: Workspace,
    info: DatasetInfo,
    setting: Setting | None,
    runs: int,
    view: View,
    baseline: str = Role.BASELINE,
) -> MainComparison:
    """Return a setting beside the baseline and the study's arms. A table of predictions has no setting."""
    if setting is None:
        return compare_predictions(datasets.load(workspace, info.about.name), view)
    main = answer.main_comparison(workspace.store, info, setting, runs, view)
    return main.beside(load_incumbent(workspace, info), baseline)


def load_incumbent(workspace: Workspace, info: DatasetInfo) -> Arm | None:
    """Return the current model's arm, if the dataset was added with its scores."""
    return incumbent_arm(datasets.load(workspace, info.about.name), info) if info.about.incumbent else None


def compare_predictions(dataset: Dataset, view: View) -> MainComparison:
    """Return the score columns of a table of predictions, with the first as the baseline and the last selected."""
    arms = prediction_arms(dataset)
    return MainComparison(Comparison(dataset.info, arms, view), arms[-1])


def load_setting_alone(workspace: Workspace, info: DatasetInfo, setting: Setting, runs: int, view: View) -> Comparison:
    """Return a comparison of one setting's runs alone."""
    arm = load_arm(workspace, info, setting, runs, Role.SELECTED)
    return Comparison(info, [arm], view, load_study_arms(workspace, info, setting))


def load_setting(
    workspace: Workspace, info: DatasetInfo, setting: Setting, runs: int, view: View, baseline: str | None
) -> Comparison:
    """Return one setting's runs, after the same without its constraint and the current model, if there are those.

    A baseline goes first only if one is named or its selection rate must be matched. Otherwise the current model does.
    """
    comparison = load_setting_alone(workspace, info, setting, runs, view)
    arms = list(comparison.arms)
    if setting.constraint:
        arms.insert(0, load_arm(workspace, info, setting.unconstrained, runs, Role.UNCONSTRAINED))
    if baseline is None and view.matches_baseline:
        baseline = Role.BASELINE
    if baseline and baseline != Role.INCUMBENT:
        arms.insert(0, load_comparison(workspace, info, setting, runs, view, baseline).all_arms.baseline)
    incumbent = load_incumbent(workspace, info)
    return answer.with_baseline(replace(comparison, arms=arms), incumbent, baseline or Role.INCUMBENT)


def load_study_arms(workspace: Workspace, info: DatasetInfo, like: Setting) -> list[Arm]:
    """Return the three arms of these rows' study with a setting's preset and inputs, or none if there is none."""
    return answer.study_arms(workspace.store, info, workspace.store.study(info, like.preset), like.with_sensitive)


def load_arm(
    workspace: Workspace, info: DatasetInfo, setting: Setting, runs: int, role: Role | None = None, name: str = ""
) -> Arm:
    return load_stored_arm(workspace.store, info, setting, runs, role, name)


def load_arms(workspace: Workspace, info: DatasetInfo, settings: Iterable[Setting], runs: int) -> list[Arm]:
    return [load_arm(workspace, info, setting, runs) for setting in settings]


def is_trained(workspace: Workspace, info: DatasetInfo, setting: Setting, runs: int) -> bool:
    return all(workspace.store.has(info, spec) for spec in run_specs([setting], runs, info.parts))


def trained_values(workspace: Workspace, info: DatasetInfo, setting: Setting, name: str) -> set[float]:
    """Return the values of one privacy option at which the local cache has a run of this setting."""

    def all_else(each: Setting) -> dict[str, object]:
        return {**vars(each), "privacy": {**vars(each.privacy), name: None}}

    wanted = all_else(setting)
    alike = [each for each in workspace.local_store.settings(info) if each.privacy and all_else(each) == wanted]
    return {getattr(each.privacy, name) for each in alike} - {None}


def load_epsilon_stops(workspace: Workspace, info: DatasetInfo, setting: Setting, runs: int) -> dict[str, list[Arm]]:
    """Return, for each preset, an arm at each stop of the ε slider: of this setting, and of the other's default."""
    stops = {}
    for preset in PRESETS:
        default = answer.default_setting(workspace.store, info, setting.with_sensitive, preset)
        stops[preset] = load_arms(
            workspace, info, epsilon_stops(setting if preset == setting.preset else default), runs
        )
    return stops


def load_every_arm(workspace: Workspace, info: DatasetInfo, like: Setting, runs: int) -> list[Arm]:
    """Return an arm for every stored setting that can stand in for this one, as the dashboard would show it."""
    return tradeoffs.stored_arms(workspace.store, info, like, runs)


def load_clipping_rules(workspace: Workspace, info: DatasetInfo, setting: Setting, view: View) -> Comparison | None:
    """Return the clipping rules side by side, standard first, or None if they have not been compared."""
    arms = remedies.load_rules(workspace.store, info, setting)
    return Comparison(info, arms, view) if arms else None


def load_remedies(
    workspace: Workspace, comparison: Comparison, setting: Setting, wanted: Constraint, runs: int
) -> Remedies:
    """Return the remedies for a private setting. A constraint starts from the improved network at the same ε."""
    store, info, setting = workspace.store, comparison.info, setting.unconstrained
    of_study = load_study_arms(workspace, info, setting)
    as_shown = answer.arm_as_shown(partial(store.run, info), info, setting, runs, of_study)
    no_remedy = replace(as_shown, name="No remedy")
    start = setting.with_privacy(clipping=STANDARD_RULE)
    if setting.preset != IMPROVED and setting.privacy:
        receipt = None if setting.privacy.target_epsilon else guarantee.receipt_of(workspace, info, no_remedy)
        spent = float(f"{receipt.epsilon:.3g}") if receipt else DEFAULT_EPSILON
        spent = min(max(spent, EPSILON_LIMITS[0]), EPSILON_LIMITS[1])
        start = answer.default_setting(store, info, setting.with_sensitive, IMPROVED)
        start = at_epsilon(start, setting.privacy.target_epsilon or spent).with_privacy(delta=setting.privacy.delta)
    constrained = [
        load_arm(workspace, info, each, runs, name=f"With the constraint ({position + 1})")
        for position, each in enumerate(tolerance_stops(start, wanted))
    ]
    without = load_arm(workspace, info, start, runs, Role.UNCONSTRAINED)
    rules = remedies.load_rules(store, info, setting)
    return Remedies(comparison, wanted, no_remedy, without, constrained, rules)


def load_attack(workspace: Workspace, main: MainComparison) -> Attack | None:
    """Return what is stored of the attack on Baseline, the boosted trees and the selected arm, if that is private."""
    if not (main.selected_arm.setting and main.selected_arm.setting.privacy):
        return None
    comparison = main.all_arms
    arms = [comparison.arm_in_role(Role.BASELINE), comparison.arm_in_role(Role.BOOSTED_TREES), main.selected_arm]
    return exposure.load_attack(workspace.store, comparison.info, arms, comparison.view)


def load_study(workspace: Workspace, info: DatasetInfo, preset: str = STUDY) -> Study | None:
    return workspace.store.study(info, preset)


def load_deeper_study(workspace: Workspace, info: DatasetInfo, preset: str = STUDY) -> Study | None:
    """Return a study with a deeper search than the one in use, if a shallower Retrain has replaced one."""
    return workspace.store.deeper_study(info, preset)


def go_back_to_deeper_study(workspace: Workspace, info: DatasetInfo, preset: str = STUDY) -> None:
    """Put the deeper study in use again, unless a job is running. Its runs were never removed."""
    workspace.require_writable("changing the study")
    with JobSlot(workspace.cache_dir).claimed():
        if deeper := load_deeper_study(workspace, info, preset):
            workspace.store.save_study(info, deeper)


def has_whole_study(workspace: Workspace, info: DatasetInfo, depth: str, preset: str = STUDY) -> bool:
    """Say whether this version of a dataset has a study, with all its runs, whose search was at least this deep."""
    return study.is_stored(workspace.store, info, depth, preset)


def load_study_comparison(
    workspace: Workspace, info: DatasetInfo, study: Study, view: View, with_sensitive: bool = True
) -> Comparison:
    """Return the study's three arms."""
    return answer.study_comparison(workspace.store, info, study, view, with_sensitive)


def load_study_beside_incumbent(
    workspace: Workspace, info: DatasetInfo, study: Study, view: View, with_sensitive: bool, baseline: str
) -> Comparison:
    """Return the study's three arms and the current model, with the arm in the role ``baseline`` first."""
    comparison = load_study_comparison(workspace, info, study, view, with_sensitive)
    if baseline == Role.BOOSTED_TREES and study.preset == STUDY:
        trees = answer.trees_arm(workspace.store, info, with_sensitive)
        comparison = replace(comparison, arms=[trees, *comparison.arms])
    return answer.with_baseline(comparison, load_incumbent(workspace, info), baseline)


def load_public_studies(workspace: Workspace, preferred: DatasetInfo) -> dict[DatasetInfo, Study]:
    """Return each built-in dataset's study: of the ``preferred`` version, or else a local or a shipped one."""
    studies = {}
    for name in CATALOG:
        versions = workspace.store.infos(name)
        if preferred.about.name == name:
            versions.append(preferred)
        for info in reversed(versions):
            if study := workspace.store.study(info):
                studies[info] = study
                break
    return studies


def check_claims(workspace: Workspace, studies: Mapping[DatasetInfo, Study]) -> list[claims.ClaimResult]:
    """Test the claims of the study's article against these studies' runs."""
    return claims.check_claims(workspace.store, studies)


def save_report(report: str, file: Path) -> None:
    """Write a report to the user's file, whole or not at all."""
    files.replace_users_file(file, report.encode())
