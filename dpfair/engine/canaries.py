"""The audit's attack on the engine's training step, with canaries: gradients of norm C, each on its own parameter."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from dpfair.data.encoding import Examples
from dpfair.data.people import People
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import AddedSlopes, Layout, Stack
from dpfair.engine.stacked_engine import Trainer
from dpfair.engine.threads import one_thread
from dpfair.privacy.attacks import Audit, Control, lower_bound
from dpfair.privacy.receipt import Receipt
from dpfair.settings.clipping import standard_factors
from dpfair.settings.setting import Setting

CANARIES = 5000
NOISE_SHARES = (1 / 2, 1 / 4, 1 / 8, 0.0)
"""The faults that the controls plant, from the smallest."""


class _ScaledNoise(RandomStreams):
    """A seed's usual draws, with the noise multiplied by ``share``."""

    def __init__(self, seed: int, share: float) -> None:
        super().__init__(seed)
        self._share = share

    def noise(self, out: torch.Tensor) -> None:
        super().noise(out)
        out *= self._share


class _CanaryStack(Stack):
    """One network whose rows from ``real_rows`` on are canaries. The trainer cannot tell them apart."""

    def __init__(self, *arguments: Any, real_rows: int, coordinates: np.ndarray, norm: float) -> None:
        super().__init__(*arguments)
        self._real_rows, self._coordinates, self._norm = real_rows, torch.from_numpy(coordinates), norm

    def set_batch(
        self, rows: np.ndarray, sizes: np.ndarray, dropout_bits: np.ndarray, added_slopes: AddedSlopes | None = None
    ) -> None:
        self._canary = torch.from_numpy(rows - self._real_rows)
        super().set_batch(np.where(rows < self._real_rows, rows, 0), sizes, dropout_bits, added_slopes)

    def row_norms(self) -> torch.Tensor:
        return super().row_norms().where(self._canary < 0, self._norm)

    def weighted_sum(self, factors: torch.Tensor, clip_norms: torch.Tensor | None = None) -> None:
        planted = self._canary >= 0
        super().weighted_sum(factors * ~planted, clip_norms)
        self.real_sum = self.grads[0].clone()
        if clip_norms is not None:
            factors = factors * standard_factors(torch.tensor(self._norm), clip_norms)
        self.grads[0, self._coordinates[self._canary[planted]]] += self._norm * factors[planted]


def audit_with_controls(
    examples: Examples, setting: Setting, receipt: Receipt, on_progress: OnProgress = ignore_progress
) -> Audit:
    """Audit the engine. If it passes, audit it with less and less noise, to learn how large a fault would be caught."""

    def progress_of(attempt: int) -> OnProgress:
        return lambda share: on_progress((attempt + share) / (1 + len(NOISE_SHARES)))

    found = audit(examples, setting, receipt, progress_of(0))
    if not found.lacks_controls:
        return found
    controls = []
    for attempt, noise_share in enumerate(NOISE_SHARES, start=1):
        broken = audit(examples, setting, receipt, progress_of(attempt), noise_share)
        controls.append(Control(noise_share, broken.epsilon_lower_bound))
        if broken.refuted:
            break
    return replace(found, controls=tuple(controls))


def audit(
    examples: Examples,
    setting: Setting,
    receipt: Receipt,
    on_progress: OnProgress = ignore_progress,
    noise_share: float = 1.0,
) -> Audit:
    """Train once with a random half of the canaries among the rows, then guess from the noisy sums which half.

    The engine adds ``noise_share`` of the receipt's noise. The attacker takes the receipt at its word.
    """
    generator, real_rows = np.random.default_rng(0), len(examples.labels)
    parameters = Layout(examples.inputs.size, setting.network).size
    coordinates = generator.permutation(parameters)[:CANARIES]
    included = generator.random(len(coordinates)) < 0.5
    groups = np.append(examples.groups, np.zeros(included.sum(), dtype=examples.groups.dtype))

    def with_canaries(*arguments: Any) -> Stack:
        return _CanaryStack(*arguments, real_rows=real_rows, coordinates=coordinates[included], norm=receipt.clip_norm)

    def with_share_of_noise(seed: int) -> RandomStreams:
        return _ScaledNoise(seed, noise_share)

    plan = RunPlan.from_receipt(setting, 0, receipt)
    people = examples.people and People.of(np.append(examples.people.of_row, np.arange(real_rows, len(groups))))
    planted = replace(examples, groups=groups, people=people)
    trainer = Trainer(planted, [plan], streams_for=with_share_of_noise, make_stack=with_canaries)
    trainer.population = people.count if people else len(groups)  # the sampler draws canaries too, at the claimed rate
    stack, q, sigma = trainer.stack, receipt.sample_rate, receipt.noise_multiplier
    assert isinstance(stack, _CanaryStack)
    scores = np.zeros(len(coordinates))
    with one_thread():
        for step in range(trainer.steps):
            trainer.noisy_sum()
            x = (stack.grads[0] - stack.real_sum).numpy()[coordinates].astype(float) / receipt.clip_norm
            scores += np.logaddexp(np.log1p(-q), math.log(q) + (2 * x - 1) / (2 * sigma**2))
            trainer.update()
            on_progress(step / trainer.steps)

    each_way, ranked = len(coordinates) // 10, included[np.argsort(scores, kind="stable")]
    correct = int((~ranked[:each_way]).sum() + ranked[len(ranked) - each_way :].sum())
    canaries, guesses = len(coordinates), 2 * each_way
    bound, ceiling = (lower_bound(canaries, guesses, right, receipt.delta) for right in (correct, guesses))
    return Audit(receipt.epsilon, bound, canaries, guesses, correct, ceiling)
