"""Records of privacy spent."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from dpfair.clipping import RULES, split_noise

LEFT_OUT = {
    "search": "Any search or trial that chose the settings read the training rows without privacy.",
    "runs": "ε is that of one model. Other runs and other settings each spend their own.",
    "encoding": "The encoding (means, spreads, lists of categories) was fitted on the training rows without "
    "noise, and their number is treated as public.",
    "figures": "The figures shown come from the test rows, which ε does not protect.",
    "seed": "Stored runs are seeded, so anyone with the seed can rebuild their noise, and runs with one seed "
    "share it: their ε values do not add up to a guarantee. Release only an exported model.",
    "rows": "ε protects one training row, taking the others as given. A person with several is protected less.",
}


@dataclass(frozen=True)
class Budget:
    """What ``steps`` of the Poisson-sampled Gaussian mechanism spend, for adding or removing one row."""

    epsilon: float
    delta: float
    noise_multiplier: float
    sample_rate: float
    steps: int
    accountant: str
    curve: tuple[tuple[float, float], ...]
    """Pairs (ε, δ) that all hold at once, from ε = 0 upwards."""

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "curve"}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "curve": tuple(map(tuple, fields["curve"]))})


@dataclass(frozen=True)
class Receipt(Budget):
    """What a private run spent. For a rule with noisy counts, ``noise_multiplier`` is σ_eff."""

    clip_norm: float
    clipping: str

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        if RULES[self.clipping].counts:
            summary["gradient_noise"], summary["count_noise"] = split_noise(self.clipping, self.noise_multiplier)
        return {**summary, "leaves_out": list(LEFT_OUT.values())}


_WORDS = {
    "epsilon": "ε spent",
    "delta": "δ",
    "noise_multiplier": "Noise σ",
    "gradient_noise": "Noise on gradients",
    "count_noise": "Noise on counts",
    "clip_norm": "Clip norm",
    "clipping": "Clipping rule",
    "sample_rate": "Sample rate",
    "steps": "Steps",
    "accountant": "Accountant",
}


def lines(budget: Budget) -> dict[str, str]:
    """A budget or receipt as labelled text, the same on every screen and in every document."""
    summary = budget.summary()
    return {
        words: f"{summary[key]:.4g}" if isinstance(summary[key], float) else str(summary[key])
        for key, words in _WORDS.items()
        if key in summary
    }


def delta_warning(delta: float, train_rows: int) -> str | None:
    if delta * train_rows < 1:
        return None
    return (
        f"δ = {delta:g} is not below 1/{train_rows:,}, one over the training rows: such a guarantee would "
        f"allow publishing whole rows. Choose δ below {1 / train_rows:.1e}."
    )
