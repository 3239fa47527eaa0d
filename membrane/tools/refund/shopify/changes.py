"""Cancelling an order, changing its address, and sending its goods anew.

None of these mutations takes an idempotency key. So each is sent once, and after a lost answer only looked for.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from membrane.policy.refund.provinces import province_for
from membrane.state.base import Json, Reason
from membrane.state.money import Money
from membrane.state.proposal import UNDONE, Effect, EffectState, Receipt
from membrane.state.refund.arguments import ChangeArgs, OrderArgs, RemedyArgs
from membrane.state.refund.asks import NewAddress
from membrane.state.refund.claims import InStore
from membrane.tools.refund.shopify import queries
from membrane.tools.refund.shopify.admin import Admin, scopes
from membrane.tools.refund.shopify.orders import fetch_order
from membrane.tools.refund.shopify.transactions import left_of, payments
from membrane.tools.tiers import Declined, Uncertain

_PAUSES = (0, 0.5, 1.5)  # Seconds before each look at a cancellation, which Shopify carries out in the background.
_LONGEST_JOB = timedelta(hours=1)


class _Change:
    key_lifetime = timedelta(0)
    polled = False

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self.timeout = timedelta(seconds=4 * admin.timeout)

    def _mutate(self, mutation: str, start_by: float, **variables: object) -> Json:
        """What it made."""
        (result,) = self._admin.write(mutation, start_by=start_by, **variables).values()
        made, errors = result.values() if result else (None, [])
        if errors:
            raise Declined(f"Shopify answered: {' '.join(error['message'] for error in errors)}"[:300])
        if not made:
            raise Uncertain("Shopify answered nothing.")
        return dict(made)

    def _deadline(self) -> float:
        return time.monotonic() + 2 * self._admin.timeout

    def _standing(self, effect: Effect) -> Json:
        return dict(self._admin.read(queries.STANDING, id=OrderArgs.of(effect.action).payment)["order"] or {})


class Canceller(_Change):
    """It refunds nothing. The refund is an action of its own, which has a key. Shopify voids what is uncaptured."""

    polled = True

    def send(self, effect: Effect) -> Receipt:
        gid, note = OrderArgs.of(effect.action).payment, f"membrane_effect={effect.id}"
        job = self._mutate(queries.CANCEL, self._deadline(), id=gid, note=note)["id"]
        for pause in _PAUSES:
            time.sleep(pause)
            if receipt := self._outcome(effect, job):
                return receipt
        return Receipt(state=EffectState.PENDING, reference=job, detail="Shopify has accepted it.")

    def find(self, effect: Effect) -> Receipt | None:
        if receipt := self._outcome(effect, effect.reference):
            return receipt
        if effect.state is EffectState.PENDING and datetime.now(UTC) - effect.sent_at > _LONGEST_JOB:
            return Receipt(state=EffectState.UNKNOWN, detail="Shopify accepted it, and still shows the order as open.")
        return None

    def _outcome(self, effect: Effect, job: str | None) -> Receipt | None:
        """None while the order is open and nothing shows that the job failed. A lost answer leaves no `job`."""
        order = self._standing(effect)
        ours = effect.id in ((order.get("cancellation") or {}).get("staffNote") or "")
        # An attempt that failed gets no credit for a later one.
        if order.get("cancelledAt") and (ours or effect.state not in UNDONE):
            detail = "Shopify shows it as cancelled." if ours else "Shopify shows it as cancelled by others."
            return self._taken_meanwhile(effect) or Receipt(state=EffectState.SUCCEEDED, detail=detail)
        result = self._admin.read(queries.CANCELLING, job=job)["node"] if job else None
        if result and result["status"] == "FAILED":
            cause = " ".join(error["message"] for error in result["errors"]) or "It gives no cause."
            return Receipt(state=EffectState.FAILED, detail=f"Shopify could not cancel it. {cause}"[:300])
        return None

    def _taken_meanwhile(self, effect: Effect) -> Receipt | None:
        """A store may capture a payment in the moment before it was to be voided. Then the customer has paid."""
        if not (ChangeArgs.of(effect.action).voids and effect.action.worth):
            return None
        order = self._admin.read(queries.PAYMENT, id=OrderArgs.of(effect.action).payment)["order"] or {
            "transactions": []
        }
        currency = effect.action.worth.currency
        if not (kept := sum(left_of(payment, order, currency) for payment in payments(order))):
            return None
        money = Money(minor=kept, currency=currency)
        detail = f"The order is cancelled, but Shopify captured {money} just before. Refund that in Shopify's admin."
        return Receipt(state=EffectState.BLOCKED, detail=detail)


class Readdresser(_Change):
    def send(self, effect: Effect) -> Receipt:
        start_by, order = self._deadline(), self._standing(effect)
        new, old = (
            NewAddress.model_validate(ChangeArgs.of(effect.action).address),
            _as_input(order.get("shippingAddress") or {}),
        )
        if not old.get("address1"):
            raise Declined("Shopify shows this app no shipping address for the order. Change it by hand.")
        where = InStore(town=old.get("city", ""), province=old.pop("provinceCode", ""))
        if isinstance(province := province_for(new, old.get("countryCode", ""), where), Reason):
            raise Declined(f"{province.text} Change the address by hand.")
        first, _, last = new.name.rpartition(" ")
        address = {**old, "company": None, **_place(new), **({"firstName": first, "lastName": last} if last else {})}
        if province:
            address["provinceCode"] = province
        self._mutate(
            queries.READDRESS, start_by, input={"id": OrderArgs.of(effect.action).payment, "shippingAddress": address}
        )
        return self.find(effect) or Receipt(state=EffectState.UNKNOWN, detail="Shopify now shows another address.")

    def find(self, effect: Effect) -> Receipt | None:
        """An address has no room for a marker, and is its own. So it can't tell a failed attempt from a later one."""
        if effect.state in UNDONE:
            return None
        shown, new = (
            self._standing(effect).get("shippingAddress") or {},
            NewAddress.model_validate(ChangeArgs.of(effect.action).address),
        )
        same = all(_bare(shown.get(name)) == _bare(value) for name, value in _place(new).items())
        return Receipt(state=EffectState.SUCCEEDED, detail="Shopify shows the new address.") if same else None


class Resender(_Change):
    """A replacement or an exchange is a new order at no charge, to the first one's address."""

    def send(self, effect: Effect) -> Receipt:
        start_by, args = self._deadline(), RemedyArgs.of(effect.action)
        try:
            first = fetch_order(self._admin, args.payment)
        except ValueError as error:
            raise Declined(f"Shopify's order can't be used: {error}.") from None
        free = {"shopMoney": {"amount": "0", "currencyCode": first["currencyCode"]}}
        order = {
            "email": first["email"],
            "shippingAddress": _as_input(first["shippingAddress"] or {}),
            "lineItems": [
                {"variantId": variant, "quantity": count, "priceSet": free, "requiresShipping": True}
                for variant, count in args.variants
            ],
            "financialStatus": "PAID",
            "sourceIdentifier": effect.id,
            "note": f"{args.remedy.capitalize()} for order {first['name']}. membrane_case={effect.case}",
        }
        name = self._mutate(queries.RESEND, start_by, order=order)["name"]
        return self.find(effect) or self._made(name)  # Shopify's search may lag behind.

    def find(self, effect: Effect) -> Receipt | None:
        hits = self._admin.read(queries.RESENT, query=f'source_identifier:"{effect.id}"')["orders"]["nodes"]
        return next((self._made(hit["name"]) for hit in hits if hit["sourceIdentifier"] == effect.id), None)

    @staticmethod
    def _made(name: str) -> Receipt:
        return Receipt(state=EffectState.SUCCEEDED, reference=name, detail=f"Shopify has it as order {name}.")


def variants_of(admin: Admin, gid: str, skus: Sequence[str]) -> Json:
    """For each SKU, what is in stock: its `own` variant, and the `others` of its price with what sets each apart."""
    if "read_products" not in scopes(admin.read(queries.PING)):
        return {}
    lines, found = {line["sku"] or line["name"]: line["id"] for line in fetch_order(admin, gid)["lines"]}, {}
    for sku in (sku for sku in skus if sku in lines):
        if own := (admin.read(queries.VARIANTS, line=lines[sku])["node"] or {}).get("variant"):
            alike = [
                v for v in own["product"]["variants"]["nodes"] if v["price"] == own["price"] and v["availableForSale"]
            ]
            others = {
                v["id"]: " ".join(o["value"] for o in v["selectedOptions"] if o not in own["selectedOptions"])
                for v in alike
            }
            found[sku] = {
                "own": own["id"] if own["availableForSale"] else None,
                "others": {k: v for k, v in others.items() if v},
            }
    return found


def _as_input(shown: Json) -> Json:
    return {name.removesuffix("V2"): value for name, value in shown.items() if value}


def _place(address: NewAddress) -> Json:
    return {
        "address1": address.street,
        "address2": address.extra or None,
        "city": address.city,
        "zip": address.postcode,
    }


def _bare(part: str | None) -> str:
    return "".join(filter(str.isalnum, (part or "").casefold()))
