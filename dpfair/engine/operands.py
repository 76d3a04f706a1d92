"""What the kernels work on. The arrays are NumPy's for ``kernels_cpu``, and torch's for ``kernels_torch``.

Shapes are given for K runs, S distinct seeds, R rows and width W. This module does not load torch.
"""

from typing import Any, NamedTuple

LAYER_NORM_EPS = 1e-5
CACHE_LINE = 16
"""In floats. The CPU's passes are up to a third faster on arrays that start at a multiple of it."""


class Networks(NamedTuple):
    """Networks of one shape. See ``Layout`` for the order of their parameters."""

    params: Any
    """(K, parameters and some padding)."""
    weight_ends: Any
    """For each block, the position at which its weight ends and its bias, gain and shift begin. A NumPy array."""
    width: int
    tanh: bool
    """Otherwise the activation is ReLU."""
    drop_below: Any
    """(K): a unit is dropped if its int16 is below this."""
    keep_scale: Any
    """(K): the factor on the units that are kept."""
    scratch: Any
    """Working memory, from the kernels' function of that name."""


class Rows(NamedTuple):
    """One batch for each seed, padded to the size of the largest."""

    index: Any
    """(S, R, slots), as in ``Inputs``."""
    value: Any
    sizes: Any
    """(S): the number of rows before the padding."""
    dropout_bits: Any
    """(blocks, S, R, W)."""
    seed_index: Any
    """(K): the batch that each run reads."""
