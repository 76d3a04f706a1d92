"""A search's configurations."""

import altair as alt
import pandas as pd

from dpfair.charts import theme
from dpfair.charts.theme import Chart
from dpfair.metrics.definitions import FIGURES

SETTINGS = {
    "learning_rate": "Learning rate",
    "optimizer": "Optimiser",
    "clip_norm": "Clip norm",
    "hidden_blocks": "Hidden blocks",
    "activation": "Activation",
    "dropout": "Dropout",
    "batch_size": "Batch size",
}
_KINDS = {False: "Without privacy", True: "With privacy"}
_COLOUR = alt.Color(
    "kind:N",
    scale=alt.Scale(domain=list(_KINDS.values()), range=[theme.BLUE, theme.ORANGE]),
    legend=alt.Legend(title=None, orient="top"),
)


def trials(table: pd.DataFrame, gap: str, least_auc: float) -> Chart:
    """Cross-validated AUC against a gap, with each search's winner ringed."""
    table = table[table["auc"] >= least_auc].assign(kind=table["private"].map(_KINDS), gap=table[gap])
    tooltip = [alt.Tooltip(f"{field}:N", title=words) for field, words in {**SETTINGS, "folds": "Folds"}.items()]
    base = alt.Chart(table[[*SETTINGS, "folds", "kind", "auc", "gap", "winner"]], height=420).encode(
        x=alt.X(
            "gap:Q",
            axis=theme.value_axis(gap, title=FIGURES[gap].label, tickCount=8),
            scale=alt.Scale(zero=False, padding=14),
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
    """For each setting, how far the best AUC falls when it is held at its worst value."""
    rows, auc = [], "auc" if table["folds"].nunique() == 1 else "first_fold_auc"  # like is compared with like
    for private, tried in table.groupby("private"):
        for field, words in SETTINGS.items():
            best = tried.groupby(field)[auc].max().dropna()
            if len(best) > 1:
                rows.append(
                    (_KINDS[bool(private)], words, best.max() - best.min(), str(best.idxmax()), str(best.idxmin()))
                )
    return (
        alt.Chart(pd.DataFrame(rows, columns=["kind", "setting", "loss", "best", "worst"]), height=330)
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
