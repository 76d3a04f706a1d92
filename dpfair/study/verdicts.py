"""Whether a gap is narrower or wider in one arm than in another, said only as far as the evidence goes."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, format_metric
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.uncertainty import Change

MIN_RUNS = 5
VERDICT_WORDS = {"narrower": "narrower", "wider": "wider", "unclear": "no clear difference"}
_VERDICTS = {-1: "narrower", 0: "unclear", 1: "wider"}


@dataclass(frozen=True)
class Verdict(Change):
    verdict: str
    withheld: str | None
    """Why the verdict is "unclear" whatever the interval says."""

    @property
    def words(self) -> str:
        return f"no verdict: {self.withheld}" if self.withheld else VERDICT_WORDS[self.verdict]

    def summary(self) -> dict[str, Any]:
        return {"change": self.change, **vars(self)}


def enough_runs(*arms: GroupMetrics) -> bool:
    """A user's own scores are one fixed model, so only trained arms need several runs."""
    return all(arm.scores.runs >= MIN_RUNS for arm in arms if arm.scores.logits)


@lru_cache(maxsize=48)
def judge(before: GroupMetrics, after: GroupMetrics) -> dict[str, Verdict]:
    """Each gap's verdict."""
    return {gap: _judge_gap(before, after, gap) for gap in GAPS}


def _judge_gap(before: GroupMetrics, after: GroupMetrics, gap: str) -> Verdict:
    change = uncertainty.change(before, after, f"{gap}_gap")
    collapsed = after if change.direction < 0 else before  # the arm that the verdict would flatter
    old, new = (arm.usually_counted(GAPS[gap].metrics[0]) for arm in (before, after))
    withheld = None
    if math.isnan(change.change):
        withheld = "fewer than two groups count"
    elif not enough_runs(before, after):
        withheld = f"it takes {MIN_RUNS} runs"
    elif change.direction and gap != "auc" and collapsed.collapse:
        withheld = f"one model {collapsed.collapse}"
    elif (
        change.direction
        and (old != new).any()
        and uncertainty.change(before, after, f"{gap}_gap", old & new).direction != change.direction
    ):
        withheld = "different groups count in each arm"
    return Verdict(**vars(change), verdict="unclear" if withheld else _VERDICTS[change.direction], withheld=withheld)


def interval_words(change: Change, is_rate: bool, between: str = " ") -> str:
    if math.isnan(change.change):
        return "undefined"
    size, low, high = (format_metric(value, is_rate, "", "+") for value in (change.change, change.low, change.high))
    size = size if size.strip("+−0.") else size[1:]  # a zero has no sign, but an end of the interval keeps its side
    return f"{size}{' points' if is_rate else ''}{between}({low} to {high})"
