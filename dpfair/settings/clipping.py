"""Clipping rules: how each row's gradient is scaled before the sum, and the bound that results.

A rule is built from the clip norms of a stack's runs, shaped (runs, 1), and is then called once a step. Rules use
tensor methods only, so that listing them does not load torch. A new rule is one entry in ``RULES``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

STANDARD_RULE = "standard"
GUARD = 1e-6  # keeps a zero gradient from dividing by zero, as in Opacus


@dataclass(frozen=True)
class Batch:
    """What a clipping rule may look at in one step. Tensors are shaped (runs, rows)."""

    norms: Tensor
    present: Tensor
    """1 for a sampled row, 0 for padding."""
    groups: Tensor
    group_count: int
    expected_size: float
    add_noise: Callable[[Tensor], Tensor]
    """Adds the accounted noise to counts shaped (runs, n). Call it once a step, with each row in only one count."""


Clipper = Callable[[Batch], tuple["Tensor", "Tensor"]]
"""Returns the factor that scales each row's gradient, and each run's bound on the norm of a scaled gradient."""


def standard_factors(norms: Tensor, clip_norms: Tensor) -> Tensor:
    """Return min(1, C / norm) for each gradient."""
    return (clip_norms / (norms + GUARD)).clamp_(max=1)


def _automatic(clip_norm: Tensor) -> Clipper:
    """Scale each gradient by C / (its norm + 0.01)."""
    return lambda batch: (clip_norm / (batch.norms + 0.01), clip_norm)


def _global_adapt(clip_norm: Tensor) -> Clipper:
    """Scale each gradient by C / max(its norm, Z), and move Z by the noisy share of gradients above it."""
    start, tolerance, decay = 50.0, 1.0, 0.1  # Z₀, τ and η: Esipova et al.'s values for Adult
    scale = clip_norm.new_full(clip_norm.shape, start)

    def clip(batch: Batch) -> tuple[Tensor, Tensor]:
        factors = clip_norm / batch.norms.maximum(scale)
        above = ((batch.norms > tolerance * scale) * batch.present).sum(1, keepdim=True)
        growth = (batch.add_noise(above) / batch.expected_size - decay).exp()
        scale.mul_(growth).clamp_(min=1e-6, max=1e30)  # an infinite Z could never come back
        return factors, clip_norm

    return clip


def _per_group(clip_norm: Tensor) -> Clipper:
    """Give each group a clip norm that grows with the noisy share of its gradients above C."""

    def clip(batch: Batch) -> tuple[Tensor, Tensor]:
        counts = clip_norm.new_zeros(len(clip_norm), 2 * batch.group_count)
        counts.scatter_add_(1, 2 * batch.groups + (batch.norms > clip_norm), batch.present)
        counts = batch.add_noise(counts).clamp_(min=0)
        below, above = counts[:, 0::2], counts[:, 1::2]
        share = above / (above + below).clamp(min=1)
        mean_share = share.mean(1, keepdim=True)
        bounds = clip_norm * (1 + (share / mean_share).where(mean_share > 0, 0.0))
        factors = standard_factors(batch.norms, bounds.gather(1, batch.groups))
        return factors, bounds.amax(1, keepdim=True)

    return clip


@dataclass(frozen=True)
class Rule:
    """A clipping rule: how to build it for a stack, and one sentence about it for users."""

    build: Callable[[Tensor], Clipper] | None
    """None for the standard rule, which the kernels apply as they go. Any other needs a pass for the norms first."""
    summary: str
    releases_counts: bool = False
    """The rule releases noisy counts, which take their share of the budget."""


RULES = {
    STANDARD_RULE: Rule(None, "Shortens any gradient that exceeds the clip norm."),
    "automatic": Rule(_automatic, "Scales every gradient to about the clip norm (Bu et al., 2023)."),
    "global-adapt": Rule(
        _global_adapt,
        "Shrinks nearly all gradients by the same factor, keeping their relative sizes (Esipova et al., 2023).",
        releases_counts=True,
    ),
    "per-group": Rule(
        _per_group,
        "Gives a larger clip norm to groups that are clipped more often (Xu et al., 2021).",
        releases_counts=True,
    ),
}


def split_noise(rule: str, noise_multiplier: float) -> tuple[float, float]:
    """Return the noise for the gradients and for the counts that together make one mechanism of ``noise_multiplier``.

    Both come from one batch, so they are one Gaussian mechanism with σ_eff = (σ⁻² + σ₂⁻²)^−½. Charging
    them as two independently sampled mechanisms would understate ε.
    """
    if not RULES[rule].releases_counts:
        return noise_multiplier, 0.0
    count_noise = max(10.0, 3 * noise_multiplier)
    return noise_left_for_gradients(noise_multiplier, count_noise), count_noise


def noise_left_for_gradients(noise_multiplier: float, count_noise: float) -> float:
    """Return the σ for which σ_eff = (σ⁻² + σ₂⁻²)^−½ is ``noise_multiplier``, where σ₂ is ``count_noise``."""
    return (noise_multiplier**-2 - count_noise**-2) ** -0.5
