"""Checking whether a better private arm is at hand. If one is, the cost of privacy is overstated."""

from dataclasses import dataclass, replace

from dpfair.metrics import uncertainty
from dpfair.metrics.uncertainty import Change
from dpfair.study.arm import Arm
from dpfair.study.arm_settings import SAME_BUDGET, Role
from dpfair.study.comparison import Comparison

NOTABLE_AUC = 0.01
"""A lead of this much is reported even where the test rows are too few to make it clear."""


@dataclass(frozen=True)
class Defeat:
    """A private arm that spends no more than Tuned DP, and its lead in AUC."""

    tuned: Arm
    rival: Arm
    auc: Change


def defeat_of_tuned_dp(comparison: Comparison) -> Defeat | None:
    """Return the arm that beats Tuned DP by most. None if none does, or if Tuned DP's setting is not on show."""
    tuned = next((arm for arm in comparison.study_arms if arm.role is Role.TUNED_DP), None)
    if not tuned or not tuned.scores or not any(arm.setting == tuned.setting for arm in comparison.arms):
        return None
    defeats = []
    for rival in (*comparison.study_arms, *comparison.arms):
        if _is_rival(rival, tuned):
            pair = replace(comparison, arms=[tuned, replace(rival, name="rival")])
            before, after = pair.metrics.values()
            if after.mean("auc") > before.mean("auc"):
                lead = uncertainty.change(before, after, "auc")
                if lead.direction > 0 or lead.change >= NOTABLE_AUC:
                    defeats.append(Defeat(tuned, rival, lead))
    return max(defeats, key=lambda defeat: defeat.auc.change, default=None)


@dataclass(frozen=True)
class Saving:
    """An arm of the improved preset that spends no more than one of the study's, and clearly ranks better."""

    epsilon: float
    lead: Change
    """From the study's private arm to the improved one."""
    cost: float
    """The AUC that the improved arm loses against its own Baseline."""
    costs_less: bool
    """Whether that loss's whole interval lies below the one of the study's arm against the study's Baseline."""


def saving_by_improved(comparison: Comparison, name: str) -> Saving | None:
    """Return what the improved preset would save on this arm, if it is clearly ahead."""
    if not comparison.improved or not {name, comparison.baseline.name} <= comparison.metrics.keys():
        return None
    if comparison.baseline.role is not Role.BASELINE:
        return None
    its_baseline, private = comparison.improved
    arms = [comparison.arm(name), replace(private, name="private"), replace(its_baseline, name="its baseline")]
    before, after, baseline = Comparison(comparison.info, arms, comparison.view).metrics.values()
    lead = uncertainty.change(before, after, "auc")
    if lead.direction <= 0:
        return None
    own = uncertainty.change(baseline, after, "auc")
    of_study = uncertainty.change(comparison.metrics[comparison.baseline.name], comparison.metrics[name], "auc")
    assert private.receipt
    return Saving(private.receipt.epsilon, lead, -own.change, costs_less=own.low > of_study.high)


def _is_rival(arm: Arm, tuned: Arm) -> bool:
    """Say whether an arm is another private setting with the same inputs and a guarantee at least as strong."""
    assert tuned.setting and tuned.receipt
    if not (arm.scores and arm.setting and arm.receipt) or arm.setting == tuned.setting:
        return False
    return (
        arm.setting.with_sensitive == tuned.setting.with_sensitive
        and arm.receipt.epsilon <= SAME_BUDGET * tuned.receipt.epsilon
        and arm.receipt.delta <= tuned.receipt.delta
    )
