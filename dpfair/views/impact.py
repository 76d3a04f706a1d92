"""Impact ratios against the four-fifths line, in sentences, tables and a chart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dpfair import text
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.metrics import definitions
from dpfair.metrics.impact import FOUR_FIFTHS, FourFifths, ImpactRatio
from dpfair.views import parts, phrases
from dpfair.views.blocks import Block, Cell, Chart, Heading, Note, Paragraph, Table, Tone
from dpfair.views.phrases import SMALL_GROUP_MARK

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

SCREENING_RULE = "The four-fifths line is a screening rule, and not a legal finding."
_TONES = {FourFifths.BELOW: Tone.BAD, FourFifths.ABOVE: Tone.GOOD, FourFifths.UNCLEAR: Tone.NEUTRAL}
_SMALL_REFERENCE = 100


def reference_of(comparison: Comparison, arm: Arm) -> ImpactRatio | None:
    return next((each for each in comparison.impact_ratios[arm.id] if each.is_reference), None)


def judged(comparison: Comparison, ratios: Sequence[ImpactRatio], side: FourFifths | None = None) -> list[ImpactRatio]:
    """Return the known groups with rows enough, but for the reference, the lowest first; or those on one side."""
    known = [each for each in ratios if each.is_counted and each.group not in comparison.unknown_groups]
    found = [each for each in known if not each.is_reference and side in (None, each.four_fifths)]
    return sorted(found, key=lambda each: each.ratio)


def finding(comparison: Comparison, arm: Arm, most_listed: int = 4) -> str:
    """Say which groups fall below the line under one arm, and name the arm if there are several."""
    words = _finding(comparison, arm, most_listed)
    return f"Under {arm.mention}, {words}" if len(comparison.metrics) > 1 else text.capitalised(words)


def finding_by_column(comparison: Comparison, arm: Arm, column: str) -> str:
    return f"By {column} alone, {_finding(comparison.grouped_by(column), arm, most_listed=2)}"


def _finding(comparison: Comparison, arm: Arm, most_listed: int) -> str:
    terms, reference, ratios = comparison.view.terms, reference_of(comparison, arm), comparison.impact_ratios[arm.id]
    if not reference:
        return (
            f"the four-fifths rule cannot be judged, because no known group has {comparison.view.min_count:,} rows "
            f"and anybody who is {terms.favourable}."
        )
    if not judged(comparison, ratios):
        return f"no group besides {reference.group} has rows enough for a ratio to be judged."
    line = f"four fifths of the {definitions.in_sentence('favourable_rate', terms)} for {reference.group}"
    below, unclear = (judged(comparison, ratios, side) for side in (FourFifths.BELOW, FourFifths.UNCLEAR))
    if reference.is_counted and reference.four_fifths is FourFifths.UNCLEAR:  # another candidate may be far ahead
        unclear.append(reference)
    group = "known group" if comparison.unknown_groups else "group"
    if below:
        sentences = [f"{_groups_are(below)} clearly below {line}: {_listed(below, most_listed)}."]
    elif reference.all_decided_alike:
        metrics = comparison.metrics[arm.id]
        does = (
            phrases.collapse(metrics.collapse)
            if metrics.collapse
            else phrases.selects(metrics.mean("selection_rate"), terms)
        )
        sentences = [f"the four-fifths rule cannot be judged, because the model {does}."]
    elif unclear:
        sentences = [f"no {group} is clearly below {line}."]
    else:
        sentences = [f"every {group} with rows enough is clearly above {line}."]
    if unknown := [each for each in ratios if each.four_fifths is FourFifths.BELOW and each not in below]:
        sentences.append(f"People with a missing value are clearly below: {_listed(unknown, most_listed)}.")
    if unclear and not reference.all_decided_alike:
        sentences.append(f"These could lie on either side: {_listed(unclear, most_listed)}.")
    return " ".join(sentences)


def _groups_are(ratios: Sequence[ImpactRatio]) -> str:
    return "1 group is" if len(ratios) == 1 else f"{len(ratios)} groups are"


def _listed(ratios: Sequence[ImpactRatio], most: int) -> str:
    return text.some_of([f"{each.group} ({written(each.ratio)})" for each in ratios], most)


def about_groups(comparison: Comparison, arm: Arm) -> list[str]:
    """Say how many people's group is unknown, and where the reference is small or is not the same for every arm."""
    sentences, arms = [], comparison.arms_with_scores
    if unknown := sum(comparison.unknown_groups.values()):
        column = comparison.view.group_by or " or ".join(comparison.info.sensitive)
        sentences.append(f"For {unknown:,} of {comparison.info.measured_rows:,} people, {column} is unknown.")
    reference = reference_of(comparison, arm)
    if reference and reference.rows < _SMALL_REFERENCE < max(each.rows for each in comparison.impact_ratios[arm.id]):
        sentences.append(
            f"The reference has only {reference.rows:,} rows, so every interval is wide. A larger group can be named "
            "as the reference."
        )
    if len({found.group for each in arms if (found := reference_of(comparison, each))}) > 1:
        sentences.append("Each model is held against its own most favoured group. To compare their ratios, name one.")
    return sentences


def how_to_read(comparison: Comparison) -> str:
    rate = definitions.in_sentence("favourable_rate", comparison.view.terms)
    return (
        f"An impact ratio is a group's {rate} over the reference group's. It is below or above 0.8 only if its whole "
        f"95% interval is, and the group has {comparison.view.min_count:,} rows. {SCREENING_RULE}"
    )


def written(ratio: float) -> str:
    """Write a ratio to two places, or to three where two would put it on the line."""
    if not math.isfinite(ratio):
        return "undefined" if math.isnan(ratio) else "no limit"
    is_near_line = round(ratio, 2) == FOUR_FIFTHS and not math.isclose(ratio, FOUR_FIFTHS)
    return f"{ratio:.3f}" if is_near_line else f"{ratio:.2f}"


def cell(ratio: ImpactRatio, with_interval: bool = True) -> Cell:
    if ratio.is_reference:
        return Cell("reference")
    if math.isnan(ratio.ratio):
        return Cell("undefined")
    interval = [f"({written(ratio.low)} to {written(ratio.high)})"] if with_interval else []
    if not ratio.is_counted:
        return Cell(written(ratio.ratio) + SMALL_GROUP_MARK, interval)
    return Cell(f"{written(ratio.ratio)} {ratio.four_fifths}", interval, _TONES[ratio.four_fifths])


def findings(comparison: Comparison, arms: Sequence[Arm]) -> list[Block]:
    """Return the finding for each of these arms, the last first."""
    sentences = [finding(comparison, arm) for arm in reversed(arms)]
    note = Note(" ".join(about_groups(comparison, arms[-1])))
    return [*map(Paragraph, sentences), note]


def by_grouping(comparison: Comparison, arms: Sequence[Arm], with_single_columns: bool) -> list[Block]:
    """Return the findings and the table of the groups on show, and before them perhaps of each column alone."""
    columns = comparison.single_columns if with_single_columns else ()
    blocks: list[Block] = []
    for grouped in (*map(comparison.grouped_by, columns), comparison):
        if columns:
            blocks.append(Heading(f"By {grouped.view.group_by or text.join_with_and(columns)}", level=3))
        blocks += [*findings(grouped, arms), table(grouped)]
    if any(not each.is_counted for ratios in comparison.impact_ratios.values() for each in ratios):
        blocks.append(Note(f"{SMALL_GROUP_MARK} Fewer than {comparison.view.min_count:,} rows, so it is not judged."))
    return blocks


def table(comparison: Comparison) -> Table:
    """Return a row for each group, with its favourable rate and its ratio under each arm."""
    arms = comparison.arms_with_scores
    rate, header = definitions.label_of("favourable_rate", comparison.view.terms), [Cell("Group"), Cell("Rows")]
    for arm in arms:
        whose = [arm.name] if len(arms) > 1 else []
        header += [Cell(rate, whose), Cell("Impact ratio", whose)]
    rows = []
    for by_arm in zip(*(comparison.impact_ratios[arm.id] for arm in arms), strict=True):
        if by_arm[0].rows:
            cells = [each for ratio in by_arm for each in (Cell(f"{ratio.favourable_rate:.1%}"), cell(ratio))]
            rows.append([Cell(by_arm[0].group), Cell(f"{by_arm[0].rows:,}"), *cells])
    return Table(header, rows)


def chart(comparison: Comparison, names: Sequence[str]) -> Chart:
    """Return a chart with a row for each group with one of these names."""

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        ratios = comparison.ratio_table()
        return [groups.ratios(parts.rows_of(ratios, names), parts.palette(comparison), font_size)]

    return Chart(
        panels,
        caption=f"{how_to_read(comparison)} Hollow marks have fewer. Lines are cut off at 1.5.",
        legend=parts.legend(comparison),
        download=parts.arms_download(comparison, "impact-ratios", comparison.ratio_table),
    )
