"""Whether a gap is narrower or wider in one arm than in another, decided only as far as the evidence goes."""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import lru_cache

from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.metrics.group_metrics import Collapse, GroupMetrics
from dpfair.metrics.uncertainty import Change

MIN_RUNS = 5


class GapOutcome(StrEnum):
    """What became of a gap. The values are what ``--json`` prints."""

    NARROWER = "narrower"
    WIDER = "wider"
    UNCLEAR = "unclear"


class Withheld(Enum):
    """Why there is no verdict, whatever the interval says. The one other reason is a ``Collapse``."""

    TOO_FEW_GROUPS = auto()
    TOO_FEW_RUNS = auto()
    DIFFERENT_GROUPS = auto()
    """Different groups count in the two arms, and those that count in both do not give the same verdict."""


@dataclass(frozen=True)
class Verdict(Change):
    """The change in one gap, and what may be concluded from it."""

    withheld: Withheld | Collapse | None

    @property
    def outcome(self) -> GapOutcome:
        if self.withheld or not self.direction:
            return GapOutcome.UNCLEAR
        return GapOutcome.WIDER if self.direction > 0 else GapOutcome.NARROWER


def enough_runs(*arms: GroupMetrics) -> bool:
    """Say whether every trained arm has the runs for a verdict. A user's own scores are one model, and need no more."""
    return all(arm.scores.runs >= MIN_RUNS for arm in arms if arm.scores.from_dpfair)


@lru_cache(maxsize=48)
def judge(before: GroupMetrics, after: GroupMetrics) -> dict[str, Verdict]:
    """Return the verdict on each gap."""
    verdicts = {}
    for gap in GAPS:
        change = uncertainty.change(before, after, gap_metric(gap))
        verdicts[gap] = Verdict(**vars(change), withheld=_reason_to_withhold(before, after, gap, change))
    return verdicts


def _reason_to_withhold(
    before: GroupMetrics, after: GroupMetrics, gap: str, change: Change
) -> Withheld | Collapse | None:
    if math.isnan(change.change):
        return Withheld.TOO_FEW_GROUPS
    if not enough_runs(before, after):
        return Withheld.TOO_FEW_RUNS
    if gap != "auc":  # which does not depend on the decisions
        # A collapsed arm has small gaps for that reason alone. Only the finding that its gap is the wider one stands.
        flattered = {-1: [after], 0: [after, before], 1: [before]}[change.direction]
        for arm in flattered:
            if arm.collapse:
                return arm.collapse
    if not change.direction:
        return None
    counted_before, counted_after = (arm.usually_counted(GAPS[gap].metrics[0]) for arm in (before, after))
    if (counted_before != counted_after).any():
        among_shared = uncertainty.change(before, after, gap_metric(gap), counted_before & counted_after)
        if among_shared.direction != change.direction:
            return Withheld.DIFFERENT_GROUPS
    return None
