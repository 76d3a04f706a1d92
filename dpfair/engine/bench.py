"""Time the stacked engine against Opacus, plain PyTorch and the matrix products alone, all on one thread."""

import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch
from opacus import PrivacyEngine
from torch.utils.data import DataLoader, TensorDataset

from dpfair.data.encoding import Examples
from dpfair.engine.opacus_engine import optimizer_for
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import RunPlan
from dpfair.engine.stack import Layout
from dpfair.engine.stacked_engine import Trainer
from dpfair.engine.threads import one_thread
from dpfair.settings.setting import Network, Privacy, Setting

_NOISE = 0.8


def _pytorch(inputs: torch.Tensor, labels: torch.Tensor, network: Network, mode: str | None, use_loader: bool) -> int:
    """Train one model in PyTorch, and return 1. ``mode`` is Opacus's ``grad_sample_mode``, or None for no privacy."""
    layout, streams = Layout(inputs.shape[1], network), RandomStreams(0)
    model = layout.module(layout.initial(streams))
    optimizer, loss = optimizer_for(model, network), torch.nn.BCEWithLogitsLoss()
    loader = DataLoader(TensorDataset(inputs, labels), batch_size=network.batch_size)
    if mode:
        model, optimizer, *rest, loader = PrivacyEngine().make_private(
            module=model,
            optimizer=optimizer,
            criterion=loss,
            data_loader=loader,
            noise_multiplier=_NOISE,
            max_grad_norm=1.0,
            grad_sample_mode=mode,
        )
        loss = rest[0] if rest else loss
    sample_rate, steps = network.sampling(len(labels))
    drawn = (torch.from_numpy(streams.batch(len(labels), sample_rate)) for _ in range(steps))
    loaded = (batch for _ in range(network.epochs) for batch in loader)
    for x, y in loaded if use_loader else ((inputs[rows], labels[rows]) for rows in drawn):
        optimizer.zero_grad()
        loss(model(x).squeeze(1), y).backward()
        optimizer.step()
    return 1


def _stacked(examples: Examples, plans: list[RunPlan]) -> int:
    """Train the runs as one stack, and return their number."""
    Trainer(examples, plans).train()
    return len(plans)


def _sgemm(matrix: np.ndarray | torch.Tensor) -> int:
    """Multiply a matrix by itself ten times, and return the number of floating-point operations."""
    for _ in range(10):
        matrix @ matrix
    return 10 * 2 * len(matrix) ** 3


def measure(examples: Examples, network: Network, timed_epochs: int, repeats: int) -> dict[str, float]:
    """Return each contender's seconds for one model of ``network.epochs``.

    Each is scaled up from the median of ``repeats`` shorter trainings. The contenders take turns, so that a busy spell
    falls on all of them. ``floor`` is the matrix products of the dense network at the faster of NumPy's and torch's
    SGEMM rates. The engine gathers instead of multiplying by one-hot zeros, so it can beat that; ``sparse_floor``
    leaves those zeros out.
    """
    short = replace(network, epochs=timed_epochs)
    private = Setting(short, Privacy(noise_multiplier=_NOISE))
    plan = partial(RunPlan.unaccounted, noise_multiplier=_NOISE, train_rows=len(examples.labels))
    search = [
        plan(private.with_model(learning_rate=rate).with_privacy(clip_norm=clip), seed=0)
        for rate, clip in product((1e-4, 1e-3, 1e-2, 1e-1), (0.01, 0.1, 1))
    ]
    pytorch = partial(_pytorch, torch.from_numpy(examples.inputs.dense()), torch.tensor(examples.labels).float(), short)
    contenders: dict[str, Callable[[], int]] = {
        "opacus_tutorial": partial(pytorch, "hooks", use_loader=True),
        "opacus_best": partial(pytorch, "ghost", use_loader=False),
        "plain_pytorch": partial(pytorch, None, use_loader=False),
        "search_stack": partial(_stacked, examples, search),
        "ten_seeds": partial(_stacked, examples, [plan(private, seed) for seed in range(10)]),
        "numpy_flop": partial(_sgemm, np.ones((768, 768), dtype=np.float32)),
        "torch_flop": partial(_sgemm, torch.ones(768, 768)),
    }
    timings: dict[str, list[float]] = {name: [] for name in contenders}
    with one_thread(), warnings.catch_warnings(action="ignore"):
        _stacked(examples, search[:1])  # loads or compiles the kernels
        for _, (name, contender) in product(range(repeats), contenders.items()):
            start = time.perf_counter()
            count = contender()
            timings[name].append((time.perf_counter() - start) / count)
    medians = {name: statistics.median(times) for name, times in timings.items()}
    seconds_per_flop = min(medians.pop("numpy_flop"), medians.pop("torch_flop"))
    seconds = {name: median * network.epochs / timed_epochs for name, median in medians.items()}
    for name, inputs in (("floor", examples.inputs.size), ("sparse_floor", examples.inputs.index.shape[1])):
        # Forward and weight gradient for the first layer; the input gradient too for the others.
        flops_per_row = 2 * network.width * (2 * inputs + 3 * network.hidden_blocks * network.width + 3)
        seconds[name] = flops_per_row * len(examples.labels) * network.epochs * seconds_per_flop
    return seconds
