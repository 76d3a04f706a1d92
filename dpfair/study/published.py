"""The original study's figures, and where dpfair departs from it."""

import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.metrics.definitions import METRICS_AND_GAPS
from dpfair.store.records import Study
from dpfair.study.arms import ARM_KEYS

CITATION = (
    "de Oliveira, Kaplan, Mallat and Chakraborty, An Empirical Analysis of Fairness Notions under "
    "Differential Privacy (2023, arXiv 2302.02910)"
)
PROVENANCE = (
    "The published figures are quoted from the analysis script of a follow-up (Demelius et al., 2025, "
    "arXiv 2510.01744), not from the paper itself, and the order of their four gap columns is inferred."
)
METRICS_REPORTED = {
    "overall_auc": "auc",
    **{gap: f"{gap}_gap" for gap in ("auc", "demographic_parity", "equalized_odds", "precision")},
}
"""The study's columns: their keys in ``Study.fairlearn``, and in ``METRICS_AND_GAPS``."""
_THEIRS = {  # Baseline, Baseline + DP and Tuned DP, each in the order of FIGURES_REPORTED
    "adult": (
        (0.9056, 0.1264, 0.2750, 0.7845, 0.9400),
        (0.8476, 0.2226, 0.4683, 0.8005, 0.7567),
        (0.9005, 0.1841, 0.2375, 0.8000, 0.8000),
    ),
    "lsac": (
        (0.8343, 0.0435, 0.3064, 0.2548, 0.1688),
        (0.7755, 0.0422, 0.2007, 0.2853, 0.2202),
        (0.7962, 0.0575, 0.1687, 0.1975, 0.2197),
    ),
    "acs-income": (
        (0.8878, 0.2546, 0.4223, 0.4360, 0.3550),
        (0.8155, 0.3498, 0.6105, 0.8499, 0.7882),
        (0.8820, 0.2225, 0.2556, 0.3756, 0.4032),
    ),
    "acs-employment": (
        (0.8837, 0.3401, 0.4383, 0.5884, 0.5534),
        (0.8110, 0.3134, 0.5317, 0.6623, 0.4833),
        (0.8702, 0.2073, 0.3154, 0.2874, 0.2968),
    ),
}
DATASETS = tuple(_THEIRS)

DEPARTURES = (
    "Where the published text is silent, we use ε = 5 and δ = 1e-5 (the follow-up's values), 10 epochs, an "
    "80/20 split stratified by label, threshold 0.5, one output logit, and clip norm 1 for Baseline + DP.",
    "Every block is 64 wide. The authors' code uses the number of inputs, which is a setting here.",
    "Networks without privacy also train on Poisson batches, so that the arms differ in clipping and noise alone.",
    "The shipped searches try every configuration on one fold and the best tenth on all five; the study "
    "tried all on all five.",
    "Outside the comparison with the published figures, a group enters a gap only from a minimum count.",
    "The shipped ACS Employment results use New York adults, not the study's California rows.",
)
"""The Study page shows these, and a test holds docs/method.md to the same words."""


def title(info: DatasetInfo) -> str:
    return info.about.title + (" (other rows)" if info.about.stand_in else "")


def beside_ours(studies: list[tuple[DatasetInfo, Study]]) -> pd.DataFrame:
    """One row a dataset and arm; each cell is our figure, then the published one in brackets."""
    rows = []
    for info, study in studies:
        for arm, theirs in zip(ARM_KEYS, _THEIRS.get(info.about.name, ()), strict=False):
            if ours := study.fairlearn.get(arm):
                cells = {
                    METRICS_AND_GAPS[figure].label: f"{ours[key]:.3f} ({value:.3f})"
                    for (key, figure), value in zip(METRICS_REPORTED.items(), theirs, strict=True)
                }
                rows.append({"Dataset": title(info), "Arm": arm, **cells})
    return pd.DataFrame(rows)
