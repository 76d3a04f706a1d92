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

SCREENING_RULE = "The four-fifths rule is a screening test, and not a legal finding."
_TONES = {FourFifths.BELOW: Tone.BAD, FourFifths.ABOVE: Tone.GOOD, FourFifths.UNCLEAR: Tone.NEUTRAL}
_SMALL_REFERENCE = 100


def reference_of(comparison: Comparison, arm: Arm) -> ImpactRatio | None:
    return next((each for each in comparison.impact_ratios[arm.id] if each.is_reference), None)


def judged(comparison: Comparison, ratios: Sequence[ImpactRatio], side: FourFifths | None = None) -> list[ImpactRatio]:
    """Return the known groups with rows enough, but for the reference, the lowest first; or those on one side."""
    known = [each for each in ratios if each.is_counted and each.group not in comparison.unknown_groups]
    found = [each for each in known if not each.is_reference and side in (None, each.four_fifths)]
    return sorted(found, key=lambda each: each.ratio)


def finding(comparison: Comparison, arm: Arm) -> str:
    """Say who fails the four-fifths rule under one arm, and name the arm if there are several."""
    words = _finding(comparison, arm)
    return f"Under {arm.mention}, {words}" if len(comparison.metrics) > 1 else text.capitalised(words)


def failing(comparison: Comparison, arm: Arm) -> list[ImpactRatio]:
    """Return the known groups that are clearly below the line. The first is the one that is surely lowest."""
    return sorted(judged(comparison, comparison.impact_ratios[arm.id], FourFifths.BELOW), key=lambda each: each.high)


def how_often(comparison: Comparison, arm: Arm, ratio: ImpactRatio) -> str:
    """Write a group's ratio as a clause, such as "women are hired 0.33 times as often as men"."""
    reference = reference_of(comparison, arm)
    assert reference, "a ratio is judged only against a reference"
    who, whom = (phrases.members(comparison, each.group) for each in (ratio, reference))
    return f"{who} are {comparison.view.terms.favourable} {written(ratio.ratio)} times as often as {whom}"


def _finding(comparison: Comparison, arm: Arm) -> str:
    terms, reference, ratios = comparison.view.terms, reference_of(comparison, arm), comparison.impact_ratios[arm.id]
    cannot = "the four-fifths rule cannot be judged, because"
    if comparison.info.about.may_be_counts:
        return f"{cannot} each row seems to count several people."
    if not reference:
        return f"{cannot} no known group has {comparison.view.min_count:,} people and anybody {terms.favourable}."
    if not (others := judged(comparison, ratios)):
        return f"{cannot} only one known group has {comparison.view.min_count:,} people."
    below, unclear = failing(comparison, arm), judged(comparison, ratios, FourFifths.UNCLEAR)
    if reference.is_counted and reference.four_fifths is FourFifths.UNCLEAR:  # another candidate may be far ahead
        unclear.append(reference)
    if below:
        sentences = [f"{how_often(comparison, arm, below[0])}, which fails the four-fifths rule."]
        if len(below) > 1:
            sentences.append(f"In all, {len(below)} groups fail it.")
    elif reference.all_decided_alike:
        return f"{cannot} nearly everybody gets the same decision."
    else:
        group = "known group" if comparison.unknown_groups else "group"
        verdict = f"no {group} clearly fails" if unclear else f"every {group} with enough rows passes"
        sentences = [f"{verdict} the four-fifths rule. At the lowest, {how_often(comparison, arm, others[0])}."]
    if unknown := [each for each in ratios if each.four_fifths is FourFifths.BELOW and each not in below]:
        lowest = min(each.ratio for each in unknown)
        sentences.append(f"People whose group is unknown fail the rule, with a ratio of {written(lowest)}.")
    if unclear and not reference.all_decided_alike:
        sentences.append(f"For {text.counted(len(unclear), 'group')}, the rows are too few to tell.")
    return " ".join(sentences)


def about_groups(comparison: Comparison, arm: Arm) -> list[str]:
    """Say how many people's group is unknown, and where the reference is small or is not the same for every arm."""
    sentences, arms = [], comparison.arms_with_scores
    if unknown := sum(comparison.unknown_groups.values()):
        column = comparison.view.group_by or " or ".join(comparison.info.sensitive)
        measured = f"{comparison.info.measured_rows:,} {phrases.rows_or_people(comparison.info)}"
        sentences.append(f"For {unknown:,} of {measured}, {column} is unknown.")
    reference = reference_of(comparison, arm)
    if reference and reference.rows < _SMALL_REFERENCE < max(each.rows for each in comparison.impact_ratios[arm.id]):
        sentences.append(
            f"The reference group has only {reference.rows:,} rows, so every interval is wide. You can name a larger "
            "one."
        )
    if len({found.group for each in arms if (found := reference_of(comparison, each))}) > 1:
        sentences.append("The models favour different groups most. To compare their ratios, name one reference group.")
    return sentences


def how_to_read(comparison: Comparison) -> str:
    rate = definitions.in_sentence("favourable_rate", comparison.view.terms)
    return (
        f"An impact ratio is a group's {rate} divided by the reference group's. A group fails the rule when the "
        f"ratio's whole 95% interval is below 0.8. {SCREENING_RULE}"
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
        blocks.append(Note(f"{SMALL_GROUP_MARK} A group of under {comparison.view.min_count:,} people is not judged."))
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


def chart(rows: parts.GroupsToShow) -> Chart:
    comparison, _ = rows[-1]

    def panels(font_size: int) -> list[Panel]:
        from dpfair.charts import groups

        return [groups.ratios(parts.stacked(rows, Comparison.ratio_table), parts.palette(comparison), font_size)]

    return Chart(
        panels,
        "Each group's impact ratio under each model, with its 95% interval, against the four-fifths line.",
        caption="A group fails the rule when its whole line lies to the left of four fifths.",
        help=f"{how_to_read(comparison)} {phrases.hollow_marks(comparison.view)} Lines are cut off at 1.5.",
        legend=parts.legend(comparison),
        download=parts.download(comparison, "impact-ratios", comparison.ratio_table),
    )
