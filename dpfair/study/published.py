"""The metrics that the original study published, for each dataset and arm."""

from dpfair.metrics.definitions import gap_metric
from dpfair.study.arm_settings import STUDY_ROLES, Role

METRICS_REPORTED = {
    "overall_auc": "auc",
    **{gap: gap_metric(gap) for gap in ("auc", "demographic_parity", "equalized_odds", "precision")},
}
"""The study's columns: their keys in ``Study.fairlearn``, and in ``METRICS_AND_GAPS``."""
_PUBLISHED = {  # Baseline, Baseline + DP and Tuned DP, each in the order of METRICS_REPORTED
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
DATASETS = tuple(_PUBLISHED)


def published_metrics(dataset: str) -> dict[Role, dict[str, float]]:
    """Return each arm's published metrics under the keys of ``METRICS_REPORTED``; none for another dataset."""
    rows = zip(STUDY_ROLES, _PUBLISHED.get(dataset, ()), strict=False)
    return {role: dict(zip(METRICS_REPORTED, values, strict=True)) for role, values in rows}
