"""What an order's state in its store means for a remedy."""

import re
from collections.abc import Collection, Mapping, Sequence

from membrane.policy.refund.provinces import province_for
from membrane.state.base import Json, Reason
from membrane.state.proposal import Action
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.asks import NewAddress
from membrane.state.refund.claims import History, InStore, Readdressing
from membrane.state.refund.settings import Clause

_FAULT = re.compile(r"damag|defe[ck]t|fault|broken|warrant|quality|safety|recall|expired|spoil")


def returns_of(history: History, skus: Collection[str]) -> list[Reason]:
    """A hold for each of Shopify's own returns that may cover these goods. Nothing tells one unit from its twin."""
    return [
        Reason(code="shopify_return", text=f"{each.text} See that the same goods aren't settled twice.")
        for each in (history.in_store.returns if history.in_store else ())
        if not each.skus or any(sku in skus for sku in each.skus)
    ]


def has_new_return(action: Action, before: History, now: History) -> bool:
    """Whether a return that the grant didn't show may cover the action's goods. An older grant knew of no returns."""
    skus = [key.rpartition("#")[0] for key in RemedyArgs.of(action).lines]
    return before.in_store is not None and not {*returns_of(now, skus)} <= {*returns_of(before, skus)}


def no_credit(history: History) -> Reason | None:
    """Why Shopify can't be asked for store credit."""
    if not (history.in_store and history.in_store.no_credit):
        return None
    text = f"{history.in_store.no_credit} Approve it as a job for staff, or choose another remedy."
    return Reason(code="no_store_credit", text=text)


def why_not_there(address: NewAddress, country: str, in_store: InStore) -> Reason | None:
    """Why the store can't be given that address."""
    if in_store.readdressing:
        return why_not_that_far(address, in_store.readdressing, in_store.town)
    province = province_for(address, country, in_store)
    return province if isinstance(province, Reason) else None


def why_not_that_far(address: NewAddress, allowed: Readdressing, town: str) -> Reason | None:
    if allowed == "in_its_country" or (allowed == "in_its_town" and address.city.casefold() == town.casefold()):
        return None
    text = "The store would work the order's tax out anew for this address, and its total might change."
    return Reason(code="address_by_hand", text=text)


def restocks(name: str, clause: Clause) -> bool:
    """Whether goods that come back sound under the clause of that name can be sold again."""
    return not _FAULT.search(name) if clause.restock is None else clause.restock


def is_uncaptured(history: History) -> bool:
    return history.in_store is not None and history.in_store.uncaptured


def variants_to_send(stock: Mapping[str, Json], skus: Sequence[str], wanted: str | None) -> dict[str, str]:
    """For each SKU its own variant or, in an exchange, the only other one that the customer's words name."""

    def options(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    found = {}
    for sku in skus:
        own, others = stock.get(sku, {}).get("own"), stock.get(sku, {}).get("others", {})
        named = [gid for gid, changed in others.items() if options(changed) <= options(wanted or "")]
        named = [gid for gid in named if options(others[gid]) == options(wanted or "")] or named
        if not (variant := own if wanted is None else len(named) == 1 and len(skus) == 1 and named[0]):
            return {}
        found[sku] = variant
    return found
