"""Getting a setting's receipt from the cache or else from the accountant, which takes a second and loads torch."""

from contextlib import suppress
from dataclasses import replace

from dpfair.data.people import ROW
from dpfair.errors import StoreError
from dpfair.privacy.receipt import CATEGORIES, NUMBERS, Budget, BudgetQuery, Receipt
from dpfair.settings.setting import Setting
from dpfair.store.results import Store
from dpfair.training.options import kind_of, preset_of


def query_for(setting: Setting, train_rows: int, has_schema: bool = False, finds_cut_off: bool = False) -> BudgetQuery:
    """Return what the accountant is asked about training a private setting on so many rows.

    A schema makes the releases that find an encoding needless, and their part of the budget goes to training.
    ``finds_cut_off`` pays for an export's cut-off, if the preset can find it within ε.
    """
    query = kind_of(setting).budget_query(setting, train_rows)
    if has_schema:
        query = replace(query, shares=tuple(share for share in query.shares if share.what not in (NUMBERS, CATEGORIES)))
    if finds_cut_off and (cut_off := preset_of(setting).cut_off_share):
        query = replace(query, shares=(*query.shares, cut_off))
    return query


def receipt_for(
    store: Store | None,
    setting: Setting,
    train_rows: int,
    has_schema: bool = False,
    finds_cut_off: bool = False,
    unit: str = ROW,
) -> Receipt | None:
    """Return what training a setting on so many rows, or people, spends, or None if it has no privacy.

    With no ``store``, the accountant is asked and nothing is read or written.
    """
    if not setting.privacy:
        return None
    return Receipt.of(budget_for(store, query_for(setting, train_rows, has_schema, finds_cut_off)), setting, unit)


def stored_receipt(store: Store, setting: Setting, train_rows: int, unit: str = ROW) -> Receipt | None:
    """Return a private setting's receipt if the accountant's answer is stored, and otherwise None."""
    budget = store.budget(query_for(setting, train_rows))
    return Receipt.of(budget, setting, unit) if budget and setting.privacy else None


def budget_for(store: Store | None, query: BudgetQuery) -> Budget:
    """Return the store's answer to a query, or else ask the accountant and keep its answer there."""
    if store and (budget := store.budget(query)):
        return budget
    from dpfair.privacy import accountant

    budget = accountant.account(query)
    if store:
        with suppress(StoreError):  # the answer is still good where it cannot be kept
            store.save_budget(query, budget)
    return budget
