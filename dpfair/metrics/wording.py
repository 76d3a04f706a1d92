"""Metrics under a user's own names for the two decisions, and which way each is good for a group."""

from collections.abc import Iterable

from dpfair.metrics.definitions import GAPS, METRICS_AND_GAPS, gap_metric
from dpfair.settings.decisions import DecisionTerms


def shown(metric: str, terms: DecisionTerms) -> str:
    """Return the metric to show for this one. Where selected can mean declined, that is the favourable rate."""
    return "favourable_rate" if metric == "selection_rate" and not terms.are_default else metric


def all_shown(metrics: Iterable[str], terms: DecisionTerms) -> tuple[str, ...]:
    return tuple(shown(metric, terms) for metric in metrics)


def label(metric: str, terms: DecisionTerms) -> str:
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
        "accuracy": "decisions that are right",
        **{gap_metric(gap): f"between groups, in {gap_subject(gap, terms)}" for gap in GAPS},
    }.get(metric, "")


def gap_subject(gap: str, terms: DecisionTerms) -> str:
    """Return what the groups differ in, for one of ``GAPS``."""
    if gap == "demographic_parity" and not terms.are_default:
        return f"the share {terms.favourable}"
    return GAPS[gap].subject


def in_sentence(metric: str, terms: DecisionTerms) -> str:
    """Return a rate's name as it stands inside a sentence."""
    name = label(metric, terms)
    if metric not in ("auc", "auc_gap", "brier"):
        name = name[0].lower() + name[1:]
    return f"share {name}" if metric in ("fpr", "fnr") and not terms.are_default else name


def meaning(metric: str, terms: DecisionTerms) -> str:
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
    }
    return (change > 0) == favoured_by_a_rise.get(metric, True)
