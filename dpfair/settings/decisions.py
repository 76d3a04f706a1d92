"""The two decisions: which of them is good for the person, and what each is called."""

from dataclasses import dataclass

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
