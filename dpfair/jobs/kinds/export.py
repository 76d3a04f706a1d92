"""The job behind an export: train one fresh model that may be released, and write it with its model card."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dpfair.data import coverage, splits
from dpfair.data.schema import Schema
from dpfair.engine.runs import RunPlan
from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import Plan, training_workload
from dpfair.jobs.progress import Progress
from dpfair.metrics.scores import Scores
from dpfair.models.registry import kind_of
from dpfair.sections.exports import about_model, below_stored_runs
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

    def check(self) -> None:
        """Refuse what would fail, before any time is spent on training."""
        kind_of(self.setting).check_export(self.setting)
        exports.check_folder(Path(self.folder))

    def plan(self, workspace: Workspace) -> Plan:
        info = datasets.load(workspace, self.dataset).info
        return Plan.of(workspace, [training_workload(info, [[RunSpec(self.setting)]], store=None)])

    def run(self, workspace: Workspace, progress: Progress) -> None:
        from dpfair.report.model_card import model_card  # loads Jinja

        self.check()
        studied = datasets.load(workspace, self.dataset)
        dataset = replace(studied, held_out=splits.held_out_in_secret(len(studied.labels)))
        info = dataset.info
        has_schema = self.schema is not None
        receipt = receipt_for(workspace.store, self.setting, info.train_rows, has_schema)
        run_plan = RunPlan.from_receipt(self.setting, seed=0, receipt=receipt)
        model = kind_of(self.setting).export(dataset, run_plan, self.schema, progress.set_share)

        scores = Scores(model.logits[None].astype(np.float32), np.array(info.test_cells), info.test_digest)
        on_test_rows = Comparison(info, [Arm("This model", scores, self.setting, receipt=receipt)], View())
        card = model_card(on_test_rows, has_schema, coverage.guesses(dataset, self.setting.with_sensitive, self.schema))
        stored = load_arm(workspace.store, studied.info, self.setting, DEFAULT_RUNS)
        warnings = [*about_model(on_test_rows), *below_stored_runs(scores, stored.scores)]
        summary = exports.summary_file(self.setting, has_schema, warnings)
        exports.write_folder(Path(self.folder), {**model.files, exports.CARD: card.encode(), **summary})


KIND = ExportJob
