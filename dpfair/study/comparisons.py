"""Which stored arms stand side by side."""

from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import DatasetInfo
from dpfair.specs import Setting, View
from dpfair.store.records import Study
from dpfair.store.results import Store
from dpfair.study.arm_results import load_arm
from dpfair.study.arms import BASELINE, STUDY_RUNS, YOURS, baseline, study_arms
from dpfair.study.comparison import Comparison
from dpfair.study.protocol import stored_winners


def study_comparison(
    store: Store, info: DatasetInfo, study: Study, view: View, with_protected: bool = True
) -> Comparison:
    settings = study_arms(study, with_protected)
    return Comparison(info, [load_arm(store, info, *named, STUDY_RUNS) for named in settings.items()], view)


def public_studies(store: Store, preferred: DatasetInfo) -> list[tuple[DatasetInfo, Study]]:
    """Each built-in dataset's study: on the ``preferred`` rows, or else on the latest rows that have one."""
    infos = [*(info for name in CATALOG for info in store.infos(name)), preferred]
    found = {info.about.name: (info, study) for info in infos if (study := store.study(info))}
    return [found[name] for name in CATALOG if name in found]


def main_comparison(store: Store, info: DatasetInfo, setting: Setting, runs: int, view: View) -> tuple[Comparison, str]:
    """Baseline, the study's other arms and Your setting; and the name under which Your setting stands.

    Where it equals a private arm of the study, it is that arm, shown once, with all its runs.
    """
    study = stored_winners(store, info)
    settings = {BASELINE: baseline(info, study, setting.with_protected)}
    if study and store.study(info):
        settings = study_arms(study, setting.with_protected)
    their_runs = STUDY_RUNS if len(settings) > 1 else runs
    arms = [load_arm(store, info, *named, their_runs) for named in settings.items()]
    for arm in reversed(arms[1:]):
        if arm.setting == setting and runs <= STUDY_RUNS:
            return Comparison(info, arms, view), arm.name
    if setting == arms[0].setting:
        runs = max(runs, their_runs)
    return Comparison(info, [*arms, load_arm(store, info, YOURS, setting, runs)], view), YOURS
