"""The kernels of a training step in plain torch: they run on any device, and define what each kernel does.

With K runs, R rows and width W, activations are shaped (K, R, W), values for each row (K, R), and values for each run
(K, 1). What is returned for a row of padding means nothing.

The short names are those of the equations: ``z`` is a linear layer's output, ``x_hat`` its normalised form, ``a`` a
block's activations, ``g`` and ``e`` the loss's gradients at LayerNorm's output and at the linear layer's, and a name
that ends in ``_sq`` a squared norm for each row.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dpfair.engine.runs import LAYER_NORM_EPS, Networks, Rows
from dpfair.settings.clipping import standard_factors


class _Block(NamedTuple):
    """What a block's forward pass leaves for its backward pass."""

    inputs: Tensor
    weight: Tensor
    gain: Tensor
    inverse_std: Tensor
    x_hat: Tensor
    kept: Tensor
    """Dropout's factor on each unit."""
    a: Tensor


class _Layer(NamedTuple):
    """A linear layer and any LayerNorm after it, in factors from which each row's gradient follows."""

    inputs: Tensor
    e: Tensor
    """A row's gradient of the bias. Its outer product with the row's inputs is that of the weight."""
    layer_norm: tuple[Tensor, ...] = ()
    """Each row's gradients of the gain and of the shift."""


def view(tensor: Tensor) -> Tensor:
    """Return a tensor in the form that these kernels take, which is the tensor itself."""
    return tensor


def on_device(array: np.ndarray, device: str) -> Tensor:
    return torch.tensor(array, device=device)


def scratch(blocks: int, width: int) -> None:
    """Return the working memory for networks of this shape. These kernels allocate as they go."""


def take(array: Tensor, rows: Tensor) -> Tensor:
    return array[rows]


def logits(networks: Networks, rows: Rows) -> Tensor:
    return _forward(networks, rows)[-1]


def row_norms(networks: Networks, rows: Rows, targets: Tensor) -> Tensor:
    """Return the norm of each row's gradient. A target is the row's label, less what a constraint adds to the slope."""
    return _norms(_backward(networks, rows, targets))


def weighted_sum(
    networks: Networks, rows: Rows, targets: Tensor, factors: Tensor, clip_norms: Tensor | None, grads: Tensor
) -> None:
    """Set ``grads`` to Σ factor × gradient, each gradient cut down to any clip norm. Padding's factor must be 0."""
    layers = _backward(networks, rows, targets)
    if clip_norms is not None:
        factors = factors * standard_factors(_norms(layers), clip_norms)
    sums = []
    for layer in layers:
        e, *layer_norm = (each * factors[..., None] for each in (layer.e, *layer.layer_norm))
        sums += [(layer.inputs.mT @ e).flatten(1), *(each.sum(1) for each in (e, *layer_norm))]
    flat = torch.cat(sums, dim=1)
    grads[:, : flat.shape[1]] = flat


def add_noise(grads: Tensor, noise: Tensor, seed_index: Tensor, std: Tensor) -> None:
    grads[:, : noise.shape[1]].addcmul_(noise[seed_index], std)


def adam(params: Tensor, grads: Tensor, scale: float, mean: Tensor, square: Tensor, rates: Tensor, step: int) -> None:
    """Take a step of ``torch.optim.Adam``, with its defaults, on ``scale * grads``; ``step`` counts from 1."""
    mean.lerp_(grads * scale, 0.1)
    square.lerp_((grads * scale).square(), 0.001)
    params.sub_(rates / (1 - 0.9**step) * mean / ((square / (1 - 0.999**step)).sqrt() + 1e-8))


def _forward(networks: Networks, rows: Rows) -> tuple[list[_Block], Tensor, Tensor]:
    """Return the blocks, what the output layer reads, and the logits."""
    params, width, blocks = networks.params, networks.width, []
    one_hot = rows.value.new_zeros(
        *rows.index.shape[:2], networks.weight_ends[0] // width if len(networks.weight_ends) else width
    )
    a = one_hot.scatter_add_(2, rows.index.long(), rows.value)[rows.seed_index]
    for end, bits in zip(networks.weight_ends.tolist(), rows.dropout_bits, strict=True):
        inputs, weight = a, params[:, end - a.shape[2] * width : end].unflatten(1, (-1, width))
        bias, gain, shift = params[:, None, end : end + 3 * width].split(width, dim=2)
        z = inputs @ weight + bias
        centred = z - z.mean(2, keepdim=True)
        inverse_std = (centred.square().mean(2, keepdim=True) + LAYER_NORM_EPS).rsqrt()
        x_hat = centred * inverse_std
        kept = (bits[rows.seed_index] >= networks.drop_below[:, None, None]) * networks.keep_scale[:, None, None]
        dropped = (x_hat * gain + shift) * kept
        a = dropped.tanh() if networks.tanh else dropped.relu()
        blocks.append(_Block(inputs, weight, gain, inverse_std, x_hat, kept, a))
    head_weight, head_bias = _head(networks)
    return blocks, a, (a * head_weight).sum(2) + head_bias


def _backward(networks: Networks, rows: Rows, targets: Tensor) -> list[_Layer]:
    """Return the layers in the order of their parameters."""
    blocks, a, row_logits = _forward(networks, rows)
    slopes = (row_logits.sigmoid() - targets)[..., None]
    layers, at_activations = [_Layer(a, slopes)], slopes * _head(networks)[0]
    for block in reversed(blocks):
        g = at_activations * block.kept * (1 - block.a.square() if networks.tanh else block.a > 0)
        scaled = g * block.gain
        centred = scaled - scaled.mean(2, keepdim=True) - block.x_hat * (scaled * block.x_hat).mean(2, keepdim=True)
        e = centred * block.inverse_std
        layers.append(_Layer(block.inputs, e, (g * block.x_hat, g)))
        if block is not blocks[0]:
            at_activations = e @ block.weight.mT
    return layers[::-1]


def _head(networks: Networks) -> tuple[Tensor, Tensor]:
    start = int(networks.weight_ends[-1]) + 3 * networks.width if len(networks.weight_ends) else 0
    end = start + networks.width
    return networks.params[:, None, start:end], networks.params[:, end, None]


def _norms(layers: list[_Layer]) -> Tensor:
    """A linear layer's gradient is an outer product, so its norm needs no per-row gradient: ‖e‖²(‖input‖² + 1)."""
    parts = [layer.e.square().sum(2) * (layer.inputs.square().sum(2) + 1) for layer in layers]
    parts += [each.square().sum(2) for layer in layers for each in layer.layer_norm]
    return torch.stack(parts).sum(0).sqrt()
