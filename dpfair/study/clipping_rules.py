"""The comparison of clipping rules at one ε, each at its own cross-validated learning rate."""

from dpfair.clipping import RULES, STANDARD_RULE
from dpfair.data import splits
from dpfair.data.dataset import DatasetInfo
from dpfair.settings.training import Setting, run_specs
from dpfair.store.results import Store
from dpfair.study.arm import Arm, load_arm
from dpfair.study.arm_settings import STUDY_RUNS
from dpfair.study.search import EnsureTrained, best_first, cross_validate

_TOPIC = "remedies"
# Adam undoes a rule's rescaling of the gradients; SGD must make up for it with the learning rate.
_RATE_FACTORS = {"adam": (0.1, 0.3, 1, 3, 10), "sgd": (0.3, 1, 3, 10, 30, 100, 300)}


def compare_rules(store: Store, info: DatasetInfo, setting: Setting, ensure_trained: EnsureTrained) -> dict[str, float]:
    """Find each rule's best learning rate, have ten runs trained at it, and return the rates by rule.

    Standard clipping is tuned in the same way, so that no rule is favoured.
    """
    network, winners = setting.network, {}
    rates = [float(f"{network.learning_rate * factor:.6g}") for factor in _RATE_FACTORS[network.optimizer]]
    for rule in RULES:
        tried = [_under_rule(setting, rule, rate) for rate in rates]
        winners[rule] = tried[best_first(cross_validate(store, info, tried, splits.FOLDS, ensure_trained))[0]]
    ensure_trained(run_specs(winners.values(), STUDY_RUNS))
    return {rule: winner.network.learning_rate for rule, winner in winners.items()}


def save_rates(store: Store, info: DatasetInfo, setting: Setting, rates: dict[str, float]) -> None:
    store.save_setting_result(info, _TOPIC, _stored_under(setting), rates)


def at_own_rate(store: Store, info: DatasetInfo, setting: Setting) -> Setting:
    """Return a setting at the learning rate found for its clipping rule, if that is not standard and one was found."""
    if not setting.privacy or setting.privacy.clipping == STANDARD_RULE:
        return setting
    rate = _stored_rates(store, info, setting).get(setting.privacy.clipping)
    return setting.with_model(learning_rate=rate) if rate else setting


def compared_settings(store: Store, info: DatasetInfo, setting: Setting) -> dict[str, Setting]:
    """Return a setting under each rule that was compared, at that rule's own learning rate, standard first."""
    return {rule: _under_rule(setting, rule, rate) for rule, rate in _stored_rates(store, info, setting).items()}


def load_rules(store: Store, info: DatasetInfo, setting: Setting) -> list[Arm]:
    """Return one arm for each rule that was compared, named for it and standard first; none until all are trained."""
    arms = [
        load_arm(store, info, under_rule, STUDY_RUNS, name=rule)
        for rule, under_rule in compared_settings(store, info, setting).items()
    ]
    return [] if any(arm.missing for arm in arms) else arms


def rule_of(arm: Arm) -> str:
    """Return the clipping rule of one of the arms that ``load_rules`` gives."""
    assert arm.setting and arm.setting.privacy
    return arm.setting.privacy.clipping


def _under_rule(setting: Setting, rule: str, learning_rate: float) -> Setting:
    return setting.with_privacy(clipping=rule).with_model(learning_rate=learning_rate)


def _stored_under(setting: Setting) -> Setting:
    """Return the setting whose key a comparison is stored under. Neither the rule nor the rate affects it."""
    return _under_rule(setting, STANDARD_RULE, 1)


def _stored_rates(store: Store, info: DatasetInfo, setting: Setting) -> dict[str, float]:
    return store.setting_result(info, _TOPIC, _stored_under(setting)) or {}
