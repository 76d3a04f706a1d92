"""The passes of a training step for the CPU, each fused by Numba into one loop. ``kernels_torch`` documents them."""

import math
from typing import Any

import numba
import numpy as np
import torch
from numpy import float32, ndarray

from dpfair.engine.compiling import kernel
from dpfair.engine.kernels_torch import LAYER_NORM_EPS

ZERO, ONE = float32(0), float32(1)


def view(tensor: torch.Tensor) -> ndarray:
    return tensor.numpy()


def matmul(left: ndarray, right: ndarray, out: ndarray) -> None:
    np.matmul(left, right, out=out)  # at these sizes NumPy's BLAS outruns torch's on AMD processors


@numba.njit(inline="always")
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction for tanh, within 6e-7 of it. The C library's tanh does not vectorise."""
    x = min(max(x, float32(-7.5)), float32(7.5))
    s = x * x
    top = ((s + float32(2145)) * s + float32(675675)) * s + float32(64324260)
    bottom = ((float32(66) * s + float32(45045)) * s + float32(7567560)) * s + float32(413513100)
    top = (top * s + float32(1964187225)) * s + float32(13749310575)
    return x * top / ((bottom * s + float32(6547290750)) * s + float32(13749310575))


@kernel
def embed(
    index: ndarray,
    value: ndarray,
    rows: ndarray,
    seed_index: ndarray,
    params: ndarray,
    offset: int,
    z: ndarray,
    a_sq: ndarray,
) -> None:
    runs, count, width = z.shape
    slots = index.shape[1]
    for k in range(runs):
        weight = params[k, :offset].reshape((offset // width, width))
        for r in range(count):
            row = rows[seed_index[k], r]
            for j in range(width):
                z[k, r, j] = ZERO
            for f in range(0, slots - 3, 4):  # four at a time: a quarter of the passes over z
                i0, i1, i2, i3 = index[row, f], index[row, f + 1], index[row, f + 2], index[row, f + 3]
                v0, v1, v2, v3 = value[row, f], value[row, f + 1], value[row, f + 2], value[row, f + 3]
                for j in range(width):
                    z[k, r, j] += v0 * weight[i0, j] + v1 * weight[i1, j] + v2 * weight[i2, j] + v3 * weight[i3, j]
            for f in range(slots - slots % 4, slots):
                i0, v0 = index[row, f], value[row, f]
                for j in range(width):
                    z[k, r, j] += v0 * weight[i0, j]
            total = ZERO
            for f in range(slots):
                total += value[row, f] * value[row, f]
            a_sq[k, r] = total


@kernel
def block_forward(
    z: ndarray,
    params: ndarray,
    offset: int,
    dropout_bits: ndarray,
    seed_index: ndarray,
    drop_below: ndarray,
    keep_scale: ndarray,
    tanh: bool,
    a: ndarray,
    inverse_std: ndarray,
    a_sq: ndarray,
) -> None:
    runs, count, width = z.shape
    share = float32(1 / width)
    for k in range(runs):
        bias, gain, shift = params[k, offset:], params[k, offset + width :], params[k, offset + 2 * width :]
        row_bits, cutoff, kept_scale = dropout_bits[seed_index[k]], drop_below[k], keep_scale[k]
        for r in range(count):
            mean = variance = total = ZERO
            for j in range(width):
                mean += z[k, r, j] + bias[j]
            mean *= share
            for j in range(width):
                centred = z[k, r, j] + bias[j] - mean
                z[k, r, j] = centred
                variance += centred * centred
            scale = ONE / np.sqrt(variance * share + float32(LAYER_NORM_EPS))
            for j in range(width):
                x_hat = z[k, r, j] * scale
                z[k, r, j] = x_hat
                y = (x_hat * gain[j] + shift[j]) * (kept_scale if row_bits[r, j] >= cutoff else ZERO)
                y = _tanh(y) if tanh else (ZERO if y < ZERO else y)
                a[k, r, j] = y
                total += y * y
            inverse_std[k, r], a_sq[k, r] = scale, total


@kernel
def head_forward(a: ndarray, params: ndarray, offset: int, logits: ndarray) -> None:
    runs, count, width = a.shape
    for k in range(runs):
        weight = params[k, offset:]
        for r in range(count):
            total = weight[width]
            for j in range(width):
                total += a[k, r, j] * weight[j]
            logits[k, r] = total


@kernel
def head_backward(
    logits: ndarray,
    targets: ndarray,
    params: ndarray,
    offset: int,
    a_sq: ndarray,
    g: ndarray,
    norm_sq: ndarray,
) -> None:
    runs, count, width = g.shape
    for k in range(runs):
        weight = params[k, offset:]
        for r in range(count):
            slope = ONE / (ONE + np.exp(-logits[k, r])) - targets[k, r]
            logits[k, r], norm_sq[k, r] = slope, slope * slope * (a_sq[k, r] + ONE)
            for j in range(width):
                g[k, r, j] = slope * weight[j]


@kernel
def block_backward(
    g: ndarray,
    x_hat: ndarray,
    a: ndarray,
    inverse_std: ndarray,
    params: ndarray,
    offset: int,
    dropout_bits: ndarray,
    seed_index: ndarray,
    drop_below: ndarray,
    keep_scale: ndarray,
    tanh: bool,
    input_sq: ndarray,
    e: ndarray,
    norm_sq: ndarray,
) -> None:
    runs, count, width = g.shape
    share = float32(1 / width)
    for k in range(runs):
        gain, row_bits, cutoff, kept_scale = (
            params[k, offset + width :],
            dropout_bits[seed_index[k]],
            drop_below[k],
            keep_scale[k],
        )
        for r in range(count):
            mean = tilt = g_sq = e_sq = ZERO
            for j in range(width):
                y, x = a[k, r, j], x_hat[k, r, j]
                slope = ONE - y * y if tanh else (ONE if y > ZERO else ZERO)
                gradient = g[k, r, j] * slope * (kept_scale if row_bits[r, j] >= cutoff else ZERO)
                g[k, r, j] = gradient
                mean += gradient * gain[j]
                tilt += gradient * gain[j] * x
                g_sq += gradient * gradient * (x * x + ONE)
            mean, tilt, scale = mean * share, tilt * share, inverse_std[k, r]
            for j in range(width):
                gradient = (g[k, r, j] * gain[j] - mean - x_hat[k, r, j] * tilt) * scale
                e[k, r, j] = gradient
                e_sq += gradient * gradient
            norm_sq[k, r] += e_sq * (input_sq[k, r] + ONE) + g_sq


@kernel
def head_sum(slopes: ndarray, a: ndarray, factors: ndarray, grads: ndarray, offset: int) -> None:
    runs, count, width = a.shape
    for k in range(runs):
        out = grads[k, offset:]
        for j in range(width + 1):
            out[j] = ZERO
        for r in range(count):
            weighted = slopes[k, r] * factors[k, r]
            out[width] += weighted
            for j in range(width):
                out[j] += weighted * a[k, r, j]


@kernel
def block_sum(g: ndarray, x_hat: ndarray, e: ndarray, factors: ndarray, grads: ndarray, offset: int) -> None:
    runs, count, width = g.shape
    for k in range(runs):
        bias, gain, shift = grads[k, offset:], grads[k, offset + width :], grads[k, offset + 2 * width :]
        for j in range(3 * width):
            bias[j] = ZERO
        for r in range(count):
            factor = factors[k, r]
            for j in range(width):
                scaled = e[k, r, j] * factor
                e[k, r, j] = scaled
                bias[j] += scaled
            for j in range(width):
                weighted = g[k, r, j] * factor
                gain[j] += weighted * x_hat[k, r, j]
                shift[j] += weighted


@kernel
def embed_sum(
    index: ndarray, value: ndarray, rows: ndarray, seed_index: ndarray, e: ndarray, grads: ndarray, offset: int
) -> None:
    runs, count, width = e.shape
    for k in range(runs):
        for p in range(offset):
            grads[k, p] = ZERO
        weight = grads[k, :offset].reshape((offset // width, width))
        for r in range(count):
            row = rows[seed_index[k], r]
            for f in range(index.shape[1]):
                i, v = index[row, f], value[row, f]
                for j in range(width):
                    weight[i, j] += v * e[k, r, j]


@kernel
def add_noise(grads: ndarray, noise: ndarray, seed_index: ndarray, std: ndarray) -> None:
    for k in range(len(grads)):
        drawn, scale = noise[seed_index[k]], std[k]
        for p in range(grads.shape[1]):
            grads[k, p] += scale * drawn[p]


@kernel
def adam(
    params: ndarray, grads: ndarray, scale: float, mean: ndarray, square: ndarray, rates: ndarray, step: int
) -> None:
    unbias = float32(1 / math.sqrt(1 - 0.999**step))
    for k in range(len(params)):
        rate = float32(rates[k] / (1 - 0.9**step))
        for p in range(params.shape[1]):
            gradient = grads[k, p] * float32(scale)
            m = mean[k, p] + float32(0.1) * (gradient - mean[k, p])
            v = square[k, p] + float32(0.001) * (gradient * gradient - square[k, p])
            mean[k, p], square[k, p] = m, v
            params[k, p] -= rate * m / (np.sqrt(v) * unbias + float32(1e-8))
