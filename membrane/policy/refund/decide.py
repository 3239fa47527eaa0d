"""The refund rules: from a claim and the facts to a refund, a denial, or the reason why a person must look."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from zoneinfo import ZoneInfo

from membrane.policy.refund.amounts import cancellation, late_shipping, priced
from membrane.policy.refund.clauses import EARLIEST, NOT_THAT_REMEDY, is_in, remedy_for
from membrane.policy.refund.history import left_of
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.intangibles import intangible_among
from membrane.policy.refund.pricing import discrepancy
from membrane.policy.refund.rules import FINAL_SALE, OUTSIDE_WINDOW, LineTerms, Rulebook, as_one
from membrane.policy.refund.totals import possible_tip
from membrane.state.base import Reason
from membrane.state.refund.claims import Claim, Denial, History, Item, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import REMEDIES, Remedy
from membrane.state.refund.settings import Clause, RefundPolicy

ALREADY_REFUNDED, ALREADY_SHIPPED = "already_refunded", "already_shipped"
BY_PERSON = Reason(code="answered_by_person", text="A person set the terms; code priced them.")

_NOT_SHIPPED = Reason(code="not_shipped", text="The order, or a part that is asked for, has not been shipped.")
_CANCELLED = Reason(code="order_cancelled", text="The order was cancelled.")
_UNREAD = Reason(code="reply_unread", text="The customer's reply says more than the order's number.")
_UNPLACED = Reason(code="lines_changed", text="Units were refunded that match none of the order's present lines.")
_SOME_AWAITED = Reason(
    code="some_awaited",
    text="This is for the whole order, but leaves out goods that another case awaits. Stop that first if it has to go.",
)
_PARTLY_FINAL = Reason(code="partly_final_sale", text="Some of these goods are final sale.")
_TERMS_DIFFER = Reason(code="terms_differ", text="The rules don't give the same for all of these goods.")
_PLEADS = Reason(code="pleads", text="The customer argues for an exception, or says that the shop promised more.")
_UNITS_TAKEN = "units_taken"
_SLACK = timedelta(days=1)
_NO_POLICY = RefundPolicy()


def fixed_conditions(order: Order, history: History) -> Reason | None:
    """Why nothing that the customer says could settle this."""
    if why := _unpriceable(order, history):
        return _or_an_amount(why, order, history)
    return None if 0 < order.total <= history.settled else next(iter(_undelivered(order)), None)


def decide(
    claim: Claim,
    order: Order,
    history: History,
    clause: Clause,
    *,
    arrived: datetime,
    zone: ZoneInfo,
    policy: RefundPolicy = _NO_POLICY,
) -> Refund | Denial | Reason:
    """The refund that a claim earns, or its denial, or why a person must look.

    A person may refund what hasn't been shipped and, by setting the amount, whatever is provably left.
    """
    by_person = claim.source == "person"
    if clause.countries and not by_person and not is_in(order.country, clause.countries):
        text = f"{claim.clause} holds only for {', '.join(clause.countries)}, and the order went to"
        return Reason(code="other_country", text=f"{text} {order.country or 'a country that it does not name'}.")
    if clause.before_shipping and (reason := _uncancellable(order)):
        return reason
    if not (clause.before_shipping or by_person) and (reason := fixed_conditions(order, history)):
        return reason
    unpriceable = _unpriceable(order, history)
    if unpriceable and (claim.amount is None or not left_of(order, history)):
        return _or_an_amount(unpriceable, order, history)
    wrong_dates = _wrong_dates(order, arrived)
    holds = [BY_PERSON] * by_person
    holds += [*filter(None, [unpriceable]), *wrong_dates, *history.doubts, *[_UNREAD] * claim.unread]
    if 0 < order.total <= history.settled and not clause.before_shipping:
        text = f"All of order {order.number}'s {order.money(order.total)} has gone back."
        return Denial(reason=Reason(code=ALREADY_REFUNDED, text=text), holds=tuple(holds))
    units = _units(claim.items, order, history.taken)
    book = Rulebook(policy=policy, order=order, arrived=arrived, zone=zone, earlier=history.earlier)
    terms, asked = terms_of_claim(claim, clause, book, history)
    clause = as_one(asked)
    holds += _complications(order, history, claim.clause, asked)
    if clause.shipping_only:
        remedy = asked[0].remedy
        return (
            remedy if isinstance(remedy, Reason) else unpriceable or late_shipping(claim, order, history, holds, remedy)
        )
    holds += [_SOME_AWAITED] * bool(history.promised and not claim.items)
    if isinstance(units, Reason):
        if claim.amount is None or units.code != _UNITS_TAKEN:
            return units
        holds.append(units)
        units = [0] * len(order.lines)
    holds += intangible_among(order, units)
    is_unshipped = any(count and not line.shipped for count, line in zip(units, order.lines, strict=True))
    if is_unshipped and not clause.before_shipping:
        if not by_person:
            return _NOT_SHIPPED
        holds.append(_NOT_SHIPPED)
    refusal, are_alike = _refusal(asked), len({each.gist(claim) for each in asked}) == 1
    if not (are_alike or by_person):
        return refusal if refusal == _PARTLY_FINAL else _TERMS_DIFFER
    if refusal and refusal.code == OUTSIDE_WINDOW and (wrong_dates or order.shipped_undated):
        holds.append(Reason(code="window_unknown", text="The order's dates don't show that the request is in time."))
    elif refusal and claim.amount is None and not claim.overrules and all(each.refusal for each in asked):
        return Denial(reason=refusal, last_day=asked[0].last_day, holds=(*holds, *[_PLEADS] * claim.pleads))
    elif refusal:
        holds.append(Reason(code="policy_exception", text=f"This goes beyond the policy. {refusal.text}"))
    if clause.before_shipping:
        return cancellation(claim, order, history, units, holds, terms)
    holds += [*_unclear_lines(order, units, history.taken), *_undelivered(order), *_unclear_tip(order)]
    if isinstance(remedy := asked[0].remedy, Reason):
        offered = _offered_instead(claim, clause) if remedy.code == NOT_THAT_REMEDY else ()
        return Denial(reason=remedy, offered=offered, holds=(*holds, *[_PLEADS] * claim.pleads)) if offered else remedy
    return priced(claim, order, history, clause, units, holds, policy, remedy=remedy, terms=terms)


def terms_of_claim(
    claim: Claim, clause: Clause, book: Rulebook, history: History
) -> tuple[dict[int, LineTerms], list[LineTerms]]:
    """The terms of each of the order's lines, and those of the lines that the claim is for."""
    order = book.order
    terms, units = book.terms(claim, clause, range(len(order.lines))), _units(claim.items, order, history.taken)
    if isinstance(units, Reason):
        units = [line.quantity for line in order.lines]
    nothing = LineTerms(clause=clause, rules=(), remedy=remedy_for(claim, clause), last_day=None, refusal=None)
    asked = [at for at, count in enumerate(units) if count]
    paid = [at for at in asked if not order.lines[at].is_free]  # Free goods go along with those, on their terms.
    return terms, [terms[at] for at in paid or asked] or [nothing]


def _offered_instead(claim: Claim, clause: Clause) -> tuple[Remedy, ...]:
    """Empty unless the policy plainly refuses all that they wish, and has something else."""
    allowed = tuple(remedy for remedy in clause.remedies or REMEDIES if not (claim.gift and remedy == "refund"))
    is_plain = not (claim.part or clause.price_difference or claim.source == "person" or {*claim.wishes} & {*allowed})
    return allowed if is_plain else ()


def _unpriceable(order: Order, history: History) -> Reason | None:
    if problem := discrepancy(order):
        return Reason(code="order_does_not_add_up", text=f"Order {order.number} doesn't add up: {problem}.")
    if not order.paid:
        return Reason(code="not_paid", text=f"Order {order.number} was not paid in full.")
    return history.problem or (_UNPLACED if history.unplaced else None)


def _or_an_amount(why: Reason, order: Order, history: History) -> Reason:
    left = left_of(order, history)
    return (
        Reason(code=why.code, text=f"{why.text} A person may set an amount, up to {order.money(left)}.")
        if left
        else why
    )


def _uncancellable(order: Order) -> Reason | None:
    shipped = Reason(code=ALREADY_SHIPPED, text=f"Order {order.number} has been shipped, so it can't be cancelled.")
    return _CANCELLED if order.cancelled else shipped if order.has_shipped else None


def _unclear_tip(order: Order) -> list[Reason]:
    if not (line := possible_tip(order)):
        return []
    text = (
        f"{line.name} is priced as goods here. The order adds up as well if it is a tip, and shipping was discounted."
    )
    return [Reason(code="tip_unclear", text=text)]


def _undelivered(order: Order) -> list[Reason]:
    return [_CANCELLED] * order.cancelled + [_NOT_SHIPPED] * (not order.has_shipped)


def _complications(order: Order, history: History, name: str, asked: Sequence[LineTerms]) -> list[Reason]:
    holds = []
    if history.disputed:
        holds.append(Reason(code="disputed", text="The payment is disputed."))
    if history.remedied:
        holds.append(Reason(code="earlier_remedy", text="Some of this order was replaced, exchanged or credited."))
    if earlier := history.outside + history.ours - history.planned:
        text = f"{order.money(earlier)} of this order has been refunded or is being refunded."
        holds.append(Reason(code="earlier_refund", text=text))
    if history.overruled:
        text = f"Staff have changed, refused or stopped an earlier request. See case {', '.join(history.overruled)}."
        holds.append(Reason(code="earlier_decision", text=text))
    if needing := next((each for each in asked if each.clause.needs_approval), None):
        what = f"rule “{rule.name}”" if (rule := needing.rule_for("needs_approval")) else f"clause {name}"
        holds.append(Reason(code="clause_needs_approval", text=f"The {what} always needs approval."))
    return holds


def _wrong_dates(order: Order, arrived: datetime) -> list[Reason]:
    """An order is placed, shipped and delivered in that order, and a day's slack allows for time zones."""
    story = {"placed": order.placed_at, "shipped": order.fulfilled_at, "delivered": order.delivered_at}
    dated = [(what, moment) for what, moment in story.items() if moment]
    if dated and arrived < dated[0][1] - _SLACK:
        return [Reason(code="dated_before_order", text="The request is dated before its order.")]
    moments = [EARLIEST, *(moment for _, moment in dated), arrived]
    if all(earlier - later <= _SLACK for earlier, later in pairwise(moments)):
        return []
    told = ", ".join(f"{what} {moment:%Y-%m-%d}" for what, moment in [*dated, ("asked", arrived)])
    return [Reason(code="dates_out_of_order", text=f"These dates don't follow one another: {told}.")]


def _refusal(asked: Sequence[LineTerms]) -> Reason | None:
    refusals = [each.refusal for each in asked if each.refusal]
    if not refusals:
        return None
    if len(refusals) < len(asked) and all(each.code == FINAL_SALE for each in refusals):
        return _PARTLY_FINAL
    return Reason(code=refusals[0].code, text=" ".join(dict.fromkeys(each.text for each in refusals)))


def _units(items: Sequence[Item], order: Order, taken: Sequence[int]) -> list[int] | Reason:
    """How many of each line's units are meant. One SKU can stand on several lines."""
    free = [max(line.quantity - before, 0) for line, before in zip(order.lines, taken, strict=True)]
    units = [0] * len(free) if items else free
    for item in items:
        lines = lines_with(order, item.sku)
        wanted = item.quantity
        for i in sorted(lines, key=lambda i: (not order.lines[i].shipped, not order.lines[i].price)):
            count = min(wanted, free[i] - units[i])
            units[i] += count
            wanted -= count
        if not lines:
            skus = ", ".join(line.sku for line in order.lines)
            return Reason(code="unknown_item", text=f"The order has no item {item.sku!r}. It has: {skus}.")
        if wanted and not any(taken[i] for i in lines):
            return Reason(code="too_many_units", text=f"More units of {item.sku} are asked for than were bought.")
        if wanted:
            return Reason(code=_UNITS_TAKEN, text=f"Another case has refunded, is refunding, or awaits, {item.sku}.")
    return units if any(units) else Reason(code=_UNITS_TAKEN, text="Other cases have taken all of the units.")


def _unclear_lines(order: Order, units: Sequence[int], taken: Sequence[int]) -> list[Reason]:
    """Some units of a SKU are meant, and the customer paid another price for those that are left."""
    meant, left = defaultdict(set), defaultdict(set)
    for key, line, count, before in zip(order.goods_keys, order.lines, units, taken, strict=True):
        price = Fraction(line.full_price - line.discount, line.quantity or 1)
        if count:
            meant[key].add(price)
        if count + before < line.quantity:
            left[key].add(price)
    unclear = [sku for sku in meant if left[sku] and len(meant[sku] | left[sku]) > 1]
    return [Reason(code="several_prices", text=f"{sku} was bought at more than one price.") for sku in unclear]
