"""The privacy that a user asks for. What a run then spends is in ``dpfair.privacy.receipt``."""

from dataclasses import dataclass

from dpfair.clipping import RULES, STANDARD_RULE
from dpfair.errors import SettingError
from dpfair.settings.option import HasOptions, Option, option_field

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
        "The most that one person's row can sway the model. Smaller is more private.",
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
        "The most that one row may pull on the model in one step. It changes what is learned, not ε.",
        limits=(1e-5, 1e6),
        keyword="clip",
    )
    delta: float = option_field(
        DEFAULT_DELTA,
        "δ",
        "The slack in the guarantee. It should be well below one over the number of rows.",
        limits=(1e-15, 0.5),
        noun="δ",
        flag_help=f"The slack δ in the guarantee; {DEFAULT_DELTA:g} by default, and less from 100,000 rows.",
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
