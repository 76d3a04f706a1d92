"""The stacked engine's training loop for many networks at once, with or without DP-SGD and a fairness constraint."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from scipy.special import expit

from dpfair.data.encoding import Examples
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import STEPS_BETWEEN_ADJUSTMENTS, Adjust, OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Layout, Stack
from dpfair.engine.threads import one_thread
from dpfair.privacy.receipt import fewest_rows_to_steer
from dpfair.settings.clipping import RULES, Batch
from dpfair.settings.setting import PARITY, Constraint

STEP, LARGEST, CUT_OFF_STEP = 0.05, 3.0, 0.2
_RATE_MEMORY = 0.9


def steered_groups(constraint: Constraint, groups: np.ndarray, group_count: int, labels: np.ndarray) -> np.ndarray:
    """Return each row's group, or ``group_count`` for a row that the constraint is not about."""
    if constraint.notion == PARITY:
        return groups
    return np.where(labels == constraint.favours_positive, groups, group_count)


class Multipliers:
    """The multipliers of a stack's runs. Nothing here reads a row except ``added_slopes`` and ``counts``."""

    def __init__(
        self, constraints: Sequence[Constraint], group_count: int, count_noise: np.ndarray, fewest_in_batch: np.ndarray
    ) -> None:
        runs = len(constraints)
        self.values = np.zeros((runs, group_count + 1))
        """The last is for the rows that are not steered, and stays 0."""
        self.cut_off = np.zeros((runs, 1))
        """The logit above which a row counts as selected. It moves only where a share is to be selected."""
        self._selection_rate = constraints[0].selection_rate
        self._half_tolerance = np.array([[constraint.tolerance / 2] for constraint in constraints])
        self._count_noise, self._fewest_in_batch = count_noise, fewest_in_batch
        self._mean_sizes, self._steps = np.zeros((runs, group_count)), 0
        self._shared_rate = np.full((runs, 1), 0.5)

    def added_slopes(self, logits: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the slope at each row's logit of its group's multiplier times a smooth step at the cut-off."""
        selected = expit(logits - self.cut_off)
        return np.asarray(4 * np.take_along_axis(self.values, groups, axis=1) * selected * (1 - selected))

    def counts(self, logits: np.ndarray, groups: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Count a batch's rows by group and decision, shaped (runs, 2 × (groups + 1)). A row is in one count."""
        cells, size = 2 * groups + (logits > self.cut_off), 2 * self.values.shape[1]
        return np.array([np.bincount(*of_run, minlength=size) for of_run in zip(cells, present, strict=True)])

    def update(self, noisy_counts: np.ndarray, expected_size: float) -> None:
        """Move each multiplier by how far its group's rate is from the others', less the tolerance."""
        selected, sizes = noisy_counts[:, 1::2], noisy_counts[:, 0::2] + noisy_counts[:, 1::2]
        if self._selection_rate:
            excess = (selected - self._selection_rate * sizes).sum(axis=1, keepdims=True) / expected_size
            self.cut_off += CUT_OFF_STEP * excess.clip(-1, 1)
        selected, sizes = selected[:, :-1], sizes[:, :-1]
        self._steps += 1
        self._mean_sizes += (sizes - self._mean_sizes) / self._steps
        is_steered = self._mean_sizes >= self._fewest_in_batch
        weights = self._mean_sizes * is_steered
        total = weights.sum(axis=1, keepdims=True) + 1e-9

        excess = selected - self._shared_rate * sizes
        values = self.values[:, :-1]
        allowed = np.sign(values) * self._half_tolerance * self._mean_sizes
        values += STEP * (excess - allowed) / np.maximum(self._mean_sizes, np.maximum(self._count_noise, 1))
        values -= (values * weights).sum(axis=1, keepdims=True) / total
        values[:] = values.clip(-LARGEST, LARGEST) * is_steered

        rate_error = (excess * is_steered).sum(axis=1, keepdims=True) / total
        self._shared_rate = (self._shared_rate + (1 - _RATE_MEMORY) * rate_error).clip(0, 1)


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
        self._people, self.population = plans[0].population(examples)
        if len({(plan.setting.shape, plan.unit, plan.sampling(self.population)) for plan in plans}) != 1:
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

    def train(self, on_progress: OnProgress = ignore_progress, adjust: Adjust | None = None) -> None:
        """Take exactly the planned number of steps. Averaging reads no row, and so costs no privacy."""
        total = torch.zeros_like(self.stack.params)
        with one_thread():
            while self.steps_taken < self.steps:
                self.noisy_sum()
                self.update()
                if adjust and self.steps_taken % STEPS_BETWEEN_ADJUSTMENTS == 0:
                    adjust(params := self.stack.params.cpu().numpy())
                    self.stack.params.copy_(torch.from_numpy(params))
                if self.steps_taken >= self._first_averaged:
                    total += self.stack.params
                if self.steps_taken % 64 == 0:
                    on_progress(self.steps_taken / self.steps)
            if self._first_averaged < self.steps:
                self.stack.params.copy_(total / (self.steps - self._first_averaged + 1))

    def noisy_sum(self) -> None:
        """Draw a Poisson batch, and leave its clipped sum of gradients, plus noise, in ``stack.grads``."""
        batches = [streams.rows(self._people, self.population, self.sample_rate) for streams in self._streams]
        bounds = self.clipped_sum(batches)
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
