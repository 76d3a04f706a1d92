"""A few training steps on made-up rows, which load or compile every kernel that a real training will call."""

import numpy as np

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine import fitting
from dpfair.engine.runs import RunPlan
from dpfair.settings.network import Network
from dpfair.settings.privacy import Privacy
from dpfair.settings.training import Setting

_ROWS = 16


def train_briefly() -> None:
    inputs = Inputs(np.zeros((_ROWS, 1), np.int32), np.ones((_ROWS, 1), np.float32), size=1)
    examples = Examples(inputs, np.zeros(_ROWS, np.uint8), np.zeros(_ROWS, np.int64), group_count=1)
    setting = Setting(Network(optimizer="adam", dropout=0.1, epochs=1), Privacy(noise_multiplier=1))
    fitting.fit(examples, inputs, [RunPlan.unaccounted(setting, seed, 1.0, _ROWS) for seed in range(2)])
