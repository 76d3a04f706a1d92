"""The list of the kinds of job, the JSON that carries one to the worker, and the kinds with no module of its own."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from dpfair.analysis import exposure, remedies
from dpfair.data import catalog, splits
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import encode_split
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob, Job, Progress
from dpfair.jobs.estimate import DryRun, Estimate, Hardware, Workload, training_workload
from dpfair.jobs.export import ExportJob
from dpfair.jobs.retrain import StudyJob
from dpfair.jobs.runner import Runner, as_they_finish
from dpfair.privacy.attacks import FEWEST_PAIRS, PAIRS, first_half
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import RunSpec, Setting
from dpfair.settings.view import Limits, View
from dpfair.store import stored_form
from dpfair.store.cache import Cache
from dpfair.store.receipts import receipt_for
from dpfair.store.stored_form import Json
from dpfair.training.options import kind_of

_SECONDS_PER_MEGABYTE = 1.0

AUDITS = "audits"
"""The topic under which the store keeps a setting's audit."""
_USUAL_RUNS = 4  # the audit, and its controls until one is caught

_SHARE_OF_A_RUN = 0.75  # a model trains on five eighths of the usual rows, and scores all
_SECONDS_A_CELL = 3e-7  # for preparing each model's rows
_FEWEST_OF_A_LABEL = 20
_BYTES_A_ROW = 16 * 8 * PAIRS

PairResult = tuple[int, np.ndarray | None]


@dataclass(frozen=True)
class TrainJob(DatasetJob):
    kind = "train"
    title = "Training"

    specs: tuple[RunSpec, ...]
    force: bool = False
    """Train the runs that are stored, too."""
    hardware: Hardware = field(default_factory=Hardware)

    def estimate(self, cache: Cache) -> Estimate:
        info = cache.load(self.dataset).info
        workload = training_workload(info, [self.specs], None if self.force else cache.store)
        return Estimate.of(cache.cache_dir, [workload], self.hardware)

    def run(self, cache: Cache, progress: Progress) -> None:
        runner = Runner(cache.store, cache.load(self.dataset), self.hardware, progress)
        if self.force:
            runner.train(self.specs)
        else:
            runner.ensure_trained(self.specs)
        progress.record_pace(cache, self.hardware)


@dataclass(frozen=True)
class DownloadJob(DatasetJob):
    kind = "fetch"
    title = "Downloading"
    action = "downloading"

    def estimate(self, cache: Cache) -> Estimate:
        source = catalog.CATALOG[self.dataset].download
        return Estimate.of(
            cache.cache_dir, [Workload(overhead=_SECONDS_PER_MEGABYTE * source.megabytes)] if source else []
        )

    def run(self, cache: Cache, progress: Progress) -> None:
        if source := catalog.CATALOG[self.dataset].download:
            catalog.fetch(source, cache.data_dir, cache.mirror, progress.set_share)


@dataclass(frozen=True)
class ClippingRulesJob(DatasetJob):
    kind = "remedies"
    title = "Comparing clipping rules"

    setting: Setting
    hardware: Hardware = field(default_factory=Hardware)

    def estimate(self, cache: Cache) -> Estimate:
        info, dry_run = cache.load(self.dataset).info, DryRun()
        remedies.compare_rules(cache.store, info, self.setting, dry_run.ensure_trained)
        return Estimate.of(cache.cache_dir, [training_workload(info, dry_run.stages, cache.store)], self.hardware)

    def run(self, cache: Cache, progress: Progress) -> None:
        dataset, store = cache.load(self.dataset), cache.store
        runner = Runner(store, dataset, self.hardware, progress)
        rates = remedies.compare_rules(store, dataset.info, self.setting, runner.ensure_trained)
        remedies.save_rates(store, dataset.info, self.setting, rates)
        progress.record_pace(cache, self.hardware)


@dataclass(frozen=True)
class AuditJob(DatasetJob):
    kind = "audit"
    title = "Auditing"

    setting: Setting

    def __post_init__(self) -> None:
        if not self.setting.privacy or self.setting.engine != "stacked":
            raise SettingError(
                "The audit needs a private model in dpfair's own engine. Leave out --no-privacy and --engine."
            )
        if self.setting.constraint:
            raise SettingError("The audit cannot test a fairness constraint. Leave out --constraint.")

    def estimate(self, cache: Cache) -> Estimate:
        info = cache.load(self.dataset).info
        one_run = training_workload(info, [[RunSpec(self.setting)]], store=None)
        return Estimate.of(cache.cache_dir, [replace(one_run, work=_USUAL_RUNS * one_run.work)], Hardware(jobs=1))

    def run(self, cache: Cache, progress: Progress) -> None:
        from dpfair.engine import canaries  # loads torch

        dataset, store = cache.load(self.dataset), cache.store
        receipt = receipt_for(store, self.setting, dataset.info.population(), unit=dataset.info.unit)
        assert receipt, "only a private setting is audited"
        examples = encode_split(dataset.without(self.setting.dropped), self.setting.with_sensitive).examples
        audit = canaries.audit_with_controls(examples, self.setting, receipt, progress.set_share)
        store.save_info(dataset.info)
        store.save_setting_result(dataset.info, AUDITS, self.setting, asdict(audit))


@dataclass(frozen=True)
class AttackJob(DatasetJob):
    """Each setting's result is stored as soon as it is whole."""

    kind = "attack"
    title = "Attacking"

    settings: tuple[Setting, ...]
    force: bool = False
    hardware: Hardware = field(default_factory=Hardware)

    def estimate(self, cache: Cache) -> Estimate:
        info = cache.load(self.dataset).info
        return Estimate.of(
            cache.cache_dir, [_attack_workload(info, each) for each in self._to_attack(cache, info)], self.hardware
        )

    def run(self, cache: Cache, progress: Progress) -> None:
        dataset, store = cache.load(self.dataset), cache.store
        if np.bincount(dataset.labels).min() < _FEWEST_OF_A_LABEL:
            raise SettingError(f"The attack needs at least {_FEWEST_OF_A_LABEL} rows of each outcome.")
        for setting in self._to_attack(cache, dataset.info):
            work, pairs = _attack_workload(dataset.info, setting).work, {}
            units = dataset.people.count if dataset.people else len(dataset.labels)
            receipt = receipt_for(store, setting, units // 2, unit=dataset.info.unit)
            calls = (
                partial(_train_pair, dataset, setting, receipt, pair, self.hardware.device) for pair in range(PAIRS)
            )
            for pair, logits in as_they_finish(calls, self.hardware, progress.estimate.workers):
                progress.advance(2, work / PAIRS)
                if logits is not None:
                    pairs[pair] = logits
            if len(pairs) < FEWEST_PAIRS:
                raise SettingError(f"Training diverged, so there is nothing to attack: {setting.describe()}.")
            when_in, when_out = np.stack([pairs[pair] for pair in sorted(pairs)], axis=1)
            result = exposure.summed_up(dataset, when_in, when_out, receipt)
            store.save_info(dataset.info)
            store.save_setting_result(dataset.info, exposure.TOPIC, setting, result)

    def _to_attack(self, cache: Cache, info: DatasetInfo) -> list[Setting]:
        is_stored = partial(cache.store.setting_result, info, exposure.TOPIC)
        return [setting for setting in dict.fromkeys(self.settings) if self.force or not is_stored(setting)]


def _attack_workload(info: DatasetInfo, setting: Setting) -> Workload:
    run = training_workload(info, [[RunSpec(setting)]], store=None)
    work = 2 * PAIRS * (_SHARE_OF_A_RUN * run.work + _SECONDS_A_CELL * info.rows * len(info.columns))
    memory = run.memory + _BYTES_A_ROW * info.rows
    return Workload(remaining=2 * PAIRS, work=work, overhead=run.serial, memory=memory)


def _train_pair(dataset: Dataset, setting: Setting, receipt: Receipt | None, pair: int, device: str) -> PairResult:
    """Return each row's logit for its true label, under the model that saw it and the other; None if diverged."""
    half = splits.by_person(lambda units: first_half(len(units), pair), dataset.labels, dataset.people)
    kind = kind_of(setting)
    logits = np.empty((2, len(half)))
    for side, trained_on in enumerate((half, ~half)):
        rows = dataset.without(setting.dropped).scoring_all(trained_on)
        plan = RunPlan.from_receipt(setting, 2 * pair + side, receipt)
        (fitted,) = kind.fit(kind.prepare(rows, setting.with_sensitive, None), [plan], device, ignore_progress)
        if fitted.logits is None:
            return pair, None
        logits[side, rows.split()[1]] = fitted.logits
    logits *= np.where(dataset.labels, 1, -1)
    return pair, np.where(half, logits, logits[::-1])


JOB_KINDS: dict[str, type[Job]] = {
    job.kind: job for job in (TrainJob, StudyJob, ExportJob, AttackJob, AuditJob, ClippingRulesJob, DownloadJob)
}


def job_to_json(job: Job) -> Json:
    return {"kind": job.kind, **{field.name: _to_json(getattr(job, field.name)) for field in fields(job)}}


def job_from_json(stored: Json) -> Job:
    """Raise ``KeyError``, ``TypeError`` or ``ValueError`` for anything that is not a job of this version."""
    job_type = JOB_KINDS[stored["kind"]]
    given, types = _with_todays_fields(stored), get_type_hints(job_type)
    values = {
        field.name: _from_json(given[field.name], types[field.name])
        for field in fields(job_type)
        if field.name in given
    }
    return job_type(**values)


def _to_json(value: Any) -> Any:
    match value:
        case Setting():
            return stored_form.setting_to_json(value)
        case RunSpec():
            return stored_form.spec_to_json(value)
        case Hardware() | View() | Limits():
            return asdict(value)
        case tuple():
            return [_to_json(item) for item in value]
    return value


def _from_json(value: Any, field_type: Any) -> Any:
    if value is None:
        return None
    if get_origin(field_type) is UnionType:  # ``Setting | None`` and the like
        return _from_json(value, get_args(field_type)[0])
    if get_origin(field_type) is tuple:
        return tuple(_from_json(item, get_args(field_type)[0]) for item in value)
    if field_type is Setting:
        return stored_form.setting_from_json(value)
    if field_type is RunSpec:
        return stored_form.spec_from_json(value)
    return field_type(**value) if field_type in (Hardware, View, Limits) else value


def _with_todays_fields(stored: Json) -> Json:
    """Read a job that version 0.1 kept. It gave every kind a list of "datasets", and a setting as a list of "specs"."""
    derived = {}
    if stored.get("datasets"):
        derived["dataset"] = stored["datasets"][0]
    if stored.get("specs"):
        derived["setting"] = stored["specs"][0]["setting"]
    return derived | stored
