"""Training towards parity at ε 1, beside Fairlearn's ExponentiatedGradient on boosted trees without privacy.

Every row is scored out of fold, and a gap is taken over the groups with 500 rows or more. It needs ACS Income's rows.
"""

import warnings

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient, TruePositiveRateParity
from sklearn.ensemble import HistGradientBoostingClassifier

import dpfair
from dpfair.data import splits
from dpfair.data.dataset import Dataset
from dpfair.data.encoding import input_features

CASES = [("adult", "sex", False), ("adult", None, True), ("acs-income", None, True)]
"""The dataset, the column to constrain by, and whether sex and race are inputs."""
MOMENTS = {"parity": DemographicParity, "equal-opportunity": TruePositiveRateParity}
FEWEST_ROWS = 500


def large_groups(dataset: Dataset, column: str | None) -> np.ndarray:
    """Return each row's group, or -1 where that is small."""
    groups = dataset.sensitive[column].cat.codes.to_numpy() if column else dataset.group_ids
    return np.where(np.bincount(groups)[groups] >= FEWEST_ROWS, groups, -1)


def gap_and_accuracy(
    decisions: pd.DataFrame, labels: np.ndarray, groups: np.ndarray, notion: str
) -> tuple[float, float]:
    """Return the means over runs, which are the columns."""
    behind = (groups >= 0) & ((labels == 1) | (notion == "parity"))
    rates = decisions[behind].groupby(groups[behind]).mean()
    return float((rates.max() - rates.min()).mean()), float(decisions.eq(labels == 1, axis=0).to_numpy().mean())


def by_dpfair(dataset: Dataset, column: str | None, as_inputs: bool, notion: str | None) -> pd.DataFrame:
    result = dpfair.train(
        dataset,
        preset="improved",
        epsilon=1,
        with_protected=as_inputs,
        constraint=notion,
        constrain_by=column if notion else None,
        evaluate_on="all",
    )
    return result.scores() > 0.5


def by_frequency(column: pd.Series) -> np.ndarray:
    """Number a column's categories, and pool the rare ones beyond scikit-learn's limit."""
    return np.minimum(column.value_counts().index.get_indexer(pd.Index(column)), 254)


def by_fairlearn(dataset: Dataset, groups: np.ndarray, as_inputs: bool, notion: str) -> pd.DataFrame:
    features, decisions = input_features(dataset, as_inputs), np.zeros(len(groups), bool)
    categorical = [str(name) for name in features.select_dtypes("category")]
    features = features.assign(**{name: by_frequency(features[name]) for name in categorical})
    for part in range(splits.PARTS):
        train, scored = dataset.holding_out(part).split()
        trees = HistGradientBoostingClassifier(max_leaf_nodes=15, categorical_features=categorical, random_state=0)
        model = ExponentiatedGradient(trees, MOMENTS[notion](difference_bound=0.005), max_iter=20)
        model.fit(features.iloc[train], dataset.labels[train], sensitive_features=groups[train])
        decisions[scored] = model.predict(features.iloc[scored], random_state=0)
    return pd.DataFrame(decisions)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for notion in MOMENTS:
        for name, column, as_inputs in CASES:
            dataset = dpfair.load(name)
            groups = large_groups(dataset, column)
            arms = {
                "no constraint": by_dpfair(dataset, column, as_inputs, None),
                "constraint": by_dpfair(dataset, column, as_inputs, notion),
                "Fairlearn": by_fairlearn(dataset, groups, as_inputs, notion),
            }
            for arm, decisions in arms.items():
                gap, accuracy = gap_and_accuracy(decisions, dataset.labels, groups, notion)
                print(
                    f"{notion}, {name} by {column or 'both'}, {arm}: gap {gap:.4f}, accuracy {accuracy:.4f}", flush=True
                )
