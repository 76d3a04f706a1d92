"""The rule by which an exported model decides: whether a view gives a usable one, and its cut-off."""

import numpy as np

from dpfair.engine import cut_off
from dpfair.engine.runs import RunPlan
from dpfair.errors import SettingError
from dpfair.privacy.releases import CUT_OFF, CUT_OFF_COUNTS
from dpfair.settings.decisions import NEGATIVE, POSITIVE
from dpfair.settings.presets import IMPROVED
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.store.exports import CutOff


def check_rule(setting: Setting, view: View) -> None:
    """Raise ``SettingError`` if a model would decide by another rule than its constraint was trained for."""
    if setting.constraint and not setting.constraint.holds_under(view):
        raise SettingError(
            f"The constraint holds at {setting.constraint.describe_rule()}, and the export would decide at "
            f"{view.describe_rule()}. Leave the threshold at 0.5, or give a share to approve."
        )


def pays_for_cut_off(setting: Setting, view: View) -> bool:
    """Say whether an export's receipt has a release for its cut-off."""
    return bool(view.approve and setting.privacy) and setting.preset == IMPROVED


def find_cut_off(train_logits: np.ndarray, plan: RunPlan, view: View) -> CutOff:
    """Return the stated threshold, or else find the score that gives the share to approve."""
    from scipy.special import expit

    from dpfair.engine.random_streams import SecureRandomStreams  # loads torch

    terms, is_within_epsilon = view.terms, pays_for_cut_off(plan.setting, view)
    if not view.rate_to_select:
        score = view.threshold
    elif is_within_epsilon:
        noise = plan.noise_on(CUT_OFF) * SecureRandomStreams().normal((CUT_OFF_COUNTS,))
        score = float(expit(cut_off.from_noisy_counts(train_logits, view.rate_to_select, noise)))
    else:
        score = float(expit(cut_off.exact(train_logits, view.rate_to_select)))
    side = POSITIVE if terms.favours_positive else NEGATIVE
    return CutOff(score, side, terms.favourable, terms.unfavourable, view.approve, is_within_epsilon)
