"""Training runs of any kind of model on one dataset, and storing each stack as soon as it is finished."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import Dataset
from dpfair.engine.runs import Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.errors import ReadOnlyError
from dpfair.jobs import stacks
from dpfair.jobs.plan import ACCOUNTING_SECONDS, Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.models.base import ModelKind
from dpfair.models.registry import kind_of
from dpfair.privacy.receipt import Receipt
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec, Setting
from dpfair.store.budgets import receipt_for, stored_receipt
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study.search import fit_metrics

T = TypeVar("T")


@dataclass(frozen=True)
class _FitTask:
    """All that a process of the pool needs to train one stack."""

    number: int
    kind: ModelKind
    rows: Any
    plans: Sequence[RunPlan]
    device: str

    def run(self, on_progress: OnProgress) -> tuple[int, list[Fitted]]:
        """Return the trained runs with the stack's number, since stacks finish in any order."""
        return self.number, self.kind.fit(self.rows, self.plans, self.device, on_progress)


@dataclass
class _StackMeter:
    """Passes one stack's progress on to the job's."""

    progress: Progress | None
    work: float
    share: float = 0.0

    def reach(self, share: float, fits: int = 0) -> None:
        if self.progress:
            self.progress.advance(fits, (share - self.share) * self.work)
        self.share = share


@dataclass(frozen=True)
class Runner:
    """Trains into a store. In a job, ``progress`` is kept up to date, and its plan says how many cores to use."""

    store: Store
    dataset: Dataset
    hardware: Hardware = field(default_factory=Hardware)
    progress: Progress | None = None

    def ensure_trained(self, specs: Sequence[RunSpec]) -> None:
        """Train those of the runs that the store lacks."""
        self.train([spec for spec in dict.fromkeys(specs) if not self.store.has(self.dataset.info, spec)])

    def train(self, specs: Sequence[RunSpec]) -> None:
        """Train the runs, whether or not they are stored."""
        if not specs:
            return
        if self.store.read_only:
            raise ReadOnlyError("training")
        info, plan = self.dataset.info, self._plan(specs)
        train_rows = {
            (part, fold): len(self._holding_out(part).split(fold)[0])
            for part, fold in {(spec.part, spec.fold) for spec in specs}
        }
        receipts = {spec: self._receipt(spec.setting, train_rows[spec.part, spec.fold]) for spec in specs}
        to_train = stacks.make_stacks(info, specs, plan.workers * plan.threads)
        meters = [_StackMeter(self.progress, stacks.work(info, stack)) for stack in to_train]
        in_this_process = plan.workers == 1 and not self.hardware.scheduler
        calls = (
            partial(task.run, meters[task.number].reach if in_this_process else ignore_progress)
            for task in self._tasks(to_train, receipts)
        )
        for number, results in self._as_they_finish(calls, plan):
            self._save_info()
            for spec, fitted in zip(to_train[number], results, strict=True):
                self._save(spec, fitted, receipts[spec])
            meters[number].reach(1.0, fits=len(results))

    @cached_property
    def _holding_out(self) -> Callable[[int], Dataset]:
        return cache(self.dataset.holding_out)

    def _receipt(self, setting: Setting, train_rows: int) -> Receipt | None:
        """Only an answer that the accountant has to work out counts as progress."""
        if not setting.privacy:
            return None
        if stored := stored_receipt(self.store, setting, train_rows):
            return stored
        receipt = receipt_for(self.store, setting, train_rows)
        if self.progress:
            self.progress.advance(serial=ACCOUNTING_SECONDS)
        return receipt

    def _tasks(
        self, to_train: Sequence[stacks.RunStack], receipts: Mapping[RunSpec, Receipt | None]
    ) -> Iterator[_FitTask]:
        """Yield a task for each stack. Stacks on the same rows come together, so those are prepared once."""
        prepared_for, rows = None, None
        for number, stack in enumerate(to_train):
            first = stack[0]
            kind, with_sensitive = kind_of(first.setting), first.setting.with_sensitive
            if prepared_for != (wanted := (kind, with_sensitive, first.part, first.fold)):
                prepared_for, rows = wanted, kind.prepare(self._holding_out(first.part), with_sensitive, first.fold)
            plans = [RunPlan.from_receipt(spec.setting, spec.seed, receipts[spec]) for spec in stack]
            yield _FitTask(number, kind, rows, plans, self.hardware.device)

    def _as_they_finish(self, calls: Iterator[Callable[[], T]], plan: Plan) -> Iterator[T]:
        from dpfair.jobs import cluster, pool  # the dashboard can start without joblib

        if self.hardware.scheduler:
            return cluster.run_on_cluster(self.hardware.scheduler, calls)
        if plan.threads > 1:
            from dpfair.engine.threads import run_in_threads

            return run_in_threads(plan.threads, calls)
        return pool.run_in_pool(plan.workers, calls)

    def _plan(self, specs: Sequence[RunSpec]) -> Plan:
        """Return the job's plan. Outside a job there is none yet, so one is made and checked here."""
        if self.progress:
            return self.progress.plan
        workload = training_workload(self.dataset.info, [specs], store=None)
        plan = Plan.in_folder(self.store.root, [workload], self.hardware)
        plan.check()
        return plan

    def _save_info(self) -> None:
        """Rows that were loaded again in Python must not undo the title and labels that a user gave the stored ones."""
        info = self.dataset.info
        stored = {each.fingerprint for each in self.store.infos(info.about.name)}
        if info.about.name in CATALOG or info.fingerprint not in stored:
            self.store.save_info(info)

    def _save(self, spec: RunSpec, fitted: Fitted, receipt: Receipt | None) -> None:
        """Store a run with its scores, or a search's fit with its metrics alone."""
        info = self.dataset.info
        if spec.part:
            cells = tuple(count for group in self._holding_out(spec.part).info.test_cells for count in group)
            self.store.save_run(info, Run(spec, info.test_digest, fitted.logits, receipt, cells))
        elif spec.fold is None:
            self.store.save_run(info, Run(spec, info.test_digest, fitted.logits, receipt), fitted.weights)
        else:
            _, scored_rows = self.dataset.split(spec.fold)
            self.store.save_fit(info, spec, fit_metrics(fitted.logits, self.dataset.cells(scored_rows), info))
