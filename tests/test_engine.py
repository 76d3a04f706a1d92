"""The stacked engine against Opacus, autograd and the definition of DP-SGD, on both sets of kernels."""

import warnings
from dataclasses import replace

import made_up
import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from scipy import stats
from torch.nn.functional import binary_cross_entropy_with_logits

from dpfair.data.encoding import INPUT_LIMIT, Inputs
from dpfair.engine import fitting, kernels_cpu, kernels_torch, stack
from dpfair.engine.fitting import fit
from dpfair.engine.opacus_engine import optimizer_for
from dpfair.engine.random_streams import RandomStreams, SecureRandomStreams
from dpfair.engine.runs import RunPlan
from dpfair.engine.stack import Layout, flatten
from dpfair.engine.stacked_engine import Trainer
from dpfair.errors import SettingError
from dpfair.settings.clipping import RULES, split_noise
from dpfair.settings.setting import Network, Privacy, Setting

EXAMPLES = made_up.examples()
ROWS = len(EXAMPLES.labels)


@pytest.fixture(params=["fused", "torch", "cuda"] if torch.cuda.is_available() else ["fused", "torch"])
def device(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(stack, "kernels_for", lambda device: kernels_torch)
    return "cuda" if request.param == "cuda" else "cpu"


def plan(clip=0.5, noise=0.8, seed=0, clipping="standard", **network):
    privacy = Privacy(noise_multiplier=1, clip_norm=clip, clipping=clipping) if clip else None
    network = Network(**{"width": 12, "batch_size": 24, "epochs": 1, "dropout": 0.2, **network})
    setting = Setting(network, privacy)
    return RunPlan.unaccounted(setting, seed, noise, ROWS) if privacy else RunPlan(setting, seed)


class GivenMask(torch.nn.Module):
    def forward(self, x):
        return x * self.mask


class Twin:
    """The same network in plain PyTorch, fed the draws that the engine gets from the same seed."""

    def __init__(self, one):
        self.network, self.draws = one.setting.network, RandomStreams(one.seed)
        self.layout = Layout(EXAMPLES.inputs.size, self.network)
        self.module = self.layout.module(self.layout.initial(self.draws))
        for position in range(2, len(self.module), 4):
            self.module[position] = GivenMask()

    def losses(self, model=None):
        self.rows = self.draws.batch(ROWS, self.network.batch_size / ROWS)
        bits = self.draws.dropout_bits((self.network.hidden_blocks + 1, len(self.rows), self.network.width))
        for layer, drawn in zip(self.module[2::4], bits, strict=True):
            kept = drawn.astype(int) + 2**15 >= round(self.network.dropout * 2**16)
            layer.mask = torch.tensor(kept / (1 - self.network.dropout), dtype=torch.float32)
        logits = (model or self.module)(torch.tensor(EXAMPLES.inputs.dense(self.rows))).squeeze(1)
        labels = torch.tensor(EXAMPLES.labels[self.rows], dtype=torch.float32)
        return binary_cross_entropy_with_logits(logits, labels, reduction="none")

    def normal(self, count):
        self.draws.noise(out := torch.empty(count))
        return out.numpy()

    def row_gradients(self):
        gradients = [torch.autograd.grad(x, list(self.module.parameters()), retain_graph=True) for x in self.losses()]
        return np.array([torch.cat([g.t().reshape(-1) for g in row]).numpy() for row in gradients], dtype=float)


@pytest.mark.parametrize("private", [True, False])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("blocks", [1, 2, 3])
def test_steps_match_opacus_and_autograd(device, monkeypatch, blocks, activation, optimizer, private):
    clip = 2.0 if private else None
    rate = 0.01 if optimizer == "adam" else 0.3
    one = plan(clip, hidden_blocks=blocks, activation=activation, optimizer=optimizer, learning_rate=rate)
    trainer, twin = Trainer(EXAMPLES, [one], device), Twin(one)
    model, stepper, noise, clipped = twin.module, optimizer_for(twin.module, twin.network), [], []
    if private:
        model = GradSampleModule(twin.module, loss_reduction="sum")
        stepper = DPOptimizer(stepper, noise_multiplier=0.8, max_grad_norm=clip, expected_batch_size=24)
        monkeypatch.setattr("opacus.optimizers.optimizer._generate_noise", lambda std, **_: std * noise.pop(0))
    for _ in range(5):
        stepper.zero_grad()
        with warnings.catch_warnings(action="ignore"):
            (twin.losses(model).sum() / (1 if private else 24)).backward()
        if private:
            noise += [p.data for p in twin.layout.module(twin.normal(twin.layout.size)).parameters()]
            squares = sum(p.grad_sample.flatten(1).square().sum(1) for p in twin.module.parameters())
            clipped += (squares.sqrt() > clip).tolist()
        stepper.step()
        trainer.noisy_sum()
        trainer.update()
    assert not private or 0 < np.mean(clipped) < 1
    np.testing.assert_allclose(trainer.stack.params[0].cpu(), flatten(twin.module), atol=3e-5)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_per_row_autograd(device, rule):
    clip, z = 2.5, 50.0
    one = plan(clip, clipping=rule, noise=0.5)
    trainer, twin = Trainer(EXAMPLES, [one], device), Twin(one)
    sigma = (0.5**-2 - 10.0**-2) ** -0.5 if RULES[rule].releases_counts else 0.5
    for _ in range(45):  # long enough for Z to come down among the norms
        gradients = twin.row_gradients()
        norms, groups, bound = np.linalg.norm(gradients, axis=1), EXAMPLES.groups[twin.rows], clip
        if rule == "standard":
            factors = np.minimum(1, clip / norms)
        elif rule == "automatic":
            factors = clip / (norms + 0.01)
        elif rule == "global-adapt":
            factors = clip / np.maximum(norms, z)
            z = max(1e-6, z * np.exp(((norms > z).sum() + 10 * twin.normal(1)[0]) / 24 - 0.1))
        else:
            counts = [[np.sum((groups == k) & ((norms > clip) == side)) for side in (False, True)] for k in (0, 1)]
            below, above = np.maximum(0, counts + 10 * twin.normal(4).reshape(2, 2)).T
            r = above / np.maximum(1, above + below)
            bounds = clip * (1 + r / r.mean()) if r.mean() else np.full(2, clip)
            factors, bound = np.minimum(1, bounds[groups] / norms), bounds.max()
        expected = factors @ gradients + sigma * bound * twin.normal(twin.layout.size)
        trainer.noisy_sum()
        np.testing.assert_allclose(trainer.stack.grads[0].cpu(), expected, atol=2e-4)


def test_counts_and_gradients_make_one_mechanism():
    for effective in (0.3, 0.7, 5, 40):
        gradients, counts = split_noise("per-group", effective)
        assert counts == max(10, 3 * effective)
        assert (gradients**-2 + counts**-2) ** -0.5 == pytest.approx(effective)


@pytest.mark.parametrize("rule", RULES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    extreme=st.lists(st.floats(-INPUT_LIMIT, INPUT_LIMIT, width=32), min_size=5, max_size=5),
    clip=st.sampled_from([0.01, 0.1, 1.0, 10.0]),
    activation=st.sampled_from(["relu", "tanh"]),
    blocks=st.integers(1, 3),
    weight_scale=st.sampled_from([1e-3, 1, 30]),
    seed=st.integers(0, 1000),
)
def test_one_row_moves_the_sum_by_at_most_the_bound(
    device, rule, extreme, clip, activation, blocks, weight_scale, seed
):
    value = EXAMPLES.inputs.value.copy()
    value[7] = extreme
    examples = replace(EXAMPLES, inputs=replace(EXAMPLES.inputs, value=value))
    one = plan(clip, seed=seed, clipping=rule, activation=activation, hidden_blocks=blocks, dropout=0)
    sums, released = [], []
    for rows in ([1, 2, 3, 7], [1, 2, 3]):
        trainer = Trainer(examples, [one], device)
        trainer.stack.params *= weight_scale
        noised = trainer._add_count_noise

        def same_release(counts, noised=noised):
            """The sum's sensitivity is that given the released counts, which one row may move by one."""
            released.append((counts.clone(), noised(counts)))
            return released[0][1].clone()

        trainer._add_count_noise = same_release
        bound = trainer.clipped_sum([np.array(rows)]).item()
        sums.append(trainer.stack.grads[0].double())
    assert rule == "per-group" or bound == pytest.approx(clip)
    assert (sums[0] - sums[1]).norm() <= bound * (1 + 1e-5)
    assert not released or (released[0][0] - released[1][0]).norm() <= 1


@pytest.mark.parametrize("source", [RandomStreams, lambda seed: SecureRandomStreams()], ids=["seeded", "secure"])
def test_an_empty_batch_steps_with_noise_of_sigma_c_on_every_parameter(device, source):
    def without_rows(seed):
        draws = source(seed)
        draws.batch = lambda population, sample_rate: np.array([], dtype=int)
        return draws

    trainer = Trainer(EXAMPLES, [plan(0.5, 3.0), plan(0.1, 0.7, seed=1)], device, without_rows)
    before, sums = trainer.stack.params.clone(), []
    for _ in range(800):
        trainer.noisy_sum()
        sums.append(trainer.stack.grads.cpu().numpy() / [[1.5], [0.07]])
    trainer.update()
    sums = np.array(sums)
    assert np.abs(sums.std(axis=0) - 1).max() < 0.17  # 6.8 standard errors, on each parameter
    assert sums.std() == pytest.approx(1, abs=0.01)
    assert stats.kstest(sums[:50].ravel(), "norm").pvalue > 1e-7
    assert abs(np.corrcoef(sums[:, 0].ravel(), sums[:, 1].ravel())[0, 1]) < 0.015
    assert torch.isfinite(trainer.stack.params).all()
    assert (trainer.stack.params != before).all()


@pytest.mark.parametrize("draws", [RandomStreams(3), SecureRandomStreams()], ids=["seeded", "secure"])
@pytest.mark.parametrize(("population", "rate"), [(400, 0.05), (30, 0.02), (20, 0.9)])
def test_batches_are_poisson(draws, population, rate):
    batches = [draws.batch(population, rate) for _ in range(4000)]
    assert all((np.diff(batch) > 0).all() for batch in batches)
    sizes = np.bincount([len(batch) for batch in batches], minlength=population + 1)
    exact = stats.binom.cdf(np.arange(population + 1), population, rate)
    assert np.abs(sizes.cumsum() / 4000 - exact).max() < 0.045
    each_row = np.bincount(np.concatenate(batches), minlength=population) / 4000
    assert np.abs(each_row - rate).max() < 6.5 * np.sqrt(rate * (1 - rate) / 4000)


def test_a_private_run_takes_its_sampling_from_the_release_that_was_accounted_for():
    (release,) = (planned := plan()).releases
    trainer = Trainer(EXAMPLES, [replace(planned, releases=(replace(release, sample_rate=0.5, count=3),))])
    trainer.train()
    assert trainer.sample_rate == 0.5
    assert trainer.steps_taken == 3
    with pytest.raises(ValueError, match="exactly when it is private"):
        RunPlan.from_receipt(planned.setting, 0, receipt=None)


def test_padding_adds_nothing(device):
    alone = Trainer(EXAMPLES, [plan()], device)
    alone.clipped_sum([np.arange(5, 8)])
    padded = Trainer(EXAMPLES, [plan(), plan(seed=1), plan(seed=2)], device)
    padded.clipped_sum([np.arange(5, 8), np.arange(100), np.arange(0)])
    np.testing.assert_allclose(padded.stack.grads[0].cpu(), alone.stack.grads[0].cpu(), atol=1e-6)
    assert not padded.stack.grads[2].any()


@pytest.mark.parametrize("rule", RULES)
def test_a_run_is_the_same_in_any_stack_even_beside_one_that_diverges(device, rule):
    shared = {"clipping": rule, "optimizer": "sgd"}
    plans = [
        plan(1e6, 100.0, learning_rate=1e15, **shared),
        plan(learning_rate=0.1, **shared),
        plan(0.1, 2.0, seed=4, dropout=0, **shared),
        plan(3.0, 0.3, dropout=0.1, **shared),
    ]
    together = fit(EXAMPLES, EXAMPLES.inputs, plans, device)
    assert together[0].logits is None
    for one, in_stack in zip(plans[1:], together[1:], strict=True):
        (alone,) = fit(EXAMPLES, EXAMPLES.inputs, [one], device)
        np.testing.assert_allclose(in_stack.weights, alone.weights, atol=1e-5)


def test_scores_are_those_of_the_pytorch_module(device):
    one = plan(activation="tanh", hidden_blocks=2)
    many = Inputs(np.tile(EXAMPLES.inputs.index, (5, 1)), np.tile(EXAMPLES.inputs.value, (5, 1)), EXAMPLES.inputs.size)
    (fitted,) = fit(EXAMPLES, many, [one], device)
    module = Layout(many.size, one.setting.network).module(fitted.weights).eval()
    np.testing.assert_allclose(fitted.logits, module(torch.tensor(many.dense())).detach()[:, 0], atol=2e-3)


def test_the_opacus_engine_takes_the_same_steps_and_survives_empty_batches():
    stacked = plan(noise=0.0, dropout=0, batch_size=1, optimizer="sgd")
    through_opacus = replace(stacked, setting=replace(stacked.setting, engine="opacus"))
    ours, theirs = (fit(EXAMPLES, EXAMPLES.inputs, [one])[0] for one in (stacked, through_opacus))
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a computer without a GPU")
def test_the_rehearsal_compiles_the_very_kernels_that_training_calls():
    kernels_cpu.call_every_kernel()
    fitting.fit(
        EXAMPLES,
        EXAMPLES.inputs,
        [RunPlan.unaccounted(Setting(Network(epochs=1), Privacy(1)), 0, 1.0, len(EXAMPLES.labels))],
    )
    kernels = [each for each in vars(kernels_cpu).values() if getattr(each, "signatures", None)]
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]


def test_a_missing_gpu_is_named():
    with pytest.raises(SettingError, match="no GPU"):
        fit(EXAMPLES, EXAMPLES.inputs, [plan()], "cuda")
