"""A clause, a rule or a promise of delivery in plain words, for staff."""

from collections.abc import Iterable

from membrane.state.refund.delivery import Delivery
from membrane.state.refund.rules import Rule, When
from membrane.state.refund.settings import Clause
from membrane.state.settings import Amounts

# For each key that is true or false: its words if it is true, and if it is false.
_SWITCHES = {
    "refundable": ("it is granted", "it is refused"),
    "needs_return": ("the goods come back first", "the goods needn't come back"),
    "refund_shipping": ("shipping is refunded with the last unit", "shipping is not refunded"),
    "needs_approval": ("a person approves it", "it may run without a person"),
    "needs_photo": ("it needs a photo", "it needs no photo"),
    "price_difference": ("only the difference to today's price is paid", "the whole price is paid"),
    "together": ("the goods come back together", "the goods may come back one by one"),
    "before_shipping": ("it cancels an order that has not left", ""),
    "shipping_only": ("only the shipping of a late, guaranteed delivery is refunded", ""),
}
_FREE_GIFT = {
    "review": "a person decides if a free gift is kept",
    "keep": "a free gift may be kept",
    "deduct": "the price of a free gift that is kept comes off",
}


def effects_of(rule: Rule) -> str:
    said = [_effect(key, value) for key, value in rule.sets.items() if key != "customer_text"]
    if rule.when.gift:
        said.insert(0, "a gift's recipient may claim")
    return _as_a_sentence(said or ["the customer is told why in the shop's own words"])


def terms_of(clause: Clause) -> str:
    if not clause.refundable:
        return "It is refused."
    keys = [
        key
        for key in (*_SWITCHES, "remedies", "keep_percent", "instructions")
        if key != "refundable" and getattr(clause, key, None)
    ]
    window = "there is no deadline" if clause.window_days is None else _effect("window_days", clause.window_days)
    said = [_effect(key, getattr(clause, key)) for key in keys]
    if clause.countries:
        instead = f", in place of {clause.instead_of}" if clause.instead_of else ""
        said.append(f"it is only for orders to {_either(clause.countries)}{instead}")
    return _as_a_sentence(said if clause.before_shipping else [window, *said])


def tests_of(when: When) -> str:
    tests = [
        when.clause and f"the clause is {_either(when.clause)}",
        when.remedy and f"the remedy is {_either(when.remedy).replace('_', ' ')}",
        when.country and f"the order went to {_either(when.country)}",
        when.outside and f"the order did not go to {_either(when.outside)}",
        when.method and f"it was shipped by {_either(when.method)}",
        when.sku and f"the SKU is {_either(when.sku)}",
        when.tag and f"the product or the order has the tag {_either(when.tag)}",
        when.placed_from and f"the order was placed on or after {when.placed_from}",
        when.placed_until and f"the order was placed on or before {when.placed_until}",
        when.after_days is not None and f"they ask after more than {when.after_days} days",
        when.value_from and f"one unit cost at least {_sums(when.value_from)}",
        when.value_under and f"one unit cost less than {_sums(when.value_under)}",
        when.order_from and f"the order's goods cost at least {_sums(when.order_from)}",
        when.order_under and f"the order's goods cost less than {_sums(when.order_under)}",
        when.earlier_claims and f"the customer has had at least {when.earlier_claims} such claims",
        when.gift is not None and f"the claim is by {'a recipient of a gift' if when.gift else 'the buyer'}",
    ]
    said = [test for test in tests if isinstance(test, str)]
    return f"When {', and '.join(said)}:" if said else "Always:"


def _effect(key: str, value: object) -> str:
    match key, value:
        case "window_days", _:
            return f"they have {value} days"
        case "until", _:
            return f"they have at least until {value}"
        case "send_until", _:
            return f"they may send the goods until {value}"
        case "remedies", tuple() as remedies:
            return f"they can have {_either(remedies).replace('_', ' ')}"
        case "fee", dict() as fee:
            return f"{_sums(fee)} comes off, once for a request" if any(fee.values()) else "there is no fee"
        case "label_fee", dict() as fee:
            return f"{_sums(fee)} comes off if they are sent a label" if any(fee.values()) else "a label is free"
        case "shipping_at_most", dict() as most:
            return f"at most {_sums(most)} of the shipping is refunded"
        case "fee_percent", _:
            return f"{value:g}% of the price comes off"
        case "bonus_percent", _:
            return f"store credit is {value:g}% more"
        case "keep_percent", _:
            return f"whoever keeps the goods gets {value}%"
        case "instructions", str() | dict() as words:
            return f"a return's letter adds “{words if isinstance(words, str) else ' / '.join(words.values())}”"
        case "free_gift", str() as choice:
            return _FREE_GIFT[choice]
    return _SWITCHES[key][0 if value else 1]


def _as_a_sentence(parts: Iterable[str]) -> str:
    text = "; ".join(parts)
    return f"{text[:1].upper()}{text[1:]}."


def _either(names: Iterable[str]) -> str:
    return " or ".join(names)


def _sums(amounts: Amounts) -> str:
    return _either(f"{amount} {currency}" for currency, amount in amounts.items())


def promises_of(delivery: Delivery) -> list[str]:
    """A sentence for each. All of their days are working days."""
    cutoff = f" One that is placed after {delivery.cutoff:%H:%M} counts from the next." if delivery.cutoff else ""
    said = [
        delivery.dispatch_days is not None
        and f"An order leaves within {_working_days(delivery.dispatch_days)}.{cutoff}",
        delivery.holidays and f"The public holidays of {delivery.holidays} are no working days.",
        *(f"Nothing leaves from {each.first} to {each.last}." for each in delivery.closed),
    ]
    for each in delivery.times:
        tests = (("by", each.method), ("to", each.country), ("with the postcode", each.postcode))
        which = " ".join(f"{word} {_either(names)}" for word, names in tests if names)
        own = [
            "guaranteed" if each.guaranteed else None,
            None if each.dispatch_days is None else f"leaves within {_working_days(each.dispatch_days)}",
            f"counts from the next working day if it is ordered after {each.cutoff:%H:%M}" if each.cutoff else None,
            None if each.lost_after_days is None else f"is lost {each.lost_after_days} later",
        ]
        said.append(
            f"{', '.join([f'A parcel {which}'.strip() + f' takes {_working_days(each.days)}', *filter(None, own)])}."
        )
    for goods in delivery.preorders:
        when = f"on {goods.ships}" if goods.ships else f"within {_working_days(goods.dispatch_days or 0)}"
        said.append(f"Goods with the SKU or tag {_either((*goods.sku, *goods.tag))} leave {when}.")
    said.append(delivery.ships_together and "All of an order leaves together.")
    if delivery.lost_after_days is not None:
        said.append(
            f"A parcel is lost {_working_days(delivery.lost_after_days)} after it was due: {delivery.lost_clause}."
        )
    return [each for each in said if isinstance(each, str)]


def _working_days(count: int) -> str:
    return f"{count} working {'day' if count == 1 else 'days'}"
