"""The passes of a training step in plain torch: they run on any device, and define what each pass does.

With K runs, S distinct seeds, R rows and width W, activations are shaped (K, R, W), values for each row (K, R),
and ``params`` and ``grads`` (K, parameters); ``offset`` is a position in the latter two. ``rows`` (S, R) and
``dropout_bits`` (S, R, W) are drawn once for each seed, and ``seed_index`` (K) says which of them each run reads.
Results are written in place.

The short names are those of the equations: ``z`` is a linear layer's output, ``x_hat`` its normalised form, ``a`` a
block's activations, ``g`` and ``e`` the loss's gradients at LayerNorm's output and at the linear layer's, and a name
that ends in ``_sq`` a squared norm for each row.
"""

import torch
from torch import Tensor

LAYER_NORM_EPS = 1e-5


def view(tensor: Tensor) -> Tensor:
    """Return a tensor in the form that these kernels take, which is the tensor itself."""
    return tensor


def matmul(left: Tensor, right: Tensor, out: Tensor) -> None:
    out.copy_(left @ right)


def _expand(index: Tensor, value: Tensor, rows: Tensor, seed_index: Tensor, size: int) -> Tensor:
    return value.new_zeros(*rows.shape, size).scatter_add_(2, index[rows].long(), value[rows])[seed_index]


def _vectors(params: Tensor, offset: int, width: int) -> tuple[Tensor, ...]:
    return params[:, None, offset : offset + 3 * width].split(width, dim=2)


def _dropout_mask(dropout_bits: Tensor, seed_index: Tensor, drop_below: Tensor, keep_scale: Tensor) -> Tensor:
    return (dropout_bits[seed_index] >= drop_below[:, None, None]) * keep_scale[:, None, None]


def embed(
    index: Tensor, value: Tensor, rows: Tensor, seed_index: Tensor, params: Tensor, offset: int, z: Tensor, a_sq: Tensor
) -> None:
    """Apply the first linear layer, whose weight ends at ``offset``, without its bias; fill in the inputs' norms."""
    weight = params[:, :offset].unflatten(1, (-1, z.shape[2]))
    inputs = _expand(index, value, rows, seed_index, weight.shape[1])
    matmul(inputs, weight, z)
    a_sq.copy_(inputs.square().sum(2))


def block_forward(
    z: Tensor,
    params: Tensor,
    offset: int,
    dropout_bits: Tensor,
    seed_index: Tensor,
    drop_below: Tensor,
    keep_scale: Tensor,
    tanh: bool,
    a: Tensor,
    inverse_std: Tensor,
    a_sq: Tensor,
) -> None:
    """Apply a block's bias, LayerNorm, dropout and activation. ``z`` is overwritten with x̂, its normalised form."""
    bias, gain, shift = _vectors(params, offset, z.shape[2])
    z.add_(bias).sub_(z.mean(2, keepdim=True))
    inverse_std.copy_((z.square().mean(2) + LAYER_NORM_EPS).rsqrt())
    z.mul_(inverse_std[..., None])
    dropped = (z * gain + shift) * _dropout_mask(dropout_bits, seed_index, drop_below, keep_scale)
    a.copy_(dropped.tanh() if tanh else dropped.relu())
    a_sq.copy_(a.square().sum(2))


def head_forward(a: Tensor, params: Tensor, offset: int, logits: Tensor) -> None:
    logits.copy_((a * params[:, None, offset:-1]).sum(2) + params[:, -1:])


def head_backward(
    logits: Tensor,
    targets: Tensor,
    params: Tensor,
    offset: int,
    a_sq: Tensor,
    g: Tensor,
    norm_sq: Tensor,
) -> None:
    """Overwrite ``logits`` with the loss's slope at them, and set ``g`` to its gradient at the last activations.

    The slope is the probability less the target, which is the row's label unless a constraint adds to the slope.
    """
    logits.sigmoid_().sub_(targets)
    g.copy_(logits[..., None] * params[:, None, offset:-1])
    norm_sq.copy_(logits.square() * (a_sq + 1))


def block_backward(
    g: Tensor,
    x_hat: Tensor,
    a: Tensor,
    inverse_std: Tensor,
    params: Tensor,
    offset: int,
    dropout_bits: Tensor,
    seed_index: Tensor,
    drop_below: Tensor,
    keep_scale: Tensor,
    tanh: bool,
    input_sq: Tensor,
    e: Tensor,
    norm_sq: Tensor,
) -> None:
    """Carry ``g`` back through a block into ``e``, and add the block's share to each row's squared gradient norm.

    A row's gradient of the linear layer is the outer product of its input and ``e``, so its norm needs no
    per-row gradient: ‖e‖²(‖input‖² + 1). LayerNorm adds ‖g ⊙ x̂‖² + ‖g‖².
    """
    g.mul_(_dropout_mask(dropout_bits, seed_index, drop_below, keep_scale) * (1 - a.square() if tanh else a > 0))
    scaled = g * _vectors(params, offset, g.shape[2])[1]
    centred = scaled - scaled.mean(2, keepdim=True) - x_hat * (scaled * x_hat).mean(2, keepdim=True)
    e.copy_(centred * inverse_std[..., None])
    norm_sq.add_(e.square().sum(2) * (input_sq + 1) + (g.square() * (x_hat.square() + 1)).sum(2))


def head_sum(slopes: Tensor, a: Tensor, factors: Tensor, grads: Tensor, offset: int) -> None:
    weighted = slopes * factors
    grads[:, offset:-1] = (weighted[..., None] * a).sum(1)
    grads[:, -1] = weighted.sum(1)


def block_sum(g: Tensor, x_hat: Tensor, e: Tensor, factors: Tensor, grads: Tensor, offset: int) -> None:
    """Scale ``e`` by each row's factor, and sum the scaled gradients of bias, gain and shift."""
    weighted = g * factors[..., None]
    sums = [e.mul_(factors[..., None]).sum(1), (weighted * x_hat).sum(1), weighted.sum(1)]
    grads[:, offset : offset + 3 * g.shape[2]] = torch.cat(sums, dim=1)


def embed_sum(
    index: Tensor, value: Tensor, rows: Tensor, seed_index: Tensor, e: Tensor, grads: Tensor, offset: int
) -> None:
    grads[:, :offset] = (_expand(index, value, rows, seed_index, offset // e.shape[2]).mT @ e).flatten(1)


def add_noise(grads: Tensor, noise: Tensor, seed_index: Tensor, std: Tensor) -> None:
    grads.addcmul_(noise[seed_index], std[:, None])


def adam(params: Tensor, grads: Tensor, scale: float, mean: Tensor, square: Tensor, rates: Tensor, step: int) -> None:
    """Take a step of ``torch.optim.Adam``, with its defaults, on ``scale * grads``; ``step`` counts from 1."""
    mean.lerp_(grads * scale, 0.1)
    square.lerp_((grads * scale).square(), 0.001)
    params.sub_(rates[:, None] / (1 - 0.9**step) * mean / ((square / (1 - 0.999**step)).sqrt() + 1e-8))
