"""What a scorecard has learned, column by column, and what holding columns monotone costs it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dpfair import text
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.findings import findings_for
from dpfair.views import parts, phrases
from dpfair.views.blocks import Block, Chart, Details, Heading, Paragraph

if TYPE_CHECKING:
    from dpfair.charts.panels import Panel

_MOST_AT_FIRST, _MOST_FOLDED = 6, 24


def cost_of_monotone(answer: Answer) -> list[Block]:
    arm, free = answer.selected, next((each for each in answer.all_arms.arms if each.role is Role.NOT_MONOTONE), None)
    if not (free and arm.setting and (findings := findings_for(replace(answer.all_arms, arms=[free, arm]), arm))):
        return []
    columns, auc = text.join_with_and(list(map(text.quoted, arm.setting.directions))), findings.auc
    return [
        Paragraph(
            f"Holding {columns} monotone takes the scorecard's AUC from {auc.before:.3f} to {auc.after:.3f} (95% "
            f"interval of the change: {phrases.interval(auc, is_rate=False)}). It costs no ε."
        )
    ]


def shapes(answer: Answer, with_the_rest: bool = True) -> list[Block]:
    """Draw the columns that matter most to the first scorecard, so that their order stays when the others change."""
    arms = [arm for arm in answer.comparison.arms if arm.shapes]
    if not arms:
        return []
    spreads = {name: shape["spread"] for arm in reversed(arms) for name, shape in arm.shapes[0].items()}
    names = sorted(spreads, key=lambda name: -spreads[name])[: _MOST_AT_FIRST + _MOST_FOLDED]
    tables = {name: _table(arms, name) for name in names}
    every = pd.concat(tables.values())
    reach = min(math.floor(every["low"].min()), -1), max(math.ceil(every["high"].max()), 1)
    shown = replace(answer.comparison, arms=arms)
    palette, outcome = parts.palette(answer.comparison), answer.info.about.outcome

    def chart(chosen: Sequence[str]) -> Chart:
        def panels(font_size: int) -> list[Panel]:
            from dpfair.charts.shapes import shape

            headings = zip(chosen, text.shortened(chosen, 24), strict=True)
            return [
                shape(tables[name], names.index(name), heading, palette, reach, font_size) for name, heading in headings
            ]

        return Chart(panels, "What each value of a column adds to the log-odds, under each scorecard.", columns=3)

    legend = parts.legend(answer.comparison)
    first = replace(
        chart(names[:_MOST_AT_FIRST]),
        caption=f"A value above 0 makes the outcome “{outcome}” likelier than the column's average does. A band runs "
        "from the lowest run to the highest.",
        help="The unit is the log-odds. The charts leave out the highest and the lowest 1% of a number, its blanks, "
        "and all but the commonest categories.",
        legend=replace(legend, entries=[each for each in legend.entries if each.name in [arm.name for arm in arms]]),
        download=parts.download(shown, "scorecard", lambda: every.drop(columns="label")),
    )
    rest = names[_MOST_AT_FIRST:] if with_the_rest else []
    more = [Details(text.counted(len(rest), "more column"), [chart(rest)])] if rest else []
    return [Heading("What the scorecard has learned"), first, *more]


def _table(arms: Sequence[Arm], name: str) -> pd.DataFrame:
    tables = []
    for arm in (each for each in arms if name in each.shapes[0]):
        at, adds = arm.shapes[0][name]["at"], np.array([run[name]["adds"] for run in arm.shapes])
        is_number = not isinstance(at[0], str)
        columns = (
            {"label": [f"{value:,.6g}" for value in at], "at": at} if is_number else {"label": text.shortened(at, 16)}
        )
        ends = {"adds": adds.mean(axis=0), "low": adds.min(axis=0), "high": adds.max(axis=0)}
        tables.append(pd.DataFrame({"arm": arm.name, "column": name, "value": list(map(str, at)), **columns, **ends}))
    return pd.concat(tables, ignore_index=True)
