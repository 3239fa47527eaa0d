"""Shopify as the payer of the orders that were read from it."""

import re
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from membrane.errors import Outage
from membrane.state.base import Json, Reason
from membrane.state.money import Money
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.refund.arguments import OrderArgs, RemedyArgs
from membrane.state.refund.claims import Payment, ProviderRefund
from membrane.state.refund.order import Order
from membrane.tools.refund.payers import Made
from membrane.tools.refund.shopify import queries
from membrane.tools.refund.shopify.admin import SIXTY_DAYS, Admin, scopes
from membrane.tools.refund.shopify.in_store import read_in_store
from membrane.tools.refund.shopify.orders import fetch_order
from membrane.tools.refund.shopify.transactions import FAILED, left_of, minor, payments, repayments, total
from membrane.tools.tiers import Declined, Uncertain

_MARKER = re.compile(r"membrane_effect=([\w-]+)")
_CASE = re.compile(r"membrane_case=([\w-]+)")
# `refundCreate`'s errors have no code, and these words mean that another call holds the key.
_KEY_IN_USE = re.compile(r"idempoten|concurren|in progress|being processed", re.IGNORECASE)
_GONE = f"Shopify no longer shows the order. {SIXTY_DAYS}"


class ShopifyPayer:
    name = "shopify"
    key_lifetime = timedelta(hours=24)
    polled = True

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self.timeout = timedelta(seconds=4 * admin.timeout)  # Half to prepare, then to connect and to answer.

    def pays(self, order: Order) -> bool:
        return bool(re.fullmatch(r"gid://shopify/Order/\d+", order.payment_reference))

    def payment(self, order: Order) -> Payment:
        answer = self._admin.read(queries.PAYMENT, id=order.payment_reference)
        if (shown := answer["order"]) is None:
            return _unusable(_GONE)
        problem = None
        if manual := [t["gateway"] for t in payments(shown) if t["manualPaymentGateway"] or not t["gateway"]]:
            text = f"It was paid by hand ({manual[0]}), so Shopify would record a refund but move no money."
            problem = Reason(code="payment_unusable", text=f"{text} Only finance can pay it back.")
        try:
            tenders: Counter[str] = Counter()
            for t in payments(shown):
                tenders[t["gateway"]] += total([t], order.currency)
            return Payment(
                problem=problem,
                by_hand=bool(manual),
                tenders=tuple(f"{gateway} ({order.money(amount)})" for gateway, amount in tenders.items()),
                collected=total(payments(shown), order.currency),
                in_store=read_in_store(self._admin, order.payment_reference, shown, scopes(answer)),
                disputed=bool(shown["disputes"]),
                refunds=tuple(
                    ProviderRefund(
                        marker=_marker(refund), amount=total([t], order.currency), settled=t["status"] == "SUCCESS"
                    )
                    for refund in shown["refunds"]
                    for t in repayments(_transactions(refund))
                ),
            )
        except ValueError as error:
            return _unusable(f"Shopify's payment can't be used: {error}.")

    def send(self, effect: Effect) -> Receipt:
        start_by = time.monotonic() + 2 * self._admin.timeout
        try:
            refund = self._refund(effect)
        except ValueError as error:
            raise Declined(f"Shopify's order can't be refunded: {error}.") from None
        result = self._admin.write(queries.REFUND, start_by=start_by, input=refund, key=effect.id)["refundCreate"]
        if result and result["refund"]:
            return Receipt(
                state=EffectState.PENDING, reference=result["refund"]["id"], detail="Shopify has accepted it."
            )
        said = " ".join(error["message"] for error in result["userErrors"]) if result else ""
        text = f"Shopify answered: {said or 'nothing'}"[:300]
        raise Declined(text) if said and not _KEY_IN_USE.search(said) else Uncertain(text)

    def find(self, effect: Effect) -> Receipt | None:
        assert effect.action.money
        shown = self._shown(OrderArgs.of(effect.action).payment)
        if shown is None:  # What was confirmed stays so. Of anything else, nothing more can be learnt.
            unknown = Receipt(state=EffectState.UNKNOWN, reference=effect.reference, detail=_GONE)
            return None if effect.state is EffectState.SUCCEEDED else unknown
        ours = [refund for refund in shown["refunds"] if _marker(refund) == effect.id]
        if not ours:
            return None
        try:
            state, detail = _outcome([t for refund in ours for t in _transactions(refund)], effect.action.money)
        except ValueError as error:
            state, detail = EffectState.UNKNOWN, str(error)
        return Receipt(state=state, reference=ours[0]["id"], detail=f"Shopify shows {ours[0]['id']}: {detail}.")

    def made_since(self, moment: datetime, *, by_anybody: bool = False) -> list[Made]:
        """From the second of `moment` on, oldest first."""
        since = moment.astimezone(UTC).replace(microsecond=0)
        made: list[Made] = []

        def is_wanted(refund: Json) -> bool:
            return (by_anybody or bool(_marker(refund))) and _made_at(refund) >= since

        for order in self._updated_since(since):
            if not any(is_wanted(refund) for refund in order["refunds"]):
                continue
            try:
                if (shown := self._shown(order["id"])) is None:
                    raise ValueError("the order is no longer shown")
                ours = [refund for refund in shown["refunds"] if is_wanted(refund)]
                made += [_made(refund, order) for refund in ours if not _has_failed(_transactions(refund))]
            except ValueError as error:
                raise Outage(f"The refunds of Shopify's order {order['name']} can't be read: {error}.") from None
        return sorted((refund for refund in made if refund.money.minor or refund.effect), key=lambda refund: refund.at)

    def _updated_since(self, moment: datetime) -> list[Json]:
        """The orders that have changed, as a refund changes one. Shopify has no list of refunds."""
        orders: dict[str, Json] = {}  # One that changes meanwhile comes again, on a later page.
        query, after = f"updated_at:>='{moment:%Y-%m-%dT%H:%M:%SZ}'", None
        while True:
            page = self._admin.read(queries.UPDATED, query=query, after=after)["orders"]
            orders |= {order["id"]: order for order in page["nodes"]}
            if not page["pageInfo"]["hasNextPage"]:
                return list(orders.values())
            after = page["pageInfo"]["endCursor"]

    def _shown(self, gid: str) -> Json | None:
        order: Json | None = self._admin.read(queries.PAYMENT, id=gid)["order"]
        return order

    def _refund(self, effect: Effect) -> Json:
        money = effect.action.money
        assert money
        order = fetch_order(self._admin, OrderArgs.of(effect.action).payment)
        credit = [{"storeCreditRefund": {"amount": {"amount": str(money.amount), "currencyCode": money.currency}}}]
        as_credit = RemedyArgs.of(effect.action).remedy != "refund"
        return {
            "orderId": order["id"],
            "currency": money.currency,
            "note": f"membrane_effect={effect.id} membrane_case={effect.case}",
            "notify": False,
            **self._goods(effect, money, order),
            **({"refundMethods": credit} if as_credit else {"transactions": _to_original_payments(money, order)}),
        }

    def _goods(self, effect: Effect, money: Money, order: Json) -> Json:
        """The units and shipping, if Shopify prices them as we do. An amount that a person chose goes without."""
        args = RemedyArgs.of(effect.action)
        wanted = [(line, count) for line, count in zip(order["lines"], args.units, strict=True) if count]
        if any(count > line["refundableQuantity"] for line, count in wanted):
            if args.priced and not self._failed_before(effect, money):
                raise Declined("Shopify counts some of these units as refunded or removed. Set the amount to go on.")
            return {}
        lines = [{"lineItemId": line["id"], "quantity": n, "restockType": "NO_RESTOCK"} for line, n in wanted]
        answer = self._admin.read(queries.SUGGEST, id=order["id"], lines=lines, shipping=args.shipping)
        if not (suggested := (answer["order"] or {}).get("suggestedRefund")):
            raise ValueError("it suggests no refund")
        price, most = (minor(suggested[name], money.currency) for name in ("amountSet", "maximumRefundableSet"))
        theirs = Money(minor=min(price, most), currency=money.currency)
        rounding = sum(args.units) + args.shipping  # One minor unit for each thing that is priced.
        ours = Money(minor=money.minor - args.adjusted_by, currency=money.currency)  # Shopify knows none of our fees.
        if abs(theirs.minor - ours.minor) > rounding:
            if args.priced:
                raise Declined(f"Shopify suggests {theirs}, but our sum is {ours}. Set the amount to go on.")
            return {}
        goods: Json = {"refundLineItems": lines}
        if args.shipping:
            goods["shipping"] = {"fullRefund": True}
        if price != money.minor:
            goods["discrepancyReason"] = "OTHER"
        return goods

    def _failed_before(self, effect: Effect, money: Money) -> bool:
        """A refund whose money failed can keep its units. Its amount passed the check when it was first sent."""
        shown = self._shown(OrderArgs.of(effect.action).payment)
        return any(
            f"membrane_case={effect.case}" in (refund["note"] or "").split()
            and not repayments(_transactions(refund))
            and total(_transactions(refund), money.currency) == money.minor
            for refund in (shown["refunds"] if shown else ())
        )


def _to_original_payments(money: Money, order: Json) -> list[Json]:
    """Fills the order's payments in the order in which they were made."""
    parts, owed = [], money.minor
    for payment in payments(order):
        if part := min(owed, left_of(payment, order, money.currency)):
            owed -= part
            amount = str(Money(minor=part, currency=money.currency).amount)
            parent = {"orderId": order["id"], "parentId": payment["id"], "gateway": payment["gateway"]}
            parts.append({**parent, "kind": "REFUND", "amount": amount})
    if owed:
        raise ValueError(f"less than {money} is left of its payments")
    return parts


def _outcome(transactions: list[Json], money: Money) -> tuple[EffectState, str]:
    statuses = {t["status"] for t in transactions}
    moving = Money(minor=total(repayments(transactions), money.currency), currency=money.currency)
    detail = ", ".join(f"{t['errorCode'] or t['status']} at {t['gateway']}".lower() for t in transactions)
    if _has_failed(transactions):
        return EffectState.FAILED, detail
    if moving != money or "UNKNOWN" in statuses:
        return EffectState.UNKNOWN, f"transactions for {moving} of {money} ({detail or 'none'})"
    settled = all(t["status"] == "SUCCESS" for t in repayments(transactions))
    return EffectState.SUCCEEDED if settled else EffectState.PENDING, detail


def _has_failed(transactions: list[Json]) -> bool:
    return bool(transactions) and all(t["status"] in FAILED for t in transactions)


def _made_at(refund: Json) -> datetime:
    return datetime.fromisoformat(refund["createdAt"] or refund["processedAt"])


def _made(refund: Json, order: Json) -> Made:
    currency, case = order["presentmentCurrencyCode"], _CASE.search(refund["note"] or "")
    return Made(
        effect=_marker(refund) or "",
        case=case[1] if case else "",
        order=order["name"],
        money=Money(minor=total(repayments(_transactions(refund)), currency), currency=currency),
        at=_made_at(refund),
        reference=refund["id"],
    )


def _transactions(refund: Json) -> list[Json]:
    if refund["transactions"]["pageInfo"]["hasNextPage"]:
        raise ValueError("a refund has too many transactions to read")
    return list(refund["transactions"]["nodes"])


def _marker(refund: Json) -> str | None:
    found = _MARKER.search(refund["note"] or "")
    return found[1] if found else None


def _unusable(text: str) -> Payment:
    return Payment(collected=0, problem=Reason(code="payment_unusable", text=text))
