"""The job behind "Run the attack": train pairs of models on halves of the rows, and store who they give away."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import Plan, Workload, training_workload
from dpfair.jobs.progress import Progress
from dpfair.models.registry import kind_of
from dpfair.privacy.membership import FEWEST_PAIRS, PAIRS, first_half
from dpfair.privacy.receipt import Receipt
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec, Setting
from dpfair.store import datasets
from dpfair.store.budgets import receipt_for
from dpfair.store.results import Store
from dpfair.store.workspace import Workspace
from dpfair.study import exposure

_SHARE_OF_A_RUN = 0.75  # a model trains on five eighths of the usual rows, and scores all
_SECONDS_A_CELL = 3e-7  # for preparing each model's rows
_FEWEST_OF_A_LABEL = 20
_BYTES_A_ROW = 16 * 8 * PAIRS

PairResult = tuple[int, np.ndarray | None]


@dataclass(frozen=True)
class AttackJob(DatasetJob):
    """Each setting's result is stored as soon as it is whole."""

    kind = "attack"
    title = "Attacking"

    settings: tuple[Setting, ...]
    force: bool = False
    hardware: Hardware = field(default_factory=Hardware)

    def plan(self, workspace: Workspace) -> Plan:
        info = datasets.load(workspace, self.dataset).info
        return Plan.of(workspace, [_workload(info, each) for each in self._to_attack(workspace, info)], self.hardware)

    def run(self, workspace: Workspace, progress: Progress) -> None:
        dataset, store = datasets.load(workspace, self.dataset), workspace.store
        if np.bincount(dataset.labels).min() < _FEWEST_OF_A_LABEL:
            raise SettingError(
                f"The attack needs {_FEWEST_OF_A_LABEL} rows of each outcome, so that every half has both."
            )
        for setting in self._to_attack(workspace, dataset.info):
            work, pairs = _workload(dataset.info, setting).work, {}
            for pair, logits in train_pairs(store, dataset, setting, progress.plan.workers, self.hardware):
                progress.advance(2, work / PAIRS)
                if logits is not None:
                    pairs[pair] = logits
            if len(pairs) < FEWEST_PAIRS:
                raise SettingError(f"Training diverged, so there is nothing to attack: {setting.describe()}.")
            when_in, when_out = np.stack([pairs[pair] for pair in sorted(pairs)], axis=1)
            result = exposure.summed_up(
                dataset, when_in, when_out, receipt_for(store, setting, len(dataset.labels) // 2)
            )
            store.save_info(dataset.info)
            store.save_setting_result(dataset.info, exposure.TOPIC, setting, result)

    def _to_attack(self, workspace: Workspace, info: DatasetInfo) -> list[Setting]:
        is_stored = partial(workspace.store.setting_result, info, exposure.TOPIC)
        return [setting for setting in dict.fromkeys(self.settings) if self.force or not is_stored(setting)]


def _workload(info: DatasetInfo, setting: Setting) -> Workload:
    run = training_workload(info, [[RunSpec(setting)]], store=None)
    work = 2 * PAIRS * (_SHARE_OF_A_RUN * run.work + _SECONDS_A_CELL * info.rows * len(info.columns))
    memory = run.memory + _BYTES_A_ROW * info.rows
    return Workload(remaining=2 * PAIRS, work=work, overhead=run.serial, memory=memory)


def train_pairs(
    store: Store, dataset: Dataset, setting: Setting, workers: int, hardware: Hardware
) -> Iterator[PairResult]:
    """Yield each pair's number with its logits, as ``_train_pair`` gives them, in any order."""
    from dpfair.jobs import cluster, pool  # the dashboard can start without joblib

    receipt = receipt_for(store, setting, len(dataset.labels) // 2)
    calls = (partial(_train_pair, dataset, setting, receipt, pair, hardware.device) for pair in range(PAIRS))
    return cluster.run_on_cluster(hardware.scheduler, calls) if hardware.scheduler else pool.run_in_pool(workers, calls)


def _train_pair(dataset: Dataset, setting: Setting, receipt: Receipt | None, pair: int, device: str) -> PairResult:
    """Return each row's logit for its true label, under the model that saw it and the other; None if diverged."""
    half, kind = first_half(len(dataset.labels), pair), kind_of(setting)
    logits = np.empty((2, len(half)))
    for side, trained_on in enumerate((half, ~half)):
        rows = dataset.scoring_all(trained_on)
        plan = RunPlan.from_receipt(setting, 2 * pair + side, receipt)
        (fitted,) = kind.fit(kind.prepare(rows, setting.with_sensitive, None), [plan], device, ignore_progress)
        if fitted.logits is None:
            return pair, None
        logits[side, rows.split()[1]] = fitted.logits
    logits *= np.where(dataset.labels, 1, -1)
    return pair, np.where(half, logits, logits[::-1])


KIND = AttackJob
