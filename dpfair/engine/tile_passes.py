"""Each layer's passes over a tile, which is a few rows of one run. ``kernels_torch`` has the equations.

Arrays are shaped (rows, width) or (rows), and results are written in place. ``vectors`` holds a block's bias, gain and
shift, or their gradients, and ``head`` the output layer's weight and bias.
"""

from typing import Any

import numpy as np
from numpy import float32, ndarray, uint32

from dpfair.engine.compiling import part_of_kernel
from dpfair.engine.operands import LAYER_NORM_EPS

ZERO, ONE = float32(0), float32(1)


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
