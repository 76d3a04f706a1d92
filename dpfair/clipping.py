"""Clipping rules: how each row's gradient is scaled before the sum, and the bound that results.

A rule is built from its members' clip norms, shaped (members, 1), and is then called once a step. Rules use
tensor methods only, so that listing them does not load torch. A new rule is one entry in ``RULES``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_GUARD = 1e-6  # keeps a zero gradient from dividing by zero, as in Opacus


@dataclass(frozen=True)
class Batch:
    """What a rule may look at. Tensors are shaped (members, rows)."""

    norms: Tensor
    present: Tensor
    """1 for a sampled row, 0 for padding."""
    groups: Tensor
    group_count: int
    expected_size: float
    noised: Callable[[Tensor], Tensor]
    """Adds the accounted noise to (members, n) counts. Once a step; a row may enter only one count."""


Clipper = Callable[[Batch], tuple["Tensor", "Tensor"]]
"""Gives each row's factor, and each member's bound on a scaled gradient's norm, which the noise follows."""


def _standard(clip_norm: Tensor) -> Clipper:
    return lambda batch: ((clip_norm / (batch.norms + _GUARD)).clamp_(max=1), clip_norm)


def _automatic(clip_norm: Tensor) -> Clipper:
    return lambda batch: (clip_norm / (batch.norms + 0.01), clip_norm)


def _global_adapt(clip_norm: Tensor) -> Clipper:
    start, tolerance, decay = 50.0, 1.0, 0.1  # Z₀, τ and η: Esipova et al.'s values for Adult
    scale = clip_norm.new_full(clip_norm.shape, start)

    def clip(batch: Batch) -> tuple[Tensor, Tensor]:
        factors = clip_norm / batch.norms.maximum(scale)
        above = ((batch.norms > tolerance * scale) * batch.present).sum(1, keepdim=True)
        growth = (batch.noised(above) / batch.expected_size - decay).exp()
        scale.mul_(growth).clamp_(min=1e-6, max=1e30)  # an infinite Z could never come back
        return factors, clip_norm

    return clip


def _per_group(clip_norm: Tensor) -> Clipper:
    def clip(batch: Batch) -> tuple[Tensor, Tensor]:
        counts = clip_norm.new_zeros(len(clip_norm), 2 * batch.group_count)
        counts.scatter_add_(1, 2 * batch.groups + (batch.norms > clip_norm), batch.present)
        counts = batch.noised(counts).clamp_(min=0)
        below, above = counts[:, 0::2], counts[:, 1::2]
        share = above / (above + below).clamp(min=1)
        mean_share = share.mean(1, keepdim=True)
        bounds = clip_norm * (1 + (share / mean_share).where(mean_share > 0, 0.0))
        factors = (bounds.gather(1, batch.groups) / (batch.norms + _GUARD)).clamp_(max=1)
        return factors, bounds.amax(1, keepdim=True)

    return clip


@dataclass(frozen=True)
class Rule:
    build: Callable[[Tensor], Clipper]
    summary: str
    counts: bool = False
    """The rule releases noisy counts, which take their share of the budget."""


RULES = {
    "standard": Rule(_standard, "Cuts every gradient longer than the clip norm down to it."),
    "automatic": Rule(_automatic, "Scales every gradient to about the clip norm (Bu et al., 2023)."),
    "global-adapt": Rule(
        _global_adapt,
        "Shrinks nearly all gradients by one shared factor, keeping their mix (Esipova et al., 2023).",
        counts=True,
    ),
    "per-group": Rule(
        _per_group, "Gives a larger clip norm to groups that are clipped more often (Xu et al., 2021).", counts=True
    ),
}


def split_noise(rule: str, noise_multiplier: float) -> tuple[float, float]:
    """The gradients' and the counts' noise that together make one mechanism of ``noise_multiplier``.

    Both come from one batch, so they are one Gaussian mechanism with σ_eff = (σ⁻² + σ₂⁻²)^−½. Charging
    them as two independently sampled mechanisms would understate ε.
    """
    if not RULES[rule].counts:
        return noise_multiplier, 0.0
    count_noise = max(10.0, 3 * noise_multiplier)
    return (noise_multiplier**-2 - count_noise**-2) ** -0.5, count_noise
