"""Training one network on arrays of numbers, for the scikit-learn classifier. It reads and writes no file."""

from typing import Any

import numpy as np

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.runs import RunPlan
from dpfair.errors import SettingError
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
    from dpfair.engine import fitting  # these load torch
    from dpfair.engine.layout import Layout
    from dpfair.engine.random_streams import RandomStreams, SecureRandomStreams

    def streams_for(run_seed: int) -> RandomStreams:
        return SecureRandomStreams() if seed is None else RandomStreams(run_seed)

    rows = len(labels)
    setting = with_changes(Setting(default_network(rows), default_privacy(rows)), changes, rows)
    receipt = receipt_for(None, setting, rows)
    examples = Examples(inputs, labels.astype(np.uint8), groups=np.zeros(rows, dtype=np.int64), group_count=1)
    plan = RunPlan.from_receipt(setting, seed or 0, receipt)
    (fitted,) = fitting.fit(examples, inputs, [plan], streams_for=streams_for)
    if fitted.logits is None or fitted.weights is None:
        raise SettingError("Training diverged. Scale the inputs, or lower the learning rate.")
    return Layout(inputs.size, setting.network).module(fitted.weights), receipt
