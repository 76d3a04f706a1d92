"""scikit-learn's histogram gradient boosting: a strong model without privacy, to measure the networks against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dpfair.data import splits
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import NO_COLUMN_LEFT, input_features
from dpfair.data.people import People
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.errors import DataError
from dpfair.settings.setting import Model, RunSpec
from dpfair.training.model_kind import ModelKind

_MOST_CATEGORIES = 255  # scikit-learn's limit; rarer categories are pooled
_FEWEST_TO_STOP_EARLY = 50
"""With fewer rows of the rarer label, a tenth of them is too few to tell when to stop."""
_FEWEST_VALUES = 20
"""A column with fewer cannot fill a leaf, and scikit-learn fails if all of them fall in its validation rows."""
_TREES_WITHOUT_STOPPING = 30


@dataclass(frozen=True)
class BoostedTrees(Model):
    """Trees are added until the loss on a seeded tenth of the training rows stops falling."""

    kind = "boosted-trees"

    max_leaf_nodes: int = 15
    max_trees: int = 500
    shrinkage: float = 0.1

    def describe(self) -> str:
        return f"boosted trees of up to {self.max_leaf_nodes} leaves"


@dataclass(frozen=True)
class _Rows:
    """A split's rows as numbers, with each category as a code."""

    train: pd.DataFrame
    labels: np.ndarray
    to_score: pd.DataFrame
    categorical: list[str]
    people: People | None


class BoostedTreesKind(ModelKind):
    model_type = BoostedTrees

    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> _Rows:
        from sklearn.compose import make_column_transformer
        from sklearn.preprocessing import OrdinalEncoder

        train_rows, scored_rows = dataset.split(fold)
        features = input_features(dataset, with_sensitive)
        train = features.iloc[train_rows].dropna(axis="columns", thresh=min(_FEWEST_VALUES, len(train_rows) // 2))
        if train.columns.empty:
            raise DataError(NO_COLUMN_LEFT)
        categorical = list(train.select_dtypes("category").columns)
        codes = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=_MOST_CATEGORIES
        )
        encoder = make_column_transformer(
            (codes, categorical), remainder="passthrough", verbose_feature_names_out=False
        )
        encoder.set_output(transform="pandas").fit(train)
        to_score = features.iloc[scored_rows][train.columns]
        labels, people = dataset.labels[train_rows], dataset.people_among(train_rows)
        return _Rows(encoder.transform(train), labels, encoder.transform(to_score), categorical, people)

    def fit(self, rows: _Rows, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        one_each = rows.labels[rows.people.one_row_each()] if rows.people else rows.labels
        stops_early = bool(np.bincount(one_each, minlength=2).min() >= _FEWEST_TO_STOP_EARLY)
        fitted = []
        for plan in plans:
            trees = plan.setting.model
            assert isinstance(trees, BoostedTrees)
            classifier = HistGradientBoostingClassifier(
                learning_rate=trees.shrinkage,
                max_iter=trees.max_trees if stops_early else _TREES_WITHOUT_STOPPING,
                max_leaf_nodes=trees.max_leaf_nodes,
                categorical_features=rows.categorical or None,
                early_stopping=stops_early,
                random_state=plan.seed,
            )
            with threadpool_limits(1):  # a job gives each core its own runs
                if rows.people and stops_early:  # scikit-learn's own tenth would split a person's rows
                    tenth = splits.by_person(partial(splits.folds, count=10), rows.labels, rows.people)
                    out = tenth == plan.seed % 10
                    classifier.fit(rows.train[~out], rows.labels[~out], X_val=rows.train[out], y_val=rows.labels[out])
                else:
                    classifier.fit(rows.train, rows.labels)
                logits = classifier.decision_function(rows.to_score)
            fitted.append(Fitted(logits.astype(np.float16)))
        return fitted

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        return len(stack) * (0.15 + 2.5e-6 * info.population(False, stack[0].fold) * len(info.columns))


BOOSTED_TREES = BoostedTreesKind()
