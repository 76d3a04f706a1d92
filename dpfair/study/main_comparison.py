"""Which stored arms stand side by side: the study's three, or those and the setting that the user chose."""

from dataclasses import dataclass

from dpfair.data.dataset import DatasetInfo
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.study.arm import Arm, load_arm
from dpfair.study.arm_settings import STUDY_RUNS, Role, baseline_setting, study_settings
from dpfair.study.comparison import Comparison
from dpfair.study.protocol import study_for_defaults


@dataclass(frozen=True)
class MainComparison:
    """What the Overview is about: every arm that could be shown, and the one that the user chose."""

    all_arms: Comparison
    selected_arm: Arm

    @property
    def against_baseline(self) -> Comparison:
        """The baseline and the selected arm alone."""
        return self.all_arms.only([self.selected_arm.name])

    @property
    def other_arms(self) -> list[Arm]:
        """Every arm but the baseline and the selected one."""
        return [arm for arm in self.all_arms.arms[1:] if arm is not self.selected_arm]


def study_comparison(
    store: Store, info: DatasetInfo, study: Study, view: View, with_sensitive: bool = True
) -> Comparison:
    """Return the study's three arms."""
    settings = study_settings(study, with_sensitive)
    return Comparison(
        info, [load_arm(store, info, setting, STUDY_RUNS, role) for role, setting in settings.items()], view
    )


def main_comparison(store: Store, info: DatasetInfo, setting: Setting, runs: int, view: View) -> MainComparison:
    """Return the baseline, the study's other arms if these rows have a study, and the user's setting.

    A setting that equals a private arm of the study is that arm, shown once and with all its runs.
    """
    if study := store.study(info):
        arms = list(study_comparison(store, info, study, view, setting.with_sensitive).arms)
    else:
        baseline = baseline_setting(info, study_for_defaults(store, info), setting.with_sensitive)
        arms = [load_arm(store, info, baseline, runs, Role.BASELINE)]
    for arm in reversed(arms[1:]):
        if arm.setting == setting and runs <= STUDY_RUNS:
            return MainComparison(Comparison(info, arms, view), arm)
    if setting == arms[0].setting:  # the baseline's own setting: with fewer runs, the two would seem to differ
        runs = max(runs, arms[0].runs)
    selected = load_arm(store, info, setting, runs, Role.SELECTED)
    return MainComparison(Comparison(info, [*arms, selected], view), selected)
