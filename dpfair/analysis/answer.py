"""An answer: the arms that a request comes to. Whatever is drawn from it has the same rows, rule and baseline."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.analysis.findings import Findings, findings_for
from dpfair.analysis.limits import LimitResult, judge_limits
from dpfair.analysis.request import Lineup, Request
from dpfair.data.dataset import DatasetInfo
from dpfair.settings.view import View
from dpfair.store.ledger import Ledger


@dataclass(frozen=True)
class Answer:
    """It holds what is stored now. An arm that is not trained has no scores, and lists the runs that it lacks."""

    request: Request | None
    """None for results that a user put side by side in Python."""
    all_arms: Comparison
    """Every arm that could be shown."""
    selected: Arm
    """The arm that was asked about."""
    attack: Attack | None = None
    """What is stored of the membership attack on the selected arm."""
    ledger: Ledger = field(default_factory=Ledger)
    features_every_arm: bool = False
    """Every arm on show gets findings, tables and a receipt, and not only the selected one."""

    @property
    def info(self) -> DatasetInfo:
        return self.all_arms.info

    @property
    def view(self) -> View:
        return self.all_arms.view

    @property
    def extra_arms(self) -> dict[str, Arm]:
        """Every arm but the baseline and the selected one, by its role or, for a user's own scores, its position."""
        others = [arm for arm in self.all_arms.arms[1:] if arm.id != self.selected.id]
        return {str(arm.role or position): arm for position, arm in enumerate(others)}

    @property
    def usual_extra_arms(self) -> list[str]:
        """The keys of the extra arms that are shown unasked: a user's own scores, and what a cost is taken from."""
        roles = Role.BASELINE, Role.UNCONSTRAINED, Role.ALL_INPUTS, Role.NOT_MONOTONE
        return [key for key, arm in self.extra_arms.items() if not arm.setting or arm.role in roles]

    @property
    def shown_extra_arms(self) -> list[str]:
        wanted = self.request.extra_arms if self.request else None
        return self.usual_extra_arms if wanted is None else [key for key in self.extra_arms if key in wanted]

    @cached_property
    def comparison(self) -> Comparison:
        """The arms on show. Only an Overview leaves any out."""
        if not self.request or self.request.lineup is not Lineup.OVERVIEW:
            return self.all_arms
        return self.all_arms.only(self.selected, *(self.extra_arms[key] for key in self.shown_extra_arms))

    @property
    def featured(self) -> list[Arm]:
        """The arms that get findings, tables and a receipt. The selected one is last."""
        others = [arm for arm in self.comparison.arms if arm.id != self.selected.id]
        return [*others, self.selected] if self.features_every_arm else [self.selected]

    @cached_property
    def all_findings(self) -> list[Findings]:
        """The findings of each featured arm that can be compared with the baseline."""
        return [found for arm in self.featured if (found := findings_for(self.comparison, arm))]

    @cached_property
    def limits(self) -> list[LimitResult]:
        """The selected arm against each of the request's limits."""
        return judge_limits(self.comparison, self.selected, self.request.limits) if self.request else []

    def grouped_by(self, column: str | None) -> "Answer":
        return replace(self, all_arms=self.all_arms.grouped_by(column))

    @property
    def findings(self) -> Findings | None:
        """What the selected arm costs against the baseline, and who pays, if both have scores."""
        return next((found for found in self.all_findings if found.arm.id == self.selected.id), None)
