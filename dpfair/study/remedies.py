"""The clipping rules side by side at one ε, each at its own cross-validated learning rate."""

from dpfair.clipping import RULES
from dpfair.data import splits
from dpfair.data.dataset import Datasheet
from dpfair.specs import Setting
from dpfair.store.results import Store
from dpfair.study import arms
from dpfair.study.arm_results import Arm, load_arm
from dpfair.study.search import Supply, best_first, cross_validate

# Adam undoes a rule's rescaling of the gradients; SGD must make up for it with the learning rate.
_RATE_FACTORS = {"adam": (0.1, 0.3, 1, 3, 10), "sgd": (0.3, 1, 3, 10, 30, 100, 300)}


def _anchor(setting: Setting) -> Setting:
    """What a comparison of the rules is stored under: neither rule nor learning rate is part of it."""
    return setting.with_privacy(clipping="standard").with_network(learning_rate=1)


def conduct(store: Store, sheet: Datasheet, setting: Setting, supply: Supply) -> dict[str, float]:
    """Each rule's best learning rate, standard's too, so that none is favoured; and ten runs at it."""
    network, winners = setting.network, {}
    rates = [float(f"{network.learning_rate * factor:.6g}") for factor in _RATE_FACTORS[network.optimizer]]
    for rule in RULES:
        tried = [setting.with_privacy(clipping=rule).with_network(learning_rate=rate) for rate in rates]
        winners[rule] = tried[best_first(cross_validate(store, sheet, tried, splits.FOLDS, supply))[0]]
    supply(arms.specs(winners.values(), arms.STUDY_RUNS))
    return {rule: winner.network.learning_rate for rule, winner in winners.items()}


def save(store: Store, sheet: Datasheet, setting: Setting, rates: dict[str, float]) -> None:
    store.save_note(sheet, "remedies", _anchor(setting), rates)


def at_own_rate(store: Store, sheet: Datasheet, setting: Setting) -> Setting:
    """A setting with another rule than standard, at the learning rate found for that rule if there is one."""
    if not setting.privacy or setting.privacy.clipping == "standard":
        return setting
    rates = store.note(sheet, "remedies", _anchor(setting)) or {}
    return setting.with_network(learning_rate=rates.get(setting.privacy.clipping, setting.network.learning_rate))


def load(store: Store, sheet: Datasheet, setting: Setting) -> list[Arm] | None:
    """One arm a rule, standard first; None until all are trained."""
    rates = store.note(sheet, "remedies", _anchor(setting)) or {}
    found = [
        load_arm(
            store, sheet, rule, setting.with_privacy(clipping=rule).with_network(learning_rate=rate), arms.STUDY_RUNS
        )
        for rule, rate in rates.items()
    ]
    return found if found and not any(arm.missing for arm in found) else None
