"""How scores are turned into decisions and groups. Nothing here needs training."""

from dataclasses import dataclass

from dpfair.errors import SettingError
from dpfair.settings.decisions import NEGATIVE, POSITIVE, DecisionTerms
from dpfair.settings.option import HasOptions, Option, option_field

EXTRA_ARMS = Option(
    "arms",
    str,
    None,
    "Also show",
    "More arms to show, with commas between: baseline, baseline_dp, tuned_dp, boosted_trees, incumbent and "
    "unconstrained. Your own middle scores count from 0.",
)
NAMING_OPTIONS = ("favourable", "favourable_name", "unfavourable_name")
"""Those of a view's options that a dataset can be stored with."""
LONGEST_DECISION_NAME = 24


@dataclass(frozen=True)
class View(HasOptions):
    """The decision rule and the grouping under which stored scores are looked at."""

    threshold: float = option_field(
        0.5, "Threshold", "A person is selected when their score is above this.", limits=(-1e15, 1e15)
    )
    match_selection_rate: bool = option_field(
        False,
        "Select equally many people",
        "Each model selects as many people as the one it is compared with, so a gap cannot narrow just by "
        "selecting more.",
        flag="--match-selection-rate",
        parameter="match",
    )
    group_by: str | None = option_field(
        None, "Group by", "One sensitive column to group by, in place of every combination of all of them."
    )
    min_count: int = option_field(
        20,
        "Minimum count",
        "A group enters a gap only when this many rows stand behind its rate.",
        limits=(1, 10_000_000),
    )
    approve: float | None = option_field(
        None,
        "Share to approve",
        "Each model gives the favourable decision to this share of people. It replaces the threshold.",
        limits=(0.001, 0.999),
        noun="The share to approve, as in 0.8 for 80%,",
    )
    favourable: str | None = option_field(
        None,
        "Good for the person",
        "Which prediction leads to the favourable decision: positive by default, and negative for an outcome such as "
        "defaulting on a loan.",
        choices={POSITIVE: "Predicted yes", NEGATIVE: "Predicted no"},
        noun="The favourable decision",
    )
    favourable_name: str | None = option_field(
        None, "Favourable decision", "What people with the favourable decision are called, such as approved or hired."
    )
    unfavourable_name: str | None = option_field(
        None, "Unfavourable decision", "What the other people are called, such as declined."
    )
    reference: str | None = option_field(
        None,
        "Reference group",
        "The group that impact ratios are taken against. By default it is the most favoured known group that reaches "
        "the minimum count and holds 2% of the rows.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("favourable_name", "unfavourable_name"):
            text = " ".join((getattr(self, name) or "").split())
            if len(text) > LONGEST_DECISION_NAME:
                raise SettingError(f"A decision's name may have {LONGEST_DECISION_NAME} characters; got {len(text)}.")
            object.__setattr__(self, name, text or None)

    @property
    def terms(self) -> DecisionTerms:
        """Once a user speaks of approving, or of a favourable no, "selected" would mislead."""
        favours_positive, good, bad = self.favourable != NEGATIVE, self.favourable_name, self.unfavourable_name
        if good or bad:
            return DecisionTerms(favours_positive, good or f"not {bad}", bad or f"not {good}")
        if self.approve or not favours_positive:
            return DecisionTerms(favours_positive, "approved", "declined")
        return DecisionTerms()

    @property
    def rate_to_select(self) -> float | None:
        """The selection rate that gives the share to approve, if there is one."""
        return self.terms.selection_rate(self.approve) if self.approve else None

    @property
    def matches_baseline(self) -> bool:
        return self.match_selection_rate and not self.approve

    def describe_rule(self) -> str:
        terms, rule = self.terms, f"threshold {self.threshold:g}"
        if self.approve:
            rule = f"{100 * self.approve:g}% {terms.favourable}"
        elif self.match_selection_rate:
            share = "selection rate" if terms.are_default else f"share {terms.favourable}"
            rule = f"same {share} as the baseline at {rule}"
        return rule

    def describe(self) -> str:
        """Return the decision rule and the minimum count in one line."""
        described = ("threshold", "match_selection_rate", "group_by", "min_count", "approve", "reference")
        others = self.describe_other_options((*described, *NAMING_OPTIONS))
        terms, rule = self.terms, self.describe_rule()
        if not terms.are_default:
            rule += f", where “{terms.favourable}” means predicted {'yes' if terms.favours_positive else 'no'}"
        return f"{rule}{others}; gaps count groups with at least {self.min_count} rows behind the rate"
