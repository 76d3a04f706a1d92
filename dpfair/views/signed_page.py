"""The page that opens a report, for a committee to sign, and the section of the detail that bears it out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dpfair import text
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings, GapOutcome, findings_for
from dpfair.analysis.limits import LimitOutcome
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions, quality
from dpfair.metrics.definitions import EQUAL_OPPORTUNITY_GAP, GAPS, HEADLINE_METRICS, format_metric, gap_metric
from dpfair.metrics.group_counts import ratio as ratio_of
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean, extremes
from dpfair.metrics.impact import FourFifths
from dpfair.settings.setting import Setting
from dpfair.text import counted
from dpfair.training.options import preset_of
from dpfair.views import checks, choice, constraint, exports, headline, impact, parts, phrases, privacy
from dpfair.views.blocks import Block, Bullets, Cell, Chart, Heading, Notice, Pairs, Paragraph, Statement, Table

_MOST_ROWS, _MOST_COLUMNS_NAMED = 10, 24


def build(answer: Answer, more: Sequence[Block] = (), own_facts: Mapping[str, str] = {}) -> list[Block]:
    """Return the recommendation, the Overview's headline with its chart, and what exactly is being signed."""
    comparison, arm = _side_by_side(answer), answer.selected
    if not arm.scores:
        return [Notice(checks.all_cautions(comparison))]
    blocks: list[Block] = [Notice(comparison.info.about.warnings), Statement([" ".join(recommendation(answer))])]
    blocks.append(_cautions(comparison))
    if comparison.info.has_outcome:
        blocks += [
            Heading("What it costs, and who pays" if answer.findings else "How well it does"),
            Paragraph(" ".join(_findings(answer))),
        ]
    blocks.append(_chart(answer))
    if comparison.info.has_outcome:
        blocks.append(_models(comparison, arm))
    return [*blocks, *more, Heading("What is being signed"), Pairs({**_facts(answer), **own_facts})]


def _side_by_side(answer: Answer) -> Comparison:
    """Return the baseline, the model without privacy, the current model or the trees, and the selected arm."""
    shown = answer.comparison
    without_privacy = next((each for each in shown.arms if each.role is Role.BASELINE), None)
    arms = (shown.baseline, without_privacy, answer.all_arms.benchmark, answer.selected)
    return replace(shown, arms=list({each.id: each for each in arms if each}.values()))


def _groupings(comparison: Comparison) -> list[Comparison]:
    """Each sensitive column alone comes before their combinations, which may be many and small."""
    return [*map(comparison.grouped_by, comparison.single_columns), comparison]


def recommendation(answer: Answer) -> tuple[str, str]:
    """Return what to do and why, going by the gravest thing that was found."""
    comparison, arm = _side_by_side(answer), answer.selected
    metrics, is_in_service = comparison.metrics[arm.id], arm.cut_off is not None
    it, adopt = (
        "this model" if arm.setting or is_in_service else "these decisions",
        "keep" if is_in_service else "adopt",
    )
    rankings = {each.id: quality.poor_ranking(of.scores, of.grouping) for each, of in comparison.measured}
    if quality.PoorRanking.BACKWARDS in rankings.values() or any(checks.doubtful_side(comparison)):
        return "Do not sign yet.", "The decisions may be the wrong way round, so settle the warning below first."
    if rankings[arm.id]:
        return f"Do not rely on {it}.", "The scores rank people no better than a coin toss."
    if metrics.collapse:
        return f"Do not rely on {it} under this decision rule.", f"{arm.subject} {phrases.collapse(metrics.collapse)}."
    if broken := choice.about_broken(answer.limits):
        return f"Do not {adopt} {it}.", broken[0]
    if (cap := answer.request and answer.request.max_total_epsilon) and answer.ledger.epsilon > cap:
        return "Do not sign yet.", f"The models exported from these rows together break your cap of ε {cap:g}."
    if failing := [(each, ratio) for each in _groupings(comparison) for ratio in impact.failing(each, arm)]:
        grouped, lowest = min(failing, key=lambda found: (found[0] is comparison, found[1].high))
        how_often = text.capitalised(impact.how_often(grouped, arm, lowest))
        return (
            f"{adopt.capitalize()} {it} only if you can justify the gap between groups.",
            f"{how_often}{_under_current_model(grouped, lowest.group)}, and the four-fifths rule asks for 0.8.",
        )
    if (found := answer.findings) and found.who_pays and found.who_pays.uneven:
        return f"Adopt {it} only if you accept who pays.", headline.who_pays(found)
    current = next((each for each in comparison.arms_with_scores if each.role is Role.INCUMBENT), None)
    against = current and findings_for(replace(comparison, arms=[current, arm]), arm)
    if against and against.is_judged("accuracy") and against.accuracy.direction < 0:
        return f"Adopt {it} only if you accept a loss of accuracy.", headline.cost(against)
    if comparison.info.about.warnings:
        return (
            f"Settle the warning above before you {f'keep {it}' if is_in_service else 'sign'}.",
            "A problem in the data could spoil every figure here.",
        )
    more_rows = f"Measure more rows before you {'judge' if is_in_service else adopt} {it}."
    unjudged = [each for each in answer.limits if each.limit == "min_auc" and not comparison.info.has_outcome]
    if unclear := [each for each in answer.limits if each.outcome is LimitOutcome.UNCLEAR and each not in unjudged]:
        return more_rows, choice.about_limits(unclear)[0]
    for grouped in _groupings(comparison):
        ratios = impact.judged(grouped, grouped.impact_ratios[arm.id])
        if not ratios or any(each.four_fifths is not FourFifths.ABOVE for each in ratios):
            return more_rows, "The rows are too few to tell whether every group passes the four-fifths rule."
    limits = ", and your limits are met" if answer.limits and not unjudged else ""
    passes = f"Every group with enough rows passes the four-fifths rule{limits}."
    return f"Nothing that was measured speaks against {it}.", " ".join([passes, *choice.about_limits(unjudged)])


def _under_current_model(grouped: Comparison, group: str) -> str:
    for arm in grouped.arms_with_scores:
        if arm.role is Role.INCUMBENT:
            references = {
                found.group for each in grouped.arms_with_scores if (found := impact.reference_of(grouped, each))
            }
            ratio = next(each.ratio for each in grouped.impact_ratios[arm.id] if each.group == group)
            return f" ({impact.written(ratio)} under {arm.mention})" if len(references) == 1 else ""
    return ""


def _cautions(comparison: Comparison) -> Notice:
    """Give each warning's one line. The detail opens with all of them in full."""
    summaries = [each.summary for each in checks.one_line_each(comparison) if each.summary != checks.DATA.summary]
    return Notice([f"{' '.join(summaries)} The detail explains."] if summaries else [])


def _findings(answer: Answer) -> Iterator[str]:
    comparison, arm = answer.comparison, answer.selected
    yield from headline.sentences(answer.findings) if answer.findings else [headline.of_one_model(comparison, arm)]
    if columns := comparison.single_columns:  # the chart draws each column alone
        yield f"The groups here are those by {text.join_with_and(columns)} together."
    yield from constraint.costs_of(comparison, arm)
    alone = _groupings(comparison)[: len(comparison.single_columns) or 1]
    gaps = [(each.metrics[arm.id].mean(gap_metric(EQUAL_OPPORTUNITY_GAP)), each) for each in alone]
    _, grouped = max(gaps, key=lambda found: np.nan_to_num(found[0], nan=-1))
    metrics = grouped.metrics[arm.id]
    if (ends := extremes(metrics, EQUAL_OPPORTUNITY_GAP)) and not ends.are_level:
        rates = dict(zip(metrics.grouping.names, defined_mean(metrics.values(ends.metric)), strict=True))
        high, low = (
            f"{rates[end.name]:.0%} of {phrases.members(grouped, end.name)}" for end in (ends.highest, ends.lowest)
        )
        outcome, fate = (
            headline.outcomes(grouped)[not metrics.terms.favours_positive],
            definitions.gloss(ends.metric, metrics.terms),
        )
        by = f"most by {grouped.view.group_by}" if len(alone) > 1 else "between groups"
        yield f"The model's own errors differ {by}: of those who {outcome}, {high} are {fate}, against {low}."


def _chart(answer: Answer) -> Chart:
    """Draw each sensitive column alone, and of their combinations only those that the headline names."""
    arm, findings = answer.selected, answer.findings
    comparison = answer.comparison.only(arm)
    cited = findings.who_pays.named if findings and findings.who_pays else []
    names, columns = [each.group for each in cited], comparison.single_columns
    most = max((_MOST_ROWS - len(names)) // len(columns), 2) if columns else _MOST_ROWS
    rows = [(each, parts.most_telling(each, arm, most, names)) for each in _groupings(comparison)]
    if columns:
        rows[-1] = comparison, list(dict.fromkeys(names))
    hidden = sum(len(each.grouping.names) - len(shown) for each, shown in rows[: len(columns) or 1])
    more = f" The detail has {counted(hidden, 'more group')}." if hidden else ""
    if not (findings and comparison.info.has_outcome):
        return replace(impact.chart(rows), help=f"{impact.SCREENING_RULE}{more}")
    wanted = {findings.wrongly_refused, findings.rate, *(each.metric for each in cited)}
    wanted |= {"auc"} if headline.cites_auc(findings) else set()
    metrics = [metric for metric in comparison.metrics_to_show(HEADLINE_METRICS) if metric in wanted]
    return replace(
        parts.answer_chart(Findings(comparison, arm), metrics, rows), help=f"A line is a 95% interval.{more}"
    )


def _models(comparison: Comparison, arm: Arm) -> Table:
    """Set the selected arm beside the others, and mark those that are clearly higher or lower than it."""
    terms, shown = comparison.view.terms, comparison.metrics_to_show(("accuracy", "auc", "selection_rate"))
    header = [definitions.label_of(metric, terms) for metric in shown]
    rows: list[list[Cell | str]] = []
    for other, theirs in sorted(comparison.measured, key=lambda each: each[0].id != arm.id):
        pair = findings_for(replace(comparison, arms=[other, arm]), arm)
        cells = [Cell(phrases.mean_of(theirs, metric) + _side(pair, metric)) for metric in shown]
        rows.append([other.name, *cells, format_metric(outcome_rate_when_favoured(theirs), "selection_rate")])
    return Table.of(
        ["Model", *header, f"Share of those {terms.favourable} who {headline.outcomes(comparison)[0]}"], rows
    )


def _side(pair: Findings | None, metric: str) -> str:
    if not pair or not pair.is_judged(metric):
        return " (not comparable)" if pair and metric == "auc" and not pair.has_comparable_auc else ""
    return {-1: " (higher)", 0: "", 1: " (lower)"}[pair.overall(metric).direction]


def outcome_rate_when_favoured(metrics: GroupMetrics) -> float:
    """Return the mean over runs of the share with the outcome, among those who get the favourable decision."""
    favoured = metrics.selected if metrics.terms.favours_positive else ~metrics.selected
    return float(defined_mean(ratio_of((favoured * metrics.scores.labels).sum(axis=1), favoured.sum(axis=1))))


def _facts(answer: Answer) -> dict[str, str]:
    comparison, arm, info = answer.comparison, answer.selected, answer.info
    facts = {"Model": f"{arm.name}: {phrases.describe_arm(arm)}."}
    if arm.setting:
        inputs, unused = info.inputs_under(arm.setting), _excluded(info, arm.setting)
        facts["Inputs"] = f"{_columns(inputs)}. {phrases.sensitive_inputs(info, arm.setting)}"
        facts["Excluded"] = f"{_columns(unused)}." if unused else "No excluded column is recorded."
    rule = text.capitalised(phrases.decision_rule(comparison))
    facts |= {"Decision": f"{rule}. {phrases.favourable_decision(comparison)}", "Privacy": _privacy(answer)}
    if arm.setting:
        facts |= exports.described_by_report(answer)
    return facts


def _excluded(info: DatasetInfo, setting: Setting) -> list[str]:
    every = dict.fromkeys((*info.sensitive, *info.columns, *info.about.excluded))
    inputs = set(info.inputs_under(setting))
    return [column for column in every if column not in inputs]


def _columns(names: list[str]) -> str:
    return text.some_of(names, most=_MOST_COLUMNS_NAMED)


def _privacy(answer: Answer) -> str:
    arm = answer.selected
    if arm.declared_epsilon:
        return f"The model's maker declares ε {arm.declared_epsilon:g}. dpfair has not checked it."
    if not (arm.receipt and arm.setting):
        return (
            "The model was trained without a guarantee." if arm.setting else "No guarantee is known for these scores."
        )
    sentences = [
        privacy.guarantee(arm.receipt),
        f"The model spends ε {arm.receipt.epsilon:.3g} at δ {arm.receipt.delta:g}.",
    ]
    if not arm.receipt.covers_encoding:
        sentences.append("That covers its encoding of the columns only if it is exported with a schema.")
    if answer.view.approve and not preset_of(arm.setting).cut_off_share:
        sentences.append("An export's cut-off is not covered.")
    return " ".join([*sentences, "The detail lists all that the guarantee does not cover."])


def about_the_model(answer: Answer) -> list[Block]:
    """Return, for the detail, every input, how far the scores are probabilities, and what could not be determined."""
    comparison, arm = _side_by_side(answer), answer.selected
    if not arm.scores:
        return []
    blocks: list[Block] = []
    if arm.setting and max(len(answer.info.columns), len(answer.info.about.excluded)) > _MOST_COLUMNS_NAMED:
        columns = {"Inputs": answer.info.inputs_under(arm.setting), "Excluded": _excluded(answer.info, arm.setting)}
        blocks += [Heading("Every column"), Pairs({heading: "; ".join(names) for heading, names in columns.items()})]
    if comparison.info.has_outcome and not arm.constraint:
        blocks += [Heading("Are the scores probabilities?"), Paragraph(_calibration(quality.calibration(arm.scores)))]
    return [*blocks, Heading("What could not be determined"), Bullets(list(_undetermined(comparison, arm)))]


def _calibration(calibration: quality.Calibration | None) -> str:
    if not calibration:
        return "That cannot be measured, because the scores do not run from 0 to 1, or all outcomes are the same."
    if calibration.is_far_off or calibration.is_worse_than_constant:
        verdict = "The scores must not be read as probabilities"
    else:
        verdict = f"No fifth of the scores is clearly more than {100 * quality.FAR_OFF:g} points off"
    return (
        f"{verdict}. Where the model is furthest off, it predicts {calibration.predicted:.1%}, and "
        f"{calibration.observed:.1%} have the outcome. Its Brier score is {calibration.brier:.3f}, against "
        f"{calibration.constant_brier:.3f} for giving everybody the same score. Lower is better."
    )


def _undetermined(comparison: Comparison, arm: Arm) -> Iterator[str]:
    info, ratios = comparison.info, comparison.impact_ratios[arm.id]
    if small := [each.group for each in ratios if not each.is_counted]:
        count = counted(len(small), "group")
        yield f"Nothing is known of {count} of under {comparison.view.min_count:,} people: {text.some_of(small)}."
    if unclear := [each.group for each in impact.judged(comparison, ratios, FourFifths.UNCLEAR)]:
        yield f"These groups may pass or fail the four-fifths rule: {text.some_of(unclear)}."
    yield from _single_runs(comparison, arm)
    if findings := findings_for(comparison, arm):
        yield from _unclear_changes(findings)
    if not info.has_outcome:
        yield "No outcome is recorded, so no decision can be called right or wrong."
    for other in comparison.arms:
        if other.missing:
            yield f"There is no comparison with {other.mention}, which had not been trained when this was written."
    if info.can_measure_every_row and not info.is_out_of_fold:
        yield "Only a fifth of the rows was measured. Measuring every row would about halve each group's interval."


def _single_runs(comparison: Comparison, arm: Arm) -> Iterator[str]:
    """The ratios are those of an average run, and what is released is one run."""
    ratios, by_run = comparison.impact_ratios[arm.id], comparison.metrics[arm.id].values("favourable_rate")
    above = [ratios.index(each) for each in impact.judged(comparison, ratios, FourFifths.ABOVE)]
    if len(by_run) > 1 and above:
        reference = [each.is_reference for each in ratios].index(True)
        lowest = np.nanmin(ratio_of(by_run[:, above], by_run[:, [reference]]))
        yield (
            f"A released model is one run, and the ratios are means over {len(by_run)} runs. Among the groups that "
            f"pass, the lowest ratio in any one run is {impact.written(lowest)}."
        )


def _unclear_changes(findings: Findings) -> Iterator[str]:
    if not findings.may_name_groups:
        yield headline.WHY_NO_GROUP
        return
    changes = findings.group_changes
    unclear = changes[(changes["metric"] == findings.rate) & changes["counted"] & (changes["direction"] == 0)]
    if len(unclear):
        reach = phrases.within(float(unclear[["low", "high"]].abs().max(axis=1).max()), is_rate=True)
        share = f"the share {findings.comparison.view.terms.favourable}"
        yield f"In {counted(len(unclear), 'group')}, {share} is only known to stay {reach}."
    gaps = [GAPS[gap].subject for gap, verdict in findings.verdicts.items() if verdict.outcome is GapOutcome.UNCLEAR]
    if gaps and findings.comparison.info.has_outcome:
        yield f"It is not clear whether the gap between groups changes in {text.join_with_and(gaps)}."
