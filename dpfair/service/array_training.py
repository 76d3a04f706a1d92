"""Training one network on an array or a data frame, for the scikit-learn classifier. It reads and writes no file."""

from typing import Any

import numpy as np
import pandas as pd

from dpfair.analysis.arms import improved_setting
from dpfair.data.encoding import Encoding, Examples, Inputs, RawSplit
from dpfair.engine.runs import RunPlan, ignore_progress
from dpfair.privacy.receipt import Receipt
from dpfair.settings.setting import Setting, default_network, default_privacy
from dpfair.store.receipts import receipt_for
from dpfair.training.options import PRIVATE, SettingChanges, with_changes


def fit_network(
    inputs: Inputs, labels: np.ndarray, changes: SettingChanges, seed: int | None
) -> tuple[Any, Receipt | None]:
    """Train the default private network for so many rows, with these changes; return its torch module and receipt.

    With no seed, batches and noise come from the operating system's cryptographic generator.
    """
    from dpfair.engine import fitting  # loads torch

    rows = len(labels)
    setting = with_changes(Setting(default_network(rows), default_privacy(rows)), changes, rows)
    receipt = receipt_for(None, setting, rows)
    examples = Examples(inputs, labels.astype(np.uint8), groups=np.zeros(rows, dtype=np.int64), group_count=1)
    plan = RunPlan.from_receipt(setting, seed or 0, receipt)
    module, _ = fitting.fit_one(examples, inputs, plan, is_secret=seed is None)
    return module, receipt


def fit_improved(
    features: pd.DataFrame, labels: np.ndarray, changes: SettingChanges, seed: int | None
) -> tuple[Any, Encoding, Receipt | None]:
    """Do the same under the improved preset, on columns of numbers and categories; return its encoding too."""
    from dpfair.engine import (
        fitting,  # these load torch
        improved,
    )

    is_private = PRIVATE.checked(changes.get(PRIVATE.name, True))
    setting = with_changes(improved_setting(len(labels), is_private), changes, len(labels))
    receipt = receipt_for(None, setting, len(labels))
    rows = RawSplit(features, labels.astype(np.uint8), np.zeros(len(labels), np.int64), 1, features, {})
    plan = RunPlan.from_receipt(setting, seed or 0, receipt)
    trained = improved.fit(rows, [plan], "cpu", ignore_progress, fitting.streams_maker(is_secret=seed is None))
    module, _ = fitting.as_module(trained.layout, trained.runs[0])
    return module, trained.encoding, receipt
