"""Where a network's parameters lie in one flat vector, and how that vector becomes a PyTorch module."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from dpfair.engine.random_streams import RandomStreams
from dpfair.settings.network import Network


@dataclass(frozen=True)
class Layout:
    """Where each parameter lies in the flat vector.

    A block is its weight (inputs × width), then its bias and LayerNorm's gain and shift. The output layer's
    weight and bias come last.
    """

    inputs: int
    network: Network

    @cached_property
    def blocks(self) -> list[slice]:
        """The place of each block's weight. The block's bias, gain and shift follow it."""
        width, start, blocks = self.network.width, 0, []
        for fan_in in [self.inputs] + [width] * self.network.hidden_blocks:
            blocks.append(slice(start, start + fan_in * width))
            start += (fan_in + 3) * width
        return blocks

    @property
    def head(self) -> int:
        """Where the output layer starts."""
        return self.blocks[-1].stop + 3 * self.network.width

    @property
    def size(self) -> int:
        return self.head + self.network.width + 1

    def initial(self, streams: RandomStreams) -> np.ndarray:
        """Draw initial parameters as PyTorch does: linear layers uniform within 1/√inputs, gains 1 and shifts 0."""
        width, flat = self.network.width, streams.initial(self.size)
        for block in self.blocks:
            flat[block.start : block.stop + width] /= math.sqrt((block.stop - block.start) // width)
            flat[block.stop + width : block.stop + 3 * width] = np.repeat([1, 0], width)
        flat[self.head :] /= math.sqrt(width)
        return flat.astype(np.float32)

    def module(self, flat: np.ndarray) -> nn.Sequential:
        """Return the network in plain PyTorch, holding a copy of these parameters."""
        network, layers = self.network, list[nn.Module]()
        for block in self.blocks:
            layers += [
                nn.Linear((block.stop - block.start) // network.width, network.width),
                nn.LayerNorm(network.width),
                nn.Dropout(network.dropout),
                nn.ReLU() if network.activation == "relu" else nn.Tanh(),
            ]
        module = nn.Sequential(*layers, nn.Linear(network.width, 1))
        parameters = [parameter.data.t() for parameter in module.parameters()]
        for parameter, values in zip(
            parameters, torch.tensor(flat).split([p.numel() for p in parameters]), strict=True
        ):
            parameter.copy_(values.view(parameter.shape))
        return module


def flatten(module: nn.Module) -> np.ndarray:
    """Return a module's parameters as one flat vector: the inverse of ``Layout.module``."""
    return torch.cat([parameter.data.t().reshape(-1) for parameter in module.parameters()]).cpu().numpy()
