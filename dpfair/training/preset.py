"""The study's neural network as a kind of model. Its hyperparameters are in ``dpfair.settings.setting``."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from dpfair.data import matching, splits
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import RANK_SPREAD, EncodedSplit, Encoding, encode_split, input_features, with_aliases
from dpfair.data.encoding import fit as fit_encoding
from dpfair.data.schema import Schema, check_export, encoding_from
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.errors import SettingError
from dpfair.privacy.receipt import BudgetQuery
from dpfair.settings.setting import ACTIVATIONS, OPTIMIZERS, Model, Network, RunSpec, Setting, default_network
from dpfair.training.model_kind import ExportedModel, ModelKind

LEARNING_RATES = (1e-4, 1e-3, 1e-2, 1e-1)
DROPOUTS = (0.0, 0.1, 0.2)
HIDDEN_BLOCKS = (1, 2, 3)

_QUICK_SALT = 4
_MOST_RUNS = 12  # beyond this a stack outgrows the processor's cache and gains nothing
_MOST_ACTIVATIONS = _MOST_RUNS * 512 * 64 * 4


class NetworkKind(ModelKind):
    model_type = Network

    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> Any:
        return encode_split(dataset, with_sensitive, fold)

    def fit(self, rows: Any, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        from dpfair.engine import fitting

        return fitting.fit(rows.examples, rows.to_score, plans, device, on_progress)

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        """The coefficients are seconds, fitted to timings such as those of ``dpfair bench``."""
        setting, network = stack[0].setting, stack[0].setting.network
        rows = info.rows_trained_on(stack[0].fold)
        sample_rate, steps = network.sampling(rows)
        relative_width, blocks = network.width / 64, network.hidden_blocks
        parameters = self.parameters(info, setting)

        layers = 0.36 * blocks * relative_width + 0.22 * (blocks + 1) + 0.011 * len(info.columns)
        per_run = 1e-6 * sample_rate * rows * relative_width * layers + 7e-10 * parameters
        per_seed = 9e-9 * parameters if setting.privacy else 0
        seeds = len({spec.seed for spec in stack})
        per_step = len(stack) * per_run + seeds * per_seed + 1.2e-4
        if setting.engine == "opacus":
            per_step *= 10 + parameters / 320 if setting.privacy else 8
        return steps * per_step + 0.02 * len(stack)

    def memory(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> int:
        """The coefficients are bytes, counted from the engines' arrays and checked by scripts/measure_memory.py."""
        setting, network, runs = stack[0].setting, stack[0].setting.network, len(stack)
        batch = min(network.batch_size, info.rows_trained_on(stack[0].fold))
        units, parameters = batch * network.width * (network.hidden_blocks + 1), self.parameters(info, setting)
        if setting.engine == "opacus":
            row_gradients = 5 * batch * parameters if setting.privacy else 0
            return row_gradients + 8 * batch * info.inputs + 24 * units + 32 * parameters
        tile = 16 * units * min(1, network.width / batch)
        return int(6 * units * len({spec.seed for spec in stack}) + 28 * parameters * runs + tile)

    def parameters(self, info: DatasetInfo, setting: Setting) -> int:
        network = setting.network
        return (info.inputs + network.hidden_blocks * network.width) * network.width

    def default(self, train_rows: int) -> Model:
        return default_network(train_rows)

    def grid(self, train_rows: int, quick: bool) -> list[Model]:
        """Return the study's 288 networks or, if ``quick``, every learning rate on two networks for each optimizer."""
        base = default_network(train_rows)
        shapes = list(product(HIDDEN_BLOCKS, (base.batch_size // 2, base.batch_size), ACTIVATIONS, DROPOUTS))
        networks: list[Model] = []
        shuffled = [shapes[position] for position in splits.shuffled(len(shapes), _QUICK_SALT)]
        quick_shapes = {"adam": [shuffled[0], shuffled[2]], "sgd": [shuffled[1], shuffled[3]]}
        for optimizer in OPTIMIZERS:
            chosen = quick_shapes[optimizer] if quick else shapes
            networks += [
                replace(
                    base,
                    optimizer=optimizer,
                    hidden_blocks=hidden_blocks,
                    batch_size=batch_size,
                    activation=activation,
                    dropout=dropout,
                    learning_rate=learning_rate,
                )
                for (hidden_blocks, batch_size, activation, dropout), learning_rate in product(chosen, LEARNING_RATES)
            ]
        return networks

    def most_in_a_stack(self, info: DatasetInfo, setting: Setting) -> int:
        if setting.engine == "opacus":
            return 1
        network = setting.network
        activations = min(network.batch_size, info.train_rows) * network.width * (network.hidden_blocks + 1)
        return min(_MOST_RUNS, _MOST_ACTIVATIONS // activations)

    def can_share_a_process(self, setting: Setting) -> bool:
        return setting.engine == "stacked"  # the other draws from torch's global generator

    def budget_query(self, setting: Setting, train_rows: int) -> BudgetQuery:
        privacy = setting.privacy
        assert privacy, "only a private setting has a budget"
        sample_rate, steps = setting.network.sampling(train_rows)
        return BudgetQuery(sample_rate, steps, privacy.target_epsilon, privacy.noise_multiplier, privacy.delta)

    def check_export(self, setting: Setting) -> None:
        if setting.engine != "stacked":
            raise SettingError("Only the stacked engine can draw from a cryptographic generator. Leave out --engine.")

    def export(
        self, dataset: Dataset, plan: RunPlan, schema: Schema | None, on_progress: OnProgress, min_count: int
    ) -> ExportedModel:
        from dpfair.engine import fitting

        with_sensitive = plan.setting.with_sensitive
        check_export(dataset, with_sensitive, schema)
        features = input_features(dataset, with_sensitive)
        if schema is None:
            encoding = fit_encoding(features.iloc[dataset.split()[0]], dict.fromkeys(dataset.info.sensitive, min_count))
        else:
            encoding = encoding_from(schema, features)
        rows = encode_split(dataset, with_sensitive, encoding=with_aliases(encoding, dataset.labels_of_codes))
        secret = fitting.streams_maker(is_secret=True)
        (fitted,) = fitting.fit(rows.examples, rows.to_score, [plan], "cpu", on_progress, secret)
        return exported_network(fitted, plan.setting.network, rows, dataset)


NETWORK = NetworkKind()


_LOADER = Path(__file__).parent / "templates" / "load_model.py"


def exported_network(fitted: Fitted, network: Network, rows: EncodedSplit, dataset: Dataset) -> ExportedModel:
    """Return a network that was trained on these rows, or raise ``SettingError`` if it diverged."""
    from dpfair.engine import fitting  # these load torch
    from dpfair.engine.stack import Layout

    layout = Layout(rows.to_score.size, network)
    module, _ = fitting.as_module(layout, fitted)
    weights = np.asarray(fitted.weights)[None]
    train, test = (fitting.logits_of(layout, weights, each, "cpu")[0] for each in (rows.examples.inputs, rows.to_score))
    return ExportedModel(_files(module, network, rows.encoding, dataset), train, test)


def _files(module: Any, network: Network, encoding: Encoding, dataset: Dataset) -> dict[str, bytes]:
    from safetensors.torch import save  # loads torch

    description = {
        "hidden_blocks": network.hidden_blocks,
        "width": network.width,
        "activation": network.activation,
        "inputs": module[0].in_features,
        "columns": [asdict(column) for column in encoding],
        "missing": dataset.origin.missing,
        "rank_spread": RANK_SPREAD,
    }
    return {
        "model.safetensors": save(module.state_dict()),
        "encoding.json": json.dumps(description, indent=1).encode(),
        "load_model.py": _loader().encode(),
    }


def _loader() -> str:
    """Return an export's load_model.py. It must run without dpfair, so the module that it imports is copied into it."""
    shared = Path(matching.__file__).read_text(encoding="utf-8").split('"""', 2)[2].strip()
    before, after = re.split(r"(?m)^from dpfair.data.matching import .*$", _LOADER.read_text(encoding="utf-8"))
    return f"{before}# How dpfair matches categories in training:\n{shared}\n\n{after}"
