"""Train one stack of networks on either engine, and score rows with each of them."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import nn

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.layout import Layout
from dpfair.engine.random_streams import RandomStreams, SecureRandomStreams
from dpfair.engine.runs import Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Stack, kernels_for
from dpfair.engine.stacked_engine import Trainer, one_thread
from dpfair.errors import SettingError


def fit(
    examples: Examples,
    to_score: Inputs,
    plans: Sequence[RunPlan],
    device: str = "cpu",
    on_progress: OnProgress = ignore_progress,
    streams_for: Callable[[int], RandomStreams] = RandomStreams,
) -> list[Fitted]:
    """Train the planned runs, which must have one shape. ``streams_for`` makes a seed's source of randomness."""
    kernels_for(device)  # refuses a device that is not there
    setting, runs = plans[0].setting, len(plans)
    if setting.engine == "stacked":
        trainer = Trainer(examples, plans, device, streams_for)
        trainer.train(on_progress)
        weights = trainer.stack.params.cpu().numpy()
    else:
        from dpfair.engine import opacus_engine  # Opacus takes seconds to import

        weights = np.stack([opacus_engine.train(examples, plan, device, on_progress) for plan in plans])
    with one_thread():
        layout = Layout(to_score.size, setting.network)
        stack = Stack(layout, weights, dropouts=[0.0] * runs, seed_index=[0] * runs, device=device)
        logits = stack.logits(to_score).astype(np.float16)
    is_finite = np.isfinite(weights).all(axis=1) & np.isfinite(logits).all(axis=1)
    return [Fitted(logits[run] if is_finite[run] else None, weights[run]) for run in range(runs)]


def fit_one(
    examples: Examples, to_score: Inputs, plan: RunPlan, is_secret: bool, on_progress: OnProgress = ignore_progress
) -> tuple[nn.Sequential, np.ndarray]:
    """Train one network to hand out, and return it in plain PyTorch with its logits.

    If ``is_secret``, its batches and noise come from the operating system's cryptographic generator, not from its seed.
    """

    def streams_for(seed: int) -> RandomStreams:
        return SecureRandomStreams() if is_secret else RandomStreams(seed)

    (fitted,) = fit(examples, to_score, [plan], on_progress=on_progress, streams_for=streams_for)
    if fitted.logits is None or fitted.weights is None:
        raise SettingError("Training diverged, so there is no model. Lower the learning rate, or scale the inputs.")
    return Layout(to_score.size, plan.setting.network).module(fitted.weights), fitted.logits
