"""Refunds in WooCommerce: those that its gateway pays, and the records of those that finance has paid.

It takes no idempotency key, so each is sent once, and after a lost answer only looked for. It saves a refund before it
asks the gateway, and the refund's `meta_data` only afterwards. So the marker stands in the refund's reason.
"""

import re
import time
from datetime import UTC, datetime, timedelta

from membrane.checkpoints.database import Database
from membrane.errors import Outage
from membrane.state.base import Json
from membrane.state.money import Money
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.refund.arguments import RemedyArgs, payout_id
from membrane.state.refund.claims import ProviderRefund
from membrane.tools.refund.payers import Made
from membrane.tools.refund.woocommerce.api import PER_PAGE, Api, TooMany, dated, meta_of
from membrane.tools.refund.woocommerce.figures import minor
from membrane.tools.refund.woocommerce.orders import PAYMENT, fetch_order, time_of
from membrane.tools.refund.woocommerce.refund_lines import refund_lines
from membrane.tools.tiers import Declined, Uncertain

EFFECT, CASE = "_membrane_effect", "_membrane_case"  # Keys in `meta_data`.

_MARKER = re.compile(r"Ref\. (\w{32}|\w{12}-\w{4})\b")  # An effect's id, or a payout's. The customer sees it.
_LONGEST_PAYMENT = timedelta(minutes=10)  # PHP has given up by then.


class _Refunding:
    key_lifetime = timedelta(0)

    def __init__(self, api: Api) -> None:
        self._api = api
        self.timeout = timedelta(seconds=6 * api.timeout)  # To prepare, and then to connect and to answer.

    def _refund(self, effect: Effect, money: Money, marker: str, *, pays: bool, restocks: bool) -> None:
        start_by, args = time.monotonic() + 4 * self._api.timeout, RemedyArgs.of(effect.action)
        if not (order := fetch_order(self._api, args.payment)):
            raise Declined("WooCommerce no longer shows the order.")
        earlier = refunds_of(self._api, args.payment)
        left = minor(order["total"], money.currency) - sum(minor(each["amount"], money.currency) for each in earlier)
        if money.minor > left:
            raise Declined(f"WooCommerce shows less than {money} as left to refund.")
        is_for_goods = args.priced or args.restock or bool(args.goods or (args.lines and args.shipping))
        try:
            lines = refund_lines(order, earlier, args, money, counts=is_for_goods)
        except ValueError as error:
            raise Declined(f"The order can't be refunded by line: {error}.") from None
        refund = {
            "amount": str(money.amount),
            "reason": f"Ref. {marker}",
            "api_refund": pays,
            "api_restock": restocks,
            "line_items": lines,
            "meta_data": [{"key": EFFECT, "value": effect.id}, {"key": CASE, "value": effect.case}],
        }
        self._api.write("POST", f"orders/{order['id']}/refunds", refund, start_by=start_by)

    def _marked(self, effect: Effect, marker: str) -> tuple[Json | None, list[Json]]:
        """The refund that has that marker, and all of its order's."""
        every = refunds_of(self._api, RemedyArgs.of(effect.action).payment)
        return next((refund for refund in every if marker_of(refund) == marker), None), every


class GatewayRefunds(_Refunding):
    polled = True

    def send(self, effect: Effect) -> Receipt:
        assert effect.action.money
        try:
            self._refund(
                effect, effect.action.money, effect.id, pays=True, restocks=RemedyArgs.of(effect.action).restock
            )
        except Uncertain as error:  # WooCommerce deletes its refund on any error, even a gateway's time-out.
            raise Uncertain(f"{error} Look at the gateway's own records to see whether it has paid.") from None
        return Receipt(state=EffectState.PENDING, detail="WooCommerce has accepted it.")

    def find(self, effect: Effect) -> Receipt | None:
        money = effect.action.money
        assert money
        refund, every = self._marked(effect, effect.id)
        if refund is None:
            is_gone = effect.state is EffectState.PENDING
            detail = "WooCommerce no longer shows this refund. Look at the gateway's own records."
            return Receipt(state=EffectState.UNKNOWN, detail=detail) if is_gone else None
        name = f"refund {refund['id']}"
        if minor(refund["amount"], money.currency) != money.minor:
            return Receipt(
                state=EffectState.UNKNOWN, reference=name, detail=f"WooCommerce's {name} has another amount."
            )
        if not refund["refunded_payment"]:
            if datetime.now(UTC) - effect.sent_at < _LONGEST_PAYMENT:
                return Receipt(state=EffectState.PENDING, reference=name, detail="WooCommerce is asking the gateway.")
            detail = f"WooCommerce has saved {name}, but not that its gateway paid it. Look at the gateway's records."
            return Receipt(state=EffectState.UNKNOWN, reference=name, detail=detail)
        if len(every) > 1 and effect.state is not EffectState.SUCCEEDED and (excess := self._excess(effect, every)):
            detail = (
                f"It is paid, as {name}. But another refund came at the same moment, so {excess} too much went back."
            )
            return Receipt(state=EffectState.UNKNOWN, reference=name, detail=detail)
        return Receipt(state=EffectState.SUCCEEDED, reference=name, detail=f"WooCommerce's gateway has paid {name}.")

    def made_since(self, moment: datetime, *, by_anybody: bool = False) -> list[Made]:
        """Only `by_anybody` has the records of payouts too."""
        try:
            listed = list(self._api.pages("refunds", most=100, **dated(after=moment)))
        except TooMany as error:
            raise Outage(f"{error}.") from None
        listed = [each for each in listed if by_anybody or (marker_of(each) and "-" not in marker_of(each))]
        ids = sorted({str(each["parent_id"]) for each in listed})
        orders: dict[int, Json] = {}
        for start in range(0, len(ids), PER_PAGE):
            some = ",".join(ids[start : start + PER_PAGE])
            shown = self._api.read("orders", include=some, per_page=PER_PAGE, _fields="id,number,currency")
            orders |= {order["id"]: order for order in shown}
        made = []
        for refund in listed:
            at, order = time_of(refund["date_created_gmt"]), orders.get(refund["parent_id"])
            if order and at and at >= moment.replace(microsecond=0):
                money = Money(minor=minor(refund["amount"], order["currency"]), currency=order["currency"])
                name = f"refund {refund['id']}"
                made.append(Made(marker_of(refund), meta_of(refund, CASE), str(order["number"]), money, at, name))
        return sorted((each for each in made if each.money.minor), key=lambda each: each.at)

    def _excess(self, effect: Effect, every: list[Json]) -> Money | None:
        """WooCommerce checks a refund against the order's total with no lock, so two at once can pass it."""
        order = fetch_order(self._api, RemedyArgs.of(effect.action).payment)
        if order is None or effect.vouched:
            return None
        currency = order["currency"]
        over = sum(minor(each["amount"], currency) for each in every) - minor(order["total"], currency)
        return Money(minor=over, currency=currency) if over > 0 else None


class PayoutRecords(_Refunding):
    """Each has its payout's id. So one that has bounced, and been paid again, is still recorded once."""

    polled = False

    def send(self, effect: Effect) -> Receipt:
        assert effect.action.worth
        args, money = RemedyArgs.of(effect.action), effect.action.worth
        own, every = self._marked(effect, _payout_of(effect))
        by_hand = sum(minor(each["amount"], money.currency) for each in every if not marker_of(each))
        if not own and by_hand > args.outside and effect.attempt == 1:
            raise Declined(
                "Somebody has entered a refund in the shop since this one was approved. If that is this payout, "
                "record that it happened. Otherwise try again, and it is entered too."
            )
        if not own:
            self._refund(effect, money, _payout_of(effect), pays=False, restocks=args.restock)
        return self.find(effect) or Receipt(
            state=EffectState.UNKNOWN, detail="WooCommerce took it, and doesn't show it."
        )

    def find(self, effect: Effect) -> Receipt | None:
        if not (refund := self._marked(effect, _payout_of(effect))[0]):
            return None
        name = f"refund {refund['id']}"
        return Receipt(state=EffectState.SUCCEEDED, reference=name, detail=f"WooCommerce has it as {name}.")


def refunds_of(api: Api, payment: str) -> list[Json]:
    try:
        return list(api.pages(f"orders/{int(payment.removeprefix(PAYMENT))}/refunds"))
    except TooMany as error:
        raise Outage(f"The order's refunds can't be read: {error}.") from None


def marker_of(refund: Json) -> str:
    found = _MARKER.match(refund["reason"] or "")
    return found[1] if found else ""


def as_the_providers(db: Database, refunds: list[Json], currency: str) -> tuple[ProviderRefund, ...]:
    """Without the records of payouts that the ledger has, since that also knows whether they have bounced."""
    found = []
    for refund in refunds:
        marker = marker_of(refund)
        case, is_a_record, _ = marker.partition("-")
        if is_a_record:
            with db.read() as tx:
                if any(payout_id(case, effect.action.name) == marker for effect in tx.ledger.of(case)):
                    continue
        amount = minor(refund["amount"], currency)
        found.append(ProviderRefund(marker=None if is_a_record else marker or None, amount=amount, settled=True))
    return tuple(found)


def _payout_of(record: Effect) -> str:
    assert record.action.reports
    return payout_id(record.case, record.action.reports.action)
