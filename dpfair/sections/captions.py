"""The small print that stands under several tables and charts."""

from dpfair.data.dataset import DatasetInfo
from dpfair.settings.view import View
from dpfair.store.records import Study

SMALL_GROUP_MARK = "†"
HOW_TO_READ_GAPS = (
    "A gap is the highest group's value less the lowest's, averaged over runs. “Expected by chance” is the gap that "
    "sampling would show if all groups were alike. The rows behind each group's rate are in brackets."
)
HOW_TO_READ_CHANGES = (
    "Intervals allow for the luck of both test rows and runs. A change is easier to show in a large group, so a small "
    "one may lose more without being named."
)
HOW_TO_READ_MARKS = (
    "Marks are means over runs, thick lines their spread (±1 sd), thin lines 95% intervals. Test rows are in "
    "brackets. Hollow marks have too few rows behind them and are left out of the gaps."
)


def small_groups(view: View) -> str:
    """Explain the mark on a value that has too few rows behind it."""
    return f"{SMALL_GROUP_MARK} Fewer than {view.min_count} rows behind this value, so it is left out of the gaps."


def decisions(view: View) -> str:
    return f"Decisions: {view.describe()}"


def rows(info: DatasetInfo) -> str:
    """Say where the rows come from, which were measured, and what is predicted."""
    measured = f"{info.test_rows:,} test rows of {info.rows:,}" if info.train_rows else f"all {info.rows:,} rows"
    return f"{info.about.source}. Measured on {measured}. Predicts: {info.about.outcome}."


def search(info: DatasetInfo, study: Study) -> str:
    """Say which search chose a study's settings."""
    same_rows = study.tuned_fingerprint == info.fingerprint
    where = "these training rows" if same_rows else f"other rows ({study.tuned_on})"
    return f"The settings come from the {study.depth} search of {len(study.trials):,} configurations, on {where}."
