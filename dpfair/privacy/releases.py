"""The accountant's inputs: a ``Release`` is one repeated noisy sum, and a ``BudgetQuery`` lists a model's releases."""

from dataclasses import dataclass

GRADIENTS, NUMBERS, CATEGORIES, SCORES = "gradients", "counts of numbers", "counts of categories", "counts of scores"
CUT_OFF, CUT_OFF_COUNTS = "counts for the cut-off", 14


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
