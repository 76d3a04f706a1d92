"""Small invented data for tests."""

import numpy as np
import pandas as pd

from dpfair.data.dataset import About, Dataset
from dpfair.data.encoding import encode_split
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping, Scores


def frame(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.normal(50, 10, rows).round(2),
            "debt": rng.normal(0, 1, rows).round(3),
            "job": rng.choice(["clerk", "cook", "nurse"], rows),
            "town": rng.choice(["east", "north", "south", "west"], rows),
            "sex": rng.choice(["Female", "Male"], rows),
        }
    )
    signal = (table.income - 50) / 5 - table.debt + (table.job == "nurse") + rng.normal(0, 1, rows)
    return table.assign(paid=np.where(signal > 0.5, "yes", "no"))


def dataset(rows=600, seed=0):
    table = frame(rows, seed)
    features = table.drop(columns="paid").astype(dict.fromkeys(["job", "town", "sex"], "category"))
    labels = (table.paid == "yes").to_numpy(np.uint8)
    return Dataset(About("made-up", "Made up", "invented rows", "paid"), features, labels, features[["sex"]])


def examples(rows=300):
    return encode_split(dataset(rows), True).examples


def scores(values, labels, groups, logits=False):
    """Scores from rows in any order; ``values`` is (rows,) or (runs, rows)."""
    cell = 2 * np.asarray(groups) + np.asarray(labels)
    cells = np.bincount(cell, minlength=2 * (np.max(groups) + 1)).reshape(-1, 2)
    return Scores(np.atleast_2d(values).astype(float)[:, np.argsort(cell, kind="stable")], cells, "test", logits)


def grouping(count):
    return Grouping(tuple(f"group {g}" for g in range(count)), tuple(range(count)))


def measured(values, labels, groups, threshold=0.5, min_count=1):
    scored = scores(values, labels, groups)
    return GroupMetrics(scored, scored.selected(threshold), grouping(len(scored.cells)), min_count)


def credit(rows=3000, seed=0, regions=2):
    """Loans, on which a predicted yes is bad for the person. ``old`` is the current model's chance of default."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sex": rng.choice(["Female", "Male"], rows),
            "region": rng.choice([f"Region number {number:02}" for number in range(regions)], rows),
            "debt": rng.normal(0, 1, rows).round(3),
        }
    )
    table["income"] = (rng.normal(50, 10, rows) - 12 * (table["sex"] == "Female")).round(2)
    risk = (44 - table["income"]) / 8 + table["debt"] - 1.5
    table["default"] = np.where(rng.logistic(size=rows) < risk, "yes", "no")
    return table.assign(old=(1 / (1 + np.exp(-risk - rng.normal(0, 1.5, rows)))).round(6))
