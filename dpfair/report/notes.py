"""The small print under tables and charts, the same on the screen, in the terminal and in documents."""

from dpfair.data.dataset import DatasetInfo
from dpfair.store.records import Study
from dpfair.study.comparison import Comparison

SMALL_MARK = "†"
VERDICTS = (
    "A gap is the highest group's figure less the lowest's, averaged over runs. “Noise alone” is the gap that "
    "sampling would show if all groups were alike. Intervals allow for the luck of both test rows and runs. "
    "A change is easier to show in a large group, so a small one may lose more without being named."
)
MARKS = (
    "Marks are means over runs, thick lines their spread (±1 sd), thin lines 95% intervals. Test rows are in "
    "brackets. Hollow marks have too few rows behind them and are left out of the gaps."
)


def small_groups(comparison: Comparison) -> str:
    return (
        f"{SMALL_MARK} Fewer than {comparison.view.min_count} rows behind this figure, so it is left out of the gaps."
    )


def rows(info: DatasetInfo) -> str:
    measured = f"{info.test_rows:,} test rows of {info.rows:,}" if info.train_rows else f"all {info.rows:,} rows"
    return f"{info.about.source}. Measured on {measured}; yes means: {info.about.outcome}."


def search(info: DatasetInfo, study: Study) -> str:
    rows = "these training rows" if study.tuned_fingerprint == info.fingerprint else f"other rows ({study.tuned_on})"
    return f"The settings come from the {study.depth} search of {len(study.trials):,} configurations, on {rows}."
