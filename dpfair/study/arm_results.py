"""Stored runs, gathered into arms."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import Receipt
from dpfair.specs import RunSpec, Setting
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study import arms


@dataclass(frozen=True)
class Arm:
    """Runs that differ only in seed, or one column of a user's own scores."""

    name: str
    scores: Scores | None
    """None while any run is ``missing``, and when all of them diverged."""
    setting: Setting | None = None
    runs: int = 1
    """How many were asked for, diverged ones included."""
    receipt: Receipt | None = None
    missing: tuple[RunSpec, ...] = ()
    diverged: int = 0

    def describe(self) -> str:
        if not self.setting:
            return "your own scores"
        return f"{self.setting.describe()}; {self.runs} run{'' if self.runs == 1 else 's'}"

    @property
    def divergence(self) -> str | None:
        if not self.diverged:
            return None
        which = f"{self.diverged} of its runs diverged and are left out" if self.scores else "every run diverged"
        return f"{self.name}: {which}. Try a lower learning rate."


def load_arm(store: Store, info: DatasetInfo, name: str, setting: Setting, runs: int) -> Arm:
    stored = {spec: store.run(info, spec) for spec in arms.specs([setting], runs)}
    if missing := tuple(spec for spec, run in stored.items() if run is None):
        return Arm(name, None, setting, runs, missing=missing)
    found = [run for run in stored.values() if run]
    sound = tuple(run for run in found if run.logits is not None)
    scores = _scores(sound, info.test_cells) if sound else None
    return Arm(name, scores, setting, runs, found[0].receipt, diverged=runs - len(sound))


@lru_cache(maxsize=2048)
def _scores(runs: tuple[Run, ...], cells: tuple[tuple[int, int], ...]) -> Scores:
    """Kept by the runs' identity, because ``Scores`` remembers its rankings."""
    return Scores(np.array([run.logits for run in runs], dtype=np.float32), np.array(cells), runs[0].test_digest)


@lru_cache(maxsize=4)
def prediction_arms(dataset: Dataset) -> tuple[Arm, ...]:
    """One arm for each score column of a table of predictions."""
    info, rows = dataset.info, dataset.split()[1]
    return tuple(
        Arm(str(name), Scores(column.to_numpy()[None, rows], np.array(info.test_cells), info.test_digest, False))
        for name, column in dataset.features.items()
    )
