"""Train what the store lacks, over joblib, keeping each piece as it finishes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import joblib

from dpfair.data.dataset import Dataset
from dpfair.data.encoding import encode_split
from dpfair.errors import JobError
from dpfair.hosting import refuse_if_read_only
from dpfair.jobs import pieces
from dpfair.jobs.processes import die_with
from dpfair.jobs.request import Hardware
from dpfair.specs import RunSpec
from dpfair.store.budgets import receipt_for
from dpfair.store.records import Run
from dpfair.store.results import Store
from dpfair.study.search import fit_metrics


@dataclass
class Runner:
    store: Store
    dataset: Dataset
    hardware: Hardware = field(default_factory=Hardware)
    workers: int | None = None
    on_progress: Callable[[int, float], None] = lambda fits, work: None
    """Told of the fits and the work finished since it was last called."""

    def ensure_trained(self, specs: Sequence[RunSpec]) -> None:
        info = self.dataset.info
        self.train([spec for spec in dict.fromkeys(specs) if not self.store.has(info, spec)])

    def train(self, specs: Sequence[RunSpec]) -> None:
        if not specs:
            return
        refuse_if_read_only("training")
        from dpfair.engine.stacked_engine import Member

        info = self.dataset.info
        splits = {fold: self.dataset.split(fold) for fold in {spec.fold for spec in specs}}
        receipts = {spec: receipt_for(self.store, spec.setting, len(splits[spec.fold][0])) for spec in specs}
        workers = self.workers or pieces.workers_for(sum(pieces.work(info, [spec]) for spec in specs), self.hardware)
        todo = pieces.make_stacks(info, specs, workers)
        encoded = lru_cache(maxsize=2)(partial(encode_split, self.dataset))
        reported = [0.0] * len(todo)

        def report(number: int, share: float, fits: int = 0) -> None:
            self.on_progress(fits, (share - reported[number]) * pieces.work(info, todo[number]))
            reported[number] = share

        def task(number: int, piece: pieces.Piece) -> Any:
            examples, scored, _ = encoded(piece[0].setting.with_protected, piece[0].fold)
            members = [Member.accounted(spec.setting, spec.seed, receipts[spec]) for spec in piece]
            here = [partial(report, number)] if workers == 1 and not self.hardware.scheduler else []
            return joblib.delayed(_fit_numbered)(number, examples, scored, members, self.hardware.device, *here)

        with _pool(workers, self.hardware.scheduler) as parallel:
            for number, results in parallel(task(*numbered) for numbered in enumerate(todo)):
                self.store.save_info(info)
                for spec, fitted in zip(todo[number], results, strict=True):
                    if spec.fold is None:
                        run = Run(spec, info.test_digest, fitted.logits, receipts[spec])
                        self.store.save_run(info, run, fitted.weights)
                    else:
                        cells = self.dataset.cells(splits[spec.fold][1])
                        self.store.save_fit(info, spec, fit_metrics(fitted.logits, cells, info))
                report(number, 1.0, len(results))


def _fit_numbered(number: int, *arguments: Any) -> tuple[int, Any]:
    from dpfair.engine.fitting import fit

    return number, fit(*arguments)


@contextmanager
def _pool(workers: int, scheduler: str | None) -> Iterator[Any]:
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if scheduler:
        with _dask_client(scheduler), joblib.parallel_config("dask"):
            yield joblib.Parallel(-1, **options)
        return
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=die_with, initargs=(os.getpid(),)):
            yield joblib.Parallel(workers, max_nbytes=None, **options)
    except TerminatedWorkerError as error:
        raise JobError(
            "A training process was killed, perhaps for lack of memory. Finished fits are kept: start the same "
            "job again to resume. If it recurs, close other programs, or run it as a command with fewer --jobs."
        ) from error


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise JobError('--scheduler needs Dask: run pip install ".[cluster]" in the checkout.') from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise JobError(f"No Dask scheduler answers at {address}. Check the address and that it is running.") from error
