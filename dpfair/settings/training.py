"""What to train: a setting, which is a model with or without privacy, and one seeded run of a setting."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from dpfair.clipping import RULES, STANDARD_RULE
from dpfair.errors import SettingError
from dpfair.settings.constraint import Constraint
from dpfair.settings.model import Model
from dpfair.settings.network import Network
from dpfair.settings.option import HasOptions, Option, option_field
from dpfair.settings.presets import IMPROVED, PRESETS, STUDY
from dpfair.settings.privacy import Privacy

DEFAULT_RUNS = 5
RUNS = Option(
    "runs",
    int,
    DEFAULT_RUNS,
    "Runs",
    "How many models to train. They differ only in their random seed, which counts from 0. A setting that a "
    "study has trained more often is shown with all of those runs.",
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
        STUDY,
        "Network",
        "Study is the published study's network. Improved has finer inputs, which it finds within ε, and loses far "
        "less to privacy.",
        choices=PRESETS,
        noun="The preset",
    )
    constraint: Constraint | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, Network):  # it is the same under either preset, and so has one key
            object.__setattr__(self, "preset", STUDY)
        if self.privacy and not self.model.trains_privately:
            raise SettingError(
                f"The model {self.model.kind} cannot be trained with privacy. "
                "To train it without, add --no-privacy, or private=False in Python."
            )
        if self.engine == "opacus" and not isinstance(self.model, Network):
            raise SettingError(f"The Opacus engine trains networks only, not {self.model.kind}. Leave the engine out.")
        if self.engine == "opacus" and self.privacy and self.privacy.clipping != STANDARD_RULE:
            raise SettingError(
                f"The Opacus engine has standard clipping only; {self.privacy.clipping} needs the stacked one."
            )
        if self.constraint and (self.preset != IMPROVED or self.engine != "stacked"):
            raise SettingError(
                "Only the Improved network, in dpfair's own engine, can be trained towards parity.",
                remedy='Add --preset improved, or preset="improved" in Python.',
                remedy_on_page="Choose it in the sidebar.",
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
        return self.model.shape, clipping, self.with_sensitive, self.engine, self.preset, constraint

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
        if self.preset == IMPROVED:
            parts[1] = f"improved network, {parts[1]}"
        if self.constraint:
            parts.append(self.constraint.describe())
        if not self.with_sensitive:
            parts.append("sensitive columns not among the inputs")
        if self.engine == "opacus":
            parts.append("Opacus engine")
        return "; ".join(parts) + self.describe_other_options(("with_sensitive", "engine", "preset"))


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
