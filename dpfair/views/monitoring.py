"""A check of an exported model on new rows: on a terminal or a page, as a report and as JSON."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from dpfair import text
from dpfair.data.matching import MISSING
from dpfair.metrics import definitions
from dpfair.metrics.impact import ImpactRatio
from dpfair.privacy.card_counts import Estimate, Shift
from dpfair.store.export_folders import DECISION, ENCODING, WEIGHTS
from dpfair.views import as_json, checks, choice, exports, impact, layouts, overview, phrases, signed_page
from dpfair.views.blocks import Block, Bullets, Cell, Heading, Note, Notice, Statement, Table
from dpfair.views.model_card import favoured, written

if TYPE_CHECKING:
    from dpfair.analysis.answer import Answer
    from dpfair.analysis.monitoring import Checked

_UNKNOWN = Estimate(math.nan, math.nan, math.nan)
_ROWS_ON_THE_FIRST_PAGE, _SHIFTS_ON_THE_FIRST_PAGE = 6, 3


def blocks(checked: Checked) -> list[Block]:
    """Return the recommendation and what it rests on."""
    answer = checked.answer
    limits = choice.about_limits(answer.limits) or ["No limit was saved with the export or given, so none can break."]
    return [
        _heading(answer),
        *overview.title(answer)[1:],
        Notice(checks.all_cautions(answer.comparison)),
        Statement([" ".join(signed_page.recommendation(answer))]),
        *_beside_the_card(checked),
        Heading("The inputs", level=3),
        Bullets(_about_inputs(checked)),
        Heading("Your limits", level=3),
        Bullets(limits),
    ]


def report(checked: Checked) -> tuple[list[Block], list[Block]]:
    """Return the page to sign, as for any model but with the card beside it, and the detail."""
    summary, receipt = checked.summary, checked.summary.get("privacy")
    hashes = ", ".join(
        f"{name} {checked.hashes[name][:16]}" for name in (WEIGHTS, ENCODING, DECISION) if name in checked.hashes
    )
    spent = (
        f"The model spent ε {receipt['epsilon']:.3g} at δ {receipt['delta']:g}." if receipt else "See the model's card."
    )
    facts = {
        "Model": f"{summary.get('setting', 'An exported model')}. The SHA-256 of each file starts: {hashes}.",
        "Decision": exports.decision_rule(checked.rule, is_private=bool(receipt)),
        "Privacy": f"{spent} The figures on the new rows are exact, so do not publish this report.",
        "Inputs": " ".join(_about_inputs(checked)[:_SHIFTS_ON_THE_FIRST_PAGE]),
    }
    table, note = _beside_the_card(checked)
    largest = sorted(table.rows, key=lambda row: -int(row[1].text.replace(",", "")))[:_ROWS_ON_THE_FIRST_PAGE]
    signed = signed_page.build(
        checked.answer, [Table(table.header, [row for row in table.rows if row in largest])], facts
    )
    (_, *first_page), detail = layouts.report(checked.answer, signed)
    beside: list[Block] = [Heading("Beside the card"), table, note, Bullets(_about_inputs(checked))]
    return [_heading(checked.answer), *first_page], [*beside, *detail]


def record(checked: Checked) -> dict[str, Any]:
    """Return the check as ``--json`` prints it. These keys are public."""
    found = as_json.of_one_arm(checked.answer, with_others=True)
    for group, ratio in zip(found["groups"], _ratios(checked), strict=True):
        rate, on_card = _on_card(checked, ratio)
        group |= {"card_favourable_rate": rate.value, "card_impact_ratio": on_card.value}
    return {"limits": [], **found, "shifted_inputs": [shift.column for shift in checked.shifts]}


def _heading(answer: Answer) -> Heading:
    return Heading(f"{answer.info.about.title}: a check of the exported model", level=1)


def _ratios(checked: Checked) -> list[ImpactRatio]:
    return checked.answer.comparison.impact_ratios[checked.answer.selected.id]


def _on_card(checked: Checked, ratio: ImpactRatio) -> tuple[Estimate, Estimate]:
    """Return a group's rate on the card, and its ratio there to the group that is the reference now."""
    counts, cells = checked.counts, favoured(checked.answer.view.terms)
    reference = next((checked.on_card[each.group] for each in _ratios(checked) if each.is_reference), None)
    if not (counts and (group := checked.on_card[ratio.group])):
        return _UNKNOWN, _UNKNOWN
    if group == reference:
        return counts.rate(group, cells), Estimate(1, 1, 1)
    return counts.rate(group, cells), counts.ratio(group, reference, cells) if reference else _UNKNOWN


def _beside_the_card(checked: Checked) -> tuple[Table, Note]:
    comparison = checked.answer.comparison
    rows: list[list[Cell | str]] = []
    for ratio in _ratios(checked):
        rate, on_card = _on_card(checked, ratio)
        then = "reference" if ratio.is_reference else written(on_card, ".2f")
        rows.append(
            [ratio.group, f"{ratio.rows:,}", f"{ratio.favourable_rate:.1%}", written(rate), impact.cell(ratio), then]
        )
    share = definitions.label_of("favourable_rate", comparison.view.terms)
    header = ["Group", "Rows", f"{share} now", "On the card", "Impact ratio now", "On the card"]
    words = f"{impact.how_to_read(comparison)} The card's figures carry noise, and it lists only the larger groups."
    if not comparison.info.has_outcome and (target := checked.summary.get("check", {}).get("target")):
        words += f" Errors and AUC need each row's outcome, in a column named {text.quoted(target)}."
    if comparison.info.about.person:
        words += " The card counts one row of each person."
    if any(not each.is_counted for each in _ratios(checked)):
        words += f" {phrases.SMALL_GROUP_MARK} A group of under {comparison.view.min_count:,} people is not judged."
    return Table.of(header, rows), Note(words)


def _about_inputs(checked: Checked) -> list[str]:
    if not checked.counts:
        return ["An earlier dpfair made this export, so it has no counts to compare with, and no hashes to verify."]
    if checked.shifts:
        return [_shift(checked, shift) for shift in checked.shifts]
    points = checked.counts.smallest_shift(checked.answer.info.rows)
    if points > 0.5:
        return ["The card's noisy counts, or these rows, are too few to tell whether an input has moved."]
    return [f"No input has clearly moved. A move of under about {100 * points:.0f} points in a share could go unseen."]


def _shift(checked: Checked, shift: Shift) -> str:
    if shift.among == MISSING:
        which = "is blank"
    elif shift.among is None:
        which = "has a value that the model does not know"
    elif isinstance(shift.among, str):
        which = f"is {text.quoted(shift.among)}"
    else:
        less = "earlier" if shift.column in checked.model.spec["dates"] else "less"
        which = f"is {exports.written(checked.model, shift.column, shift.among)} or {less}"
    shares = f"{shift.now:.0%} of the new rows, against about {shift.before:.0%} of the model's test rows"
    return f"Column {text.quoted(shift.column)} {which} in {shares}."
