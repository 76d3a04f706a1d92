"""An exported model's cut-off: the logit above which a wanted share of the training rows lies."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from dpfair.analysis.arms import Arm, load_arm
from dpfair.analysis.comparison import Comparison
from dpfair.data import schema, splits
from dpfair.data.schema import Schema
from dpfair.engine.runs import RunPlan
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob, Progress
from dpfair.jobs.estimate import Estimate, training_workload
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import CUT_OFF, CUT_OFF_COUNTS
from dpfair.settings.setting import DEFAULT_RUNS, IMPROVED, RunSpec, Setting
from dpfair.settings.view import NEGATIVE, POSITIVE, View
from dpfair.store import datasets, exports
from dpfair.store.exports import CutOff
from dpfair.store.receipts import receipt_for
from dpfair.store.workspace import Workspace
from dpfair.training.options import kind_of
from dpfair.views.exports import about_model, below_stored_runs, decision_rule, misses_its_share

_WIDEST = 16.0
_SAME_SCORE = 1e-4
"""Logits this close may differ by rounding alone, so no cut-off goes between them."""


def noisy_cut_off(logits: np.ndarray, share_above: float, noise: np.ndarray) -> float:
    """Halve a fixed range once for each draw of noise, by one noisy count. A row moves a count by less than 1."""
    low, high = -_WIDEST, _WIDEST
    for added in noise:
        middle = (low + high) / 2
        if excess(logits, middle, share_above) + added > 0:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def excess(logits: np.ndarray, cut_off: float, share_above: float) -> float:
    """Return how many more rows lie above a cut-off than are wanted."""
    return np.count_nonzero(logits > cut_off) - share_above * len(logits)


def exact_cut_off(logits: np.ndarray, share_above: float) -> float:
    """Return the point between two scores that comes nearest to the share. No ε covers it."""
    padded = np.concatenate([[logits.min() - 1], np.sort(logits), [logits.max() + 1]]).astype(float)
    rows_below = np.flatnonzero(np.diff(padded) > _SAME_SCORE)
    nearest = rows_below[np.argmin(np.abs(len(logits) * (1 - share_above) - rows_below))]
    return float(padded[nearest : nearest + 2].mean())


def check_rule(setting: Setting, view: View) -> None:
    """Raise ``SettingError`` if a model would decide by another rule than its constraint was trained for."""
    if setting.constraint and not setting.constraint.holds_under(view):
        raise SettingError(
            f"The constraint holds at {setting.constraint.describe_rule()}, and the export would decide at "
            f"{view.describe_rule()}. Leave the threshold at 0.5, or give a share to approve."
        )


def pays_for_cut_off(setting: Setting, view: View) -> bool:
    """Say whether an export's receipt has a release for its cut-off."""
    return bool(view.approve and setting.privacy) and setting.preset == IMPROVED


def find_cut_off(train_logits: np.ndarray, plan: RunPlan, view: View) -> CutOff:
    """Return the stated threshold, or else find the score that gives the share to approve."""
    from scipy.special import expit

    from dpfair.engine.random_streams import SecureRandomStreams  # loads torch

    terms, is_within_epsilon = view.terms, pays_for_cut_off(plan.setting, view)
    if not view.rate_to_select:
        score = view.threshold
    elif is_within_epsilon:
        noise = plan.noise_on(CUT_OFF) * SecureRandomStreams().normal((CUT_OFF_COUNTS,))
        score = float(expit(noisy_cut_off(train_logits, view.rate_to_select, noise)))
    else:
        score = float(expit(exact_cut_off(train_logits, view.rate_to_select)))
    side = POSITIVE if terms.favours_positive else NEGATIVE
    return CutOff(score, side, terms.favourable, terms.unfavourable, view.approve, is_within_epsilon)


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

    def plan(self, workspace: Workspace) -> Estimate:
        info = datasets.load(workspace, self.dataset).info
        return Estimate.of(workspace, [training_workload(info, [[RunSpec(self.setting)]], store=None)])

    def run(self, workspace: Workspace, progress: Progress) -> None:
        from dpfair.views.exports import (
            model_card,  # loads Jinja
            publishable,
        )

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
        guesses = schema.guessed_choices(dataset, self.setting.with_sensitive, self.schema)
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
