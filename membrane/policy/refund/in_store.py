"""What an order's state in Shopify means for a remedy."""

import re
from collections.abc import Collection, Mapping, Sequence

from membrane.state.base import Json, Reason
from membrane.state.proposal import Action
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import History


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
        if not (variant := own if wanted is None else len(named) == 1 and len(skus) == 1 and named[0]):
            return {}
        found[sku] = variant
    return found
