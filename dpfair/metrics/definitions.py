"""Every metric and gap: how it is computed, and what it is called under a user's names for the two decisions.

A new one is an entry in ``METRICS`` or ``GAPS``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dpfair.metrics.group_counts import GroupCounts, ratio
from dpfair.settings.view import DecisionTerms


@dataclass(frozen=True)
class Metric:
    """A number that is computed for each group, and for everyone together."""

    label: str
    meaning: str
    value: Callable[[GroupCounts], np.ndarray]
    count: Callable[[GroupCounts], np.ndarray]
    """The rows behind the value, which the minimum count is held against."""
    is_rate: bool = True
    """A share of ``count`` rows, shown as a percentage."""


def _share(
    label: str,
    meaning: str,
    numerator: Callable[[GroupCounts], np.ndarray],
    count: Callable[[GroupCounts], np.ndarray],
    is_rate: bool = True,
) -> Metric:
    """Define a metric that is a sum over some rows divided by their count."""
    return Metric(label, meaning, lambda counts: ratio(numerator(counts), count(counts)), count, is_rate)


METRICS = {
    "fpr": _share(
        "False positive rate",
        "Of the people whose true outcome is no, the share that the model selects anyway.",
        lambda counts: counts.false_positives,
        lambda counts: counts.negatives,
    ),
    "fnr": _share(
        "False negative rate",
        "Of the people whose true outcome is yes, the share that the model misses.",
        lambda counts: counts.positives - counts.true_positives,
        lambda counts: counts.positives,
    ),
    "auc": Metric(
        "AUC",
        "How often the model ranks a true yes above a true no: 0.5 is a coin toss, 1 is perfect.",
        lambda counts: counts.auc,
        lambda counts: np.minimum(counts.negatives, counts.positives),
        is_rate=False,
    ),
    "selection_rate": _share(
        "Selection rate",
        "The share of people to whom the model says yes.",
        lambda counts: counts.selected,
        lambda counts: counts.rows,
    ),
    "accuracy": _share(
        "Accuracy",
        "The share of decisions that are right.",
        lambda counts: counts.true_positives + counts.negatives - counts.false_positives,
        lambda counts: counts.with_outcome,
    ),
    "precision": _share(
        "Precision",
        "Of the people selected, the share whose true outcome is yes.",
        lambda counts: counts.true_positives,
        lambda counts: counts.selected * counts.scores.has_outcome,
    ),
    "brier": _share(
        "Brier score",
        "The mean squared distance between score and outcome. Lower is better.",
        lambda counts: counts.squared_error,
        lambda counts: counts.with_outcome,
        is_rate=False,
    ),
    "flip_rate": _share(
        "Decision flips",
        "The chance that two runs of the same arm decide differently about one person.",
        lambda counts: counts.flips,
        lambda counts: counts.rows,
    ),
    "favourable_rate": _share(
        "Favourable rate",
        "The share of people who get the favourable decision.",
        lambda counts: counts.favoured,
        lambda counts: counts.rows,
    ),
}
LISTED_METRICS = tuple(key for key in METRICS if key != "favourable_rate")
"""Those that lists and tables offer. ``metric_to_show`` puts the favourable rate in the selection rate's place."""
HEADLINE_METRICS = ("fpr", "fnr", "auc", "selection_rate")


@dataclass(frozen=True)
class Gap:
    """The largest range over groups of any of ``metrics``."""

    name: str
    """As it stands inside a sentence, such as "demographic parity"."""
    meaning: str
    metrics: tuple[str, ...]
    subject: str
    """What the groups differ in, for a reader who does not know the name."""

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def label(self) -> str:
        return f"{self.title} gap"

    @property
    def is_rate(self) -> bool:
        return METRICS[self.metrics[0]].is_rate


GAPS = {
    "demographic_parity": Gap(
        "demographic parity",
        "The highest group's selection rate less the lowest group's.",
        ("selection_rate",),
        "selection rates",
    ),
    "equalized_odds": Gap(
        "equalized odds",
        "The range over groups of the false negative rate or of the false positive rate, whichever is larger.",
        ("fnr", "fpr"),
        "error rates",
    ),
    "auc": Gap("AUC", "The highest group's AUC less the lowest group's.", ("auc",), "AUC"),
    "precision": Gap(
        "precision", "The highest group's precision less the lowest group's.", ("precision",), "precision"
    ),
}


def gap_metric(gap: str) -> str:
    """Return a gap's key among the metrics, where "auc" is AUC itself and "auc_gap" its gap."""
    return f"{gap}_gap"


EQUAL_OPPORTUNITY_GAP = "equal_opportunity"
"""It is shown beside a constraint alone. Which rate it is about depends on the favourable outcome."""
METRICS_AND_GAPS: dict[str, Metric | Gap] = {
    **METRICS,
    **{gap_metric(name): gap for name, gap in GAPS.items()},
    gap_metric(EQUAL_OPPORTUNITY_GAP): Gap(
        "equal opportunity",
        "The range over groups of the share of favourable decisions, among people with the favourable outcome.",
        ("fnr",),
        "wrong refusals",
    ),
}
"""Every number that sums up a whole arm: each metric over everyone, and each gap."""
GAP_METRICS = tuple(map(gap_metric, GAPS))
SUMMARY_METRICS = ("auc", "selection_rate", *GAP_METRICS)
"""What every summary of an arm shows: a gap never stands without AUC and the selection rate beside it."""
DECISION_METRICS = tuple(key for key in SUMMARY_METRICS if key not in ("auc", "auc_gap"))
"""Those of the summary that depend on the decisions, and not on the ranking alone."""
WITHOUT_OUTCOME = ("selection_rate", "favourable_rate", "demographic_parity_gap")
"""Those that decisions alone define."""


def is_in_points(metric: str) -> bool:
    """Say whether one of ``METRICS_AND_GAPS`` is a difference of two rates, and so is in percentage points."""
    return isinstance(METRICS_AND_GAPS.get(metric), Gap) and METRICS_AND_GAPS[metric].is_rate


def format_metric(value: float, metric: str) -> str:
    """Write a rate as a percentage, a gap between rates in points, and anything else to three places."""
    if np.isnan(value):
        return "undefined"
    if is_in_points(metric):
        return f"{100 * value:.1f} points"
    return f"{value:.1%}" if METRICS_AND_GAPS[metric].is_rate else f"{value:.3f}"


def format_change(change: float, is_rate: bool) -> str:
    """Write a change with its sign and no unit: in percentage points for a rate, and otherwise to three places."""
    if np.isnan(change):
        return "undefined"
    return (f"{100 * change:+.1f}" if is_rate else f"{change:+.3f}").replace("-", "−")


def metric_to_show(metric: str, terms: DecisionTerms) -> str:
    """Return the metric to show for this one. Where selected can mean declined, that is the favourable rate."""
    return "favourable_rate" if metric == "selection_rate" and not terms.are_default else metric


def all_shown(metrics: Iterable[str], terms: DecisionTerms) -> tuple[str, ...]:
    return tuple(metric_to_show(metric, terms) for metric in metrics)


def label_of(metric: str, terms: DecisionTerms) -> str:
    """Return the name of one of ``METRICS_AND_GAPS``, for a heading."""
    if terms.are_default:
        return METRICS_AND_GAPS["selection_rate" if metric == "favourable_rate" else metric].label
    labels = {
        "favourable_rate": f"Share {terms.favourable}",
        "selection_rate": f"Share {terms.positive}",
        "fpr": f"Wrongly {terms.positive} (FPR)",
        "fnr": f"Wrongly {terms.negative} (FNR)",
    }
    return labels.get(metric, METRICS_AND_GAPS[metric].label)


def gloss(metric: str, terms: DecisionTerms) -> str:
    """Return two or three everyday words for a metric or a gap, to stand beneath its name."""
    positive, negative = ("selected", "passed over") if terms.are_default else (terms.positive, terms.negative)
    return {
        "fpr": f"wrongly {positive}",
        "fnr": f"wrongly {negative}",
        "auc": "how well it ranks",
        "selection_rate": f"share {positive}",
        "favourable_rate": f"share {terms.favourable}",
        "accuracy": "share of right decisions",
        **{gap_metric(gap): f"between groups, in {gap_subject(gap, terms)}" for gap in GAPS},
    }.get(metric, "")


def gap_subject(gap: str, terms: DecisionTerms) -> str:
    """Return what the groups differ in, for one of ``GAPS`` or for equal opportunity."""
    if gap == "demographic_parity" and not terms.are_default:
        return f"the share {terms.favourable}"
    return GAPS[gap].subject if gap in GAPS else "wrong refusals"


def in_sentence(metric: str, terms: DecisionTerms) -> str:
    """Return a rate's name as it stands inside a sentence."""
    name = label_of(metric, terms)
    if metric not in ("auc", "auc_gap", "brier"):
        name = name[0].lower() + name[1:]
    return f"share {name}" if metric in ("fpr", "fnr") and not terms.are_default else name


def meaning_of(metric: str, terms: DecisionTerms) -> str:
    if terms.are_default:
        return METRICS_AND_GAPS[metric].meaning
    meanings = {
        "favourable_rate": f"The share of people who are {terms.favourable}.",
        "selection_rate": f"The share of people who are {terms.positive}.",
        "fpr": f"Of the people whose true outcome is no, the share who are {terms.positive}. Lower is more accurate.",
        "fnr": f"Of the people whose true outcome is yes, the share who are {terms.negative}. Lower is more accurate.",
        "precision": f"Of the people who are {terms.positive}, the share whose true outcome is yes.",
        "demographic_parity_gap": f"The highest group's share {terms.favourable} less the lowest group's.",
    }
    return meanings.get(metric, METRICS_AND_GAPS[metric].meaning)


def is_gain(metric: str, change: float, terms: DecisionTerms) -> bool:
    """Say whether a group gains by a change in a rate: by more favourable decisions, right or wrong, or by accuracy."""
    favoured_by_a_rise = {
        "selection_rate": terms.favours_positive,
        "fpr": terms.favours_positive,
        "fnr": not terms.favours_positive,
        "brier": False,
        "flip_rate": False,
    }
    return (change > 0) == favoured_by_a_rise.get(metric, True)
