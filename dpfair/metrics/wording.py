"""Metrics under a user's own names for the two decisions, and which way each is good for a group."""

from collections.abc import Iterable

from dpfair.metrics.definitions import METRICS_AND_GAPS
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


def in_sentence(metric: str, terms: DecisionTerms) -> str:
    """Return a rate's name as it stands inside a sentence."""
    name = label(metric, terms)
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
