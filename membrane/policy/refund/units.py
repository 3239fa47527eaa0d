"""Which of an order's units a claim is for, and how one claim becomes several where those must be treated apart."""

from collections import Counter
from collections.abc import Sequence

from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.rules import Rulebook
from membrane.state.base import Json
from membrane.state.refund.claims import Claim, History, Item
from membrane.state.refund.order import Order


def units_asked(form: Json, order: Order) -> Counter[str]:
    """A form that names a reason and no item is for the whole order."""
    items = [item for claim in (form, *form.get("also", ())) for item in claim.get("items") or ()]
    return units_in([Item(**item) for item in items], order) if items or form.get("reason") else Counter()


def units_in(items: Sequence[Item], order: Order) -> Counter[str]:
    """By the goods' keys. No item at all means the whole order."""
    keys, units = order.goods_keys, Counter[str]()
    for item in items:
        units[next((keys[at] for at in lines_with(order, item.sku)), item.sku)] += item.quantity
    return units or +order.goods_in(
        {key: line.quantity for key, line in zip(order.line_keys, order.lines, strict=True)}
    )


def still_asked(items: Sequence[Item], order: Order, history: History) -> tuple[Item, ...]:
    """What is left of a claim's items once the customer has asked for some of them on the page."""
    settled = Counter(history.answered)
    if not items:  # Then the claim is only for what no other case has.
        settled |= order.goods_in(dict(zip(order.line_keys, history.taken, strict=True)))
    return tuple(Item(sku=key, quantity=count) for key, count in (units_in(items, order) - settled).items())


def split_by_shelf(claim: Claim, order: Order, history: History) -> list[Claim]:
    """Goods that have come back for an earlier request are a claim of their own, so that nobody waits for them."""
    asked = units_in(claim.items, order) if claim.items else units_left(order, history)
    shelved = asked & Counter(history.shelved)
    if not shelved or shelved == asked or claim.amount is not None or claim.goods:
        return [claim]
    here, to_come = ([Item(sku=key, quantity=n) for key, n in each.items()] for each in (shelved, asked - shelved))
    return [
        claim.model_copy(update={"items": tuple(here)}),
        claim.model_copy(update={"items": tuple(to_come), "reply": None}),
    ]


def units_left(order: Order, history: History) -> Counter[str]:
    """Those that no other case has, by the goods' keys."""
    free = [max(line.quantity - taken, 0) for line, taken in zip(order.lines, history.taken, strict=True)]
    return +order.goods_in(dict(zip(order.line_keys, free, strict=True)))


def split_by_terms(claim: Claim, book: Rulebook, history: History) -> list[Claim]:
    """A claim for each group of its goods that the rules treat alike, with those that are granted first.

    One for the whole order is split only if all of it is granted. Otherwise a person finds out what they mean.
    """
    order, clause = book.order, book.policy.clauses.get(claim.clause)
    if clause is None or clause.before_shipping or clause.shipping_only:
        return [claim]
    whole = units_left(order, history)
    groups: dict[tuple[bool, object], list[Item]] = {}
    free, coming_back = [], None
    for item in claim.items or [Item(sku=key, quantity=count) for key, count in whole.items()]:
        if not (lines := lines_with(order, item.sku)):
            return [claim]
        if all(order.lines[at].is_free for at in lines):
            free.append(item)
            continue
        terms = next(iter(book.terms(claim, clause, lines).values()))
        groups.setdefault(key := (terms.refusal is not None, terms.gist(claim)), []).append(item)
        coming_back = key if terms.clause.needs_return and not terms.refusal else coming_back
    if len(groups) < 2 or (not claim.items and any(is_refused for is_refused, _ in groups)):
        return [claim]
    keys = sorted(groups, key=lambda key: key[0])
    groups[coming_back or keys[0]] += free
    return [claim.model_copy(update={"items": tuple(groups[key])}) for key in keys]
