"""Calling each of the CPU's kernels once, which loads it or, the first time after installation, compiles it."""

import numpy as np

from dpfair.engine import kernels_cpu
from dpfair.engine.operands import Networks, Rows


def call_every_kernel() -> None:
    """The arrays have the types that training passes, since Numba compiles a kernel again for any others."""
    params, grads, mean, square = np.zeros((4, 1, 6), np.float32)  # one input, one unit and the output
    one, seed_index = np.ones((1, 1), np.float32), np.zeros(1, np.int64)
    networks = Networks(params, np.array([1]), 1, False, np.zeros(1, np.int16), one[0], kernels_cpu.scratch(1, 1))
    rows = Rows(np.zeros((1, 1, 1), np.int32), one[None], np.array([1]), np.zeros((1, 1, 1, 1), np.int16), seed_index)
    kernels_cpu.weighted_sum(networks, rows, one, one, one, grads)
    kernels_cpu.add_noise(grads, mean, seed_index, one)
    kernels_cpu.adam(params, grads, 1.0, mean, square, one, 1)
