"""The stacked engine's training loop, which trains many networks at once, with or without DP-SGD."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from dpfair.clipping import RULES, Batch
from dpfair.data.encoding import Examples
from dpfair.engine.layout import Layout
from dpfair.engine.multipliers import Multipliers, steered_groups
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Stack
from dpfair.engine.threads import one_thread
from dpfair.privacy.steering import fewest_rows_to_steer


class Trainer:
    """Trains the planned runs as one stack.

    The runs may differ in seed, learning rate, dropout, clip norm, noise and tolerance. Runs with the same seed share
    their batches, dropout and noise; nothing else passes between them.
    """

    def __init__(
        self,
        examples: Examples,
        plans: Sequence[RunPlan],
        device: str = "cpu",
        streams_for: Callable[[int], RandomStreams] = RandomStreams,
        make_stack: Callable[..., Stack] = Stack,
    ) -> None:
        self.population = len(examples.labels)
        if len({(plan.setting.shape, plan.sampling(self.population)) for plan in plans}) != 1:
            raise ValueError("The runs of a stack must have one shape, sample rate and number of steps.")
        settings = [plan.setting for plan in plans]
        self.network = settings[0].network
        self.sample_rate, self.steps = plans[0].sampling(self.population)
        self.expected_size = self.sample_rate * self.population
        self.steps_taken = 0
        self._first_averaged = plans[0].first_averaged_step(self.steps)
        self._examples = examples

        seeds = list(dict.fromkeys(plan.seed for plan in plans))
        self._streams = [streams_for(seed) for seed in seeds]
        self._seed_index = np.array([seeds.index(plan.seed) for plan in plans])

        layout = Layout(examples.inputs.size, self.network)
        initial = np.stack([layout.initial(streams) for streams in self._streams])[self._seed_index]
        dropouts = [setting.network.dropout for setting in settings]
        self._uses_dropout = any(dropouts)
        self.stack = make_stack(layout, initial, dropouts, self._seed_index.tolist(), device)
        self.stack.set_examples(examples.inputs, examples.labels)

        self._learning_rates = self._column([setting.network.learning_rate for setting in settings])

        self._clip_norms = self._other_rule = None
        if privacy := settings[0].privacy:
            self._clip_norms = self._column([setting.privacy.clip_norm for setting in settings if setting.privacy])
            if build := RULES[privacy.clipping].build:
                self._other_rule = build(self._clip_norms)
        self._gradient_noise, self._count_noise = map(self._column, zip(*(plan.noises for plan in plans), strict=True))

        self.multipliers = None
        if constraints := [setting.constraint for setting in settings if setting.constraint]:
            self._steered = steered_groups(constraints[0], examples.groups, examples.group_count, examples.labels)
            noise = np.array([[plan.noises[1]] for plan in plans])
            fewest = np.array([[fewest_rows_to_steer(each, self.sample_rate, self.steps)] for (each,) in noise])
            self.multipliers = Multipliers(constraints, examples.group_count, noise, fewest * self.sample_rate)

    def train(self, on_progress: OnProgress = ignore_progress) -> None:
        """Take exactly the planned number of steps. Averaging reads no row, and so costs no privacy."""
        total = torch.zeros_like(self.stack.params)
        with one_thread():
            while self.steps_taken < self.steps:
                self.noisy_sum()
                self.update()
                if self.steps_taken >= self._first_averaged:
                    total += self.stack.params
                if self.steps_taken % 64 == 0:
                    on_progress(self.steps_taken / self.steps)
            if self._first_averaged < self.steps:
                self.stack.params.copy_(total / (self.steps - self._first_averaged + 1))

    def noisy_sum(self) -> None:
        """Draw a Poisson batch, and leave its clipped sum of gradients, plus noise, in ``stack.grads``."""
        bounds = self.clipped_sum([streams.batch(self.population, self.sample_rate) for streams in self._streams])
        if bounds is not None:
            self.stack.add_noise(self._normal(self.stack.layout.size), self._gradient_noise * bounds)

    def clipped_sum(self, batches: Sequence[np.ndarray]) -> torch.Tensor | None:
        """Sum the clipped gradients of one batch for each seed into ``stack.grads``.

        Returns each run's bound on the norm of one row's gradient, or None without privacy, when nothing is clipped.
        """
        blocks, width = len(self.stack.layout.blocks), self.network.width
        sizes = np.array([len(batch) for batch in batches])
        padded_shape = len(batches), max(1, *sizes)
        rows, present = np.zeros(padded_shape, np.int64), np.zeros(padded_shape, np.float32)
        dropout_bits = np.empty((blocks, *padded_shape, width), np.int16)  # any will do for padding, or without dropout
        for position, (batch, streams) in enumerate(zip(batches, self._streams, strict=True)):
            rows[position, : len(batch)] = batch
            present[position, : len(batch)] = 1
            if self._uses_dropout:
                dropout_bits[:, position, : len(batch)] = streams.dropout_bits((blocks, len(batch), width))

        steer = partial(self._steer, rows[self._seed_index], present[self._seed_index]) if self.multipliers else None
        self.stack.set_batch(rows, sizes, dropout_bits, steer)
        is_present = self.stack.tensor(present[self._seed_index])
        if not self._other_rule:
            self.stack.weighted_sum(is_present, self._clip_norms)
            return self._clip_norms
        groups, group_count = (
            self.stack.tensor(self._examples.groups[rows][self._seed_index]),
            self._examples.group_count,
        )
        factors, bounds = self._other_rule(
            Batch(self.stack.row_norms(), is_present, groups, group_count, self.expected_size, self._add_count_noise)
        )
        self.stack.weighted_sum(factors * is_present)
        return bounds

    def update(self) -> None:
        """Take one optimizer step. The sum is divided by the expected batch size, because the real one is private."""
        stack, scale = self.stack, 1 / self.expected_size
        self.steps_taken += 1
        if self.network.optimizer == "sgd":
            stack.params.addcmul_(stack.grads, self._learning_rates, value=-scale)
        else:
            stack.adam_step(scale, self._learning_rates, self.steps_taken)

    def _steer(self, rows: np.ndarray, present: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Return the constraint's slopes, and then release this batch's counts to the multipliers.

        In that order, no row's gradient depends on another row of its batch.
        """
        assert self.multipliers
        groups = self._steered[rows]
        slopes = self.multipliers.added_slopes(logits, groups)
        counts = self.stack.tensor(self.multipliers.counts(logits, groups, present).astype(np.float32))
        self.multipliers.update(self._add_count_noise(counts).cpu().numpy(), self.expected_size)
        return slopes

    def _add_count_noise(self, counts: torch.Tensor) -> torch.Tensor:
        return counts + self._count_noise * self._normal(counts.shape[1])[self.stack.seed_index]

    def _normal(self, count: int) -> torch.Tensor:
        """Draw ``count`` standard normal numbers for each seed."""
        noise = torch.empty(len(self._streams), count)
        for position, streams in enumerate(self._streams):
            streams.noise(noise[position])
        return noise.to(self.stack.device)

    def _column(self, values: Sequence[float]) -> torch.Tensor:
        """Return one value for each run as a tensor shaped (runs, 1)."""
        return self.stack.tensor(np.array(values, dtype=np.float32)[:, None])
