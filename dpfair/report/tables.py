"""Figures as tables of text, the same on the screen, in the terminal and in documents."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import GAPS, HEADLINE_METRICS, METRICS, METRICS_AND_GAPS, SUMMARY_METRICS, format_metric
from dpfair.metrics.gap_groups import extremes
from dpfair.metrics.group_metrics import GroupMetrics, defined_mean
from dpfair.metrics.scores import Grouping
from dpfair.metrics.uncertainty import change, gap_expected_by_chance
from dpfair.report.notes import SMALL_MARK
from dpfair.study.comparison import Comparison
from dpfair.study.verdicts import interval_words, judge

_LINE = "\n"


def group_table(
    comparison: Comparison, name: str, metrics: Sequence[str] = (*HEADLINE_METRICS, "accuracy")
) -> pd.DataFrame:
    """One arm's means over runs: everyone, then each group."""
    arm = comparison.measured[name]
    parts = arm.overall, arm
    table = {
        "Group": [group for part in parts for group in part.grouping.names],
        "Rows": [f"{rows:,.0f}" for part in parts for rows in part.group_counts.rows[0]],
    }
    for key in metrics:
        table[METRICS[key].label] = [
            format_metric(value, METRICS[key].is_rate) + ("" if counted or np.isnan(value) else SMALL_MARK)
            for part in parts
            for value, counted in zip(defined_mean(part.values(key)), part.usually_counted(key), strict=True)
        ]
    return pd.DataFrame(table)


def arm_table(comparison: Comparison) -> pd.DataFrame:
    """One row an arm: every gap beside AUC and the selection rate."""
    rows = []
    for name, arm in comparison.measured.items():
        receipt = comparison.arm(name).receipt
        cells = {
            METRICS_AND_GAPS[key].label: format_metric(arm.mean(key), METRICS_AND_GAPS[key].is_rate)
            for key in SUMMARY_METRICS
        }
        rows.append({"Arm": name, "ε spent": f"{receipt.epsilon:.3g}" if receipt else "–", **cells})
    return pd.DataFrame(rows).drop(columns=[] if comparison.info.train_rows else "ε spent")


def gap_table(comparison: Comparison, name: str) -> pd.DataFrame:
    arm = comparison.measured[name]
    rows = [
        (
            gap.label,
            format_metric(arm.mean(f"{key}_gap"), gap.is_rate),
            format_metric(gap_expected_by_chance(arm, key), gap.is_rate),
            extremes(arm, key),
        )
        for key, gap in GAPS.items()
    ]
    return pd.DataFrame(rows, columns=["Gap", "Size", "Noise alone", "Between (rows)"])


def verdict_cells(before: GroupMetrics, after: GroupMetrics) -> dict[str, str]:
    """One row of a compact table of verdicts. Each cell has several lines."""
    levels = {
        METRICS[key].label: " → ".join(format_metric(arm.mean(key), METRICS[key].is_rate) for arm in (before, after))
        + f"\n{interval_words(change(before, after, key), METRICS[key].is_rate, _LINE)}"
        for key in ("auc", "selection_rate")
    }
    return levels | {
        GAPS[key].label: f"{verdict.words}\n{interval_words(verdict, GAPS[key].is_rate, _LINE)}"
        for key, verdict in judge(before, after).items()
    }


def claims_table(findings: pd.DataFrame) -> pd.DataFrame:
    """From ``claims.check``: one row a claim and one column a dataset."""
    cells = findings.assign(
        Claim=findings["Claim"] + "\n" + findings["Test"], cell=findings["Outcome"] + "\n" + findings["Evidence"]
    )
    table = cells.pivot(index="Claim", columns="Dataset", values="cell")
    return table.loc[cells["Claim"].unique(), cells["Dataset"].unique()].fillna("").reset_index()


def datasheet_table(info: DatasetInfo) -> pd.DataFrame:
    rows = [
        (name, f"{sum(cells):,}", f"{cells[1] / sum(cells):.1%}", f"{sum(test):,}")
        for name, cells, test in zip(Grouping.by(info).names, info.cells, info.test_cells, strict=True)
    ]
    base_rate = sum(positives for _, positives in info.cells) / info.rows
    everyone = ("Everyone", f"{info.rows:,}", f"{base_rate:.1%}", f"{info.test_rows:,}")
    return pd.DataFrame([everyone, *rows], columns=["Group", "Rows", "Base rate", "Test rows"])
