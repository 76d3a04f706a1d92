"""Metrics, verdicts and each group's own change, as tables of text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, Verdict, judge
from dpfair.metrics import definitions, uncertainty
from dpfair.metrics.definitions import (
    GAPS,
    HEADLINE_METRICS,
    METRICS_AND_GAPS,
    SUMMARY_METRICS,
    format_metric,
    gap_metric,
)
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.uncertainty import Change
from dpfair.settings.view import DecisionTerms
from dpfair.views import parts, phrases
from dpfair.views.blocks import Block, Cell, Note, Table, Tone
from dpfair.views.headline import WHY_NO_GROUP
from dpfair.views.phrases import SMALL_GROUP_MARK

_TONES = {GapOutcome.NARROWER: Tone.GOOD, GapOutcome.WIDER: Tone.BAD, GapOutcome.UNCLEAR: Tone.NEUTRAL}
_BY_CHANCE = "Expected by chance"
_HIGHEST_AND_LOWEST = "Highest and lowest group"

RATES = ("selection_rate", "fpr", "fnr", "accuracy")


def term(metric: str, terms: DecisionTerms) -> Cell:
    """Return the name of a metric or gap, which explains itself on hovering."""
    return Cell(definitions.label_of(metric, terms), help=definitions.meaning_of(metric, terms))


def headings(metrics: Iterable[str], terms: DecisionTerms) -> list[Cell]:
    """Return the names of the columns that this module's tables show for these metrics."""
    return [term(metric, terms) for metric in definitions.all_shown(metrics, terms)]


def group_table(
    arm_metrics: GroupMetrics, metrics: Sequence[str] = (*HEADLINE_METRICS, "accuracy"), for_publication: bool = False
) -> Table:
    """Return one arm's means over runs: for everyone, and then for each group.

    A table ``for_publication`` has no empty group, and no value with too few rows behind it.
    """
    rows = []
    for part in (arm_metrics.overall, arm_metrics):
        columns = [
            _group_values(part, metric, for_publication) for metric in definitions.all_shown(metrics, part.terms)
        ]
        for name, size, *values in zip(part.grouping.names, part.group_sizes, *columns, strict=True):
            if size or not for_publication:
                rows.append([name, f"{size:,}", *values])
    return Table.of(["Group", "Rows", *headings(metrics, arm_metrics.terms)], rows)


def _group_values(arm_metrics: GroupMetrics, metric: str, for_publication: bool) -> list[str]:
    texts = []
    for value, counted in zip(
        defined_mean(arm_metrics.values(metric)), arm_metrics.usually_counted(metric), strict=True
    ):
        mark = "" if counted or np.isnan(value) else SMALL_GROUP_MARK
        texts.append("–" if mark and for_publication else format_metric(value, metric) + mark)
    return texts


def summary_cells(arm_metrics: GroupMetrics) -> list[str]:
    """Return an arm's mean of each of ``SUMMARY_METRICS``."""
    return [
        phrases.mean_of(arm_metrics, metric) for metric in definitions.all_shown(SUMMARY_METRICS, arm_metrics.terms)
    ]


def arm_table(comparison: Comparison) -> Table:
    """Return one row for each arm: ε if dpfair trained it, AUC, the selection rate and every gap."""
    is_trained = comparison.info.is_trainable
    rows = []
    for arm in comparison.arms_with_scores:
        row = [arm.name]
        if arm.declared_epsilon:
            row.append(f"{arm.declared_epsilon:g} (declared)")
        elif is_trained:
            row.append(f"{arm.receipt.epsilon:.3g}" if arm.receipt else "–")
        rows.append(row + summary_cells(comparison.metrics[arm.id]))
    first_columns = ["Model", "ε spent"] if is_trained else ["Model"]
    return Table.of([*first_columns, *headings(SUMMARY_METRICS, comparison.view.terms)], rows)


def gap_table(arm_metrics: GroupMetrics) -> Table:
    """Return one row for each gap of a single arm."""
    rows: list[list[Cell | str]] = [
        [
            term(gap_metric(key), arm_metrics.terms),
            phrases.mean_of(arm_metrics, gap_metric(key)),
            format_metric(uncertainty.gap_expected_by_chance(arm_metrics, key), gap_metric(key)),
            phrases.highest_and_lowest(arm_metrics, key),
        ]
        for key in GAPS
    ]
    return Table.of(["Gap", "Size", _BY_CHANCE, _HIGHEST_AND_LOWEST], rows)


def verdict_table(findings: Findings) -> Table:
    """Return one row for each gap, from the baseline to an arm."""
    rows = []
    for gap, verdict in findings.verdicts.items():
        is_rate, groups = GAPS[gap].is_rate, phrases.highest_and_lowest(findings.after, gap)
        chance_before = uncertainty.gap_expected_by_chance(findings.before, gap)
        chance_after = uncertainty.gap_expected_by_chance(findings.after, gap)
        row: list[Cell | str] = [
            term(gap_metric(gap), findings.after.terms),
            verdict_cell(verdict, _ruled_out(verdict, is_rate)),
            phrases.from_to(verdict.before, verdict.after, gap_metric(gap)),
            phrases.change_with_interval(verdict, is_rate),
            phrases.from_to(chance_before, chance_after, gap_metric(gap)),
        ]
        rows.append([*row, groups])
    header = ["Gap", "Verdict", "Size", "Change (95% interval)", _BY_CHANCE]
    return Table.of([*header, _HIGHEST_AND_LOWEST], rows)


def _ruled_out(verdict: Verdict, is_rate: bool) -> list[str]:
    """Return the small print for “no clear change”, and none for another verdict."""
    if verdict.withheld or verdict.outcome is not GapOutcome.UNCLEAR:
        return []
    return [phrases.within(verdict.largest_plausible, is_rate)]


def verdict_cell(verdict: Verdict, details: Sequence[str] = ()) -> Cell:
    """Return a verdict as a badge, or as plain words with its reason if it is withheld."""
    return Cell(phrases.full_verdict(verdict), details, tone=None if verdict.withheld else _TONES[verdict.outcome])


def change_cells(before: GroupMetrics, after: GroupMetrics, metrics: Iterable[str] = SUMMARY_METRICS) -> list[Cell]:
    """Return a compact cell for each metric's change and each gap's verdict, with the interval as small print."""
    verdicts = {gap_metric(gap): verdict for gap, verdict in judge(before, after).items()}
    cells = []
    for metric in definitions.all_shown(metrics, after.terms):
        is_rate = METRICS_AND_GAPS[metric].is_rate
        if metric in verdicts:
            cells.append(verdict_cell(verdicts[metric], phrases.change_parts(verdicts[metric], is_rate)))
        else:
            change = uncertainty.change(before, after, metric)
            cells.append(
                Cell(phrases.from_to(change.before, change.after, metric), phrases.change_parts(change, is_rate))
            )
    return cells


def changes_in_full(findings: Findings) -> list[Block]:
    """Return a row for each group that can be judged, with its clear changes marked."""
    comparison, terms = findings.comparison, findings.comparison.view.terms
    metrics = comparison.metrics_to_show(RATES)
    rows: list[list[Cell | str]] = []
    by_group = findings.group_changes.set_index("metric").groupby("group", sort=False)
    for (group, changes), size in zip(by_group, findings.before.group_sizes, strict=True):
        if changes["counted"].any():
            rows.append([str(group), f"{size:,}", *(_change_cell(changes.loc[key], key, terms) for key in metrics)])
    return [
        Table.of(["Group", "Rows", *(term(metric, terms) for metric in metrics)], rows),
        Note(how_to_read_group_changes(findings) if findings.may_name_groups else WHY_NO_GROUP),
        parts.download(comparison, "changes", lambda: changes_frame(findings).assign(arm=findings.arm.name)),
    ]


def _change_cell(row: Any, metric: str, terms: DecisionTerms) -> Cell:
    """Write one row of ``Findings.group_changes``. A clear change is a badge that says which way it falls."""
    if not row["counted"]:
        return Cell("too few rows")
    change = Change(row["before"], row["after"], row["low"], row["high"])
    size, interval = phrases.change_parts(change, is_rate=True)
    if not row["direction"]:
        return Cell(size, [interval])
    details = [interval, phrases.from_to(change.before, change.after, metric)]
    if definitions.is_gain(metric, change.change, terms):
        return Cell(f"gains: {size}", details, Tone.GOOD)
    return Cell(f"loses: {size}", details, Tone.BAD)


def how_to_read_group_changes(findings: Findings) -> str:
    return (
        f"Each change is from {findings.baseline.mention} to {findings.arm.mention}, and its 95% interval holds for "
        f"all groups at once. {phrases.what_a_gain_is(findings.comparison)}"
    )


def changes_frame(findings: Findings) -> pd.DataFrame:
    """Return the changes of the groups that can be judged, under the keys that ``--json`` gives them."""
    changes = findings.group_changes[findings.group_changes["counted"]]
    table = changes[["group", "metric", "before", "after", "change", "low", "high"]]
    return table.assign(clear=changes["direction"] != 0).reset_index(drop=True)
