"""Each group's own change from the baseline, as a table that says who gains and who loses."""

from typing import Any

import pandas as pd

from dpfair.metrics import wording
from dpfair.metrics.uncertainty import Change
from dpfair.sections import page_parts, phrases, tables
from dpfair.sections.blocks import Block, Cell, Details, Note, Paragraph, Table, Tone
from dpfair.sections.findings_text import WHY_NO_GROUP
from dpfair.settings.decisions import DecisionTerms
from dpfair.study.findings import Findings

RATES = ("selection_rate", "fpr", "fnr", "accuracy")


def in_full(findings: Findings) -> list[Block]:
    return [_table(findings, only_clear=False), Note(how_to_read(findings))]


def on_screen(findings: Findings) -> list[Block]:
    """Show the groups that have a clear change, and fold the others away."""
    clear = _table(findings, only_clear=True)
    download = page_parts.arms_download(
        findings.comparison, "changes", lambda: as_frame(findings).assign(arm=findings.name)
    )
    others = Details("Every group that has rows enough, clear or not", [_table(findings, only_clear=False), download])
    if clear.rows:
        return [clear, Note(how_to_read(findings)), others]
    rates = "error rates, accuracy or selection rate" if findings.comparison.info.has_outcome else "selection rate"
    none_is_clear = f"No group's change in {rates} is clear on these rows."
    return [Paragraph(none_is_clear if findings.may_name_groups else WHY_NO_GROUP), others]


def _table(findings: Findings, only_clear: bool) -> Table:
    """Return a row for each group that can be judged or, if ``only_clear``, for each that has a clear change."""
    comparison, terms = findings.comparison, findings.comparison.view.terms
    metrics = comparison.metrics_to_show(RATES)
    rows: list[list[Cell | str]] = []
    by_group = findings.group_changes.set_index("metric").groupby("group", sort=False)
    for (group, changes), size in zip(by_group, findings.before.group_sizes, strict=True):
        if changes["direction"].any() if only_clear else changes["counted"].any():
            cells = [cell(changes.loc[metric], metric, terms, with_levels=only_clear) for metric in metrics]
            rows.append([str(group), f"{size:,}", *cells])
    return Table.of(["Group", "Rows", *(tables.term(metric, terms) for metric in metrics)], rows)


def cell(row: Any, metric: str, terms: DecisionTerms, with_levels: bool) -> Cell:
    """Write one row of ``Findings.group_changes``. A clear change is a badge that says which way it falls."""
    if not row["counted"]:
        return Cell("too few rows")
    change = Change(row["before"], row["after"], row["low"], row["high"])
    size, interval = phrases.change_parts(change, is_rate=True)
    details = [interval, phrases.from_to(change.before, change.after, metric)] if with_levels else [interval]
    if not row["direction"]:
        return Cell(size, details)
    if wording.is_gain(metric, change.change, terms):
        return Cell(f"gains: {size}", details, Tone.GOOD)
    return Cell(f"loses: {size}", details, Tone.BAD)


def how_to_read(findings: Findings) -> str:
    favourable = findings.comparison.view.terms.favourable
    or_accuracy = ", rightly or wrongly, or when its accuracy rises" if findings.comparison.info.has_outcome else ""
    return (
        f"Changes go from {findings.baseline.mention} to {findings.arm.mention}. A group gains when more of its "
        f"people are {favourable}{or_accuracy}. Only clear changes are marked: their 95% intervals, in brackets, hold "
        "for all groups at once."
    )


def as_frame(findings: Findings) -> pd.DataFrame:
    """Return the changes of the groups that can be judged, under the keys that ``--json`` gives them."""
    changes = findings.group_changes[findings.group_changes["counted"]]
    table = changes[["group", "metric", "before", "after", "change", "low", "high"]]
    return table.assign(clear=changes["direction"] != 0).reset_index(drop=True)
