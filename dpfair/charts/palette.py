"""The colour and the mark of each arm, the same in every chart and legend. This module does not load Altair."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import cycle

from dpfair.analysis.arms import Arm, Role
from dpfair.training.options import PRESETS

# After Okabe and Ito, so that colour-blind readers can tell them apart, on white and on near-black.
BLUE, ORANGE, GREEN, PINK, GREY, RED = "#3585c5", "#e08a00", "#009e73", "#cc79a7", "#8792a2", "#d55e00"


@dataclass(frozen=True)
class Mark:
    colour: str
    shape: str
    """Vega-Lite's name for the shape."""
    symbol: str
    """The same shape as a character, for a legend in text."""


CIRCLE, DIAMOND = Mark(BLUE, "circle", "●"), Mark(ORANGE, "diamond", "◆")
SQUARE, TRIANGLE = Mark(GREEN, "square", "■"), Mark(PINK, "triangle-up", "▲")
CROSS, WEDGE = Mark(GREY, "cross", "✚"), Mark(RED, "triangle-down", "▼")
RING = Mark("currentColor", "circle", "◯")
"""It is drawn around another mark."""
_MARKS = (CIRCLE, DIAMOND, SQUARE, TRIANGLE, CROSS, WEDGE)
_BY_ROLE = {
    Role.BASELINE: CIRCLE,
    Role.SELECTED: DIAMOND,
    Role.TUNED_DP: SQUARE,
    Role.BASELINE_DP: TRIANGLE,
    Role.BOOSTED_TREES: CROSS,
    Role.INCUMBENT: WEDGE,
    Role.UNCONSTRAINED: TRIANGLE,
    Role.ALL_INPUTS: SQUARE,
    Role.NOT_MONOTONE: SQUARE,
}
SERIES_MARKS: dict[str, Mark] = {
    **dict(zip(PRESETS, (DIAMOND, SQUARE, TRIANGLE, WEDGE), strict=False)),
    Role.BASELINE: CIRCLE,
    Role.BOOSTED_TREES: CROSS,
}
"""For the charts against ε, which draw each preset as a line."""


class Standing(StrEnum):
    """How a setting fares against the user's limits. The values are the legend's words."""

    WITHIN = "Within your limits"
    OUTSIDE = "Outside a limit"
    COLLAPSED = "Gives nearly everybody the same decision"
    NO_PRIVACY = "No privacy"


STANDING_MARKS = dict(zip(Standing, (DIAMOND, CROSS, TRIANGLE, CIRCLE), strict=True))


def pixels_a_group(arms: int) -> int:
    """Return the height of one group's row in a chart of so many arms."""
    return 10 + 9 * max(arms, 2)


@dataclass(frozen=True)
class Palette:
    """The arms of one chart, in their order, with a mark for each."""

    names: tuple[str, ...]
    marks: tuple[Mark, ...]

    @classmethod
    def of(cls, arms: Sequence[Arm]) -> "Palette":
        """Give the first arm in each role that role's mark, and every other arm a mark that is still free."""
        taken: dict[str, Mark] = {}
        for arm in arms:
            if arm.role and _BY_ROLE[arm.role] not in taken.values():
                taken[arm.id] = _BY_ROLE[arm.role]
        free = cycle([mark for mark in _MARKS if mark not in taken.values()])
        return cls(tuple(arm.name for arm in arms), tuple(taken.get(arm.id) or next(free) for arm in arms))
