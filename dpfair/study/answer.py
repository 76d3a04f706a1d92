"""The verdicts in sentences: what it costs, and who pays."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from dpfair.metrics import uncertainty
from dpfair.metrics.definitions import GAPS, METRICS, format_metric
from dpfair.metrics.gap_groups import extremes
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.uncertainty import Change
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import MIN_RUNS, Verdict, enough_runs, interval_words, judge


@dataclass(frozen=True)
class Answer:
    """The arm called ``name`` against the comparison's baseline. Both must have scores."""

    comparison: Comparison
    name: str

    @property
    def baseline(self) -> str:
        return self.comparison.arms[0].name

    @property
    def pair(self) -> tuple[GroupMetrics, GroupMetrics]:
        return self.comparison.measured[self.baseline], self.comparison.measured[self.name]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return judge(*self.pair)

    @cached_property
    def auc(self) -> Change:
        return uncertainty.change(*self.pair, "auc")

    def cost(self) -> str:
        auc = self.auc
        if math.isnan(auc.change):
            return "AUC is undefined, because every row has the same outcome."
        figures = f"from {auc.before:.3f} to {auc.after:.3f}, a change of {interval_words(auc, False)}"
        figures = figures.replace("(", "(95% interval ")
        if not enough_runs(*self.pair):
            return f"AUC goes from {auc.before:.3f} to {auc.after:.3f}. A verdict takes {MIN_RUNS} runs of each arm."
        effect = {-1: "lowers AUC", 0: "makes no clear difference to AUC:", 1: "raises AUC"}[auc.direction]
        return f"Against {self.baseline}, {self.name} {effect} {figures}."

    def gaps(self) -> str:
        by_verdict: dict[str, list[str]] = {}
        for gap, verdict in self.verdicts.items():
            by_verdict.setdefault("none" if verdict.withheld else verdict.verdict, []).append(_gap_name(gap))
        phrases = {
            "wider": "The gap between groups is wider in {}.",
            "narrower": "The gap between groups is narrower in {}.",
            "unclear": "There is no clear difference in the gap in {}.",
            "none": "No verdict is possible on the gap in {}.",
        }
        return " ".join(phrase.format(_and(by_verdict[key])) for key, phrase in phrases.items() if key in by_verdict)

    def who_pays(self) -> list[str]:
        """Who loses and gains most, among changes that are clear after allowing for every group and rate looked at."""
        if not enough_runs(*self.pair):
            return []
        if any(arm.collapse and not arm.scores.logits for arm in self.pair):
            return ["No group is named: the threshold does not seem to suit these scores."]
        table = uncertainty.group_changes(*self.pair, ("accuracy", "fpr", "fnr"))
        clear, accuracy = table[table["direction"] != 0], table["metric"] == "accuracy"
        kinds = {
            "The largest clear loss is for": accuracy & (table["direction"] < 0),
            "The largest clear gain is for": accuracy & (table["direction"] > 0),
            "The largest clear shift in errors is for": ~accuracy,
        }
        sentences = []
        if not accuracy[clear.index].any():
            groups = len(self.comparison.grouping.names)
            sentences.append(f"No group clearly gains or loses accuracy, allowing for there being {groups} groups.")
        for opening, kind in kinds.items():
            for row in clear[kind[clear.index]].sort_values("change", key=abs).tail(1).to_dict("records"):
                change = Change(row["before"], row["after"], row["low"], row["high"])
                sentences.append(
                    f"{opening} {row['group']}: {METRICS[row['metric']].label.lower()} goes from "
                    f"{change.before:.1%} to {change.after:.1%}, {interval_words(change, True)}." + _outdone(table, row)
                )
        return sentences

    def other_rule(self) -> str | None:
        """Is it fairer, or only selecting more people? Says so when the other decision rule changes a verdict."""
        view = self.comparison.view
        flipped = replace(self.comparison, view=replace(view, match_selection_rate=not view.match_selection_rate))
        plain, matched = (flipped, self.comparison) if view.match_selection_rate else (self.comparison, flipped)
        if self.name in matched.unmatched():
            return None
        at_threshold, at_rate = (Answer(comparison, self.name).verdicts for comparison in (plain, matched))
        changed = [
            f"{_gap_name(gap)} goes from {_short(at_threshold[gap])} to {_short(at_rate[gap])}"
            for gap in GAPS
            if at_threshold[gap].verdict != at_rate[gap].verdict
        ]
        if not changed:
            return None
        before, after = (plain.measured[name].mean("selection_rate") for name in (self.baseline, self.name))
        return (
            f"The verdict depends on how many people are selected. At threshold {view.threshold:g}, {self.name} "
            f"selects {after:.1%} and {self.baseline} {before:.1%}. When both select the same share, "
            f"{_and(changed)}."
        )

    def summary(self) -> dict[str, dict[str, Any]]:
        return {gap: verdict.summary() for gap, verdict in self.verdicts.items()}

    def sentences(self) -> list[str]:
        return [self.cost(), self.gaps(), *self.who_pays()]

    def table(self) -> pd.DataFrame:
        """One row a gap, in words."""
        rows = []
        for gap, verdict in self.verdicts.items():
            is_rate, floors = GAPS[gap].is_rate, [uncertainty.gap_expected_by_chance(arm, gap) for arm in self.pair]
            rows.append(
                {
                    "Gap": GAPS[gap].label,
                    "Verdict": verdict.words,
                    "Size": " → ".join(format_metric(value, is_rate) for value in (verdict.before, verdict.after)),
                    "Change (95% interval)": interval_words(verdict, is_rate),
                    "Noise alone": " → ".join(format_metric(floor, is_rate) for floor in floors),
                    "Between (rows)": extremes(self.pair[1], gap),
                }
            )
        return pd.DataFrame(rows, index=list(GAPS))


def _outdone(table: pd.DataFrame, named: dict) -> str:
    """A change is easier to show in a large group. Naming only that one would suggest that it is hit hardest."""
    if named["metric"] != "accuracy":
        return ""
    size = table["change"][table["counted"] & (table["metric"] == "accuracy")] * named["direction"]
    if not (larger := int((size > abs(named["change"])).sum())):
        return ""
    most, verb = table.loc[size.idxmax()], "lose" if named["direction"] < 0 else "gain"
    who = (
        f"Another {larger} groups {verb} more, {most['group']} most" if larger > 1 else f"{most['group']} {verb}s more"
    )
    return f" {who} ({format_metric(most['change'], True, ' points', '+')}), but on too little evidence to be sure."


def rule_sentences(answers: list[Answer]) -> list[str]:
    """What each clipping rule does against standard clipping, said plainly where it does not help."""
    lines, helpful = [], []
    for answer in answers:
        narrows, widens = (
            _and([_gap_name(gap) for gap, verdict in answer.verdicts.items() if verdict.verdict == way])
            for way in ("narrower", "wider")
        )
        effects = [f"narrows the gap in {narrows}" if narrows else "does not help: it clearly narrows no gap"]
        effects += [f"widens the gap in {widens}"] * bool(widens)
        effects += [f"changes AUC by {format_metric(answer.auc.change, False, sign='+')}"] * abs(answer.auc.direction)
        lines.append(f"The {answer.name} rule {_and(effects)}.")
        helpful += [answer.name] * bool(narrows)
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return [f"At the same ε, {len(helpful) or 'none'} of {len(answers)} rules clearly {verb} a gap.", *lines]


def _gap_name(gap: str) -> str:
    name = GAPS[gap].label.removesuffix(" gap")
    return name if name.isupper() else name.lower()


def _short(verdict: Verdict) -> str:
    return "“no verdict”" if verdict.withheld else f"“{verdict.words}”"


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
