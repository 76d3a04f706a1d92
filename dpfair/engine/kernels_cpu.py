"""The kernels for the CPU, compiled by Numba on first use. ``kernels_torch`` says what each computes.

They work on tiles. A tile is a few rows of one run, which go through every layer while they are in the core's cache.
"""

import hashlib
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from numpy import float32, ndarray, uint32

from dpfair.engine.runs import CACHE_LINE, LAYER_NORM_EPS, Networks, Rows
from dpfair.settings.clipping import GUARD

_COMPILED_IN = [Path(__file__).parent / name for name in ("runs.py", "../settings/clipping.py")]
"""Numba notices only a change to a kernel's own file, but these files' code and constants are part of it too."""

ZERO, ONE = float32(0), float32(1)

_TILE_ROWS = 96
_LOGITS, _NORMS, _SUM = range(3)
"""How far the passes go. They are one kernel, since three would take twice as long to compile."""
_NOTHING = np.zeros((0, 0), float32)


class _ForgivingCache(FunctionCache):
    """A cache of compiled code that compiles again where Numba's own would fail on a damaged file or a full disk."""

    def _index_key(self, *arguments: Any) -> Any:
        sources = b"".join(file.read_bytes() for file in _COMPILED_IN)
        return super()._index_key(*arguments), hashlib.sha256(sources).hexdigest()

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file raises nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(*arguments)


def part_of_kernel(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It is compiled into each of them."""
    return numba.njit(function, inline="always")


def kernel(function: Callable[..., Any]) -> Any:
    # Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    compiled = numba.njit(
        function, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", nogil=True, no_cfunc_wrapper=True
    )
    chosen = numba.config.CACHE_DIR
    folder = Path(chosen or platformdirs.user_cache_path("dpfair") / "kernels")
    with suppress(OSError, RuntimeError):  # then it is compiled anew in each process
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # if it is not writable, Numba would turn to site-packages
        numba.config.CACHE_DIR = str(folder)
        compiled._cache = _ForgivingCache(function)
    numba.config.CACHE_DIR = chosen
    return compiled


@part_of_kernel
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction for tanh, within 6e-7 of it. The C library's tanh does not vectorise."""
    x = min(max(x, float32(-7.5)), float32(7.5))
    s = x * x
    top = ((s + float32(2145)) * s + float32(675675)) * s + float32(64324260)
    bottom = ((float32(66) * s + float32(45045)) * s + float32(7567560)) * s + float32(413513100)
    top = (top * s + float32(1964187225)) * s + float32(13749310575)
    return x * top / ((bottom * s + float32(6547290750)) * s + float32(13749310575))


@part_of_kernel
def embed(index: ndarray, value: ndarray, weight: ndarray, z: ndarray, a_sq: ndarray) -> None:
    """Four slots are added at a time, which halves the trips to memory."""
    (count, width), slots = z.shape, index.shape[1]
    for r in range(count):
        for j in range(width):
            z[r, j] = ZERO
        for f in range(0, slots - 3, 4):
            # The positions are unsigned, which spares a test for a negative index.
            p, q = uint32(index[r, f] * width), uint32(index[r, f + 1] * width)
            s, t = uint32(index[r, f + 2] * width), uint32(index[r, f + 3] * width)
            a, b, c, d = value[r, f], value[r, f + 1], value[r, f + 2], value[r, f + 3]
            for j in range(width):
                z[r, j] += a * weight[p + j] + b * weight[q + j] + c * weight[s + j] + d * weight[t + j]
        for f in range(slots - slots % 4, slots):
            p, a = uint32(index[r, f] * width), value[r, f]
            for j in range(width):
                z[r, j] += a * weight[p + j]
        total = ZERO
        for f in range(slots):
            total += value[r, f] * value[r, f]
        a_sq[r] = total


@part_of_kernel
def block_forward(
    z: ndarray,
    vectors: ndarray,
    bits: ndarray,
    dropout: tuple,
    tanh: bool,
    a: ndarray,
    inverse_std: ndarray,
    a_sq: ndarray,
) -> None:
    """``z`` is overwritten with x̂."""
    (count, width), (drop_below, keep_scale) = z.shape, dropout
    bias, gain, shift, share = vectors, vectors[width:], vectors[2 * width :], float32(1 / width)
    for r in range(count):
        mean = variance = ZERO
        for j in range(width):
            mean += z[r, j] + bias[j]
        mean *= share
        for j in range(width):
            centred = z[r, j] + bias[j] - mean
            z[r, j] = centred
            variance += centred * centred
        inverse_std[r] = ONE / np.sqrt(variance * share + float32(LAYER_NORM_EPS))
    for r in range(count):
        scale, total = inverse_std[r], ZERO
        for j in range(width):
            x_hat = z[r, j] * scale
            z[r, j] = x_hat
            y = (x_hat * gain[j] + shift[j]) * (keep_scale if bits[r, j] >= drop_below else ZERO)
            y = _tanh(y) if tanh else (ZERO if y < ZERO else y)
            a[r, j] = y
            total += y * y
        a_sq[r] = total


@part_of_kernel
def head_forward(a: ndarray, head: ndarray, logits: ndarray) -> None:
    count, width = a.shape
    for r in range(count):
        total = head[width]
        for j in range(width):
            total += a[r, j] * head[j]
        logits[r] = total


@part_of_kernel
def head_backward(
    logits: ndarray, targets: ndarray, head: ndarray, a_sq: ndarray, slopes: ndarray, g: ndarray, norm_sq: ndarray
) -> None:
    count, width = g.shape
    for r in range(count):
        slope = ONE / (ONE + np.exp(-logits[r])) - targets[r]
        slopes[r], norm_sq[r] = slope, slope * slope * (a_sq[r] + ONE)
        for j in range(width):
            g[r, j] = slope * head[j]


@part_of_kernel
def block_backward(
    g: ndarray,
    x_hat: ndarray,
    a: ndarray,
    inverse_std: ndarray,
    vectors: ndarray,
    bits: ndarray,
    dropout: tuple,
    tanh: bool,
    input_sq: ndarray,
    e: ndarray,
    norm_sq: ndarray,
) -> None:
    """``g`` comes as the gradient at the activations, and is overwritten with that at LayerNorm's output."""
    (count, width), (drop_below, keep_scale) = g.shape, dropout
    gain, share = vectors[width:], float32(1 / width)
    for r in range(count):
        mean = tilt = g_sq = e_sq = ZERO
        for j in range(width):
            y, x = a[r, j], x_hat[r, j]
            slope = ONE - y * y if tanh else (ONE if y > ZERO else ZERO)
            gradient = g[r, j] * slope * (keep_scale if bits[r, j] >= drop_below else ZERO)
            g[r, j] = gradient
            mean += gradient * gain[j]
            tilt += gradient * gain[j] * x
            g_sq += gradient * gradient * (x * x + ONE)
        mean, tilt, scale = mean * share, tilt * share, inverse_std[r]
        for j in range(width):
            gradient = (g[r, j] * gain[j] - mean - x_hat[r, j] * tilt) * scale
            e[r, j] = gradient
            e_sq += gradient * gradient
        norm_sq[r] += e_sq * (input_sq[r] + ONE) + g_sq


@part_of_kernel
def head_sum(slopes: ndarray, a: ndarray, factors: ndarray, head: ndarray) -> None:
    count, width = a.shape
    for r in range(count):
        weighted = slopes[r] * factors[r]
        head[width] += weighted
        for j in range(width):
            head[j] += weighted * a[r, j]


@part_of_kernel
def block_sum(g: ndarray, x_hat: ndarray, e: ndarray, factors: ndarray, vectors: ndarray) -> None:
    """``e`` is overwritten with each row's factor times it."""
    count, width = g.shape
    bias, gain, shift = vectors, vectors[width:], vectors[2 * width :]
    for r in range(count):
        factor = factors[r]
        for j in range(width):
            scaled = e[r, j] * factor
            e[r, j] = scaled
            bias[j] += scaled
        for j in range(width):
            weighted = g[r, j] * factor
            gain[j] += weighted * x_hat[r, j]
            shift[j] += weighted


@part_of_kernel
def weight_sum(product: ndarray, weight: ndarray) -> None:
    flat = product.ravel()
    for p in range(len(flat)):
        weight[p] += flat[p]


@part_of_kernel
def embed_sum(index: ndarray, value: ndarray, e: ndarray, weight: ndarray) -> None:
    count, width = e.shape
    for r in range(count):
        for f in range(index.shape[1]):
            start, v = uint32(index[r, f] * width), value[r, f]
            for j in range(width):
                weight[start + j] += v * e[r, j]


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
    _passes_of(networks)(_LOGITS, networks, rows, _NOTHING, _NOTHING, _NOTHING, found)
    return found


def row_norms(networks: Networks, rows: Rows, targets: ndarray) -> ndarray:
    found = np.zeros_like(targets)
    _passes_of(networks)(_NORMS, networks, rows, targets, _NOTHING, _NOTHING, found)
    return found


def weighted_sum(
    networks: Networks, rows: Rows, targets: ndarray, factors: ndarray, clip_norms: ndarray | None, grads: ndarray
) -> None:
    grads.fill(0)
    clip_norms = _NOTHING if clip_norms is None else clip_norms
    _passes_of(networks)(_SUM, networks, rows, targets, factors, clip_norms, grads)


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


def _passes_of(networks: Networks) -> Any:
    return _passes if len(networks.weight_ends) else _passes_without_blocks


@kernel
def _passes_without_blocks(
    last: int, networks: Networks, rows: Rows, targets: ndarray, factors: ndarray, clip_norms: ndarray, out: ndarray
) -> None:
    """Do as ``_passes`` does for a logistic regression, where a row's gradient is its slope times its inputs."""
    bias = networks.width
    for k in range(len(networks.params)):
        params, result, seed = networks.params[k], out[k], rows.seed_index[k]
        index, value = rows.index[seed], rows.value[seed]
        for r in range(rows.sizes[seed]):
            logit, a_sq = params[bias], ONE
            for f in range(index.shape[1]):
                logit += params[uint32(index[r, f])] * value[r, f]
                a_sq += value[r, f] * value[r, f]
            if last == _LOGITS:
                result[r] = logit
                continue
            slope = ONE / (ONE + np.exp(-logit)) - targets[k, r]
            norm = abs(slope) * np.sqrt(a_sq)
            if last == _NORMS:
                result[r] = norm
                continue
            slope *= factors[k, r] * (_clip_factor(norm, clip_norms[k, 0]) if len(clip_norms) else ONE)
            result[bias] += slope
            for f in range(index.shape[1]):
                result[uint32(index[r, f])] += slope * value[r, f]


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

            embed(index, value, params, x_hat[0, :n], a_sq[0])
            for i in range(blocks):
                if i:
                    np.dot(a[i - 1, :n], params[ends[i] - square : ends[i]].reshape(width, width), x_hat[i, :n])
                vectors, bits = params[ends[i] :], rows.dropout_bits[i, seed, start:]
                block_forward(x_hat[i, :n], vectors, bits, dropout, tanh, a[i], inverse_std[i], a_sq[i + 1])
            head_forward(a[-1, :n], params[head:], result[start:] if last == _LOGITS else tile.logits)
            if last == _LOGITS:
                continue

            head_backward(
                tile.logits, targets[k, start:], params[head:], a_sq[-1], tile.slopes, g[-1, :n], tile.norm_sq
            )
            for i in range(blocks - 1, -1, -1):
                vectors, bits = params[ends[i] :], rows.dropout_bits[i, seed, start:]
                block_backward(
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
            head_sum(tile.slopes, a[-1, :n], tile.factors, result[head:])
            for i in range(blocks):
                block_sum(g[i, :n], x_hat[i], e[i], tile.factors, result[ends[i] :])
                if i:
                    np.dot(a[i - 1, :n].T, e[i, :n], tile.product)
                    weight_sum(tile.product, result[ends[i] - square :])
            embed_sum(index, value, e[0, :n], result)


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


def call_every_kernel() -> None:
    """The arrays have the types that training passes, since Numba compiles a kernel again for any others."""
    params, grads, mean, square = np.zeros((4, 1, 6), np.float32)  # one input, one unit and the output
    one, seed_index = np.ones((1, 1), np.float32), np.zeros(1, np.int64)
    networks = Networks(params, np.array([1]), 1, False, np.zeros(1, np.int16), one[0], scratch(1, 1))
    rows = Rows(np.zeros((1, 1, 1), np.int32), one[None], np.array([1]), np.zeros((1, 1, 1, 1), np.int16), seed_index)
    weighted_sum(networks, rows, one, one, one, grads)
    add_noise(grads, mean, seed_index, one)
    adam(params, grads, 1.0, mean, square, one, 1)
