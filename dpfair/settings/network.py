"""The hyperparameters of the study's neural network."""

import math
from dataclasses import dataclass, replace

from dpfair.settings.model import Model
from dpfair.settings.option import option_field

ACTIVATIONS = {"relu": "ReLU", "tanh": "Tanh"}
OPTIMIZERS = {"adam": "Adam", "sgd": "SGD"}


@dataclass(frozen=True)
class Network(Model):
    """An input block, ``hidden_blocks`` more and one output logit, and how to optimise them.

    A block is Linear → LayerNorm → Dropout → activation.
    """

    kind = "network"
    trains_privately = True

    hidden_blocks: int = option_field(
        1, "Hidden blocks", "The blocks after the input block.", limits=(1, 8), noun="The number of hidden blocks"
    )
    width: int = option_field(64, "Width", "The units in each block.", limits=(2, 2048))
    activation: str = option_field("relu", "Activation", "The function that ends each block.", choices=ACTIVATIONS)
    dropout: float = option_field(0.1, "Dropout", "The share of units dropped.", limits=(0, 0.9), noun="Dropout")
    optimizer: str = option_field("adam", "Optimizer", "How gradients become steps.", choices=OPTIMIZERS)
    learning_rate: float = option_field(0.01, "Learning rate", "The optimizer's step size.", limits=(1e-8, 1e15))
    batch_size: int = option_field(
        512, "Batch size", "The expected number of rows in a batch.", limits=(1, 65_536), depends_on_data=True
    )
    epochs: int = option_field(
        10,
        "Epochs",
        "The expected number of passes over the rows.",
        limits=(1, 1000),
        noun="The number of epochs",
        depends_on_data=True,
    )

    def sampling(self, train_rows: int) -> tuple[float, int]:
        """Return the sample rate and the number of steps for training on so many rows."""
        batch_size = min(self.batch_size, train_rows)
        return batch_size / train_rows, round(self.epochs * train_rows / batch_size)

    @property
    def shape(self) -> "Network":
        """The networks of one stack may differ in their learning rate and dropout, and in nothing else."""
        return replace(self, learning_rate=1, dropout=0)

    def describe(self) -> str:
        described = ("hidden_blocks", "width", "activation", "dropout", "optimizer", "learning_rate", "batch_size")
        return (
            f"{self.hidden_blocks} × {self.width} {ACTIVATIONS[self.activation]}, dropout {self.dropout:g}, "
            f"{OPTIMIZERS[self.optimizer]} at {self.learning_rate:g}, batch {self.batch_size}, {self.epochs} epochs"
        ) + self.describe_other_options((*described, "epochs"))


def default_network(train_rows: int) -> Network:
    """Return the default network, with a smaller batch and more epochs where the rows are too few for 300 steps."""
    batch_size = min(512, max(16, 2 ** int(math.log2(max(train_rows / 16, 1)))))
    epochs = max(10, min(100, math.ceil(300 * batch_size / train_rows)))
    return Network(batch_size=batch_size, epochs=epochs)
