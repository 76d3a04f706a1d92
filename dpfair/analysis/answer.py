"""Which stored arms stand side by side: the study's three, or those and the setting that the user chose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dpfair.analysis.arms import (
    EPSILON_STOPS,
    PLAIN_NAMES,
    SAME_BUDGET,
    Arm,
    FindRun,
    Role,
    at_epsilon,
    baseline_setting,
    gather_arm,
    load_arm,
    plain_name_of_selected,
    private_setting,
    runs_of,
    study_settings,
    trees_setting,
)
from dpfair.analysis.comparison import Comparison
from dpfair.data.dataset import DatasetInfo
from dpfair.settings.setting import DEFAULT_RUNS, IMPROVED, Setting
from dpfair.settings.view import View
from dpfair.store.results import Store
from dpfair.store.stored_form import Study


@dataclass(frozen=True)
class MainComparison:
    """What the Overview is about: every arm that could be shown, and the one that the user chose."""

    all_arms: Comparison
    selected_arm: Arm

    @property
    def extra_arms(self) -> dict[str, Arm]:
        """Every arm but the baseline and the selected one, by its role or, for a user's own scores, its position."""
        others = [arm for arm in self.all_arms.arms[1:] if arm.name != self.selected_arm.name]
        return {str(arm.role or position): arm for position, arm in enumerate(others)}

    @property
    def usual_extra_arms(self) -> list[str]:
        """The keys of the extra arms that are shown unasked: a user's own scores, and what a cost is taken from."""
        roles = Role.BASELINE, Role.UNCONSTRAINED
        return [key for key, arm in self.extra_arms.items() if not arm.setting or arm.role in roles]

    def beside(self, incumbent: Arm | None, baseline: str) -> "MainComparison":
        """Return the comparison with the current model, if there is one, and with the arm in this role first."""
        return replace(self, all_arms=with_baseline(self.all_arms, incumbent, baseline))

    def in_plain_words(self) -> "MainComparison":
        """Return the comparison under ``PLAIN_NAMES``. The selected arm is one arm to the reader, whatever its role."""

        def renamed(arm: Arm) -> Arm:
            if arm.setting and arm.name == self.selected_arm.name and arm.role is not Role.BASELINE:
                name = plain_name_of_selected(arm.setting)
                return replace(arm, name=name, role=Role.SELECTED, name_is_description=True)
            return replace(arm, name=PLAIN_NAMES[arm.role], name_is_description=True) if arm.role else arm

        arms = [renamed(arm) for arm in self.all_arms.arms]
        of_study = [replace(renamed(arm), role=arm.role) for arm in self.all_arms.study_arms]
        return MainComparison(replace(self.all_arms, arms=arms, study_arms=of_study), renamed(self.selected_arm))

    def showing(self, extra_arms: Collection[str] = ()) -> Comparison:
        """Return the comparison of the baseline, the selected arm and the extra arms with these keys."""
        names = [arm.name for key, arm in self.extra_arms.items() if key in extra_arms]
        return self.all_arms.only([self.selected_arm.name, *names])


def with_baseline(comparison: Comparison, incumbent: Arm | None, baseline: str) -> Comparison:
    """Put the current model before the last arm, if there is one, and then the arm in this role first."""
    arms = list(comparison.arms)
    if incumbent:
        arms.insert(-1, incumbent)
    return replace(comparison, arms=sorted(arms, key=lambda arm: arm.role != baseline))


def study_arms(store: Store, info: DatasetInfo, study: Study | None, with_sensitive: bool = True) -> list[Arm]:
    """Return the study's three arms, or none if there is no study."""
    if not study:
        return []
    settings = study_settings(study, with_sensitive)
    return [
        load_arm(store, info, setting, runs_of(role, study.preset, info.is_out_of_fold), role)
        for role, setting in settings.items()
    ]


def study_comparison(
    store: Store, info: DatasetInfo, study: Study, view: View, with_sensitive: bool = True
) -> Comparison:
    """Return the study's three arms side by side."""
    arms = study_arms(store, info, study, with_sensitive)
    return Comparison(info, arms, view, study_arms=arms)


def main_comparison(store: Store, info: DatasetInfo, setting: Setting, runs: int, view: View) -> MainComparison:
    """Return the baseline, the other arms of its preset's study if there is one, the trees, and the user's setting."""
    of_study = study_arms(store, info, store.study(info, setting.preset), setting.with_sensitive)
    if info.is_out_of_fold:  # more runs narrow an interval only if both arms have them
        of_study = [
            load_arm(store, info, arm.setting, max(runs, arm.runs), arm.role) for arm in of_study if arm.setting
        ]
    arms = list(of_study)
    if not arms:
        defaults = store.study_for_defaults(info, setting.preset)
        baseline = baseline_setting(info, defaults, setting.with_sensitive, setting.preset)
        arms.append(load_arm(store, info, baseline, runs, Role.BASELINE))
    if not any(arm.role is Role.BOOSTED_TREES for arm in arms):
        arms.append(trees_arm(store, info, setting.with_sensitive))
    selected = arm_as_shown(partial(store.run, info), info, setting, runs, of_study)
    if setting.preset == IMPROVED and (selected.setting, selected.runs) == (arms[0].setting, arms[0].runs):
        selected = arms[0]  # with privacy switched off, there is nothing to set beside Baseline
    if setting.constraint:
        arms.append(load_arm(store, info, setting.unconstrained, runs, Role.UNCONSTRAINED))
    if selected.role is Role.SELECTED:
        arms.append(selected)
    return MainComparison(Comparison(info, arms, view, of_study, improved_pair(store, info, selected)), selected)


def trees_arm(store: Store, info: DatasetInfo, with_sensitive: bool) -> Arm:
    return load_arm(store, info, trees_setting(with_sensitive), DEFAULT_RUNS, Role.BOOSTED_TREES)


def default_setting(store: Store, info: DatasetInfo, with_sensitive: bool, preset: str) -> Setting:
    """Return a preset's private setting before any change by the user."""
    return private_setting(info, store.study_for_defaults(info, preset), with_sensitive, preset)


def improved_pair(store: Store, info: DatasetInfo, selected: Arm) -> tuple[Arm, ...]:
    """For a private arm of the study's network, return the improved Baseline and private arm, if both are stored.

    The private one is at the largest stop of the ε slider that spends no more than the selected arm.
    """
    if not (selected.setting and selected.receipt) or selected.setting.preset == IMPROVED:
        return ()
    stops = [epsilon for epsilon in EPSILON_STOPS if epsilon <= SAME_BUDGET * selected.receipt.epsilon]
    if not stops:
        return ()
    with_sensitive = selected.setting.with_sensitive
    baseline = baseline_setting(info, store.study_for_defaults(info, IMPROVED), with_sensitive, IMPROVED)
    private = at_epsilon(default_setting(store, info, with_sensitive, IMPROVED), stops[-1])
    of_study = study_arms(store, info, store.study(info, IMPROVED), with_sensitive)
    find = partial(store.run, info)
    pair = [arm_as_shown(find, info, setting, DEFAULT_RUNS, of_study) for setting in (baseline, private)]
    is_as_strong = pair[1].receipt and pair[1].receipt.delta <= selected.receipt.delta
    return tuple(pair) if is_as_strong and all(arm.scores for arm in pair) else ()


def arm_as_shown(find: FindRun, info: DatasetInfo, setting: Setting, runs: int, of_study: Sequence[Arm]) -> Arm:
    """Return the arm that the dashboard shows for a setting.

    A setting that equals a private arm of the study is that arm, shown once and with all its runs.
    """
    for arm in reversed(of_study):
        if arm.setting == setting and runs <= arm.runs:
            if setting.privacy:
                return arm
            runs = arm.runs  # the baseline's own setting: with fewer runs, the two would seem to differ
    return gather_arm(find, info, setting, runs, Role.SELECTED)
