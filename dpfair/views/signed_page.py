"""The page that opens a report, for a committee to sign. It says nothing that the detail does not bear out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dpfair import text
from dpfair.analysis import remedies
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, enough_runs, findings_for
from dpfair.metrics import definitions, quality, uncertainty
from dpfair.metrics.definitions import GAPS, METRICS, format_change, format_metric
from dpfair.metrics.group_counts import ratio as ratio_of
from dpfair.metrics.impact import FourFifths
from dpfair.privacy import receipt
from dpfair.settings.view import View
from dpfair.store.export_folders import ExportHistory
from dpfair.text import counted
from dpfair.training.options import preset_of
from dpfair.views import checks, constraint, headline, impact, model_card, phrases, tables
from dpfair.views.blocks import Block, Bullets, Cell, Heading, Note, Notice, Pairs, Paragraph, Statement, Table

_MOST_GROUPS, _MOST_WITH_SINGLE_COLUMNS = 40, 18
_COSTS = ("auc", "accuracy", "selection_rate")


def build(answer: Answer) -> list[Block]:
    """Return the summary of the selected arm against the baseline, and against the current model or the trees."""
    shown, arm = answer.comparison, answer.selected
    without_privacy = next((each for each in shown.arms if each.role is Role.BASELINE), None)
    arms = {each.id: each for each in (shown.baseline, without_privacy, answer.all_arms.benchmark, arm) if each}
    comparison, effect = replace(shown, arms=list(arms.values())), remedies.constraint_effect(shown, arm)
    if not arm.scores:
        return [Notice(checks.all_cautions(comparison))]
    findings = findings_for(comparison, arm)
    return [
        Notice(comparison.info.about.warnings),
        Statement([*_headline(comparison, arm), *([constraint.summary(effect)] if effect else [])]),
        Pairs(_facts(comparison, arm, answer.exported)),
        Notice([*checks.about_arms(comparison), *headline.what_differs(comparison, arm).sentences]),
        *_cost(comparison, arm),
        Heading("Who pays"),
        *_groups(comparison, arm, findings),
        Heading("What could not be determined"),
        Bullets(list(_undetermined(comparison, arm, findings))),
    ]


def _headline(comparison: Comparison, arm: Arm) -> list[str]:
    """State the cost and the four-fifths finding, unless the decisions may be the wrong way round."""
    rankings = [quality.poor_ranking(each.scores, each.grouping) for each in comparison.metrics.values()]
    if quality.PoorRanking.BACKWARDS in rankings or any(checks.doubtful_side(comparison)):
        return ["The decisions may be the wrong way round. Settle the warning below before relying on this page."]
    others = [each for each in comparison.arms_with_scores if each.id != arm.id]
    ratios = [
        impact.finding(comparison, each, 2) for each in (arm, *others) if each is arm or each.role is Role.INCUMBENT
    ]
    against = next((each for each in (comparison.benchmark, comparison.baseline) if each in others), None)
    if not (against and comparison.info.has_outcome):
        return ratios
    return [headline.cost_in_full(Findings(replace(comparison, arms=[against, arm]), arm)), *ratios]


def _facts(comparison: Comparison, arm: Arm, exported: ExportHistory) -> dict[str, str]:
    inputs = phrases.sensitive_inputs(comparison.info, arm.setting) if arm.setting else ""
    facts = {"Model": f"{arm.name}: {phrases.describe_arm(arm)}. {inputs}", "Privacy": _privacy(arm, comparison.view)}
    rule = "as recorded" if comparison.holds_decisions_alone else comparison.view.describe_rule()
    facts["Decision"] = f"{text.capitalised(rule)}. {phrases.favourable_decision(comparison)}"
    if arm.setting:
        facts["Export"] = model_card.described_by_report(exported, comparison.view)
    return facts


def _privacy(arm: Arm, view: View) -> str:
    if arm.declared_epsilon:
        return f"ε {arm.declared_epsilon:g} is declared by the model's maker. dpfair has not checked it."
    if not arm.receipt:
        return "None: it was trained without a guarantee." if arm.setting else "None is known for these scores."
    right = receipt.out_of_a_hundred(receipt.best_guess(arm.receipt))
    found = receipt.out_of_a_hundred(float(receipt.hit_rate(arm.receipt, false_alarms=0.01)))
    not_covered = [
        "the choice of settings",
        "every measured figure",
        "the number of rows",
        "the names of columns and groups",
        "any other model trained on these rows",
    ]
    if not arm.receipt.covers_encoding:
        not_covered.append("its encoding unless it is exported with a schema")
    if view.approve and arm.setting and not preset_of(arm.setting).cut_off_share:
        not_covered.append("an export's cut-off")
    return (
        f"ε = {arm.receipt.epsilon:.3g} at δ = {arm.receipt.delta:g}, for one row. Asked at even odds whether a row "
        f"was in the training data, the best possible attacker is right at most {right} times in 100. One who "
        f"wrongly picks 1 outside row in 100 finds at most {found} in 100 training rows. Outside ε are "
        f"{text.join_with_and(not_covered)}."
    )


def _cost(comparison: Comparison, arm: Arm) -> list[Block]:
    if not comparison.info.has_outcome:
        return []
    terms, ours, metrics = comparison.view.terms, comparison.metrics[arm.id], comparison.metrics_to_show(_COSTS)
    if comparison.view.approve and not comparison.unmatched():
        metrics = metrics[:-1]  # every arm approves the same share
    rows: list[list[Cell | str]] = [[arm.name, *(phrases.mean_of(ours, metric) for metric in metrics)]]
    for other, theirs in comparison.measured:
        if other.id != arm.id:
            changes = {metric: uncertainty.change(theirs, ours, metric) for metric in metrics}
            is_judged = enough_runs(theirs, ours)
            cells = [_cost_cell(*each, is_judged) for each in changes.items()]
            if theirs.scores.are_decisions != ours.scores.are_decisions:
                cells[0] = Cell("not comparable")
            rows.append([f"Against {other.mention}", *cells])
    return [
        Heading("What it costs"),
        Table.of(["", *(tables.term(metric, terms) for metric in metrics)], rows),
        Paragraph(_about_scores(comparison, arm)),
    ]


def _cost_cell(metric: str, change: uncertainty.Change, is_judged: bool) -> Cell:
    size, *interval = phrases.change_parts(change, METRICS[metric].is_rate)
    side = {-1: ", clearly lower", 0: "", 1: ", clearly higher"}[change.direction if is_judged else 0]
    return Cell(f"{size}{side}", [*interval, f"from {format_metric(change.before, metric)}"])


def _about_scores(comparison: Comparison, arm: Arm) -> str:
    if not arm.constraint:
        return _calibration(quality.calibration(comparison.metrics[arm.id].scores))
    return f"{constraint.NOT_PROBABILITIES} {constraint.unsteered(arm, comparison.info.train_rows)}"


def _calibration(calibration: quality.Calibration | None) -> str:
    if not calibration:
        return "Calibration cannot be measured, because the scores are not probabilities or all outcomes are the same."
    if calibration.is_far_off or calibration.is_worse_than_constant:
        verdict = "its scores must not be read as probabilities"
    else:
        verdict = f"no fifth of its scores is clearly more than {100 * quality.FAR_OFF:g} points off"
    return (
        f"Calibration: {verdict}. Where it is furthest off, it predicts {calibration.predicted:.1%} and "
        f"{calibration.observed:.1%} have the outcome. Its Brier score is {calibration.brier:.3f}, against "
        f"{calibration.constant_brier:.3f} for giving everybody the same score."
    )


def _groups(comparison: Comparison, arm: Arm, findings: Findings | None) -> list[Block]:
    by_column = [Paragraph(impact.finding_by_column(comparison, arm, each)) for each in comparison.single_columns]
    ratios, listed = comparison.impact_ratios[arm.id], _judged(comparison, arm)
    note = impact.how_to_read(comparison)
    if findings:
        terms = comparison.view.terms
        note += f" {tables.how_to_read_group_changes(findings)}"
        if comparison.info.has_outcome:
            note += f" FPR counts those wrongly {terms.positive}, and FNR those wrongly {terms.negative}, in points."
    if len(listed) > _MOST_GROUPS:
        listed = sorted(sorted(listed, key=lambda at: ratios[at].ratio)[:_MOST_GROUPS])
        note += f" These are the {_MOST_GROUPS} lowest ratios; the detail has all."
    table = _group_table(comparison, arm, listed)
    alone = [comparison.grouped_by(column) for column in comparison.single_columns]
    if len(listed) + sum(len(each.grouping.names) for each in alone) <= _MOST_WITH_SINGLE_COLUMNS:
        first_rows = [row for each in alone for row in _group_table(each, arm, _judged(each, arm)).rows]
        table = Table(table.header, [*first_rows, *table.rows])
        note += " Each column alone, and their combinations, have a reference of their own." if alone else ""
    return [table, *by_column, Note(note)]


def _judged(comparison: Comparison, arm: Arm) -> list[int]:
    return [at for at, each in enumerate(comparison.impact_ratios[arm.id]) if each.is_counted or each.is_reference]


def _group_table(comparison: Comparison, arm: Arm, groups: Sequence[int]) -> Table:
    terms, arms, findings = comparison.view.terms, comparison.arms_with_scores, findings_for(comparison, arm)
    header: list[Cell | str] = ["Group", "Rows", *(Cell("Ratio", [each.name]) for each in arms)]
    header.append(Cell(definitions.label_of("favourable_rate", terms), [arm.name]))
    rows = []
    for group in groups:
        ratio = comparison.impact_ratios[arm.id][group]
        row: list[Cell | str] = [ratio.group, f"{ratio.rows:,}"]
        row += [impact.cell(comparison.impact_ratios[each.id][group], with_interval=each.id == arm.id) for each in arms]
        row.append(f"{ratio.favourable_rate:.1%}")
        rows.append(row + (_changes(findings, ratio.group) if findings else []))
    if findings:
        header += [Cell("Its change", ["in points"]), "Other clear changes"]
    return Table.of(header, rows)


def _changes(findings: Findings, group: str) -> list[Cell | str]:
    changes = findings.group_changes[findings.group_changes["group"] == group].set_index("metric")
    short_names = {"fpr": "FPR", "fnr": "FNR", "accuracy": "accuracy"}
    others = [
        f"{short} {format_change(changes['change'][metric], is_rate=True)}"
        for metric, short in short_names.items()
        if changes["direction"][metric]
    ]
    terms = findings.comparison.view.terms
    change = tables.change_cell(changes.loc[findings.rate], findings.rate, terms, with_levels=False)
    return [replace(change, text=change.text.removesuffix(" points")), ", ".join(others)]


def _undetermined(comparison: Comparison, arm: Arm, findings: Findings | None) -> Iterator[str]:
    info, view = comparison.info, comparison.view
    if small := [each.group for each in comparison.impact_ratios[arm.id] if not each.is_counted]:
        count = counted(len(small), "group")
        yield f"Anything about {count} with under {view.min_count:,} measured rows: {text.some_of(small)}."
    if unclear := [
        each.group for each in impact.judged(comparison, comparison.impact_ratios[arm.id], FourFifths.UNCLEAR)
    ]:
        count = counted(len(unclear), "group")
        yield f"The side of the four-fifths line for {count}: {text.some_of(unclear)}."
    yield from impact.about_groups(comparison, arm)
    yield from _single_runs(comparison, arm)
    if findings:
        yield from _unclear_changes(findings)
    if not info.has_outcome:
        yield "Whether any decision was right, since no outcome is recorded."
    for other in comparison.arms:
        if other.missing:
            yield f"The cost against {other.mention}, which had not been trained when this was written."
    if info.is_trainable and not info.is_out_of_fold:
        yield "Only a fifth of the rows was measured. Measuring every row would about halve each group's interval."
    yield "Whether the model suits people unlike those measured, and whether their records are true."


def _single_runs(comparison: Comparison, arm: Arm) -> Iterator[str]:
    """The ratios are those of an average run, and what is released is one run."""
    ratios, by_run = comparison.impact_ratios[arm.id], comparison.metrics[arm.id].values("favourable_rate")
    above = [ratios.index(each) for each in impact.judged(comparison, ratios, FourFifths.ABOVE)]
    if len(by_run) > 1 and above:
        reference = [each.is_reference for each in ratios].index(True)
        lowest = np.nanmin(ratio_of(by_run[:, above], by_run[:, [reference]]))
        yield (
            f"What a single released run would do. The ratios are means over {len(by_run)} runs; among the groups that "
            f"are above the line, the lowest in any one run is {impact.written(lowest)}."
        )


def _unclear_changes(findings: Findings) -> Iterator[str]:
    if not findings.may_name_groups:
        yield f"Who gains or loses. {headline.WHY_NO_GROUP}"
        return
    changes = findings.group_changes
    unclear = changes[(changes["metric"] == findings.rate) & changes["counted"] & (changes["direction"] == 0)]
    if len(unclear):
        reach = phrases.within(float(unclear[["low", "high"]].abs().max(axis=1).max()), is_rate=True)
        yield (
            f"Whether the share {findings.comparison.view.terms.favourable} changes in "
            f"{counted(len(unclear), 'group')}. It is only known to stay {reach}."
        )
    gaps = [GAPS[gap].name for gap, verdict in findings.verdicts.items() if verdict.outcome is GapOutcome.UNCLEAR]
    if gaps and findings.comparison.info.has_outcome:
        yield f"Whether the gap between the highest and the lowest group changes, in {text.join_with_and(gaps)}."
