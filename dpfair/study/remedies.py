"""The clipping rules side by side at one ε, each at its own cross-validated learning rate."""

from dpfair.clipping import RULES
from dpfair.data import splits
from dpfair.data.dataset import Datasheet
from dpfair.metrics.definitions import written
from dpfair.specs import Setting
from dpfair.store.results import Store
from dpfair.study import arms
from dpfair.study.results import Arm, load_arm
from dpfair.study.search import Supply, best_first, cross_validate
from dpfair.study.verdicts import Answer, gap_name, listed

# Adam undoes a rule's rescaling of the gradients; SGD must make up for it with the learning rate.
_RATE_FACTORS = {"adam": (0.1, 0.3, 1, 3, 10), "sgd": (0.3, 1, 3, 10, 30, 100, 300)}


def _anchor(setting: Setting) -> Setting:
    return setting.with_privacy(clipping="standard")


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


def load(store: Store, sheet: Datasheet, setting: Setting) -> list[Arm] | None:
    """One arm a rule, standard first; None until all are trained."""
    rates = store.note(sheet, "remedies", _anchor(setting)) or {}
    found = [
        load_arm(
            store,
            sheet,
            rule,
            setting.with_privacy(clipping=rule).with_network(learning_rate=rate),
            arms.STUDY_RUNS,
        )
        for rule, rate in rates.items()
    ]
    return found if found and not any(arm.missing for arm in found) else None


def sentences(answers: list[Answer]) -> list[str]:
    """What each rule does against standard clipping, said plainly where it does not help."""
    lines, helpful = [], []
    for answer in answers:
        narrows, widens = (
            listed([gap_name(gap) for gap, verdict in answer.verdicts.items() if verdict.verdict == way])
            for way in ("narrower", "wider")
        )
        effects = [f"narrows the gap in {narrows}" if narrows else "does not help: it clearly narrows no gap"]
        effects += [f"widens the gap in {widens}"] * bool(widens)
        effects += [f"changes AUC by {written(answer.auc.change, False, sign='+')}"] * abs(answer.auc.direction)
        lines.append(f"The {answer.name} rule {listed(effects)}.")
        helpful += [answer.name] * bool(narrows)
    verb = "narrows" if len(helpful) < 2 else "narrow"
    return [f"At the same ε, {len(helpful) or 'none'} of {len(answers)} rules clearly {verb} a gap.", *lines]
