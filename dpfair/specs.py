"""Frozen, self-validating values that say what to train."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from dpfair.clipping import RULES
from dpfair.errors import SettingError

ACTIVATIONS = ("relu", "tanh")
OPTIMIZERS = ("adam", "sgd")
ENGINES = ("stacked", "opacus")
DEFAULT_EPSILON, DEFAULT_DELTA, DEFAULT_RUNS = 5.0, 1e-5, 5

LIMITS: dict[str, tuple[str, float, float]] = {
    "hidden_blocks": ("The number of hidden blocks", 1, 8),
    "width": ("The width", 2, 2048),
    "dropout": ("Dropout", 0.0, 0.9),
    "learning_rate": ("The learning rate", 1e-8, 1e15),
    "batch_size": ("The batch size", 1, 65_536),
    "epochs": ("The number of epochs", 1, 1000),
    "target_epsilon": ("The budget ε", 0.01, 1000.0),
    "noise_multiplier": ("The noise σ", 0.01, 10_000.0),
    "clip_norm": ("The clip norm", 1e-5, 1e6),
    "delta": ("δ", 1e-15, 0.5),
    "sample_rate": ("The sample rate", 1e-9, 1.0),
    "steps": ("The number of steps", 1, 1_000_000_000),
    "runs": ("The number of runs", 1, 100),
    "seed": ("The seed", 0, 2**32 - 1),
    "min_count": ("The minimum count", 1, 10_000_000),
    "jobs": ("The number of jobs", 1, 1024),
    "threshold": ("The threshold", -1e15, 1e15),
}
"""Each number's name in messages, and its inclusive range. Integer limits ask for a whole number."""


def checked(field: str, value: Any) -> Any:
    """``value`` as a plain int or float, so that 1 and 1.0 make one key; or a ``SettingError``."""
    words, low, high = LIMITS[field]
    whole = isinstance(low, int)
    number: float = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not low <= number <= high or (whole and not number.is_integer()):
        span = f"a whole number from {low:,} to {high:,}" if whole else f"a number from {low:g} to {high:g}"
        raise SettingError(f"{words} must be {span}; got {value!r}.")
    return int(number) if whole else number


def one_of(words: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingError(f"{words} must be one of {', '.join(choices)}; got {value!r}.")


def label(field: str) -> str:
    """A field's name on the screen."""
    return field.replace("_", " ").capitalize()


def _check_numbers(spec: object, optional: Collection[str] = ()) -> None:
    for field, value in vars(spec).items():
        if field in LIMITS and not (value is None and field in optional):
            object.__setattr__(spec, field, checked(field, value))


@dataclass(frozen=True)
class Network:
    """An input block, ``hidden_blocks`` more, and one output logit; and how to optimise them.

    A block is Linear → LayerNorm → Dropout → activation.
    """

    hidden_blocks: int = 1
    width: int = 64
    activation: str = "relu"
    dropout: float = 0.1
    optimizer: str = "adam"
    learning_rate: float = 0.01
    batch_size: int = 512
    epochs: int = 10

    def __post_init__(self) -> None:
        _check_numbers(self)
        one_of("The activation", self.activation, ACTIVATIONS)
        one_of("The optimizer", self.optimizer, OPTIMIZERS)

    def sampling(self, rows: int) -> tuple[float, int]:
        """The sample rate and number of steps on ``rows`` rows. Training and accounting both ask here."""
        batch = min(self.batch_size, rows)
        return batch / rows, round(self.epochs * rows / batch)

    def describe(self) -> str:
        activation = {"relu": "ReLU", "tanh": "Tanh"}[self.activation]
        optimizer = {"adam": "Adam", "sgd": "SGD"}[self.optimizer]
        return (
            f"{self.hidden_blocks} × {self.width} {activation}, dropout {self.dropout:g}, "
            f"{optimizer} at {self.learning_rate:g}, batch {self.batch_size}, {self.epochs} epochs"
        )


NETWORK_FIELDS = tuple(vars(Network()))


@dataclass(frozen=True)
class Privacy:
    """DP-SGD as asked for: a budget to stay within, or an amount of noise, but not both."""

    target_epsilon: float | None = None
    noise_multiplier: float | None = None
    clip_norm: float = 1.0
    delta: float = DEFAULT_DELTA
    clipping: str = "standard"

    def __post_init__(self) -> None:
        if (self.target_epsilon is None) == (self.noise_multiplier is None):
            raise SettingError("Give either a budget ε or a noise σ: each one determines the other.")
        _check_numbers(self, optional=("target_epsilon", "noise_multiplier"))
        one_of("The clipping rule", self.clipping, RULES)

    def describe(self) -> str:
        asked = f"ε {self.target_epsilon:g}" if self.target_epsilon else f"σ {self.noise_multiplier:g}"
        delta = "" if self.delta == DEFAULT_DELTA else f", δ {self.delta:g}"
        rule = "" if self.clipping == "standard" else f", {self.clipping} clipping"
        return f"{asked}{delta}, clip {self.clip_norm:g}{rule}"


@dataclass(frozen=True)
class Setting:
    """Everything that the runs of one arm share."""

    network: Network
    privacy: Privacy | None = None
    with_protected: bool = True
    engine: str = "stacked"

    def __post_init__(self) -> None:
        one_of("The engine", self.engine, ENGINES)
        if self.engine == "opacus" and self.privacy and self.privacy.clipping != "standard":
            raise SettingError(
                f"The Opacus engine has standard clipping only; {self.privacy.clipping} needs the stacked one."
            )

    @property
    def shape(self) -> tuple[object, ...]:
        """What the members of a stack must share."""
        network = replace(self.network, learning_rate=1, dropout=0)
        return network, self.privacy and self.privacy.clipping, self.with_protected, self.engine

    def with_network(self, **changes: Any) -> "Setting":
        return replace(self, network=replace(self.network, **changes))

    def with_privacy(self, **changes: Any) -> "Setting":
        return replace(self, privacy=replace(self.privacy, **changes) if self.privacy else None)

    def describe(self) -> str:
        privacy = self.privacy.describe() if self.privacy else "no privacy"
        inputs = "" if self.with_protected else "; sensitive columns not among the inputs"
        engine = "" if self.engine == "stacked" else "; Opacus engine"
        return f"{privacy}; {self.network.describe()}{inputs}{engine}"

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Setting":
        privacy = fields["privacy"] and Privacy(**fields["privacy"])
        return cls(**{**fields, "network": Network(**fields["network"]), "privacy": privacy})


@dataclass(frozen=True)
class RunSpec:
    """One network to train: measured on the test rows or, as a search's fit, on one ``fold``."""

    setting: Setting
    seed: int = 0
    fold: int | None = None

    def __post_init__(self) -> None:
        _check_numbers(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "RunSpec":
        return cls(**{**fields, "setting": Setting.from_dict(fields["setting"])})


def default_network(train_rows: int) -> Network:
    """The default network, with the batch cut and the epochs raised so that small data still takes steps."""
    batch = min(512, max(16, 2 ** int(math.log2(max(train_rows / 16, 1)))))
    return Network(batch_size=batch, epochs=max(10, min(100, math.ceil(300 * batch / train_rows))))


def default_privacy(train_rows: int) -> Privacy:
    """ε = 5, with δ lowered where the default would not be below 1/rows."""
    delta = min(DEFAULT_DELTA, float(f"1e-{len(str(train_rows))}"))
    return Privacy(target_epsilon=DEFAULT_EPSILON, delta=delta)


@dataclass(frozen=True)
class View:
    """How scores are looked at. Nothing here needs training."""

    threshold: float = 0.5
    """A row is selected when its score is above this."""
    match_selection_rate: bool = False
    """Only the baseline uses the threshold; every other arm selects the same share of rows as it does."""
    group_by: str | None = None
    """One sensitive column; by default, every combination of all of them."""
    min_count: int = 20
    """A group enters a gap when the rate's own denominator reaches this."""

    def __post_init__(self) -> None:
        _check_numbers(self)

    def describe(self) -> str:
        rule = f"threshold {self.threshold:g}"
        rule = f"same selection rate as the baseline at {rule}" if self.match_selection_rate else rule
        return f"{rule}; gaps count groups with at least {self.min_count} rows behind the rate"
