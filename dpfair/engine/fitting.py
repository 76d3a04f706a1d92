"""Train one stack of networks on either engine, and score rows with each of them."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import nn

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.random_streams import RandomStreams, SecureRandomStreams
from dpfair.engine.runs import Adjust, Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Layout, Stack, kernels_for
from dpfair.engine.stacked_engine import Trainer
from dpfair.engine.threads import one_thread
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
    weights = train(examples, plans, device, on_progress, streams_for)
    return scored(Layout(to_score.size, plans[0].setting.network), weights, to_score, device)


def train(
    examples: Examples,
    plans: Sequence[RunPlan],
    device: str,
    on_progress: OnProgress,
    streams_for: Callable[[int], RandomStreams],
    adjust: Adjust | None = None,
) -> np.ndarray:
    """Return each run's weights."""
    kernels_for(device)  # refuses a device that is not there
    if plans[0].setting.engine == "stacked":
        trainer = Trainer(examples, plans, device, streams_for)
        trainer.train(on_progress, adjust)
        weights = trainer.stack.params.cpu().numpy()
    else:
        from dpfair.engine import opacus_engine  # Opacus takes seconds to import

        weights = np.stack([opacus_engine.train(examples, plan, device, on_progress, adjust) for plan in plans])
    if adjust:
        adjust(weights)
    return weights


def logits_of(layout: Layout, weights: np.ndarray, inputs: Inputs, device: str) -> np.ndarray:
    """Return each run's logit for each row."""
    with one_thread():
        runs = len(weights)
        return Stack(layout, weights, dropouts=[0.0] * runs, seed_index=[0] * runs, device=device).logits(inputs)


def scored(layout: Layout, weights: np.ndarray, to_score: Inputs, device: str) -> list[Fitted]:
    with np.errstate(over="ignore"):
        logits = logits_of(layout, weights, to_score, device).astype(np.float16)
    is_finite = np.isfinite(weights).all(axis=1) & np.isfinite(logits).all(axis=1)
    return [Fitted(logits[run] if is_finite[run] else None, weights[run]) for run in range(len(weights))]


def streams_maker(is_secret: bool) -> Callable[[int], RandomStreams]:
    """Return what makes a seed's randomness. If it is secret, that comes from the operating system, not the seed."""
    return (lambda _: SecureRandomStreams()) if is_secret else RandomStreams


def as_module(layout: Layout, fitted: Fitted) -> tuple[nn.Sequential, np.ndarray]:
    """Return a trained network in plain PyTorch with its logits, or raise ``SettingError`` if it diverged."""
    if fitted.logits is None or fitted.weights is None:
        raise SettingError("Training diverged, so there is no model. Lower the learning rate, or scale the inputs.")
    return layout.module(fitted.weights), fitted.logits


def fit_one(
    examples: Examples, to_score: Inputs, plan: RunPlan, is_secret: bool, on_progress: OnProgress = ignore_progress
) -> tuple[nn.Sequential, np.ndarray]:
    """Train one network to hand out, and return it in plain PyTorch with its logits."""
    (fitted,) = fit(examples, to_score, [plan], on_progress=on_progress, streams_for=streams_maker(is_secret))
    return as_module(Layout(to_score.size, plan.setting.network), fitted)
