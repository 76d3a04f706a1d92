"""The improved preset: a network whose encoding, calibration and cut-off are all found within its budget."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import Encoding, RawSplit, raw_split, with_aliases
from dpfair.data.people import People
from dpfair.data.private_encoding import LEVELS, MOST_KNOTS
from dpfair.data.schema import Schema, check_export, knots_from
from dpfair.engine.runs import Adjust, Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.privacy.receipt import CATEGORIES, CUT_OFF, CUT_OFF_COUNTS, NUMBERS, SCORES, Share
from dpfair.settings.setting import DEPTHS, Network, RunSpec, Setting, default_privacy
from dpfair.training.preset import Preset, export_files

if TYPE_CHECKING:
    from dpfair.engine.improved import Trained

_CLIP_NORM = 8.0
_SLOWER = 1.5  # for its three inputs a number, its average and its calibration


class ImprovedPreset(Preset):
    name, title = "improved", "Improved"
    clip_stops: tuple[float, ...] = (1.0, _CLIP_NORM, 32.0)
    depths = DEPTHS | {
        "quick": "Try a few settings near the default, and cross-validate the default and the best two.",
        "screened": "The same as quick, for this network.",
        "exhaustive": "Cross-validate the default and a few settings near it.",
    }
    merit_name = "AUC minus the Brier score"
    # Three quarters of the budget are left for training, which so has 15% more noise.
    shares = (Share(NUMBERS, 0.08, count=LEVELS), Share(CATEGORIES, 0.15, of_delta=0.1), Share(SCORES, 0.02))
    cut_off_share = Share(CUT_OFF, 0.04, count=CUT_OFF_COUNTS)
    takes_constraint = True
    takes_raw_columns = True

    def default_setting(self, train_rows: int, private: bool, with_sensitive: bool = True) -> Setting:
        """The batch grows with the rows, so that every table gets about 1,500 steps.

        Under noise, what Adam learns depends on the learning rate times the root of the steps, and hardly on the batch
        size or on ε.
        """
        batch_size = min(4096, max(16, 2 ** int(math.log2(max(train_rows / 30, 1)))))
        epochs = max(10, min(40, math.ceil(1500 * batch_size / train_rows)))
        network = Network(activation="tanh", dropout=0, learning_rate=0.0035, batch_size=batch_size, epochs=epochs)
        if not private:  # with no noise to hold it back, that network would overfit
            network = replace(network, dropout=0.2, learning_rate=0.001, epochs=max(10, epochs // 3))
        privacy = replace(default_privacy(train_rows), clip_norm=_CLIP_NORM) if private else None
        return Setting(network, privacy, with_sensitive, preset=self.name)

    def grid(self, train_rows: int, private: bool, with_sensitive: bool, quick: bool = False) -> list[Setting]:
        """Return the default, and then a few steps away from it."""
        default = self.default_setting(train_rows, private, with_sensitive)
        rate, epochs = default.network.learning_rate, default.network.epochs
        changes: list[dict[str, float]] = [{"learning_rate": rate / 2.5}, {"learning_rate": rate * 2.5}]
        if private:
            changes += [{"width": 32}, {"hidden_blocks": 2}]
        else:
            changes += [{"dropout": 0}, {"dropout": 0, "learning_rate": rate / 2.5}, {"epochs": epochs // 2}]
        return [default, *(default.with_model(**change) for change in changes)]

    def merit(self, auc: np.ndarray, brier: np.ndarray) -> np.ndarray:
        return np.asarray(auc - brier)

    def finalists(self, best_first: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """The default always reaches the final, with at least two others."""
        return np.append(0, np.sort(best_first(1)[: max(count, 2)]))

    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> RawSplit:
        return raw_split(dataset, with_sensitive, fold)

    def fit(self, rows: RawSplit, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        """Each run has an encoding of its own, as an export would. Only those with the same one are trained at once."""
        alike = defaultdict(list)
        for plan in plans:
            alike[plan.seed, plan.releases[1:], plan.threshold_delta].append(plan)
        fitted: dict[RunPlan, Fitted] = {}

        def report(done: int, size: int, share: float) -> None:
            on_progress((done + share * size) / len(plans))

        for together in alike.values():
            trained = self.train(rows, together, device, partial(report, len(fitted), len(together)))
            fitted.update(zip(together, trained.runs, strict=True))
        return [fitted[plan] for plan in plans]

    def train(
        self,
        rows: RawSplit,
        plans: Sequence[RunPlan],
        device: str,
        on_progress: OnProgress,
        is_secret: bool = False,
        encoding: Encoding | None = None,
    ) -> "Trained":
        """Train runs that share one encoding, for the store, for an export or for the classifier."""
        from dpfair.engine import fitting, improved

        adjust_for = partial(self.adjustment, plans[0])
        return improved.fit(rows, plans, device, on_progress, fitting.streams_maker(is_secret), encoding, adjust_for)

    def adjustment(self, plan: RunPlan, encoding: Encoding) -> Adjust | None:
        return None

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        return _SLOWER * sum(Preset.cost(self, info, [spec]) for spec in stack)

    def memory(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
        more_slots = 2 * 8 * info.rows * len(info.columns)
        return super().memory(_with_knots(info), stack) + more_slots

    def parameters(self, info: DatasetInfo, setting: Setting) -> int:
        return super().parameters(_with_knots(info), setting)

    def export(
        self, dataset: Dataset, plan: RunPlan, schema: Schema | None, on_progress: OnProgress, min_count: int
    ) -> dict[str, bytes]:
        from dpfair.engine import fitting

        check_export(dataset, plan.setting.with_sensitive, schema)
        rows = raw_split(dataset, plan.setting.with_sensitive)
        rows = replace(rows, fewest_rows=dict.fromkeys(dataset.info.sensitive, min_count))
        public = None if schema is None else with_aliases(knots_from(schema, rows.features), rows.labels_of_codes)
        trained = self.train(rows, [plan], "cpu", on_progress, is_secret=True, encoding=public)
        module, _ = fitting.as_module(trained.layout, trained.runs[0])
        return export_files(module, plan.setting.network, trained.encoding, dataset)

    def fit_module(
        self, inputs: pd.DataFrame, labels: np.ndarray, people: People | None, plan: RunPlan, is_secret: bool
    ) -> tuple[Any, Encoding]:
        from dpfair.engine import fitting

        rows = RawSplit(inputs, labels, np.zeros(len(labels), np.int64), 1, inputs, {}, people=people)
        trained = self.train(rows, [plan], "cpu", ignore_progress, is_secret)
        module, _ = fitting.as_module(trained.layout, trained.runs[0])
        return module, trained.encoding


def _with_knots(info: DatasetInfo) -> DatasetInfo:
    """A guess at the inputs, for estimates alone."""
    return replace(info, inputs=info.inputs + MOST_KNOTS // 4 * len(info.columns))


IMPROVED = ImprovedPreset()
