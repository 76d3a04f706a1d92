"""A search's configurations."""

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.theme import Chart
from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.specs import label
from dpfair.study.search import SEARCHED

_KINDS = {False: "Without privacy", True: "With privacy"}
_COLOUR = alt.Color(
    "kind:N",
    scale=alt.Scale(domain=list(_KINDS.values()), range=[theme.BLUE, theme.ORANGE]),
    legend=alt.Legend(title=None, orient="top"),
)


def trials(table: pd.DataFrame, gap: str, least_auc: float) -> Chart:
    """Cross-validated AUC against a gap, with each search's winner ringed."""
    table = table[table["auc"] >= least_auc].assign(kind=table["private"].map(_KINDS), gap=table[gap])
    tooltip = [alt.Tooltip(f"{field}:N", title=label(field)) for field in (*SEARCHED, "folds")]
    base = alt.Chart(table[[*SEARCHED, "folds", "kind", "auc", "gap", "winner"]], height=420).encode(
        x=alt.X(
            "gap:Q",
            axis=theme.value_axis(gap, title=METRICS_AND_GAPS[gap].label, tickCount=8),
            scale=alt.Scale(zero=False, nice=False, padding=14),
        ),
        y=alt.Y(
            "auc:Q",
            axis=theme.value_axis("auc", title="Cross-validated AUC", tickCount=6),
            scale=alt.Scale(zero=False, padding=24),
        ),
        tooltip=[alt.Tooltip("auc:Q", title="AUC", format=".4f"), *tooltip],
    )
    winners = base.transform_filter("datum.winner")
    return alt.layer(
        base.mark_circle(size=28, opacity=0.5).encode(color=_COLOUR),
        winners.mark_point(
            size=200, filled=True, opacity=1, shape="diamond", stroke="currentColor", strokeWidth=2
        ).encode(color=_COLOUR),
    )


def importance(table: pd.DataFrame) -> Chart:
    """From ``search.importance``: a bar for each setting and kind of search."""
    return (
        alt.Chart(table.assign(kind=table["private"].map(_KINDS), setting=table["setting"].map(label)), height=330)
        .mark_bar()
        .encode(
            x=alt.X(
                "loss:Q",
                axis=theme.value_axis(
                    "auc", title="AUC lost at the setting's worst value, all else tuned", tickCount=6
                ),
            ),
            y=alt.Y("setting:N", sort="-x", axis=alt.Axis(title=None, ticks=False, domain=False)),
            yOffset=alt.YOffset("kind:N", sort=list(_KINDS.values())),
            color=_COLOUR,
            tooltip=[alt.Tooltip("loss:Q", format=".4f"), "best:N", "worst:N"],
        )
    )
