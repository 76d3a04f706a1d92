"""The two presets: the study's network, which is frozen, and the improved one with its defaults."""

import math
from dataclasses import replace

from dpfair.settings.network import Network

STUDY, IMPROVED = "study", "improved"
PRESETS = {STUDY: "Study", IMPROVED: "Improved"}
IMPROVED_CLIP = 8.0


def improved_network(train_rows: int, private: bool) -> Network:
    """Return the improved preset's default network.

    Under noise, what Adam learns depends on the learning rate times the root of the steps, and hardly on the batch
    size or on ε. So the batch grows with the rows, and every table gets about 1,500 steps.
    """
    batch_size = min(4096, max(16, 2 ** int(math.log2(max(train_rows / 30, 1)))))
    epochs = max(10, min(40, math.ceil(1500 * batch_size / train_rows)))
    network = Network(activation="tanh", dropout=0, learning_rate=0.0035, batch_size=batch_size, epochs=epochs)
    # With no noise to hold it back, that network would overfit.
    return network if private else replace(network, dropout=0.2, learning_rate=0.001, epochs=max(10, epochs // 3))
