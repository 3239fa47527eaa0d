"""Stripe, through its SDK, for orders whose payment reference is a payment intent or a charge of any kind."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

import stripe

from membrane.deadline import TimeUp, within
from membrane.errors import Outage
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.claims import Payment, ProviderRefund
from membrane.state.refund.order import Order
from membrane.state.refund.settings import Stripe
from membrane.tools.breaker import Breaker
from membrane.tools.refund.payers import Made, was_paid_at_stripe
from membrane.tools.tiers import Declined, Uncertain

T = TypeVar("T")

MARKER = "membrane_effect"
_CASE = "membrane_case"

# Stripe's minor units are not ISO 4217's: ISK has two decimals here, and MGA none.
_NO_DECIMALS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_DECIMALS = dict.fromkeys(_NO_DECIMALS.split(), 0) | dict.fromkeys(("BHD", "JOD", "KWD", "OMR", "TND"), 3)
_STATES = {"succeeded": EffectState.SUCCEEDED, "failed": EffectState.FAILED, "canceled": EffectState.FAILED}
_STATES |= {"requires_action": EffectState.BLOCKED}
_SHARES = {"reverse_transfer": "transfer", "refund_application_fee": "application_fee"}
_NEEDS_ACTION = " It waits for the customer's bank details. Open it in Stripe's dashboard, and see that they are asked."


class StripePayer:
    name = "stripe"
    key_lifetime = timedelta(hours=24)
    polled = True

    def __init__(self, settings: Stripe, key: str) -> None:
        stripe.enable_telemetry = False
        self._deadline = 2 * settings.timeout  # Once to connect and once to answer.
        reads_first = settings.reverse_transfer or settings.refund_application_fee
        self.timeout = timedelta(seconds=self._deadline * (5 if reads_first else 1))  # That has three tries.
        self._settings = settings
        self._breaker = Breaker("Stripe")
        self._api = stripe.StripeClient(
            key,
            stripe_account=settings.account,
            base_addresses={"api": settings.api_base.rstrip("/")} if settings.api_base else {},
            max_network_retries=0,
            http_client=stripe.HTTPXClient(timeout=settings.timeout, allow_sync_methods=True),
        ).v1

    @staticmethod
    def pays(order: Order) -> bool:
        return was_paid_at_stripe(order)

    def payment(self, order: Order) -> Payment:
        reference = order.payment_reference
        if order.currency == "UGX":
            return _unusable("Stripe's documentation gives two different units for UGX, so refund it by hand.")
        try:
            charge = self._read(lambda: self._charge(reference))
        except Declined as error:
            hint = "" if self._settings.account else " If it is a connected account's, set account under [stripe]."
            return _unusable(f"Stripe can't show the payment {reference}. {error}{hint}")
        if charge is None or charge["status"] != "succeeded" or not charge.get("captured"):
            return _unusable(f"Stripe has collected nothing under {reference}.")
        if charge.get("source_transfer"):
            return _unusable(
                f"{reference} is money that a Connect platform passed on, and not the customer's own payment. "
                "A refund of it would go to the platform. Have the platform refund its charge."
            )
        if charge["currency"].upper() != order.currency:
            return _unusable(f"Stripe took {reference} in {charge['currency'].upper()}, not in {order.currency}.")
        return Payment(
            collected=_from_stripe(charge.get("amount_captured", charge["amount"]), order.currency),
            disputed=bool(charge.get("disputed")),
            refunds=tuple(
                ProviderRefund(
                    marker=(refund.get("metadata") or {}).get(MARKER),
                    amount=_from_stripe(refund["amount"], order.currency),
                    settled=refund["status"] == "succeeded",
                )
                for refund in self._refunds(reference)
                if _STATES.get(refund["status"]) is not EffectState.FAILED
            ),
        )

    def send(self, effect: Effect) -> Receipt:
        assert effect.action.money
        # No `reason`: "fraudulent" would block-list the customer, and the others add nothing.
        params: Any = {
            **_target(OrderArgs.of(effect.action).payment),
            "amount": _to_stripe(effect.action.money),
            "metadata": {MARKER: effect.id, _CASE: effect.case},
            **self._for_connect(OrderArgs.of(effect.action).payment),
        }

        def create() -> stripe.Refund:
            try:
                return self._in_time(lambda: self._api.refunds.create(params, {"idempotency_key": effect.id}))
            except (stripe.StripeError, TimeUp) as error:
                raise _meaning(error) from None

        refund = self._breaker.call(create)
        return Receipt(state=EffectState.PENDING, reference=refund.id, detail="Stripe has accepted it.")

    def find(self, effect: Effect) -> Receipt | None:
        for refund in self._refunds(OrderArgs.of(effect.action).payment):
            if (refund.get("metadata") or {}).get(MARKER) == effect.id:
                why = f" ({refund['failure_reason']})" if refund.get("failure_reason") else ""
                return Receipt(
                    state=_STATES.get(refund["status"], EffectState.PENDING),
                    reference=refund["id"],
                    detail=f"Stripe shows {refund['id']} as {refund['status']}{why}."
                    + _NEEDS_ACTION * (refund["status"] == "requires_action"),
                )
        return None

    def made_since(self, moment: datetime, *, by_anybody: bool = False) -> list[Made]:
        """From the second of `moment` on, oldest first."""
        since = int(moment.timestamp())
        made = [
            _made(refund)
            for refund in self._listed({"created": {"gte": since}}, "Stripe's refunds")
            if refund["created"] >= since
            and (by_anybody or (refund.get("metadata") or {}).get(MARKER))
            and _STATES.get(refund["status"]) is not EffectState.FAILED
        ]
        return sorted(made, key=lambda refund: refund.at)

    def ping(self) -> None:
        self._read(lambda: self._api.refunds.list({"limit": 1}))

    def _for_connect(self, reference: str) -> dict[str, bool]:
        """Stripe refuses to take back a transfer or a fee that the charge doesn't have."""
        wanted = [name for name in _SHARES if getattr(self._settings, name)]
        charge = (self._read(lambda: self._charge(reference)) if wanted else None) or {}
        return {name: True for name in wanted if charge.get(_SHARES[name])}

    def _charge(self, reference: str) -> dict[str, Any] | None:
        charge: Any = reference
        if reference.startswith("pi_"):
            charge = self._api.payment_intents.retrieve(reference, {"expand": ["latest_charge"]}).latest_charge
        if isinstance(charge, str):
            charge = self._api.charges.retrieve(charge)
        return None if charge is None else charge.to_dict()

    def _refunds(self, reference: str) -> list[dict[str, Any]]:
        return self._listed(_target(reference), f"The refunds of {reference}")

    def _listed(self, filters: dict[str, Any], what: str) -> list[dict[str, Any]]:
        """All the refunds that match. Each page has its own time-out, so a long list is no outage."""
        params: Any = {**filters, "limit": 100}
        refunds: list[dict[str, Any]] = []
        while True:
            try:
                page = self._read(lambda: self._api.refunds.list(params))
            except Declined as error:  # As with another account's key. It doesn't show that there is no refund.
                raise Outage(f"{what} can't be listed. {error}") from None
            refunds += [refund.to_dict() for refund in page.data]
            if not page.has_more:
                return refunds
            params["starting_after"] = refunds[-1]["id"]

    def _read(self, call: Callable[[], T]) -> T:
        def read() -> T:
            try:
                return self._in_time(call)
            except (stripe.StripeError, TimeUp) as error:
                meaning = _meaning(error)
                raise Outage(str(meaning)) if isinstance(meaning, Uncertain) else meaning from None

        return self._breaker.call(read, tries=3)

    def _in_time(self, call: Callable[[], T]) -> T:
        return within(self._deadline, call)


def _meaning(error: stripe.StripeError | TimeUp) -> Exception:
    if isinstance(error, TimeUp) or (status := error.http_status) is None:
        return Uncertain("Stripe did not answer.")
    if getattr(error.error, "code", None) == "account_invalid":
        return Outage("STRIPE_API_KEY has no access to the account under [stripe]. Use its platform's key.")
    if status in (401, 403):  # Stripe's own message quotes part of the key.
        return Outage(f"Stripe does not accept STRIPE_API_KEY for this ({status}).")
    text = f"Stripe answered {status}: {error.user_message or error.code}"[:300]
    if status == 429:
        return Outage(text)
    return (
        Declined(text)
        if status in (400, 402, 404) and not isinstance(error, stripe.IdempotencyError)
        else Uncertain(text)
    )


def _made(refund: dict[str, Any]) -> Made:
    currency, marks = refund["currency"].upper(), refund.get("metadata") or {}
    return Made(
        effect=marks.get(MARKER, ""),
        case=marks.get(_CASE, ""),
        order=refund.get("payment_intent") or refund["charge"],
        money=Money(minor=_from_stripe(refund["amount"], currency), currency=currency),
        at=datetime.fromtimestamp(refund["created"], UTC),
        reference=refund["id"],
    )


def _target(reference: str) -> dict[str, str]:
    return {"payment_intent" if reference.startswith("pi_") else "charge": reference}


def _unusable(text: str) -> Payment:
    return Payment(collected=0, problem=Reason(code="payment_unusable", text=text))


def _to_stripe(money: Money) -> int:
    amount = money.amount.scaleb(_DECIMALS.get(money.currency, 2))
    if amount != amount.to_integral_value():
        raise Declined(f"Stripe can't express {money}.")
    return int(amount)


def _from_stripe(amount: int, currency: str) -> int:
    return Money.of(Decimal(amount).scaleb(-_DECIMALS.get(currency, 2)), currency).minor
