"""Training one network on arrays of numbers, for the scikit-learn classifier. It reads and writes no file."""

from typing import Any

import numpy as np

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.runs import RunPlan
from dpfair.models.options import SettingChanges, with_changes
from dpfair.privacy.receipt import Receipt
from dpfair.settings.network import default_network
from dpfair.settings.privacy import default_privacy
from dpfair.settings.training import Setting
from dpfair.store.budgets import receipt_for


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
