"""An arm, which is one setting's stored runs or one column of scores, and the settings of the usual arms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache, partial
from itertools import product
from operator import attrgetter
from typing import Self, TypeVar

import numpy as np

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.engine.runs import Shapes
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import (
    DEFAULT_RUNS,
    Constraint,
    Privacy,
    RunSpec,
    Setting,
    run_specs,
)
from dpfair.store.results import Store
from dpfair.store.stored_form import Run, Study
from dpfair.training.boosted_trees import BoostedTrees
from dpfair.training.options import PRESETS, preset_of
from dpfair.training.preset import Preset

STUDY_RUNS = 10
SAME_BUDGET = 1.011
"""How much more one arm may spend than another at the same ε, since each spends 99% to 100% of its budget."""

EPSILON_STOPS = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0)
NOISE_STOPS = (0.5, 0.75, 1.0, 2.0, 4.0, 8.0)

AnyArm = TypeVar("AnyArm", bound="Arm")
FindRun = Callable[[RunSpec], Run | None]


class Role(StrEnum):
    """The part that an arm plays. The values are keys in JSON and in page addresses, so they never change."""

    BASELINE = "baseline"
    """The best network without privacy."""
    BASELINE_DP = "baseline_dp"
    """That network with DP-SGD added."""
    TUNED_DP = "tuned_dp"
    """The best network with DP-SGD."""
    BOOSTED_TREES = "boosted_trees"
    """A strong model without privacy, so that a weak Baseline cannot make privacy look cheap."""
    INCUMBENT = "incumbent"
    """The model that the user runs now, known by its score for each row."""
    UNCONSTRAINED = "unconstrained"
    """The user's setting without its constraint."""
    ALL_INPUTS = "all_inputs"
    """The user's setting with the columns that it drops."""
    NOT_MONOTONE = "not_monotone"
    """The user's scorecard with no column held monotone."""
    SELECTED = "selected"
    """The setting that the user chose."""


STUDY_ROLES = (Role.BASELINE, Role.BASELINE_DP, Role.TUNED_DP)
ARM_NAMES = {
    Role.BASELINE: "Baseline",
    Role.BASELINE_DP: "Baseline + DP",
    Role.TUNED_DP: "Tuned DP",
    Role.BOOSTED_TREES: "Boosted trees",
    Role.INCUMBENT: "Current model",
    Role.UNCONSTRAINED: "Without the constraint",
    Role.ALL_INPUTS: "All inputs",
    Role.NOT_MONOTONE: "Not monotone",
    Role.SELECTED: "Your setting",
}
"""The study's names, which the Study page, the command line and Python use."""
PLAIN_NAMES = {
    Role.BASELINE: "Model without privacy",
    Role.BASELINE_DP: "Untuned private model",
    Role.TUNED_DP: "Default private model",
    Role.BOOSTED_TREES: "Boosted trees",
    Role.INCUMBENT: "Current model",
    Role.UNCONSTRAINED: "Unconstrained model",
    Role.ALL_INPUTS: "Model with all inputs",
    Role.NOT_MONOTONE: "Scorecard that is not monotone",
}
"""The names for a reader who does not know the study, on the other pages and in the report."""


def runs_of(role: Role, preset: str, is_out_of_fold: bool = False) -> int:
    """Return how many runs an arm of a study has. Those of the trees differ little.

    On every row a run is five models, so only the pair that the Overview compares keeps all its runs, and only under
    the study's preset, whose runs differ most.
    """
    is_main_pair = PRESETS[preset].is_published and role in (Role.BASELINE, Role.TUNED_DP)
    return DEFAULT_RUNS if role is Role.BOOSTED_TREES or (is_out_of_fold and not is_main_pair) else STUDY_RUNS


def default_setting(store: Store, info: DatasetInfo, preset: Preset, private: bool, with_sensitive: bool) -> Setting:
    """Return the winner of a preset's search, with or without privacy, or with no study the preset's own default."""
    if study := store.study_for_defaults(info, preset.name):
        return study.winner(private, with_sensitive)
    return preset.default_setting(info.population(private), private, with_sensitive)


def trees_setting(with_sensitive: bool) -> Setting:
    return Setting(BoostedTrees(), None, with_sensitive)


def study_settings(study: Study, with_sensitive: bool = True) -> dict[Role, Setting]:
    """Return the settings of a study's three arms. All but the published one have trees for Baseline + DP."""
    baseline = study.winner(private=False, with_sensitive=with_sensitive)
    tuned = study.winner(private=True, with_sensitive=with_sensitive)
    if not PRESETS[study.preset].is_published:
        return {Role.BASELINE: baseline, Role.TUNED_DP: tuned, Role.BOOSTED_TREES: trees_setting(with_sensitive)}
    baseline_with_dp = replace(baseline, privacy=tuned.privacy).with_privacy(clip_norm=1)
    return {Role.BASELINE: baseline, Role.BASELINE_DP: baseline_with_dp, Role.TUNED_DP: tuned}


def at_epsilon(setting: Setting, epsilon: float) -> Setting:
    return setting.with_privacy(target_epsilon=epsilon, noise_multiplier=None)


def at_noise(setting: Setting, noise: float) -> Setting:
    return setting.with_privacy(target_epsilon=None, noise_multiplier=noise)


def epsilon_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each stop of the ε slider."""
    return [at_epsilon(setting, epsilon) for epsilon in EPSILON_STOPS]


def noise_by_clip_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each pair of stops of the noise and the clip sliders."""
    pairs = product(NOISE_STOPS, preset_of(setting).clip_stops)
    return [at_noise(setting, noise).with_privacy(clip_norm=clip) for noise, clip in pairs]


def slider_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at every position of the sidebar's sliders, and with privacy switched off.

    Unless the preset keeps the private network, switching privacy off gives Baseline, which is trained anyway.
    """
    pairs = product(epsilon_stops(setting), preset_of(setting).clip_stops)
    stops = [*(stop.with_privacy(clip_norm=clip) for stop, clip in pairs), *noise_by_clip_stops(setting)]
    return [replace(setting, privacy=None), *stops] if preset_of(setting).keeps_private_network else stops


@dataclass(frozen=True)
class Arm:
    """Runs that differ only in seed, or one column of a user's own scores."""

    name: str
    """What a reader sees."""
    scores: Scores | None
    """None while any run is ``missing``, and when all of them diverged."""
    setting: Setting | None = None
    """None for a user's own scores."""
    runs: int = 1
    """How many were asked for, diverged ones included."""
    receipt: Receipt | None = None
    missing: tuple[RunSpec, ...] = ()
    diverged: int = 0
    role: Role | None = None
    declared_epsilon: float | None = None
    """What a user says that their own model spent. dpfair cannot check it."""
    column: str = ""
    """For the current model, the column that holds its scores."""
    favoured: Scores | None = None
    """For a column in words such as Approved, 1 for each favourable decision. ``scores`` follow from it."""
    cut_off: float | None = None
    """For an exported model, the score above which it selects, whatever the view."""
    shapes: Sequence[Shapes] = field(default=(), compare=False)
    """For an additive model, each run's."""
    name_is_description: bool = False
    """The name is one such as "Private model", which takes an article in a sentence."""
    id: str = ""
    """It tells the arms of a comparison apart, and stays when one is renamed. By default, its role or name."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or str(self.role or self.name))

    @property
    def privacy(self) -> Privacy | None:
        return self.setting.privacy if self.setting else None

    @property
    def constraint(self) -> Constraint | None:
        return self.setting.constraint if self.setting else None

    @property
    def mention(self) -> str:
        """The arm as it stands inside a sentence."""
        return f"the {self.name.lower()}" if self.name_is_description else self.name

    @property
    def subject(self) -> str:
        """The arm as it stands at the start of a sentence."""
        return f"The {self.name.lower()}" if self.name_is_description else self.name

    def favouring(self, favours_positive: bool) -> Self:
        """Return the arm in which an approval is a predicted yes or, if yes is bad for the person, a predicted no."""
        if not self.favoured:
            return self
        return replace(self, scores=self.favoured if favours_positive else self.favoured.opposite)


@dataclass(frozen=True)
class TrainedArm(Arm):
    """An arm that dpfair trains, and so has a setting."""

    setting: Setting = field(kw_only=True)


def with_plain_name(arm: AnyArm, is_selected: bool) -> AnyArm:
    """Return an arm under ``PLAIN_NAMES``. The selected arm is one arm to the reader, whatever its role."""
    if is_selected and arm.setting and arm.role is not Role.BASELINE:
        name = "Constrained model" if arm.constraint else "Private model" if arm.privacy else "Chosen model"
        return replace(arm, name=name, role=Role.SELECTED, name_is_description=True)
    return replace(arm, name=PLAIN_NAMES[arm.role], name_is_description=True) if arm.role else arm


def load_arm(
    store: Store, info: DatasetInfo, setting: Setting, runs: int, role: Role | None = None, name: str = ""
) -> TrainedArm:
    """Gather a setting's first ``runs`` runs from the store. An arm with a role and no name is named for its role."""
    return gather_arm(partial(store.run, info), info, setting, runs, role, name)


def gather_arm(
    find: FindRun,
    info: DatasetInfo,
    setting: Setting,
    runs: int,
    role: Role | None = None,
    name: str = "",
) -> TrainedArm:
    """Do as ``load_arm`` does, with a function that finds a run."""
    name = name or (ARM_NAMES[role] if role else "")
    stored = {spec: find(spec) for spec in run_specs([setting], runs, info.parts)}
    if missing := tuple(spec for spec, run in stored.items() if run is None):
        return TrainedArm(name, None, setting=setting, runs=runs, missing=missing, role=role)
    models = [run for run in stored.values() if run]
    by_seed = [tuple(model for model in models if model.spec.seed == seed) for seed in range(runs)]
    converged = tuple(parts for parts in by_seed if all(part.logits is not None for part in parts))
    scores = _scores_of(converged, info.test_cells, info.measured_digest) if converged else None
    # The parts' sizes can differ by a row, and so their ε a little.
    receipt = max((part.receipt for part in by_seed[0] if part.receipt), key=attrgetter("epsilon"), default=None)
    diverged = runs - len(converged)
    shapes = [first.shapes for first, *_ in converged if first.shapes]
    return TrainedArm(
        name, scores, setting=setting, runs=runs, receipt=receipt, diverged=diverged, role=role, shapes=shapes
    )


def study_arms(store: Store, info: DatasetInfo, preset: str, with_sensitive: bool) -> list[TrainedArm]:
    """Return the three arms of these rows' study under a preset, or none if there is no study."""
    study = store.study(info, preset)
    settings = study_settings(study, with_sensitive) if study else {}
    return [
        load_arm(store, info, setting, runs_of(role, preset, info.is_out_of_fold), role)
        for role, setting in settings.items()
    ]


def arm_as_shown(
    find: FindRun, info: DatasetInfo, setting: Setting, runs: int, of_study: Sequence[TrainedArm]
) -> TrainedArm:
    """Return the arm that the dashboard shows for a setting.

    A setting that equals a private arm of the study is that arm, shown once and with all its runs.
    """
    for arm in reversed(of_study):
        if arm.setting == setting and runs <= arm.runs:
            if setting.privacy:
                return arm
            runs = arm.runs  # the baseline's own setting: with fewer runs, the two would seem to differ
    return gather_arm(find, info, setting, runs, Role.SELECTED)


@lru_cache(maxsize=2048)
def _scores_of(runs: tuple[tuple[Run, ...], ...], test_cells: tuple[tuple[int, int], ...], digest: str) -> Scores:
    """Join the logits of each run's parts in (group, label) order, and stack the runs.

    The result is cached, because ``Scores`` keeps the AUCs that it has worked out.
    """
    sizes = [np.ravel(part.cells or test_cells) for part in runs[0]]
    cells = np.sum(sizes, axis=0).reshape(-1, 2)
    if len(sizes) == 1:
        whole = [run for (run,) in runs]
        known = [grouping for grouping in whole[0].aucs if all(grouping in run.aucs for run in whole)]
        aucs = {grouping: np.array([run.aucs[grouping] for run in whole]) for grouping in known}
        logits = np.array([run.logits for run in whole], np.float32)
        return Scores(logits, cells, digest, known_aucs=aucs, people=whole[0].people)
    cell_of_row = np.concatenate([np.repeat(np.arange(len(each)), each) for each in sizes])
    logits = np.array([np.concatenate([np.asarray(part.logits) for part in parts]) for parts in runs], np.float32)
    order, people = np.argsort(cell_of_row, kind="stable"), [part.people for part in runs[0] if part.people is not None]
    in_order = np.concatenate(people)[order] if people else None
    return Scores(logits.take(order, axis=1), cells, digest, is_out_of_fold=True, people=in_order)


@lru_cache(maxsize=4)
def prediction_arms(dataset: Dataset) -> tuple[Arm, ...]:
    """Return one arm for each score column of a table of predictions."""
    info, (_, rows) = dataset.info, dataset.split()
    cells, people = np.array(info.test_cells), dataset.people_of_scores(rows)
    arms = []
    for name, column in dataset.features.items():
        scores = Scores(column.to_numpy()[None, rows], cells, info.test_digest, False, info.has_outcome, people=people)
        arms.append(Arm(str(name), scores, favoured=scores if name in info.about.in_words_of_favour else None))
    return tuple(arms)


@lru_cache(maxsize=2)
def incumbent_arm(dataset: Dataset, info: DatasetInfo) -> Arm | None:
    """Return the current model's arm on the rows that ``info`` is measured on, if the dataset has its scores."""
    if dataset.incumbent is None:
        return None
    rows = dataset.measured_positions(info)
    values, people = dataset.incumbent[None, rows], dataset.people_of_scores(rows)
    scores = Scores(values, np.array(info.measured_cells), info.measured_digest, from_dpfair=False, people=people)
    column = dataset.about.incumbent
    favoured = scores if column in dataset.about.in_words_of_favour else None
    return Arm(ARM_NAMES[Role.INCUMBENT], scores, role=Role.INCUMBENT, column=column, favoured=favoured)
