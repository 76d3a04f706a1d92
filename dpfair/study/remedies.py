"""The clipping rules side by side at one ε, each at its own cross-validated learning rate."""

from dpfair.clipping import RULES
from dpfair.data import splits
from dpfair.data.dataset import DatasetInfo
from dpfair.specs import Setting
from dpfair.store.results import Store
from dpfair.study import arms
from dpfair.study.arm_results import Arm, load_arm
from dpfair.study.search import EnsureTrained, best_first, cross_validate

# Adam undoes a rule's rescaling of the gradients; SGD must make up for it with the learning rate.
_RATE_FACTORS = {"adam": (0.1, 0.3, 1, 3, 10), "sgd": (0.3, 1, 3, 10, 30, 100, 300)}


def _anchor(setting: Setting) -> Setting:
    """What a comparison of the rules is stored under: neither rule nor learning rate is part of it."""
    return setting.with_privacy(clipping="standard").with_network(learning_rate=1)


def compare_rules(store: Store, info: DatasetInfo, setting: Setting, ensure_trained: EnsureTrained) -> dict[str, float]:
    """Each rule's best learning rate, standard's too, so that none is favoured; and ten runs at it."""
    network, winners = setting.network, {}
    rates = [float(f"{network.learning_rate * factor:.6g}") for factor in _RATE_FACTORS[network.optimizer]]
    for rule in RULES:
        tried = [setting.with_privacy(clipping=rule).with_network(learning_rate=rate) for rate in rates]
        winners[rule] = tried[best_first(cross_validate(store, info, tried, splits.FOLDS, ensure_trained))[0]]
    ensure_trained(arms.specs(winners.values(), arms.STUDY_RUNS))
    return {rule: winner.network.learning_rate for rule, winner in winners.items()}


def save(store: Store, info: DatasetInfo, setting: Setting, rates: dict[str, float]) -> None:
    store.save_note(info, "remedies", _anchor(setting), rates)


def at_own_rate(store: Store, info: DatasetInfo, setting: Setting) -> Setting:
    """A setting with another rule than standard, at the learning rate found for that rule if there is one."""
    if not setting.privacy or setting.privacy.clipping == "standard":
        return setting
    rates = store.note(info, "remedies", _anchor(setting)) or {}
    return setting.with_network(learning_rate=rates.get(setting.privacy.clipping, setting.network.learning_rate))


def load(store: Store, info: DatasetInfo, setting: Setting) -> list[Arm] | None:
    """One arm a rule, standard first; None until all are trained."""
    rates = store.note(info, "remedies", _anchor(setting)) or {}
    found = [
        load_arm(
            store, info, rule, setting.with_privacy(clipping=rule).with_network(learning_rate=rate), arms.STUDY_RUNS
        )
        for rule, rate in rates.items()
    ]
    return found if found and not any(arm.missing for arm in found) else None
