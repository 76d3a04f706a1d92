"""How scores are looked at: the rows measured, the decision rule and the groups. None of it changes a stored run."""

from dataclasses import dataclass, replace

from dpfair.errors import SettingError
from dpfair.settings.option import HasOptions, Option, option_field, options_of

POSITIVE, NEGATIVE = "positive", "negative"


@dataclass(frozen=True)
class DecisionTerms:
    """By default the favourable decision is to be selected, and the words are those of the fairness literature."""

    favours_positive: bool = True
    favourable: str = "selected"
    unfavourable: str = "not selected"

    @property
    def are_default(self) -> bool:
        return self == DecisionTerms()

    @property
    def positive(self) -> str:
        """The name of the decision for a person who is predicted to have the outcome."""
        return self.favourable if self.favours_positive else self.unfavourable

    @property
    def negative(self) -> str:
        return self.unfavourable if self.favours_positive else self.favourable

    def favourable_rate(self, selection_rate: float) -> float:
        return selection_rate if self.favours_positive else 1 - selection_rate

    def selection_rate(self, favourable_rate: float) -> float:
        return self.favourable_rate(favourable_rate)  # the map is its own inverse


TEST_ROWS, EVERY_ROW = "test", "all"
EVALUATE_ON = Option(
    "evaluate_on",
    str,
    TEST_ROWS,
    "Measured on",
    "Test rows are a fifth of the data. Measuring every row, by cross-validation, trains five times as many models "
    "and halves each group's margin of error.",
    choices={TEST_ROWS: "Test rows", EVERY_ROW: "Every row"},
    noun="The rows to evaluate on",
)
BASELINE = Option(
    "baseline",
    str,
    "baseline",
    "Compare with",
    "The model that all others are compared with: the network without privacy, your current model, boosted trees, "
    "or your setting with the columns that it drops.",
    choices={
        "baseline": "Model without privacy",
        "incumbent": "Current model",
        "boosted_trees": "Boosted trees",
        "all_inputs": "Model with all inputs",
    },
    noun="The baseline",
)


EXTRA_ARMS = Option(
    "arms",
    str,
    None,
    "Also show",
    "More models to show, separated by commas: baseline, baseline_dp, tuned_dp, boosted_trees, incumbent, "
    "unconstrained, all_inputs, not_monotone. Score columns between your first and last are numbered from 0.",
)
MAX_TOTAL_EPSILON = Option(
    "max_total_epsilon",
    float,
    None,
    "Cap on the total ε",
    "Refuse an export that would take the ε of all exports of these rows above this.",
    limits=(0, 1e6),
    noun="The cap on the total ε",
)
SCHEMA = Option("schema", str, None, "Schema", "For an export: a JSON file of public ranges and categories.")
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
        None, "Group by", "Form groups from this one sensitive column, instead of combining them all."
    )
    min_count: int = option_field(
        20,
        "Minimum count",
        "Gaps leave out any group whose rate is based on fewer rows than this.",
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
        "Which prediction is good for the person: positive (yes) by default, or negative (no), as for a loan default.",
        choices={POSITIVE: "Predicted yes", NEGATIVE: "Predicted no"},
        noun="The favourable decision",
    )
    favourable_name: str | None = option_field(
        None, "Favourable decision", "Your word for the good decision, such as approved or hired."
    )
    unfavourable_name: str | None = option_field(
        None, "Unfavourable decision", "Your word for the bad decision, such as declined."
    )
    reference: str | None = option_field(
        None,
        "Reference group",
        "Impact ratios divide by this group's rate. The default is the most favoured known group that has the "
        "minimum count and 2% of the rows.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("favourable_name", "unfavourable_name"):
            text = " ".join((getattr(self, name) or "").split())
            if len(text) > LONGEST_DECISION_NAME:
                raise SettingError(
                    f"A decision's name may have at most {LONGEST_DECISION_NAME} characters; got {len(text)}."
                )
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
        return f"{rule}{others}; gaps count groups with at least {self.min_count} people behind the rate"


@dataclass(frozen=True)
class Limits(HasOptions):
    """What a user will accept of a model."""

    min_auc: float | None = option_field(
        None, "Lowest AUC", "The lowest AUC that you accept.", limits=(0, 1), noun="The lowest AUC"
    )
    max_gap: float | None = option_field(
        None,
        "Largest gap",
        "The largest gap that you accept between two groups' selection rates, as in 0.1 for ten points.",
        limits=(0, 1),
        noun="The largest gap, as in 0.1 for ten points,",
    )
    min_ratio: float | None = option_field(
        None,
        "Lowest impact ratio",
        "The lowest impact ratio that you accept for any group, such as 0.8.",
        limits=(0, 1),
    )

    @property
    def given(self) -> dict[str, float]:
        return {name: bound for name, bound in vars(self).items() if bound is not None}


CHECK_OPTIONS = {name: replace(options_of(View)[name], default=None) for name in ("group_by", "min_count", "reference")}
"""The options of a view that an export saves for its checks. They have no default, so that the saved ones hold."""
