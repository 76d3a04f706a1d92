"""The passes of a training step in plain torch: they run on any device, and define what each pass does.

With K members, S distinct sources of draws, R rows and width W: activations are (K, R, W), figures for each
row are (K, R), ``params`` and ``grads`` are (K, parameters), and ``at`` is an offset in them. ``rows`` (S, R)
and ``bits`` (S, R, W) are shared by the members whose ``lane`` (K) names them. Results are written in place.
"""

import torch
from torch import Tensor

LAYER_NORM_EPS = 1e-5


def view(tensor: Tensor) -> Tensor:
    """The tensor as these kernels take it."""
    return tensor


def matmul(left: Tensor, right: Tensor, out: Tensor) -> None:
    out.copy_(left @ right)


def _expand(index: Tensor, value: Tensor, rows: Tensor, lane: Tensor, size: int) -> Tensor:
    return value.new_zeros(*rows.shape, size).scatter_add_(2, index[rows].long(), value[rows])[lane]


def _vectors(params: Tensor, at: int, width: int) -> tuple[Tensor, ...]:
    return params[:, None, at : at + 3 * width].split(width, dim=2)


def _kept(bits: Tensor, lane: Tensor, cut: Tensor, boost: Tensor) -> Tensor:
    return (bits[lane] >= cut[:, None, None]) * boost[:, None, None]


def embed(
    index: Tensor, value: Tensor, rows: Tensor, lane: Tensor, params: Tensor, at: int, z: Tensor, a_sq: Tensor
) -> None:
    """The first linear layer, whose weight ends at ``at``, without its bias; and each input's squared norm."""
    weight = params[:, :at].unflatten(1, (-1, z.shape[2]))
    inputs = _expand(index, value, rows, lane, weight.shape[1])
    matmul(inputs, weight, z)
    a_sq.copy_(inputs.square().sum(2))


def block_forward(
    z: Tensor, params: Tensor, at: int, bits: Tensor, lane: Tensor, cut: Tensor, boost: Tensor, tanh: bool,
    a: Tensor, inverse_std: Tensor, a_sq: Tensor,
) -> None:  # fmt: skip
    """Bias, LayerNorm, dropout and activation. ``z`` becomes x̂, the normalised values."""
    bias, gain, shift = _vectors(params, at, z.shape[2])
    z.add_(bias).sub_(z.mean(2, keepdim=True))
    inverse_std.copy_((z.square().mean(2) + LAYER_NORM_EPS).rsqrt())
    z.mul_(inverse_std[..., None])
    dropped = (z * gain + shift) * _kept(bits, lane, cut, boost)
    a.copy_(dropped.tanh() if tanh else dropped.relu())
    a_sq.copy_(a.square().sum(2))


def head_forward(a: Tensor, params: Tensor, at: int, logits: Tensor) -> None:
    logits.copy_((a * params[:, None, at:-1]).sum(2) + params[:, -1:])


def head_backward(
    logits: Tensor, labels: Tensor, rows: Tensor, lane: Tensor, params: Tensor, at: int, a_sq: Tensor,
    g: Tensor, norm_sq: Tensor,
) -> None:  # fmt: skip
    """``logits`` become the loss's slope at them; ``g`` its gradient at the last activations."""
    logits.sigmoid_().sub_(labels[rows[lane]])
    g.copy_(logits[..., None] * params[:, None, at:-1])
    norm_sq.copy_(logits.square() * (a_sq + 1))


def block_backward(
    g: Tensor, x_hat: Tensor, a: Tensor, inverse_std: Tensor, params: Tensor, at: int, bits: Tensor,
    lane: Tensor, cut: Tensor, boost: Tensor, tanh: bool, input_sq: Tensor, e: Tensor, norm_sq: Tensor,
) -> None:  # fmt: skip
    """``g`` becomes the gradient at LayerNorm's output and ``e`` that at the linear layer's.

    A row's gradient of the linear layer is the outer product of its input and ``e``, so its norm needs no
    per-row gradient: ‖e‖²(‖input‖² + 1). LayerNorm adds ‖g ⊙ x̂‖² + ‖g‖².
    """
    g.mul_(_kept(bits, lane, cut, boost) * (1 - a.square() if tanh else a > 0))
    scaled = g * _vectors(params, at, g.shape[2])[1]
    centred = scaled - scaled.mean(2, keepdim=True) - x_hat * (scaled * x_hat).mean(2, keepdim=True)
    e.copy_(centred * inverse_std[..., None])
    norm_sq.add_(e.square().sum(2) * (input_sq + 1) + (g.square() * (x_hat.square() + 1)).sum(2))


def head_sum(slopes: Tensor, a: Tensor, factors: Tensor, grads: Tensor, at: int) -> None:
    weighted = slopes * factors
    grads[:, at:-1] = (weighted[..., None] * a).sum(1)
    grads[:, -1] = weighted.sum(1)


def block_sum(g: Tensor, x_hat: Tensor, e: Tensor, factors: Tensor, grads: Tensor, at: int) -> None:
    """Scale ``e`` by each row's factor, and sum the scaled gradients of bias, gain and shift."""
    weighted = g * factors[..., None]
    sums = [e.mul_(factors[..., None]).sum(1), (weighted * x_hat).sum(1), weighted.sum(1)]
    grads[:, at : at + 3 * g.shape[2]] = torch.cat(sums, dim=1)


def embed_sum(index: Tensor, value: Tensor, rows: Tensor, lane: Tensor, e: Tensor, grads: Tensor, at: int) -> None:
    grads[:, :at] = (_expand(index, value, rows, lane, at // e.shape[2]).mT @ e).flatten(1)


def add_noise(grads: Tensor, noise: Tensor, lane: Tensor, std: Tensor) -> None:
    grads.addcmul_(noise[lane], std[:, None])


def adam(params: Tensor, grads: Tensor, scale: float, mean: Tensor, square: Tensor, rates: Tensor, step: int) -> None:
    """``torch.optim.Adam`` with its defaults, on ``scale * grads``; ``step`` counts from 1."""
    mean.lerp_(grads * scale, 0.1)
    square.lerp_((grads * scale).square(), 0.001)
    params.sub_(rates[:, None] / (1 - 0.9**step) * mean / ((square / (1 - 0.999**step)).sqrt() + 1e-8))
