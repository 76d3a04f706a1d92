"""Who is exposed: an attack's results for each group, as they are stored and as they are read. No row is in them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from dpfair.analysis.arms import Role, TrainedArm
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.metrics.scores import Grouping
from dpfair.privacy import attacks
from dpfair.privacy.attacks import Exposure
from dpfair.privacy.receipt import Receipt, best_auc, hit_rate
from dpfair.settings.setting import Setting
from dpfair.settings.view import View
from dpfair.store.results import Store
from dpfair.store.stored_form import Json

TOPIC = "one-sided-attacks"
_WEAKER_TOPIC = "attacks"
"""Where version 0.2 stored its attack, whose two-sided score finds too little in a private model."""
PRIVATE = "private"
NEXT_TO_NOTHING = 0.51
"""Below this AUC, a leak is too small to matter, even where there are rows enough to show it."""
_SLIGHT = 0.52
_FEWEST_ROWS = 10
"""Of a smaller group nothing is stored, since its figure would be nearly one person's."""


@dataclass(frozen=True)
class Bound:
    """The most that any attack can reach on the attacked models. With a given σ, half the rows spend another ε."""

    epsilon: float
    auc: float
    tpr_at_1pct_fpr: float


def summed_up(dataset: Dataset, when_in: np.ndarray, when_out: np.ndarray, receipt: Receipt | None) -> Json:
    """Attack every row, and return the aggregates to store: for everyone, and for each group of each grouping."""
    scores = np.stack(attacks.attack_scores(when_in, when_out))

    def exposure_of(rows: np.ndarray) -> Json:
        """A person's score is the mean of their rows'."""
        among = scores[..., rows]
        if people := dataset.people_among(rows):
            among = np.apply_along_axis(lambda each: np.bincount(people.of_row, each) / people.sizes, -1, among)
        return asdict(attacks.exposure(*among))

    groups = {}
    for column in (None, *dataset.info.sensitive):
        grouping = Grouping.by(dataset.info, column)
        shown_as = np.array(grouping.shown_as)[dataset.group_ids]
        for group in range(len(grouping.names)):
            rows = np.flatnonzero(shown_as == group)
            if dataset.units_among(rows) >= _FEWEST_ROWS and _key(grouping, group) not in groups:
                groups[_key(grouping, group)] = exposure_of(rows)
    bound = Bound(receipt.epsilon, best_auc(receipt), float(hit_rate(receipt, 0.01))) if receipt else None
    everyone = exposure_of(np.arange(len(dataset.labels)))
    return {"models": 2 * len(when_in), "everyone": everyone, "groups": groups, "bound": bound and asdict(bound)}


def _key(grouping: Grouping, group: int) -> str:
    """Name a group by the dataset's own groups in it, which stay the same when their labels change."""
    return ",".join(str(own) for own, shown in enumerate(grouping.shown_as) if shown == group)


def interval(exposure: Exposure, comparisons: int = 1) -> tuple[float, float]:
    """Return a 95% interval of the AUC, widened to hold for so many groups at once."""
    from scipy.special import stdtrit

    margin = float(stdtrit(exposure.rows - 1, 1 - 0.025 / comparisons)) * exposure.error
    return max(exposure.auc - margin, 0), min(exposure.auc + margin, 1)


@dataclass(frozen=True)
class AttackedArm:
    arm: TrainedArm
    models: int
    everyone: Exposure
    groups: dict[str, Exposure]
    """Those on show that reach the minimum count."""
    bound: Bound | None
    is_outdated: bool
    """It was attacked with the weaker score."""

    @property
    def leaks(self) -> bool:
        """Whether everyone together is clearly exposed, by enough to matter."""
        return self.everyone.auc >= NEXT_TO_NOTHING and interval(self.everyone)[0] > 0.5

    @property
    def is_near_blind(self) -> bool:
        """Whether the rows are enough to rule out more than a slight leak over everyone."""
        return interval(self.everyone)[1] < _SLIGHT

    @property
    def exposed_groups(self) -> list[str]:
        """Those that are, after allowing for all groups. The first is the one whose exposure is surely highest."""
        at_least = {name: interval(each, len(self.groups))[0] for name, each in self.groups.items()}
        clear = [name for name, each in self.groups.items() if each.auc >= NEXT_TO_NOTHING and at_least[name] > 0.5]
        return sorted(clear, key=lambda name: -at_least[name])


@dataclass(frozen=True)
class Attack:
    """The attack on Baseline, the boosted trees and a private setting. An arm that was not attacked is missing."""

    info: DatasetInfo
    attacked: dict[str, AttackedArm]
    """By "baseline", "boosted_trees" and "private"."""
    missing: list[TrainedArm]

    @property
    def settings(self) -> tuple[Setting, ...]:
        arms = (*(each.arm for each in self.attacked.values()), *self.missing)
        return tuple(arm.setting for arm in arms)

    @property
    def to_attack(self) -> list[TrainedArm]:
        """The arms that were not attacked, or only with the weaker score."""
        return [*self.missing, *(each.arm for each in self.attacked.values() if each.is_outdated)]

    @property
    def bound(self) -> Bound | None:
        return self.attacked[PRIVATE].bound if PRIVATE in self.attacked else None

    def is_protected(self, group: str | None) -> bool:
        """Say whether a group, or with None everyone, is clearly less exposed with privacy than under Baseline."""
        arms = self.attacked[Role.BASELINE], self.attacked[PRIVATE]
        plain, private = (arm.everyone if group is None else arm.groups[group] for arm in arms)
        return plain.auc - private.auc > 1.96 * float(np.hypot(plain.error, private.error))


def load_attack(store: Store, info: DatasetInfo, arms: Sequence[TrainedArm], view: View) -> Attack:
    """Read what is stored of the attack on Baseline, the boosted trees and a private arm, given in that order."""
    grouping, attacked, missing = Grouping.by(info, view.group_by), {}, []
    for key, arm in zip((Role.BASELINE, Role.BOOSTED_TREES, PRIVATE), arms, strict=True):
        current = store.setting_result(info, TOPIC, arm.setting)
        stored = current or store.setting_result(info, _WEAKER_TOPIC, arm.setting)
        if not stored:
            missing.append(arm)
            continue
        found = {name: stored["groups"].get(_key(grouping, at)) for at, name in enumerate(grouping.names)}
        groups = {name: Exposure(**each) for name, each in found.items() if each and each["rows"] >= view.min_count}
        bound = Bound(**stored["bound"]) if stored["bound"] else None
        everyone = Exposure(**stored["everyone"])
        attacked[str(key)] = AttackedArm(arm, stored["models"], everyone, groups, bound, is_outdated=not current)
    return Attack(info, attacked, missing)
