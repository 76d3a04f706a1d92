"""What a preset is: one way to encode, train, tune and export the network.

A preset is a subclass of ``Preset`` in a module of its own, and an entry in ``training.options.PRESETS``. The rest of
dpfair asks the preset what to do, and uses its name only to store and to show it.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dpfair.data import matching
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.data.encoding import RANK_SPREAD, Encoding
from dpfair.data.people import People
from dpfair.engine.runs import RunPlan
from dpfair.errors import SettingError
from dpfair.privacy.receipt import SCORES, BudgetQuery, Share
from dpfair.settings.setting import Model, Network, RunSpec, Setting, default_network
from dpfair.training.model_kind import ModelKind

if TYPE_CHECKING:
    from dpfair.training.load_model import Model as LoadedModel

_MOST_RUNS = 12  # beyond this a stack outgrows the processor's cache and gains nothing
_MOST_ACTIVATIONS = _MOST_RUNS * 512 * 64 * 4

_LOADER = Path(__file__).with_name("load_model.py")


class Preset(ModelKind):
    """Besides the abstract methods here, a preset defines ``prepare``, ``fit`` and ``export`` of ``ModelKind``."""

    model_type = Network

    name: str
    """As ``--preset`` takes it, and as it is stored."""
    title: str
    clip_stops: tuple[float, ...]
    """The stops of the sidebar's clip slider, which Retrain trains."""
    depths: Mapping[str, str]
    """What its search tries at each depth, in words."""
    merit_name: str
    """What ``merit`` is, in words."""

    shares: tuple[Share, ...] = ()
    """The noisy releases that training makes besides DP-SGD's steps, each with its share of the budget."""
    cut_off_share: Share | None = None
    """With one, an export finds its cut-off within ε."""

    is_published: bool = False
    """It is the published study's protocol, with that study's three arms, full grid and Fairlearn metrics."""
    keeps_private_network: bool = False
    """The dashboard and the command line switch privacy off without switching to the network meant for that."""
    takes_constraint: bool = False
    takes_monotone: bool = False
    takes_raw_columns: bool = False
    """``fit_module`` takes a data frame and encodes it, in place of numbers that are already scaled."""

    @property
    def noun(self) -> str:
        """What its model is called in a sentence, after "the"."""
        return f"{self.title} network"

    def more_files(self, model: "LoadedModel") -> dict[str, bytes]:
        """Return, by name, what an export holds besides the files that load this model."""
        return {}

    @abstractmethod
    def default_setting(self, train_rows: int, private: bool, with_sensitive: bool = True) -> Setting:
        """Return the setting to use where no search has chosen one."""

    @abstractmethod
    def grid(self, train_rows: int, private: bool, with_sensitive: bool, quick: bool = False) -> list[Setting]:
        """Return the settings that a search tries: all of them or, if ``quick``, a seeded few."""

    @abstractmethod
    def merit(self, auc: np.ndarray, brier: np.ndarray) -> np.ndarray:
        """Return what a search maximises, given each setting's cross-validated metrics."""

    def finalists(self, best_first: Callable[[int], np.ndarray], count: int) -> np.ndarray:
        """Return the positions in the grid to try on every fold.

        ``best_first(n)`` gives the positions from n to the grid's end, in the order of their merit on one fold.
        """
        return np.sort(best_first(0)[:count])

    @abstractmethod
    def fit_module(
        self, inputs: Any, labels: np.ndarray, people: People | None, plan: RunPlan, is_secret: bool
    ) -> tuple[Any, Encoding | None]:
        """Train one network for ``DPClassifier``. Return its torch module, and its encoding if it found one."""

    def cost(self, info: DatasetInfo, stack: Sequence[RunSpec]) -> float:
        """The coefficients are seconds, fitted to timings such as those of ``dpfair bench``."""
        setting, network = stack[0].setting, stack[0].setting.network
        rows = info.population(bool(setting.privacy), stack[0].fold)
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
        batch = min(network.batch_size, info.population(bool(setting.privacy), stack[0].fold))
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
        # Calibration would move the cut-off that a constraint was trained for, so it is left out.
        shares = tuple(share for share in self.shares if not (setting.constraint and share.what == SCORES))
        amount = privacy.target_epsilon, privacy.noise_multiplier
        return BudgetQuery(sample_rate, steps, *amount, privacy.delta, shares=shares)

    def check_export(self, setting: Setting) -> None:
        if setting.engine != "stacked":
            raise SettingError("The Opacus engine cannot draw cryptographically secure noise. Leave out --engine.")


def export_files(module: Any, network: Network, encoding: Encoding, dataset: Dataset) -> dict[str, bytes]:
    """Return the files that load a trained torch module."""
    from safetensors.torch import save  # loads torch

    origin, names = dataset.origin, [column.name for column in encoding]
    description = {
        "hidden_blocks": network.hidden_blocks,
        "width": network.width,
        "activation": network.activation,
        "inputs": module[0].in_features,
        "columns": [asdict(column) for column in encoding],
        "missing": origin.missing,
        "dates": [name for name in names if name in origin.dates],
        "conventions": {name: origin.conventions[name] for name in names if name in origin.conventions},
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
    before, after = re.split(r"from dpfair.data.matching import \([^)]*\)", _LOADER.read_text(encoding="utf-8"))
    return f"{before}# How dpfair reads cells in training:\n{shared}\n{after}"
