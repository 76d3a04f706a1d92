"""The page that opens a report, for a committee to sign. It says nothing that the detail does not bear out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dpfair.metrics import quality, uncertainty, wording
from dpfair.metrics.definitions import GAPS, METRICS, format_change, format_metric
from dpfair.metrics.impact import FourFifths
from dpfair.privacy import risk
from dpfair.sections import captions, cautions, exports, findings_text, group_changes, impact, phrases, tables
from dpfair.sections.blocks import Block, Bullets, Cell, Heading, Note, Notice, Pairs, Paragraph, Statement, Table
from dpfair.store.exports import ExportRecord
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import Role
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings, findings_for
from dpfair.study.verdicts import GapOutcome, enough_runs

_MOST_GROUPS = 40
_COSTS = ("auc", "accuracy", "selection_rate")


def build(shown: Comparison, name: str, yardstick: Arm | None, exported: Sequence[ExportRecord]) -> list[Block]:
    """Return the summary of one arm against the baseline, and against the current model or the boosted trees."""
    without_privacy = next((arm for arm in shown.arms if arm.role is Role.BASELINE), None)
    others = [arm for arm in (shown.baseline, without_privacy, yardstick) if arm]
    arms = {arm.name: arm for arm in (*others, shown.arm(name))}
    comparison = replace(shown, arms=list(arms.values()))
    if name not in comparison.metrics:
        return [Notice(cautions.all_cautions(comparison))]
    findings = findings_for(comparison, name)
    return [
        Statement([*_headline(comparison, name), impact.finding(comparison, name, most_listed=2)]),
        Pairs(_facts(comparison, name, exported)),
        Notice(cautions.all_cautions(comparison)),
        *_cost(comparison, name),
        Heading("Who pays"),
        *_groups(comparison, name, findings),
        Heading("What could not be determined"),
        Bullets(list(_undetermined(comparison, name, findings))),
    ]


def _headline(comparison: Comparison, name: str) -> list[str]:
    """State the cost against the current model or the trees or, where neither has scores, against the baseline."""
    for other in (comparison.yardstick, comparison.baseline):
        if other and other.scores and other.name != name and comparison.info.has_outcome:
            return [findings_text.cost(Findings(replace(comparison, arms=[other, comparison.arm(name)]), name))]
    return []


def _facts(comparison: Comparison, name: str, exported: Sequence[ExportRecord]) -> dict[str, str]:
    arm = comparison.arm(name)
    facts = {"Model": f"{name}: {phrases.describe_arm(arm)}.", "Privacy": _privacy(arm)}
    facts["Decision"] = f"{phrases.capitalised(comparison.view.describe_rule())}. {captions.favourable(comparison)}"
    if arm.setting:
        facts["Export"] = exports.described_by_report(exported, comparison.view)
    return facts


def _privacy(arm: Arm) -> str:
    if arm.declared_epsilon:
        return f"ε {arm.declared_epsilon:g} is declared by the model's maker. dpfair has not checked it."
    if not arm.receipt:
        return "None: it was trained without a guarantee." if arm.setting else "None is known for these scores."
    right = risk.out_of_a_hundred(risk.best_guess(arm.receipt))
    found = risk.out_of_a_hundred(float(risk.hit_rate(arm.receipt, false_alarms=0.01)))
    encoding = "" if arm.receipt.covers_encoding else ", its encoding unless it is exported with a schema"
    return (
        f"ε = {arm.receipt.epsilon:.3g} at δ = {arm.receipt.delta:g}. Asked at even odds whether a person was in the "
        f"training data, the best possible attacker is right at most {right} times in 100. One who wrongly accuses 1 "
        f"outsider in 100 finds at most {found} in 100 members. ε does not cover the choice of settings{encoding}, or "
        "the figures in this report."
    )


def _cost(comparison: Comparison, name: str) -> list[Block]:
    if not comparison.info.has_outcome:
        return []
    terms, ours, metrics = comparison.view.terms, comparison.metrics[name], comparison.shown(_COSTS)
    if comparison.view.approve and not comparison.unmatched():
        metrics = metrics[:-1]  # every arm approves the same share
    rows: list[list[Cell | str]] = [[name, *(phrases.mean_of(ours, metric) for metric in metrics)]]
    for other, theirs in comparison.metrics.items():
        if other != name:
            changes = {metric: uncertainty.change(theirs, ours, metric) for metric in metrics}
            is_judged = enough_runs(theirs, ours)
            rows.append([f"Against {other}", *(_cost_cell(*each, is_judged) for each in changes.items())])
    return [
        Heading("What it costs"),
        Table.of(["", *(tables.term(metric, terms) for metric in metrics)], rows),
        Paragraph(_calibration(quality.calibration(ours.scores))),
    ]


def _cost_cell(metric: str, change: uncertainty.Change, is_judged: bool) -> Cell:
    size, *interval = phrases.change_parts(change, METRICS[metric].is_rate)
    side = {-1: ", clearly lower", 0: "", 1: ", clearly higher"}[change.direction if is_judged else 0]
    return Cell(f"{size}{side}", [*interval, f"from {format_metric(change.before, metric)}"])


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


def _groups(comparison: Comparison, name: str, findings: Findings | None) -> list[Block]:
    by_column = [Paragraph(impact.finding_by_column(comparison, name, each)) for each in comparison.single_columns]
    ratios = comparison.impact_ratios[name]
    listed = [at for at, each in enumerate(ratios) if each.is_counted or each.is_reference]
    note = impact.how_to_read(comparison)
    if findings:
        terms = comparison.view.terms
        note += f" {group_changes.how_to_read(findings)}"
        if comparison.info.has_outcome:
            note += f" FPR counts those wrongly {terms.positive}, and FNR those wrongly {terms.negative}, in points."
    if len(listed) > _MOST_GROUPS:
        listed = sorted(sorted(listed, key=lambda at: ratios[at].ratio)[:_MOST_GROUPS])
        note += f" These are the {_MOST_GROUPS} lowest ratios; the detail has all."
    return [_group_table(comparison, name, findings, listed), *by_column, Note(note)]


def _group_table(comparison: Comparison, name: str, findings: Findings | None, groups: Sequence[int]) -> Table:
    terms, names = comparison.view.terms, list(comparison.metrics)
    header = ["Group", "Rows", wording.label("favourable_rate", terms), *(f"Ratio: {each}" for each in names)]
    rows = []
    for group in groups:
        ratio = comparison.impact_ratios[name][group]
        row: list[Cell | str] = [ratio.group, f"{ratio.rows:,}", f"{ratio.favourable_rate:.1%}"]
        row += [impact.cell(comparison.impact_ratios[each][group], with_interval=each == name) for each in names]
        rows.append(row + (_changes(findings, ratio.group) if findings else []))
    if findings:
        header += [f"Change in share {terms.favourable}", "Other clear changes"]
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
    return [group_changes.cell(changes.loc[findings.rate], findings.rate, terms, with_levels=False), ", ".join(others)]


def _undetermined(comparison: Comparison, name: str, findings: Findings | None) -> Iterator[str]:
    info, view = comparison.info, comparison.view
    if small := [each.group for each in comparison.impact_ratios[name] if not each.is_counted]:
        count = phrases.count_of(len(small), "group")
        yield f"Anything about {count} with under {view.min_count:,} measured rows: {phrases.some_of(small)}."
    if unclear := [each.group for each in impact.judged(comparison, name, FourFifths.UNCLEAR)]:
        count = phrases.count_of(len(unclear), "group")
        yield f"The side of the four-fifths line for {count}: {phrases.some_of(unclear)}."
    yield from impact.about_groups(comparison, name)
    if findings:
        yield from _unclear_changes(findings)
    if not info.has_outcome:
        yield "Whether any decision was right, since no outcome is recorded."
    for arm in comparison.arms:
        if arm.missing:
            yield f"The cost against {arm.name}, which had not been trained when this was written."
    if info.is_trainable and not info.is_out_of_fold:
        yield "Only a fifth of the rows was measured. Measuring every row would about halve the intervals."
    yield "Whether the model suits people unlike those measured, and whether their records are true."


def _unclear_changes(findings: Findings) -> Iterator[str]:
    if not findings.may_name_groups:
        yield "Who gains or loses: that takes five runs of each arm, and a threshold that suits the scores."
        return
    changes = findings.group_changes
    unclear = changes[(changes["metric"] == findings.rate) & changes["counted"] & (changes["direction"] == 0)]
    if len(unclear):
        reach = phrases.within(float(unclear[["low", "high"]].abs().max(axis=1).max()), is_rate=True)
        yield (
            f"Whether the share {findings.comparison.view.terms.favourable} changes in "
            f"{phrases.count_of(len(unclear), 'group')}. It is only known to stay {reach}."
        )
    gaps = [GAPS[gap].name for gap, verdict in findings.verdicts.items() if verdict.outcome is GapOutcome.UNCLEAR]
    if gaps and findings.comparison.info.has_outcome:
        yield f"Whether the gap between the highest and the lowest group changes, in {phrases.join_with_and(gaps)}."
