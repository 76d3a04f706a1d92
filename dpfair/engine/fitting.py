"""Train one stack of networks on either engine, and score rows with each of them."""

from collections.abc import Callable, Sequence

import numpy as np

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.layout import Layout
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import Fitted, OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Stack, kernels_for
from dpfair.engine.stacked_engine import Trainer, one_thread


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
