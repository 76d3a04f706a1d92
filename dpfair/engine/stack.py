"""A stack: many networks of one shape in one array, with the layout of their parameters and their passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from dpfair.data.encoding import Inputs
from dpfair.engine import kernels_torch
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import CACHE_LINE, Networks, Rows
from dpfair.errors import SettingError
from dpfair.settings.setting import Network

_SCORING_ROWS = 512
AddedSlopes = Callable[[np.ndarray], np.ndarray]
"""From each run's logit for each row, to what a constraint adds to the loss's slope there."""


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
        for fan_in in [self.inputs, *[width] * self.network.blocks][:-1]:
            blocks.append(slice(start, start + fan_in * width))
            start += (fan_in + 3) * width
        return blocks

    @property
    def head(self) -> int:
        """Where the output layer starts."""
        return self.blocks[-1].stop + 3 * self.width if self.blocks else 0

    @property
    def width(self) -> int:
        """How many values the output layer reads."""
        return self.network.width if self.blocks else self.inputs

    @property
    def size(self) -> int:
        return self.head + self.width + 1

    def initial(self, streams: RandomStreams) -> np.ndarray:
        """Draw initial parameters as PyTorch does: linear layers uniform within 1/√inputs, gains 1 and shifts 0.

        A logistic regression has no symmetry to break, and starts at 0.
        """
        if not self.blocks:
            return np.zeros(self.size, np.float32)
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
        module = nn.Sequential(*layers, nn.Linear(self.width, 1))
        parameters = [parameter.data.t() for parameter in module.parameters()]
        for parameter, values in zip(
            parameters, torch.tensor(flat).split([p.numel() for p in parameters]), strict=True
        ):
            parameter.copy_(values.view(parameter.shape))
        return module


def flatten(module: nn.Module) -> np.ndarray:
    """Return a module's parameters as one flat vector: the inverse of ``Layout.module``."""
    return torch.cat([parameter.data.t().reshape(-1) for parameter in module.parameters()]).cpu().numpy()


def kernels_for(device: str) -> ModuleType:
    """Return the module whose passes run on this device, or raise ``SettingError`` if there is no such device."""
    if device == "cpu":
        from dpfair.engine import kernels_cpu

        return kernels_cpu
    if not torch.cuda.is_available():
        raise SettingError(f"PyTorch finds no GPU for device {device!r}. Use cpu, or install a CUDA build.")
    return kernels_torch


class Stack:
    """The parameters and gradients of several runs, and the kernels that compute the one from the other.

    ``seed_index[k]`` says which batch and dropout bits run k reads, so that runs with one seed share them.
    """

    def __init__(
        self, layout: Layout, params: np.ndarray, dropouts: Sequence[float], seed_index: Sequence[int], device: str
    ) -> None:
        self.layout, self.device, self.kernels = layout, device, kernels_for(device)
        padded = torch.zeros(4, len(params), math.ceil(layout.size / CACHE_LINE) * CACHE_LINE, device=device)
        self.params, self.grads = padded[:2, :, : layout.size]
        self.params.copy_(self.tensor(params))
        self.seed_index = self.tensor(np.array(seed_index, dtype=np.int64))
        self._params, self._grads, *self._adam_moments = map(self.kernels.view, padded)
        self._seed_index = self.kernels.view(self.seed_index)
        self._networks = self._with_dropout(np.array(dropouts))

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(self.array(array))

    def array(self, array: np.ndarray) -> Any:
        """Return a NumPy array on the device, in the form that the kernels take."""
        return self.kernels.on_device(array, self.device)

    def set_examples(self, inputs: Inputs, labels: np.ndarray) -> None:
        """Put the training rows on the device. Batches then name rows by their position."""
        self._inputs = self.array(inputs.index), self.array(inputs.value)
        self._labels = self.array(labels.astype(np.float32))

    def set_batch(
        self, rows: np.ndarray, sizes: np.ndarray, dropout_bits: np.ndarray, added_slopes: AddedSlopes | None = None
    ) -> None:
        """Choose the rows of a step. ``rows`` is shaped (seeds, R); see ``Rows`` for the rest."""
        take, on_device = self.kernels.take, self.array(rows)
        index, value = (take(each, on_device) for each in self._inputs)
        self._rows = Rows(index, value, sizes, self.array(dropout_bits), self._seed_index)
        self._targets = take(self._labels, take(on_device, self._seed_index))
        if added_slopes:
            logits = torch.as_tensor(self.kernels.logits(self._networks, self._rows)).cpu().numpy()
            self._targets -= self.array(added_slopes(logits).astype(np.float32))

    def row_norms(self) -> torch.Tensor:
        """Return each run's gradient norm for each row of the batch."""
        return torch.as_tensor(self.kernels.row_norms(self._networks, self._rows, self._targets))

    def weighted_sum(self, factors: torch.Tensor, clip_norms: torch.Tensor | None = None) -> None:
        """Set ``grads`` to Σ factor × gradient over the batch, each gradient cut down to any clip norm of its run."""
        view = self.kernels.view
        bounds = None if clip_norms is None else view(clip_norms)
        self.kernels.weighted_sum(self._networks, self._rows, self._targets, view(factors), bounds, self._grads)

    def add_noise(self, noise: torch.Tensor, std: torch.Tensor) -> None:
        """Add to ``grads`` each run's ``std`` times its seed's noise, which is shaped (seeds, parameters)."""
        view = self.kernels.view
        self.kernels.add_noise(self._grads, view(noise), self._seed_index, view(std))

    def adam_step(self, scale: float, learning_rates: torch.Tensor, step: int) -> None:
        rates = self.kernels.view(learning_rates)
        self.kernels.adam(self._params, self._grads, scale, *self._adam_moments, rates, step)

    def logits(self, inputs: Inputs) -> np.ndarray:
        """Return every run's logit for every row, without dropout."""
        runs, blocks, width = len(self.params), len(self.layout.blocks), self.layout.network.width
        networks, seed_index = self._with_dropout(np.zeros(runs)), self.array(np.zeros(runs, np.int64))
        logits = np.empty((runs, len(inputs)), np.float32)
        for start in range(0, len(inputs), _SCORING_ROWS):
            chosen = slice(start, start + _SCORING_ROWS)
            index, value = (self.array(each[None, chosen]) for each in (inputs.index, inputs.value))
            bits = self.array(np.zeros((blocks, *index.shape[:2], width), np.int16))
            rows = Rows(index, value, np.array([index.shape[1]]), bits, seed_index)
            logits[:, chosen] = torch.as_tensor(self.kernels.logits(networks, rows)).cpu().numpy()
        return logits

    def _with_dropout(self, dropouts: np.ndarray) -> Networks:
        network = self.layout.network
        return Networks(
            self._params,
            weight_ends=np.array([block.stop for block in self.layout.blocks], np.int64),
            width=self.layout.width,
            tanh=network.activation == "tanh",
            drop_below=self.array((np.round(dropouts * 2**16) - 2**15).astype(np.int16)),
            keep_scale=self.array((1 / (1 - dropouts)).astype(np.float32)),
            scratch=self.kernels.scratch(len(self.layout.blocks), network.width),
        )
