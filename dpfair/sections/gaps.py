"""The Overview's section on the gaps between the highest and the lowest group."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from dpfair.data.tables.words import counted
from dpfair.metrics import wording
from dpfair.metrics.definitions import GAPS, gap_metric
from dpfair.metrics.gap_groups import groups_left_out
from dpfair.sections import captions, findings_text, page_parts, phrases, records, tables
from dpfair.sections.blocks import Block, Chart, Details, Heading, Note, Paragraph, Slot
from dpfair.sections.subject import Medium, Subject
from dpfair.study.findings import Findings

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

EVERY_ROW_OFFER = Slot("every row")
_USUAL_REACH = 0.3
"""The chart's axis runs this far each way, and so stays still, unless an interval runs further."""


def section(subject: Subject) -> list[Block]:
    """Show the verdict on each gap or, with nothing to compare, the gaps themselves."""
    blocks: list[Block] = [Heading("Gaps between the highest and the lowest group")]
    for findings in subject.findings:
        blocks += subject.subheading(findings)
        table = tables.verdict_table(findings, narrow=subject.medium is Medium.PRESENTATION)
        heading, how_to_read = _how_to_read(findings)
        if subject.on_screen:
            blocks += [Paragraph(findings_text.gaps(findings, with_bounds=False)), _chart(findings)]
            blocks.append(Details(f"The verdicts as a table{heading}", [table, *how_to_read]))
        else:
            blocks += [table, Details(f"How to read this{heading}", how_to_read)]
    if not subject.findings:
        for name, arm in subject.comparison.metrics.items():
            if len(subject.comparison.arms) > 1:
                blocks.append(Heading(f"Gaps of {subject.comparison.mention(name)}", level=3))
            blocks.append(tables.gap_table(arm))
        blocks.append(Note(captions.how_to_read_gaps(subject.comparison)))
    return blocks


def every_row_offer(subject: Subject) -> list[Block]:
    """Leave room for the offer where the test rows leave part of the answer open."""
    info = subject.comparison.info
    is_unsettled = any(findings.lacks_rows for findings in subject.findings)
    return [EVERY_ROW_OFFER] if info.is_trainable and not info.is_out_of_fold and is_unsettled else []


def _chart(findings: Findings) -> Chart:
    rows = []
    for gap, verdict in findings.verdicts.items():
        subject = wording.gap_subject(gap, findings.after.terms).removeprefix("the ")
        row = {
            "subject": phrases.capitalised(subject),
            "verdict": phrases.short_verdict(verdict),
            "size": phrases.from_to(verdict.before, verdict.after, gap_metric(gap)),
            "text": phrases.change_with_interval(verdict, GAPS[gap].is_rate),
            "direction": verdict.direction,
        }
        ends = {"change": verdict.change, "low": verdict.low, "high": verdict.high}
        rows.append(row | (dict.fromkeys(ends, float("nan")) if verdict.withheld else ends))
    table = pd.DataFrame(rows)
    furthest = table[["low", "high"]].abs().max().max()
    reach = 1.0 if furthest > _USUAL_REACH else _USUAL_REACH

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import verdicts

        return [verdicts.around_zero(table, reach, font_size)]

    return Chart(
        panels,
        caption="Each line is the 95% interval of a gap's change. The change is clear only if its line misses zero. "
        "For AUC, a point is 0.01.",
    )


def _how_to_read(findings: Findings) -> tuple[str, list[Block]]:
    """Return what to add to the title of the small print, and the small print."""
    arrows = f"Arrows go from {findings.baseline.mention} to {findings.arm.mention}."
    blocks: list[Block] = [
        Paragraph(f"{arrows} {captions.how_to_read_gaps(findings.comparison)}"),
        Paragraph(f"{captions.how_to_read_changes(findings)} {captions.CONDITIONS}"),
    ]
    left_out = dict.fromkeys(
        group
        for arm in (findings.before, findings.after)
        for gap in findings.verdicts
        for group in groups_left_out(arm, gap)
    )
    addition = ""
    if left_out:
        addition = f", and the {counted(len(left_out), 'group')} left out of one or more gaps"
        blocks.append(Paragraph(f"Too few rows behind a rate: {'; '.join(left_out)}."))

    def verdicts() -> pd.DataFrame:
        table = pd.DataFrame.from_dict(records.verdict_records(findings), orient="index")
        return table.reset_index(names="gap").assign(arm=findings.name)

    return addition, [*blocks, page_parts.arms_download(findings.comparison, "verdicts", verdicts)]
