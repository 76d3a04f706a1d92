"""Noisy releases, the receipt for the ε that they spend together, and what that ε allows an attacker."""

import decimal
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dpfair.data.people import PERSON, ROW
from dpfair.data.private_encoding import threshold
from dpfair.settings.clipping import noise_left_for_gradients, split_noise
from dpfair.settings.setting import Setting

GRADIENTS, NUMBERS, CATEGORIES, SCORES = "gradients", "counts of numbers", "counts of categories", "counts of scores"
CUT_OFF, CUT_OFF_COUNTS = "counts for the cut-off", 14

_FEWEST_ROWS = 50
_MOST_ERROR = 0.1

LEFT_OUT = {
    "search": "Any search or trial that chose the settings: it read the training rows without privacy.",
    "runs": "Other models trained on the same rows: each run spends its own ε.",
    "encoding": "The number of training rows, and the encoding (means, spreads, category lists), computed without "
    "noise.",
    "columns": "The number of rows and the columns' names and types, which are treated as public.",
    "test_rows": "The rows used to measure accuracy and gaps: those figures have no noise added.",
    "seed": "The runs stored here: anyone with their seed can rebuild their noise. Release only an exported model.",
    "rows": "Several rows from one person: ε protects one training row, with all other rows unchanged.",
}
"""What a stored run's ε does not cover. An export and the classifier each pick the entries that hold for them."""
_LEFT_OUT_FOR_PEOPLE = {
    "encoding": LEFT_OUT["encoding"].replace("training rows", "people trained on"),
    "columns": LEFT_OUT["columns"].replace("number of rows", "number of people"),
    "rows": "A person who has several identifiers: ε protects all the rows of one identifier.",
}
GROUPS_ARE_PUBLIC = "The list of groups, which is treated as public. Each person's own group stays protected."


@dataclass(frozen=True)
class Release:
    """A sum that is published ``count`` times with Gaussian noise, each time over a fresh Poisson sample of the rows.

    DP-SGD's steps are one release. A noisy histogram of all the rows is another, with a count and a rate of 1.
    """

    what: str
    noise_multiplier: float
    """The noise's standard deviation, as a multiple of the most that one row can move the sum (in L2 norm)."""
    count: int = 1
    sample_rate: float = 1.0


@dataclass(frozen=True)
class Share:
    """A release over all the rows whose noise the accountant sets, so that it takes a share of the whole budget."""

    what: str
    of_budget: float
    """Its share of μ², where μ is that of the one Gaussian release that would spend the whole (ε, δ)."""
    count: int = 1
    of_delta: float = 0.0
    """The share of δ set aside for the chance that it reveals a value which one row alone has."""


@dataclass(frozen=True)
class BudgetQuery:
    """Asks what DP-SGD's steps and any other releases spend together, or what noise the steps need for a budget.

    Exactly one of ``target_epsilon`` and ``noise_multiplier`` is given.
    """

    sample_rate: float
    steps: int
    target_epsilon: float | None
    noise_multiplier: float | None
    delta: float
    other_releases: tuple[Release, ...] = ()
    shares: tuple[Share, ...] = ()


def split_constraint_noise(noise_multiplier: float) -> tuple[float, float]:
    """Return the noise for the gradients and for the groups' counts that make one mechanism of ``noise_multiplier``.

    Both come from one batch, so they are one Gaussian mechanism with σ_eff = (σ⁻² + σ₂⁻²)^−½.
    """
    count_noise = max(5.0, 3 * noise_multiplier)
    return noise_left_for_gradients(noise_multiplier, count_noise), count_noise


def fewest_rows_to_steer(count_noise: float, sample_rate: float, steps: int) -> float:
    """Return the training rows with which noise moves a group's rate, over the averaged steps, by ten points."""
    noise_on_mean_count = 0.8 * count_noise / math.sqrt(steps / 2)
    return max(_FEWEST_ROWS, noise_on_mean_count / _MOST_ERROR / sample_rate)


def split_steps_noise(noise_multiplier: float, clipping: str, is_constrained: bool) -> tuple[float, float]:
    """Return the noise on the gradients, and on the counts of a constraint or a clipping rule; 0 if there are none."""
    return split_constraint_noise(noise_multiplier) if is_constrained else split_noise(clipping, noise_multiplier)


@dataclass(frozen=True)
class Budget:
    """What DP-SGD's steps and any other releases spend together, for adding or removing one unit."""

    epsilon: float
    delta: float
    noise_multiplier: float
    sample_rate: float
    steps: int
    accountant: str
    """Which bound gave ε: "prv" or "rdp"."""
    curve: tuple[tuple[float, float], ...]
    """Pairs (ε, δ) that all hold at once, from ε = 0 upwards."""
    other_releases: tuple[Release, ...] = field(default=(), kw_only=True)
    threshold_delta: float = field(default=0.0, kw_only=True)
    """The part of δ that is the chance of keeping a category which one row alone has."""
    unit: str = field(default=ROW, kw_only=True)
    """A row, or a person with all their rows. The accountant's sums are the same for both."""

    @property
    def covers_encoding(self) -> bool:
        return any(release.what == NUMBERS for release in self.other_releases)

    @property
    def covers_cut_off(self) -> bool:
        return any(release.what == CUT_OFF for release in self.other_releases)

    @property
    def exclusions(self) -> dict[str, str]:
        """``LEFT_OUT``, in the words for this budget's unit."""
        return LEFT_OUT | _LEFT_OUT_FOR_PEOPLE if self.unit == PERSON else LEFT_OUT

    @property
    def left_out(self) -> list[str]:
        """What ε does not cover in a stored run."""
        unused = "encoding" if self.covers_encoding else "columns"
        return [sentence for topic, sentence in self.exclusions.items() if topic != unused]

    @property
    def releases(self) -> tuple[Release, ...]:
        """Every release that ε accounts for, DP-SGD's steps first."""
        return Release(GRADIENTS, self.noise_multiplier, self.steps, self.sample_rate), *self.other_releases

    def summary(self) -> dict[str, Any]:
        """Return the budget as ``--json`` prints it."""
        keys = ("epsilon", "delta", "noise_multiplier", "sample_rate", "steps", "accountant")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Receipt(Budget):
    """What a private run spent. Where its steps also release noisy counts, ``noise_multiplier`` is σ_eff."""

    clip_norm: float
    clipping: str
    is_constrained: bool = False
    """It was trained towards parity, so each step also released counts by group."""

    @classmethod
    def of(cls, budget: Budget, setting: Setting, unit: str = ROW) -> "Receipt":
        privacy = setting.privacy
        assert privacy, "only a private setting has a receipt"
        spent, is_constrained = vars(replace(budget, unit=unit)), bool(setting.constraint)
        return cls(**spent, clip_norm=privacy.clip_norm, clipping=privacy.clipping, is_constrained=is_constrained)

    @property
    def noises(self) -> tuple[float, float]:
        """The steps' noise, divided between their gradients and any counts."""
        return split_steps_noise(self.noise_multiplier, self.clipping, self.is_constrained)

    @property
    def left_out(self) -> list[str]:
        return [*super().left_out, GROUPS_ARE_PUBLIC] if self.is_constrained else super().left_out

    @property
    def releases(self) -> tuple[Release, ...]:
        steps, *others = super().releases
        if self.noises[1]:  # the counts come from the gradients' batch, so the two are one release
            steps = replace(steps, what=f"gradients and {'group' if self.is_constrained else 'clipping'} counts")
        return steps, *others

    def summary(self) -> dict[str, Any]:
        summary = {**super().summary(), "clip_norm": self.clip_norm, "clipping": self.clipping, "unit": self.unit}
        if self.noises[1]:
            summary["gradient_noise"], summary["count_noise"] = self.noises
        summary["releases"] = [asdict(release) for release in self.releases]
        if self.threshold_delta:
            summary["threshold_delta"] = self.threshold_delta
        summary["covers_encoding"] = self.covers_encoding
        summary["leaves_out"] = self.left_out
        return summary


def trained_on(count: int, unit: str) -> str:
    return f"{count:,} {'people' if unit == PERSON else 'training rows'}"


def delta_warning(delta: float, train_rows: int, unit: str = ROW) -> str | None:
    """Return a warning if δ is so large that the guarantee means little, and otherwise None."""
    if delta * train_rows < 1:
        return None
    return (
        f"δ = {delta:g} is too large for {trained_on(train_rows, unit)}: the guarantee would allow publishing whole "
        f"rows. Choose δ well below {1 / train_rows:.1e}."
    )


def too_few_rows(budget: Budget, train_rows: int, columns: int) -> str | None:
    """Return a warning if noise would hide even common values from a private encoding. It reads no row."""
    noise = {release.what: release.noise_multiplier for release in budget.other_releases}.get(CATEGORIES)
    least = threshold(noise, budget.threshold_delta, columns) if noise else 0
    if least < train_rows / 10:
        return None
    return (
        f"{trained_on(train_rows, budget.unit)} are too few for this ε. Noise may hide categories of under about "
        f"{float(f'{least:.2g}'):,.0f} {'people' if budget.unit == PERSON else 'rows'}, and blurs numeric columns."
    )


def best_guess(budget: Budget) -> float:
    """Return the attacker's highest chance of a right answer from even odds: (1 + δ(0)) / 2."""
    epsilon, delta = np.array(budget.curve).T
    return float(np.min((np.exp(epsilon) + delta) / (np.exp(epsilon) + 1)))


def hit_rate(budget: Budget, false_alarms: np.ndarray | float) -> np.ndarray:
    """Return the highest share of training rows found, at each share of outsiders who are wrongly accused."""
    epsilon, delta = np.array(budget.curve).T
    alarms = np.asarray(false_alarms, dtype=float)[..., None]
    bounds = np.minimum(delta + np.exp(epsilon) * alarms, 1 - np.exp(-epsilon) * (1 - delta - alarms))
    return np.minimum(bounds.min(axis=-1), 1.0)


def rounded_up(epsilon: float, digits: int = 2) -> float:
    """Return an ε in few digits, rounded up so that it is still a bound."""
    return float(decimal.Context(prec=digits, rounding=decimal.ROUND_CEILING).create_decimal(repr(float(epsilon))))


def out_of_a_hundred(bound: float) -> int:
    """Return a bound on a chance as a count out of 100, rounded up so that it is still a bound."""
    return math.ceil(100 * bound - 1e-9)


def best_auc(budget: Budget) -> float:
    """Return the highest AUC of any attack: the area under ``hit_rate``, taken from above."""
    false_alarms = np.linspace(0, 1, 2001)[1:]
    return float(hit_rate(budget, false_alarms).mean())
