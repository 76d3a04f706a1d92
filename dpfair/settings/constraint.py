"""Training towards parity: the notion, the groups, the gap that may remain, and the decision rule it holds at."""

from dataclasses import dataclass, replace

from dpfair.settings.option import HasOptions, option_field
from dpfair.settings.view import View

PARITY, EQUAL_OPPORTUNITY = "parity", "equal-opportunity"
NOTIONS = {PARITY: "Demographic parity", EQUAL_OPPORTUNITY: "Equal opportunity"}
TOLERANCE_STOPS = (0.0, 0.05, 0.1)


@dataclass(frozen=True)
class Constraint(HasOptions):
    notion: str = option_field(
        PARITY,
        "Train towards",
        "Parity evens out the groups' shares of favourable decisions. Equal opportunity does so among the people "
        "whose true outcome is the favourable one. It needs the improved network, and stays within the same ε.",
        choices=NOTIONS,
        keyword="constraint",
        noun="The constraint",
    )
    column: str | None = option_field(
        None,
        "Between",
        "One sensitive column whose groups are evened out, in place of every combination of all of them.",
        keyword="constrain_by",
    )
    tolerance: float = option_field(
        0.0,
        "Tolerance",
        "The gap that may remain.",
        flag_help="The gap that may remain, as in 0.05 for five points; 0 by default.",
        limits=(0, 0.5),
    )
    selection_rate: float | None = None
    """The share of people that the model is trained to select. With None, it is trained for threshold 0.5."""
    favours_positive: bool = True
    """Which outcome equal opportunity is about. Parity is the same either way, and leaves this True."""

    def for_view(self, view: View) -> "Constraint":
        """Return the constraint at a view's share to approve, and for its favourable outcome."""
        share = view.rate_to_select and round(view.rate_to_select, 9)
        return replace(
            self, selection_rate=share, favours_positive=self.notion == PARITY or view.terms.favours_positive
        )

    def holds_under(self, view: View) -> bool:
        """Say whether a view decides by the rule that this was trained for."""
        is_usual_threshold = view.threshold == View.threshold and not view.match_selection_rate
        return self == self.for_view(view) and (bool(view.approve) or is_usual_threshold)

    def describe_rule(self) -> str:
        rule = f"{100 * self.selection_rate:g}% predicted yes" if self.selection_rate else "threshold 0.5"
        return rule if self.favours_positive else f"{rule}, with no as the favourable outcome"

    def describe(self) -> str:
        by = f" by {self.column}" if self.column else ""
        within = f" within {100 * self.tolerance:g} points" if self.tolerance else ""
        return f"trained towards {NOTIONS[self.notion].lower()}{by}{within} at {self.describe_rule()}"
