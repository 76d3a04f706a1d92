"""Many networks of one shape on a leading axis, with a hand-written backward pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch

from dpfair.data.encoding import Inputs
from dpfair.engine import kernels_torch
from dpfair.engine.network import Layout
from dpfair.errors import SettingError

_SCORING_ROWS = 512


def kernels_for(device: str) -> ModuleType:
    if device == "cpu":
        from dpfair.engine import kernels_cpu

        return kernels_cpu
    if not torch.cuda.is_available():
        raise SettingError(f"PyTorch finds no GPU for device {device!r}. Use cpu, or install a CUDA build.")
    return kernels_torch


@dataclass(frozen=True)
class _Buffers:
    """One batch size's views of the stack's memory, in the kernels' own array type. Lists go by block."""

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
    """The members' parameters and gradients, and the passes between them.

    ``lanes[k]`` says which batch and dropout bits member k reads, so that members can share them.
    """

    def __init__(
        self, layout: Layout, params: np.ndarray, dropouts: Sequence[float], lanes: Sequence[int], device: str
    ) -> None:
        self.layout, self.device, self.kernels = layout, device, kernels_for(device)
        self.params = self.tensor(params).clone()
        self.grads = torch.zeros_like(self.params)
        self.lanes = self.tensor(np.array(lanes, dtype=np.int64))
        view, width = self.kernels.view, layout.network.width
        self._params, self._grads, self._lanes = view(self.params), view(self.grads), view(self.lanes)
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
        """A NumPy array as the kernels take it."""
        return self.kernels.view(self.tensor(array))

    def hold(self, inputs: Inputs, labels: np.ndarray) -> None:
        """Take the rows that batches will name."""
        self._inputs = self.array(inputs.index), self.array(inputs.value)
        self._labels = self.array(labels.astype(np.float32))

    def row_norms(self, rows: np.ndarray, bits: np.ndarray) -> torch.Tensor:
        """Each member's gradient norm for each row, over all parameters.

        ``rows`` is (lanes, R), ``bits`` is (blocks, lanes, R, width), and the result (members, R).
        """
        kernels, blocks, params, lanes = self.kernels, self.layout.blocks, self._params, self._lanes
        self._rows, drawn = self.array(rows), self.array(bits)
        b = self._forward(self._inputs, self._rows, lanes, drawn, self._dropout)
        kernels.head_backward(
            b.logits, self._labels, self._rows, lanes, params, self.layout.head, b.a_sq[-1], b.g[-1], b.norm_sq
        )
        for i in reversed(range(len(blocks))):
            kernels.block_backward(
                b.g[i], b.x_hat[i], b.a[i], b.inverse_std[i], params, blocks[i].stop, drawn[i], lanes,
                *self._dropout, b.a_sq[i], b.e[i], b.norm_sq,
            )  # fmt: skip
            if i:
                kernels.matmul(b.e[i], self._hidden[i - 1].mT, b.g[i - 1])
        return torch.as_tensor(b.norm_sq).sqrt()

    def weighted_sum(self, factors: torch.Tensor) -> None:
        """Set ``grads`` to Σ factor × gradient, over the rows last given to ``row_norms``."""
        kernels, b, weights = self.kernels, self._views(factors.shape[1]), self.kernels.view(factors)
        kernels.head_sum(b.logits, b.a[-1], weights, self._grads, self.layout.head)
        for i, block in enumerate(self.layout.blocks):
            kernels.block_sum(b.g[i], b.x_hat[i], b.e[i], weights, self._grads, block.stop)
            if i:
                kernels.matmul(b.a[i - 1].mT, b.e[i], self._hidden_grads[i - 1])
            else:
                kernels.embed_sum(*self._inputs, self._rows, self._lanes, b.e[0], self._grads, block.stop)

    def logits(self, inputs: Inputs) -> np.ndarray:
        """Every member's logit for every row, without dropout."""
        members, network = len(self.params), self.layout.network
        held = self.array(inputs.index), self.array(inputs.value)
        lanes, no_dropout = self.array(np.zeros(members, np.int64)), self._dropout_arrays(np.zeros(members))
        logits = np.empty((members, len(inputs)), np.float32)
        for start in range(0, len(inputs), _SCORING_ROWS):
            rows = np.arange(start, min(start + _SCORING_ROWS, len(inputs)), dtype=np.int64)
            bits = np.zeros((len(self.layout.blocks), 1, len(rows), network.width), np.int16)
            b = self._forward(held, self.array(rows[None]), lanes, self.array(bits), no_dropout)
            logits[:, rows] = torch.as_tensor(b.logits).cpu().numpy()
        return logits

    def _forward(self, inputs: tuple[Any, Any], rows: Any, lanes: Any, bits: Any, dropout: tuple) -> _Buffers:
        kernels, b = self.kernels, self._views(rows.shape[1])
        for i, block in enumerate(self.layout.blocks):
            if i:
                kernels.matmul(b.a[i - 1], self._hidden[i - 1], b.x_hat[i])
            else:
                kernels.embed(*inputs, rows, lanes, self._params, block.stop, b.x_hat[0], b.a_sq[0])
            kernels.block_forward(
                b.x_hat[i], self._params, block.stop, bits[i], lanes, *dropout,
                b.a[i], b.inverse_std[i], b.a_sq[i + 1],
            )  # fmt: skip
        kernels.head_forward(b.a[-1], self._params, self.layout.head, b.logits)
        return b

    def _dropout_arrays(self, dropouts: np.ndarray) -> tuple[Any, Any, bool]:
        """The int16 below which a unit is dropped, the kept units' boost, and whether Tanh follows."""
        cut = (np.round(dropouts * 2**16) - 2**15).astype(np.int16)
        boost = (1 / (1 - dropouts)).astype(np.float32)
        return self.array(cut), self.array(boost), self.layout.network.activation == "tanh"

    def _views(self, rows: int) -> _Buffers:
        """Batch sizes vary from step to step, so every size gets views of the same memory."""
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
