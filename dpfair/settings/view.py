"""How scores are turned into decisions and groups. Nothing here needs training."""

from dataclasses import dataclass

from dpfair.settings.option import HasOptions, Option, option_field

EXTRA_ARMS = Option(
    "arms",
    str,
    None,
    "Also show",
    "More arms to show, with commas between: baseline_dp and tuned_dp. Your own middle scores count from 0.",
)


@dataclass(frozen=True)
class View(HasOptions):
    """The decision rule and the grouping under which stored scores are looked at."""

    threshold: float = option_field(
        0.5, "Threshold", "A person is selected when their score is above this.", limits=(-1e15, 1e15)
    )
    match_selection_rate: bool = option_field(
        False,
        "Same selection rate as the baseline",
        "Each arm selects as many people as the baseline does, so a gap cannot narrow just by selecting more.",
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

    def describe(self) -> str:
        """Return the decision rule and the minimum count in one line."""
        rule = f"threshold {self.threshold:g}"
        if self.match_selection_rate:
            rule = f"same selection rate as the baseline at {rule}"
        others = self.describe_other_options(("threshold", "match_selection_rate", "group_by", "min_count"))
        return f"{rule}{others}; gaps count groups with at least {self.min_count} rows behind the rate"
