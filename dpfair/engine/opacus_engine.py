"""The Opacus engine, which trains as the stacked engine does, but one network at a time."""

import warnings

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.swa_utils import AveragedModel

from dpfair.data.encoding import Examples
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import STEPS_BETWEEN_ADJUSTMENTS, Adjust, OnProgress, RunPlan, ignore_progress
from dpfair.engine.stack import Layout, flatten
from dpfair.engine.threads import one_thread
from dpfair.settings.setting import Network


def optimizer_for(module: torch.nn.Module, network: Network) -> torch.optim.Optimizer:
    kind = torch.optim.Adam if network.optimizer == "adam" else torch.optim.SGD
    return kind(module.parameters(), lr=network.learning_rate)


def train(
    examples: Examples,
    plan: RunPlan,
    device: str = "cpu",
    on_progress: OnProgress = ignore_progress,
    adjust: Adjust | None = None,
) -> np.ndarray:
    """Train one run and return its parameters as one flat vector.

    ``make_private`` is not used: it rounds the sample rate and can lose a step an epoch.
    """
    network, privacy, streams = plan.setting.network, plan.setting.privacy, RandomStreams(plan.seed)
    (people, population), layout = plan.population(examples), Layout(examples.inputs.size, network)
    sample_rate, steps = plan.sampling(population)
    expected_size = sample_rate * population
    with one_thread(), torch.random.fork_rng(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Full backward hook")
        model = module = layout.module(layout.initial(streams)).to(device)
        optimizer, averaged = optimizer_for(module, network), AveragedModel(module)
        torch.manual_seed(streams.generator.initial_seed())  # dropout and noise
        if privacy:
            model = GradSampleModule(module, loss_reduction="sum")
            optimizer = DPOptimizer(
                optimizer,
                noise_multiplier=plan.noise_multiplier,
                max_grad_norm=privacy.clip_norm,
                expected_batch_size=expected_size,
            )
        for step in range(steps):
            rows = streams.rows(people, population, sample_rate)
            inputs = torch.from_numpy(examples.inputs.dense(rows)).to(device)
            labels = torch.from_numpy(examples.labels[rows]).to(device, torch.float32)
            loss = binary_cross_entropy_with_logits(model(inputs).squeeze(1), labels, reduction="sum")
            optimizer.zero_grad()
            (loss if privacy else loss / expected_size).backward()  # DPOptimizer divides after the noise
            optimizer.step()
            if adjust and (step + 1) % STEPS_BETWEEN_ADJUSTMENTS == 0:
                adjust(params := flatten(module)[None])
                module.load_state_dict(layout.module(params[0]).state_dict())
            if step + 1 >= plan.first_averaged_step(steps):
                averaged.update_parameters(module)
            if step % 16 == 0:
                on_progress(step / steps)
    return flatten(averaged.module)
