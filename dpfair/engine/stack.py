"""A stack: many networks of one shape in one array, with forward and backward passes that handle all at once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch

from dpfair.data.encoding import Inputs
from dpfair.engine import kernels_torch
from dpfair.engine.layout import Layout
from dpfair.errors import SettingError

_SCORING_ROWS = 512
AddedSlopes = Callable[[np.ndarray], np.ndarray]
"""From each run's logit for each row, to what a constraint adds to the loss's slope there."""


def kernels_for(device: str) -> ModuleType:
    """Return the module whose passes run on this device, or raise ``SettingError`` if there is no such device."""
    if device == "cpu":
        from dpfair.engine import kernels_cpu

        return kernels_cpu
    if not torch.cuda.is_available():
        raise SettingError(f"PyTorch finds no GPU for device {device!r}. Use cpu, or install a CUDA build.")
    return kernels_torch


@dataclass(frozen=True)
class _Buffers:
    """The working arrays of a step, named as in ``kernels_torch``. Each list has one array for each block."""

    x_hat: list[Any]
    a: list[Any]
    g: list[Any]
    e: list[Any]
    inverse_std: list[Any]
    a_sq: list[Any]
    """The inputs' squared norms, then each block's activations'."""
    logits: Any
    norm_sq: Any


class Stack:
    """The parameters and gradients of several runs, and the passes that compute the one from the other.

    ``seed_index[k]`` says which batch and dropout bits run k reads, so that runs with one seed share them.
    """

    def __init__(
        self, layout: Layout, params: np.ndarray, dropouts: Sequence[float], seed_index: Sequence[int], device: str
    ) -> None:
        self.layout, self.device, self.kernels = layout, device, kernels_for(device)
        self.params = self.tensor(params).clone()
        self.grads = torch.zeros_like(self.params)
        self.seed_index = self.tensor(np.array(seed_index, dtype=np.int64))
        view, width = self.kernels.view, layout.network.width
        self._params, self._grads, self._seed_index = view(self.params), view(self.grads), view(self.seed_index)
        self._hidden, self._hidden_grads = (
            [view(flat[:, block].unflatten(1, (width, width))) for block in layout.blocks[1:]]
            for flat in (self.params, self.grads)
        )
        self._dropout = self._dropout_arrays(np.array(dropouts))
        self._memory = torch.empty(0, device=device)
        self._buffers: dict[int, _Buffers] = {}

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(array, requirements=("C", "W"))).to(self.device)

    def array(self, array: np.ndarray) -> Any:
        """Return a NumPy array on the device, in the form that the kernels take."""
        return self.kernels.view(self.tensor(array))

    def set_examples(self, inputs: Inputs, labels: np.ndarray) -> None:
        """Put the training rows on the device. Batches then name rows by their position."""
        self._inputs = self.array(inputs.index), self.array(inputs.value)
        self._labels = self.array(labels.astype(np.float32))

    def row_norms(
        self, rows: np.ndarray, dropout_bits: np.ndarray, added_slopes: AddedSlopes | None = None
    ) -> torch.Tensor:
        """Run the forward and backward passes, and return each run's gradient norm for each row.

        ``rows`` is shaped (seeds, R), ``dropout_bits`` (blocks, seeds, R, width), and the result (runs, R).
        """
        kernels, blocks, params, seed_index = self.kernels, self.layout.blocks, self._params, self._seed_index
        self._rows, device_bits = self.array(rows), self.array(dropout_bits)
        buffers = self._forward(self._inputs, self._rows, seed_index, device_bits, self._dropout)
        targets = self._labels[self._rows[seed_index]]
        if added_slopes:
            targets -= self.array(added_slopes(torch.as_tensor(buffers.logits).cpu().numpy()).astype(np.float32))
        kernels.head_backward(
            buffers.logits,
            targets,
            params,
            self.layout.head,
            buffers.a_sq[-1],
            buffers.g[-1],
            buffers.norm_sq,
        )
        for i in reversed(range(len(blocks))):
            kernels.block_backward(
                buffers.g[i],
                buffers.x_hat[i],
                buffers.a[i],
                buffers.inverse_std[i],
                params,
                blocks[i].stop,
                device_bits[i],
                seed_index,
                *self._dropout,
                buffers.a_sq[i],
                buffers.e[i],
                buffers.norm_sq,
            )
            if i:
                kernels.matmul(buffers.e[i], self._hidden[i - 1].mT, buffers.g[i - 1])
        return torch.as_tensor(buffers.norm_sq).sqrt()

    def weighted_sum(self, factors: torch.Tensor) -> None:
        """Set ``grads`` to Σ factor × gradient, over the rows last given to ``row_norms``."""
        kernels, buffers, weights = self.kernels, self._buffers_for(factors.shape[1]), self.kernels.view(factors)
        kernels.head_sum(buffers.logits, buffers.a[-1], weights, self._grads, self.layout.head)
        for i, block in enumerate(self.layout.blocks):
            kernels.block_sum(buffers.g[i], buffers.x_hat[i], buffers.e[i], weights, self._grads, block.stop)
            if i:
                kernels.matmul(buffers.a[i - 1].mT, buffers.e[i], self._hidden_grads[i - 1])
            else:
                kernels.embed_sum(*self._inputs, self._rows, self._seed_index, buffers.e[0], self._grads, block.stop)

    def logits(self, inputs: Inputs) -> np.ndarray:
        """Return every run's logit for every row, without dropout."""
        runs, network = len(self.params), self.layout.network
        device_inputs = self.array(inputs.index), self.array(inputs.value)
        seed_index, no_dropout = self.array(np.zeros(runs, np.int64)), self._dropout_arrays(np.zeros(runs))
        logits = np.empty((runs, len(inputs)), np.float32)
        for start in range(0, len(inputs), _SCORING_ROWS):
            rows = np.arange(start, min(start + _SCORING_ROWS, len(inputs)), dtype=np.int64)
            dropout_bits = np.zeros((len(self.layout.blocks), 1, len(rows), network.width), np.int16)
            buffers = self._forward(
                device_inputs, self.array(rows[None]), seed_index, self.array(dropout_bits), no_dropout
            )
            logits[:, rows] = torch.as_tensor(buffers.logits).cpu().numpy()
        return logits

    def _forward(
        self, inputs: tuple[Any, Any], rows: Any, seed_index: Any, dropout_bits: Any, dropout: tuple
    ) -> _Buffers:
        kernels, buffers = self.kernels, self._buffers_for(rows.shape[1])
        for i, block in enumerate(self.layout.blocks):
            if i:
                kernels.matmul(buffers.a[i - 1], self._hidden[i - 1], buffers.x_hat[i])
            else:
                kernels.embed(*inputs, rows, seed_index, self._params, block.stop, buffers.x_hat[0], buffers.a_sq[0])
            kernels.block_forward(
                buffers.x_hat[i],
                self._params,
                block.stop,
                dropout_bits[i],
                seed_index,
                *dropout,
                buffers.a[i],
                buffers.inverse_std[i],
                buffers.a_sq[i + 1],
            )
        kernels.head_forward(buffers.a[-1], self._params, self.layout.head, buffers.logits)
        return buffers

    def _dropout_arrays(self, dropouts: np.ndarray) -> tuple[Any, Any, bool]:
        """Return the int16 below which a unit is dropped, the factor on kept units, and whether Tanh follows."""
        drop_below = (np.round(dropouts * 2**16) - 2**15).astype(np.int16)
        keep_scale = (1 / (1 - dropouts)).astype(np.float32)
        return self.array(drop_below), self.array(keep_scale), self.layout.network.activation == "tanh"

    def _buffers_for(self, rows: int) -> _Buffers:
        """Return the working arrays for a batch of this size. Sizes vary from step to step, so all share one memory."""
        if rows not in self._buffers:
            blocks, narrow = len(self.layout.blocks), (len(self.params), rows)
            shapes = [(*narrow, self.layout.network.width)] * (4 * blocks) + [narrow] * (2 * blocks + 3)
            sizes = [math.prod(shape) for shape in shapes]
            if sum(sizes) > len(self._memory):
                self._memory = torch.empty(sum(sizes) * 5 // 4, device=self.device)
                self._buffers.clear()
            parts = self._memory[: sum(sizes)].split(sizes)
            views = [self.kernels.view(part.view(shape)) for part, shape in zip(parts, shapes, strict=True)]
            x_hat, a, g, e, inverse_std = (views[i * blocks : (i + 1) * blocks] for i in range(5))
            self._buffers[rows] = _Buffers(x_hat, a, g, e, inverse_std, views[5 * blocks : -2], *views[-2:])
        return self._buffers[rows]
