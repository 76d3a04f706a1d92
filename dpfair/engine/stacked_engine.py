"""The stacked engine: one loop for plain and private training of many networks at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dpfair.clipping import RULES, Batch, split_noise
from dpfair.data.encoding import Examples
from dpfair.engine.network import Layout
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.stack import Stack
from dpfair.privacy.receipt import Receipt
from dpfair.specs import Setting


@dataclass(frozen=True)
class Member:
    """One network of a stack. Members may differ in seed, learning rate, dropout, clip norm and noise."""

    setting: Setting
    seed: int
    noise_multiplier: float = 0.0

    @classmethod
    def accounted(cls, setting: Setting, seed: int, receipt: Receipt | None) -> "Member":
        """With the noise that its receipt charges for."""
        return cls(setting, seed, receipt.noise_multiplier if receipt else 0.0)


class Trainer:
    """Steps a stack. Members with one seed share one source of ``draws``; nothing else passes between them."""

    def __init__(
        self,
        examples: Examples,
        members: Sequence[Member],
        device: str = "cpu",
        draws: Callable[[int], RandomStreams] = RandomStreams,
        stack: Callable[..., Stack] = Stack,
    ) -> None:
        settings = [member.setting for member in members]
        if len({setting.shape for setting in settings}) != 1:
            raise ValueError("The members of a stack must have one shape.")
        self.network, privacy = settings[0].network, settings[0].privacy
        self.population = len(examples.labels)
        self.sample_rate, self.steps = self.network.sampling(self.population)
        self.expected_size = self.sample_rate * self.population
        self.steps_taken = 0

        seeds = list(dict.fromkeys(member.seed for member in members))
        self._draws = [draws(seed) for seed in seeds]
        self._lanes = np.array([seeds.index(member.seed) for member in members])
        layout, dropouts = Layout(examples.inputs.size, self.network), [s.network.dropout for s in settings]
        initial = np.stack([layout.initial(source) for source in self._draws])[self._lanes]
        self.stack = stack(layout, initial, dropouts, self._lanes.tolist(), device)
        self.stack.hold(examples.inputs, examples.labels)
        self._examples, self._uses_dropout = examples, any(dropouts)
        self._rates = self._column([setting.network.learning_rate for setting in settings])
        self._moments = [self.stack.kernels.view(torch.zeros_like(self.stack.params)) for _ in range(2)]

        self._clip = None
        if privacy:
            clip_norms = self._column([s.privacy.clip_norm for s in settings if s.privacy])
            self._clip = RULES[privacy.clipping].build(clip_norms)
            noises = [split_noise(privacy.clipping, member.noise_multiplier) for member in members]
            self._gradient_noise, self._count_noise = map(self._column, zip(*noises, strict=True))

    def train(self, on_progress: Callable[[float], None] = lambda share: None) -> None:
        """Take exactly the steps that the receipt accounts for."""
        with one_thread():
            while self.steps_taken < self.steps:
                self.noisy_sum()
                self.update()
                if self.steps_taken % 64 == 0:
                    on_progress(self.steps_taken / self.steps)

    def noisy_sum(self) -> None:
        """Leave in ``stack.grads`` the clipped sum of a fresh Poisson batch, plus noise."""
        bounds = self.clipped_sum([source.batch(self.population, self.sample_rate) for source in self._draws])
        if bounds is not None:
            stack, view = self.stack, self.stack.kernels.view
            std = (self._gradient_noise * bounds).flatten()
            stack.kernels.add_noise(
                view(stack.grads), view(self._normal(stack.layout.size)), view(stack.lanes), view(std)
            )

    def clipped_sum(self, batches: Sequence[np.ndarray]) -> torch.Tensor | None:
        """Sum one batch for each seed into ``stack.grads``. Gives each member's bound on one row's share."""
        blocks, width = len(self.stack.layout.blocks), self.network.width
        shape = len(batches), max(len(batch) for batch in batches) // 8 * 8 + 8
        rows, present = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        bits = np.zeros((blocks, *shape, width), np.int16)
        for lane, (batch, source) in enumerate(zip(batches, self._draws, strict=True)):
            rows[lane, : len(batch)], present[lane, : len(batch)] = batch, 1
            if self._uses_dropout:
                bits[:, lane, : len(batch)] = source.dropout_bits((blocks, len(batch), width))
        norms = self.stack.row_norms(rows, bits)
        factors, bounds = self.stack.tensor(present[self._lanes]), None
        if self._clip:
            groups = self.stack.tensor(self._examples.groups[rows][self._lanes])
            seen = Batch(norms, factors, groups, self._examples.group_count, self.expected_size, self._noised)
            scaled, bounds = self._clip(seen)
            factors = scaled * factors
        self.stack.weighted_sum(factors)
        return bounds

    def update(self) -> None:
        """An optimizer step. The sum is divided by the expected batch size: the real one is private."""
        stack, view, scale = self.stack, self.stack.kernels.view, 1 / self.expected_size
        self.steps_taken += 1
        if self.network.optimizer == "sgd":
            stack.params.addcmul_(stack.grads, self._rates, value=-scale)
        else:
            rates = view(self._rates.flatten())
            stack.kernels.adam(view(stack.params), view(stack.grads), scale, *self._moments, rates, self.steps_taken)

    def _noised(self, counts: torch.Tensor) -> torch.Tensor:
        return counts + self._count_noise * self._normal(counts.shape[1])[self.stack.lanes]

    def _normal(self, count: int) -> torch.Tensor:
        noise = torch.empty(len(self._draws), count)
        for source, row in zip(self._draws, noise, strict=True):
            source.noise(row)
        return noise.to(self.stack.device)

    def _column(self, values: Sequence[float]) -> torch.Tensor:
        return self.stack.tensor(np.array(values, dtype=np.float32)[:, None])


@contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to share a step between threads, and denormal numbers stall a core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1, user_api="blas"), np.errstate(all="ignore"):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
