"""Fits a mail's asks to their orders as those stand now, before any lane takes them."""

from collections.abc import Sequence

from membrane.policy.refund import lateness, sequels
from membrane.policy.refund.lookup import Lookup
from membrane.policy.refund.units import split_by_shelf, split_by_terms, still_asked
from membrane.state.refund.asks import Ask
from membrane.state.refund.story import Story


def prepared(asks: Sequence[Ask], lookup: Lookup, *, is_unattended: bool) -> list[Ask]:
    """An ask may become several, or none. Only if `is_unattended` does a late parcel change what is asked."""
    asks = [_under_its_present_name(ask, lookup) for ask in asks]
    gifts = {ask.order for ask in asks if ask.claim and ask.claim.gift}
    replacing = [ask for ask in asks if is_a_change(ask)]
    for key in {*gifts, *(ask.order for ask in replacing)}:
        lookup.read_anew(key, without=sorted({ask.of for ask in replacing if ask.order == key}), gift=key in gifts)
    if is_unattended:
        asks = [each for ask in asks for each in _as_its_parcel_stands(ask, asks, lookup)]
    return [each for ask in dict.fromkeys(asks) for each in _as_its_order_has_it(ask, lookup)]


def is_a_change(ask: Ask) -> bool:
    """Whether it takes the place of an earlier request."""
    return bool(ask.of and ask.claim and not ask.left)


def _under_its_present_name(ask: Ask, lookup: Lookup) -> Ask:
    """A parcel may have come since, and renamed the request that it changes."""
    if ask.missing or not (is_a_change(ask) and ask.order):
        return ask
    return ask.model_copy(update={"of": Story(**lookup.story_of_request(ask).value).successor(ask.of)})


def _as_its_parcel_stands(ask: Ask, asks: Sequence[Ask], lookup: Lookup) -> list[Ask]:
    if ask.left or ask.missing or ask.of or not (ask.order and lateness.is_about_the_parcel(ask, lookup.promises)):
        return [ask]
    if not (found := lookup.facts(ask.order)):
        return [ask]
    others = [each for each in asks if each.order == ask.order and each != ask]
    return lateness.by_its_promises(ask, others, lookup.outlook(found.order), found.history, lookup.policy)


def _as_its_order_has_it(ask: Ask, lookup: Lookup) -> list[Ask]:
    """A claim goes under its country's clause, and goods with other terms become an ask of their own."""
    claim = ask.claim
    if not (claim and ask.order) or ask.left or ask.missing or not (found := lookup.facts(ask.order)):
        return [ask]
    order, history = found.order, found.history
    if claim.source == "person":
        return [ask.model_copy(update={"claim": each}) for each in split_by_shelf(claim, order, history)]
    if history.answered:
        if not (items := still_asked(claim.items, order, history)):
            return []
        claim = claim.model_copy(update={"items": items})
    earlier = Story(**lookup.story_of_request(ask).value).entry(ask.of) if ask.of else None
    book = lookup.rulebook(order, history, earlier.asked_at if earlier else lookup.arrived)
    claim = claim.model_copy(update={"clause": book.clause_for(claim.clause)})
    asks = [ask.model_copy(update={"claim": each}) for each in split_by_terms(claim, book, history)]
    if (history.promised or history.remedied) and not (claim.items or claim.gift):
        asks += sequels.beyond_its_reach(lookup.story(ask.order).without([ask.of]), order)
    return asks
