"""An experiment, which answers requests about one dataset from what is stored.

Only ``train_here`` trains. Any other caller that lacks results gives a job to the worker, and then asks again.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dpfair.analysis import arms, exposure, remedies, saved_request
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import (
    EPSILON_STOPS,
    SAME_BUDGET,
    Arm,
    Role,
    TrainedArm,
    at_epsilon,
    default_setting,
    load_arm,
)
from dpfair.analysis.choice import Choices, stored_arms
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.analysis.limits import NO_LIMIT, PARITY_GAP, check_limits
from dpfair.analysis.remedies import Remedies
from dpfair.analysis.request import (
    Lineup,
    Request,
    changes_for,
    check_baseline,
    require_trainable,
    resolve_constraint,
    resolve_setting,
    resolve_view,
)
from dpfair.analysis.saved_request import Keywords
from dpfair.data.catalog import CATALOG
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.schema import Schema
from dpfair.errors import SettingError
from dpfair.jobs import export
from dpfair.jobs.estimate import Hardware
from dpfair.jobs.export import ExportJob, PreparedExport
from dpfair.jobs.kinds import AUDITS
from dpfair.jobs.runner import Runner
from dpfair.jobs.worker import Worker
from dpfair.privacy.attacks import Audit
from dpfair.privacy.receipt import Budget, BudgetQuery, Receipt
from dpfair.settings.clipping import STANDARD_RULE
from dpfair.settings.setting import (
    DEFAULT_EPSILON,
    DEFAULT_RUNS,
    EPSILON_LIMITS,
    Constraint,
    RunSpec,
    Setting,
    run_specs,
)
from dpfair.settings.view import EVERY_ROW, TEST_ROWS, View
from dpfair.store import export_folders, files, ledger, receipts
from dpfair.store.cache import Cache
from dpfair.store.ledger import ExportRecord, Ledger
from dpfair.store.results import Store
from dpfair.training.improved_preset import IMPROVED
from dpfair.training.options import PRESETS, preset_of
from dpfair.training.preset import Preset
from dpfair.training.scorecard_preset import check_monotone
from dpfair.views import checks, exports


@dataclass(frozen=True)
class Experiment:
    """One version of a dataset, with its results. ``Workspace.open`` returns it."""

    cache: Cache
    worker: Worker
    info: DatasetInfo
    given_rows: Dataset | None = None
    """Rows that are held in memory, and need not be in the cache."""

    @property
    def name(self) -> str:
        return self.info.about.name

    @property
    def store(self) -> Store:
        return self.cache.store

    @property
    def rows(self) -> Dataset:
        return self.given_rows or self.cache.load(self.name)

    @property
    def has_rows(self) -> bool:
        return bool(self.given_rows) or self.cache.is_available(self.name)

    def setting(self, request: Request) -> Setting:
        setting = resolve_setting(self.store, self.info, request)
        if setting.monotone and self.has_rows:
            check_monotone(setting, self.rows.features)
        return setting

    def settings_without_privacy(self, request: Request) -> tuple[Setting, Setting] | None:
        """Return what a request that switches privacy off comes to on the command line, and in Python."""
        if request.is_private:
            return None
        first, second = (self.setting(replace(request, keeps_private_network=each)) for each in (True, False))
        return first, second

    def answer(self, request: Request) -> Answer:
        """Line up the arms that a request asks for. One that does not suit these rows raises ``SettingError``."""
        request = replace(request, view=resolve_view(self.info, request.view))
        check_baseline(self.info, request.baseline or Role.BASELINE, request.drops_inputs)
        check_limits(self.info, request.limits)
        if request.evaluate_on == EVERY_ROW and self.info.about.test_set:
            raise SettingError("These rows have their own test set, so every row cannot be measured. Leave that out.")
        if request.lineup is Lineup.OVERVIEW and not self.info.is_trainable:
            columns = Comparison(self.rows.info, arms.prediction_arms(self.rows), request.view)
            return Answer(request, columns, columns.arms[-1])

        line_up = {Lineup.OVERVIEW: self._overview, Lineup.SETTING: self._setting_alone, Lineup.STUDY: self._study}
        trained, selected = line_up[request.lineup](request, self.setting(request))
        info, of_study = self._measured(request), self._study_arms(request, selected.setting)
        every: list[Arm] = list(trained)
        if info.about.incumbent and (incumbent := arms.incumbent_arm(self.rows, info)):
            every.insert(-1, incumbent)
        first = request.baseline or (Role.BASELINE if trained[0].role is Role.BASELINE else Role.INCUMBENT)
        every.sort(key=lambda arm: arm.role != first)
        if request.plain_names:
            every = [arms.with_plain_name(arm, arm.id == selected.id) for arm in every]
            of_study = [replace(arms.with_plain_name(arm, arm.id == selected.id), role=arm.role) for arm in of_study]
            selected = arms.with_plain_name(selected, is_selected=True)

        improved = self._improved_pair(info, selected) if request.lineup is Lineup.OVERVIEW else ()
        comparison = Comparison(info, every, request.view, of_study, improved)
        attack = self._attack(comparison, selected) if request.lineup is Lineup.OVERVIEW else None
        return Answer(request, comparison, selected, attack, self.ledger())

    def train(self, request: Request, hardware: Hardware) -> Answer:
        """Train what the selected arm lacks, in this process and without taking the job slot, and answer."""
        answer = self.answer(request)
        if not answer.selected.missing:
            return answer
        self.train_here(answer.selected.missing, hardware)
        return self.answer(request)

    def train_here(self, specs: Sequence[RunSpec], hardware: Hardware) -> None:
        Runner(self.store, self.rows, hardware).ensure_trained(specs)

    def arms_of(self, request: Request, settings: Iterable[Setting]) -> list[TrainedArm]:
        """Return an arm for each of these settings, as the Overview would show it under this request."""
        return [self._as_shown(self._measured(request), setting, request.runs) for setting in settings]

    def is_trained(self, request: Request, setting: Setting) -> bool:
        """Say whether a setting has its runs on the test rows at least."""
        return all(self.store.has(self.info, spec) for spec in run_specs([setting], request.runs))

    def trained_values(self, setting: Setting, name: str) -> set[float]:
        """Return the values of one privacy option at which the local cache has a run of this setting."""

        def all_else(each: Setting) -> dict[str, object]:
            return {**vars(each), "privacy": {**vars(each.privacy), name: None}}

        stored, wanted = self.cache.local_store.settings(self.info), all_else(setting)
        return {getattr(each.privacy, name) for each in stored if each.privacy and all_else(each) == wanted} - {None}

    def epsilon_stops(self, request: Request, setting: Setting) -> dict[str, list[TrainedArm]]:
        """Return, by preset, an arm at each stop of the ε slider: of this setting, and of the others' defaults."""
        starts = {name: self._default(each, True, setting) for name, each in PRESETS.items()}
        starts[setting.preset] = setting
        return {name: self.arms_of(request, arms.epsilon_stops(start)) for name, start in starts.items()}

    def choices(self, request: Request, gap: str = PARITY_GAP) -> Choices:
        """Hold every stored setting with a private request's inputs and δ against the request's limits."""
        answer, like = self.answer(request), self.setting(request)
        assert like.privacy, "a choice is among private settings"
        starts = [self._default(each, True, like).with_privacy(delta=like.privacy.delta) for each in PRESETS.values()]
        starts = [start for start in starts if start.monotone == like.monotone]
        load = partial(self._as_shown, answer.info, runs=request.runs)
        return Choices(
            answer.all_arms.only(),
            stored_arms(self.store, answer.info, like, answer.view, request.runs),
            [load(stop) for start in starts for stop in arms.epsilon_stops(start)],
            request.limits,
            load,
            partial(changes_for, self.store, self.info),
            gap,
        )

    def choose(self, request: Request, train: Callable[[tuple[RunSpec, ...]], None]) -> Choices:
        """Return the choices once ``train`` has stored what they lack. Where nothing can be trained, they lack it."""
        require_trainable(self.info)
        if not request.limits.given:
            raise SettingError(NO_LIMIT)
        can_train = not self.cache.read_only and (self.given_rows or self.cache.has_these_rows(self.info))
        while (choices := self.choices(request)).missing and can_train:
            train(choices.missing)
        return choices

    def clipping_rules(self, setting: Setting) -> list[TrainedArm]:
        """Return an arm on the test rows for each clipping rule, or none if they have not been compared."""
        return remedies.load_rules(self.store, self.info, setting)

    def remedies_for(self, request: Request, setting: Setting, wanted: Constraint) -> Remedies:
        """Return the remedies for a private setting. A constraint may start from the improved network at the same ε."""
        shown, setting = self.answer(request).all_arms, setting.unconstrained
        wanted, load = resolve_constraint(self.info, wanted, shown.view), partial(load_arm, self.store, shown.info)
        no_remedy = arms.with_plain_name(
            replace(self._as_shown(shown.info, setting, request.runs), id="no remedy"), True
        )
        start = setting.with_privacy(clipping=STANDARD_RULE)
        if setting.privacy and not preset_of(setting).takes_constraint:
            receipt = None if setting.privacy.target_epsilon else self.receipt(no_remedy)
            spent = float(f"{receipt.epsilon:.3g}") if receipt else DEFAULT_EPSILON
            epsilon = setting.privacy.target_epsilon or min(max(spent, EPSILON_LIMITS[0]), EPSILON_LIMITS[1])
            start = at_epsilon(self._default(IMPROVED, True, setting), epsilon).with_privacy(
                delta=setting.privacy.delta
            )
        constrained = [
            replace(load(each, request.runs, name="Constrained model"), id=f"tolerance {position}")
            for position, each in enumerate(remedies.tolerance_stops(start, wanted))
        ]
        start_arm = replace(self._as_shown(shown.info, start, request.runs), id="start")
        return Remedies(shown, wanted, no_remedy, start_arm, constrained)

    def study_comparison(
        self, preset: str, view: View, with_sensitive: bool = True, evaluate_on: str = TEST_ROWS
    ) -> Comparison:
        """Return the three arms of a preset's study alone. Unless all are stored for these rows, take the test rows."""
        info = self.info.measured_on(evaluate_on)
        of_study = arms.study_arms(self.store, info, preset, with_sensitive)
        if info.is_out_of_fold and any(arm.missing for arm in of_study):
            return self.study_comparison(preset, view, with_sensitive)
        return Comparison(info, of_study, view, of_study)

    def restore_deeper_study(self, preset: str) -> None:
        """Put back a study that a shallower search replaced, unless a job is running. Its runs were never removed."""
        self.cache.require_writable("changing the study")
        with self.worker.slot.claimed():
            if deeper := self.store.deeper_study(self.info, preset):
                self.store.save_study(self.info, deeper)

    def receipt(self, arm: Arm) -> Receipt | None:
        """Return what an arm's runs spent or, by asking the accountant, will spend; None without privacy."""
        if arm.receipt or not (arm.setting and arm.privacy):
            return arm.receipt
        budget = self._budget(receipts.query_for(arm.setting, self.info.population()))
        return Receipt.of(budget, arm.setting, self.info.unit) if budget else None

    def ledger(self) -> Ledger:
        return ledger.read(self.cache, self.name, self.given_rows, self._budget)

    def _budget(self, query: BudgetQuery) -> Budget | None:
        """The accountant can take twenty seconds, so a read-only cache, which strangers may reach, never asks it."""
        return self.store.budget(query) if self.cache.read_only else self.worker.budget_for(query)

    def saved(self, keywords: Keywords, folder: Path | None = None, **front: Any) -> bytes:
        """Return a request on these rows as a TOML file, which will lie in this folder."""
        is_stored = self.cache.is_dataset_name(self.name)
        recipe = {} if self.name in CATALOG else self.rows.origin.recipe
        if not ("data" in recipe or is_stored):
            raise SettingError("These rows came from a DataFrame, so a saved request would have no file to name.")
        source = {**recipe, "stored_as": self.name} if "data" in recipe else {"data": self.name}
        return saved_request.as_file(self.store, self.info, keywords, source, folder, **front)

    def save(self, keywords: Keywords, file: Path, **front: Any) -> None:
        if not saved_request.is_saved(file):
            raise SettingError(f"A saved request's name must end in .toml; got {file}.")
        files.replace_users_file(file, self.saved(keywords, file.absolute().parent, **front))

    def audit(self, setting: Setting) -> Audit | None:
        stored = self.store.setting_result(self.info, AUDITS, setting)
        return Audit.from_json(stored, setting.privacy.delta) if stored and setting.privacy else None

    def prepare_export(self, request: Request, schema: Schema | None, folder: Path | None = None) -> PreparedExport:
        """Check an export, to a folder or else into the cache, before any ε is spent on it."""
        answer = self.answer(replace(request, lineup=Lineup.SETTING, baseline=None, plain_names=False))
        setting, view, receipt = self.setting(request), replace(answer.view, match_selection_rate=False), None
        place = folder.resolve() if folder else export_folders.new_folder(self.cache, self.info, setting)
        job = ExportJob(self.name, setting, str(place), schema, view, request.limits, request.max_total_epsilon)
        job.check(has_own_folder=bool(folder))
        if setting.privacy:
            query = receipts.query_for(setting, self.info.population(), schema is not None, bool(view.approve))
            spends_as_a_run = query == receipts.query_for(setting, self.info.population())
            run = self.store.run(self.info, RunSpec(setting)) if spends_as_a_run else None
            receipt = run.receipt if run else Receipt.of(self.worker.budget_for(query), setting, self.info.unit)
        stored = replace(answer.all_arms, arms=[answer.selected], view=view)
        is_reviewed = self.has_rows and (schema or self.name not in CATALOG)
        warnings = [*checks.doubtful_side(stored), *[exports.DAMAGED_RECORD] * answer.ledger.is_damaged]
        warnings += exports.broken_limits(stored, request.limits, "This setting")
        warnings += export.review(self.rows if is_reviewed else None, self.info, job, receipt)
        afterwards = answer.ledger.after(ExportRecord.of(receipt), request.max_total_epsilon, self._budget)
        return PreparedExport(job, receipt, stored, warnings, afterwards)

    def _measured(self, request: Request) -> DatasetInfo:
        return self.info.measured_on(request.evaluate_on)

    def _default(self, preset: Preset, private: bool, like: Setting) -> Setting:
        usual = default_setting(self.store, self.info, preset, private, like.with_sensitive)
        return replace(usual, dropped=like.dropped, monotone=like.monotone if preset.takes_monotone else ())

    def _study_arms(self, request: Request, like: Setting) -> list[TrainedArm]:
        info = self._measured(request)
        found = (
            [] if like.dropped or like.monotone else arms.study_arms(self.store, info, like.preset, like.with_sensitive)
        )
        if info.is_out_of_fold and request.lineup is Lineup.OVERVIEW:  # more runs help only if both arms have them
            return [load_arm(self.store, info, arm.setting, max(request.runs, arm.runs), arm.role) for arm in found]
        return found

    def _as_shown(self, info: DatasetInfo, setting: Setting, runs: int) -> TrainedArm:
        of_study = arms.study_arms(self.store, info, setting.preset, setting.with_sensitive)
        return arms.arm_as_shown(partial(self.store.run, info), info, setting, runs, of_study)

    def _trees(self, request: Request, like: Setting) -> TrainedArm:
        setting = replace(arms.trees_setting(like.with_sensitive), dropped=like.dropped)
        return load_arm(self.store, self._measured(request), setting, DEFAULT_RUNS, Role.BOOSTED_TREES)

    def _overview(self, request: Request, setting: Setting) -> tuple[list[TrainedArm], TrainedArm]:
        """Return the baseline, the study's other arms, the trees and the setting; and which of them is the setting."""
        info, of_study, preset = self._measured(request), self._study_arms(request, setting), preset_of(setting)
        load = partial(load_arm, self.store, info)
        lineup = list(of_study) or [load(self._default(preset, False, setting), request.runs, Role.BASELINE)]
        if not any(arm.role is Role.BOOSTED_TREES for arm in lineup):
            lineup.append(self._trees(request, setting))
        selected = arms.arm_as_shown(partial(self.store.run, info), info, setting, request.runs, of_study)
        if not preset.keeps_private_network and (selected.setting, selected.runs) == (
            lineup[0].setting,
            lineup[0].runs,
        ):
            selected = lineup[0]  # with privacy switched off, there is nothing to set beside Baseline
        if setting.constraint:
            lineup.append(load(setting.unconstrained, request.runs, Role.UNCONSTRAINED))
        if setting.dropped:
            lineup.append(load(replace(setting, dropped=()), request.runs, Role.ALL_INPUTS))
        if setting.monotone:
            lineup.append(load(replace(setting, monotone=()), request.runs, Role.NOT_MONOTONE))
        return [*lineup, selected] if selected.role is Role.SELECTED else lineup, selected

    def _setting_alone(self, request: Request, setting: Setting) -> tuple[list[TrainedArm], TrainedArm]:
        load = partial(load_arm, self.store, self._measured(request))
        lineup = [load(setting, request.runs, Role.SELECTED)]
        if setting.constraint:
            lineup.insert(0, load(setting.unconstrained, request.runs, Role.UNCONSTRAINED))
        if setting.dropped:
            lineup.insert(-1, load(replace(setting, dropped=()), request.runs, Role.ALL_INPUTS))
        if setting.monotone:
            lineup.insert(-1, load(replace(setting, monotone=()), request.runs, Role.NOT_MONOTONE))
        baseline = request.baseline or (Role.BASELINE if request.view.matches_baseline else Role.INCUMBENT)
        if baseline not in (Role.INCUMBENT, Role.ALL_INPUTS):
            others, _ = self._overview(replace(request, lineup=Lineup.OVERVIEW), setting)
            lineup.insert(0, next(arm for arm in others if arm.role == baseline))
        return lineup, lineup[-1]

    def _study(self, request: Request, setting: Setting) -> tuple[list[TrainedArm], TrainedArm]:
        lineup = self._study_arms(request, setting)
        if not lineup:
            raise SettingError(f"{self.info.about.title} has no study yet.")
        if request.baseline == Role.BOOSTED_TREES and not any(arm.role is Role.BOOSTED_TREES for arm in lineup):
            lineup.insert(0, self._trees(request, setting))
        return lineup, next(arm for arm in lineup if arm.role is Role.TUNED_DP)

    def _improved_pair(self, info: DatasetInfo, selected: TrainedArm) -> list[TrainedArm]:
        """For a private arm of the study's network, return the improved Baseline and private arm, if both are stored.

        The private one is at the largest stop of the ε slider that spends no more than the selected arm.
        """
        spent = selected.receipt
        if not (spent and preset_of(selected.setting).is_published):
            return []
        stops = [epsilon for epsilon in EPSILON_STOPS if epsilon <= SAME_BUDGET * spent.epsilon]
        if not stops:
            return []
        plain, private = (self._default(IMPROVED, each, selected.setting) for each in (False, True))
        pair = [self._as_shown(info, each, DEFAULT_RUNS) for each in (plain, at_epsilon(private, stops[-1]))]
        is_as_strong = pair[1].receipt and pair[1].receipt.delta <= spent.delta
        return pair if is_as_strong and all(arm.scores for arm in pair) else []

    def _attack(self, comparison: Comparison, selected: TrainedArm) -> Attack | None:
        if not selected.privacy:
            return None
        by_role = {arm.role: arm for arm in comparison.arms if isinstance(arm, TrainedArm)}
        attacked = by_role[Role.BASELINE], by_role[Role.BOOSTED_TREES], selected
        return exposure.load_attack(self.store, comparison.info, attacked, comparison.view)
