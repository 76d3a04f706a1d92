"""The network under the improved preset, whose encoding and calibration are found within its budget."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dpfair.data import private_encoding
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import RawSplit, encode_split, raw_split, with_aliases
from dpfair.data.private_encoding import MOST_KNOTS
from dpfair.data.schema import Schema, check_export, knots_from
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.privacy.receipt import CATEGORIES, NUMBERS, SCORES, BudgetQuery, Share
from dpfair.settings.setting import RunSpec, Setting
from dpfair.training.model_kind import ExportedModel
from dpfair.training.preset import NetworkKind, exported_network

SHARES = (
    Share(NUMBERS, 0.08, count=private_encoding.LEVELS),
    Share(CATEGORIES, 0.15, of_delta=0.1),
    Share(SCORES, 0.02),
)
"""Three quarters of the budget are left for training, which so has 15% more noise."""
_SLOWER = 1.5  # for its three inputs a number, its average and its calibration


class ImprovedNetworkKind(NetworkKind):
    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> RawSplit:
        return raw_split(dataset, with_sensitive, fold)

    def fit(self, rows: RawSplit, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        """Each run has an encoding of its own, as an export would. Only those with the same one are trained at once."""
        from dpfair.engine import improved

        alike = defaultdict(list)
        for plan in plans:
            alike[plan.seed, plan.releases[1:], plan.threshold_delta].append(plan)
        fitted: dict[RunPlan, Fitted] = {}

        def report(done: int, size: int, share: float) -> None:
            on_progress((done + share * size) / len(plans))

        for together in alike.values():
            trained = improved.fit(rows, together, device, partial(report, len(fitted), len(together)))
            fitted.update(zip(together, trained.runs, strict=True))
        return [fitted[plan] for plan in plans]

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        return _SLOWER * sum(NetworkKind.cost(self, info, [spec]) for spec in stack)

    def memory(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
        more_slots = 2 * 8 * info.rows * len(info.columns)
        return super().memory(_with_knots(info), stack) + more_slots

    def parameters(self, info: DatasetInfo, setting: Setting) -> int:
        return super().parameters(_with_knots(info), setting)

    def budget_query(self, setting: Setting, train_rows: int) -> BudgetQuery:
        shares = tuple(share for share in SHARES if not (setting.constraint and share.what == SCORES))
        return replace(super().budget_query(setting, train_rows), shares=shares)

    def export(
        self, dataset: Dataset, plan: RunPlan, schema: Schema | None, on_progress: OnProgress, min_count: int
    ) -> ExportedModel:
        from dpfair.engine import fitting, improved

        check_export(dataset, plan.setting.with_sensitive, schema)
        rows = raw_split(dataset, plan.setting.with_sensitive)
        rows = replace(rows, fewest_rows=dict.fromkeys(dataset.info.sensitive, min_count))
        public = None if schema is None else with_aliases(knots_from(schema, rows.features), rows.labels_of_codes)
        trained = improved.fit(rows, [plan], "cpu", on_progress, fitting.streams_maker(is_secret=True), public)
        encoded = encode_split(dataset, plan.setting.with_sensitive, encoding=trained.encoding)
        return exported_network(trained.runs[0], plan.setting.network, encoded, dataset)


def _with_knots(info: DatasetInfo) -> DatasetInfo:
    """A guess at the inputs, for estimates alone."""
    return replace(info, inputs=info.inputs + MOST_KNOTS // 4 * len(info.columns))
