"""The scorecard: a logistic regression on the improved network's private encoding, which people can read.

A row's logit is a sum of one value for each column. The receipt, the batches and the averaging are the network's.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.data.encoding import Category, Encoding, Knots, Number, RawSplit, encode
from dpfair.data.matching import MISSING
from dpfair.engine.runs import Adjust, OnProgress, RunPlan, Shapes
from dpfair.errors import SettingError
from dpfair.settings.setting import Network, RunSpec, Setting, default_privacy
from dpfair.text import as_csv, quoted
from dpfair.training.improved_preset import ImprovedPreset

if TYPE_CHECKING:
    from dpfair.engine.improved import Trained
    from dpfair.training.load_model import Model

_CLIP_NORM = 2.0
_FEWEST_ROWS = 20
"""A scorecard is shown to people, so without privacy it names no rarer category than this."""
_MOST_NUMBERS_SHOWN, _MOST_CATEGORIES_SHOWN = 33, 7


@dataclass(frozen=True)
class Scorecard(Network):
    """A network with no block. It has none of the options that describe one."""

    hidden_blocks: int = 0
    width: int = 1
    activation: str = "relu"
    dropout: float = 0.0

    @property
    def blocks(self) -> int:
        return 0


class ScorecardPreset(ImprovedPreset):
    model_type = Scorecard
    name, title = "scorecard", "Scorecard"
    clip_stops = (0.5, _CLIP_NORM, 8.0)
    takes_monotone = True

    @property
    def noun(self) -> str:
        return self.name

    def default_setting(self, train_rows: int, private: bool, with_sensitive: bool = True) -> Setting:
        """scripts/tune_scorecard.py chose these values, on folds of the training rows."""
        batch_size = min(8192, max(16, 2 ** int(math.log2(max(train_rows / 15, 1)))))
        epochs = max(10, min(40, math.ceil(500 * batch_size / train_rows)))
        model = Scorecard(learning_rate=0.02, batch_size=batch_size, epochs=epochs)
        privacy = replace(default_privacy(train_rows), clip_norm=_CLIP_NORM) if private else None
        return Setting(model, privacy, with_sensitive, preset=self.name)

    def grid(self, train_rows: int, private: bool, with_sensitive: bool, quick: bool = False) -> list[Setting]:
        default = self.default_setting(train_rows, private, with_sensitive)
        rate = default.network.learning_rate
        return [default.with_model(learning_rate=rate * factor) for factor in (1, 0.25, 0.5, 2, 4)]

    def train(
        self,
        rows: RawSplit,
        plans: Sequence[RunPlan],
        device: str,
        on_progress: OnProgress,
        is_secret: bool = False,
        encoding: Encoding | None = None,
    ) -> "Trained":
        check_monotone(plans[0].setting, rows.features)
        if not plans[0].releases:
            fewest = {str(name): max(_FEWEST_ROWS, rows.fewest_rows.get(str(name), 0)) for name in rows.features}
            rows = replace(rows, fewest_rows=fewest)
        trained = super().train(rows, plans, device, on_progress, is_secret, encoding)
        runs = [
            run
            if run.logits is None
            else replace(run, shapes=_shapes(trained.encoding, np.asarray(run.weights), rows.features))
            for run in trained.runs
        ]
        return replace(trained, runs=runs)

    def adjustment(self, plan: RunPlan, encoding: Encoding) -> Adjust | None:
        """Project each monotone column's values at its knots, by isotonic regression."""
        from scipy.optimize import isotonic_regression

        directions = plan.setting.directions
        columns = [
            (place, _at_knots(column), directions[column.name])
            for column, place in _places(encoding)
            if isinstance(column, Knots) and column.name in directions
        ]

        def project(params: np.ndarray) -> None:
            for run in params:
                for place, at_knots, way in columns:
                    values = at_knots @ run[place]
                    if np.isfinite(values).all():  # the knots take over what the rank adds, so rounding breaks no tie
                        run[place][:-1] = *isotonic_regression(values, increasing=way == "up").x, 0

        return project if columns else None

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        setting, columns = stack[0].setting, len(info.columns)
        rows = info.population(bool(setting.privacy), stack[0].fold)
        sample_rate, steps = setting.network.sampling(rows)
        per_step = (1e-4 + 5e-9 * sample_rate * rows * columns) * (30 if setting.engine == "opacus" else 1)
        return len(stack) * (steps * per_step + 1e-7 * info.rows * columns + 0.03)

    def more_files(self, model: "Model") -> dict[str, bytes]:
        """Return scorecard.csv. A row's logit is the base plus, for each column, what its value adds."""
        reference = model.reference()
        rows: list[dict[str, Any]] = [{"column": "(base)", "adds": model.logits(reference)[0]}]
        for at, column in enumerate(model.columns):
            if "knots" in column:
                knots = np.array(column["knots"])  # those that crowd around a whole number hide it, so it is listed too
                numbers = np.union1d(knots, knots.round()[abs(knots - knots.round()) < 0.01] + 0.0)
                values, cells = np.append(numbers, np.nan), [{"number": number} for number in numbers]
                cells.append({"category": MISSING})
            else:
                values = np.append(np.arange(len(column["values"])), -1)
                cells = [{"category": value} for value in (*column["values"], "(any other)")]
            varied = [values if other == at else each.repeat(len(values)) for other, each in enumerate(reference)]
            adds = model.contributions(varied)[:, at]
            rows += [{"column": column["name"], **cell, "adds": each} for cell, each in zip(cells, adds, strict=True)]
        return {"scorecard.csv": as_csv(pd.DataFrame(rows, columns=["column", "number", "category", "adds"]))}


def check_monotone(setting: Setting, features: pd.DataFrame) -> None:
    for name in setting.directions:
        if isinstance(features[name].dtype, pd.CategoricalDtype):
            raise SettingError(
                f"Column {quoted(name)} cannot be monotone, because it holds categories, which have no order. If its "
                "values are quantities, read it as a number."
            )


def _places(encoding: Encoding) -> Iterator[tuple[Category | Knots, slice]]:
    """Yield each column with the place of its weights."""
    start = 0
    for column in encoding:
        assert not isinstance(column, Number), "a private encoding has knots"
        size = len(column.values) + 1 if isinstance(column, Category) else len(column.knots) + 2
        yield column, slice(start, start := start + size)


def _at_knots(column: Knots) -> np.ndarray:
    """Return the column's inputs at each of its knots."""
    return encode((column,), pd.DataFrame({column.name: column.knots})).dense()


def _shapes(encoding: Encoding, weights: np.ndarray, features: pd.DataFrame) -> Shapes:
    """Say what usual values add, less the column's average. The rows alone choose them, so all runs share them."""
    shapes = {}
    for column, place in _places(encoding):
        cells = features[column.name]
        if isinstance(column, Category):
            counts = cells.value_counts()
            shown = np.flatnonzero(counts >= _FEWEST_ROWS)[:_MOST_CATEGORIES_SHOWN]
        else:
            known = np.sort(cells.dropna().to_numpy())
            percentiles = known[(np.arange(1, 100) * len(known) // 100)] if len(known) else known
            counts = pd.Series(percentiles).value_counts().sort_index()
            shown = np.unique(
                np.linspace(0, len(counts) - 1, min(len(counts), _MOST_NUMBERS_SHOWN)).round().astype(int)
            )
        if len(shown):
            inputs = encode((column,), pd.DataFrame({column.name: counts.index}))
            adds = (weights[place][inputs.index] * inputs.value).sum(axis=1, dtype=float)
            adds -= np.average(adds, weights=counts)
            spread = round(math.sqrt(np.average(adds**2, weights=counts)), 3)
            shapes[column.name] = {
                "at": counts.index[shown].tolist(),
                "adds": adds[shown].round(3).tolist(),
                "spread": spread,
            }
    return shapes


SCORECARD = ScorecardPreset()
