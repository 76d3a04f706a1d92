"""The kernels for the CPU, compiled by Numba. ``kernels_torch`` says what each computes.

A tile of one run's rows goes forwards, backwards and into the sum before the next is begun, so that its activations
never leave the core's cache. This module does not load torch, and so can be compiled while torch loads.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from dpfair.clipping import GUARD
from dpfair.engine import tile_passes
from dpfair.engine.compiling import kernel, part_of_kernel
from dpfair.engine.operands import CACHE_LINE, Networks, Rows

_TILE_ROWS = 96
_LOGITS, _NORMS, _SUM = range(3)
"""How far the passes go. They are one kernel, since three would take twice as long to compile."""
_NOTHING = np.zeros((0, 0), float32)


class _Tile(NamedTuple):
    """The working arrays, named as in ``kernels_torch``. The first five are shaped (blocks, rows, …)."""

    x_hat: ndarray
    a: ndarray
    g: ndarray
    e: ndarray
    inverse_std: ndarray
    a_sq: ndarray
    """The inputs' squared norms, then each block's activations'."""
    logits: ndarray
    slopes: ndarray
    norm_sq: ndarray
    factors: ndarray
    product: ndarray
    """The tile's part of a hidden weight's gradient."""


def view(tensor: Any) -> ndarray:
    return np.asarray(tensor.numpy())


def on_device(array: ndarray, device: str) -> ndarray:
    if array.flags.c_contiguous and array.flags.writeable:
        return array
    return array.copy()  # Numba would compile again for any other kind of array


def take(array: ndarray, rows: ndarray) -> ndarray:
    return array.take(rows, axis=0)  # several times as fast as indexing


def logits(networks: Networks, rows: Rows) -> ndarray:
    found = np.zeros((len(networks.params), rows.index.shape[1]), float32)
    _passes(_LOGITS, networks, rows, _NOTHING, _NOTHING, _NOTHING, found)
    return found


def row_norms(networks: Networks, rows: Rows, targets: ndarray) -> ndarray:
    found = np.zeros_like(targets)
    _passes(_NORMS, networks, rows, targets, _NOTHING, _NOTHING, found)
    return found


def weighted_sum(
    networks: Networks, rows: Rows, targets: ndarray, factors: ndarray, clip_norms: ndarray | None, grads: ndarray
) -> None:
    grads.fill(0)
    clip_norms = _NOTHING if clip_norms is None else clip_norms
    _passes(_SUM, networks, rows, targets, factors, clip_norms, grads)


def scratch(blocks: int, width: int) -> _Tile:
    rows = max(_TILE_ROWS, width)  # with fewer, adding up ``product`` would cost a wide network too much
    x_hat, a, g, e = _aligned(4, blocks, rows, width)
    inverse_std, a_sq = _aligned(blocks, rows), _aligned(blocks + 1, rows)
    row_logits, slopes, norm_sq, factors = _aligned(4, rows)
    return _Tile(x_hat, a, g, e, inverse_std, a_sq, row_logits, slopes, norm_sq, factors, _aligned(width, width))


def _aligned(*shape: int) -> ndarray:
    memory = np.empty(math.prod(shape) + CACHE_LINE, float32)
    start = -memory.ctypes.data // memory.itemsize % CACHE_LINE
    return memory[start : start + math.prod(shape)].reshape(shape)


@kernel
def _passes(
    last: int,
    networks: Networks,
    rows: Rows,
    targets: ndarray,
    factors: ndarray,
    clip_norms: ndarray,
    out: ndarray,
) -> None:
    """Write to ``out`` what the ``last`` pass gives: each run's logits, norms or sum."""
    ends, width, tanh, tile = networks.weight_ends, networks.width, networks.tanh, networks.scratch
    blocks, head, square = len(ends), ends[-1] + 3 * width, width * width
    x_hat, a, g, e, inverse_std, a_sq = tile.x_hat, tile.a, tile.g, tile.e, tile.inverse_std, tile.a_sq
    for k in range(len(networks.params)):
        params, result, seed = networks.params[k], out[k], rows.seed_index[k]
        dropout = networks.drop_below[k], networks.keep_scale[k]
        for start in range(0, rows.sizes[seed], len(tile.logits)):
            n = min(len(tile.logits), rows.sizes[seed] - start)
            index, value = rows.index[seed, start:], rows.value[seed, start:]

            tile_passes.embed(index, value, params, x_hat[0, :n], a_sq[0])
            for i in range(blocks):
                if i:
                    np.dot(a[i - 1, :n], params[ends[i] - square : ends[i]].reshape(width, width), x_hat[i, :n])
                vectors, bits = params[ends[i] :], rows.dropout_bits[i, seed, start:]
                tile_passes.block_forward(x_hat[i, :n], vectors, bits, dropout, tanh, a[i], inverse_std[i], a_sq[i + 1])
            tile_passes.head_forward(a[-1, :n], params[head:], result[start:] if last == _LOGITS else tile.logits)
            if last == _LOGITS:
                continue

            tile_passes.head_backward(
                tile.logits, targets[k, start:], params[head:], a_sq[-1], tile.slopes, g[-1, :n], tile.norm_sq
            )
            for i in range(blocks - 1, -1, -1):
                vectors, bits = params[ends[i] :], rows.dropout_bits[i, seed, start:]
                tile_passes.block_backward(
                    g[i, :n], x_hat[i], a[i], inverse_std[i], vectors, bits, dropout, tanh, a_sq[i], e[i], tile.norm_sq
                )
                if i:
                    np.dot(e[i, :n], params[ends[i] - square : ends[i]].reshape(width, width).T, g[i - 1, :n])
            if last == _NORMS:
                for r in range(n):
                    result[start + r] = np.sqrt(tile.norm_sq[r])
                continue

            for r in range(n):
                tile.factors[r] = factors[k, start + r]
                if len(clip_norms):
                    tile.factors[r] *= _clip_factor(np.sqrt(tile.norm_sq[r]), clip_norms[k, 0])
            tile_passes.head_sum(tile.slopes, a[-1, :n], tile.factors, result[head:])
            for i in range(blocks):
                tile_passes.block_sum(g[i, :n], x_hat[i], e[i], tile.factors, result[ends[i] :])
                if i:
                    np.dot(a[i - 1, :n].T, e[i, :n], tile.product)
                    tile_passes.weight_sum(tile.product, result[ends[i] - square :])
            tile_passes.embed_sum(index, value, e[0, :n], result)


@part_of_kernel
def _clip_factor(norm: Any, clip_norm: Any) -> Any:
    """A norm that is NaN gives NaN, so that the run counts as diverged and no unclipped gradient passes."""
    factor = clip_norm / (norm + float32(GUARD))
    return float32(1) if factor > 1 else factor


@kernel
def add_noise(grads: ndarray, noise: ndarray, seed_index: ndarray, std: ndarray) -> None:
    for k in range(len(grads)):
        drawn, scale = noise[seed_index[k]], std[k, 0]
        for p in range(len(drawn)):
            grads[k, p] += scale * drawn[p]


@kernel
def adam(
    params: ndarray, grads: ndarray, scale: float, mean: ndarray, square: ndarray, rates: ndarray, step: int
) -> None:
    unbias = float32(1 / math.sqrt(1 - 0.999**step))
    for k in range(len(params)):
        rate = float32(rates[k, 0] / (1 - 0.9**step))
        for p in range(params.shape[1]):
            gradient = grads[k, p] * float32(scale)
            m = mean[k, p] + float32(0.1) * (gradient - mean[k, p])
            v = square[k, p] + float32(0.001) * (gradient * gradient - square[k, p])
            mean[k, p], square[k, p] = m, v
            params[k, p] -= rate * m / (np.sqrt(v) * unbias + float32(1e-8))
