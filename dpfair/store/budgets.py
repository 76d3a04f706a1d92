"""The accountant's answers, kept: each takes a second and needs Opacus, which loads torch."""

from contextlib import suppress

from dpfair.errors import StoreError
from dpfair.privacy.receipt import Budget, Receipt
from dpfair.specs import Setting
from dpfair.store.results import Store


def receipt_for(store: Store, setting: Setting, train_rows: int) -> Receipt | None:
    """What training this setting on so many rows spends; None without privacy."""
    if not (privacy := setting.privacy):
        return None
    sampling = setting.network.sampling(train_rows)
    question = (*sampling, privacy.target_epsilon, privacy.noise_multiplier, privacy.delta)
    budget = store.budget(*question)
    if budget is None:
        budget = account(*question)
        with suppress(StoreError):  # the answer is still good where it cannot be kept
            store.save_budget(budget, *question)
    return Receipt(**vars(budget), clip_norm=privacy.clip_norm, clipping=privacy.clipping)


def account(
    sample_rate: float, steps: int, target_epsilon: float | None, noise_multiplier: float | None, delta: float
) -> Budget:
    """σ for a target ε, or else ε for a given σ."""
    from dpfair.privacy import accountant

    if target_epsilon is not None:
        return accountant.calibrate(sample_rate, steps, target_epsilon, delta)
    return accountant.spend(sample_rate, steps, noise_multiplier, delta)
