"""An arm's results: the stored runs of one setting, or one column of a user's own scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import attrgetter

import numpy as np

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import Receipt
from dpfair.settings.training import RunSpec, Setting, run_specs
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study.arm_settings import ARM_NAMES, Role

FindRun = Callable[[RunSpec], Run | None]


@dataclass(frozen=True)
class Arm:
    """Runs that differ only in seed, or one column of a user's own scores."""

    name: str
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
    name_is_description: bool = False
    """The name is one such as "Private model", which takes an article in a sentence."""

    @property
    def mention(self) -> str:
        """The arm as it stands inside a sentence."""
        return f"the {self.name.lower()}" if self.name_is_description else self.name

    @property
    def subject(self) -> str:
        """The arm as it stands at the start of a sentence."""
        return f"The {self.name.lower()}" if self.name_is_description else self.name

    def favouring(self, favours_positive: bool) -> "Arm":
        """Return the arm in which an approval is a predicted yes or, if yes is bad for the person, a predicted no."""
        if not self.favoured:
            return self
        return replace(self, scores=self.favoured if favours_positive else self.favoured.opposite)


def load_arm(
    store: Store, info: DatasetInfo, setting: Setting, runs: int, role: Role | None = None, name: str = ""
) -> Arm:
    """Gather a setting's first ``runs`` runs from the store. An arm with a role and no name is named for its role."""
    return gather_arm(partial(store.run, info), info, setting, runs, role, name)


def gather_arm(
    find: FindRun,
    info: DatasetInfo,
    setting: Setting,
    runs: int,
    role: Role | None = None,
    name: str = "",
) -> Arm:
    """Do as ``load_arm`` does, with a function that finds a run."""
    name = name or (ARM_NAMES[role] if role else "")
    stored = {spec: find(spec) for spec in run_specs([setting], runs, info.parts)}
    if missing := tuple(spec for spec, run in stored.items() if run is None):
        return Arm(name, None, setting, runs, missing=missing, role=role)
    models = [run for run in stored.values() if run]
    by_seed = [tuple(model for model in models if model.spec.seed == seed) for seed in range(runs)]
    converged = tuple(parts for parts in by_seed if all(part.logits is not None for part in parts))
    scores = _scores_of(converged, info.test_cells, info.measured_digest) if converged else None
    # The parts' sizes can differ by a row, and so their ε a little.
    receipt = max((part.receipt for part in by_seed[0] if part.receipt), key=attrgetter("epsilon"), default=None)
    return Arm(name, scores, setting, runs, receipt, diverged=runs - len(converged), role=role)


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
        return Scores(np.array([run.logits for run in whole], np.float32), cells, digest, known_aucs=aucs)
    cell_of_row = np.concatenate([np.repeat(np.arange(len(each)), each) for each in sizes])
    logits = np.array([np.concatenate([np.asarray(part.logits) for part in parts]) for parts in runs], np.float32)
    in_order = logits.take(np.argsort(cell_of_row, kind="stable"), axis=1)
    return Scores(in_order, cells, digest, is_out_of_fold=True)


@lru_cache(maxsize=4)
def prediction_arms(dataset: Dataset) -> tuple[Arm, ...]:
    """Return one arm for each score column of a table of predictions."""
    info, (_, rows) = dataset.info, dataset.split()
    cells = np.array(info.test_cells)
    arms = []
    for name, column in dataset.features.items():
        scores = Scores(column.to_numpy()[None, rows], cells, info.test_digest, False, info.has_outcome)
        arms.append(Arm(str(name), scores, favoured=scores if name in info.about.in_words_of_favour else None))
    return tuple(arms)


@lru_cache(maxsize=2)
def incumbent_arm(dataset: Dataset, info: DatasetInfo) -> Arm | None:
    """Return the current model's arm on the rows that ``info`` is measured on, if the dataset has its scores."""
    if dataset.incumbent is None:
        return None
    values = dataset.incumbent[None, dataset.measured_positions(info)]
    scores = Scores(values, np.array(info.measured_cells), info.measured_digest, from_dpfair=False)
    column = dataset.about.incumbent
    favoured = scores if column in dataset.about.in_words_of_favour else None
    return Arm(ARM_NAMES[Role.INCUMBENT], scores, role=Role.INCUMBENT, column=column, favoured=favoured)
