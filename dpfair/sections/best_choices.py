"""The strongest privacy that keeps AUC and a gap within the user's bounds, as a sentence and two charts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dpfair.charts import best_choices as charts
from dpfair.charts.best_choices import STANDING_MARKS, Standing
from dpfair.charts.palette import RING
from dpfair.metrics import wording
from dpfair.metrics.definitions import format_metric
from dpfair.sections import captions, cautions, page_parts, phrases
from dpfair.sections.blocks import Block, Chart, Details, Legend, LegendEntry, Notice, Paragraph
from dpfair.study.tradeoffs import Choices

FLATTERS_ITSELF = "A choice made on test figures flatters itself: expect less on new people."


def sentence(choices: Choices) -> str:
    if choices.points.empty:
        return "No stored setting can be judged, because this gap is undefined under this view."
    subject = wording.gap_subject(choices.gap.removesuffix("_gap"), choices.comparison.view.terms)
    bounds = (
        f"keeps AUC above {choices.min_auc:g} and the gap in {subject} below "
        f"{format_metric(choices.max_gap, choices.gap)}"
    )
    if choices.best is None:
        return f"No stored private setting {bounds}."
    return f"The strongest privacy that {bounds} is ε = {choices.best['epsilon']:.3g}."


def about_best(choices: Choices) -> list[Block]:
    """Say which setting the best choice is, and what speaks against it."""
    if (best := choices.best) is None:
        return []
    values = f"AUC {best['auc']:.3f} and a gap of {format_metric(best['gap'], choices.gap)}"
    setting = f"At ε = {best['epsilon']:.3g}, it has {values}. Its setting is {phrases.describe_arm(best['arm'])}."
    return [Paragraph(setting), cautions_about_best(choices)]


def cautions_about_best(choices: Choices) -> Notice:
    if choices.best is None:
        return Notice([])
    alone = replace(choices.comparison, arms=[replace(choices.best["arm"], name="This choice")])
    return cautions.folded(cautions.about_models(alone))


def against_epsilon(choices: Choices, runs: int, max_delta: float) -> Chart:
    table, view = _table(choices), choices.comparison.view
    return Chart(
        lambda font_size: charts.against_epsilon(table, _bounds(choices), choices.gap, view.terms, font_size),
        columns=2,
        caption=f"One mark for each stored setting with {runs} runs, the network (Study or Improved) and the inputs of "
        f"your setting, and δ at most {max_delta:g}. {FLATTERS_ITSELF} {captions.decisions(view)}.",
        legend=_legend(choices, set(table["standing"]) - {Standing.NO_PRIVACY}),
        download=page_parts.download(choices.comparison.info, "pareto", table, captions.decisions(view)),
    )


def pareto_front(choices: Choices) -> Details:
    chart = Chart(
        lambda font_size: [charts.auc_against_gap(_table(choices), _bounds(choices), choices.gap)],
        caption="The line is the Pareto front: the private settings that no other beats in both AUC and the gap.",
        legend=_legend(choices, set(_standings(choices))),
    )
    return Details("AUC against the gap", [chart])


def _standings(choices: Choices) -> np.ndarray:
    points = choices.points
    return np.select(
        [np.isinf(points["epsilon"]), points["collapsed"], choices.are_within],
        [Standing.NO_PRIVACY.value, Standing.COLLAPSED.value, Standing.WITHIN.value],
        Standing.OUTSIDE.value,
    )


def _table(choices: Choices) -> pd.DataFrame:
    chosen = choices.points.index == (None if choices.best is None else choices.best.name)
    return page_parts.with_settings(choices.points).assign(standing=_standings(choices), chosen=chosen)


def _bounds(choices: Choices) -> pd.DataFrame:
    return pd.DataFrame({"auc": [choices.min_auc], "gap": [choices.max_gap]})


def _legend(choices: Choices, shown: set[str]) -> Legend:
    entries = [LegendEntry(mark, each, "") for each, mark in STANDING_MARKS.items() if each in shown]
    if choices.best is not None:
        entries.insert(0, LegendEntry(RING, "The choice", phrases.describe_arm(choices.best["arm"])))
    return Legend(entries, small_print=captions.decisions(choices.comparison.view))
