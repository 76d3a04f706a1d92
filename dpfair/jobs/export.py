"""What an export contains, and the job that trains one fresh model for release and writes those files.

- model.safetensors, encoding.json and load_model.py: the model, from its preset's ``export``.
- decision.json: the cut-off and the names of the two decisions, from ``find_cut_off``.
- summary.json: the receipt, the noisy counts of the test rows, and what a check of new rows needs.
- MODEL_CARD.md: the same for a reader, from ``views.model_card``.

The files may be published, so none rests on an exact count. Those go into the ledger's record, for the report.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dpfair.analysis.arms import Arm, TrainedArm, load_arm
from dpfair.analysis.comparison import Comparison
from dpfair.data import splits
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import input_features
from dpfair.data.marks import marks_of
from dpfair.data.matching import Matcher, canonical
from dpfair.data.people import People, weights_of
from dpfair.data.schema import Schema, check_export, draft, guessed_choices, unlisted_values
from dpfair.engine.runs import OnProgress, RunPlan
from dpfair.errors import SettingError
from dpfair.jobs.base import DatasetJob, Progress
from dpfair.jobs.estimate import Estimate, training_workload
from dpfair.metrics.scores import Scores
from dpfair.privacy.card_counts import CardCounts, input_counts
from dpfair.privacy.receipt import CUT_OFF, CUT_OFF_COUNTS, Receipt, too_few_rows
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.setting import DEFAULT_DELTA, DEFAULT_RUNS, RunSpec, Setting
from dpfair.settings.view import CHECK_OPTIONS, NEGATIVE, POSITIVE, Limits, View
from dpfair.store import export_folders, ledger
from dpfair.store.cache import Cache
from dpfair.store.export_folders import CARD, ENCODING, SUMMARY, WEIGHTS, CutOff, as_file
from dpfair.store.ledger import ExportRecord, Ledger
from dpfair.store.receipts import budget_for, receipt_for
from dpfair.training.options import kind_of, preset_of
from dpfair.views import checks, exports
from dpfair.views.model_card import Card

if TYPE_CHECKING:
    from dpfair.training.load_model import Model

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
    limits: Limits = field(default_factory=Limits)
    """What a check of new rows holds it against."""
    max_total_epsilon: float | None = None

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
        self.write(cache, cache.load(self.dataset), progress.set_share)

    def write(self, cache: Cache, studied: Dataset, on_progress: OnProgress) -> None:
        """Train on these rows, enter the export in the ledger, and only then let its files appear."""
        from dpfair.training.load_model import Model

        self.check()
        dataset, setting, view = studied.without(self.setting.dropped), self.setting, self.view
        if not dataset.about.test_set:
            in_secret = splits.by_person(
                lambda each: splits.held_out_in_secret(len(each)), dataset.labels, dataset.people
            )
            dataset = replace(dataset, held_out=in_secret)
        info, (train, test), has_schema = dataset.info, dataset.split(), self.schema is not None
        receipt = receipt_for(cache.store, setting, info.population(), has_schema, bool(view.approve), info.unit)
        plan = RunPlan.from_receipt(setting, seed=0, receipt=receipt)
        files = kind_of(setting).export(dataset, plan, self.schema, on_progress, view.min_count)
        model = Model(files[ENCODING], files[WEIGHTS])
        values = model.read(dataset.features, warn=lambda _: None)
        logits, is_covered = model.logits(values), bool(receipt and receipt.covers_cut_off)
        rule = find_cut_off(logits[train], plan, view, is_covered, dataset.people_among(train))

        counts = self._noisy_counts(dataset, model, values, rule, receipt)
        learned = (
            []
            if dataset.about.test_set
            else [each["name"] for each in model.columns if _has_learned_blanks(each, counts)]
        )
        model.spec |= {
            "learned_blanks": learned,
            "reference": {each["name"]: counts.typical(each) for each in model.columns},
        }
        files |= {ENCODING: as_file(model.spec), **rule.file()}
        guesses, recipe = (
            guessed_choices(dataset, setting.with_sensitive, self.schema),
            _recipe_to_check(dataset, counts),
        )
        card = Card(info, setting, view, receipt, rule, counts, has_schema, guesses, recipe)
        summary = {
            "setting": setting.describe(),
            "made": datetime.now(UTC).isoformat(timespec="seconds"),
            "has_schema": has_schema,
            "has_private_encoding": bool(receipt and receipt.covers_encoding),
            "warnings": card.warnings,
            "decisions": exports.decision_rule(rule, is_private=bool(receipt)),
            "privacy": receipt and {**receipt.summary(), "leaves_out": card.left_out},
            "outcome": card.outcome,
            "check": recipe | {name: getattr(view, name) for name in CHECK_OPTIONS} | vars(self.limits),
            "counts": asdict(counts),
        }
        scores = Scores(
            logits[None, test], np.array(info.test_cells), info.test_digest, people=dataset.people_of_scores(test)
        )
        arm = TrainedArm("This model", scores, setting=setting, receipt=receipt, cut_off=rule.cut_off)
        uncovered = [*["the encoding"] * (not (has_schema or receipt.covers_encoding)), *guesses] if receipt else []
        record = self._record(cache, studied, Comparison(info, [arm], view), rule, files, uncovered)
        add_record = partial(
            ledger.add, cache, studied, record, self.max_total_epsilon, partial(budget_for, cache.store)
        )
        contents = export_folders.with_sums(
            {**files, **preset_of(setting).more_files(model), CARD: card.text().encode(), SUMMARY: as_file(summary)}
        )
        export_folders.write_folder(Path(self.folder), contents, add_record)

    def _noisy_counts(
        self, dataset: Dataset, model: "Model", values: list[np.ndarray], rule: CutOff, receipt: Receipt | None
    ) -> CardCounts:
        """Count the test rows or, where ε protects people, one random row of each person who was not trained on."""
        from dpfair.data.tables.groups import public_names
        from dpfair.engine.random_streams import SecureRandomStreams  # these load torch
        from dpfair.privacy.accountant import noise_for_test_rows

        (train, rows), secret = dataset.split(), SecureRandomStreams()
        if dataset.people:
            rows = rows[~np.isin(dataset.people.of_row[rows], dataset.people.of_row[train])]
            people = dataset.people.among(rows)
            rows = rows[people.one_row_each(secret.uniform(people.count))]
        values = [each[rows] for each in values]
        groups = np.array(public_names(dataset, self.view.group_by, self.schema), object)[dataset.group_ids[rows]]
        inputs = {
            column["name"]: input_counts(column, each) for column, each in zip(model.columns, values, strict=True)
        }
        exact = CardCounts.exact(
            groups, dataset.labels[rows], model.scores(values) > rule.cut_off, model.logits(values), inputs
        )
        delta = receipt.delta if receipt else DEFAULT_DELTA
        return exact.released(noise_for_test_rows(receipt), delta, self.view.min_count, secret.normal)

    def _record(
        self,
        cache: Cache,
        studied: Dataset,
        tested: Comparison,
        rule: CutOff,
        files: Mapping[str, bytes],
        not_covered: list[str],
    ) -> ExportRecord:
        ((arm, metrics),), hashes = tested.measured, export_folders.hashes(files)
        stored, misses = (
            load_arm(cache.store, studied.info, self.setting, DEFAULT_RUNS),
            exports.misses_its_share(tested, rule),
        )
        return ExportRecord.of(
            arm.receipt,
            hashes[WEIGHTS],
            auc=metrics.mean("auc"),
            favourable_rate=metrics.mean("favourable_rate"),
            cut_off=rule,
            misses_its_share=bool(misses),
            sha256=hashes,
            warnings=[
                *exports.about_model(tested),
                *misses,
                *exports.below_stored_runs(metrics.scores, stored.scores),
                *exports.broken_limits(tested, self.limits, "The exported model"),
            ],
            not_covered=not_covered,
            setting=self.setting.describe(),
            folder=self.folder,
            marks=marks_of(studied),
            key=export_folders.key_of(studied.info, self.setting),
        )


def _has_learned_blanks(column: Mapping[str, Any], counts: CardCounts) -> bool:
    is_listed = "values" in column and Matcher(column["values"]).find(None) is not None
    has_input = is_listed or "knots" in column or column.get("marks_missing") or column.get("pools_others")
    return bool(has_input) and counts.has_blanks(column["name"])


def _recipe_to_check(dataset: Dataset, counts: CardCounts) -> dict[str, Any]:
    """Return the keywords by which a check reads new rows' outcomes and groups. The card covers or names each."""
    from dpfair.data.tables.groups import ungrouped_columns

    origin, about, rules = dataset.origin, dataset.about, ungrouped_columns(dataset)[1]
    _, has_values, values = about.outcome.partition(f"{dataset.target} is ")
    positive = origin.recipe.get("positive") or [canonical(value) for value in values.split(" or ") if has_values]
    labels = {name: named for name, named in dataset.labels_of_codes.items() if name in (dataset.target, *rules)}
    if "value_labels" in origin.guessed or not origin.is_known:  # a file may have a label for one person's value
        listed = Matcher([*positive, *(value for group in counts.groups for value in group.split(" · "))])
        stated = origin.recipe.get("labels", {})
        labels = {
            name: {
                code: label
                for code, label in named.items()
                if listed.find(label) is not None or listed.find(code) is not None
            }
            | stated.get(name, {})
            for name, named in labels.items()
        }
    return {
        "target": dataset.target,
        "positive": positive,
        "sensitive": list(rules),
        "person": about.person or None,
        "bands": {name: rule.cuts for name, rule in rules.items() if rule.cuts},
        "types": {
            name: "date" if name in origin.dates else "number" if rule.cuts else "category"
            for name, rule in rules.items()
        },
        "labels": labels,
        "missing": origin.missing,
        **{keyword: origin.recipe.get(keyword) for keyword in options_of(ReadingOptions)},
    }


@dataclass(frozen=True)
class PreparedExport:
    """An export that has passed its checks, and has yet to be trained."""

    job: ExportJob
    receipt: Receipt | None
    """What it will spend."""
    stored: Comparison
    """The stored runs of its setting alone, under its decision rule."""
    warnings: list[str]
    ledger: Ledger
    """As it will stand afterwards."""

    def record_in(self, ledger: Ledger) -> ExportRecord:
        return next(each for each in reversed(ledger.records) if each.folder == self.job.folder)

    def later_warnings(self, record: ExportRecord) -> list[str]:
        """Return what the operator should know of the finished export, besides ``warnings``."""
        found = [*exports.about_setting(self.stored, self.receipt, self.job.schema is not None), *record.warnings]
        return [warning for warning in found if warning not in self.warnings]


def draft_schema(rows: Dataset, setting: Setting) -> bytes:
    """Return a schema file to edit. It is read from the rows without noise, and says so."""
    features = input_features(rows.without(setting.dropped), setting.with_sensitive)
    return json.dumps(draft(features), indent=1, ensure_ascii=False).encode()


def review(rows: Dataset | None, info: DatasetInfo, job: ExportJob, receipt: Receipt | None) -> list[str]:
    """Return what the operator should know before spending ε, or raise the error that would stop the export."""
    setting, schema, view = job.setting, job.schema, job.view
    found = []
    if view.min_count < View.min_count:
        found.append(f"The minimum count is {view.min_count}, so the export may name groups that small.")
    if receipt and (warning := too_few_rows(receipt, info.population(), len(info.columns))):
        found.append(f"{warning} Export with a schema of public ranges and categories to avoid this.")
    found += checks.nobody_to_steer(Comparison(info, [Arm("", None, setting, receipt=receipt)], view))
    if receipt and receipt.covers_cut_off:
        found += _noisy_cut_off(receipt, info.population())
    if not rows:
        return found
    dataset = rows.without(setting.dropped)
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
        f"In finding the cut-off, at most {bound:.2g} of a person's rows count. If people with more rows score "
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
