"""The screens of the talk that Present mode gives: each has a question, one computed sentence and one picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dpfair.analysis.arms import Role, TrainedArm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.analysis.findings import Findings
from dpfair.analysis.remedies import ConstraintEffect, Remedies
from dpfair.analysis.tradeoffs import Choices
from dpfair.charts import attack as attack_charts
from dpfair.charts import groups as group_charts
from dpfair.charts.palette import Palette
from dpfair.data.dataset import DatasetInfo
from dpfair.metrics import definitions
from dpfair.privacy.receipt import Receipt
from dpfair.text import counted
from dpfair.views import checks, constraint, headline, parts, phrases, privacy, remedies, tradeoffs
from dpfair.views.blocks import Chart, Notice

_MOST_ROWS = 12
_REACHES = (0.1, 0.2, 0.5, 1.0)
"""The axis of the changes ends at one of these few, so that it seldom moves with a slider."""
_COST_METRICS = ("accuracy", "auc")


@dataclass(frozen=True)
class Screen:
    sentence: str
    chart: Chart
    cautions: Sequence[Notice] = ()


def question(comparison: Comparison) -> Screen:
    """Show how the groups' outcomes differ before there is any model."""
    info, table = comparison.info, parts.favourable_outcomes(comparison)
    large = table[table["n"] >= comparison.view.min_count]
    shown = (table if large.empty else large).nlargest(_MOST_ROWS, "n").sort_values("share")
    outcome = headline.with_favourable_outcome(comparison)
    low, high = shown["share"].min(), shown["share"].max()
    sentence = f"In one group, {100 * low:.0f} people in 100 {outcome}; in another, {100 * high:.0f}."
    if info.is_trainable:
        sentence += " If the model that predicts this is made private, does every group pay the same?"
    chart = Chart(
        lambda font_size: [group_charts.outcomes(shown, f"Share who {outcome}", font_size)],
        caption=f"{_rows_left_out(len(table) - len(shown))}People are in brackets. {info.about.source}.",
    )
    return Screen(sentence, chart)


def cost(findings: Findings, stops: Sequence[TrainedArm]) -> Screen:
    """Show accuracy and AUC at these stops of the ε slider or, with none, run by run."""
    comparison = findings.comparison
    if stops:
        series = {stops[0].setting.preset: stops, Role.BASELINE: [findings.baseline]}
        chart = tradeoffs.against_epsilon(comparison, series, findings.arm, _COST_METRICS)
    else:
        chart = parts.run_chart(comparison, _COST_METRICS)
    sentence = f"{headline.cost(findings)} {constraint.costs_of(comparison, findings.arm)}".strip()
    return Screen(sentence, _with_rows(chart, comparison), checks.one_line_each(comparison))


def who_pays(findings: Findings) -> Screen:
    """Show each group's change in the rate that the sentence is about."""
    comparison, terms, loss = findings.comparison, findings.comparison.view.terms, findings.largest_loss
    metric = loss.metric if loss else findings.rate
    changes = findings.changes_in(metric).assign(arm=findings.arm.name, n=findings.before.group_sizes)
    shown = parts.rows_of(_most_telling(changes, loss.group if loss else ""), parts.groups_in_order(comparison))
    furthest = shown["change"].abs().max()
    reach = next((each for each in _REACHES if each > 1.2 * furthest), _REACHES[-1])
    side = "right" if definitions.is_gain(metric, -1, terms) else "left"
    palette = Palette.of([findings.arm])
    chart = Chart(
        lambda font_size: [group_charts.changes(shown, metric, palette, terms, font_size, reach, in_one_line=True)],
        caption=f"A group loses to the {side} of zero, against {findings.baseline.mention}. Lines are 95% intervals, "
        f"and ▲▼ a clear change. {_rows_left_out(len(changes) - len(shown))}",
    )
    return Screen(headline.who_pays(findings), _with_rows(chart, comparison), checks.one_line_each(comparison))


def _most_telling(changes: pd.DataFrame, named: str) -> pd.DataFrame:
    """Return as many groups as fit: the one that is named, those with a clear change, and then the largest."""
    judged = changes[changes["counted"]] if changes["counted"].any() else changes
    ranked = judged.assign(is_named=judged["group"] == named, is_clear=judged["direction"] != 0)
    return ranked.sort_values(["is_named", "is_clear", "n"], ascending=False).head(_MOST_ROWS)


def what_it_buys(receipt: Receipt, info: DatasetInfo, attack: Attack | None) -> Screen:
    """Show how many of the training rows the best possible attacker could find."""
    _, found = (bound.out_of_a_hundred for bound in privacy.attack_bounds(receipt))
    sentence = (
        f"At ε = {receipt.epsilon:.3g}, an attacker who wrongly picks 1 outside row in 100 can find at most {found} "
        "in 100 of the rows in the data. Without privacy, there is no such limit."
    )
    counts = {"Without privacy: no limit": 100, f"With privacy: at most {found} in 100": found}
    measured = privacy.what_privacy_buys(attack) if attack and attack.bound else ""
    chart = Chart(
        lambda font_size: attack_charts.side_by_side(counts, font_size),
        columns=2,
        caption=f"The filled dots are the most that any attacker could find, not what one did find. {measured}",
    )
    warnings = privacy.weaknesses(receipt, info)
    return Screen(sentence, chart, [Notice(warnings, "The guarantee is weaker than ε suggests.")] if warnings else [])


def remedy(lineup: Remedies, effect: ConstraintEffect) -> Screen:
    change = constraint.change(effect, remedies.what_is_trained(lineup))
    sentence = f"{change}. {constraint.costs(effect)}".strip()
    chart = remedies.remedies_chart(lineup, with_other_remedies=False)
    among = constraint.among(lineup.comparison, lineup.wanted)
    privacy = lineup.start.privacy.describe() if lineup.start.privacy else "no privacy"
    caption = f"This is at {privacy}, {among}. {chart.caption}"
    return Screen(sentence, replace(chart, caption=caption), [remedies.other_rule(lineup)])


def choice(choices: Choices, runs: int, max_delta: float) -> Screen:
    chart = tradeoffs.choices_against_epsilon(choices, runs, max_delta)
    chart = replace(chart, caption=f"Each mark is one trained setting. {tradeoffs.FLATTERS_ITSELF}")
    return Screen(tradeoffs.best_choice(choices), chart, [tradeoffs.cautions_about_best(choices)])


def _rows_left_out(count: int) -> str:
    return f"Not shown: {counted(count, 'group')}. " if count else ""


def _with_rows(chart: Chart, comparison: Comparison) -> Chart:
    return replace(chart, caption=f"{chart.caption.strip()} {phrases.measured_on(comparison.info)}.")
