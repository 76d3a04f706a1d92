"""What goes into training and what comes out: a run's plan, the kernels' arrays and the result. It loads no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dpfair.data.encoding import Examples
from dpfair.data.people import PERSON, ROW, People
from dpfair.privacy.receipt import GRADIENTS, Receipt, Release, split_steps_noise
from dpfair.settings.setting import Setting

OnProgress = Callable[[float], None]
"""Called now and then with the share of the work that is done, from 0 to 1."""

Adjust = Callable[[np.ndarray], None]
"""Changes each run's parameters in place, every few steps and at the end. It reads no row, and so costs no privacy."""
STEPS_BETWEEN_ADJUSTMENTS = 10

LAYER_NORM_EPS = 1e-5
CACHE_LINE = 16
"""In floats. The CPU's passes are up to a third faster on arrays that start at a multiple of it."""


def ignore_progress(share: float) -> None:
    """The ``OnProgress`` of a caller that shows none."""


Shapes = dict[str, dict[str, Any]]
"""For each column of an additive model: some usual values ("at"), what each "adds" to the logit, and its "spread"."""


@dataclass(frozen=True)
class RunPlan:
    """One run to train, with the noisy releases that its receipt charges for.

    The engines take a private run's sample rate, steps and noise from those releases, so that what is trained
    cannot differ from what was accounted for.
    """

    setting: Setting
    seed: int
    releases: tuple[Release, ...] = ()
    """DP-SGD's steps first; empty without privacy."""
    threshold_delta: float = 0.0
    unit: str = ROW
    """What the releases protect."""
    averages_weights: bool = False
    """The run ends with the mean of its second half's weights, in place of the last ones."""

    def __post_init__(self) -> None:
        if bool(self.setting.privacy) != bool(self.releases):
            raise ValueError("A run has noisy releases exactly when it is private.")

    @classmethod
    def from_receipt(cls, setting: Setting, seed: int, receipt: Receipt | None) -> "RunPlan":
        if not receipt:
            return cls(setting, seed)
        return cls(setting, seed, receipt.releases, receipt.threshold_delta, receipt.unit)

    @classmethod
    def unaccounted(cls, setting: Setting, seed: int, noise_multiplier: float, train_rows: int) -> "RunPlan":
        """Plan a private run with any noise and no receipt, for benchmarks and tests."""
        sample_rate, steps = setting.network.sampling(train_rows)
        return cls(setting, seed, (Release(GRADIENTS, noise_multiplier, steps, sample_rate),))

    @property
    def noise_multiplier(self) -> float:
        return self.releases[0].noise_multiplier if self.releases else 0.0

    @property
    def noises(self) -> tuple[float, float]:
        """The steps' noise, divided between their gradients and any counts."""
        privacy = self.setting.privacy
        if not privacy:
            return 0.0, 0.0
        return split_steps_noise(self.noise_multiplier, privacy.clipping, bool(self.setting.constraint))

    def noise_on(self, what: str) -> float:
        """Return the noise multiplier of one release: 0 without privacy, and an error if the receipt lacks it."""
        return {release.what: release.noise_multiplier for release in self.releases}[what] if self.releases else 0.0

    def first_averaged_step(self, steps: int) -> int:
        """Return the step, counted from 1, from which on the weights are averaged."""
        return steps // 2 + 1 if self.averages_weights else steps

    def population(self, examples: Examples) -> tuple[People | None, int]:
        """Return the people, if batches are drawn from them and not from the rows, and the number to draw from."""
        if self.unit != PERSON:
            return None, len(examples.labels)
        if not examples.people:
            raise ValueError("A run that protects people must know whose rows it trains on.")
        return examples.people, examples.people.count

    def sampling(self, train_rows: int) -> tuple[float, int]:
        """Return a network's sample rate and number of steps: the accounted ones, if it is private."""
        if self.releases:
            return self.releases[0].sample_rate, self.releases[0].count
        return self.setting.network.sampling(train_rows)


@dataclass(frozen=True)
class Fitted:
    """One trained run."""

    logits: np.ndarray | None
    """Its float16 logit for each row that was to be scored; None if the run diverged."""
    weights: np.ndarray | None = None
    """Its parameters as one flat vector, for a model that has them in that form."""
    shapes: Shapes | None = None


class Networks(NamedTuple):
    """Networks of one shape. See ``Layout`` for the order of their parameters."""

    params: Any
    """(K, parameters and some padding)."""
    weight_ends: Any
    """For each block, the position at which its weight ends and its bias, gain and shift begin. A NumPy array."""
    width: int
    """With no block, the number of inputs."""
    tanh: bool
    """Otherwise the activation is ReLU."""
    drop_below: Any
    """(K): a unit is dropped if its int16 is below this."""
    keep_scale: Any
    """(K): the factor on the units that are kept."""
    scratch: Any
    """Working memory, from the kernels' function of that name."""


class Rows(NamedTuple):
    """One batch for each seed, padded to the size of the largest."""

    index: Any
    """(S, R, slots), as in ``Inputs``."""
    value: Any
    sizes: Any
    """(S): the number of rows before the padding."""
    dropout_bits: Any
    """(blocks, S, R, W)."""
    seed_index: Any
    """(K): the batch that each run reads."""
