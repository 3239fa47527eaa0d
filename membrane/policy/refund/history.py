"""Three witnesses say what has gone back on an order: its source, our ledger and the provider.
Each refund must count once. Where they leave that open, it counts twice, so that too much is never paid."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from membrane.policy.refund.identity import COUNTED, Kinship, kinship, placed_on
from membrane.policy.refund.in_store import has_new_return
from membrane.policy.refund.pricing import discrepancy
from membrane.state.base import Reason
from membrane.state.proposal import Action, Change
from membrane.state.refund.arguments import RemedyArgs, out_of_the_order
from membrane.state.refund.claims import History, OurRefund, Payment
from membrane.state.refund.order import Order, serial
from membrane.state.refund.remedies import IN_MONEY
from membrane.state.refund.story import Story, units_of

PAYOUT_LIST = "payout_list"
REFUNDS_UNKNOWN = "refunds_unknown"

_OLDER_EXPORT = "older_export"
_TAX_IN_DOUBT = Reason(
    code="tax_unclear",
    text="The order's total leaves its tax out, so this amount takes the prices to include it. But the tax may have "
    "come on top, and been paid with a gift card. If prices do include tax, set prices_include_tax under [orders].",
)
_MOST_SUMS = 10_000  # Far more than any real order's refunds can make.


def reckon(
    order: Order,
    ledger: Sequence[OurRefund],
    payment: Payment | None,
    *,
    case: str,
    payer: str,
    shown: bool | None = None,
) -> History:
    """`ledger` has our refunds that may be this order's, and `shown` says whether the source's sum includes them.

    The refund of `case` itself is left out, so that it never stales its grant.
    """
    kin = [(refund, kinship(refund.order, order, same_source=refund.same_source)) for refund in ledger]
    counted = [refund for refund, likeness in kin if likeness in COUNTED]
    taking = [refund for refund in counted if refund.case != case and not refund.failed]  # Each holds its units.
    own = [refund for refund in counted if refund.remedy in IN_MONEY]
    live = [refund for refund in own if not refund.failed]
    theirs, still_open = _at_the_provider(live, payment)
    # A source may still show a refund that has since failed. Only with a provider to ask is it safe to assume so.
    outside, overlap = _outside(order.refunded, own if payment else live, theirs, shown)
    others = [refund for refund in live if refund.case != case]
    ours = sum(refund.amount for refund in others)
    rest = [(refund, likeness) for refund, likeness in kin if refund.case != case and not refund.failed]
    placed = [placed_on(order, refund.lines, refund.order) for refund in taking]
    gifts = [units for refund, units in zip(taking, placed, strict=True) if refund.gift and units]
    problem = payment and _problem(order, payment)
    doubts = [Reason(code=_OLDER_EXPORT, text=order.doubt)] * bool(order.doubt)
    if order.refunds_unknown:
        doubts.append(Reason(code=REFUNDS_UNKNOWN, text=order.refunds_unknown))
    if order.tax_in_doubt:
        doubts.append(_TAX_IN_DOUBT)
    doubts += [_namesake(refund, likeness) for refund, likeness in rest if likeness in ("likely", "unsure")]
    if overlap and others:
        text = f"The {order.money(order.refunded)} that the order shows as refunded may or may not include ours."
        doubts.append(Reason(code="refunds_unclear", text=f"{text} Both are counted."))
    return History(
        payer=PAYOUT_LIST if payment and payment.by_hand else payer,
        outside=outside,
        ours=ours,
        settled=outside - min(still_open, outside) + sum(refund.amount for refund in others if refund.settled),
        units=tuple(sum(units[at] for units in placed if units) for at in range(len(order.lines))),
        shipping=any(refund.shipping for refund in others),
        disputed=payment is not None and payment.disputed,
        problem=problem,
        collected=payment.collected if payment and (problem or not order.paid) else None,
        tenders=payment.tenders if payment and len(payment.tenders) > 1 else (),
        namesakes=sum(refund.amount for refund, _ in rest if serial(refund.order.number) == serial(order.number))
        - ours,
        unplaced=None in placed,
        doubts=tuple(doubts),
        gifted=sum(refund.amount for refund in others if refund.gift),
        gifted_units=tuple(map(sum, zip(*gifts, strict=True))),
        remedied=any(refund.remedy != "refund" for refund in taking),
        in_store=payment.in_store if payment else None,
    )


def with_its_story(
    history: History, order: Order, whole: Story, *, case: str, without: Collection[str] = ()
) -> History:
    """With what is in no ledger, such as the returns that other cases await, and what has answered `case` on the page.

    The entries in `without` count as taken back.
    """
    story = whole.without(without)
    awaited = [e for e in story.entries if e.is_open and e.needs_the_goods and not e.in_the_ledger and e.case != case]
    left, promised = units_of(awaited), []
    for key, line, taken in zip(order.goods_keys, order.lines, history.units, strict=True):
        promised.append(min(left[key], max(line.quantity - taken, 0)))
        left[key] -= promised[-1]
    came = units_of(entry for entry in whole.entries if entry.goods == "came")
    ended = (entry for entry in whole.entries if entry.ref in without or not entry.stands)
    return history.model_copy(
        update={
            "promised": tuple(promised) if any(promised) else (),
            "shipping": history.shipping or any(entry.with_shipping and entry.action for entry in awaited),
            "answered": dict(units_of(entry for entry in story.entries if entry.answers == case)),
            "shelved": dict(came - units_of(entry for entry in story.entries if entry.goods and entry.stands)),
            "overruled": tuple(dict.fromkeys(entry.case for entry in ended if entry.by_a_person)),
        }
    )


def is_promised_elsewhere(action: Action, order: Order, history: History) -> bool:
    """Whether another case awaits the return of units that this action is for."""
    args = RemedyArgs.of(action)
    if not (history.promised and action.money and args.order == order.number):
        return False
    lines = zip(order.line_keys, order.lines, history.promised, history.taken, strict=True)
    return any(promised and args.lines.get(key, 0) > line.quantity - taken for key, line, promised, taken in lines)


def left_of(order: Order, history: History) -> int:
    """The most that can be shown to have been paid, and not to have gone back."""
    paid = order.total * order.paid if history.collected is None else min(order.total, history.collected)
    return max(paid - history.outside - history.ours, 0)


def why_not_now(
    action: Action, then: tuple[Order, History], now: tuple[Order, History], dropped: int = 0
) -> str | None:
    """Why what was granted `then` must not be done `now`. The desk's own later refunds are no reason.

    A refund that comes `after` another action is that of a cancellation. Its case has `dropped` so many units since.
    """
    (was, before), (order, history) = then, now
    paid = [(each.currency, each.total, each.payment_reference) for each in (was, order)]
    known = {doubt.text if doubt.code == _OLDER_EXPORT else doubt.code for doubt in before.doubts}
    is_not_the_last = has_shipping_too_soon(action, before, history, dropped)
    reasons = {
        "The order now shows a refund that was made elsewhere.": history.outside > before.outside,
        "The order has been cancelled.": order.cancelled > was.cancelled and not action.after,
        "The order has been shipped.": order.has_shipped > was.has_shipped and (action.after or not action.money),
        "The order no longer shows as paid.": order.paid < was.paid,
        "The order now has another address.": order.email != was.email,
        "The order now has another total or payment.": paid[0] != paid[1],
        "The order no longer adds up.": bool(discrepancy(order)) > bool(discrepancy(was)),
        "Shopify now shows another return.": has_new_return(action, before, history),
        "Its shipping was for the order's last goods, and others are no longer refunded.": is_not_the_last,
        "The payment is now disputed.": history.disputed > before.disputed,
        history.problem.text if history.problem else "": history.problem not in (None, before.problem),
        **{doubt.text: doubt.text not in known for doubt in history.doubts if doubt.code == _OLDER_EXPORT},
        **{doubt.text: doubt.code not in known for doubt in history.doubts if doubt.code == REFUNDS_UNKNOWN},
        "Less than this is left of the payment.": out_of_the_order(action) > left_of(order, history),
    }
    return next((why for why, holds in reasons.items() if holds), None)


def has_shipping_too_soon(action: Action, then: History, now: History, dropped: int = 0) -> bool:
    """Whether it includes the shipping as the order's last goods, which they no longer are."""
    args = RemedyArgs.of(action)
    return args.shipping and any(args.units) and sum(now.taken) - dropped < sum(then.taken)


def renewed(action: Action, own: Sequence[Action], then: Order, now: tuple[Order, History]) -> Action | str:
    """A remedy whose goods have come, with what it must reserve by now. Or else why another case stands in its way.

    `own` are the remedies that its case has given on the order.
    """
    order, history = now
    placed = [placed_on(order, RemedyArgs.of(each).lines, then) for each in (action, *own)]
    if not all(each is not None for each in placed):
        return "The order no longer has these lines."
    wanted = [sum(counts) for counts in zip(history.units, *filter(None, placed), strict=True)]
    if any(n and count > line.quantity for n, count, line in zip(placed[0] or (), wanted, order.lines, strict=True)):
        return "Another case has settled these units meanwhile."
    if RemedyArgs.of(action).shipping and history.shipping:
        return "Another case has refunded the shipping meanwhile."
    paid = sum(out_of_the_order(each) for each in (action, *own) if RemedyArgs.of(each).remedy in IN_MONEY)
    if paid > left_of(order, history):
        return "Less than this is left of the payment."
    share = {"quantity": (amount := out_of_the_order(action)), "limit": history.ours + history.namesakes + amount}
    return action.model_copy(update={"uses": tuple(use.model_copy(update=share) for use in action.uses)})


def describe(order: Order, history: History) -> list[Change]:
    """The order and its past, for a card."""
    start = order.delivered_at or order.fulfilled_at
    undated = "On a day that the source doesn't give" if order.shipped_undated else "Not yet"
    earlier = {"by this desk": history.ours, "elsewhere": history.outside}
    none = "Not known" if any(doubt.code == REFUNDS_UNKNOWN for doubt in history.doubts) else "None"
    rows = {
        f"Order {order.number}": f"{order.money(order.total)}, {order.email or 'no address'}",
        "Bought": ", ".join(f"{line.quantity} × {line.name}" for line in order.lines if line.quantity),
        "Tip": str(order.money(order.tip)) if order.tip else "",
        "Fees, counted as shipping": str(order.money(order.fees)) if order.fees else "",
        "Duties": str(order.money(order.duties)) if order.duties else "",
        "Ships to": order.address,
        "Paid with": " + ".join(history.tenders or order.tenders),
        "Delivered" if order.delivered_at else "Shipped": f"{start:%Y-%m-%d}" if start else undated,
        "Earlier refunds": ", ".join(f"{order.money(n)} {how}" for how, n in earlier.items() if n) or none,
        "Dispute": "The payment is disputed" if history.disputed else "None known",
        "Who pays": "Finance, from the payout list" if history.payer == PAYOUT_LIST else name_of(history.payer),
    }
    return [Change(what=what, after=value) for what, value in rows.items() if value]


def name_of(payer: str) -> str:
    return payer.title().replace("commerce", "Commerce")


def _namesake(refund: OurRefund, likeness: Kinship) -> Reason:
    then = refund.order
    marks = ", ".join(
        filter(None, [then.email, then.payment_reference, f"{then.placed_at:%Y-%m-%d}" if then.placed_at else ""])
    )
    taken = "this order, though its details differ" if likeness == "likely" else "another order. Check that it is"
    text = f"Case {refund.case} refunded {then.money(refund.amount)} of an order {then.number} ({marks})."
    return Reason(code="same_order_unsure", text=f"{text} That is taken to be {taken}.")


def _at_the_provider(live: Sequence[OurRefund], payment: Payment | None) -> tuple[list[int], int]:
    """The amounts that it has refunded for other hands, and how much of such refunds is still open."""
    refunds = payment.refunds if payment else ()
    ours, marked = {refund.effect for refund in live}, {refund.marker for refund in refunds}
    theirs = [refund for refund in refunds if refund.marker not in ours]
    # Staff may have made one of ours by hand, and recorded that.
    paid = [refund for refund in live if refund.settled and refund.remedy == "refund"]
    recorded = Counter(refund.amount for refund in paid if refund.effect not in marked)
    by_hand = recorded & Counter(refund.amount for refund in theirs if refund.marker is None)
    amounts = Counter(refund.amount for refund in theirs) - by_hand
    return list(amounts.elements()), sum(refund.amount for refund in theirs if not refund.settled)


def _outside(total: int, ledger: Sequence[OurRefund], theirs: Sequence[int], shown: bool | None) -> tuple[int, bool]:
    """What has gone back by other hands, and whether some of that may really be ours.

    A source gives one `total`. Unless the operator has said whether our refunds are in it, they are taken to be so
    only if they explain it exactly. What was once known to be outside stays so.

    Say that we refunded 10. A total of 10 is ours, and one of 25 counts as 25 outside, with that doubt.
    """
    earlier = [refund.outside for refund in ledger]
    first, known = min(earlier, default=0), max([sum(theirs), *earlier])
    ours = _sums(refund.amount for refund in ledger if not refund.unsent and shown is not False)
    ours = {part for part in ours if part <= max(total - first, 0)}
    if shown:
        return max(known, total - max(ours)), False
    explained = any(total - part in ours for part in {*earlier, *_sums(theirs)} if part >= first)
    outside = known if explained else max(known, total)
    return outside, outside > max(first, sum(theirs)) and max(ours) > 0


def _sums(amounts: Iterable[int]) -> set[int]:
    """Of every choice among them."""
    sums = {0}
    for amount in amounts:
        sums |= {part + amount for part in sums} if len(sums) < _MOST_SUMS else {max(sums) + amount}
    return sums


def _problem(order: Order, payment: Payment) -> Reason | None:
    if payment.problem is None and payment.collected < order.total:
        text = f"The provider collected {order.money(payment.collected)} of {order.money(order.total)}."
        return Reason(code="payment_differs", text=text)
    return payment.problem
