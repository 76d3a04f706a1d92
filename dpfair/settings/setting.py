"""What to train: a model's hyperparameters, its privacy and any constraint, and the seeded runs of such a setting."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from dpfair.errors import Front, SettingError
from dpfair.settings.clipping import RULES, STANDARD_RULE
from dpfair.settings.option import HasOptions, Option, option_field
from dpfair.settings.view import View


@dataclass(frozen=True)
class Model(HasOptions, ABC):
    """The hyperparameters of a model. Its ``ModelKind``, in ``dpfair.training``, says how to train it."""

    kind: ClassVar[str]
    """The kind's name, as ``--model`` takes it and as it is stored."""
    trains_privately: ClassVar[bool] = False

    @abstractmethod
    def describe(self) -> str:
        """Return the hyperparameters in one line, for legends and reports."""

    @property
    def shape(self) -> object:
        """What models must have in common to be trained together as one stack."""
        return self


ACTIVATIONS = {"relu": "ReLU", "tanh": "Tanh"}
OPTIMIZERS = {"adam": "Adam", "sgd": "SGD"}


@dataclass(frozen=True)
class Network(Model):
    """An input block, ``hidden_blocks`` more and one output logit, and how to optimise them.

    A block is Linear → LayerNorm → Dropout → activation.
    """

    kind = "network"
    trains_privately = True

    hidden_blocks: int = option_field(
        1,
        "Hidden blocks",
        "The number of hidden layers after the first.",
        limits=(1, 8),
        noun="The number of hidden blocks",
    )
    width: int = option_field(64, "Width", "The number of units in each layer.", limits=(2, 2048))
    activation: str = option_field("relu", "Activation", "Each layer's activation function.", choices=ACTIVATIONS)
    dropout: float = option_field(0.1, "Dropout", "The share of units dropped.", limits=(0, 0.9), noun="Dropout")
    optimizer: str = option_field("adam", "Optimizer", "The algorithm that updates the weights.", choices=OPTIMIZERS)
    learning_rate: float = option_field(0.01, "Learning rate", "The optimizer's step size.", limits=(1e-8, 1e15))
    batch_size: int = option_field(
        512, "Batch size", "The expected number of rows in a batch.", limits=(1, 65_536), depends_on_data=True
    )
    epochs: int = option_field(
        10,
        "Epochs",
        "The expected number of passes over the rows.",
        limits=(1, 1000),
        noun="The number of epochs",
        depends_on_data=True,
    )

    @property
    def blocks(self) -> int:
        """With none, the output layer reads the inputs, and the model is a logistic regression."""
        return self.hidden_blocks + 1

    def sampling(self, train_rows: int) -> tuple[float, int]:
        """Return the sample rate and the number of steps for training on so many rows."""
        batch_size = min(self.batch_size, train_rows)
        return batch_size / train_rows, round(self.epochs * train_rows / batch_size)

    @property
    def shape(self) -> "Network":
        """The networks of one stack may differ in their learning rate and dropout, and in nothing else."""
        return replace(self, learning_rate=1, dropout=0)

    def describe(self) -> str:
        described = ("hidden_blocks", "width", "activation", "dropout", "optimizer", "learning_rate", "batch_size")
        layers = f"{self.hidden_blocks} × {self.width} {ACTIVATIONS[self.activation]}, dropout {self.dropout:g}, "
        steps = f"{OPTIMIZERS[self.optimizer]} at {self.learning_rate:g}, batch {self.batch_size}, {self.epochs} epochs"
        return layers * bool(self.blocks) + steps + self.describe_other_options((*described, "epochs"))


def default_network(train_rows: int) -> Network:
    """Return the default network, with a smaller batch and more epochs where the rows are too few for 300 steps."""
    batch_size = min(512, max(16, 2 ** int(math.log2(max(train_rows / 16, 1)))))
    epochs = max(10, min(100, math.ceil(300 * batch_size / train_rows)))
    return Network(batch_size=batch_size, epochs=epochs)


DEFAULT_EPSILON = 5.0
DEFAULT_DELTA = 1e-5
EPSILON_LIMITS = (0.01, 1000)
NOISE_LIMITS = (0.01, 10_000.0)

SAMPLE_RATE = Option("sample_rate", float, 1.0, "Sample rate", "The chance that a row is in a batch.", (1e-9, 1))
STEPS = Option("steps", int, 1, "Steps", "The number of training steps.", (1, 10**9), noun="The number of steps")


@dataclass(frozen=True)
class Privacy(HasOptions):
    """DP-SGD with a budget to stay within or with an amount of noise, but not both."""

    target_epsilon: float | None = option_field(
        None,
        "Budget ε",
        "Limits how much one person's row can affect the model. Smaller is more private.",
        limits=EPSILON_LIMITS,
        keyword="epsilon",
        flag_help=f"The budget ε; {DEFAULT_EPSILON:g} by default. Smaller is more private.",
    )
    noise_multiplier: float | None = option_field(
        None,
        "Noise σ",
        "The noise added at each training step, as a multiple of the clip norm. Larger is more private.",
        limits=NOISE_LIMITS,
        keyword="noise",
        flag_help="The noise σ, in place of a budget ε. Larger is more private.",
    )
    clip_norm: float = option_field(
        1.0,
        "Clip norm",
        "Caps each row's gradient in a training step. It affects accuracy, not ε.",
        limits=(1e-5, 1e6),
        keyword="clip",
    )
    delta: float = option_field(
        DEFAULT_DELTA,
        "δ",
        "Roughly, the chance that the guarantee fails. Keep it well below 1 / (number of rows).",
        limits=(1e-15, 0.5),
        noun="δ",
        flag_help=f"Roughly, the chance δ that the guarantee fails; {DEFAULT_DELTA:g} by default, and smaller from "
        "100,000 rows.",
        depends_on_data=True,
    )
    clipping: str = option_field(
        STANDARD_RULE,
        "Clipping rule",
        "How each row's gradient is scaled before the noise is added.",
        choices={name: name for name in RULES},
    )

    def __post_init__(self) -> None:
        if (self.target_epsilon is None) == (self.noise_multiplier is None):
            raise SettingError("Give either a budget ε or a noise σ: each one determines the other.")
        super().__post_init__()

    def describe(self) -> str:
        """Return the privacy in one line, without the parts that are at their defaults."""
        parts = [f"ε {self.target_epsilon:g}" if self.target_epsilon else f"σ {self.noise_multiplier:g}"]
        if self.delta != DEFAULT_DELTA:
            parts.append(f"δ {self.delta:g}")
        parts.append(f"clip {self.clip_norm:g}")
        if self.clipping != STANDARD_RULE:
            parts.append(f"{self.clipping} clipping")
        described = ("target_epsilon", "noise_multiplier", "delta", "clip_norm", "clipping")
        return ", ".join(parts) + self.describe_other_options(described)


def default_privacy(train_rows: int) -> Privacy:
    """Return the default budget, with δ lowered where it would not be below one over the number of rows."""
    digits = len(str(train_rows))
    delta = min(DEFAULT_DELTA, 1 / 10**digits)  # 1e-6 for 400,000 rows
    return Privacy(target_epsilon=DEFAULT_EPSILON, delta=delta)


PARITY, EQUAL_OPPORTUNITY = "parity", "equal-opportunity"
NOTIONS = {PARITY: "Demographic parity", EQUAL_OPPORTUNITY: "Equal opportunity"}
TOLERANCE_STOPS = (0.0, 0.05, 0.1)


@dataclass(frozen=True)
class Constraint(HasOptions):
    notion: str = option_field(
        PARITY,
        "Train towards",
        "Parity evens out the groups' approval rates. Equal opportunity does so among people whose true outcome is "
        "the good one. Both need Improved or Scorecard, and cost no extra ε.",
        choices=NOTIONS,
        keyword="constraint",
        noun="The constraint",
    )
    column: str | None = option_field(
        None,
        "Between",
        "Even out the groups of this one sensitive column, instead of combining them all.",
        keyword="constrain_by",
    )
    tolerance: float = option_field(
        0.0,
        "Tolerance",
        "The gap between groups that may remain.",
        flag_help="The gap between groups that may remain, such as 0.05 for five points; 0 by default.",
        limits=(0, 0.5),
    )
    selection_rate: float | None = None
    """The share of people that the model is trained to select. With None, it is trained for threshold 0.5."""
    favours_positive: bool = True
    """Which outcome equal opportunity is about. Parity is the same either way, and leaves this True."""

    def for_view(self, view: View) -> "Constraint":
        """Return the constraint at a view's share to approve, and for its favourable outcome."""
        share = view.rate_to_select and round(view.rate_to_select, 9)
        return replace(
            self, selection_rate=share, favours_positive=self.notion == PARITY or view.terms.favours_positive
        )

    def holds_under(self, view: View) -> bool:
        """Say whether a view decides by the rule that this was trained for."""
        is_usual_threshold = view.threshold == View.threshold and not view.match_selection_rate
        return self == self.for_view(view) and (bool(view.approve) or is_usual_threshold)

    def describe_rule(self) -> str:
        rule = f"{100 * self.selection_rate:g}% predicted yes" if self.selection_rate else "threshold 0.5"
        return rule if self.favours_positive else f"{rule}, with no as the favourable outcome"

    def describe(self) -> str:
        by = f" by {self.column}" if self.column else ""
        within = f" within {100 * self.tolerance:g} points" if self.tolerance else ""
        return f"trained towards {NOTIONS[self.notion].lower()}{by}{within} at {self.describe_rule()}"


DEFAULT_PRESET = "study"
"""Stored names and descriptions leave this preset out. ``dpfair.training`` defines every preset."""


DEFAULT_RUNS = 5
RUNS = Option(
    "runs",
    int,
    DEFAULT_RUNS,
    "Runs",
    "How many models to train, with random seeds 0, 1, 2 and so on. If a study trained more, all are shown.",
    limits=(1, 100),
    noun="The number of runs",
)


@dataclass(frozen=True)
class Setting(HasOptions):
    """Everything that the runs of one arm have in common."""

    model: Model
    privacy: Privacy | None = None
    with_sensitive: bool = option_field(
        True,
        "Sensitive columns as inputs",
        "Whether the model sees the sensitive columns. Groups are measured either way.",
        keyword="with_protected",
        flag="--without-protected",
        flag_help="Keep the sensitive columns out of the inputs.",
        parameter="protected",
    )
    engine: str = option_field(
        "stacked",
        "Engine",
        "What trains a network: dpfair's own engine, or Opacus, which is much slower.",
        choices={"stacked": "dpfair's stacked engine", "opacus": "Opacus"},
        in_dashboard=False,
    )
    preset: str = option_field(
        DEFAULT_PRESET,
        "Model",
        "Study is the published study's network. Improved encodes the columns more finely, within ε, and loses far "
        "less accuracy to privacy. Scorecard adds up one value for each column, so people can read it.",
        noun="The preset",
    )
    constraint: Constraint | None = None
    dropped: tuple[str, ...] = option_field(
        (),
        "Inputs to drop",
        "Columns that the model may not see. It is then shown beside the same model with all inputs.",
        keyword="drop",
    )
    monotone: tuple[str, ...] = option_field(
        (),
        "Monotone columns",
        "For a scorecard: a larger value of the column never lowers the score (up), or never raises it (down).",
        flag_help="For a scorecard: a larger value never lowers the score (COL=up) or never raises it (COL=down).",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, Network):  # it is the same under either preset, and so has one key
            object.__setattr__(self, "preset", DEFAULT_PRESET)
        if self.privacy and not self.model.trains_privately:
            raise SettingError(
                f"The model {self.model.kind} cannot be trained with privacy.",
                {Front.COMMAND: "Add --no-privacy.", Front.PYTHON: "Add private=False.", Front.PAGE: ""},
            )
        if self.engine == "opacus" and not isinstance(self.model, Network):
            raise SettingError(f"The Opacus engine trains networks only, not {self.model.kind}. Leave the engine out.")
        if self.engine == "opacus" and self.privacy and self.privacy.clipping != STANDARD_RULE:
            raise SettingError(
                f"The Opacus engine has standard clipping only. For {self.privacy.clipping} clipping, leave the "
                "engine out."
            )
        if self.constraint and self.privacy and RULES[self.privacy.clipping].releases_counts:
            raise SettingError(f"A constraint cannot be combined with {self.privacy.clipping} clipping. Leave one out.")

    @property
    def network(self) -> Network:
        """The model, for code that handles networks only."""
        if not isinstance(self.model, Network):
            raise SettingError(f"This works for networks only, not for {self.model.kind}.")
        return self.model

    @property
    def shape(self) -> tuple[object, ...]:
        """What settings must have in common to be trained together as one stack."""
        clipping = self.privacy.clipping if self.privacy else None
        constraint = replace(self.constraint, tolerance=0) if self.constraint else None
        return self.model.shape, clipping, self.inputs, self.engine, self.preset, constraint, self.monotone

    @property
    def inputs(self) -> tuple[bool, tuple[str, ...]]:
        """What settings on the same columns have in common."""
        return self.with_sensitive, self.dropped

    @property
    def directions(self) -> dict[str, str]:
        """Each monotone column, with "up" or "down"."""
        return {column: way for column, _, way in (each.rpartition("=") for each in self.monotone)}

    @property
    def unconstrained(self) -> "Setting":
        return replace(self, constraint=None)

    def with_model(self, **changes: Any) -> "Setting":
        """Return this setting with some of its model's hyperparameters changed."""
        return replace(self, model=replace(self.model, **changes))

    def with_privacy(self, **changes: Any) -> "Setting":
        """Return this setting with some fields of its privacy changed. One without privacy stays as it is."""
        return replace(self, privacy=replace(self.privacy, **changes)) if self.privacy else self

    def describe(self) -> str:
        """Return the whole setting in one line."""
        parts = [self.privacy.describe() if self.privacy else "no privacy", self.model.describe()]
        if self.preset != DEFAULT_PRESET:
            parts[1] = f"{self.preset}{' network' * bool(self.network.blocks)}, {parts[1]}"
        if self.constraint:
            parts.append(self.constraint.describe())
        if not self.with_sensitive:
            parts.append("sensitive columns not among the inputs")
        if self.dropped:
            parts.append(f"without {', '.join(self.dropped)}")
        if self.monotone:
            parts.append(f"monotone in {', '.join(f'{column} ({way})' for column, way in self.directions.items())}")
        if self.engine == "opacus":
            parts.append("Opacus engine")
        return "; ".join(parts) + self.describe_other_options(
            ("with_sensitive", "engine", "preset", "dropped", "monotone")
        )


@dataclass(frozen=True)
class RunSpec:
    """One model to train. It is measured on the test rows or, as one fit of a search, on a ``fold``."""

    setting: Setting
    seed: int = 0
    fold: int | None = None
    part: int = 0
    """The fifth of the rows that it is measured on, where every row is scored. The test rows are part 0."""


def run_specs(settings: Iterable[Setting], runs: int, parts: int = 1) -> list[RunSpec]:
    """Return the models of the first ``runs`` runs of each setting, with seeds from 0."""
    return [RunSpec(setting, seed, part=part) for setting in settings for seed in range(runs) for part in range(parts)]


DEPTHS = {
    "reuse": "Keep the best settings found earlier. If there are none, search as in quick.",
    "quick": "Try a sample of settings, and cross-validate the best two. It can miss the best private network.",
    "screened": "Try every setting, and cross-validate the best tenth.",
    "exhaustive": "Cross-validate every setting, as the published study did.",
}
"""From the shallowest to the deepest, each with what it tries."""


SEARCH_DEPTH = Option(
    "search",
    str,
    "reuse",
    "Search",
    " ".join(f"{depth}: {tries}" for depth, tries in DEPTHS.items()),
    choices={depth: depth for depth in DEPTHS},
    noun="The search depth",
    in_dashboard=False,
)


def is_deeper(depth: str, other: str) -> bool:
    return list(DEPTHS).index(depth) > list(DEPTHS).index(other)
