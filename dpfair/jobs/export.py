"""What an export contains, and the job that trains one fresh model for release and writes those files.

- model.safetensors, encoding.json and load_model.py: the network, from its preset's ``export``.
- decision.json: the cut-off and the names of the two decisions, from ``find_cut_off``.
- MODEL_CARD.md: the guarantee and the figures on held-out rows, from ``views.model_card``.
- summary.json: the setting and the warnings, by which the dashboard lists the export.

The cache records each export before it is handed over, so that a report can name it.
"""

import hashlib
import json
import math
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from dpfair.analysis.arms import Arm, TrainedArm, load_arm
from dpfair.analysis.comparison import Comparison
from dpfair.data import splits
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import DatasetInfo
from dpfair.data.encoding import input_features
from dpfair.data.people import People, weights_of
from dpfair.data.schema import Schema, check_export, draft, guessed_choices, unlisted_values
from dpfair.engine.runs import RunPlan
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob, Progress
from dpfair.jobs.estimate import Estimate, training_workload
from dpfair.metrics.scores import Scores
from dpfair.privacy.receipt import CUT_OFF, CUT_OFF_COUNTS, Receipt, too_few_rows
from dpfair.settings.setting import DEFAULT_RUNS, RunSpec, Setting
from dpfair.settings.view import NEGATIVE, POSITIVE, View
from dpfair.store import export_folders
from dpfair.store.cache import Cache
from dpfair.store.export_folders import CutOff
from dpfair.store.receipts import receipt_for
from dpfair.training.options import kind_of
from dpfair.views import checks
from dpfair.views.model_card import (
    DAMAGED_RECORD,
    about_model,
    below_stored_runs,
    decision_rule,
    misses_its_share,
    model_card,
    publishable,
)

_NOTABLE_SHARE = 0.02
_WIDEST = 16.0
_SAME_SCORE = 1e-4
"""Logits this close may differ by rounding alone, so no cut-off goes between them."""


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

    def check(self, has_own_folder: bool = True) -> None:
        """Refuse what would fail, before any time is spent on training."""
        kind_of(self.setting).check_export(self.setting)
        check_rule(self.setting, self.view)
        if has_own_folder:
            export_folders.check_folder(Path(self.folder))

    def estimate(self, cache: Cache) -> Estimate:
        info = cache.load(self.dataset).info
        return Estimate.of(cache.cache_dir, [training_workload(info, [[RunSpec(self.setting)]], store=None)])

    def run(self, cache: Cache, progress: Progress) -> None:
        self.check()
        studied = cache.load(self.dataset)
        dataset = studied.without(self.setting.dropped)
        if not dataset.about.test_set:
            in_secret = splits.by_person(
                lambda each: splits.held_out_in_secret(len(each)), dataset.labels, dataset.people
            )
            dataset = replace(dataset, held_out=in_secret)
        info, (train, test) = dataset.info, dataset.split()
        has_schema, is_private = self.schema is not None, bool(self.setting.privacy)
        receipt = receipt_for(
            cache.store, self.setting, info.population(), has_schema, bool(self.view.approve), info.unit
        )
        run_plan = RunPlan.from_receipt(self.setting, seed=0, receipt=receipt)
        model = kind_of(self.setting).export(dataset, run_plan, self.schema, progress.set_share, self.view.min_count)
        is_covered = bool(receipt and receipt.covers_cut_off)
        rule = find_cut_off(model.train_logits, run_plan, self.view, is_covered, dataset.people_among(train))

        people = dataset.people_of_scores(test)
        scores = Scores(model.test_logits[None], np.array(info.test_cells), info.test_digest, people=people)
        arm = TrainedArm("This model", scores, setting=self.setting, receipt=receipt, cut_off=rule.cut_off)
        whole, by_group = publishable(Comparison(info, [arm], self.view))
        metrics, misses = whole.metrics.get(arm.id), misses_its_share(whole, rule)
        guesses = guessed_choices(dataset, self.setting.with_sensitive, self.schema)
        on_card = [*about_model(whole), *misses]
        card = model_card(arm, whole, by_group, has_schema, guesses, rule, on_card)
        stored = load_arm(cache.store, studied.info, self.setting, DEFAULT_RUNS)
        warnings = [*on_card, *(below_stored_runs(metrics.scores, stored.scores) if metrics else [])]
        decisions = decision_rule(rule, is_private)
        summary = export_folders.summary_file(
            self.setting, receipt, has_schema, warnings, decisions, self.view.min_count
        )

        deciding = {**model.files, **rule.file()}
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in deciding.items()}
        record = export_folders.ExportRecord(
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
        add_record = partial(export_folders.add_record, cache, studied.info, self.setting, record)
        export_folders.write_folder(
            Path(self.folder), {**deciding, export_folders.CARD: card.encode(), **summary}, add_record
        )


@dataclass(frozen=True)
class PreparedExport:
    """An export that has passed its checks, and has yet to be trained."""

    job: ExportJob
    receipt: Receipt | None
    """What it will spend."""
    stored: Comparison
    """The stored runs of its setting alone, under its decision rule."""
    warnings: list[str]


def draft_schema(cache: Cache, info: DatasetInfo, setting: Setting) -> bytes:
    """Return a schema file to edit. It is read from the rows without noise, and says so."""
    features = input_features(cache.load(info.about.name).without(setting.dropped), setting.with_sensitive)
    return json.dumps(draft(features), indent=1, ensure_ascii=False).encode()


def review(cache: Cache, info: DatasetInfo, job: ExportJob, receipt: Receipt | None) -> list[str]:
    """Return what the operator should know before spending ε, or raise the error that would stop the export."""
    setting, schema, view = job.setting, job.schema, job.view
    found = [DAMAGED_RECORD] if export_folders.records(cache, info, setting).is_damaged else []
    if view.min_count < View.min_count:
        found.append(
            f"The minimum count is {view.min_count}, so the export may reveal the outcomes of people in groups that "
            "small."
        )
    if receipt and (warning := too_few_rows(receipt, info.population(), len(info.columns))):
        found.append(f"{warning} Export with a schema of public ranges and categories to avoid this.")
    found += checks.nobody_to_steer(Comparison(info, [Arm("", None, setting, receipt=receipt)], view))
    if receipt and receipt.covers_cut_off:
        found += _noisy_cut_off(receipt, info.population())
    if not cache.is_available(info.about.name) or (schema is None and info.about.name in CATALOG):
        return found
    dataset = cache.load(info.about.name).without(setting.dropped)
    check_export(dataset, setting.with_sensitive, schema)
    if receipt and receipt.covers_cut_off and (people := dataset.people_among(dataset.split()[0])):
        found += _uncounted_rows(people, receipt)
    if schema is not None:
        found += unlisted_values(dataset, setting.with_sensitive, schema)
    guesses = guessed_choices(dataset, setting.with_sensitive, schema)
    if guesses and receipt and (receipt.covers_encoding or schema is not None):
        found.append(
            f"ε does not cover what was guessed from the file: {'; '.join(guesses)}. The model card will say so, "
            "unless you set the reading options and bands and give a public schema."
        )
    return found


def _cut_off_noise(receipt: Receipt) -> float:
    return next(each.noise_multiplier for each in receipt.releases if each.what == CUT_OFF)


def _uncounted_rows(people: People, receipt: Receipt) -> list[str]:
    weights, bound = people.weights(_cut_off_noise(receipt))
    if 1 - weights.mean() <= _NOTABLE_SHARE:
        return []
    return [
        f"In finding the cut-off, no person counts for over {bound:.1f} rows. If people with more rows score "
        "differently, the model will miss the share of rows to approve. Set a threshold instead to avoid that."
    ]


def _noisy_cut_off(receipt: Receipt, population: int) -> list[str]:
    error = _cut_off_noise(receipt) / population
    if error <= _NOTABLE_SHARE:
        return []
    return [
        f"With so little data at this ε, the model may miss the share to approve by about {100 * min(error, 0.5):.0f} "
        "points. Set a threshold instead to avoid this noise."
    ]


def check_rule(setting: Setting, view: View) -> None:
    """Raise ``SettingError`` if a model would decide by another rule than its constraint was trained for."""
    if setting.constraint and not setting.constraint.holds_under(view):
        raise SettingError(
            f"The model is trained for fairness at {setting.constraint.describe_rule()}, but the export would decide "
            f"at {view.describe_rule()}. Leave the threshold at 0.5, or give a share to approve."
        )


def find_cut_off(
    train_logits: np.ndarray, plan: RunPlan, view: View, is_within_epsilon: bool, people: People | None = None
) -> CutOff:
    """Return the stated threshold, or else find the score that gives the share to approve."""
    from scipy.special import expit

    from dpfair.engine.random_streams import SecureRandomStreams  # loads torch

    terms = view.terms
    if not view.rate_to_select:
        score = view.threshold
    elif is_within_epsilon:
        weights, bound = weights_of(people, len(train_logits), plan.noise_on(CUT_OFF))
        noise = bound * plan.noise_on(CUT_OFF) * SecureRandomStreams().normal((CUT_OFF_COUNTS,))
        score = float(expit(noisy_cut_off(train_logits, view.rate_to_select, noise, weights)))
    else:
        score = float(expit(exact_cut_off(train_logits, view.rate_to_select)))
    side = POSITIVE if terms.favours_positive else NEGATIVE
    return CutOff(score, side, terms.favourable, terms.unfavourable, view.approve, is_within_epsilon)


def excess(logits: np.ndarray, cut_off: float, share_above: float, weights: np.ndarray | float = 1.0) -> float:
    """Return how many more rows lie above a cut-off than are wanted."""
    return float(np.sum(weights * ((logits > cut_off) - share_above)))


def noisy_cut_off(
    logits: np.ndarray, share_above: float, noise: np.ndarray, weights: np.ndarray | float = 1.0
) -> float:
    """Halve a fixed range once for each draw of noise, by one noisy count. A row moves it by under its weight."""
    low, high = -_WIDEST, _WIDEST
    for added in noise:
        middle = (low + high) / 2
        if excess(logits, middle, share_above, weights) + added > 0:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def exact_cut_off(logits: np.ndarray, share_above: float) -> float:
    """Return the point between two scores that comes nearest to the share. No ε covers it."""
    padded = np.concatenate([[logits.min() - 1], np.sort(logits), [logits.max() + 1]]).astype(float)
    rows_below = np.flatnonzero(np.diff(padded) > _SAME_SCORE)
    nearest = rows_below[np.argmin(np.abs(len(logits) * (1 - share_above) - rows_below))]
    return float(padded[nearest : nearest + 2].mean())
