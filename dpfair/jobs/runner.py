"""Training runs in threads, in processes or on a Dask cluster, and storing each stack as soon as it is finished."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from dpfair.analysis.search import fit_metrics
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import Dataset
from dpfair.engine.runs import Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.errors import JobError, ReadOnlyError
from dpfair.jobs.base import Progress
from dpfair.jobs.estimate import (
    ACCOUNTING_SECONDS,
    Estimate,
    Hardware,
    RunStack,
    make_stacks,
    stack_seconds,
    training_workload,
)
from dpfair.jobs.process import exit_with_parent
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import RunSpec, Setting
from dpfair.store.receipts import receipt_for, stored_receipt
from dpfair.store.results import Store
from dpfair.store.stored_form import Run
from dpfair.training.options import kind_of
from dpfair.version import __version__

T = TypeVar("T")

WAIT_SECONDS = 20
_INSTALL = 'Install the same dpfair there, with pip install ".[cluster]".'


def run_in_pool(workers: int, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield each task's result as soon as it is ready, in any order. One worker is this process itself."""
    import joblib  # the dashboard can start without it
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=exit_with_parent, initargs=(os.getpid(),)
        ):
            parallel = joblib.Parallel(workers, max_nbytes=None, return_as="generator_unordered", batch_size=1)
            yield from parallel(joblib.delayed(task)() for task in tasks)
    except TerminatedWorkerError as error:
        raise JobError(
            "A training process was killed, perhaps for lack of memory. Finished models are kept: start the same job "
            "again to resume. If it recurs, close other programs, or train a smaller network."
        ) from error


def run_on_cluster(address: str, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Yield each task's result as soon as it is ready, in any order. Two tasks for each thread are sent ahead."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        _check_cluster(client, address)
        waiting, running = iter(tasks), as_completed()
        while True:
            places = 2 * max(sum(client.nthreads().values()), 1) - running.count()
            running.update([client.submit(task, pure=False) for task in islice(waiting, max(places, 0))])
            if running.is_empty():
                return
            try:
                yield next(running).result()
            except KilledWorker as error:
                raise JobError(
                    "Dask workers keep crashing, perhaps for lack of memory. Give them more, or train a smaller "
                    "network. Finished models are kept."
                ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise JobError('--scheduler needs Dask: run pip install ".[cluster]" in the checkout.') from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise JobError(f"No Dask scheduler answers at {address}. Check the address and that it is running.") from error


def _check_cluster(client: Any, address: str) -> None:
    """Raise ``JobError`` unless there is a worker, and it and the scheduler, which unpacks every task, have dpfair."""

    def installed_version() -> str | None:  # local, so that it travels as code and not as a name in dpfair
        try:
            from dpfair.version import __version__ as installed
        except ImportError:
            return None
        return installed

    versions = {f"scheduler at {address}": client.run_on_scheduler(installed_version)}
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        raise JobError(f"The Dask scheduler at {address} has no workers. Start at least one.") from error
    versions |= {f"worker at {worker}": version for worker, version in client.run(installed_version).items()}
    for place, version in versions.items():
        if version is None:
            raise JobError(f"The Dask {place} cannot import dpfair. {_INSTALL}")
        if version != __version__:
            raise JobError(f"The Dask {place} has dpfair {version}, and this is {__version__}. {_INSTALL}")


def as_they_finish(
    calls: Iterator[Callable[[], T]], hardware: Hardware, workers: int, threads: int = 1, count: int = 0
) -> Iterator[T]:
    """Make so many calls on the cluster, in threads or in processes, and yield their results in any order."""
    if hardware.scheduler:
        return run_on_cluster(hardware.scheduler, calls)
    if threads > 1:
        from dpfair.engine.threads import run_in_threads

        return run_in_threads(threads, calls, hurries_the_first=count > threads)
    return run_in_pool(workers, calls)


def _numbered(number: int, fit: Callable[..., T], on_progress: OnProgress) -> tuple[int, T]:
    return number, fit(on_progress)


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
    """Trains into a store. In a job, ``progress`` is kept up to date, and its estimate says how many cores to use."""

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
        info, estimate = self.dataset.info, self._estimate(specs)
        train_rows = {
            (part, fold): self.dataset.units_among(self._holding_out(part).split(fold)[0])
            for part, fold in {(spec.part, spec.fold) for spec in specs}
        }
        receipts = {spec: self._receipt(spec.setting, train_rows[spec.part, spec.fold]) for spec in specs}
        to_train = make_stacks(info, specs, estimate.workers * estimate.threads, is_awaited=estimate.threads > 1)
        meters = [_StackMeter(self.progress, stack_seconds(info, stack)) for stack in to_train]
        in_this_process = estimate.workers == 1 and not self.hardware.scheduler
        calls = (
            partial(_numbered, number, fit, meters[number].reach if in_this_process else ignore_progress)
            for number, fit in enumerate(self._tasks(to_train, receipts))
        )
        for number, results in as_they_finish(calls, self.hardware, estimate.workers, estimate.threads, len(to_train)):
            self._save_info()
            for spec, fitted in zip(to_train[number], results, strict=True):
                self._save(spec, fitted, receipts[spec])
            meters[number].reach(1.0, fits=len(results))

    @cached_property
    def _holding_out(self) -> Callable[[int], Dataset]:
        return lru_cache(self.dataset.holding_out)

    @cached_property
    def _scored(self) -> Callable[[int, int | None], tuple[np.ndarray, np.ndarray | None]]:
        """By part and fold, the cells and the persons of the rows that a run scores."""

        def of(part: int, fold: int | None) -> tuple[np.ndarray, np.ndarray | None]:
            _, rows = self._holding_out(part).split(fold)
            return self.dataset.cells(rows), self.dataset.people_of_scores(rows)

        return lru_cache(of)

    def _receipt(self, setting: Setting, train_rows: int) -> Receipt | None:
        """Only an answer that the accountant has to work out counts as progress."""
        if not setting.privacy:
            return None
        if stored := stored_receipt(self.store, setting, train_rows, self.dataset.info.unit):
            return stored
        receipt = receipt_for(self.store, setting, train_rows, unit=self.dataset.info.unit)
        if self.progress:
            self.progress.advance(serial=ACCOUNTING_SECONDS)
        return receipt

    def _tasks(
        self, to_train: Sequence[RunStack], receipts: Mapping[RunSpec, Receipt | None]
    ) -> Iterator[Callable[[OnProgress], list[Fitted]]]:
        """Yield the call that trains each stack. Stacks on the same rows come together, so those are prepared once."""
        prepared_for, rows = None, None
        for stack in to_train:
            first = stack[0]
            kind, with_sensitive = kind_of(first.setting), first.setting.with_sensitive
            if prepared_for != (wanted := (kind, first.setting.inputs, first.part, first.fold)):
                dataset = self._holding_out(first.part).without(first.setting.dropped)
                prepared_for, rows = wanted, kind.prepare(dataset, with_sensitive, first.fold)
            plans = [RunPlan.from_receipt(spec.setting, spec.seed, receipts[spec]) for spec in stack]
            yield partial(kind.fit, rows, plans, self.hardware.device)

    def _estimate(self, specs: Sequence[RunSpec]) -> Estimate:
        """Return the job's estimate. Outside a job there is none yet, so one is made and checked here."""
        if self.progress:
            return self.progress.estimate
        workload = training_workload(self.dataset.info, [specs], store=None)
        estimate = Estimate.of(self.store.root, [workload], self.hardware)
        estimate.check()
        return estimate

    def _save_info(self) -> None:
        """Rows that were loaded again in Python must not undo the title and labels that a user gave the stored ones."""
        info = self.dataset.info
        stored = {each.fingerprint for each in self.store.infos(info.about.name)}
        if info.about.name in CATALOG or info.fingerprint not in stored:
            self.store.save_info(info)

    def _save(self, spec: RunSpec, fitted: Fitted, receipt: Receipt | None) -> None:
        """Store a run with its scores, or a search's fit with its metrics alone."""
        info, (cells, people) = self.dataset.info, self._scored(spec.part, spec.fold)
        if spec.fold is not None:
            self.store.save_fit(info, spec, fit_metrics(fitted.logits, cells, info, people))
            return
        own_cells = tuple(cells.ravel().tolist()) if spec.part else ()
        run = Run(
            spec,
            info.test_digest,
            fitted.logits,
            receipt,
            own_cells,
            people=people,
            shapes=None if spec.part else fitted.shapes,
        )
        self.store.save_run(info, run, None if spec.part else fitted.weights)
