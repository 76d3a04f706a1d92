"""Carry out a request, in this process."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from dpfair import paths
from dpfair.data import catalog, download
from dpfair.data.dataset import Dataset
from dpfair.jobs import pieces
from dpfair.jobs.plan import Plan, store_for
from dpfair.jobs.request import Request
from dpfair.jobs.runner import Runner
from dpfair.store import datasets
from dpfair.store.budgets import receipt_for
from dpfair.store.results import Store
from dpfair.study import protocol, remedies

_LONG_WORK = 30.0


@dataclass
class Progress:
    plan: Plan
    fits: int = 0
    share: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def advance(self, fits: int, work: float) -> None:
        self.fits += fits
        self.share += work / max(self.plan.work, 1e-9)

    def reach(self, share: float) -> None:
        self.share = share

    @property
    def seconds_left(self) -> float:
        """The estimate at first, and more and more the speed so far."""
        share, elapsed, trust = min(self.share, 0.99), time.monotonic() - self.started, 0.15
        training = self.plan.seconds - self.plan.overhead * pieces.pace()
        overhead_left = self.plan.seconds - training - elapsed
        return max(overhead_left, 0) + (1 - share) * (trust * training + max(-overhead_left, 0)) / (trust + share)


def perform(request: Request, progress: Progress) -> None:
    for name in request.datasets:
        if request.kind == "fetch":
            if source := catalog.CATALOG[name].download:
                download.fetch(source, progress.reach)
        else:
            _perform_on(datasets.load(name), request, progress)
    if request.kind == "study":
        for name in request.datasets:
            store_for(request, name).move_into(Store(paths.cache_dir()))
    plan, hardware = progress.plan, request.hardware
    if plan.work > _LONG_WORK and hardware.device == "cpu" and not hardware.scheduler:
        pieces.record_pace((time.monotonic() - progress.started) / (plan.overhead + plan.work / plan.workers))


def _perform_on(dataset: Dataset, request: Request, progress: Progress) -> None:
    info, store = dataset.info, store_for(request, dataset.about.name)
    runner = Runner(store, dataset, request.hardware, progress.plan.workers, progress.advance)
    if request.kind == "train":
        (runner.train if request.force else runner.ensure_trained)(request.specs)
    elif request.kind == "study":
        _study(request, runner)
    elif request.kind == "remedies":
        remedies.save(
            store, info, request.setting, remedies.compare_rules(store, info, request.setting, runner.ensure_trained)
        )
    elif request.kind == "audit":
        from dpfair.data.encoding import encode_split
        from dpfair.engine.canaries import audit

        receipt = receipt_for(store, request.setting, info.train_rows)
        assert receipt, "only a private setting is audited"
        examples = encode_split(dataset, request.setting.with_protected)[0]
        store.save_info(info)
        store.save_note(
            info, "audits", request.setting, vars(audit(examples, request.setting, receipt, progress.reach))
        )
    else:
        from dpfair.report.export import export

        export(dataset, request.setting, Path(str(request.folder)), request.schema, progress.reach)


def _study(request: Request, runner: Runner) -> None:
    store, info = runner.store, runner.dataset.info
    earlier = protocol.stored_winners(Store.default(), info)
    study = protocol.run_study(store, info, request.depth, request.full, earlier, runner.ensure_trained)
    same_runs = store.study(info)
    if same_runs and same_runs.winners == study.winners:
        study = replace(study, fairlearn=same_runs.fairlearn)
    else:
        study = protocol.with_fairlearn_metrics(store, info, study)
    store.save_info(info)
    store.save_study(info, study)
