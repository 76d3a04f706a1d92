"""Charts of a search: every configuration that it tried, and which options mattered."""

import altair as alt
import pandas as pd

from dpfair.analysis.search import SEARCHED
from dpfair.charts import panels
from dpfair.charts.palette import BLUE, ORANGE
from dpfair.charts.panels import AltairChart
from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.training.options import SETTING_OPTIONS

_LABELS = {name: SETTING_OPTIONS[name].label for name in SEARCHED}
_KINDS = {False: "Without privacy", True: "With privacy"}
_COLOUR = alt.Color(
    "kind:N",
    scale=alt.Scale(domain=list(_KINDS.values()), range=[BLUE, ORANGE]),
    legend=alt.Legend(title=None, orient="top"),
)


def trials(table: pd.DataFrame, gap: str, min_auc: float) -> AltairChart:
    """Draw cross-validated AUC against a gap, with each winner as a diamond and each collapsed fit as a cross."""
    table = table[table["auc"] >= min_auc].assign(kind=table["private"].map(_KINDS), gap=table[gap])
    labels = {**_LABELS, "folds": "Folds", "collapsed": "Collapsed"}
    shown = [name for name in labels if name in table]
    tooltip = [alt.Tooltip(f"{name}:N", title=labels[name]) for name in shown]
    base = alt.Chart(table[[*shown, "kind", "auc", "gap", "winner"]], height=420).encode(
        x=alt.X(
            "gap:Q",
            axis=panels.value_axis(gap, title=METRICS_AND_GAPS[gap].label, tickCount=8),
            scale=alt.Scale(zero=False, nice=False, padding=14),
        ),
        y=alt.Y(
            "auc:Q",
            axis=panels.value_axis("auc", title="Cross-validated AUC", tickCount=6),
            scale=alt.Scale(zero=False, padding=24),
        ),
        tooltip=[alt.Tooltip("auc:Q", title="AUC", format=".4f"), *tooltip],
    )
    winners = base.transform_filter("datum.winner")
    return alt.layer(
        base.transform_filter("!datum.collapsed").mark_circle(size=28, opacity=0.5).encode(color=_COLOUR),
        base.transform_filter("datum.collapsed")
        .mark_point(shape="cross", angle=45, filled=True, size=70, opacity=0.8)
        .encode(color=_COLOUR),
        winners.mark_point(
            size=200, filled=True, opacity=1, shape="diamond", stroke="currentColor", strokeWidth=2
        ).encode(color=_COLOUR),
    )


def importance(table: pd.DataFrame) -> AltairChart:
    """Draw ``search.importance``, with a bar for each option and kind of search."""
    return (
        alt.Chart(table.assign(kind=table["private"].map(_KINDS), option=table["option"].map(_LABELS)), height=330)
        .mark_bar()
        .encode(
            x=alt.X(
                "loss:Q",
                axis=panels.value_axis(
                    "auc", title="AUC lost at the setting's worst value, all else tuned", tickCount=6
                ),
            ),
            y=alt.Y("option:N", sort="-x", axis=alt.Axis(title=None, ticks=False, domain=False)),
            yOffset=alt.YOffset("kind:N", sort=list(_KINDS.values())),
            color=_COLOUR,
            tooltip=[alt.Tooltip("loss:Q", format=".4f"), "best:N", "worst:N"],
        )
    )
