"""The study's preset: the published study's network on standardised inputs. It is frozen, to stay a replication."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from dpfair.data import splits
from dpfair.data.dataset import Dataset
from dpfair.data.encoding import Examples, Inputs, encode_split, raw_split, with_aliases
from dpfair.data.encoding import fit as fit_encoding
from dpfair.data.people import People
from dpfair.data.schema import Schema, check_export, encoding_from
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.settings.setting import (
    ACTIVATIONS,
    DEFAULT_PRESET,
    DEPTHS,
    OPTIMIZERS,
    Network,
    Setting,
    default_network,
    default_privacy,
)
from dpfair.training.preset import Preset, export_files

LEARNING_RATES = (1e-4, 1e-3, 1e-2, 1e-1)
DROPOUTS = (0.0, 0.1, 0.2)
HIDDEN_BLOCKS = (1, 2, 3)
_QUICK_SALT = 4
CLIP_NORMS = (0.01, 0.1, 1.0)


class StudyPreset(Preset):
    name, title = DEFAULT_PRESET, "Study"
    clip_stops = (0.01, 0.1, 1.0, 10.0)
    depths = DEPTHS
    merit_name = "AUC alone"
    is_published = True
    keeps_private_network = True

    def default_setting(self, train_rows: int, private: bool, with_sensitive: bool = True) -> Setting:
        if private:
            return Setting(default_network(train_rows), default_privacy(train_rows), with_sensitive)
        return Setting(replace(default_network(train_rows), learning_rate=0.001), None, with_sensitive)

    def grid(self, train_rows: int, private: bool, with_sensitive: bool, quick: bool = False) -> list[Setting]:
        privacies = [replace(default_privacy(train_rows), clip_norm=clip_norm) for clip_norm in CLIP_NORMS]
        pairs = product(_networks(train_rows, quick), privacies if private else [None])
        return [Setting(network, privacy, with_sensitive) for network, privacy in pairs]

    def merit(self, auc: np.ndarray, brier: np.ndarray) -> np.ndarray:
        return auc

    def prepare(self, dataset: Dataset, with_sensitive: bool, fold: int | None) -> Any:
        return encode_split(dataset, with_sensitive, fold)

    def fit(self, rows: Any, plans: Sequence[RunPlan], device: str, on_progress: OnProgress) -> list[Fitted]:
        from dpfair.engine import fitting

        return fitting.fit(rows.examples, rows.to_score, plans, device, on_progress)

    def export(
        self, dataset: Dataset, plan: RunPlan, schema: Schema | None, on_progress: OnProgress, min_count: int
    ) -> dict[str, bytes]:
        from dpfair.engine import fitting

        with_sensitive = plan.setting.with_sensitive
        check_export(dataset, with_sensitive, schema)
        features = raw_split(dataset, with_sensitive).one_row_each(np.random.default_rng().random)
        if schema is None:
            encoding = fit_encoding(features, dict.fromkeys(dataset.info.sensitive, min_count))
        else:
            encoding = encoding_from(schema, features)
        rows = encode_split(dataset, with_sensitive, encoding=with_aliases(encoding, dataset.labels_of_codes))
        module, _ = fitting.fit_one(rows.examples, rows.to_score, plan, is_secret=True, on_progress=on_progress)
        return export_files(module, plan.setting.network, rows.encoding, dataset)

    def fit_module(
        self, inputs: Inputs, labels: np.ndarray, people: People | None, plan: RunPlan, is_secret: bool
    ) -> tuple[Any, None]:
        from dpfair.engine import fitting

        examples = Examples(inputs, labels, np.zeros(len(labels), np.int64), group_count=1, people=people)
        module, _ = fitting.fit_one(examples, inputs, plan, is_secret)
        return module, None


def _networks(train_rows: int, quick: bool) -> list[Network]:
    """Return the study's 288 networks or, if ``quick``, every learning rate on two networks for each optimizer."""
    base = default_network(train_rows)
    shapes = list(product(HIDDEN_BLOCKS, (base.batch_size // 2, base.batch_size), ACTIVATIONS, DROPOUTS))
    networks: list[Network] = []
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


STUDY = StudyPreset()
