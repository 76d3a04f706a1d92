"""The job behind an export: train one fresh model that may be released, and write it with its model card."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from dpfair.data import coverage, splits
from dpfair.data.schema import Schema
from dpfair.engine.runs import RunPlan
from dpfair.jobs.base import DatasetJob
from dpfair.jobs.decision_rule import check_rule, find_cut_off, pays_for_cut_off
from dpfair.jobs.plan import Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.metrics.scores import Scores
from dpfair.models.registry import kind_of
from dpfair.sections.exports import about_model, below_stored_runs, decision_rule, misses_its_share
from dpfair.settings.training import DEFAULT_RUNS, RunSpec, Setting
from dpfair.settings.view import View
from dpfair.store import datasets, exports
from dpfair.store.budgets import receipt_for
from dpfair.store.workspace import Workspace
from dpfair.study.arm import Arm, load_arm
from dpfair.study.comparison import Comparison


@dataclass(frozen=True)
class ExportJob(DatasetJob):
    kind = "export"
    title = "Training a model to release"

    setting: Setting
    folder: str
    """Where the files go: a new or an empty folder."""
    schema: Schema | None = None
    view: View = field(default_factory=View)
    """How the exported model decides, and how its card groups people."""

    def check(self) -> None:
        """Refuse what would fail, before any time is spent on training."""
        kind_of(self.setting).check_export(self.setting)
        check_rule(self.setting, self.view)
        exports.check_folder(Path(self.folder))

    def plan(self, workspace: Workspace) -> Plan:
        info = datasets.load(workspace, self.dataset).info
        return Plan.of(workspace, [training_workload(info, [[RunSpec(self.setting)]], store=None)])

    def run(self, workspace: Workspace, progress: Progress) -> None:
        from dpfair.report.model_card import model_card, publishable  # loads Jinja

        self.check()
        studied = datasets.load(workspace, self.dataset)
        dataset = replace(studied, held_out=splits.held_out_in_secret(len(studied.labels)))
        info = dataset.info
        has_schema, is_private = self.schema is not None, bool(self.setting.privacy)
        receipt = receipt_for(
            workspace.store, self.setting, info.train_rows, has_schema, pays_for_cut_off(self.setting, self.view)
        )
        run_plan = RunPlan.from_receipt(self.setting, seed=0, receipt=receipt)
        model = kind_of(self.setting).export(dataset, run_plan, self.schema, progress.set_share, self.view.min_count)
        rule = find_cut_off(model.train_logits, run_plan, self.view)

        scores = Scores(model.test_logits[None], np.array(info.test_cells), info.test_digest)
        arm = Arm("This model", scores, self.setting, receipt=receipt, cut_off=rule.cut_off)
        whole, by_group = publishable(Comparison(info, [arm], self.view))
        metrics, misses = whole.metrics.get(arm.name), misses_its_share(whole, rule)
        guesses = coverage.guesses(dataset, self.setting.with_sensitive, self.schema)
        on_card = [*about_model(whole), *misses]
        card = model_card(whole, by_group, has_schema, guesses, rule, on_card)
        stored = load_arm(workspace.store, studied.info, self.setting, DEFAULT_RUNS)
        warnings = [*on_card, *(below_stored_runs(metrics.scores, stored.scores) if metrics else [])]
        decisions = decision_rule(rule, is_private)
        summary = exports.summary_file(self.setting, has_schema, warnings, decisions, self.view.min_count)

        deciding = {**model.files, **rule.file()}
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in deciding.items()}
        record = exports.ExportRecord(
            made=date.today().isoformat(),
            weights_sha256=hashes["model.safetensors"],
            epsilon=receipt.epsilon if receipt else None,
            auc=metrics.mean("auc") if metrics else math.nan,
            favourable_rate=metrics.mean("favourable_rate") if metrics else math.nan,
            cut_off=rule,
            misses_its_share=bool(misses),
            sha256=hashes,
            warnings=warnings,
            not_covered=guesses if receipt else (),
        )
        add_record = partial(exports.add_record, workspace, studied.info, self.setting, record)
        exports.write_folder(Path(self.folder), {**deciding, exports.CARD: card.encode(), **summary}, add_record)


KIND = ExportJob
