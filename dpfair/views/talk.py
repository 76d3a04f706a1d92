"""The slides of the talk that Present mode gives. Each has the Overview's own sentence, one picture, and its basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Role, TrainedArm
from dpfair.analysis.choice import Choices
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.findings import Findings
from dpfair.analysis.remedies import Remedies
from dpfair.charts import groups as charts
from dpfair.charts.palette import BLUE
from dpfair.charts.panels import Panel
from dpfair.metrics import definitions
from dpfair.privacy.receipt import Receipt
from dpfair.text import counted
from dpfair.views import checks, choice, constraint, headline, parts, phrases, privacy, remedies, tradeoffs
from dpfair.views.blocks import Chart, Legend, Notice, Tone

_MOST_ROWS = 10
_COST_METRICS = ("accuracy", "auc")


@dataclass(frozen=True)
class Slide:
    sentences: Sequence[str]
    chart: Chart
    basis: str
    cautions: Sequence[Notice] = ()


def question(comparison: Comparison) -> Slide:
    """Show how the groups' outcomes differ before there is any model."""
    info, table = comparison.info, parts.favourable_outcomes(comparison)
    large = table[table["n"] >= comparison.view.min_count]
    shown = (table if large.empty else large).nlargest(_MOST_ROWS, "n").sort_values("share")
    outcome = headline.outcomes(comparison)[not comparison.view.terms.favours_positive]
    low, high = (
        f"{100 * row['share']:.0f} in 100 {phrases.members(comparison, row['group'])}"
        for row in (shown.iloc[0], shown.iloc[-1])
    )
    sentences = [
        f"In this data, {high} {outcome}, but only {low}." if len(shown) > 1 else f"In this data, {low} {outcome}."
    ]
    if info.is_trainable:
        sentences.append(
            "A model predicts this. Privacy hides each person in its training data, and a smaller ε hides them better. "
            "Does that cost every group the same?"
        )
    bars = shown.assign(
        label=shown["group"] + shown["n"].map(" ({:,})".format), text=shown["share"].map("{:.0%}".format), colour=BLUE
    )
    chart = Chart(
        lambda font_size: [charts.bars(bars, f"Share who {outcome}", font_size)],
        f"A bar for each group's share of people who {outcome}.",
        caption=f"The number in brackets is the group's size. {_left_out(len(table) - len(shown))}",
    )
    return Slide(sentences, chart, f"{info.about.source}.")


def cost(findings: Findings, stops: Sequence[TrainedArm]) -> Slide:
    """Show accuracy and AUC at these stops of the ε slider or, with none, as a bar for each model."""
    comparison = findings.comparison
    if stops:
        series = {stops[0].setting.preset: stops, Role.BASELINE: [findings.baseline]}
        chart = replace(tradeoffs.against_epsilon(comparison, series, findings.arm, _COST_METRICS), download=None)
    else:
        chart = _cost_bars(findings)
    sentences = [headline.cost(findings), *constraint.costs_of(comparison, findings.arm)]
    return Slide(sentences, chart, phrases.basis(comparison, findings.arm), checks.one_line_each(comparison))


def _cost_bars(findings: Findings) -> Chart:
    comparison, marks = findings.comparison, parts.palette(findings.comparison)

    def panel(metric: str, font_size: int) -> Panel:
        values = [metrics.mean(metric) for metrics in (findings.before, findings.after)]
        table = pd.DataFrame({"label": marks.names, "share": values, "colour": [mark.colour for mark in marks.marks]})
        before, after = (definitions.format_metric(value, metric) for value in values)
        table["text"] = [before, f"{after} ({phrases.signed(values[1] - values[0], metric != 'auc')})"]
        title = (
            f"{definitions.label_of(metric, comparison.view.terms)}: {definitions.gloss(metric, comparison.view.terms)}"
        )
        return charts.bars(table, title, font_size)

    return Chart(
        lambda font_size: [panel(metric, font_size) for metric in _COST_METRICS],
        "Bars of each model's accuracy and AUC.",
        columns=2,
    )


def who_pays(findings: Findings) -> Slide:
    """Show each group's change in the rates that the sentences are about."""
    comparison, found = findings.comparison, findings.who_pays
    metrics = [found.bound.metric] if found and found.bound and not found.uneven else []
    metrics = list(dict.fromkeys([*metrics, *(each.metric for each in (found.named if found else []))])) or [
        findings.rate
    ]
    names = parts.most_telling(
        comparison, findings.arm, _MOST_ROWS, [each.group for each in found.named] if found else []
    )
    tables = [parts.marked_changes(findings, metric, [(comparison, names)]) for metric in metrics]
    palette, terms = parts.palette(comparison), comparison.view.terms

    tones = {Tone.GOOD if sign > 0 else Tone.BAD for table in tables for sign in table["tone"] if sign}

    def panels(font_size: int) -> list[Panel]:
        return [
            charts.changes(
                table, metric, palette, terms, font_size, parts.reach_of(table), is_slide=True, shows_names=not at
            )
            for at, (metric, table) in enumerate(zip(metrics, tables, strict=True))
        ]

    caption = [
        f"A mark is a change from {findings.baseline.mention}, in points. If its line crosses 0, it may be chance.",
        parts.about_bound(parts.drawn_bound(findings, metrics[0])),
        "" if all(table["counted"].all() for table in tables) else phrases.hollow_marks(comparison.view),
        _left_out(len(comparison.grouping.names) - len(names)),
    ]
    chart = Chart(
        panels,
        f"The change in each group's {parts.named(metrics, comparison)}. The sentences above give its main figures.",
        columns=len(metrics),
        caption=" ".join(filter(None, caption)),
        legend=Legend([], {tone: words for tone, words in parts.BANDS.items() if tone in tones}),
    )
    sentences = [headline.who_pays(findings), *headline.error_shift(findings)]
    return Slide(sentences, chart, phrases.basis(comparison, findings.arm), checks.one_line_each(comparison))


def what_it_buys(answer: Answer, receipt: Receipt) -> Slide:
    statement, chart = privacy.what_privacy_buys(answer, receipt)
    warning = Notice(privacy.weaknesses(receipt, answer.info), "The guarantee is weaker than ε suggests.")
    basis = f"The model spends ε {receipt.epsilon:.3g}. No decision rule changes these figures."
    if len(statement.sentences) > 1:
        basis += f" Our attack was measured on all {answer.info.rows:,} rows."
    return Slide(statement.sentences, chart, basis, [warning])


def remedy(lineup: Remedies, of: Answer) -> Slide:
    """``of`` is what the other slides show. Where the remedy is not stored for that, the slide says so."""
    basis, cautions = phrases.basis(lineup.shown, lineup.no_remedy), [remedies.other_rule(lineup)]
    if of.selected.setting and (lineup.shown.info, lineup.no_remedy.setting) != (
        of.info,
        of.selected.setting.unconstrained,
    ):
        summary = "This slide has another setting or other rows than the rest, because the remedy is stored only so."
        cautions.append(Notice([basis], summary))
    return Slide(
        remedies.of_constraint(lineup), remedies.remedies_chart(lineup, with_thresholds=False), basis, cautions
    )


def best_choice(choices: Choices) -> Slide:
    basis = phrases.basis(choices.comparison)
    return Slide(choice.sentences(choices), choice.against_epsilon(choices), basis, [choice.cautions(choices)])


def _left_out(groups: int) -> str:
    return f"The chart leaves out {counted(groups, 'other group')}." if groups else ""
