"""An arm's results: the stored runs of one setting, or one column of a user's own scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import Receipt
from dpfair.settings.training import RunSpec, Setting, run_specs
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study.arm_settings import ARM_NAMES, Role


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


def load_arm(
    store: Store, info: DatasetInfo, setting: Setting, runs: int, role: Role | None = None, name: str = ""
) -> Arm:
    """Gather a setting's first ``runs`` runs from the store. An arm with a role and no name is named for its role."""
    name = name or (ARM_NAMES[role] if role else "")
    stored = {spec: store.run(info, spec) for spec in run_specs([setting], runs)}
    if missing := tuple(spec for spec, run in stored.items() if run is None):
        return Arm(name, None, setting, runs, missing=missing, role=role)
    found = [run for run in stored.values() if run]
    converged = tuple(run for run in found if run.logits is not None)
    scores = _scores_of(converged, info.test_cells) if converged else None
    return Arm(name, scores, setting, runs, found[0].receipt, diverged=runs - len(converged), role=role)


@lru_cache(maxsize=2048)
def _scores_of(runs: tuple[Run, ...], cells: tuple[tuple[int, int], ...]) -> Scores:
    """Stack the runs' logits. The result is cached, because ``Scores`` keeps the AUCs that it has worked out."""
    return Scores(np.array([run.logits for run in runs], dtype=np.float32), np.array(cells), runs[0].test_digest)


@lru_cache(maxsize=4)
def prediction_arms(dataset: Dataset) -> tuple[Arm, ...]:
    """Return one arm for each score column of a table of predictions."""
    info, (_, rows) = dataset.info, dataset.split()
    cells = np.array(info.test_cells)
    return tuple(
        Arm(str(name), Scores(column.to_numpy()[None, rows], cells, info.test_digest, from_dpfair=False))
        for name, column in dataset.features.items()
    )
