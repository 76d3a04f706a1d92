"""Train one stack on either engine and score it. This is all that a worker runs: it touches no store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dpfair.data.encoding import Examples, Inputs
from dpfair.engine.network import Layout
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.stack import Stack, kernels_for
from dpfair.engine.stacked_engine import Member, Trainer, one_thread


@dataclass(frozen=True)
class Fitted:
    weights: np.ndarray
    logits: np.ndarray | None
    """Float16; None if the run diverged."""


def fit(
    examples: Examples,
    scored: Inputs,
    members: Sequence[Member],
    device: str = "cpu",
    on_progress: Callable[[float], None] = lambda share: None,
    draws: Callable[[int], RandomStreams] = RandomStreams,
) -> list[Fitted]:
    kernels_for(device)  # refuses a device that is not there
    setting = members[0].setting
    if setting.engine == "stacked":
        trainer = Trainer(examples, members, device, draws)
        trainer.train(on_progress)
        weights = trainer.stack.params.cpu().numpy()
    else:
        from dpfair.engine import opacus_engine  # Opacus takes seconds to import

        weights = np.stack([opacus_engine.train(examples, member, device, on_progress) for member in members])
    with one_thread():
        stack = Stack(Layout(scored.size, setting.network), weights, [0.0] * len(members), [0] * len(members), device)
        logits = stack.logits(scored).astype(np.float16)
    sound = np.isfinite(weights).all(axis=1) & np.isfinite(logits).all(axis=1)
    return [Fitted(weights[k], logits[k] if sound[k] else None) for k in range(len(members))]
