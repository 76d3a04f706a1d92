"""Groups and changes in everyday words, as in "Of 100 Black men who pass, 11 more are predicted to fail"."""

from dpfair.study.comparison import Comparison
from dpfair.study.findings import GroupChange

_INCOME = ("earn over $50,000", "earn $50,000 or less")
_OUTCOMES = {
    "adult": _INCOME,
    "lsac": ("pass", "fail"),
    "acs-income": _INCOME,
    "acs-employment": ("have a job", "have no job"),
}
"""For each built-in dataset, what people with and without the outcome do."""
_SEXES = {"Female": "women", "Male": "men"}
_ADJECTIVES = ("White", "Black", "Asian", "American Indian", "Mexican American", "Puerto Rican")
"""The values of a sensitive column that read well before "women", "men" and "people"."""


def members(comparison: Comparison, group: str) -> str:
    """Name a group's people, as in "Black men" or "people in the group “50 and over”"."""
    values = group.split(" · ")
    sexes, others = [each for each in values if each in _SEXES], [each for each in values if each not in _SEXES]
    if len(sexes) > 1 or len(others) > 1 or group in comparison.unknown_groups:
        return f"people in the group “{group}”"
    noun = _SEXES[sexes[0]] if sexes else "people"
    if not others:
        return noun
    return f"{others[0]} {noun}" if others[0] in _ADJECTIVES else f"{noun} in the group “{others[0]}”"


def with_favourable_outcome(comparison: Comparison) -> str:
    """Say what the people with the favourable outcome do, as in "pass"."""
    yes, no = _OUTCOMES.get(comparison.info.about.name, ("have the outcome yes", "have the outcome no"))
    return yes if comparison.view.terms.favours_positive else no


def out_of(share: float) -> tuple[str, str]:
    """Write a share's size as so many out of 100 or, where that would be under one, out of 1,000."""
    if abs(share) >= 0.0095:
        return f"{100 * abs(share):.0f}", "100"
    return (f"{1000 * abs(share):.0f}" if abs(share) >= 0.00095 else "under 1"), "1,000"


def change_in_people(comparison: Comparison, change: GroupChange) -> str:
    """Write a group's change in a rate as a sentence, without its full stop."""
    terms, outcomes = comparison.view.terms, _OUTCOMES.get(comparison.info.about.name)
    yes, no = (f"who {each}" for each in outcomes) if outcomes else ("whose outcome is yes", "whose outcome is no")
    positive, negative = terms.positive, terms.negative
    if outcomes and terms.are_default:
        positive, negative = (f"predicted to {each}" for each in outcomes)
    among, fate = {
        "fnr": (f" {yes}", negative),
        "fpr": (f" {no}", positive),
        "selection_rate": ("", positive),
        "favourable_rate": ("", terms.favourable),
        "accuracy": ("", "judged wrongly"),
    }[change.metric]
    is_more = (change.change < 0) if change.metric == "accuracy" else (change.change > 0)
    count, total = out_of(change.change)
    verb = "is" if count.removeprefix("under ") == "1" else "are"
    who = members(comparison, change.group)
    return f"Of {total} {who}{among}, {count} {'more' if is_more else 'fewer'} {verb} {fate}"
